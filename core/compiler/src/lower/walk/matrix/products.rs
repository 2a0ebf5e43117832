//! Products of fragments with a staged operand: by each subgroup from fragments that it loads, or by warpgroups straight
//! from workgroup memory.

use std::ops::Range;

use tintype_plan::{FragmentRole, MatrixStmt, Panels, ValueId};

use super::staging::StagedArray;
use super::{Fragments, Lowerer, Tile};
use crate::contraction::{Across, SIDE};

/// `sums += left * right`, for one round.
#[derive(Clone, Copy)]
pub struct Multiplication<'a> {
    pub sums: Fragments,
    /// A column for each 16 terms.
    pub left: Fragments,
    pub right: StagedArray<'a>,
    /// The sums start from 0.
    pub replaces: bool,
}

impl Lowerer<'_> {
    /// Loads some columns of `left` from a staged operand.
    pub(super) fn load_left(
        &mut self,
        tile: &Tile,
        left: Fragments,
        from: StagedArray,
        round: ValueId,
        depths: Range<i64>,
    ) {
        for (depth, row) in depths.flat_map(|depth| (0..left.extents[0]).map(move |row| (depth, row))) {
            let from = self.address(from, round, (tile.corner[0], row), depth);
            self.build.matrix(MatrixStmt::Load { fragment: left.at(row, depth), from });
        }
    }

    /// Multiplies by some columns of the left operand, or with warpgroups, starts to.
    pub(super) fn multiply(&mut self, tile: &Tile, product: &Multiplication, round: ValueId, depths: Range<i64>) {
        let &Multiplication { sums, left, right: array, replaces } = product;
        let first = if array.staged.across == Across::Columns { tile.corner[1] } else { self.build.int(0) };
        if array.staged.is_for_warpgroups {
            let panel_stride = (!array.staged.operand.runs_in_depth).then(|| array.staged.lines.panel_vectors() as u32);
            for depth in depths {
                let index = self.address(array, round, (first, 0), depth).index;
                let right = Panels { memory: array.memory, index, width: sums.extents[1] as u8, panel_stride };
                for row in 0..sums.extents[0] {
                    let (sums, left, replaces) = (sums.at(row, 0), left.at(row, depth), replaces && depth == 0);
                    self.build.matrix(MatrixStmt::StartProduct { sums, left, right, replaces });
                }
            }
            return;
        }
        if replaces && depths.start == 0 {
            self.clear(sums);
        }
        let right = self.declare_fragments("right", FragmentRole::Right, [1, 1]).at(0, 0);
        for (depth, column) in depths.flat_map(|depth| (0..sums.extents[1]).map(move |column| (depth, column))) {
            let from = self.address(array, round, (first, column), depth);
            self.build.matrix(MatrixStmt::Load { fragment: right, from });
            for row in 0..sums.extents[0] {
                self.build.matrix(MatrixStmt::MultiplyAdd {
                    sum: sums.at(row, column),
                    left: left.at(row, depth),
                    right,
                });
            }
        }
    }

    /// Multiplies by all the columns of each, and waits for the results.
    pub(super) fn multiply_all(&mut self, tile: &Tile, products: &[Multiplication], round: ValueId) {
        products.iter().for_each(|product| self.multiply(tile, product, round, 0..product.left.extents[1]));
        self.await_products(products);
    }

    pub(super) fn await_products(&mut self, products: &[Multiplication]) {
        for product in products.iter().filter(|product| product.right.staged.is_for_warpgroups) {
            self.build.matrix(MatrixStmt::AwaitProducts { sums: product.sums.memory });
        }
    }

    /// The left operands of a round, a column for each 16 of its terms.
    pub(super) fn declare_left(&mut self, tile: &Tile) -> Fragments {
        let tiling = &tile.setup.tiling;
        self.declare_fragments("left", FragmentRole::Left, [tiling.fragments()[0], tiling.depth / SIDE])
    }
}
