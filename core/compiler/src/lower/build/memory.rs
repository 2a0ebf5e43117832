//! Loads and stores of words, with loads shared until a store makes them stale.

use rustc_hash::FxHashMap;

use super::affine::Terms;
use super::{Affine, Builder, Scope};
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, Memory, MemoryId, Op, Shape, Space, Stmt, ValueId, Word};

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
            let (ty, version) = (self.memories[memory].element, self.versions[memory.index()]);
            return (self.intern_version(Op::Load { memory, index }, ty, version), false);
        }
        let group = self.materialise(form.divided(4));
        (self.lane(memory, group, form.constant.rem_euclid(4) as u8), true)
    }

    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        if self.is_stray(index) {
            return;
        }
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
        if space == Space::Private {
            self.versions[memory.index()] += 1;
            self.push(statement);
        } else {
            self.postponed.push(statement);
        }
    }

    /// Whether the word's place in its group of four is a constant.
    pub fn has_known_lane(&self, index: ValueId) -> bool {
        self.exact_form(index).common_factor(4) == 4
    }

    /// Makes the postponed stores. Those to wide memory go in groups of four, whose other words keep their values.
    pub(super) fn catch_up(&mut self) {
        let mut groups: Vec<(MemoryId, Affine, [Option<ValueId>; 4])> = Vec::new();
        for store in std::mem::take(&mut self.postponed) {
            let Stmt::Store { memory, index, value } = store else { unreachable!("only stores are postponed") };
            if self.memories[memory].shape != Shape::Wide || !self.has_known_lane(index) {
                self.versions[memory.index()] += 1;
                self.push(store);
                continue;
            }
            let form = self.exact_form(index);
            let (group, lane) = (form.divided(4), form.constant.rem_euclid(4) as usize);
            match groups.iter_mut().rfind(|earlier| earlier.0 == memory && earlier.1 == group) {
                Some((.., lanes)) => lanes[lane] = Some(value),
                None => groups.push_mut((memory, group, [None; 4])).2[lane] = Some(value),
            }
        }
        let mut stores = Vec::new();
        for (memory, group, lanes) in groups {
            let index = self.materialise(group);
            let values =
                std::array::from_fn(|lane| lanes[lane].unwrap_or_else(|| self.lane(memory, index, lane as u8)));
            stores.push((memory, Stmt::StoreWide { memory, index, values }));
        }
        for (memory, store) in stores {
            self.versions[memory.index()] += 1;
            self.push(store);
        }
    }

    fn lane(&mut self, memory: MemoryId, group: ValueId, lane: u8) -> ValueId {
        let (ty, version) = (self.memories[memory].element, self.versions[memory.index()]);
        let wide = self.intern_version(Op::LoadWide { memory, index: group }, ty, version);
        self.intern(Op::Lane { wide, lane }, ty)
    }

    /// A word of read-only memory that counts the `count` steps of a loop, and so is an index like any other.
    pub fn uniform_index(&mut self, memory: MemoryId, word: usize, count: i64) -> ValueId {
        if count == 1 {
            return self.int(0);
        }
        let index = self.int(word as i64);
        let (word, _) = self.load(memory, index, false);
        // The verifier trusts no memory, so without this it would clamp every index that follows from the word.
        let (unsigned, last) = (self.bitcast(word, Word::U32), self.uint(count as u32 - 1));
        let capped = self.binary(Binary::Min, unsigned, last);
        let value = self.bitcast(capped, Word::I32);
        self.known_mut(value).is_data = false;
        self.narrow(value, Interval::from_extent(0, count))
    }

    pub fn store_wide(&mut self, memory: MemoryId, group: Affine, values: [ValueId; 4]) {
        let index = self.materialise(group);
        if self.is_stray(index) {
            return;
        }
        let values = values.map(|value| self.bitcast(value, self.memories[memory].element));
        self.write(memory, Stmt::StoreWide { memory, index, values });
    }

    /// In code that never runs an index may fold to any constant, and WGSL refuses one that is out of range.
    fn is_stray(&self, index: ValueId) -> bool {
        self.bits(index).is_some() && self.is_unreachable()
    }

    /// Adds a statement that changes `memory`.
    pub fn write(&mut self, memory: MemoryId, statement: Stmt) {
        self.catch_up();
        self.versions[memory.index()] += 1;
        self.stored[memory.index()].words.clear();
        self.push(statement);
    }

    /// A loop's body also runs after its own stores, which haven't been seen yet.
    pub(super) fn forget_mutable_memory(&mut self) {
        self.catch_up();
        self.stored.iter_mut().for_each(|stored| stored.words.clear());
        for (version, memory) in self.versions.iter_mut().zip(&self.memories) {
            *version += u32::from(!matches!(memory.space, Space::Global { writable: false, .. }));
        }
    }
}
