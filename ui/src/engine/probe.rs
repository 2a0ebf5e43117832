//! Computes an intermediate Func, by a second pipeline whose only output is that Func over its region.

use std::sync::Arc;

use tintype_runtime::Buffer;
use tintype_runtime::compiler::handoff::KernelRunner;

use super::buffers::{BufferPool, check_size};
use super::devices::Devices;
use super::execute::{Choice, Failure};
use super::run::Run;
use crate::platform::Platform;

#[derive(Default)]
pub struct Prober {
    runner: KernelRunner,
    buffers: BufferPool,
}

impl Prober {
    /// Returns one buffer, and the coordinates of its first element.
    pub(super) async fn compute(
        &mut self,
        platform: &dyn Platform,
        devices: &Devices,
        run: &Run,
        choice: &Choice,
    ) -> Result<(Arc<[Buffer]>, Vec<i64>), Failure> {
        let (probe, region) =
            choice.need.subject.probe.zip(choice.plan.region.as_ref()).expect("the plan is a probe's");
        let func = &run.pipeline.ir().funcs[probe.func];
        let extents: Vec<_> = region.iter().map(|interval| interval.extent() as usize).collect();
        check_size(&func.name, func.span, &extents)?;
        let buffers = self.buffers.take(devices, &[(func.types[probe.component], extents)]).await?;
        choice.run(platform, &mut self.runner, (run, &probe.pipeline(&run.pipeline, region)), &buffers).await?;
        Ok((buffers, region.iter().map(|interval| interval.lo).collect()))
    }
}
