//! Printing the Func IR: the text must parse to a pipeline that means the same.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use expect_test::expect;
use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_cpu::reference;
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, ExprId, ExprKind, ForLoop, MessagePart, Pipeline, Scalar, Source, evaluate};
use tintype_plan::Target;
use tintype_syntax::{parse, print};

use crate::conformance::{ALL, cases};
use crate::pipeline;

/// A hash of each expression's structure and types, with names in place of handles.
fn structures(pipeline: &Pipeline) -> Vec<u64> {
    let mut hashes: Vec<u64> = Vec::new();
    for id in (0..pipeline.exprs.len()).map(ExprId::from_index) {
        let own = match &pipeline.exprs[id].kind {
            ExprKind::Var(var) => pipeline.vars[*var].name.clone(),
            ExprKind::Call { func, component, .. } => format!("{}[{component}]", pipeline.funcs[*func].debug_name()),
            ExprKind::Reduce { reduction, component } => {
                let reduction = &pipeline.exprs.reductions[*reduction];
                format!("{:?}[{component}] {:?}", reduction.kind, heads(pipeline, &reduction.loops))
            }
            other => format!("{:?}", other.map_operands(|_| ExprId::from_index(0))),
        };
        let operands: Vec<u64> = pipeline.exprs.operands(id).iter().map(|operand| hashes[operand.index()]).collect();
        hashes.push(BuildHasherDefault::<DefaultHasher>::new().hash_one((own, pipeline.exprs[id].ty, operands)));
    }
    hashes
}

fn heads<'p>(pipeline: &'p Pipeline, loops: &[ForLoop]) -> Vec<(&'p str, bool)> {
    loops.iter().map(|each| (&*pipeline.vars[each.var].name, each.reversed)).collect()
}

/// A line for each param, size, Func and output, which doesn't depend on spans, handles or sharing.
fn outline(pipeline: &Pipeline) -> Vec<String> {
    let structures = structures(pipeline);
    let all = |exprs: &[ExprId]| exprs.iter().map(|expr| structures[expr.index()]).collect::<Vec<_>>();
    let mut lines = Vec::new();
    for func in &pipeline.funcs {
        let vars: Vec<&str> = func.vars.iter().map(|&var| &*pipeline.vars[var].name).collect();
        let source = match &func.source {
            Source::Input(it) => format!("{} {:?} {:?} {:?}", func.name, all(&it.extents), it.default, it.range),
            other => format!("{other:?}"),
        };
        let stages = func.stages.iter().map(|stage| {
            let ends = stage.loops.iter().flat_map(|each| [each.start, each.end]);
            (heads(pipeline, &stage.loops), all(&stage.roots().chain(ends).collect::<Vec<_>>()))
        });
        lines.push(format!("{} {vars:?} {:?} {source} {:?}", func.debug_name(), func.types, Vec::from_iter(stages)));
    }
    lines.sort();
    lines.extend(pipeline.inputs().map(|(func, _)| pipeline.funcs[func].name.clone()));
    lines.extend(pipeline.sizes.iter().map(|size| size.name.clone()));
    lines.extend(pipeline.params.iter().map(|it| format!("{} {:?} {:?}", it.name, it.default, it.range)));
    let outputs = pipeline.outputs.iter();
    lines.extend(
        outputs.map(|it| format!("{} {} {:?}", it.name, pipeline.funcs[it.func].debug_name(), all(&it.extents))),
    );
    lines
}

fn results(pipeline: &Pipeline, arguments: &Arguments) -> Result<tintype_cpu::Outcome, Diagnostic> {
    let inputs = pipeline.inputs().map(|(func, input)| {
        let ty = pipeline.funcs[func].types[0];
        let scale = if ty.is_float() { 251.0 } else { 1.0 };
        let entry = |at: usize| Scalar::from_f64(ty, ((at % 251 * at + at * 31 + 3) % 251) as f64 / scale);
        Ok(Array::from_fn(ty, evaluate::extents(pipeline, arguments, &input.extents)?, entry))
    });
    let inputs = inputs.collect::<Result<Vec<_>, Diagnostic>>()?;
    reference::run(pipeline, arguments, &inputs.iter().collect::<Vec<_>>())
}

/// A run's outputs, its prints and its failure.
type Behaviour = (Vec<Array>, Vec<String>, Option<String>);

fn behaviour(pipeline: &Pipeline, arguments: &Arguments) -> Result<Behaviour, String> {
    let tintype_cpu::Outcome { outputs, mut messages } = results(pipeline, arguments).map_err(|error| error.message)?;
    messages.prints.sort();
    messages.prints.dedup();
    Ok((outputs, messages.prints, messages.failure.map(|failure| failure.message)))
}

