//! What the search needs to know of each Func, and of the copies through which a reader could stage its data.

use rustc_hash::FxHashSet;
use smallvec::smallvec;
use tintype_ir::bounds::Regions;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Nesting, Type};
use tintype_plan::{CpuProfile, Target};

use super::choices::Location;
use super::span::Span;
use crate::auto::access::{Access, Index, Mask};
use crate::auto::choices::Sizes;
use crate::auto::graph::{Constraint, Funcs, Graph, fits_a_buffer};
use crate::auto::profile::{Profile, StageProfile};
use crate::schedule::dependence::{accumulations, can_be_atomic};
use crate::schedule::nest::{Dependence, Domain, LoopNest};
use crate::schedule::{LoopLevel, Schedule};

/// A dimension shorter than this makes poor lanes.
pub const MIN_LANES: i64 = 16;
/// The rounds that an iteration is taken to have, since a plan serves any number.
const TYPICAL_ROUNDS: f32 = 16.0;
/// A copy can pay only if each point is read this often.
const MIN_STAGED_READS: f32 = 4.0;

/// The locations that a Func may have, besides its first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Options {
    /// It is data, or is inlined, or its loops are written.
    #[default]
    None,
    /// It stays at the root, and the search chooses its loops.
    Loops,
    Any,
}

/// A stage's variables are its Func's dimensions, and then its `for` names.
#[derive(Default)]
pub struct Stage {
    /// By variable, with 1 for a dimension that isn't free.
    pub extents: Sizes,
    /// The variables whose loops carry no dependence.
    pub parallel: Mask,
    /// By dimension: where it writes.
    pub place: Vec<Span>,
    /// It scatters, and its other loops may be parallel too if it is atomic.
    pub may_be_atomic: bool,
    /// It adds up products of `f32`, as a microkernel does.
    pub is_contraction: bool,
}

#[derive(Default)]
pub struct Node {
    pub profile: Profile,
    pub stages: Vec<Stage>,
    pub extents: Sizes,
    pub options: Options,
    pub first_location: Location,
    pub rank: usize,
    pub readers: Funcs,
    /// The dimensions that are free in every stage.
    pub free: Mask,
    /// The dimensions of its buffer, innermost first.
    pub order: Vec<usize>,
    /// The innermost dimension of its tile, if its own updates decide that.
    pub inner: Option<usize>,
    pub fits_a_buffer: bool,
    /// An input or an output.
    pub is_port: bool,
    /// Its buffer would grow with the square of the data.
    pub is_all_pairs: bool,
    /// Loads from its buffer have to be widened.
    pub is_narrow: bool,
    /// It is a boundary condition, which reads one Func at clamped coordinates.
    pub clamps: bool,
    /// Atomics on its buffer commute exactly, so several threads may make them.
    pub has_exact_atomics: bool,
    /// How often its kernel would run.
    pub runs: f32,
    /// For a copy that `in` would make: the Func that it copies, and its reader.
    pub copy_of: Option<[FuncId; 2]>,
}

pub struct Dag {
    /// By Func. The copies come after the pipeline's own.
    nodes: Vec<Node>,
    /// The Funcs that are needed, producers first.
    pub order: Vec<FuncId>,
    pub target: Target,
}

impl Node {
    pub fn has_updates(&self) -> bool {
        self.stages.len() > 1
    }

    pub fn is_free(&self, dimension: usize) -> bool {
        self.free >> dimension & 1 == 1
    }

    pub fn bytes(&self) -> f32 {
        self.profile.volume * self.profile.point_bytes
    }
}

impl Stage {
    fn pure(extents: &Sizes) -> Self {
        let place = (0..extents.len()).map(|dimension| Span::variable(dimension, 1)).collect();
        Self { extents: extents.clone(), parallel: (1 << extents.len()) - 1, place, ..Self::default() }
    }

    pub fn is_parallel(&self, variable: usize) -> bool {
        self.parallel >> variable.min(31) & 1 == 1
    }

    /// The product of the extents of its parallel loops, or of the others.
    pub fn count(&self, parallel: bool) -> f32 {
        let own = self.extents.iter().enumerate().filter(|&(variable, _)| self.is_parallel(variable) == parallel);
        own.map(|(_, &extent)| extent as f32).product()
    }
}

