//! Keeps the author's names apart from one another, and from those that C++ and CUDA have taken.

use rustc_hash::{FxHashMap, FxHashSet};

use super::helpers;
use crate::names::identifier;

const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if \
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch \
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void \
    volatile wchar_t while xor xor_eq";
/// Those in lower case that the host's headers define.
const MACROS: &str = "errno linux math_errhandling stderr stdin stdout unix";
/// A variable would hide these from the generated code.
const MENTIONED: &str = "Params abs acosf asinf atan2f atanf atomicAdd atomicAnd atomicCAS atomicMax atomicMin \
    atomicOr blockIdx ceilf cosf coshf dim3 expf fabsf float4 floorf fmaxf fminf int4 logf make_float4 make_int4 \
    make_uint4 max min params powf rintf shared_memory sinf sinhf size_t sqrtf tanf threadIdx truncf uint4";

pub struct Namer {
    taken: FxHashSet<String>,
    /// The last number given to each name, so that a thousand loads of one buffer aren't a million tries.
    numbers: FxHashMap<String, u32>,
}

impl Default for Namer {
    fn default() -> Self {
        Self::avoiding(std::iter::empty())
    }
}

impl Namer {
    pub fn avoiding<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let mut taken: FxHashSet<String> = names.into_iter().map(String::from).collect();
        let reserved = [KEYWORDS, MACROS, MENTIONED].into_iter().flat_map(str::split_whitespace);
        taken.extend(reserved.chain(helpers::names()).map(String::from));
        Self { taken, numbers: FxHashMap::default() }
    }

    /// An identifier for any text, which no earlier call gave.
    pub fn fresh(&mut self, text: &str) -> String {
        let base = identifier(text);
        let end = if may_be_a_macro(&base) { "_" } else { "" };
        let mut name = format!("{base}{end}");
        let number = self.numbers.entry(base.clone()).or_default();
        while !self.taken.insert(name.clone()) {
            *number += 1;
            name = format!("{base}_{number}{end}");
        }
        name
    }
}

/// Such as `EOF`, `M_PIf` and `cudaStreamLegacy`. No header's macro ends in an underscore, bar include guards.
fn may_be_a_macro(name: &str) -> bool {
    let is_shouted = matches!(name.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9' | b'_', _, ..]);
    is_shouted || name.starts_with("cuda")
}
