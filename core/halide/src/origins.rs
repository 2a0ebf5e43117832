//! A source map for the Halide export, found from its finished text.

use tintype_ir::Func;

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
