//! The producer-consumer graph that the search works on, with what the schedule so far allows for each Func.

mod inlining;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::butterflies::Butterflies;
use super::choices::{Location, Sizes};
use super::memory::StoredDim;
use super::profile::{Profile, StageProfile, profiles};
use crate::schedule::mapping::word_aligned_tile;
use crate::schedule::nest::LoopNest;
use crate::schedule::{LoopLevel, Origin, Schedule};
use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_ir::interval::{Region, point_count};
use tintype_plan::{Layout, Target};

pub type Funcs = SmallVec<[FuncId; 4]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Constraint {
    /// An input, a table, or a Func that nothing needs.
    #[default]
    NotComputed,
    /// The search places it.
    Unconstrained,
    /// It was inlined eagerly, but may still be moved to workgroup memory.
    PreferInline,
    /// It has to be inlined, with its loops as they are.
    MustInline,
    /// It has to be at the root, but the search shapes its kernel.
    MustBeRoot,
    /// Its kernels have a thread for each point, or the loops that were written.
    FixedLoops,
}

#[derive(Default)]
pub struct Node {
    pub constraint: Constraint,
    /// Its index in the realization order.
    pub rank: usize,
    pub readers: Funcs,
    /// The nearest Funcs downstream and upstream that aren't inlined eagerly.
    pub consumers: Funcs,
    pub producers: Funcs,
    /// It must be, or it fits a buffer and is not an [all-pairs](super::all_pairs) Func.
    pub may_be_stored: bool,
    pub is_output: bool,
    /// It has no wrapper yet.
    pub may_be_wrapped: bool,
    /// `reduction`, `rfactor` or `scan` has derived Funcs from it, whose reads `in(f)` would redirect too.
    pub has_derived_funcs: bool,
    /// A written schedule computes Funcs in its loops.
    pub is_host: bool,
    /// Its points are read more than once, so inlining it recomputes them.
    pub is_reread: bool,
    /// It, or a Func that is eagerly inlined in it, has a long loop.
    pub has_long_loop: bool,
    /// The operations and loads of the Funcs that are eagerly inlined in it.
    pub inlined_size: f32,
    /// Its dimensions in memory, innermost first.
    pub layout: SmallVec<[StoredDim; 4]>,
    /// The smallest tile that fills whole words.
    pub min_tile: Sizes,
    pub butterflies: Butterflies,
    /// The dimension along which it reads rows, if it writes them along another.
    pub transposed: Option<usize>,
    /// It is read by butterflies.
    pub is_permuted: bool,
    /// The rank of its last reader, if its values die there instead of waiting for a stencil's later rows.
    pub dies_at: Option<usize>,
}

pub struct Graph {
    pub target: Target,
    /// The Funcs that are needed, producers first.
    pub order: Vec<FuncId>,
    /// Both by Func.
    pub profiles: Vec<Profile>,
    pub nodes: Vec<Node>,
    /// The total size of the inputs and outputs.
    pub port_bytes: f32,
}

