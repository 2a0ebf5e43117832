//! Brings operands to workgroup memory, as packed `f16`s, 8 to a thread at a time.
//!
//! Any expression can be an operand. Where its 8 values turn out to be one vector of a buffer, or zeros in its place,
//! that vector is copied as it is.

use tintype_plan::{
    Binary, MatrixAddress, MatrixStmt, Memory, MemoryId, Op, Shape, Space, TensorCores, Unary, ValueId, Word,
};

use super::{Lowerer, Purpose, Tile};
use crate::contraction::{Across, LANES, Level, Lines, Pass, SIDE, Staged, VECTOR};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::{Builder, Emit};
use crate::lower::purity::is_read_only;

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

enum Contents {
    Words([ValueId; 4]),
    /// The first so many halves of a buffer's vector.
    Copy {
        vector: ValueId,
        halves: ValueId,
    },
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
        let (exists, always) = (self.enter_step(point, staged.sweep, step), self.build.boolean(true));
        let (passes, value) = (
            self.passes(tile, point, always, &staged.operand.filters)?,
            self.eval_term(tile, point, staged.operand.value)?,
        );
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

/// An operand's value at a step, which counts as 0 unless the step exists.
#[derive(Clone, Copy)]
struct Element {
    exists: ValueId,
    value: ValueId,
}

/// If the elements `run_in_depth`, those that exist come first.
fn contents(build: &mut Builder, elements: &[Element], cores: TensorCores, run_in_depth: bool) -> Contents {
    let found: Vec<_> = elements.iter().map(|element| source(build, element.value)).collect();
    let exist_alike = elements.iter().all(|element| element.exists == elements[0].exists);
    if let Some((vector, 0, condition)) = found[0]
        && (0..).zip(&found).all(|(position, found)| *found == Some((vector, position, condition)))
    {
        let [zero, one, all] = [0, 1, VECTOR].map(|number| build.int(number));
        let is_copied = cores >= TensorCores::Mma
            && matches!(build.op(vector), Op::LoadVector { memory, .. } if is_read_only(build.memory(memory)));
        if exist_alike {
            let is_kept = build.and(condition, elements[0].exists);
            if is_copied {
                return Contents::Copy { vector, halves: build.select(is_kept, all, zero) };
            }
            return Contents::Words([0, 1, 2, 3].map(|lane| {
                let (word, nothing) = (build.lane_of(vector, lane), build.uint(0));
                build.select(is_kept, word, nothing)
            }));
        }
        if is_copied && run_in_depth {
            let count = elements.iter().fold(zero, |count, element| {
                let one = build.select(element.exists, one, zero);
                build.binary(Binary::Add, count, one)
            });
            return Contents::Copy { vector, halves: build.select(condition, count, zero) };
        }
    }
    let nothing = build.float(0.0);
    let values: Vec<_> = elements.iter().map(|element| build.select(element.exists, element.value, nothing)).collect();
    Contents::Words(pack(build, &values))
}

/// The `LoadVector` that `value` is one half of, which half that is, and the condition without which it is 0 instead.
fn source(build: &mut Builder, value: ValueId) -> Option<(ValueId, i64, ValueId)> {
    let (inner, condition) = match build.op(value) {
        Op::Select { condition, then, otherwise } if build.const_bits(otherwise) == Some(0) => (then, condition),
        Op::Select { condition, then, otherwise } if build.const_bits(then) == Some(0) => {
            (otherwise, build.unary(Unary::Not, condition))
        }
        // Rounding changes neither a half nor a zero.
        Op::Unary(Unary::UnpackHalf, bits) if let Op::Unary(Unary::PackHalf, rounded) = build.op(bits) => {
            return source(build, rounded);
        }
        Op::Unary(Unary::UnpackHalf, bits) => {
            return half_of_vector(build, bits).map(|(it, at)| (it, at, build.boolean(true)));
        }
        _ => return None,
    };
    source(build, inner).map(|(vector, position, also)| (vector, position, build.and(condition, also)))
}

fn half_of_vector(build: &Builder, bits: ValueId) -> Option<(ValueId, i64)> {
    match build.op(bits) {
        Op::Lane { vector, lane } => Some((vector, 2 * i64::from(lane))),
        Op::Binary(Binary::And, word, mask) if build.const_bits(mask) == Some(0xffff) => half_of_vector(build, word),
        Op::Binary(Binary::Shr, word, count) if build.const_bits(count) == Some(16) => match build.op(word) {
            Op::Lane { vector, lane } => Some((vector, 2 * i64::from(lane) + 1)),
            _ => None,
        },
        _ => None,
    }
}

/// Eight floats that are `f16`s' values, as four words.
pub fn pack(build: &mut Builder, values: &[ValueId]) -> [ValueId; 4] {
    std::array::from_fn(|word| {
        let (low, high) = (half_bits(build, values[2 * word]), half_bits(build, values[2 * word + 1]));
        let high = build.binary_imm(Binary::Shl, high, 16);
        build.binary(Binary::Or, low, high)
    })
}

/// Chooses among the bits of `f16`s, where a float would be chosen and then rounded again.
fn half_bits(build: &mut Builder, value: ValueId) -> ValueId {
    match build.op(value) {
        Op::Select { condition, then, otherwise } if build.is_const(then) || build.is_const(otherwise) => {
            let (then, otherwise) = (half_bits(build, then), half_bits(build, otherwise));
            build.select(condition, then, otherwise)
        }
        Op::Unary(Unary::UnpackHalf, bits) if let Op::Unary(Unary::PackHalf, rounded) = build.op(bits) => {
            half_bits(build, rounded)
        }
        _ => build.convert(Unary::PackHalf, value, Word::U32),
    }
}
