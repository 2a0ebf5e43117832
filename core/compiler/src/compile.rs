//! The way from a pipeline and its sizes to a verified plan.

use std::sync::Arc;

use crate::auto::{self, Draft};
use crate::lower::{self, Metadata, lower};
use crate::schedule::{PlacedSchedule, Schedule, place};
use crate::{fallback, partition};
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind, Severity};
use tintype_ir::normalize::{normalize, normalize_leniently};
use tintype_ir::{Arguments, Pipeline};
use tintype_plan::{Target, Verified};

pub use crate::auto::{Change, Variant, Variants};

/// Sizes that stand in for real ones when a schedule is checked without any.
const STAND_IN_SIZE: i32 = 256;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ScheduleChoice {
    /// The file's schedule block; with none, the automatic schedule.
    #[default]
    File,
    /// The automatic schedule, whatever the file says.
    Auto,
    /// Every Func that can be stored, at the root.
    Naive,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    pub target: Target,
    pub schedule: ScheduleChoice,
}

#[derive(Clone)]
pub struct Compiled {
    pub plan: Verified,
    pub warnings: Vec<Diagnostic>,
    pub placed: Arc<PlacedSchedule>,
    pub(crate) metadata: Metadata,
}

impl Compiled {
    /// The schedule that it follows, as a block that gives the same plan.
    pub fn schedule(&self) -> String {
        self.placed.print()
    }

    /// How many times lowering started a kernel again because an assumption about it proved wrong.
    pub fn lowering_restarts(&self) -> usize {
        self.metadata.restarts
    }
}

/// A schedule that meets a bug in the compiler gives way to another, with a warning.
pub fn compile(pipeline: &Pipeline, arguments: &Arguments, options: &Options) -> Result<Compiled, Diagnostic> {
    // First, so that these faults are the same under every schedule.
    let (pipeline, regions) = normalize(pipeline, arguments)?;
    let follow = |schedule| follow(&pipeline, arguments, regions.clone(), &Options { schedule, ..*options });
    let is_written = options.schedule == ScheduleChoice::File && pipeline.schedule.is_some();
    let asked =
        if is_written || options.schedule == ScheduleChoice::Naive { options.schedule } else { ScheduleChoice::Auto };
    let others = [ScheduleChoice::Auto, ScheduleChoice::Naive].into_iter().filter(|&other| other != asked);
    others.fold(follow(asked), |so_far, other| fallback::or_else(so_far, &[], || follow(other)))
}

fn follow(
    pipeline: &Pipeline,
    arguments: &Arguments,
    mut regions: Regions,
    Options { target, schedule: choice }: &Options,
) -> Result<Compiled, Diagnostic> {
    let mut schedule = Schedule::new(pipeline, arguments);
    let written = pipeline.schedule.as_ref().filter(|_| *choice == ScheduleChoice::File);
    // The algorithm has passed, so what is illegal from here on is the schedule: the author's, or else the compiler's.
    let blame = |error: Diagnostic| match error.kind {
        DiagnosticKind::Limit | DiagnosticKind::Internal => error,
        _ if written.is_some_and(|it| !it.directives.is_empty()) => blame_schedule(error),
        _ => Diagnostic::bug(format_args!("its own schedule is illegal: {}", error.message)),
    };
    if let Some(written) = written {
        schedule.apply_all(&written.directives).map_err(blame)?;
        regions = bounds::infer(&schedule.pipeline, arguments).map_err(blame)?;
    }
    let regions = isolate_outputs(&mut schedule, regions).map_err(blame)?;
    let automatic = |obstacle: &Diagnostic| match written {
        Some(it) if !(it.auto && it.directives.is_empty()) => replace_schedule(pipeline, arguments, target, obstacle),
        _ => Ok(None),
    };
    if *choice == ScheduleChoice::Naive {
        auto::naive(&mut schedule, &regions, target);
    } else if written.is_none_or(|written| written.auto) {
        let attempt = |ambition, workgroup_bytes| {
            let draft =
                Draft::new(schedule.clone(), &regions, &target.with_workgroup_bytes(workgroup_bytes), ambition)?;
            let (schedule, regions) = draft.complete()?;
            finish(place(schedule, regions, target)?, target, automatic)
        };
        let attempt = |ambition, workgroup_bytes| attempt(ambition, workgroup_bytes).map_err(blame);
        // The scheduler works from estimates, so a bold choice may turn out not to fit, or not to suit what is written.
        let expected = [DiagnosticKind::Limit, DiagnosticKind::Schedule];
        let bold = attempt(auto::Ambition::Fused, target.limits.workgroup_bytes);
        let modest =
            fallback::or_else(bold, &expected, || attempt(auto::Ambition::Fused, target.limits.workgroup_bytes / 8));
        return fallback::or_else(modest, &expected, || attempt(auto::Ambition::Plain, 0));
    }
    place(schedule, regions, target).and_then(|placed| finish(placed, target, automatic)).map_err(blame)
}

/// The automatic schedule's plan with a warning, if it avoids the `obstacle` that a written one met.
fn replace_schedule(
    pipeline: &Pipeline,
    arguments: &Arguments,
    target: &Target,
    obstacle: &Diagnostic,
) -> Result<Option<Compiled>, Diagnostic> {
    match compile(pipeline, arguments, &Options { target: *target, schedule: ScheduleChoice::Auto }) {
        // It was too large to be lowered, so nothing shows that it does better.
        Ok(compiled) if compiled.plan.kernels.is_empty() => Ok(None),
        Ok(mut compiled) if lower::portability_problem(&compiled.plan, &compiled.metadata, target).is_none() => {
            let warning =
                Diagnostic::schedule(obstacle.span, "the automatic schedule is used in place of the written one")
                    .into_warning();
            compiled.warnings.push(warning.hint(format!("as written, {}", obstacle.message)));
            Ok(Some(compiled))
        }
        Err(error) if error.is_bug() => Err(error),
        _ => Ok(None),
    }
}

