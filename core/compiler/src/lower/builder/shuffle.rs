//! Shuffles of any value, on any target: within a subgroup where one spans the segment, else through workgroup memory.

use tintype_plan::{Binary, Memory, MemoryId, Op, Shape, Shuffle, Space, Stmt, ValueId, Word};

use super::{Affine, Builder, Values};

/// The threads that exchange values: runs of `width` along the first axis of a workgroup.
#[derive(Clone, Debug)]
pub struct Segments {
    /// A power of two that divides the first axis.
    pub width: u32,
    pub workgroup_size: [u32; 3],
    /// The thread's index in its workgroup.
    pub rank: Affine,
    /// The target's, if it is known.
    pub subgroup_size: Option<u32>,
}

impl Segments {
    /// Whether they shuffle by [`Shuffle::Xor`] and [`Shuffle::Up`] with no memory and no barrier.
    pub fn lie_in_subgroups(&self) -> bool {
        self.subgroup_size.is_some_and(|size| self.width <= size)
    }
}

impl Builder {
    /// What `values` are in the thread that `source` picks. They may be of any type. Every thread must get here.
    pub fn shuffle(&mut self, values: &[ValueId], source: Shuffle, segments: &Segments) -> Values {
        let words: Vec<ValueId> = values.iter().flat_map(|&value| self.words(value)).collect();
        let varying: Vec<ValueId> = words.iter().copied().filter(|&word| self.is_varying(word)).collect();
        let sent: Vec<ValueId> = varying.into_iter().map(|word| self.bool_to_word(word)).collect();
        let mut received = match self.subgroup_shuffle_for(source, segments) {
            _ if sent.is_empty() => Vec::new(),
            Some((source, width)) => sent.iter().map(|&value| self.subgroup_shuffle(value, source, width)).collect(),
            None => self.shuffle_through_memory(&sent, source, segments),
        }
        .into_iter();
        let mut receive = |build: &mut Self, word: ValueId| match build.is_varying(word) {
            true => {
                let theirs = received.next().expect("each varying word was sent");
                if build.ty(word) == Word::Bool { build.binary_imm(Binary::Ne, theirs, 0) } else { theirs }
            }
            false => word,
        };
        let shuffled = values.iter().map(|&value| match self.is_pair(value) {
            true => {
                let halves = self.halves(value).map(|half| receive(self, half));
                self.pair(halves)
            }
            false => receive(self, value),
        });
        shuffled.collect()
    }

    fn bool_to_word(&mut self, value: ValueId) -> ValueId {
        if self.ty(value) != Word::Bool {
            return value;
        }
        let (one, zero) = (self.uint(1), self.uint(0));
        self.select(value, one, zero)
    }

    /// The kernel IR's shuffle and its width, if it has one that will do.
    fn subgroup_shuffle_for(&mut self, source: Shuffle, segments: &Segments) -> Option<(Shuffle, u32)> {
        let size = segments.subgroup_size.filter(|_| segments.lie_in_subgroups())?;
        match source {
            Shuffle::Lane(_) if segments.width == size => Some((source, size)),
            Shuffle::Lane(_) if segments.workgroup_size[0].is_multiple_of(size) => {
                let rank = self.source_rank(source, segments);
                Some((Shuffle::Lane(self.bitcast(rank, Word::U32)), size))
            }
            Shuffle::Lane(_) => None,
            Shuffle::Xor(_) | Shuffle::Up(_) => Some((source, segments.width)),
        }
    }

    fn subgroup_shuffle(&mut self, value: ValueId, source: Shuffle, width: u32) -> ValueId {
        let shuffled = self.create(Op::Shuffle { value, source, width: width as u8 }, self.ty(value));
        self.info_mut(shuffled).is_data_dependent = true;
        self.push(Stmt::Let(shuffled));
        shuffled
    }

    fn shuffle_through_memory(&mut self, words: &[ValueId], source: Shuffle, segments: &Segments) -> Vec<ValueId> {
        let threads = segments.workgroup_size.iter().product();
        let (own, theirs) = (self.materialise(segments.rank.clone()), self.source_rank(source, segments));
        let memories: Vec<MemoryId> = (0..words.len()).map(|position| self.shuffle_memory(position, threads)).collect();
        self.barrier();
        for (&memory, &word) in memories.iter().zip(words) {
            self.store(memory, own, word);
        }
        self.barrier();
        let received = memories.iter().zip(words).map(|(&memory, &word)| {
            let bits = self.load(memory, theirs);
            self.bitcast(bits, self.ty(word))
        });
        received.collect()
    }

    /// All of a kernel's shuffles share an array for their first words, one for their second, and so on.
    fn shuffle_memory(&mut self, position: usize, words: u32) -> MemoryId {
        if position == self.shuffle_memories.len() {
            let (name, space) = ("shuffled".into(), Space::Workgroup);
            let memory = self.declare(Memory { name, space, element: Word::U32, shape: Shape::Scalar, words });
            self.shuffle_memories.push(memory);
        }
        self.shuffle_memories[position]
    }

    /// The index in the workgroup of the thread that `source` picks.
    fn source_rank(&mut self, source: Shuffle, segments: &Segments) -> ValueId {
        let (rank, last_lane) = (self.materialise(segments.rank.clone()), i64::from(segments.width) - 1);
        let theirs = match source {
            Shuffle::Xor(mask) => self.binary_imm(Binary::Xor, rank, mask.into()),
            Shuffle::Up(distance) => {
                let before = self.binary_imm(Binary::Sub, rank, distance.into());
                return self.binary_imm(Binary::Max, before, 0);
            }
            Shuffle::Lane(lane) => {
                let lane = self.binary_imm(Binary::And, lane, last_lane);
                let lane = self.bitcast(lane, Word::I32);
                let own_lane = self.binary_imm(Binary::And, rank, last_lane);
                let first = self.binary(Binary::Sub, rank, own_lane);
                self.binary(Binary::Add, first, lane)
            }
        };
        // Range analysis doesn't see that the segment lies within the workgroup.
        let (bits, last) = (self.bitcast(theirs, Word::U32), segments.workgroup_size.iter().product::<u32>() - 1);
        let within = self.binary_imm(Binary::Min, bits, last.into());
        self.bitcast(within, Word::I32)
    }
}
