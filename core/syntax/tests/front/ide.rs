//! Completion, hover and definitions. `‸` marks the cursor.

use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_ide::{CompletionKind, Facts, Hover};
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_plan::Target;

use crate::{all_files, pipeline};

const BLUR: &str = "\
input img: u8[W, H]
param gain: f32 = 1.0 in 0.0..=2.0  # how much brighter
let radius = 1
edge = repeat_edge(img)
# The sum along a row.
across(x, y) = sum(u16(edge(x + i, y)) for i in -radius..=radius)
blur(x, y) = gain * (f32(across(x, y - 1)) + across(x, y + 1))
output blur[W, H]
";

const PYRAMID: &str = "\
def down(f) {
  rows(x) = f(2 * x) + f(2 * x + 1)
  both(x) = rows(x) / 2
  return both
}
level[0](x) = u8(x)
repeat j in 1..3 { level[j] = down(level[j - 1]) }
output level[2][4]
";

fn split(marked: &str) -> (String, usize) {
    (marked.replace('‸', ""), marked.find('‸').unwrap())
}

/// What is offered at the cursor in `ending`, which follows `start`.
fn offered(start: &str, ending: &str) -> Vec<String> {
    let (source, cursor) = split(&format!("{start}{ending}"));
    let found = tintype_ide::complete(&source, cursor);
    let typed = &source[found.replaces.start as usize..cursor];
    tintype_ide::filter_completions(&found.items, typed).into_iter().map(|item| item.label.clone()).collect()
}

fn hover(source: &str, marked: &str, facts: Option<&Facts>) -> Hover {
    let (needle, cursor) = split(marked);
    tintype_ide::hover(source, source.find(&needle).unwrap() + cursor, || facts).unwrap()
}

fn facts(hover: &Hover) -> Vec<String> {
    hover.facts.iter().map(|(topic, fact)| format!("{topic}: {fact}")).collect()
}

/// The text from the definition to the end of its line.
fn definition<'s>(source: &'s str, marked: &str) -> Option<&'s str> {
    let (needle, cursor) = split(marked);
    let span = tintype_ide::definition(source, source.find(&needle).unwrap() + cursor)?;
    source[span.start as usize..].lines().next()
}

#[test]
fn names_in_scope_come_nearest_first_in_half_typed_text() {
    assert_eq!(offered(BLUR, "f(u, v) = max(1, (‸")[..5], ["v", "u", "blur", "across", "edge"]);
    assert_eq!(offered(BLUR, "f(u) = sum(edge(u + ‸, 0) for k in 0..2)")[..2], ["k", "u"]);
    assert_eq!(offered(BLUR, "def d(first) {\n  let second = 1\n  g(x) = ‸")[..3], ["x", "second", "first"]);
    assert_eq!(offered(BLUR, "repeat j in 0..rad‸\nlet radial = 1"), ["radius"]);
    assert_eq!(offered(BLUR, "f(x) = ) ] + ga‸"), ["gain"]);
    assert_eq!(offered(BLUR, "f(x) = ed‸"), ["edge", "repeat_edge"]);
    assert_eq!(offered("let input_gain = 1\n", "f(x) = 2 * in‸")[0], "input_gain");
    assert_eq!(offered(BLUR, "out‸"), ["output"]);
}

#[test]
fn nothing_is_offered_in_comments_strings_numbers_and_new_names() {
    for ending in ["# ga‸", "label blur \"ga‸\"", "label blur \"ga‸", "f(x) = 1‸", "f(x) = 1.‸", "let ga‸", "def d(ga‸"]
    {
        assert_eq!(offered(BLUR, ending), [""; 0], "{ending}");
    }
}

#[test]
fn declarations_are_offered_their_own_words() {
    assert_eq!(offered("", "param k: f‸"), ["f16", "f32", "f64"]);
    assert_eq!(offered("", "param k: f32 = 0.0 fr‸"), ["from"]);
    assert_eq!(offered("", "param k: f32 = 0.0 from c‸"), ["clock", "key.c"]);
    assert_eq!(offered("", "param k: f32 = 0.0 from wh‸"), ["wheel"]);
    assert_eq!(offered("", "param k: bool = false from key.l‸"), ["l", "left"]);
    assert_eq!(offered("", "param k: bool = false from key‸").len(), 42);
    assert_eq!(offered("", "param k: f32 = 0.0 from pointer.‸"), ["x", "y", "down"]);
    assert_eq!(offered("input s: i32[4] from ‸\n", "next(x) = x\noutput next[4]"), ["next"]);
}

