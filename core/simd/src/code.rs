//! The bytecode of the scalar machine and of the accumulator machine.
//!
//! A *strip* is a run of a row's threads that is short enough for their private memory to stay in cache. A *segment* is
//! straight-line vector code, which the scalar machine runs over a range of a strip's lanes, a *block* at a time.

use std::ops::Range;

use crate::op::Op;

pub const MAX_BLOCK_VECTORS: usize = 16;

/// The most vectors in a block, and so the registers of the accumulator, for vectors of this many lanes. A few
/// registers must be left over, and a browser keeps some for itself.
pub const fn block_vectors(vector_lanes: u32) -> u32 {
    match vector_lanes {
        16 => 16,
        8 => 12,
        _ if cfg!(target_arch = "aarch64") => 16,
        _ => 8,
    }
}

/// The first temporaries are the calls' own.
pub const CALL_TEMPORARIES: u32 = 3;

/// A register of the scalar machine. The first holds 0, and the driver sets the next seven.
pub type Register = u32;
pub const WORKGROUP_ID: usize = 1;
/// Along the lanes' axis, that of the strip's first thread.
pub const THREAD_ID: usize = 4;
pub const STRIP_LANES: usize = 7;
pub const DRIVER_REGISTERS: usize = 8;

/// Memories are numbered from these, which lie in a thread's scratch. The kernel's own follow.
pub const TEMPORARIES: u16 = 0;
/// Rows with a word for each lane of a strip: private memory, masks, and values that outlive their segments.
pub const ROWS: u16 = 1;
/// The numbers of the lanes.
pub const IOTA: u16 = 2;
pub const STAGING: u16 = 3;
pub const FIRST_KERNEL_MEMORY: u16 = 4;

/// How a workgroup's threads become lanes.
#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    pub workgroup_size: [u32; 3],
    pub lane_axis: usize,
    pub vector_lanes: u32,
    /// Of the largest block.
    pub block_lanes: u32,
    pub strip_lanes: u32,
    /// The words from one of [`ROWS`] to the next.
    pub pitch: u32,
    /// Whether the strips of all rows take turns between barriers, each with its own registers and [`ROWS`]. Otherwise
    /// the code loops over the rows itself.
    pub takes_turns: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum Location {
    /// The next binding.
    Buffer { bytes: u32, is_writable: bool, is_atomic: bool },
    /// This many bytes of scratch.
    Scratch(u32),
}

#[derive(Debug)]
pub struct Code {
    pub geometry: Geometry,
    /// It starts with what a workgroup computes once, up to a barrier.
    pub scalar: Vec<ScalarInstruction>,
    pub segments: Vec<Segment>,
    pub contractions: Vec<Contraction>,
    /// The registers' first values, which are the constants.
    pub registers: Vec<u32>,
    /// The register of each word of params that is read.
    pub params: Vec<(Register, u32)>,
    pub memories: Vec<Location>,
    pub is_parallel: bool,
}

impl Code {
    pub fn new(geometry: Geometry, memories: Vec<Location>, is_parallel: bool) -> Self {
        let (scalar, segments, contractions, registers, params) = Default::default();
        Self { geometry, scalar, segments, contractions, registers, params, memories, is_parallel }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ScalarInstruction {
    pub op: Op,
    /// An atomic's operation.
    pub combine: Op,
    /// The bytes of the element that is accessed.
    pub size: u8,
    pub memory: u16,
    pub result: Register,
    pub args: [Register; 4],
    /// A jump's target, a segment's number, or the constant part of an index.
    pub immediate: u32,
}

#[derive(Debug, Default)]
pub struct Segment {
    pub code: Vec<Instruction>,
    pub calls: Vec<Call>,
    /// The first is [`TEMPORARIES`].
    pub streams: Vec<Stream>,
    /// The lanes that are active, if not all of the range are.
    pub mask: Option<Operand>,
}

/// The most sums and steps that the microkernel takes at once.
pub const CONTRACTION_ROWS: usize = 6;
pub const CONTRACTION_STEPS: u32 = 256;

/// A loop that adds products to sums in [`ROWS`].
#[derive(Debug)]
pub struct Contraction {
    /// Each vector, with the first word of each sum that it adds to and the scalar that it is multiplied by for that.
    pub products: Vec<(Factor, Vec<(u32, Factor)>)>,
    /// The start and the end of the range.
    pub lanes: [Register; 2],
    /// A step whose index has all these bits does more, and is left to the loop's own code.
    pub period_mask: u32,
}

/// A load of the word at `base + offset + stride * step`, and for a vector of those after it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Factor {
    pub memory: u16,
    pub base: Register,
    pub offset: u32,
    pub stride: u32,
}

impl Contraction {
    pub fn for_each_register(&mut self, mut visit: impl FnMut(&mut Register)) {
        self.lanes.iter_mut().for_each(&mut visit);
        for (vector, sums) in &mut self.products {
            visit(&mut vector.base);
            sums.iter_mut().for_each(|(_, scalar)| visit(&mut scalar.base));
        }
    }
}

/// The constants in the index `base + offset + scale * clamp((start + slope * lane) >> shift, low, high)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pattern {
    pub memory: u16,
    /// The bytes of an element.
    pub size: u8,
    pub shift: u8,
    pub is_clamped: bool,
    pub offset: i32,
    pub scale: i32,
    pub slope: i32,
}

