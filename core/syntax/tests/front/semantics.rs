//! Corner cases of the language's semantics, with the types and values that they must give.

use tintype_syntax::parse;

use crate::{output_text, pipeline, run};

/// Each expression, at `x` from 0 to 2, must give the text beside it.
#[track_caller]
fn check(cases: &[(&str, &str)]) {
    for (expr, expected) in cases {
        assert_eq!(output_text(&format!("f(x) = {expr}\noutput f[3]")), *expected, "{expr}");
    }
}

#[test]
fn untyped_constants_are_exact() {
    check(&[
        ("(1 << 40 >> 38) + x", "i32: 4 5 6"),
        ("u8(x) + (300 - 46)", "u8: 254 255 0"),
        ("u8(x) + min(300, 7) + abs(-1) + clamp(-9, 1, 300)", "u8: 9 10 11"),
        ("u8(x) + max(1, 0.5)", "f32: 1.0 2.0 3.0"),
        ("f16(x) * 0.5", "f16: 0.0 0.5 1.0"),
        ("mux(x, -7 / 2, -7 % 2, 7 / -2)", "i32: -4 1 -3"),
        ("mux(x, 7 / 0, 7 % 0, ~0)", "i32: 0 0 -1"),
        ("mux(x, -7.5 % 2, 7.5 % -2, 1_0.5e-1)", "f32: 0.5 -0.5 1.05"),
        ("mux(x, u8(300), u8(-1), u8(300.0))", "u8: 44 255 255"),
        ("mux(x, u8_sat(300), u8_sat(-1), u8_sat(true))", "u8: 255 0 1"),
        ("mux(x, i32(0xffffffff), i32(-0.9), i32_sat(1 << 40))", "i32: -1 0 2147483647"),
        ("mux(x, bool(256), bool(0.5), 1 < 2 && !true)", "bool: true true false"),
        ("u8(x) + { let k = 255; k }", "u8: 255 0 1"),
        ("u8(x) + (255, 0.5)[0]", "u8: 255 0 1"),
    ]);
}

#[test]
fn operands_convert_to_a_common_type() {
    check(&[
        ("u8(200) + i8(x)", "i8: -56 -55 -54"),
        ("u32(x) - i8(1)", "i32: -1 0 1"),
        ("f16(1) + x", "f16: 1.0 2.0 3.0"),
        ("u8(x) + select(x > 0, 1, 2)", "i32: 2 2 3"),
        ("clamp(u8(100 * x), i16(50), 300)", "i16: 50 100 200"),
        ("clamp(x, 2, 1)", "i32: 2 2 2"),
        ("absd(i8(-128), i8(127 - x))", "u8: 255 254 253"),
        ("256 << u8(x)", "i32: 256 512 1024"),
        ("u8(128) >> u32(x)", "u8: 128 64 32"),
        ("i8_sat(u8(126 + x))", "i8: 126 127 127"),
        ("u32_sat(i8(x - 1))", "u32: 0 0 1"),
        ("hypot(f16(300 * x), 400 * x)", "f16: 0.0 500.0 1000.0"),
        ("lerp(u8(10), 20, x / 2.0)", "f32: 10.0 15.0 20.0"),
        ("(x > 1) | (1 >= x) & (x != 0)", "bool: false true true"),
    ]);
}

