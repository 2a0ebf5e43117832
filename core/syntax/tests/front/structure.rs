//! What the IR holds beyond values: names, the order of reductions, and schedules.

use tintype_ir::{Arguments, DirectiveArg, DirectiveKind, DirectiveSpec, FuncRef, Number, Pipeline};
use tintype_syntax::{TokenKind, tokens};

use crate::pipeline;

const DOWN: &str = "
    input img: u8[W]
    def down(f) { dy(x) = f(2 * x); dx(x) = dy(x); return dx }
";

fn func_names(statements: &str) -> Vec<String> {
    let pipeline = pipeline(&format!("{DOWN}{statements}\noutput img[W]"));
    pipeline.funcs.as_raw_slice()[1..].iter().map(|func| func.name.clone()).collect()
}

#[test]
fn funcs_have_the_names_that_a_schedule_would_write() {
    assert_eq!(func_names("half = down(img)\nsame = half\nrows = half.dy"), ["half.dy", "half"]);
    assert_eq!(
        func_names("l[0] = repeat_edge(img)\nrepeat j in 1..2 { l[j] = down(l[j - 1]) }"),
        ["l[0]", "l[1].dy", "l[1]"]
    );
    assert_eq!(
        func_names("def twice(f) { first = down(f); step[1] = down(first); return step[1] }\nq = twice(img)"),
        ["q.first.dy", "q.first", "q.dy", "q"]
    );
}

#[test]
fn funcs_that_no_path_reaches_get_unique_names() {
    assert_eq!(
        func_names("q = down(down(down(repeat_edge(img))))"),
        ["repeat_edge", "down.dy", "down.dx", "down.dy#2", "down.dx#2", "q.dy", "q"]
    );
}

#[test]
fn outputs_and_labels_keep_what_was_written() {
    let pipeline = pipeline(&format!(
        "{DOWN}l[1] = down(img)\nout = l[1]\nlabel out \"a # b\"\noutput out[1]\noutput l[2 - 1].dy[1]"
    ));
    assert_eq!(pipeline.outputs.iter().map(|output| &output.name).collect::<Vec<_>>(), ["out", "l[1].dy"]);
    assert_eq!(pipeline.funcs[pipeline.outputs[0].func].debug_name(), "a # b");
}

#[test]
fn reductions_count_in_source_order_after_expansion() {
    let pipeline = pipeline(
        "def after(v) = sum(1 for c in 0..2) + v + v
         f(x) = sum(sum(1 for b in 0..2) for a in 0..2) > after(sum(1 for d in 0..2))
         f(x) = sum(1 for e in 0..2) > x if sum(1 for g in 0..2) > 0
         output f[1]",
    );
    let reductions = pipeline.funcs[0].reductions.iter();
    let names = reductions.map(|&it| pipeline.vars[pipeline.exprs.reductions[it].loops[0].var].name.as_str());
    assert_eq!(names.collect::<String>(), "abcdeg");
}

fn describe(pipeline: &Pipeline, kind: &DirectiveKind) -> String {
    let spell = |arg| match arg {
        DirectiveArg::Func(func) => func_name(pipeline, func),
        DirectiveArg::Loop(name) => name.var.to_string(),
        DirectiveArg::Number(Number::Expr(expr)) => {
            tintype_ir::evaluate::constant(pipeline, &Arguments::default(), expr).to_string()
        }
        DirectiveArg::Number(Number::Literal(value)) => value.to_string(),
    };
    std::iter::once(kind.spec().name.to_owned()).chain(kind.args().into_iter().map(spell)).collect::<Vec<_>>().join(" ")
}

fn func_name(pipeline: &Pipeline, func: FuncRef) -> String {
    match func {
        FuncRef::Defined(func) => pipeline.funcs[func].name.clone(),
        FuncRef::Returned(directive) => format!("#{directive}"),
    }
}

