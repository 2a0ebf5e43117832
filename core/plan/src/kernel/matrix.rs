//! Statements for tensor cores: products of 16 × 16 matrices, and the copies that feed them.
//!
//! A *fragment* is such a matrix, spread over the private memory of a subgroup of 32 threads. The workgroup must be 32
//! threads wide, so that each of its rows is a subgroup, which reaches every statement but a `Copy` together.

use serde::{Deserialize, Serialize};

use super::{Kernel, MemoryId, Op, Shape, Stmt, ValueId, Word};
use crate::TensorCores;

/// A fragment's part in `sum += left * right`. The operands are `f16`, two to a word, and the sum is `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FragmentRole {
    Left,
    Right,
    Sum,
}

impl FragmentRole {
    pub fn name(self) -> &'static str {
        match self {
            Self::Left => "left",
            Self::Right => "right",
            Self::Sum => "sum",
        }
    }

    pub fn word(self) -> Word {
        if self == Self::Sum { Word::F32 } else { Word::U32 }
    }

    pub fn elements_per_word(self) -> u32 {
        if self == Self::Sum { 1 } else { 2 }
    }

    /// Of one fragment, in each thread.
    pub fn words(self) -> u32 {
        Fragment::ELEMENTS / self.elements_per_word()
    }

    /// The row and the column of one of a thread's elements, as `mma.sync` has them. Each is the sum of those of the
    /// thread's first element and of the first thread's.
    pub fn position(self, lane: u32, element: u32) -> [u32; 2] {
        let (group, pair, word) = (lane / 4, lane % 4 * 2 + element % 2, element / 2);
        let [row, column] = if self == Self::Right { [pair, group] } else { [group, pair] };
        [row + word % 2 * 8, column + word / 2 * 8]
    }
}

/// One of the matrices in a memory of the shape [`Fragments`](Shape::Fragments).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fragment {
    pub memory: MemoryId,
    pub number: u32,
}

impl Fragment {
    pub const SIDE: u32 = 16;
    pub const THREADS: u32 = 32;
    /// In each thread.
    pub const ELEMENTS: u32 = Self::SIDE * Self::SIDE / Self::THREADS;
}

/// A matrix in workgroup memory, as 16 lines of consecutive elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MatrixAddress {
    pub memory: MemoryId,
    /// An `I32` that is the same throughout a subgroup. It counts groups of four words, as does the stride.
    pub index: ValueId,
    pub stride: u32,
    /// The lines are the matrix's columns, and not its rows.
    pub is_transposed: bool,
}

impl MatrixAddress {
    /// The groups of four words from its first to its last, both included.
    pub fn span(&self, role: FragmentRole) -> u64 {
        u64::from(Fragment::SIDE - 1) * u64::from(self.stride)
            + u64::from(Fragment::SIDE / 4 / role.elements_per_word())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MatrixStmt {
    /// Sets a sum to 0.
    Clear(Fragment),
    /// Reads an operand from a memory of [`Halves`](Shape::Halves).
    Load {
        fragment: Fragment,
        from: MatrixAddress,
    },
    /// Writes a sum to a memory of `F32` vectors.
    Store {
        fragment: Fragment,
        to: MatrixAddress,
    },
    MultiplyAdd {
        sum: Fragment,
        left: Fragment,
        right: Fragment,
    },
    /// Adds one sum to another.
    Add {
        total: Fragment,
        part: Fragment,
    },
    /// Starts to store `vector`, a `LoadVector` from a read-only buffer, in a memory of [`Halves`](Shape::Halves),
    /// without its passing through registers. Only the first `halves` of it are kept, an `I32` from 0 to 8, and zeros
    /// follow. The destination is undefined until an `AwaitCopies` has waited for it.
    Copy {
        memory: MemoryId,
        index: ValueId,
        vector: ValueId,
        halves: ValueId,
    },
    /// Makes a batch of the thread's copies since the last such statement, and waits for all but the `pending` latest
    /// batches. It is no barrier.
    AwaitCopies {
        pending: u8,
    },
}

impl MatrixStmt {
    /// The values that it reads, an index first.
    pub fn operands_mut(&mut self) -> [Option<&mut ValueId>; 3] {
        match self {
            Self::Load { from: address, .. } | Self::Store { to: address, .. } => {
                [Some(&mut address.index), None, None]
            }
            Self::Copy { index, vector, halves, .. } => [Some(index), Some(vector), Some(halves)],
            Self::Clear(_) | Self::MultiplyAdd { .. } | Self::Add { .. } | Self::AwaitCopies { .. } => {
                [None, None, None]
            }
        }
    }

    /// The memories that it names: first the one that it writes, then those that it only reads.
    pub fn memories_mut(&mut self) -> [Option<&mut MemoryId>; 3] {
        match self {
            Self::Clear(Fragment { memory, .. }) | Self::Copy { memory, .. } => [Some(memory), None, None],
            Self::Load { fragment, from } => [Some(&mut fragment.memory), Some(&mut from.memory), None],
            Self::Store { fragment, to } => [Some(&mut to.memory), Some(&mut fragment.memory), None],
            Self::MultiplyAdd { sum, left, right } => [sum, left, right].map(|fragment| Some(&mut fragment.memory)),
            Self::Add { total, part } => [Some(&mut total.memory), Some(&mut part.memory), None],
            Self::AwaitCopies { .. } => [None, None, None],
        }
    }

    /// As in [`memories_mut`](Self::memories_mut).
    pub fn memories(mut self) -> impl Iterator<Item = MemoryId> {
        self.memories_mut().map(|memory| memory.copied()).into_iter().flatten()
    }
}

impl Kernel {
    /// The role of a fragment of a well-formed kernel.
    pub fn role(&self, fragment: Fragment) -> FragmentRole {
        let Shape::Fragments(role) = self.memories[fragment.memory].shape else { unreachable!("it is a fragment") };
        role
    }

    /// The least kind of tensor cores that runs it, if it needs any.
    pub fn tensor_cores(&self) -> Option<TensorCores> {
        let is_special = |shape| matches!(shape, Shape::Fragments(_) | Shape::Halves);
        let (mut needed, mut pending) = (None, Vec::from_iter(&self.body));
        while let Some(stmt) = pending.pop() {
            pending.extend(stmt.inner_blocks().flatten());
            let by_word = match *stmt {
                Stmt::Matrix(MatrixStmt::Copy { .. } | MatrixStmt::AwaitCopies { .. }) => {
                    return Some(TensorCores::Mma);
                }
                Stmt::Store { memory, .. } => memory,
                Stmt::Let(id) if let Op::Load { memory, .. } = self.values[id].op => memory,
                _ => continue,
            };
            needed = needed.or(is_special(self.memories[by_word].shape).then_some(TensorCores::Mma));
        }
        needed.or(self.memories.iter().any(|memory| is_special(memory.shape)).then_some(TensorCores::Cooperative))
    }
}
