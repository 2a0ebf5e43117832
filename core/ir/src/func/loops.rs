//! Sequential loops, which is what a `for` with a block becomes.
//!
//! They are in SSA form, like the rest of the IR: a step computes the next value of each state from the current ones.
//! Unlike a reduction's, the steps can't be reordered, so no directive reaches into a loop.

use serde::{Deserialize, Serialize};

use super::{ExprId, ForLoop, VarId};
use crate::define_id;
use crate::diagnostic::Span;

define_id!(#[derive(Serialize, Deserialize)] pub LoopId);

/// Its body reads the counter and the states as [`Local`](super::ExprKind::Local)s.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// Its ends need not be static. Bounds inference limits the trip count.
    pub counter: ForLoop,
    pub states: Vec<State>,
    /// Each step tests them in order, and goes on to the next values only if none is taken.
    pub exits: Vec<Exit>,
    pub span: Span,
}

/// A loop-carried scalar or array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct State {
    pub var: VarId,
    /// `None` for an array that the loop fills, one element a step, and never reads.
    pub first: Option<ExprId>,
    /// For an array, it derives from `var` by stores and inner loops.
    pub next: ExprId,
    /// `Some` for an array.
    pub length: Option<u32>,
}

/// A `break`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Exit {
    pub when: ExprId,
    /// The loop's results, one for each state.
    pub values: Vec<ExprId>,
}

impl Loop {
    /// The expressions that are evaluated once, before the first step.
    pub fn entry(&self) -> impl Iterator<Item = ExprId> {
        [self.counter.start, self.counter.end].into_iter().chain(self.states.iter().filter_map(|state| state.first))
    }

    /// The expressions that a step may evaluate, in order.
    pub fn body(&self) -> impl Iterator<Item = ExprId> {
        let exits = self.exits.iter().flat_map(|exit| [&exit.when].into_iter().chain(&exit.values)).copied();
        exits.chain(self.states.iter().map(|state| state.next))
    }

    /// The values that a step may leave in one state: its next, and its result at each exit.
    pub fn outcomes(&self, state: usize) -> impl Iterator<Item = ExprId> {
        [self.states[state].next].into_iter().chain(self.exits.iter().map(move |exit| exit.values[state]))
    }

    pub fn binds(&self, var: VarId) -> bool {
        self.counter.var == var || self.states.iter().any(|state| state.var == var)
    }

    /// A copy with each expression replaced.
    pub fn map_operands(&self, replace: &mut dyn FnMut(ExprId) -> ExprId) -> Self {
        let mut new = self.clone();
        let states = new.states.iter_mut().flat_map(|state| state.first.iter_mut().chain([&mut state.next]));
        let exits = new.exits.iter_mut().flat_map(|exit| exit.values.iter_mut().chain([&mut exit.when]));
        for operand in [&mut new.counter.start, &mut new.counter.end].into_iter().chain(states).chain(exits) {
            *operand = replace(*operand);
        }
        new
    }
}
