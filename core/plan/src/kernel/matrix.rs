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

/// A right operand of 16 rows in a memory of [`Halves`](Shape::Halves), in lines of [`Panels::LINE`] groups of four words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Panels {
    pub memory: MemoryId,
    /// An `I32` that counts such groups. It lies in a line whose number is a multiple of 8.
    pub index: ValueId,
    /// Its columns, in fragments: from 1 to 16.
    pub width: u8,
    /// If its lines are rows: the groups from one panel of 64 columns to the next. Otherwise each line holds a column.
    pub panel_stride: Option<u32>,
}

impl Panels {
    pub const LINE: u32 = 8;
    /// The subgroups that multiply by it together.
    pub const SUBGROUPS: u32 = 4;

    /// The `f16`s from its first element to that at this row and column.
    pub fn offset(&self, row: u32, column: u32) -> u64 {
        let (row, column, line) = (u64::from(row), u64::from(column), u64::from(8 * Self::LINE));
        match self.panel_stride {
            Some(stride) => column / line * 8 * u64::from(stride) + row * line + column % line,
            None => column * line + row,
        }
    }

    /// The groups of four words from its first to its last, both included.
    pub fn span(&self) -> u64 {
        self.offset(Fragment::SIDE - 1, Fragment::SIDE * u32::from(self.width) - 1) / 8 + 1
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
    /// Writes a sum to a memory of `F32` vectors, or its bits to one of halves.
    Store {
        fragment: Fragment,
        to: MatrixAddress,
    },
    MultiplyAdd {
        sum: Fragment,
        left: Fragment,
        right: Fragment,
    },
    /// Starts to add `left * right` to `sums` and the fragments after it, or if it `replaces`, to set them to that. Each
    /// run of four subgroups must start it together, with the same `right`. None of the three may be touched until an
    /// `AwaitProducts`, and `right` must have been written before an `AwaitCopies` and a barrier.
    StartProduct {
        sums: Fragment,
        left: Fragment,
        right: Panels,
        replaces: bool,
    },
    /// Waits for all the products that have started, so that those in `sums` can be read.
    AwaitProducts {
        sums: MemoryId,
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
            Self::StartProduct { right, .. } => [Some(&mut right.index), None, None],
            Self::AwaitProducts { .. } => [None, None, None],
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
            Self::StartProduct { sums, left, right, .. } => {
                [Some(&mut sums.memory), Some(&mut left.memory), Some(&mut right.memory)]
            }
            Self::AwaitProducts { sums } => [Some(sums), None, None],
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
        let is_special = |memory: MemoryId| matches!(self.memories[memory].shape, Shape::Fragments(_) | Shape::Halves);
        if !self.memories.indices().any(is_special) {
            return None;
        }
        let (mut needed, mut pending) = (TensorCores::Cooperative, Vec::from_iter(&self.body));
        while let Some(stmt) = pending.pop() {
            pending.extend(stmt.inner_blocks().flatten());
            let needs_layout = match *stmt {
                Stmt::Matrix(MatrixStmt::StartProduct { .. } | MatrixStmt::AwaitProducts { .. }) => {
                    return Some(TensorCores::Warpgroup);
                }
                Stmt::Matrix(MatrixStmt::Copy { .. } | MatrixStmt::AwaitCopies { .. }) => true,
                Stmt::Store { memory, .. }
                | Stmt::Matrix(MatrixStmt::Store { to: MatrixAddress { memory, .. }, .. }) => is_special(memory),
                Stmt::Let(id) if let Op::Load { memory, .. } | Op::LoadVector { memory, .. } = self.values[id].op => {
                    is_special(memory)
                }
                _ => false,
            };
            if needs_layout {
                needed = TensorCores::Mma;
            }
        }
        Some(needed)
    }
}
