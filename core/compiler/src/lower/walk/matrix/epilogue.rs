//! The points of the tile, once its folds are done.
//!
//! The sums go through workgroup memory, a slab of each subgroup's at a time. A thread then takes 8 neighbouring points
//! of a line, so that what they load and store are whole vectors, and the stage's code is there only 8 times.

use tintype_plan::{Binary, MatrixAddress, MatrixStmt, MemoryId, ValueId, Word};

use super::{Lowerer, Purpose, Tile};
use crate::contraction::{LANES, Lines, SIDE, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

/// How a subgroup's fragments make slabs, and where those go.
struct Slabs {
    memory: MemoryId,
    lines: Lines,
    /// The side of the tile that the stage's innermost loop runs along.
    inner: usize,
    /// The fragments in a slab, and the slabs that follow each other along that side.
    fragments: i64,
    along: i64,
}

impl Lowerer<'_> {
    pub(super) fn lower_epilogue(&mut self, tile: &mut Tile) -> Lowered {
        let (tiling, arrangement) = (&tile.setup.tiling, &tile.setup.arrangement);
        let (lines, inner, fragments) =
            (tiling.results(arrangement), usize::from(!tiling.rows_are_inner), tiling.slab_fragments());
        let is_own = tiling.has_results_array(arrangement);
        let suits = |array: &&(Purpose, Lines, _)| {
            if is_own { array.0 == Purpose::Results } else { array.1.bytes() >= lines.bytes() }
        };
        let memory = tile.arrays.iter().find(suits).expect("there is an array for the results").2;
        let slabs = &Slabs { memory, lines, inner, fragments, along: tiling.fragments()[inner] / fragments };
        let count = slabs.along * tiling.fragments()[1 - inner];
        self.repeat(count, |this, slab| {
            this.build.name(slab, &"slab".into());
            this.build.barrier();
            // Fragments are in registers, so their numbers must be constants.
            for number in 0..count {
                let is_it = this.build.binary_imm(Binary::Eq, slab, number);
                this.if_then(is_it, |this| this.store_slab(tile, slabs, number))?;
            }
            this.build.barrier();
            this.repeat(fragments, |this, turn| {
                let run = this.linear(&[(tile.lane, 1), (turn, LANES)], 0);
                this.lower_run(tile, slabs, slab, run)
            })
        })
    }

    /// The first group of four words of this subgroup's slab of a product.
    fn slab_start(&mut self, tile: &Tile, slabs: &Slabs, product: usize) -> ValueId {
        let (subgroups, vectors) = (tile.setup.tiling.threads() / LANES, SIDE * slabs.lines.stride);
        self.build.scale_and_offset(tile.subgroup, vectors, product as i64 * subgroups * vectors)
    }

    fn store_slab(&mut self, tile: &Tile, slabs: &Slabs, slab: i64) -> Lowered {
        let (outer, first, is_transposed) =
            (slab / slabs.along, slab % slabs.along * slabs.fragments, slabs.inner == 0);
        for (product, (_, sums)) in tile.sums.iter().enumerate() {
            let start = self.slab_start(tile, slabs, product);
            for position in 0..slabs.fragments {
                let fragment =
                    if is_transposed { sums.at(first + position, outer) } else { sums.at(outer, first + position) };
                let index = self.build.offset(start, SIDE * position / 4);
                let to =
                    MatrixAddress { memory: slabs.memory, index, stride: slabs.lines.stride as u32, is_transposed };
                self.build.matrix(MatrixStmt::Store { fragment, to });
            }
        }
        Ok(())
    }

    /// One of a slab's runs of 8 points.
    fn lower_run(&mut self, tile: &mut Tile, slabs: &Slabs, slab: ValueId, run: ValueId) -> Lowered {
        let (trace, inner, runs) = (&tile.setup.trace, slabs.inner, SIDE * slabs.fragments / VECTOR);
        let (line, in_line) = (self.build.divide_by(run, runs), self.build.remainder_by(run, runs));
        let (outer, along) = (self.build.divide_by(slab, slabs.along), self.build.remainder_by(slab, slabs.along));
        let mut place = [self.linear(&[(tile.corner[1 - inner], 1), (outer, SIDE), (line, 1)], 0); 2];
        for element in 0..VECTOR {
            place[inner] =
                self.linear(&[(tile.corner[inner], 1), (along, SIDE * slabs.fragments), (in_line, VECTOR)], element);
            let total = |fold| {
                let Some(product) = tile.sums.iter().position(|sums| sums.0 == fold) else {
                    return (fold, self.row_total(tile, fold, place[0]));
                };
                let start = self.slab_start(tile, slabs, product);
                let word = self.linear(&[(start, 4), (line, 4 * slabs.lines.stride), (in_line, VECTOR)], element);
                let bits = self.build.load_vectorized(slabs.memory, word);
                (fold, self.build.bitcast(bits, Word::F32))
            };
            let totals: Vec<_> = trace.folds_of(trace.results.iter().copied()).into_iter().map(total).collect();
            let point = &mut self.point(tile, place);
            self.supply(tile, point, &totals)?;
            self.lower_point(tile.cursor)?;
        }
        self.flush_stores(tile.cursor)
    }
}
