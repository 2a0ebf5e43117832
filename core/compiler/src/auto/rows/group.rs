//! Finds the Funcs that one row kernel could compute: reductions over the same rows, and a reader of them all.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tintype_ir::FuncId;

use crate::auto::access::{Access, Index};
use crate::auto::choices::Sizes;
use crate::auto::graph::{Constraint, Funcs, Graph};
use crate::auto::profile::StageProfile;
use crate::auto::shapes::MAX_CHANNELS;
use crate::schedule::{Merge, Schedule};

/// Bounds the walks, so that the time to schedule grows in step with the pipeline.
const MAX_FUNCS: usize = 48;
const MAX_ROOTS: usize = 6;

/// A variable of a stage that runs along a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    /// Among the stage's variables: its Func's, then its `for` names.
    pub variable: usize,
    pub extent: i64,
}

/// One trip along the rows: a reduction's update, or the stage that stores the kernel's results.
#[derive(Clone, Debug)]
pub struct Pass {
    pub func: FuncId,
    /// For each of the group's axes: the dimension, and how many of its points belong to one row.
    pub across: SmallVec<[(usize, i64); 4]>,
    /// The one with the shortest stride in memory first.
    pub along: SmallVec<[Along; 4]>,
}

#[derive(Clone, Debug)]
pub struct Group {
    /// The Func that is stored. It may be one of the reductions.
    pub root: FuncId,
    /// The number of rows along each axis. The first has the shortest stride in memory.
    pub rows: Sizes,
    /// The least tile along each axis, and the least run along a row, that store whole words.
    pub min_tile: Sizes,
    pub min_run: i64,
    /// The reductions, producers first.
    pub passes: Vec<Pass>,
    pub map: Pass,
    /// Pure Funcs that nothing else reads.
    pub inlined: Vec<FuncId>,
    /// A producer that keeps a kernel of its own, whose tiles suit its stencils better than rows do.
    pub stored_source: Option<FuncId>,
}

impl Group {
    pub fn reductions(&self) -> impl Iterator<Item = FuncId> {
        self.passes.iter().map(|pass| pass.func)
    }

    pub fn contains(&self, func: FuncId) -> bool {
        self.root == func || self.inlined.contains(&func) || self.reductions().any(|other| other == func)
    }

    pub fn funcs_mut(&mut self) -> impl Iterator<Item = &mut FuncId> {
        self.passes.iter_mut().chain([&mut self.map]).map(|pass| &mut pass.func).chain([&mut self.root])
    }
}

/// Whether `func` is a definition, a reduction into each point, and perhaps steps that finish each result.
pub fn is_reduction(schedule: &Schedule, func: FuncId) -> bool {
    let (stages, nests) = (&schedule.func(func).stages, &schedule.of(func).nests);
    stages.len() >= 2
        && stages[2..].iter().all(|stage| stage.loops.is_empty())
        && (2..=i32::MAX.into()).contains(&schedule.steps(&stages[1].loops))
        && nests[1].carried_loops().len() == stages[1].loops.len()
        && schedule.merge_of(func, 1).is_some()
}

/// How a dimension follows one of the root's: point `r` of that needs only those from `scale * r` to `scale * (r + 1)`.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Alignment {
    root_dimension: usize,
    scale: f64,
}

/// By dimension.
type Alignments = SmallVec<[Option<Alignment>; 4]>;

pub struct Grouper<'a> {
    schedule: &'a Schedule,
    graph: &'a Graph,
    claimed: FxHashSet<FuncId>,
    /// By Func: how far apart in memory its neighbours along each dimension start, and the bytes that they lie in.
    strides: Vec<(SmallVec<[f32; 4]>, f32)>,
    /// By Func: it applies a stencil to a Func that the search may fuse with it, or it is a product of matrices.
    has_stencil: Vec<bool>,
    /// By Func: it needs a Func with updates that can't be stored.
    has_inner_loop: Vec<bool>,
}

