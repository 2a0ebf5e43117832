//! Limits on one walk, so that a schedule that inlines or unrolls too much is an error, not a hang or a stack overflow.

use tintype_ir::Func;
use tintype_ir::diagnostic::Diagnostic;

use crate::lower::assumptions::Lowered;

/// Keeps the recursion through inlined Funcs within a browser's stack. In the units of [`StackFrame`].
const MAX_DEPTH: u32 = 2500;
/// Drivers take minutes over a kernel of this many values.
const MAX_VALUES: usize = 600_000;
/// Work that folds away makes no values, so it needs a limit of its own.
const MAX_WORK: u32 = 4_000_000;

/// A level of the walk's recursion, weighted by the native stack that it takes.
#[derive(Clone, Copy)]
pub enum StackFrame {
    Expression = 1,
    Call = 4,
    Reduction = 8,
    Loop = 16,
    Realization = 30,
}

#[derive(Default)]
pub struct Budget {
    work: u32,
    depth: u32,
}

impl Budget {
    /// Counts a unit of work on the kernel for `root`, which has `values` values so far.
    pub fn spend(&mut self, root: &Func, values: usize) -> Lowered {
        self.work += 1;
        if self.work < MAX_WORK && values < MAX_VALUES && self.depth < MAX_DEPTH {
            return Ok(());
        }
        let problem = if self.depth < MAX_DEPTH { "large" } else { "deep" };
        let message = format!("inlining and unrolling make the kernel for `{}` too {problem}", root.name);
        let hint = "store some of the Funcs that it calls with `compute_root` or `compute_at`, or use `schedule auto`";
        Err(Diagnostic::limit(root.span, message).hint(hint).into())
    }

    pub fn enter(&mut self, frame: StackFrame) {
        self.depth += frame as u32;
    }

    pub fn leave(&mut self, frame: StackFrame) {
        self.depth -= frame as u32;
    }
}
