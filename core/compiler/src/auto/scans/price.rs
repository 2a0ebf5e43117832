//! The cost model's features for kernels with scans, and for the serial kernels that they replace.

use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_plan::Target;

use super::serial::SMALL_WORKGROUP;
use super::tilings::Space;
use crate::auto::cost_model::{CostModel, Features};
use crate::auto::profile::{Profile, StageProfile, profiles};
use crate::schedule::Schedule;
use crate::schedule::gpu_scan::{Carries, Member, Tiling, tree_levels};
use crate::schedule::recurrence::{Algebra, ScanStage};

const WARP: f32 = 32.0;
const VECTOR_BYTES: f32 = 16.0;
const SECTOR_BYTES: f32 = 32.0;
/// The instructions that a thread could issue while it waits for a shuffle or for workgroup memory.
const EXCHANGE_LATENCY: f32 = 14.0;
/// Nearly all of a scan's instructions wait for the one before, and so take longer than those of other kernels.
const DEPENDENT_ISSUE: f32 = 1.6;
/// A round's waits for memory, in latencies of an idle device, and the share of its transfers that it waits for too.
const STALLS_PER_ROUND: f32 = 3.0;
const AWAITED_TRANSFERS: f32 = 0.35;
/// The live values that the model takes a register to hold.
const VALUES_PER_REGISTER: f32 = 2.0;
/// What workgroups pass on must be small beside what they scan.
const MAX_CARRIED_SHARE: f32 = 0.25;

pub struct Pricing<'a> {
    pub target: &'a Target,
    pub model: CostModel,
    /// The Funcs that are needed, producers first.
    pub order: Vec<FuncId>,
    /// Both by Func.
    profiles: Vec<Profile>,
    /// The bytes that are read to get all of it, if the cheaper of inlining and storing is done upstream.
    source_bytes: Vec<f32>,
}

/// What a kernel does apart from its scans, whatever its loops.
pub struct Work {
    /// For each point of the host: the operations of the host and of the inlined members.
    operations: f32,
    /// In all: the bytes that the scans read, that the rest does, and that the host writes.
    scanned_bytes: f32,
    other_bytes: f32,
    written_bytes: f32,
    /// The size of a point of the host.
    point_bytes: f32,
}

impl Work {
    pub fn new(pricing: &Pricing, host: FuncId, members: &[Member]) -> Self {
        let is_member = |func: FuncId| members.iter().any(|member| member.func() == func);
        let (mut scanned, mut others) = (Vec::new(), Vec::from_iter((!is_member(host)).then_some(host)));
        for member in members {
            if matches!(member, Member::Scanned { .. }) { &mut scanned } else { &mut others }.push(member.func());
        }
        let bytes = |readers: &[FuncId]| {
            let mut read: Vec<FuncId> = readers.iter().flat_map(|&it| &pricing.profile(it).callees).copied().collect();
            read.retain(|&func| !is_member(func));
            read.sort_unstable();
            read.dedup();
            read.into_iter().map(|func| pricing.source_bytes[func.index()]).sum::<f32>()
        };
        let (own, scanned_bytes) = (pricing.profile(host), bytes(&scanned));
        Self {
            operations: others.iter().map(|&func| pricing.profile(func).stages[0].size()).sum(),
            other_bytes: bytes(&[scanned, others].concat()) - scanned_bytes,
            scanned_bytes,
            written_bytes: bytes_of(own),
            point_bytes: own.point_bytes,
        }
    }
}

fn bytes_of(profile: &Profile) -> f32 {
    profile.volume * profile.point_bytes
}

impl<'a> Pricing<'a> {
    pub fn new(schedule: &Schedule, regions: &Regions, target: &'a Target) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let profiles = profiles(schedule, regions, &order, false);
        let mut source_bytes = vec![0.0; profiles.len()];
        for &func in &order {
            let profile = &profiles[func.index()];
            let upstream: f32 = profile.callees.iter().map(|callee| source_bytes[callee.index()]).sum();
            let may_be_inlined = profile.stages.len() == 1 && schedule.of(func).compute.is_none();
            source_bytes[func.index()] = bytes_of(profile).min(if may_be_inlined { upstream } else { f32::INFINITY });
        }
        Self { target, model: CostModel::new(target), order, profiles, source_bytes }
    }

    pub fn profile(&self, func: FuncId) -> &Profile {
        &self.profiles[func.index()]
    }

    /// Of a kernel that only moves so many bytes.
    fn stream_seconds(&self, memory_bytes: f32) -> f32 {
        let (threads, workgroups) = (256.0, (memory_bytes / (512.0 * VECTOR_BYTES)).ceil().max(1.0));
        self.model.seconds(&Features { workgroups, threads, memory_bytes, memory_stalls: 1.0, ..Features::default() })
    }

