//! The price of a [`Mapping`]: the cost model's features, and the queue at the most crowded element of the buffer.
//!
//! Where the steps land depends on the data. They are taken to fall at random on a quarter of the bins, apart from a
//! small share that all hit one bin, as the background of an image does.

use tintype_ir::MAX_UNCOMPENSATED_ADDITIONS;
use tintype_plan::Kernel;

use super::mapping::{MAX_SHORT_LOOP, Mapping, Tiling};
use super::summary::{Loop, Operator, Scatter};
use crate::auto::cost_model::{CostModel, Features};
use crate::schedule::nest::Privatization;

const USED_SHARE: f32 = 0.25;
const CROWDED_SHARE: f32 = 1.0 / 2048.0;
/// The time of compare-and-swap loops grows with the square of the crowd, so they are priced for a larger one.
const CROWDED_SHARE_FOR_SWAPS: f32 = 1.0 / 64.0;
/// While atomics saturate the cache, a thread waits this many times as long for memory.
const LOADED_LATENCY: f32 = 2.0;
/// A merge sends whole cache lines, whose sectors wait for each other.
const SECTORS_PER_LINE: f32 = 4.0;
/// What a driver with a limit on iterations is allowed for each compare-and-swap.
const WORKGROUP_ATTEMPTS: f32 = Kernel::MAX_CAS_ATTEMPTS as f32;
const BUFFER_ATTEMPTS: f32 = 16.0 * WORKGROUP_ATTEMPTS;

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

/// A mapping's features, as they are added up.
struct Estimate<'a> {
    scatter: &'a Scatter<'a>,
    mapping: &'a Mapping,
    features: Features,
    warps: f32,
    /// Of a thread: its serial loop's, and all.
    rounds: f32,
    steps: f32,
    /// The workgroups that may reach one bin, and the steps that each has for it.
    sharing_workgroups: f32,
    sharing_steps: f32,
    /// The levels of compensation in the buffer, and an atomic there.
    levels: f32,
    in_buffer: AtomicCost,
    /// The sectors of the buffer that a workgroup's atomics reach.
    sectors: f32,
    /// How many atomics wait in turn at the buffer's most crowded word.
    queue: f32,
    /// A bound on the iterations of a thread's loops.
    iterations: f32,
}

/// `None` if the target can't run it.
pub fn seconds(scatter: &Scatter, mapping: &Mapping, model: &CostModel) -> Option<f32> {
    let mut estimate = Estimate::new(scatter, mapping);
    match mapping.privatization {
        None if estimate.in_buffer.contended > 0.0 => estimate.add_steps_in_buffer(CROWDED_SHARE_FOR_SWAPS),
        None => estimate.add_steps_in_buffer(CROWDED_SHARE),
        Some(Privatization::Whole { copies }) => {
            let bins = mapping.bins(scatter) as f32;
            estimate.add_steps_in_workgroup(bins, copies as f32);
            estimate.add_merge(bins, copies as f32, bins / 8.0);
            if estimate.in_buffer.contended == 0.0 {
                estimate.queue *= SECTORS_PER_LINE * (1.0 + estimate.levels / 2.0);
            }
        }
        Some(Privatization::Cached { slots }) => estimate.add_cache(slots as f32),
    }
    let (Estimate { mut features, in_buffer, sectors, queue, iterations, .. }, speed) = (estimate, &model.speed);
    let limit = scatter.target.quirks.max_loop_iterations.map_or(f32::MAX, |limit| limit as f32);
    // Both versions of a thread's code count, and the estimate is rough.
    if 4.0 * iterations > limit || features.workgroups > 1e9 {
        return None;
    }
    features.global_transactions += sectors * in_buffer.accesses / SECTORS_PER_LINE;
    features.cached_bytes += sectors * in_buffer.accesses * speed.atomic_sector_cycles / speed.cached_byte_cycles;
    // Only one of the threads that try a compare-and-swap on a word succeeds in each round trip.
    let wait = if in_buffer.contended > 0.0 { speed.memory_latency_cycles } else { speed.atomic_queue_cycles };
    // The last workgroups leave the atomic units mostly idle, for as long as one of them takes.
    let tail = if mapping.keeps_all_bins() {
        0.0
    } else {
        features.memory_stalls * LOADED_LATENCY * speed.memory_latency_cycles
    };
    Some(model.seconds(&features) + (queue * wait + tail) * speed.seconds_per_cycle)
}

impl<'a> Estimate<'a> {
    /// With the loads and the arithmetic, and no atomics yet.
    fn new(scatter: &'a Scatter, mapping: &'a Mapping) -> Self {
        let blocks = |is_counted: fn(&Loop) -> bool| -> f32 {
            let positions = (0..scatter.loops.len()).filter(|&position| is_counted(&scatter.loops[position]));
            positions.map(|position| mapping.blocks(scatter, position) as f32).product()
        };
        let (warps, lanes) = ((mapping.threads() as f32 / 32.0).ceil(), mapping.lanes() as f32);
        let rounds: f32 = mapping.tilings.iter().map(|tiling| tiling.rounds as f32).product();
        let (sharing_workgroups, sharing_steps) =
            (blocks(|it| it.is_carried), mapping.carried(scatter, Tiling::tile) as f32);
        let terms = sharing_workgroups * if mapping.keeps_all_bins() { 1.0 } else { sharing_steps };
        let is_compensated =
            terms > MAX_UNCOMPENSATED_ADDITIONS as f32 && scatter.operators.iter().any(|it| it.is_float_sum);
        let levels = if is_compensated { 2.0 } else { 0.0 };

        let mut features = reads(scatter, mapping, warps, rounds);
        features.workgroups = blocks(|_| true) * mapping.slices.map_or(1.0, |slices| slices.count as f32);
        features.memory_bytes += 4.0 * scatter.words() * scatter.bins();
        features.live_values += 3.0 * lanes.min(16.0);
        features.shared_bytes = mapping.workgroup_bytes(scatter) as f32;
        let in_buffer = atomic_cost(scatter, |operator| operator.is_native_in_buffer, levels);
        let (steps, sectors, queue, iterations) = (lanes * rounds, 0.0, 0.0, rounds + 1.0);
        Self {
            scatter,
            mapping,
            features,
            warps,
            rounds,
            steps,
            sharing_workgroups,
            sharing_steps,
            levels,
            in_buffer,
            sectors,
            queue,
            iterations,
        }
    }

