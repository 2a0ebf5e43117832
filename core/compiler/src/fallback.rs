//! Trying another way to compile, without hiding a bug in the first.

use crate::compile::Compiled;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Severity};

/// In this repository's test builds a bug is always an error, so that any test which meets one fails.
const BUGS_ARE_FATAL: bool = cfg!(debug_assertions) && option_env!("TINTYPE_FATAL_BUGS").is_some();

type Attempt = Result<Compiled, Diagnostic>;

/// Whether `error` is a bug, and another way to the result may be taken.
pub fn may_work_around(error: &Diagnostic) -> bool {
    error.is_bug() && !BUGS_ARE_FATAL
}

/// The warning for a `bug` that was worked around, by what `remedy` says.
pub fn warning(bug: Diagnostic, remedy: &str) -> Diagnostic {
    Diagnostic { severity: Severity::Warning, ..bug }
        .hint(format!("{remedy}, so the results are right but may be slower"))
}

/// Tries `next` if `first` failed with an `expected` kind of error, or with a bug, which then becomes a warning.
pub(crate) fn or_else(first: Attempt, expected: &[DiagnosticKind], next: impl FnOnce() -> Attempt) -> Attempt {
    match first {
        Err(error) if expected.contains(&error.kind) => next(),
        Err(bug) if may_work_around(&bug) => work_around(bug, next()),
        first => first,
    }
}

fn work_around(bug: Diagnostic, next: Attempt) -> Attempt {
    let Ok(mut compiled) = next else { return Err(bug) };
    if !compiled.warnings.iter().any(Diagnostic::is_bug) {
        compiled.warnings.push(warning(bug, "another schedule was used"));
    }
    Ok(compiled)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::{Options, ScheduleChoice, compile};
    use tintype_ir::Arguments;
    use tintype_plan::Target;

    fn sound() -> Attempt {
        let pipeline = tintype_syntax::parse("f(x) = x\noutput f[4]").pipeline.unwrap();
        let options = Options { target: Target::WEBGPU, schedule: ScheduleChoice::File };
        compile(&pipeline, &Arguments { sizes: vec![], params: vec![] }, &options)
    }

    #[test]
    fn only_expected_errors_fall_back_silently() {
        let (limit, invalid) = (Diagnostic::limit(None, "too large"), Diagnostic::schedule(None, "wrong"));
        assert_eq!(or_else(Err(limit), &[DiagnosticKind::Limit], sound).unwrap().warnings, []);
        assert_eq!(or_else(Err(invalid.clone()), &[DiagnosticKind::Limit], sound).err(), Some(invalid));
    }

    #[test]
    fn a_bug_fails_tests_and_warns_users() {
        let bug = Diagnostic::bug("oops");
        let attempt = or_else(Err(bug.clone()), &[DiagnosticKind::Limit], sound);
        assert_eq!(attempt.err(), cfg!(debug_assertions).then(|| bug.clone()));

        let [warning] = &work_around(bug.clone(), sound()).unwrap().warnings[..] else { panic!("one warning") };
        assert_eq!((warning.severity, warning.kind), (Severity::Warning, DiagnosticKind::Internal));
        assert!(warning.hints[0].contains("please report it"), "{warning:?}");
        assert_eq!(work_around(bug.clone(), Err(Diagnostic::limit(None, "too large"))).err(), Some(bug));
    }
}
