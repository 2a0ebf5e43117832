//! Generated code for reading, with the place in the source that each line comes from.
//!
//! `naga`'s text writers keep no map. So a copy of the module gets a marker before each run of statements, in the
//! form of a named constant, and the markers' lines are taken out again. What is left is the code as it is exported.

use naga::valid::ModuleInfo;
use naga::{Block, Expression, Function, Literal, Module, Statement};

use super::{Language, disassemble, text, translate, validate, writers};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Verified};

/// No name that comes from the author starts with an underscore.
const MARKER: &str = "_from";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    pub text: String,
    /// For each line: an offset within the expression or the definition that it computes.
    pub origins: Vec<Option<u32>>,
}

impl Listing {
    pub fn push(&mut self, line: &str, origin: Option<u32>) {
        self.text.extend([line, "\n"]);
        self.origins.push(origin);
    }
}

/// The text of [`source`](super::source), or for SPIR-V a disassembly.
pub fn listing(plan: &Verified, language: Language) -> Result<Listing, Diagnostic> {
    if language == Language::Cuda {
        return Ok(super::cuda::listing(plan));
    }
    if language == Language::Spirv {
        let (module, info) = translate(&plan.kernels)?;
        let spans = plan.kernels.iter().flat_map(|kernel| &kernel.values).map(|value| value.span.end);
        // Against one blank line, a statement's column is its offset.
        let blank = " ".repeat(spans.max().unwrap_or(0) as usize);
        return Ok(disassemble::listing(&writers::spirv_words(&module, &info, Some(&blank))?));
    }
    marked(&plan.kernels, |module, info| text(plan, module, info, language))
}

/// What `write` makes of the kernels' module.
pub(super) fn marked(
    kernels: &[Kernel],
    write: impl FnOnce(&Module, &ModuleInfo) -> Result<String, Diagnostic>,
) -> Result<Listing, Diagnostic> {
    let (mut module, mut origins) = (translate(kernels)?.0, Vec::new());
    for entry_point in &mut module.entry_points {
        let mut body = std::mem::take(&mut entry_point.function.body);
        mark(&mut entry_point.function, &mut body, &mut origins);
        entry_point.function.body = body;
    }
    let (mut listing, mut origin) = (Listing::default(), None);
    for line in write(&module, &validate(&module)?)?.lines() {
        if let Some(number) = marker_in(line) {
            origin = origins[number];
            continue;
        }
        origin = origin.filter(|_| line.starts_with(' '));
        listing.push(line, origin.filter(|_| !line.trim_start().starts_with('}')));
    }
    Ok(listing)
}

/// The new expressions go last, so the names that `naga` makes from handles stay as they were.
fn mark(function: &mut Function, block: &mut Block, origins: &mut Vec<Option<u32>>) {
    let mut in_force = None;
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        if in_force.replace(span) != Some(span) {
            let mut append = |expression| function.expressions.append(expression, span);
            let zero = append(Expression::Literal(Literal::U32(0)));
            let marker = append(Expression::As { expr: zero, kind: naga::ScalarKind::Uint, convert: Some(4) });
            function.named_expressions.insert(marker, format!("{MARKER}{}x", origins.len()));
            block.push(Statement::Emit(naga::Range::new_from_bounds(marker, marker)), span);
            origins.push(span.to_range().map(|range| range.start as u32));
        }
        let inner = match &mut statement {
            Statement::If { accept, reject, .. } => vec![accept, reject],
            Statement::Loop { body, .. } => vec![body],
            _ => vec![],
        };
        for inner in inner {
            mark(function, inner, origins);
            in_force = None;
        }
        block.push(statement, span);
    }
}

fn marker_in(line: &str) -> Option<usize> {
    line.split_whitespace().nth(1)?.strip_prefix(MARKER)?.strip_suffix('x')?.parse().ok()
}
