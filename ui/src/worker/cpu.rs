//! Runs on the CPU back end. A worker keeps its plans and its last inputs, so that a slider's move sends only params.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use serde::{Deserialize, Serialize};
use tintype_runtime::compiler::ir::Arguments;
use tintype_runtime::compiler::plan::Verified;
use tintype_runtime::{Array, Binding, Call, CpuRunner, Diagnostic, Error, Outcome, Pipeline, Prints};

use super::bands::Band;
use super::subject::{Probe, Subject, parse};
use super::{Host, Question};

/// Enough for the outputs and a probe, each whole and as a band.
const MAX_PIPELINES: usize = 4;

#[derive(Default)]
struct Kept {
    runner: CpuRunner,
    /// A runner knows a pipeline by its identity, so a probe or a band is made only once.
    pipelines: Vec<(Binding, Option<Probe>, Band, Pipeline)>,
    inputs: Vec<(u64, Arc<Array>)>,
}

/// The answer is `None` if the worker lacks an input that wasn't sent.
#[derive(Serialize, Deserialize)]
pub struct Evaluate {
    pub subject: Subject,
    pub band: Band,
    /// The others have defaults.
    pub inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
pub struct Input {
    pub name: String,
    /// Identifies the data.
    pub id: u64,
    /// `None` if the worker should have it already.
    pub data: Option<Arc<Array>>,
}

#[derive(Serialize, Deserialize)]
pub struct Evaluation {
    pub outputs: Vec<Array>,
    pub prints: Prints,
}

impl Question for Evaluate {
    type Answer = Option<Evaluation>;

    fn answer(self, host: &dyn Host) -> Result<Option<Evaluation>, Error> {
        with_kept(|kept| {
            let find = |input: &Input| {
                let known = || kept.inputs.iter().find(|(id, _)| *id == input.id).map(|(_, data)| data.clone());
                Some((input.id, input.data.clone().or_else(known)?))
            };
            let Some(inputs) = self.inputs.iter().map(find).collect() else { return Ok(None) };
            kept.inputs = inputs;
            let (pipeline, is_cancelled) = (kept.pipeline(&self.subject, self.band)?, || host.is_cancelled());
            let inputs = self.inputs.iter().zip(&kept.inputs).map(|(input, (_, data))| (&*input.name, &**data));
            let call = call(&pipeline, &self.subject.arguments, inputs).stop_when(&is_cancelled);
            let Outcome { outputs, prints, .. } = block_on(kept.runner.run(&pipeline, &call))?;
            Ok(Some(Evaluation { outputs, prints }))
        })
    }
}

/// Compiles what [`Evaluate`] will run for the whole of `subject`, and gives `inspect` the plan and its warnings.
pub(super) fn compile<T>(subject: &Subject, inspect: impl FnOnce(&Verified, Vec<Diagnostic>) -> T) -> Result<T, Error> {
    with_kept(|kept| {
        let pipeline = kept.pipeline(subject, Band::WHOLE)?;
        let on_host = vec![false; pipeline.inputs().len() + pipeline.outputs().len()];
        let binding = Binding::from_parts(&pipeline, subject.arguments.clone(), on_host)?;
        let (plan, warnings) = kept.runner.compile(&binding)?;
        Ok(inspect(plan, warnings))
    })
}

/// A question has it to itself. Another that comes meanwhile starts afresh, and doesn't wait.
fn with_kept<T>(work: impl FnOnce(&mut Kept) -> T) -> T {
    let mut kept = replace_kept(None).unwrap_or_default();
    let result = work(&mut kept);
    replace_kept(Some(kept));
    result
}

#[cfg(not(target_family = "wasm"))]
fn replace_kept(new: Option<Kept>) -> Option<Kept> {
    static KEPT: std::sync::Mutex<Option<Kept>> = std::sync::Mutex::new(None);
    std::mem::replace(&mut KEPT.lock().unwrap_or_else(std::sync::PoisonError::into_inner), new)
}

/// There a runner isn't `Send`, and a worker has one thread.
#[cfg(target_family = "wasm")]
fn replace_kept(new: Option<Kept>) -> Option<Kept> {
    thread_local!(static KEPT: std::cell::Cell<Option<Kept>> = const { std::cell::Cell::new(None) });
    KEPT.replace(new)
}

impl Kept {
    fn pipeline(&mut self, subject: &Subject, band: Band) -> Result<Pipeline, Error> {
        let parsed = parse(&subject.source)?;
        if subject.probe.is_none() && band == Band::WHOLE {
            return Ok(parsed);
        }
        let original = Binding::from_parts(&parsed, subject.arguments.clone(), subject.is_resident.clone())?;
        self.pipelines.retain(|(binding, ..)| binding.shares_plan_with(&original));
        if let Some((.., known)) = self.pipelines.iter().find(|it| (it.1, it.2) == (subject.probe, band)) {
            return Ok(known.clone());
        }
        let whole = subject.bind()?;
        let pipeline = if band == Band::WHOLE { whole.pipeline().clone() } else { band.pipeline(&whole)? };
        self.pipelines.truncate(MAX_PIPELINES - 1);
        self.pipelines.insert(0, (original, subject.probe, band, pipeline.clone()));
        Ok(pipeline)
    }
}

pub(super) fn call<'a>(
    pipeline: &Pipeline,
    arguments: &Arguments,
    inputs: impl Iterator<Item = (&'a str, &'a Array)>,
) -> Call<'a> {
    let call = inputs.fold(Call::new(), |call, (name, array)| call.input(name, array));
    let params = pipeline.params().iter().zip(&arguments.params).filter(|&(param, &value)| value != param.default);
    params.fold(call, |call, (param, &value)| call.param(&param.name, value.into()))
}

pub(super) fn block_on<T>(work: impl Future<Output = T>) -> T {
    let Poll::Ready(result) = pin!(work).poll(&mut Context::from_waker(Waker::noop())) else {
        unreachable!("work on the CPU waits for no device")
    };
    result
}
