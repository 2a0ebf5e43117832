//! Computes an intermediate Func, by a second pipeline whose only output is that Func over its region.

use std::sync::Arc;
use std::time::Duration;

use tintype_runtime::compiler::explain;
use tintype_runtime::compiler::ir::FuncId;
use tintype_runtime::compiler::ir::interval::Region;
use tintype_runtime::{Buffer, Device, Pipeline, Runner};

use super::run::Run;
use super::{BufferPool, Devices, Failure, check_size, estimate, run_within_limit};

pub struct Prober {
    runner: Runner,
    buffers: BufferPool,
    last: Option<Probe>,
}

struct Probe {
    /// The revision, the Func, the tuple component and the region.
    key: (u64, FuncId, usize, Region),
    pipeline: Pipeline,
}

impl Prober {
    pub fn new(device: &Device) -> Self {
        Self { runner: Runner::new(device), buffers: BufferPool::default(), last: None }
    }

    /// Returns one buffer, and the coordinates of its first element.
    pub(super) async fn compute(
        &mut self,
        devices: &Devices,
        run: &Run,
        id: FuncId,
        component: usize,
        time_limit: Duration,
    ) -> Result<(Arc<[Buffer]>, Vec<i64>), Failure> {
        let ir = run.pipeline.ir();
        let (func, region) = (&ir.funcs[id], explain::probe_region(ir, &run.arguments, id)?);
        let extents: Vec<_> = region.iter().map(|interval| interval.extent() as usize).collect();
        check_size(&func.name, func.span, &extents)?;
        let key = (run.revision, id, component, region.clone());
        self.last.take_if(|last| last.key != key);
        let probe = || Probe { key, pipeline: Pipeline::from_ir(explain::probe(ir, id, component, &region)) };
        let Probe { pipeline, .. } = self.last.get_or_insert_with(probe);

        let buffers = self.buffers.take(devices, &[(func.types[component], extents)]).await?;
        let call = run.call().output_buffer(&pipeline.outputs()[0].name, &buffers[0]);
        let estimate = estimate::time(&mut self.runner, pipeline, &call).await?;
        run_within_limit(&mut self.runner, pipeline, &call, estimate, time_limit).await?;
        Ok((buffers, region.iter().map(|interval| interval.lo).collect()))
    }
}
