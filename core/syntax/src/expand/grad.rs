//! The arguments of `grad`.

use tintype_ir::ExprKind;
use tintype_ir::diagnostic::Span;
use tintype_ir::grad::Variable;

use super::Expander;
use super::value::{Evaluated, Value};
use crate::diagnostics::Fallible;
use crate::typeck::OperandKind;

impl<'s> Expander<'s> {
    pub(super) fn gradient(&mut self, loss: &Evaluated, variable: &Evaluated, span: Span) -> Fallible<Value<'s>> {
        let Value::Func(loss_func) = loss.value else {
            let hint = "define it as `loss() = ...`, and pass its name with no `()`";
            return Err(self.mismatch(loss, "a Func with no variables", Some(hint.into())));
        };
        let with_respect_to = self.as_variable(variable).ok_or_else(|| {
            let hint = "pass its name with no `(...)`; for the slope by any other value, make that a Func";
            self.mismatch(variable, "an input, a table, a param or a Func", Some(hint.into()))
        })?;
        let gradient = self.builder.gradient((loss_func, loss.span), (with_respect_to, variable.span), span)?;
        self.record_origin(gradient);
        Ok(Value::Func(gradient))
    }

    fn as_variable(&self, evaluated: &Evaluated) -> Option<Variable> {
        match &evaluated.value {
            &Value::Func(func) => Some(Variable::Func(func)),
            Value::Components(value) => {
                let OperandKind::Typed(expr) = value.single().ok()?.kind else { return None };
                let ExprKind::Param(param) = self.builder.pipeline.exprs[expr].kind else { return None };
                Some(Variable::Param(param))
            }
            _ => None,
        }
    }
}
