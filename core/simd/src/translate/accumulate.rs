//! Writes a segment's vector code.
//!
//! Writes come in their order, and each first evaluates the tree of what it needs. Of a node's arguments all but one
//! must be operands: scalars, contiguous loads, or values that were saved. The one that needs most temporaries goes
//! first, as in Sethi and Ullman's algorithm, and the last stays in the accumulator.

use super::emit::Usage;
use super::graph::{Graph, Key, NodeId, ZERO};
use super::opcodes::{binary_opcodes, fused, unary_opcode};
use crate::code::{
    CALL_TEMPORARIES, Call, Code, Instruction, Location, Opcode, Operand, Pattern, ROWS, Segment, Stream, TEMPORARIES,
};
use crate::op::Op;

/// A deeper tree is cut, since it is walked by recursion.
const MAX_TREE_DEPTH: u32 = 64;
/// Loads from a buffer share a stream while they are this many bytes apart at most, since a stream is staged whole.
const MAX_STAGED_SPREAD: i64 = 256;

#[derive(Clone, Copy, Default)]
struct State {
    /// Its uses that have yet to be written.
    remaining: u32,
    place: Place,
    /// The temporaries that its tree needs, and its depth.
    need: u32,
    depth: u32,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    None,
    Temporary(u32),
    Row(u32),
}

pub struct Accumulator<'a> {
    graph: &'a Graph,
    usage: &'a [Usage],
    code: &'a Code,
    states: Vec<State>,
    pub rows: u32,
    pub most_temporaries: u32,
    pub most_staging_bytes: u32,

    segment: Segment,
    /// The node whose value is in the accumulator.
    held: Option<NodeId>,
    temporaries: u32,
    free_temporaries: Vec<u32>,
    /// Loads from writable memory that have been passed, and perhaps not made yet.
    pending_loads: Vec<NodeId>,
}

impl<'a> Accumulator<'a> {
    pub fn new(graph: &'a Graph, usage: &'a [Usage], code: &'a Code, rows: u32) -> Self {
        let states = usage.iter().map(|usage| State { remaining: usage.uses, ..State::default() }).collect();
        let (most_temporaries, most_staging_bytes, segment, held, temporaries, free_temporaries, pending_loads) =
            Default::default();
        Self {
            graph,
            usage,
            code,
            states,
            rows,
            most_temporaries,
            most_staging_bytes,
            segment,
            held,
            temporaries,
            free_temporaries,
            pending_loads,
        }
    }

    /// The code of the graph's segment with this number, unless it has none.
    pub fn segment(&mut self, number: usize) -> Option<Segment> {
        let (graph, source) = (self.graph, &self.graph.segments[number]);
        (self.segment, self.held, self.temporaries) = (Segment::default(), None, CALL_TEMPORARIES);
        self.free_temporaries.clear();
        self.pending_loads.clear();
        self.scratch(TEMPORARIES, 0);
        self.segment.mask = source.lanes.mask.map(|row| self.row(row));
        if let Some(mask) = self.segment.mask.filter(|_| !source.writes_mask) {
            self.push(Opcode::SkipIfNone, &[mask]);
        }
        let preamble = self.segment.code.len();

        for &id in &source.nodes {
            let node = &graph[id];
            if self.usage[id].uses == 0 && !node.key.writes() {
                continue;
            }
            self.measure(id);
            if node.key.writes() {
                self.write(id);
            } else if self.states[id].place != Place::None || (self.is_contiguous(id) && !node.is_pinned) {
            } else if self.usage[id].escapes || self.states[id].depth > MAX_TREE_DEPTH {
                self.save(id);
            } else if node.is_pinned {
                self.pending_loads.push(id);
            }
        }

        let mut staging_bytes = 0;
        for stream in self.segment.streams.iter_mut().filter(|stream| stream.staging.is_some()) {
            stream.staging = Some(staging_bytes);
            staging_bytes += (stream.reach.len() as u32).next_multiple_of(64);
        }
        self.most_staging_bytes = self.most_staging_bytes.max(staging_bytes);
        self.most_temporaries = self.most_temporaries.max(self.temporaries);
        (self.segment.code.len() > preamble).then(|| std::mem::take(&mut self.segment))
    }

