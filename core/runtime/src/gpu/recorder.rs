//! Records commands for either API.

use super::Kernel;
use super::buffer::Buffer;
use super::kernels::Bindings;
use super::serial::SerialNumber;
#[cfg(cuda)]
use crate::cuda;

#[allow(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
pub(crate) enum Recorder<'a> {
    Wgpu(Encoding<'a>),
    #[cfg(cuda)]
    Cuda(cuda::Recorder<'a>),
}

/// A command encoder that keeps one compute pass open for as long as it can.
pub(crate) struct Encoding<'a> {
    pass: Option<wgpu::ComputePass<'static>>,
    /// A timed pass holds its kernel alone.
    is_timed: bool,
    encoder: &'a mut wgpu::CommandEncoder,
    /// What each other pass advances at its end, and how many have.
    serial: Option<(&'a SerialNumber, u32)>,
}

/// What lets CUDA replay a run as a graph. wgpu can submit a command buffer only once.
#[derive(Default)]
pub(super) struct Replay {
    #[cfg(cuda)]
    cuda: cuda::Replay,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(encoder: &'a mut wgpu::CommandEncoder, serial: Option<&'a SerialNumber>) -> Self {
        Self::Wgpu(Encoding { pass: None, is_timed: false, encoder, serial: serial.map(|serial| (serial, 0)) })
    }

    /// Advances the serial number last, if there is one, and gives how often the commands advance it in all.
    pub(super) fn finish(mut self) -> u32 {
        let Some(encoding) = self.encoding().filter(|encoding| encoding.serial.is_some()) else { return 0 };
        if encoding.is_timed {
            encoding.end_pass();
        }
        encoding.pass();
        encoding.end_pass();
        encoding.serial.map_or(0, |(_, passes)| passes)
    }

    pub(super) fn dispatch(&mut self, kernel: &Kernel, bindings: &Bindings, [x, y, z]: [u32; 3]) {
        match (self, kernel, bindings) {
            (Self::Wgpu(encoding), Kernel::Wgpu { pipeline, .. }, Bindings::Wgpu(bind_group)) => {
                let pass = encoding.pass();
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bind_group, &[]);
                pass.dispatch_workgroups(x, y, z);
            }
            #[cfg(cuda)]
            (Self::Cuda(recorder), Kernel::Cuda(kernel), Bindings::Cuda(arguments)) => {
                recorder.launch(kernel, arguments, [x, y, z]);
            }
            #[cfg(cuda)]
            _ => unreachable!("a device dispatches only its own kernels"),
        }
    }

    /// Zeroes the first `bytes` of `buffer`.
    pub(super) fn clear(&mut self, buffer: &Buffer, bytes: u64) {
        match self {
            Self::Wgpu(encoding) => encoding.encoder().clear_buffer(buffer.raw(), 0, Some(bytes)),
            #[cfg(cuda)]
            Self::Cuda(recorder) => recorder.clear(buffer.on_cuda(), bytes),
        }
    }

    /// Copies the first `bytes` of `from` into `to` at `offset`.
    pub(super) fn copy(&mut self, from: &Buffer, to: &Buffer, offset: u64, bytes: u64) {
        match self {
            Self::Wgpu(encoding) => encoding.encoder().copy_buffer_to_buffer(from.raw(), 0, to.raw(), offset, bytes),
            #[cfg(cuda)]
            Self::Cuda(recorder) => recorder.copy(from.on_cuda(), to.on_cuda(), offset, bytes),
        }
    }

    /// Names the dispatches of `record` for debuggers. CUDA's tools show each kernel's own name.
    pub(super) fn debug_group(&mut self, name: &str, record: impl FnOnce(&mut Self)) {
        self.encoding().into_iter().for_each(|encoding| encoding.pass().push_debug_group(name));
        record(self);
        self.encoding().into_iter().for_each(|encoding| encoding.pass().pop_debug_group());
    }

    /// Records commands that are likely to be those that `replay` saw last.
    #[cfg_attr(not(cuda), expect(unused_variables))]
    pub(super) fn repeatable(&mut self, replay: &Replay, record: impl FnOnce(&mut Self)) {
        #[cfg(cuda)]
        if let Self::Cuda(recorder) = self {
            recorder.begin_run();
        }
        record(self);
        #[cfg(cuda)]
        if let Self::Cuda(recorder) = self {
            recorder.end_run(&replay.cuda);
        }
    }

    pub(super) fn encoding(&mut self) -> Option<&mut Encoding<'a>> {
        match self {
            Self::Wgpu(encoding) => Some(encoding),
            #[cfg(cuda)]
            Self::Cuda(_) => None,
        }
    }
}

impl Encoding<'_> {
    /// The open pass, or a new one.
    fn pass(&mut self) -> &mut wgpu::ComputePass<'static> {
        self.pass.get_or_insert_with(|| self.encoder.begin_compute_pass(&Default::default()).forget_lifetime())
    }

    /// Starts a pass that writes timestamps to the queries `first` and `first + 1`.
    pub(super) fn begin_timed_pass(&mut self, query_set: &wgpu::QuerySet, first: u32) {
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        self.pass = Some(self.encoder().begin_compute_pass(&descriptor).forget_lifetime());
        self.is_timed = true;
    }

    fn end_pass(&mut self) {
        let is_timed = std::mem::take(&mut self.is_timed);
        if let (Some(mut pass), Some((serial, passes)), false) = (self.pass.take(), &mut self.serial, is_timed) {
            serial.advance(&mut pass);
            *passes += 1;
        }
    }

    /// Ends any open pass, for the commands that can't be in one.
    pub(super) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        self.encoder
    }
}
