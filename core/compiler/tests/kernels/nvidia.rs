//! The code that NVIDIA's Vulkan driver miscompiles gets an opaque zero, and no other code pays for one.

use crate::cases::CaseRun;

/// The lines that have the zero.
fn guarded_lines(source: &str, settings: &str) -> Vec<String> {
    let plan = CaseRun::new("case", source, settings).compile().unwrap();
    let code: String =
        (0..plan.kernels.len()).map(|it| tintype_codegen::module(&plan, it).unwrap().wgsl().unwrap()).collect();
    code.lines().filter(|line| line.contains("(i32(workgroup_id.x) >> 31u)")).map(str::to_owned).collect()
}

#[test]
fn only_an_updated_array_that_may_be_in_local_memory_has_its_alignment_hidden() {
    let guarded = |update: &str, index: &str, steps: u32| {
        let source = format!(
            "input v: i32[N]
            g(x, i) = v(x) * i
            {update}
            f(x) = sum(g(x, ({index}) & 7) for r in 0..{steps})
            output f[N]
            schedule {{
                f.gpu_tile(x, xo, xi, 32)
                g.compute_at(f, xi)
            }}"
        );
        let lines = guarded_lines(&source, "N=64");
        assert!(lines.iter().all(|line| line.contains("g_local[")), "{lines:#?}");
        !lines.is_empty()
    };
    let indices = [("r", 8), ("r", 5000), ("r + v(x)", 8)];
    let update = "g(x, k) += g(x, k - 1) for k in 1..8";
    assert_eq!(indices.map(|(index, steps)| guarded(update, index, steps)), [false, true, true]);
    assert_eq!(indices.map(|(index, steps)| guarded("", index, steps)), [false; 3]);
}

#[test]
fn only_a_loop_invariant_shift_is_kept_from_fusing_with_a_total() {
    let guarded = |term: &str| {
        let source = format!("input v: u32[N]\nf(x) = u32(0)\nf(x) += {term} for r in 0..N if x > 3\noutput f[N]");
        guarded_lines(&format!("{source}\nschedule {{ f.update(0).gpu_tile(x, xo, xi, 32) }}"), "N=64").len()
    };
    let source = include_str!("../../../../tests/regressions/repeated_shifted_term.tin");
    assert!(guarded_lines(source, "W=2,H=1").iter().any(|line| line.contains(">> 16u) ^")));
    assert_eq!(["v(r) >> 16", "v(x) & 255"].map(guarded), [0, 0]);
}
