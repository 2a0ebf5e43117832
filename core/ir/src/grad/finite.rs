//! Keeps NaN in ignored data out of a sum of products, with no test in each term.
//!
//! A factor that isn't finite makes every sum that reads it so. If the loss is finite all the same, the adjoints of
//! those sums are 0, and the factor may be taken for 0. If it is not, there is no slope to find.

use super::build::Builder;
use crate::rewrite::copy_vars;
use crate::{BinaryOp, ExprId, ExprKind, FuncId, UnaryOp};

impl Builder<'_> {
    /// `factor`, or 0 where it isn't finite. A call stays a call, so that a product's operand can still be staged.
    pub fn finite_factor(&mut self, factor: ExprId) -> ExprId {
        self.caches.finite_factors += 1;
        let ExprKind::Call { func, args, component } = self[factor].kind.clone() else {
            return self.finite_or_zero(factor);
        };
        let copy = self.caches.finite_copies.get(&(func, component)).copied().unwrap_or_else(|| {
            let (vars, point) = copy_vars(self.pipeline, &self.pipeline.funcs[func].vars.clone());
            let value = self.call(func, &point)[component];
            let value = self.finite_or_zero(value);
            self.define("factor", &vars, vec![value])
        });
        self.caches.finite_copies.insert((func, component), copy);
        self.call(copy, &args)[0]
    }

    /// `gradient`, or NaN if `loss` isn't finite, since zeros may then stand for factors that count.
    pub fn nan_unless_finite(&mut self, gradient: FuncId, loss: FuncId) -> FuncId {
        let (vars, point) = copy_vars(self.pipeline, &self.pipeline.funcs[gradient].vars.clone());
        let loss = self.call(loss, &[])[0];
        let (has_slope, mut values) = (self.is_finite(loss), self.call(gradient, &point));
        for value in &mut values {
            let nan = self.float(self[*value].ty, f64::NAN);
            *value = if self.is_number(*value, 0.0) { *value } else { self.select(has_slope, *value, nan) };
        }
        self.define("checked", &vars, values)
    }

    fn finite_or_zero(&mut self, value: ExprId) -> ExprId {
        let is_finite = self.is_finite(value);
        self.guarded(is_finite, value)
    }

    fn is_finite(&mut self, value: ExprId) -> ExprId {
        let (magnitude, infinity) = (self.unary(UnaryOp::Abs, value), self.float(self[value].ty, f64::INFINITY));
        self.binary(BinaryOp::Lt, magnitude, infinity)
    }
}
