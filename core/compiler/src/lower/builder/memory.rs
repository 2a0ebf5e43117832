//! Loads and stores of words, with redundant load elimination and store-to-load forwarding.
//!
//! Loads are value-numbered by their memory's version, which every store advances. Memories never alias. Within one,
//! two indices are known to differ only if they differ by a constant.

use rustc_hash::FxHashMap;
use tintype_ir::interval::Interval;
use tintype_plan::{Binary, MatrixStmt, Memory, MemoryId, Op, Shape, Space, Stmt, ValueId, Word};

use super::affine::{Affine, Terms};
use super::{Builder, Scope};
use crate::lower::purity::is_read_only;

/// What this thread last stored at constant offsets from one base, which a load can take without going to memory.
#[derive(Default)]
pub(super) struct KnownWords {
    base: Terms,
    words: FxHashMap<i64, (Scope, ValueId)>,
}

impl Builder {
    pub fn declare(&mut self, memory: Memory) -> MemoryId {
        self.versions.push(0);
        self.known_words.push(KnownWords::default());
        self.memories.push(memory)
    }

    pub fn memory(&self, memory: MemoryId) -> &Memory {
        &self.memories[memory]
    }

    pub fn memory_mut(&mut self, memory: MemoryId) -> &mut Memory {
        &mut self.memories[memory]
    }

    /// Of the memories declared so far.
    pub fn workgroup_bytes(&self) -> u64 {
        self.memories.iter().map(Memory::workgroup_bytes).sum()
    }

    pub fn load(&mut self, memory: MemoryId, index: ValueId) -> ValueId {
        self.load_word(memory, index, false)
    }

    /// Loads the whole vector that holds the word, if the word's lane is a constant. The memory is then one of vectors.
    pub fn load_vectorized(&mut self, memory: MemoryId, index: ValueId) -> ValueId {
        self.load_word(memory, index, true)
    }

    fn load_word(&mut self, memory: MemoryId, index: ValueId, may_vectorize: bool) -> ValueId {
        let (form, known) = (self.exact_affine(index), &self.known_words[memory]);
        if let Some(&(scope, value)) = known.words.get(&form.constant).filter(|_| known.base == form.terms)
            && self.is_open(scope)
        {
            return value;
        }
        let is_deferred = |store: &Stmt| matches!(*store, Stmt::Store { memory: target, .. } if target == memory);
        if known.base != form.terms && self.deferred_stores.iter().any(is_deferred) {
            self.flush_stores();
        }
        if !may_vectorize || form.common_factor(4) != 4 {
            let (ty, version) = (self.memories[memory].element, self.versions[memory]);
            return self.intern_version(Op::Load { memory, index }, ty, version);
        }
        self.use_vectors(memory);
        let vector = self.materialise(form.divided(4));
        self.lane(memory, vector, form.constant.rem_euclid(4) as u8)
    }

    pub fn store(&mut self, memory: MemoryId, index: ValueId, value: ValueId) {
        let value = self.bitcast(value, self.memories[memory].element);
        let (form, space) = (self.exact_affine(index), self.memories[memory].space);
        let statement = Stmt::Store { memory, index, value };
        // Workgroup memory is not forwarded: after a barrier, another thread may have overwritten the word.
        if space == Space::Workgroup {
            return self.write(memory, statement);
        }
        if self.known_words[memory].base != form.terms {
            self.flush_stores();
            self.known_words[memory] = KnownWords { base: form.terms, words: FxHashMap::default() };
        }
        let scope = self.scope();
        self.known_words[memory].words.insert(form.constant, (scope, value));
        if space == Space::Private {
            self.versions[memory] += 1;
            self.push(statement);
        } else {
            self.deferred_stores.push(statement);
        }
    }

    /// Whether the word's lane in its vector is a constant.
    pub fn has_constant_lane(&self, index: ValueId) -> bool {
        self.exact_affine(index).common_factor(4) == 4
    }

