//! All that can be found wrong with a text before there is any data for it.

use tintype_compiler::check::check_schedule;
use tintype_ir::arguments::{self, NamedArguments};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Severity};
use tintype_ir::normalize::normalize;
use tintype_ir::{Extent, Pipeline, Port};
use tintype_syntax::{Parsed, SourceMap, check_library, parse, parse_for};

/// The second is enough for a table that 16 bits index.
const TRIAL_SIZES: [i32; 2] = [1024, 65_536];

/// The errors and warnings of a pipeline or a library. A text with no statement has none.
pub fn diagnose(sources: SourceMap) -> Vec<Diagnostic> {
    let is_blank = |line: &str| line.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').is_empty();
    if sources.text.split(['\n', '\r']).all(|line| is_blank(line.split('#').next().unwrap_or_default())) {
        return vec![];
    }
    if let Some(diagnostics) = check_library(sources) {
        return diagnostics;
    }
    let Parsed { pipeline, mut diagnostics, decisions } = parse(sources);
    let Some(pipeline) = pipeline else { return diagnostics };
    if decisions.is_empty() {
        diagnostics.extend(check_schedule(&pipeline));
    }
    if diagnostics.iter().all(|diagnostic| diagnostic.severity != Severity::Error) {
        diagnostics.extend(bounds_error(&pipeline, (!decisions.is_empty()).then_some(sources)));
    }
    diagnostics
}

/// `template` is the text, if it expands differently for different sizes.
fn bounds_error(pipeline: &Pipeline, template: Option<SourceMap>) -> Option<Diagnostic> {
    let trial = |size: i32| {
        let sizes = pipeline.sizes.iter().map(|it| (it.name.clone(), size)).collect();
        let named = NamedArguments { sizes, ..NamedArguments::default() };
        let expanded = match template {
            Some(sources) => Some(parse_for(sources, &arguments::unchecked(pipeline, &named).ok()?).pipeline?),
            None => None,
        };
        let pipeline = expanded.as_ref().unwrap_or(pipeline);
        arguments::bind(pipeline, &named).and_then(|arguments| normalize(pipeline, &arguments)).err()
    };
    if pipeline.sizes.is_empty() {
        return trial(0);
    }
    // With sizes from several inputs, a read may be right for sizes that are related in a way that nothing declares.
    let inputs = pipeline.input_ports();
    let has_size = |input: &Port, name: &String| input.extents.contains(&Extent::Size(name.clone()));
    inputs.iter().find(|input| pipeline.sizes.iter().all(|size| has_size(input, &size.name)))?;
    let error = trial(TRIAL_SIZES[0]).filter(|error| error.kind == DiagnosticKind::OutOfBounds)?;
    trial(TRIAL_SIZES[1]).filter(|other| (other.kind, other.span) == (error.kind, error.span))?;
    // A size may be meant to be small, as a count of channels is.
    trial(1)?;
    Some(error.into_warning().hint(format!("this was found with every size at {}", TRIAL_SIZES[0])))
}
