//! Defining, updating and calling Funcs.

use rustc_hash::FxHashSet;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::{MAX_DIMENSIONS, MAX_EXPRESSION_DEPTH};
use tintype_ir::suggest::{pluralize, quoted_list};
use tintype_ir::{Constant, ExprId, ExprKind, ForLoop, Func, FuncId, Scalar, Source, Stage, Type, VarId};

use super::{Components, IrBuilder, Operand, TypeResult};

/// `func(args) = value for loops if condition`.
pub struct Update {
    pub func: FuncId,
    pub args: Vec<Operand>,
    pub value: Components,
    pub loops: Vec<ForLoop>,
    pub condition: Option<Operand>,
    pub span: Span,
}

impl IrBuilder {
    /// `_0, _1, ...`
    pub(super) fn unnamed_vars(&mut self, count: usize, span: Span) -> Vec<VarId> {
        (0..count).map(|dimension| self.new_var(format!("_{dimension}"), span)).collect()
    }

    pub(super) fn add_func(
        &mut self,
        name: &str,
        span: Span,
        vars: Vec<VarId>,
        types: Vec<Type>,
        source: Source,
    ) -> TypeResult<FuncId> {
        MAX_DIMENSIONS.check(vars.len(), span)?;
        self.stages += 1;
        let name = name.to_owned();
        let func = Func { name, label: None, span, vars, types, source, stages: vec![], reductions: vec![] };
        Ok(self.pipeline.funcs.push(func))
    }

    /// Adds an input or a table.
    pub fn buffer(
        &mut self,
        name: &str,
        span: Span,
        ty: Type,
        dimensions: usize,
        source: Source,
    ) -> TypeResult<FuncId> {
        let vars = self.unnamed_vars(dimensions, span);
        let func = self.add_func(name, span, vars, vec![ty], source)?;
        self.analyze_func(func);
        Ok(func)
    }

    /// `name(vars) = value`, where `span` covers it all.
    pub fn define(
        &mut self,
        (name, name_span): (&str, Span),
        vars: Vec<VarId>,
        value: &Components,
        span: Span,
    ) -> TypeResult<FuncId> {
        let values: Vec<ExprId> = value.operands.iter().map(|&it| self.materialize(it)).collect::<TypeResult<_>>()?;
        let types = values.iter().map(|&value| self.pipeline.exprs[value].ty).collect();
        let args = vars.iter().map(|&var| self.push(ExprKind::Var(var), Type::I32, name_span)).collect();
        let func = self.add_func(name, name_span, vars.clone(), types, Source::Computed)?;
        self.add_stage(func, Stage { args, values, loops: vec![], condition: None, span }, &vars)?;
        self.analyze_func(func);
        self.nested_funcs.extend(value.shape.is_nested().then(|| (func, value.shape.clone())));
        Ok(func)
    }

    /// Adds a dimension to a Func that has no update and no caller yet. Its value is constant along that dimension.
    pub fn add_dimension(&mut self, func: FuncId, dimension: usize, var: VarId, span: Span) -> TypeResult<()> {
        MAX_DIMENSIONS.check(self.pipeline.funcs[func].vars.len() + 1, span)?;
        let arg = self.push(ExprKind::Var(var), Type::I32, span);
        let func = &mut self.pipeline.funcs[func];
        func.vars.insert(dimension, var);
        func.stages[0].args.insert(dimension, arg);
        Ok(())
    }

