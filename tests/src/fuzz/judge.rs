//! Runs a case on each witness and compares them.

use std::collections::BTreeSet;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicUsize, Ordering};

use tintype_compiler::plan::Limits;
use tintype_compiler::{interpret, reference};
use tintype_runtime::{Array, Backend, Device, DeviceOptions, Error, LimitsChoice};

use super::tiles;
use super::trial::Trial;

/// How far a float may be from the reference's, as a share of the larger of 1 and the output's largest value.
/// Vulkan allows `sin` and `cos` an error of 2^-11.
const FLOAT_TOLERANCE: f64 = 2e-3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Agreed,
    /// The compiler refused the written schedule, with this message.
    Refused(String),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What went wrong, with no names or numbers in it: shrinking keeps it the same.
    pub kind: String,
    pub detail: String,
}

impl Failure {
    fn from_error(witness: &str, error: impl Into<Error>) -> Self {
        let detail = error.into().to_string();
        Self { kind: format!("{witness}: {}", pattern(&detail)), detail }
    }
}

/// What a run gave. There are no outputs if a `require` failed.
struct Testimony {
    outputs: Option<Vec<Array>>,
    prints: BTreeSet<String>,
}

impl From<reference::Outcome> for Testimony {
    fn from(reference::Outcome { outputs, messages }: reference::Outcome) -> Self {
        Self { outputs: messages.failure.is_none().then_some(outputs), prints: messages.prints.into_iter().collect() }
    }
}

/// Compares the reference with the plan interpreter and, if it has one, with a device.
#[derive(Default)]
pub struct Judge {
    devices: Vec<(LimitsChoice, Device)>,
    tiled_cases: AtomicUsize,
}

impl Judge {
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
            ..Self::default()
        })
    }

    /// How many cases have also been run in tiles.
    pub fn tiled_cases(&self) -> usize {
        self.tiled_cases.load(Ordering::Relaxed)
    }

    /// `text` is a pipeline with `#! run` and `#! flags` headers.
    pub fn verdict(&self, text: &str) -> Verdict {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| self.hear(text))).unwrap_or_else(|payload| {
            let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
            let detail = message.unwrap_or_default().to_owned();
            Err(Failure { kind: format!("panic: {}", pattern(&detail)), detail })
        });
        outcome.unwrap_or_else(Verdict::Failed)
    }

    fn hear(&self, text: &str) -> Result<Verdict, Failure> {
        let trial = Trial::prepare(text).map_err(|error| Failure::from_error("front end", error))?;
        let (pipeline, arguments, inputs) = (&trial.pipeline, &trial.arguments, trial.inputs());
        let expected = reference::run(pipeline.ir(), arguments, &inputs);
        let expected = Testimony::from(expected.map_err(|error| Failure::from_error("reference", error))?);

        let plan = match pipeline.plan(&trial.call(), trial.limits.without_device()) {
            Ok(plan) => plan,
            Err(error) if is_refusal(&trial, &error) => return Ok(Verdict::Refused(error.to_string())),
            Err(error) => return Err(Failure::from_error("compiler", error)),
        };
        // A device that one thread fills makes the scheduler choose at these sizes as it would for a large image.
        let narrow = Limits { saturating_threads: 1, ..trial.limits.without_device() };
        let is_automatic = pipeline.ir().schedule.as_ref().is_none_or(|written| written.auto);
        let tiled = is_automatic.then(|| pipeline.plan(&trial.call(), narrow)).transpose();
        let tiled = tiled.map_err(|error| Failure::from_error("compiler", error))?;
        for plan in std::iter::once(&plan).chain(&tiled) {
            let run = interpret::run(plan.ir(), arguments, &inputs);
            compare(
                "interpreter",
                &expected,
                &run.map_err(|error| Failure::from_error("interpreter", error))?.outcome.into(),
            )?;
        }

        if let Some(plan) = tiles::plan(&trial, plan.ir()).map_err(|error| Failure::from_error("tiling", error))? {
            self.tiled_cases.fetch_add(1, Ordering::Relaxed);
            let run = interpret::run(&plan, arguments, &inputs).map_err(|error| Failure::from_error("tiles", error))?;
            compare("tiles", &expected, &run.outcome.into())?;
        }

        let Some((_, device)) = self.devices.iter().find(|(limits, _)| *limits == trial.limits) else {
            plan.source(tintype_runtime::Target::Wgsl).map_err(|error| Failure::from_error("WGSL", error))?;
            return Ok(Verdict::Agreed);
        };
        let (outputs, prints) = match pollster::block_on(device.run(pipeline, &trial.call())) {
            Ok(outcome) => (Some(outcome.outputs), outcome.prints),
            Err(error) if error.to_string().starts_with("a requirement failed") => (None, error.prints),
            // The device's limits may be tighter than those that were planned for.
            Err(error) if is_refusal(&trial, &error) && pipeline.plan(&trial.call(), device.limits()).is_err() => {
                return Ok(Verdict::Refused(error.to_string()));
            }
            Err(error) => return Err(Failure::from_error("device", error)),
        };
        compare("device", &expected, &Testimony { outputs, prints: prints.lines.into_iter().collect() })?;
        Ok(Verdict::Agreed)
    }
}

/// Only a written schedule can be at fault in a pipeline that the reference has run.
fn is_refusal(trial: &Trial, error: &Error) -> bool {
    trial.pipeline.ir().schedule.is_some() && !error.to_string().contains("internal compiler error")
}

fn compare(witness: &str, expected: &Testimony, actual: &Testimony) -> Result<(), Failure> {
    let fail = |what: &str, detail: String| Err(Failure { kind: format!("{witness}: {what}"), detail });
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
    let largest = (0..expected.len()).map(|index| expected.get(index).to_f64().abs()).fold(1.0, f64::max);
    let tolerance = if expected.ty().is_float() { FLOAT_TOLERANCE * largest } else { 0.0 };
    let agrees = |index: usize| (expected.get(index).to_f64() - actual.get(index).to_f64()).abs() <= tolerance;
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