impl Dag {
    pub fn new(schedule: &Schedule, regions: &Regions, pinned: &FxHashSet<FuncId>, target: &Target) -> Self {
        let Graph { order, profiles, nodes: known, .. } = Graph::new(schedule, regions, pinned, target);
        let nodes = profiles.into_iter().map(|profile| Node { profile, ..Node::default() }).collect();
        let (mut dag, nesting) = (Self { nodes, order: Vec::new(), target: *target }, Nesting::of(&schedule.pipeline));
        let runs = |func: FuncId| if nesting.innermost(func).is_some() { TYPICAL_ROUNDS } else { 1.0 };
        for &func in &order {
            let (known_of, node) = (&known[func.index()], &mut dag.nodes[func.index()]);
            describe(node, schedule, func);
            node.runs = runs(func);
            node.fits_a_buffer = fits_a_buffer(schedule, func, &node.profile.region, target);
            node.is_all_pairs = node.fits_a_buffer && !known_of.may_be_stored;
            let is_invariant = known_of.readers.iter().any(|&reader| runs(reader) > node.runs);
            (node.first_location, node.options) = match known_of.constraint {
                Constraint::NotComputed => (Location::Root, Options::None),
                Constraint::MustInline => (Location::Inline, Options::None),
                _ if node.profile.region.iter().any(|range| !range.is_bounded()) => (Location::Inline, Options::None),
                Constraint::PreferInline if !node.has_updates() => {
                    (Location::Inline, if known_of.is_reread || is_invariant { Options::Any } else { Options::None })
                }
                _ => {
                    let is_open = is_open(schedule, func) && !pinned.contains(&func);
                    match schedule.of(func).compute {
                        Some((LoopLevel::At(..), _)) => (Location::Inline, Options::None),
                        _ if !is_open => (Location::Root, Options::None),
                        Some(_) => (Location::Root, Options::Loops),
                        None => (Location::Root, Options::Any),
                    }
                }
            };
            // Lanes run along the innermost dimension, so channels go outside the rows.
            let long = node.order.iter().position(|&dimension| node.extents[dimension] >= MIN_LANES);
            if let Some(long) = long.filter(|_| node.options == Options::Any && node.order.is_sorted()) {
                node.order[..=long].rotate_right(1);
            }
            if node.options != Options::None && !known_of.has_derived_funcs {
                let mut callees = node.profile.callees.clone();
                callees.retain(|callee| known[callee.index()].may_be_wrapped);
                callees.into_iter().for_each(|callee| dag.offer_copy(callee, func));
            }
            dag.order.push(func);
        }
        for (rank, &func) in dag.order.iter().enumerate() {
            dag.nodes[func.index()].rank = rank;
            for callee in dag.nodes[func.index()].profile.callees.clone() {
                dag.nodes[callee.index()].readers.push(func);
            }
        }
        dag
    }

    pub fn node(&self, func: FuncId) -> &Node {
        &self.nodes[func.index()]
    }

    pub fn cpu(&self) -> CpuProfile {
        self.target.cpu.unwrap_or(CpuProfile::TYPICAL)
    }

    pub fn l2_bytes(&self) -> f32 {
        self.cpu().l2_bytes as f32
    }

    pub fn first_locations(&self) -> Vec<Location> {
        self.nodes.iter().map(|node| node.first_location).collect()
    }

    /// Puts a copy between the two, if `reader` reads each point often. In a tile it can be packed or transposed.
    fn offer_copy(&mut self, func: FuncId, reader: FuncId) {
        let (original, user) = (self.node(func), self.node(reader));
        let reads = user.profile.stages.iter().zip(&user.stages).flat_map(|(profile, stage)| {
            let own = profile.accesses.iter().filter(|access| access.callee == func);
            own.map(|access| access.taps * access.repeats * stage.count(true) * stage.count(false))
        });
        if reads.sum::<f32>() < MIN_STAGED_READS * original.profile.volume
            || !(original.stages.is_empty() || user.has_updates())
            || original.profile.is_foldable
            || original.profile.volume < MIN_LANES as f32
            || original.profile.region.iter().any(|range| !range.is_bounded())
        {
            return;
        }
        let (dimensions, stage) = (original.extents.len(), Stage::pure(&original.extents));
        let access = Access {
            callee: func,
            indices: (0..dimensions).map(|it| Index { terms: smallvec![(it, 1)], ..Index::default() }).collect(),
            offsets: vec![[0, 0]; dimensions],
            tap_bits: Vec::new(),
            slopes: vec![smallvec![]; dimensions],
            is_star: false,
            taps: 1.0,
            new_share: Vec::new(),
            repeats: 1.0,
            arm: None,
        };
        let stages = vec![StageProfile { accesses: vec![access], ..StageProfile::default() }];
        let (region, callees) = (original.profile.region.clone(), vec![func]);
        let copy = Node {
            profile: Profile { stages, region, callees, is_pointwise: true, ..original.profile },
            extents: original.extents.clone(),
            options: Options::Any,
            first_location: Location::Inline,
            free: stage.parallel,
            order: (0..dimensions).collect(),
            stages: vec![stage],
            runs: user.runs,
            copy_of: Some([func, reader]),
            ..Node::default()
        };
        let id = FuncId::from_index(self.nodes.len());
        self.nodes.push(copy);
        self.order.push(id);
        let Profile { stages, callees, .. } = &mut self.nodes[reader.index()].profile;
        let called = stages.iter_mut().flat_map(|stage| &mut stage.accesses).map(|access| &mut access.callee);
        called.chain(callees).filter(|callee| **callee == func).for_each(|callee| *callee = id);
    }
}

