//! The schedules around the cost model's first choice, for the autotuner to time.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, FuncId, Pipeline};
use tintype_plan::Target;

use super::choices::{Choices, KernelShape, Location};
use super::cost_model::{CostModel, Features};
use super::features::{FeatureExtractor, FuncMapping};
use super::graph::Constraint;
use super::search::{Move, Search};
use super::{SearchSpace, Strategy, cpu};
use crate::schedule::{Schedule, place};

/// The schedulers for the two kinds of device have types of their own.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum OfDevice<G, C> {
    Gpu(G),
    Cpu(C),
}

/// One complete choice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant(OfDevice<Choices, cpu::Choices>);

/// A change to one kernel that leaves the others as they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change(OfDevice<GpuChange, cpu::Kernel>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct GpuChange {
    root: FuncId,
    shape: KernelShape,
    moved: Option<Move>,
}

/// The schedules that the automatic scheduler could choose for one pipeline, sizes and device. Its methods take only
/// the variants and changes that it gave.
pub struct Variants(OfDevice<SearchSpace, cpu::SearchSpace>);

impl Variants {
    /// Any schedule that `pipeline` has is ignored.
    pub fn new(pipeline: &Pipeline, arguments: &Arguments, target: &Target) -> Result<Self, Diagnostic> {
        let (schedule, regions) = Schedule::of_algorithm(pipeline, arguments)?;
        Ok(Self(match target.is_cpu() {
            true => OfDevice::Cpu(cpu::SearchSpace::new(schedule, regions, target, Strategy::Fused)?),
            false => OfDevice::Gpu(SearchSpace::new(schedule, regions, target, Strategy::Fused)?.settle().0),
        }))
    }

    /// The cost model's choice for the seed 0, and for any other seed that of a perturbed model.
    pub fn by_model(&self, seed: u32) -> Variant {
        let space = match &self.0 {
            OfDevice::Gpu(space) => space,
            OfDevice::Cpu(space) => return Variant(OfDevice::Cpu(space.choose(seed))),
        };
        let model = CostModel::new(&space.graph.target);
        let mut choices = space.choose(if seed == 0 { model } else { model.perturbed(seed) });
        // The model can't tell the two orders apart, and which is faster depends on the tile.
        choices.shapes.values_mut().for_each(|shape| shape.unroll_inside_rows = shape.prefetches && seed % 2 == 1);
        Variant(OfDevice::Gpu(choices))
    }

    /// The variant as a `schedule { ... }` block.
    pub fn text(&self, variant: &Variant) -> Result<String, Diagnostic> {
        let ((schedule, regions), target) = match (&self.0, &variant.0) {
            (OfDevice::Gpu(space), OfDevice::Gpu(choices)) => (space.apply(choices)?, &space.graph.target),
            (OfDevice::Cpu(space), OfDevice::Cpu(choices)) => (space.apply(choices)?, space.target()),
            _ => return Err(Diagnostic::bug("a variant is for another device")),
        };
        Ok(place(schedule, regions, target)?.print())
    }

    /// Each root Func whose loops the search chose, with what a GPU's cost model knows of its kernel.
    pub fn features(&self, variant: &Variant) -> Vec<(FuncId, Features)> {
        let (OfDevice::Gpu(space), OfDevice::Gpu(choices)) = (&self.0, &variant.0) else { return Vec::new() };
        let (graph, mut extractor) = (&space.graph, FeatureExtractor::new(&space.graph));
        let chosen = choices.shapes.iter().filter(|&(&root, _)| graph.node(root).constraint != Constraint::FixedLoops);
        chosen.filter_map(|(&root, shape)| Some((root, extractor.extract(root, shape, &choices.locations)?))).collect()
    }

