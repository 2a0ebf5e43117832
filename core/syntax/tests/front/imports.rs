//! `import`: namespaces, libraries, and which file a diagnostic points into.

use tintype_cpu::reference;
use tintype_ir::Arguments;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_syntax::{Imports, SourceMap, check_library, format, load_imports, parse, print};

use crate::output_text;

const TONE: (&str, &str) = (
    "lib/tone.tin",
    "# Tone curves.\n\nlet knee = 2\nlet _own = 1\ntable w: i32 = [1, 2, 3]\n# Bends `v`.\ndef curve(v) = v * knee\n",
);

fn files(all: &[(&str, &str)]) -> Imports {
    all.iter().map(|&(path, text)| (path.into(), text.into())).collect()
}

#[track_caller]
fn values(text: &str, all: &[(&str, &str)]) -> Vec<i64> {
    let parsed = parse(SourceMap::new(text, &files(all)));
    let pipeline = parsed.pipeline.unwrap_or_else(|| panic!("{:#?}", parsed.diagnostics));
    assert!(parse(&print(&pipeline).unwrap()).pipeline.is_some());
    let outputs = reference::run(&pipeline, &Arguments::default(), &[]).unwrap().outputs;
    outputs[0].scalars().map(|value| value.to_i64()).collect()
}

/// Each as `FILE[TEXT] message`, followed by its labels in the same form.
fn diagnostics(text: &str, all: &[(&str, &str)]) -> Vec<String> {
    let (imports, text) = (files(all), format!("{text}\nfooter() = 0\noutput footer[]"));
    let sources = SourceMap::new(&text, &imports);
    let mark = |span: Span, text: &str| format!("{}[{}] {text}", sources.shown_path(span, "main"), sources.slice(span));
    let describe = |it: &Diagnostic| {
        assert!(it.fixes.iter().flat_map(|fix| &fix.edits).all(|edit| edit.span.file() == 0));
        let labels = it.labels.iter().map(|(span, text)| format!("; {}", mark(*span, text)));
        mark(it.span.unwrap(), &it.message) + &labels.collect::<String>()
    };
    parse(sources).diagnostics.iter().map(describe).collect()
}

#[test]
fn a_file_keeps_its_own_names() {
    let text = "import \"lib/tone.tin\"\nlet knee = 100\nf(x) = tone.curve(tone.w(x)) + knee + tone.knee\noutput f[3]";
    assert_eq!(values(text, &[TONE]), [104, 106, 108]);
    let peeks = [("a.tin", "def peek() = secret")];
    assert_eq!(diagnostics("let secret = 1\nimport \"a.tin\"", &peeks), ["a.tin[secret] `secret` is not defined"]);
}

#[test]
fn import_and_as_are_still_names() {
    assert_eq!(output_text("let as = 2\nimport(x) = x * as\nimport(0) = 7\noutput import[2]"), "i32: 7 2");
}

#[test]
fn a_file_that_is_reached_twice_is_expanded_once() {
    let all = [
        TONE,
        ("lib/a.tin", "import \"tone.tin\"\ndef one(x) = tone.w(x)"),
        ("my-b.tin", "import \"./lib/../lib/tone.tin\" as t\nramp(x) = 10 * t.w(x)"),
    ];
    let text = "import \"lib/a.tin\"\nimport \"my-b.tin\" as b\nf(x) = a.one(x) + b.ramp(x)\noutput f[3]\n\
                schedule { b.ramp.compute_root() }";
    assert_eq!(values(text, &all), [11, 22, 33]);
    let pipeline = parse(SourceMap::new(text, &files(&all))).pipeline.unwrap();
    assert_eq!(pipeline.funcs.iter().map(|func| &*func.name).collect::<Vec<_>>(), ["w", "b.ramp", "f"]);
}

#[test]
fn each_mistake_is_one_error_in_the_right_file() {
    let cases = [
        ("import colr", "main[colr] there is no standard module called `colr`"),
        ("import \"color\"", "main[\"color\"] can't import `color`: only a `.tin` file can be imported"),
        ("import \"/a.tin\"", "main[\"/a.tin\"] can't import `/a.tin`: the path must be relative"),
        ("import \"a-b.tin\"", "main[\"a-b.tin\"] the name of `a-b.tin` can't be a name here"),
        ("import \"b.tin\"\nlet v = b.v", "main[\"b.tin\"] `b.tin` is not among this pipeline's files"),
        ("import color, fft", "main[,] `import` takes one name, or one path"),
        ("if true { import color }", "main[import color] `import` belongs at the top level, outside any braces"),
        ("let v = color.luma(1)", "main[color] `color` is not defined"),
        ("import color\nf(x) = color", "main[color] expected a value, found the module `color`"),
        ("import \"lib/tone.tin\"\nlet v = tone._own", "main[_own] `_own` is private to `tone`"),
        ("import \"lib/tone.tin\"\ndef d() = tone.curv(1)", "main[curv] `tone` has nothing named `curv` in it"),
    ];
    for (text, expected) in cases {
        assert_eq!(diagnostics(text, &[TONE]), [expected]);
    }
    let in_file = [
        ("def f(v) = (v", "a.tin[(] this bracket is never closed"),
        ("Var x;\ndef f(v) = v", "a.tin[Var] `Var` doesn't start a statement"),
        ("def f(v) = sqrtf(v)", "a.tin[sqrtf] `sqrtf` is not defined; main[a.f(1)] in this call of `f`"),
        (
            "def f(v) = v\nparam p: i32 = 1",
            "a.tin[param] `param` belongs in the pipeline itself, and this file is imported",
        ),
        ("def f(v) = v\nreturn 1", "a.tin[return] `return` belongs in a `def`"),
    ];
    for (text, expected) in in_file {
        assert_eq!(diagnostics("import \"a.tin\"\nlet v = a.f(1)", &[("a.tin", text)]), [expected]);
    }
}

