//! A schedule, printed and pasted, gives the same plan.

use tintype_codegen::Language;
use tintype_compiler::compile::{self, Compiled, Options, ScheduleChoice};
use tintype_plan::Target;

use crate::cases::{CaseRun, check_each, message};

fn compiled(run: &CaseRun, target: Target, schedule: ScheduleChoice) -> Result<Compiled, String> {
    compile::compile(&run.pipeline, &run.arguments, &Options { target, schedule }).map_err(message)
}

pub fn pastes(run: &CaseRun, target: Target, schedule: ScheduleChoice) -> Result<(), String> {
    let first = compiled(run, target, schedule)?;
    let block = first.schedule();
    let second = compiled(&run.with_schedule(&block), target, ScheduleChoice::File)
        .map_err(|error| format!("{error}\n{block}"))?;
    let outline = |Compiled { plan, .. }: &Compiled| {
        let grids: Vec<_> = plan.kernels.iter().map(|kernel| kernel.grid).collect();
        (tintype_codegen::source(plan, Language::Wgsl).unwrap(), grids, plan.steps.clone())
    };
    if outline(&first) != outline(&second) || !second.warnings.is_empty() {
        return Err(format!("{block}gives another plan, and\n{}", second.schedule()));
    }
    Ok(())
}

#[test]
fn written_and_automatic_schedules_of_every_case() {
    let small_device = Target::WEBGPU.with_saturating_threads(8);
    check_each("schedules", |run| pastes(run, Target::WEBGPU, ScheduleChoice::File));
    check_each("language", |run| pastes(run, small_device, ScheduleChoice::Auto));
    check_each("language", |run| pastes(run, Target::WEBGPU, ScheduleChoice::Naive));
    check_each("../pipelines", |run| pastes(run, Target::WEBGPU, ScheduleChoice::Auto));
    check_each("apps", |run| pastes(run, small_device, ScheduleChoice::Auto));
}

#[test]
fn funcs_that_have_no_name_are_given_as_strings() {
    let source = "input img: f32[W, H]\ndef down(f) { half(x, y) = f(2 * x, y) + f(2 * x + 1, y); return half }\n\
                  small = down(down(down(repeat_edge(img))))\noutput small[W / 8, H]";
    let run = CaseRun::new("nameless", source, "W=64,H=9");
    let block = compiled(&run, Target::WEBGPU, ScheduleChoice::Naive).unwrap().schedule();
    assert!(
        block.contains("\"down.half#2\".compute_root()") && block.contains("\"repeat_edge\".compute_root()"),
        "{block}"
    );
    pastes(&run, Target::WEBGPU, ScheduleChoice::Naive).unwrap();
}
