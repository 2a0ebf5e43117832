//! The device's side of a coherent buffer.

use std::sync::Mutex;

use tintype_compiler::plan::Layout;

use super::buffer::{Allocation, Buffer, Usage};
use super::repack::Repack;
use super::{Gpu, Recorder};
use crate::{Array, Diagnostic, Rows, lock};

pub(crate) struct Resident {
    /// What kernels bind.
    pub(super) memory: Buffer,
    layout: Layout,
    /// The caller's memory, if kernels can't bind it. It holds the contents, and `memory` is only a working copy.
    foreign: Option<Foreign>,
    /// Kept for the next download.
    readback: Mutex<Option<Buffer>>,
}

struct Foreign {
    memory: Buffer,
    inwards: Repack,
    outwards: Repack,
}

impl Resident {
    pub fn new(gpu: &Gpu, label: String, layout: Layout) -> Self {
        let memory = Buffer::new(gpu, &label, layout.bytes(), Usage::Storage);
        Self { memory, layout, foreign: None, readback: Mutex::default() }
    }

    /// `memory` is storage, with room for the [`bytes_spanned`](Self::bytes_spanned), in whole words for wgpu.
    pub fn wrap(gpu: &Gpu, memory: Allocation, label: String, layout: Layout, rows: Rows) -> Self {
        let (memory, stride) = (Buffer::borrowed(memory, label.clone()), row_stride(&layout, rows));
        let is_padded = stride == layout.padded_row_bytes() && memory.bytes() >= layout.bytes();
        if is_padded && memory.suits_kernels() {
            return Self { memory, layout, foreign: None, readback: Mutex::default() };
        }
        let own = Self::new(gpu, label, layout);
        if own.layout.extents().contains(&0) {
            return own;
        }
        let (theirs, ours) = ((&memory, stride), (&own.memory, own.layout.padded_row_bytes()));
        let inwards = Repack::new(gpu, &own.layout, theirs, ours);
        let outwards = Repack::new(gpu, &own.layout, ours, theirs);
        Self { foreign: Some(Foreign { memory, inwards, outwards }), ..own }
    }

    pub fn bytes_spanned(layout: &Layout, rows: Rows) -> u64 {
        row_stride(layout, rows).saturating_mul(layout.rows())
    }

    /// The memory that holds the contents, for the caller to use as long as it likes.
    pub fn expose(&self) -> &Allocation {
        self.memory.lend();
        self.foreign.as_ref().map_or(&self.memory, |foreign| &foreign.memory).allocation()
    }

    pub(super) fn before_reading(&self, recorder: &mut Recorder) {
        self.foreign.iter().for_each(|foreign| foreign.inwards.record(recorder));
    }

    pub(super) fn after_writing(&self, recorder: &mut Recorder) {
        self.foreign.iter().for_each(|foreign| foreign.outwards.record(recorder));
    }

    /// Takes effect ahead of the next submission.
    pub fn upload(&self, gpu: &Gpu, contents: &Array) {
        self.memory.upload(gpu, &self.layout, contents);
        if self.foreign.is_some() {
            gpu.submit_unguarded(|recorder| self.after_writing(recorder));
        }
    }

    pub async fn download(&self, gpu: &Gpu, action: &str) -> Result<Array, Diagnostic> {
        let bytes = self.layout.bytes();
        // Held apart meanwhile, since a download that fails or is cancelled may leave it mapped.
        let spare = lock(&self.readback).take();
        let stage = || {
            let readback = spare.unwrap_or_else(|| Buffer::new(gpu, self.memory.label(), bytes, Usage::Readback));
            gpu.submit_unguarded(|recorder| {
                self.before_reading(recorder);
                recorder.copy(&self.memory, &readback, 0, bytes);
            });
            readback
        };
        let readback = gpu.guard(action, stage).await?;
        let contents = readback.download(gpu, action, &self.layout).await?;
        *lock(&self.readback) = Some(readback);
        Ok(contents)
    }
}

fn row_stride(layout: &Layout, rows: Rows) -> u64 {
    match rows {
        Rows::Dense => layout.row_bytes(),
        Rows::Padded => layout.padded_row_bytes(),
    }
}
