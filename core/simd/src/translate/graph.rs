//! The translator's graph: numbered values and effects, each of which is scalar or in a segment of vector code.
//!
//! No operation can fail, so a node that reads no writable memory may run ahead of its guard. It goes before the
//! outermost loop that it doesn't depend on.

use rustc_hash::FxHashMap;
use tintype_ir::interval::Interval;

use super::linear::Linear;
use crate::code::{Contraction, DRIVER_REGISTERS, IOTA, Pattern, ROWS, STRIP_LANES, THREAD_ID};
use crate::op::Op;

/// Nodes are numbered in order of creation, so arguments come first.
pub type NodeId = usize;
pub type Label = usize;
pub const ZERO: NodeId = 0;

/// Past this many nodes a segment ends, which bounds its streams and temporaries.
const MAX_SEGMENT_NODES: usize = 4096;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Key {
    pub op: Op,
    /// An atomic's operation.
    pub combine: Op,
    /// Unused ones are [`ZERO`].
    pub args: [NodeId; 4],
    /// An access's. A constant's bits and a param's number are its `offset`.
    pub pattern: Pattern,
}

impl Key {
    pub fn new(op: Op, given: &[NodeId]) -> Self {
        let mut args = [ZERO; 4];
        args[..given.len()].copy_from_slice(given);
        Self { op, args, ..Self::default() }
    }

    pub fn writes(&self) -> bool {
        matches!(self.op, Op::Store | Op::Interleave | Op::Scatter | Op::Atomic)
    }

    /// Whether two accesses of one thread may be to the same element.
    pub fn may_alias(&self, other: &Key) -> bool {
        let is_plain =
            |key: &Key| matches!(key.op, Op::Load | Op::Store) && !key.pattern.is_clamped && key.pattern.shift == 0;
        let are_parallel = is_plain(self)
            && is_plain(other)
            && self.args[0] == other.args[0]
            && self.pattern.scale == other.pattern.scale;
        self.pattern.memory == other.pattern.memory && (!are_parallel || self.pattern.offset == other.pattern.offset)
    }
}

pub struct Node {
    pub key: Key,
    /// Its segment, if it is a vector.
    pub segment: Option<usize>,
    /// Whether it accesses writable memory, and so keeps its place.
    pub is_pinned: bool,
    /// Of its bits as an `i32`, in any lane of a strip.
    pub range: Interval,
    /// Unless it is an atom of other forms.
    pub form: Option<Linear>,
    /// How many scopes are around its own.
    pub depth: usize,
    scope: usize,
}

/// The lanes that run a scope.
#[derive(Clone, Copy)]
pub struct Lanes {
    pub start: NodeId,
    pub end: NodeId,
    /// The row that says which of that range do. The first and the last always do.
    pub mask: Option<u32>,
    /// Whether `start` and `end` are values, of which nodes can be made, and not variables.
    pub is_fixed: bool,
}

pub struct SegmentNodes {
    pub nodes: Vec<NodeId>,
    /// Those that are pinned.
    pub accesses: Vec<NodeId>,
    pub lanes: Lanes,
    /// Whether it must run for blocks with no active lane too.
    pub writes_mask: bool,
}

/// Scalar code.
#[derive(Clone, Copy)]
pub enum Item {
    Node(NodeId),
    /// Sets a variable to the result of an operation.
    Assign(NodeId, Op, [NodeId; 2]),
    /// Its immediate is a label, a segment or a word of [`ROWS`].
    Control(Op, [NodeId; 2], usize),
    Label(Label),
}

struct Scope {
    id: usize,
    items: Vec<Item>,
    /// The segment that new vector nodes join. It runs after all the items so far.
    segment: Option<usize>,
    is_loop: bool,
    lanes: Lanes,
}

pub struct Graph {
    pub nodes: Vec<Node>,
    pub segments: Vec<SegmentNodes>,
    /// They have nodes in place of registers.
    pub contractions: Vec<Contraction>,
    pub labels: usize,
    /// The workgroup's, a strip's, and those of the enclosing statements.
    scopes: Vec<Scope>,
    numbered: FxHashMap<Key, NodeId>,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;
    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub const LANE: NodeId = DRIVER_REGISTERS;

