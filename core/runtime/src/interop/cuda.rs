//! The caller's own CUDA stream and device pointers.

#![allow(unsafe_code)]

use std::sync::Arc;

use tintype_device::backends::cuda::cudarc::driver::CudaStream;
use tintype_device::backends::cuda::{CudaBackend, CudaMemory, adopt};

use crate::{Buffer, Device, DiagnosticKind, Error, LimitsChoice, Rows, Type};

impl Device {
    /// Queues its runs on the caller's stream. cudarc's `wrap_borrowed_stream` takes a raw `cudaStream_t`.
    ///
    /// The per-thread stream is refused: a device may be used from any thread, and its runs must stay in order.
    pub fn adopt_cuda(stream: Arc<CudaStream>, limits: LimitsChoice) -> Result<Self, Error> {
        Ok(Self::new(adopt(stream, limits.policy())?))
    }

    /// The stream that its runs are queued on, if this is a CUDA device. The caller may queue its own work between them.
    pub fn cuda(&self) -> Option<&Arc<CudaStream>> {
        Some(self.executor.as_ref()?.backend_as::<CudaBackend>()?.stream())
    }
}

impl Buffer {
    /// Takes the caller's CUDA memory as the newest contents. Tintype never frees it.
    ///
    /// Kernels use it in place if it is aligned to 16 bytes and its rows are as they have them; otherwise they work on
    /// a copy on the device. After writing to it yourself, call `set_dirty(Dirty::DEVICE)`.
    ///
    /// # Safety
    ///
    /// The memory at `pointer` must hold the array, with all its padding if `rows` is [`Rows::Padded`], until the
    /// buffer is dropped and the device's stream has finished with it. Other work on it must be ordered with that
    /// stream, and it must not overlap a buffer that the same run writes.
    pub async unsafe fn wrap_cuda(
        device: &Device,
        pointer: u64,
        ty: Type,
        extents: &[usize],
        rows: Rows,
    ) -> Result<Self, Error> {
        let buffer = Self::new(ty, extents);
        let (executor, backend) = buffer.backend_for_wrapping::<CudaBackend>(device, "CUDA")?;
        let bytes = buffer.0.bytes_spanned(rows);
        let ends = [pointer, pointer.saturating_add(bytes.saturating_sub(1))];
        if bytes > 0 && !ends.iter().all(|&end| backend.owns_address(end)) {
            let reason = format!("the {bytes} bytes at {pointer:#x} aren't in this GPU's memory");
            return Err(buffer.cannot_wrap(DiagnosticKind::Argument, &reason).into());
        }
        // SAFETY: this function's own conditions.
        let memory = unsafe { CudaMemory::borrowed(pointer, bytes, None) };
        buffer.0.wrap(executor, Box::new(memory), rows).await?;
        Ok(buffer)
    }

    /// Its address on a CUDA device, if it has memory there: what was [wrapped](Self::wrap_cuda), or else memory with
    /// padded rows. That lasts until the buffer is dropped or [leaves the device](Self::leave_device).
    pub fn cuda_pointer(&self) -> Option<u64> {
        self.0.expose(CudaMemory::address)
    }
}
