//! The automatic scheduler. It decides whatever a schedule leaves open, using only what directives can say.
//!
//! First [`scans`], [`parallel`] and [`bins`] give updates enough threads. Then [`search`] places every other Func and
//! shapes the kernels, by the cost model of [`estimate`] and [`machine`], and [`write`](mod@write) makes loops of that.

mod access;
mod bins;
mod design;
mod estimate;
mod fold;
mod graph;
mod kernel;
mod machine;
mod parallel;
mod piece;
mod profile;
mod scans;
mod search;
mod shapes;
mod variants;
mod write;

pub use variants::{Change, Variant, Variants};

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::schedule::{LoopLevel, Schedule};
use design::{Design, Place, Shape};
use graph::{Freedom, Graph};
use machine::Machine;
use search::Search;
use tintype_ir::FuncId;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Region, point_count};
use tintype_plan::{Layout, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambition {
    Fused,
    /// A kernel for nearly every Func, with no workgroup memory and no tiles, so that it always fits.
    Plain,
}

/// A schedule whose updates have their threads, and whose other Funcs are still to be placed.
pub(crate) struct Draft {
    schedule: Schedule,
    regions: Regions,
    graph: Graph,
    ambition: Ambition,
}

impl Draft {
    pub fn new(
        mut schedule: Schedule,
        regions: &Regions,
        target: &Target,
        ambition: Ambition,
    ) -> Result<Self, Diagnostic> {
        let (pinned, mut regions) = (respect_written(&mut schedule), regions.clone());
        let mut rewrites = schedule.rewrite_count();
        let mut refresh = |schedule: &Schedule, regions: &mut Regions| {
            if std::mem::replace(&mut rewrites, schedule.rewrite_count()) != rewrites {
                *regions = bounds::infer(&schedule.pipeline, &schedule.arguments)?;
            }
            Ok::<(), Diagnostic>(())
        };
        parallel::lift_long_reductions(&mut schedule, &pinned);
        refresh(&schedule, &mut regions)?;
        if ambition == Ambition::Fused {
            scans::prepare(&mut schedule, &regions, &pinned, target)?;
            refresh(&schedule, &mut regions)?;
        }
        parallel::spread_reductions(&mut schedule, &regions, &pinned, target, ambition)?;
        refresh(&schedule, &mut regions)?;
        if ambition == Ambition::Fused {
            bins::keep_in_workgroups(&mut schedule, &regions, &pinned, target);
            refresh(&schedule, &mut regions)?;
        }
        let graph = Graph::new(&schedule, &regions, &pinned, target);
        Ok(Self { schedule, regions, graph, ambition })
    }

    /// The finished schedule and its regions.
    pub fn complete(&self) -> Result<(Schedule, Regions), Diagnostic> {
        self.realise(&self.design(Machine::new(&self.graph.target)))
    }

    fn design(&self, machine: Machine) -> Design {
        let (graph, places) = (&self.graph, self.graph.first_places());
        let with =
            |freedom: Freedom| graph.order.iter().copied().filter(move |&func| graph.node(func).freedom == freedom);
        let mut shapes: BTreeMap<FuncId, Shape> =
            with(Freedom::Fixed).map(|func| (func, scans::fixed_shape(&self.schedule, graph, func))).collect();
        if self.ambition == Ambition::Fused {
            return Search::new(graph, machine, places).run(&shapes);
        }
        let (mut places, least) = (places, |func| Shape { steps: 1, ..graph.shape(func, [1, 1], 32) });
        let (stored, unstorable): (Vec<FuncId>, Vec<FuncId>) =
            with(Freedom::Open).partition(|&func| graph.node(func).fits_a_buffer);
        unstorable.into_iter().for_each(|func| places[func.index()] = Place::Inline);
        shapes.extend(with(Freedom::Rooted).chain(stored).map(|func| (func, least(func))));
        Design { places, shapes }
    }

    fn realise(&self, design: &Design) -> Result<(Schedule, Regions), Diagnostic> {
        let mut schedule = self.schedule.clone();
        write::write(&mut schedule, &self.graph, design);
        let is_same = schedule.rewrite_count() == self.schedule.rewrite_count();
        let regions =
            if is_same { self.regions.clone() } else { bounds::infer(&schedule.pipeline, &schedule.arguments)? };
        Ok((schedule, regions))
    }
}

/// Puts every Func that can be stored at the root.
pub fn naive(schedule: &mut Schedule, regions: &Regions, target: &Target) {
    for func in schedule.pipeline.funcs.indices() {
        if schedule.func(func).is_computed()
            && regions.get(func).is_some_and(|found| can_store(schedule, func, &found.stored, target))
        {
            schedule.set_level(func, LoopLevel::Root);
        }
    }
}

fn can_store(schedule: &Schedule, func: FuncId, region: &Region, target: &Target) -> bool {
    let extents: Vec<u64> = region.iter().map(|range| range.extent() as u64).collect();
    let parts = schedule.func(func).types.iter().map(|&ty| Layout::new(ty, extents.clone()).bytes());
    region.iter().all(|range| range.is_bounded())
        && point_count(region) <= i32::MAX as u64
        && parts.fold(0, u64::saturating_add) <= target.limits.binding_bytes.min(i32::MAX as u64)
}

/// Gives a level to each Func whose written loops need one. Returns the Funcs that must be left as they are, because
/// they lie between a written `compute_at` and its host.
fn respect_written(schedule: &mut Schedule) -> FxHashSet<FuncId> {
    let mut pinned = FxHashSet::default();
    for (func, hosts) in schedule.pipeline.funcs.indices().zip(schedule.enclosing_hosts()) {
        let written = schedule.of(func);
        let has_loops =
            !hosts.is_empty() || written.store.is_some() || written.nests.iter().any(|nest| nest.written_at.is_some());
        if written.compute.is_none() && has_loops && hosts.iter().all(|&host| host == func) {
            schedule.set_level(func, LoopLevel::Root);
        }
        if !hosts.is_empty() {
            pinned.insert(func);
        }
    }
    pinned
}
