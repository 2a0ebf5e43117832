//! The front end: pipeline text to the typed Func IR.
//!
//! `syntax` reads the text into a tree, `expand` walks the tree to resolve names and unroll `def` and `repeat`,
//! and `typed` holds the rules for types and updates, with no knowledge of syntax.
//! The way back is `print`, which restates the IR as a program, and [`write`](mod@write), which makes text of that.

mod expand;
mod faults;
mod limits;
mod print;
pub(crate) mod suggest;
mod syntax;
mod typed;
pub mod write;

pub use print::print;
pub use syntax::lexer::{Token, TokenKind, tokens};
pub(crate) use syntax::string::literal as string_literal;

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
