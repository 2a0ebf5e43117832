//! Bytes that threads share, and all of the crate's `unsafe`.
//!
//! The verifier proves every index of an active thread in range, but a vector also reads for lanes that aren't active.
//! So each access here is checked as well, once for a whole block, and no mistake of translation can leave a buffer.
//!
//! The workgroups of a dispatch write one buffer from several threads. Lowering gives each element one writer, or makes
//! the accesses atomic, and the plan interpreter checks that it does. A vector that reads past its last active lane may
//! meet another thread's stores, but those lanes are discarded. No reference to shared bytes is ever made, and a value
//! that is read is only ever a number: if it becomes an index, that is checked too.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;

use fearless_simd::{Simd, SimdBase};

use crate::code::MAX_BLOCK_VECTORS;

/// A borrowed slice of under 4 GiB. Like a slice of `Cell`s, it is written through any of its copies.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    start: *mut u8,
    len: u32,
    is_writable: bool,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a span borrows its bytes for its lifetime, exclusively if it is writable. The module's comment covers races.
unsafe impl Send for Span<'_> {}
// SAFETY: as above.
unsafe impl Sync for Span<'_> {}

impl<'a> Span<'a> {
    pub fn read_only(bytes: &'a [u8]) -> Self {
        let len = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Self { start: bytes.as_ptr().cast_mut(), len, is_writable: false, borrow: PhantomData }
    }