    /// Of a kernel of its own for `reader`, which a scan's kernel could take over.
    pub fn map_seconds(&self, scan: FuncId, reader: FuncId) -> f32 {
        let others = self.profile(reader).callees.iter().filter(|&&callee| self.profile(callee).callees.is_empty());
        let read: f32 = others.chain([&scan]).map(|&func| bytes_of(self.profile(func))).sum();
        self.stream_seconds(read + bytes_of(self.profile(reader)))
    }

    /// Roughly what a scan of `func` takes in parallel, whatever its loops: two reads and a write, in three kernels.
    pub fn parallel_seconds(&self, func: FuncId) -> f32 {
        3.0 * self.stream_seconds(bytes_of(self.profile(func)))
    }

    /// With a kernel for each stage, in place, and a thread for each scan.
    pub fn serial_seconds(&self, func: FuncId, stages: &[ScanStage]) -> f32 {
        let (profile, bytes, threads) = (self.profile(func), bytes_of(self.profile(func)), SMALL_WORKGROUP as f32);
        let sources: f32 = profile.callees.iter().map(|callee| self.source_bytes[callee.index()]).sum();
        let seconds = |stage: &ScanStage| {
            let (Some(direction), summary) = (stage.direction, &profile.stages[stage.stage]) else {
                return self.stream_seconds(if stage.stage == 0 && stages[1].direction.is_some() {
                    0.0
                } else {
                    bytes
                });
            };
            let steps = profile.region[direction.dimension].extent() as f32;
            // A warp that walks along rows touches a line for each of its threads.
            let is_along_rows = profile.region[..direction.dimension].iter().all(|range| range.extent() < 8);
            let issued = steps * (StageProfile::size(summary) + 4.0);
            self.model.seconds(&Features {
                workgroups: (profile.volume / steps / threads).ceil(),
                threads,
                issued,
                global_transactions: 2.0 * steps * profile.words * if is_along_rows { WARP / 4.0 } else { 1.0 },
                memory_bytes: (bytes + bytes.max(sources)) * if is_along_rows { 2.0 } else { 1.2 },
                critical_path: issued,
                memory_stalls: (steps / 20.0).ceil(),
                live_values: 64.0 * profile.words,
                ..Features::default()
            })
        };
        stages.iter().map(seconds).sum()
    }

    /// Of all the passes of a kernel with scans. `None` if it would be illegal, or wouldn't fit the device.
    pub fn seconds(&self, space: &Space, work: &Work, tilings: &[Tiling]) -> Option<f32> {
        space.group.check(tilings).ok()?;
        let product = |factor: fn(&Tiling) -> i64| tilings.iter().map(|tiling| factor(tiling) as f32).product::<f32>();
        let [lanes, threads, rounds, workgroups] =
            [|it: &Tiling| it.points(), |it: &Tiling| it.threads, |it: &Tiling| it.rounds, |it: &Tiling| it.blocks]
                .map(product);
        let carries = space.group.carries(tilings);
        let carried_bytes = carries.last().map_or(0.0, |last| 4.0 * last.end as f32);
        let loop_limit = self.target.quirks.max_loop_iterations.map_or(f32::INFINITY, |limit| limit as f32 / 2.0);
        let scanned_points: f32 = space.group.funcs.iter().map(|it| self.profile(it.func).volume).sum();
        if carried_bytes > MAX_CARRIED_SHARE * 4.0 * scanned_points || rounds > loop_limit {
            return None;
        }

        let along = tilings[*space.row.last()?];
        let row_lanes: f32 = space.row.iter().map(|&dimension| tilings[dimension].lanes as f32).product();
        let points: f32 = space.extents.iter().map(|&extent| extent as f32).product();
        let stream = |bytes: f32, lanes: f32| {
            let thread_bytes = lanes * (bytes / points).clamp(1.0, work.point_bytes.max(4.0));
            Stream::new(self.target, bytes, thread_bytes, along.threads as f32, threads)
        };
        let scanned = stream(work.scanned_bytes, row_lanes * along.stripes as f32);
        let streams = [scanned, stream(work.other_bytes, row_lanes), stream(work.written_bytes, row_lanes).written()];
        let last = carries.iter().map(|carries| carries.pass + 1).max().unwrap_or(0);
        let mut seconds =
            carries.iter().map(|it| self.carries_seconds(it, space.group.recurrence_of(it).0)).sum::<f32>();
        for pass in 0..=last {
            let mut round = self.thread_round(space, tilings, &carries, pass);
            round.operations += 20.0 + if pass == last { lanes * (work.operations + 1.0) } else { 0.0 };
            for scanned in space.group.funcs.iter().filter(|it| pass == last && it.is_shared(tilings)) {
                let words = self.profile(scanned.func).words * scanned.points(tilings) as f32;
                // Runs of an even number of vectors start in the same banks.
                let conflicts = (1 << (along.points() / 4).max(1).trailing_zeros().min(3)) as f32;
                round.shared_bytes += 4.0 * words * threads;
                round.exchanges += words * (1.0 + conflicts);
                round.operations += words / 2.0;
                (round.levels, round.barriers) = (round.levels + 2.0, round.barriers + 1.5);
            }
            let (streams, warps) = (&streams[..if pass == last { 3 } else { 1 }], (threads / WARP).ceil());
            let total = |part: fn(&Stream) -> f32| streams.iter().map(part).sum::<f32>();
            let fits = round.shared_bytes <= self.target.limits.workgroup_bytes as f32
                && round.registers + 24.0 <= self.target.speed.registers_per_core / threads.max(256.0);
            fits.then_some(())?;
            // A workgroup's threads load, scan and store in step, so only other workgroups can overlap those.
            let speed = &self.target.speed;
            let transfers =
                total(|it| it.memory_bytes) / workgroups * speed.memory_byte_cycles / speed.memory_latency_cycles;
            let issue_delay = DEPENDENT_ISSUE.max(0.5 * warps * speed.issue_cycles);
            seconds += self.model.seconds(&Features {
                workgroups,
                threads,
                issued: round.operations * rounds * warps,
                global_transactions: total(|it| it.transactions) / workgroups,
                workgroup_transactions: round.exchanges * rounds * warps,
                cached_bytes: total(|it| it.cached_bytes) / workgroups,
                memory_bytes: total(|it| it.memory_bytes) + carried_bytes / last.max(1) as f32,
                critical_path: (round.operations * issue_delay + EXCHANGE_LATENCY * round.levels) * rounds,
                memory_stalls: rounds * (STALLS_PER_ROUND + f32::from(pass == last && work.other_bytes > 0.0))
                    + AWAITED_TRANSFERS * transfers,
                barriers: round.barriers * rounds,
                exposed_loads: streams[0].transactions / workgroups / warps,
                live_values: VALUES_PER_REGISTER * round.registers,
                shared_bytes: round.shared_bytes,
                code_size: round.operations,
                buffers: 0.0,
            });
        }
        Some(seconds)
    }

