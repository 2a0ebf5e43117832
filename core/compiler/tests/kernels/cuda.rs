//! Whole `.cu` files. `cargo xtask test nvrtc` compiles the snapshots.

use crate::cases::CaseRun;
use expect_test::expect_file;
use tintype_codegen::{Listing, cuda};
use tintype_compiler::compile::{Options, ScheduleChoice, compile};
use tintype_plan::Target;

fn listing(source: &str, settings: &str) -> Listing {
    let run = CaseRun::new("case", source, settings);
    let options = Options { target: Target::CUDA, schedule: ScheduleChoice::File };
    let compiled = compile(&run.pipeline, &run.arguments, &options).unwrap();
    cuda::listing(&compiled.plan)
}

#[test]
fn only_a_clamp_that_may_be_compared_is_hidden() {
    let hidden = |value: &str| {
        let code = listing(&format!("input v: i32[N]\nf(x) = {value}\noutput f[N]"), "N=1").text;
        code.contains("hide_clamp(max(")
    };
    let compared = ["clamp(v(x), 0, 3) == 3", "f32(clamp(v(x), 0, 3)) != 3", "u8_sat(v(x)) == 255"];
    assert_eq!(compared.map(hidden), [true; 3]);
    assert_eq!(
        ["clamp(v(x), 0, 3)", "clamp(v(x), 1, 3) == 3", "v(clamp(v(x), 0, N - 1)) == 3"].map(hidden),
        [false; 3]
    );
}

/// A table, scratch memory, messages, both kinds of param and dynamic shared memory, under names that C++ has taken.
#[test]
fn a_file_has_all_that_its_host_function_needs() {
    let source = r#"
        input stream: u16[N]
        param errno: f32 = 1.5
        param EOF: i32 = 15000
        table scratch: i32 = [2, 3, 5]
        error(linux) = i32(stream(linux % N)) * scratch(linux % 3)
        load4(threadIdx) = error(threadIdx) * 2
        float(int) = require(int < 99, f32(load4(int) + load4(int + EOF)) * errno, "*/ é \\\n#error", int)
        label error "a\n#error \\"
        output float[256]
        schedule {
            error.compute_root().gpu_tile(linux, lo, li, 128)
            float.gpu_tile(int, xo, xi, 256)
            load4.compute_at(float, xo)
        }"#;
    let code = listing(source, "N=20").text;
    assert!(code.is_ascii() && code.lines().all(|line| !line.ends_with('\\') && !line.starts_with("#error")), "{code}");
    assert!(code.contains("extern __shared__") && code.contains("    float errno_1,\n    unsigned* "), "{code}");
    expect_file!["snapshots/file.cu"].assert_eq(&code);
}

#[test]
fn only_arithmetic_that_may_overflow_is_written_to_wrap() {
    let wraps = |value: &str, width: u32| {
        let schedule = "schedule { f.gpu_tile(x, xo, xi, 64) }";
        let source = format!("input v: i32[N]\nf(x) = {value}\noutput f[N]\n{schedule}");
        listing(&source, &format!("N={width}")).text.contains("wrapping_")
    };
    // The last `x` that fits is 2047.
    assert_eq!([2048, 2112].map(|width| wraps("x * 1048577", width)), [false, true]);
    assert_eq!(["v(x) + 1", "(v(x) & 255) + 1", "(v(x) >> 1) - 1"].map(|value| wraps(value, 64)), [true, false, false]);
}

#[test]
fn the_top_bit_of_an_index_is_flipped_in_inline_assembly() {
    let code = listing(include_str!("../../../../tests/regressions/flipped_top_bit_in_an_index.tin"), "W=2,H=7").text;
    assert!(code.contains("flip_top_bit(min(") && !code.contains("^ 2147483648u"), "{code}");
}

#[test]
fn a_chain_of_minima_is_in_inline_assembly() {
    let code = listing(include_str!("../../../../tests/regressions/chain_of_minima_in_a_window.tin"), "W=3,H=2").text;
    assert!(code.contains("= chained_min(y_1, min(") && code.contains("= chained_max(y_1, max("), "{code}");
}

#[test]
fn a_negative_stride_is_written_to_wrap() {
    let code = listing(include_str!("../../../../tests/regressions/negative_stride_in_registers.tin"), "W=2").text;
    assert!(code.contains("f1_local[wrapping_mul(r1, -2) + 2]"), "{code}");
}

#[test]
fn only_a_long_loop_with_a_long_body_is_told_to_unroll() {
    let unrolls = |iterations: u32, taps: u32| {
        let taps = (0..taps).map(|tap| format!("v({} * k + x)", tap + 1)).collect::<Vec<_>>().join(" + ");
        let source = format!(
            "input v: f32[N]\nf(x) = 0.0\nf(x) += {taps} for k in 0..{iterations}\noutput f[64]
            schedule {{ f.gpu_tile(x, xo, xi, 64); f.update(0).gpu_tile(x, xo, xi, 64) }}"
        );
        listing(&source, "N=9999").text.contains("#pragma unroll 8")
    };
    assert_eq!([unrolls(100, 30), unrolls(100, 1), unrolls(20, 30)], [true, false, false]);
}

#[test]
fn a_param_that_sets_a_range_is_no_argument_even_if_the_reduction_is_split() {
    let source = "
        input v: f32[N]
        param n: i32 = 50000
        param gain: f32 = 1.0
        total(i) = 0.0
        total(i) += v(k) for k in 0..n
        mean(i) = total(i) * gain / f32(n)
        output mean[1]";
    let code = listing(source, "N=50000").text;
    assert!(code.contains("    float gain,\n") && !code.contains("    int n,\n"), "{code}");
}

#[test]
fn each_line_of_a_kernel_knows_its_source() {
    let source = "input v: f32[N]\nroot(x) = sqrt(v(x))\nf(x) = exp(root(x))\noutput f[N]";
    let Listing { text, origins } = listing(source, "N=1");
    let source_line = |mark: &str| {
        let origin = origins[text.lines().position(|line| line.contains(mark)).unwrap()];
        origin.map(|offset| source[..offset as usize].matches('\n').count())
    };
    assert_eq!(origins.len(), text.lines().count());
    assert_eq!(["sqrtf(", "expf(", "cudaLaunchKernel"].map(source_line), [Some(1), Some(2), None]);
}
