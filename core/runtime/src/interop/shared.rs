//! Buffers that a Vulkan device and a CUDA device share.

use tintype_device::interop::{self, Endpoint};

use crate::{Buffer, Device, Error, LimitsChoice, Type};

impl Device {
    /// Opens the CUDA device that can [share](Buffer::shared) buffers with this Vulkan one, or says why none can.
    ///
    /// That is the one with the same UUID. An [adopted](Self::adopt) device must have come from
    /// [`LimitsChoice::request_device`].
    pub fn open_cuda_twin(&self, limits: LimitsChoice) -> Result<Self, Error> {
        Ok(Self::new(interop::open_cuda_peer(endpoint(self), limits.policy())?))
    }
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
    /// assert_eq!(total.output("f")?.as_slice::<i32>()?, [4950]);
    /// # Ok::<(), tintype_runtime::Error>(())
    /// ```
    pub async fn shared(vulkan: &Device, cuda: &Device, ty: Type, extents: &[usize]) -> Result<Self, Error> {
        let buffer = Self::new(ty, extents);
        interop::share(&buffer.0, endpoint(vulkan), endpoint(cuda)).await?;
        Ok(buffer)
    }
}

fn endpoint(device: &Device) -> Endpoint<'_> {
    Endpoint { executor: device.executor.as_ref(), info: device.info() }
}
