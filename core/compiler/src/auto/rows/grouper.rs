//! Finds the [`Group`]s that a reduction could be in: it, others over the same rows, and a Func that needs them all.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tintype_ir::{FuncId, Nesting, sort};

use super::group::{Across, Along, Export, Group, Pass, is_reduction};
use super::survey::Survey;
use crate::auto::alignment::{Alignment, Alignments};
use crate::auto::graph::{Constraint, Funcs, Graph};
use crate::auto::profile::StageProfile;
use crate::schedule::{Merge, Schedule};

/// These bound the walks, so that the time to schedule grows in step with the pipeline.
const MAX_FUNCS: usize = 48;
const MAX_ROOTS: usize = 6;

/// What a group may take in, besides one reduction and the Funcs that only it needs.
#[derive(Clone, Copy)]
struct Reach {
    other_reductions: bool,
    /// Funcs that something outside it needs too.
    exports: bool,
}

pub struct Grouper<'a> {
    schedule: &'a Schedule,
    graph: &'a Graph,
    survey: Survey,
    nesting: Nesting,
    claimed: FxHashSet<FuncId>,
}

impl<'a> Grouper<'a> {
    pub fn new(schedule: &'a Schedule, graph: &'a Graph) -> Self {
        let nesting = Nesting::of(&schedule.pipeline);
        Self { schedule, graph, survey: Survey::new(graph), nesting, claimed: FxHashSet::default() }
    }

    /// Whether the search may place it, and no row kernel has.
    fn is_available(&self, func: FuncId) -> bool {
        use Constraint::{MustBeRoot, PreferInline, Unconstrained};
        matches!(self.graph.node(func).constraint, Unconstrained | PreferInline | MustBeRoot)
            && self.graph.profile(func).region.iter().all(|range| range.is_bounded())
            && !self.claimed.contains(&func)
    }

    /// Whether a row kernel may take this reduction.
    pub fn may_take(&self, reduction: FuncId) -> bool {
        self.is_available(reduction)
            && self.graph.node(reduction).may_be_stored
            && !self.survey.of(reduction).needs_tiles
    }

    pub fn claim(&mut self, group: &Group) {
        self.claimed.extend(group.funcs());
    }

    /// The group of one reduction, which it stores.
    pub fn alone(&self, reduction: FuncId) -> Group {
        self.group(reduction, reduction, Reach { other_reductions: false, exports: false })
            .expect("a reduction is aligned with itself")
    }

    /// The group of one reduction and the outputs that it reads, if it visits just their points.
    pub fn with_outputs(&self, reduction: FuncId) -> Option<Group> {
        let group = self.group(reduction, reduction, Reach { other_reductions: false, exports: true })?;
        let extents = |pass: &Pass| Vec::from_iter(pass.along.iter().map(|along| along.extent));
        let is_alike = group.exports.iter().all(|export| extents(&export.0) == extents(&group.passes[0]));
        (is_alike && !group.exports.is_empty()).then_some(group)
    }

    /// Ever larger groups with `reduction` in them. All its uses pass through the root of each, but perhaps the last.
    pub fn groups_with(&self, reduction: FuncId) -> Vec<Group> {
        let (graph, mut groups, mut widest) = (self.graph, Vec::<Group>::new(), None::<Group>);
        let readers = |func: FuncId| graph.node(func).readers.iter().map(|&reader| (graph.node(reader).rank, reader));
        let size = |group: &Group| (group.passes.len(), graph.profile(group.root).volume, group.funcs().count());
        let group =
            |root: FuncId, exports: bool| self.group(root, reduction, Reach { other_reductions: true, exports });
        let mut frontier: BTreeSet<(usize, FuncId)> = readers(reduction).collect();
        for _ in 0..MAX_FUNCS {
            let Some((_, func)) = frontier.pop_first() else { break };
            let Some(wide) = self.is_available(func).then(|| group(func, true)).flatten() else {
                continue;
            };
            let is_last = frontier.is_empty();
            frontier.extend(readers(func));
            if !graph.node(func).may_be_stored {
                continue;
            }
            if let Some(plain) = is_last.then(|| group(func, false)).flatten() {
                // An inlined root gains nothing over the Func that it is part of.
                groups.pop_if(|earlier| graph.is_inlined(earlier.root));
                groups.push(plain);
            }
            if widest.as_ref().is_none_or(|widest| size(&wide) > size(widest)) {
                widest = Some(wide);
            }
        }
        groups.drain(..groups.len().saturating_sub(MAX_ROOTS));
        if let Some(widest) = widest.filter(|widest| !widest.exports.is_empty()) {
            groups.retain(|group| group.funcs().all(|func| widest.contains(func)));
            groups.push(widest);
        }
        groups
    }

