//! Collects diagnostics, so that one mistake is reported once.

use tintype_ir::diagnostic::{Diagnostic, Severity};
use tintype_ir::limits;

/// Why a piece of the program has no meaning.
#[derive(Debug)]
pub enum Fault {
    New(Box<Diagnostic>),
    /// It follows from an error that has been reported already.
    Reported,
}

pub type Fallible<T> = Result<T, Fault>;

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Fault::New(Box::new(diagnostic))
    }
}

#[derive(Default)]
pub struct Faults {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
}

impl Faults {
    /// Keeps only the first diagnostic for a span, since `def` and `repeat` expand the same text many times.
    pub fn add(&mut self, diagnostic: Diagnostic) {
        let list = match diagnostic.severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if list.len() < limits::DIAGNOSTICS && list.iter().all(|earlier| earlier.span != diagnostic.span) {
            list.push(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// Whether further errors would be dropped, which makes further work pointless.
    pub fn is_full(&self) -> bool {
        self.errors.len() == limits::DIAGNOSTICS
    }

    pub fn into_sorted(self) -> Vec<Diagnostic> {
        let mut all = self.errors;
        all.extend(self.warnings);
        all.sort_by_key(|each| (each.severity == Severity::Warning, each.span.map(|span| span.start)));
        all
    }
}
