//! Pipelines whose structure depends on sizes and params.

use tintype_runtime::{Array, Call, DiagnosticKind, Limits, ParamValue, Runner, Wait};

use crate::{open, parse};

/// The second input comes after Funcs whose number varies.
const TREE: &str = "\
input v: i32[N]
param doubles: i32 = 0
let depth = 31 - count_leading_zeros(N)
level[0] = v
repeat j in 1..=depth { level[j](x) = level[j - 1](2 * x) + level[j - 1](2 * x + 1) }
input bias: i32[1]
total() = level[depth](0) + bias(0)
repeat j in 0..doubles { total() *= 2 }
output total[]";

#[test]
fn one_runner_follows_the_sizes_and_the_params() {
    let (mut runner, pipeline, bias) = (Runner::new(&open()), parse(TREE), Array::from(vec![100]));
    for (count, doubles, expected) in [(9, 0, 108), (15, 0, 108), (12, 0, 108), (1, 0, 101), (9, 2, 432), (9, 0, 108)] {
        let ones = Array::from(vec![1; count]);
        let call = Call::new().input("v", &ones).input("bias", &bias).param("doubles", ParamValue::integer(doubles));
        let outcome = runner.run(&pipeline, &call).wait().unwrap();
        assert_eq!(outcome.outputs[0].as_slice::<i32>().unwrap(), [expected], "{count}, {doubles}");
    }
}

#[test]
fn what_is_exported_is_the_call_s_own_expansion() {
    let (mut pipeline, call) = (parse(TREE), Call::new().size("N", 64).param("doubles", ParamValue::integer(1)));
    pipeline.set_label("total", "the sum").unwrap();
    assert_eq!(pipeline.to_tin().unwrap_err().kind(), DiagnosticKind::Unsupported);
    assert!(pipeline.bind(&call).unwrap().pipeline().to_tin().unwrap().contains("level[6]"));
    assert!(pipeline.to_halide(&call).unwrap().contains("doubles = hl.i32(1)"));
    let planned = pipeline.plan(&call, Limits::WEBGPU).unwrap();
    assert!(planned.ir().signature.params[0].is_fixed && planned.kernel_names().concat().contains("the sum"));
}

#[test]
fn a_run_gets_the_errors_and_the_warnings_of_its_own_branch() {
    let pipeline = parse(
        "input v: u8[N]
         if N == 1 { f(x) = 0.5 } else if N == 2 { f(x) = (v(x) + v(x)) / 2 } else { f = v }
         output f[N]",
    );
    let plan = |count| pipeline.plan(&Call::new().size("N", count), Limits::WEBGPU).map(|it| it.warnings().len());
    assert_eq!((pipeline.warnings().len(), plan(2), plan(3)), (0, Ok(1), Ok(0)));
    assert_eq!(plan(1).unwrap_err().kind(), DiagnosticKind::Type);
}
