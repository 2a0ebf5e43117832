//! Generated data. A link names it, so its values may not change within a format.

use tintype_files::link::Pattern;
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;

use crate::parse;

fn generate(pattern: Pattern, inputs: &str, input: usize, known: &[(usize, &Array)]) -> Result<Array, Diagnostic> {
    let pipeline = parse(&format!("{inputs}\nf(x) = x\noutput f[1]"));
    pattern.generate(&pipeline, input, known, &Default::default())
}

fn values(pattern: Pattern, declared: &str) -> Vec<f64> {
    let array = generate(pattern, &format!("input v: {declared}"), 0, &[]).unwrap();
    (0..array.len()).map(|index| array.get(index).to_f64()).collect()
}

#[test]
fn patterns_of_format_1() {
    assert_eq!(values(Pattern::Noise, "u8[4]"), [47.0, 61.0, 46.0, 49.0]);
    assert_eq!(values(Pattern::Gradient, "f32[5] in -1.0..=1.0"), [-1.0, -0.5, 0.0, 0.5, 1.0]);
    assert_eq!(values(Pattern::Gradient, "u8[2, 5]"), [0, 0, 64, 64, 128, 128, 192, 192, 255, 255].map(f64::from));
    assert_eq!(values(Pattern::Checkers, "u16[32] in 0..1024"), [[0.0; 16], [1023.0; 16]].concat());
    assert_eq!(values(Pattern::Impulse, "bool[3, 3]"), [0, 0, 0, 0, 1, 0, 0, 0, 0].map(f64::from));
    assert_eq!(values(Pattern::Zeros, "i8[2]"), [0.0, 0.0]);
}

#[test]
fn sizes_follow_the_other_inputs() {
    let inputs = "input a: u8[W, H, C]; input b: f32[H, 2]; input c: f16[P, Q, R, S]; input d: u8[P, W]";
    let extents = |input, known| generate(Pattern::Noise, inputs, input, known).unwrap().extents().to_vec();
    assert_eq!(extents(0, &[]), [256, 256, 3]);
    assert_eq!(extents(3, &[]), [16, 256]);
    let photo = Array::from_bytes(tintype_ir::Type::U8, vec![5, 7, 1], vec![0; 35]).unwrap();
    let known = [(0, &photo)];
    assert_eq!((extents(1, &known), extents(3, &known)), (vec![7, 2], vec![16, 5]));
}

#[test]
fn an_absurd_size_is_refused() {
    let error = generate(Pattern::Zeros, "input v: f32[60000, 60000]", 0, &[]).unwrap_err();
    assert_eq!(error.message, "`v` is too large for generated data, at [60000, 60000]");
}
