//! Defining, updating and calling Funcs.

use rustc_hash::FxHashSet;

use super::{Builder, Checked, Constant, Operand, Parts};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{DIMENSIONS, EXPRESSION_DEPTH};
use tintype_ir::suggest::{counted, listed};
use tintype_ir::{ExprId, ExprKind, ForLoop, Func, FuncId, Scalar, Source, Stage, Type, VarId};

/// `func(place) = value for loops if condition`.
pub struct Update {
    pub func: FuncId,
    pub place: Vec<Operand>,
    pub value: Parts,
    pub loops: Vec<ForLoop>,
    pub condition: Option<Operand>,
    pub span: Span,
}

impl Builder {
    /// `_0, _1, ...`
    pub(super) fn unnamed_vars(&mut self, count: usize, span: Span) -> Vec<VarId> {
        (0..count).map(|dimension| self.new_var(format!("_{dimension}"), span)).collect()
    }

    fn add_func(
        &mut self,
        name: &str,
        span: Span,
        vars: Vec<VarId>,
        types: Vec<Type>,
        source: Source,
    ) -> Checked<FuncId> {
        DIMENSIONS.check(vars.len(), span)?;
        self.stages += 1;
        let name = name.to_owned();
        let func = Func { name, label: None, span, vars, types, source, stages: vec![], reductions: vec![] };
        Ok(self.pipeline.funcs.push(func))
    }

    /// Adds an input or a table.
    pub fn buffer(&mut self, name: &str, span: Span, ty: Type, dimensions: usize, source: Source) -> Checked<FuncId> {
        let vars = self.unnamed_vars(dimensions, span);
        let func = self.add_func(name, span, vars, vec![ty], source)?;
        self.learn_func(func);
        Ok(func)
    }

    /// `name(vars) = value`, where `span` covers it all.
    pub fn define(
        &mut self,
        (name, name_span): (&str, Span),
        vars: Vec<VarId>,
        value: &Parts,
        span: Span,
    ) -> Checked<FuncId> {
        let values: Vec<ExprId> = value.operands.iter().map(|&it| self.settle(it)).collect::<Checked<_>>()?;
        let types = values.iter().map(|&value| self.pipeline.exprs[value].ty).collect();
        let place = vars.iter().map(|&var| self.push(ExprKind::Var(var), Type::I32, name_span)).collect();
        let func = self.add_func(name, name_span, vars.clone(), types, Source::Computed)?;
        self.add_stage(func, Stage { place, values, loops: vec![], condition: None, span }, &vars)?;
        self.learn_func(func);
        Ok(func)
    }

    /// Gives a Func that has no update and no user one more variable, on which its value doesn't depend.
    pub fn add_dimension(&mut self, func: FuncId, dimension: usize, var: VarId, span: Span) -> Checked<()> {
        DIMENSIONS.check(self.pipeline.funcs[func].vars.len() + 1, span)?;
        let place = self.push(ExprKind::Var(var), Type::I32, span);
        let func = &mut self.pipeline.funcs[func];
        func.vars.insert(dimension, var);
        func.stages[0].place.insert(dimension, place);
        Ok(())
    }

    /// Refuses to update what can't be. `written` is the Func's name at `span`.
    pub fn begin_update(&mut self, func: FuncId, written: &str, span: Span) -> Checked<()> {
        let held = &self.pipeline.funcs[func];
        if !held.is_computed() {
            let kind = if matches!(held.source, Source::Input(_)) { "an input" } else { "a table" };
            return Err(Diagnostic::error(span, format!("`{written}` is {kind}, so it can't be updated"))
                .label(held.span, "declared here")
                .hint(format!("copy it into a Func and update that: `copy(...) = {written}(...)`")));
        }
        if let Some(&(user, call)) = self.first_use.get(&func) {
            let user = &self.pipeline.funcs[user].name;
            return Err(Diagnostic::error(span, format!("`{written}` can't be updated once `{user}` has used it"))
                .label(call, format!("`{user}` uses it here"))
                .hint(format!("move this update above `{user}`, or define a new Func from `{written}`")));
        }
        self.func_values.remove(&func);
        Ok(())
    }

    pub fn update(&mut self, update: Update) -> Checked<()> {
        let Update { func, place, value, loops, condition, span } = update;
        let stage = Stage {
            place: place.iter().map(|&it| self.index(it, "an index")).collect::<Checked<_>>()?,
            values: self.as_values_of(func, &value)?,
            loops,
            condition: condition.map(|it| self.condition(it)).transpose()?,
            span,
        };
        let own_vars = self.pipeline.funcs[func].vars.iter().copied().enumerate();
        let free: Vec<(usize, VarId)> =
            own_vars.filter(|&(at, var)| self.pipeline.exprs[stage.place[at]].kind == ExprKind::Var(var)).collect();
        self.check_self_reads(func, &stage, &free)?;
        let bound: Vec<VarId> = free.iter().map(|&(_, var)| var).chain(stage.loops.iter().map(|it| it.var)).collect();
        self.stages += 1;
        self.add_stage(func, stage, &bound)
    }

