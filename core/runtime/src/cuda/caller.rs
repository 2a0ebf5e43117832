//! The caller's own CUDA: its stream, and its device pointers.

#![allow(unsafe_code)]

use std::sync::Arc;

use cudarc::driver::sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
use cudarc::driver::{CudaStream, sys};

use super::{Card, Cuda, Memory};
use crate::gpu::{Allocation, Resident};
use crate::{Buffer, Device, Diagnostic, Error, LimitsChoice, Rows, Type};

impl Device {
    /// Queues its runs on the caller's stream. cudarc's `wrap_borrowed_stream` takes a raw `cudaStream_t`.
    ///
    /// The per-thread stream is refused: a device may be used from any thread, and its runs must stay in order.
    pub fn adopt_cuda(stream: Arc<CudaStream>, limits: LimitsChoice) -> Result<Self, Error> {
        if stream.cu_stream() == stream.context().per_thread_stream().cu_stream() {
            let error =
                Diagnostic::error(None, "the per-thread stream is another stream on each thread, so runs would race");
            return Err(error.hint("give a stream that you created, or the legacy default stream").into());
        }
        let ordinal = stream.context().ordinal();
        let device = Card::all().and_then(|cards| {
            cards.get(ordinal).ok_or_else(|| format!("there is no GPU {ordinal}"))?.adopt(stream, limits)
        });
        Ok(device.map_err(|reason| crate::Backend::Cuda.unavailable(&reason))?)
    }

    /// The stream that its runs are queued on, if this is a CUDA device. The caller's work on it keeps its place.
    pub fn cuda(&self) -> Option<&Arc<CudaStream>> {
        Some(&self.gpu.as_ref()?.cuda()?.stream)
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
        let refuse = |reason: &str| Diagnostic::error(None, format!("can't wrap {}: {reason}", buffer.mention()));
        let gpu = device.gpu.as_ref().filter(|gpu| gpu.cuda().is_some());
        let gpu = gpu.ok_or_else(|| refuse(&format!("the {} back end takes no CUDA memory", device.info().backend)))?;
        let bytes = Resident::bytes_spanned(&buffer.layout(), rows);
        let ends = [pointer, pointer.saturating_add(bytes.saturating_sub(1))];
        if bytes > 0 && !gpu.cuda().is_some_and(|cuda| ends.iter().all(|&end| is_on(cuda, end))) {
            return Err(refuse(&format!("the {bytes} bytes at {pointer:#x} aren't in this GPU's memory")).into());
        }
        // SAFETY: the caller vouches for it.
        let memory = unsafe { Memory::borrowed(pointer, bytes, None) };
        buffer.take_over(gpu, Allocation::Cuda(memory), rows).await?;
        Ok(buffer)
    }

    /// Its address on a CUDA device, if it has memory there: what was [wrapped](Self::wrap_cuda), or else memory with
    /// padded rows. That lasts until the buffer is dropped or [leaves the device](Self::leave_device).
    pub fn cuda_pointer(&self) -> Option<u64> {
        self.exposed(|allocation| Some(allocation.cuda()?.address))
    }
}

fn is_on(cuda: &Cuda, address: u64) -> bool {
    let (context, mut ordinal) = (cuda.stream.context(), -1_i32);
    let answer = (&raw mut ordinal).cast();
    // SAFETY: the attribute is an `int`, and the driver only looks the address up.
    let ask = |()| unsafe { sys::cuPointerGetAttribute(answer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) }.result();
    context.bind_to_thread().and_then(ask).is_ok() && ordinal as usize == context.ordinal()
}