/// The shape of each kernel that the written schedule gives, or why it is refused.
fn kernels(pipeline: &Pipeline, arguments: &Arguments) -> Result<Vec<String>, String> {
    let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
    let plan = compile(pipeline, arguments, &options).map_err(|error| error.message)?.plan;
    let shapes = plan.kernels.iter().map(|it| format!("{:?}", (it.grid, it.workgroup_size, it.values.len())));
    Ok(shapes.collect())
}

/// Gives the printed text. `sizes` is as in a case's `run` line, whose params are left at their defaults.
#[track_caller]
fn round_trip(original: &Pipeline, sizes: &str) -> String {
    let text = print(original).unwrap();
    let again = pipeline(&text);
    assert_eq!(outline(&again), outline(original), "{text}");
    let shape = |pipeline: &Pipeline| pipeline.schedule.as_ref().map(|it| (it.auto, it.directives.len()));
    assert_eq!(shape(&again), shape(original), "{text}");

    let given = sizes.split(',').filter_map(|pair| pair.split_once('='));
    let given = given.filter(|(name, _)| original.sizes.iter().any(|size| size.name == *name));
    let sizes = given.map(|(name, value)| (name.to_owned(), value.parse().unwrap())).collect();
    let arguments = bind(original, &NamedArguments { sizes, ..NamedArguments::default() }).unwrap();
    assert_eq!(behaviour(&again, &arguments), behaviour(original, &arguments), "{text}");
    if original.schedule.is_some() {
        assert_eq!(kernels(&again, &arguments), kernels(original, &arguments), "{text}");
    }
    text
}

#[track_caller]
fn printed(source: &str) -> String {
    let original = pipeline(source);
    assert!(results(&original, &bind(&original, &NamedArguments::default()).unwrap()).is_ok());
    round_trip(&original, "")
}

#[test]
fn every_conformance_case_that_parses_round_trips() {
    let mut count = 0;
    for (name, source) in cases(&ALL) {
        let Some(original) = parse(&source).pipeline else { continue };
        println!("{name}");
        let sizes = source.lines().find_map(|line| line.strip_prefix("#! run ")).unwrap_or_default();
        round_trip(&original, sizes);
        count += 1;
    }
    assert!(count > 80);
}

