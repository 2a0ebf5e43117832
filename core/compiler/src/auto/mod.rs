//! The automatic scheduler. It decides whatever a schedule leaves open, and emits directives, as an author would.
//!
//! | Step | Modules |
//! | --- | --- |
//! | Unroll an iteration's rounds, so that they can be fused | `rounds` |
//! | Give tensor cores the sums of `f16` products | `tensor` |
//! | Lift computed coefficients, so that they can be stored | `coefficients` |
//! | Store what is costly, and the same in each round of an iteration | `invariants` |
//! | Rewrite updates that would have too few threads | `reductions`, `scans`, `scatters`, `histograms` |
//! | Give reductions, and the maps after them, kernels in which threads share a row | `rows` |
//! | Summarise each Func's arithmetic and accesses | `profile`, `access`, `bit_map`, `constants`, `sampling`, `graph`, `all_pairs`, `alignment` |
//! | Pair the fields that an iteration carries from step to step | `coupled` |
//! | Choose the fusion groups and each kernel's shape | `search`, `shapes`, `butterflies`, `transposes`, `choices` |
//! | ...by the predicted time of each candidate kernel | `features`, `footprint`, `memory`, `cost_model`, `weights` |
//! | Keep only a strip of an all-pairs Func that is stored | `strips` |
//! | Emit the directives | `emit`, `loops` |
//!
//! For a CPU, `cpu` takes the place of most of that. `variants` offers the neighbouring schedules to the autotuner.

mod access;
mod alignment;
mod all_pairs;
mod bit_map;
mod butterflies;
mod choices;
mod coefficients;
mod constants;
mod cost_model;
mod coupled;
mod cpu;
mod emit;
mod features;
mod footprint;
mod graph;
mod histograms;
mod invariants;
mod loops;
mod memory;
mod profile;
mod reductions;
mod rounds;
mod rows;
mod sampling;
mod scans;
mod scatters;
mod search;
mod shapes;
mod strips;
mod tensor;
mod transposes;
mod variants;
mod weights;

pub use cost_model::{CostModel, Features};
pub use variants::{Change, Variant, Variants};
pub use weights::Weights;

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::Target;

use crate::schedule::{LoopLevel, Schedule};
use choices::{Choices, KernelShape, Location};
use graph::{Constraint, Graph, fits_a_buffer};
use search::Search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Fused,
    /// A kernel for nearly every Func, with no workgroup memory and no tiles, so that it always fits.
    Unfused,
}

/// Completes `schedule`, and gives it with its regions.
pub(crate) fn complete(
    schedule: Schedule,
    regions: Regions,
    target: &Target,
    strategy: Strategy,
) -> Result<(Schedule, Regions), Diagnostic> {
    if target.is_cpu() {
        let space = cpu::SearchSpace::new(schedule, regions, target, strategy)?;
        return space.apply(&space.choose(0));
    }
    let (space, choices) = SearchSpace::new(schedule, regions, target, strategy)?.settle();
    space.apply(&choices)
}

/// Puts every Func that can be stored at the root.
pub(crate) fn naive(
    mut schedule: Schedule,
    regions: Regions,
    target: &Target,
) -> Result<(Schedule, Regions), Diagnostic> {
    for func in schedule.pipeline.funcs.indices() {
        if schedule.func(func).is_computed()
            && regions.get(func).is_some_and(|found| fits_a_buffer(&schedule, func, &found.stored, target))
        {
            schedule.compute_at(func, LoopLevel::Root)?;
        }
    }
    Ok((schedule, regions))
}

/// A schedule whose updates have been parallelized, and whose other Funcs are still to be placed.
struct SearchSpace {
    schedule: Schedule,
    regions: Regions,
    pinned: FxHashSet<FuncId>,
    /// The all-pairs Funcs that are stored.
    in_strips: Vec<FuncId>,
    graph: Graph,
    strategy: Strategy,
}

impl SearchSpace {
    fn new(mut schedule: Schedule, regions: Regions, target: &Target, strategy: Strategy) -> Result<Self, Diagnostic> {
        let (mut pinned, is_fused) = (pin_written(&mut schedule)?, strategy == Strategy::Fused);
        let regions = match is_fused {
            true => {
                let regions = run_pass(&mut schedule, regions, |it, regions| rounds::unroll(it, regions, &pinned))?;
                let regions = tensor::schedule(&mut schedule, regions, &mut pinned, target)?;
                run_pass(&mut schedule, regions, |it, regions| coefficients::hoist(it, regions, &pinned))?
            }
            false => regions,
        };
        let regions = run_pass(&mut schedule, regions, |it, regions| scatters::gather(it, regions, &pinned, target))?;
        let mut regions = run_pass(&mut schedule, regions, |schedule, _| reductions::lift_long(schedule, &pinned))?;
        invariants::store(&mut schedule, &regions, &pinned, target)?;
        let mut in_strips = Vec::new();
        if is_fused {
            regions = run_pass(&mut schedule, regions, |it, regions| scans::isolate(it, regions, &pinned, target))?;
            regions = run_pass(&mut schedule, regions, |it, regions| scans::rewrite(it, regions, &mut pinned, target))?;
            regions =
                run_pass(&mut schedule, regions, |it, regions| rows::join_siblings(it, regions, &pinned, target))?;
            regions = run_pass(&mut schedule, regions, |it, regions| {
                strips::store_dear_funcs(it, regions, &pinned, target).map(|stored| in_strips = stored)
            })?;
            regions = rows::schedule(&mut schedule, regions, &pinned, target)?;
        }
        regions = run_pass(&mut schedule, regions, |it, regions| {
            scatters::parallelize(it, regions, &pinned, target, strategy)
        })?;
        regions =
            run_pass(&mut schedule, regions, |it, regions| reductions::parallelize(it, regions, &pinned, target))?;
        if is_fused {
            regions =
                run_pass(&mut schedule, regions, |it, regions| histograms::privatize(it, regions, &pinned, target))?;
        }
        let graph = Graph::new(&schedule, &regions, &pinned, target);
        Ok(Self { schedule, regions, pinned, in_strips, graph, strategy })
    }

