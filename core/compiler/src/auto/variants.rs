//! The schedules around the cost model's first choice, for the autotuner to time.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, FuncId, Pipeline};
use tintype_plan::Target;

use super::choices::{Choices, KernelShape, Location};
use super::cost_model::{CostModel, Features};
use super::features::{FeatureExtractor, FuncMapping};
use super::graph::Constraint;
use super::search::{Move, Search};
use super::{SearchSpace, Strategy};
use crate::schedule::{Schedule, place};

/// One complete choice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant(Choices);

/// A change to one kernel that leaves the others as they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    root: FuncId,
    shape: KernelShape,
    moved: Option<Move>,
}

/// The schedules that the automatic scheduler could choose for one pipeline, sizes and device.
pub struct Variants(SearchSpace);

impl Variants {
    /// Any schedule that `pipeline` has is ignored.
    pub fn new(pipeline: &Pipeline, arguments: &Arguments, target: &Target) -> Result<Self, Diagnostic> {
        let (schedule, regions) = Schedule::of_algorithm(pipeline, arguments)?;
        SearchSpace::new(schedule, regions, target, Strategy::Fused).map(|space| Self(space.settle().0))
    }

    /// The cost model's choice for the seed 0, and for any other seed that of a perturbed model.
    pub fn by_model(&self, seed: u32) -> Variant {
        let model = CostModel::new(&self.0.graph.target);
        let mut choices = self.0.choose(if seed == 0 { model } else { model.perturbed(seed) });
        // The model can't tell the two orders apart, and which is faster depends on the tile.
        choices.shapes.values_mut().for_each(|shape| shape.unroll_inside_rows = shape.prefetches && seed % 2 == 1);
        Variant(choices)
    }

    /// The variant as a `schedule { ... }` block.
    pub fn text(&self, variant: &Variant) -> Result<String, Diagnostic> {
        let (schedule, regions) = self.0.apply(&variant.0)?;
        Ok(place(schedule, regions, &self.0.graph.target)?.print())
    }

    /// Each root Func whose loops the search chose, with what the cost model knows of its kernel.
    pub fn features(&self, Variant(choices): &Variant) -> Vec<(FuncId, Features)> {
        let (graph, mut extractor) = (&self.0.graph, FeatureExtractor::new(&self.0.graph));
        let chosen = choices.shapes.iter().filter(|&(&root, _)| graph.node(root).constraint != Constraint::FixedLoops);
        chosen.filter_map(|(&root, shape)| Some((root, extractor.extract(root, shape, &choices.locations)?))).collect()
    }

    /// Each root Func, with the changes to its kernel, most promising first. Compiling a variant's text gives the same
    /// handle.
    pub fn changes(&self, Variant(choices): &Variant) -> Vec<(FuncId, Vec<Change>)> {
        let graph = &self.0.graph;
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
            let mut changes: Vec<Change> =
                shapes.into_iter().map(|shape| Change { root, shape, moved: None }).collect();
            let moves =
                if is_fixed { vec![] } else { search.moves(root, shape, &|func| kernel_counts[func.index()] == 1) };
            changes.extend(moves.into_iter().map(|moved| Change { root, shape: shape.clone(), moved: Some(moved) }));
            let rate = |mut change: Change| {
                let undo = change.moved.map(|moved| search.apply(&mut change.shape, moved));
                let seconds = search.seconds(root, &change.shape);
                undo.into_iter().for_each(|undo| _ = search.apply(&mut change.shape, undo));
                (seconds.is_finite() && (undo.is_none() || undo != change.moved)).then_some((seconds, change))
            };
            let mut rated: Vec<(f32, Change)> = changes.into_iter().filter_map(rate).collect();
            tintype_ir::sort::by(&mut rated, |a, b| a.0.total_cmp(&b.0));
            (root, rated.into_iter().map(|rated| rated.1).collect())
        };
        choices.shapes.iter().zip(&mappings).map(for_kernel).collect()
    }

    pub fn changed<'a>(&self, Variant(choices): &Variant, changes: impl IntoIterator<Item = &'a Change>) -> Variant {
        let mut search = Search::new(&self.0.graph, CostModel::new(&self.0.graph.target), choices.locations.clone());
        let mut shapes = choices.shapes.clone();
        for Change { root, shape, moved } in changes {
            let mut shape = shape.clone();
            moved.iter().for_each(|&moved| _ = search.apply(&mut shape, moved));
            shapes.insert(*root, shape);
        }
        Variant(Choices { locations: search.locations().to_vec(), shapes })
    }
}
