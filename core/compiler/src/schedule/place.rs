//! Placement: decides where every Func is computed and stored, and checks the rules that concern a whole schedule.
//!
//! Consumers are placed before their producers, so that all of a Func's uses are known when its turn comes.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::FuncId;
use tintype_ir::bounds::{FuncRegions, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Limits, Target};

use super::gpu_scan::{ScanKernel, scan_kernels};
use super::guests::{check_guests, find_guests, kernel_order};
use super::legality::{check_attributes, check_parallel_loops, check_sliding, is_in_threads, is_outside_blocks};
use super::mapping;
use super::sites::{Action, Site, SiteKey, Use, UseSites};
use super::wavefront::check_waves;
use super::{LoopLevel, Schedule};

/// An unscheduled Func with updates and no more words than this always goes in a thread's registers.
const SMALL_FUNC_WORDS: i64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// An input, a table, or a Func that nothing needs.
    NotComputed,
    Inline,
    /// Has updates, which run in registers wherever it is called.
    PerCall,
    /// Has a buffer, and a kernel for each stage.
    Root,
    /// Is computed at a [`Site`] in another Func's loops.
    Nested {
        slides: bool,
    },
    /// Is computed at a loop outside the block loops: into a buffer, by kernels of its own, a tile for each iteration.
    Stepped {
        slides: bool,
    },
}

impl Placement {
    pub fn has_kernels(self) -> bool {
        matches!(self, Placement::Root | Placement::Stepped { .. })
    }

    pub fn slides(self) -> bool {
        matches!(self, Placement::Nested { slides: true } | Placement::Stepped { slides: true })
    }

    /// Whether it is computed a tile at a time.
    pub fn is_tiled(self) -> bool {
        matches!(self, Placement::Nested { .. } | Placement::Stepped { .. })
    }
}

/// A legal and complete schedule.
pub struct PlacedSchedule {
    pub schedule: Schedule,
    pub regions: Regions,
    /// The Funcs that are needed, producers first.
    pub order: Vec<FuncId>,
    pub placements: Vec<Placement>,
    pub sites: FxHashMap<SiteKey, Site>,
    /// By host.
    scans: FxHashMap<FuncId, ScanKernel>,
    /// By host.
    pub(super) guests: FxHashMap<FuncId, Vec<FuncId>>,
    pub warnings: Vec<Diagnostic>,
}

impl PlacedSchedule {
    pub fn placement(&self, func: FuncId) -> Placement {
        self.placements[func.index()]
    }

    /// The needed Funcs in the order in which they are computed, with iterations as loops.
    pub(crate) fn tasks(&self) -> Vec<tintype_ir::Task> {
        tintype_ir::Nesting::of(&self.schedule.pipeline).tasks(&self.schedule.pipeline, &self.order)
    }

    /// The regions of a Func that is needed.
    pub fn regions(&self, func: FuncId) -> &FuncRegions {
        self.regions.get(func).expect("only needed Funcs are placed")
    }

    /// The Funcs with `gpu_scan` that are computed in a stage's threads, if there are any.
    pub(crate) fn scans(&self, func: FuncId, stage: usize) -> Option<&ScanKernel> {
        self.scans.get(&func).filter(|_| stage == 0)
    }

    /// Whether `gpu_scan` runs a stage's steps in parallel, or as a written schedule says.
    pub(super) fn shares_out_steps(&self, func: FuncId, stage: usize) -> bool {
        let Some((LoopLevel::At(host, _), _)) = self.schedule.of(func).compute else { return false };
        let Some(kernel) = self.scans.get(&host) else { return false };
        let is_written = self.schedule.of(host).nests[0].written_at.is_some();
        let mut own = kernel.group.scans().filter(|(scanned, own, _)| (scanned.func, own.stage) == (func, stage));
        own.any(|(.., direction)| is_written || kernel.tilings[direction.dimension].is_parallel())
    }

    pub fn hosts_scans(&self, func: FuncId) -> bool {
        self.scans.contains_key(&func)
    }

    /// The [stepped](Placement::Stepped) Funcs whose buffers hold a tile for each iteration of this loop.
    pub(crate) fn stepped_at(&self, key: SiteKey) -> Vec<FuncId> {
        let Some(site) = self.sites.get(&key) else { return Vec::new() };
        let with = |funcs: &[FuncId], slides| {
            funcs
                .iter()
                .copied()
                .filter(|&func| self.placement(func) == Placement::Stepped { slides })
                .collect::<Vec<_>>()
        };
        [with(&site.stored, true), with(&site.computed, false)].concat()
    }

