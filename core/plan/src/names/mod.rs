//! Identifiers for generated code and for the plan's text.
//!
//! The author's names may be any text. They reach code only through [`identifier`], so none can inject any.

mod values;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Kernel;
pub use values::value_names;

const MAX_NAME_BYTES: usize = 48;
/// Only entry points end in this, so none of `naga`'s back ends has a reason to rename one.
const ENTRY_POINT_SUFFIX: &str = "_kernel";

/// Any text as ASCII words joined by single underscores, starting with a letter.
pub fn identifier(text: &str) -> String {
    let mut spelled = String::new();
    for character in text.chars() {
        match character {
            _ if spelled.len() >= MAX_NAME_BYTES => break,
            _ if character.is_ascii_alphanumeric() => spelled.push(character),
            _ if character.is_alphanumeric() => spelled += &format!("_u{:04x}_", u32::from(character)),
            _ => spelled.push('_'),
        }
    }
    let words = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let prefix = if words.starts_with(char::is_alphabetic) { "" } else { "v" };
    let suffix = if words.ends_with(ENTRY_POINT_SUFFIX) { "_data" } else { "" };
    [prefix, &words, suffix].concat()
}

/// The name of each kernel's function, in every language.
pub fn entry_points(kernels: &[Kernel]) -> Vec<String> {
    let mut namer = Namer::default().numbering_from(2);
    kernels.iter().map(|kernel| namer.fresh_with_suffix(&kernel.name, |_| ENTRY_POINT_SUFFIX)).collect()
}

/// Gives identifiers that differ from each other and from a language's reserved words, by numbering repeats.
pub struct Namer {
    taken: FxHashSet<String>,
    first_number: u32,
    /// By stem, so that a thousand loads from one buffer don't take a million tries.
    next_numbers: FxHashMap<String, u32>,
}

impl Default for Namer {
    fn default() -> Self {
        Self::reserving([])
    }
}

impl Namer {
    pub fn reserving<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let taken = words.into_iter().map(String::from).collect();
        Self { taken, first_number: 1, next_numbers: FxHashMap::default() }
    }

    /// Sets the number that the first repeat of a name gets. It is otherwise 1.
    #[must_use]
    pub fn numbering_from(self, first_number: u32) -> Self {
        Self { first_number, ..self }
    }

    pub fn fresh(&mut self, text: &str) -> String {
        self.fresh_with_suffix(text, |_| "")
    }

    /// `suffix` is given the [`identifier`] for `text`. What it returns comes last, after any number.
    pub fn fresh_with_suffix(&mut self, text: &str, suffix: impl FnOnce(&str) -> &'static str) -> String {
        let stem = identifier(text);
        let suffix = suffix(&stem);
        let mut name = format!("{stem}{suffix}");
        let number = self.next_numbers.entry(stem.clone()).or_insert(self.first_number);
        while !self.taken.insert(name.clone()) {
            name = format!("{stem}_{number}{suffix}");
            *number += 1;
        }
        name
    }
}
