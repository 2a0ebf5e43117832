//! The kernel's control flow. A uniform condition is a jump, one that is linear in the lane narrows the range of lanes,
//! and only the rest make masks. Code runs only if some lane is active.

use tintype_ir::interval::Interval;
use tintype_plan::{Stmt, ValueId};

use super::Translator;
use super::graph::{Graph, Item, Key, Label, Lanes, NodeId, ZERO};
use crate::op::Op;

/// The parts of a conjunction that are told apart. Further ones join the mask.
const MAX_CONDITION_PARTS: usize = 64;

pub struct OpenLoop {
    pub index: NodeId,
    count: NodeId,
    top: Label,
    exit: Label,
}

/// A conjunction, sorted by how its parts go along the lanes.
struct Condition {
    uniform: NodeId,
    /// It holds from the first of these lanes, and before the second.
    bounds: [Option<NodeId>; 2],
    varying: Option<NodeId>,
}

impl Translator<'_> {
    pub(super) fn block(&mut self, block: &[Stmt]) {
        block.iter().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.graph.end_long_segments();
        match *stmt {
            Stmt::Let(id) => self.compute(id),
            Stmt::Store { memory, index, value } => {
                let (index, value) = (self.value(index), self.value(value));
                self.store(memory, index, value);
            }
            Stmt::Atomic { op, memory, index, value, old } => {
                let (index, value) = (self.value(index), self.value(value));
                let node = self.atomic(op, memory, index, value, old.is_some());
                old.into_iter().for_each(|old| self.values[old.index()][0] = node);
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.atomic_update(memory, index, old, body, new)
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                let condition = self.value(condition);
                self.branch(condition, then, otherwise);
            }
            Stmt::For { count: 0, .. } => {}
            Stmt::For { index, count, ref body } => self.repeat(index, count, body),
            Stmt::Barrier if self.geometry.takes_turns => self.control(Op::Barrier, [ZERO; 2], 0),
            Stmt::Barrier => self.graph.end_segment(),
            // A plan for a CPU has no vectors and no matrices.
            Stmt::Evaluated { .. } | Stmt::Break(_) | Stmt::StoreVector { .. } | Stmt::Matrix(_) => {}
        }
    }

    fn control(&mut self, op: Op, args: [NodeId; 2], immediate: usize) {
        self.graph.push(Item::Control(op, args, immediate));
    }

    fn jump_unless(&mut self, condition: NodeId, label: Label) {
        match self.graph.complemented(condition) {
            Some(complement) => self.control(Op::JumpIf, [complement, ZERO], label),
            None if self.graph.number(condition) == Some(-1) => {}
            None => self.control(Op::JumpUnless, [condition, ZERO], label),
        }
    }

    fn repeat(&mut self, index: ValueId, count: u32, body: &[Stmt]) {
        let diverges = body.iter().any(|stmt| matches!(stmt, Stmt::Break(it) if self.may_vary[it.index()]));
        let open = self.enter_loop(count, diverges);
        self.values[index.index()][0] = open.index;
        let (usual, rare) = match body {
            [usual @ .., Stmt::If { condition, otherwise, .. }] if otherwise.is_empty() => (usual, Some(*condition)),
            _ => (body, None),
        };
        for stmt in usual {
            match *stmt {
                Stmt::Break(condition) => {
                    let condition = self.value(condition);
                    self.break_if(condition, open.exit);
                }
                _ => self.statement(stmt),
            }
        }
        let rare = rare.map(|condition| self.value(condition));
        self.graph.try_contraction(open.index, open.count, open.exit, rare);
        self.block(&body[usual.len()..]);
        self.leave_loop(open);
    }

    /// If lanes may leave it one by one, it has a mask and a range of its own.
    pub(super) fn enter_loop(&mut self, count: u32, diverges: bool) -> OpenLoop {
        let outer = self.graph.lanes();
        if diverges {
            let all = self.graph.constant(u32::MAX);
            let mask = Some(self.new_mask(all));
            self.enter_range(true, mask);
            self.set_range([(Op::Move, outer.start, ZERO), (Op::Move, outer.end, ZERO)]);
        } else {
            self.graph.enter(true, outer);
        }
        let (index, top, exit) = (self.graph.variable(), self.graph.label(), self.graph.label());
        self.graph.limit(index, Interval::below(count));
        self.graph.push(Item::Assign(index, Op::Move, [ZERO; 2]));
        self.graph.push(Item::Label(top));
        OpenLoop { index, count: self.graph.constant(count), top, exit }
    }

    pub(super) fn leave_loop(&mut self, OpenLoop { index, count, top, exit }: OpenLoop) {
        self.control(Op::Next, [index, count], top);
        self.graph.push(Item::Label(exit));
        self.graph.leave();
    }

    fn break_if(&mut self, condition: NodeId, exit: Label) {
        match self.graph.lanes().mask.filter(|_| self.graph.is_vector(condition)) {
            Some(mask) => {
                let args = [self.load_row(mask), self.graph.not(condition)];
                let staying = self.graph.apply(Op::And, &args);
                self.store_row(mask, Graph::LANE, staying);
                self.skip_if_no_lanes(exit);
            }
            None => self.control(Op::JumpIf, [condition, ZERO], exit),
        }
    }

    /// A row for the lanes that are active here and meet `condition`.
    fn new_mask(&mut self, mut condition: NodeId) -> u32 {
        if let Some(outer) = self.graph.lanes().mask {
            let outer = self.load_row(outer);
            condition = self.graph.apply(Op::And, &[condition, outer]);
        }
        let row = self.new_row();
        let store = self.store_row(row, Graph::LANE, condition);
        if let Some(segment) = self.graph[store].segment {
            self.graph.segments[segment].writes_mask = true;
        }
        row
    }

    /// Enters a scope whose range of lanes is in variables of its own.
    fn enter_range(&mut self, is_loop: bool, mask: Option<u32>) {
        let lanes = Lanes { start: self.graph.variable(), end: self.graph.variable(), mask, is_fixed: false };
        self.graph.enter(is_loop, lanes);
    }

    fn set_range(&mut self, [start, end]: [(Op, NodeId, NodeId); 2]) {
        let lanes = self.graph.lanes();
        self.graph.push(Item::Assign(lanes.start, start.0, [start.1, start.2]));
        self.graph.push(Item::Assign(lanes.end, end.0, [end.1, end.2]));
    }

    fn skip_if_no_lanes(&mut self, label: Label) {
        let Lanes { start, end, mask, .. } = self.graph.lanes();
        if let Some(row) = mask {
            self.control(Op::Trim, [start, end], row as usize * self.geometry.pitch as usize);
        }
        self.control(Op::JumpUnlessLess, [start, end], label);
    }

    fn branch(&mut self, node: NodeId, then: &[Stmt], otherwise: &[Stmt]) {
        if let Some(truth) = self.graph.number(node) {
            return self.block(if truth == 0 { otherwise } else { then });
        }
        let (outer, after_then) = (self.graph.lanes(), self.graph.label());
        let Condition { uniform, bounds: [low, high], varying } = self.sort_condition(node);
        let is_uniform = low.or(high).or(varying).is_none();
        let (low, high) = (low.unwrap_or(outer.start), high.unwrap_or(outer.end));
        if is_uniform {
            self.graph.enter(false, outer);
            self.jump_unless(uniform, after_then);
        } else if outer.is_fixed && varying.is_none() {
            // As nodes, the range and its test move out of loops.
            let (start, end) =
                (self.graph.apply(Op::Max, &[outer.start, low]), self.graph.apply(Op::Min, &[outer.end, high]));
            let has_lanes = self.graph.apply(Op::Lt, &[start, end]);
            self.graph.enter(false, Lanes { start, end, ..outer });
            self.jump_unless(has_lanes, after_then);
            self.jump_unless(uniform, after_then);
        } else {
            let mask = varying.map(|varying| self.new_mask(varying)).or(outer.mask);
            self.enter_range(false, mask);
            self.jump_unless(uniform, after_then);
            self.set_range([(Op::Max, outer.start, low), (Op::Min, outer.end, high)]);
            self.skip_if_no_lanes(after_then);
        }
        self.block(then);
        self.graph.push(Item::Label(after_then));
        self.graph.leave();

        if otherwise.is_empty() {
            return;
        }
        if is_uniform || varying.is_some() {
            let complement = self.graph.not(node);
            return self.branch(complement, otherwise, &[]);
        }
        // It runs for the lanes before `first`, and then for those from `last` on.
        let (first, last, side) = (self.graph.variable(), self.graph.variable(), self.graph.variable());
        let (two, top, next) = (self.graph.constant(2), self.graph.label(), self.graph.label());
        self.enter_range(false, outer.mask);
        for (variable, op, args) in [
            (first, Op::Max, [low, outer.start]),
            (first, Op::Min, [first, outer.end]),
            (last, Op::And, [high, uniform]),
            (last, Op::Max, [last, first]),
            (side, Op::Move, [ZERO; 2]),
        ] {
            self.graph.push(Item::Assign(variable, op, args));
        }
        self.set_range([(Op::Move, outer.start, ZERO), (Op::Move, first, ZERO)]);
        self.graph.push(Item::Label(top));
        self.skip_if_no_lanes(next);
        self.block(otherwise);
        self.graph.push(Item::Label(next));
        self.set_range([(Op::Move, last, ZERO), (Op::Move, outer.end, ZERO)]);
        self.control(Op::Next, [side, two], top);
        self.graph.leave();
    }

    fn sort_condition(&mut self, node: NodeId) -> Condition {
        let mut sorted = Condition { uniform: self.graph.constant(u32::MAX), bounds: [None; 2], varying: None };
        let (mut pending, mut parts) = (vec![(node, true)], 0);
        while let Some((part, holds)) = pending.pop() {
            let (Key { op, args: [a, b, ..], .. }, is_vector) = (self.graph[part].key, self.graph.is_vector(part));
            parts += 1;
            if is_vector && parts < MAX_CONDITION_PARTS {
                let is_natural = self.graph[b].range.lo >= 0;
                match (op, holds, self.graph.complemented(part)) {
                    (.., Some(inner)) => pending.push((inner, !holds)),
                    (Op::And, true, _) | (Op::Or, false, _) => pending.extend([(a, holds), (b, holds)]),
                    (Op::Lt, ..) if self.bound_lanes(&mut sorted, a, b, holds) => {}
                    (Op::Eq, true, _)
                        if self.bound_lanes(&mut sorted, a, b, false) && self.bound_lanes(&mut sorted, b, a, false) => {
                    }
                    (Op::ULt, true, _)
                        if is_natural
                            && self.bound_lanes(&mut sorted, a, ZERO, false)
                            && self.bound_lanes(&mut sorted, a, b, true) => {}
                    _ => self.conjoin(&mut sorted, part, holds),
                }
            } else {
                self.conjoin(&mut sorted, part, holds);
            }
        }
        sorted
    }

    fn conjoin(&mut self, sorted: &mut Condition, part: NodeId, holds: bool) {
        let part = if holds { part } else { self.graph.not(part) };
        if self.graph.is_vector(part) {
            sorted.varying = Some(sorted.varying.map_or(part, |others| self.graph.apply(Op::And, &[others, part])));
        } else {
            sorted.uniform = self.graph.apply(Op::And, &[sorted.uniform, part]);
        }
    }

    /// Narrows the bounds to where `a < b` is as `holds` says, if that is a range of lanes.
    fn bound_lanes(&mut self, sorted: &mut Condition, mut a: NodeId, mut b: NodeId, holds: bool) -> bool {
        let graph = &mut self.graph;
        // Past the vector's values a scalar's don't matter, and they might make the difference wrap.
        let (vector, other) = if graph.is_vector(a) { (a, &mut b) } else { (b, &mut a) };
        let Interval { lo, hi } = graph[vector].range;
        if graph[*other].range.extent() > 1 << 30
            && !graph.is_vector(*other)
            && lo > i32::MIN.into()
            && hi < i32::MAX.into()
        {
            let raised = graph.with(Op::Max, *other, (lo - 1) as u32);
            *other = graph.with(Op::Min, raised, (hi + 1) as u32);
        }
        // The condition is that this is at least 0.
        let mut margin = graph.apply(Op::Sub, &if holds { [b, a] } else { [a, b] });
        margin = graph.with(Op::Sub, margin, holds.into());
        let is_small = Interval::new(-1 << 30, 1 << 30).contains(graph[margin].range);
        let Some((start, slope)) = graph.line(margin).filter(|_| is_small) else { return false };
        let steps = graph.with(Op::DivFloor, start, slope.unsigned_abs());
        let (side, op, bound) = match slope > 0 {
            true => (0, Op::Max, graph.apply(Op::Sub, &[ZERO, steps])),
            false => (1, Op::Min, graph.with(Op::Add, steps, 1)),
        };
        sorted.bounds[side] = Some(sorted.bounds[side].map_or(bound, |others| graph.apply(op, &[others, bound])));
        true
    }
}
