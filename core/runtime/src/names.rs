//! Debug names that come from Rust types, and debug names in errors.

use crate::{Diagnostic, Span};

/// The name of `T` without its module path, and with any generic arguments shown as `<...>`.
///
/// ```
/// assert_eq!(tintype_runtime::name_of::<std::collections::HashMap<String, Vec<u8>>>(), "HashMap<...>");
/// ```
pub fn name_of<T: ?Sized>() -> String {
    const ARGUMENTS: &str = "<...>";
    let (mut name, mut depth, mut previous) = (String::new(), 0, ' ');
    for character in std::any::type_name::<T>().chars() {
        match character {
            '<' if depth == 0 => (name, depth) = (name + ARGUMENTS, 1),
            '<' => depth += 1,
            '>' if previous != '-' => depth -= 1,
            _ if depth > 0 => {}
            // What stands before `::` is part of a path.
            ':' => {
                let is_in_segment = |character: char| character.is_alphanumeric() || "_{}".contains(character);
                name.truncate(name.trim_end_matches(ARGUMENTS).trim_end_matches(is_in_segment).len());
            }
            _ => name.push(character),
        }
        previous = character;
    }
    name
}

/// If `diagnostic` points into a Func with a label, says what that is.
pub(crate) fn mention_label(pipeline: &tintype_ir::Pipeline, diagnostic: &mut Diagnostic) {
    let Some(place) = diagnostic.span.filter(|span| span.start < span.end) else { return };
    let covers = |span: Span| span.to(place) == span;
    let is_there = |func: &&tintype_ir::Func| covers(func.span) || func.stages.iter().any(|stage| covers(stage.span));
    // The Funcs that one `def` or `repeat` makes share their text, so a place may not tell which is meant.
    if let [tintype_ir::Func { name, label: Some(label), .. }] =
        pipeline.funcs.iter().filter(is_there).collect::<Vec<_>>()[..]
    {
        diagnostic.hints.push(format!("this is in `{name}`, which is labelled `{label}`"));
    }
}
