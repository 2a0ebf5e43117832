//! What an editor needs from the front end. Every function accepts text with errors, and reports none.

use tintype_ir::{Pipeline, limits};

pub use crate::ast::Name;
use crate::ast::Program;
use crate::diagnostics::Diagnostics;
pub use crate::expand::{Referent, ScalarInfo};
pub use crate::lexer::line_breaks::{STATEMENT_KEYWORDS, significant_tokens};
pub use crate::resolve::{NameOccurrence, Symbol, SymbolKind};
pub use crate::typeck::Shape;
use crate::{expand, parser, resolve};

/// Calls `visit` for each use and each definition of a name, outside statements that don't parse.
pub fn resolve_names<'s>(source: &'s str, visit: &mut dyn FnMut(NameOccurrence<'_, 's>)) {
    resolve::resolve(&syntax_tree(source), visit);
}

/// The pipeline without its failing statements, and everything that the name starting at `offset` evaluates to.
pub fn probe(source: &str, offset: usize) -> (Pipeline, Vec<Referent>) {
    let mut probe = expand::Probe { at: offset as u32, referents: vec![] };
    let pipeline = expand::pipeline(&syntax_tree(source), &mut Diagnostics::default(), Some(&mut probe));
    (pipeline, probe.referents)
}

fn syntax_tree(source: &str) -> Program<'_> {
    parser::parse(if source.len() > limits::MAX_SOURCE_BYTES { "" } else { source }, &mut Diagnostics::default())
}