impl Graph {
    pub fn new(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, target: &Target) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let profiles = profiles(schedule, regions, &order, target.is_cpu());
        let mut nodes: Vec<Node> = profiles.iter().map(|_| Node::default()).collect();
        let origins = || schedule.pipeline.funcs.indices().filter_map(|func| schedule.of(func).origin);
        let (mut wrapped, mut parents) = (FxHashSet::default(), FxHashSet::default());
        for origin in origins() {
            match origin {
                Origin::Coefficient { .. } | Origin::Round { .. } => continue,
                Origin::Wrapper { of, .. } => wrapped.insert(of),
                Origin::Partial { of } | Origin::KeySearch { of, .. } | Origin::Reduction { of, .. } => {
                    parents.insert(of)
                }
            };
        }
        for (rank, &func) in order.iter().enumerate() {
            let (profile, node) = (&profiles[func.index()], &mut nodes[func.index()]);
            let along = |&dimension: &usize| StoredDim {
                dimension,
                min: profile.region[dimension].lo,
                extent: profile.region[dimension].extent(),
            };
            (node.rank, node.layout) = (rank, schedule.of(func).storage_order.iter().map(along).collect());
            node.constraint = constraint(schedule, func, profile, pinned.contains(&func));
            node.may_be_stored =
                node.constraint == Constraint::MustBeRoot || fits_a_buffer(schedule, func, &profile.region, target);
            node.is_output = schedule.is_output(func);
            (node.may_be_wrapped, node.is_host) = (!wrapped.contains(&func), pinned.contains(&func));
            node.has_derived_funcs = parents.contains(&func);
            let extents: Vec<i64> = profile.region.iter().map(|range| range.extent()).collect();
            node.min_tile = word_aligned_tile(schedule, func, &extents).into();
            profile.callees.iter().for_each(|callee| nodes[callee.index()].readers.push(func));
        }
        let ports = schedule
            .pipeline
            .inputs()
            .map(|input| input.0)
            .chain(schedule.pipeline.outputs.iter().map(|output| output.func));
        let port_bytes = ports.map(|port| profiles[port.index()].volume * profiles[port.index()].point_bytes).sum();
        let mut graph = Self { target: *target, order, profiles, nodes, port_bytes };
        graph.all_pairs().into_iter().for_each(|func| graph.nodes[func.index()].may_be_stored = false);
        graph.inline_eagerly();
        graph.link_nodes();
        graph
    }

    pub fn profile(&self, func: FuncId) -> &Profile {
        &self.profiles[func.index()]
    }

    pub fn node(&self, func: FuncId) -> &Node {
        &self.nodes[func.index()]
    }

    pub fn extents(&self, func: FuncId) -> Sizes {
        self.profile(func).region.iter().map(|range| range.extent()).collect()
    }

    pub fn is_inlined(&self, func: FuncId) -> bool {
        matches!(self.node(func).constraint, Constraint::PreferInline | Constraint::MustInline)
    }

    /// By Func, before any choice.
    pub fn initial_locations(&self) -> Vec<Location> {
        (0..self.nodes.len())
            .map(|index| if self.is_inlined(FuncId::from_index(index)) { Location::Inline } else { Location::Root })
            .collect()
    }

    fn link_nodes(&mut self) {
        for &func in &self.order {
            self.nodes[func.index()].producers = self.nearest(&self.profile(func).callees, |node| &node.producers);
            self.nodes[func.index()].transposed = self.find_transposed(func);
            self.nodes[func.index()].butterflies =
                Butterflies::of(self.profile(func), |callee| &self.node(callee).butterflies);
            for access in self.profiles[func.index()].stages.iter().flat_map(|stage| &stage.accesses) {
                self.nodes[access.callee.index()].is_permuted |=
                    access.indices.iter().any(|index| index.bits.is_some());
            }
            let (profile, mut has_long_loop, mut inlined_size) = (&self.profiles[func.index()], false, 0.0);
            for &callee in profile.callees.iter().filter(|&&callee| self.is_inlined(callee)) {
                has_long_loop |= self.node(callee).has_long_loop;
                inlined_size += self.node(callee).inlined_size
                    + self.profile(callee).stages.iter().map(StageProfile::size).sum::<f32>();
            }
            let node = &mut self.nodes[func.index()];
            node.has_long_loop = has_long_loop || profile.stages.iter().any(|stage| stage.steps() > 8.0);
            node.inlined_size = inlined_size;
        }
        for &func in self.order.iter().rev() {
            self.nodes[func.index()].consumers = self.nearest(&self.node(func).readers, |node| &node.consumers);
            let mut reads = 0.0;
            for &reader in &self.node(func).readers {
                let (profile, is_repeated) =
                    (self.profile(reader), self.is_inlined(reader) && self.node(reader).is_reread);
                for stage in &profile.stages {
                    let taps: f32 = stage
                        .accesses
                        .iter()
                        .filter(|access| access.callee == func)
                        .map(|access| access.taps * access.repeats)
                        .sum();
                    reads += taps * stage.steps() * profile.volume * if is_repeated { 2.0 } else { 1.0 };
                }
            }
            let node = self.node(func);
            let is_repeated = |&reader: &FuncId| self.is_inlined(reader) && self.node(reader).is_reread;
            self.nodes[func.index()].is_reread = match node.dies_at.is_some() && !node.is_permuted {
                true => node.readers.iter().any(is_repeated),
                false => reads > 1.5 * self.profile(func).volume,
            };
        }
    }

    /// `funcs`, with each inlined one replaced by the Funcs `beyond` it.
    fn nearest(&self, funcs: &[FuncId], beyond: fn(&Node) -> &Funcs) -> Funcs {
        let mut found = Funcs::new();
        for func in funcs {
            found.extend_from_slice(if self.is_inlined(*func) {
                beyond(self.node(*func))
            } else {
                std::slice::from_ref(func)
            });
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

pub fn fits_a_buffer(schedule: &Schedule, func: FuncId, region: &Region, target: &Target) -> bool {
    let extents: Vec<u64> = region.iter().map(|range| range.extent() as u64).collect();
    let components = schedule.func(func).types.iter().map(|&ty| Layout::new(ty, extents.clone()).bytes());
    region.iter().all(|range| range.is_bounded())
        && point_count(region) <= i32::MAX as u64
        && components.fold(0, u64::saturating_add) <= target.limits.binding_bytes.min(i32::MAX as u64)
}

fn constraint(schedule: &Schedule, func: FuncId, profile: &Profile, is_pinned: bool) -> Constraint {
    let own = schedule.of(func);
    let is_unscheduled = profile.is_pointwise
        && own.nests.iter().all(LoopNest::is_unscheduled)
        && own.bounds.iter().all(Option::is_none)
        && !(schedule.func(func).has_updates() && schedule.is_wrapped(func));
    match own.compute.as_ref().map(|written| &written.0) {
        _ if !schedule.func(func).is_computed() => Constraint::NotComputed,
        Some(LoopLevel::Inline) => Constraint::MustInline,
        None if is_pinned => Constraint::MustInline,
        None if is_unscheduled => Constraint::Unconstrained,
        Some(LoopLevel::Root) if is_unscheduled && !is_pinned => Constraint::MustBeRoot,
        _ => Constraint::FixedLoops,
    }
}
