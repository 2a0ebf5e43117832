//! A run as a CUDA graph. It is built node by node, since capturing a stream would disturb the caller's other threads.

#![allow(unsafe_code)]

use std::ptr::null_mut;

use cudarc::driver::{DriverError, sys};

use super::driver::Cuda;
use super::recorder::{Operation, pitched_copy};

pub(super) struct Graph {
    cuda: Cuda,
    executable: sys::CUgraphExec,
}

// SAFETY: any thread may use the handle, one at a time, which is all that a type that isn't `Sync` allows.
unsafe impl Send for Graph {}

impl Graph {
    /// Each of `operations` waits for the one before it. Their kernels must outlive the graph.
    pub fn new(cuda: &Cuda, operations: &[Operation]) -> Result<Self, DriverError> {
        let (context, mut graph, mut executable) = (cuda.stream.context().cu_ctx(), null_mut(), null_mut());
        // SAFETY: the graph lives between these calls, and the executable doesn't depend on it.
        unsafe {
            sys::cuGraphCreate(&mut graph, 0).result()?;
            let nodes =
                operations.iter().try_fold(None, |last, operation| add_node(graph, context, last, operation).map(Some));
            let instantiated = nodes.and_then(|_| sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result());
            sys::cuGraphDestroy(graph);
            instantiated.map(|()| Self { cuda: cuda.clone(), executable })
        }
    }

    pub fn launch(&self, stream: sys::CUstream) -> Result<(), DriverError> {
        // SAFETY: it is launched only in place of operations that are equal to its own.
        unsafe { sys::cuGraphLaunch(self.executable, stream) }.result()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        _ = self.cuda.stream.context().bind_to_thread();
        // SAFETY: the driver lets the launches that are in flight finish.
        unsafe { sys::cuGraphExecDestroy(self.executable) };
    }
}

/// # Safety
///
/// `graph` must be live, and `after` one of its nodes.
unsafe fn add_node(
    graph: sys::CUgraph,
    context: sys::CUcontext,
    after: Option<sys::CUgraphNode>,
    operation: &Operation,
) -> Result<sys::CUgraphNode, DriverError> {
    let (mut node, after) = (null_mut(), after.as_slice());
    let (count, after) = (after.len(), after.first().map_or(std::ptr::null(), std::ptr::from_ref));
    // SAFETY: the driver copies each description, a launch's arguments included, before it returns.
    let result = match *operation {
        Operation::Launch(ref launch) => {
            let (kernel, mut arguments) = (&launch.kernel, launch.arguments());
            let launch = sys::CUDA_KERNEL_NODE_PARAMS {
                func: kernel.function,
                gridDimX: launch.grid[0],
                gridDimY: launch.grid[1],
                gridDimZ: launch.grid[2],
                blockDimX: kernel.block[0],
                blockDimY: kernel.block[1],
                blockDimZ: kernel.block[2],
                sharedMemBytes: kernel.dynamic_shared_bytes,
                kernelParams: arguments.as_mut_ptr(),
                extra: null_mut(),
                kern: null_mut(),
                ctx: null_mut(),
            };
            unsafe { sys::cuGraphAddKernelNode_v2(&mut node, graph, after, count, &launch) }
        }
        Operation::Clear { address: dst, bytes } => {
            let width = bytes as usize;
            let clear = sys::CUDA_MEMSET_NODE_PARAMS { dst, pitch: width, value: 0, elementSize: 1, width, height: 1 };
            unsafe { sys::cuGraphAddMemsetNode(&mut node, graph, after, count, &clear, context) }
        }
        Operation::Copy { from, to, bytes } => {
            let copy = pitched_copy((from, bytes), (to, bytes), bytes, 1);
            unsafe { sys::cuGraphAddMemcpyNode(&mut node, graph, after, count, &copy, context) }
        }
        Operation::Timestamp(ref timestamp) => unsafe {
            sys::cuGraphAddEventRecordNode(&mut node, graph, after, count, timestamp.0.cu_event())
        },
    };
    result.result().map(|()| node)
}
