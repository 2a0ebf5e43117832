//! Recording a run into the caller's wgpu encoder.

use tintype_device::PortData;
use tintype_device::backends::wgpu::WgpuBackend;

use super::{Runner, launch};
use crate::call::{BoundCall, BoundPorts};
use crate::outcome::check_messages;
use crate::{Call, Context, Diagnostic, Error, Pipeline, Prints};

impl Runner {
    /// Records a run into the caller's `encoder`; [`Buffer::wrap`](crate::Buffer::wrap) has an example.
    ///
    /// Every output must be a buffer, and every input a buffer or its default. The outputs count as written from now
    /// on, so submit the encoder before any use of the buffers but another `record`. Its kernels are always exact.
    pub async fn record(
        &mut self,
        pipeline: &Pipeline,
        call: &Call<'_>,
        encoder: &mut wgpu::CommandEncoder,
    ) -> Result<(), Error> {
        let recorded = async {
            let BoundCall { binding, ports } = call.bind_with_data(pipeline)?;
            let executor = self.device.executor.clone();
            let wgpu = executor.as_ref().and_then(|executor| Some((executor, executor.backend_as::<WgpuBackend>()?)));
            let (executor, backend) = wgpu.ok_or_else(|| {
                Diagnostic::unsupported(None, format!("the {} back end can't record a run", self.device.info().backend))
            })?;
            check_recordable(pipeline, &ports)?;
            let mut prepared = self.prepare_exact(executor, &binding).await?;
            let launcher = &mut prepared.launcher;
            let resident = launch::bind_buffers(executor, launcher, &ports).await?;
            if launcher.program().plan().is_streamed() {
                return Err(self.device.over_budget("a recorded run"));
            }
            launch::mark_written(&ports);
            let data = PortData { arrays: &ports.arrays, resident: &resident };
            launcher.record(executor, data, |commands| backend.record_into(encoder, commands)).await?;
            self.prepared = Some(prepared);
            Ok(())
        };
        recorded.await.map_err(|error| pipeline.report(call.context_or_none(), error))
    }

    /// What the last [recorded](Self::record) run printed, or its failed `require`. Submit its encoder first.
    pub async fn recorded_messages(&mut self, context: &Context) -> Result<Prints, Error> {
        let Some((executor, prepared)) = self.device.executor.as_ref().zip(self.prepared.take()) else {
            return Ok(Prints::default());
        };
        let messages = prepared.launcher.read_messages(executor).await;
        let messages = messages.map_err(|error| prepared.binding.pipeline().report(context, error))?;
        self.prepared.insert(prepared).binding.pipeline().deliver_prints(context, check_messages(messages, &[]))
    }
}

/// Arrays are uploaded at once, and not in the encoder's order, so two recorded runs would see the same ones.
fn check_recordable(pipeline: &Pipeline, ports: &BoundPorts) -> Result<(), Diagnostic> {
    let uses_default = pipeline.ir().inputs().zip(&ports.arrays).map(|((_, input), array)| {
        input.default.as_ref().zip(*array).is_some_and(|(default, array)| std::ptr::eq(default.bytes(), array.bytes()))
    });
    let declared = pipeline.inputs().iter().chain(pipeline.outputs()).zip(uses_default.chain(std::iter::repeat(false)));
    match declared.zip(&ports.buffers).find(|((_, uses_default), buffer)| buffer.is_none() && !uses_default) {
        Some(((port, _), _)) => {
            Err(Diagnostic::argument(port.span, format!("a recorded run needs a buffer for `{}`", port.name)))
        }
        None => Ok(()),
    }
}