#[test]
fn a_cycle_is_the_only_error() {
    let all = [("a.tin", "import \"b.tin\"\ninput v: u8[N]"), ("b.tin", "import \"a.tin\"")];
    let expected = "b.tin[\"a.tin\"] a cycle of imports: `a.tin` imports `b.tin`, which imports `a.tin`";
    assert_eq!(diagnostics("import \"a.tin\"", &all), [expected]);
}

#[test]
fn what_goes_wrong_in_a_standard_module_is_shown_at_the_call() {
    let [error] = &diagnostics("import nn\nlet v = nn.relu(0..2)", &[])[..] else { panic!("one error") };
    assert!(error.starts_with("main[nn.relu(0..2)] ") && error.contains("; <std>/nn.tin["), "{error}");

    let pipeline = crate::pipeline("import filter\ninput v: f32[W, H]\nf = filter.gaussian(v, 2)\noutput f[W, H]");
    assert!(pipeline.funcs.iter().flat_map(|func| &func.stages).all(|stage| stage.span.file() == 0));
}

#[test]
fn a_warning_in_a_file_shows_the_call() {
    let all = [("a.tin", "def mid(p, q) = (p + q) / 2")];
    let [warning] = &diagnostics("import \"a.tin\"\ninput v: u8[2]\nf() = a.mid(v(0), v(1))", &all)[..] else {
        panic!()
    };
    assert!(
        warning.starts_with("a.tin[") && warning.ends_with("main[a.mid(v(0), v(1))] in this call of `mid`"),
        "{warning}"
    );
}

#[test]
fn only_a_text_with_no_part_of_a_pipeline_is_a_library() {
    assert_eq!(check_library(TONE.1.into()), Some(vec![]));
    assert_eq!(check_library("def f(v) = w".into()).unwrap()[0].message, "`w` is not defined");
    assert!(["", "input v: u8[N]", "f(x) = x\noutput f[1]"].iter().all(|text| check_library(text.into()).is_none()));
    assert_eq!(format("import   \"a.tin\"  as  b\nimport  fft").unwrap(), "import \"a.tin\" as b\nimport fft\n");
}

#[test]
fn loading_reads_each_file_once_and_places_its_failures() {
    let (disk, mut reads) =
        (files(&[("lib/a.tin", "import \"../b.tin\"\nimport \"gone.tin\""), ("b.tin", "")]), vec![]);
    let text = "import \"lib/a.tin\"\nimport \"b.tin\"\nimport color\n# import \"not.tin\"";
    let (imports, errors) = load_imports(text, &mut |path| {
        reads.push(path.to_owned());
        disk.get(path).cloned().ok_or(Diagnostic::file(None, "gone"))
    });
    assert_eq!((&imports, reads), (&disk, ["lib/a.tin", "b.tin", "lib/gone.tin"].map(String::from).into()));
    assert_eq!(SourceMap::new(text, &imports).slice(errors[0].span.unwrap()), "\"gone.tin\"");

    let endless = load_imports("import \"d/a.tin\"", &mut |_| Ok("import \"d/a.tin\"".into())).0;
    assert!(parse(SourceMap::new("", &endless)).diagnostics[0].message.contains("limit of 100 imported files"));
}

#[test]
fn the_editor_looks_into_modules() {
    let imports = files(&[TONE]);
    let text = "import \"lib/tone.tin\"\nimport nn\nf(x) = tone.curve(nn.relu(x)) + tone.";
    let (sources, at) = (SourceMap::new(text, &imports), |word| text.rfind(word).unwrap());
    let offered = tintype_ide::complete(sources, text.len()).items;
    assert_eq!(offered.iter().map(|item| &*item.label).collect::<Vec<_>>(), ["knee", "w", "curve"]);
    assert_eq!(offered[2].documentation, "Bends `v`.");

    let text = &text[..text.len() - " + tone.".len()];
    let sources = SourceMap { text, ..sources };
    let hover =
        |offset| tintype_ide::hover(sources, offset, || None).map(|it| [it.signature, it.documentation]).unwrap();
    assert_eq!(hover(at("curve")), ["def tone.curve(v)", "Bends `v`."]);
    assert_eq!(hover(at("tone.curve"))[1], "Tone curves.");
    let definition =
        |offset| tintype_ide::definition(sources, offset).map(|it| (sources.file(it.file()).0, sources.slice(it)));
    assert_eq!(definition(at("curve")), Some(("lib/tone.tin", "curve")));
    assert_eq!(definition(at("relu")), Some(("<std>/nn.tin", "relu")));
    assert_eq!(definition(at("lib/")), Some(("lib/tone.tin", "")));
}

#[test]
fn a_last_parameter_of_dots_takes_the_further_arguments() {
    let text = "\
def at(f, x, ...) = f(x + 1, ...)
def twice(f, ...) { g(i, ...) = 2 * f(i, ...); at(g, ...) }
line(x) = x
plane(x, y) = x + 10 * y
all(x, ...) = at(plane, x, ...)
f(x) = at(line, x) + at(plane, x, 2) + all(x, 3) + twice(plane, x, 4)
output f[2]";
    assert_eq!(output_text(text), "i32: 135 140");
}

#[test]
fn a_family_that_a_def_returns_takes_its_new_name() {
    let pipeline = crate::pipeline("def two() { a[0](x) = x; a[1](x) = a[0](x); a }\np = two()\noutput p[1][2]");
    assert_eq!(pipeline.funcs.iter().map(|func| &*func.name).collect::<Vec<_>>(), ["p[0]", "p[1]"]);
}
