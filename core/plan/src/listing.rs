//! Generated text with a line-level source map.

use serde::{Deserialize, Serialize};

/// Code for reading, with the place in the pipeline's source that each line comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    pub text: String,
    /// For each line: a byte offset within the expression or the definition that it computes.
    pub origins: Vec<Option<u32>>,
}

impl Listing {
    /// Lines that come from no place in the source.
    pub fn without_origins(text: &str) -> Self {
        Self { text: text.into(), origins: vec![None; text.lines().count()] }
    }

    /// Joins those that aren't empty, with a blank line between any two.
    pub fn from_sections(sections: impl IntoIterator<Item = Listing>) -> Self {
        let mut whole = Self::default();
        for section in sections.into_iter().filter(|section| !section.text.is_empty()) {
            if !whole.text.is_empty() {
                whole.push("", None);
            }
            whole.text += &section.text;
            whole.origins.extend(section.origins);
        }
        whole
    }

    pub fn push(&mut self, line: &str, origin: Option<u32>) {
        self.push_indented(0, line, origin);
    }

    pub fn push_indented(&mut self, depth: usize, line: &str, origin: Option<u32>) {
        self.text.extend(std::iter::repeat_n("    ", depth).chain([line, "\n"]));
        self.origins.push(origin);
    }
}
