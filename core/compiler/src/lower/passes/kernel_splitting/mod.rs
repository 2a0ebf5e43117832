//! Kernel splitting: turns a kernel that would outlast the watchdog into several dispatches of one kernel.
//!
//! Each dispatch takes a slice of the grid. If a single thread runs too long, a dispatch also takes just one of its
//! [`phases`], and a buffer holds the threads' [`spills`] in between. The kernel reads the dispatch's number from a
//! counter in device memory, so hosts need to know nothing of this.

mod breaks;
mod phases;
mod spills;

use index_vec::IndexVec;
use tintype_plan::{
    Binary, Block, Buffer, BufferId, Kernel, KernelBuilder, Memory, Op, Role, Shape, Space, Splitting, Target, Unary,
    ValueId, Word,
};

use super::dead_code::eliminate_dead_code;
use crate::lower::portability::MAX_NESTING;
use phases::Phases;
use spills::SpillBuffer;

/// For the counter and the spills.
pub const SPLITTING_BINDINGS: u32 = 2;
/// A kernel that needs more would run for hours.
const MAX_DISPATCHES: u64 = 1 << 16;
const MAX_SPILL_BYTES: u64 = 64 << 20;
const COUNTER_BYTES: u64 = 16;
/// An allowance for computing a workgroup's coordinates in the original grid.
const SLICING_OPERATIONS: u64 = 24;

pub struct SplitKernel {
    pub kernel: Kernel,
    /// Its first word must count the dispatches, from 0.
    pub counter: BufferId,
    pub dispatches: u64,
}

/// Whether a thread may take more iterations than the driver lets it.
fn loops_too_often(kernel: &Kernel, target: &Target) -> bool {
    target.quirks.max_loop_iterations.is_some_and(|limit| kernel.loop_iterations() > limit)
}

pub fn needs_splitting(kernel: &Kernel, target: &Target) -> bool {
    kernel.is_too_long(&target.watchdog) || loops_too_often(kernel, target)
}

/// `None` if no split brings `kernel` within the target's limits, and then `buffers` is unchanged.
pub fn split_kernel(kernel: &Kernel, target: &Target, buffers: &mut IndexVec<BufferId, Buffer>) -> Option<SplitKernel> {
    let ids = [0, 1].map(|later| BufferId::from_index(buffers.len() + later));
    // Short phases leave room in a dispatch for enough threads to keep occupancy high.
    let threads = kernel.workgroups().saturating_mul(kernel.workgroup_threads());
    let min_threads = threads.min(u64::from(target.speed.saturating_threads / 4)).max(kernel.workgroup_threads());
    let budget = target.watchdog.thread_operations.min(target.watchdog.kernel_operations / min_threads);

    // Loops in sequence share the budget, so each may have to be shorter. Fragments can't be spilled.
    let is_short = |kernel: &Kernel, spare: u64| {
        kernel.thread_operations().saturating_add(spare) <= budget && !loops_too_often(kernel, target)
    };
    let needs_phases = !is_short(kernel, SLICING_OPERATIONS) && kernel.tensor_cores().is_none();
    let longest = if loops_too_often(kernel, target) { budget.min(kernel.thread_operations()) } else { budget };
    let shorter = |&operations: &u64| Some(operations / 2).filter(|&half| half > 0);
    let loop_budgets = std::iter::successors(needs_phases.then_some(longest - longest / 8), shorter);
    let in_phases = loop_budgets
        .map_while(|loop_budget| try_split(kernel, target, ids, Some(loop_budget)))
        .find(|(split, _)| is_short(&split.kernel, 0));
    let (split, spill_bytes) = in_phases.or_else(|| try_split(kernel, target, ids, None))?;
    if needs_splitting(&split.kernel, target) {
        return None;
    }
    let own = [("part", COUNTER_BYTES), ("state", spill_bytes)];
    for (suffix, bytes) in own.into_iter().filter(|&(_, bytes)| bytes > 0) {
        buffers.push(Buffer { name: format!("{}.{suffix}", kernel.name), bytes, role: Role::Intermediate });
    }
    Some(split)
}

