//! Runs a case on each evaluator and compares them.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};

use serde::{Deserialize, Serialize};
use tintype_cpu::{interpret, reference};
use tintype_plan::{Plan, Verified};
use tintype_runtime::Limits;
use tintype_runtime::{
    Array, Backend, Device, DeviceOptions, Diagnostic, DiagnosticKind, Error, LimitsChoice, LoadedPlan, Outcome,
    Planned, ScheduleChoice, Span,
};

use super::instance::Instance;
use super::{capacity, partition};

/// How far a float may be from the reference's, as a share of the larger of 1 and the output's largest finite value.
/// Vulkan allows `sin` and `cos` an error of 2^-11.
const FLOAT_TOLERANCE: f64 = 2e-3;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Agreed(Coverage),
    /// The compiler refused the written schedule, with this message.
    Refused(String),
    Failed(Failure),
}

/// What a case put to the test, or many together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// Cases that also ran in tiles.
    pub tiled: usize,
    /// Cases that also ran with kernels for a capacity.
    pub in_capacity: usize,
    pub kernels: usize,
    /// Kernels in which the verifier had to clamp something.
    pub clamped: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// What went wrong, with no names or numbers in it: shrinking keeps it the same.
    pub kind: String,
    pub detail: String,
}

impl Coverage {
    fn count(&mut self, plan: &Plan) {
        self.tiled += usize::from(plan.is_partitioned);
        self.kernels += plan.kernels.len();
        self.clamped += plan.kernels.iter().filter(|kernel| !kernel.repairs.clamps.is_empty()).count();
    }
}

impl Failure {
    fn from_error(evaluator: &str, error: impl Into<Error>) -> Self {
        let detail = error.into().to_string();
        Self { kind: format!("{evaluator}: {}", pattern(&detail)), detail }
    }
}

/// What a run gave. There are no outputs if a `require` failed.
struct Observed {
    outputs: Option<Vec<Array>>,
    prints: BTreeSet<String>,
}

impl From<tintype_cpu::Outcome> for Observed {
    fn from(tintype_cpu::Outcome { outputs, messages }: tintype_cpu::Outcome) -> Self {
        Self { outputs: messages.failure.is_none().then_some(outputs), prints: messages.prints.into_iter().collect() }
    }
}

/// Compares the reference with the plan interpreter, with the CPU back end and, if it has one, with a device.
#[derive(Default)]
pub struct Tester {
    devices: Vec<(LimitsChoice, Device)>,
}

impl Tester {
    pub fn on(backend: Backend) -> Result<Self, Error> {
        let open = |limits| {
            let options = DeviceOptions { backend, limits, ..DeviceOptions::default() };
            Ok((limits, pollster::block_on(Device::open(options))?))
        };
        Ok(Self {
            devices: [LimitsChoice::Device, LimitsChoice::WebGpu]
                .into_iter()
                .map(open)
                .collect::<Result<_, Error>>()?,
        })
    }

