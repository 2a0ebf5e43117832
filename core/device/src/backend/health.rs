//! Device loss, and the errors that a back end reports.

use std::sync::{Arc, OnceLock};

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};

/// Why the device was lost, once it is. Clones share it.
#[derive(Clone, Default)]
pub struct Health(Arc<OnceLock<String>>);

impl Health {
    pub fn is_lost(&self) -> bool {
        self.0.get().is_some()
    }

    /// The first reason is kept. A driver may give an empty one.
    pub fn mark_lost(&self, reason: impl Into<String>) {
        self.0.get_or_init(|| reason.into());
    }

    /// Fails if the device is lost.
    pub fn check(&self, action: &str) -> Result<(), Diagnostic> {
        let Some(reason) = self.0.get() else { return Ok(()) };
        let separator = if reason.is_empty() { "" } else { ": " };
        let message = format!("the device was lost, and could not {action}{separator}{reason}");
        Err(Diagnostic::device_lost(None, message))
    }

    /// A lost device explains any other error, so it is reported in its place.
    pub fn error(&self, action: &str, cause: &str) -> Diagnostic {
        self.error_of_kind(DiagnosticKind::Device, action, cause)
    }

    pub fn out_of_memory(&self, action: &str) -> Diagnostic {
        self.error_of_kind(DiagnosticKind::OutOfMemory, action, "it is out of memory")
    }

    fn error_of_kind(&self, kind: DiagnosticKind, action: &str, cause: &str) -> Diagnostic {
        let error = || Diagnostic::new(kind, None, format!("the device could not {action}: {cause}"));
        self.check(action).err().unwrap_or_else(error)
    }
}