    /// Checks each `bound` against the region that is needed.
    pub(crate) fn check_bounds(&self) -> Result<(), Diagnostic> {
        for &func in &self.order {
            let needed = self.regions(func).needed.iter().zip(&self.schedule.func(func).vars);
            for (bound, (need, &var)) in self.schedule.of(func).bounds.iter().zip(needed) {
                if let Some((range, span)) = *bound
                    && range.union(*need) != range
                {
                    let (name, var) = (self.schedule.name(func), &self.schedule.pipeline.vars[var].name);
                    let message = format!(
                        "`{name}` is bound to {}..={} along `{var}`, but {}..={} is needed",
                        range.lo, range.hi, need.lo, need.hi
                    );
                    let hint = format!("`bound({var}, {}, {})` would cover it", need.lo, need.extent());
                    return Err(Diagnostic::schedule(span, message).hint(hint));
                }
            }
        }
        Ok(())
    }
}

struct Placer<'a> {
    use_sites: UseSites<'a>,
    regions: &'a Regions,
    enclosing_hosts: Vec<Vec<FuncId>>,
    sites: FxHashMap<SiteKey, Site>,
    /// Loops along which a Func slides.
    sliding: FxHashSet<SiteKey>,
    /// What is left of a thread's registers for unscheduled Funcs of more than [`SMALL_FUNC_WORDS`].
    spare_words: i64,
    warnings: Vec<Diagnostic>,
}

/// `regions` must be those of the schedule's own pipeline, with its outputs isolated.
pub(crate) fn place(schedule: Schedule, regions: Regions, target: &Target) -> Result<PlacedSchedule, Diagnostic> {
    let pipeline = &schedule.pipeline;
    let order: Vec<FuncId> =
        pipeline.realization_order().into_iter().filter(|&func| regions.get(func).is_some()).collect();
    let guests = find_guests(&schedule, &order);
    let order = kernel_order(&schedule, order, &guests)?;
    let placements = vec![Placement::NotComputed; pipeline.funcs.len()];
    let mut placer = Placer {
        use_sites: UseSites { schedule: &schedule, placements, around: FxHashMap::default() },
        regions: &regions,
        enclosing_hosts: schedule.enclosing_hosts(),
        sites: FxHashMap::default(),
        sliding: FxHashSet::default(),
        spare_words: i64::from(Limits::MAX_PRIVATE_BYTES) / 4 - 2 * SMALL_FUNC_WORDS,
        warnings: Vec::new(),
    };
    let mut uses: Vec<Vec<Use>> = vec![Vec::new(); pipeline.funcs.len()];
    for &func in order.iter().rev().filter(|&&func| schedule.func(func).is_computed()) {
        let mut own = std::mem::take(&mut uses[func.index()]);
        tintype_ir::sort::by_key(&mut own, |each| (each.func, each.stage));
        own.dedup_by_key(|each| (each.func, each.stage));
        let placement = placer.place_func(func, &own)?;
        placer.use_sites.placements[func.index()] = placement;
        check_attributes(&schedule, func, placement)?;
        for stage in 0..schedule.func(func).stages.len() {
            check_parallel_loops(&schedule, func, stage, placement)?;
            check_waves(&schedule, func, stage)?;
            for (callee, span) in pipeline.stage_callees(func, stage) {
                match placement {
                    Placement::Inline => uses[callee.index()].extend(own.iter().map(|&each| Use { span, ..each })),
                    _ => uses[callee.index()].push(Use { func, stage, position: 0, span }),
                }
            }
        }
    }
    let Placer { use_sites: UseSites { placements, .. }, sites, sliding, warnings, .. } = placer;
    let mut placed =
        PlacedSchedule { schedule, regions, order, placements, sites, guests, scans: FxHashMap::default(), warnings };
    for func in placed.order.clone() {
        if placed.schedule.of(func).inlines_definition && placed.placement(func) == Placement::Root {
            let left = placed.schedule.region_outside_sweep(func, &placed.regions(func).stages[0]);
            placed.regions.narrow_definition(func, left);
        }
    }
    mapping::complete(&mut placed, &sliding, target)?;
    placed.scans = scan_kernels(&mut placed)?;
    check_guests(&placed)?;
    Ok(placed)
}