    /// Each root Func, with the changes to its kernel, most promising first. Compiling a variant's text gives the same
    /// handle.
    pub fn changes(&self, variant: &Variant) -> Vec<(FuncId, Vec<Change>)> {
        match (&self.0, &variant.0) {
            (OfDevice::Gpu(space), OfDevice::Gpu(choices)) => space.changes(choices),
            (OfDevice::Cpu(space), OfDevice::Cpu(choices)) => {
                let changes =
                    |kernel| space.neighbours(kernel).into_iter().map(|it| Change(OfDevice::Cpu(it))).collect();
                choices.kernels.iter().map(|kernel| (kernel.root(), changes(kernel))).collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn changed<'a>(&self, variant: &Variant, changes: impl IntoIterator<Item = &'a Change>) -> Variant {
        let mut variant = variant.clone();
        for change in changes {
            match (&self.0, &mut variant.0, &change.0) {
                (OfDevice::Gpu(space), OfDevice::Gpu(choices), OfDevice::Gpu(change)) => space.change(choices, change),
                (_, OfDevice::Cpu(choices), OfDevice::Cpu(kernel)) => {
                    let own = choices.kernels.iter_mut().filter(|own| own.root() == kernel.root());
                    own.for_each(|own| own.clone_from(kernel));
                }
                _ => {}
            }
        }
        variant
    }
}

impl SearchSpace {
    fn changes(&self, choices: &Choices) -> Vec<(FuncId, Vec<Change>)> {
        let graph = &self.graph;
        let mut search = Search::new(graph, CostModel::new(&graph.target), choices.locations.clone());
        let mappings: Vec<Vec<FuncMapping>> =
            choices.shapes.iter().map(|(&root, shape)| search.mappings(root, shape)).collect();
        let mut kernel_counts = vec![0; choices.locations.len()];
        for mappings in &mappings {
            let mut funcs: Vec<FuncId> = mappings.iter().map(FuncMapping::func).collect();
            funcs.dedup();
            funcs
                .into_iter()
                .filter(|func| choices.locations[func.index()] != Location::Root)
                .for_each(|func| kernel_counts[func.index()] += 1);
        }
        let for_kernel = |((&root, shape), mappings): ((&FuncId, &KernelShape), &Vec<FuncMapping>)| {
            let is_fixed = graph.node(root).constraint == Constraint::FixedLoops;
            let has_tile = mappings.iter().any(|mapping| matches!(mapping, FuncMapping::Registers { .. }));
            let mut shapes = graph.neighbours(root, shape, is_fixed || has_tile);
            shapes.extend(
                has_tile.then(|| KernelShape { unroll_inside_rows: !shape.unroll_inside_rows, ..shape.clone() }),
            );
            let shares_per_iteration =
                mappings.iter().any(|mapping| matches!(mapping, FuncMapping::Shared { anchor: Some(_), .. }));
            shapes.extend(shares_per_iteration.then(|| KernelShape { prefetches: !shape.prefetches, ..shape.clone() }));
            let mut changes: Vec<GpuChange> =
                shapes.into_iter().map(|shape| GpuChange { root, shape, moved: None }).collect();
            let moves =
                if is_fixed { vec![] } else { search.moves(root, shape, &|func| kernel_counts[func.index()] == 1) };
            changes.extend(moves.into_iter().map(|moved| GpuChange { root, shape: shape.clone(), moved: Some(moved) }));
            let rate = |mut change: GpuChange| {
                let undo = change.moved.map(|moved| search.apply(&mut change.shape, moved));
                let seconds = search.seconds(root, &change.shape);
                undo.into_iter().for_each(|undo| _ = search.apply(&mut change.shape, undo));
                (seconds.is_finite() && (undo.is_none() || undo != change.moved)).then_some((seconds, change))
            };
            let mut rated: Vec<(f32, GpuChange)> = changes.into_iter().filter_map(rate).collect();
            tintype_ir::sort::by(&mut rated, |a, b| a.0.total_cmp(&b.0));
            (root, rated.into_iter().map(|rated| Change(OfDevice::Gpu(rated.1))).collect())
        };
        choices.shapes.iter().zip(&mappings).map(for_kernel).collect()
    }

    fn change(&self, choices: &mut Choices, GpuChange { root, shape, moved }: &GpuChange) {
        let mut search = Search::new(&self.graph, CostModel::new(&self.graph.target), choices.locations.clone());
        let mut shape = shape.clone();
        moved.iter().for_each(|&moved| _ = search.apply(&mut shape, moved));
        choices.shapes.insert(*root, shape);
        choices.locations = search.locations().to_vec();
    }
}