    fn carries_seconds(&self, carries: &Carries, algebra: &Algebra) -> f32 {
        let [across, along] = carries.tilings(algebra, &self.target.limits);
        let (threads, rounds) = ((across.threads * along.threads) as f32, along.rounds as f32);
        let steps = 2 * along.lanes + tree_levels(along.threads, None).iter().map(|level| 2 * level.runs).sum::<i64>();
        let operations = (steps * algebra.transition_words() * (2 + algebra.size as i64)) as f32 * rounds;
        self.model.seconds(&Features {
            workgroups: across.blocks as f32,
            threads,
            issued: operations * (threads / WARP).ceil(),
            memory_bytes: 8.0 * (carries.end - carries.transitions) as f32,
            critical_path: DEPENDENT_ISSUE * operations,
            memory_stalls: STALLS_PER_ROUND * rounds,
            ..Features::default()
        })
    }
}

/// The cost of reading or writing a buffer, in all workgroups together.
struct Stream {
    transactions: f32,
    cached_bytes: f32,
    memory_bytes: f32,
    /// The accesses of whole warps that take only part of each sector.
    partial_accesses: f32,
}

impl Stream {
    /// The L1 cache gathers no stores, so each partial one sends a request for every sector.
    fn written(self) -> Self {
        let scattered =
            if self.partial_accesses > 0.0 { 1.7 * self.transactions + 26.0 * self.partial_accesses } else { 0.0 };
        Self { transactions: self.transactions + scattered, ..self }
    }

    /// Each thread takes `thread_bytes` of a row, and `side_by_side` of the workgroup's `threads` share that row.
    fn new(target: &Target, bytes: f32, thread_bytes: f32, side_by_side: f32, threads: f32) -> Self {
        let (warp, run) = (threads.min(WARP), thread_bytes * side_by_side);
        let in_warp = side_by_side.min(warp);
        let lines = (warp / in_warp * (in_warp * thread_bytes / target.speed.cache_line_bytes).ceil()).min(warp);
        let accesses = bytes / (warp * thread_bytes.min(VECTOR_BYTES));
        // Memory is fastest in whole sectors and long runs.
        let sectors = (SECTOR_BYTES / run).max(1.0);
        Self {
            transactions: accesses * lines,
            cached_bytes: bytes * sectors,
            memory_bytes: bytes * (sectors.min(2.0) + 6.0 / run.max(SECTOR_BYTES)),
            partial_accesses: if thread_bytes > VECTOR_BYTES { accesses } else { 0.0 },
        }
    }
}
