//! Which schedules are tried, in what order, and which errors lead on to the next.
//!
//! A fallback names the kinds of error that it takes. An internal error is never one of them: it fails any test that
//! meets it, and for a user it becomes a warning that asks for a report, if another schedule compiles.

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::{Directive, DirectiveKind, Pipeline, WrittenSchedule};

use crate::auto::Strategy;
use crate::options::{Options, ScheduleChoice};

/// Set in this repository's test builds.
const BUGS_ARE_FATAL: bool = cfg!(fatal_bugs);

/// One way to schedule a pipeline.
#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub written: Option<&'a WrittenSchedule>,
    pub scheduler: Scheduler,
}

/// What decides all that isn't written.
#[derive(Clone, Copy)]
pub enum Scheduler {
    /// Funcs are inlined, and root stages get the default GPU mapping.
    Defaults,
    Naive,
    Auto {
        strategy: Strategy,
        workgroup_bytes: u32,
    },
}

impl Attempt<'_> {
    /// Whether its plan may differ from that of the automatic schedule because of the schedule block.
    pub fn follows_author(self) -> bool {
        self.written.is_some_and(|written| !written.auto || !written.directives.is_empty())
    }

    /// The algorithm has passed by now, so the fault is the schedule's: the author's, or else the compiler's own.
    fn blame(self, error: Diagnostic) -> Diagnostic {
        if self.written.is_some_and(|written| !written.directives.is_empty()) {
            return blame_schedule(error);
        }
        blame_compiler(error, "its own schedule")
    }
}

pub(crate) trait HasWarnings {
    fn warnings_mut(&mut self) -> &mut Vec<Diagnostic>;
}

/// Compiles with the schedule that `options` asks for, and with others if that meets an internal error.
pub(crate) fn try_schedules<T: HasWarnings>(
    pipeline: &Pipeline,
    options: &Options,
    compile: impl Fn(Attempt) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let run = |written, scheduler| {
        let attempt = Attempt { written, scheduler };
        compile(attempt).map_err(|error| attempt.blame(error))
    };
    // The scheduler works from estimates, so its choice may turn out not to fit, or to conflict with what is written.
    let automatic = |written| {
        let run = |strategy, workgroup_bytes| run(written, Scheduler::Auto { strategy, workgroup_bytes });
        let expected = [DiagnosticKind::Limit, DiagnosticKind::Schedule];
        let bytes = options.target.limits.workgroup_bytes;
        let fused = or_else(run(Strategy::Fused, bytes), &expected, || run(Strategy::Fused, bytes / 8));
        or_else(fused, &expected, || run(Strategy::Unfused, 0))
    };
    let naive = || run(None, Scheduler::Naive);
    match (options.schedule, &pipeline.schedule) {
        (ScheduleChoice::File, Some(written)) => {
            let own = if written.auto { automatic(Some(written)) } else { run(Some(written), Scheduler::Defaults) };
            let own = match tensor_cores(written).filter(|_| options.target.is_cpu()) {
                Some(directive) => {
                    or_else(own, &[DiagnosticKind::Limit], || without_tensor_cores(directive, automatic(None)))
                }
                None => own,
            };
            work_around_bug(work_around_bug(own, || automatic(None)), naive)
        }
        (ScheduleChoice::Naive, _) => work_around_bug(naive(), || automatic(None)),
        _ => work_around_bug(automatic(None), naive),
    }
}

fn tensor_cores(written: &WrittenSchedule) -> Option<&Directive> {
    written.directives.iter().find(|directive| matches!(directive.kind, DirectiveKind::GpuTensorCores { .. }))
}

/// A CPU runs any GPU's schedule. One for tensor cores inlines whole products, which no loops of a CPU would share.
fn without_tensor_cores<T: HasWarnings>(
    directive: &Directive,
    automatic: Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    let mut compiled = automatic?;
    let message = "the CPU has no tensor cores, so the automatic schedule is used in place of the written one";
    compiled.warnings_mut().push(Diagnostic::schedule(directive.span, message).into_warning());
    Ok(compiled)
}

