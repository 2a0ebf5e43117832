//! The interface between a plan's execution and an API.
//!
//! A back end is one in-order queue. Its calls don't return errors, as in WebGPU: a failure is held until the enclosing
//! [`guard`] reports it, and an object whose creation failed may be used, to no effect, until then.

mod command;
mod handle;
mod health;

use std::any::Any;
use std::hash::Hasher;
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::{self as plan, Verified};
use wgpu::{WasmNotSend, WasmNotSendSync};

use crate::store::{Key, Store};

pub use command::{Command, ReplaySlot};
pub use handle::{Bindings, Handle, Kernel, RowCopy};
pub use health::Health;

/// A future that is `Send` everywhere but in a browser.
pub trait DeviceFuture<T>: Future<Output = T> + WasmNotSend {}

impl<T, F: Future<Output = T> + WasmNotSend> DeviceFuture<T> for F {}

/// The result of an operation that may wait for the device. Natively, polling it blocks.
pub type Pending<'a, T, E = Diagnostic> = Pin<Box<dyn DeviceFuture<Result<T, E>> + 'a>>;

/// What runs a plan's kernels. Each `action` completes the message "the device could not ...".
///
/// A back end is only ever given the memory and the handles that it made.
pub trait Backend: Any + WasmNotSendSync {
    fn health(&self) -> &Health;

    /// Calls `work` at once. The future reports the first error of the calls that it made, or the loss of the device.
    fn capture_errors<'a>(&'a self, action: &'a str, work: &mut dyn FnMut()) -> Pending<'a, ()>;

    /// Storage starts as zeros.
    fn allocate(&self, label: &str, bytes: u64, usage: Usage) -> Box<dyn Memory>;

    /// Fills the start of `memory` with a whole number of words, ahead of the next submission.
    fn write(&self, memory: &dyn Memory, contents: &[u8]);

    /// Waits for all submitted work, and shows `inspect` the first `bytes` of a [readback](Usage::Readback) buffer.
    fn read<'a>(
        &'a self,
        action: &'a str,
        memory: &'a dyn Memory,
        bytes: u64,
        inspect: &'a mut (dyn FnMut(&[u8]) + Send),
    ) -> Pending<'a, ()>;

    /// Adds to a kernel's cache key whatever its compiled code depends on besides its IR, such as the driver.
    fn hash_environment(&self, kernel: &plan::Kernel, hasher: &mut dyn Hasher);

    /// Compiles the plan's kernels at these indices, in order. It may keep their code in `store`.
    fn compile<'a>(
        &'a self,
        plan: &'a Verified,
        kernels: &'a [(usize, Key)],
        store: Option<Arc<dyn Store>>,
    ) -> Pending<'a, Vec<CompiledKernel>>;

    /// `buffers` are the kernel's storage buffers in the order of its bindings, and then any uniform buffer.
    fn bind(&self, kernel: &Kernel, label: &str, buffers: &[BufferBinding]) -> Bindings;

    /// Prepares a copy of `rows` rows, at least one, between buffers with different strides.
    fn prepare_row_copy(&self, from: Strided, to: Strided, row_bytes: u64, rows: u64) -> RowCopy;

    /// Queues the commands. Each sees all that the earlier ones wrote.
    fn submit(&self, commands: &[Command]);

    /// Waits for all submitted work.
    fn finish<'a>(&'a self, action: &'a str) -> Pending<'a, ()>;

    /// Submits each list, none with a [`Command::Run`], and gives each dispatch's span on the device's clock, from the
    /// start of the first. A device with no such clock submits nothing and gives no spans.
    fn time_dispatches<'a>(
        &'a self,
        _action: &'a str,
        _submissions: &'a [Vec<Command<'a>>],
    ) -> Pending<'a, Vec<Range<Duration>>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Compiles a hand-written kernel with `threads` threads in a workgroup, for the probes.
    fn compile_source<'a>(
        &'a self,
        action: &'a str,
        _source: Source<'a>,
        _entry_point: &'a str,
        _threads: u32,
    ) -> Pending<'a, Kernel> {
        let error = Diagnostic::unsupported(None, format!("the device could not {action}: it takes no such source"));
        Box::pin(async { Err(error) })
    }
}

/// One allocation of a back end's.
pub trait Memory: Any + WasmNotSendSync {
    fn bytes(&self) -> u64;

    /// Another handle to the same storage, which is used only while this one lives.
    fn alias(&self) -> Box<dyn Memory>;

    fn is_alias_of(&self, other: &dyn Memory) -> bool;

    /// Whether kernels can bind it and commands can copy it. Only a caller's memory may not be so.
    fn is_bindable(&self) -> bool;

    /// Frees it now, where dropping it would leave that for later. Submitted work still completes.
    fn free(&self) {}
}

impl dyn Memory {
    pub fn downcast<T: Memory>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    Storage,
    /// Holds the params.
    Uniform,
    /// The device copies into it, and the host reads it.
    Readback,
}

/// The first `bytes` of `memory`, for one of a kernel's bindings.
pub struct BufferBinding<'a> {
    pub binding: u32,
    pub memory: &'a dyn Memory,
    pub bytes: u64,
}

/// Memory whose rows start `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Strided<'a> {
    pub memory: &'a dyn Memory,
    /// The first byte of the first row: a multiple of 4.
    pub start: u64,
    pub stride: u64,
}

pub struct CompiledKernel {
    pub kernel: Kernel,
    /// Whether the store had its code.
    pub is_disk_hit: bool,
}

/// Hand-written kernels in each language. A back end takes the one that it compiles.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub wgsl: &'a str,
    pub cuda: &'a str,
}

/// Does `work` at once. The future gives its result, unless one of its calls into `backend` failed.
pub fn guard<'a, T, W: FnOnce() -> T>(
    backend: &'a dyn Backend,
    action: &'a str,
    work: W,
) -> impl Future<Output = Result<T, Diagnostic>> + use<'a, T, W> {
    let (mut work, mut result) = (Some(work), None);
    let verdict = backend.capture_errors(action, &mut || result = work.take().map(|work| work()));
    async move { verdict.await.map(|()| result.expect("`capture_errors` calls its work")) }
}

/// The size of the uniform buffer for this many words. It is rounded up so that adding a param seldom changes a
/// kernel's layout, and with it its cache key.
pub(crate) fn uniform_bytes(words: usize) -> u64 {
    (words.max(1) as u64 * 4).next_multiple_of(256)
}

/// The error for a run that its caller stopped.
pub fn stopped() -> Diagnostic {
    Diagnostic::new(DiagnosticKind::Stopped, None, "the run was stopped")
}

/// The `action` of compiling a kernel.
pub fn compile_action(kernel: &plan::Kernel) -> String {
    format!("compile the kernel `{}`", kernel.name)
}