#[test]
fn a_dot_offers_inner_funcs_and_in_a_schedule_directives() {
    assert_eq!(offered(PYRAMID, "f(x) = level[1].‸"), ["rows"]);
    assert_eq!(offered(PYRAMID, "schedule {\n  level[1].r‸")[..2], ["rows", "reorder"]);
    assert_eq!(offered(BLUR, "schedule {\n  blur\n    .gpu_t‸\n}"), ["gpu_threads", "gpu_tensor_cores", "gpu_tile"]);
    assert_eq!(offered(BLUR, "schedule {\n  ‸\n}"), ["blur", "across", "edge", "img", "let", "repeat", "if"]);
}

#[test]
fn a_directive_is_offered_the_loops_that_exist_at_that_point() {
    assert_eq!(offered(BLUR, "schedule { blur.split(‸"), ["x", "y"]);
    assert_eq!(offered(BLUR, "schedule { blur.split(x, xo, xi, 4).reorder(xo, ‸).unroll(xi) }"), ["xi", "y"]);
    assert_eq!(offered(BLUR, "schedule { blur.split(x, xo, xi, ‸) }"), ["radius", "gain", "H", "W"]);
}

#[test]
fn compute_at_and_store_at_are_offered_only_legal_placements() {
    let tiled = "\n  blur.gpu_tile(x, y, xo, yo, xi, yi, 8, 8).split(yi, yi, step, 2)\n}";
    assert_eq!(offered(BLUR, &format!("schedule {{\n  edge.compute_at(‸{tiled}")), ["blur"]);
    assert_eq!(offered(BLUR, &format!("schedule {{\n  edge.compute_at(across, ‸){tiled}")), [""; 0]);
    assert_eq!(offered(BLUR, "schedule auto {\n  edge.compute_at(‸"), ["across", "blur"]);
    // `edge` must be there by the time that `across` is computed.
    let schedule = "schedule {\n  blur.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)\n  across.compute_at(blur, xo)\n";
    assert_eq!(offered(BLUR, &format!("{schedule}  edge.compute_at(blur, ‸")), ["xo", "yo"]);
    // Further out, threads would share the window.
    let schedule = "schedule {\n  blur.split(y, yo, step, 4).reorder(step, x, yo).gpu_threads(x).gpu_blocks(yo)\n";
    assert_eq!(
        offered(BLUR, &format!("{schedule}  across.compute_at(blur, step).store_at(blur, ‸)\n}}")),
        ["step", "x"]
    );
}

#[test]
fn hover_gives_the_type_the_region_and_the_placement() {
    let source = format!("{BLUR}schedule {{ blur.gpu_tile(x, y, xo, yo, xi, yi, 8, 8); across.compute_at(blur, xo) }}");
    let ir = pipeline(&source);
    let given = NamedArguments { sizes: vec![("W".into(), 40), ("H".into(), 30)], ..NamedArguments::default() };
    let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
    let known = Facts::of(&compile(&ir, &bind(&ir, &given).unwrap(), &options).unwrap());

    let across = hover(&source, "f32(acr‸oss", Some(&known));
    assert_eq!((&*across.signature, &*across.documentation), ("across(x, y): u16", "The sum along a row."));
    let expected = ["Region: `[0..=39, -1..=30]`", "Computed: at loop `xo` of `blur`, in workgroup memory"];
    assert_eq!(facts(&across), expected);
    assert_eq!(facts(&hover(&source, "‸edge =", Some(&known)))[1], "Computed: inline, wherever it is called");
    assert_eq!(facts(&hover(&source, "blur[‸W", Some(&known))), ["Type: `i32`", "Now: 40"]);
    assert_eq!(hover(&source, "(‸img)", Some(&known)).signature, "input img: u8[W, H]");
    assert_eq!(hover(&source, "= ‸gain", None).documentation, "how much brighter");
    assert_eq!(facts(&hover(&source, "-‸radius", None)), ["Is: `1`"]);
    let sum = hover(&source, "= ‸sum", None);
    assert_eq!((&*sum.signature, facts(&sum)), ("sum(e for i in a..b)", vec!["Gives: `u16`".to_owned()]));
    assert!(hover(&source, "‸compute_at", None).documentation.contains("workgroup memory"));
    assert_eq!(hover(&format!("{BLUR}f(x) = (across(x"), "= (‸across(x", None).documentation, "The sum along a row.");
}