    pub fn writable(bytes: &'a mut [u8]) -> Self {
        let len = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        Self { start: bytes.as_mut_ptr(), len, is_writable: true, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn len(self) -> u32 {
        self.len
    }

    pub fn is_word_aligned(self) -> bool {
        self.start.cast::<u32>().is_aligned()
    }

    #[inline(always)]
    fn holds(self, at: u32, len: u32) -> bool {
        u64::from(at) + u64::from(len) <= u64::from(self.len)
    }

    /// With a constant `len`, the checks of accesses at constant places in the result fold away.
    #[inline(always)]
    pub fn slice(self, at: u32, len: u32) -> Self {
        if !self.holds(at, len) {
            out_of_range();
        }
        // SAFETY: `at` is in the span or at its end. Saying so lets wasm fold constant offsets into its loads.
        Self { start: unsafe { self.start.add(at as usize) }, len, ..self }
    }

    #[inline(always)]
    pub fn rest(self, at: u32) -> Self {
        self.slice(at, self.len.wrapping_sub(at))
    }

    #[inline(always)]
    fn destination(self, at: u32, len: u32) -> *mut u8 {
        if !self.is_writable {
            out_of_range();
        }
        self.slice(at, len).start
    }

    /// The vector at this index, counted in vectors.
    #[inline(always)]
    pub fn load<S: Simd, V: SimdBase<S>>(self, _: S, index: usize) -> V {
        let source = self.slice((index * size_of::<V>()) as u32, size_of::<V>() as u32).start;
        // SAFETY: the bytes are in the span. A vector is any bits and a token of no size, which the caller has shown.
        unsafe { source.cast::<V>().read_unaligned() }
    }

    #[inline(always)]
    pub fn store<S: Simd, V: SimdBase<S>>(self, index: usize, vector: V) {
        let destination = self.destination((index * size_of::<V>()) as u32, size_of::<V>() as u32);
        // SAFETY: the bytes are in the span, which is writable.
        unsafe { destination.cast::<V>().write_unaligned(vector) }
    }

    /// The unsigned integer of 1, 2 or 4 bytes at a byte offset. Code may run ahead of its guard, so outside it is 0.
    #[inline(always)]
    pub fn get(self, at: u32, size: u32) -> u32 {
        // SAFETY: it is checked here.
        if self.holds(at, size) { unsafe { read(self.start.add(at as usize), size) } } else { 0 }
    }

    /// Writes the low 1, 2 or 4 bytes of `value`.
    #[inline(always)]
    pub fn set(self, at: u32, size: u32, value: u32) {
        let destination = self.destination(at, size);
        // SAFETY: each arm writes `size` bytes, which are in the span, and it is writable.
        unsafe {
            match size {
                1 => destination.write(value as u8),
                2 => destination.cast::<u16>().write_unaligned(value as u16),
                4 => destination.cast::<u32>().write_unaligned(value),
                _ => {}
            }
        }
    }

    /// The number and the value of each word, with the word at the same place in `other`.
    #[inline(always)]
    pub fn words_beside(self, other: Span<'a>) -> impl Iterator<Item = (u32, [u32; 2])> {
        let (own, other) = (self.start.cast::<u32>(), other.slice(0, self.len).start.cast::<u32>());
        // SAFETY: both spans have that many words, for as long as the iterator borrows them.
        (0..self.len / 4).map(move |word| unsafe {
            (word, [own.add(word as usize).read_unaligned(), other.add(word as usize).read_unaligned()])
        })
    }

    /// Copies all of `source` to the start.
    #[inline(always)]
    pub fn copy_from(self, source: Span) {
        // SAFETY: both ranges are in their spans, and this one is writable. They may overlap.
        unsafe { self.destination(0, source.len).copy_from(source.start, source.len as usize) }
    }

    #[inline(always)]
    pub fn atomic(self, at: u32) -> &'a AtomicU32 {
        let word = self.destination(at, 4).cast::<u32>();
        if !word.is_aligned() {
            out_of_range();
        }
        // SAFETY: the word is aligned, writable and borrowed for `'a`.
        unsafe { AtomicU32::from_ptr(word) }
    }

    /// The elements of `size` bytes that lie `step` bytes apart from `at` on. One that is outside gives anything.
    #[inline(always)]
    pub fn load_strided<S: Simd>(self, simd: S, at: u32, step: i32, size: u32) -> S::u32s {
        let place = |lane: usize| at.wrapping_add((step as u32).wrapping_mul(lane as u32));
        let last = i64::from(at) + i64::from(step) * (S::u32s::LEN as i64 - 1);
        if self.holds(at, size) && u32::try_from(last).is_ok_and(|last| self.holds(last, size)) {
            let first = self.start.wrapping_add(at as usize);
            S::u32s::from_fn(
                simd,
                #[inline(always)]
                // SAFETY: the first and the last elements are in the span, and so those between them are.
                |lane| unsafe { read(first.offset(step as isize * lane as isize), size) },
            )
        } else {
            let mut elements = S::u32s::splat(simd, 0);
            elements.as_mut_slice().iter_mut().enumerate().for_each(|(lane, it)| *it = self.get(place(lane), size));
            elements
        }
    }

    /// Fills `result` with the elements of `size` bytes at `base + size * index`, for a block of `indices`. One that is
    /// outside gives anything, and so may the bits above a narrow one.
    #[inline(always)]
    pub fn gather<S: Simd>(self, simd: S, base: u32, indices: Span, size: u32, result: Span) {
        let vectors = (indices.len as usize / size_of::<S::u32s>()).min(MAX_BLOCK_VECTORS);
        // Before AVX-512, the gather instructions are slower than loads on many processors.
        #[cfg(target_arch = "x86_64")]
        if size_of::<S::u32s>() == 64 && (4..=1 << 31).contains(&self.len) {
            use std::arch::x86_64::_mm512_i32gather_epi32;
            use std::mem::transmute_copy;
            for i in 0..vectors {
                let offsets = indices.load::<S, S::u32s>(simd, i) * size + base;
                let inside = offsets.min(self.len - 4);
                // SAFETY: the token of a 64-byte vector proves AVX-512, and the vectors have the intrinsic's size.
                // Each offset is positive as an `i32`, and has 4 bytes of the span.
                let words: S::u32s =
                    unsafe { transmute_copy(&_mm512_i32gather_epi32::<1>(transmute_copy(&inside), self.start.cast())) };
                result.store(i, if size == 4 { words } else { words >> ((offsets - inside) << 3) });
            }
            return;
        }
        let Some(last) = self.len.checked_sub(size) else { return };
        // Loading the offsets is quicker than extracting them, once their stores are well past.
        let mut offsets = [const { MaybeUninit::<S::u32s>::uninit() }; MAX_BLOCK_VECTORS];
        for (i, offsets) in offsets[..vectors].iter_mut().enumerate() {
            offsets.write((indices.load::<S, S::u32s>(simd, i) * size + base).min(last));
        }
        for (i, offsets) in offsets[..vectors].iter().enumerate() {
            // SAFETY: it was written above.
            let offsets = unsafe { offsets.assume_init_ref() }.as_slice();
            let elements = S::u32s::from_fn(
                simd,
                #[inline(always)]
                // SAFETY: each offset has `size` bytes of the span.
                |lane| unsafe { read(self.start.add(offsets[lane] as usize), size) },
            );
            result.store(i, elements);
        }
    }
}

/// # Safety
/// `source` must have `size` readable bytes.
#[inline(always)]
unsafe fn read(source: *const u8, size: u32) -> u32 {
    // SAFETY: each arm reads `size` bytes.
    unsafe {
        match size {
            1 => source.read().into(),
            2 => source.cast::<u16>().read_unaligned().into(),
            4 => source.cast::<u32>().read_unaligned(),
            _ => 0,
        }
    }
}

#[cold]
#[inline(never)]
fn out_of_range() -> ! {
    panic!("a kernel's access is outside its memory")
}
