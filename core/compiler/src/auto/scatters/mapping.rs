//! The mappings of a scattering accumulation, and the directives that make one.
//!
//! Threads run along the rows of the largest read, and a thread's serial loop runs across them. A row's tail then
//! concerns a whole thread, and the others run a version of the code with no guards.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{DirectiveKind, FuncId, LoopKind, LoopVar, Number};

use super::summary::{Loop, Scatter};
use crate::lower::compensates_private_bins;
use crate::schedule::nest::{AxisId, Domain, Privatization};
use crate::schedule::{MAX_PRIVATE_COPIES, Schedule};

/// A loop this short, over channels or the corners of a splat, isn't split.
pub const MAX_SHORT_LOOP: i64 = 4;
const MAX_SHORT_STEPS: i64 = 9;
const MAX_SLICES: i64 = 16;
/// A bin that gets one step in a hundred finds its slot free nine times in ten.
const CACHE_SLOTS: i64 = 1024;

/// How one loop is split, from the inside. The rest of it is a block loop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Tiling {
    pub domain: Domain,
    pub lanes: i64,
    pub threads: i64,
    pub rounds: i64,
}

impl Tiling {
    /// The steps of the loop that one workgroup takes.
    pub fn tile(&self) -> i64 {
        self.lanes * self.threads * self.rounds
    }
}

#[derive(Clone, Copy)]
pub struct Slices {
    pub dimension: usize,
    pub size: i64,
    pub count: i64,
}

#[derive(Clone)]
pub struct Mapping {
    /// By loop.
    pub tilings: Vec<Tiling>,
    /// The loops that have threads, innermost first.
    pub threaded: Vec<usize>,
    /// With none, the atomics go straight to the buffer.
    pub privatization: Option<Privatization>,
    pub slices: Option<Slices>,
}

/// The largest part of at most `limit` that cuts `extent` into equal parts, or nearly.
fn even_part(extent: i64, limit: i64) -> i64 {
    (extent - 1) / ((extent - 1) / limit.max(1) + 1) + 1
}

impl Mapping {
    pub fn all(scatter: &Scatter, may_privatize: bool) -> Vec<Self> {
        let limit = i64::from(scatter.target.limits.workgroup_threads);
        let mut all = Vec::new();
        for unrolled in Self::unrollings(scatter) {
            let mut shapes: Vec<Self> = Vec::new();
            for threads in [256, 512, 1024].map(|threads| limit.min(threads)) {
                for shape in [32, threads].map(|width| unrolled.clone().with_threads(scatter, width, threads)) {
                    shapes.extend((!shapes.iter().any(|it| it.tilings == shape.tilings)).then_some(shape));
                }
            }
            for shape in shapes {
                let mut last_tilings = Vec::new();
                for rounds in shape.round_counts(scatter) {
                    let mapping = shape.clone().with_rounds(scatter, rounds);
                    if std::mem::replace(&mut last_tilings, mapping.tilings.clone()) != mapping.tilings {
                        all.extend(may_privatize.then(|| mapping.privatized(scatter)).into_iter().flatten());
                        all.push(mapping);
                    }
                }
            }
        }
        all
    }

    /// Short loops are unrolled whole, or have a thread for each step. One long loop may be unrolled in part, and so
    /// may one whose steps share a load.
    fn unrollings(scatter: &Scatter) -> Vec<Self> {
        let untiled = |domain| Tiling { domain, lanes: 1, threads: 1, rounds: 1 };
        let tilings = scatter.loops.iter().map(|each| untiled(each.domain)).collect();
        let (mut short, mut steps) = (Self { tilings, threaded: vec![], privatization: None, slices: None }, 1);
        for (each, tiling) in scatter.loops.iter().zip(&mut short.tilings) {
            if each.extent <= MAX_SHORT_LOOP && steps * each.extent <= MAX_SHORT_STEPS {
                (tiling.lanes, steps) = (each.extent, steps * each.extent);
            }
        }
        let positions = || 0..scatter.loops.len();
        let (is_short, mut all) = (|position: usize| short.tilings[position].lanes > 1, vec![short.clone()]);
        let mut vary = |position: usize, change: &dyn Fn(&mut Self)| {
            let unchanged = all.iter().filter(|it| it.tilings[position] == short.tilings[position]);
            let mut changed: Vec<Self> = unchanged.cloned().collect();
            changed.iter_mut().for_each(change);
            all.extend(changed);
        };
        if let Some(position) = positions().find(|&it| is_short(it) && scatter.loops[it].writes_along_rows) {
            vary(position, &|mapping| {
                let tiling = &mut mapping.tilings[position];
                (tiling.threads, tiling.lanes, mapping.threaded) = (tiling.lanes, 1, vec![position]);
            });
        }
        let is_long = |&position: &usize| scatter.loops[position].extent > MAX_SHORT_LOOP;
        let shares_loads = |&position: &usize| {
            let Loop { bit, is_carried, .. } = scatter.loops[position];
            !is_carried && scatter.work.iter().any(|work| work.cost.loads > 0.0 && work.depends_on & bit == 0)
        };
        if let Some(position) = positions().filter(is_long).skip(1).find(shares_loads) {
            vary(position, &|mapping| mapping.tilings[position].lanes = 4);
        }
        let mut with_lanes = Vec::new();
        for (position, options) in
            positions().filter(is_long).filter(|&it| scatter.loops[it].is_carried).zip([&[4, 8, 16][..], &[4]])
        {
            for (mapping, &lanes) in all.iter().flat_map(|mapping| options.iter().map(move |lanes| (mapping, lanes))) {
                if lanes <= scatter.loops[position].extent && lanes * mapping.lanes() <= 48 {
                    with_lanes.push_mut(mapping.clone()).tilings[position].lanes = lanes;
                }
            }
        }
        [with_lanes, all].concat()
    }

