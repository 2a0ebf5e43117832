//! The buffer in which threads keep their live values, private memory and workgroup memory from one phase to the next.
//!
//! Each thread of a dispatch has its own run of words, so no two threads touch the same one.

use tintype_plan::{Binary, BufferId, KernelBuilder, Memory, MemoryId, Op, Shape, Space, Stmt, ValueId, Word};

/// A private array that is only ever indexed by constants can stay in registers.
const MAX_UNROLLED_WORDS: u32 = 256;

pub struct SpillBuffer {
    memory: MemoryId,
    /// This thread's first word.
    base: ValueId,
    /// The constant that `words` goes into, once it is known.
    stride: ValueId,
    /// How many words each thread has so far.
    words: u64,
    /// This thread's index in its workgroup, and the workgroup's size.
    thread: ValueId,
    threads: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Restore,
    Save,
}

impl SpillBuffer {
    /// `workgroup` counts those of one dispatch.
    pub fn new(code: &mut KernelBuilder, buffer: BufferId, workgroup: ValueId) -> Self {
        let (name, space) = ("state".into(), Space::Global { buffer, writable: true });
        let memory =
            code.kernel.memories.push(Memory { name, space, element: Word::U32, shape: Shape::Scalar, words: 1 });
        let ([width, height, _], threads) = (code.kernel.workgroup_size, code.kernel.workgroup_threads());
        let [x, y, z] = [0, 1, 2].map(|axis| code.value(Op::ThreadId(axis), Word::I32));
        let row = code.multiply_add(z, height.into(), y);
        let thread = code.multiply_add(row, width.into(), x);
        let (in_dispatch, stride) = (code.multiply_add(workgroup, threads, thread), code.constant(0, Word::I32));
        let base = code.binary(Binary::Mul, in_dispatch, stride);
        Self { memory, base, stride, words: 0, thread, threads }
    }

    pub fn workgroup_bytes(&self) -> u64 {
        4 * self.words * self.threads
    }

    /// Gives the buffer's bytes for a dispatch of this many `workgroups`, or 0 if nothing is kept.
    pub fn finish(self, code: &mut KernelBuilder, workgroups: u64) -> u64 {
        let bytes = self.workgroup_bytes() * workgroups;
        code.patch(self.stride, self.words);
        code.kernel.memories[self.memory].words = (bytes / 4).try_into().unwrap_or(u32::MAX);
        bytes.next_multiple_of(16)
    }

    /// Restores the private and workgroup memories before `body`, and saves them after it. What the first phase
    /// restores is undefined, as those memories are at the start.
    pub fn keep_memories<T>(
        &mut self,
        code: &mut KernelBuilder,
        body: impl FnOnce(&mut KernelBuilder, &mut Self) -> T,
    ) -> T {
        let is_local = |(_, memory): &(MemoryId, &Memory)| !matches!(memory.space, Space::Global { .. });
        let locals: Vec<MemoryId> = code.kernel.memories.iter_enumerated().filter(is_local).map(|(id, _)| id).collect();
        let barrier = code.kernel.workgroup_arrays().next().map(|_| Stmt::Barrier);
        let mut first_words = Vec::new();
        for &memory in &locals {
            first_words.push(self.words);
            self.words += self.copy(code, memory, self.words, Direction::Restore);
        }
        code.block.extend(barrier.clone());
        let result = body(code, self);
        code.block.extend(barrier);
        for (memory, first_word) in locals.into_iter().zip(first_words) {
            self.copy(code, memory, first_word, Direction::Save);
        }
        result
    }

    /// Stores a scalar in a new word, and gives the word's number.
    pub fn save(&mut self, code: &mut KernelBuilder, value: ValueId) -> u64 {
        let value = if code.kernel.values[value].ty == Word::Bool {
            let [then, otherwise] = [1, 0].map(|bits| code.constant(bits, Word::U32));
            code.value(Op::Select { condition: value, then, otherwise }, Word::U32)
        } else {
            value
        };
        self.store(code, self.base, self.words, value);
        self.words += 1;
        self.words - 1
    }

    pub fn restore(&self, code: &mut KernelBuilder, word: u64, ty: Word) -> ValueId {
        if ty != Word::Bool {
            return self.load(code, self.base, word, ty);
        }
        let bits = self.load(code, self.base, word, Word::U32);
        code.with(Binary::Ne, bits, 0)
    }

    /// Copies this thread's share of `memory`, to or from `first_word` of its run. Gives the share's words.
    fn copy(&self, code: &mut KernelBuilder, memory: MemoryId, first_word: u64, direction: Direction) -> u64 {
        let Memory { space, shape, words, .. } = code.kernel.memories[memory];
        let lanes = if shape == Shape::Vector { 4 } else { 1 };
        let elements = u64::from(words) / lanes;
        if space == Space::Private && words <= MAX_UNROLLED_WORDS {
            for element in 0..elements {
                let index = code.constant(element, Word::I32);
                self.copy_element(code, (memory, index), (self.base, first_word + element * lanes), direction);
            }
            return words.into();
        }
        let iterations = if space == Space::Private { elements } else { elements.div_ceil(self.threads) };
        code.repeat(iterations as u32, |code, iteration| {
            let address = (code.multiply_add(iteration, lanes, self.base), first_word);
            if space == Space::Private {
                return self.copy_element(code, (memory, iteration), address, direction);
            }
            let index = code.multiply_add(iteration, self.threads, self.thread);
            let is_inside = code.with(Binary::Lt, index, elements);
            code.when(is_inside, |code| self.copy_element(code, (memory, index), address, direction));
        });
        iterations * lanes
    }

    /// An element is one word, or a vector of four.
    fn copy_element(
        &self,
        code: &mut KernelBuilder,
        (memory, index): (MemoryId, ValueId),
        (base, word): (ValueId, u64),
        direction: Direction,
    ) {
        let Memory { element, shape, .. } = code.kernel.memories[memory];
        match (direction, shape) {
            (Direction::Restore, Shape::Vector) => {
                let values = [0, 1, 2, 3].map(|lane| self.load(code, base, word + lane, element));
                code.block.push(Stmt::StoreVector { memory, index, values });
            }
            (Direction::Restore, _) => {
                let value = self.load(code, base, word, element);
                code.block.push(Stmt::Store { memory, index, value });
            }
            (Direction::Save, Shape::Vector) => {
                let vector = code.value(Op::LoadVector { memory, index }, element);
                for lane in 0..4 {
                    let value = code.value(Op::Lane { vector, lane }, element);
                    self.store(code, base, word + u64::from(lane), value);
                }
            }
            (Direction::Save, _) => {
                let value = code.load(memory, index);
                self.store(code, base, word, value);
            }
        }
    }

    fn load(&self, code: &mut KernelBuilder, base: ValueId, word: u64, ty: Word) -> ValueId {
        let index = code.with(Binary::Add, base, word);
        let bits = code.load(self.memory, index);
        code.bitcast(bits, ty)
    }

    fn store(&self, code: &mut KernelBuilder, base: ValueId, word: u64, value: ValueId) {
        let (index, value) = (code.with(Binary::Add, base, word), code.bitcast(value, Word::U32));
        code.block.push(Stmt::Store { memory: self.memory, index, value });
    }
}
