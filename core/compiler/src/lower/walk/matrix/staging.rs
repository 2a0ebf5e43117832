//! Brings operands to workgroup memory, as packed `f16`s, 8 to a thread at a time.
//! Any expression can be an operand.

use tintype_plan::{Binary, MatrixAddress, MatrixStmt, Memory, MemoryId, Shape, Space, TensorCores, ValueId, Word};

use super::packing::{Contents, Element, contents};
use super::{Lowerer, Purpose, Tile};
use crate::contraction::{Across, LANES, Level, Lines, Pass, SIDE, Staged, TermId, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Emit;

/// An operand, with its array.
#[derive(Clone, Copy)]
pub struct StagedArray<'a> {
    pub staged: Staged<'a>,
    pub memory: MemoryId,
}

/// A vector that is ready to go to workgroup memory.
pub struct Fetched {
    memory: MemoryId,
    index: ValueId,
    /// False for a thread that has no vector left to take.
    is_needed: ValueId,
    contents: Contents,
}

impl Fetched {
    pub fn is_copy(&self) -> bool {
        matches!(self.contents, Contents::Copy { .. })
    }
}

impl Lowerer<'_> {
    /// The array for `purpose`. A new one is zeroed, apart from the lines of its first `filled` slots, since the verifier
    /// wants all of it written before any is read.
    pub(super) fn array(
        &mut self,
        tile: &mut Tile,
        name: &str,
        (purpose, lines): (Purpose, Lines),
        filled: i64,
    ) -> Lowered<MemoryId> {
        if let Some(&(.., memory)) = tile.arrays.iter().find(|array| (array.0, array.1) == (purpose, lines)) {
            return Ok(memory);
        }
        let (element, shape) = match purpose {
            Purpose::NestedSums(_) | Purpose::Results if tile.setup.tiling.cores == TensorCores::Cooperative => {
                (Word::F32, Shape::Vector)
            }
            _ => (Word::U32, Shape::Halves),
        };
        let words = (lines.bytes() / 4) as u32;
        let memory = self.build.declare(Memory { name: name.into(), space: Space::Workgroup, element, shape, words });
        tile.arrays.push((purpose, lines, memory));
        if lines.stride > lines.piece {
            self.zero(tile, memory, filled * lines.count, lines.stride, lines.piece)?;
        }
        self.zero(tile, memory, (lines.slots - filled) * lines.slot_vectors(), 1, filled * lines.slot_vectors())?;
        Ok(memory)
    }

    /// Zeroes `count` vectors that are `stride` apart, from `first` on.
    fn zero(&mut self, tile: &Tile, memory: MemoryId, count: i64, stride: i64, first: i64) -> Lowered {
        let (threads, zero) = (tile.setup.tiling.threads(), self.build.constant(self.build.memory(memory).element, 0));
        let store = |this: &mut Self, turn: ValueId| {
            let number = this.linear(&[(tile.lane, 1), (tile.subgroup, LANES), (turn, threads)], 0);
            let is_needed = this.build.binary_imm(Binary::Lt, number, count);
            this.if_then(is_needed, |this| {
                this.build.store_vector(memory, this.build.affine(number).scaled(stride).offset(first), [zero; 4]);
                Ok(())
            })
        };
        self.repeat(count / threads, |this, turn| store(this, turn))?;
        let last = self.build.int(count / threads);
        store(self, last)
    }

    /// A loop, unless there is at most one iteration.
    pub(super) fn repeat(&mut self, count: i64, body: impl FnOnce(&mut Self, ValueId) -> Lowered) -> Lowered {
        match count {
            0 => Ok(()),
            1 => {
                let only = self.build.int(0);
                body(self, only)
            }
            _ => {
                let index = self.build.open_loop(count as u32);
                body(self, index).map(|()| self.build.close_loop())
            }
        }
    }

    /// Evaluates this thread's share of an operand for one round.
    pub(super) fn fetch(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        array: StagedArray,
        round: ValueId,
    ) -> Lowered<Vec<Fetched>> {
        let (lines, threads) = (array.staged.lines, tile.setup.tiling.threads());
        let (total, slot) = (lines.count * lines.vectors, self.build.remainder_by(round, lines.slots));
        let fetch_one = |first: i64| {
            let number = self.linear(&[(tile.lane, 1), (tile.subgroup, LANES)], first);
            let is_needed = self.build.binary_imm(Binary::Lt, number, total);
            let number = self.build.binary_imm(Binary::Min, number, total - 1);
            let (line, vector) =
                (self.build.divide_by(number, lines.vectors), self.build.remainder_by(number, lines.vectors));
            let element = |element| {
                let along = self.build.scale_and_offset(vector, VECTOR, element);
                let place = if array.staged.operand.runs_in_depth { [line, along] } else { [along, line] };
                self.operand_element(tile, pass, &array.staged, round, place)
            };
            let elements = (0..VECTOR).map(element).collect::<Lowered<Vec<_>>>()?;
            let index = self.index_in(lines, slot, line, vector);
            let contents =
                contents(&mut self.build, &elements, tile.setup.tiling.cores, array.staged.operand.runs_in_depth);
            Ok(Fetched { memory: array.memory, index, is_needed, contents })
        };
        (0..total).step_by(threads as usize).map(fetch_one).collect()
    }

    fn operand_element(
        &mut self,
        tile: &mut Tile,
        pass: &Pass,
        staged: &Staged,
        round: ValueId,
        [across, depth]: [ValueId; 2],
    ) -> Lowered<Element> {
        let (zero, round_steps) = (self.build.int(0), tile.setup.tiling.depth);
        let place = match staged.across {
            Across::Rows => [across, zero],
            Across::Columns => [zero, across],
            Across::Round => [zero, zero],
        };
        let point = &mut self.point(tile, place);
        if staged.across == Across::Round {
            let step = self.linear(&[(round, round_steps), (across, 1)], 0);
            self.enter_step(point, &pass.sweep, step);
        }
        let step = match staged.sweep.level {
            Level::Outer => self.linear(&[(round, round_steps), (depth, 1)], 0),
            Level::Inner => depth,
        };
        let ends_a_run =
            |&filter: &TermId| staged.operand.runs_in_depth && tile.setup.trace.is_upper_bound(filter, staged.sweep);
        let (bounds, others): (Vec<_>, Vec<_>) = staged.operand.filters.iter().copied().partition(ends_a_run);
        let (exists, always) = (self.enter_step(point, staged.sweep, step), self.build.boolean(true));
        let (exists, passes) = (self.passes(tile, point, exists, &bounds)?, self.passes(tile, point, always, &others)?);
        let value = self.eval_term(tile, point, staged.operand.value)?;
        let nothing = self.build.float(0.0);
        Ok(Element { exists, value: self.build.select(passes, value, nothing) })
    }

    fn index_in(&mut self, lines: Lines, slot: ValueId, line: ValueId, vector: ValueId) -> ValueId {
        let (panel, in_piece) =
            (self.build.divide_by(vector, lines.piece), self.build.remainder_by(vector, lines.piece));
        self.linear(
            &[(slot, lines.slot_vectors()), (panel, lines.panel_vectors()), (line, lines.stride), (in_piece, 1)],
            0,
        )
    }

    /// Stores or starts to copy each, where `condition` holds.
    pub(super) fn put(&mut self, condition: ValueId, fetched: &[Fetched]) -> Lowered {
        self.if_then(condition, |this| {
            fetched.iter().try_for_each(|&Fetched { memory, index, is_needed, ref contents }| {
                this.if_then(is_needed, |this| {
                    match *contents {
                        Contents::Words(words) => this.build.store_vector(memory, this.build.affine(index), words),
                        Contents::Copy { vector, halves } => {
                            this.build.matrix(MatrixStmt::Copy { memory, index, vector, halves })
                        }
                    }
                    Ok(())
                })
            })
        })
    }

    /// The fragment of a staged operand that starts at `across`, and at fragment `depth` of this round's.
    pub(super) fn address(
        &mut self,
        array: StagedArray,
        round: ValueId,
        across: (ValueId, i64),
        depth: i64,
    ) -> MatrixAddress {
        let Staged { lines, operand, .. } = array.staged;
        let (slot, across) =
            (self.build.remainder_by(round, lines.slots), self.build.offset(across.0, SIDE * across.1));
        let depth = self.build.int(SIDE * depth);
        let [line, along] = if operand.runs_in_depth { [across, depth] } else { [depth, across] };
        let vector = self.build.divide_by(along, VECTOR);
        let index = self.index_in(lines, slot, line, vector);
        let is_transposed = operand.runs_in_depth != (array.staged.across == Across::Rows);
        MatrixAddress { memory: array.memory, index, stride: lines.stride as u32, is_transposed }
    }
}