    /// The first long loop gets at most `width` threads, unless it carries a dependence. Then come those that do, since
    /// their threads need no more bins.
    fn with_threads(mut self, scatter: &Scatter, width: i64, threads: i64) -> Self {
        let mut open: Vec<usize> = (0..self.tilings.len()).filter(|&it| self.blocks(scatter, it) > 1).collect();
        if let Some((_, rest)) = open.split_first_mut() {
            tintype_ir::sort::by_key(rest, |&position| !scatter.loops[position].is_carried);
        }
        for (rank, position) in open.into_iter().enumerate() {
            let Some(&size) = scatter.target.limits.workgroup_size.get(self.threaded.len()) else { break };
            let width = if rank == 0 && !scatter.loops[position].is_carried { width } else { threads };
            let limit = (threads / self.threads()).min(width).min(size.into());
            let even = even_part(self.blocks(scatter, position), limit);
            let whole_warps = (even + 31) / 32 * 32;
            self.tilings[position].threads =
                if rank == 0 && even > 64 && whole_warps <= limit { whole_warps } else { even };
            self.threaded.extend((even > 1).then_some(position));
        }
        self
    }

    /// A geometric series, and the counts that give each core a whole number of workgroups.
    fn round_counts(&self, scatter: &Scatter) -> Vec<i64> {
        let workgroups: f32 = (0..self.tilings.len()).map(|position| self.blocks(scatter, position) as f32).product();
        let balanced =
            [1.0, 2.0, 3.0, 4.0].map(|each| (workgroups / (each * scatter.target.speed.cores())).ceil() as i64);
        let mut counts: Vec<i64> = (0..16).flat_map(|power| [1 << power, 3 << power >> 1]).chain(balanced).collect();
        tintype_ir::sort::by(&mut counts, i64::cmp);
        counts
    }

    fn with_rounds(mut self, scatter: &Scatter, mut rounds: i64) -> Self {
        let is_long = |&position: &usize| scatter.loops[position].is_carried && self.blocks(scatter, position) > 1;
        let mut carried: Vec<usize> = (0..self.tilings.len()).filter(is_long).collect();
        tintype_ir::sort::by_key(&mut carried, |position| self.threaded.first() == Some(position));
        for position in carried {
            self.tilings[position].rounds = even_part(self.blocks(scatter, position), rounds);
            rounds /= self.tilings[position].rounds;
        }
        self
    }

    /// With each number of copies that fits, or else with a cache, or the few slices that make one copy fit.
    fn privatized(&self, scatter: &Scatter) -> Vec<Self> {
        let with =
            |copies: i64, slices| Self { privatization: Some(Privatization::Whole { copies }), slices, ..self.clone() };
        let fits = |mapping: &Self| mapping.workgroup_bytes(scatter) <= scatter.target.limits.workgroup_bytes.into();
        let sharers = self.carried(scatter, |tiling| tiling.threads);
        let useful = [1, 2, 4, 8, 16, MAX_PRIVATE_COPIES].into_iter().filter(|&copies| copies < 2 * sharers);
        let whole: Vec<Self> = useful.map(|copies| with(copies, None)).take_while(fits).collect();
        let sliceable = scatter.dimensions.iter().enumerate().filter_map(|(at, it)| Some((it.sliceable?, at)));
        if !whole.is_empty() {
            return whole;
        }
        let cached = Self { privatization: Some(Privatization::Cached { slots: CACHE_SLOTS }), ..self.clone() };
        let cached = Some(cached).filter(fits).into_iter();
        let Some((extent, dimension)) = sliceable.max() else { return cached.collect() };
        let needed =
            (with(1, None).workgroup_bytes(scatter) - 1) / i64::from(scatter.target.limits.workgroup_bytes) + 1;
        let sliced = (needed..=MAX_SLICES)
            .map(|count| (extent - 1) / count + 1)
            .map(|size| with(1, Some(Slices { dimension, size, count: (extent - 1) / size + 1 })));
        sliced.filter(fits).take(3).chain(cached).collect()
    }

