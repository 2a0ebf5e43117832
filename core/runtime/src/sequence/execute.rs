//! Runs a sequence's steps, and times them if there is a clock.

use std::time::Duration;

use tintype_device::timing::time_dispatches;

use super::{CallStep, HostStep, Step, StepKind};
use crate::{Context, Device, Diagnostic, Error, EventKind, Outcome, Trace};

pub(super) struct Execution<'a, C> {
    device: &'a Device,
    context: &'a Context,
    clock: Option<C>,
    pub trace: Trace,
}

impl<'a, C: Fn() -> Duration> Execution<'a, C> {
    pub fn new(device: &'a Device, context: &'a Context, clock: Option<C>) -> Self {
        Self { device, context, clock, trace: Trace::default() }
    }

    pub async fn run(&mut self, steps: &mut [Step<'_>]) -> Result<Vec<Outcome>, Error> {
        let mut outcomes = Vec::new();
        for (number, Step { name, kind }) in (1..).zip(steps) {
            let name = name.as_deref();
            let description = || name.map_or_else(|| format!("step {number}"), |name| format!("the step `{name}`"));
            let locate = |mut error: Error| {
                error
                    .diagnostics
                    .iter_mut()
                    .for_each(|diagnostic| diagnostic.hints.push(format!("this is in {}", description())));
                error
            };
            match kind {
                StepKind::Call(step) => {
                    let result = self.call(name, step).await.map_err(locate);
                    outcomes.push(step.pipeline.deliver(step.call.context_or(self.context), result)?);
                }
                StepKind::Host(step) => self.host(name, step).await.map_err(|cause| {
                    let message = format!("{} failed on the host: {}", description(), cause.message);
                    self.context.report(Diagnostic { message, ..cause })
                })?,
            }
        }
        Ok(outcomes)
    }

    async fn call(&mut self, name: Option<&str>, step: &mut CallStep<'_>) -> Result<Outcome, Error> {
        let timed_executor = self.device.executor.as_ref().filter(|_| self.clock.is_some());
        if let Some(executor) = timed_executor {
            // The run would make these copies itself, but without an event for each.
            let bound = step.call.bind(&step.pipeline)?;
            for buffer in bound.ports.input_buffers().iter().flatten() {
                if buffer.dirty().host {
                    let start = self.now();
                    buffer.0.flush_to_device(executor).await?;
                    executor.finish().await?;
                    self.add_event(EventKind::CopyToDevice, buffer.name().as_deref(), start);
                }
            }
        }
        let start = self.now();
        let outcome = step.runner.run_without_handlers(&step.pipeline, &step.call, &mut []).await?;
        let Some((executor, launcher)) = timed_executor.zip(step.runner.launcher()) else {
            self.add_event(EventKind::Call, name, start);
            let submitted = self.now();
            if let Some(clock) = &self.clock
                && let Some((plan, profile)) = step.runner.profile_on_cpu(&step.pipeline, &step.call, clock).await?
            {
                self.trace.add_kernels(&plan, submitted, &profile.dispatches);
            }
            return Ok(outcome);
        };
        executor.finish().await?;
        self.add_event(EventKind::Call, name, start);
        let submitted = self.now();
        let times = time_dispatches(executor, launcher.program(), &[launcher.current_set()]).await?;
        self.trace.add_kernels(launcher.program().plan(), submitted, &times);
        Ok(outcome)
    }

    async fn host(&mut self, name: Option<&str>, step: &mut HostStep<'_>) -> Result<(), Diagnostic> {
        let mut inputs = Vec::new();
        for buffer in &step.reads {
            let (start, is_stale) = (self.now(), buffer.dirty().device);
            inputs.push(buffer.0.on_host().await?);
            if is_stale {
                self.add_event(EventKind::CopyToHost, buffer.name().as_deref(), start);
            }
        }
        let start = self.now();
        let outputs = step.writes.iter().map(|buffer| buffer.0.check().and_then(|()| buffer.0.zeros()));
        let mut outputs = outputs.collect::<Result<Vec<_>, _>>()?;
        let inputs: Vec<_> = inputs.iter().map(AsRef::as_ref).collect();
        (step.run)(&inputs, &mut outputs).map_err(|error| Diagnostic::host_step(None, error.to_string()))?;
        step.writes.iter().zip(outputs).try_for_each(|(buffer, output)| buffer.0.write(output))?;
        self.add_event(EventKind::HostStep, name, start);
        Ok(())
    }

    fn now(&self) -> Duration {
        self.clock.as_ref().map_or(Duration::ZERO, |clock| clock())
    }

    /// Adds an event that ends now.
    fn add_event(&mut self, kind: EventKind, name: Option<&str>, start: Duration) {
        if self.clock.is_some() {
            self.trace.add(kind, name.map(String::from), start..self.now());
        }
    }
}