    /// `text` is a pipeline with `#! run` and `#! flags` headers.
    pub fn verdict(&self, text: &str) -> Verdict {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.check(text))).unwrap_or_else(|payload| {
            let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let detail = message.unwrap_or_default().to_owned();
            Err(Failure { kind: format!("panic: {}", pattern(&detail)), detail })
        });
        outcome.unwrap_or_else(Verdict::Failed)
    }

    fn check(&self, text: &str) -> Result<Verdict, Failure> {
        let instance = Instance::prepare(text).map_err(|error| Failure::from_error("front end", error))?;
        let (pipeline, arguments, inputs) = (&instance.pipeline, &instance.arguments, instance.inputs());
        let expected = reference::run(pipeline.ir(), arguments, &inputs);
        let expected = Observed::from(expected.map_err(|error| Failure::from_error("reference", error))?);

        let limits = instance.target;
        let planned = match plan(&instance, instance.schedule, limits) {
            Ok(planned) => planned,
            Err(error) => return refusal(&instance, limits, error),
        };
        let mut coverage = Coverage::default();
        let mut interpret = |evaluator, plan: &Verified| {
            coverage.count(plan);
            let run = interpret::run(plan, &arguments.params, &inputs)
                .map_err(|error| Failure::from_error(evaluator, Diagnostic::from(error)))?;
            compare(evaluator, &expected, &run.outcome.into())
        };
        interpret("interpreter", planned.ir())?;
        if pipeline.ir().schedule.as_ref().is_none_or(|written| written.auto) {
            // A device that one thread fills makes the scheduler choose at these sizes as it would for a large image.
            let narrow = plan(&instance, instance.schedule, limits.with_saturating_threads(1));
            interpret("interpreter", narrow.map_err(|error| Failure::from_error("compiler", error))?.ir())?;
        }
        if let Some(plan) =
            partition::plan(&instance, planned.ir()).map_err(|error| Failure::from_error("tiling", error))?
        {
            interpret("tiles", &plan)?;
        }
        if let Some((plan, fit)) = capacity::plan(&instance).map_err(|error| Failure::from_error("capacity", error))? {
            let run = interpret::run_within(&plan.compiled.plan, &fit.shape, &fit.params, &inputs);
            let observed =
                Observed::from(run.map_err(|it| Failure::from_error("capacity", Diagnostic::from(it)))?.outcome);
            // A `require` may fail in the padding, and a runner then turns to exact kernels.
            if observed.outputs.is_some() {
                compare("capacity", &expected, &observed)?;
                coverage.in_capacity += 1;
            }
        }

        check_on_cpu(&instance, &expected, text.len())?;

        let has_tensor_cores = |limits: Limits| limits.capabilities.tensor_cores.is_some();
        let suits = |(_, device): &(_, Device)| has_tensor_cores(device.limits());
        if has_tensor_cores(limits) && !self.devices.iter().any(suits) {
            let language = if limits == Limits::H100_CUDA {
                tintype_runtime::Target::Cuda
            } else {
                tintype_runtime::Target::Spirv
            };
            planned.source(language).map_err(|error| Failure::from_error("code generator", error))?;
            return Ok(Verdict::Agreed(coverage));
        }
        let Some((_, device)) = self.devices.iter().find(|(limits, _)| *limits == instance.limits) else {
            let has_f64 = pipeline.ir().first_f64().is_some();
            let language = if has_f64 { tintype_runtime::Target::Spirv } else { tintype_runtime::Target::Wgsl };
            planned.source(language).map_err(|error| Failure::from_error("code generator", error))?;
            return Ok(Verdict::Agreed(coverage));
        };
        // Compiling is most of a case's time on a device, so each runs one way only.
        let call = if text.len().is_multiple_of(4) { capacity::call(&instance) } else { instance.call() };
        let (outputs, prints) = match pollster::block_on(device.run(pipeline, &call)) {
            Ok(outcome) => {
                reject_bugs(&outcome.warnings).map_err(|bug| Failure::from_error("compiler", bug))?;
                (Some(outcome.outputs), outcome.prints)
            }
            Err(error) if error.kind() == DiagnosticKind::Requirement => (None, error.prints),
            // The device's limits may be tighter than those that were planned for.
            Err(error) if plan(&instance, instance.schedule, device.limits()).err().as_ref() == Some(&error) => {
                return refusal(&instance, device.limits(), error);
            }
            Err(error) => return Err(Failure::from_error("device", error)),
        };
        compare("device", &expected, &Observed { outputs, prints: prints.lines.into_iter().collect() })?;
        Ok(Verdict::Agreed(coverage))
    }
}

/// The CPU back end must take every schedule that a GPU does. Its plan is interpreted first, which tells a fault of
/// lowering from one of execution, and finds the races that cases this small never meet on its threads.
fn check_on_cpu(instance: &Instance, expected: &Observed, variant: usize) -> Result<(), Failure> {
    let (device, pipeline) = (Device::cpu(), &instance.pipeline);
    let observe = |evaluator: &str, result: Result<Outcome, Error>| {
        let (outputs, prints) = match result {
            Ok(outcome) => {
                reject_bugs(&outcome.warnings).map_err(|bug| Failure::from_error(evaluator, bug))?;
                (Some(outcome.outputs), outcome.prints)
            }
            Err(error) if error.kind() == DiagnosticKind::Requirement => (None, error.prints),
            Err(error) => return Err(Failure::from_error(evaluator, error)),
        };
        compare(evaluator, expected, &Observed { outputs, prints: prints.lines.into_iter().collect() })
    };
    let planned = plan(instance, instance.schedule, Limits::CPU);
    let planned = planned.map_err(|error| Failure::from_error("compiler for the cpu", error))?;
    let interpreted = interpret::run(planned.ir(), &instance.arguments.params, &instance.inputs());
    let interpreted = interpreted.map_err(|it| Failure::from_error("interpreter for the cpu", Diagnostic::from(it)))?;
    compare("interpreter for the cpu", expected, &interpreted.outcome.into())?;

    let run = |plan: &Verified| pollster::block_on(LoadedPlan::new(&device, &plan.save())?.run(&instance.call()));
    observe("cpu", run(planned.ir()))?;
    match variant % 4 {
        0 => observe("cpu in a capacity", pollster::block_on(device.run(pipeline, &capacity::call(instance)))),
        1 => {
            let tiled =
                partition::plan(instance, planned.ir()).map_err(|it| Failure::from_error("tiling for the cpu", it))?;
            tiled.iter().try_for_each(|plan| observe("cpu in tiles", run(plan)))
        }
        _ => Ok(()),
    }
}

fn plan(instance: &Instance, schedule: ScheduleChoice, limits: Limits) -> Result<Planned, Error> {
    let planned = instance.pipeline.plan(&instance.call().schedule(schedule), limits)?;
    reject_bugs(planned.warnings())?;
    Ok(planned)
}

/// A bug that the compiler has worked around is still a failure.
pub fn reject_bugs(warnings: &[Diagnostic]) -> Result<(), Diagnostic> {
    warnings
        .iter()
        .find(|warning| warning.is_bug())
        .map_or(Ok(()), |bug| Err(Diagnostic::new(bug.kind, None, &bug.message)))
}

