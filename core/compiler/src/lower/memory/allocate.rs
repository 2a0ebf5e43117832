//! Declares memories: bindings of buffers, and arrays in workgroup or private memory.
//!
//! A realization that doesn't fit in its memory space is an error at the directive that placed it.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind, Type};
use tintype_plan::{Buffer, BufferId, Limits, Memory, MemoryId, Narrow, Shape, Space, Word};

use super::Access;
use crate::lower::buffers::BufferComponent;
use crate::lower::builder::Values;
use crate::lower::context::Context;
use crate::lower::legalize::register_word;
use crate::lower::storage::{Component, MemoryKey, Storage, StoredRange, memory_word};
use crate::schedule::Schedule;

impl Access<'_> {
    /// Declares the memory for `key`, or grows it to `words`.
    pub fn declare(&mut self, key: MemoryKey, name: &str, space: Space, element: Word, words: i64) -> MemoryId {
        let element = if self.assumptions.is_held_as_integers(key) { Word::U32 } else { element };
        let declare =
            || self.build.declare(Memory { name: name.into(), space, element, shape: Shape::Scalar, words: 1 });
        let memory = *self.memories.declared.entry(key).or_insert_with(declare);
        let declared = &mut self.build.memory_mut(memory).words;
        *declared = (*declared).max(words.try_into().unwrap_or(u32::MAX));
        memory
    }

    pub fn bind_buffer(&mut self, buffer: BufferId, element: Word, writable: bool) -> MemoryId {
        let Buffer { name, bytes, .. } = self.cx.buffers.get(buffer);
        self.declare(MemoryKey::Buffer(buffer), name, Space::Global { buffer, writable }, element, *bytes as i64 / 4)
    }

    /// Binds a CPU's buffer of a type that is narrower than a word.
    fn bind_narrow_buffer(&mut self, buffer: BufferId, ty: Type, narrow: Narrow, writable: bool) -> MemoryId {
        let (Buffer { name, bytes, .. }, space) = (self.cx.buffers.get(buffer), Space::Global { buffer, writable });
        let element = if ty == Type::F16 { Word::U32 } else { Word::I32 };
        let memory = self.declare(MemoryKey::Buffer(buffer), name, space, element, *bytes as i64 / ty.bytes() as i64);
        self.build.memory_mut(memory).shape = Shape::Narrow(narrow);
        memory
    }

    /// `count` private elements, addressed by a component's `start` and no indices.
    pub fn declare_variables(&mut self, key: MemoryKey, name: &str, ty: Type, count: i64) -> Component {
        self.declare_unpacked(key, name, Space::Private, ty, Vec::new(), count)
    }

    /// `count` elements in private or workgroup memory, addressed by one index.
    pub fn declare_array(&mut self, key: MemoryKey, name: &str, space: Space, ty: Type, count: i64) -> Component {
        self.declare_unpacked(key, name, space, ty, vec![1], count)
    }

    /// The storage of a Func that has a buffer. That starts at its region's first point, unless `origins` are given.
    pub fn bind_func(&mut self, func: FuncId, writable: bool, origins: Option<Values>) -> Storage {
        let stored = self.cx.buffers.of_func(func).expect("the Func has a buffer");
        let order = &self.cx.schedule.of(func).storage_order;
        let component =
            |buffer: BufferId, memory: MemoryId, &BufferComponent { ty, ref layout, .. }: &_, first_word: i64| {
                let (bytes, mut strides) = (layout.ty().bytes() as i64, vec![0; order.len()]);
                order.iter().zip(layout.strides()).for_each(|(&dimension, stride)| strides[dimension] = stride as i64);
                let (per_word, start) =
                    (if layout.is_dense() { 1 } else { (4 / bytes).max(1) }, first_word * 4 / bytes);
                Component { key: MemoryKey::Buffer(buffer), memory, ty, per_word, start, strides }
            };
        let mut components = Vec::new();
        for own in &stored.components {
            let (copy, ty) = (self.assumptions.copy_of(own.buffer), own.ty);
            let (buffer, first_word) = copy.unwrap_or((own.buffer, 0));
            let is_typed = (stored.components.len() == 1 || own.is_float_sum) && ty.bytes() == 4 && copy.is_none();
            let memory = match Narrow::holding(own.layout.ty()).filter(|_| own.layout.is_dense()) {
                Some(narrow) => self.bind_narrow_buffer(buffer, ty, narrow, writable),
                None => self.bind_buffer(buffer, if is_typed { register_word(ty) } else { Word::U32 }, writable),
            };
            components.push(component(buffer, memory, own, first_word + own.first_word));
        }
        // Consumers need only the values.
        let residuals = if writable { &stored.residuals[..] } else { &[] };
        for &(of, buffer) in residuals {
            let memory = self.bind_buffer(buffer, if of.is_fraction { Word::U32 } else { Word::F32 }, true);
            components.push(component(buffer, memory, &stored.components[of.component], 0));
        }
        let range = |(dimension, range): (usize, &Interval)| {
            let origin = origins.as_ref().map_or_else(|| self.build.int(range.lo), |origins| origins[dimension]);
            StoredRange { origin, count: range.extent(), is_folded: false }
        };
        Storage {
            ranges: stored.region.iter().enumerate().map(range).collect(),
            space: self.build.memory(components[0].memory).space,
            components,
            residual_of: residuals.iter().map(|residual| residual.0).collect(),
            padded_row: stored.components[0].layout.padded_dimension().map(|last| order[..=last].to_vec()),
        }
    }

    /// Storage for `func` in workgroup or private memory. On a GPU, vectorized Funcs in the former get padded rows.
    pub fn allocate(&mut self, func: FuncId, space: Space, ranges: Vec<StoredRange>) -> Result<Storage, Diagnostic> {
        let (schedule, definition) = (self.cx.schedule.of(func), &self.cx.pipeline.funcs[func]);
        // A scan writes only its points, so padding would stay unwritten.
        let fills_vectors = schedule.storage_order.first().is_some_and(|&first| ranges[first].count % 4 == 0);
        let is_vectorized = (schedule.scanned_at().is_some() && fills_vectors)
            || schedule.nests.iter().any(|nest| nest.of_kind(LoopKind::Vectorized).next().is_some());
        let (is_shared, is_cpu) = (space == Space::Workgroup, self.cx.target.is_cpu());
        let padded = schedule.storage_order.first().copied().filter(|_| is_vectorized && is_shared && !is_cpu);
        let (mut strides, mut elements) = (vec![0; ranges.len()], 1i64);
        for &dimension in &schedule.storage_order {
            strides[dimension] = elements;
            let count = ranges[dimension].count;
            elements = elements.saturating_mul(if padded == Some(dimension) { (count + 3) / 4 * 4 } else { count });
        }
        let residual_of = self.cx.analysis.stored_residuals(func);
        let mut point_bytes = 0;
        let declare = |(component, &ty): (usize, &Type)| {
            let key = MemoryKey::Realization { func, component, space };
            let array = self.declare_unpacked(key, definition.debug_name(), space, ty, strides.clone(), elements);
            let memory = self.build.memory_mut(array.memory);
            // An `f16` stays a float, which saves two conversions.
            if let Some(narrow) = Narrow::holding(ty).filter(|_| is_cpu && is_shared && ty != Type::F16) {
                memory.shape = Shape::Narrow(narrow);
            }
            point_bytes += u64::from(memory.element_bytes()) * ty.words() as u64;
            array
        };
        let types = definition.types.iter().chain(residual_of.iter().map(|_| &Type::F32));
        let components = types.enumerate().map(declare).collect();

        let bytes = (elements as u64).saturating_mul(point_bytes);
        if is_shared {
            self.check_workgroup_memory(func, &ranges, bytes)?;
        } else if bytes > Limits::MAX_PRIVATE_BYTES.into() {
            return Err(too_much_private_memory(self.cx.schedule, func, bytes));
        }
        Ok(Storage { space, ranges, components, residual_of, padded_row: padded.map(|dimension| vec![dimension]) })
    }

    pub(super) fn declare_unpacked(
        &mut self,
        key: MemoryKey,
        name: &str,
        space: Space,
        ty: Type,
        strides: Vec<i64>,
        count: i64,
    ) -> Component {
        let memory = self.declare(key, name, space, memory_word(ty), count.saturating_mul(ty.words() as i64));
        Component { key, memory, ty, per_word: 1, start: 0, strides }
    }

    /// Tiles may take turns in one array, so only one that is too large by itself is refused at once.
    fn check_workgroup_memory(&mut self, func: FuncId, ranges: &[StoredRange], bytes: u64) -> Result<(), Diagnostic> {
        let limit = self.cx.target.limits.workgroup_bytes.into();
        if self.build.workgroup_bytes().max(bytes) <= limit {
            return Ok(());
        }
        let tile = ExcessTile { func, extents: ranges.iter().map(|range| range.count).collect(), bytes };
        if bytes > limit {
            return Err(tile.refusal(self.cx, self.build.workgroup_bytes().max(bytes)));
        }
        self.memories.excess_tile.get_or_insert(tile);
        Ok(())
    }
}

