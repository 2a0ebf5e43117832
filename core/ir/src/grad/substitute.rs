//! Moves expressions to other variables, and out into Funcs of their own.

use rustc_hash::FxHashMap;

use super::build::{Builder, VarMap};
use crate::rewrite::copy_vars;
use crate::{ExprId, ExprKind, ForLoop, LoopId, Reduction, ReductionId, ReductionKind, Type, VarId};

#[derive(Default)]
struct Copies {
    /// Whether to copy the reductions and loops that don't change, too.
    is_deep: bool,
    exprs: FxHashMap<ExprId, ExprId>,
    reductions: FxHashMap<ReductionId, ReductionId>,
    loops: FxHashMap<LoopId, LoopId>,
}

impl Builder<'_> {
    /// `roots` with variables replaced. A reduction or a loop that changes gets new variables, so it captures none.
    pub fn substitute(&mut self, roots: &[ExprId], map: &VarMap) -> Vec<ExprId> {
        let mut copies = Copies::default();
        roots.iter().map(|&root| self.substituted(root, map, &mut copies)).collect()
    }

    /// `expr` with new variables for all of its reductions and loops, which later phases tell apart by those.
    pub fn with_new_binders(&mut self, expr: ExprId) -> ExprId {
        self.substituted(expr, &VarMap::default(), &mut Copies { is_deep: true, ..Copies::default() })
    }

    fn substituted(&mut self, expr: ExprId, map: &VarMap, copies: &mut Copies) -> ExprId {
        let is_deep = copies.is_deep;
        let has_binder = is_deep && self.facts(expr).has_reduction;
        if !has_binder && !self[expr].free_vars.iter().any(|var| map.contains_key(var)) {
            return expr;
        }
        if let Some(&known) = copies.exprs.get(&expr) {
            return known;
        }
        let kind = match self[expr].kind.clone() {
            ExprKind::Var(var) | ExprKind::Local(var) => return map[&var],
            ExprKind::Reduce { reduction: id, component } => {
                let reduction = *copies.reductions.entry(id).or_insert_with(|| self.copy_reduction(id, map, is_deep));
                ExprKind::Reduce { reduction, component }
            }
            ExprKind::Loop { id, component } => ExprKind::Loop {
                id: *copies.loops.entry(id).or_insert_with(|| self.copy_loop(id, map, is_deep)),
                component,
            },
            kind => kind.map_operands(|operand| {
                let new = self.substituted(operand, map, copies);
                if matches!(kind, ExprKind::Call { .. }) { self.simplified(new) } else { new }
            }),
        };
        let (ty, span) = (self[expr].ty, self[expr].span);
        *copies.exprs.entry(expr).or_insert(self.pipeline.exprs.push(kind, ty, span))
    }

    fn copy_reduction(&mut self, id: ReductionId, map: &VarMap, is_deep: bool) -> ReductionId {
        let (old, mut map) = (self.pipeline.exprs.reductions[id].clone(), map.clone());
        let loops = self.copy_loops(&old.loops, &mut map);
        let mut copies = Copies { is_deep, ..Copies::default() };
        let mut copy = |&expr: &ExprId| self.substituted(expr, &map, &mut copies);
        let (filter, values) = (old.filter.as_ref().map(&mut copy), old.values.iter().map(copy).collect());
        self.pipeline.exprs.reductions.push(Reduction { loops, filter, values, ..old })
    }

    fn copy_loop(&mut self, id: LoopId, map: &VarMap, is_deep: bool) -> LoopId {
        let (mut each, mut map) = (self.pipeline.exprs.loops[id].clone(), map.clone());
        let states = each.states.iter_mut().map(|state| (&mut state.var, Some(state.next)));
        for (var, next) in states.chain([(&mut each.counter.var, None)]) {
            let new = self.pipeline.vars.push(self.pipeline.vars[*var].clone());
            let local = self.push(ExprKind::Local(new), next.map_or(Type::I32, |next| self[next].ty));
            map.insert(std::mem::replace(var, new), local);
        }
        let mut copies = Copies { is_deep, ..Copies::default() };
        let each = each.map_operands(&mut |operand| self.substituted(operand, &map, &mut copies));
        self.pipeline.exprs.loops.push(each)
    }

    /// Copies of `loops` with new variables, which `map` gains.
    pub fn copy_loops(&mut self, loops: &[ForLoop], map: &mut VarMap) -> Vec<ForLoop> {
        let copy = |each: &ForLoop| {
            let (vars, exprs) = copy_vars(self.pipeline, &[each.var]);
            map.insert(each.var, exprs[0]);
            ForLoop { var: vars[0], ..*each }
        };
        loops.iter().map(copy).collect()
    }

    /// Like [`reduce`](Self::reduce), over copies of `loops`, and as a Func of its own.
    pub fn reduce_copy(
        &mut self,
        kind: ReductionKind,
        loops: &[ForLoop],
        filter: ExprId,
        value: ExprId,
    ) -> Vec<ExprId> {
        let key = [self.int(kind as i64), filter, value, self.var(loops[0].var)].map(|it| self[it].class);
        if let Some(calls) = self.caches.reduced.get(&key) {
            return calls.clone();
        }
        let mut map = VarMap::default();
        let loops = self.copy_loops(loops, &mut map);
        let copies = self.substitute(&[filter, value], &map);
        let components = self.reduce(kind, &loops, copies[0], &copies[1..]);
        let calls = self.hoist(&components, kind.name());
        self.caches.reduced.insert(key, calls.clone());
        calls
    }

    /// Calls of a new Func that holds `values`, so that the scheduler may compute them once.
    pub fn hoist(&mut self, values: &[ExprId], role: &str) -> Vec<ExprId> {
        let key: Vec<ExprId> = values.iter().map(|&value| self[value].class).collect();
        if let Some(calls) = self.caches.hoisted.get(&key) {
            return calls.clone();
        }
        let mut free: Vec<VarId> = values.iter().flat_map(|&value| &self[value].free_vars).copied().collect();
        free.sort_unstable();
        free.dedup();
        let (vars, args) = copy_vars(self.pipeline, &free);
        let values = self.substitute(values, &free.iter().copied().zip(args).collect());
        let (func, args) = (self.define(role, &vars, values), self.point(&free));
        let calls = self.call(func, &args);
        self.caches.hoisted.insert(key, calls.clone());
        calls
    }

    /// `expr` with each reduction and loop in a Func of its own. A gradient evaluates it in other loops than the loss
    /// did, and would otherwise repeat them at each of those steps.
    pub fn lift_reductions(&mut self, expr: ExprId) -> ExprId {
        if !self.facts(expr).has_reduction || self.is_static(expr) {
            return expr;
        }
        let class = self[expr].class;
        if let Some(&known) = self.caches.lifted.get(&class) {
            return known;
        }
        let lifted = match self[expr].kind.clone() {
            ExprKind::Reduce { reduction, component } => {
                let components = self.components(reduction);
                self.hoist(&components, self.pipeline.exprs.reductions[reduction].kind.name())[component]
            }
            ExprKind::Loop { .. } | ExprKind::Element { .. } => self.hoist(&[expr], "loop")[0],
            kind => {
                let kind = kind.map_operands(|operand| self.lift_reductions(operand));
                self.push(kind, self[expr].ty)
            }
        };
        *self.caches.lifted.entry(class).or_insert(lifted)
    }
}