#[test]
fn boundary_conditions() {
    let around = |boundary: &str| output_text(&format!("g(x) = x\nb = {boundary}\nf(x) = b(x - 3)\noutput f[12]"));
    assert_eq!(around("repeat_edge(g, 1..4)"), "i32: 1 1 1 1 1 2 3 3 3 3 3 3");
    assert_eq!(around("repeat_image(g, 1..4)"), "i32: 3 1 2 3 1 2 3 1 2 3 1 2");
    assert_eq!(around("mirror_image(g, 1..=3)"), "i32: 3 3 2 1 1 2 3 3 2 1 1 2");
    assert_eq!(around("mirror_interior(g, 1..4)"), "i32: 1 2 3 2 1 2 3 2 1 2 3 2");
    assert_eq!(around("mirror_interior(g, 1..2)"), "i32: 1 1 1 1 1 1 1 1 1 1 1 1");
    assert_eq!(around("constant_exterior(g, 9, 1..4)"), "i32: 9 9 9 9 1 2 3 9 9 9 9 9");
    let of_tuple = "g(x) = (u8(x), 0.5)\nb = constant_exterior(g, 7, 0..1)\nf(x) = b(x)[0] + b(x)[1]\noutput f[2]";
    assert_eq!(output_text(of_tuple), "f32: 0.5 14.0");
}

#[test]
fn an_inclusive_range_may_end_at_its_types_limit() {
    assert_eq!(output_text("param n: u8 = 255\nf() = sum(1 for i in 0..=n)\noutput f[]"), "i32: 256");
}

#[test]
fn a_for_variable_shadows_a_pure_variable_which_shadows_an_outer_name() {
    assert_eq!(output_text("f(x) = 1\nf(x) += f(x - 1) for x in 1..3\noutput f[4]"), "i32: 1 2 3 1");
    assert_eq!(output_text("f(x) = 1\nrepeat x in 7..9 { f(x) += x }\noutput f[3]"), "i32: 1 3 5");
}

#[test]
fn an_alias_updates_the_same_func() {
    assert_eq!(output_text("f(x) = x\ng = f\ng(x) *= 2\noutput f[3]"), "i32: 0 2 4");
}

#[test]
fn a_def_takes_defs_ranges_families_and_strings() {
    let source = r#"
        def twice(v) = 2 * v
        def total(family, step, range, note) = print(sum(step(family[1](i)) for i in range), note)
        level[1](x) = x
        f() = total(level, twice, 0..4, "in all")
        output f[]"#;
    assert_eq!(run(source).messages.prints, ["12 in all"]);
}

#[test]
fn a_family_may_share_its_name_with_a_func_and_with_an_inner_family() {
    assert_eq!(output_text("s[0](x) = x\ns(x) = s[0](x) + 1\nf(x) = s(x) + s[0](x)\noutput f[2]"), "i32: 1 3");
    assert_eq!(
        output_text("s[0](x) = x\ndef more() { s[1](x) = s[0](x) + 5; return s[1] }\nf = more()\noutput f[2]"),
        "i32: 5 6"
    );
}

#[test]
fn a_table_entry_at_a_constant_index_is_a_constant() {
    let source =
        "table n: u8 = [[1, 2], [3, 4]]\nf() = 0\nrepeat j in 0..n(0, 1) { f() += 1 for i in 0..n(1, 0) }\noutput f[]";
    assert_eq!(output_text(source), "i32: 6");
}

#[test]
fn require_with_no_message_quotes_its_condition() {
    let failure = run("f(x) = require(x < 1, x)\noutput f[2]").messages.failure.unwrap();
    assert!(failure.message.contains("x < 1 is false"), "{}", failure.message);
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = "# one\nf(x) = x +\n  1 # two\nf(x) += i\n  for i in 0..3\noutput f[2]\n";
    let saved = [
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        clean.replace(' ', "\t"),
        clean.replace(' ', "\u{a0}"),
        clean.trim_end().to_owned(),
    ];
    for source in saved {
        assert_eq!(output_text(&source), "i32: 4 5", "{source:?}");
    }
}

#[test]
fn a_pipeline_needs_an_output() {
    let diagnostics = parse("ramp(x) = x").diagnostics;
    assert_eq!(diagnostics[0].message, "the pipeline has no output");
    assert!(diagnostics[0].hints[0].contains("`output ramp[256]`"));
    assert!(parse("").pipeline.is_none());
}

#[test]
fn a_warning_still_gives_a_pipeline() {
    assert_eq!(pipeline("f(x) = -x / 2\noutput f[2]").outputs.len(), 1);
}