/// The tile with which the arrays in workgroup memory passed the limit.
pub struct ExcessTile {
    func: FuncId,
    extents: Vec<i64>,
    bytes: u64,
}

impl ExcessTile {
    /// `total` is the kernel's workgroup memory.
    pub fn refusal(&self, cx: &Context, total: u64) -> Diagnostic {
        let (name, bytes, limit) = (cx.schedule.name(self.func), self.bytes, cx.target.limits.workgroup_bytes);
        let shape = self.extents.iter().map(i64::to_string).collect::<Vec<_>>().join(" × ");
        let with_others =
            if total > bytes + 15 { format!(" ({total} with the other Funcs there)") } else { String::new() };
        let message = format!(
            "a {shape} tile of `{name}` takes {bytes} bytes of workgroup memory{with_others}, and the limit is {limit}"
        );
        Diagnostic::limit(placement_span(cx.schedule, self.func), message)
            .hint(format!("use a smaller tile, compute `{name}` at a loop further in, or use `compute_root()`"))
    }
}

pub fn too_much_private_memory(schedule: &Schedule, func: FuncId, bytes: u64) -> Diagnostic {
    let (name, limit) = (schedule.name(func), Limits::MAX_PRIVATE_BYTES);
    let message = format!("with `{name}` in its registers, a thread needs {bytes} bytes, and the limit is {limit}");
    Diagnostic::limit(placement_span(schedule, func), message)
        .hint(format!("compute `{name}` at a loop further in, outside the thread loops, or at the root"))
}

/// The directive that decided where `func` is stored, or else its definition.
fn placement_span(schedule: &Schedule, func: FuncId) -> Span {
    let own = schedule.of(func);
    own.store.as_ref().or(own.compute.as_ref()).map_or(schedule.func(func).span, |level| level.1)
}