    /// The first nodes are the driver's registers.
    pub const fn driver_register(register: usize) -> NodeId {
        register
    }

    pub fn new(strip_lanes: u32) -> Self {
        let (nodes, segments, contractions, scopes, numbered) = Default::default();
        let mut graph = Self { nodes, segments, contractions, labels: 0, scopes, numbered };
        let lanes = Lanes { start: ZERO, end: Self::driver_register(STRIP_LANES), mask: None, is_fixed: true };
        graph.enter(false, lanes);
        let zero = Key::new(Op::Const, &[]);
        graph.add(zero, 0, false, Interval::point(0));
        graph.numbered.insert(zero, ZERO);
        for register in 1..DRIVER_REGISTERS {
            if register == THREAD_ID {
                graph.enter(true, lanes);
            }
            graph.variable();
        }
        let pattern = Pattern { memory: IOTA, size: 4, scale: 1, slope: 1, ..Pattern::default() };
        graph.add(Key { op: Op::Lane, pattern, ..Key::default() }, 1, true, Interval::below(strip_lanes));
        graph
    }

    pub fn is_vector(&self, id: NodeId) -> bool {
        self[id].segment.is_some()
    }

    /// The value of a node that has only one.
    pub fn number(&self, id: NodeId) -> Option<i32> {
        let Interval { lo, hi } = self[id].range;
        (lo == hi).then_some(lo as i32)
    }

    /// Records what is known of a variable's or a load's values.
    pub fn limit(&mut self, id: NodeId, range: Interval) {
        self.nodes[id].range = range;
    }

    pub fn constant(&mut self, bits: u32) -> NodeId {
        self.leaf(Op::Const, bits, Interval::point((bits as i32).into()))
    }

    pub fn leaf(&mut self, op: Op, number: u32, range: Interval) -> NodeId {
        let pattern = Pattern { offset: number as i32, ..Pattern::default() };
        self.intern(Key { op, pattern, ..Key::default() }, false, range)
    }

    /// A register that is assigned to. Nodes may use it only where it doesn't change within their scope.
    pub fn variable(&mut self) -> NodeId {
        self.add(Key::new(Op::Variable, &[]), self.scopes.len() - 1, false, Interval::UNBOUNDED)
    }

    /// The node for an operation that reads no writable memory. It is a vector if an argument is, or if `is_vector`.
    pub fn intern(&mut self, key: Key, is_vector: bool, range: Interval) -> NodeId {
        if let Some(&id) = self.numbered.get(&key)
            && self.scopes.get(self[id].depth).is_some_and(|scope| scope.id == self[id].scope)
        {
            return id;
        }
        let is_vector = is_vector || key.args.iter().any(|&arg| self.is_vector(arg));
        let mut depth = key.args.iter().fold(usize::from(is_vector), |depth, &arg| depth.max(self[arg].depth));
        while self.scopes.get(depth + 1).is_some_and(|inner| !inner.is_loop) {
            depth += 1;
        }
        let id = self.add(key, depth, is_vector, range);
        self.numbered.insert(key, id);
        id
    }

    /// An access to writable memory, in its place.
    pub fn pin(&mut self, key: Key, is_vector: bool, range: Interval) -> NodeId {
        // A scalar goes ahead of the open segment, and a load may be staged at a block's start.
        let may_be_staged = key.op == Op::Load && key.pattern.memory != ROWS;
        if let Some(segment) = self.scope().segment.filter(|_| !is_vector || may_be_staged) {
            let conflicts = |earlier: &Key| match is_vector {
                true => earlier.writes() && earlier.may_alias(&key),
                false => (earlier.writes() || key.writes()) && earlier.pattern.memory == key.pattern.memory,
            };
            if self.segments[segment].accesses.iter().any(|&earlier| conflicts(&self[earlier].key)) {
                self.end_segment();
            }
        }
        let id = self.add(key, self.scopes.len() - 1, is_vector, range);
        self.nodes[id].is_pinned = true;
        if let Some(segment) = self[id].segment {
            self.segments[segment].accesses.push(id);
        }
        id
    }