impl<'a> Grouper<'a> {
    pub fn new(schedule: &'a Schedule, graph: &'a Graph) -> Self {
        let (strides, has_stencil) = (vec![Default::default(); graph.nodes.len()], vec![false; graph.nodes.len()]);
        let mut this = Self {
            schedule,
            graph,
            claimed: FxHashSet::default(),
            strides,
            has_inner_loop: has_stencil.clone(),
            has_stencil,
        };
        for &func in &graph.order {
            let (profile, node) = (graph.profile(func), graph.node(func));
            let is_open = |callee: FuncId| graph.node(callee).constraint == Constraint::Unconstrained;
            let is_stencil = |Access { callee, taps, .. }: &Access| {
                let has_producers = is_open(*callee)
                    || graph.is_inlined(*callee) && graph.node(*callee).producers.iter().any(|&it| is_open(it));
                *taps > 1.0 && has_producers || graph.is_inlined(*callee) && this.has_stencil[callee.index()]
            };
            this.has_stencil[func.index()] = profile.stages.iter().flat_map(|stage| &stage.accesses).any(is_stencil);
            this.has_stencil[func.index()] |=
                profile.stages.iter().any(|stage| is_contraction(graph, profile.volume, stage));
            let has_loop = |&callee: &FuncId| {
                !graph.node(callee).may_be_stored
                    && (schedule.func(callee).has_updates() || this.has_inner_loop[callee.index()])
            };
            this.has_inner_loop[func.index()] = profile.callees.iter().any(has_loop);
            let (mut own, mut stride) = (SmallVec::from_elem(0.0, profile.region.len()), profile.point_bytes);
            for along in &node.layout {
                (own[along.dimension], stride) = (stride, stride * along.extent as f32);
            }
            this.strides[func.index()] = match &profile.stages[..] {
                [only] if graph.is_inlined(func) || !node.may_be_stored => this.operand_strides(only, own.len()),
                _ => (own, stride),
            };
        }
        this
    }

    /// The strides of a stage's `variables` in its largest operand. One that doesn't move there has an infinite stride.
    fn operand_strides(&self, stage: &StageProfile, variables: usize) -> (SmallVec<[f32; 4]>, f32) {
        let mut strides = SmallVec::from_elem(f32::INFINITY, variables);
        let operand = |access: &Access| &self.strides[access.callee.index()];
        let Some(access) = stage.accesses.iter().max_by(|a, b| operand(a).1.total_cmp(&operand(b).1)) else {
            return (strides, 0.0);
        };
        for (index, &stride) in access.indices.iter().zip(&operand(access).0) {
            for &(variable, factor) in &index.terms {
                strides[variable] = f32::min(strides[variable], stride * factor.abs() as f32 / index.divisor as f32);
            }
            // Behind an index that isn't affine, the loops are taken to be in the order of memory.
            let moved = (0..variables)
                .rev()
                .filter(|&it| index.unknown.is_some_and(|unknown| unknown.depends_on >> it.min(31) & 1 == 1));
            moved.for_each(|variable| strides[variable] = f32::min(strides[variable], stride));
        }
        (strides, operand(access).1)
    }

    /// Whether the search may place it, and no row kernel has.
    pub fn is_available(&self, func: FuncId) -> bool {
        use Constraint::{MustBeRoot, PreferInline, Unconstrained};
        let node = self.graph.node(func);
        matches!(node.constraint, Unconstrained | PreferInline | MustBeRoot)
            && self.graph.profile(func).region.iter().all(|range| range.is_bounded())
            && !self.claimed.contains(&func)
    }

    /// Whether a row kernel may be made for this reduction. One that must compute long reductions in each of its steps
    /// is left to the search, which gives those a tile of registers.
    pub fn may_lead(&self, reduction: FuncId) -> bool {
        self.is_available(reduction)
            && self.graph.node(reduction).may_be_stored
            && !self.has_inner_loop[reduction.index()]
    }

    pub fn claim(&mut self, group: &Group) {
        self.claimed.extend(group.reductions().chain([group.root]).chain(group.inlined.iter().copied()));
    }

    /// The group of one reduction, which it stores.
    pub fn alone(&self, reduction: FuncId) -> Group {
        self.group(reduction, reduction, false).expect("a reduction is aligned with itself")
    }

    /// The groups that hold `reduction` and end in a Func through which all its uses pass.
    pub fn groups_with(&self, reduction: FuncId) -> Vec<Group> {
        let (graph, mut groups) = (self.graph, Vec::new());
        let readers = |func: FuncId| graph.node(func).readers.iter().map(|&reader| (graph.node(reader).rank, reader));
        let (mut frontier, mut last): (BTreeSet<(usize, FuncId)>, _) = (readers(reduction).collect(), reduction);
        for _ in 0..MAX_FUNCS {
            let is_stored = graph.node(last).constraint == Constraint::MustBeRoot;
            let Some((_, func)) = frontier.pop_first().filter(|next| !is_stored && self.is_available(next.1)) else {
                break;
            };
            if frontier.is_empty() && graph.node(func).may_be_stored {
                let Some(group) = self.group(func, reduction, true) else { break };
                // An inlined root gains nothing over the Func that it is part of.
                groups.pop_if(|earlier: &mut Group| graph.is_inlined(earlier.root));
                groups.push(group);
            }
            frontier.extend(readers(func));
            last = func;
        }
        groups.drain(..groups.len().saturating_sub(MAX_ROOTS));
        groups
    }

