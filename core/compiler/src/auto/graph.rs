//! The pipeline as the search sees it: which Funcs are open to a choice, and which of those read each other.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::can_store;
use super::design::{Place, Sizes};
use super::profile::{Profile, Work, profiles};
use crate::schedule::mapping::row_tile;
use crate::schedule::nest::LoopNest;
use crate::schedule::{LoopLevel, Origin, Schedule};
use tintype_ir::FuncId;
use tintype_ir::bounds::Regions;
use tintype_plan::Target;

/// A Func of no more operations and loads than this is an alias or a boundary condition.
const TRIVIAL: f32 = 3.0;
/// Funcs that are inlined without a second thought add at most this much to their reader.
const SURE_DEPTH: u32 = 300;
const SURE_SIZE: f32 = 600.0;

pub type Funcs = SmallVec<[FuncId; 4]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Freedom {
    /// An input, a table, or a Func that nothing needs.
    #[default]
    Data,
    /// The search places it.
    Open,
    /// It is inlined, unless sharing it turns out better.
    Inlined,
    /// It has to be inlined, with its loops as they are.
    Pinned,
    /// It has to be at the root, but the search shapes its kernel.
    Rooted,
    /// Its kernels have a thread for each point, or the loops that were written.
    Fixed,
}

#[derive(Default)]
pub struct Node {
    pub freedom: Freedom,
    /// Its place in the order, producers first.
    pub rank: usize,
    pub readers: Funcs,
    /// The nearest Funcs downstream and upstream that aren't inlined from the start.
    pub consumers: Funcs,
    pub producers: Funcs,
    pub fits_a_buffer: bool,
    /// No schedule has made a copy of it yet.
    pub may_be_wrapped: bool,
    /// Directives have carved Funcs out of it, which `in(f)` would take along.
    pub has_kin: bool,
    /// A written schedule computes Funcs in its loops.
    pub is_host: bool,
    /// Some reader needs a point of it for more than one point of its own.
    pub is_reread: bool,
    /// It, or a Func that is inlined in it from the start, has a long loop.
    pub has_long_loop: bool,
    /// The operations and loads of the Funcs that are inlined in it from the start.
    pub inlined_size: f32,
    /// The dimensions in memory, innermost first, each with its first coordinate and its extent.
    pub layout: SmallVec<[(usize, i64, i64); 4]>,
    /// The smallest tile that fills whole words.
    pub least_tile: Sizes,
}

pub struct Graph {
    pub target: Target,
    /// The Funcs that are needed, producers first.
    pub order: Vec<FuncId>,
    /// Both by Func.
    pub profiles: Vec<Profile>,
    pub nodes: Vec<Node>,
    /// Of the inputs and outputs.
    pub port_bytes: f32,
}

