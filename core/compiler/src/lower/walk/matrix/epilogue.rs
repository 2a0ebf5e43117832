//! The points of the tile, once its folds are done.
//!
//! The sums go through workgroup memory, 16 lines of each subgroup's at a time. A thread then takes 8 neighbouring points
//! of a line, so that what they load and store are whole vectors, and the stage's code is there only 8 times.

use tintype_plan::{Binary, MatrixAddress, MatrixStmt, MemoryId, ValueId};

use super::{Lowerer, Purpose, Tile};
use crate::contraction::{FoldId, LANES, SIDE, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

impl Lowerer<'_> {
    pub(super) fn results_array(&mut self, tile: &mut Tile, product: FoldId) -> Lowered<MemoryId> {
        self.array(tile, "results", (Purpose::Results(product), tile.setup.tiling.results()), 0)
    }

    pub(super) fn lower_epilogue(&mut self, tile: &mut Tile) -> Lowered {
        let tiling = tile.setup.tiling;
        let inner = usize::from(!tiling.rows_are_inner);
        let (slabs, along) = (tiling.fragments()[1 - inner], tiling.fragments()[inner]);
        self.repeat(slabs, |this, slab| {
            this.build.name(slab, &"slab".into());
            if slabs > 1 {
                this.build.barrier();
            }
            // Fragments are in registers, so their numbers must be constants.
            for number in 0..slabs {
                let is_it = this.build.binary_imm(Binary::Eq, slab, number);
                this.if_then(is_it, |this| this.store_slab(tile, number, along))?;
            }
            this.build.barrier();
            this.repeat(SIDE * SIDE * along / VECTOR / LANES, |this, turn| {
                let (run, runs) = (this.linear(&[(tile.lane, 1), (turn, LANES)], 0), SIDE * along / VECTOR);
                let (line, in_line) = (this.build.divide_by(run, runs), this.build.remainder_by(run, runs));
                this.lower_run(tile, slab, line, in_line)
            })
        })
    }

    fn store_slab(&mut self, tile: &mut Tile, slab: i64, along: i64) -> Lowered {
        let (stride, is_transposed) = (tile.setup.tiling.results().stride, tile.setup.tiling.rows_are_inner);
        for (product, sums) in tile.sums.clone() {
            let memory = self.results_array(tile, product)?;
            for position in 0..along {
                let index = self.linear(&[(tile.subgroup, SIDE * stride)], SIDE * position / 4);
                let fragment = if is_transposed { sums.at(position, slab) } else { sums.at(slab, position) };
                let to = MatrixAddress { memory, index, stride: stride as u32, is_transposed };
                self.build.matrix(MatrixStmt::Store { fragment, to });
            }
        }
        Ok(())
    }

    /// Run number `run` of 8 points, in one line of a slab.
    fn lower_run(&mut self, tile: &mut Tile, slab: ValueId, line: ValueId, run: ValueId) -> Lowered {
        let (trace, tiling) = (&tile.setup.trace, &tile.setup.tiling);
        let (inner, line_words) = (usize::from(!tiling.rows_are_inner), 4 * tiling.results().stride);
        let mut place = [self.linear(&[(tile.corner[1 - inner], 1), (slab, SIDE), (line, 1)], 0); 2];
        for element in 0..VECTOR {
            place[inner] = self.linear(&[(tile.corner[inner], 1), (run, VECTOR)], element);
            let word = self.linear(&[(tile.subgroup, SIDE * line_words), (line, line_words), (run, VECTOR)], element);
            let mut totals = Vec::new();
            for fold in trace.folds_of(trace.results.iter().copied()) {
                totals.push(match tile.row_parts.contains_key(&fold) {
                    true => (fold, self.row_total(tile, fold, place[0])),
                    false => {
                        let results = self.results_array(tile, fold)?;
                        (fold, self.build.load_vectorized(results, word))
                    }
                });
            }
            let point = &mut self.point(tile, place);
            self.supply(tile, point, &totals)?;
            self.lower_point(tile.cursor)?;
        }
        self.flush_stores(tile.cursor)
    }
}
