//! The front end: pipeline text to the typed Func IR.
//!
//! `parser` reads the text into a tree, `expand` walks the tree to resolve names and unroll `def` and `repeat`,
//! and `typed` holds the rules for types and updates, with no knowledge of syntax.
//! The way back is `print`, which restates the IR as a program, and [`write`](mod@write), which makes text of that.

mod expand;
mod faults;
mod foreign;
mod format;
pub mod parser;
mod print;
pub mod resolve;
mod typed;
pub mod write;

pub use expand::{BUILT_INS, FORMS, Meaning};
pub use format::format;
pub use parser::lexer::{Token, TokenKind, tokens};
pub use print::print;

use faults::Faults;
use tintype_ir::Pipeline;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits;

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
    let program = parser::parse(source, &mut faults);
    let pipeline = expand::pipeline(&program, &mut faults, None);
    Parsed { pipeline: (!faults.has_errors()).then_some(pipeline), diagnostics: faults.into_sorted() }
}

/// The tree of any text, with its broken statements marked.
pub fn syntax_tree(source: &str) -> parser::tree::Program<'_> {
    parser::parse(if source.len() > limits::SOURCE_BYTES { "" } else { source }, &mut Faults::default())
}

/// As much of the pipeline as has no errors, and what the name that starts at `offset` stands for in it.
pub fn probe(source: &str, offset: usize) -> (Pipeline, Vec<Meaning>) {
    let mut probe = expand::Probe { at: offset as u32, meanings: vec![] };
    let pipeline = expand::pipeline(&syntax_tree(source), &mut Faults::default(), Some(&mut probe));
    (pipeline, probe.meanings)
}
