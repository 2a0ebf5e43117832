//! Source maps for shaders.
//!
//! `naga`'s text back ends keep none. So a copy of the module gets a marker before each run of statements, in the
//! form of a named constant, and the markers' lines are taken out again. What is left is the code as it is exported.

use naga::{Block, Expression, Function, Literal, Module, Statement};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Kernel, Listing, Verified};

use super::{ShadingLanguage, disassemble, print, text_of_module, translate};

/// No name that comes from the author starts with an underscore.
const MARKER: &str = "_from";

pub fn text_listing(plan: &Verified, language: ShadingLanguage) -> Result<Listing, Diagnostic> {
    with_markers(&plan.kernels, |module| text_of_module(plan, module, language))
}

pub fn spirv_listing(kernels: &[Kernel]) -> Result<Listing, Diagnostic> {
    let spans = kernels.iter().flat_map(|kernel| &kernel.values).map(|value| value.span);
    let ends = spans.filter(|span| span.file() == 0).map(|span| span.end);
    // Against a source of one blank line, a statement's column is its offset.
    let blank = " ".repeat(ends.max().unwrap_or(0) as usize);
    Ok(disassemble::listing(&print::spirv(&translate(kernels)?, Some(&blank))?))
}

/// For a program that has each kernel's WGSL in it, in order.
pub fn embedded_wgsl_listing(text: String, kernels: &[Kernel]) -> Result<Listing, Diagnostic> {
    let (mut origins, mut rest) = (Vec::new(), text.as_str());
    for kernel in kernels.chunks(1) {
        let wgsl = with_markers(kernel, |module| {
            let mut code = String::new();
            print::text(module, kernel, ShadingLanguage::Wgsl, &mut code).map(|_| code)
        })?;
        let Some((before, after)) = rest.split_once(&wgsl.text) else { continue };
        origins.extend(before.matches('\n').map(|_| None).chain(wgsl.origins));
        rest = after;
    }
    origins.extend(rest.lines().map(|_| None));
    Ok(Listing { text, origins })
}

/// What `write` makes of the kernels' module, with the origin of each line.
fn with_markers(
    kernels: &[Kernel],
    write: impl FnOnce(&Module) -> Result<String, Diagnostic>,
) -> Result<Listing, Diagnostic> {
    let (mut module, mut origins) = (translate(kernels)?, Vec::new());
    for entry_point in &mut module.entry_points {
        let mut body = std::mem::take(&mut entry_point.function.body);
        mark(&mut entry_point.function, &mut body, &mut origins);
        entry_point.function.body = body;
    }
    let (mut listing, mut origin) = (Listing::default(), None);
    for line in write(&module)?.lines() {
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
    let mut current_span = None;
    for (mut statement, span) in std::mem::take(block).span_into_iter() {
        if current_span.replace(span) != Some(span) {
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
            current_span = None;
        }
        block.push(statement, span);
    }
}

fn marker_in(line: &str) -> Option<usize> {
    line.split_whitespace().nth(1)?.strip_prefix(MARKER)?.strip_suffix('x')?.parse().ok()
}
