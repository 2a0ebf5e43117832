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
fn only_a_private_array_that_stays_in_local_memory_has_its_alignment_hidden() {
    let guarded = |index: &str, steps: u32| {
        let source = format!(
            "input v: i32[N]
            g(x, i) = v(x) * i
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
    assert_eq!([guarded("r", 8), guarded("r", 5000), guarded("r + v(x)", 8)], [false, true, true]);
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