    /// The Funcs that only `root` needs, consumers first, each with how it follows the root.
    fn exclusive_producers(&self, root: FuncId) -> Vec<(FuncId, Alignments)> {
        let graph = self.graph;
        let own = (0..graph.profile(root).region.len()).map(|it| Some(Alignment { root_dimension: it, scale: 1.0 }));
        let mut pending = BTreeMap::from([((graph.node(root).rank, root), own.collect::<Alignments>())]);
        let mut found: Vec<(FuncId, Alignments)> = Vec::new();
        while let Some(((_, func), alignments)) = pending.pop_last().filter(|_| found.len() < MAX_FUNCS) {
            let (node, stages) = (graph.node(func), &graph.profile(func).stages);
            let is_exclusive = node.constraint != Constraint::MustBeRoot
                && node.readers.iter().all(|reader| found.iter().any(|other| other.0 == *reader));
            let is_simple = stages.len() == 1 || is_reduction(self.schedule, func);
            if !(self.is_available(func) && is_simple && (is_exclusive || func == root)) {
                continue;
            }
            for (stage, access) in stages.iter().flat_map(|stage| stage.accesses.iter().map(move |it| (stage, it))) {
                let follow = |(index, &offsets)| align(index, offsets, &alignments, stage);
                let new: Alignments = access.indices.iter().zip(&access.offsets).map(follow).collect();
                let old = pending.entry((graph.node(access.callee).rank, access.callee)).or_insert(new.clone());
                old.iter_mut()
                    .zip(new)
                    .for_each(|(old, new)| *old = old.filter(|&old| new.is_some_and(|new| is_same(old, new))));
            }
            found.push((func, alignments));
        }
        found
    }

    /// The group that ends in `root`, with the rows of `reduction`. It has the others over those rows if `with_others`.
    fn group(&self, root: FuncId, reduction: FuncId, with_others: bool) -> Option<Group> {
        let (graph, producers) = (self.graph, self.exclusive_producers(root));
        let mut axes = self.row_axes(reduction, &producers.iter().find(|it| it.0 == reduction)?.1)?;
        let (strides, _) = self.operand_strides(&graph.profile(reduction).stages[1], self.variables(reduction));
        axes.sort_by(|a, b| strides[a.0].total_cmp(&strides[b.0]));
        let as_pass = |func: FuncId, alignments: &Alignments| {
            let own = self.row_axes(func, alignments).filter(|own| own.len() == axes.len())?;
            let find = |&(_, across): &(usize, (usize, i64))| Some((own.iter().find(|it| it.1 == across)?.0, 1));
            Some(Pass { func, across: axes.iter().map(find).collect::<Option<_>>()?, along: self.along(func) })
        };

        // Consumers first: a Func stays if all its readers do.
        let (mut kept, mut passes, mut stored_source) = (Funcs::new(), Vec::new(), None);
        for (func, alignments) in &producers {
            let (func, readers) = (*func, &graph.node(*func).readers);
            if func != root && !readers.iter().all(|reader| kept.contains(reader)) {
                continue;
            }
            if graph.profile(func).stages.len() > 1 {
                let pass =
                    as_pass(func, alignments).filter(|_| func == reduction || (with_others && self.may_lead(func)));
                kept.extend(pass.is_some().then_some(func));
                passes.extend(pass);
            } else {
                kept.push(func);
            }
        }
        passes.reverse();
        if kept.first() != Some(&root) || !kept.contains(&reduction) {
            return None;
        }
        // What lies between the reductions and the root must be inlined. What feeds them is, if each point is used once.
        let mut between = Funcs::new();
        for &func in kept.iter().rev() {
            let reads_one = graph.profile(func).callees.iter().any(|callee| between.contains(callee));
            between.extend((reads_one || graph.profile(func).stages.len() > 1).then_some(func));
        }
        let mut inlined: Vec<FuncId> = Vec::new();
        for &func in kept[1..].iter().filter(|&&func| graph.profile(func).stages.len() == 1) {
            let is_inside = |reader: &FuncId| between.contains(reader) || inlined.contains(reader);
            if between.contains(&func) {
                inlined.push(func);
            } else if graph.node(func).may_be_stored
                && graph.node(func).readers.iter().all(is_inside)
                && self.is_read_pointwise(func)
            {
                match self.has_stencil[func.index()] {
                    false => inlined.push(func),
                    true => stored_source = stored_source.or(Some(func)),
                }
            }
        }

        let (node, extents) = (graph.node(root), graph.extents(root));
        let across: SmallVec<[(usize, i64); 4]> = axes.iter().map(|axis| axis.1).collect();
        let along = node.layout.iter().map(|stored| {
            let factor = across.iter().find(|it| it.0 == stored.dimension).map(|it| it.1);
            Along { variable: stored.dimension, extent: factor.unwrap_or(stored.extent) }
        });
        let map = Pass { func: root, along: along.filter(|along| along.extent > 1).collect(), across };
        Some(Group {
            root,
            rows: map.across.iter().map(|&(dimension, factor)| (extents[dimension] - 1) / factor + 1).collect(),
            min_tile: map
                .across
                .iter()
                .map(|&(dimension, factor)| if factor == 1 { node.min_tile[dimension] } else { 1 })
                .collect(),
            min_run: map.along.iter().map(|along| node.min_tile[along.variable]).product(),
            passes,
            map,
            inlined,
            stored_source,
        })
    }

