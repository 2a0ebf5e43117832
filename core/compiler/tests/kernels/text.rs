//! Snapshots of real lowerings, in the plan's text form. `UPDATE_EXPECT=1` rewrites them.

use expect_test::expect_file;

use crate::cases::{CaseRun, check_each};

/// Each `.tin` file in the folder has its plan beside it.
#[test]
fn lowerings_match_their_snapshots() {
    check_each("../../core/compiler/tests/kernels/snapshots/lowering", |run| {
        expect_file![format!("snapshots/lowering/{}.ir", run.name)].assert_eq(&run.compile()?.to_string());
        Ok(())
    });
}

#[test]
fn each_statement_knows_its_source_line() {
    let source = "input v: f32[N]\nroot(x) = sqrt(v(x))\nf(x) = exp(root(x))\noutput f[N]";
    let listing = CaseRun::new("origins", source, "N=1").compile().unwrap().listing();
    let source_line = |mark: &str| {
        let origin = listing.origins[listing.text.lines().position(|line| line.contains(mark)).unwrap()];
        origin.map(|offset| source[..offset as usize].matches('\n').count())
    };
    assert_eq!(listing.origins.len(), listing.text.lines().count());
    assert_eq!(["sqrt(", "exp(", "dispatch"].map(source_line), [Some(1), Some(2), None]);
}
