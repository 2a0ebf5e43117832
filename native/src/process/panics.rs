//! Shows a panic only if it ends the command.
//!
//! wgpu panics on some device errors, and decoders on some files. The runtime catches those, and returns errors.

use std::backtrace::{Backtrace, BacktraceStatus};
use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use tintype_runtime::{Diagnostic, DiagnosticKind};

use crate::failure::{Failure, FailureKind};

/// One panic can cause others as it passes between threads.
const MAX_KEPT: usize = 3;

static LATEST: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());

/// Installs a hook that records panics, and doesn't print them.
pub fn record() {
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = Backtrace::capture();
        let is_captured = backtrace.status() == BacktraceStatus::Captured;
        let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
        latest.truncate(MAX_KEPT - 1);
        latest.push_front(if is_captured { format!("{panic}\n{backtrace}") } else { panic.to_string() });
    }));
}

pub fn uncaught() -> Failure {
    let latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    let panics: Vec<&str> = latest.iter().rev().map(String::as_str).collect();
    let error = Diagnostic::new(DiagnosticKind::Internal, None, format!("internal error: {}", panics.join("\n")));
    Failure::new(FailureKind::Panic, error.hint("this is a fault in Tintype; please report it with the pipeline"))
}