    /// For each dimension of a reduction that has several points: the root's, and how many of its points share one.
    fn row_axes(&self, func: FuncId, alignments: &Alignments) -> Option<Vec<(usize, (usize, i64))>> {
        let extents = self.graph.extents(func);
        let mut axes: Vec<(usize, (usize, i64))> = Vec::new();
        for dimension in (0..extents.len()).filter(|&dimension| extents[dimension] > 1) {
            let Alignment { root_dimension, scale } = alignments[dimension]?;
            let factor = scale.recip().round();
            let starts_at_zero = self.graph.profile(func).region[dimension].lo == 0;
            if (factor * scale - 1.0).abs() > 1e-9
                || factor > 1.0 && !starts_at_zero
                || axes.iter().any(|axis| axis.1.0 == root_dimension)
            {
                return None;
            }
            axes.push((dimension, (root_dimension, factor as i64)));
        }
        Some(axes)
    }

    fn variables(&self, reduction: FuncId) -> usize {
        let profile = self.graph.profile(reduction);
        profile.region.len() + profile.stages[1].loops.len()
    }

    /// A reduction's `for` loops. Those of a search keep their order, which decides ties.
    fn along(&self, func: FuncId) -> SmallVec<[Along; 4]> {
        let (dimensions, update) = (self.graph.profile(func).region.len(), &self.graph.profile(func).stages[1]);
        let mut along: SmallVec<[Along; 4]> = (dimensions..)
            .zip(&update.loops)
            .map(|(variable, range)| Along { variable, extent: range.extent() })
            .collect();
        if let Some(Merge::Fold(_)) = self.schedule.merge_of(func, 1) {
            let (strides, _) = self.operand_strides(update, self.variables(func));
            along.sort_by(|a, b| strides[a.variable].total_cmp(&strides[b.variable]));
        }
        along
    }

    /// Whether no stage reads a point of `func` much more than once.
    fn is_read_pointwise(&self, func: FuncId) -> bool {
        let graph = self.graph;
        graph.node(func).readers.iter().map(|&reader| graph.profile(reader)).all(|reader| {
            let reads = |stage: &StageProfile| {
                let accesses = stage.accesses.iter().filter(|access| access.callee == func);
                accesses.map(|access| access.taps * access.repeats).sum::<f32>() * stage.steps() * reader.volume
            };
            reader.stages.iter().all(|stage| reads(stage) <= 1.5 * graph.profile(func).volume)
        })
    }
}

/// Whether each of a stage's `points` sums a run of values from operands that many other points read too.
fn is_contraction(graph: &Graph, points: f32, stage: &StageProfile) -> bool {
    let mut runs = stage.accesses.iter().filter(|access| access.taps > MAX_CHANNELS as f32).peekable();
    runs.peek().is_some() && runs.all(|access| graph.profile(access.callee).volume < points)
}

fn is_same(a: Alignment, b: Alignment) -> bool {
    a.root_dimension == b.root_dimension && (a.scale / b.scale - 1.0).abs() < 1e-9
}

/// How an index follows the root, given how the dimensions of its stage do. It may be `factor * v + k`, with `k` from 0
/// to below `factor`, and then be divided.
fn align(index: &Index, offsets: [i32; 2], dimensions: &Alignments, stage: &StageProfile) -> Option<Alignment> {
    let (mut main, mut rest) = (None, offsets.map(i64::from));
    for &(variable, factor) in &index.terms {
        match variable.checked_sub(dimensions.len()).map(|each| stage.loops[each] * i64::from(factor)) {
            Some(range) => rest = [rest[0] + range.lo, rest[1] + range.hi],
            None if main.is_none() => main = Some((dimensions[variable]?, factor)),
            None => return None,
        }
    }
    let (own, factor) =
        main.filter(|&(_, factor)| index.unknown.is_none() && rest[0] >= 0 && rest[1] < i64::from(factor))?;
    Some(Alignment { scale: own.scale * f64::from(factor) / f64::from(index.divisor), ..own })
}
