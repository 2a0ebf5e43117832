//! The parts of a parallel scan that know nothing of Funcs. [`walk::scan`](super::walk) puts them to use.
//!
//! Each thread composes its steps into one [transition](transition). The workgroup composes those in a tree, and then
//! hands states back down it ([`team`]). A private [`Carry`] leads from one round of a serial loop to the next, and
//! [`carries`] from one workgroup to the next.

mod carries;
mod team;
mod transition;

pub use carries::{CarryBuffer, carries_kernel};
pub use team::Team;
pub use transition::{Monoid, Transition};

use tintype_ir::Type;
use tintype_plan::{Binary, ValueId};

use super::builder::{Builder, Values};
use super::record::Record;

/// One iteration of the serial loop along a scan.
#[derive(Clone, Copy)]
pub struct Round {
    pub index: ValueId,
    pub count: i64,
    pub counts_down: bool,
}

impl Round {
    pub fn is_first(self, build: &mut Builder) -> ValueId {
        build.binary_imm(Binary::Eq, self.index, if self.counts_down { self.count - 1 } else { 0 })
    }

    pub fn is_last(self, build: &mut Builder) -> ValueId {
        Self { counts_down: !self.counts_down, ..self }.is_first(build)
    }
}

/// Numbers that a thread keeps from one round to the next.
pub struct Carry {
    /// As this round finds them.
    pub values: Vec<ValueId>,
    record: Option<Record>,
}

impl Carry {
    /// `initial` gives the numbers for the first round.
    pub fn new(
        build: &mut Builder,
        round: Round,
        types: &[Type],
        initial: impl FnOnce(&mut Builder) -> Vec<ValueId>,
    ) -> Self {
        if round.count == 1 {
            return Self { values: initial(build), record: None };
        }
        let (record, is_first) = (Record::private(build, "carry", types), round.is_first(build));
        build.open_if(is_first);
        let values = initial(build);
        record.store(build, &values);
        build.close_if(is_first, Vec::new());
        Self { values: record.load(build, types), record: Some(record) }
    }

    pub fn pass_on(&self, build: &mut Builder, values: &[ValueId]) {
        self.record.iter().for_each(|record| record.store(build, values));
    }
}

/// The state that each of a thread's lines starts from in this round, given the transitions of its steps there.
///
/// `initial` gives a line's state before the workgroup's first step.
pub fn entering_states(
    build: &mut Builder,
    monoid: Monoid,
    (team, round): (&Team, Round),
    transitions: Vec<Transition>,
    initial: impl Fn(&mut Builder, usize) -> Values,
) -> Vec<Values> {
    // Loads of the initial states then overlap the exchange.
    let carry = |line| {
        Carry::new(build, round, &monoid.carried_types(monoid.state_types()), |build| {
            let state = initial(build, line);
            monoid.start_carrying(build, &state)
        })
    };
    let carries: Vec<Carry> = (0..transitions.len()).map(carry).collect();
    let tree = team.compose(build, monoid, transitions);
    let mut states = Vec::new();
    for (carry, total) in carries.iter().zip(&tree.totals) {
        let state = Values::from_slice(&carry.values[..monoid.algebra.size]);
        let next = monoid.add_compensated(build, &carry.values, total);
        let next = next.unwrap_or_else(|| monoid.apply(build, total, &state).to_vec());
        carry.pass_on(build, &next);
        states.push(state);
    }
    tree.descend(build, monoid, states)
}

/// Has `finish` take each line's transition over all the workgroup's steps, in one thread of the team.
pub fn block_transitions(
    build: &mut Builder,
    monoid: Monoid,
    (team, round): (&Team, Round),
    mut transitions: Vec<Transition>,
    finish: impl Fn(&mut Builder, usize, &Transition),
) {
    // Where order doesn't matter, threads needn't meet until the last round.
    let commutes = monoid.algebra.commutes();
    if !commutes {
        transitions = team.compose(build, monoid, transitions).totals;
    }
    for transition in transitions.iter_mut().filter(|_| round.count > 1) {
        let carry = Carry::new(build, round, &monoid.carried_types(monoid.algebra.transition_types()), |build| {
            let identity = monoid.identity(build).numbers();
            monoid.start_carrying(build, &identity)
        });
        let next = monoid.add_compensated(build, &carry.values, transition).unwrap_or_else(|| {
            let earlier = monoid.transition(&carry.values);
            monoid.compose(build, &earlier, transition).numbers()
        });
        carry.pass_on(build, &next);
        *transition = monoid.transition(&next);
    }
    let is_last = round.is_last(build);
    build.under(is_last, |build| {
        if commutes {
            transitions = team.compose(build, monoid, std::mem::take(&mut transitions)).totals;
        }
        let is_leader = team.is_leader(build);
        build.under(is_leader, |build| transitions.iter().enumerate().for_each(|(line, it)| finish(build, line, it)));
    });
}

impl Builder {
    /// Emits `body` under `condition`, with no branch if that is constant.
    fn under(&mut self, condition: ValueId, body: impl FnOnce(&mut Self)) {
        match self.const_bits(condition) {
            Some(0) => {}
            Some(_) => body(self),
            None => {
                self.open_if(condition);
                body(self);
                self.close_if(condition, Vec::new());
            }
        }
    }
}
