//! The vector instructions that a program runs with.

use fearless_simd::Level;

/// One that this machine has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet(Level);

/// Evaluates `$body` with `$simd` as the set's token. There is no copy for SSE4.2, to save compile time.
macro_rules! with_token {
    ($set:expr, $simd:ident => $body:expr) => {{
        let level = $set.level();
        std::cfg_select! {
            target_arch = "x86_64" => {
                match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
                    (Some($simd), ..) => $body,
                    (_, Some($simd), _) => $body,
                    (.., Some($simd)) => $body,
                    _ => unreachable!("x86-64 has SSE2"),
                }
            }
            _ => { fearless_simd::dispatch!(level, $simd => $body) }
        }
    }};
}
pub(crate) use with_token;

impl InstructionSet {
    pub fn best() -> Self {
        Self(Level::new())
    }

    /// The best first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        std::cfg_select! {
            target_arch = "x86_64" => {
                let (avx512, avx2) = (best.as_avx512().map(Level::Avx512), best.as_avx2().map(Level::Avx2));
                [avx512, avx2, best.as_sse2().map(Level::Sse2)].into_iter().flatten().map(Self).collect()
            }
            _ => { vec![Self(best)] }
        }
    }

    pub fn name(self) -> &'static str {
        match self.lanes() {
            16 => "AVX-512",
            8 => "AVX2",
            _ if self.0.is_fallback() => "scalar",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ if cfg!(target_family = "wasm") => "wasm SIMD",
            _ => "SSE2",
        }
    }

    /// The 32-bit lanes of one vector.
    pub(crate) fn lanes(self) -> u32 {
        fn lanes<S: fearless_simd::Simd>(_: S) -> u32 {
            size_of::<S::u32s>() as u32 / 4
        }
        with_token!(self, simd => lanes(simd))
    }

    #[inline]
    pub(crate) fn level(self) -> Level {
        self.0
    }
}
