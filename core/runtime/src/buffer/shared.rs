//! A buffer that a Vulkan device and a CUDA device take turns with.

use std::sync::Arc;

use super::Buffer;
use crate::gpu::{Gpu, Resident};
use crate::interop::{self, Link};
use crate::{Device, Diagnostic, Error, Rows, Type};

/// The side whose turn it isn't.
pub(super) struct Twin {
    link: Link,
    pub side: (Arc<Gpu>, Arc<Resident>),
}

impl Buffer {
    /// Zeros, in memory that both devices see. They must be the same GPU: see [`Device::open_cuda_twin`].
    ///
    /// When one device uses the buffer after the other, it waits for all that the other has queued. Nothing is copied,
    /// and the host doesn't wait. Runs see to that themselves. Before work of your own on [`memory`](Self::memory) or
    /// `cuda_pointer`, call [`copy_to_device`](Self::copy_to_device) with its device, and if the work writes, call
    /// [`set_dirty`](Self::set_dirty) after it.
    ///
    /// ```no_run
    /// use tintype_runtime::{Backend, Buffer, Call, Device, DeviceOptions, LimitsChoice, Pipeline, Type, Wait};
    ///
    /// let vulkan = Device::open(DeviceOptions { backend: Backend::Vulkan, ..Default::default() }).wait()?;
    /// let cuda = vulkan.open_cuda_twin(LimitsChoice::Device)?;
    /// let ramp = Buffer::shared(&vulkan, &cuda, Type::I32, &[100]).wait()?;
    ///
    /// let write = Pipeline::parse("f(x) = x\noutput f[100]")?;
    /// cuda.run(&write, &Call::new().output_buffer("f", &ramp)).wait()?;
    /// let add_up = Pipeline::parse("input v: i32[N]\nf(i) = sum(v(x) for x in 0..N)\noutput f[1]")?;
    /// let total = vulkan.run(&add_up, &Call::new().input_buffer("v", &ramp)).wait()?;
    /// assert_eq!(total.outputs[0].bytes(), 4950_i32.to_le_bytes());
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn shared(vulkan: &Device, cuda: &Device, ty: Type, extents: &[usize]) -> Result<Self, Error> {
        let buffer = Self::new(ty, extents);
        let refuse = |reason| Diagnostic::error(None, format!("can't share {}: {reason}", buffer.mention()));
        let (link, sides) = interop::share(vulkan, cuda, &buffer.shape(), buffer.layout().bytes()).map_err(refuse)?;
        let [(vulkan, on_vulkan), (cuda, on_cuda)] = sides;
        buffer.take_over(&vulkan, on_vulkan, Rows::Padded).await?;
        let twin = buffer.state().device.take().map(|side| Twin { link, side });
        buffer.take_over(&cuda, on_cuda, Rows::Padded).await?;
        buffer.state().twin = twin;
        Ok(buffer)
    }

    /// If `gpu` shares the buffer and it is the other's turn, makes it `gpu`'s.
    pub(super) fn hand_to(&self, gpu: &Arc<Gpu>) -> Result<(), Diagnostic> {
        let state = &mut *self.state();
        if let (Some(twin), Some(side)) = (&mut state.twin, &mut state.device)
            && Arc::ptr_eq(&twin.side.0, gpu)
        {
            twin.link.hand_to(gpu)?;
            std::mem::swap(&mut twin.side, side);
        }
        Ok(())
    }
}
