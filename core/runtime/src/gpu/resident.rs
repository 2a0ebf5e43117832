//! The device's side of a coherent buffer.

use std::sync::Mutex;

use tintype_compiler::partition::show_bytes;
use tintype_plan::{Layout, Part};

use super::buffer::{Allocation, Buffer, Usage};
use super::repack::Repack;
use super::{Gpu, Recorder};
use crate::{Array, Diagnostic, Rows, lock};

pub(crate) struct Resident {
    /// What kernels bind: one allocation, unless that would be more than a binding holds.
    parts: Vec<(Part, Buffer)>,
    layout: Layout,
    /// The caller's memory, if kernels can't bind it. It holds the contents, and the one part is only a working copy.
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
        let allocate = |part: Part| {
            let memory = Buffer::new(gpu, &label, part.layout.bytes(), Usage::Storage);
            (part, memory)
        };
        Self::of(Part::allocations(&layout, gpu.binding_bytes).into_iter().map(allocate).collect(), layout)
    }

    fn of(parts: Vec<(Part, Buffer)>, layout: Layout) -> Self {
        Self { parts, layout, foreign: None, readback: Mutex::default() }
    }

    /// `memory` is storage, with room for the [`bytes_spanned`](Self::bytes_spanned), in whole words for wgpu.
    pub fn wrap(gpu: &Gpu, memory: Allocation, label: String, layout: Layout, rows: Rows) -> Self {
        let (memory, stride) = (Buffer::borrowed(memory, label.clone()), row_stride(&layout, rows));
        let is_padded = stride == layout.padded_row_bytes() && memory.bytes() >= layout.bytes();
        if is_padded && memory.suits_kernels() {
            return Self::of(vec![(Part::whole(&layout), memory)], layout);
        }
        let copy = Buffer::new(gpu, &label, layout.bytes(), Usage::Storage);
        let own = Self::of(vec![(Part::whole(&layout), copy)], layout);
        if own.layout.extents().contains(&0) {
            return own;
        }
        let (theirs, ours) = ((&memory, stride), (&own.parts[0].1, own.layout.padded_row_bytes()));
        let inwards = Repack::new(gpu, &own.layout, theirs, ours);
        let outwards = Repack::new(gpu, &own.layout, ours, theirs);
        Self { foreign: Some(Foreign { memory, inwards, outwards }), ..own }
    }

    pub fn bytes_spanned(layout: &Layout, rows: Rows) -> u64 {
        row_stride(layout, rows).saturating_mul(layout.rows())
    }

    /// The memory that holds the contents, if it is one allocation, for the caller to use as long as it likes.
    pub fn expose(&self) -> Option<&Allocation> {
        let [(_, memory)] = &self.parts[..] else { return None };
        memory.lend();
        Some(self.foreign.as_ref().map_or(memory, |foreign| &foreign.memory).allocation())
    }

    pub(super) fn memories(&self) -> impl Iterator<Item = &Buffer> {
        self.parts.iter().map(|(_, memory)| memory)
    }

    /// The allocation that is this tile. Only someone else's memory may not be cut as plans expect.
    pub(super) fn memory(&self, part: &Part) -> Result<&Buffer, Diagnostic> {
        self.parts.iter().find(|(own, _)| own == part).map(|(_, memory)| memory).ok_or_else(|| {
            let (label, size) = (self.parts[0].1.label(), show_bytes(self.layout.bytes()));
            Diagnostic::error(
                None,
                format!("the memory of {label} is {size} in one piece, more than the device can bind"),
            )
            .hint("a buffer from `Buffer::new` spans as many allocations as it needs")
        })
    }

    pub(super) fn before_reading(&self, recorder: &mut Recorder) {
        self.foreign.iter().for_each(|foreign| foreign.inwards.record(recorder));
    }

    pub(super) fn after_writing(&self, recorder: &mut Recorder) {
        self.foreign.iter().for_each(|foreign| foreign.outwards.record(recorder));
    }

    /// Takes effect ahead of the next submission.
    pub fn upload(&self, gpu: &Gpu, contents: &Array) {
        self.parts.iter().for_each(|(part, memory)| memory.upload(gpu, &part.layout, &part.cut(contents)));
        if self.foreign.is_some() {
            gpu.submit_unguarded(|recorder| self.after_writing(recorder));
        }
    }

    pub async fn download(&self, gpu: &Gpu, action: &str) -> Result<Array, Diagnostic> {
        // Held apart meanwhile, since a download that fails or is cancelled may leave it mapped.
        let spare = lock(&self.readback).take();
        let largest = self.parts.iter().map(|(part, _)| part.layout.bytes()).max().unwrap_or(0);
        let allocate = || spare.unwrap_or_else(|| Buffer::new(gpu, self.parts[0].1.label(), largest, Usage::Readback));
        let (readback, mut contents) = (gpu.guard(action, allocate).await?, None);
        for (part, memory) in &self.parts {
            let stage = |recorder: &mut Recorder| {
                self.before_reading(recorder);
                recorder.copy(memory, &readback, 0, part.layout.bytes());
            };
            gpu.submit(action, stage).await?;
            readback.download(gpu, action, part, &self.layout, &mut contents).await?;
        }
        *lock(&self.readback) = Some(readback);
        Ok(contents.expect("it has at least one part"))
    }
}

fn row_stride(layout: &Layout, rows: Rows) -> u64 {
    match rows {
        Rows::Dense => layout.row_bytes(),
        Rows::Padded => layout.padded_row_bytes(),
    }
}
