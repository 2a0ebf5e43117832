//! The front end: pipeline text to the typed Func IR.
//!
//! `syntax` reads the text into a tree, `expand` walks the tree to resolve names and unroll `def` and `repeat`,
//! and `typed` holds the rules for types and updates, with no knowledge of syntax.

mod expand;
mod faults;
mod limits;
pub(crate) mod suggest;
mod syntax;
mod typed;

pub use syntax::lexer::{Token, TokenKind, tokens};

use crate::diagnostic::Diagnostic;
use crate::ir::Pipeline;
use faults::Faults;

#[derive(Clone, Debug)]
pub struct Parsed {
    /// `None` if any diagnostic is an error.
    pub pipeline: Option<Pipeline>,
    /// The errors and then the warnings, each in source order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Reads a pipeline, going on past a fault to report as many as it can.
pub fn parse(source: &str) -> Parsed {
    if source.len() > limits::SOURCE_BYTES {
        return Parsed { pipeline: None, diagnostics: vec![limits::source_too_long(source.len())] };
    }
    let mut faults = Faults::default();
    let program = syntax::parse(source, &mut faults);
    let pipeline = expand::pipeline(&program, &mut faults);
    Parsed { pipeline: (!faults.has_errors()).then_some(pipeline), diagnostics: faults.into_sorted() }
}
