//! The kernel that copies the intersection of two boxes of an array.

use tintype_ir::Type;
use tintype_ir::interval::Region;
use tintype_plan::{
    AtomicOp, Binary, Buffer, BufferId, Kernel, KernelBuilder, Memory, MemoryId, Op, Plan, Role, Shape, Space,
    Splitting, Stmt, Target, Unary, ValueId, Word,
};

use super::boxes;

const THREADS: u32 = 128;

/// A buffer, and the box that it holds.
pub type Side<'a> = (BufferId, &'a Region);

/// The copy as strided runs of bytes. Each pair is for the source and the destination.
struct Runs {
    starts: [u64; 2],
    length: u64,
    /// For each further dimension, its extent and strides.
    outer: Vec<(u64, [u64; 2])>,
}

impl Runs {
    fn new(ty: Type, sides: [&Region; 2], target: &Target) -> Self {
        let common = boxes::overlap(sides[0], sides[1]).expect("only boxes that overlap are copied");
        let (layouts, size) = (sides.map(|side| target.layout(ty, boxes::extents(side))), ty.bytes() as u64);
        let strides = layouts.each_ref().map(|layout| layout.strides());
        let mut runs = Self { starts: [0; 2], length: size, outer: vec![] };
        for (dimension, range) in common.iter().enumerate() {
            let strides = [0, 1].map(|side| strides[side][dimension] * size);
            (0..2).for_each(|side| runs.starts[side] += (range.lo - sides[side][dimension].lo) as u64 * strides[side]);
            if runs.outer.is_empty() && strides == [runs.length; 2] {
                runs.length *= range.extent() as u64;
            } else if range.extent() > 1 {
                runs.outer.push((range.extent() as u64, strides));
            }
            // Whole rows are copied with their padding.
            let ends_row = |side: usize| {
                layouts[side].padded_dimension() == Some(dimension) && layouts[side].row_bytes() == runs.length
            };
            if runs.outer.is_empty() && ends_row(0) && ends_row(1) {
                runs.length = layouts[0].padded_row_bytes();
            }
        }
        runs
    }

    /// The most bytes that a thread can move at once.
    fn unit(&self) -> u64 {
        let amounts = self.outer.iter().flat_map(|(_, strides)| strides).chain(&self.starts);
        let bits = amounts.fold(self.length, |bits, amount| bits | amount);
        [16, 4, 2, 1].into_iter().find(|&unit| bits.is_multiple_of(unit)).unwrap_or(1)
    }
}

