//! The kernel's loads, stores and atomics, sorted by how their indices go along the lanes.

use tintype_ir::interval::Interval;
use tintype_plan::{AtomicOp, MemoryId, Narrow, Space, Stmt, ValueId, Word};

use super::Translator;
use super::graph::{Graph, Item, Key, Lanes, NodeId, ZERO};
use super::linear::Linear;
use crate::code::{FIRST_KERNEL_MEMORY, Pattern, ROWS, THREAD_ID};
use crate::op::Op;

/// An index, as a uniform `base`, the pattern's `offset`, and terms that vary along the lanes.
struct Address {
    pattern: Pattern,
    base: NodeId,
    varying: Vec<(NodeId, i32)>,
}

impl Address {
    /// The elements from one lane to the next, if that is a constant.
    fn stride(&self) -> Option<i32> {
        match self.varying[..] {
            [] => Some(0),
            [(Graph::LANE, stride)] => Some(stride),
            _ => None,
        }
    }
}

impl Translator<'_> {
    fn address(&mut self, id: MemoryId, index: NodeId) -> Address {
        let memory = &self.kernel.memories[id];
        let size = match memory.space {
            Space::Private => {
                let form = self.graph.form(index, self.geometry.pitch as i32);
                return self.row_address(self.first_rows[id.index()], form, self.lane);
            }
            Space::Workgroup => 4,
            Space::Global { .. } => memory.element_bytes() as u8,
        };
        let form = self.graph.form(index, 1);
        self.part(FIRST_KERNEL_MEMORY + id.index() as u16, size, &form)
    }

    fn row_address(&mut self, row: u32, mut form: Linear, lane: NodeId) -> Address {
        form.constant = form.constant.wrapping_add(row.wrapping_mul(self.geometry.pitch) as i32);
        form.add(&self.graph, lane, 1);
        self.part(ROWS, 4, &form)
    }

    fn part(&mut self, memory: u16, size: u8, form: &Linear) -> Address {
        let [varying, uniform] = self.graph.part_terms(form);
        let pattern = Pattern { memory, size, offset: form.constant, ..Pattern::default() };
        Address { pattern, base: self.graph.sum(&uniform, 0), varying }
    }

    pub(super) fn load(&mut self, id: MemoryId, index: NodeId) -> NodeId {
        let (memory, address) = (&self.kernel.memories[id], self.address(id, index));
        let is_read_only = matches!(memory.space, Space::Global { writable: false, .. });
        let is_packed = address.pattern.size < 4;
        let loaded = self.load_from(address, is_read_only);
        match memory.shape.narrow() {
            Some(narrow) if is_packed => self.extend(loaded, narrow),
            // It was extended before it was stored.
            Some(narrow) => {
                self.graph.limit(loaded, self.graph[loaded].range.intersection(narrow.interval()));
                loaded
            }
            None => loaded,
        }
    }

    /// Unless its range says otherwise, a narrow element has anything above it.
    fn load_from(&mut self, address: Address, is_read_only: bool) -> NodeId {
        let key = self.stream(&address).unwrap_or_else(|| {
            let index = self.graph.sum(&address.varying, 0);
            Key { pattern: address.pattern, ..Key::new(Op::Gather, &[address.base, ZERO, index]) }
        });
        let (pattern, is_vector) = (key.pattern, !address.varying.is_empty());
        let is_exact = key.op == Op::Load && pattern.shift == 0 && [0, pattern.size.into()].contains(&pattern.step());
        let range =
            if is_exact && pattern.size < 4 { Interval::below(1 << (8 * pattern.size)) } else { Interval::UNBOUNDED };
        if is_read_only {
            return self.graph.intern(key, is_vector, range);
        }
        self.graph.forwarded(&key).unwrap_or_else(|| self.graph.pin(key, is_vector, range))
    }

    /// A load that needs no gather.
    fn stream(&mut self, address: &Address) -> Option<Key> {
        let (mut key, mut pattern) = (Key::new(Op::Load, &[address.base]), Pattern { slope: 1, ..address.pattern });
        match address.varying[..] {
            [] => return Some(Key { pattern, ..key }),
            // Its step must not wrap.
            [(Graph::LANE, scale)] if scale.unsigned_abs() < 1 << 29 => {
                return Some(Key { pattern: Pattern { scale, ..pattern }, ..key });
            }
            [(node, scale)] => {
                let ramp = self.graph.ramp(node)?;
                let [low, high] = ramp.bounds;
                pattern = Pattern {
                    scale,
                    slope: ramp.slope,
                    shift: ramp.shift,
                    is_clamped: low.or(high).is_some(),
                    ..pattern
                };
                let low = low.unwrap_or_else(|| self.graph.constant(i32::MIN as u32));
                let high = high.unwrap_or_else(|| self.graph.constant(i32::MAX as u32));
                key.args = [address.base, ramp.start, low, high];
            }
            _ => return None,
        }
        pattern.is_dense().then_some(Key { pattern, ..key })
    }

    /// The element in the low bits of `value`.
    fn extend(&mut self, value: NodeId, narrow: Narrow) -> NodeId {
        let spare = 32 - 8 * narrow.bytes();
        if narrow.interval().contains(self.graph[value].range) {
            value
        } else if narrow.is_signed() {
            let raised = self.graph.with(Op::Shl, value, spare);
            self.graph.with(Op::Shr, raised, spare)
        } else {
            self.graph.with(Op::And, value, u32::MAX >> spare)
        }
    }

    pub(super) fn store(&mut self, id: MemoryId, index: NodeId, mut value: NodeId) {
        let (memory, address) = (&self.kernel.memories[id], self.address(id, index));
        let is_scratch = !matches!(memory.space, Space::Global { .. });
        if let Some(narrow) = memory.shape.narrow().filter(|_| is_scratch) {
            value = self.extend(value, narrow);
        }
        // No other thread of the machine has this memory, so the lanes that aren't active can write back what is there.
        if let Some(mask) = self.graph.lanes().mask.filter(|_| is_scratch && address.stride() == Some(1)) {
            let args = [self.load_row(mask), value, self.load(id, index)];
            value = self.graph.apply(Op::Select, &args);
        }
        self.store_to(address, value);
    }

    /// A contiguous store to scratch takes no notice of a mask.
    fn store_to(&mut self, address: Address, value: NodeId) -> NodeId {
        let (mut key, is_vector) = (Key::new(Op::Store, &[address.base, value]), !address.varying.is_empty());
        key.pattern = address.pattern;
        match address.stride() {
            Some(scale) => key.pattern = Pattern { scale, slope: 1, ..key.pattern },
            None => (key.op, key.args[2]) = (Op::Scatter, self.graph.sum(&address.varying, 0)),
        }
        match is_vector || self.graph.is_vector(value) {
            true => self.graph.store(key),
            false => self.graph.pin(key, false, Interval::UNBOUNDED),
        }
    }

    pub(super) fn new_row(&mut self) -> u32 {
        self.rows += 1;
        self.rows - 1
    }

    pub(super) fn load_row(&mut self, row: u32) -> NodeId {
        self.load_lane(row, Graph::LANE)
    }

    fn load_lane(&mut self, row: u32, lane: NodeId) -> NodeId {
        let address = self.row_address(row, Linear::default(), lane);
        self.load_from(address, false)
    }

    /// Writes all the lanes in the range, active or not.
    pub(super) fn store_row(&mut self, row: u32, lane: NodeId, value: NodeId) -> NodeId {
        let address = self.row_address(row, Linear::default(), lane);
        self.store_to(address, value)
    }

    /// Gives the old value.
    pub(super) fn atomic(&mut self, op: AtomicOp, id: MemoryId, index: NodeId, value: NodeId, is_read: bool) -> NodeId {
        let (memory, address) = (&self.kernel.memories[id], self.address(id, index));
        let combine = match (op, memory.element) {
            (AtomicOp::Add, Word::F32) => Op::FAdd,
            (AtomicOp::Add, _) => Op::Add,
            (AtomicOp::Min, Word::I32) => Op::Min,
            (AtomicOp::Min, _) => Op::UMin,
            (AtomicOp::Max, Word::I32) => Op::Max,
            (AtomicOp::Max, _) => Op::UMax,
            (AtomicOp::And, _) => Op::And,
            (AtomicOp::Or, _) => Op::Or,
        };
        self.is_parallel &=
            memory.space == Space::Workgroup || self.own_log == Some(id) || !(is_read || combine == Op::FAdd);
        let args = [address.base, value, self.graph.sum(&address.varying, 0)];
        let key = Key { combine, pattern: address.pattern, ..Key::new(Op::Atomic, &args) };
        self.graph.pin(key, self.has_lanes(), Interval::UNBOUNDED)
    }

    /// Lanes may update one word, so they take turns on the scalar machine. Vectors reach it through rows.
    pub(super) fn atomic_update(&mut self, id: MemoryId, index: ValueId, old: ValueId, body: &[Stmt], new: ValueId) {
        self.is_parallel &= self.kernel.memories[id].space == Space::Workgroup;
        let defined = || body.iter().filter_map(|stmt| if let Stmt::Let(id) = *stmt { Some(id) } else { None });
        let (kernel, mut vectors) = (self.kernel, Vec::new());
        // What an earlier run of these statements left is stale.
        defined().chain([old]).for_each(|id| self.values[id.index()] = [ZERO; 2]);
        for value in defined().flat_map(|id| kernel.values[id].op.operands()).chain([index, new]) {
            for word in 0..2 {
                let node = std::mem::replace(&mut self.values[value.index()][word], ZERO);
                if self.graph.is_vector(node) {
                    let row = self.new_row();
                    self.store_row(row, Graph::LANE, node);
                    vectors.push((value.index(), word, node, row));
                } else {
                    self.values[value.index()][word] = node;
                }
            }
        }

        let (lanes, olds) = (self.graph.lanes(), self.new_row());
        let (top, next) = (self.graph.label(), self.graph.label());
        self.graph.enter(true, Lanes { mask: None, ..lanes });
        let lane = self.graph.variable();
        self.graph.push(Item::Assign(lane, Op::Move, [lanes.start, ZERO]));
        self.graph.push(Item::Label(top));
        if let Some(mask) = lanes.mask {
            let is_active = self.load_lane(mask, lane);
            self.graph.push(Item::Control(Op::JumpUnless, [is_active, ZERO], next));
        }
        for &(value, word, _, row) in &vectors {
            self.values[value][word] = self.load_lane(row, lane);
        }
        let outer_lane = std::mem::replace(&mut self.lane, lane);
        let outer_thread_id = self.thread_id;
        let axis = self.geometry.lane_axis;
        if self.has_lanes() {
            self.thread_id[axis] = self.graph.apply(Op::Add, &[lane, Graph::driver_register(THREAD_ID + axis)]);
        }
        let index = self.value(index);
        self.values[old.index()][0] = self.load(id, index);
        self.store_row(olds, lane, self.values[old.index()][0]);
        defined().for_each(|id| self.compute(id));
        let new = self.value(new);
        self.store(id, index, new);
        (self.lane, self.thread_id) = (outer_lane, outer_thread_id);
        self.graph.push(Item::Label(next));
        self.graph.push(Item::Control(Op::Next, [lane, lanes.end], top));
        self.graph.leave();

        vectors.iter().for_each(|&(value, word, node, _)| self.values[value][word] = node);
        self.values[old.index()][0] = self.load_row(olds);
    }
}
