//! An array in device memory, laid out as kernels expect.

use std::sync::Mutex;

use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::suggest::byte_size;
use tintype_plan::{Layout, Part};

use crate::allocation::Allocation;
use crate::backend::{Command, Memory, RowCopy, Strided, Usage};
use crate::executor::Executor;
use crate::sync::lock;

/// The layout of a caller's memory. Either way, elements are packed at their own width, first dimension innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rows {
    /// With no gaps. Unless a row happens to be a multiple of 16 bytes, each use costs a copy on the device.
    Dense,
    /// As kernels have them, each padded to a multiple of 16 bytes: see `Buffer::strides`.
    Padded,
}

impl Rows {
    pub(crate) fn stride(self, layout: &Layout) -> u64 {
        match self {
            Self::Dense => layout.row_bytes(),
            Self::Padded => layout.padded_row_bytes(),
        }
    }
}

pub struct DeviceArray {
    /// What kernels bind: one allocation, unless that would exceed the binding size.
    parts: Vec<(Part, Allocation)>,
    layout: Layout,
    external: Option<External>,
    /// Kept for the next download.
    readback: Mutex<Option<Allocation>>,
}

/// A caller's memory that kernels can't bind. It holds the contents, and the array's one part is a staging copy.
struct External {
    allocation: Allocation,
    to_staging: RowCopy,
    from_staging: RowCopy,
}

impl DeviceArray {
    pub(crate) fn new(executor: &Executor, label: &str, layout: Layout) -> Self {
        let allocate = |part: Part| {
            let allocation = Allocation::new(executor, label, part.layout.bytes(), Usage::Storage);
            (part, allocation)
        };
        Self::from_parts(Part::allocations(&layout, executor.binding_bytes).into_iter().map(allocate).collect(), layout)
    }

    /// `memory` is storage with room for all the rows.
    pub(crate) fn wrap(executor: &Executor, memory: Box<dyn Memory>, label: &str, layout: Layout, rows: Rows) -> Self {
        let (allocation, stride) = (Allocation::borrowed(memory, label.into()), rows.stride(&layout));
        let is_padded = stride == layout.padded_row_bytes() && allocation.bytes() >= layout.bytes();
        if is_padded && allocation.memory().is_bindable() {
            return Self::from_parts(vec![(Part::whole(&layout), allocation)], layout);
        }
        let staging = Allocation::new(executor, label, layout.bytes(), Usage::Storage);
        let array = Self::from_parts(vec![(Part::whole(&layout), staging)], layout);
        let layout = &array.layout;
        if layout.extents().contains(&0) {
            return array;
        }
        let external = Strided { memory: allocation.memory(), start: 0, stride };
        let staging = Strided { memory: array.parts[0].1.memory(), start: 0, stride: layout.padded_row_bytes() };
        let copy = |from, to| executor.backend().prepare_row_copy(from, to, layout.row_bytes(), layout.rows());
        let (to_staging, from_staging) = (copy(external, staging), copy(staging, external));
        Self { external: Some(External { allocation, to_staging, from_staging }), ..array }
    }

    fn from_parts(parts: Vec<(Part, Allocation)>, layout: Layout) -> Self {
        Self { parts, layout, external: None, readback: Mutex::default() }
    }

    /// The memory that holds the contents, if it is one allocation. The caller may keep using it after this is dropped.
    pub(crate) fn expose(&self) -> Option<&dyn Memory> {
        let [(_, allocation)] = &self.parts[..] else { return None };
        allocation.disown();
        Some(self.external.as_ref().map_or(allocation, |external| &external.allocation).memory())
    }

    /// What kernels bind, with the box that each holds. It is freed with this array.
    pub(crate) fn parts(&self) -> impl Iterator<Item = (&Part, &dyn Memory)> {
        self.parts.iter().map(|(part, allocation)| (part, allocation.memory()))
    }

    pub(crate) fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.parts.iter().map(|(_, allocation)| allocation)
    }

    /// The allocation that holds exactly this part. Only a caller's memory can fail to be partitioned as plans expect.
    pub(crate) fn allocation_of(&self, part: &Part) -> Result<&Allocation, Diagnostic> {
        self.parts.iter().find(|(own, _)| own == part).map(|(_, allocation)| allocation).ok_or_else(|| {
            let (label, size) = (self.parts[0].1.label(), byte_size(self.layout.bytes()));
            let message = format!("the memory of {label} is {size} in one piece, more than the device can bind");
            Diagnostic::limit(None, message).hint("a buffer from `Buffer::new` spans as many allocations as it needs")
        })
    }

    /// What must run before kernels read it.
    pub(crate) fn before_reading(&self) -> Option<Command<'_>> {
        self.external.as_ref().map(|external| Command::CopyRows(&external.to_staging))
    }

    /// What must run after kernels have written it.
    pub(crate) fn after_writing(&self) -> Option<Command<'_>> {
        self.external.as_ref().map(|external| Command::CopyRows(&external.from_staging))
    }

    /// Takes effect ahead of the next submission.
    pub(crate) fn upload(&self, executor: &Executor, contents: &Array) {
        self.parts
            .iter()
            .for_each(|(part, allocation)| allocation.upload(executor, &part.layout, (&*part.cut(contents)).into()));
        if let Some(command) = self.after_writing() {
            executor.backend().submit(&[command]);
        }
    }

    /// `stale` is an earlier array of its type and extents, whose memory it may use again.
    pub(crate) async fn download(
        &self,
        executor: &Executor,
        action: &str,
        stale: Option<Array>,
    ) -> Result<Array, Diagnostic> {
        let stale = stale.filter(|stale| self.parts.len() == 1 && stale.bytes().len() as u64 == self.layout.bytes());
        // Taken out meanwhile, since a download that fails or is cancelled may leave it mapped.
        let spare = lock(&self.readback).take();
        let largest = self.parts.iter().map(|(part, _)| part.layout.bytes()).max().unwrap_or(0);
        let label = self.parts[0].1.label();
        let allocate = || spare.unwrap_or_else(|| Allocation::new(executor, label, largest, Usage::Readback));
        let (readback, mut contents) = (executor.guard(action, allocate).await?, stale);
        for (part, allocation) in &self.parts {
            let mut commands = Vec::from_iter(self.before_reading());
            commands.push(allocation.copy_to(&readback, part.layout.bytes()));
            executor.submit(action, &commands).await?;
            match &mut contents {
                Some(whole) if self.parts.len() == 1 => {
                    readback.download_over(executor, action, whole).await?;
                }
                _ => readback.download(executor, action, part, &self.layout, &mut contents).await?,
            }
        }
        *lock(&self.readback) = Some(readback);
        Ok(contents.expect("it has at least one part"))
    }
}
