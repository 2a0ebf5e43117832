//! Separates a separable stencil, however it was written, by factoring each row of an unrolled weighted sum.
//!
//! Rows whose weights are proportional become one common subexpression, which neighbouring points share. Integer sums
//! are unchanged. Float weights may move by a few units in the last place.

use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, Reduction, ReductionKind, Scalar, Type};
use tintype_plan::ValueId;

use super::Lowerer;
use crate::lower::assumptions::Lowered;
use crate::lower::state::Env;

/// Float weights that are computed one by one are proportional only to within their rounding.
const PROPORTION_TOLERANCE: f32 = 8.0 * f32::EPSILON;
/// The nodes of a term that are looked at. Shared nodes could make a product of any length.
const MAX_PRODUCT_NODES: usize = 16;

/// The factors of a sum's term, by what they depend on. A row is one run of the innermost loop.
pub struct Factors {
    ty: Type,
    row_invariant: Vec<ExprId>,
    /// They depend on the reduction's variables alone.
    weights: Vec<ExprId>,
    data: Vec<ExprId>,
    /// The float weights of the rows so far, none proportional to another.
    distinct_rows: Vec<Vec<f32>>,
}

impl Factors {
    /// `None` unless it is a weighted sum over several loops.
    pub fn of(exprs: &Exprs, reduction: &Reduction) -> Option<Self> {
        let ([term], ReductionKind::Sum, None, [row, _, ..]) =
            (&reduction.values[..], reduction.kind, reduction.filter, &reduction.loops[..])
        else {
            return None;
        };
        let (mut row_invariant, mut weights, mut data, mut pending) = (vec![], vec![], vec![], vec![*term]);
        for _ in 0..MAX_PRODUCT_NODES {
            let Some(factor) = pending.pop() else {
                let is_weighted = row_invariant.len() + weights.len() > 0 && !data.is_empty();
                let ty = exprs[*term].ty;
                return is_weighted.then_some(Self { ty, row_invariant, weights, data, distinct_rows: vec![] });
            };
            let vars = &exprs[factor].free_vars;
            match exprs[factor].kind {
                _ if !vars.contains(&row.var) => row_invariant.push(factor),
                ExprKind::Binary(BinaryOp::Mul, left, right) => pending.extend([right, left]),
                _ if vars.iter().all(|&var| reduction.loops.iter().any(|each| each.var == var)) => weights.push(factor),
                _ => data.push(factor),
            }
        }
        None
    }

    /// The sum over one row, unrolled.
    pub(super) fn row_sum(&mut self, walk: &mut Lowerer, env: &mut Env, reduction: &Reduction) -> Lowered<ValueId> {
        let (ty, each) = (self.ty, &reduction.loops[0]);
        let range = walk.cx.schedule.sequence(each);
        let product_at = |walk: &mut Lowerer, env: &mut Env, index: u64, factors: &[ExprId]| {
            let value = walk.build.int(range.at(index).into());
            env.scoped(&[(each.var, value)], |env| product(walk, env, factors, ty))
        };
        let mut weights =
            (0..range.count).map(|index| product_at(walk, env, index, &self.weights)).collect::<Lowered<Vec<_>>>()?;
        let mut scale = product(walk, env, &self.row_invariant, ty)?;
        let constants = weights.iter().map(|&weight| Some(Scalar::from_word(ty, walk.build.const_bits(weight)?)));
        if let Some(mut constants) = constants.collect::<Option<Vec<Scalar>>>() {
            let factor = walk.build.scalar(self.factor_out(&mut constants));
            scale = walk.build.apply_binary(BinaryOp::Mul, scale, factor, ty);
            weights = constants.into_iter().map(|weight| walk.build.scalar(weight)).collect();
        }
        let mut total = walk.build.zero(ty);
        for (index, weight) in (0..).zip(weights) {
            let value = product_at(walk, env, index, &self.data)?;
            let term = walk.build.apply_binary(BinaryOp::Mul, weight, value, ty);
            total = walk.build.apply_binary(BinaryOp::Add, total, term, ty);
        }
        Ok(walk.build.apply_binary(BinaryOp::Mul, total, scale, ty))
    }

    /// Puts a row's weights in a canonical form, and gives the factor that was taken out.
    fn factor_out(&mut self, weights: &mut [Scalar]) -> Scalar {
        let ty = self.ty;
        if ty.is_integer() {
            let sign = weights.iter().map(|weight| weight.to_i64().signum()).find(|&sign| sign != 0).unwrap_or(1);
            let factor = sign * weights.iter().map(|weight| weight.to_i64()).fold(0, num_integer::gcd).max(1);
            weights.iter_mut().for_each(|weight| *weight = Scalar::from_i64(ty, weight.to_i64() / factor));
            return Scalar::from_i64(ty, factor);
        }
        let row: Vec<f32> = weights.iter().map(|weight| f32::from_bits(weight.word())).collect();
        let largest = (0..row.len()).max_by(|&a, &b| row[a].abs().total_cmp(&row[b].abs())).unwrap_or(0);
        for earlier in &self.distinct_rows {
            let factor = row[largest] / earlier[largest];
            let is_close =
                |(own, other): (&f32, &f32)| (own - other * factor).abs() <= PROPORTION_TOLERANCE * own.abs();
            if factor.is_normal() && row.iter().zip(earlier).all(is_close) {
                for (weight, other) in weights.iter_mut().zip(earlier) {
                    *weight = Scalar::from_word(ty, other.to_bits());
                }
                return Scalar::from_word(ty, factor.to_bits());
            }
        }
        self.distinct_rows.push(row);
        Scalar::from_i64(ty, 1)
    }
}

fn product(walk: &mut Lowerer, env: &mut Env, factors: &[ExprId], ty: Type) -> Lowered<ValueId> {
    let one = walk.build.scalar(Scalar::from_i64(ty, 1));
    let values = walk.eval_all(env, factors)?;
    Ok(values.into_iter().fold(one, |product, value| walk.build.apply_binary(BinaryOp::Mul, product, value, ty)))
}
