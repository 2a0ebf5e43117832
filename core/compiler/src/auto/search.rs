//! Greedy fusion, with hill climbing over each kernel's shape, guided by the cost model.
//!
//! A forward pass grows the best fusion group that ends in each Func, from the producers that only that group reads.
//! This gives the marginal cost of storing each Func, and so what fusing it would save. A backward pass then takes
//! those groups where they are needed, and stores or inlines each Func that several groups read.

use std::collections::{BTreeMap, BTreeSet};

use tintype_ir::FuncId;

use super::choices::{Choices, KernelShape, Location, SharedTile};
use super::cost_model::CostModel;
use super::features::{FeatureExtractor, FuncMapping};
use super::graph::{Constraint, Funcs, Graph};

/// A change must cut the time to this share, so that ties go to the simpler and earlier choice.
pub const MIN_GAIN: f32 = 0.995;
/// The penalty for a buffer that the device can't bind.
const UNBINDABLE_SECONDS: f32 = 1e3;
/// Buffers of this size or less incur no penalty for their memory.
const SMALL_BYTES: f32 = 1e6;
const WIDE: SharedTile = SharedTile { per_iteration: false, width: 4, is_transposed: false };
const PER_ITERATION: SharedTile = SharedTile { per_iteration: true, ..WIDE };
const SHARED_TILES: [SharedTile; 4] =
    [WIDE, SharedTile { width: 1, ..WIDE }, PER_ITERATION, SharedTile { width: 1, ..PER_ITERATION }];
const TRANSPOSED: [SharedTile; 2] =
    [SharedTile { is_transposed: true, ..WIDE }, SharedTile { is_transposed: true, ..PER_ITERATION }];

/// Puts a Func, or a staged copy of its buffer, in workgroup memory; or with `None`, takes it out.
pub type Move = (FuncId, Option<SharedTile>);

type Members = Vec<(FuncId, Location)>;

#[derive(Clone)]
struct FusionGroup {
    root: FuncId,
    shape: KernelShape,
    seconds: f32,
    /// The unconstrained Funcs that are fused into it, with their locations.
    members: Members,
}

