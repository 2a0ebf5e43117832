//! The compiler's crate is built without debug assertions, so its own tests can't tell which kind of build this is.

use tintype_compiler::fallback;
use tintype_ir::diagnostic::Diagnostic;

#[test]
fn a_development_build_works_around_no_internal_error() {
    assert_eq!(fallback::may_work_around(&Diagnostic::bug("oops")), !cfg!(debug_assertions));
}