    fn measure(&mut self, id: NodeId) {
        let (mut need, mut depth) = (1, 0);
        for arg in self.graph[id].key.args.into_iter().filter(|&arg| !self.is_ready(arg)) {
            let state = self.states[arg];
            need = if depth > 0 && state.need == need { need + 1 } else { need.max(state.need) };
            depth = depth.max(state.depth + 1);
        }
        (self.states[id].need, self.states[id].depth) = (need, depth);
    }

    /// Whether it is a load of adjacent words, which can be an operand where it lies.
    fn is_contiguous(&self, id: NodeId) -> bool {
        let Key { op, pattern, .. } = self.graph[id].key;
        matches!(op, Op::Load | Op::Lane) && pattern.shift == 0 && pattern.step() == 4
    }

    fn is_ready(&self, id: NodeId) -> bool {
        !self.graph.is_vector(id) || self.states[id].place != Place::None || self.is_contiguous(id)
    }

    fn push(&mut self, opcode: Opcode, operands: &[Operand]) {
        let operand = |index: usize| operands.get(index).copied().unwrap_or_default();
        if let Some(last) = self.segment.code.last_mut().filter(|last| last.save == 0) {
            if opcode == Opcode::Save && operand(0).stream == 0 {
                last.save = operand(0).offset;
                return;
            }
            if let Some(both) = fused(last.opcode, opcode) {
                (last.opcode, last.b) = (both, operand(0));
                return;
            }
        }
        self.segment.code.push(Instruction { opcode, a: operand(0), b: operand(1), save: 0 });
    }

    fn scratch(&mut self, memory: u16, word: u32) -> Operand {
        let pattern = Pattern { memory, size: 4, scale: 1, slope: 1, offset: word as i32, ..Pattern::default() };
        self.stream(&Key { op: Op::Load, pattern, ..Key::default() })
    }

    fn row(&mut self, row: u32) -> Operand {
        self.scratch(ROWS, row.wrapping_mul(self.code.geometry.pitch))
    }

    fn is_buffer(&self, memory: u16) -> bool {
        matches!(self.code.memories[usize::from(memory)], Location::Buffer { .. })
    }

    /// The operand for an access, in a stream that it shares if it can.
    fn stream(&mut self, &Key { op, args, pattern, .. }: &Key) -> Operand {
        let is_staged = op == Op::Load && pattern.is_dense() && (pattern.is_clamped || self.is_buffer(pattern.memory));
        let registers =
            if op == Op::Load { args } else { [args[0], ZERO, ZERO, ZERO] }.map(|id| self.usage[id].register);
        // The loads that shuffle read up to a vector more than their lanes span.
        let block_lanes = self.code.geometry.block_lanes as i32;
        let is_shuffled = pattern.shift > 0 || pattern.step() % 3 == 0;
        let length = pattern
            .step()
            .wrapping_mul(block_lanes)
            .wrapping_add(i32::from(is_shuffled) * 4 * self.code.geometry.vector_lanes as i32);
        let spread = if pattern.is_clamped { 0 } else { MAX_STAGED_SPREAD };

        for (index, stream) in self.segment.streams.iter_mut().enumerate() {
            let is_parallel = stream.pattern == Pattern { offset: stream.pattern.offset, ..pattern }
                && stream.registers == registers
                && stream.staging.is_some() == is_staged;
            let distance = i64::from(pattern.offset.wrapping_sub(stream.pattern.offset)) * i64::from(pattern.size);
            if is_parallel && (!is_staged || distance.abs() <= spread) {
                if is_staged {
                    stream.reach =
                        stream.reach.start.min(distance as i32)..stream.reach.end.max(distance as i32 + length);
                }
                return Operand { stream: index as u16, offset: distance as u32 };
            }
        }
        self.segment.streams.push(Stream { pattern, registers, reach: 0..length, staging: is_staged.then_some(0) });
        Operand { stream: self.segment.streams.len() as u16 - 1, offset: 0 }
    }

    fn new_temporary(&mut self) -> u32 {
        self.free_temporaries.pop().unwrap_or_else(|| {
            self.temporaries += 1;
            self.temporaries - 1
        })
    }

    fn temporary(&self, number: u32) -> Operand {
        Operand { stream: 0, offset: 4 * number * self.code.geometry.block_lanes }
    }