    /// What needs `func` but the Funcs that are `inside`. `None` if no one copy could serve that.
    fn export(&self, func: FuncId, is_inside: impl Fn(FuncId) -> bool) -> Option<Option<Export>> {
        let node = self.graph.node(func);
        let mut outside = node.readers.iter().copied().filter(|&reader| !is_inside(reader));
        let export = match node.constraint {
            Constraint::MustBeRoot => {
                Some(Export::Output(self.schedule.pipeline.outputs.iter().position(|it| it.func == func)?))
            }
            _ if !node.may_be_stored => None,
            _ => outside.next().map(Export::Reader),
        };
        (outside.next().is_none() && node.readers.iter().any(|&reader| is_inside(reader))).then_some(export)
    }

    /// `root` and the Funcs that it might take in, consumers first, each with how it follows the root.
    fn producers(&self, root: FuncId, reach: Reach) -> Vec<(FuncId, Alignments)> {
        let graph = self.graph;
        let mut pending =
            BTreeMap::from([((graph.node(root).rank, root), Alignment::of_root(graph.extents(root).len()))]);
        let mut found: Vec<(FuncId, Alignments)> = Vec::new();
        while let Some(((_, func), alignments)) = pending.pop_last().filter(|_| found.len() < MAX_FUNCS) {
            let (stages, export) =
                (&graph.profile(func).stages, self.export(func, |it| found.iter().any(|other| other.0 == it)));
            let is_own = func == root || export.is_some_and(|export| export.is_none() || reach.exports);
            // What is loop-invariant stays outside the loop.
            let is_own = is_own && self.nesting.innermost(func) == self.nesting.innermost(root);
            if !(is_own && self.is_available(func) && (stages.len() == 1 || is_reduction(self.schedule, func))) {
                continue;
            }
            for (stage, access) in stages.iter().flat_map(|stage| stage.accesses.iter().map(move |it| (stage, it))) {
                let new = Alignment::follow(access, &alignments, stage);
                Alignment::meet(
                    pending.entry((graph.node(access.callee).rank, access.callee)).or_insert(new.clone()),
                    &new,
                );
            }
            found.push((func, alignments));
        }
        found
    }

