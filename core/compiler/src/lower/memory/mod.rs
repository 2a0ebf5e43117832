//! A kernel's memories: declaring them, and loading and storing elements of any type.
//!
//! A memory is accessed in vectors of four words, in single words, or atomically, and WGSL fixes which in its
//! declaration. Each is assumed to allow vectors until an access shows otherwise. No store disturbs an element of
//! another thread's, even in the same word. A CPU has no padded rows, and so no vectors.

mod allocate;
mod atomic;
mod atomic_merging;
mod bin_cache;
mod interleaved;
mod log;
mod private_bins;
mod store_merging;

pub use allocate::{ExcessTile, too_much_private_memory};
pub use atomic::AtomicReduction;
pub use atomic_merging::{AtomicStep, PendingAtomics, Route};
pub use bin_cache::BinCache;
pub use private_bins::{BinLayout, PrivateBins};
pub use store_merging::{PendingElement, PendingStores};

use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_plan::{AtomicOp, MemoryId, Shape, Space, Stmt, ValueId, Word};

use super::assumptions::{Assumptions, Lowered, Stop};
use super::builder::{Builder, Emit, Values};
use super::context::Context;
use super::storage::{Component, MemoryKey, Storage};

#[derive(Default)]
pub struct Memories {
    declared: FxHashMap<MemoryKey, MemoryId>,
    /// No two threads write to one row of the output buffer, so a store may read, modify and write a whole vector.
    rows_are_exclusive: bool,
    pub excess_tile: Option<ExcessTile>,
}

impl Memories {
    pub fn set_rows_are_exclusive(&mut self, are_exclusive: bool) {
        self.rows_are_exclusive = are_exclusive;
    }

    /// The Func that has the largest array in private memory.
    pub fn largest_private_func(&self, build: &Builder) -> Option<FuncId> {
        let private = self.declared.iter().filter_map(|(key, &memory)| match *key {
            MemoryKey::Realization { func, space: Space::Private, .. } => {
                Some((build.memory(memory).words, memory, func))
            }
            _ => None,
        });
        private.max().map(|(.., func)| func)
    }

    pub fn access<'a>(
        &'a mut self,
        cx: &'a Context<'a>,
        build: &'a mut Builder,
        assumptions: &'a mut Assumptions,
    ) -> Access<'a> {
        Access { cx, build, assumptions, memories: self }
    }
}

/// The part of the walk's state that memory accesses need, borrowed for one of them.
pub struct Access<'a> {
    cx: &'a Context<'a>,
    build: &'a mut Builder,
    assumptions: &'a mut Assumptions,
    memories: &'a mut Memories,
}

impl Emit for Access<'_> {
    fn builder(&mut self) -> &mut Builder {
        self.build
    }
}

impl Access<'_> {
    /// The values of a Func at clamped `indices`.
    pub fn load(&mut self, storage: &Storage, indices: &[ValueId]) -> Values {
        let is_padded = storage.padded_row.is_some();
        let own = storage.own_components().iter();
        let load = |component| {
            let channel = self.load_channel(storage, component, indices);
            channel.unwrap_or_else(|| self.load_element(component, indices, is_padded))
        };
        own.map(load).collect()
    }

    /// If rows are padded, it may load the whole vector, which neighbouring elements then share.
    pub fn load_element(&mut self, component: &Component, indices: &[ValueId], is_padded: bool) -> ValueId {
        if let Some(halves) = component.halves() {
            let words = halves.map(|half| self.load_element(&half, indices, is_padded));
            return self.build.pair(words);
        }
        let (index, bit) = component.address(self.build, indices);
        let word = match is_padded && self.assumptions.allows_vectors(component.key) {
            true => self.build.load_vectorized(component.memory, index),
            false => self.build.load(component.memory, index),
        };
        component.decode(self.build, word, bit)
    }

    /// Stores a value of each component at once, with no merging.
    pub fn store(&mut self, storage: &Storage, coordinates: &[ValueId], values: &[ValueId]) -> Lowered {
        let indices = storage.clamped_indices(self.build, coordinates);
        let mut elements = storage.components.iter().zip(values);
        elements.try_for_each(|(component, &value)| self.store_element(component, &indices, value))
    }

    pub fn store_element(&mut self, component: &Component, indices: &[ValueId], value: ValueId) -> Lowered {
        if let Some(halves) = component.halves() {
            let mut words = halves.iter().zip(self.build.halves(value));
            return words.try_for_each(|(half, word)| self.store_element(half, indices, word));
        }
        let (index, bit) = component.address(self.build, indices);
        let (memory, value) = (component.memory, component.encode(self.build, value, bit));
        if component.per_word == 1 {
            return self.store_word(component, index, value);
        }
        // Other threads may own the rest of the word.
        self.require_shape(component, Shape::Atomic)?;
        let others = component.mask_of_others(self.build, bit);
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::And, memory, index, value: others, old: None });
        self.build.write(memory, Stmt::Atomic { op: AtomicOp::Or, memory, index, value, old: None });
        Ok(())
    }

    /// Adds a compensated sum's residual to its value, and keeps the rounding error as the new residual.
    pub fn fold_residual(&mut self, sum: [&Component; 2], indices: &[ValueId]) -> Lowered {
        let [value, residual] = sum.map(|component| self.load_element(component, indices, false));
        let folded = self.build.fast_two_sum(value, residual);
        sum.into_iter().zip(folded).try_for_each(|(component, value)| self.store_element(component, indices, value))
    }

    fn store_word(&mut self, component: &Component, index: ValueId, word: ValueId) -> Lowered {
        let owns_vector = self.memories.rows_are_exclusive && matches!(component.key, MemoryKey::Buffer(_));
        if owns_vector && self.build.has_constant_lane(index) && self.assumptions.allows_vectors(component.key) {
            self.build.memory_mut(component.memory).shape = Shape::Vector;
        } else {
            self.require_shape(component, Shape::Scalar)?;
        }
        self.build.store(component.memory, index, word);
        Ok(())
    }

    /// Makes a memory take single-word stores, or atomics too. Restarts if earlier accesses assumed otherwise.
    fn require_shape(&mut self, component: &Component, shape: Shape) -> Lowered {
        self.assumptions.forbid_vectors(component.key);
        let memory = self.build.memory_mut(component.memory);
        if memory.shape.narrow().is_some() {
            return Ok(());
        }
        let is_float_atomic = shape == Shape::Atomic && memory.element == Word::F32;
        if is_float_atomic {
            self.assumptions.hold_as_integers(component.key);
        }
        if is_float_atomic || memory.shape == Shape::Vector {
            return Err(Stop::Restart);
        }
        if shape == Shape::Atomic {
            memory.shape = shape;
        }
        Ok(())
    }
}