    /// Of a node that is ready.
    fn operand(&mut self, id: NodeId) -> Operand {
        match self.states[id].place {
            Place::Temporary(number) => self.temporary(number),
            Place::Row(row) => self.row(row),
            Place::None if self.graph.is_vector(id) => self.stream(&self.graph[id].key),
            Place::None => Operand { stream: 0, offset: self.usage[id].register },
        }
    }

    /// Counts a use. After the last, the node's temporary is free.
    fn release(&mut self, id: NodeId) {
        let state = &mut self.states[id];
        state.remaining = state.remaining.saturating_sub(1);
        if let (0, Place::Temporary(number)) = (state.remaining, state.place) {
            self.free_temporaries.push(number);
        }
    }

    fn take(&mut self, id: NodeId) -> Operand {
        let operand = self.operand(id);
        self.release(id);
        operand
    }

    fn allocate(&mut self, id: NodeId) -> Operand {
        self.states[id].place = if self.usage[id].escapes {
            self.rows += 1;
            Place::Row(self.rows - 1)
        } else {
            Place::Temporary(self.new_temporary())
        };
        self.operand(id)
    }

    /// Evaluates a node, and gives it a place.
    fn save(&mut self, id: NodeId) {
        self.evaluate(id);
        self.keep(id);
    }

    fn keep(&mut self, id: NodeId) {
        if self.states[id].place == Place::None {
            let place = self.allocate(id);
            self.push(Opcode::Save, &[place]);
        }
    }

    fn prepare(&mut self, id: NodeId) {
        if !self.is_ready(id) {
            self.save(id);
        }
    }

    /// Brings a node to the accumulator, for one of its uses.
    fn load(&mut self, id: NodeId) {
        if !self.is_ready(id) {
            self.evaluate(id);
            if self.states[id].remaining > 1 || self.usage[id].escapes {
                self.keep(id);
            }
        }
        self.fetch(id);
        self.release(id);
    }

    fn fetch(&mut self, id: NodeId) {
        if self.held.replace(id) != Some(id) {
            let operand = self.operand(id);
            self.push(if self.graph.is_vector(id) { Opcode::LoadM } else { Opcode::LoadK }, &[operand]);
        }
    }

    /// Makes all arguments ready but one, which it brings to the accumulator, and gives that one's index.
    fn load_one_of(&mut self, args: &[NodeId]) -> usize {
        loop {
            let mut waiting = (0..args.len()).filter(|&index| !self.is_ready(args[index]));
            match (waiting.next(), waiting.clone().next()) {
                (Some(first), Some(_)) => {
                    let need = |index: usize| self.states[args[index]].need;
                    let hardest =
                        waiting.fold(first, |best, index| if need(index) > need(best) { index } else { best });
                    self.save(args[hardest]);
                }
                (only, _) => {
                    let held = args.iter().position(|&arg| self.held == Some(arg));
                    let chosen = only.or(held).or(args.iter().position(|&arg| self.graph.is_vector(arg))).unwrap_or(0);
                    self.load(args[chosen]);
                    return chosen;
                }
            }
        }
    }

    /// Pushes the one of two opcodes that suits an operand in memory or a scalar one.
    fn push_with(&mut self, opcodes: [Opcode; 2], id: NodeId) {
        let operand = self.take(id);
        self.push(opcodes[usize::from(!self.graph.is_vector(id))], &[operand]);
    }

    /// The same for two operands, of which the second's kind varies faster.
    fn push_with_two(&mut self, opcodes: [Opcode; 4], a: NodeId, b: NodeId) {
        let operands = [self.take(a), self.take(b)];
        self.push(
            opcodes[2 * usize::from(!self.graph.is_vector(a)) + usize::from(!self.graph.is_vector(b))],
            &operands,
        );
    }