/// Whether the schedule so far says nothing of `func`'s loops.
fn is_open(schedule: &Schedule, func: FuncId) -> bool {
    let own = schedule.of(func);
    own.nests.iter().all(LoopNest::is_unscheduled)
        && own.bounds.iter().all(Option::is_none)
        && own.attributes.is_empty()
        && own.store.is_none()
        && !(schedule.func(func).has_updates() && schedule.is_wrapped(func))
}

/// Fills in what follows from the Func's definition.
fn describe(node: &mut Node, schedule: &Schedule, func: FuncId) {
    let (definition, own) = (schedule.func(func), schedule.of(func));
    node.extents = node.profile.region.iter().map(|range| range.extent()).collect();
    node.order.clone_from(&own.storage_order);
    node.free = (0..node.extents.len()).fold(0, |free, it| free | Mask::from(schedule.is_always_free(func, it)) << it);
    node.is_port = !definition.is_computed() || schedule.is_output(func);
    let exprs = &schedule.pipeline.exprs;
    let is_clamp = |&arg: &ExprId| matches!(exprs[arg].kind, ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..));
    let is_clamped_call =
        |expr: ExprId| matches!(&exprs[expr].kind, ExprKind::Call { args, .. } if args.iter().any(is_clamp));
    node.clamps = matches!(&definition.stages[..], [only] if node.profile.callees.len() == 1 && exprs.reachable(only.roots()).into_iter().any(is_clamped_call));
    node.is_narrow = definition.types.iter().any(|ty| ty.bytes() != 4);
    node.has_exact_atomics = definition.types.iter().all(|ty| matches!(ty, Type::I32 | Type::U32));
    node.stages = (0..definition.stages.len()).map(|stage| describe_stage(node, schedule, func, stage)).collect();
    let is_recurrence = |(index, stage): (usize, &Stage)| {
        stage.count(false) > 1.0 && accumulations(&schedule.pipeline, func, index).is_none()
    };
    if !node.profile.is_pointwise {
        let has_recurrence = node.stages.iter().enumerate().any(is_recurrence);
        let suits =
            |&dimension: &usize| node.extents[dimension] >= MIN_LANES && (node.is_free(dimension) || !has_recurrence);
        node.inner = node.order.iter().copied().find(suits).or(node.order.first().copied());
    }
}

fn describe_stage(node: &Node, schedule: &Schedule, func: FuncId, index: usize) -> Stage {
    let mut stage = Stage::pure(&node.extents);
    if index == 0 {
        return stage;
    }
    let (definition, nest, exprs) = (schedule.func(func), &schedule.of(func).nests[index], &schedule.pipeline.exprs);
    let (update, dimensions) = (&definition.stages[index], node.extents.len());
    stage.extents = smallvec![1; dimensions + update.loops.len()];
    stage.parallel = 0;
    for &(domain, axis) in &nest.domains {
        let (variable, extent) = match domain {
            Domain::Dimension(dimension) => (dimension, node.extents[dimension]),
            Domain::For(each) => (dimensions + each, node.profile.stages[index].loops[each].extent()),
        };
        stage.extents[variable] = extent;
        stage.parallel |=
            Mask::from(nest.axes[axis].dependence != Dependence::Carried && variable < 31) << variable.min(31);
    }
    let vars = Vec::from_iter(definition.vars.iter().copied().chain(update.loops.iter().map(|each| each.var)));
    for (span, &arg) in stage.place.iter_mut().zip(&update.args) {
        let used = (0..vars.len().min(32)).filter(|&variable| exprs[arg].free_vars.contains(&vars[variable]));
        let used = used.fold(0, |mask: Mask, variable| mask | 1 << variable);
        let is_shift = used != 0 && schedule.shift(arg).is_some();
        *span = if is_shift { Span::variable(used.ilog2() as usize, 1) } else { Span::scattered(used) };
    }
    if let Some(components) = accumulations(&schedule.pipeline, func, index) {
        stage.may_be_atomic = schedule.scatters(func, index) && can_be_atomic(&components, &definition.types);
        let is_product = |term| matches!(exprs[term].kind, ExprKind::Binary(BinaryOp::Mul, ..));
        stage.is_contraction = definition.types == [Type::F32]
            && update.condition.is_none()
            && components[0].op == BinaryOp::Add
            && matches!(components[0].terms[..], [(term, false)] if is_product(term));
    }
    stage
}