pub struct Search<'a> {
    graph: &'a Graph,
    model: CostModel,
    extractor: FeatureExtractor<'a>,
    locations: Vec<Location>,
    /// By Func: the best group that ends in it, and that group's time less the marginal costs of its members.
    best: Vec<Option<FusionGroup>>,
    marginal_seconds: Vec<f32>,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, model: CostModel, locations: Vec<Location>) -> Self {
        let (best, marginal_seconds) = (vec![None; locations.len()], vec![0.0; locations.len()]);
        Self { graph, model, extractor: FeatureExtractor::new(graph), locations, best, marginal_seconds }
    }

    /// `fixed` has the shapes of the kernels whose loops are fixed.
    pub fn run(mut self, fixed: &BTreeMap<FuncId, KernelShape>) -> Choices {
        let graph = self.graph;
        let has_kernel =
            |&&func: &&FuncId| graph.node(func).constraint != Constraint::NotComputed && !graph.is_inlined(func);
        for &root in graph.order.iter().filter(has_kernel) {
            let group = self.grow(root, fixed.get(&root));
            let saved: f32 = group.members.iter().map(|member| self.marginal_seconds[member.0.index()]).sum();
            self.marginal_seconds[root.index()] = group.seconds.min(UNBINDABLE_SECONDS) - saved.min(group.seconds);
            group.members.iter().for_each(|member| self.locations[member.0.index()] = Location::Root);
            self.best[root.index()] = Some(group);
        }

        let mut groups: BTreeMap<FuncId, FusionGroup> = BTreeMap::new();
        // By Func: the roots of the kernels that compute it.
        let mut hosts: Vec<Funcs> = vec![Funcs::new(); self.locations.len()];
        for &func in graph.order.iter().rev().filter(has_kernel) {
            if !hosts[func.index()].is_empty() {
                continue;
            }
            let mut roots = hosts_of(graph, &hosts, func);
            let mut readers: Vec<FusionGroup> = roots.iter().map(|root| groups[root].clone()).collect();
            let fused = (graph.node(func).constraint == Constraint::Unconstrained)
                .then(|| self.fuse(func, &mut readers))
                .flatten();
            let fused = fused.unwrap_or_else(|| {
                let own = self.best[func.index()].clone().expect("every Func has grown a kernel");
                own.members.iter().for_each(|&(member, location)| self.locations[member.index()] = location);
                (roots, readers) = (Funcs::from_slice(&[func]), vec![own]);
                readers[0].members.iter().map(|member| member.0).chain([func]).collect()
            });
            fused.into_iter().for_each(|member| hosts[member.index()].clone_from(&roots));
            groups.extend(readers.into_iter().map(|group| (group.root, group)));
        }
        for group in groups.values_mut().filter(|group| graph.node(group.root).constraint != Constraint::FixedLoops) {
            let root = group.root;
            self.refine_storage(group, &|func| hosts_of(graph, &hosts, func)[..] == [root]);
        }
        Choices {
            locations: self.locations,
            shapes: groups.into_iter().map(|(root, group)| (root, group.shape)).collect(),
        }
    }

    pub fn seconds(&mut self, root: FuncId, shape: &KernelShape) -> f32 {
        self.extractor
            .extract(root, shape, &self.locations)
            .map_or(f32::INFINITY, |features| self.model.seconds(&features))
    }

    /// The least time of a kernel for `root` that inlines these Funcs, and stages buffers if it `may_stage`.
    pub fn kernel_seconds(&mut self, root: FuncId, inlined: &[FuncId], may_stage: bool) -> f32 {
        let inline = |&func: &FuncId| (func, std::mem::replace(&mut self.locations[func.index()], Location::Inline));
        let members: Members = inlined.iter().map(inline).collect();
        let mut group = FusionGroup { root, shape: self.graph.shape(root, [1, 1], 32), seconds: 0.0, members };
        self.reevaluate(&mut group);
        self.climb(&mut group);
        if may_stage {
            self.refine_storage(&mut group, &|func| inlined.contains(&func));
        }
        group.members.iter().for_each(|&(func, before)| self.locations[func.index()] = before);
        group.seconds
    }

    pub fn mappings(&mut self, root: FuncId, shape: &KernelShape) -> Vec<FuncMapping> {
        self.extractor.mappings = Some(Vec::new());
        self.seconds(root, shape);
        self.extractor.mappings.take().unwrap_or_default()
    }

    fn has_loops(&self, group: &FusionGroup) -> bool {
        let loops = |func: FuncId| self.graph.node(func).has_long_loop;
        loops(group.root) || group.members.iter().any(|member| loops(member.0))
    }

    /// Gives `group` the best of `shapes`, if that is an improvement.
    fn choose(&mut self, group: &mut FusionGroup, shapes: impl IntoIterator<Item = KernelShape>) -> bool {
        let before = group.seconds;
        for shape in shapes {
            let seconds = self.seconds(group.root, &shape);
            if seconds < group.seconds * MIN_GAIN {
                (group.shape, group.seconds) = (shape, seconds);
            }
        }
        group.seconds < before
    }

    /// Hill climbing over the group's shape.
    fn climb(&mut self, group: &mut FusionGroup) {
        let is_fixed = self.graph.node(group.root).constraint == Constraint::FixedLoops;
        while !is_fixed && self.choose(group, self.graph.neighbours(group.root, &group.shape, self.has_loops(group))) {}
    }

    /// Costs the group again, and tries a few dissimilar shapes to escape a local minimum.
    fn reevaluate(&mut self, group: &mut FusionGroup) {
        group.seconds = self.seconds(group.root, &group.shape);
        if self.graph.node(group.root).constraint != Constraint::FixedLoops {
            let shapes = [([1, 1], 32), ([4, 1], 32), ([4, 4], 16)]
                .map(|(tile, width)| self.graph.shape(group.root, tile, width));
            let is_tiny = self.graph.profile(group.root).volume < self.graph.target.speed.saturating_threads as f32;
            let others = shapes.into_iter().skip(usize::from(!is_tiny)).take(2).filter(|shape| *shape != group.shape);
            let others = others.chain(self.graph.butterfly_shape(group.root)).chain(self.graph.block_shape(group.root));
            let others: Vec<KernelShape> =
                others.map(|shape| KernelShape { unroll: group.shape.unroll, ..shape }).collect();
            self.choose(group, others);
        }
    }

    fn grow(&mut self, root: FuncId, fixed: Option<&KernelShape>) -> FusionGroup {
        let graph = self.graph;
        let shape = fixed.cloned().unwrap_or_else(|| graph.shape(root, [1, 1], 32));
        let mut groups = [FusionGroup { root, shape, seconds: 0.0, members: Vec::new() }];
        self.reevaluate(&mut groups[0]);
        self.climb(&mut groups[0]);
        let ranked =
            |func: FuncId| graph.node(func).producers.iter().map(|&producer| (graph.node(producer).rank, producer));
        let mut frontier: BTreeSet<(usize, FuncId)> = ranked(root).collect();
        while let Some((_, func)) = frontier.pop_last() {
            let is_inside = |&reader: &FuncId| reader == root || self.locations[reader.index()] != Location::Root;
            let is_candidate = graph.node(func).constraint == Constraint::Unconstrained
                && self.locations[func.index()] == Location::Root;
            if is_candidate && graph.node(func).consumers.iter().all(is_inside) {
                frontier.extend(self.fuse(func, &mut groups).into_iter().flatten().flat_map(ranked));
            }
        }
        let [group] = groups;
        group
    }

    /// Fuses `func` into the groups that read it if that is profitable, alone or with the members of its own best
    /// group. Gives the Funcs that were fused.
    fn fuse(&mut self, func: FuncId, readers: &mut [FusionGroup]) -> Option<Vec<FuncId>> {
        let FusionGroup { members: own, shape: own_shape, seconds: standalone_seconds, .. } =
            self.best[func.index()].clone().expect("producers come first");
        let reevaluate = |this: &mut Self, group: &mut FusionGroup| {
            this.reevaluate(group);
            let adapted =
                this.graph.adapted(group.root, &own_shape).filter(|_| this.has_loops(group) || !own.is_empty());
            this.choose(group, adapted);
        };
        let profile = self.graph.profile(func);
        let has_one_reader =
            matches!(readers, [only] if self.graph.node(only.root).constraint != Constraint::FixedLoops);
        let options = if !has_one_reader || profile.stages.len() > 1 {
            0
        } else if self.has_loops(&readers[0]) {
            4
        } else {
            1
        };
        let inlined = |&(member, location): &(FuncId, Location)| {
            (member, if has_one_reader { location } else { Location::Inline })
        };
        let candidates = [vec![], own.iter().map(inlined).collect()];
        let penalty = match self.graph.node(func).may_be_stored {
            false => UNBINDABLE_SECONDS,
            // Large intermediates are penalised, to bound peak memory.
            true if profile.volume * profile.point_bytes > 6.0 * self.graph.port_bytes.max(SMALL_BYTES) => {
                20.0 * standalone_seconds
            }
            true if profile.volume * profile.point_bytes > 3.0 * self.graph.port_bytes.max(SMALL_BYTES) => {
                standalone_seconds
            }
            true => 0.0,
        };

        // The best location for each candidate is kept, since a smaller group may gain more from reshaping.
        let mut finalists = Vec::new();
        for upstream in &candidates[..if own.is_empty() { 1 } else { 2 }] {
            let locations = std::iter::once(Location::Inline)
                .chain(SHARED_TILES[..options].iter().copied().map(Location::Workgroup));
            let trials = locations.map(|location| {
                let fused = [&[(func, location)], &upstream[..]].concat();
                (self.trial(readers, &fused, reevaluate), fused)
            });
            finalists.extend(trials.min_by(|a, b| total(&a.0).total_cmp(&total(&b.0))));
        }
        let before = total(readers);
        let mut best: Option<(f32, Vec<FusionGroup>, Members)> = None;
        for (groups, fused) in finalists {
            let allowed =
                before + penalty + fused.iter().map(|member| self.marginal_seconds[member.0.index()]).sum::<f32>();
            if total(&groups) < 1.6 * allowed {
                let groups = self.trial(&groups, &fused, Self::climb);
                let gain = allowed - total(&groups);
                if gain > best.as_ref().map_or(0.0, |best| best.0) {
                    best = Some((gain, groups, fused));
                }
            }
        }
        let (_, groups, fused) = best?;
        fused.iter().for_each(|&(member, location)| self.locations[member.index()] = location);
        readers.clone_from_slice(&groups);
        Some(fused.into_iter().map(|member| member.0).collect())
    }

    /// Copies of `groups` with `fused` fused into them, after `improve`.
    fn trial(
        &mut self,
        groups: &[FusionGroup],
        fused: &[(FuncId, Location)],
        improve: impl Fn(&mut Self, &mut FusionGroup),
    ) -> Vec<FusionGroup> {
        fused.iter().for_each(|&(member, location)| self.locations[member.index()] = location);
        let mut groups = groups.to_vec();
        for group in &mut groups {
            if !group.members.ends_with(fused) {
                group.members.extend_from_slice(fused);
            }
            improve(self, group);
        }
        fused.iter().for_each(|&(member, _)| self.locations[member.index()] = Location::Root);
        groups
    }

    /// The ways to move one Func of a kernel into workgroup memory or out of it, or to read one buffer through it.
    /// `is_own` says whether no other kernel reads a Func.
    pub fn moves(&mut self, root: FuncId, shape: &KernelShape, is_own: &dyn Fn(FuncId) -> bool) -> Vec<Move> {
        let (graph, mappings) = (self.graph, self.mappings(root, shape));
        let has_loops =
            mappings.iter().any(|mapping| matches!(mapping, FuncMapping::Registers { anchor: Some(_), .. }));
        let is_inside = |func: FuncId| {
            func == root
                || mappings
                    .iter()
                    .any(|mapping| mapping.func() == func && self.locations[func.index()] != Location::Root)
        };
        let mut moves = Vec::new();
        for func in mappings.iter().map(FuncMapping::func).filter(|&func| func != root) {
            let (node, profile) = (graph.node(func), graph.profile(func));
            let is_movable = match self.locations[func.index()] {
                Location::Root => {
                    let readers: Funcs = node.readers.iter().copied().filter(|&reader| is_inside(reader)).collect();
                    let is_private = |&reader: &FuncId| {
                        reader == root || (is_own(reader) && graph.node(reader).constraint != Constraint::MustInline)
                    };
                    node.may_be_wrapped
                        && readers.iter().all(is_private)
                        && (readers.len() == node.readers.len()
                            || (readers.len() == 1 && !graph.node(readers[0]).has_derived_funcs))
                }
                _ => {
                    is_own(func)
                        && node.constraint != Constraint::MustInline
                        && profile.stages.len() == 1
                        && !profile.is_foldable
                }
            };
            if is_movable && node.is_reread && !moves.iter().any(|earlier: &(FuncId, _)| earlier.0 == func) {
                let transposed = TRANSPOSED.iter().filter(|_| self.locations[func.index()] == Location::Root);
                let options = SHARED_TILES.iter().chain(transposed).filter(|shared| has_loops || !shared.per_iteration);
                let options = options.copied().map(Some);
                moves.extend(options.chain([None]).map(|shared| (func, shared)));
            }
        }
        moves
    }

    /// Makes a move, and gives its inverse.
    pub fn apply(&mut self, shape: &mut KernelShape, (func, shared): Move) -> Move {
        let location = &mut self.locations[func.index()];
        if *location != Location::Root {
            let Location::Workgroup(old) =
                std::mem::replace(location, shared.map_or(Location::Inline, Location::Workgroup))
            else {
                return (func, None);
            };
            return (func, Some(old));
        }
        let old = shape.staged.iter().position(|staged| staged.0 == func).map(|index| shape.staged.remove(index).1);
        shape.staged.extend(shared.map(|shared| (func, shared)));
        tintype_ir::sort::by_key(&mut shape.staged, |staged| staged.0);
        (func, old)
    }

    pub fn locations(&self) -> &[Location] {
        &self.locations
    }

    /// Local search that moves Funcs and staged buffers into and out of workgroup memory.
    fn refine_storage(&mut self, group: &mut FusionGroup, is_own: &dyn Fn(FuncId) -> bool) {
        group.seconds = self.seconds(group.root, &group.shape);
        if group.seconds < 2.0 * self.model.speed.dispatch_seconds {
            return;
        }
        let moves = self.moves(group.root, &group.shape, is_own);
        if !self.has_loops(group) || group.seconds < 10.0 * self.model.speed.dispatch_seconds {
            return self.descend(
                group,
                &moves,
                if group.seconds < 8.0 * self.model.speed.dispatch_seconds { 1.0 } else { 1.08 },
            );
        }
        // With a long reduction loop the local minima are far apart, so restart from several combinations.
        let locations =
            |this: &Self| moves.iter().map(|change| (change.0, this.locations[change.0.index()])).collect::<Vec<_>>();
        let (first, initial_locations) = (group.clone(), locations(self));
        let mut best_locations = initial_locations.clone();
        for (tile, unroll, is_staged) in [([4, 8], 32, true), ([4, 2], 8, false), ([1, 1], 64, false)] {
            let shape = KernelShape { unroll, prefetches: is_staged, ..self.graph.shape(first.root, tile, 16) };
            let mut other = FusionGroup { shape, ..first.clone() };
            for &change in moves.iter().filter(|change| change.1 == Some(PER_ITERATION) && is_staged) {
                if self.locations[change.0.index()] == Location::Root {
                    let undo = self.apply(&mut other.shape, change);
                    if self.seconds(other.root, &other.shape).is_infinite() {
                        self.apply(&mut other.shape, undo);
                    }
                }
            }
            for &change in moves.iter().filter(|change| change.1.is_none() && !is_staged) {
                self.apply(&mut other.shape, change);
            }
            other.seconds = self.seconds(other.root, &other.shape);
            if is_staged {
                self.climb(&mut other);
            }
            self.descend(&mut other, &moves, 1.4);
            if other.seconds < group.seconds {
                (*group, best_locations) = (other, locations(self));
            }
            initial_locations.iter().for_each(|&(func, location)| self.locations[func.index()] = location);
        }
        best_locations.into_iter().for_each(|(func, location)| self.locations[func.index()] = location);
        self.choose(group, [KernelShape { prefetches: !group.shape.prefetches, ..group.shape.clone() }]);
        self.descend(group, &moves, 1.0);
    }

    /// Takes each profitable move. One that loses by less than the factor `tolerance` is reshaped before it is judged.
    fn descend(&mut self, group: &mut FusionGroup, moves: &[Move], tolerance: f32) {
        for _ in 0..2 {
            let before = group.seconds;
            for &change in moves {
                let mut other = group.clone();
                let undo = self.apply(&mut other.shape, change);
                if undo != change {
                    other.seconds = self.seconds(other.root, &other.shape);
                    if tolerance > 1.0 && (group.seconds..tolerance * group.seconds).contains(&other.seconds) {
                        self.climb(&mut other);
                    }
                }
                if other.seconds < group.seconds * MIN_GAIN {
                    *group = other;
                } else {
                    self.apply(&mut other.shape, undo);
                }
            }
            if group.seconds == before {
                break;
            }
            self.climb(group);
        }
    }
}

fn total(groups: &[FusionGroup]) -> f32 {
    groups.iter().map(|group| group.seconds).sum()
}

/// The roots of the kernels that read `func`.
fn hosts_of(graph: &Graph, hosts: &[Funcs], func: FuncId) -> Funcs {
    let mut roots: Funcs =
        graph.node(func).consumers.iter().flat_map(|reader| &hosts[reader.index()]).copied().collect();
    roots.sort_unstable();
    roots.dedup();
    roots
}
