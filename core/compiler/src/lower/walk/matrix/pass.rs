//! A pass: the loop over its rounds, as a software pipeline.
//!
//! Each round waits for its own operands, starts to fetch those of a later round, and multiplies. The slot that it
//! fetches into was last read in the round before, so one barrier a round is enough.

use std::ops::Range;

use tintype_plan::{Binary, FragmentRole, MatrixStmt, TensorCores, ValueId};

use super::masked::Skipping;
use super::nested::NestedState;
use super::products::Multiplication;
use super::staging::{Fetched, StagedArray};
use super::{Fragments, Lowerer, Purpose, Tile};
use crate::contraction::{Across, Operand, Pass, SIDE, Sweep, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

/// What the rounds of a pass work with.
pub struct PassState<'p> {
    pub pass: &'p Pass,
    arrays: Vec<StagedArray<'p>>,
    /// By product.
    pub sums: Vec<Fragments>,
}

/// A round of a pass that has no nested products.
struct PlainRound<'p> {
    /// The distinct left operands.
    lefts: Vec<(Fragments, StagedArray<'p>)>,
    products: Vec<Multiplication<'p>>,
    /// The columns of those that have been multiplied by.
    done: i64,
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
            if rounds > ahead {
                this.finish_copies(tile, ahead - 1);
            }
            // Starting copies takes a while, so the tensor cores are given work first where they can be.
            let begun = nested.is_none().then(|| this.begin_round(tile, state, round));
            let (is_wanted, stores) = this.fetch_ahead(tile, state, skipping.as_ref(), round, ahead)?;
            begun.into_iter().for_each(|begun| this.end_round(tile, begun, round));
            nested.iter().try_for_each(|nested| this.nested_round(tile, state, nested, skipping.as_ref(), round))?;
            // These wait for their loads, which have had the round to arrive.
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
        if tile.setup.tiling.has_results_array(&tile.setup.arrangement) {
            self.array(tile, "results", (Purpose::Results, tile.setup.tiling.results(&tile.setup.arrangement)), 0)?;
        }
        Ok(arrays)
    }

    /// Makes all but the `pending` latest rounds' operands visible to every thread.
    fn finish_copies(&mut self, tile: &Tile, pending: i64) {
        if tile.setup.tiling.cores >= TensorCores::Mma {
            self.build.matrix(MatrixStmt::AwaitCopies { pending: pending as u8 });
        }
        self.build.barrier();
    }

    /// Starts the copies for the round that is `ahead` of this one, and evaluates what can't be copied. Gives the condition
    /// that there is such a round, and what is still to be stored.
    fn fetch_ahead(
        &mut self,
        tile: &mut Tile,
        state: &PassState,
        skipping: Option<&Skipping>,
        round: ValueId,
        ahead: i64,
    ) -> Lowered<(ValueId, Vec<Fetched>)> {
        let (rounds, later) = (tile.setup.tiling.rounds(state.pass), self.build.offset(round, ahead));
        let exists = self.build.binary_imm(Binary::Lt, later, rounds);
        if self.build.is_always(exists, false) {
            return Ok((exists, Vec::new()));
        }
        let later = self.build.binary_imm(Binary::Min, later, rounds - 1);
        let is_busy = self.is_busy(tile, state.pass, skipping, later)?;
        let (is_wanted, mut fetched) = (self.build.and(exists, is_busy), Vec::new());
        for &array in state.arrays.iter().filter(|array| !array.staged.is_resident) {
            fetched.extend(self.fetch(tile, state.pass, array, later)?);
        }
        let (copies, stores): (Vec<_>, Vec<_>) = fetched.into_iter().partition(Fetched::is_copy);
        tile.waiting_words = tile.waiting_words.max(VECTOR * stores.len() as i64);
        self.put(is_wanted, &copies).map(|()| (is_wanted, stores))
    }

    /// Starts all of a plain round if warpgroups run it, and otherwise multiplies its first 16 terms.
    fn begin_round<'p>(&mut self, tile: &Tile, state: &PassState<'p>, round: ValueId) -> PlainRound<'p> {
        let (sweep, mut plain) = (&state.pass.sweep, PlainRound { lefts: Vec::new(), products: Vec::new(), done: 1 });
        for (product, &sums) in state.pass.products.iter().zip(&state.sums) {
            let array = state.array(&product.left, Across::Rows, sweep);
            let known = plain.lefts.iter().find(|left| left.1.memory == array.memory).map(|left| left.0);
            let left = known.unwrap_or_else(|| plain.lefts.push_mut((self.declare_left(tile), array)).0);
            let right = state.array(&product.right, Across::Columns, sweep);
            plain.products.push(Multiplication { sums, left, right, replaces: false });
        }
        if plain.products.iter().any(|product| product.right.staged.is_for_warpgroups) {
            plain.done = tile.setup.tiling.depth / SIDE;
        }
        self.plain_terms(tile, &plain, round, 0..plain.done);
        plain
    }

    fn end_round(&mut self, tile: &Tile, plain: PlainRound, round: ValueId) {
        (plain.done..tile.setup.tiling.depth / SIDE)
            .for_each(|depth| self.plain_terms(tile, &plain, round, depth..depth + 1));
        self.await_products(&plain.products);
    }

    fn plain_terms(&mut self, tile: &Tile, plain: &PlainRound, round: ValueId, depths: Range<i64>) {
        plain.lefts.iter().for_each(|&(left, array)| self.load_left(tile, left, array, round, depths.clone()));
        plain.products.iter().for_each(|product| self.multiply(tile, product, round, depths.clone()));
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
