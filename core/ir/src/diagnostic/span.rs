//! Positions in the source text, and edits to it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A range of bytes in the source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Span { start: range.start as u32, end: range.end as u32 }
    }
}

impl Span {
    /// The smallest span that covers both.
    pub fn to(self, other: Span) -> Span {
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Replaces the text in `span` by `text`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub span: Span,
    pub text: String,
}

/// A quick fix that an editor can offer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fix {
    /// The label of its button or menu item.
    pub title: String,
    /// In source order, and not overlapping.
    pub edits: Vec<Edit>,
}

impl Fix {
    /// `source` with the edits made. It must be the text that was diagnosed.
    pub fn applied_to(&self, source: &str) -> String {
        let mut text = source.to_owned();
        self.edits.iter().rev().for_each(|edit| text.replace_range(edit.span.range(), &edit.text));
        text
    }
}