    /// Checks that `func` can be updated: it is computed, and no other Func has called it. `written` is its name at
    /// `span`.
    pub fn begin_update(&mut self, func: FuncId, written: &str, span: Span) -> TypeResult<()> {
        let definition = &self.pipeline.funcs[func];
        if !definition.is_computed() {
            let kind = match definition.source {
                Source::Input(_) => "an input",
                Source::State { .. } => "the state of an iteration",
                _ => "a table",
            };
            return Err(Diagnostic::definition(span, format!("`{written}` is {kind}, so it can't be updated"))
                .label(definition.span, "declared here")
                .hint(format!("copy it into a Func and update that: `copy(...) = {written}(...)`")));
        }
        if let Some(&(user, call)) = self.first_use.get(&func) {
            let user = &self.pipeline.funcs[user].name;
            return Err(Diagnostic::definition(
                span,
                format!("`{written}` can't be updated once `{user}` has used it"),
            )
            .label(call, format!("`{user}` uses it here"))
            .hint(format!("move this update above `{user}`, or define a new Func from `{written}`")));
        }
        self.func_ranges.remove(&func);
        self.inherited_edges.remove(&func);
        Ok(())
    }

    pub fn update(&mut self, update: Update) -> TypeResult<()> {
        let Update { func, args, value, loops, condition, span } = update;
        let stage = Stage {
            args: args.iter().map(|&it| self.index(it, "an index")).collect::<TypeResult<_>>()?,
            values: self.as_values_of(func, &value)?,
            loops,
            condition: condition.map(|it| self.condition(it)).transpose()?,
            span,
        };
        let own_vars = self.pipeline.funcs[func].vars.iter().copied().enumerate();
        let free: Vec<(usize, VarId)> =
            own_vars.filter(|&(at, var)| self.pipeline.exprs[stage.args[at]].kind == ExprKind::Var(var)).collect();
        self.check_self_reads(func, &stage, &free)?;
        let bound: Vec<VarId> = free.iter().map(|&(_, var)| var).chain(stage.loops.iter().map(|it| it.var)).collect();
        self.stages += 1;
        self.add_stage(func, stage, &bound)
    }

    fn as_values_of(&mut self, func: FuncId, value: &Components) -> TypeResult<Vec<ExprId>> {
        let Func { name, span, types, .. } = &self.pipeline.funcs[func];
        let (name, defined, types) = (name.clone(), *span, types.clone());
        let shape = self.func_shape(func);
        if value.shape != shape {
            let holds = if shape.is_nested() { shape.describe() } else { pluralize(types.len(), "part") };
            let message = format!("`{name}` has {holds}, and its new value is {}", value.describe());
            return Err(Diagnostic::typing(value.span, message).label(defined, "first defined here"));
        }
        let components = value.operands.iter().zip(types).map(|(&operand, ty)| {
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
            Err(Diagnostic::typing(operand.span, format!("{subject} is `{ty}`, and its new value is `{found}`"))
                .label(defined, "its first definition sets its type")
                .hint(format!("cast the new value with `{ty}(...)`, or the first value with `{found}(...)`")))
        });
        components.collect()
    }

