//! Positions in the source text, and edits to it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each file has this many offsets to itself, which is more than the longest text needs.
const FILE_STRIDE: u32 = 1 << 23;

/// A range of bytes in the source text.
///
/// The offsets of an imported file lie far beyond those of the pipeline's own text, which is [file](Self::file) 0.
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
    /// The smallest span that covers both, or `self` if they are in different files.
    pub fn to(self, other: Span) -> Span {
        if self.file() != other.file() {
            return self;
        }
        Span { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The number of the file that it is in: 0 unless that is imported.
    pub fn file(self) -> u32 {
        self.start / FILE_STRIDE
    }

    /// Its bytes in the text of its own file.
    pub fn local(self) -> Range<usize> {
        let base = self.file() * FILE_STRIDE;
        (self.start - base) as usize..self.end.saturating_sub(base) as usize
    }

    /// The inverse of [`file`](Self::file) and [`local`](Self::local).
    pub fn in_file(file: u32, local: Range<usize>) -> Span {
        let base = (file * FILE_STRIDE) as usize;
        (base + local.start..base + local.end).into()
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
