//! Takes a sequence's steps, and times them if there is a clock.

use std::time::Duration;

use super::{CallStep, HostStep, Step, Work};
use crate::buffer::Access;
use crate::gpu::time_kernels;
use crate::{Context, Device, Diagnostic, Error, EventKind, Outcome, Trace};

pub(super) struct Performer<'a, C> {
    device: &'a Device,
    context: &'a Context,
    clock: Option<C>,
    pub trace: Trace,
}

impl<'a, C: Fn() -> Duration> Performer<'a, C> {
    pub fn new(device: &'a Device, context: &'a Context, clock: Option<C>) -> Self {
        Self { device, context, clock, trace: Trace::default() }
    }

    pub async fn perform(&mut self, steps: &mut [Step<'_>]) -> Result<Vec<Outcome>, Error> {
        let mut outcomes = Vec::new();
        for (number, Step { name, work }) in (1..).zip(steps) {
            let name = name.as_deref();
            let mention = || name.map_or_else(|| format!("step {number}"), |name| format!("the step `{name}`"));
            let locate = |mut error: Error| {
                error.diagnostics.iter_mut().for_each(|fault| fault.hints.push(format!("this is in {}", mention())));
                error
            };
            match work {
                Work::Call(step) => {
                    let result = self.call(name, step).await.map_err(locate);
                    outcomes.push(step.pipeline.deliver(step.call.context_or(self.context), result)?);
                }
                Work::Host(step) => self.host(name, step).await.map_err(|cause| {
                    let message = format!("{} failed on the host: {}", mention(), cause.message);
                    self.context.fail(Diagnostic { message, ..cause })
                })?,
            }
        }
        Ok(outcomes)
    }

    async fn call(&mut self, name: Option<&str>, step: &mut CallStep<'_>) -> Result<Outcome, Error> {
        let timed_gpu = self.device.gpu.as_ref().filter(|_| self.clock.is_some());
        if let Some(gpu) = timed_gpu {
            // The run would make these copies itself, but unseen.
            let bound = step.call.bind(step.pipeline.ir())?;
            for buffer in bound.input_buffers().iter().flatten() {
                if buffer.dirty().host {
                    let start = self.now();
                    buffer.on_device(gpu, Access::Read).await?;
                    gpu.submit("take in a buffer", |_| {}).await?;
                    gpu.finish().await?;
                    self.note(EventKind::CopyToDevice, buffer.name().as_deref(), start);
                }
            }
        }
        let start = self.now();
        let outcome = step.runner.run_unhandled(&step.pipeline, &step.call).await?;
        let Some((gpu, job)) = timed_gpu.zip(step.runner.job()) else {
            self.note(EventKind::Call, name, start);
            return Ok(outcome);
        };
        gpu.finish().await?;
        self.note(EventKind::Call, name, start);
        let submitted = self.now();
        let timed = time_kernels(gpu, &job.program, &[job.set()]).await?;
        self.trace.add_kernels(job.program.plan(), submitted, &timed);
        Ok(outcome)
    }

    async fn host(&mut self, name: Option<&str>, step: &mut HostStep<'_>) -> Result<(), Diagnostic> {
        let mut inputs = Vec::new();
        for buffer in &step.reads {
            let (start, is_stale) = (self.now(), buffer.dirty().device);
            inputs.push(buffer.on_host().await?);
            if is_stale {
                self.note(EventKind::CopyToHost, buffer.name().as_deref(), start);
            }
        }
        let start = self.now();
        let outputs = step.writes.iter().map(|buffer| buffer.check().and_then(|()| buffer.zeros()));
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
        (step.run)(&inputs, &mut outputs).map_err(|error| Diagnostic::error(None, error.to_string()))?;
        step.writes.iter().zip(outputs).try_for_each(|(buffer, output)| buffer.replace(output))?;
        self.note(EventKind::HostStep, name, start);
        Ok(())
    }

    fn now(&self) -> Duration {
        self.clock.as_ref().map_or(Duration::ZERO, |clock| clock())
    }

    /// Adds an event that ends now.
    fn note(&mut self, kind: EventKind, name: Option<&str>, start: Duration) {
        if self.clock.is_some() {
            self.trace.add(kind, name.map(String::from), start..self.now());
        }
    }
}
