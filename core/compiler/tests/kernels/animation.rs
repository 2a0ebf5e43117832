//! One plan serves every value of a driven param, and of any other that `StaticParams` leaves out.

use tintype_ir::Scalar;
use tintype_ir::bounds::StaticParams;

use crate::cases::{CaseRun, check_each};
use crate::conformance::agrees;

#[test]
fn the_plan_of_frame_0_is_right_for_any_frame() {
    let tiled = "schedule { f.gpu_tile(x, xo, xi, 4); g.compute_at(f, xo) }";
    let stored = "schedule { g.compute_root() }";
    for (range, index, schedule) in [
        ("", "x + n", ""),
        ("", "x * n + i32(t)", ""),
        ("", "clamp(x + i32(t), 0, 60)", tiled),
        ("in 0..10", "x + n", tiled),
        ("in 0..10", "x * n", tiled),
        ("in 0..10", "x + n", stored),
    ] {
        let source = format!(
            "input a: u8[W]\nparam n: i32 = 0 {range} from frame\nparam t: f32 = 0.0 from clock
             edge = repeat_image(a)\ng(x) = edge(x) + edge(x + 1)\nf(x) = g({index}) + g({index} + 1)
             output f[W]\n{schedule}"
        );
        let [first, later] = ["W=50", "W=50,n=9,t=3.5"].map(|settings| CaseRun::new("case", &source, settings));
        assert!(StaticParams::of(&first.pipeline).share_a_plan(&first.arguments, &later.arguments));
        let plan = first.compile().unwrap();
        assert!(plan.kernels == later.compile().unwrap().kernels, "{source}");
        agrees(&later, &plan).unwrap_or_else(|fault| panic!("{source}\n{fault}"));
    }
}

#[test]
fn bounds_hold_for_every_frame() {
    let source = "input a: u8[W]\nparam n: i32 = 0 in 0..=4 from frame\nf(x) = a(x + n)\noutput f[10]";
    assert!(CaseRun::new("case", source, "W=14").compile().is_ok());
    assert!(CaseRun::new("case", source, "W=13").compile().unwrap_err().contains("read outside its extents"));
}

#[test]
fn params_that_shape_nothing_leave_the_kernels_as_they_are() {
    check_each("language", |run| {
        let (static_params, mut moved) = (StaticParams::of(&run.pipeline), CaseRun::clone(run));
        for at in 0..run.arguments.params.len() {
            let mut arguments = moved.arguments.clone();
            let Scalar { ty, bits } = arguments.params[at];
            arguments.params[at] = Scalar::from_i64(ty, (bits == 0).into());
            if static_params.share_a_plan(&run.arguments, &arguments) {
                moved.arguments = arguments;
            }
        }
        let is_same = moved.arguments == run.arguments || moved.compile()?.kernels == run.compile()?.kernels;
        is_same.then_some(()).ok_or_else(|| "the kernels changed".to_owned())
    });
}
