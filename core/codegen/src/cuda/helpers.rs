//! Tracks which of the hand-written helper functions a program calls, so that it defines only those.

use std::collections::BTreeSet;

use tintype_shaders::cuda::HELPERS;

pub const START_PRODUCT: &str = "start_product";

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    HELPERS.iter().map(|helper| helper.name).chain([START_PRODUCT])
}

/// Those that have been called.
#[derive(Default)]
pub struct Helpers {
    is_called: [bool; HELPERS.len()],
    /// The widths for which [`start_product`] is called.
    product_widths: BTreeSet<u8>,
}

impl Helpers {
    /// Notes a call of any function, whether or not it is a helper.
    pub fn note(&mut self, function: &str) {
        if let Some(index) = HELPERS.iter().position(|helper| helper.name == function) {
            self.is_called[index] = true;
        }
    }

    pub fn note_product(&mut self, width: u8) {
        self.product_widths.insert(width);
    }

    pub fn write(&self) -> String {
        let called = HELPERS.iter().zip(self.is_called).filter(|&(_, is_called)| is_called);
        let written: String = called.map(|(helper, _)| helper.definition).collect();
        written + &self.product_widths.iter().map(|&width| start_product(width)).collect::<String>()
    }
}

/// An overload for so many fragments. It is generated, since the instruction names each of their registers.
fn start_product(width: u8) -> String {
    let (columns, count) = (16 * usize::from(width), 8 * usize::from(width));
    let lines = |item: &dyn Fn(usize) -> String, separator: &str| {
        let line = |first: usize| (first..first + 8).map(item).collect::<Vec<_>>().join(", ");
        (0..count).step_by(8).map(line).collect::<Vec<_>>().join(separator)
    };
    let places = lines(&|index| format!("%{index}"), ", \"\n        \"");
    let operands = lines(&|index| format!("\"+f\"(s[{index}])"), ",\n          ");
    let [a, b, c, d, right, adds, by_rows] = std::array::from_fn(|index| count + index);
    format!(
        r#"// Starts s += left * right, or s = left * right, in four warps together. It takes sm_90a.
template <bool adds, bool by_rows>
static __device__ __forceinline__ void {START_PRODUCT}(float (*sums)[{count}], const unsigned* left, unsigned long long right) {{
    float* const s = *sums;
    asm volatile("wgmma.mma_async.sync.aligned.m64n{columns}k16.f32.f16.f16 {{"
        "{places}"
        "}}, {{%{a}, %{b}, %{c}, %{d}}}, %{right}, %{adds}, 1, 1, %{by_rows};"
        : {operands}
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right), "n"(int(adds)), "n"(int(by_rows)));
}}
"#
    )
}