    /// Computes a node into the accumulator. Only a high word gets a place by that.
    fn evaluate(&mut self, id: NodeId) {
        use Opcode::*;
        let key @ Key { op, args: [a, b, c, _], pattern, .. } = self.graph[id].key;
        let is_square = a == b && self.states[a].remaining == 2 && !self.is_ready(a) && !self.usage[a].escapes;
        let is_scalar = |id: NodeId| !self.graph.is_vector(id);
        if self.add_narrow(id) {
            self.held = Some(id);
            return;
        }
        match op {
            Op::Load if pattern.shift == 0 && matches!(pattern.step(), 1 | 2 | 4 | 8) => {
                let operand = self.stream(&key);
                self.push([Load1, Load2, LoadM, Load8][pattern.step().ilog2() as usize], &[operand]);
            }
            Op::High => {
                self.evaluate(a);
                if self.states[a].remaining > 0 {
                    self.keep(a);
                }
                return self.fetch(id);
            }
            Op::FMulAdd if is_square && let Some(opcode) = self.squared_distance(a) => {
                self.load(c);
                let [left, right, ..] = self.graph[a].key.args;
                self.push_with_two([opcode; 4], left, right);
            }
            Op::FMul | Op::FMulAdd if is_square && (op == Op::FMul || !is_scalar(c)) => {
                self.prepare(c);
                self.release(a);
                self.load(a);
                let addend = self.take(c);
                self.push(if op == Op::FMul { FSquare } else { FSquareAddM }, &[addend]);
            }
            Op::FMulAdd | Op::MulAdd => match (self.load_one_of(&[c, a, b]), op) {
                (0, Op::FMulAdd) => {
                    self.push_with_two([FAddProductMM, FAddProductMK, FAddProductMM, FAddProductMK], a, b)
                }
                (index, Op::FMulAdd) => {
                    self.push_with_two([FMulAddMM, FMulAddMK, FMulAddKM, FMulAddKK], [b, a][index - 1], c)
                }
                (0, _) => self.push_with_two([AddProductMM, AddProductMK, AddProductMM, AddProductMK], a, b),
                (index, _) => {
                    self.push_with([MulM, MulK], [b, a][index - 1]);
                    self.push_with([AddM, AddK], c);
                }
            },
            Op::Select => match self.load_one_of(&[a, b, c]) {
                0 => self.push_with_two([SelectMM, SelectMK, SelectKM, SelectKK], b, c),
                1 => self.push_with_two([ReplaceUnlessMM, ReplaceUnlessMK, ReplaceUnlessKM, ReplaceUnlessKK], a, c),
                _ => self.push_with_two([ReplaceIfMM, ReplaceIfMK, ReplaceIfKM, ReplaceIfKK], a, b),
            },
            Op::Shl | Op::Shr | Op::UShr if is_scalar(b) => {
                self.load(a);
                self.push_with(
                    [if op == Op::Shl {
                        ShlK
                    } else if op == Op::Shr {
                        ShrK
                    } else {
                        UShrK
                    }; 2],
                    b,
                );
            }
            _ => match (unary_opcode(op), binary_opcodes(op)) {
                (Some(opcode), _) => {
                    self.load(a);
                    self.push(opcode, &[]);
                }
                (_, Some(opcodes)) => {
                    let index = self.load_one_of(&[a, b]);
                    self.push_with(opcodes[index], [b, a][index]);
                }
                _ => self.call(id),
            },
        }
        self.held = Some(id);
    }

    /// The opcode that adds the square of a node, if that is a difference of two operands.
    fn squared_distance(&self, id: NodeId) -> Option<Opcode> {
        let Key { op, args: [left, right, ..], .. } = self.graph[id].key;
        match (op, self.graph.is_vector(left), self.graph.is_vector(right)) {
            _ if !self.is_ready(left) || !self.is_ready(right) => None,
            (Op::FSub, true, true) => Some(Opcode::FAddSquaredDifferenceMM),
            (Op::FAdd, true, false) => Some(Opcode::FAddSquaredSumMK),
            _ => None,
        }
    }