    /// The group that ends in `root`, and has the rows of `reduction`.
    fn group(&self, root: FuncId, reduction: FuncId, reach: Reach) -> Option<Group> {
        let (graph, producers) = (self.graph, self.producers(root, reach));
        let map = self.store(root, self.axes(reduction, &producers.iter().find(|it| it.0 == reduction)?.1)?);
        let extents = graph.extents(root);
        let rows = map.across.iter().map(|&(dimension, factor)| (extents[dimension] - 1) / factor + 1).collect();
        let min_tile =
            |&(dimension, factor): &(usize, i64)| if factor == 1 { graph.node(root).min_tile[dimension] } else { 1 };
        let mut group = Group {
            root,
            rows,
            min_tile: map.across.iter().map(min_tile).collect(),
            min_run: map.along.iter().map(|along| graph.node(root).min_tile[along.variable]).product(),
            passes: Vec::new(),
            map,
            exports: Vec::new(),
            inlined: Vec::new(),
            stored_source: None,
            unfused_bytes: 0.0,
        };
        if reach.other_reductions
            && [&group.map.along, &self.along(reduction)].into_iter().any(|it| self.is_too_long(it, &group))
        {
            return None;
        }
        let mut kept = Funcs::new();
        for &(func, ref alignments) in &producers {
            let export = if func == root { Some(None) } else { self.export(func, |reader| kept.contains(&reader)) };
            let Some(export) = export.filter(|export| export.is_none() || reach.exports) else { continue };
            let across = self.across(func, alignments, &group);
            let is_pure = graph.profile(func).stages.len() == 1;
            let is_member = func == reduction || (reach.other_reductions && self.may_take(func));
            let has_the_rows = across.as_ref().is_some_and(|it| {
                it.len() == graph.extents(func).iter().filter(|&&extent| extent > 1).count()
                    && it.iter().all(|it| it.1 == 1)
            });
            if !(is_pure || (is_member && has_the_rows))
                || export.is_some_and(|it| across.is_none() || !self.may_export(it, root))
            {
                continue;
            }
            kept.push(func);
            group.exports.extend(export.zip(across.clone()).map(|(export, across)| (self.store(func, across), export)));
            group.passes.extend(across.filter(|_| !is_pure).map(|across| Pass {
                chunk_runs: None,
                func,
                across,
                along: self.along(func),
            }));
        }
        group.passes.reverse();
        (kept.first() == Some(&root) && kept.contains(&reduction)).then(|| self.with_pure_funcs(group, &kept))
    }

    /// Whether the rows are so few and long that one core for each is sure to take twice as long over a pass as the whole
    /// device would in two kernels. Such a group is not worth pricing, nor is any that holds it.
    fn is_too_long(&self, along: &[Along], group: &Group) -> bool {
        let (speed, rows) = (&self.graph.target.speed, group.rows.iter().map(|&rows| rows as f32).product::<f32>());
        let bytes = 4.0 * along.iter().map(|along| along.extent as f32).product::<f32>();
        let spread = rows * bytes / speed.peak_rates().bytes_per_second as f32 + 2.0 * speed.dispatch_seconds;
        bytes * speed.cached_byte_cycles * speed.seconds_per_cycle > 2.0 * spread
    }

    /// What lies between the reductions and the root is inlined. What feeds them is too, if each point is used once.
    fn with_pure_funcs(&self, mut group: Group, kept: &[FuncId]) -> Group {
        let (graph, mut inside) = (self.graph, Funcs::from_iter(group.reductions()));
        for &func in kept.iter().rev().filter(|&&func| graph.profile(func).stages.len() == 1) {
            inside.extend(graph.profile(func).callees.iter().any(|callee| inside.contains(callee)).then_some(func));
        }
        for &func in kept[1..].iter().filter(|&&func| graph.profile(func).stages.len() == 1) {
            let (node, profile) = (graph.node(func), graph.profile(func));
            let export = group.exports.iter().find(|export| export.0.func == func).map(|export| export.1);
            // A product's epilogue is better off in the product's kernel, and an output's kernel may have more to fuse.
            let is_stored = |&it: &FuncId| graph.node(it).constraint != Constraint::Unconstrained;
            let may_move = !node.has_long_loop
                && export.is_none_or(|it| matches!(it, Export::Output(_)) && node.producers.iter().all(is_stored));
            let is_own = node.may_be_stored && may_move && node.readers.iter().all(|reader| inside.contains(reader));
            let prefers_tiles = self.survey.of(func).prefers_tiles();
            if inside.contains(&func) || (is_own && self.is_read_pointwise(func) && !prefers_tiles) {
                inside.push(func);
                group.inlined.push(func);
            } else if is_own && export.is_none() && (prefers_tiles || !graph.is_inlined(func)) {
                group.stored_source =
                    group.stored_source.or(Some(func).filter(|_| prefers_tiles && self.is_read_pointwise(func)));
                group.unfused_bytes += profile.volume * profile.point_bytes;
            }
        }
        group.exports.retain(|export| inside.contains(&export.0.func));
        group
    }

