//! Where a Func's values lie as one kernel sees them, and loading from there.

use std::rc::Rc;

use super::build::Affine;
use super::kernel::{Lowerer, Values};
use super::scalar::word;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, ReductionId, Source, Type};
use tintype_plan::{Binary, BufferId, Layout, Memory, MemoryId, Role, Shape, Space, Unary, ValueId, Word};

/// What a memory is for. It is declared once, and reused each time that comes round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Buffer(BufferId),
    Tile { func: FuncId, part: usize, space: Space },
    History(FuncId),
    RunningTotal { func: FuncId, stage: usize, part: usize },
    Accumulator { reduction: ReductionId, level: usize, part: usize },
}

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub origin: ValueId,
    pub count: i64,
    /// Coordinates wrap around, for a sliding window.
    pub is_periodic: bool,
}

#[derive(Clone, Debug)]
pub struct Part {
    pub owner: Owner,
    pub memory: MemoryId,
    pub ty: Type,
    /// Elements in a word, or 1 if each takes two: buffers pack narrow types, and other memories don't.
    pub lanes: i64,
    /// In elements, as are the strides.
    pub start: i64,
    /// By dimension.
    pub strides: Vec<i64>,
}

impl Part {
    /// The low and the high words of 64-bit elements.
    pub fn halves(&self) -> Option<[Part; 2]> {
        let half = |word| {
            let strides = self.strides.iter().map(|stride| 2 * stride).collect();
            Part { ty: Type::U32, start: 2 * self.start + word, strides, ..*self }
        };
        self.ty.is_64_bit().then(|| [0, 1].map(half))
    }
}

#[derive(Clone, Debug)]
pub struct Storage {
    pub space: Space,
    /// By dimension.
    pub extents: Vec<Extent>,
    /// The Func's own, and then the residuals of its [float totals](super::totals).
    pub parts: Vec<Part>,
    /// The part that each residual belongs to.
    pub residual_of: Vec<usize>,
    /// The dimensions that make up a row, innermost first, if rows are padded to four words.
    pub row: Option<Vec<usize>>,
}

impl Storage {
    /// A float total's value and its residual.
    pub fn with_residual(&self, part: usize) -> [&Part; 2] {
        let residuals = &self.parts[self.parts.len() - self.residual_of.len()..];
        [&self.parts[part], &residuals[self.residual_of.iter().position(|&it| it == part).expect("it has a residual")]]
    }

    /// The dimension that padding follows.
    pub fn padded_dimension(&self) -> Option<usize> {
        self.row.as_ref()?.last().copied()
    }
}

