//! The front end's entry points.

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, Pipeline};

use crate::ast::StatementKind;
use crate::diagnostics::Diagnostics;
use crate::expand::{self, Expansion, Options};
use crate::modules::Modules;
use crate::source_map::SourceMap;
use crate::stand_ins;
use crate::typeck::{Decisions, RunValues};

#[derive(Clone, Debug)]
pub struct Parsed {
    /// `None` if any diagnostic is an error.
    pub pipeline: Option<Pipeline>,
    /// The errors and then the warnings, each in source order.
    pub diagnostics: Vec<Diagnostic>,
    /// Unless this is empty, the pipeline's structure depends on sizes or params.
    pub decisions: Decisions,
}

/// Parses, expands and type-checks a pipeline. It recovers from errors, to report as many as it can.
///
/// If the result has [decisions](Parsed::decisions), they were made for stand-in values. It then gives only the inputs,
/// params and outputs, and each run needs [`parse_for`].
pub fn parse<'s>(sources: impl Into<SourceMap<'s>>) -> Parsed {
    run(sources.into(), None)
}

/// Like [`parse`], for one run. The pipeline serves every run for which its decisions [hold](Decisions::hold).
pub fn parse_for(sources: SourceMap, arguments: &Arguments) -> Parsed {
    run(sources, Some(arguments))
}

fn run(sources: SourceMap, arguments: Option<&Arguments>) -> Parsed {
    let mut diagnostics = Diagnostics::default();
    let modules = Modules::parse(sources, &mut diagnostics);
    let Expansion { pipeline, diagnostics, decisions, .. } = match arguments {
        _ if modules.has_cycle => Expansion { diagnostics, ..Expansion::default() },
        Some(arguments) => {
            let values = RunValues { arguments: arguments.clone(), stand_in_size: None };
            expand::pipeline(&modules, diagnostics, Options { values, ..Options::default() })
        }
        None => stand_ins::expand(&modules, diagnostics),
    };
    let pipeline = (!diagnostics.has_errors()).then_some(pipeline);
    Parsed { pipeline, diagnostics: diagnostics.into_sorted(), decisions }
}

/// The errors and warnings of a library. `None` if the text is none: it is empty, or has a part of a pipeline.
pub fn check_library(sources: SourceMap) -> Option<Vec<Diagnostic>> {
    let mut diagnostics = Diagnostics::default();
    let modules = Modules::parse(sources, &mut diagnostics);
    let statements = &modules.main().statements;
    let is_pipeline = statements
        .iter()
        .any(|it| it.interface_statement().is_some() || matches!(it.kind, StatementKind::Schedule { .. }));
    if is_pipeline || statements.is_empty() {
        return None;
    }
    if !modules.has_cycle {
        let options = Options { is_library: true, ..Options::default() };
        diagnostics = expand::pipeline(&modules, diagnostics, options).diagnostics;
    }
    Some(diagnostics.into_sorted())
}
