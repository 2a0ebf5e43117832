//! The kernel IR: structured SSA over 32-bit scalars, the same for every back end.
//!
//! Lowering has settled narrow types, packing, Euclidean division, guards and barriers, so each operation here is
//! one operation of WGSL. The verifier proves every index in range.

mod builder;
mod cost;
pub mod fold;
pub mod fold_f64;
mod intervals;
mod matrix;
mod narrow;
mod shuffle;
mod walk;

use std::num::NonZeroU8;

use index_vec::IndexVec;
use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Span;
use tintype_ir::{BinaryMath, BitCount, FuncId, UnaryMath, define_id};

use crate::{BufferId, Capabilities};
pub use builder::KernelBuilder;
pub use matrix::{Fragment, FragmentRole, MatrixAddress, MatrixStmt, Panels};
pub use narrow::Narrow;
pub use shuffle::Shuffle;

define_id!(#[derive(Serialize, Deserialize)] pub ValueId);
define_id!(#[derive(Serialize, Deserialize)] pub MemoryId);
pub type Block = Vec<Stmt>;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Word {
    Bool,
    I32,
    U32,
    F32,
    /// Only in arithmetic. Constants, memories, params, selects and shuffles hold its two words.
    F64,
}

impl Word {
    pub fn name(self) -> &'static str {
        match self {
            Word::Bool => "bool",
            Word::I32 => "i32",
            Word::U32 => "u32",
            Word::F32 => "f32",
            Word::F64 => "f64",
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Word::F32 | Word::F64)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// `I32` or a float.
    Neg,
    /// Logical for `Bool`, bitwise for integers.
    Not,
    /// `I32` (wrapping) or a float.
    Abs,
    /// Integers.
    Count(BitCount),
    /// `F32`. The square root takes an `F64` too.
    Math(UnaryMath),
    /// `F32` to an integer (truncating, saturating as WGSL does, and unspecified for NaN), or an integer to `F32`.
    /// Also any number to `F64`, and an `F64` to a type whose range holds it.
    Convert,
    /// The same bits as another type that isn't `Bool`.
    Bitcast,
    /// `F32` to the `U32` whose low half is the nearest `f16`, with ties to even, and whose high half is 0.
    PackHalf,
    /// The low half of a `U32`, read as an `f16`, to `F32`.
    UnpackHalf,
    /// Reduces a number across the subgroup's active lanes, which may be just this one. Two of these in a row reduce
    /// across the same lanes.
    Subgroup(Combine),
    /// Of an `F64`, as a `U32`.
    LowWord,
    HighWord,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Combine {
    Add,
    Min,
    Max,
}

/// Both operands have one type, except for shifts. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// A float, or `U32` by a divisor that is never 0.
    Div,
    /// `U32`, by a divisor that is never 0.
    Rem,
    /// If one float is NaN, gives the other. So does `Max`.
    Min,
    Max,
    /// The count is a `U32` below 32.
    Shl,
    /// The count is a `U32` below 32. An `I32` keeps its sign.
    Shr,
    /// Integers or `Bool`.
    And,
    /// Integers or `Bool`.
    Or,
    /// Integers.
    Xor,
    Eq,
    /// Never of floats, for which shading languages differ over NaN.
    Ne,
    Lt,
    Le,
    /// `F32`, and only where WGSL defines the function: `pow` is unspecified unless its base is positive.
    Math(BinaryMath),
    /// The `F64` whose low and high words are these `U32`s.
    JoinWords,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// The bits of a value. Constants are visible everywhere, with no `Let`.
    Const(u32),
    /// An `I32`, along an axis from 0 to 2.
    WorkgroupId(u8),
    /// An `I32`: the thread's position in its workgroup, along an axis from 0 to 2.
    ThreadId(u8),
    /// The member of [`Kernel::params`] at this index.
    Param(u32),
    Unary(Unary, ValueId),
    Binary(Binary, ValueId, ValueId),
    Select {
        condition: ValueId,
        then: ValueId,
        otherwise: ValueId,
    },
    /// One word, at an `I32` index counted in words, or in the elements of a [narrow](Shape::Narrow) memory.
    Load {
        memory: MemoryId,
        index: ValueId,
    },
    /// Four words, at an `I32` index counted in groups of four. Only `Lane` uses the result.
    LoadVector {
        memory: MemoryId,
        index: ValueId,
    },
    Lane {
        vector: ValueId,
        lane: u8,
    },
    /// The number that `value` is in another thread of this one's segment, which has `width` threads. Every thread
    /// of the workgroup must reach it.
    Shuffle {
        value: ValueId,
        source: Shuffle,
        width: u8,
    },
    /// Defined by a `For`, an `Atomic` or an `AtomicUpdate`, with no `Let`.
    Bound,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Value {
    pub op: Op,
    pub ty: Word,
    /// The author's name for it, if any: a Func, a variable or a loop. Any text, and not unique.
    pub name: Option<std::sync::Arc<str>>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    And,
    Or,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stmt {
    /// Computes a value, which is then visible to the rest of this block.
    Let(ValueId),
    Store {
        memory: MemoryId,
        index: ValueId,
        value: ValueId,
    },
    StoreVector {
        memory: MemoryId,
        index: ValueId,
        values: [ValueId; 4],
    },
    /// `old`, if any, is the word before the change, and is visible to the rest of this block.
    Atomic {
        op: AtomicOp,
        memory: MemoryId,
        index: ValueId,
        value: ValueId,
        old: Option<ValueId>,
    },
    /// Replaces a word `old` by `new` in one step. `body` computes `new`, holds only `Let`s, and may be retried.
    /// Nothing is written if the two are equal. The word that was replaced stays visible to the rest of this block, as `old`.
    AtomicUpdate {
        memory: MemoryId,
        index: ValueId,
        old: ValueId,
        body: Block,
        new: ValueId,
    },
    If {
        condition: ValueId,
        then: Block,
        otherwise: Block,
    },
    /// The `I32` `index` runs from 0 up to `count`, which it leaves out.
    For {
        index: ValueId,
        count: u32,
        body: Block,
    },
    /// Orders workgroup memory, and [perhaps](Kernel::barriers_order_buffers) buffers. Every thread of the workgroup must reach it.
    Barrier,
    /// For tensor cores.
    Matrix(MatrixStmt),
    /// Marks one evaluation of a stage of a Func, for the interpreter to count. It generates no code.
    Evaluated {
        func: FuncId,
        stage: u32,
    },
    /// Leaves the loop if the `Bool` holds. It stands directly in the body of a `For`.
    Break(ValueId),
}

impl Stmt {
    pub fn is_break(&self) -> bool {
        matches!(self, Stmt::Break(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Space {
    Global {
        buffer: BufferId,
        writable: bool,
    },
    Workgroup,
    /// Each thread has its own.
    Private,
}

impl Space {
    /// Whether floats here can be added atomically, with no compare-and-swap.
    pub fn has_float_atomics(self, device: &Capabilities) -> bool {
        if self == Self::Workgroup { device.workgroup_float_atomics } else { device.float_atomics }
    }
}

/// How a memory is declared, and so which accesses it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Shape {
    /// `Load` and `Store`.
    Scalar,
    /// `Load`, `LoadVector` and `StoreVector`. WGSL lets a store to one lane race with its neighbours, so no `Store`.
    Vector,
    /// `Load`, `Store`, `Atomic` and `AtomicUpdate`, all atomic. Never private. Floats can only be added to.
    Atomic,
    /// Operands for tensor cores, as a multiple of 32 `U32`s in workgroup memory: `StoreVector`, and matrix copies and
    /// loads. From [`TensorCores::Mma`](crate::TensorCores::Mma) on it takes `LoadVector` and matrix stores too, and is
    /// swizzled, so that lines of 2, 4 or 8 vectors need no padding.
    Halves,
    /// Private [`Fragment`]s. From [`TensorCores::Mma`](crate::TensorCores::Mma) on it takes `Load` and `Store` too.
    Fragments(FragmentRole),
    /// For a CPU: integers of 8 or 16 bits, each of which counts as a word of the memory. It takes `Load`, `Store` and
    /// `AtomicUpdate`. Never private.
    Narrow(Narrow),
}

impl Shape {
    /// Whether it is stored four words at a time.
    pub fn has_vectors(self) -> bool {
        matches!(self, Shape::Vector | Shape::Halves)
    }

    pub fn narrow(self) -> Option<Narrow> {
        if let Shape::Narrow(narrow) = self { Some(narrow) } else { None }
    }

    /// Plain elements of 1, 2 or 4 bytes.
    pub fn unsigned(bytes: u64) -> Self {
        Narrow::unsigned(bytes).map_or(Shape::Scalar, Shape::Narrow)
    }

    /// The size of one of a memory's words.
    pub fn element_bytes(self) -> u32 {
        self.narrow().map_or(4, Narrow::bytes)
    }
}

/// An array of words. Workgroup and private memory start undefined, though generated code zeroes the private.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Memory {
    pub name: String,
    pub space: Space,
    /// The type of each word; never `Bool`.
    pub element: Word,
    pub shape: Shape,
    /// At least 1, and a multiple of 4 if the shape has vectors.
    pub words: u32,
}

impl Memory {
    /// Whether generated code declares it as a plain variable, as suits an accumulator, and not as an array.
    pub fn is_single_word(&self) -> bool {
        self.words == 1 && !matches!(self.space, Space::Global { .. })
    }

    pub fn element_bytes(&self) -> u32 {
        self.shape.element_bytes()
    }

    pub fn bytes(&self) -> u64 {
        u64::from(self.words) * u64::from(self.element_bytes())
    }

    /// The workgroup memory that it takes, as WebGPU counts it: rounded up to 16 bytes.
    pub fn workgroup_bytes(&self) -> u64 {
        if self.space == Space::Workgroup { self.bytes().next_multiple_of(16) } else { 0 }
    }
}

/// A member of the uniform buffer, 4 bytes after the one before it. Never `Bool`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Uniform {
    pub name: String,
    pub ty: Word,
}

/// How a kernel's work is split among dispatches, to keep within a watchdog's time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Splitting {
    #[default]
    Whole,
    /// This many dispatches each take a slice of the grid. One with a longer grid would take the next slices too.
    Slices(u32),
    /// This many dispatches each take a slice of the grid, and one phase of its threads.
    Phases(u32),
    /// It runs whole, however long that takes.
    Indivisible,
}

/// Bindings are in group 0: the global memories in order from 0, then the uniform buffer if there are `params`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    /// The debug name of the Func that it computes. Any text.
    pub name: String,
    /// The debug names of all the Funcs evaluated in it.
    pub funcs: Vec<String>,
    pub workgroup_size: [u32; 3],
    /// The number of workgroups along each axis.
    pub grid: [u32; 3],
    /// The words of all the pipeline's params, or none if the kernel reads none.
    pub params: Vec<Uniform>,
    /// Each is accessed, and no buffer appears twice.
    pub memories: IndexVec<MemoryId, Memory>,
    /// May hold values that `body` never mentions.
    pub values: IndexVec<ValueId, Value>,
    pub body: Block,
    /// Its barriers also order what one workgroup does to the buffers that it writes.
    pub barriers_order_buffers: bool,
    pub splitting: Splitting,
    /// How many workgroups should fit on a core at once, for a compiler that can be told to save registers for that.
    pub resident_workgroups: Option<NonZeroU8>,
    pub repairs: Repairs,
}

/// What [`harden`](crate::harden) added where the verifier had no proof. These are only annotations: the
/// interpreter uses them to check that lowering relies on no repair, and no proof trusts them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Repairs {
    /// Minima and maxima that keep their left operand valid as an index, a divisor or a shift count.
    pub clamps: Vec<ValueId>,
    /// The constants that workgroup memory is first filled with.
    pub zeros: Vec<ValueId>,
}

impl Kernel {
    /// The buffers that it binds, in order, and whether it writes each.
    pub fn bindings(&self) -> impl Iterator<Item = (BufferId, bool)> {
        self.memories.iter().filter_map(|memory| match memory.space {
            Space::Global { buffer, writable } => Some((buffer, writable)),
            _ => None,
        })
    }

    pub fn workgroup_bytes(&self) -> u64 {
        self.memories.iter().map(Memory::workgroup_bytes).sum()
    }

    pub fn workgroup_arrays(&self) -> impl Iterator<Item = MemoryId> {
        self.memories.iter_enumerated().filter(|(_, memory)| memory.space == Space::Workgroup).map(|(id, _)| id)
    }

    pub fn uses_subgroups(&self) -> bool {
        self.values.iter().any(|value| matches!(value.op, Op::Unary(Unary::Subgroup(_), _) | Op::Shuffle { .. }))
    }

    pub fn uses_f64(&self) -> bool {
        self.values.iter().any(|value| value.ty == Word::F64)
    }

    pub fn private_bytes(&self) -> u64 {
        let private = self.memories.iter().filter(|memory| memory.space == Space::Private);
        private.map(Memory::bytes).sum()
    }
}
