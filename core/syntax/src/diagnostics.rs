//! Collects diagnostics, deduplicated by span and capped in number.

use tintype_ir::diagnostic::{Diagnostic, Severity};
use tintype_ir::limits;

/// Why parsing or expanding a construct failed.
#[derive(Debug)]
pub enum Failure {
    Unreported(Box<Diagnostic>),
    /// A follow-on failure of an error that is already in the [`Diagnostics`].
    Reported,
}

pub type Fallible<T> = Result<T, Failure>;

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Failure::Unreported(Box::new(diagnostic))
    }
}

#[derive(Clone, Default)]
pub struct Diagnostics {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Diagnostics {
    /// Keeps only the first diagnostic for a span, since `def` and `repeat` expand the same text many times.
    pub fn add(&mut self, mut diagnostic: Diagnostic) {
        // A fix applies to the main text.
        let is_in_main = diagnostic.span.is_none_or(|span| span.file() == 0);
        diagnostic.fixes.retain(|fix| is_in_main && fix.edits.iter().all(|edit| edit.span.file() == 0));
        let list = match diagnostic.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if list.len() < limits::MAX_DIAGNOSTICS && list.iter().all(|earlier| earlier.span != diagnostic.span) {
            list.push(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn error_count(&self) -> usize {
        self.errors.len()
    }

    pub fn warning_count(&self) -> usize {
        self.warnings.len()
    }

    /// Removes the warnings from the `first` on.
    pub fn take_warnings(&mut self, first: usize) -> Vec<Diagnostic> {
        self.warnings.split_off(first)
    }

    pub fn clear_errors(&mut self) {
        self.errors.clear();
    }

    /// Whether the cap on errors is reached, so that callers can stop early.
    pub fn is_full(&self) -> bool {
        self.errors.len() == limits::MAX_DIAGNOSTICS
    }

    pub fn into_sorted(self) -> Vec<Diagnostic> {
        let mut all = self.errors;
        all.extend(self.warnings);
        tintype_ir::sort::by_key(&mut all, |each| {
            (each.severity == Severity::Warning, each.span.map(|span| span.start))
        });
        all
    }
}