    /// Whether no step goes straight to the buffer.
    pub fn keeps_all_bins(&self) -> bool {
        matches!(self.privatization, Some(Privatization::Whole { .. }))
    }

    pub fn lanes(&self) -> i64 {
        self.tilings.iter().map(|tiling| tiling.lanes).product()
    }

    pub fn threads(&self) -> i64 {
        self.tilings.iter().map(|tiling| tiling.threads).product()
    }

    /// The extent of a loop's block loop.
    pub fn blocks(&self, scatter: &Scatter, position: usize) -> i64 {
        (scatter.loops[position].extent - 1) / self.tilings[position].tile() + 1
    }

    /// The product of `factor` over the loops that carry a dependence.
    pub fn carried(&self, scatter: &Scatter, factor: impl Fn(&Tiling) -> i64) -> i64 {
        self.tilings
            .iter()
            .zip(&scatter.loops)
            .filter(|(_, each)| each.is_carried)
            .map(|(tiling, _)| factor(tiling))
            .product()
    }

    /// How many bins one workgroup may reach.
    pub fn bins(&self, scatter: &Scatter) -> i64 {
        let tile: Vec<i64> = self.tilings.iter().map(Tiling::tile).collect();
        let extents = scatter.dimensions.iter().enumerate().map(|(position, dimension)| match self.slices {
            Some(slices) if slices.dimension == position => slices.size,
            _ => dimension.extent.min(dimension.spread.over(&tile).saturating_add(1)),
        });
        extents.fold(1, i64::saturating_mul)
    }

    /// Whether a bin in workgroup memory may get so many terms that a float sum is compensated.
    pub fn compensates_in_workgroup(&self, scatter: &Scatter) -> bool {
        let threads = self.carried(scatter, |tiling| tiling.threads);
        let steps = self.carried(scatter, |tiling| tiling.lanes * tiling.rounds);
        self.privatization.is_some_and(|it| compensates_private_bins(steps, threads, it.copies()))
    }

    pub fn workgroup_bytes(&self, scatter: &Scatter) -> i64 {
        let (elements, tags) = match self.privatization {
            None => return 0,
            Some(Privatization::Whole { copies }) => (self.bins(scatter).saturating_mul(copies), 0),
            Some(Privatization::Cached { slots }) => (slots, 1),
        };
        let compensates = self.compensates_in_workgroup(scatter);
        let words: i64 = scatter.operators.iter().map(|it| it.words + i64::from(it.is_float_sum && compensates)).sum();
        (elements.saturating_add(3) / 4).saturating_mul(16 * (words + tags))
    }

    pub fn emit(&self, schedule: &mut Schedule, func: FuncId, stage: usize) -> Result<(), Diagnostic> {
        let (mut lanes, mut rounds, mut threads, mut blocks) = (vec![], vec![], vec![None; self.tilings.len()], vec![]);
        if let Some(Slices { dimension, size, .. }) = self.slices {
            let nest = &schedule.of(func).nests[stage];
            let name = LoopVar::new("slice").first_unused(|var| nest.find(var).is_some());
            let (var, slice) = (schedule.dimension_var(func, dimension).into(), name.clone().into());
            schedule.stage(func, stage).emit(DirectiveKind::SplitBins { var, slice, size: Number::Literal(size) })?;
            // As the innermost block loop, so that the slices of one tile find it in the cache.
            blocks.extend(schedule.of(func).nests[stage].find(&name));
        }
        let stage = &mut schedule.stage(func, stage);
        for (tiling, thread) in self.tilings.iter().zip(&mut threads) {
            let mut rest = stage.nest().axis_of(tiling.domain).expect("the loops are as they were");
            let var = stage.var(rest);
            if tiling.lanes > 1 {
                lanes.push(stage.split_lanes(rest, tiling.lanes, LoopKind::Unrolled)?);
                rest = stage.nest().find(&var).expect("the outer loop keeps the name");
            }
            let mut split = |name: &str, factor: i64| -> Result<Option<AxisId>, Diagnostic> {
                let halves =
                    (factor > 1).then(|| stage.split(rest, var.clone(), var.derived(name), factor)).transpose()?;
                rest = halves.map_or(rest, |(outer, _)| outer);
                Ok(halves.map(|(_, inner)| inner))
            };
            *thread = split("thread", tiling.threads)?;
            rounds.extend(split("round", tiling.rounds)?);
            blocks.push(rest);
        }
        let threads: Vec<AxisId> = self.threaded.iter().filter_map(|&position| threads[position]).collect();
        stage.reorder(&[&lanes[..], &rounds, &threads, &blocks].concat())?;
        stage.mark(&threads, LoopKind::GpuThreads)?;
        stage.mark(&blocks, LoopKind::GpuBlocks)?;
        stage.emit(self.privatization.map_or(DirectiveKind::Atomic, Privatization::directive)).map(drop)
    }
}
