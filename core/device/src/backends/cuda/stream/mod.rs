//! Runs plans on memory and streams that the caller owns, and that may differ at every run.
//!
//! As with cuDNN, the caller also lends each run a *workspace*. So a plan has no state: it serves many streams at once,
//! allocates nothing, and can be captured in a CUDA graph.
//!
//! | Module | Holds |
//! | --- | --- |
//! | `view` | An array with any strides |
//! | `context` | Leaves the caller's thread as it found it |
//! | `copy` | Copies between views, for those that kernels can't use in place |
//! | `placement` | Where each buffer of one run lies |
//! | `enqueue` | Puts a run in a stream |

#![allow(unsafe_code)]

mod context;
mod copy;
mod enqueue;
mod placement;
mod view;

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

use cudarc::driver::{CudaContext, result, sys};
use tintype_ir::array::Array;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Action, BufferId, Layout, PortBuffer, Role, Verified, slots};

use super::driver::{Cuda, describe};
use super::graph::Graph;
use super::kernel::Function;
use super::recorder::Operation;
use super::{CudaAdapter, CudaBackend, CudaMemory, adopt};
use crate::adapter::{BackendKind, LimitsPolicy, OpenedDevice, unavailable};
use crate::executable::Executable;
use crate::executor::Executor;
use crate::sync::lock;
use context::KeepContext;
pub use context::SetUp;
pub use placement::Placement;
pub use view::CudaView;

/// Longer runs are queued step by step, so that they can be stopped.
const MAX_LISTED_STEPS: usize = 4096;
/// Freeing waits for the whole GPU, so it is put off until this many plans are due.
const MAX_RETIRED_PLANS: usize = 32;
/// What CUDA's own allocations have.
const WORKSPACE_ALIGNMENT: u64 = 256;

/// What all of a device's plans share.
#[derive(Default)]
pub(super) struct Shared {
    copy_kernel: OnceLock<Arc<Function>>,
    /// Those of dropped plans, which some stream may still be running.
    retired: Mutex<Vec<Resources>>,
}

#[derive(Default)]
struct Resources {
    kernels: Vec<Arc<Function>>,
    /// Tables and defaults.
    constants: Vec<CudaMemory>,
    /// The latest runs first, each with its graph once it has been repeated.
    replays: Mutex<VecDeque<(Vec<Operation>, Option<Graph>)>>,
}

#[derive(Clone, Copy)]
enum Address {
    Absolute(u64),
    InWorkspace(u64),
}

/// A plan whose kernels and tables are on a GPU.
pub struct StreamPlan {
    executor: Arc<Executor>,
    plan: Verified,
    resources: Resources,
    /// Each with the strides of its buffer, in bytes.
    ports: Vec<(PortBuffer, Vec<i64>)>,
    /// For each input.
    defaults: Vec<Option<CudaView>>,
    /// By buffer. Each run fills in those of the ports.
    addresses: Vec<Address>,
    scratch_bytes: u64,
    /// By kernel.
    bindings: Vec<Vec<BufferId>>,
    /// Whether a run is one short list of steps, which no data decides.
    is_listed: bool,
    /// Whether a caller's graph may hold its kernels and tables, which must then outlive the plan.
    is_captured: AtomicBool,
}

/// Memory for a caller that has no allocator to lend. Dropping it waits for the whole GPU.
pub struct CudaAllocation {
    cuda: Cuda,
    address: u64,
}

/// Opens the GPU that CUDA gives this number. It waits for no stream, and leaves the thread's context as it was.
pub fn open(ordinal: usize) -> Result<OpenedDevice, Diagnostic> {
    let refuse = |reason: String| unavailable(BackendKind::Cuda, &reason);
    CudaAdapter::all().map_err(refuse)?;
    let _set_up = SetUp::begin();
    let stream = CudaContext::new(ordinal).and_then(|context| {
        let stream = result::stream::create(result::stream::StreamKind::NonBlocking)?;
        // SAFETY: it is this context's, and is never destroyed.
        Ok(unsafe { context.wrap_borrowed_stream(stream) })
    });
    adopt(stream.map_err(describe).map_err(refuse)?, LimitsPolicy::Device)
}

fn backend(executor: &Executor) -> Result<&CudaBackend, Diagnostic> {
    executor.backend_as().ok_or_else(|| Diagnostic::unsupported(None, "only the cuda back end runs on CUDA's streams"))
}