fn blame_schedule(error: Diagnostic) -> Diagnostic {
    match error.kind {
        DiagnosticKind::Limit | DiagnosticKind::Internal => error,
        _ => error.with_kind(DiagnosticKind::Schedule),
    }
}

/// What the automatic scheduler could make of a pipeline, whatever schedule it has.
pub fn variants(pipeline: &Pipeline, arguments: &Arguments, target: &Target) -> Result<Variants, Diagnostic> {
    let (pipeline, regions) = normalize(pipeline, arguments)?;
    let mut schedule = Schedule::new(&pipeline, arguments);
    let regions = isolate_outputs(&mut schedule, regions)?;
    Draft::new(schedule, &regions, target, auto::Ambition::Fused).map(Variants)
}

/// The faults of a written schedule that show without sizes.
pub fn check(pipeline: &Pipeline) -> Vec<Diagnostic> {
    let Some(written) = &pipeline.schedule else { return Vec::new() };
    let placed = || {
        let arguments = stand_in_arguments(pipeline)?;
        let mut schedule = Schedule::new(&normalize_leniently(pipeline, &arguments), &arguments);
        schedule.apply_all(&written.directives)?;
        // Whether the inputs suffice depends on the real sizes, as do the scheduler's choices.
        let regions = bounds::infer(&schedule.pipeline, &arguments).ok().filter(|_| !written.auto);
        let Some(regions) = regions else { return Ok(Vec::new()) };
        let regions = isolate_outputs(&mut schedule, regions)?;
        place(schedule, regions, &Target::DESKTOP).map(|placed| placed.warnings)
    };
    placed().unwrap_or_else(|error| vec![blame_schedule(error)])
}

pub(crate) fn stand_in_arguments(pipeline: &Pipeline) -> Result<Arguments, Diagnostic> {
    let params = pipeline.params.iter().map(|param| param.default).collect();
    let arguments = Arguments { sizes: vec![STAND_IN_SIZE; pipeline.sizes.len()], params };
    tintype_ir::arguments::check_static_exprs(pipeline, &arguments).map(|()| arguments)
}

fn isolate_outputs(schedule: &mut Schedule, regions: Regions) -> Result<Regions, Diagnostic> {
    if schedule.isolate_outputs(&regions)? {
        bounds::infer(&schedule.pipeline, &schedule.arguments)
    } else {
        Ok(regions)
    }
}

/// `instead` may give another plan, if a kernel of this one meets an [obstacle](lower::portability_problem).
fn finish(
    placed: PlacedSchedule,
    target: &Target,
    instead: impl FnOnce(&Diagnostic) -> Result<Option<Compiled>, Diagnostic>,
) -> Result<Compiled, Diagnostic> {
    placed.check_bounds()?;
    let (plan, metadata) =
        if partition::only_places(&placed, target) { Default::default() } else { lower(&placed, target)? };
    let mut warnings = placed.warnings.clone();
    if let Some(obstacle) = lower::portability_problem(&plan, &metadata, target) {
        match instead(&obstacle)? {
            Some(other) => return Ok(other),
            None if obstacle.severity == Severity::Error => return Err(obstacle),
            None => warnings.push(obstacle),
        }
    }
    Ok(Compiled { plan: tintype_plan::harden(plan, target)?, warnings, placed: Arc::new(placed), metadata })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pyramid whose indices divide, which is where inlining multiplies fastest.
    const PYRAMID: &str = "
        input img: f32[W, H]
        level[0] = repeat_edge(img)
        repeat j in 1..=8 { level[j](x, y) = sum(level[j - 1](2 * x + a, 2 * y + b) for a in -1..=1, b in -1..=1) }
        back[8] = level[8]
        repeat j in rev(0..8) {
            back[j](x, y) = level[j](x, y) + sum(back[j + 1]((x + a) / 2, (y + b) / 2) for a in 0..2, b in 0..2)
        }
        result = back[0]
        output result[W, H]";

    #[test]
    fn either_ambition_keeps_kernels_small() {
        let pipeline = tintype_syntax::parse(PYRAMID).pipeline.unwrap();
        for (ambition, size) in
            [auto::Ambition::Fused, auto::Ambition::Plain].into_iter().flat_map(|each| [(each, 37), (each, 1500)])
        {
            let mut schedule = Schedule::new(&pipeline, &Arguments { sizes: vec![size; 2], params: vec![] });
            schedule.set_level(pipeline.outputs[0].func, crate::schedule::LoopLevel::Root);
            let regions = bounds::infer(&pipeline, &schedule.arguments).unwrap();
            let (schedule, regions) =
                Draft::new(schedule, &regions, &Target::WEBGPU, ambition).unwrap().complete().unwrap();
            let plan =
                finish(place(schedule, regions, &Target::WEBGPU).unwrap(), &Target::WEBGPU, |_| Ok(None)).unwrap().plan;
            let largest = plan.kernels.iter().map(|kernel| kernel.values.len()).max().unwrap();
            assert!(largest < 30_000, "{ambition:?} at {size}: {largest} values");
        }
    }
}
