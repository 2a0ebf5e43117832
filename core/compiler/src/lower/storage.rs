//! Storage flattening: how a Func's coordinates map to words of a memory, and its values to bits of those words.
//!
//! Nothing here reads or writes memory. A GPU's buffers pack narrow types several to a word, and its other memories give
//! each a word. A CPU's buffers and workgroup memory hold them at their own width, and are indexed by element.

use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopId, ReductionId, Type};
use tintype_plan::{Binary, BufferId, MemoryId, Space, Unary, ValueId, Word};

use super::analysis::Residual;
use super::builder::{Affine, Builder, Values};
use super::legalize::register_word;

/// What a memory is for. A kernel declares one for each key, however often the walk comes to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemoryKey {
    Buffer(BufferId),
    Realization { func: FuncId, component: usize, space: Space },
    WindowBounds(FuncId),
    BinTags,
    FetchedSum { component: usize },
    RunningSum { func: FuncId, stage: usize, component: usize },
    Partial { func: FuncId, stage: usize, component: usize, level: usize },
    Round { func: FuncId, stage: usize, component: usize, number: usize },
    Accumulator { reduction: ReductionId, level: usize, component: usize },
    State { id: LoopId, state: usize, call_depth: usize },
}

/// The coordinates that are stored along one dimension.
#[derive(Clone, Copy, Debug)]
pub struct StoredRange {
    pub origin: ValueId,
    pub count: i64,
    /// Storage folding: coordinates wrap around, as in a ring buffer.
    pub is_folded: bool,
}

impl StoredRange {
    fn index(&self, build: &mut Builder, coordinate: ValueId, clamped: bool) -> ValueId {
        let index = build.materialise(build.affine(coordinate).plus(&build.affine(self.origin), -1));
        match (self.is_folded, clamped) {
            (true, _) => build.remainder_by(index, self.count),
            (false, true) => build.clamp(index, Interval::from_extent(0, self.count)),
            (false, false) => index,
        }
    }
}

/// A strided array of one type within a memory.
#[derive(Clone, Debug)]
pub struct Component {
    pub key: MemoryKey,
    pub memory: MemoryId,
    pub ty: Type,
    /// Elements in a word, or 1 if each takes two words.
    pub per_word: i64,
    /// In elements, as are the strides.
    pub start: i64,
    /// By dimension.
    pub strides: Vec<i64>,
}

/// Where a Func's values are, as one kernel sees them.
#[derive(Clone, Debug)]
pub struct Storage {
    pub space: Space,
    /// By dimension.
    pub ranges: Vec<StoredRange>,
    /// The Func's own, then the residuals of its compensated sums.
    pub components: Vec<Component>,
    /// What each residual is of.
    pub residual_of: Vec<Residual>,
    /// The dimensions that make up a row, innermost first, if rows are padded to four words.
    pub padded_row: Option<Vec<usize>>,
}

impl Storage {
    /// The components without the residuals.
    pub fn own_components(&self) -> &[Component] {
        &self.components[..self.components.len() - self.residual_of.len()]
    }

    /// The position of a component's residual among the residuals.
    pub fn residual_index(&self, component: usize) -> usize {
        let residual = Residual { component, is_fraction: false };
        self.residual_of.iter().position(|&other| other == residual).expect("the component has a residual")
    }

    pub fn residual(&self, residual: Residual) -> Option<&Component> {
        let index = self.residual_of.iter().position(|&other| other == residual)?;
        Some(&self.components[self.own_components().len() + index])
    }

    /// A compensated sum's value and its residual.
    pub fn with_residual(&self, component: usize) -> [&Component; 2] {
        [&self.components[component], &self.components[self.own_components().len() + self.residual_index(component)]]
    }

    /// The dimension that padding follows.
    pub fn padded_dimension(&self) -> Option<usize> {
        self.padded_row.as_ref()?.last().copied()
    }

    /// Zero-based indices for `coordinates`, which are in range whatever the coordinates are.
    pub fn clamped_indices(&self, build: &mut Builder, coordinates: &[ValueId]) -> Values {
        self.indices(build, coordinates, true)
    }

    /// The same, but a row's index is clamped a vector at a time where its lane is a constant, so that neighbours still
    /// share a load. Coordinates that are out of range may then read the row's padding.
    pub fn indices_clamped_by_vector(&self, build: &mut Builder, coordinates: &[ValueId]) -> Values {
        let mut indices = self.clamped_indices(build, coordinates);
        let (Some(&[dimension, ref others @ ..]), [component]) = (self.padded_row.as_deref(), &self.components[..])
        else {
            return indices;
        };
        let (range, lanes) = (self.ranges[dimension], 4 * component.per_word);
        let index = build.difference(coordinates[dimension], range.origin);
        let ends_with_a_vector = others.is_empty() || range.count % lanes == 0;
        if index.common_factor(lanes) == lanes && ends_with_a_vector && !component.ty.is_64_bit() {
            let vector = build.materialise(index.divided(lanes));
            let vector = build.clamp(vector, Interval::new(0, (range.count - 1) / lanes));
            indices[dimension] = build.scale_and_offset(vector, lanes, index.constant.rem_euclid(lanes));
        }
        indices
    }

