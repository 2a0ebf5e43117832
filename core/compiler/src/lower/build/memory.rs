//! Loads and stores of words, with loads shared until a store makes them stale.

use rustc_hash::FxHashMap;

use super::affine::Terms;
use super::{Affine, Builder, Scope};
use crate::plan::{Memory, MemoryId, Op, Space, Stmt, ValueId};

/// Words whose indices differ only by constants, and so are known not to overlap.
#[derive(Default)]
pub(super) struct Stored {
    base: Terms,
    words: FxHashMap<i64, (Scope, ValueId)>,
}

impl Builder {
    pub fn declare(&mut self, memory: Memory) -> MemoryId {
        self.versions.push(0);
        self.stored.push(Stored::default());
        self.memories.push(memory)
    }

    /// The word at `index`. With `wide`, its whole group of four is loaded where its lane is a constant.
    /// Also says whether that happened.
    pub fn load(&mut self, memory: MemoryId, index: ValueId, wide: bool) -> (ValueId, bool) {
        let (ty, version) = (self.memories[memory].element, self.versions[memory.index()]);
        let (form, stored) = (self.exact_form(index), &self.stored[memory.index()]);
        if let Some(&(scope, value)) = stored.words.get(&form.constant).filter(|_| stored.base == form.terms)
            && self.is_open(scope)
        {
            return (value, false);
        }
        let is_postponed = |store: &Stmt| matches!(*store, Stmt::Store { memory: target, .. } if target == memory);
        if stored.base != form.terms && self.postponed.iter().any(is_postponed) {
            self.catch_up();
        }
        if !wide || form.common_factor(4) != 4 {
            return (self.intern_version(Op::Load { memory, index }, ty, version), false);
        }
        let group = self.materialise(form.divided(4));
        let wide = self.intern_version(Op::LoadWide { memory, index: group }, ty, version);
        (self.intern(Op::Lane { wide, lane: form.constant.rem_euclid(4) as u8 }, ty), true)
    }

    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        let value = self.bitcast(value, self.memories[memory].element);
        let (form, space) = (self.exact_form(index), self.memories[memory].space);
        let statement = Stmt::Store { memory, index, value };
        // After a barrier, another thread may have replaced a word of workgroup memory.
        if space == Space::Workgroup {
            return self.write(memory, statement);
        }
        if self.stored[memory.index()].base != form.terms {
            self.catch_up();
            self.stored[memory.index()] = Stored { base: form.terms, words: FxHashMap::default() };
        }
        let scope = self.scope();
        self.stored[memory.index()].words.insert(form.constant, (scope, value));
        self.versions[memory.index()] += 1;
        if space == Space::Private { self.push(statement) } else { self.postponed.push(statement) }
    }

    pub(super) fn catch_up(&mut self) {
        std::mem::take(&mut self.postponed).into_iter().for_each(|store| self.push(store));
    }

    pub fn store_wide(&mut self, memory: MemoryId, group: Affine, values: [ValueId; 4]) {
        let index = self.materialise(group);
        let values = values.map(|value| self.bitcast(value, self.memories[memory].element));
        self.write(memory, Stmt::StoreWide { memory, index, values });
    }

    /// Adds a statement that changes `memory`.
    pub fn write(&mut self, memory: MemoryId, statement: Stmt) {
        self.versions[memory.index()] += 1;
        self.stored[memory.index()].words.clear();
        self.catch_up();
        self.push(statement);
    }

    /// A loop's body also runs after its own stores, which haven't been seen yet.
    pub(super) fn forget_mutable_memory(&mut self) {
        self.stored.iter_mut().for_each(|stored| stored.words.clear());
        for (version, memory) in self.versions.iter_mut().zip(self.memories.items()) {
            *version += u32::from(!matches!(memory.space, Space::Global { writable: false, .. }));
        }
    }
}
