//! A benchmark on the CPU back end, whose runs write into the same arrays.

use std::time::Duration;

use tintype_compiler::capacity::Fit;
use tintype_device::cpu::{Control, HostProgram};

use super::batches::{self, SAMPLES, median};
use super::{Bench, KernelTime, RUNS_ON_CPU, Report, compiling};
use crate::outcome::check_messages;
use crate::runner::host_arrays::zeros;
use crate::{Array, Error, random};

/// The kernels of a run that takes longer are timed once.
const SLOW_RUN: Duration = Duration::from_millis(100);

impl<C: Fn() -> Duration> Bench<'_, C> {
    pub(super) async fn on_cpu(&self) -> Result<Report, Error> {
        let (device, binding, start) = (self.device, self.bound.binding.without_buffers(), (self.clock)());
        device.schedule_limits.map(|limits| binding.check_schedule(limits)).transpose()?;
        let (compiled, Fit { params, shape }) = compiling::plan(&binding, device.limits())?;
        let (warnings, planned) = (compiled.warnings, (self.clock)());
        let mut program = HostProgram::new(compiled.plan, &device.workers, Some(device.kernel_cache()))?;
        let (driver, compile) = ((self.clock)() - planned, (self.clock)() - start);
        program.set_shape(shape);

        let inputs = random::fill_inputs(&self.bound).await?;
        let inputs = Vec::from_iter(inputs.iter().map(|array| array.bytes()));
        let mut outputs = program.output_layouts().iter().map(zeros).collect::<Result<Vec<_>, _>>()?;
        let mut outputs = Vec::from_iter(outputs.iter_mut().map(Array::bytes_mut));
        let set_bytes = inputs.iter().map(|it| it.len() as u64).chain(outputs.iter().map(|it| it.len() as u64)).sum();
        let messages = {
            let progress = |done, total| self.report(&warnings, done, total * RUNS_ON_CPU);
            program.run(&inputs, &mut outputs, &params, Control { progress: Some(&progress), ..self.call.control() })?
        };
        check_messages(messages, &warnings)?;
        (self.wait)();

        let (batches_start, operations, mut batches) = ((self.clock)(), program.operations(), 0.0);
        let batch = async |runs| {
            batches += 1.0;
            self.report(&warnings, operations * batches, operations * RUNS_ON_CPU);
            (0..runs).try_for_each(|_| program.run(&inputs, &mut outputs, &params, self.call.control()).map(drop))
        };
        let timing = batches::time(self.clock, batch).await?;
        let (mut trace, mut profiles) = (self.trace(start, compile, batches_start), Vec::new());
        for _ in 0..if timing.median < SLOW_RUN { SAMPLES } else { 1 } {
            let started = (self.clock)();
            let profile = program.profile(&inputs, &mut outputs, &params, self.call.control(), self.clock)?;
            trace.add_kernels(program.plan(), started, &profile.dispatches);
            profiles.push(profile.kernels);
        }
        let kernels = program.plan().kernels.iter().enumerate().map(|(index, kernel)| KernelTime {
            name: kernel.name.clone(),
            time: median(profiles.iter().map(|times| times[index]).collect()),
        });
        Ok(Report { timing, compile, driver, kernels: kernels.collect(), sets: 1, set_bytes, warnings, trace })
    }
}
