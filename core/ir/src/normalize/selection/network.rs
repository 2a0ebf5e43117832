//! Selection networks, made of Batcher's odd-even merges.
//!
//! The network is pruned by never using what the result doesn't need. It sorts each row first, and then merges rows in
//! pairs, so that the neighbouring windows of a tile share much of it.

use super::keys::last_key;
use super::{Emitter, Step};
use crate::{BinaryOp, ExprId, ExprKind, Reduction, Type};

impl Emitter<'_> {
    /// The selected key. `rows` are the steps, and `ty` is the type of the values that the keys stand for.
    pub(super) fn select_by_network(&mut self, reduction: &Reduction, rows: &[Vec<Step>], ty: Type) -> ExprId {
        let (mut keys, mut count) = (Vec::new(), self.number(Type::I32, 0));
        for row in rows {
            let mut row_keys = Vec::new();
            for step in row {
                let (key, counted) = self.key_at(reduction, step, ty);
                row_keys.push(vec![key]);
                count = self.op(BinaryOp::Add, count, counted);
            }
            keys.push(row_keys);
        }
        let runs = match &keys[..] {
            [only] => only.clone(),
            _ => keys.iter().map(|row| self.merge_all(row)).collect(),
        };
        let rank = self.rank(reduction, count);
        match self.exprs[rank].kind {
            ExprKind::Const(rank) if runs.len() > 1 => {
                let (first, second) = self.merge_halves(&runs);
                self.select_from_two(&first, &second, rank.bits as usize)
            }
            _ => {
                let arms = self.merge_all(&runs);
                let ty = self.exprs[arms[0]].ty;
                self.exprs.push(ExprKind::Mux { index: rank, arms }, ty, self.span)
            }
        }
    }

    /// One step's key, which sorts last if the filter rejects it, and 1 or 0 for whether it counts.
    fn key_at(&mut self, reduction: &Reduction, step: &Step, ty: Type) -> (ExprId, ExprId) {
        let values = step.iter().map(|&(var, value)| (var, self.number(Type::I32, value.into()))).collect();
        let (key, filter) = self.term_at(reduction, &values);
        let Some(condition) = filter else { return (key, self.number(Type::I32, 1)) };
        let key_type = self.exprs[key].ty;
        let choice = ExprKind::Select { condition, then: key, otherwise: self.number(key_type, last_key(ty)) };
        (self.exprs.push(choice, key_type, self.span), self.exprs.cast(condition, Type::I32))
    }

    /// Merges sorted runs into one.
    fn merge_all(&mut self, runs: &[Vec<ExprId>]) -> Vec<ExprId> {
        if let [only] = runs {
            return only.clone();
        }
        let (first, second) = self.merge_halves(runs);
        self.merge(&first, &second)
    }

    /// Merges two or more runs into two. The first has a power of 2 of them, so that windows agree on their pairs.
    fn merge_halves(&mut self, runs: &[Vec<ExprId>]) -> (Vec<ExprId>, Vec<ExprId>) {
        let (first, second) = runs.split_at(1 << (runs.len() - 1).ilog2());
        (self.merge_all(first), self.merge_all(second))
    }

    fn merge(&mut self, first: &[ExprId], second: &[ExprId]) -> Vec<ExprId> {
        match (first, second) {
            ([], only) | (only, []) => only.to_vec(),
            (&[a], &[b]) => self.exchange(a, b).into(),
            _ => {
                let [even, odd] = [0, 1].map(|parity| {
                    let [a, b] = [first, second].map(|run| Vec::from_iter(run.iter().copied().skip(parity).step_by(2)));
                    self.merge(&a, &b)
                });
                let (mut merged, pairs) = (vec![even[0]], odd.len().min(even.len() - 1));
                (0..pairs).for_each(|at| merged.extend(self.exchange(odd[at], even[at + 1])));
                merged.extend(odd[pairs..].iter().chain(&even[pairs + 1..]));
                merged
            }
        }
    }

    fn exchange(&mut self, a: ExprId, b: ExprId) -> [ExprId; 2] {
        [BinaryOp::Min, BinaryOp::Max].map(|op| self.op(op, a, b))
    }

    /// Of all ways to take `rank + 1` keys from the starts of two sorted runs, the least of the greatest keys taken.
    fn select_from_two(&mut self, first: &[ExprId], second: &[ExprId], rank: usize) -> ExprId {
        let mut candidates = Vec::new();
        for taken in (rank + 1).saturating_sub(second.len())..=first.len().min(rank + 1) {
            candidates.push(match (first[..taken].last(), second[..rank + 1 - taken].last()) {
                (Some(&a), Some(&b)) => self.op(BinaryOp::Max, a, b),
                (a, b) => *a.or(b).expect("at least one key is taken"),
            });
        }
        candidates[1..].iter().fold(candidates[0], |least, &next| self.op(BinaryOp::Min, least, next))
    }
}
