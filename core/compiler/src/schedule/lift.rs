//! `f.reduction(n)`: lifts a reduction expression into a Func with one update, so that it can be scheduled.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::neutral;
use tintype_ir::rewrite::{call_components, copy_vars, definition, rewrite_stage, substitute_vars};
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, Exprs, FuncId, LoopVar, Reduction, ReductionId, ReductionKind, Scalar, Stage, Type,
    UnaryOp, VarId,
};

use super::{Origin, Schedule};

impl Schedule {
    pub(super) fn reduction(&mut self, func: FuncId, index: i64, span: Span) -> Result<FuncId, Diagnostic> {
        let (name, reductions) = (self.name(func).to_owned(), &self.func(func).reductions);
        let Some(&reduction) = usize::try_from(index).ok().and_then(|index| reductions.get(index)) else {
            let hint = match reductions.len() {
                0 => format!("`{name}` has none; a `for` list on an update is scheduled through `update(n)`"),
                count => format!("they count from 0, so its last is `reduction({})`", count - 1),
            };
            return Err(Diagnostic::schedule(span, format!("`{name}` has no `reduction({index})`")).hint(hint));
        };
        if self.pipeline.exprs.reductions[reduction].kind.is_selection() {
            let message = format!(
                "`{name}.reduction({index})` is a `median` or an `nth_smallest`, which has no loops to schedule"
            );
            return Err(Diagnostic::schedule(span, message).hint("`schedule auto` runs a long one in parallel"));
        }
        self.lift(func, reduction).ok_or_else(|| {
            let (exprs, key) = (&self.pipeline.exprs, self.key(reduction));
            let local = |expr: ExprId| match exprs[expr].kind {
                ExprKind::Reduce { reduction, .. } if self.key(reduction) == key => exprs.free_local(expr),
                _ => None,
            };
            if let Some(var) = exprs.indices().find_map(local) {
                let var = &self.pipeline.vars[var].name;
                let message = format!("`{name}.reduction({index})` depends on `{var}`, which changes in a `for` block");
                return Diagnostic::schedule(span, message).hint("it runs where it is written, in the loop's thread");
            }
            Diagnostic::schedule(span, format!("nothing uses the result of `{name}.reduction({index})`"))
        })
    }

