//! The buffer through which kernels send the messages of `print` and `require`.
//!
//! It starts with two counters, of prints and of failures, which are zeroed before each run. Records of one size
//! follow: the first failure, then the prints that fit. A record is a site's index and then its values' words.

use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{Scalar, Type};

use crate::BufferId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SitePart {
    Text(String),
    Value(Type),
}

/// A `print` or a `require` in the source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogSite {
    pub span: Span,
    pub parts: Vec<SitePart>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Log {
    pub buffer: BufferId,
    pub sites: Vec<LogSite>,
    pub record_words: u32,
    /// The number of prints that fit.
    pub capacity: u32,
}

/// The prints and the failure of one run.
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
    pub const MAX_PRINTS: u32 = 1 << 16;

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

    /// A log with room for the most prints that a run keeps, each of which may be the longest message of `sites`.
    pub fn new(buffer: BufferId, sites: Vec<LogSite>) -> Self {
        Self { buffer, record_words: Self::record_words_for(&sites), sites, capacity: Messages::MAX_PRINTS }
    }

    pub(crate) fn record_words_for(sites: &[LogSite]) -> u32 {
        let words = |part: &SitePart| if let SitePart::Value(ty) = part { ty.words() as u32 } else { 0 };
        1 + sites.iter().map(|site| site.parts.iter().map(words).sum::<u32>()).max().unwrap_or(0)
    }

    /// The size of the counters, the failure's record and this many prints.
    pub fn words_for(&self, prints: u32) -> u64 {
        u64::from(Self::HEADER_WORDS) + (u64::from(prints) + 1) * u64::from(self.record_words)
    }

    /// The size of its buffer.
    pub fn bytes(&self) -> u64 {
        (self.words_for(self.capacity) * 4).next_multiple_of(16)
    }

    /// How many prints have records, by the counters at the start of `words`.
    pub fn kept_prints(&self, words: &[u32]) -> u32 {
        words.get(Self::PRINT_COUNTER as usize).map_or(0, |&printed| printed.min(self.capacity))
    }

    /// Reads the whole buffer as a run left it.
    pub fn decode(&self, words: &[u32]) -> Messages {
        let printed = words[Self::PRINT_COUNTER as usize];
        let kept = self.kept_prints(words);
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
