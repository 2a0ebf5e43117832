//! The front end's entry point.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Pipeline, limits};

use crate::diagnostics::Diagnostics;
use crate::{expand, parser};

#[derive(Clone, Debug)]
pub struct Parsed {
    /// `None` if any diagnostic is an error.
    pub pipeline: Option<Pipeline>,
    /// The errors and then the warnings, each in source order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Parses, expands and type-checks a pipeline. It recovers from errors, to report as many as it can.
pub fn parse(source: &str) -> Parsed {
    if source.len() > limits::MAX_SOURCE_BYTES {
        return Parsed { pipeline: None, diagnostics: vec![limits::source_too_long(source.len())] };
    }
    let mut diagnostics = Diagnostics::default();
    let program = parser::parse(source, &mut diagnostics);
    let pipeline = expand::pipeline(&program, &mut diagnostics, None);
    Parsed { pipeline: (!diagnostics.has_errors()).then_some(pipeline), diagnostics: diagnostics.into_sorted() }
}