impl Lowerer<'_> {
    /// Declares `owner`'s memory, or grows it to `words`.
    pub fn memory(&mut self, owner: Owner, name: &str, space: Space, element: Word, words: i64) -> MemoryId {
        let element = if self.assumptions.raw.contains(&owner) { Word::U32 } else { element };
        let declare =
            || self.build.declare(Memory { name: name.into(), space, element, shape: Shape::Scalar, words: 1 });
        let memory = *self.memories.entry(owner).or_insert_with(declare);
        let held = &mut self.build.memories[memory].words;
        *held = (*held).max(words.try_into().unwrap_or(u32::MAX));
        memory
    }

    pub fn bind_buffer(&mut self, buffer: BufferId, element: Word, writable: bool) -> MemoryId {
        let details = &self.context.buffers.all[buffer];
        let writable = writable || details.role == Role::Log;
        self.memory(
            Owner::Buffer(buffer),
            &details.name,
            Space::Global { buffer, writable },
            element,
            details.bytes as i64 / 4,
        )
    }

    /// The storage of an input, a table or a root Func.
    pub fn resident(&mut self, func: FuncId) -> Rc<Storage> {
        let (resident, order) = (&self.context.buffers.residents[&func], &self.placed.schedule.of(func).storage_order);
        let gathered = self.assumptions.gathered.get(&resident.buffer).copied();
        let (buffer, first_word) = gathered.unwrap_or((resident.buffer, 0));
        let element = match self.pipeline.funcs[func].types[..] {
            [ty] if ty.bytes() == 4 && gathered.is_none() => word(ty),
            _ => Word::U32,
        };
        let memory = self.bind_buffer(buffer, element, func == self.root);
        let part = |buffer: BufferId, memory: MemoryId, layout: &Layout, word: i64| {
            let (lanes, mut strides) = ((4 / layout.ty().bytes() as i64).max(1), vec![0; order.len()]);
            order.iter().zip(layout.strides()).for_each(|(&dimension, stride)| strides[dimension] = stride as i64);
            Part {
                owner: Owner::Buffer(buffer),
                memory,
                ty: layout.ty(),
                lanes,
                start: word * 4 / layout.ty().bytes() as i64,
                strides,
            }
        };
        let mut parts: Vec<Part> =
            resident.parts.iter().map(|(it, word)| part(buffer, memory, it, first_word + word)).collect();
        // Readers need only the values.
        let residuals = if func == self.root { &resident.residuals[..] } else { &[] };
        for &(own, buffer) in residuals {
            parts.push(part(buffer, self.bind_buffer(buffer, Word::F32, true), &resident.parts[own].0, 0));
        }
        let extent = |(dimension, range): (usize, &Interval)| {
            let origin =
                self.stepped.get(&func).map_or_else(|| self.build.int(range.lo), |runs| runs[dimension].origin);
            Extent { origin, count: range.extent(), is_periodic: false }
        };
        let storage = Rc::new(Storage {
            extents: resident.region.iter().enumerate().map(extent).collect(),
            space: self.build.memories[memory].space,
            parts,
            residual_of: residuals.iter().map(|residual| residual.0).collect(),
            row: resident.parts[0].0.padded_dimension().map(|last| order[..=last].to_vec()),
        });
        self.storage.insert(func, storage.clone());
        storage
    }

    /// `count` elements in workgroup or private memory, which don't share words.
    pub fn unpacked_part(
        &mut self,
        owner: Owner,
        name: &str,
        space: Space,
        ty: Type,
        strides: Vec<i64>,
        count: i64,
    ) -> Part {
        let words = count.saturating_mul(ty.words() as i64);
        let element = if ty == Type::Bool { Word::I32 } else { word(ty) };
        Part { owner, memory: self.memory(owner, name, space, element, words), ty, lanes: 1, start: 0, strides }
    }

    /// The place within `storage` along each dimension. With `clamped`, it is in range whatever the coordinates.
    pub fn indices(&mut self, storage: &Storage, coordinates: &[ValueId], clamped: bool) -> Values {
        let index = |(extent, &coordinate): (&Extent, &ValueId)| {
            let index = self.build.materialise(self.build.form(coordinate).plus(&self.build.form(extent.origin), -1));
            match (extent.is_periodic, clamped) {
                (true, _) => self.build.remainder_by(index, extent.count),
                (false, true) => self.build.clamp(index, Interval::from_extent(0, extent.count)),
                (false, false) => index,
            }
        };
        storage.extents.iter().zip(coordinates).map(index).collect()
    }

    /// The sum of `indices` times their strides, over some dimensions.
    pub fn offset(&self, part: &Part, indices: &[ValueId], dimensions: impl IntoIterator<Item = usize>) -> Affine {
        let add =
            |sum: Affine, dimension: usize| sum.plus(&self.build.form(indices[dimension]), part.strides[dimension]);
        dimensions.into_iter().fold(Affine::default(), add)
    }

    /// The word that holds an element, and the element's first bit in it.
    pub fn locate(&mut self, part: &Part, indices: &[ValueId]) -> (ValueId, ValueId) {
        let offset = self.offset(part, indices, 0..indices.len()).offset(part.start);
        let aligned = offset.only(|_, by| by % part.lanes == 0).offset(offset.constant).divided(part.lanes);
        let rest = self.build.materialise(offset.plus(&aligned, -part.lanes));
        let (words, lane) = (self.build.divide_by(rest, part.lanes), self.build.remainder_by(rest, part.lanes));
        let word = self.build.materialise(aligned.plus(&self.build.form(words), 1));
        let bit = self.build.with(Binary::Mul, lane, 32 / part.lanes);
        (word, self.build.bitcast(bit, Word::U32))
    }

    pub fn load(&mut self, func: FuncId, storage: &Storage, coordinates: &[ValueId]) -> Values {
        let indices = self.indices(storage, coordinates, true);
        if let Source::Table(table) = &self.pipeline.funcs[func].source
            && let Some(known) = indices.iter().map(|&index| self.build.number(index)).collect::<Option<Vec<i64>>>()
        {
            let place =
                known.iter().zip(table.extents()).rfold(0, |outer, (&index, extent)| outer * extent + index as usize);
            return Values::from_slice(&[self.build.scalar(table.get(place))]);
        }
        let (own, is_padded) = (&storage.parts[..self.pipeline.funcs[func].types.len()], storage.row.is_some());
        let mut values: Values = own.iter().map(|part| self.load_part(part, &indices, is_padded)).collect();
        for &part in storage.residual_of.iter().filter(|_| storage.space == Space::Workgroup) {
            let residual = self.load_part(storage.with_residual(part)[1], &indices, is_padded);
            values[part] = self.build.binary(Binary::Add, values[part], residual);
        }
        values
    }

    pub fn load_part(&mut self, part: &Part, indices: &[ValueId], is_padded: bool) -> ValueId {
        if let Some(halves) = part.halves() {
            let words = halves.map(|half| self.load_part(&half, indices, is_padded));
            return self.build.pair(words);
        }
        let (index, bit) = self.locate(part, indices);
        let may_be_wide = is_padded && !self.assumptions.scalar_only.contains(&part.owner);
        let (word, is_wide) = self.build.load(part.memory, index, may_be_wide);
        if is_wide {
            self.build.memories[part.memory].shape = Shape::Wide;
        }
        self.decode(part, word, bit)
    }

    pub fn decode(&mut self, part: &Part, held: ValueId, bit: ValueId) -> ValueId {
        let (build, ty) = (&mut self.build, part.ty);
        if part.lanes == 1 {
            // Wrapping keeps even a word that was never written inside its type's range.
            let value = build.bitcast(held, if ty == Type::Bool { Word::I32 } else { word(ty) });
            return if ty == Type::Bool { build.cast(value, Type::I32, ty) } else { build.wrap_to(value, ty) };
        }
        let lowered = build.binary(Binary::Shr, held, bit);
        if ty == Type::F16 {
            return build.convert(Unary::UnpackHalf, lowered, Word::F32);
        }
        let (signed, unused) = (build.bitcast(lowered, Word::I32), i64::from(32 - ty.bits()));
        if ty.is_signed_integer() {
            let raised = build.with(Binary::Shl, signed, unused);
            return build.with(Binary::Shr, raised, unused);
        }
        let value = build.with(Binary::And, signed, (1 << ty.bits()) - 1);
        if ty == Type::Bool { build.cast(value, Type::I32, ty) } else { value }
    }

    /// The word for an unpacked element; for a packed one, a `U32` with it at `bit` and zeros elsewhere.
    pub fn encode(&mut self, part: &Part, value: ValueId, bit: ValueId) -> ValueId {
        let build = &mut self.build;
        let value = if part.ty == Type::Bool { build.cast(value, Type::Bool, Type::I32) } else { value };
        if part.lanes == 1 {
            return value;
        }
        let low_bits = if part.ty == Type::F16 {
            build.convert(Unary::PackHalf, value, Word::U32)
        } else {
            let masked = build.wrap(value, part.ty.bits(), false);
            build.bitcast(masked, Word::U32)
        };
        build.binary(Binary::Shl, low_bits, bit)
    }
}