/// The directives of a schedule, each run of them led by its Func and stage.
fn directives(schedule: &str) -> String {
    let funcs = "h = down(img)\nf(x, y, z) = sum(h(i) for i in 0..2)\nf(x, y, z) += 1 for r in 0..8\noutput f[1, 1, 1]";
    let pipeline = pipeline(&format!("{DOWN}{funcs}\nschedule {{ {schedule} }}"));
    let all = &pipeline.schedule.as_ref().unwrap().directives;
    let runs = all.chunk_by(|a, b| (a.func, a.stage) == (b.func, b.stage)).map(|run| {
        let kinds: Vec<String> = run.iter().map(|directive| describe(&pipeline, &directive.kind)).collect();
        format!("{}/{}: {}", func_name(&pipeline, run[0].func), run[0].stage, kinds.join(", "))
    });
    runs.collect::<Vec<_>>().join("; ")
}

#[test]
fn tiles_become_splits_a_reorder_and_marks() {
    assert_eq!(
        directives("f.tile(x, y, xo, yo, xi, yi, 8, 4)"),
        "f/0: split x xo xi 8, split y yo yi 4, reorder xi yi xo yo"
    );
    assert_eq!(directives("f.tile(x, y, xi, yi, 8, 4)"), "f/0: split x x xi 8, split y y yi 4, reorder xi yi x y");
    assert_eq!(directives("f.gpu_tile(x, xi, 8)"), "f/0: split x x xi 8, gpu_blocks x, gpu_threads xi");
    assert_eq!(directives("f.gpu_tile(x, xo, xi, 8)"), "f/0: split x xo xi 8, gpu_blocks xo, gpu_threads xi");
    assert_eq!(
        directives("f.gpu_tile(x, y, z, a, b, c, 8, 4, 2)"),
        directives(
            "f.split(x, x, a, 8).split(y, y, b, 4).split(z, z, c, 2).reorder(a, b, c, x, y, z)
                     .gpu_blocks(x, y, z).gpu_threads(a, b, c)"
        )
    );
}

#[test]
fn every_example_in_the_table_of_directives_parses_to_its_own_row() {
    for spec in DirectiveSpec::distinct().filter(|spec| spec.effect().is_some()) {
        for usage in spec.usages() {
            let usage = usage.replace("(g", "(h");
            let words: Vec<&str> = usage.split(['(', ',', ' ', ')']).filter(|word| !word.is_empty()).collect();
            assert_eq!(directives(&format!("f.{usage}")), format!("f/0: {}", words.join(" ")));
        }
    }
}

#[test]
fn directives_that_return_a_func_are_identified_by_their_index() {
    assert_eq!(
        directives("part = f.update(0).rfactor(r, v); part.update(0).atomic(); h.dy.in(h).compute_at(img.in(), _0)"),
        "f/1: rfactor r v; #0/1: atomic; h.dy/0: in h; img/0: in; #2/0: compute_at #3 _0"
    );
    assert_eq!(directives("f.reduction(0).update(0).unroll(i)"), "f/0: reduction 0; #0/1: unroll i");
}

#[test]
fn a_schedule_runs_let_repeat_if_and_def() {
    let schedule = "
        def halved(g, n) = g.split(x, x, xi, n / 2)
        let x = 16
        repeat j in 0..2 {
          if j == 0 { g = h } else { g = h.dy }
          halved(g, x >> j).compute_root()
        }";
    assert_eq!(directives(schedule), "h/0: split x x xi 8, compute_root; h.dy/0: split x x xi 4, compute_root");
}

#[test]
fn primitives_carry_the_span_of_the_written_directive() {
    let source = "f(x) = x\noutput f[1]\nschedule auto { f.gpu_tile(x, xi, 8) }";
    let schedule = pipeline(source).schedule.unwrap();
    assert!(schedule.auto);
    let written: Vec<&str> =
        schedule.directives.iter().map(|directive| &source[directive.span.unwrap().range()]).collect();
    assert_eq!(written, ["gpu_tile(x, xi, 8)"; 3]);
}

#[test]
fn tokens_tell_an_editor_what_to_highlight() {
    use TokenKind::{Comment, Invalid, Keyword, LineBreak, Name, Number, String, Symbol};
    let kinds: Vec<TokenKind> = tokens("in a.in 0..1.5 \"#\" ? # note\r\n").iter().map(|token| token.kind).collect();
    assert_eq!(kinds, [Keyword, Name, Symbol, Name, Number, Symbol, Number, String, Invalid, Comment, LineBreak]);
}
