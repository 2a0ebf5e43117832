//! Validation of identifiers, and generation of fresh ones.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::limits::MAX_NAME_BYTES;

use crate::lexer::{TokenKind, tokens};

/// How much of a suggestion a fresh name keeps, leaving room for a numeric suffix.
const MAX_STEM_BYTES: usize = MAX_NAME_BYTES / 2;

/// Checks that `text` lexes as a single name.
pub fn check_name(text: &str) -> Result<(), Diagnostic> {
    let shown = text[..text.floor_char_boundary(MAX_STEM_BYTES)].escape_debug();
    let error = |reason: &str| Diagnostic::name(None, format!("`{shown}` can't be a name: {reason}"));
    if text.len() > MAX_NAME_BYTES {
        return Err(error(&format!("it goes past the limit of {MAX_NAME_BYTES} bytes")));
    }
    match tokens(text).first().filter(|token| token.text == text).map(|token| token.kind) {
        Some(TokenKind::Name) => Ok(()),
        Some(TokenKind::Keyword) => Err(error("it is a keyword").hint(format!("choose another, such as `{text}_`"))),
        _ => Err(error("a name is letters, digits and `_`, and starts with no digit")
            .hint("for a debug name with any text in it, use `label`")),
    }
}

#[derive(Default)]
pub struct NameAllocator {
    taken: FxHashSet<String>,
    /// The last number tried for each stem.
    numbers: FxHashMap<String, usize>,
}

impl NameAllocator {
    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.to_owned());
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    /// A new name that resembles `suggestion`, which must start as a name does.
    pub fn fresh(&mut self, suggestion: &str) -> String {
        let suggestion = &suggestion[..suggestion.floor_char_boundary(MAX_STEM_BYTES)];
        let words = suggestion.split(|c| !unicode_ident::is_xid_continue(c)).filter(|atom| !atom.is_empty());
        let stem = words.collect::<Vec<_>>().join("_");
        let number = self.numbers.entry(stem.clone()).or_default();
        loop {
            *number += 1;
            let name = if *number == 1 { stem.clone() } else { format!("{stem}_{number}") };
            if self.taken.insert(name.clone()) {
                return name;
            }
        }
    }
}

impl<'a> FromIterator<&'a str> for NameAllocator {
    fn from_iter<I: IntoIterator<Item = &'a str>>(names: I) -> Self {
        Self { taken: names.into_iter().map(str::to_owned).collect(), numbers: FxHashMap::default() }
    }
}