    fn add(&mut self, key: Key, depth: usize, is_vector: bool, range: Interval) -> NodeId {
        let (id, scope) = (self.nodes.len(), &mut self.scopes[depth]);
        let segment = is_vector.then(|| *scope.segment.get_or_insert(self.segments.len()));
        match segment {
            Some(segment) => {
                if segment == self.segments.len() {
                    let (nodes, accesses) = Default::default();
                    self.segments.push(SegmentNodes { nodes, accesses, lanes: scope.lanes, writes_mask: false });
                }
                self.segments[segment].nodes.push(id);
            }
            None => scope.items.push(Item::Node(id)),
        }
        self.nodes.push(Node { key, segment, is_pinned: false, range, form: None, depth, scope: scope.id });
        id
    }

    fn scope(&mut self) -> &mut Scope {
        self.scopes.last_mut().expect("the workgroup's scope stays open")
    }

    pub fn lanes(&mut self) -> Lanes {
        self.scope().lanes
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        self.labels - 1
    }

    /// Appends an item, which comes after all nodes so far.
    pub fn push(&mut self, item: Item) {
        self.end_segment();
        self.scope().items.push(item);
    }

    /// The accesses to writable memory in the segment that new nodes join.
    pub fn open_accesses(&self) -> &[NodeId] {
        self.scopes.last().and_then(|scope| scope.segment).map_or(&[], |open| &self.segments[open].accesses)
    }

    /// The open segment of a loop whose body so far has no other, no control flow and no scalar effect.
    pub fn only_segment(&self) -> Option<usize> {
        let scope = self.scopes.last()?;
        let is_plain = |item: &Item| matches!(*item, Item::Node(id) if !self[id].key.writes());
        scope.segment.filter(|_| scope.items[Self::loop_top(scope)..].iter().all(is_plain))
    }

    /// Puts items at the start of the innermost loop's body.
    pub fn insert_at_top(&mut self, items: &[Item]) {
        let (scope, mut body) = (self.scope(), items.to_vec());
        body.append(&mut scope.items.split_off(Self::loop_top(scope)));
        scope.items.append(&mut body);
    }

    fn loop_top(scope: &Scope) -> usize {
        scope.items.iter().position(|item| matches!(item, Item::Label(_))).map_or(0, |label| label + 1)
    }

    pub fn end_segment(&mut self) {
        self.end_segment_at(self.scopes.len() - 1);
    }

    fn end_segment_at(&mut self, depth: usize) {
        let scope = &mut self.scopes[depth];
        if let Some(segment) = scope.segment.take() {
            scope.items.push(Item::Control(Op::Segment, [scope.lanes.start, scope.lanes.end], segment));
        }
    }

    pub fn end_long_segments(&mut self) {
        for depth in 0..self.scopes.len() {
            if self.scopes[depth].segment.is_some_and(|open| self.segments[open].nodes.len() > MAX_SEGMENT_NODES) {
                self.end_segment_at(depth);
            }
        }
    }

    /// Until the scope is left, the one around it still takes nodes, which come first.
    pub fn enter(&mut self, is_loop: bool, lanes: Lanes) {
        let id = self.label();
        self.scopes.push(Scope { id, items: Vec::new(), segment: None, is_loop, lanes });
    }

    pub fn leave(&mut self) {
        self.end_segment();
        let mut items = std::mem::take(&mut self.scope().items);
        self.scopes.pop();
        self.end_segment();
        self.scope().items.append(&mut items);
    }

    /// All the scalar code: the workgroup's, a barrier, and a strip's.
    pub fn finish(&mut self) -> Vec<Item> {
        self.scopes[0].items.push(Item::Control(Op::Barrier, [ZERO; 2], 0));
        self.leave();
        std::mem::take(&mut self.scope().items)
    }
}
