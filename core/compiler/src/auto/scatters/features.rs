//! The price of a [`Mapping`]: the cost model's features, and the queue at the most crowded element of the buffer.
//!
//! Where the steps land depends on the data. They are taken to fall at random on a quarter of the bins, apart from a
//! small share that all hit one bin, as in a flat part of an image.

use tintype_ir::MAX_UNCOMPENSATED_ADDITIONS;
use tintype_plan::Kernel;

use super::mapping::{MAX_SHORT_LOOP, Mapping};
use super::summary::{Operator, Scatter};
use crate::auto::cost_model::{CostModel, Features};

const USED_SHARE: f32 = 0.25;
const FLAT_SHARE: f32 = 1.0 / 512.0;
/// A merge sends whole cache lines, whose sectors wait for each other.
const SECTORS_PER_LINE: f32 = 4.0;

/// The instructions of one atomic, the code that it takes, and how often it goes to memory.
#[derive(Clone, Copy, Default)]
struct AtomicCost {
    issued: f32,
    code: f32,
    accesses: f32,
    /// The compare-and-swap loops in it, and those of them that every step must win.
    loops: f32,
    contended: f32,
}

fn atomic_cost(scatter: &Scatter, is_native: impl Fn(&Operator) -> bool, compensated_levels: f32) -> AtomicCost {
    let mut cost = AtomicCost::default();
    for operator in &scatter.operators {
        let (swaps, levels) = (f32::from(!is_native(operator)), f32::from(operator.is_float_sum) * compensated_levels);
        cost.issued += 2.0 * operator.words as f32 + 9.0 * swaps + 14.0 * levels.min(1.0);
        cost.code += 2.0 * operator.words as f32 + 9.0 * swaps * (1.0 + levels) + 28.0 * levels;
        cost.accesses += 1.0
            + 0.3 * (operator.words - 1) as f32
            + 0.4 * levels.min(1.0)
            + if operator.is_extremum { 0.1 } else { 1.5 } * swaps;
        cost.loops += swaps * (1.0 + levels);
        cost.contended += if operator.is_extremum { 0.0 } else { swaps };
    }
    cost
}

/// `None` if the target can't run it.
pub fn seconds(scatter: &Scatter, mapping: &Mapping, model: &CostModel) -> Option<f32> {
    let loops = || {
        (0..scatter.loops.len()).map(|position| (&scatter.loops[position], mapping.blocks(scatter, position) as f32))
    };
    let slices = mapping.slices.map_or(1.0, |slices| slices.count as f32);
    let workgroups = slices * loops().map(|(_, blocks)| blocks).product::<f32>();
    let sharing_workgroups: f32 = loops().filter(|(each, _)| each.is_carried).map(|(_, blocks)| blocks).product();
    let (threads, lanes) = (mapping.threads() as f32, mapping.lanes() as f32);
    let (warps, rounds) = ((threads / 32.0).ceil(), mapping.tilings.iter().map(|it| it.rounds as f32).product::<f32>());
    let (steps, sharing_steps) = (lanes * rounds, mapping.carried(scatter, |tiling| tiling.tile()) as f32);
    let run = mapping.carried(scatter, |tiling| tiling.lanes) as f32;

    let mut features = reads(scatter, mapping, warps, rounds);
    features.workgroups = workgroups;
    let all_bins: f32 = scatter.dimensions.iter().map(|dimension| dimension.extent as f32).product();
    let own_points = threads * steps / sharing_steps * workgroups / slices / sharing_workgroups;
    let words: f32 = scatter.operators.iter().map(|operator| operator.words as f32).sum();
    features.memory_bytes += 4.0 * words * all_bins;

    let terms = sharing_workgroups * if mapping.copies.is_some() { 1.0 } else { sharing_steps };
    let levels = if terms > MAX_UNCOMPENSATED_ADDITIONS as f32 { 2.0 } else { 0.0 };
    let in_buffer = atomic_cost(scatter, |operator| operator.is_native_in_buffer, levels);
    let (step, step_loops, sectors, queue) = match mapping.copies {
        None => {
            let crowding = 1.0 / (USED_SHARE * all_bins / own_points).max(1.0);
            let queue = terms * (crowding + FLAT_SHARE / run).min(1.0);
            features.memory_stalls += steps * in_buffer.loops.min(1.0) + rounds * levels.min(1.0);
            (in_buffer, steps * in_buffer.loops * 16.0, warps * steps * sectors_per_warp(scatter, mapping), queue)
        }
        Some(copies) => {
            let (copies, bins) = (copies as f32, mapping.bins(scatter) as f32);
            let levels = f32::from(mapping.compensates_in_workgroup(scatter));
            let step = atomic_cost(scatter, |operator| operator.is_native_in_workgroup, levels);
            // Threads that share a copy meet in a bank, or worse in a bin.
            let sharers = mapping.carried(scatter, |tiling| tiling.threads) as f32;
            let in_warp = (32.0 * sharers / threads / copies / slices).clamp(1.0, 32.0);
            let used = (USED_SHARE * bins * sharing_steps / (threads * steps)).clamp(1.0, 256.0);
            let retries = 1.0
                + step.contended.min(1.0)
                    * ((sharers / copies - 1.0).max(0.0) / slices * (0.5 / used + FLAT_SHARE / run));
            let conflicts = 1.0 + 0.5 * in_warp.log2() + (in_warp - 1.0) / used;
            let (step, turns) = (AtomicCost { issued: step.issued * retries, ..step }, (bins / threads).ceil());
            let passes = (bins * copies / threads).ceil() * (2.0 * words + levels);
            features.workgroup_transactions += warps * (steps * step.accesses * conflicts * retries + passes);
            features.issued += warps * (3.0 * passes + turns * (8.0 + in_buffer.issued));
            features.critical_path +=
                3.0 * passes + turns * in_buffer.issued + 40.0 * steps * step.loops.min(1.0) * retries;
            features.memory_stalls += if in_buffer.issued > 2.0 * words { turns } else { 0.0 };
            features.code_size += 3.0 * copies * words + in_buffer.code + 30.0;
            (features.shared_bytes, features.barriers) = (mapping.workgroup_bytes(scatter) as f32, 2.0);
            let sectors = (bins / 8.0).min(threads * steps).max(1.0);
            (step, steps * step.loops + turns * (2.0 + in_buffer.loops * 16.0), sectors, terms)
        }
    };
    let speed = &model.speed;
    let per_step = step.issued + if slices > 1.0 { 7.0 } else { 1.0 };
    features.issued += warps * steps * per_step;
    features.critical_path += steps * per_step;
    features.code_size += lanes * step.code;
    features.live_values += 3.0 * lanes.min(16.0);
    features.global_transactions += sectors * in_buffer.accesses / 4.0;
    features.cached_bytes += sectors * in_buffer.accesses * speed.atomic_sector_cycles / speed.cached_byte_cycles;

    // Both versions of a thread's code count.
    let iterations =
        2.0 * (rounds + 1.0) + 2.0 * step_loops * Kernel::MAX_CAS_ATTEMPTS as f32 + features.shared_bytes / threads;
    if scatter.target.quirks.max_loop_iterations.is_some_and(|limit| iterations > limit as f32 / 2.0)
        || workgroups > 1e9
    {
        return None;
    }
    // Only one of the threads that try a compare-and-swap on a word succeeds in each round trip.
    let width = if mapping.copies.is_some() { SECTORS_PER_LINE * (1.0 + levels / 2.0) } else { 1.0 };
    let wait = match (in_buffer.contended > 0.0, in_buffer.loops > 0.0) {
        (true, _) => speed.memory_latency_cycles,
        (false, is_swap) => speed.atomic_queue_cycles * width * if is_swap { 2.0 } else { 1.0 },
    };
    Some(model.seconds(&features) + queue * wait * speed.seconds_per_cycle)
}

