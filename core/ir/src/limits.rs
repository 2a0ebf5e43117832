//! The limits on a pipeline's text and schedule, which bound the time, the memory and the stack of every pass.
//!
//! docs/limits.md lists them.

use crate::diagnostic::{Diagnostic, Span};

pub const MAX_SOURCE_BYTES: usize = 4 << 20;
pub const MAX_NAME_BYTES: usize = 256;
/// The number of errors that are reported for one file, and likewise of warnings.
pub const MAX_DIAGNOSTICS: usize = 50;

/// A limit on a count, with the wording of the error for exceeding it.
pub struct Limit {
    pub max: usize,
    what: &'static str,
    remedy: &'static str,
}

const USE_LET: &str = "name some of the parts with `let`, or make Funcs of them";
const USE_FOR: &str = "`def` and `repeat` copy their bodies; a `for` or a Func repeats work without a copy";
const SPLIT_FUNC: &str = "divide the work among several Funcs";

/// Bounds the parser's recursion.
pub const MAX_NESTING: Limit = Limit { max: 200, what: "levels of nesting", remedy: USE_LET };
/// Bounds the expander's recursion, which goes on through the bodies of `def`s, to what a browser's stack holds.
pub const MAX_EXPANDED_NESTING: Limit = Limit {
    max: 400,
    what: "levels of nesting once each `def` is expanded",
    remedy: "a `def` can't call itself, even through an argument; for a long chain of steps, use Funcs",
};
/// Bounds [`crate::Expr::depth`].
pub const MAX_EXPRESSION_DEPTH: Limit = Limit {
    max: 1000,
    what: "operations that each need the one before",
    remedy: "write a long sum as `sum(... for ...)`, or group its terms with parentheses",
};
pub const MAX_EXPANSION_STEPS: Limit = Limit { max: 2_000_000, what: "steps of expansion", remedy: USE_FOR };
pub const MAX_OPERATIONS: Limit = Limit { max: 500_000, what: "operations after expansion", remedy: USE_FOR };
pub const MAX_STAGES: Limit = Limit { max: 10_000, what: "Funcs and updates", remedy: USE_FOR };
pub const MAX_DIRECTIVES: Limit =
    Limit { max: 50_000, what: "schedule directives", remedy: "`schedule auto` decides whatever is left out" };
pub const MAX_DERIVED_FUNCS: Limit =
    Limit { max: 2000, what: "Funcs that directives make", remedy: "`schedule auto` decides whatever is left out" };
pub const MAX_STAGE_LOOPS: Limit = Limit { max: 64, what: "loops in one stage", remedy: "split them fewer times" };
pub const MAX_UNROLLED_STEPS: Limit =
    Limit { max: 8192, what: "steps in all of a stage's unrolled loops", remedy: "unroll fewer of them, or by less" };
/// Static expressions are evaluated on the CPU, many times over, during compilation.
pub const MAX_STATIC_OPERATIONS: Limit = Limit {
    max: 200_000,
    what: "operations in a reduction that gives an extent, a range or a schedule's number",
    remedy: "work the number out beforehand, and pass it as a param",
};
pub const MAX_IMPORTS: Limit = Limit { max: 100, what: "imported files", remedy: "merge some of them" };
/// Each level doubles the kernels of those inside it.
pub const MAX_NESTED_ITERATIONS: Limit = Limit {
    max: 4,
    what: "iterations inside one another",
    remedy: "join two into one, whose step takes the round apart with `/` and `%`",
};
pub const MAX_DIMENSIONS: Limit = Limit { max: 16, what: "dimensions", remedy: SPLIT_FUNC };
pub const MAX_FOR_LOOPS: Limit = Limit { max: 16, what: "loops in one `for`", remedy: SPLIT_FUNC };
/// A kernel has 8 KiB of private memory.
pub const MAX_ARRAY_LENGTH: Limit =
    Limit { max: 2000, what: "elements in a local array", remedy: "keep them in a Func with updates instead" };
pub const MAX_TUPLE_COMPONENTS: Limit =
    Limit { max: 256, what: "parts in a tuple", remedy: "give the Func another dimension instead" };

impl Limit {
    pub fn check(&self, count: usize, span: Span) -> Result<(), Diagnostic> {
        if count <= self.max {
            return Ok(());
        }
        Err(Diagnostic::limit(span, format!("this goes past the limit of {} {}", self.max, self.what))
            .hint(self.remedy))
    }
}

pub fn source_too_long(bytes: usize) -> Diagnostic {
    Diagnostic::limit(None, format!("the pipeline is {bytes} bytes long, and the limit is {MAX_SOURCE_BYTES}"))
        .hint("pass large data as an input instead of a table")
}
