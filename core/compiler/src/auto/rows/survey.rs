//! What a row kernel must know of the Funcs behind its reductions.

use smallvec::SmallVec;
use tintype_ir::FuncId;

use crate::auto::access::Access;
use crate::auto::graph::{Constraint, Graph};
use crate::auto::profile::StageProfile;
use crate::auto::shapes::MAX_CHANNELS;

#[derive(Clone, Default)]
pub struct Operand {
    /// By variable: how far apart in memory the data of its neighbours is. Infinite if it is the same data.
    pub strides: SmallVec<[f32; 4]>,
    bytes: f32,
}

#[derive(Clone, Default)]
pub struct Facts {
    /// Its buffer, or if it has none, the largest that it reads.
    operand: Operand,
    /// It applies a stencil to a Func that the search may fuse with it.
    has_stencil: bool,
    /// It is a short product of matrices.
    is_contraction: bool,
    /// It reads a Func that can't be stored, and that needs the search's tiles: one with updates or a stencil.
    pub needs_tiles: bool,
}

impl Facts {
    /// Whether the tiles of a kernel of its own suit it better than rows do.
    pub fn prefers_tiles(&self) -> bool {
        self.has_stencil || self.is_contraction
    }
}

/// By Func.
pub struct Survey(Vec<Facts>);

impl Survey {
    pub fn new(graph: &Graph) -> Self {
        let mut survey = Self(vec![Facts::default(); graph.nodes.len()]);
        for &func in &graph.order {
            survey.0[func.index()] = survey.facts(graph, func);
        }
        survey
    }

    pub fn of(&self, func: FuncId) -> &Facts {
        &self.0[func.index()]
    }

    /// The largest operand of a stage with so many variables.
    pub fn operand(&self, stage: &StageProfile, variables: usize) -> Operand {
        let mut strides = SmallVec::from_elem(f32::INFINITY, variables);
        let operand = |access: &Access| &self.of(access.callee).operand;
        let Some(access) = stage.accesses.iter().max_by(|a, b| operand(a).bytes.total_cmp(&operand(b).bytes)) else {
            return Operand { strides, bytes: 0.0 };
        };
        for (index, &stride) in access.indices.iter().zip(&operand(access).strides) {
            let is_inside =
                |&it: &usize| index.unknown.is_some_and(|unknown| unknown.depends_on >> it.min(31) & 1 == 1);
            let steps = index.terms.iter().map(|&(variable, factor)| (variable, factor as f32 / index.divisor as f32));
            for (variable, step) in steps.chain((0..variables).filter(is_inside).map(|variable| (variable, 1.0))) {
                strides[variable] = f32::min(strides[variable], stride * step.abs());
            }
        }
        Operand { strides, bytes: operand(access).bytes }
    }

    /// Needs the facts of its producers.
    fn facts(&self, graph: &Graph, func: FuncId) -> Facts {
        let (profile, node) = (graph.profile(func), graph.node(func));
        let is_open = |&func: &FuncId| graph.node(func).constraint == Constraint::Unconstrained;
        let is_stencil = |Access { callee, taps, .. }: &Access| match graph.is_inlined(*callee) {
            true => self.of(*callee).has_stencil || (*taps > 1.0 && graph.node(*callee).producers.iter().any(is_open)),
            false => *taps > 1.0 && is_open(callee),
        };
        let is_contraction = |stage: &StageProfile| {
            let mut runs = stage.accesses.iter().filter(|access| access.taps > MAX_CHANNELS as f32).peekable();
            runs.peek().is_some() && runs.all(|access| graph.profile(access.callee).volume < profile.volume)
        };
        // A run of channels is no stencil.
        let slides = |access: &Access| {
            access.indices.iter().zip(&access.offsets).any(|(index, [low, high])| !index.terms.is_empty() && low < high)
        };
        let needs_tiles = |&callee: &FuncId| {
            let (facts, has_updates) = (self.of(callee), graph.profile(callee).stages.len() > 1);
            !graph.node(callee).may_be_stored && (has_updates || facts.has_stencil || facts.needs_tiles)
        };
        let operand = match &profile.stages[..] {
            [only] if graph.is_inlined(func) || !node.may_be_stored => self.operand(only, profile.region.len()),
            _ => {
                let mut own =
                    Operand { strides: SmallVec::from_elem(0.0, profile.region.len()), bytes: profile.point_bytes };
                for along in &node.layout {
                    (own.strides[along.dimension], own.bytes) = (own.bytes, own.bytes * along.extent as f32);
                }
                own
            }
        };
        let mut accesses = profile.stages.iter().flat_map(|stage| &stage.accesses);
        Facts {
            operand,
            has_stencil: accesses
                .any(|access| is_stencil(access) && (slides(access) || self.of(access.callee).has_stencil)),
            is_contraction: profile.stages.iter().any(is_contraction),
            needs_tiles: profile.callees.iter().any(needs_tiles),
        }
    }
}
