//! The round of a pass that has nested products: they are computed first, and from their elements the steps of the row
//! folds and the left operands of the other products.
//!
//! With `mma`, a sum's fragment is laid out as a left operand is, so all this stays in registers. Cooperative matrices
//! go through workgroup memory both ways.

use rustc_hash::FxHashMap;
use tintype_plan::{
    Binary, Fragment, FragmentRole, MatrixAddress, MatrixStmt, MemoryId, TensorCores, Unary, ValueId, Word,
};

use super::masked::Skipping;
use super::packing::pack;
use super::pass::PassState;
use super::products::Multiplication;
use super::{Fragments, Lowerer, Purpose, Tile};
use crate::contraction::{Across, FoldId, Level, Lines, Pass, SIDE, Step, Sweep, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

const ELEMENTS: i64 = Fragment::ELEMENTS as i64;

pub struct NestedState {
    /// By nested product: its left operand, all the way down, and its sums for one round.
    products: Vec<(Fragments, Fragments)>,
    /// For cooperative matrices: an array for each nested product's sums, and one for each computed operand.
    exchanges: Option<[Vec<MemoryId>; 2]>,
    /// The rows of the tile that this thread has elements of.
    pub rows: Vec<ValueId>,
    /// By row fold: a word for each of those rows, and then as many for the blocks that have ended.
    pub parts: Vec<MemoryId>,
    /// The results of earlier passes' row folds, for each of those rows.
    totals: FxHashMap<FoldId, Vec<ValueId>>,
}

impl Lowerer<'_> {
    pub(super) fn begin_nested(&mut self, tile: &mut Tile, state: &PassState) -> Lowered<NestedState> {
        let (tiling, pass) = (tile.setup.tiling, state.pass);
        let (down, sharers) = (tiling.fragments()[0], tiling.threads_per_row());
        let declare = |(_, sweep): &(_, Sweep)| {
            let left = self.declare_fragments("resident", FragmentRole::Left, [down, sweep.fragments()]);
            (left, self.declare_fragments("nested", FragmentRole::Sum, [down, tiling.depth / SIDE]))
        };
        let products = pass.nested.iter().map(declare).collect();
        let mut exchanges = None;
        if tiling.cores == TensorCores::Cooperative {
            let [sums, operands] = tiling.exchanges();
            let mut arrays = |count: usize, name, purpose: fn(usize) -> Purpose, lines: Lines| {
                (0..count)
                    .map(|number| self.array(tile, name, (purpose(number), lines), 0))
                    .collect::<Lowered<Vec<_>>>()
            };
            let sums = arrays(pass.nested.len(), "nested_tile", Purpose::NestedSums, sums)?;
            exchanges = Some([sums, arrays(pass.products.len(), "left_tile", Purpose::ComputedOperand, operands)?]);
        }
        let (first, apart) = (self.build.divide_by(tile.lane, sharers), i64::from(Fragment::THREADS) / sharers);
        let row = |number| self.linear(&[(tile.corner[0], 1), (first, 1)], number * apart);
        let rows: Vec<ValueId> = (0..down * SIDE / apart).map(row).collect();
        let parts = pass.row_folds.iter().map(|&fold| self.declare_parts(tile, fold, rows.len())).collect();
        Ok(NestedState { products, exchanges, rows, parts, totals: FxHashMap::default() })
    }

    /// Loads what stays in registers throughout the pass.
    pub(super) fn load_resident(
        &mut self,
        tile: &Tile,
        state: &PassState,
        mut nested: NestedState,
    ) -> Lowered<NestedState> {
        let first_round = self.build.int(0);
        for ((product, sweep), &(left, _)) in state.pass.nested.iter().zip(&nested.products) {
            let array = state.array(&product.left, Across::Rows, sweep);
            self.load_left(tile, left, array, first_round, 0..left.extents[1]);
        }
        for fold in
            read_folds(tile, state.pass).into_iter().filter(|&it| tile.setup.trace.folds[it].level == Level::Outer)
        {
            nested.totals.insert(fold, nested.rows.iter().map(|&row| self.row_total(tile, fold, row)).collect());
        }
        Ok(nested)
    }

    pub(super) fn nested_round(
        &mut self,
        tile: &mut Tile,
        state: &PassState,
        nested: &NestedState,
        skipping: Option<&Skipping>,
        round: ValueId,
    ) -> Lowered {
        let is_busy = self.is_busy(tile, state.pass, skipping, round)?;
        self.if_then(is_busy, |this| {
            this.nested_products(tile, state, nested, round);
            this.outer_steps(tile, state, nested, round)
        })?;
        let is_idle = self.build.unary(Unary::Not, is_busy);
        skipping.map_or(Ok(()), |skipping| {
            self.if_then(is_idle, |this| this.idle_round(tile, state.pass, nested, skipping))
        })
    }

    fn nested_products(&mut self, tile: &Tile, state: &PassState, nested: &NestedState, round: ValueId) {
        let products = state.pass.nested.iter().zip(&nested.products).map(|((product, sweep), &(left, sums))| {
            Multiplication { sums, left, right: state.array(&product.right, Across::Round, sweep), replaces: true }
        });
        self.multiply_all(tile, &products.collect::<Vec<_>>(), round);
        let Some([arrays, _]) = &nested.exchanges else { return };
        for (&array, &(_, sums)) in arrays.iter().zip(&nested.products) {
            for [row, column] in sums.places() {
                let to = self.exchange_address(tile, array, tile.setup.tiling.exchanges()[0], [row, column]);
                self.build.matrix(MatrixStmt::Store { fragment: sums.at(row, column), to });
            }
        }
        self.build.barrier();
    }

    fn exchange_address(
        &mut self,
        tile: &Tile,
        memory: MemoryId,
        lines: Lines,
        [row, column]: [i64; 2],
    ) -> MatrixAddress {
        let offset = SIDE * row * lines.stride + column * lines.vectors / (tile.setup.tiling.depth / SIDE);
        let index = self.linear(&[(tile.corner[0], lines.stride)], offset);
        MatrixAddress { memory, index, stride: lines.stride as u32, is_transposed: false }
    }

    fn outer_steps(&mut self, tile: &mut Tile, state: &PassState, nested: &NestedState, round: ValueId) -> Lowered {
        let pass = state.pass;
        let lefts: Vec<Fragments> = pass.products.iter().map(|_| self.declare_left(tile)).collect();
        nested.products[0].1.places().try_for_each(|at| self.fragment_steps(tile, pass, nested, &lefts, round, at))?;
        for (&array, &left) in nested.exchanges.iter().flat_map(|[_, arrays]| arrays).zip(&lefts) {
            self.build.barrier();
            for [row, depth] in left.places() {
                let from = self.exchange_address(tile, array, tile.setup.tiling.exchanges()[1], [row, depth]);
                self.build.matrix(MatrixStmt::Load { fragment: left.at(row, depth), from });
            }
        }
        let products =
            pass.products.iter().zip(&state.sums).zip(lefts).map(|((product, &sums), left)| Multiplication {
                sums,
                left,
                right: state.array(&product.right, Across::Columns, &pass.sweep),
                replaces: false,
            });
        self.multiply_all(tile, &products.collect::<Vec<_>>(), round);
        Ok(())
    }

    /// Evaluates the folds' steps at this thread's elements of one fragment of the nested products.
    fn fragment_steps(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        nested: &NestedState,
        lefts: &[Fragments],
        round: ValueId,
        at: [i64; 2],
    ) -> Lowered {
        let (trace, zero) = (&tile.setup.trace, self.build.int(0));
        let (mut operands, mut steps) = (vec![Vec::new(); lefts.len()], Vec::new());
        for element in 0..ELEMENTS {
            let (own_row, column) = self.element_place(tile, at, element);
            let point = &mut self.point(tile, [nested.rows[own_row], zero]);
            let step = self.linear(&[(round, tile.setup.tiling.depth), (column, 1)], 0);
            let exists = self.enter_step(point, &pass.sweep, step);
            let total = |fold: FoldId| match pass.nested.iter().position(|(product, _)| product.fold == fold) {
                Some(number) => (fold, self.nested_element(tile, nested, number, at, element)),
                None => (fold, nested.totals[&fold][own_row]),
            };
            let totals: Vec<_> = read_folds(tile, pass).into_iter().map(total).collect();
            self.supply(tile, point, &totals)?;
            for (product, operand) in pass.products.iter().zip(&mut operands) {
                let (counts, value) = (
                    self.passes(tile, point, exists, &product.left.filters)?,
                    self.eval_term(tile, point, product.left.value)?,
                );
                let nothing = self.build.float(0.0);
                operand.push(self.build.select(counts, value, nothing));
            }
            for (&fold, &parts) in pass.row_folds.iter().zip(&nested.parts) {
                let fold = &trace.folds[fold];
                let Step::Value(value) = fold.step else { unreachable!("a row fold is no product") };
                let (counts, value) =
                    (self.passes(tile, point, exists, &fold.filters)?, self.eval_term(tile, point, value)?);
                let nothing = self.neutral(fold.op);
                steps.push((parts, own_row, fold.op, self.build.select(counts, value, nothing)));
            }
        }
        for (number, operand) in operands.iter().enumerate() {
            let words = pack(&mut self.build, operand);
            self.set_operand(tile, nested, (number, lefts[number]), at, words);
            // Taking a step's value from the packed word saves rounding it twice.
            for (.., value) in &mut steps {
                let Some(element) = operand.iter().position(|it| it == value).filter(|_| !self.build.is_const(*value))
                else {
                    continue;
                };
                let bits = self.build.binary_imm(Binary::Shr, words[element / 2], 16 * (element as i64 % 2));
                *value = self.build.convert(Unary::UnpackHalf, bits, Word::F32);
            }
        }
        steps.into_iter().for_each(|(parts, own_row, op, value)| self.accumulate(parts, own_row, op, value));
        Ok(())
    }

    /// Which of this thread's rows an element is in, and its column in the round.
    fn element_place(&mut self, tile: &Tile, [row, column]: [i64; 2], element: i64) -> (usize, ValueId) {
        let sharer = self.build.remainder_by(tile.lane, tile.setup.tiling.threads_per_row());
        if tile.setup.tiling.cores == TensorCores::Cooperative {
            return (row as usize, self.build.scale_and_offset(sharer, VECTOR, SIDE * column + element));
        }
        let [down, along] = FragmentRole::Sum.position(0, element as u32).map(i64::from);
        ((2 * row + down / 8) as usize, self.build.scale_and_offset(sharer, 2, SIDE * column + along))
    }

    fn nested_element(
        &mut self,
        tile: &Tile,
        nested: &NestedState,
        number: usize,
        at: [i64; 2],
        element: i64,
    ) -> ValueId {
        let Some([arrays, _]) = &nested.exchanges else {
            let Fragment { memory, number } = nested.products[number].1.at(at[0], at[1]);
            let index = self.build.int(ELEMENTS * i64::from(number) + element);
            return self.build.load(memory, index);
        };
        let (own_row, column) = self.element_place(tile, at, element);
        let index = self.linear(&[(nested.rows[own_row], 4 * tile.setup.tiling.exchanges()[0].stride), (column, 1)], 0);
        self.build.load_vectorized(arrays[number], index)
    }

    fn set_operand(
        &mut self,
        tile: &Tile,
        nested: &NestedState,
        (number, left): (usize, Fragments),
        at: [i64; 2],
        words: [ValueId; 4],
    ) {
        let Some([_, arrays]) = &nested.exchanges else {
            for (word, value) in (0..).zip(words) {
                let index = self.build.int(4 * i64::from(left.at(at[0], at[1]).number) + word);
                self.build.store(left.memory, index, value);
            }
            return;
        };
        let (own_row, column) = self.element_place(tile, at, 0);
        let line = self.build.affine(nested.rows[own_row]).scaled(tile.setup.tiling.exchanges()[1].stride);
        self.build.store_vector(arrays[number], line.plus(&self.build.affine(column).divided(VECTOR), 1), words);
    }
}

/// The folds that the steps of a pass read, in order.
fn read_folds(tile: &Tile, pass: &Pass) -> Vec<FoldId> {
    let (trace, folds) = (&tile.setup.trace, pass.products.iter().map(|product| &product.fold).chain(&pass.row_folds));
    trace.folds_of(folds.flat_map(|&fold| trace.folds[fold].terms()))
}