impl StreamPlan {
    /// `defaults` has an entry for each input. `stream` is the caller's, and is only asked whether it is being captured.
    pub fn new<'a>(
        executor: &Arc<Executor>,
        Executable { plan, kernels, .. }: Executable,
        defaults: impl Iterator<Item = Option<&'a Array>>,
        stream: usize,
        _: &SetUp,
    ) -> Result<Self, Diagnostic> {
        let backend = backend(executor)?;
        if plan.is_streamed() {
            return Err(Diagnostic::limit(None, "a run on CUDA arrays must fit the memory budget whole"));
        }
        copy::load_kernel(backend, executor)?;
        backend.free_retired(stream);

        let mut constants = Vec::new();
        let mut upload = |contents: &[u8], bytes: u64| {
            let memory = constants.push_mut(CudaMemory::on_device(&backend.cuda, bytes));
            memory.write(&backend.cuda, contents);
            memory.address()
        };
        let mut upload_default = |array: &Array| {
            let layout = Layout::new(array.ty(), array.extents().iter().map(|&extent| extent as u64).collect());
            CudaView::padded(upload(&layout.pack(array), layout.bytes()), &layout)
        };
        let defaults = defaults.map(|array| array.map(&mut upload_default)).collect();

        let (mut addresses, mut scratch_bytes) = (vec![Address::Absolute(0); plan.buffers.len()], 0);
        for (address, buffer) in addresses.iter_mut().zip(&plan.buffers) {
            match &buffer.role {
                Role::Constant(contents) => *address = Address::Absolute(upload(contents, buffer.bytes)),
                Role::Log => *address = reserve(&mut scratch_bytes, buffer.bytes),
                _ => {}
            }
        }
        for slot in slots::assign(&plan) {
            let address = reserve(&mut scratch_bytes, slot.bytes);
            slot.buffers.iter().for_each(|id| addresses[id.index()] = address);
        }
        if !constants.is_empty() {
            backend.cuda.synchronize();
        }
        backend.verdict("take in the pipeline's tables")?;

        let kernels = kernels.iter().map(|kernel| Arc::clone(kernel.get())).collect();
        let with_strides = |port: PortBuffer| {
            let strides = CudaView::padded(0, &port.part.layout).strides;
            (port, strides)
        };
        let is_listed = |(taken, action)| taken < MAX_LISTED_STEPS && matches!(action, Action::Take(_));
        Ok(Self {
            executor: Arc::clone(executor),
            resources: Resources { kernels, constants, replays: Mutex::default() },
            ports: plan.ports().buffers.into_iter().map(with_strides).collect(),
            defaults,
            addresses,
            scratch_bytes,
            bindings: plan.kernels.iter().map(|kernel| kernel.bindings().map(|(id, _)| id).collect()).collect(),
            is_listed: plan.cursor(0..plan.steps.len()).enumerate().all(is_listed),
            is_captured: false.into(),
            plan,
        })
    }

    pub fn plan(&self) -> &Verified {
        &self.plan
    }

    fn backend(&self) -> &CudaBackend {
        backend(&self.executor).expect("`new` has checked it")
    }
}

/// Takes so many more bytes of a workspace.
fn reserve(taken: &mut u64, bytes: u64) -> Address {
    Address::InWorkspace(mem::replace(taken, *taken + bytes.next_multiple_of(WORKSPACE_ALIGNMENT)))
}

impl Drop for StreamPlan {
    fn drop(&mut self) {
        let resources = mem::take(&mut self.resources);
        if *self.is_captured.get_mut() {
            mem::forget((resources.kernels, resources.constants));
        } else {
            lock(&self.backend().shared.retired).push(resources);
        }
    }
}

impl CudaBackend {
    fn free_retired(&self, stream: usize) {
        let mut retired = lock(&self.shared.retired);
        if retired.len() >= MAX_RETIRED_PLANS && !self.is_capturing(stream) {
            self.cuda.call(|_| result::ctx::synchronize());
            retired.clear();
        }
    }

    fn is_capturing(&self, stream: usize) -> bool {
        // SAFETY: the stream is the caller's.
        let status = self.cuda.call(|_| unsafe { result::stream::is_capturing(stream as sys::CUstream) });
        status != Some(sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }
}

impl CudaAllocation {
    /// Its contents are undefined.
    pub fn new(executor: &Executor, bytes: u64) -> Result<Self, Diagnostic> {
        let (backend, _context) = (backend(executor)?, KeepContext::new());
        // SAFETY: nothing reads it here.
        let address = backend.cuda.call(|_| unsafe { result::malloc_sync(bytes.max(1) as usize) }).unwrap_or(0);
        backend.verdict("allocate an array").map(|()| Self { cuda: backend.cuda.clone(), address })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for CudaAllocation {
    fn drop(&mut self) {
        let _context = KeepContext::new();
        _ = self.cuda.stream.context().bind_to_thread();
        // SAFETY: the address is `cuMemAlloc`'s, and the driver lets every stream finish before it frees that.
        unsafe { sys::cuMemFree_v2(self.address) };
    }
}