impl Graph {
    pub fn new(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, target: &Target) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let profiles = profiles(schedule, regions, &order);
        let mut nodes: Vec<Node> = profiles.iter().map(|_| Node::default()).collect();
        let origins = || schedule.pipeline.funcs.indices().filter_map(|func| schedule.of(func).origin);
        let (mut wrapped, mut parents) = (FxHashSet::default(), FxHashSet::default());
        for origin in origins() {
            match origin {
                Origin::Wrapper { of, .. } => wrapped.insert(of),
                Origin::Partial { of } | Origin::Reduction { of, .. } => parents.insert(of),
            };
        }
        for (rank, &func) in order.iter().enumerate() {
            let (profile, node) = (&profiles[func.index()], &mut nodes[func.index()]);
            let along =
                |&dimension: &usize| (dimension, profile.region[dimension].lo, profile.region[dimension].extent());
            (node.rank, node.layout) = (rank, schedule.of(func).storage_order.iter().map(along).collect());
            node.freedom = freedom(schedule, func, profile, pinned.contains(&func));
            node.fits_a_buffer = can_store(schedule, func, &profile.region, target);
            (node.may_be_wrapped, node.is_host) = (!wrapped.contains(&func), pinned.contains(&func));
            node.has_kin = parents.contains(&func);
            let extents: Vec<i64> = profile.region.iter().map(|range| range.extent()).collect();
            node.least_tile = row_tile(schedule, func, &extents, 4).into();
            profile.callees.iter().for_each(|callee| nodes[callee.index()].readers.push(func));
        }
        let ports = schedule
            .pipeline
            .inputs()
            .map(|input| input.0)
            .chain(schedule.pipeline.outputs.iter().map(|output| output.func));
        let port_bytes = ports.map(|port| profiles[port.index()].volume * profiles[port.index()].point_bytes).sum();
        let mut graph = Self { target: *target, order, profiles, nodes, port_bytes };
        graph.inline_the_obvious();
        graph.link();
        graph
    }

    pub fn profile(&self, func: FuncId) -> &Profile {
        &self.profiles[func.index()]
    }

    pub fn node(&self, func: FuncId) -> &Node {
        &self.nodes[func.index()]
    }

    pub fn is_inlined(&self, func: FuncId) -> bool {
        matches!(self.node(func).freedom, Freedom::Inlined | Freedom::Pinned)
    }

    /// By Func, before any choice.
    pub fn first_places(&self) -> Vec<Place> {
        (0..self.nodes.len())
            .map(|index| if self.is_inlined(FuncId::from_index(index)) { Place::Inline } else { Place::Root })
            .collect()
    }

    /// Inlines aliases, constants, and Funcs whose every point is read once by a reader that is itself computed once.
    fn inline_the_obvious(&mut self) {
        // By Func: its depth in the Func that it is inlined in, whether it is repeated there, and which that is.
        let mut within: Vec<(u32, bool, FuncId)> =
            (0..self.nodes.len()).map(|index| (0, false, FuncId::from_index(index))).collect();
        let mut sizes = vec![0.0; self.nodes.len()];
        for &func in self.order.iter().rev() {
            let (profile, node) = (&self.profiles[func.index()], &self.nodes[func.index()]);
            within[func.index()].1 = matches!(node.freedom, Freedom::Fixed | Freedom::Pinned);
            if node.freedom != Freedom::Open {
                continue;
            }
            let own_depth =
                |reader: FuncId| self.profile(reader).stages.iter().map(|work| work.depth + 5).max().unwrap_or(0);
            let depth =
                node.readers.iter().map(|&reader| within[reader.index()].0 + own_depth(reader)).max().unwrap_or(0);
            let stages = node
                .readers
                .iter()
                .flat_map(|&reader| self.profile(reader).stages.iter().map(move |work| (reader, work)));
            let reads: Vec<_> = stages
                .flat_map(|(reader, work)| work.accesses.iter().map(move |access| (reader, work, access)))
                .filter(|read| read.2.callee == func)
                .collect();
            let size: f32 = profile.stages.iter().map(|work| work.size()).sum();

            let is_alias = profile.stages.len() == 1
                && size <= TRIVIAL
                && profile.stages[0].accesses.iter().map(|access| access.taps).sum::<f32>() <= 1.0;
            let is_fixed_place = |index: &super::access::Index| index.terms.is_empty() && index.unknown.is_none();
            let is_constant = profile.is_foldable && reads.iter().all(|read| read.2.indices.iter().all(is_fixed_place));
            let only_reader = match reads[..] {
                [(reader, work, access)] if access.taps * access.repeats == 1.0 && !within[reader.index()].1 => {
                    Some(reader).filter(|&reader| self.profile(reader).volume * work.steps() <= 1.01 * profile.volume)
                }
                _ => None,
            };
            let host = only_reader
                .map(|reader| within[reader.index()].2)
                .filter(|host| sizes[host.index()] + size <= SURE_SIZE);
            let is_unbounded = profile.region.iter().any(|range| !range.is_bounded());
            if is_unbounded || (depth < SURE_DEPTH && (is_alias || is_constant || host.is_some())) {
                self.nodes[func.index()].freedom = Freedom::Inlined;
                within[func.index()] = (depth, host.is_none(), host.unwrap_or(func));
                sizes[host.unwrap_or(func).index()] += size;
            }
        }
    }

    fn link(&mut self) {
        for &func in &self.order {
            self.nodes[func.index()].producers = self.nearest(&self.profile(func).callees, |node| &node.producers);
            let (profile, mut has_long_loop, mut inlined_size) = (&self.profiles[func.index()], false, 0.0);
            for &callee in profile.callees.iter().filter(|&&callee| self.is_inlined(callee)) {
                has_long_loop |= self.node(callee).has_long_loop;
                inlined_size +=
                    self.node(callee).inlined_size + self.profile(callee).stages.iter().map(Work::size).sum::<f32>();
            }
            let node = &mut self.nodes[func.index()];
            node.has_long_loop = has_long_loop || profile.stages.iter().any(|work| work.steps() > 8.0);
            node.inlined_size = inlined_size;
        }
        for &func in self.order.iter().rev() {
            self.nodes[func.index()].consumers = self.nearest(&self.node(func).readers, |node| &node.consumers);
            let mut reads = 0.0;
            for &reader in &self.node(func).readers {
                let (profile, is_repeated) =
                    (self.profile(reader), self.is_inlined(reader) && self.node(reader).is_reread);
                for work in &profile.stages {
                    let taps: f32 = work
                        .accesses
                        .iter()
                        .filter(|access| access.callee == func)
                        .map(|access| access.taps * access.repeats)
                        .sum();
                    reads += taps * work.steps() * profile.volume * if is_repeated { 2.0 } else { 1.0 };
                }
            }
            self.nodes[func.index()].is_reread = reads > 1.5 * self.profile(func).volume;
        }
    }

    /// `funcs`, with what lies `beyond` each inlined one in its place.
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

pub fn is_untouched(nest: &LoopNest) -> bool {
    nest.written_at.is_none() && nest.gpu_loop().is_none()
}

fn freedom(schedule: &Schedule, func: FuncId, profile: &Profile, is_pinned: bool) -> Freedom {
    let own = schedule.of(func);
    let is_blank = profile.is_pointwise
        && own.nests.iter().all(is_untouched)
        && own.bounds.iter().all(Option::is_none)
        && !(schedule.func(func).has_updates() && schedule.is_wrapped(func));
    match own.compute.as_ref().map(|written| &written.0) {
        _ if !schedule.func(func).is_computed() => Freedom::Data,
        Some(LoopLevel::Inline) => Freedom::Pinned,
        None if is_pinned => Freedom::Pinned,
        None if is_blank => Freedom::Open,
        Some(LoopLevel::Root) if is_blank && !is_pinned => Freedom::Rooted,
        _ => Freedom::Fixed,
    }
}
