//! A pass: the loop over its rounds, as a software pipeline.
//!
//! Each round waits for its own operands, starts to fetch those of a later round, and multiplies. The slot that it
//! fetches into was last read in the round before, so one barrier a round is enough.

use tintype_plan::{Binary, FragmentRole, MatrixStmt, TensorCores, ValueId};

use super::nested::NestedState;
use super::staging::{Fetched, StagedArray};
use super::{Fragments, Lowerer, Purpose, Tile};
use crate::contraction::{Across, Operand, Pass, SIDE, Sweep};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

/// What the rounds of a pass work with.
pub struct PassState<'p> {
    pub pass: &'p Pass,
    arrays: Vec<StagedArray<'p>>,
    /// By product.
    pub sums: Vec<Fragments>,
}

impl<'p> PassState<'p> {
    pub fn array(&self, operand: &Operand, across: Across, sweep: &Sweep) -> StagedArray<'p> {
        let is_it = |array: &&StagedArray| {
            (array.staged.operand, array.staged.across, array.staged.sweep) == (operand, across, sweep)
        };
        *self.arrays.iter().find(is_it).expect("the operand is staged")
    }
}

impl Lowerer<'_> {
    pub(super) fn lower_pass(&mut self, tile: &mut Tile, pass: &Pass) -> Lowered {
        let tiling = tile.setup.tiling;
        let (rounds, ahead) = (tiling.rounds(pass), (tiling.slots(pass) - 1).max(1));
        let arrays = self.fill_pipeline(tile, pass, ahead)?;
        let cleared = |this: &mut Self, name: &str| -> Vec<Fragments> {
            let sums =
                pass.products.iter().map(|_| this.declare_fragments(name, FragmentRole::Sum, tiling.fragments()));
            let sums: Vec<_> = sums.collect();
            sums.iter().for_each(|&sums| this.clear(sums));
            sums
        };
        let state = &PassState { pass, arrays, sums: cleared(self, "sums") };
        let totals = tiling.block_rounds(pass).map(|rounds| (rounds, cleared(self, "totals")));
        let nested = (!pass.nested.is_empty()).then(|| self.begin_nested(tile, state)).transpose()?;
        self.finish_copies(tile, 0);
        let nested = nested.map(|nested| self.load_resident(tile, state, nested)).transpose()?;
        let skipping = nested.as_ref().map(|_| self.find_skipping(tile, pass)).transpose()?.flatten();

        self.repeat(rounds, |this, round| {
            this.build.name(round, &"round".into());
            let (mut is_wanted, mut stores) = (this.build.boolean(false), Vec::new());
            if rounds > ahead {
                this.finish_copies(tile, ahead - 1);
                let later = this.build.offset(round, ahead);
                let exists = this.build.binary_imm(Binary::Lt, later, rounds);
                let later = this.build.binary_imm(Binary::Min, later, rounds - 1);
                let is_busy = this.is_busy(tile, pass, skipping.as_ref(), later)?;
                is_wanted = this.build.and(exists, is_busy);
                let mut copies = Vec::new();
                for &array in state.arrays.iter().filter(|array| !array.staged.is_resident) {
                    copies.extend(this.fetch(tile, pass, array, later)?);
                }
                stores.extend(copies.extract_if(.., |fetched| !Fetched::is_copy(fetched)));
                this.put(is_wanted, &copies)?;
            }
            match &nested {
                Some(nested) => this.nested_round(tile, state, nested, skipping.as_ref(), round)?,
                None => this.plain_round(tile, state, round),
            }
            // These wait for their loads, which have had the whole round to arrive.
            this.put(is_wanted, &stores)?;
            let Some((block_rounds, totals)) = &totals else { return Ok(()) };
            let in_block = this.build.remainder_by(round, *block_rounds);
            let ends_block = this.build.binary_imm(Binary::Eq, in_block, block_rounds - 1);
            this.if_then(ends_block, |this| this.end_block(tile, state, totals, nested.as_ref()))
        })?;

        if let Some((_, totals)) = &totals {
            self.end_block(tile, state, totals, nested.as_ref())?;
        }
        let results = totals.map_or(state.sums.clone(), |(_, totals)| totals);
        tile.sums.extend(pass.products.iter().map(|product| product.fold).zip(results));
        if let Some(nested) = &nested {
            self.end_nested(tile, pass, nested);
        }
        Ok(())
    }

    /// Declares the operands' arrays, and fetches the rounds before `ahead`.
    fn fill_pipeline<'p>(&mut self, tile: &mut Tile, pass: &'p Pass, ahead: i64) -> Lowered<Vec<StagedArray<'p>>> {
        // An earlier pass may still be reading the same arrays.
        if !tile.arrays.is_empty() {
            self.finish_copies(tile, 0);
        }
        let (always, mut arrays) = (self.build.boolean(true), Vec::new());
        for (number, staged) in tile.setup.tiling.staged(pass).into_iter().enumerate() {
            let name = if staged.across == Across::Rows { "left_tile" } else { "right_tile" };
            let filled = if staged.is_resident { 1 } else { ahead };
            let memory = self.array(tile, name, (Purpose::Staged(number), staged.lines), filled)?;
            let array = *arrays.push_mut(StagedArray { staged, memory });
            self.repeat(filled, |this, round| {
                let fetched = this.fetch(tile, pass, array, round)?;
                this.put(always, &fetched)
            })?;
        }
        pass.products.iter().try_for_each(|product| self.results_array(tile, product.fold).map(drop))?;
        Ok(arrays)
    }

    /// Makes all but the `pending` latest rounds' operands visible to every thread.
    fn finish_copies(&mut self, tile: &Tile, pending: i64) {
        if tile.setup.tiling.cores == TensorCores::Mma {
            self.build.matrix(MatrixStmt::AwaitCopies { pending: pending as u8 });
        }
        self.build.barrier();
    }

    fn plain_round(&mut self, tile: &Tile, state: &PassState, round: ValueId) {
        let (tiling, sweep) = (&tile.setup.tiling, &state.pass.sweep);
        let left = self.declare_fragments("left", FragmentRole::Left, [tiling.fragments()[0], 1]);
        let right = self.declare_fragments("right", FragmentRole::Right, [1, 1]).at(0, 0);
        for depth in 0..tiling.depth / SIDE {
            let mut loaded = None;
            for (product, &sums) in state.pass.products.iter().zip(&state.sums) {
                if loaded.replace(&product.left) != Some(&product.left) {
                    for row in 0..left.extents[0] {
                        let array = state.array(&product.left, Across::Rows, sweep);
                        let from = self.address(array, round, (tile.corner[0], row), depth);
                        self.build.matrix(MatrixStmt::Load { fragment: left.at(row, 0), from });
                    }
                }
                for column in 0..sums.extents[1] {
                    let array = state.array(&product.right, Across::Columns, sweep);
                    let from = self.address(array, round, (tile.corner[1], column), depth);
                    self.build.matrix(MatrixStmt::Load { fragment: right, from });
                    self.multiply_add(sums, column, left, 0, right);
                }
            }
        }
    }

    /// Moves the sums of a block of rounds to the totals.
    fn end_block(
        &mut self,
        tile: &Tile,
        state: &PassState,
        totals: &[Fragments],
        nested: Option<&NestedState>,
    ) -> Lowered {
        for (&sums, &totals) in state.sums.iter().zip(totals) {
            totals.all().zip(sums.all()).for_each(|(total, part)| self.build.matrix(MatrixStmt::Add { total, part }));
            self.clear(sums);
        }
        nested.into_iter().for_each(|nested| self.end_row_block(tile, state.pass, nested));
        Ok(())
    }
}
