//! Other schedules than the cost model's first choice, for a search that measures them.

use super::design::{Design, Place, Shape, Sharing};
use super::graph::Freedom;
use super::machine::Machine;
use super::search::Search;
use super::{Draft, estimate::Detail};
use crate::schedule::place;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Diagnostic;

/// One complete choice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant(Design);

/// A change to one kernel that leaves the others as they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Change {
    root: FuncId,
    shape: Shape,
    moved: Option<(FuncId, Option<Sharing>)>,
}

/// The schedules that the automatic scheduler could choose for one pipeline, sizes and device.
pub struct Variants(pub(crate) Draft);

impl Variants {
    /// The cost model's choice for the seed 0, and for any other, that of a model whose constants are astray.
    pub fn by_model(&self, seed: u32) -> Variant {
        let machine = Machine::new(&self.0.graph.target);
        let mut design = self.0.design(if seed == 0 { machine } else { machine.astray(seed) });
        // The model can't tell the two orders apart, and which is faster depends on the tile.
        design.shapes.values_mut().for_each(|shape| shape.steps_inside = shape.prefetches && seed % 2 == 1);
        Variant(design)
    }

    /// The variant as a `schedule { ... }` block.
    pub fn text(&self, variant: &Variant) -> Result<String, Diagnostic> {
        let (schedule, regions) = self.0.realise(&variant.0)?;
        Ok(place(schedule, regions, &self.0.graph.target)?.print())
    }

    /// Each root Func's debug name, which its kernels' names start with, and the changes to it, likeliest first.
    pub fn changes(&self, Variant(design): &Variant) -> Vec<(String, Vec<Change>)> {
        let graph = &self.0.graph;
        let mut search = Search::new(graph, Machine::new(&graph.target), design.places.clone());
        let details: Vec<Vec<Detail>> =
            design.shapes.iter().map(|(&root, shape)| search.details(root, shape)).collect();
        let mut kernels = vec![0; design.places.len()];
        for details in &details {
            let mut funcs: Vec<FuncId> = details.iter().map(Detail::func).collect();
            funcs.dedup();
            funcs
                .into_iter()
                .filter(|func| design.places[func.index()] != Place::Root)
                .for_each(|func| kernels[func.index()] += 1);
        }
        let for_kernel = |((&root, shape), details): ((&FuncId, &Shape), &Vec<Detail>)| {
            let is_fixed = graph.node(root).freedom == Freedom::Fixed;
            let has_tile = details.iter().any(|detail| matches!(detail, Detail::Registers { .. }));
            let mut shapes = graph.neighbours(root, shape, is_fixed || has_tile);
            shapes.extend(has_tile.then(|| Shape { steps_inside: !shape.steps_inside, ..shape.clone() }));
            let has_rounds = details.iter().any(|detail| matches!(detail, Detail::Shared { anchor: Some(_), .. }));
            shapes.extend(has_rounds.then(|| Shape { prefetches: !shape.prefetches, ..shape.clone() }));
            let mut changes: Vec<Change> =
                shapes.into_iter().map(|shape| Change { root, shape, moved: None }).collect();
            let moves = if is_fixed { vec![] } else { search.moves(root, shape, &|func| kernels[func.index()] == 1) };
            changes.extend(moves.into_iter().map(|moved| Change { root, shape: shape.clone(), moved: Some(moved) }));
            let rate = |mut change: Change| {
                let undo = change.moved.map(|moved| search.apply(&mut change.shape, moved));
                let seconds = search.seconds(root, &change.shape);
                undo.into_iter().for_each(|undo| _ = search.apply(&mut change.shape, undo));
                (seconds.is_finite() && (undo.is_none() || undo != change.moved)).then_some((seconds, change))
            };
            let mut rated: Vec<(f32, Change)> = changes.into_iter().filter_map(rate).collect();
            rated.sort_by(|a, b| a.0.total_cmp(&b.0));
            (self.0.schedule.func(root).debug_name().to_owned(), rated.into_iter().map(|rated| rated.1).collect())
        };
        design.shapes.iter().zip(&details).map(for_kernel).collect()
    }

    pub fn changed<'a>(&self, Variant(design): &Variant, changes: impl IntoIterator<Item = &'a Change>) -> Variant {
        let mut search = Search::new(&self.0.graph, Machine::new(&self.0.graph.target), design.places.clone());
        let mut shapes = design.shapes.clone();
        for Change { root, shape, moved } in changes {
            let mut shape = shape.clone();
            moved.iter().for_each(|&moved| _ = search.apply(&mut shape, moved));
            shapes.insert(*root, shape);
        }
        Variant(Design { places: search.places().to_vec(), shapes })
    }
}
