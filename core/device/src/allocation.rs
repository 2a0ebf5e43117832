//! Device memory with its ownership, transfers to and from it, and a pool for reusing it.

use std::sync::atomic::{AtomicBool, Ordering};

use tintype_ir::Type;
use tintype_ir::array::{Array, ArrayView};
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Layout, Part};

use crate::backend::{Command, Memory, Usage};
use crate::executor::Executor;

pub(crate) struct Allocation {
    memory: Box<dyn Memory>,
    label: String,
    usage: Usage,
    /// Whether this may free or recycle the memory.
    is_owned: AtomicBool,
}

impl Allocation {
    pub fn new(executor: &Executor, label: &str, bytes: u64, usage: Usage) -> Self {
        executor.count(|activity| activity.allocations += 1);
        let memory = executor.backend().allocate(label, bytes, usage);
        Self { memory, label: label.into(), usage, is_owned: true.into() }
    }

    /// Storage that someone else owns.
    pub fn borrowed(memory: Box<dyn Memory>, label: String) -> Self {
        Self { memory, label, usage: Usage::Storage, is_owned: false.into() }
    }

    /// The same storage, to be used only while this lives.
    pub fn alias(&self) -> Self {
        Self::borrowed(self.memory.alias(), self.label.clone())
    }

    /// Leaves freeing it to the API, since the caller or an unsubmitted encoder may use it after this is dropped.
    pub fn disown(&self) {
        self.is_owned.store(false, Ordering::Relaxed);
    }

    pub fn is_owned(&self) -> bool {
        self.is_owned.load(Ordering::Relaxed)
    }

    pub fn memory(&self) -> &dyn Memory {
        &*self.memory
    }

    pub fn label(&self) -> &str {
        &self.label
    }

    pub fn bytes(&self) -> u64 {
        self.memory.bytes()
    }

    /// The command that copies its first `bytes` to the start of `to`.
    pub fn copy_to<'a>(&'a self, to: &'a Self, bytes: u64) -> Command<'a> {
        Command::Copy { from: self.memory(), to: to.memory(), offset: 0, bytes }
    }

    /// Fills its start with a whole number of words, ahead of the next submission.
    pub fn write(&self, executor: &Executor, contents: &[u8]) {
        executor.backend().write(self.memory(), contents);
    }

    /// Like [`write`](Self::write), for an array that fills this layout, or a corner of it.
    pub fn upload(&self, executor: &Executor, layout: &Layout, array: ArrayView) {
        executor.count(|activity| activity.uploads += 1);
        if layout.bytes() == array.bytes().len() as u64 {
            self.write(executor, array.bytes());
        } else {
            self.write(executor, &layout.pack_view(array));
        }
    }

    /// Decodes the first `bytes` of a readback buffer, once all submitted work has run.
    pub async fn read<T: Send>(
        &self,
        executor: &Executor,
        action: &str,
        bytes: u64,
        decode: impl Fn(&[u8]) -> T + Sync,
    ) -> Result<T, Diagnostic> {
        let mut result = None;
        let mut inspect = |contents: &[u8]| result = Some(decode(contents));
        executor.backend().read(action, self.memory(), bytes, &mut inspect).await?;
        Ok(result.expect("a read that succeeds shows the contents"))
    }

    /// Reads back the array that fills a `corner` of this `layout`.
    pub async fn download_corner(
        &self,
        executor: &Executor,
        action: &str,
        layout: &Layout,
        corner: &Layout,
    ) -> Result<Array, Diagnostic> {
        executor.count(|activity| activity.downloads += 1);
        self.read(executor, action, layout.bytes_through(corner), |packed| layout.unpack_corner(packed, corner)).await
    }

    /// Reads back an array whose layout has no padding, into the memory of `array`.
    pub async fn download_over(&self, executor: &Executor, action: &str, array: &mut Array) -> Result<(), Diagnostic> {
        executor.count(|activity| activity.downloads += 1);
        let bytes = array.bytes_mut();
        let length = bytes.len() as u64;
        executor.backend().read(action, self.memory(), length, &mut |contents| bytes.copy_from_slice(contents)).await
    }

    /// Reads back one part of an array with this `layout` into `whole`, which the first part creates.
    pub async fn download(
        &self,
        executor: &Executor,
        action: &str,
        part: &Part,
        layout: &Layout,
        whole: &mut Option<Array>,
    ) -> Result<(), Diagnostic> {
        let contents = self.download_corner(executor, action, &part.layout, &part.layout).await?;
        match whole {
            Some(whole) => part.paste(&contents, whole),
            None if part.layout == *layout => *whole = Some(contents),
            None => {
                let extents: Vec<usize> = layout.extents().iter().map(|&extent| extent as usize).collect();
                part.paste(&contents, whole.insert(host_zeros(layout.ty(), &extents)?));
            }
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            self.memory.free();
        }
    }
}

/// The allocations of an earlier plan, for the next one to reuse.
#[derive(Default)]
pub struct Pool(Vec<Allocation>);

impl Pool {
    /// Zeroes its storage, so that one pipeline's kernels never see another's data.
    pub async fn clear(&self, executor: &Executor) -> Result<(), Diagnostic> {
        let storage = self.0.iter().filter(|spare| spare.usage == Usage::Storage);
        let commands: Vec<_> =
            storage.map(|spare| Command::Clear { memory: spare.memory(), bytes: spare.bytes() }).collect();
        executor.submit("clear memory", &commands).await
    }

    /// An allocation of exactly this size and label, with any contents.
    pub(crate) fn take(&mut self, executor: &Executor, label: &str, bytes: u64, usage: Usage) -> Allocation {
        match self.0.iter().position(|spare| (spare.bytes(), spare.usage, spare.label()) == (bytes, usage, label)) {
            Some(index) => self.0.swap_remove(index),
            None => Allocation::new(executor, label, bytes, usage),
        }
    }

    pub(crate) fn give(&mut self, allocations: impl IntoIterator<Item = Allocation>) {
        self.0.extend(allocations.into_iter().filter(Allocation::is_owned));
    }
}

/// An array of zeros, unless the host is out of memory.
pub(crate) fn host_zeros(ty: Type, extents: &[usize]) -> Result<Array, Diagnostic> {
    Array::zeros(ty, extents.to_vec())
        .map_err(|_| Diagnostic::out_of_memory(None, format!("the host has no room for {ty}{extents:?}")))
}
