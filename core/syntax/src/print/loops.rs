//! Converts sequential loops to terms.

use tintype_ir::{ExprId, LoopId};

use super::expression::TermBuilder;
use crate::unparse::{Domain, LoopShape, Term, TermKind};

impl TermBuilder<'_> {
    /// A block gives scalars or one array, so a loop is written once for each array that is read after it.
    pub(super) fn loop_result(&mut self, id: LoopId, component: usize) -> Term {
        let (exprs, each) = (&self.pipeline.exprs, &self.pipeline.exprs.loops[id]);
        let Domain { mut loops, .. } = self.domain(&[each.counter], None);
        if each.states[component].first.is_none() {
            let element = self.default_typed(exprs.stores(each.states[component].next).1[0][1]);
            return Term::reduction(TermKind::ARRAY, None, element, Domain { loops, condition: None });
        }
        let results: Vec<usize> = match each.states[component].length {
            Some(_) => vec![component],
            None => (0..each.states.len()).filter(|&state| each.states[state].length.is_none()).collect(),
        };
        let (position, is_tuple) = (results.partition_point(|&state| state < component), results.len() > 1);
        if !self.loops.contains_key(&(id, results[0])) {
            let ((counter, range), mut stores) = (loops.remove(0), Vec::new());
            let mut terms = |values: &mut dyn Iterator<Item = ExprId>| -> Vec<Term> {
                let parts = values.flat_map(|value| {
                    let (root, own) = exprs.stores(value);
                    stores.push(own.len());
                    [root].into_iter().chain(own.into_iter().flatten())
                });
                parts.map(|part| self.default_typed(part)).collect()
            };
            let (entry, body) = (terms(&mut each.entry().skip(2)), terms(&mut each.body()));
            let bound = [counter].into_iter().chain(each.states.iter().map(|state| self.variable(state.var))).collect();
            let shape =
                LoopShape { bound, exits: each.exits.len(), stores, body: body.len(), results: results.clone() };
            self.loops.insert((id, results[0]), Term::new(TermKind::Loop(shape), [vec![range], entry, body].concat()));
        }
        let whole = self.loops[&(id, results[0])].clone();
        if is_tuple { Term::new(TermKind::Component(position), vec![whole]) } else { whole }
    }
}
