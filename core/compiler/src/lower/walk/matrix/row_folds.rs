//! Row folds. Each thread folds its own elements of a row into a private *part*, and the parts meet in workgroup memory
//! when the pass ends.

use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, Type};
use tintype_plan::{Memory, MemoryId, Shape, Space, ValueId, Word};

use super::nested::NestedState;
use super::{Lowerer, Tile};
use crate::contraction::{FoldId, Pass};
use crate::lower::builder::Values;

impl Lowerer<'_> {
    /// For a thread that has elements of so many `rows`.
    pub(super) fn declare_parts(&mut self, tile: &Tile, fold: FoldId, rows: usize) -> MemoryId {
        let (fold, words) = (&tile.setup.trace.folds[fold], 2 * rows as u32);
        let (name, space) = (self.cx.analysis.debug_name(fold.owner).to_string(), Space::Private);
        let memory = self.build.declare(Memory { name, space, element: Word::F32, shape: Shape::Scalar, words });
        for word in 0..words {
            let (index, neutral) = (self.build.int(word.into()), self.neutral(fold.op));
            self.build.store(memory, index, neutral);
        }
        memory
    }

    pub(super) fn accumulate(&mut self, parts: MemoryId, word: usize, op: BinaryOp, value: ValueId) {
        let index = self.build.int(word as i64);
        let old = self.build.load(parts, index);
        let new = self.build.apply_binary(op, old, value, Type::F32);
        self.build.store(parts, index, new);
    }

    /// Joins what each row fold has found in a block of rounds to what it found before.
    pub(super) fn end_row_block(&mut self, tile: &Tile, pass: &Pass, nested: &NestedState) {
        for (&fold, &parts) in pass.row_folds.iter().zip(&nested.parts) {
            let op = tile.setup.trace.folds[fold].op;
            for own_row in 0..nested.rows.len() {
                let (index, neutral) = (self.build.int(own_row as i64), self.neutral(op));
                let part = self.build.load(parts, index);
                self.accumulate(parts, nested.rows.len() + own_row, op, part);
                self.build.store(parts, index, neutral);
            }
        }
    }

    /// Leaves each thread's part of each row fold in workgroup memory. Whatever comes next starts with a barrier.
    pub(super) fn end_nested(&mut self, tile: &mut Tile, pass: &Pass, nested: &NestedState) {
        let tiling = tile.setup.tiling;
        let (sharers, first) =
            (tiling.threads_per_row(), if tiling.block_rounds(pass).is_some() { nested.rows.len() } else { 0 });
        let sharer = self.build.remainder_by(tile.lane, sharers);
        for (&fold, &parts) in pass.row_folds.iter().zip(&nested.parts) {
            let (space, words) = (Space::Workgroup, (tiling.rows * sharers) as u32);
            let memory = self.build.declare(Memory { space, words, ..self.build.memory(parts).clone() });
            for (own_row, &row) in nested.rows.iter().enumerate() {
                let (from, to) =
                    (self.build.int((first + own_row) as i64), self.linear(&[(row, sharers), (sharer, 1)], 0));
                let part = self.build.load(parts, from);
                self.build.store(memory, to, part);
            }
            tile.row_parts.insert(fold, memory);
        }
    }

    /// A finished row fold's result for one row, from the parts that its threads left.
    pub(super) fn row_total(&mut self, tile: &Tile, fold: FoldId, row: ValueId) -> ValueId {
        let (op, count) = (tile.setup.trace.folds[fold].op, tile.setup.tiling.threads_per_row());
        let part = |part| {
            let index = self.build.scale_and_offset(row, count, part);
            self.build.load(tile.row_parts[&fold], index)
        };
        let parts: Values = (0..count).map(part).collect();
        parts[1..].iter().fold(parts[0], |total, &part| self.build.apply_binary(op, total, part, Type::F32))
    }

    pub(super) fn neutral(&mut self, op: BinaryOp) -> ValueId {
        self.build.scalar(neutral(op, Type::F32))
    }
}
