//! Loads and stores of words, with loads shared until a store makes them stale.

use super::{Affine, Builder};
use crate::plan::{Memory, MemoryId, Op, Space, Stmt, ValueId};

impl Builder {
    pub fn declare(&mut self, memory: Memory) -> MemoryId {
        self.versions.push(0);
        self.memories.push(memory)
    }

    /// The word at `index`. With `wide`, its whole group of four is loaded where its lane is a constant.
    /// Also says whether that happened.
    pub fn load(&mut self, memory: MemoryId, index: ValueId, wide: bool) -> (ValueId, bool) {
        let (ty, version) = (self.memories[memory].element, self.versions[memory.index()]);
        if let Some(&(scope, value)) = self.number(index).and_then(|index| self.registers.get(&(memory, index)))
            && self.is_open(scope)
        {
            return (value, false);
        }
        let form = self.exact_form(index);
        if !wide || form.common_factor(4) != 4 {
            return (self.intern_version(Op::Load { memory, index }, ty, version), false);
        }
        let group = self.materialise(form.divided(4));
        let wide = self.intern_version(Op::LoadWide { memory, index: group }, ty, version);
        (self.intern(Op::Lane { wide, lane: form.constant.rem_euclid(4) as u8 }, ty), true)
    }

    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        let value = self.bitcast(value, self.memories[memory].element);
        self.write(memory, Stmt::Store { memory, index, value });
        if self.memories[memory].space == Space::Private {
            match self.number(index) {
                Some(index) => drop(self.registers.insert((memory, index), (self.scope(), value))),
                None => self.registers.retain(|key, _| key.0 != memory),
            }
        }
    }

    pub fn store_wide(&mut self, memory: MemoryId, group: Affine, values: [ValueId; 4]) {
        let index = self.materialise(group);
        let values = values.map(|value| self.bitcast(value, self.memories[memory].element));
        self.write(memory, Stmt::StoreWide { memory, index, values });
    }

    /// Adds a statement that changes `memory`.
    pub fn write(&mut self, memory: MemoryId, statement: Stmt) {
        self.versions[memory.index()] += 1;
        self.push(statement);
    }

    /// A loop's body also runs after its own stores, which haven't been seen yet.
    pub(super) fn forget_mutable_memory(&mut self) {
        self.registers.clear();
        for (version, memory) in self.versions.iter_mut().zip(self.memories.items()) {
            *version += u32::from(!matches!(memory.space, Space::Global { writable: false, .. }));
        }
    }
}
