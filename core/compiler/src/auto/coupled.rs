//! Coupled fields: several Funcs that each step of an iteration takes from the last, as in a wave or in a reaction.
//!
//! A kernel stores one Func, so each field's kernel would repeat the others' steps. Paired into a tuple at each step,
//! the fields make a plain chain, which the search can cut wherever it likes. Siblings that serve the same readers, such
//! as the moments of a window, are paired too, since they often share their loads.

use tintype_ir::bounds::Regions;
use tintype_ir::{DirectiveKind, FuncId, FuncRef};

use super::choices::Location;
use super::graph::{Constraint, Funcs, Graph};
use crate::schedule::{Schedule, have_same_needs};

const MAX_FIELDS: usize = 5;
/// A Func with more consumers is a coefficient that every step reads, and no part of the state.
const MAX_CONSUMERS: usize = 5;

/// `schedule` with the state of each step paired, and its regions. `None` if there is nothing to pair. `locations`
/// are the best without pairs.
pub fn pair_fields(
    schedule: &Schedule,
    regions: &Regions,
    graph: &Graph,
    locations: &[Location],
) -> Option<(Schedule, Regions)> {
    let states = Some(states(graph)).filter(|states| states.len() >= 2).unwrap_or_else(|| siblings(graph, locations));
    let is_stored = |field: &FuncId| locations[field.index()] == Location::Root;
    if !states.iter().flatten().any(is_stored) {
        return None;
    }
    let mut paired = schedule.clone();
    // Latest first, so that a field that lasts for two steps passes through the pairs of both.
    for fields in states.iter().rev() {
        let (&last, earlier) = fields.split_last()?;
        let pair = |pair, &field| paired.emit(pair, DirectiveKind::PairWith { other: FuncRef::Defined(field) }).ok();
        earlier.iter().rev().try_fold(last, pair)?;
    }
    let after = paired.infer_regions().ok()?;
    have_same_needs(regions, &after, states.into_iter().flatten()).then_some((paired, after))
}

/// The sets of alike Funcs that are live together, at the places in the realization order where those are fewest.
fn states(graph: &Graph) -> Vec<Funcs> {
    let is_placed =
        |&&func: &&FuncId| graph.node(func).constraint != Constraint::NotComputed && !graph.is_inlined(func);
    let (mut live, mut cuts) = (Vec::new(), Vec::<(usize, Funcs)>::new());
    for &func in graph.order.iter().filter(is_placed) {
        let node = graph.node(func);
        live.extend(
            (node.constraint == Constraint::Unconstrained && node.consumers.len() <= MAX_CONSUMERS).then_some(func),
        );
        live.retain(|&field| graph.node(field).consumers.iter().any(|&reader| graph.node(reader).rank > node.rank));
        let alike = live.iter().copied().filter(|&field| are_alike(graph, field, func));
        cuts.push((node.rank, alike.take(MAX_FIELDS + 1).collect()));
    }
    let (last_stencils, mut states) = (last_stencils(graph), Vec::<Funcs>::new());
    for [(_, before), (rank, fields), (_, after)] in cuts.array_windows() {
        // A stencil over a field that only passes through would widen the footprints of the others.
        let is_in_the_way = |field: &FuncId| {
            last_stencils[field.index()] > Some(*rank) && states.last().is_some_and(|state| state.contains(field))
        };
        if (2..=before.len().min(after.len()).min(MAX_FIELDS)).contains(&fields.len())
            && !fields.iter().any(is_in_the_way)
        {
            states.push(fields.clone());
        }
    }
    states
}

/// The sets of Funcs with one region and the same consumers, of which none is inlined.
fn siblings(graph: &Graph, locations: &[Location]) -> Vec<Funcs> {
    let mut sets = Vec::<Funcs>::new();
    for &func in &graph.order {
        let (node, profile) = (graph.node(func), graph.profile(func));
        if node.constraint != Constraint::Unconstrained
            || node.has_long_loop
            || locations[func.index()] == Location::Inline
        {
            continue;
        }
        let is_own = |set: &&mut Funcs| {
            set.len() < MAX_FIELDS
                && graph.node(set[0]).consumers == node.consumers
                && graph.profile(set[0]).region == profile.region
        };
        match sets.iter_mut().rev().take(MAX_CONSUMERS).find(is_own) {
            Some(set) => set.push(func),
            None => sets.push(Funcs::from_slice(&[func])),
        }
    }
    sets.retain(|set| set.len() > 1);
    sets
}

/// By Func: the rank of the last that reads it at an offset, directly or through inlined Funcs.
fn last_stencils(graph: &Graph) -> Vec<Option<usize>> {
    let mut ranks = vec![None; graph.nodes.len()];
    for &func in graph.order.iter().rev() {
        for access in graph.profile(func).stages.iter().flat_map(|stage| &stage.accesses) {
            let own = access.offsets.iter().any(|&offsets| offsets != [0, 0]).then(|| graph.node(func).rank);
            let inherited = ranks[func.index()].filter(|_| graph.is_inlined(func));
            ranks[access.callee.index()] = ranks[access.callee.index()].max(own).max(inherited);
        }
    }
    ranks
}

/// Whether two Funcs have the same extents but for margins.
fn are_alike(graph: &Graph, a: FuncId, b: FuncId) -> bool {
    let [a, b] = [a, b].map(|func| graph.extents(func));
    a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| 4 * (a - b).abs() <= *a.max(b))
}
