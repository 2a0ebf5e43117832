//! What the vector machine and its calls see of a segment that is running.

use fearless_simd::Simd;

use crate::code::{Location, Operand, Segment};
use crate::memory::Span;

/// Repeats a statement for each index below a constant. The web's build is for size, and wouldn't unroll a loop.
#[cfg(target_family = "wasm")]
macro_rules! unrolled {
    ($i:ident < $count:expr => $body:expr) => { unrolled!($i < $count => $body; 0 1 2 3 4 5 6 7) };
    ($i:ident < $count:expr => $body:expr; $($index:literal)*) => {{
        $(#[allow(unconditional_panic)] if $index < $count { let $i: usize = $index; $body; })*
    }};
}
#[cfg(not(target_family = "wasm"))]
macro_rules! unrolled {
    ($i:ident < $count:expr => $body:expr) => {{
        #[allow(clippy::needless_range_loop)]
        for $i in 0..$count {
            $body;
        }
    }};
}
pub(super) use unrolled;

/// A stream's memory, and the byte in it of lane 0, modulo 2^32.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub span: Span<'a>,
    pub bias: u32,
}

pub struct Context<'a, 'm> {
    pub segment: &'a Segment,
    /// By stream.
    pub cursors: &'a mut [Cursor<'m>],
    pub registers: &'a [u32],
    pub locations: &'a [Location],
    /// Whether other threads write the buffers too.
    pub is_shared: bool,
}

/// The lanes in hand: a block, or fewer at the end of a range.
#[derive(Clone, Copy)]
pub struct Block {
    pub first: u32,
    pub lanes: u32,
}

impl Block {
    /// The vectors that hold its lanes.
    #[inline(always)]
    pub fn vectors<S: Simd>(self) -> usize {
        self.lanes.div_ceil(vector_bytes::<S>() / 4) as usize
    }
}

#[inline(always)]
pub const fn vector_bytes<S: Simd>() -> u32 {
    size_of::<S::u32s>() as u32
}

/// An operand's memory, and the byte in it that is `advance` on from lane 0.
#[inline(always)]
pub fn locate<'m>(cursors: &[Cursor<'m>], operand: Operand, advance: u32) -> (Span<'m>, u32) {
    let Cursor { span, bias } = cursors[usize::from(operand.stream)];
    (span, bias.wrapping_add(operand.offset).wrapping_add(advance))
}

impl<'m> Context<'_, 'm> {
    /// A block of words.
    #[inline(always)]
    pub fn words<S: Simd>(&self, operand: Operand, block: Block) -> Span<'m> {
        let (span, at) = locate(self.cursors, operand, 4 * block.first);
        span.slice(at, block.vectors::<S>() as u32 * vector_bytes::<S>())
    }

    /// Where a call leaves its result.
    #[inline(always)]
    pub fn result<S: Simd>(&self, block: Block) -> Span<'m> {
        self.words::<S>(Operand::default(), block)
    }
}