    /// Emits the deferred stores. In a memory of vectors, each is a read-modify-write of the whole vector.
    pub(super) fn flush_stores(&mut self) {
        let mut vectors: Vec<(MemoryId, Affine, [Option<ValueId>; 4])> = Vec::new();
        for store in std::mem::take(&mut self.deferred_stores) {
            let Stmt::Store { memory, index, value } = store else { unreachable!("only stores are postponed") };
            if self.memories[memory].shape != Shape::Vector || !self.has_constant_lane(index) {
                self.versions[memory] += 1;
                self.push(store);
                continue;
            }
            let form = self.exact_affine(index);
            let (vector, lane) = (form.divided(4), form.constant.rem_euclid(4) as usize);
            match vectors.iter_mut().rfind(|earlier| earlier.0 == memory && earlier.1 == vector) {
                Some((.., lanes)) => lanes[lane] = Some(value),
                None => vectors.push_mut((memory, vector, [None; 4])).2[lane] = Some(value),
            }
        }
        let mut stores = Vec::new();
        for (memory, vector, lanes) in vectors {
            let index = self.materialise(vector);
            let values =
                std::array::from_fn(|lane| lanes[lane].unwrap_or_else(|| self.lane(memory, index, lane as u8)));
            stores.push((memory, Stmt::StoreVector { memory, index, values }));
        }
        for (memory, store) in stores {
            self.versions[memory] += 1;
            self.push(store);
        }
    }

    fn lane(&mut self, memory: MemoryId, vector: ValueId, lane: u8) -> ValueId {
        let (ty, version) = (self.memories[memory].element, self.versions[memory]);
        let vector = self.intern_version(Op::LoadVector { memory, index: vector }, ty, version);
        self.lane_of(vector, lane)
    }

    /// One word of a `LoadVector`.
    pub fn lane_of(&mut self, vector: ValueId, lane: u8) -> ValueId {
        self.intern(Op::Lane { vector, lane }, self.ty(vector))
    }

    /// Emits a statement for tensor cores.
    pub fn matrix(&mut self, statement: MatrixStmt) {
        match statement.memories().next() {
            Some(written) => self.write(written, Stmt::Matrix(statement)),
            None => self.push(Stmt::Matrix(statement)),
        }
    }

    /// Loads the index of a dispatch loop of `count` iterations, which then counts as an index and not as data.
    pub fn load_loop_index(&mut self, memory: MemoryId, word: usize, count: i64) -> ValueId {
        if count == 1 {
            return self.int(0);
        }
        let index = self.int(word as i64);
        let word = self.load(memory, index);
        // The verifier trusts no memory, so without this it would clamp every index that follows from the word.
        let (unsigned, last) = (self.bitcast(word, Word::U32), self.uint(count as u32 - 1));
        let capped = self.binary(Binary::Min, unsigned, last);
        let value = self.bitcast(capped, Word::I32);
        self.info_mut(value).is_data_dependent = false;
        self.refine_range(value, Interval::from_extent(0, count))
    }

    /// Stores four words. The memory is then one of vectors.
    pub fn store_vector(&mut self, memory: MemoryId, vector: Affine, values: [ValueId; 4]) {
        self.use_vectors(memory);
        let index = self.materialise(vector);
        let values = values.map(|value| self.bitcast(value, self.memories[memory].element));
        self.write(memory, Stmt::StoreVector { memory, index, values });
    }

    fn use_vectors(&mut self, memory: MemoryId) {
        if !self.memories[memory].shape.has_vectors() {
            self.memories[memory].shape = Shape::Vector;
        }
    }

    /// Emits a statement that writes `memory`, and forgets what was known of its contents.
    pub fn write(&mut self, memory: MemoryId, statement: Stmt) {
        self.flush_stores();
        self.versions[memory] += 1;
        self.known_words[memory].words.clear();
        self.push(statement);
    }

    /// For the start of a loop, whose body also runs after its own stores.
    pub(super) fn forget_mutable_memory(&mut self) {
        self.flush_stores();
        self.known_words.iter_mut().for_each(|stored| stored.words.clear());
        for (version, memory) in self.versions.iter_mut().zip(&self.memories) {
            *version += u32::from(!is_read_only(memory));
        }
    }
}
