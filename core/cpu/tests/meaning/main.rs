//! The semantics of pipelines: argument binding, bounds inference and the reference back end.

mod arguments;
mod error_kinds;
mod intervals;
mod reference;
mod regions;

use tintype_ir::arguments::{NamedArguments, bind};
use tintype_ir::{Arguments, FuncId, Pipeline};

fn parse(source: &str) -> Pipeline {
    let parsed = tintype_syntax::parse(source);
    parsed.pipeline.unwrap_or_else(|| panic!("{:?} in\n{source}", parsed.diagnostics))
}

/// A pipeline with its params at their defaults.
fn at_sizes(source: &str, sizes: &[(&str, i32)]) -> (Pipeline, Arguments) {
    let pipeline = parse(source);
    let sizes = sizes.iter().map(|&(name, value)| (name.to_owned(), value)).collect();
    let arguments = bind(&pipeline, &NamedArguments { sizes, ..NamedArguments::default() }).unwrap();
    (pipeline, arguments)
}

fn func(pipeline: &Pipeline, name: &str) -> FuncId {
    pipeline.funcs.iter_enumerated().find(|(_, func)| func.name == name).unwrap().0
}
