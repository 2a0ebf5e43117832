//! Runs the best plan that is ready, on the device or in workers on the CPU.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::compiler::handoff::KernelRunner;
use tintype_runtime::{Buffer, Diagnostic, DiagnosticKind, Error, Pipeline, Prints};

use super::cpu;
use super::plans::{Need, Plans, ReadyPlan};
use super::request::MissingPlan;
use super::run::Run;
use crate::platform::Platform;

/// A run on the CPU stalls nothing and can be stopped, so it may take this many times as long before the user is asked.
const CPU_PATIENCE: u32 = 5;

/// Why a run gave no picture.
pub enum Failure {
    Error(Error),
    TooSlow(Duration),
    Missing(Box<MissingPlan>),
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

#[derive(Clone, Default)]
pub struct Messages {
    pub prints: Prints,
    pub warnings: Vec<Diagnostic>,
}

/// A plan, with the need that it was chosen for.
pub struct Choice {
    pub need: Need,
    pub plan: Arc<ReadyPlan>,
}

impl Choice {
    pub fn new(plans: &Plans, need: Need, time_limit: Duration) -> Result<Self, Failure> {
        let Some(outcome) = plans.best(&need) else { return Err(missing(need, false)) };
        match outcome.clone()? {
            plan if plan.estimate <= time_limit => Ok(Self { need, plan }),
            plan if plan.kernels.is_none() && plan.estimate / CPU_PATIENCE <= time_limit => Ok(Self { need, plan }),
            plan if plan.is_exact() => Err(Failure::TooSlow(plan.estimate)),
            _ => Err(missing(need, true)),
        }
    }

    /// Computes `outputs` from the run's inputs and params. `pipeline` is the run's, or its probe.
    ///
    /// It waits for the device, so that an animation never gets ahead of it.
    pub async fn run(
        &self,
        platform: &dyn Platform,
        runner: &mut KernelRunner,
        (run, pipeline): (&Run, &Pipeline),
        outputs: &[Buffer],
    ) -> Result<Messages, Failure> {
        let Some(kernels) = &self.plan.kernels else { return Ok(self.on_cpu(platform, run, outputs).await?) };
        let ports = pipeline.outputs().iter().zip(outputs);
        let call = ports.fold(run.call(), |call, (port, buffer)| call.output_buffer(&port.name, buffer));
        let warnings = self.plan.warnings.clone();
        match runner.run(kernels, pipeline, &call, &self.plan.further_params(&self.need.constants)).await {
            Ok(outcome) => Ok(run.device.finish().await.map(|()| Messages { prints: outcome.prints, warnings })?),
            // It may compute points that the exact plan doesn't, and its spans may be of an older text.
            Err(error) if error.kind() == DiagnosticKind::Requirement && !self.plan.is_exact() => {
                Err(missing(self.need.clone(), true))
            }
            Err(error) => Err(Error { diagnostics: [warnings, error.diagnostics].concat(), ..error }.into()),
        }
    }

    async fn on_cpu(&self, platform: &dyn Platform, run: &Run, outputs: &[Buffer]) -> Result<Messages, Error> {
        let mut work = run.workload().await?;
        work.subject.probe = self.need.subject.probe;
        let prints = cpu::run(platform, &work, self.plan.bands, outputs).await?;
        Ok(Messages { prints, warnings: self.plan.warnings.clone() })
    }
}

fn missing(need: Need, must_be_exact: bool) -> Failure {
    Failure::Missing(Box::new(MissingPlan { need, must_be_exact }))
}