/// The boxes' corners come from a table, which it adds to `plan`, so that copies of one shape share their code.
pub fn kernel(plan: &mut Plan, target: &Target, name: String, ty: Type, from: Side, to: Side) -> Kernel {
    let runs = Runs::new(ty, [from.1, to.1], target);
    let unit = if target.is_cpu() { runs.unit().min(4) } else { runs.unit() };
    let corners = [runs.starts[0] / unit, runs.starts[1] / unit, 0, 0].map(|start| (start as u32).to_le_bytes());
    let table = plan.buffers.push(Buffer { name: "corners".into(), bytes: 16, role: Role::Constant(corners.concat()) });

    let count = runs.outer.iter().fold(runs.length / unit, |count, (extent, _)| count * extent);
    let threads = THREADS.min(target.limits.workgroup_threads);
    let groups = count.div_ceil(threads.into()) as u32;
    let rows = groups.div_ceil(target.limits.workgroups_per_axis);
    let (workgroup_size, grid) = ([threads, 1, 1], [groups.div_ceil(rows), rows, 1]);
    let mut code = KernelBuilder { kernel: Kernel { name, workgroup_size, grid, ..Kernel::default() }, block: vec![] };
    let mut bind = |buffer: BufferId, writable, element, shape: Shape| {
        let Buffer { name, bytes, .. } = &plan.buffers[buffer];
        let (name, words) = (name.clone(), (bytes / u64::from(shape.element_bytes())) as u32);
        code.kernel.memories.push(Memory { name, space: Space::Global { buffer, writable }, element, shape, words })
    };
    let is_packed = unit < 4 && !target.is_cpu();
    let plain = match unit {
        16 => Shape::Vector,
        _ if is_packed => Shape::Scalar,
        _ => Shape::unsigned(unit),
    };
    let table = bind(table, false, Word::I32, Shape::Scalar);
    let source = bind(from.0, false, Word::U32, plain);
    let destination = bind(to.0, true, Word::U32, if is_packed { Shape::Atomic } else { plain });

    let [across, down, thread] =
        [Op::WorkgroupId(0), Op::WorkgroupId(1), Op::ThreadId(0)].map(|op| code.value(op, Word::I32));
    let group = code.multiply_add(down, grid[0].into(), across);
    let offset = code.multiply_add(group, threads.into(), thread);
    let mut rest = code.value(Op::Unary(Unary::Bitcast, offset), Word::U32);
    let condition = code.with(Binary::Lt, rest, count);
    let mut body = std::mem::take(&mut code.block);

    let mut offsets = [0, 1].map(|side| {
        let index = code.constant(side, Word::I32);
        code.value(Op::Load { memory: table, index }, Word::I32)
    });
    for (extent, strides) in std::iter::once((runs.length / unit, [unit; 2])).chain(runs.outer) {
        let index = code.with(Binary::Rem, rest, extent);
        let index = code.value(Op::Unary(Unary::Bitcast, index), Word::I32);
        offsets = [0, 1].map(|side| code.multiply_add(index, strides[side] / unit, offsets[side]));
        rest = code.with(Binary::Div, rest, extent);
    }
    transfer(&mut code, unit, [source, destination], offsets);
    body.push(Stmt::If { condition, then: code.block, otherwise: vec![] });
    // One binding is copied well within any watchdog's time.
    Kernel { body, splitting: Splitting::Indivisible, ..code.kernel }
}

/// Moves `unit` bytes. The offsets count such units.
fn transfer(code: &mut KernelBuilder, unit: u64, [source, memory]: [MemoryId; 2], [from, index]: [ValueId; 2]) {
    if unit == 16 {
        let vector = code.value(Op::LoadVector { memory: source, index: from }, Word::U32);
        let values = [0, 1, 2, 3].map(|lane| code.value(Op::Lane { vector, lane }, Word::U32));
        return code.block.push(Stmt::StoreVector { memory, index, values });
    }
    if unit == u64::from(code.kernel.memories[memory].element_bytes()) {
        let value = code.value(Op::Load { memory: source, index: from }, Word::U32);
        return code.block.push(Stmt::Store { memory, index, value });
    }
    let (lanes, ones) = (4 / unit, (1 << (8 * unit)) - 1);
    let [(from, from_bit), (index, bit)] = [from, index].map(|offset| {
        let lane = code.with(Binary::And, offset, lanes - 1);
        let bit = code.with(Binary::Mul, lane, 8 * unit);
        let halvings = code.constant(lanes.ilog2().into(), Word::U32);
        (code.binary(Binary::Shr, offset, halvings), code.value(Op::Unary(Unary::Bitcast, bit), Word::U32))
    });
    let word = code.value(Op::Load { memory: source, index: from }, Word::U32);
    let lowered = code.binary(Binary::Shr, word, from_bit);
    let [value, mask] = [code.with(Binary::And, lowered, ones), code.constant(ones, Word::U32)]
        .map(|bits| code.binary(Binary::Shl, bits, bit));
    let others = code.value(Op::Unary(Unary::Not, mask), Word::U32);
    code.block.push(Stmt::Atomic { op: AtomicOp::And, memory, index, value: others, old: None });
    code.block.push(Stmt::Atomic { op: AtomicOp::Or, memory, index, value, old: None });
}
