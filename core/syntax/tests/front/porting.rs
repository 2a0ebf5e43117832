//! Text as other programs save it, and code pasted from other languages.

use tintype_syntax::parse;

use crate::output_text;

/// Takes the first fix on offer until there is none.
fn fixed(pasted: &str) -> String {
    let mut text = pasted.to_owned();
    for _ in 0..100 {
        let Some(fix) = parse(&text).diagnostics.into_iter().find_map(|it| it.fixes.into_iter().next()) else { break };
        text = fix.applied_to(&text);
    }
    assert_eq!(parse(&text).diagnostics, [], "{text}");
    text
}

#[test]
fn a_byte_order_mark_any_line_ending_and_tabs_change_nothing() {
    let plain = "# a comment\nf(x) = x +  # more\n  1\nf(x) *= 2\n  if x > 0\noutput f[3]";
    for line_break in ["\n", "\r\n", "\r"] {
        let saved = format!("\u{feff}{}", plain.replace('\n', line_break).replace(' ', "\t"));
        assert_eq!(output_text(&saved), "i32: 1 4 6");
    }
}

#[test]
fn fixes_turn_halide_cpp_into_a_pipeline() {
    let pasted = "\
input img: uint8_t[W, H]
using namespace Halide;
/* Brighten,
 * and mirror. */
Func bright(\"bright\"), turned;
Var x, y; // the pixel
const float gain = 1.5f;
Func edge = BoundaryConditions::repeat_edge(img);
Expr last = img.width() - 1;
bright(x, y) = Halide::saturating_cast<uint8_t>(sqrtf(cast<float>(edge(x, y))) * gain + 1.f);
turned(x, y) = bright(last − x, y);
label turned “mirror”
";
    let expected = "\
input img: u8[W, H]
# Brighten,
# and mirror.
# the pixel
let gain = 1.5;
edge = repeat_edge(img);
let last = W - 1;
bright(x, y) = u8_sat(sqrt(f32(edge(x, y))) * gain + 1.0);
turned(x, y) = bright(last - x, y);
label turned \"mirror\"
output turned[W, H]
";
    assert_eq!(fixed(pasted), expected);
}

#[test]
fn fixes_turn_halide_python_into_a_pipeline() {
    let pasted = "\
import halide as hl
input img: u8[W, H]
x, y = hl.Var('x'), hl.Var('y')
f = hl.Func(\"f\")
scale = 2
f[x, y] = hl.cast(hl.Float(32), img[x // 2, y]) * scale
g[x, y] = hl.select(x > 0 and not (y > 0) or False, sum(f[x, y] * i * j for i in range(3) for j in range(1, 3)), .5)
output g[W, H]
";
    let expected = "\
input img: u8[W, H]
let scale = 2
f(x, y) = f32(img(x / 2, y)) * scale
g(x, y) = select(x > 0 && ! (y > 0) || false, sum(f(x, y) * i * j for i in 0..3, j in 1..3), 0.5)
output g[W, H]
";
    assert_eq!(fixed(pasted), expected);
}
