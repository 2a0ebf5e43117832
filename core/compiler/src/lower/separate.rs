//! Weighted sums over several loops, with each row's common factor taken out of it.
//!
//! Rows whose weights are in proportion then become the same sum, which neighbouring points share. That separates a
//! separable stencil however it was written.

use super::expr::Env;
use super::kernel::{Lowered, Lowerer};
use tintype_ir::evaluate::LoopValues;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, Reduction, ReductionKind, Scalar, Type};
use tintype_plan::ValueId;

/// Float weights that are computed one by one are in proportion only to within their rounding.
const ROUNDING: f32 = 8.0 * f32::EPSILON;

/// The factors of a sum's term, by what they depend on.
pub struct Factors {
    ty: Type,
    /// The same all along a row.
    common: Vec<ExprId>,
    /// Of the `for` names alone.
    weights: Vec<ExprId>,
    rest: Vec<ExprId>,
    /// The float weights of the rows so far.
    patterns: Vec<Vec<f32>>,
}

impl Factors {
    pub fn of(exprs: &Exprs, reduction: &Reduction) -> Option<Self> {
        let ([term], ReductionKind::Sum, None, [row, _, ..]) =
            (&reduction.values[..], reduction.kind, reduction.filter, &reduction.loops[..])
        else {
            return None;
        };
        let mut factors = Self { ty: exprs[*term].ty, common: vec![], weights: vec![], rest: vec![], patterns: vec![] };
        let mut pending = vec![*term];
        // Shared nodes could make a product of any length.
        for _ in 0..16 {
            let Some(factor) = pending.pop() else {
                let is_weighted = factors.common.len() + factors.weights.len() > 0 && !factors.rest.is_empty();
                return is_weighted.then_some(factors);
            };
            let vars = &exprs[factor].free_vars;
            match exprs[factor].kind {
                _ if !vars.contains(&row.var) => factors.common.push(factor),
                ExprKind::Binary(BinaryOp::Mul, left, right) => pending.extend([right, left]),
                _ if vars.iter().all(|&var| reduction.loops.iter().any(|each| each.var == var)) => {
                    factors.weights.push(factor)
                }
                _ => factors.rest.push(factor),
            }
        }
        None
    }

    /// Takes a factor out of a row's constant weights.
    fn extract(&mut self, weights: &mut [Scalar]) -> Scalar {
        let ty = self.ty;
        if ty.is_integer() {
            let gcd = |a: i64, b: &Scalar| {
                let (mut a, mut b) = (a, b.to_i64().abs());
                while b != 0 {
                    (a, b) = (b, a % b);
                }
                a
            };
            let sign = weights.iter().map(|weight| weight.to_i64().signum()).find(|&sign| sign != 0).unwrap_or(1);
            let factor = sign * weights.iter().fold(0, gcd).max(1);
            weights.iter_mut().for_each(|weight| *weight = Scalar::from_i64(ty, weight.to_i64() / factor));
            return Scalar::from_i64(ty, factor);
        }
        let row: Vec<f32> = weights.iter().map(|weight| f32::from_bits(weight.word())).collect();
        let largest = (0..row.len()).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(0);
        for pattern in &self.patterns {
            let factor = row[largest] / pattern[largest];
            let fits = |(own, other): (&f32, &f32)| (own - other * factor).abs() <= ROUNDING * own.abs();
            if factor.is_normal() && row.iter().zip(pattern).all(fits) {
                weights
                    .iter_mut()
                    .zip(pattern)
                    .for_each(|(weight, other)| *weight = Scalar::from_word(ty, other.to_bits()));
                return Scalar::from_word(ty, factor.to_bits());
            }
        }
        self.patterns.push(row);
        Scalar::from_i64(ty, 1)
    }
}

impl Lowerer<'_> {
    /// The sum over the innermost loop, which is unrolled.
    pub fn weighted_row(&mut self, env: &mut Env, reduction: &Reduction, factors: &mut Factors) -> Lowered<ValueId> {
        let (ty, each) = (factors.ty, &reduction.loops[0]);
        let axis: LoopValues = self.placed.schedule.sequence(each);
        let along = |this: &mut Self, env: &mut Env, step: u64, exprs: &[ExprId]| {
            let value = this.build.int(axis.at(step).into());
            env.with(&[(each.var, value)], |env| this.product(env, exprs, ty))
        };
        let mut weights =
            (0..axis.count).map(|step| along(self, env, step, &factors.weights)).collect::<Lowered<Vec<_>>>()?;
        let mut common = self.product(env, &factors.common, ty)?;
        let known = weights.iter().map(|&weight| Some(Scalar::from_word(ty, self.build.bits(weight)?)));
        if let Some(mut known) = known.collect::<Option<Vec<Scalar>>>() {
            let factor = self.build.scalar(factors.extract(&mut known));
            common = self.build.apply_binary(BinaryOp::Mul, common, factor, ty);
            weights = known.into_iter().map(|weight| self.build.scalar(weight)).collect();
        }
        let mut total = self.build.scalar(Scalar::from_i64(ty, 0));
        for (step, weight) in (0..).zip(weights) {
            let value = along(self, env, step, &factors.rest)?;
            let term = self.build.apply_binary(BinaryOp::Mul, weight, value, ty);
            total = self.build.apply_binary(BinaryOp::Add, total, term, ty);
        }
        Ok(self.build.apply_binary(BinaryOp::Mul, total, common, ty))
    }

    fn product(&mut self, env: &mut Env, factors: &[ExprId], ty: Type) -> Lowered<ValueId> {
        let one = self.build.scalar(Scalar::from_i64(ty, 1));
        let values = self.eval_all(env, factors)?;
        Ok(values.into_iter().fold(one, |product, value| self.build.apply_binary(BinaryOp::Mul, product, value, ty)))
    }
}