/// With a `loop_budget`, no loop runs more operations than that in one phase. Also gives the bytes of the spills.
fn try_split(
    original: &Kernel,
    target: &Target,
    [counter, spill_buffer]: [BufferId; 2],
    loop_budget: Option<u64>,
) -> Option<(SplitKernel, u64)> {
    let workgroups = Some(original.workgroups()).filter(|&count| count <= i32::MAX as u64)?;
    let mut code = KernelBuilder { kernel: original.clone(), block: Block::new() };
    let body = std::mem::take(&mut code.kernel.body);
    let (name, space) = ("part".into(), Space::Global { buffer: counter, writable: false });
    let words = (COUNTER_BYTES / 4) as u32;
    let memory = code.kernel.memories.push(Memory { name, space, element: Word::U32, shape: Shape::Scalar, words });

    let [first, phase_count, slice_length] = [Word::I32, Word::U32, Word::U32].map(|ty| code.constant(0, ty));
    let dispatch = code.load(memory, first);
    let slice = if loop_budget.is_some() { code.binary(Binary::Div, dispatch, phase_count) } else { dispatch };
    let in_slice = code.value(Op::WorkgroupId(0), Word::I32);
    let (start, offset) = (code.binary(Binary::Mul, slice, slice_length), code.bitcast(in_slice, Word::U32));
    let workgroup = code.binary(Binary::Add, start, offset);
    let in_grid = code.with(Binary::Lt, workgroup, workgroups);
    let (phases, spills) = code.when(in_grid, |code| {
        delinearize(code, original, workgroup);
        let Some(loop_budget) = loop_budget else {
            code.block.extend(body);
            return (1, None);
        };
        let phase = code.binary(Binary::Rem, dispatch, phase_count);
        let (body, ()) = code.nested(|code| breaks::flag_breaks(code, body, loop_budget));
        let mut spills = SpillBuffer::new(code, spill_buffer, in_slice);
        let phases =
            spills.keep_memories(code, |code, spills| Phases::new(spills, loop_budget).block(code, body, phase));
        (phases, Some(spills))
    });
    code.kernel.body = std::mem::take(&mut code.block);

    let operations = code.kernel.thread_operations().saturating_mul(original.workgroup_threads());
    let spill_bytes = spills.as_ref().map_or(0, SpillBuffer::workgroup_bytes);
    let room = MAX_SPILL_BYTES.min(target.limits.binding_bytes).min(target.limits.memory_bytes / 8) / 16 * 16;
    let longest =
        (target.watchdog.kernel_operations / operations).min(room.checked_div(spill_bytes).unwrap_or(u64::MAX));
    let slices = workgroups.div_ceil(longest.clamp(1, target.limits.workgroups_per_axis.into()));
    let (length, dispatches) = (workgroups.div_ceil(slices), slices.saturating_mul(phases));
    code.patch(phase_count, phases);
    code.patch(slice_length, length);
    let spill_bytes = spills.map_or(0, |spills| spills.finish(&mut code, length));

    let splitting = if loop_budget.is_some() { Splitting::Phases } else { Splitting::Slices }(dispatches as u32);
    let mut kernel = Kernel { grid: [length as u32, 1, 1], splitting, ..code.kernel };
    eliminate_dead_code(&mut kernel);
    let fits = dispatches <= MAX_DISPATCHES
        && spill_bytes <= target.limits.binding_bytes
        && kernel.bindings().count() <= target.limits.storage_bindings as usize
        && kernel.nesting() <= MAX_NESTING;
    fits.then_some((SplitKernel { kernel, counter, dispatches }, spill_bytes))
}

/// Redefines the `original` kernel's workgroup IDs by one `U32` that counts through its grid.
fn delinearize(code: &mut KernelBuilder, original: &Kernel, mut workgroup: ValueId) {
    let coordinates = original.grid.map(|extent| {
        let coordinate = code.with(Binary::Rem, workgroup, extent.into());
        workgroup = code.with(Binary::Div, workgroup, extent.into());
        coordinate
    });
    for (id, value) in original.values.iter_enumerated() {
        if let Op::WorkgroupId(axis) = value.op {
            code.kernel.values[id].op = Op::Unary(Unary::Bitcast, coordinates[usize::from(axis)]);
        }
    }
}