    /// The model's choices, in this space or in the one with its coupled fields paired, whichever is faster.
    fn settle(self) -> (Self, Choices) {
        let (target, strategy) = (self.graph.target, self.strategy);
        let (model, is_fused) = (CostModel::new(&target), strategy == Strategy::Fused);
        let choices = self.choose(model);
        let paired = is_fused
            .then(|| coupled::pair_fields(&self.schedule, &self.regions, &self.graph, &choices.locations))
            .flatten();
        let Some((schedule, regions)) = paired else { return (self, choices) };
        let graph = Graph::new(&schedule, &regions, &self.pinned, &target);
        let other =
            Self { schedule, regions, pinned: self.pinned.clone(), in_strips: self.in_strips.clone(), graph, strategy };
        let other_choices = other.choose(model);
        let seconds = |space: &Self, choices: &Choices| {
            let mut search = Search::new(&space.graph, model, choices.locations.clone());
            choices.shapes.iter().map(|(&root, shape)| search.seconds(root, shape)).sum::<f32>()
        };
        if seconds(&other, &other_choices) < seconds(&self, &choices) {
            (other, other_choices)
        } else {
            (self, choices)
        }
    }

    fn choose(&self, model: CostModel) -> Choices {
        let (graph, mut locations) = (&self.graph, self.graph.initial_locations());
        let with =
            |constraint| graph.order.iter().copied().filter(move |&func| graph.node(func).constraint == constraint);
        let mut shapes: BTreeMap<FuncId, KernelShape> =
            with(Constraint::FixedLoops).map(|func| (func, scans::fixed_shape(&self.schedule, graph, func))).collect();
        if self.strategy == Strategy::Fused {
            return Search::new(graph, model, locations).run(&shapes);
        }
        let (stored, too_large): (Vec<FuncId>, Vec<FuncId>) =
            with(Constraint::Unconstrained).partition(|&func| graph.node(func).may_be_stored);
        too_large.into_iter().for_each(|func| locations[func.index()] = Location::Inline);
        let untiled = |func| KernelShape { unroll: 1, ..graph.shape(func, [1, 1], 32) };
        shapes.extend(with(Constraint::MustBeRoot).chain(stored).map(|func| (func, untiled(func))));
        Choices { locations, shapes }
    }

    fn apply(&self, choices: &Choices) -> Result<(Schedule, Regions), Diagnostic> {
        let mut schedule = self.schedule.clone();
        let regions = run_pass(&mut schedule, self.regions.clone(), |it, _| emit::emit(it, &self.graph, choices))?;
        strips::divide(&mut schedule, &regions, &self.in_strips, &self.graph.target)?;
        Ok((schedule, regions))
    }
}

/// Runs `pass`, and infers the regions again if it rewrote the pipeline.
fn run_pass(
    schedule: &mut Schedule,
    regions: Regions,
    pass: impl FnOnce(&mut Schedule, &Regions) -> Result<(), Diagnostic>,
) -> Result<Regions, Diagnostic> {
    let rewrites = schedule.rewrite_count();
    pass(schedule, &regions)?;
    if schedule.rewrite_count() == rewrites { Ok(regions) } else { schedule.infer_regions() }
}

/// Puts at the root each Func that has written loops and no placement. Returns the pinned Funcs: those that must be
/// left as they are, because they lie between a written `compute_at` and its host.
fn pin_written(schedule: &mut Schedule) -> Result<FxHashSet<FuncId>, Diagnostic> {
    let mut pinned = FxHashSet::default();
    for (func, hosts) in schedule.pipeline.funcs.indices().zip(schedule.enclosing_hosts()) {
        let written = schedule.of(func);
        let has_loops =
            !hosts.is_empty() || written.store.is_some() || written.nests.iter().any(|nest| nest.written_at.is_some());
        if written.compute.is_none() && has_loops && hosts.iter().all(|&host| host == func) {
            schedule.compute_at(func, LoopLevel::Root)?;
        }
        if !hosts.is_empty() {
            pinned.insert(func);
        }
    }
    Ok(pinned)
}
