//! The slope of each operation.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10};

use super::Fallible;
use super::backward::Backward;
use super::read::{Flow, Masking};
use crate::{BinaryMath, BinaryOp, ExprId, ExprKind, ReductionKind, UnaryMath, UnaryOp};

use BinaryOp::{Add, Div, Le, Lt, Max, Min, Mul, Ne, Or, Sub};

impl Backward<'_, '_> {
    /// `flow` times or over `factor`. `is_singular` says that this may be infinite or NaN for ordinary values.
    pub fn scaled(&mut self, flow: Flow, op: BinaryOp, factor: ExprId, is_singular: bool) -> Flow {
        let masking = if self.build.facts(factor).reads_data { flow.masking } else { Masking::None };
        let value = if is_singular || masking > Masking::Summed {
            self.build.absorbing(op, flow.value, factor)
        } else {
            let is_summed = masking == Masking::Summed && op == Mul;
            let factor = if is_summed { self.build.finite_factor(factor) } else { factor };
            self.build.binary(op, flow.value, factor)
        };
        Flow { value, ..flow }
    }

    fn negated(&mut self, flow: Flow) -> Flow {
        Flow { value: self.build.unary(UnaryOp::Neg, flow.value), ..flow }
    }

    fn math(&mut self, function: UnaryMath, value: ExprId) -> ExprId {
        self.build.unary(UnaryOp::Math(function), value)
    }

    /// `number op value`.
    fn with(&mut self, number: f64, op: BinaryOp, value: ExprId) -> ExprId {
        let number = self.build.float(self.build[value].ty, number);
        self.build.binary(op, number, value)
    }

    /// `1 op value²`.
    fn one_and_square(&mut self, op: BinaryOp, value: ExprId) -> ExprId {
        let square = self.build.binary(Mul, value, value);
        self.with(1.0, op, square)
    }

    /// Sends `flow` times the sign of `value`.
    fn send_signed(&mut self, operand: ExprId, value: ExprId, flow: Flow) {
        let (is_positive, is_not_zero) = (self.with(0.0, Lt, value), self.with(0.0, Ne, value));
        let negated = self.negated(flow).value;
        let value = self.build.select(is_positive, flow.value, negated);
        self.send_if(operand, is_not_zero, Flow { value, ..flow });
    }

    pub fn unary(&mut self, expr: ExprId, op: UnaryOp, operand: ExprId, flow: Flow) -> Fallible<()> {
        let flow = match op {
            UnaryOp::Neg => self.negated(flow),
            UnaryOp::Fract => flow,
            UnaryOp::Abs => {
                let value = self.forward(operand);
                self.send_signed(operand, value, flow);
                return Ok(());
            }
            UnaryOp::Math(function) => self.math_slope(expr, function, operand, flow),
            // No other operation but `from_bits` gives a float.
            _ => {
                return Err(super::refusal(self.build.span, "a float that is made from the bits of another")
                    .hint("write it with arithmetic, such as `abs`, `floor` and `exp2`"));
            }
        };
        self.send(operand, flow);
        Ok(())
    }

    fn math_slope(&mut self, expr: ExprId, function: UnaryMath, operand: ExprId, mut flow: Flow) -> Flow {
        use UnaryMath::*;
        let value = self.forward(if matches!(function, Sqrt | Exp | Exp2 | Tan | Tanh) { expr } else { operand });
        let (op, factor) = match function {
            Floor | Ceil | Round | Trunc => (Mul, self.with(0.0, Mul, value)),
            Sqrt => {
                // A length has slope 0 at the origin, as `abs` has.
                if self.is_sum_of_squares(operand) {
                    let is_not_zero = self.with(0.0, Ne, value);
                    flow.guard = self.build.binary(BinaryOp::And, flow.guard, is_not_zero);
                }
                (Div, self.with(2.0, Mul, value))
            }
            Exp => (Mul, value),
            Exp2 => (Mul, self.with(LN_2, Mul, value)),
            Log => (Div, value),
            Log2 => (Div, self.with(LN_2, Mul, value)),
            Log10 => (Div, self.with(LN_10, Mul, value)),
            Erf => {
                let square = self.build.binary(Mul, value, value);
                let exponent = self.build.unary(UnaryOp::Neg, square);
                let bell = self.math(Exp, exponent);
                (Mul, self.with(FRAC_2_SQRT_PI, Mul, bell))
            }
            Sin => (Mul, self.math(Cos, value)),
            Cos => (Mul, self.math(Sin, value)),
            Tan => (Mul, self.one_and_square(Add, value)),
            Asin | Acos => {
                let square = self.one_and_square(Sub, value);
                (Div, self.math(Sqrt, square))
            }
            Atan => (Div, self.one_and_square(Add, value)),
            Sinh => (Mul, self.math(Cosh, value)),
            Cosh => (Mul, self.math(Sinh, value)),
            Tanh => (Mul, self.one_and_square(Sub, value)),
        };
        let flow = self.scaled(flow, op, factor, !matches!(function, Sin | Cos | Atan | Tanh | Erf));
        if matches!(function, Cos | Acos) { self.negated(flow) } else { flow }
    }

