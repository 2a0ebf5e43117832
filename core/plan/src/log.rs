//! The buffer through which kernels send the messages of `print` and `require`.
//!
//! It starts with two counters, of prints and of failures, which are zeroed before each run. Records of one size
//! follow: the first failure, then the prints that fit. A record is a site's index and then its values' words.

use super::BufferId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Scalar, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SitePart {
    Text(String),
    Value(Type),
}

/// A `print` or a `require` in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogSite {
    pub span: Span,
    pub parts: Vec<SitePart>,
}

#[derive(Clone, Debug)]
pub struct Log {
    pub buffer: BufferId,
    pub sites: Vec<LogSite>,
    pub record_words: u32,
    /// The number of prints that fit.
    pub capacity: u32,
}

/// What a run had to say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Messages {
    pub prints: Vec<String>,
    /// How many more lines there were than the limit.
    pub dropped_prints: u64,
    /// A `require` that failed, which makes the outputs meaningless.
    pub failure: Option<Diagnostic>,
}

impl Messages {
    /// The most lines that one run keeps.
    pub const PRINT_LIMIT: u32 = 1 << 16;

    /// The error for a `require` at `span` that failed with `message`.
    pub fn failed_requirement(span: Span, message: &str) -> Diagnostic {
        let separator = if message.is_empty() { "" } else { ": " };
        Diagnostic::requirement(span, format!("a requirement failed{separator}{message}"))
    }
}

impl Log {
    pub const PRINT_COUNTER: u32 = 0;
    pub const FAILURE_COUNTER: u32 = 1;
    pub const HEADER_WORDS: u32 = 2;

    /// Reads the whole buffer as a run left it.
    pub fn decode(&self, words: &[u32]) -> Messages {
        let printed = words[Self::PRINT_COUNTER as usize];
        let kept = printed.min(self.capacity);
        let failed = words[Self::FAILURE_COUNTER as usize] != 0;
        let record = |slot: u32| self.message(&words[(Self::HEADER_WORDS + slot * self.record_words) as usize..]);
        Messages {
            prints: (1..=kept).map(|slot| record(slot).1).collect(),
            dropped_prints: (printed - kept).into(),
            failure: failed.then(|| record(0)).map(|(span, text)| Messages::failed_requirement(span, &text)),
        }
    }

    fn message(&self, record: &[u32]) -> (Span, String) {
        let site = &self.sites[(record[0] as usize).min(self.sites.len() - 1)];
        let mut values = record[1..].iter().copied();
        let parts = site.parts.iter().map(|part| match *part {
            SitePart::Text(ref text) => text.clone(),
            SitePart::Value(ty) => Scalar::from_words(ty, &mut values).to_string(),
        });
        (site.span, parts.collect::<Vec<_>>().join(" "))
    }
}
