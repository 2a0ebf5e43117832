//! Scalar replacement of local arrays, so that a loop's states are all scalars.

use rustc_hash::FxHashMap;

use super::build::{Builder, VarMap};
use super::{Fallible, refusal};
use crate::rewrite::{copy_vars, definition, map_stage, rewrite_stage};
use crate::{BinaryOp, Exit, ExprId, ExprKind, Exprs, Loop, LoopId, Scalar, State, Type, VarId};

/// The Jacobian of a step has the square of this many entries.
const MAX_ELEMENTS: u32 = 64;

#[derive(Default)]
struct Replacement {
    /// By an array state's variable.
    vars: FxHashMap<VarId, Vec<VarId>>,
    /// By an array-valued expression.
    elements: FxHashMap<ExprId, Vec<ExprId>>,
    /// By a loop with arrays: the results of each state.
    results: FxHashMap<LoopId, Vec<Vec<ExprId>>>,
}

/// If `state` is filled as in `[e for i in 0..n]`: that `e`.
fn filling(exprs: &Exprs, state: &State) -> Option<ExprId> {
    match exprs[state.next].kind {
        ExprKind::Store { value, .. } if state.first.is_none() => Some(value),
        _ => None,
    }
}

impl Builder<'_> {
    /// `expr`, which is an element of an array or a result of a loop that has one.
    pub fn without_arrays(&mut self, expr: ExprId) -> Fallible<ExprId> {
        let exprs = &self.pipeline.exprs;
        if let ExprKind::Element { array, index } = exprs[expr].kind
            && let ExprKind::Loop { id, component } = exprs[array].kind
            && let Some(value) = filling(exprs, &exprs.loops[id].states[component])
        {
            let counter = exprs.loops[id].counter.var;
            return Ok(self.substitute(&[value], &VarMap::from_iter([(counter, index)]))[0]);
        }
        if let Some(&known) = self.caches.scalar_forms.get(&expr) {
            return Ok(known);
        }
        let mut replacement = Replacement::default();
        for node in self.pipeline.exprs.reachable([expr]) {
            let ExprKind::Loop { id, .. } = self[node].kind else { continue };
            for State { var, length, .. } in self.pipeline.exprs.loops[id].states.clone() {
                if length > Some(MAX_ELEMENTS) {
                    let what = format!("a loop that changes an array, where one has over {MAX_ELEMENTS} elements");
                    return Err(refusal(self[node].span, &what).hint("make the array a Func, and the loop its updates"));
                }
                if let Some(length) = length.filter(|_| !replacement.vars.contains_key(&var)) {
                    replacement.vars.insert(var, copy_vars(self.pipeline, &vec![var; length as usize]).0);
                }
            }
        }
        let stage = definition(Vec::new(), vec![expr], self.span);
        let scalar =
            map_stage(&mut self.pipeline.exprs, &stage, |exprs, old, new| replacement.replace(exprs, old, new));
        let scalar = self.with_new_binders(scalar.values[0]);
        Ok(*self.caches.scalar_forms.entry(expr).or_insert(scalar))
    }
}

impl Replacement {
    fn replace(&mut self, exprs: &mut Exprs, old: ExprId, new: ExprId) -> ExprId {
        let (ty, span) = (exprs[old].ty, exprs[old].span);
        let elements = match (exprs[old].kind.clone(), exprs[new].kind.clone()) {
            (ExprKind::Local(var), _) => {
                let Some(vars) = self.vars.get(&var) else { return new };
                vars.iter().map(|&var| exprs.push(ExprKind::Local(var), ty, span)).collect()
            }
            (ExprKind::Element { array, .. }, ExprKind::Element { index, .. }) => {
                let arms = self.elements[&array].clone();
                return match exprs[index].kind {
                    ExprKind::Const(at) => arms[(at.word() as usize).min(arms.len() - 1)],
                    _ => exprs.push(ExprKind::Mux { index, arms }, ty, span),
                };
            }
            (ExprKind::Store { array, .. }, ExprKind::Store { index, value, when, .. }) => {
                let store = |(position, &otherwise): (usize, &ExprId)| {
                    let position = exprs.constant(Scalar::i32(position as i32), span);
                    let is_here = exprs.binary(BinaryOp::Eq, index, position, span);
                    let condition = exprs.binary(BinaryOp::And, when, is_here, span);
                    exprs.push(ExprKind::Select { condition, then: value, otherwise }, ty, span)
                };
                self.elements[&array].iter().enumerate().map(store).collect()
            }
            (ExprKind::Loop { id, component }, ExprKind::Loop { id: rebuilt, .. }) => {
                if exprs.loops[id].states.iter().all(|state| state.length.is_none()) {
                    return new;
                }
                if !self.results.contains_key(&id) {
                    let results = self.replace_loop(exprs, &exprs.loops[id].clone(), &exprs.loops[rebuilt].clone());
                    self.results.insert(id, results);
                }
                let results = self.results[&id][component].clone();
                if exprs.loops[id].states[component].length.is_none() {
                    return results[0];
                }
                results
            }
            _ => return new,
        };
        self.elements.insert(old, elements);
        new
    }

    /// `new` is `old` with its scalar expressions replaced.
    fn replace_loop(&self, exprs: &mut Exprs, old: &Loop, new: &Loop) -> Vec<Vec<ExprId>> {
        let (span, counter) = (old.span, ExprKind::Local(old.counter.var));
        let fillings: Option<Vec<ExprId>> = new.states.iter().map(|state| filling(exprs, state)).collect();
        if let Some(values) = fillings {
            let mut results = vec![Vec::new(); values.len()];
            let stage = definition(Vec::new(), values, span);
            for position in 0..old.states[0].length.unwrap_or(0) {
                let position = exprs.constant(Scalar::from_word(Type::I32, position), span);
                let values =
                    rewrite_stage(exprs, &stage, |exprs, expr| (exprs[expr].kind == counter).then_some(position));
                results.iter_mut().zip(values.values).for_each(|(elements, value)| elements.push(value));
            }
            return results;
        }
        let parts = |old: ExprId, new: ExprId| self.elements.get(&old).cloned().unwrap_or_else(|| vec![new]);
        let (mut states, mut counts) = (Vec::new(), Vec::new());
        for (old, new) in old.states.iter().zip(&new.states) {
            let vars = self.vars.get(&old.var).cloned().unwrap_or_else(|| vec![old.var]);
            let firsts = old.first.zip(new.first).map(|(old, new)| parts(old, new)).unwrap_or_default();
            counts.push(vars.len());
            let scalars = vars.into_iter().zip(firsts).zip(parts(old.next, new.next));
            states.extend(scalars.map(|((var, first), next)| State { var, first: Some(first), next, length: None }));
        }
        let exit = |(old, new): (&Exit, &Exit)| Exit {
            when: new.when,
            values: old.values.iter().zip(&new.values).flat_map(|(&old, &new)| parts(old, new)).collect(),
        };
        let exits = old.exits.iter().zip(&new.exits).map(exit).collect();
        let types: Vec<Type> = states.iter().map(|state| exprs[state.next].ty).collect();
        let id = exprs.loops.push(Loop { counter: new.counter, states, exits, span });
        let mut results =
            types.into_iter().enumerate().map(|(component, ty)| exprs.push(ExprKind::Loop { id, component }, ty, span));
        counts.into_iter().map(|count| results.by_ref().take(count).collect()).collect()
    }
}