    fn is_sum_of_squares(&self, expr: ExprId) -> bool {
        let is_square = |term: ExprId| match self.build[term].kind {
            ExprKind::Binary(Mul, left, right) => self.build.same(&[left], &[right]),
            ExprKind::Binary(BinaryOp::Math(BinaryMath::Pow), _, exponent) => self.build.is_number(exponent, 2.0),
            _ => false,
        };
        match self.build[expr].kind {
            ExprKind::Binary(Add, left, right) => is_square(right) && self.is_sum_of_squares(left),
            ExprKind::Reduce { reduction, component } => {
                let reduction = &self.build.pipeline.exprs.reductions[reduction];
                reduction.kind == ReductionKind::Sum && self.is_sum_of_squares(reduction.values[component])
            }
            _ => is_square(expr),
        }
    }

    pub fn binary(&mut self, expr: ExprId, op: BinaryOp, operands: [ExprId; 2], flow: Flow) {
        match op {
            Min | Max => self.extreme(expr, op, operands, flow),
            BinaryOp::Absd => {
                let [left, right] = operands.map(|operand| self.forward(operand));
                let (difference, negated) = (self.build.binary(Sub, left, right), self.negated(flow));
                self.send_signed(operands[0], difference, flow);
                self.send_signed(operands[1], difference, negated);
            }
            _ => {
                for side in 0..2 {
                    if self.is_active(operands[side]) {
                        let flow = self.partial(expr, op, operands, side, flow);
                        self.send(operands[side], flow);
                    }
                }
            }
        }
    }

    /// `flow` times the slope with respect to the operand on one `side`.
    fn partial(&mut self, expr: ExprId, op: BinaryOp, operands: [ExprId; 2], side: usize, flow: Flow) -> Flow {
        match (op, side) {
            (Add, _) | (Sub | BinaryOp::Rem, 0) => return flow,
            (Sub, _) => return self.negated(flow),
            (Mul, _) | (Div, 0) => {
                let other = self.forward(operands[1 - side]);
                return self.scaled(flow, op, other, op == Div);
            }
            _ => {}
        }
        let [left, right] = operands.map(|operand| self.forward(operand));
        let slope = match (op, side) {
            (BinaryOp::Math(BinaryMath::Pow), 0) => {
                let exponent = self.with(-1.0, Add, right);
                let power =
                    if self.build.is_number(exponent, 1.0) { left } else { self.build.binary(op, left, exponent) };
                self.build.absorbing(Mul, right, power)
            }
            (BinaryOp::Math(BinaryMath::Pow), _) => {
                let (power, log) = (self.forward(expr), self.math(UnaryMath::Log, left));
                self.build.absorbing(Mul, power, log)
            }
            (BinaryOp::Math(BinaryMath::Atan2), _) => {
                let squares = [left, right].map(|side| self.build.binary(Mul, side, side));
                let radius = self.build.binary(Add, squares[0], squares[1]);
                self.build.absorbing(Div, [right, left][side], radius)
            }
            (Div, _) => {
                let quotient = self.forward(expr);
                self.build.binary(Div, quotient, right)
            }
            // No other operation but `%` gives a float.
            _ => {
                let quotient = self.build.binary(Div, left, right);
                self.math(UnaryMath::Floor, quotient)
            }
        };
        let flow = self.scaled(flow, Mul, slope, true);
        if side == 1 && op != BinaryOp::Math(BinaryMath::Pow) { self.negated(flow) } else { flow }
    }

    /// A tie goes to a constant, so `max(v, 0)` has slope 0 at 0, or else to the second. But a `clamp` has slope 1 at
    /// its ends, or a value that starts at one could never leave it.
    fn extreme(&mut self, expr: ExprId, op: BinaryOp, mut operands: [ExprId; 2], flow: Flow) {
        let inner = &self.build[operands[0]];
        let opposite = if op == Min { Max } else { Min };
        if matches!(inner.kind, ExprKind::Binary(it, ..) if it == opposite) && inner.span == self.build[expr].span {
            self.clamps.extend([expr, operands[0]]);
        }
        let is_clamp = self.clamps.contains(&expr);
        if !is_clamp && self.build.as_constant(operands[0]).is_some() {
            operands.swap(0, 1);
        }
        let second = self.forward(operands[1]);
        let is_constant = self.build.as_constant(second).is_some_and(|value| !value.to_f64().is_nan());
        // The result is often stored already, where its operand is not.
        let first = self.forward(if is_constant && !is_clamp { expr } else { operands[0] });
        let (low, high) = if op == Min { (first, second) } else { (second, first) };
        let mut first_wins = self.build.binary(if is_clamp { Le } else { Lt }, low, high);
        if !is_constant {
            let is_nan = self.build.binary(Ne, second, second);
            first_wins = self.build.binary(Or, first_wins, is_nan);
        }
        self.choose(first_wins, operands, Flow { masking: flow.masking.max(Masking::Lost), ..flow });
    }
}
