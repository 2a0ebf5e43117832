//! What a progress handler receives.

use std::cell::Cell;
use std::num::NonZeroU32;
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use tintype_runtime::{Call, Context, Runner, Wait, tune};

use crate::{DOUBLE, bytes, open, parse};

fn recording_fractions() -> Context<Mutex<Vec<f64>>> {
    let mut context = Context::new(Mutex::<Vec<f64>>::default());
    context.on_progress(|fractions, progress| fractions.lock().unwrap().push(progress.fraction));
    context
}

#[test]
fn each_frame_is_a_share_of_the_whole() {
    let (context, data) = (recording_fractions(), bytes(&[1, 2]));
    let call = Call::new().input("v", &data).context(&context);
    Runner::new(&open()).run_frames(&parse(DOUBLE), &call, NonZeroU32::new(4).unwrap()).wait().unwrap();
    assert_eq!(*context.data().lock().unwrap(), [0.0, 0.25, 0.5, 0.75]);
}

#[test]
fn a_partitioned_run_reports_between_its_submissions() {
    let (context, data) = (recording_fractions(), bytes(&[3; 40_000]));
    let call = Call::new().input("v", &data).context(&context);
    let outcome = open().with_memory_budget(32_768).run(&parse(DOUBLE), &call).wait().unwrap();
    assert!(outcome.outputs[0].bytes() == [6; 40_000]);
    let fractions = context.data().lock().unwrap();
    assert!(fractions[0] == 0.0 && fractions.is_sorted() && fractions.last() > Some(&0.5), "{fractions:?}");
}

#[test]
fn tuning_runs_a_slow_pipeline_only_a_few_times() {
    let (context, now, mut reports) = (recording_fractions(), Cell::new(Duration::ZERO), 0);
    // Whatever is timed takes 3 seconds.
    let clock = || now.replace(now.get() + Duration::from_secs(3));
    let report = |_: &tune::Progress| {
        reports += 1;
        ControlFlow::Continue(())
    };
    let call = Call::new().size("N", 1000).context(&context);
    let best = tune::search(&open(), DOUBLE, &call, Duration::from_secs(1), clock, report).wait().unwrap();
    let runs = context.data().lock().unwrap().len();
    assert_eq!((runs, reports, best.tried, best.before), (2, 1, 0, Duration::from_secs(3)));
}