/// Tries `next` if `first` failed with an `expected` kind of error, or else as [`work_around_bug`] does.
pub(crate) fn or_else<T: HasWarnings>(
    first: Result<T, Diagnostic>,
    expected: &[DiagnosticKind],
    next: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    match first {
        Err(error) if expected.contains(&error.kind) => next(),
        first => work_around_bug(first, next),
    }
}

/// Tries `next` if `first` met an internal error, which is then reported as a warning.
fn work_around_bug<T: HasWarnings>(
    first: Result<T, Diagnostic>,
    next: impl FnOnce() -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    match first {
        Err(bug) if may_work_around(&bug) => report_bug(bug, next()),
        first => first,
    }
}

fn report_bug<T: HasWarnings>(bug: Diagnostic, next: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let Ok(mut compiled) = next else { return Err(bug) };
    let warnings = compiled.warnings_mut();
    if !warnings.iter().any(Diagnostic::is_bug) {
        warnings.push(warning(bug, "another schedule was used"));
    }
    Ok(compiled)
}

/// Turns an error of the kind `Limit` into `None`.
pub(crate) fn unless_over_limit<T>(result: Result<T, Diagnostic>) -> Result<Option<T>, Diagnostic> {
    match result {
        Err(error) if error.kind == DiagnosticKind::Limit => Ok(None),
        result => result.map(Some),
    }
}

/// For an error that a written schedule caused. A limit or an internal error keeps its kind.
pub(crate) fn blame_schedule(error: Diagnostic) -> Diagnostic {
    match error.kind {
        DiagnosticKind::Limit | DiagnosticKind::Internal => error,
        _ => error.with_kind(DiagnosticKind::Schedule),
    }
}

/// For an error in something that the compiler made, where anything but a limit is a bug.
pub(crate) fn blame_compiler(error: Diagnostic, what: &str) -> Diagnostic {
    match error.kind {
        DiagnosticKind::Limit | DiagnosticKind::Internal => error,
        _ => Diagnostic::bug(format_args!("{what} is illegal: {}", error.message)),
    }
}

/// Whether `error` is a bug, and another way to the result may be taken.
pub fn may_work_around(error: &Diagnostic) -> bool {
    error.is_bug() && !BUGS_ARE_FATAL
}

/// The warning for a `bug` that was worked around, by what `remedy` says.
pub fn warning(bug: Diagnostic, remedy: &str) -> Diagnostic {
    bug.into_warning().hint(format!("{remedy}, so the results are right but may be slower"))
}

#[cfg(test)]
mod tests {
    use tintype_ir::diagnostic::Severity;

    use super::*;

    impl HasWarnings for Vec<Diagnostic> {
        fn warnings_mut(&mut self) -> &mut Vec<Diagnostic> {
            self
        }
    }

    fn succeed() -> Result<Vec<Diagnostic>, Diagnostic> {
        Ok(vec![])
    }

    #[test]
    fn only_expected_errors_fall_back_silently() {
        let (limit, illegal) = (Diagnostic::limit(None, "too large"), Diagnostic::schedule(None, "wrong"));
        assert_eq!(or_else(Err(limit), &[DiagnosticKind::Limit], succeed), Ok(vec![]));
        assert_eq!(or_else(Err(illegal.clone()), &[DiagnosticKind::Limit], succeed), Err(illegal));
    }

    #[test]
    fn a_bug_fails_tests_and_warns_users() {
        let bug = Diagnostic::bug("oops");
        let attempt = or_else(Err(bug.clone()), &[DiagnosticKind::Limit], succeed);
        assert_eq!(attempt.err(), BUGS_ARE_FATAL.then(|| bug.clone()));
        assert_eq!(unless_over_limit::<()>(Err(bug.clone())), Err(bug.clone()));

        let [warning] = &report_bug(bug.clone(), succeed()).unwrap()[..] else { panic!("one warning") };
        assert_eq!((warning.severity, warning.kind), (Severity::Warning, DiagnosticKind::Internal));
        assert!(warning.hints[0].contains("please report it"), "{warning:?}");
        assert_eq!(report_bug::<Vec<_>>(bug.clone(), Err(Diagnostic::limit(None, "too large"))), Err(bug));
    }
}