    /// An update may read its own Func only with the pure variables in their own positions, and never in a reduction.
    fn check_self_reads(&self, func: FuncId, stage: &Stage, free: &[(usize, VarId)]) -> TypeResult<()> {
        let (exprs, name) = (&self.pipeline.exprs, &self.pipeline.funcs[func].name);
        let mut readers = FxHashSet::default();
        for expr in exprs.reachable(stage.roots()) {
            let is_reader = match &exprs[expr].kind {
                ExprKind::Call { func: callee, args, .. } if *callee == func => {
                    if let Some(&(_, var)) = free.iter().find(|&&(at, var)| exprs[args[at]].kind != ExprKind::Var(var))
                    {
                        let var = &self.pipeline.vars[var].name;
                        let message = format!("an update of `{name}` must read it with `{var}` unchanged in its place");
                        return Err(Diagnostic::definition(exprs[expr].span, message)
                            .hint(format!("to visit each `{var}` in order, add `for {var} in a..b`")));
                    }
                    true
                }
                _ => exprs.operands(expr).iter().any(|operand| readers.contains(operand)),
            };
            if is_reader && matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                return Err(Diagnostic::definition(
                    exprs[expr].span,
                    format!("a reduction can't read `{name}` in its update"),
                )
                .hint("give the update itself a `for`, or put the result in a new Func"));
            }
            readers.extend(is_reader.then_some(expr));
        }
        Ok(())
    }

    /// Adds a stage whose free variables must be in `bound`, and records its callees and reductions.
    fn add_stage(&mut self, func: FuncId, stage: Stage, bound: &[VarId]) -> TypeResult<()> {
        let exprs = &self.pipeline.exprs;
        for root in stage.roots() {
            MAX_EXPRESSION_DEPTH.check(exprs[root].depth as usize, stage.span)?;
            if let Some(&outer) = exprs[root].free_vars.iter().find(|var| !bound.contains(var)) {
                let (name, outer) = (&self.pipeline.funcs[func].name, &self.pipeline.vars[outer]);
                let message = format!("`{name}` can't depend on `{}`, which is not its own variable", outer.name);
                return Err(Diagnostic::definition(exprs[root].span, message)
                    .label(outer.span, "the variable belongs here")
                    .hint(format!("give `{name}` another dimension, and pass the value where it is called")));
            }
        }
        let reachable = exprs.reachable(stage.roots());
        self.fuel_used += reachable.len();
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

    /// Checks that `found`, a count of `noun`s, is the number of `func`'s dimensions. `written` is its name at `span`.
    pub fn expect_dimensions(
        &self,
        func: FuncId,
        written: &str,
        found: usize,
        noun: &str,
        span: Span,
    ) -> TypeResult<()> {
        let func = &self.pipeline.funcs[func];
        if found == func.vars.len() {
            return Ok(());
        }
        let expected = pluralize(func.vars.len(), "dimension");
        let vars = quoted_list(func.vars.iter().map(|&var| &self.pipeline.vars[var].name));
        let label =
            if func.is_computed() && !vars.is_empty() { format!("defined over {vars}") } else { "defined here".into() };
        let message = format!("`{written}` has {expected}, and is given {}", pluralize(found, noun));
        Err(Diagnostic::typing(span, message).label(func.span, label))
    }

    /// `func(args)`, with an argument for each dimension.
    pub fn call(&mut self, func: FuncId, args: &[Operand], span: Span) -> TypeResult<Components> {
        let args: Vec<ExprId> = args.iter().map(|&it| self.coordinate(it)).collect::<TypeResult<_>>()?;
        if let Some(entry) = self.table_entry(func, &args)
            && self.tables.may_fold(self.pipeline.funcs[func].span)
        {
            return Ok(Operand::typed(self.push_scalar(entry, span), span).into());
        }
        let types = self.pipeline.funcs[func].types.clone();
        self.consume_fuel(types.len(), span)?;
        let components = types.into_iter().enumerate().map(|(component, ty)| {
            Ok(Operand::typed(self.push(ExprKind::Call { func, args: args.clone(), component }, ty, span), span))
        });
        let operands = components.collect::<TypeResult<_>>()?;
        Ok(Components { operands, shape: self.func_shape(func), span })
    }

    fn coordinate(&mut self, operand: Operand) -> TypeResult<ExprId> {
        self.index(operand, "an index").map_err(|error| match self.type_of(operand).is_float() {
            true => error.hint(
                "to interpolate, `import sample` and write `sample.linear(f, u, v)`; or along one dimension, \
                 `lerp(f(i), f(i + 1), u - i)` with `let i = i32(floor(u))`",
            ),
            false => error,
        })
    }

    /// Folds a table lookup at constant indices, so that it can be a range's end or a split factor.
    fn table_entry(&self, func: FuncId, args: &[ExprId]) -> Option<Scalar> {
        let Source::Table(table) = &self.pipeline.funcs[func].source else { return None };
        let offset = args.iter().zip(table.extents()).try_rfold(0, |outer, (&arg, &extent)| {
            let ExprKind::Const(index) = self.pipeline.exprs[arg].kind else { return None };
            usize::try_from(index.to_i64()).ok().filter(|&index| index < extent).map(|index| outer * extent + index)
        })?;
        Some(table.get(offset))
    }
}