#[test]
fn the_text_reads_like_a_program() {
    let text = printed(
        "input img: u8[8, 4] in 0..=99
         param gain: f16 = 0.1 in 0.1..1
         table tap: i16 = [[1, -2], [3, 4]]
         def smooth(f) { wide(x, y) = sum(tap(i, 0) * f(x + i, y) for i in rev(0..2) if i != y); return wide }
         level[1] = smooth(img)
         count(b) = u16(0)
         count(img(x, 0)) += 1 for x in 0..8
         out(x, y) = { let v = level[1](x, y) * gain; v * v - count(x) }
         output out[7, 4]
         schedule auto { out.gpu_tile(x, xi, 4); img.in(level[1]).compute_root() }",
    );
    expect![[r#"
        param gain: f16 = 0.1 in 0.1..1.0
        input img: u8[8, 4] in 0..=99
        table tap: i16 = [[1, -2], [3, 4]]
        level_1(x, y) = sum(tap(i, 0) * i16(img(x + i, y)) for i in rev(0..2) if i != y)
        label level_1 "level[1]"
        count(b) = u16(0)
        count(i32(img(x, 0))) += 1 for x in 0..8
        out(x, y) = {
          let t1 = f32(level_1(x, y)) * f32(gain);
          f16(t1 * t1 - f32(count(x)))
        }
        output out[7, 4]

        schedule auto {
          out.split(x, x, xi, 4).gpu_blocks(x).gpu_threads(xi)
          img_in = img.in(level_1)
          img_in.compute_root()
        }
    "#]]
    .assert_eq(&text);
}

#[test]
fn constants_keep_their_types_and_their_wrapping() {
    printed(
        "f(x) = (u8(200) + u8(100), i32(2147483647) + 1, u8(1) << x, -i8(-128), ~u16(1), f16(0.1) * 3, f32(-0.0),
                 select(x > 0, u8(1), 2), mux(x, f16(1), 2), -7 / (x + 1), !bool(true), u32(4294967295), 7.038531e-26,
                 3.4028235e38, (x < 1) == (x < 2), x - (x - 1), -(-x), absd(i8(-128), 127), sum(u8(200) for i in 0..2))
         g(x) = print(f(x), \"end\")[8]
         output g[3]",
    );
}

#[test]
fn a_variable_is_never_captured() {
    let text = printed(
        "input img: u8[4]
         param n: i32 = 3
         def weigh(v) = sum(v * i + n for i in 0..3)
         def ramp(k) { g(n, img) = n * k + img; g(n, img) += k; return g }
         def total(f) = sum(f(img) for img in 0..4)
         f(i) = weigh(i) + sum(weigh(i + j) for i in 0..2, j in 0..2) + ramp(n)(i, 1) + total(img)
         same(same) = same
         same(same) += 1
         h(x) = f(x) + same(x)
         output h[4]
         output same[2]
         schedule { f.compute_root().reduction(0).update(0).unroll(i) }",
    );
    assert!(text.contains("let t1 = i;"), "{text}");
}

#[test]
fn shadowed_builtins_still_work() {
    printed(
        "input min: u8[4]
         param f32: i32 = 2
         param t1: i32 = 2
         let backwards = rev(0..2)
         sum(max, rev) = { let v = clamp(min(max), 1, 9) * 0.5; v * v + product(f32 + t1 + i for i in backwards) }
         output sum[4, 1]",
    );
}

#[test]
fn outputs_keep_their_names() {
    printed(
        "input img: u8[4]
         def stage(f) { owner(x) = f(x) / 2; rows[1, -2](x) = owner(x) + 1; g(x) = rows[1, -2](x) * 3; return g }
         def twice(f) { a = stage(f); b(x) = a(x) + 5; return b }
         half = stage(img)
         a = twice(img)
         level[2] = stage(half)
         copy = img
         output half.owner[4]; output half[4]; output half.rows[1, -2][3]; output a.a.owner[2]; output a.a[1]
         output level[2].owner[4]; output level[2][4]; output copy[2]; output img[3]",
    );
}

#[test]
fn a_schedule_finds_its_reduction_when_a_let_moves_it() {
    let source = "f(x) = sum(x * i for i in 0..3) + { let m = maximum(x + j for j in 0..4); m * m }
                  output f[4]
                  schedule { f.reduction(0).update(0).unroll(i); f.reduction(1).update(0).unroll(j) }";
    assert!(printed(source).contains("f.reduction(1)\n  f_reduction.update(0).unroll(i)"));
    assert!(kernels(&pipeline(source), &Arguments::default()).is_ok());
}

#[test]
fn strings_hold_any_text() {
    let source = r#"f(x) = require(x < 2, print(x, $"a \"b\" \\ \r\n", "c\n"))
                    label f $"*/ \"<\n"
                    output f[3]"#;
    let again = pipeline(&printed(source));
    assert_eq!(again.funcs[0].debug_name(), "*/ \"<\n");
    let texts = ["a \"b\" \\ \r\n", "c\\n"].map(|text| MessagePart::Text(text.to_owned()));
    let has_texts = |at| matches!(&again.exprs[ExprId::from_index(at)].kind, ExprKind::Report { message, .. } if message[1..] == texts);
    assert!((0..again.exprs.len()).any(has_texts));

    let error = |source: &str| parse(source).diagnostics.remove(0).message;
    assert_eq!(error(r#"label f $"\t""#), "this string has an unknown escape");
    assert_eq!(error(r#"label f $"\""#), "this string is never closed");
}

#[test]
fn deep_and_shared_expressions_stay_small() {
    let steps = |step: &str, count: usize| -> String {
        let lets: String =
            (0..count).map(|n| format!("let v{} = {}\n", n + 1, step.replace('v', &format!("v{n}")))).collect();
        format!("f(x) = {{ let v0 = x\n{lets} v{count} }}\noutput f[2]")
    };
    for source in [steps("v + v", 900), steps("1 - v", 990), steps("sum(v + i for i in 0..1)", 60)] {
        assert!(printed(&source).len() < 2 * source.len());
    }
}

#[test]
fn tables_and_stored_inputs_keep_their_clauses() {
    let source = "input v: u8[8] as stored\ncells(i) = (i, v(i))\nareas(i) = v(i)
        output cells[8] as (id, area) rows sum(1 for i in 0..8 if v(i) > 99)\noutput areas[8] rows 3
        schedule { \"cells.area\".gpu_tile(i, io, ii, 4) }";
    let text = round_trip(&pipeline(source), "");
    assert!(text.contains("u8[8] as stored\n") && text.contains("output cells[8] as (id, area) rows "), "{text}");
    assert_eq!(tintype_syntax::format(&text).unwrap(), text);
}
