//! Skips the rounds of a pass that a [`Mask`] covers.
//!
//! There each fold's step depends on the row alone. A minimum or a maximum takes it once. For a sum it must be 0 in every
//! row of the tile, as `exp(-1e30 - peak)` is, and that is tested once, before the first round.

use tintype_ir::BinaryOp;
use tintype_plan::{Binary, Shuffle, TensorCores, Unary, ValueId, Word};

use super::nested::NestedState;
use super::{Lowerer, Tile};
use crate::contraction::{Axes, CornerTest, LANES, Level, Mask, Pass, TermId};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Values;
use crate::schedule::nest::Transform;

pub struct Skipping {
    mask: Mask,
    /// The condition that masked steps add nothing to the sums. It is the same in every thread.
    adds_nothing: ValueId,
}

impl Lowerer<'_> {
    pub(super) fn find_skipping(&mut self, tile: &mut Tile, pass: &Pass) -> Lowered<Option<Skipping>> {
        let (setup, tiling) = (tile.setup, &tile.setup.tiling);
        let [rows, columns] = [0, 1].map(|side| Axes::dimensions(&setup.dimensions[side]));
        // `naga` takes no cooperative matrices under a condition on a loop's index.
        if tiling.cores == TensorCores::Cooperative {
            return Ok(None);
        }
        let is_fused = tile.cursor.nest.transforms.iter().any(|it| matches!(it, Transform::Fuse { .. }));
        let Some(mask) = setup.trace.mask(pass, rows, columns).filter(|_| !is_fused && tiling.rounds(pass) > 1) else {
            return Ok(None);
        };
        let sums: Vec<_> = mask.remaining.iter().filter(|it| setup.trace.folds[it.0].op == BinaryOp::Add).collect();
        let mut adds_nothing = self.build.boolean(true);
        for (first, &&(_, value)) in
            (0..tiling.rows).step_by(LANES as usize).flat_map(|it| sums.iter().map(move |sum| (it, sum)))
        {
            let row = self.build.offset(tile.lane, first);
            let row = self.build.binary_imm(Binary::Min, row, tiling.rows - 1);
            let value = self.masked_value(tile, pass, &mask, row, value)?;
            let is_zero = self.build.binary_imm(Binary::Eq, value, 0);
            adds_nothing = self.build.and(adds_nothing, is_zero);
        }
        if !self.build.is_const(adds_nothing) {
            let segments = self.workgroup.segments(&self.build, self.cx.target, LANES as u32);
            for bit in 0..LANES.ilog2() {
                let other = self.build.shuffle(&[adds_nothing], Shuffle::Xor(1 << bit), &segments)[0];
                adds_nothing = self.build.and(adds_nothing, other);
            }
            // All lanes agree by now, and this shows the verifier so.
            let first_lane = Shuffle::Lane(self.build.uint(0));
            adds_nothing = self.build.shuffle(&[adds_nothing], first_lane, &segments)[0];
        }
        Ok(Some(Skipping { mask, adds_nothing }))
    }

    /// What `value` is in one row wherever the mask covers it.
    fn masked_value(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        mask: &Mask,
        row: ValueId,
        value: TermId,
    ) -> Lowered<ValueId> {
        let (trace, column) = (&tile.setup.trace, self.build.int(0));
        // The result doesn't depend on the step, so nothing defines it.
        let (point, step) = (&mut self.point(tile, [row, column]), self.build.statement_result(Word::I32));
        self.enter_step(point, &pass.sweep, step);
        let earlier = trace.folds_of([value]).into_iter().filter(|&fold| trace.folds[fold].level == Level::Outer);
        let totals: Vec<_> = earlier.map(|fold| (fold, self.row_total(tile, fold, row))).collect();
        self.supply(tile, point, &totals)?;
        let condition = self.eval_term(tile, point, mask.condition)?;
        self.fold_results().assumed = Some((condition, mask.outcome));
        let value = self.eval_term(tile, point, value);
        self.fold_results().assumed = None;
        value
    }

    /// The condition that a round can't be skipped.
    pub(super) fn is_busy(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        skipping: Option<&Skipping>,
        round: ValueId,
    ) -> Lowered<ValueId> {
        let Some(Skipping { mask, adds_nothing }) = skipping else { return Ok(self.build.boolean(true)) };
        let is_masked = self.holds_at_corners(tile, pass, &mask.test, round)?;
        let is_idle = self.build.and(is_masked, *adds_nothing);
        self.build.name(is_idle, &"masked".into());
        Ok(self.build.unary(Unary::Not, is_idle))
    }

    fn holds_at_corners(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        test: &CornerTest,
        round: ValueId,
    ) -> Lowered<ValueId> {
        let (op, parts): (_, Lowered<Values>) = match *test {
            CornerTest::All(ref tests) => {
                (Binary::And, tests.iter().map(|it| self.holds_at_corners(tile, pass, it, round)).collect())
            }
            CornerTest::Any(ref tests) => {
                (Binary::Or, tests.iter().map(|it| self.holds_at_corners(tile, pass, it, round)).collect())
            }
            CornerTest::Comparison(comparison, outcome) => {
                let found = self.at_corners(tile, pass, comparison, round)?.into_iter();
                (Binary::And, Ok(found.map(|it| if outcome { it } else { self.build.unary(Unary::Not, it) }).collect()))
            }
            CornerTest::KeepsSign(term) => {
                let found = self.at_corners(tile, pass, term, round)?.into_iter();
                let negative: Values = found.map(|it| self.build.binary_imm(Binary::Lt, it, 0)).collect();
                let others: Values = negative.iter().map(|&it| self.build.unary(Unary::Not, it)).collect();
                (Binary::Or, Ok([negative, others].into_iter().map(|each| self.build.all(each)).collect()))
            }
        };
        Ok(parts?.into_iter().reduce(|all, part| self.build.binary(op, all, part)).expect("a test has a part"))
    }

    /// In the first and the last row of the tile, at the first and the last step of a round.
    fn at_corners(&mut self, tile: &mut Tile, pass: &Pass, term: TermId, round: ValueId) -> Lowered<Values> {
        let tiling = tile.setup.tiling;
        let corners = [0, tiling.rows - 1].into_iter().flat_map(|row| [(row, 0), (row, tiling.depth - 1)]);
        let value = |(row, step): (i64, i64)| {
            let place = [row, 0].map(|index| self.build.int(index));
            let (point, step) = (&mut self.point(tile, place), self.build.scale_and_offset(round, tiling.depth, step));
            self.enter_step(point, &pass.sweep, step);
            self.eval_term(tile, point, term)
        };
        corners.map(value).collect()
    }

    /// What a skipped round does to the minima and maxima.
    pub(super) fn idle_round(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        nested: &NestedState,
        skipping: &Skipping,
    ) -> Lowered {
        for (&fold, &parts) in pass.row_folds.iter().zip(&nested.parts) {
            let op = tile.setup.trace.folds[fold].op;
            let Some(&(_, value)) = skipping.mask.remaining.iter().find(|it| it.0 == fold && op != BinaryOp::Add)
            else {
                continue;
            };
            for (own_row, &row) in nested.rows.iter().enumerate() {
                let value = self.masked_value(tile, pass, &skipping.mask, row, value)?;
                self.accumulate(parts, own_row, op, value);
            }
        }
        Ok(())
    }
}
