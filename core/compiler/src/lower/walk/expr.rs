//! Evaluates Func IR expressions into kernel values, inlining the Funcs that aren't stored.
//!
//! Both arms of a `select` are evaluated unless its condition is constant, so an expression makes straight-line code,
//! apart from its reductions and loops, its calls of Funcs with updates, and its `print`s and `require`s.

use tintype_ir::evaluate::mux_arm;
use tintype_ir::interval::{Interval, Range};
use tintype_ir::{
    BinaryMath, BinaryOp, Driver, ExprId, ExprKind, FuncId, MessagePart, ParamId, ReportKind, Scalar, Source, Type,
    UnaryMath, UnaryOp,
};
use tintype_plan::{Binary, Space, ValueId};

use super::{Lowerer, uniform_word};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Emit, Values};
use crate::lower::state::{Env, StackFrame};
use crate::lower::storage::Storage;
use crate::schedule::Placement;

impl Lowerer<'_> {
    pub(super) fn eval_all(&mut self, env: &mut Env, exprs: &[ExprId]) -> Lowered<Values> {
        exprs.iter().map(|&expr| self.eval(env, expr)).collect()
    }

    pub(super) fn eval(&mut self, env: &mut Env, expr: ExprId) -> Lowered<ValueId> {
        let node = &self.cx.pipeline.exprs[expr];
        match node.kind {
            ExprKind::Const(value) => return Ok(self.build.scalar(value)),
            ExprKind::Var(var) | ExprKind::Local(var) => return Ok(env.var(var)),
            _ => {}
        }
        if let Some(value) = env.value(node.class) {
            return Ok(value);
        }
        self.spend()?;
        self.budget.enter(StackFrame::Expression);
        let outer_span = self.build.set_span(node.span);
        let value = self.eval_node(env, expr)?;
        self.build.set_span(outer_span);
        self.budget.leave(StackFrame::Expression);
        env.set_value(node.class, value);
        Ok(value)
    }

    fn eval_node(&mut self, env: &mut Env, expr: ExprId) -> Lowered<ValueId> {
        let (exprs, analysis) = (&self.cx.pipeline.exprs, self.cx.analysis);
        let ty = exprs[expr].ty;
        Ok(match exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Var(_) | ExprKind::Local(_) => unreachable!("`eval` takes the leaves"),
            ExprKind::Store { .. } => unreachable!("its loop takes a store apart"),
            ExprKind::Size(size) => self.build.int(self.cx.schedule.arguments.sizes[size.index()].into()),
            ExprKind::Param(param) => self.param(param, ty),
            ExprKind::Cast(operand) => {
                let value = self.eval(env, operand)?;
                self.build.cast(value, exprs[operand].ty, ty)
            }
            ExprKind::Unary(op, operand) => {
                let value = self.eval(env, operand)?;
                match op {
                    UnaryOp::Math(UnaryMath::Sqrt) if analysis.is_exact_at_integers(expr) => {
                        self.build.exact_sqrt(value)
                    }
                    _ => self.build.apply_unary(op, value, ty),
                }
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.eval(env, left)?, self.eval(env, right)?);
                match op {
                    BinaryOp::Div if analysis.is_exact_at_integers(expr) => self.build.exact_quotient(a, b),
                    BinaryOp::Div if ty.computes_in_f32() => self.build.loose_quotient(a, b),
                    BinaryOp::Math(BinaryMath::Pow) if analysis.is_exact_at_integers(expr) => {
                        self.build.exact_pow(a, b)
                    }
                    _ => self.build.apply_binary(op, a, b, exprs[left].ty),
                }
            }
            ExprKind::Select { condition, then, otherwise } => {
                let condition = self.eval(env, condition)?;
                let assumed = || self.folds.as_ref()?.outcome(condition);
                if let Some(holds) = self.build.const_bits(condition).map(|bits| bits != 0).or_else(assumed) {
                    return self.eval(env, if holds { then } else { otherwise });
                }
                let (then, otherwise) = (self.eval(env, then)?, self.eval(env, otherwise)?);
                self.build.select(condition, then, otherwise)
            }
            ExprKind::Mux { index, ref arms } => self.mux(env, index, arms)?,
            ExprKind::Call { func, ref args, component } => {
                let args = self.eval_all(env, args)?;
                self.call(func, args)?[component]
            }
            ExprKind::Reduce { reduction, component } => {
                if let Some(values) = env.reduction(reduction) {
                    return Ok(values[component]);
                }
                if let Some(result) = self.known_reduction(env, reduction, expr) {
                    return Ok(result);
                }
                let values = self.reduce(env, reduction, expr)?;
                env.set_reduction(reduction, values)[component]
            }
            ExprKind::Loop { id, component } => match env.loop_results(id) {
                Some(values) => values[component],
                None => {
                    let values = self.run_loop(env, id)?;
                    env.set_loop_results(id, values)[component]
                }
            },
            ExprKind::Element { array, index } => self.element(env, array, index)?,
            ExprKind::Report { kind, when, value, ref message } => {
                self.report(env, expr, kind, when, message)?;
                self.eval(env, value)?
            }
        })
    }

    /// Reads the sizes that vary between runs ahead of all else, so that any condition for versioning can use them.
    pub(super) fn read_sizes(&mut self) {
        let params = self.cx.pipeline.params.iter_enumerated();
        for (id, param) in params.filter(|(_, param)| param.driver == Some(Driver::Sizes)) {
            self.param(id, param.default.ty);
        }
    }

    pub(super) fn param(&mut self, param: ParamId, ty: Type) -> ValueId {
        let (declared, params) = (&self.cx.pipeline.params[param], &self.cx.schedule.arguments.params);
        if self.cx.analysis.is_baked(param) {
            return self.build.scalar(params[param.index()]);
        }
        let first_word = params[..param.index()].iter().map(|param| param.ty.words()).sum();
        let value = self.build.param(first_word, uniform_word(ty));
        match ty {
            _ if ty.is_64_bit() => {
                let high = self.build.param(first_word + 1, uniform_word(ty));
                self.build.pair([value, high])
            }
            Type::Bool => self.build.cast(value, Type::U32, Type::Bool),
            Type::F16 | Type::F32 => match self.cx.pipeline.params[param].range {
                Some(range) => self.build.limit_float(value, Range { lo: range.low, hi: range.high }),
                None => value,
            },
            Type::I32 if declared.driver == Some(Driver::Sizes) => {
                let [least, most] = declared.extremes().map(Scalar::to_i64);
                self.build.size(value, Interval::new(least, most), declared.default.to_i64())
            }
            _ => self.build.refine_range(value, Interval::of_type(ty)),
        }
    }

    fn mux(&mut self, env: &mut Env, index: ExprId, arms: &[ExprId]) -> Lowered<ValueId> {
        let index = self.eval(env, index)?;
        if let Some(bits) = self.build.const_bits(index) {
            return self.eval(env, arms[mux_arm(bits, arms.len())]);
        }
        let mut result = self.eval(env, arms[arms.len() - 1])?;
        for (position, &arm) in arms.iter().enumerate().rev().skip(1) {
            let is_taken = self.build.binary_imm(Binary::Eq, index, position as i64);
            if !self.build.is_always(is_taken, false) {
                let value = self.eval(env, arm)?;
                result = self.build.select(is_taken, value, result);
            }
        }
        Ok(result)
    }

    pub(super) fn call(&mut self, func: FuncId, args: Values) -> Lowered<Values> {
        // An update's reads of its own Func are never cached, since it changes the values.
        if let Some(storage) = self.realizations.in_progress(func) {
            return Ok(self.load(func, &storage, &args));
        }
        let placement = self.cx.placed.placement(func);
        let reads_realization =
            matches!(placement, Placement::Nested { .. }) || self.cx.analysis.reads_realization(func);
        let key = self.calls.key(func, args, reads_realization);
        if let Some(values) = self.calls.get(&self.build, &key) {
            return Ok(values);
        }
        self.budget.enter(StackFrame::Call);
        self.locals.call_depth += 1;
        let values = match placement {
            Placement::Inline
                if self.cx.analysis.is_dense_stencil(func)
                    && let Some(values) = self.call_at_edge(func, key.args())? =>
            {
                values
            }
            Placement::Inline => self.inline(func, key.args())?,
            Placement::PerCall => self.produce_for_call(func, key.args())?,
            _ => self.check_readable(func).map(|()| self.read_stored(func, key.args()))?,
        };
        self.locals.call_depth -= 1;
        self.budget.leave(StackFrame::Call);
        self.calls.insert(&self.build, key, values.clone());
        Ok(values)
    }

    fn inline(&mut self, func: FuncId, args: &[ValueId]) -> Lowered<Values> {
        let definition = &self.cx.pipeline.funcs[func];
        let mut env = Env::new(definition.vars.iter().copied().zip(args.iter().copied()));
        let values = self.eval_all(&mut env, &definition.stages[0].values)?;
        self.record_values(func, &values);
        self.build.mark_evaluation(func, 0);
        Ok(values)
    }

    fn read_stored(&mut self, func: FuncId, args: &[ValueId]) -> Values {
        let has_buffer = self.cx.placed.regions.get(func).is_some() && self.cx.buffers.of_func(func).is_some();
        match self.realizations.get(func).or_else(|| has_buffer.then(|| self.bind_func(func))) {
            Some(storage) => self.load(func, &storage, args),
            // Bounds inference found that this call is never reached.
            None => self.cx.pipeline.funcs[func].types.iter().map(|&ty| self.build.zero(ty)).collect(),
        }
    }

    /// A table at constant coordinates folds to a constant.
    pub(super) fn load(&mut self, func: FuncId, storage: &Storage, coordinates: &[ValueId]) -> Values {
        let may_read_padding = self.folds.is_some() || matches!(storage.space, Space::Global { writable: false, .. });
        let indices = match may_read_padding && !matches!(self.cx.pipeline.funcs[func].source, Source::Table(_)) {
            true => storage.indices_clamped_by_vector(&mut self.build, coordinates),
            false => storage.clamped_indices(&mut self.build, coordinates),
        };
        if let Source::Table(table) = &self.cx.pipeline.funcs[func].source
            && let Some(known) = indices.iter().map(|&index| self.build.const_int(index)).collect::<Option<Vec<i64>>>()
        {
            let offset =
                known.iter().zip(table.extents()).rfold(0, |outer, (&index, extent)| outer * extent + index as usize);
            return Values::from_slice(&[self.build.scalar(table.get(offset))]);
        }
        self.access().load(storage, &indices)
    }

    /// A `print` or a `require`: if `when` holds, it appends its site's index and its values to the log.
    fn report(
        &mut self,
        env: &mut Env,
        expr: ExprId,
        kind: ReportKind,
        when: ExprId,
        message: &[MessagePart],
    ) -> Lowered {
        let mut words = vec![self.build.uint(self.cx.analysis.log_sites().index_of(expr))];
        for part in message {
            if let MessagePart::Value(shown) = *part {
                let (value, ty) = (self.eval(env, shown)?, self.cx.pipeline.exprs[shown].ty);
                let value = if ty == Type::Bool { self.build.cast(value, ty, Type::U32) } else { value };
                words.extend(self.build.words(value));
            }
        }
        let fires = self.eval(env, when)?;
        self.if_then(fires, |this| this.access().append_to_log(kind, &words))
    }
}