    /// Whether the reader can wait for the kernel of `root`. To be safe, it must lead to no row kernel at all.
    fn may_export(&self, export: Export, root: FuncId) -> bool {
        let Export::Reader(reader) = export else { return true };
        let (mut found, mut next) = (vec![reader], 0);
        while let Some(&func) = found.get(next).filter(|_| found.len() < MAX_FUNCS) {
            let new = Funcs::from_iter(self.graph.node(func).readers.iter().copied().filter(|it| !found.contains(it)));
            found.extend(new);
            next += 1;
        }
        // The graph doesn't show where an iteration's state leads.
        let pipeline = &self.schedule.pipeline;
        let is_state =
            |func: FuncId| pipeline.outputs[pipeline.declared_outputs().len()..].iter().any(|it| it.func == func);
        let is_free = |func: &FuncId| *func != root && !self.claimed.contains(func) && !is_state(*func);
        next == found.len() && found.iter().all(is_free) && !self.graph.node(reader).has_derived_funcs
    }

    /// The root's dimensions that tell the results of a reduction apart, the one with the shortest stride first.
    fn axes(&self, reduction: FuncId, alignments: &Alignments) -> Option<Across> {
        let (region, strides) = (&self.graph.profile(reduction).region, self.strides(reduction));
        let mut dimensions = Vec::from_iter((0..region.len()).filter(|&dimension| region[dimension].extent() > 1));
        sort::by(&mut dimensions, |&a, &b| strides[a].total_cmp(&strides[b]));
        let mut axes = Across::new();
        for alignment in dimensions.into_iter().map(|dimension| alignments[dimension]) {
            let alignment = alignment.filter(|it| axes.iter().all(|axis| axis.0 != it.root_dimension))?;
            axes.push((alignment.root_dimension, alignment.root_points()?));
        }
        Some(axes)
    }

    /// Where `func` has the group's rows, if it has just those.
    fn across(&self, func: FuncId, alignments: &Alignments, group: &Group) -> Option<Across> {
        let [own, roots] = [func, group.root].map(|it| &self.graph.profile(it).region);
        let find = |(&(root_dimension, root_points), &rows): (&(usize, i64), &i64)| {
            let dimension =
                alignments.iter().position(|it| it.is_some_and(|it| it.root_dimension == root_dimension))?;
            let (points, range) = (alignments[dimension]?.points(root_points)?, own[dimension]);
            let starts_alike = range.lo * root_points == roots[root_dimension].lo * points && range.lo % points == 0;
            (starts_alike && (range.extent() - 1) / points + 1 == rows).then_some((dimension, points))
        };
        group.map.across.iter().zip(&group.rows).map(find).collect()
    }

    /// The pass that stores `func`.
    fn store(&self, func: FuncId, across: Across) -> Pass {
        let along = self.graph.node(func).layout.iter().map(|stored| {
            let points = across.iter().find(|it| it.0 == stored.dimension).map(|it| it.1);
            Along { variable: stored.dimension, extent: points.unwrap_or(stored.extent) }
        });
        Pass { func, along: along.filter(|along| along.extent > 1).collect(), across, chunk_runs: None }
    }

    fn strides(&self, reduction: FuncId) -> SmallVec<[f32; 4]> {
        let (dimensions, update) =
            (self.graph.profile(reduction).region.len(), &self.graph.profile(reduction).stages[1]);
        self.survey.operand(update, dimensions + update.loops.len()).strides
    }

    /// A reduction's `for` loops. Those of a search keep their order, which decides ties.
    fn along(&self, func: FuncId) -> SmallVec<[Along; 4]> {
        let (profile, strides) = (self.graph.profile(func), self.strides(func));
        let loops = (profile.region.len()..).zip(&profile.stages[1].loops);
        let mut along = SmallVec::<[Along; 4]>::from_iter(
            loops.map(|(variable, range)| Along { variable, extent: range.extent() }),
        );
        if let Some(Merge::Fold(_)) = self.schedule.merge_of(func, 1) {
            sort::by(&mut along, |a: &Along, b: &Along| strides[a.variable].total_cmp(&strides[b.variable]));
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