    /// Evaluates a sum that has a narrow load in one term, which then needs no temporary.
    fn add_narrow(&mut self, id: NodeId) -> bool {
        use Opcode::*;
        let Key { op, args: [a, b, c, _], .. } = self.graph[id].key;
        let is_own = |id: NodeId| self.usage[id].uses == 1 && !self.is_ready(id);
        let is_narrow = |id: NodeId| {
            let Key { op, pattern, .. } = self.graph[id].key;
            is_own(id) && op == Op::Load && pattern.shift == 0 && matches!(pattern.step(), 1 | 2)
        };
        let Key { op: conversion, args: [converted, ..], .. } = self.graph[a].key;
        let (opcodes, narrow, factor, rest) = match op {
            Op::Add if is_narrow(b) => ([Add1, Add2], b, ZERO, a),
            Op::Add if is_narrow(a) && self.graph.is_vector(b) => ([Add1, Add2], a, ZERO, b),
            _ if self.graph.is_vector(b) || !self.graph.is_vector(c) => return false,
            Op::MulAdd if is_narrow(a) => ([AddProduct1K, AddProduct2K], a, b, c),
            Op::FMulAdd if is_own(a) && conversion == Op::FromI32 && is_narrow(converted) => {
                ([FAddProduct1K, FAddProduct2K], converted, b, c)
            }
            _ => return false,
        };
        self.load(rest);
        let operands = [self.take(narrow), self.take(factor)];
        self.push(opcodes[self.graph[narrow].key.pattern.step() as usize - 1], &operands);
        true
    }

    fn call(&mut self, id: NodeId) {
        let key @ Key { op, combine, args, pattern } = self.graph[id].key;
        let values = match op {
            Op::Load => 0..0,
            Op::Gather => 2..3,
            Op::Store => 1..2,
            Op::Interleave => 1..1 + (pattern.step() as usize).div_ceil(4),
            Op::Scatter | Op::Atomic => 1..3,
            _ => 0..op.arity(),
        };
        let (mut call, mut splats) = (Call { op, combine, ..Call::default() }, Vec::new());
        args[values.clone()].iter().for_each(|&arg| self.prepare(arg));
        if key.writes() {
            self.make_loads_before(id);
        }
        for index in values.clone() {
            call.args[index] = if self.graph.is_vector(args[index]) {
                self.operand(args[index])
            } else {
                splats.push(self.new_temporary());
                let place = self.temporary(splats[splats.len() - 1]);
                self.fetch(args[index]);
                self.push(Opcode::Save, &[place]);
                place
            };
        }
        if values.start > 0 || op == Op::Load {
            call.args[0] = self.stream(&key);
        }
        if self.graph.nodes.get(id + 1).is_some_and(|next| next.key.op == Op::High) && self.usage[id + 1].uses > 0 {
            call.high = self.allocate(id + 1);
            self.release(id);
        }
        args[values].iter().for_each(|&arg| self.release(arg));
        self.free_temporaries.append(&mut splats);
        self.push(Opcode::Call, &[Operand { stream: 0, offset: self.segment.calls.len() as u32 }]);
        self.segment.calls.push(call);
    }

    fn write(&mut self, id: NodeId) {
        let key @ Key { op, args: [_, value, ..], pattern, .. } = self.graph[id].key;
        let is_masked = self.segment.mask.is_some() && self.is_buffer(pattern.memory);
        let is_dense = op == Op::Interleave || (op == Op::Store && pattern.scale == 1 && !is_masked);
        if is_dense && matches!(pattern.step(), 1 | 2 | 4) {
            self.load(value);
            if self.pending_loads.iter().any(|&load| self.must_precede(load, id)) {
                let number = self.new_temporary();
                self.push(Opcode::Save, &[self.temporary(number)]);
                self.make_loads_before(id);
                self.push(Opcode::LoadM, &[self.temporary(number)]);
                self.free_temporaries.push(number);
            }
            self.held = (pattern.step() == 4).then_some(value);
            let destination = self.stream(&key);
            self.push(
                [Opcode::Store1, Opcode::Store2, Opcode::Store4][pattern.step().ilog2() as usize],
                &[destination],
            );
        } else {
            self.call(id);
            if self.usage[id].uses > 0 {
                self.keep(id);
            }
            self.held = None;
        }
    }

    /// Whether a load has yet to read what a write may change.
    fn must_precede(&self, load: NodeId, write: NodeId) -> bool {
        let State { remaining, place, .. } = self.states[load];
        remaining > 0 && place == Place::None && self.graph[load].key.may_alias(&self.graph[write].key)
    }

    fn make_loads_before(&mut self, write: NodeId) {
        for index in 0..self.pending_loads.len() {
            if self.must_precede(self.pending_loads[index], write) {
                self.save(self.pending_loads[index]);
            }
        }
        self.pending_loads.retain(|&load| self.states[load].remaining > 0 && self.states[load].place == Place::None);
    }
}
