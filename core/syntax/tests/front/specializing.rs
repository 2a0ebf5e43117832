//! Structure that depends on sizes and params.

use tintype_ir::{Arguments, Scalar};
use tintype_syntax::{Parsed, parse, parse_for};

fn arguments(sizes: &[i32], params: &[i32]) -> Arguments {
    Arguments { sizes: sizes.into(), params: params.iter().map(|&value| Scalar::i32(value)).collect() }
}

fn names(parsed: &Parsed) -> Vec<&str> {
    parsed.pipeline.iter().flat_map(|it| &it.funcs).map(|func| &*func.name).collect()
}

#[test]
fn an_expansion_holds_until_a_decision_changes() {
    let text = "\
input v: i32[N]
param least: i32 = 1
let depth = max(31 - count_leading_zeros(N), least)
level[0] = v
repeat j in 1..=depth { level[j](x) = level[j - 1](2 * x) }
top = level[depth]
output top[1]";
    let parsed = parse_for(text.into(), &arguments(&[5], &[1]));
    assert_eq!(names(&parsed), ["v", "level[1]", "level[2]"]);
    let pipeline = parsed.pipeline.unwrap();
    assert_eq!(pipeline.outputs[0].func.index(), 2);
    let holds = |size, least| parsed.decisions.hold(&pipeline, &arguments(&[size], &[least]));
    assert_eq!([holds(7, 0), holds(2, 2), holds(8, 1), holds(5, 3)], [true, true, false, false]);
}

#[test]
fn a_member_that_a_param_picks_is_a_mux_unless_it_must_be_one_func() {
    let start = "param t: i32 = 1\nrepeat j in 0..3 { level[j](x) = j }\n";
    assert!(parse(&format!("{start}f(x) = level[t](x)\noutput f[1]")).decisions.is_empty());
    let text = format!("{start}f = level[t]\noutput f[1]");
    let picked = |t| parse_for((&text).into(), &arguments(&[], &[t])).pipeline.unwrap().outputs[0].func.index();
    assert_eq!([0, 1, 2, 9, -1].map(picked), [0, 1, 2, 2, 2]);
}

#[test]
fn stand_ins_give_no_error_that_some_sizes_avoid() {
    for body in [
        "if C == 3 { f(x) = 1 } else if C == 4 { f(x) = 2 }",
        "if W == 1000 && C == 7 { f(x) = 1 }",
        "if W > 5000 { if C == 9 { f(x) = 1 } }",
        "if W % 2 == 1 { f(x) = 1 } else { f(x) = v(x) }",
        "if mode == 2 { f(x) = 1 }",
        "repeat j in 0..W { a[j](x) = j }\nf = a[100]",
        "repeat j in 0..W { a[j](x) = j }\nf = a[0]\nschedule { a[700].compute_root() }",
    ] {
        let text = format!("input v: u8[W, C]\nparam mode: i32 = 0 in 0..3\n{body}\noutput f[W]");
        assert_eq!(parse(&text).diagnostics, [], "{body}");
    }
}

#[test]
fn an_error_names_the_values_that_led_to_it() {
    let text = "input v: u8[N]\nif N == 3 { f(x) = 1 }\noutput f[N]";
    let error = &parse_for(text.into(), &arguments(&[5], &[])).diagnostics[0];
    assert_eq!((&*error.message, &**error.hints.last().unwrap()), ("`f` is not defined", "this is so for N = 5"));

    let text = "input v: u8[W, H]\nif W * H > 9 { }\noutput v[W, H]";
    assert!(parse_for(text.into(), &arguments(&[65536, 65536], &[])).diagnostics[0].message.contains("doesn't fit"));
}