#[test]
fn hover_explains_keys_and_the_wheel() {
    let source = "param a: bool = false from key.left\nparam z: f32 = 0.0 from wheel";
    assert_eq!(hover(source, "key.‸left", None).signature, "from key.left");
    assert!(hover(source, "‸key.left", None).documentation.contains("is held"));
    assert!(hover(source, "‸wheel", None).documentation.contains("notch"));
}

#[test]
fn hover_lists_each_value_of_a_name_in_a_def_or_a_repeat() {
    assert_eq!(hover(PYRAMID, "= ‸rows", None).signature, "level[1].rows(x): u8\nlevel[2].rows(x): u8");
    assert_eq!(facts(&hover(PYRAMID, "= ‸f(", None))[0], "Is: `level[0]`, `level[1]`");
    assert_eq!(facts(&hover(PYRAMID, "[‸j]", None)), ["Is: `1`, `2`"]);
}

#[test]
fn definitions() {
    assert_eq!(definition(BLUR, "+ ‸i"), Some("i in -radius..=radius)"));
    assert_eq!(definition(BLUR, "blur[W, H‸"), Some("H]"));
    assert_eq!(definition(BLUR, "‸sum(u"), None);
    assert_eq!(definition(PYRAMID, "= ‸f("), Some("f) {"));
    assert_eq!(definition(PYRAMID, "output ‸level"), Some("level[0](x) = u8(x)"));
    let member = format!("{PYRAMID}g(x) = level[1].rows(x)");
    assert_eq!(definition(&member, ".‸rows"), Some("rows(x) = f(2 * x) + f(2 * x + 1)"));
    assert_eq!(definition("input s: i32[1] from next\nnext(x) = 0", "from ‸next"), Some("next(x) = 0"));
}

#[test]
fn every_built_in_and_directive_is_explained() {
    for source in ["f(x) = ", "f(x) = 0\nschedule { f."] {
        let items = tintype_ide::complete(source, source.len()).items;
        let called = items.iter().filter(|it| matches!(it.kind, CompletionKind::Function | CompletionKind::Directive));
        assert!(called.clone().count() > 20);
        assert_eq!(called.filter(|it| it.documentation.is_empty()).map(|it| &*it.label).collect::<Vec<_>>(), [""; 0]);
    }
}

#[test]
fn every_query_on_a_truncated_file_gives_spans_inside_the_text() {
    let mut random = fastrand::Rng::with_seed(7);
    for (_, whole) in all_files() {
        for _ in 0..12 {
            let mut offset = || whole.floor_char_boundary(random.usize(whole.len() / 3..=whole.len()));
            let (cursor, resumes) = (offset(), offset());
            let source = whole[..cursor].to_owned() + &whole[resumes.max(cursor)..];
            let spans = [
                tintype_ide::hover(&source, cursor, || None).map(|it| it.span),
                tintype_ide::definition(&source, cursor).filter(|it| it.file() == 0),
            ];
            let spans = spans.into_iter().flatten().chain([tintype_ide::complete(&source, cursor).replaces]);
            let fixes = tintype_syntax::parse(&source).diagnostics.into_iter().flat_map(|it| it.fixes);
            for span in spans.chain(fixes.flat_map(|fix| fix.edits).map(|edit| edit.span)) {
                assert!(source.get(span.range()).is_some(), "{span:?} at {cursor} in\n{source}");
            }
        }
    }
}
