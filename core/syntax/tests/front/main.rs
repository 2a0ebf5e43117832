//! Tests of the front end and of the editor queries.

mod annotated;
mod builtins;
mod conformance;
mod formatting;
mod ide;
mod imports;
mod library;
mod limits;
mod porting;
mod printing;
mod selection;
mod semantics;
mod specializing;
mod structure;
mod sugar;
mod vectors;

use tintype_cpu::reference;
use tintype_ir::arguments::{NamedArguments, bind};
use tintype_ir::array::Array;
use tintype_ir::{Pipeline, Scalar, evaluate};
use tintype_syntax::parse;

#[track_caller]
fn pipeline(source: &str) -> Pipeline {
    let parsed = parse(source);
    parsed.pipeline.unwrap_or_else(|| panic!("{source}\n{:#?}", parsed.diagnostics))
}

/// Runs on the reference back end. The extents of inputs must be constants; each holds the same scrambled bytes.
#[track_caller]
fn run(source: &str) -> tintype_cpu::Outcome {
    let pipeline = pipeline(source);
    let arguments = bind(&pipeline, &NamedArguments::default()).unwrap();
    let inputs = pipeline.inputs().map(|(func, input)| {
        let (ty, extents) = (pipeline.funcs[func].types[0], evaluate::extents(&pipeline, &arguments, &input.extents));
        Array::from_fn(ty, extents.unwrap(), |at| Scalar::from_i64(ty, (at * at * 7 + at * 31 + 3) as i64 % 251))
    });
    let inputs: Vec<Array> = inputs.collect();
    reference::run(&pipeline, &arguments, &inputs.iter().collect::<Vec<_>>()).unwrap()
}

/// The first output's type and values, as in `u8: 1 2 3`.
#[track_caller]
fn output_text(source: &str) -> String {
    let output = &run(source).outputs[0];
    let values: Vec<String> = (0..output.len()).map(|at| output.get(at).to_string()).collect();
    format!("{}: {}", output.ty(), values.join(" "))
}

/// The path and the text of every `.tin` file in the repository.
fn all_files() -> Vec<(std::path::PathBuf, String)> {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let (mut pending, mut files) = (vec![root.join("examples"), root.join("tests")], Vec::new());
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "tin") {
            files.push((path.clone(), std::fs::read_to_string(path).unwrap()));
        }
    }
    assert!(files.len() > 100);
    files.sort();
    files
}
