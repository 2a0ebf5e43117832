//! Translates command lists for wgpu, in as few compute passes as possible.

use super::kernel::Pipeline;
use super::memory::raw;
use super::repack::Repack;
use super::serial::SerialNumber;
use crate::backend::Command;

pub(super) struct Encoder<'a> {
    pass: Option<wgpu::ComputePass<'static>>,
    /// A timed pass holds its kernel alone, and so doesn't advance the serial number.
    is_timed: bool,
    raw: &'a mut wgpu::CommandEncoder,
    /// What each untimed pass advances at its end.
    serial: Option<&'a SerialNumber>,
    /// How many passes have done so.
    counted_passes: u32,
}

impl<'a> Encoder<'a> {
    pub fn new(raw: &'a mut wgpu::CommandEncoder, serial: Option<&'a SerialNumber>) -> Self {
        Self { pass: None, is_timed: false, raw, serial, counted_passes: 0 }
    }

    pub fn record(&mut self, commands: &[Command]) {
        for command in commands {
            match *command {
                Command::Dispatch { kernel, bindings, grid, debug_name } => {
                    debug_name.inspect(|name| self.pass().push_debug_group(name));
                    self.dispatch(kernel.get(), bindings.get(), grid);
                    debug_name.inspect(|_| self.pass().pop_debug_group());
                }
                Command::Clear { memory, bytes } => self.outside_pass().clear_buffer(raw(memory), 0, Some(bytes)),
                Command::Copy { from, to, offset, bytes } => {
                    self.outside_pass().copy_buffer_to_buffer(raw(from), 0, raw(to), offset, bytes);
                }
                Command::CopyRows(copy) => {
                    let Repack { pipeline, bind_group, grid } = copy.get();
                    self.dispatch(pipeline, bind_group, *grid);
                }
                // A command buffer can be submitted only once, so there is nothing to replay.
                Command::Run { ref commands, replay: _ } => self.record(commands),
            }
        }
    }

    /// Starts a pass that writes timestamps to the queries `first` and `first + 1`.
    pub fn begin_timed_pass(&mut self, query_set: &wgpu::QuerySet, first: u32) {
        let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        });
        let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
        self.pass = Some(self.outside_pass().begin_compute_pass(&descriptor).forget_lifetime());
        self.is_timed = true;
    }

    /// Ends any open pass, for the commands that can't be in one.
    pub fn outside_pass(&mut self) -> &mut wgpu::CommandEncoder {
        self.end_pass();
        self.raw
    }

    /// Advances the serial number last, if there is one, and gives how often the commands advance it in all.
    pub fn finish(mut self) -> u32 {
        if self.serial.is_some() {
            if self.is_timed {
                self.end_pass();
            }
            self.pass();
            self.end_pass();
        }
        self.counted_passes
    }

    fn dispatch(&mut self, pipeline: &Pipeline, bind_group: &wgpu::BindGroup, [x, y, z]: [u32; 3]) {
        let pass = self.pass();
        pass.set_pipeline(&pipeline.raw);
        pass.set_bind_group(0, bind_group, &[]);
        pass.dispatch_workgroups(x, y, z);
    }

    /// The open pass, or a new one.
    fn pass(&mut self) -> &mut wgpu::ComputePass<'static> {
        self.pass.get_or_insert_with(|| self.raw.begin_compute_pass(&Default::default()).forget_lifetime())
    }

    fn end_pass(&mut self) {
        let is_timed = std::mem::take(&mut self.is_timed);
        if let (Some(mut pass), Some(serial), false) = (self.pass.take(), self.serial, is_timed) {
            serial.advance(&mut pass);
            self.counted_passes += 1;
        }
    }
}