/// The features of a workgroup's loads and arithmetic.
fn reads(scatter: &Scatter, mapping: &Mapping, warps: f32, rounds: f32) -> Features {
    let mut features = Features { threads: mapping.threads() as f32, memory_stalls: rounds, ..Features::default() };
    let row = scatter.loops.iter().position(|each| each.extent > MAX_SHORT_LOOP).unwrap_or(0);
    let (along_row, row_bit) = (mapping.tilings[row], scatter.loops[row].bit);
    for work in &scatter.work {
        let tilings = || mapping.tilings.iter().zip(&scatter.loops).filter(|(_, each)| each.bit & work.depends_on != 0);
        let points: f32 = tilings().map(|(tiling, _)| tiling.lanes as f32).product();
        let mut instructions = points * work.cost.operations;
        if work.cost.loads > 0.0 {
            let (element, is_along_row) = (work.cost.bytes / work.cost.loads, work.depends_on & row_bit != 0);
            let run = if is_along_row { along_row.lanes as f32 * element } else { element };
            let aligned = (scatter.alignment as f32 * element).min(run);
            let width = if aligned >= 16.0 { 16.0 } else { aligned.min(4.0).max(element) };
            let loads = points * work.cost.bytes / width;
            let rows = 32.0 / (along_row.threads as f32).min(32.0);
            features.global_transactions +=
                warps * rounds * loads * if is_along_row { (run / 4.0).max(rows) } else { rows };
            features.cached_bytes +=
                work.cost.bytes * tilings().map(|(tiling, _)| tiling.tile() as f32).product::<f32>();
            instructions += loads * if width < 4.0 { 5.0 } else { 2.0 };
        }
        features.memory_bytes += work.total_bytes;
        features.code_size += instructions;
    }
    features.critical_path = 20.0 + rounds * (features.code_size + 6.0);
    features.issued = warps * features.critical_path;
    features
}

/// The sectors of the buffer that a warp's atomic reaches.
fn sectors_per_warp(scatter: &Scatter, mapping: &Mapping) -> f32 {
    let Some(&first) = mapping.threaded.first().filter(|&&it| scatter.loops[it].writes_along_rows) else { return 32.0 };
    let (threads, stride) = ((mapping.tilings[first].threads as f32).min(32.0), mapping.tilings[first].lanes as f32);
    (32.0 / threads * (1.0 + (threads - 1.0) * stride / 8.0)).min(32.0)
}