    /// The Func for one of `func`'s reductions, or `None` if its value is never used.
    pub(crate) fn lift(&mut self, func: FuncId, reduction: ReductionId) -> Option<FuncId> {
        let key = self.key(reduction);
        let origin = Origin::Reduction { of: func, key };
        if let Some(existing) = self.find_by_origin(origin) {
            return Some(existing);
        }
        let holders: Vec<(FuncId, usize, ExprId)> = self.occurrences(func, key).collect();
        let &(holder, stage, expr) = holders.first()?;
        let index = self.func(func).reductions.iter().position(|&each| self.key(each) == key)?;
        let name = format!("{}.reduction({index})", self.name(func));
        let (lifted, args) = self.define_reduction(name, holder, stage, expr);
        self.register(lifted, Some(origin));

        let kind = self.pipeline.exprs.reductions[reduction].kind;
        self.of_mut(lifted).arg_reduction = kind.fold().is_none().then_some(kind);

        let free_vars = self.pipeline.exprs[expr].free_vars.clone();
        for (holder, stage, _) in holders {
            let stage = &mut self.pipeline.funcs[holder].stages[stage];
            *stage = rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, node| {
                let ExprKind::Reduce { reduction, component } = exprs[node].kind else { return None };
                (exprs.reductions[reduction].loops[0].var == key && exprs[node].free_vars == free_vars).then(|| {
                    let call = ExprKind::Call { func: lifted, args: args.clone(), component };
                    exprs.push(call, exprs[node].ty, exprs[node].span)
                })
            });
        }
        Some(lifted)
    }

    /// Whether [`lift`](Self::lift) would give a Func.
    pub(crate) fn is_reduction_used(&self, func: FuncId, reduction: ReductionId) -> bool {
        self.occurrences(func, self.key(reduction)).next().is_some()
    }

    /// The stages that hold one of `func`'s reductions. Earlier directives may have moved it to a derived Func.
    fn occurrences(&self, func: FuncId, key: VarId) -> impl Iterator<Item = (FuncId, usize, ExprId)> {
        (self.with_derived_funcs(func).into_iter())
            .flat_map(|holder| (0..self.func(holder).stages.len()).map(move |stage| (holder, stage)))
            .filter_map(move |(holder, stage)| Some((holder, stage, self.find_reduction(holder, stage, key)?)))
    }

    /// Numbers each variable whose name an earlier one has, so that directives can name it.
    pub(super) fn rename_duplicates(&mut self, vars: &[VarId]) {
        let mut names: Vec<LoopVar> = vars.iter().map(|&var| LoopVar::new(&self.pipeline.vars[var].name)).collect();
        for (index, &var) in vars.iter().enumerate() {
            if names[..index].contains(&names[index]) {
                names[index] = names[index].clone().first_unused(|name| names.contains(name));
                self.pipeline.vars[var].name = names[index].to_string();
            }
        }
    }

    fn key(&self, reduction: ReductionId) -> VarId {
        self.pipeline.exprs.reductions[reduction].loops[0].var
    }

    fn find_reduction(&self, func: FuncId, stage: usize, key: VarId) -> Option<ExprId> {
        let exprs = &self.pipeline.exprs;
        let matches = |&expr: &ExprId| match exprs[expr].kind {
            ExprKind::Reduce { reduction, .. } => self.key(reduction) == key && exprs.free_local(expr).is_none(),
            _ => false,
        };
        exprs.reachable(self.func(func).stages[stage].roots()).into_iter().find(matches)
    }

    /// Gives the new Func, and the arguments with which `holder` calls it.
    fn define_reduction(&mut self, name: String, holder: FuncId, stage: usize, expr: ExprId) -> (FuncId, Vec<ExprId>) {
        let node = self.pipeline.exprs[expr].clone();
        let ExprKind::Reduce { reduction: id, .. } = node.kind else { unreachable!("found as a reduction") };
        let reduction = self.pipeline.exprs.reductions[id].clone();
        let span = reduction.span;

        // Its variables are the holder's, then any enclosing `for` names. One that it ignores is called at 0.
        let own = self.func(holder).vars.iter().enumerate();
        let own = own.filter(|&(dimension, _)| self.pipeline.is_free(holder, stage, dimension));
        let mut outer: Vec<VarId> = own.map(|(_, &var)| var).collect();
        let enclosing: Vec<VarId> = node.free_vars.iter().copied().filter(|var| !outer.contains(var)).collect();
        outer.extend(enclosing);
        let (vars, own_args) = copy_vars(&mut self.pipeline, &outer);
        self.rename_duplicates(&vars);
        let exprs = &mut self.pipeline.exprs;
        let argument = |var: &VarId| match node.free_vars.contains(var) {
            true => exprs.var(*var, span),
            false => exprs.constant(Scalar::i32(0), span),
        };
        let args = outer.iter().map(argument).collect();

        let initial = self.initial_values(&reduction);
        let lifted = self.declare(name, span, vars, initial.iter().map(|value| value.ty).collect());
        let old = call_components(&mut self.pipeline, lifted, &own_args, span);
        let values = self.step_values(&reduction, &old);
        let exprs = &mut self.pipeline.exprs;
        let update =
            Stage { args: own_args.clone(), values, loops: reduction.loops, condition: reduction.filter, span };
        let renaming = outer.into_iter().zip(own_args.iter().copied()).collect();
        let update = substitute_vars(exprs, &update, &renaming);
        let visible_components = initial.len() - usize::from(reduction.kind.fold().is_none());
        let components = (0..visible_components)
            .map(|component| exprs.push(ExprKind::Reduce { reduction: id, component }, initial[component].ty, span));
        let closed_form = definition(vec![], components.collect(), span);
        let closed_form = substitute_vars(exprs, &closed_form, &renaming);
        let initial = initial.into_iter().map(|value| exprs.constant(value, span)).collect();
        self.pipeline.funcs[lifted].stages = vec![definition(own_args, initial, span), update];
        self.pipeline.closed_forms.insert(lifted, closed_form.values);
        (lifted, args)
    }

    /// `argmin` and `argmax` have an extra last component, which says whether any step has run.
    pub(crate) fn initial_values(&self, reduction: &Reduction) -> Vec<Scalar> {
        let types = reduction.values.iter().map(|&value| self.pipeline.exprs[value].ty);
        match reduction.kind.fold() {
            Some(op) => types.map(|ty| neutral(op, ty)).collect(),
            None => {
                let types = reduction.loops.iter().map(|_| Type::I32).chain(types).chain([Type::Bool]);
                types.map(|ty| Scalar::from_i64(ty, 0)).collect()
            }
        }
    }

    fn step_values(&mut self, reduction: &Reduction, old: &[ExprId]) -> Vec<ExprId> {
        let (exprs, span) = (&mut self.pipeline.exprs, reduction.span);
        if let Some(op) = reduction.kind.fold() {
            return old
                .iter()
                .zip(&reduction.values)
                .map(|(&old, &value)| exprs.binary(op, old, value, span))
                .collect();
        }
        let mut candidate: Vec<ExprId> = reduction.loops.iter().map(|each| exprs.var(each.var, span)).collect();
        candidate.extend([reduction.values[0], exprs.constant(Scalar::bool(true), span)]);
        merge_arg_reductions(exprs, reduction.kind, old, &candidate, span)
    }
}

/// Combines two partial results of `argmin` or `argmax`, either of which may be empty. The earlier wins a tie.
pub(crate) fn merge_arg_reductions(
    exprs: &mut Exprs,
    kind: ReductionKind,
    earlier: &[ExprId],
    later: &[ExprId],
    span: Span,
) -> Vec<ExprId> {
    let (value, started) = (earlier.len() - 2, earlier.len() - 1);
    let (low, high) = if kind == ReductionKind::ArgMin { (earlier, later) } else { (later, earlier) };
    let mut holds = exprs.binary(BinaryOp::Le, low[value], high[value], span);
    if exprs[later[value]].ty.is_float() {
        let is_nan = exprs.binary(BinaryOp::Ne, later[value], later[value], span);
        holds = exprs.binary(BinaryOp::Or, holds, is_nan, span);
    }
    let earlier_wins = exprs.binary(BinaryOp::And, earlier[started], holds, span);
    let later_is_empty = exprs.push(ExprKind::Unary(UnaryOp::Not, later[started]), Type::Bool, span);
    let condition = exprs.binary(BinaryOp::Or, earlier_wins, later_is_empty, span);
    let choose =
        |(&then, &otherwise)| exprs.push(ExprKind::Select { condition, then, otherwise }, exprs[then].ty, span);
    let mut merged: Vec<ExprId> = earlier[..started].iter().zip(later).map(choose).collect();
    // After a step this is a constant, which the next steps fold away.
    merged.push(exprs.binary(BinaryOp::Or, earlier[started], later[started], span));
    merged
}
