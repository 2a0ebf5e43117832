//! Values that only a run's sizes and params give, and that expansion needs at once.

use tintype_ir::arguments::check_cost;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, Constant, ExprId, ExprKind, ParamId, Pipeline, Scalar, SizeId, evaluate};

use super::analysis::BindingTime;
use super::{IrBuilder, Operand, OperandKind, TypeResult};

/// The sizes and params to expand for.
#[derive(Clone, Default)]
pub struct RunValues {
    /// A param that it leaves out has its default.
    pub arguments: Arguments,
    /// For the sizes that it leaves out. `None` for a real run.
    pub stand_in_size: Option<i32>,
}

/// The expressions of sizes and params that decided a pipeline's structure, in order, with the values that they had.
#[derive(Clone, Debug, Default)]
pub struct Decisions(Vec<(ExprId, Scalar)>);

impl Decisions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether expanding for `arguments` would give the same `pipeline`.
    pub fn hold(&self, pipeline: &Pipeline, arguments: &Arguments) -> bool {
        self.0.iter().all(|&(expr, value)| evaluated(pipeline, arguments, expr) == Ok(value))
    }

    pub(crate) fn exprs(&self) -> Vec<ExprId> {
        self.0.iter().map(|decision| decision.0).collect()
    }

    /// The sizes and the params that they depend on.
    pub(crate) fn dependencies(&self, pipeline: &Pipeline) -> (Vec<SizeId>, Vec<ParamId>) {
        let (mut sizes, mut params) = (Vec::new(), Vec::new());
        // Each has one node, which all its uses share.
        for expr in pipeline.exprs.reachable(self.exprs()) {
            match pipeline.exprs[expr].kind {
                ExprKind::Size(size) => sizes.push(size),
                ExprKind::Param(param) => params.push(param),
                _ => {}
            }
        }
        (sizes, params)
    }
}

fn evaluated(pipeline: &Pipeline, arguments: &Arguments, expr: ExprId) -> TypeResult<Scalar> {
    check_cost(pipeline, arguments, vec![expr])?;
    evaluate::constant_without_overflow(pipeline, arguments, expr).ok_or_else(|| {
        Diagnostic::overflow(pipeline.exprs[expr].span, "this arithmetic on sizes and params doesn't fit `i32`")
            .hint("widen it, as in `i64(W) * H`")
    })
}

impl IrBuilder {
    /// Whether it isn't a constant, but follows from a run's sizes and params.
    pub fn is_known_per_run(&self, operand: Operand) -> bool {
        matches!(operand.kind, OperandKind::Typed(expr) if self.pipeline.exprs[expr].free_vars.is_empty()
            && self.info[expr.index()].binding_time == BindingTime::PerRun)
    }

    /// Its value, if it is a constant or [known per run](Self::is_known_per_run). The second is a decision.
    pub fn specialized_value(&mut self, operand: Operand) -> TypeResult<Option<Constant>> {
        match operand.kind {
            OperandKind::Typed(expr) if self.is_known_per_run(operand) => {
                self.fuel_used += self.pipeline.exprs.reachable([expr]).len();
                self.decide(expr).map(|value| Some(Constant::from_scalar(value)))
            }
            _ => Ok(self.constant_value(operand)),
        }
    }

    /// The value of an expression that is known per run. The pipeline then holds only while it has that value.
    pub fn decide(&self, expr: ExprId) -> TypeResult<Scalar> {
        let value = evaluated(&self.pipeline, &self.arguments(), expr);
        // One that fails is a decision too, since other values may mend it.
        self.decisions.borrow_mut().0.push((expr, *value.as_ref().unwrap_or(&Scalar::i32(0))));
        value
    }

    /// For the sizes and params that have been declared so far.
    pub fn arguments(&self) -> Arguments {
        let RunValues { arguments: given, stand_in_size } = &self.values;
        let size = |at| given.sizes.get(at).copied().or(*stand_in_size).unwrap_or_default();
        let params = self.pipeline.params.iter().enumerate().map(|(at, param)| {
            given.params.get(at).copied().filter(|value| value.ty == param.default.ty).unwrap_or(param.default)
        });
        Arguments { sizes: (0..self.pipeline.sizes.len()).map(size).collect(), params: params.collect() }
    }

    pub fn has_decided(&self) -> bool {
        !self.decisions.borrow().is_empty()
    }

    /// Why an operand is neither a constant nor known per run. `what` names its role.
    pub fn not_known_per_run(&self, operand: Operand, what: &str) -> Diagnostic {
        let OperandKind::Typed(expr) = operand.kind else { return Diagnostic::bug("a constant has no value") };
        let error = self.expect_uniform(expr, operand.span, what).err();
        error.unwrap_or_else(|| Diagnostic::bug("a uniform value is unknown"))
    }

    pub fn steps(&self) -> usize {
        self.fuel_used
    }
}
