//! Identifiers that clash with no keyword, macro or function of C++ or CUDA.

use tintype_plan::names::Namer;

use super::helpers;

const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t \
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue \
    decltype default delete do double dynamic_cast else enum explicit export extern false float for friend goto if \
    inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch \
    template this thread_local throw true try typedef typeid typename typeof union unsigned using virtual void \
    volatile wchar_t while xor xor_eq";
/// Those in lower case that the host's headers define.
const MACROS: &str = "errno linux math_errhandling stderr stdin stdout unix";
/// A variable of one of these names would shadow it.
const USED_BY_GENERATED_CODE: &str = "Params abs acosf asinf atan2f atanf atomicAdd atomicAnd atomicCAS atomicMax \
    atomicMin atomicOr blockIdx ceilf cosf coshf dim3 expf fabsf float4 floorf fmaxf fminf int4 logf make_float4 \
    make_int4 make_uint4 max min params powf rintf shared_memory sinf sinhf size_t sqrtf tanf threadIdx truncf uint4";

pub struct CudaNamer(Namer);

impl Default for CudaNamer {
    fn default() -> Self {
        Self::reserving([])
    }
}

impl CudaNamer {
    /// Reserves `names` too.
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        let built_in = [KEYWORDS, MACROS, USED_BY_GENERATED_CODE].into_iter().flat_map(str::split_whitespace);
        Self(Namer::reserving(built_in.chain(helpers::names()).chain(names)))
    }

    pub fn fresh(&mut self, text: &str) -> String {
        self.0.fresh_with_suffix(text, |stem| if may_be_a_macro(stem) { "_" } else { "" })
    }
}

/// Such as `EOF`, `M_PIf` and `cudaStreamLegacy`. No header's macro ends in an underscore, bar include guards.
fn may_be_a_macro(name: &str) -> bool {
    let is_upper_case = matches!(name.as_bytes(), [b'A'..=b'Z', b'A'..=b'Z' | b'0'..=b'9' | b'_', _, ..]);
    is_upper_case || name.starts_with("cuda")
}
