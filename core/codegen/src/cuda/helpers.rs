//! The functions that stand for operations which CUDA lacks, or defines otherwise than the kernel IR.

/// Each with its name. A file has only those that it calls.
const HELPERS: [(&str, &str); 16] = [
    ("wrapping_add", "INLINE int wrapping_add(int a, int b) { return unsigned(a) + unsigned(b); }"),
    ("wrapping_sub", "INLINE int wrapping_sub(int a, int b) { return unsigned(a) - unsigned(b); }"),
    ("wrapping_mul", "INLINE int wrapping_mul(int a, int b) { return unsigned(a) * unsigned(b); }"),
    ("wrapping_abs", "INLINE int wrapping_abs(int a) { return a < 0 ? 0u - unsigned(a) : unsigned(a); }"),
    // WGSL saturates at the largest integer that an `f32` holds.
    ("to_int", "INLINE int to_int(float a) { return min(__float2int_rz(a), 2147483520); }"),
    ("to_unsigned", "INLINE unsigned to_unsigned(float a) { return min(__float2uint_rz(a), 4294967040u); }"),
    // With fast math `tanhf` has 11 good bits, which is fewer than WGSL promises.
    (
        "precise_tanh",
        "INLINE float precise_tanh(float a) {
    const float e = expm1f(2.0f * fminf(a, 10.0f));
    return e / (e + 2.0f);
}",
    ),
    (
        "pack_half",
        r#"INLINE unsigned pack_half(float a) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(a));
    return bits;
}"#,
    ),
    (
        "unpack_half",
        r#"INLINE float unpack_half(unsigned bits) {
    float a;
    asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"((unsigned short)bits));
    return a;
}"#,
    ),
    (
        "load4",
        "// The four words at `4 * index`, in one access.
template <class Four, class Word>
INLINE Four load4(const Word* words, int index) { return ((const Four*)words)[index]; }",
    ),
    (
        "store4",
        "template <class Four, class Word>
INLINE void store4(Word* words, int index, Four four) { ((Four*)words)[index] = four; }",
    ),
    (
        "flip_top_bit",
        r#"// CUDA 13.0 takes a plain `^` for an addition, and then miscompiles an address that it is part of.
INLINE unsigned flip_top_bit(unsigned a) {
    asm("xor.b32 %0, %0, 0x80000000;" : "+r"(a));
    return a;
}"#,
    ),
    (
        "chained_min",
        r#"// CUDA 13.0 may negate a chain of minima that it can see, and then loses a minus on Hopper.
INLINE int chained_min(int a, int b) {
    asm("min.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}"#,
    ),
    (
        "chained_max",
        r#"// CUDA 13.0 may negate a chain of maxima that it can see, and then loses a minus on Hopper.
INLINE int chained_max(int a, int b) {
    asm("max.s32 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
}"#,
    ),
    (
        "keep_apart",
        r#"// CUDA 13.0 can miscompile two branches that end alike, by merging their ends. This costs no instruction.
INLINE void keep_apart() { asm volatile(""); }"#,
    ),
    (
        "live",
        "// A word that other threads may be changing.
template <class Word>
INLINE volatile Word& live(Word& word) { return word; }",
    ),
];

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    HELPERS.iter().map(|&(name, _)| name)
}

/// Those that have been called.
#[derive(Default)]
pub struct Helpers([bool; HELPERS.len()]);

impl Helpers {
    /// Notes a call of any function, whether or not it is a helper.
    pub fn note(&mut self, function: &str) {
        if let Some(index) = names().position(|name| name == function) {
            self.0[index] = true;
        }
    }

    pub fn write(&self) -> String {
        let called = HELPERS.iter().zip(self.0).filter(|&(_, is_called)| is_called);
        called.map(|((_, code), _)| code.replace("INLINE", "static __device__ __forceinline__") + "\n").collect()
    }
}