impl Placer<'_> {
    fn place_func(&mut self, func: FuncId, uses: &[Use]) -> Result<Placement, Diagnostic> {
        let schedule = self.use_sites.schedule;
        let (written, name) = (schedule.of(func), schedule.name(func));
        let (level, span) = match &written.compute {
            None | Some((LoopLevel::Inline, _)) => return self.place_unscheduled(func, uses),
            Some((level, span)) => (level, *span),
        };
        let regions = self.regions.get(func).expect("only needed Funcs are placed");
        if let Some(dimension) = regions.stored.iter().position(|range| !range.is_bounded()) {
            let var = &schedule.pipeline.vars[schedule.func(func).vars[dimension]].name;
            let error =
                Diagnostic::schedule(span, format!("`{name}` can't be stored, because its index `{var}` has no bound"));
            return Err(error.hint(format!("`clamp` that index where `{name}` is called, or leave `{name}` inlined")));
        }
        match (level, &written.store) {
            (LoopLevel::Root, Some((LoopLevel::At(..), store_span))) => Err(Diagnostic::schedule(
                *store_span,
                format!("`{name}` is computed at the root, so it is stored there"),
            )
            .hint("a Func is stored at or outside the loop where it is computed")),
            (LoopLevel::Root, _) => Ok(Placement::Root),
            _ => self.place_nested(func, uses),
        }
    }

    fn place_unscheduled(&mut self, func: FuncId, uses: &[Use]) -> Result<Placement, Diagnostic> {
        let schedule = self.use_sites.schedule;
        let (written, definition, name) = (schedule.of(func), schedule.func(func), schedule.name(func));
        let hint = format!("add `compute_root()` or `compute_at(...)` to `{name}`");
        let stored = &self.regions.get(func).expect("only needed Funcs are placed").stored;
        let reduced = (0..stored.len()).filter(|&dimension| !schedule.is_always_free(func, dimension));
        let words = reduced.clone().fold(1i64, |words, dimension| words.saturating_mul(stored[dimension].extent()));
        // With no free dimension it is invariant in every caller's loops, so it is hoisted to the root.
        let is_uniform = reduced.count() == stored.len() && written.compute.is_none();
        let is_inside_host = self.enclosing_hosts[func.index()].iter().any(|&host| host != func);
        let words = words.saturating_mul(definition.words() as i64);
        if definition.has_updates() && !is_inside_host {
            if is_uniform || words > SMALL_FUNC_WORDS.max(self.spare_words) {
                return Ok(Placement::Root);
            }
            self.spare_words -= if words > SMALL_FUNC_WORDS { words } else { 0 };
        }
        if let Some((_, span)) = written.store {
            return Err(
                Diagnostic::schedule(span, format!("`{name}` is computed inline, so it isn't stored")).hint(hint)
            );
        }
        if let Some(span) = written.nests.iter().find_map(|nest| nest.gpu_loop()?.marked_at) {
            let message = format!("`{name}` is computed inside its readers' threads, so it can't have GPU loops");
            return Err(Diagnostic::schedule(span, message).hint(hint));
        }
        if definition.has_updates() {
            self.use_sites.around.insert(func, uses.to_vec());
            return Ok(Placement::PerCall);
        }
        if let Some(span) = written.nests[0].written_at {
            let message = format!("`{name}` is inlined, so it has no loops to schedule");
            self.warnings.push(Diagnostic::schedule(span, message).into_warning().hint(hint));
        }
        Ok(Placement::Inline)
    }

    fn place_nested(&mut self, func: FuncId, uses: &[Use]) -> Result<Placement, Diagnostic> {
        let schedule = self.use_sites.schedule;
        let (written, name) = (schedule.of(func), schedule.name(func));
        let compute = written.compute.as_ref().expect("it has a compute_at");
        let use_sites = &self.use_sites;
        let ends = (use_sites.route(uses, &compute.0))
            .map_err(|outside| use_sites.refusal(func, Action::Compute, compute, uses, outside))?
            .ends;
        let is_stepped = ends.iter().any(|&end| is_outside_blocks(schedule, end));
        if is_stepped && !ends.iter().all(|&end| is_outside_blocks(schedule, end) && !is_in_threads(schedule, end)) {
            let message = format!("`{name}` would be computed both inside a workgroup and outside the block loops");
            let hint =
                "`reorder` the block loops outside this loop, or this loop outside all GPU loops, in every stage";
            return Err(Diagnostic::schedule(compute.1, message).hint(hint));
        }
        let position = |end: &SiteKey| end.axis.map_or(0, |axis| schedule.of(end.func).nests[end.stage].position(axis));
        let around: Vec<Use> = ends
            .iter()
            .map(|end| Use { func: end.func, stage: end.stage, position: position(end), span: compute.1 })
            .collect();
        let mut slides = false;
        if let Some(store) = &written.store {
            let route = (use_sites.route_within(&around, &store.0, !is_stepped))
                .map_err(|outside| use_sites.refusal(func, Action::Store, store, &around, outside))?;
            check_sliding(schedule, func, &route.crossed, store.1)?;
            slides = !route.crossed.is_empty();
            self.sliding.extend(route.crossed);
            for end in route.ends.into_iter().filter(|_| slides) {
                self.sites.entry(end).or_default().stored.insert(0, func);
            }
        }
        for end in ends {
            self.sites.entry(end).or_default().computed.insert(0, func);
        }
        self.use_sites.around.insert(func, around);
        Ok(if is_stepped { Placement::Stepped { slides } } else { Placement::Nested { slides } })
    }
}
