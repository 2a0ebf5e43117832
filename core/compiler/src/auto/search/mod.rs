//! Greedy fusion, with hill climbing over each kernel's shape, guided by the cost model.
//!
//! A forward pass grows the best fusion group that ends in each Func, from the producers that only that group reads.
//! This gives the marginal cost of storing each Func, and so what fusing it would save. A backward pass then takes
//! those groups where they are needed, and stores or inlines each Func that several groups read.

mod storage;

pub use storage::Move;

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
            let others = others.chain(self.graph.special_shapes(group.root));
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
