//! Source maps for the programs that hold more than kernels, found from their finished text.

use super::listing::{Listing, marked};
use super::writers;
use tintype_ir::Func;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::Verified;

/// For a program that has each kernel's WGSL in it, in order.
pub fn around_wgsl(text: String, plan: &Verified) -> Result<Listing, Diagnostic> {
    let (mut origins, mut rest) = (Vec::new(), text.as_str());
    for kernel in plan.kernels.chunks(1) {
        let wgsl = marked(kernel, |module, info| {
            let mut code = String::new();
            writers::wgsl(module, info, &mut code).map(|_| code)
        })?;
        let Some((before, after)) = rest.split_once(&wgsl.text) else { continue };
        origins.extend(before.matches('\n').map(|_| None).chain(wgsl.origins));
        rest = after;
    }
    origins.extend(rest.lines().map(|_| None));
    Ok(Listing { text, origins })
}

/// For a Halide program, whose lines in `build` start with the name of their Func. `func_called` looks that up.
pub fn by_leading_name<'a>(text: &str, func_called: impl Fn(&str) -> Option<&'a Func>) -> Vec<Option<u32>> {
    let (mut last, mut stage, mut is_in_build) = ("", 0, false);
    let origins = text.lines().map(|line| {
        is_in_build |= line.starts_with("def build(");
        let line = is_in_build.then(|| line.trim_start())?;
        let (name, rest) = line.split_at(line.find(['[', '.', ' '])?);
        let func = func_called(name)?;
        if !rest.starts_with('[') {
            return Some(func.span.start);
        }
        stage = if std::mem::replace(&mut last, name) == name { stage + 1 } else { 0 };
        Some(func.stages.get(stage).map_or(func.span, |stage| stage.span).start)
    });
    origins.collect()
}
