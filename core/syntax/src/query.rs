//! What an editor needs from the front end. Every function accepts text with errors, and reports none.

use tintype_ir::{Pipeline, limits};

pub use crate::ast::Name;
use crate::diagnostics::Diagnostics;
use crate::expand::Options;
pub use crate::expand::{Referent, ScalarInfo};
pub use crate::lexer::line_breaks::{STATEMENT_KEYWORDS, significant_tokens};
use crate::modules::Modules;
pub use crate::resolve::{NameOccurrence, Symbol, SymbolKind};
pub use crate::typeck::Shape;
use crate::{SourceMap, expand, parser, resolve, stand_ins};

/// Calls `visit` for each use and each definition of a name, outside statements that don't parse.
pub fn resolve_names<'s>(source: &'s str, visit: &mut dyn FnMut(NameOccurrence<'_, 's>)) {
    let source = if source.len() > limits::MAX_SOURCE_BYTES { "" } else { source };
    resolve::resolve(&parser::parse(source, 0, &mut Diagnostics::default()), visit);
}

/// The pipeline without its failing statements, and everything that the name starting at `offset` evaluates to.
pub fn probe<'s>(sources: impl Into<SourceMap<'s>>, offset: usize) -> (Pipeline, Vec<Referent>) {
    let modules = Modules::parse(sources.into(), &mut Diagnostics::default());
    let mut probe = expand::Probe { at: offset as u32, referents: vec![] };
    let options = Options { values: stand_ins::first(), probe: Some(&mut probe), ..Options::default() };
    (expand::pipeline(&modules, Diagnostics::default(), options).pipeline, probe.referents)
}

/// The [file](tintype_ir::diagnostic::Span::file) that the main text imports as `name`.
pub fn imported_file(sources: SourceMap, name: &str) -> Option<u32> {
    let modules = Modules::parse(sources, &mut Diagnostics::default());
    let import = modules.main().imports().find(|import| import.name.text == name)?;
    Some(modules.programs[modules.targets[&import.name.span]?].file)
}

/// What a file that imports `source` can name, in order.
pub fn public_symbols(source: &str) -> Vec<Symbol<'_>> {
    let mut symbols = Vec::new();
    resolve_names(source, &mut |occurrence| {
        let is_public = |symbol: &Symbol| symbol.kind != SymbolKind::Module && !symbol.name.text.starts_with('_');
        symbols.extend(occurrence.top_level_definition().filter(is_public));
    });
    symbols
}