    /// Instructions that every thread runs.
    fn add_instructions(&mut self, count: f32) {
        self.features.issued += self.warps * count;
        self.features.critical_path += count;
    }

    /// How many different sets of bins a workgroup's steps go to, as its free variables differ.
    fn own_points(&self) -> f32 {
        self.features.threads * self.steps / self.sharing_steps
    }

    /// The share of the crowded bin's steps that are left after a thread has joined their runs, which half are in.
    fn after_runs(&self) -> f32 {
        0.5 + 0.5 / self.mapping.carried(self.scatter, |tiling| tiling.lanes) as f32
    }

    fn add_steps_in_buffer(&mut self, crowded_share: f32) {
        let (cost, points) = (self.in_buffer, self.own_points() * self.features.workgroups / self.sharing_workgroups);
        let crowding = 1.0 / (USED_SHARE * self.scatter.bins() / points).max(1.0) + crowded_share * self.after_runs();
        self.queue += self.sharing_workgroups * self.sharing_steps * crowding.min(1.0);
        self.sectors += self.warps * self.steps * sectors_per_warp(self.scatter, self.mapping);
        self.add_instructions(self.steps * (cost.issued + 1.0));
        self.features.memory_stalls += self.steps * cost.loops.min(1.0) + self.rounds * self.levels.min(1.0);
        self.features.code_size += self.mapping.lanes() as f32 * cost.code;
        self.iterations += self.steps * cost.loops * BUFFER_ATTEMPTS;
    }

    fn workgroup_cost(&self) -> AtomicCost {
        let levels = f32::from(self.mapping.compensates_in_workgroup(self.scatter));
        atomic_cost(self.scatter, |operator| operator.is_native_in_workgroup, levels)
    }

    /// Threads that share a copy meet in a bank, or worse in a bin.
    fn add_steps_in_workgroup(&mut self, bins: f32, copies: f32) {
        let (cost, slices) = (self.workgroup_cost(), self.mapping.slices.map_or(1.0, |slices| slices.count as f32));
        let sharers = self.mapping.carried(self.scatter, |tiling| tiling.threads) as f32 / copies;
        let in_warp = (32.0 * sharers / self.features.threads / slices).clamp(1.0, 32.0);
        let used = (USED_SHARE * bins / self.own_points()).clamp(1.0, 256.0);
        let rivals = (sharers - 1.0).max(0.0) / slices * (0.5 / used + 2.0 * CROWDED_SHARE * self.after_runs());
        let (attempts, conflicts) =
            (1.0 + cost.contended.min(1.0) * rivals, 1.0 + 0.5 * in_warp.log2() + (in_warp - 1.0) / used);
        self.features.workgroup_transactions += self.warps * self.steps * cost.accesses * conflicts * attempts;
        self.add_instructions(self.steps * (cost.issued * attempts + if slices > 1.0 { 7.0 } else { 1.0 }));
        self.features.critical_path += 40.0 * self.steps * cost.loops.min(1.0) * attempts;
        self.features.code_size += self.mapping.lanes() as f32 * cost.code;
        self.iterations += self.steps * cost.loops * WORKGROUP_ATTEMPTS;
    }

    /// Clearing the bins, and reducing them into so many `sectors` of the buffer.
    fn add_merge(&mut self, bins: f32, copies: f32, sectors: f32) {
        let (threads, words) = (self.features.threads, self.scatter.words());
        let turns = (bins / threads).ceil();
        let passes = (self.features.shared_bytes / 4.0 / threads).ceil() + turns * copies * words;
        self.features.workgroup_transactions += self.warps * passes;
        self.add_instructions(3.0 * passes + turns * (8.0 + self.in_buffer.issued));
        self.features.memory_stalls += turns * (self.levels + self.in_buffer.loops).min(1.0);
        self.features.code_size += 3.0 * copies * words + self.in_buffer.code + 30.0;
        self.features.barriers += 2.0;
        self.sectors += sectors.min(threads * self.steps).max(1.0);
        self.queue += self.sharing_workgroups;
        self.iterations += passes + turns * self.in_buffer.loops * BUFFER_ATTEMPTS;
    }

    /// Every step looks its bin up. Those that take the slots go to the buffer later, each on its own.
    fn add_cache(&mut self, slots: f32) {
        let (cost, lanes) = (self.workgroup_cost(), self.mapping.lanes() as f32);
        self.add_steps_in_buffer(0.0);
        let taken = slots.min(self.features.threads * self.steps);
        self.sectors *= 1.0 - taken / (self.features.threads * self.steps);
        self.add_merge(slots, 1.0, taken);
        self.add_instructions(self.steps * (14.0 + cost.issued * slots / (slots + self.warps * self.steps)));
        self.features.workgroup_transactions += 4.0 * self.warps * self.steps;
        self.features.code_size += lanes * (14.0 + cost.code);
        self.iterations += self.steps * (1.0 + cost.loops) * WORKGROUP_ATTEMPTS;
    }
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