    fn as_values_of(&mut self, func: FuncId, value: &Parts) -> Checked<Vec<ExprId>> {
        let Func { name, span, types, .. } = &self.pipeline.funcs[func];
        let (name, defined, types) = (name.clone(), *span, types.clone());
        if value.count() != types.len() {
            let message =
                format!("`{name}` has {}, and its new value is {}", counted(types.len(), "part"), value.describe());
            return Err(Diagnostic::error(value.span, message).label(defined, "first defined here"));
        }
        let parts = value.operands.iter().zip(types).map(|(&operand, ty)| {
            let found = self.type_of(operand);
            let takes_type = match operand.as_constant() {
                Some(Constant::Int(_)) => ty != Type::Bool,
                Some(Constant::Float(_)) => ty.is_float(),
                _ => found == ty,
            };
            if takes_type {
                return self.coerce(operand, ty);
            }
            let subject = if value.is_tuple() { format!("this part of `{name}`") } else { format!("`{name}`") };
            Err(Diagnostic::error(operand.span, format!("{subject} is `{ty}`, and its new value is `{found}`"))
                .label(defined, "its first definition sets its type")
                .hint(format!("cast the new value with `{ty}(...)`, or the first value with `{found}(...)`")))
        });
        parts.collect()
    }

    /// An update may read its Func only with the free variables in place, and never inside a reduction.
    fn check_self_reads(&self, func: FuncId, stage: &Stage, free: &[(usize, VarId)]) -> Checked<()> {
        let (exprs, name) = (&self.pipeline.exprs, &self.pipeline.funcs[func].name);
        let mut readers = FxHashSet::default();
        for expr in exprs.reachable(stage.roots()) {
            let is_reader = match &exprs[expr].kind {
                ExprKind::Call { func: callee, args, .. } if *callee == func => {
                    if let Some(&(_, var)) = free.iter().find(|&&(at, var)| exprs[args[at]].kind != ExprKind::Var(var))
                    {
                        let var = &self.pipeline.vars[var].name;
                        let message = format!("an update of `{name}` must read it with `{var}` unchanged in its place");
                        return Err(Diagnostic::error(exprs[expr].span, message)
                            .hint(format!("to visit each `{var}` in order, add `for {var} in a..b`")));
                    }
                    true
                }
                _ => exprs.operands(expr).iter().any(|operand| readers.contains(operand)),
            };
            if is_reader && matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                return Err(Diagnostic::error(
                    exprs[expr].span,
                    format!("a reduction can't read `{name}` in its update"),
                )
                .hint("give the update itself a `for`, or put the result in a new Func"));
            }
            readers.extend(is_reader.then_some(expr));
        }
        Ok(())
    }

    /// Adds a stage that may read the variables in `bound`, and notes what it uses.
    fn add_stage(&mut self, func: FuncId, stage: Stage, bound: &[VarId]) -> Checked<()> {
        let exprs = &self.pipeline.exprs;
        for root in stage.roots() {
            EXPRESSION_DEPTH.check(exprs[root].depth as usize, stage.span)?;
            if let Some(&outer) = exprs[root].free_vars.iter().find(|var| !bound.contains(var)) {
                let (name, outer) = (&self.pipeline.funcs[func].name, &self.pipeline.vars[outer]);
                let message = format!("`{name}` can't depend on `{}`, which is not its own variable", outer.name);
                return Err(Diagnostic::error(exprs[root].span, message)
                    .label(outer.span, "the variable belongs here")
                    .hint(format!("give `{name}` another dimension, and pass the value where it is called")));
            }
        }
        let reachable = exprs.reachable(stage.roots());
        self.steps += reachable.len();
        for expr in reachable {
            match exprs[expr].kind {
                ExprKind::Call { func: callee, .. } if callee != func => {
                    self.first_use.entry(callee).or_insert((func, exprs[expr].span));
                }
                ExprKind::Reduce { reduction, .. } => self.pipeline.funcs[func].reductions.push(reduction),
                _ => {}
            }
        }
        self.pipeline.funcs[func].stages.push(stage);
        Ok(())
    }

    /// Refuses `found` of `noun` for a Func with another number of dimensions. `written` is its name at `span`.
    pub fn expect_dimensions(&self, func: FuncId, written: &str, found: usize, noun: &str, span: Span) -> Checked<()> {
        let func = &self.pipeline.funcs[func];
        if found == func.vars.len() {
            return Ok(());
        }
        let held = counted(func.vars.len(), "dimension");
        let vars = listed(func.vars.iter().map(|&var| &self.pipeline.vars[var].name));
        let label =
            if func.is_computed() && !vars.is_empty() { format!("defined over {vars}") } else { "defined here".into() };
        let message = format!("`{written}` has {held}, and is given {}", counted(found, noun));
        Err(Diagnostic::error(span, message).label(func.span, label))
    }

    /// `func(args)`, with an argument for each dimension.
    pub fn call(&mut self, func: FuncId, args: &[Operand], span: Span) -> Checked<Parts> {
        let args: Vec<ExprId> = args.iter().map(|&it| self.index(it, "an index")).collect::<Checked<_>>()?;
        if let Some(entry) = self.table_entry(func, &args) {
            return Ok(Operand::typed(self.push_scalar(entry, span), span).into());
        }
        let types = self.pipeline.funcs[func].types.clone();
        self.spend(types.len(), span)?;
        let parts = types.into_iter().enumerate().map(|(part, ty)| {
            Ok(Operand::typed(self.push(ExprKind::Call { func, args: args.clone(), part }, ty, span), span))
        });
        Parts::collect(span, parts)
    }

    /// A table's entry at constant places is a constant, so it may end a range or set a tile's size.
    fn table_entry(&self, func: FuncId, args: &[ExprId]) -> Option<Scalar> {
        let Source::Table(table) = &self.pipeline.funcs[func].source else { return None };
        let offset = args.iter().zip(table.extents()).try_rfold(0, |outer, (&arg, &extent)| {
            let ExprKind::Const(place) = self.pipeline.exprs[arg].kind else { return None };
            usize::try_from(place.to_i64()).ok().filter(|&place| place < extent).map(|place| outer * extent + place)
        })?;
        Some(table.get(offset))
    }
}
