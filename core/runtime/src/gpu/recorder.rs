//! A command encoder that keeps one compute pass open for as long as it can.

pub(crate) struct Recorder<'a> {
    pass: Option<wgpu::ComputePass<'static>>,
    encoder: &'a mut wgpu::CommandEncoder,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(encoder: &'a mut wgpu::CommandEncoder) -> Self {
        Self { pass: None, encoder }
    }

    /// The open pass, or a new one.
    pub(super) fn pass(&mut self) -> &mut wgpu::ComputePass<'static> {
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
    }

    /// Ends any open pass, for the commands that can't be in one.
    pub(super) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        self.pass = None;
        self.encoder
    }
}