impl Pattern {
    /// Whether its lanes are so close together that whole vectors are loaded, and shuffled if need be.
    #[inline]
    pub fn is_dense(self) -> bool {
        let most = if self.shift == 0 { 16 } else { 1 };
        let is_short = (1..=most).contains(&self.scale) && (1..=most).contains(&self.slope);
        is_short && matches!(self.step(), 1 | 2 | 3 | 4 | 6 | 8 | 12 | 16)
    }

    /// The bytes from one lane's element to the next one's, if there is no shift.
    #[inline]
    pub fn step(self) -> i32 {
        self.scale.wrapping_mul(self.slope).wrapping_mul(self.size.into())
    }
}

/// A pattern of accesses that is resolved to an address once each time that its segment runs. Accesses that differ
/// only by a constant share one.
#[derive(Clone, Debug)]
pub struct Stream {
    pub pattern: Pattern,
    /// The pattern's `base`, `start`, `low` and `high`.
    pub registers: [Register; 4],
    /// The bytes that a block reads, counted from its first lane's element.
    pub reach: Range<i32>,
    /// For a load that is clamped, or that could read outside a buffer: where in [`STAGING`] such a block is copied.
    pub staging: Option<u32>,
}

/// A block of a stream, at an offset in bytes. For an opcode that takes a scalar, `offset` is its register.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Operand {
    pub stream: u16,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub opcode: Opcode,
    pub a: Operand,
    pub b: Operand,
    /// The offset of a temporary that the result is saved in, or 0.
    pub save: u32,
}

/// What is too rare or too long for an opcode. It leaves its result in the first temporary.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call {
    pub op: Op,
    /// An atomic's operation.
    pub combine: Op,
    /// As a node of the graph has them, with an access's stream first.
    pub args: [Operand; 4],
    /// Where the high words of `f64`s go.
    pub high: Operand,
}

/// The operations of the accumulator machine. The accumulator is the left operand, unless the name has `From` or `Into`
/// and so says otherwise. An `M` at the end is an operand in memory, and a `K` is a scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opcode {
    LoadM,
    LoadK,
    /// A load with the operation that follows it.
    LoadSumMM,
    LoadDifferenceMM,
    LoadFSumMM,
    LoadFSumMK,
    LoadFDifferenceMM,
    LoadFProductMM,
    LoadFProductMK,
    /// Loads lanes that are 1, 2 or 8 bytes apart.
    Load1,
    Load2,
    Load8,
    /// With a narrow element as the operand, or as the operand after conversion to a float.
    FLoad1,
    FLoad2,
    Add1,
    Add2,
    AddProduct1K,
    AddProduct2K,
    FAddProduct1K,
    FAddProduct2K,
    /// Writes a whole block to scratch.
    Save,
    /// Write the lanes in the range, as 1, 2 or 4 bytes each. The first two lose the accumulator.
    Store1,
    Store2,
    Store4,
    /// Leaves the block if no lane of the operand is set.
    SkipIfNone,
    /// Loads the result of the call whose number is the operand.
    Call,

    AddM,
    AddK,
    SubM,
    SubK,
    SubFromM,
    SubFromK,
    MulM,
    MulK,
    MinM,
    MinK,
    MaxM,
    MaxK,
    UMinM,
    UMinK,
    UMaxM,
    UMaxK,
    AndM,
    AndK,
    OrM,
    OrK,
    XorM,
    XorK,
    ShlK,
    ShrK,
    UShrK,
    EqM,
    EqK,
    LtM,
    LtK,
    GtM,
    GtK,
    ULtM,
    ULtK,
    UGtM,
    UGtK,
    Abs,
    AddProductMM,
    AddProductMK,
    /// Two operations, in the order of the name.
    MinMaxKK,
    AddShrKK,
    MulShrKK,
    MulUShrKK,

    FAddM,
    FAddK,
    FSubM,
    FSubK,
    FSubFromM,
    FSubFromK,
    FMulM,
    FMulK,
    FDivM,
    FDivK,
    FDivIntoM,
    FDivIntoK,
    FMinM,
    FMinK,
    FMaxM,
    FMaxK,
    FEqM,
    FEqK,
    FLtM,
    FLtK,
    FGtM,
    FGtK,
    FLeM,
    FLeK,
    FGeM,
    FGeK,
    FSquare,
    FSquareAddM,
    /// Add the square of the operands' difference, or of their sum.
    FAddSquaredDifferenceMM,
    FAddSquaredSumMK,
    FAddProductMM,
    FAddProductMK,
    FMulAddMM,
    FMulAddMK,
    FMulAddKM,
    FMulAddKK,
    Floor,
    Ceil,
    Round,
    Trunc,
    Sqrt,
    FromI32,
    ToI32,
    SaturateToI32,
    ZeroNan,
    FMaxFMinKK,
    ToI32UMinK,

    /// The accumulator is the condition.
    SelectMM,
    SelectMK,
    SelectKM,
    SelectKK,
    /// The first operand is the condition under which the second replaces the accumulator.
    ReplaceIfMM,
    ReplaceIfMK,
    ReplaceIfKM,
    ReplaceIfKK,
    ReplaceUnlessMM,
    ReplaceUnlessMK,
    ReplaceUnlessKM,
    ReplaceUnlessKK,
}
