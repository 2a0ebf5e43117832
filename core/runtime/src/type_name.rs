//! Debug names that come from Rust types.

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
            // What comes before `::` is part of a path.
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