    /// Unless `clamped`, the caller must guard the access.
    pub fn indices(&self, build: &mut Builder, coordinates: &[ValueId], clamped: bool) -> Values {
        self.ranges
            .iter()
            .zip(coordinates)
            .map(|(range, &coordinate)| range.index(build, coordinate, clamped))
            .collect()
    }
}

impl Component {
    /// The low and the high words of 64-bit elements.
    pub fn halves(&self) -> Option<[Component; 2]> {
        let half = |word| {
            let strides = self.strides.iter().map(|stride| 2 * stride).collect();
            Component { ty: Type::U32, start: 2 * self.start + word, strides, ..*self }
        };
        self.ty.is_64_bit().then(|| [0, 1].map(half))
    }

    /// The sum of `indices` times their strides, over some dimensions.
    pub fn offset(&self, build: &Builder, indices: &[ValueId], dimensions: impl IntoIterator<Item = usize>) -> Affine {
        let add = |sum: Affine, dimension: usize| sum.plus(&build.affine(indices[dimension]), self.strides[dimension]);
        dimensions.into_iter().fold(Affine::default(), add)
    }

    /// The index of the word that holds an element, and the element's first bit in it.
    pub fn address(&self, build: &mut Builder, indices: &[ValueId]) -> (ValueId, ValueId) {
        let per_word = self.per_word;
        let offset = self.offset(build, indices, 0..indices.len()).offset(self.start);
        let aligned = offset.only(|_, by| by % per_word == 0).offset(offset.constant).divided(per_word);
        let rest = build.materialise(offset.plus(&aligned, -per_word));
        let (words, in_word) = (build.divide_by(rest, per_word), build.remainder_by(rest, per_word));
        let word = build.materialise(aligned.plus(&build.affine(words), 1));
        let bit = build.binary_imm(Binary::Mul, in_word, 32 / per_word);
        (word, build.bitcast(bit, Word::U32))
    }

    /// The element at `bit` of `word`.
    pub fn decode(&self, build: &mut Builder, word: ValueId, bit: ValueId) -> ValueId {
        let ty = self.ty;
        if self.is_narrow_f16(build) {
            return build.convert(Unary::UnpackHalf, word, Word::F32);
        }
        if self.per_word == 1 {
            // Wrapping keeps even an uninitialised word inside its type's range, which range analysis relies on.
            let value = build.bitcast(word, memory_word(ty));
            return if ty == Type::Bool { build.cast(value, Type::I32, ty) } else { build.wrap_to(value, ty) };
        }
        let shifted = build.binary(Binary::Shr, word, bit);
        if ty == Type::F16 {
            return build.convert(Unary::UnpackHalf, shifted, Word::F32);
        }
        let (signed, unused) = (build.bitcast(shifted, Word::I32), i64::from(32 - ty.bits()));
        if ty.is_signed_integer() {
            let at_top = build.binary_imm(Binary::Shl, signed, unused);
            return build.binary_imm(Binary::Shr, at_top, unused);
        }
        let value = build.binary_imm(Binary::And, signed, (1 << ty.bits()) - 1);
        if ty == Type::Bool { build.cast(value, Type::I32, ty) } else { value }
    }

    /// The word for an unpacked element. For a packed one, a `U32` with it at `bit` and zeros elsewhere.
    pub fn encode(&self, build: &mut Builder, value: ValueId, bit: ValueId) -> ValueId {
        let value = if self.ty == Type::Bool { build.cast(value, Type::Bool, Type::I32) } else { value };
        if self.is_narrow_f16(build) {
            return build.convert(Unary::PackHalf, value, Word::U32);
        }
        if self.per_word == 1 {
            return value;
        }
        let low_bits = if self.ty == Type::F16 {
            build.convert(Unary::PackHalf, value, Word::U32)
        } else {
            let masked = build.wrap(value, self.ty.bits(), false);
            build.bitcast(masked, Word::U32)
        };
        build.binary(Binary::Shl, low_bits, bit)
    }

    fn is_narrow_f16(&self, build: &Builder) -> bool {
        self.ty == Type::F16 && build.memory(self.memory).shape.narrow().is_some()
    }

    /// A mask of all of a word but the packed element at `bit`.
    pub fn mask_of_others(&self, build: &mut Builder, bit: ValueId) -> ValueId {
        let ones = build.uint((1 << self.ty.bits()) - 1);
        let own = build.binary(Binary::Shl, ones, bit);
        build.unary(Unary::Not, own)
    }
}

/// The type of the words that hold unpacked elements of `ty`. A memory can't hold `Bool`s.
pub fn memory_word(ty: Type) -> Word {
    if ty == Type::Bool { Word::I32 } else { register_word(ty) }
}