/// A refusal is fair only if written directives are to blame. Either they are illegal, and the error points to them, or
/// they pass a limit that the automatic schedule keeps within.
fn refusal(instance: &Instance, limits: Limits, error: Error) -> Result<Verdict, Failure> {
    let written = instance.pipeline.ir().schedule.as_ref().filter(|_| instance.schedule == ScheduleChoice::File);
    let is_in_schedule = |span: Span| written.is_some() && span.range().start >= instance.schedule_start;
    let is_fair = match error.kind() {
        DiagnosticKind::Schedule => error.diagnostics[0].span.is_some_and(is_in_schedule),
        DiagnosticKind::Limit => written.is_some_and(|written| !written.directives.is_empty() || !written.auto),
        _ => false,
    };
    if !is_fair {
        return Err(Failure::from_error("compiler", error));
    }
    plan(instance, ScheduleChoice::Auto, limits).map_err(|error| Failure::from_error("compiler", error))?;
    Ok(Verdict::Refused(error.to_string()))
}

fn compare(evaluator: &str, expected: &Observed, actual: &Observed) -> Result<(), Failure> {
    let fail = |what: &str, detail: String| Err(Failure { kind: format!("{evaluator}: {what}"), detail });
    let (expected_outputs, outputs) = match (&expected.outputs, &actual.outputs) {
        (Some(expected), Some(actual)) => (expected, actual),
        (None, None) => return Ok(()),
        (Some(_), None) => return fail("a requirement failed", "it holds on the reference".into()),
        (None, Some(_)) => return fail("no requirement failed", "one fails on the reference".into()),
    };
    if let Some(line) = expected.prints.symmetric_difference(&actual.prints).next() {
        let fault = if actual.prints.contains(line) { "stray" } else { "missing" };
        return fail("the prints differ", format!("the line `{line}` is {fault}"));
    }
    for (index, expected) in expected_outputs.iter().enumerate() {
        if let Some(difference) =
            outputs.get(index).map_or(Some("it is missing".into()), |each| difference(expected, each))
        {
            return fail("an output differs", format!("output {index}: {difference}"));
        }
    }
    Ok(())
}

fn difference(expected: &Array, actual: &Array) -> Option<String> {
    if (expected.ty(), expected.extents()) != (actual.ty(), actual.extents()) {
        return Some(format!("it is {}{:?}", actual.ty(), actual.extents()));
    }
    let magnitudes = (0..expected.len()).map(|index| expected.get(index).to_f64().abs());
    let tolerance = FLOAT_TOLERANCE * magnitudes.filter(|magnitude| magnitude.is_finite()).fold(1.0, f64::max);
    let agrees = |index: usize| {
        let (wanted, got) = (expected.get(index), actual.get(index));
        let (a, b) = (wanted.to_f64(), got.to_f64());
        wanted == got || (expected.ty().is_float() && ((a - b).abs() <= tolerance || (a.is_nan() && b.is_nan())))
    };
    let mut wrong = (0..expected.len()).filter(|&index| !agrees(index));
    let first = wrong.next()?;
    let (count, extents) = (1 + wrong.count(), expected.extents());
    let (got, wanted) = (actual.get(first), expected.get(first));
    Some(format!("{count} of {extents:?} are wrong; element {first} is {got}, and {wanted} on the reference"))
}

/// The first line of a message, with each quoted name and each number replaced by `_`.
pub fn pattern(message: &str) -> String {
    let pieces = message.lines().next().unwrap_or_default().split('`').enumerate();
    let unquoted: String = pieces.map(|(index, piece)| if index % 2 == 0 { piece } else { "_" }).collect();
    let words = unquoted
        .split(' ')
        .map(|word| if word.contains(|each: char| each.is_ascii_digit() || each == '×') { "_" } else { word });
    let mut words: Vec<&str> = words.collect();
    words.dedup();
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn instance(schedule: &str) -> Instance {
        Instance::prepare(&format!("f(x) = x\noutput f[5000]\n{schedule}")).unwrap()
    }

    #[test]
    fn only_a_fault_of_the_written_directives_is_a_fair_refusal() {
        let is_fair = |instance: &Instance, error: Error| refusal(instance, Limits::WEBGPU, error).is_ok();
        for (directive, kind) in [("unroll(y)", DiagnosticKind::Schedule), ("gpu_threads(x)", DiagnosticKind::Limit)] {
            let written = instance(&format!("schedule {{ f.{directive} }}"));
            let error = plan(&written, ScheduleChoice::File, Limits::WEBGPU).err().unwrap();
            assert_eq!(error.kind(), kind);
            for other in [DiagnosticKind::OutOfBounds, DiagnosticKind::Internal] {
                assert!(!is_fair(&written, error.diagnostics[0].clone().with_kind(other).into()));
            }
            assert!(!is_fair(&instance(""), error.clone()));
            assert!(is_fair(&written, error));
        }
    }
}
