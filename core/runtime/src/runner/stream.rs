//! Runs on CUDA memory and streams that the caller owns, and that may differ at every run, as a framework's do.
//!
//! Arrays may have any strides and any alignment. A run takes its scratch memory from the caller, allocates nothing, and
//! doesn't wait for the device, so it can be captured in a CUDA graph.
//!
//! ```no_run
//! use tintype_runtime::stream::{CudaView, StreamRunner};
//! use tintype_runtime::{Call, Device, Pipeline, Type};
//!
//! # let (stream, samples, louder, allocate) = (0, 0, 0, |_: u64| 0);
//! let pipeline = Pipeline::parse("input v: f32[N]\nf(x) = v(x) * 2\noutput f[N]")?;
//! let runner = StreamRunner::new(&Device::open_cuda(0)?);
//! let binding = pipeline.bind_for_run(&Call::new().input_shape("v", Type::F32, &[1000]))?;
//! let (run, _warnings) = runner.prepare(&binding, stream)?;
//!
//! let views = [samples, louder].map(|address| Some(CudaView::dense(address, Type::F32, vec![1000])));
//! let placement = run.place(&views)?;
//! let workspace = allocate(placement.workspace_bytes());
//! // SAFETY: all three stay allocated until the stream has finished with them.
//! unsafe { placement.enqueue(stream, workspace, false, &|| false) }?;
//! # Ok::<(), tintype_runtime::Error>(())
//! ```

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tintype_compiler::capacity::{CapacityPlan, Fit};
use tintype_compiler::fallback;
use tintype_device::backends::cuda::stream::{self, SetUp, StreamPlan};
pub use tintype_device::backends::cuda::stream::{CudaAllocation, CudaView, Placement};
use tintype_device::sync::lock;
use tintype_device::{Executable, Executor};
use tintype_plan::{InputSpec, Layout, Messages, RunShape, Verified};

use super::sizing::Sizing;
use crate::outcome::check_messages;
use crate::{Binding, Device, Diagnostic, Error, Prints, Scalar, Wait};

const MAX_EXACT_PLANS: usize = 16;

/// Keeps the plans of one pipeline on one GPU. Threads may share it, each with any stream.
///
/// It chooses between exact kernels and those for a capacity as a [`Runner`](crate::Runner) does.
pub struct StreamRunner {
    device: Device,
    /// The latest first. Its lock is held only briefly.
    exact: Mutex<VecDeque<(Arc<StreamPlan>, Arc<RunShape>)>>,
    /// Locked while compiling.
    sizing: Mutex<(Sizing, Option<Capacity>)>,
}

type Capacity = (Arc<CapacityPlan>, Arc<StreamPlan>);

/// Kernels for one call's sizes, with its params.
pub struct StreamRun {
    plan: Arc<StreamPlan>,
    shape: Arc<RunShape>,
    params: Vec<Scalar>,
    is_exact: bool,
}

impl Device {
    /// The GPU that CUDA gives this number. It waits for no stream, and leaves the thread's context as it was.
    pub fn open_cuda(ordinal: usize) -> Result<Self, Error> {
        Ok(Self::new(stream::open(ordinal)?))
    }

    /// For a caller of a [`StreamRunner`] that has no allocator of its own.
    pub fn allocate_cuda(&self, bytes: u64) -> Result<CudaAllocation, Error> {
        Ok(CudaAllocation::new(self.cuda_executor()?, bytes)?)
    }

    fn cuda_executor(&self) -> Result<&Arc<Executor>, Diagnostic> {
        self.executor.as_ref().filter(|_| self.cuda().is_some()).ok_or_else(|| {
            Diagnostic::unsupported(None, format!("the {} back end takes no CUDA memory", self.info().backend))
        })
    }
}

impl StreamRunner {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), exact: Mutex::default(), sizing: Mutex::default() }
    }

    /// The run, if exact kernels for it are at hand. This is much quicker than binding a call.
    ///
    /// It takes a view for each input, with `None` for a default, and a value for each param.
    pub fn find(&self, inputs: &[Option<CudaView>], params: &[Scalar]) -> Option<StreamRun> {
        let fits = |(view, spec): (&Option<CudaView>, &InputSpec)| {
            view.as_ref().map_or(spec.default.is_some(), |view| view.has_shape_of(&spec.layout))
        };
        self.find_exact(params, |plan| inputs.iter().zip(&plan.signature.inputs).all(fits))
    }

    /// Compiles if need be, and gives the warnings of that. It may be called while `stream` is being captured.
    pub fn prepare(&self, binding: &Binding, stream: usize) -> Result<(StreamRun, Vec<Diagnostic>), Error> {
        let (sizing, capacity) = &mut *lock(&self.sizing);
        if let Some(run) = self.find_binding(binding) {
            return Ok((run, vec![]));
        }
        match sizing.capacity_plan(binding, self.device.limits()) {
            Ok(Some((plan, Fit { params, shape }))) => {
                let loaded = match capacity.as_ref().filter(|(kept, _)| Arc::ptr_eq(kept, &plan)) {
                    Some((_, loaded)) => loaded.clone(),
                    None => self.load(binding, plan.compiled.plan.clone(), stream)?,
                };
                *capacity = Some((plan, loaded.clone()));
                sizing.count_run(binding);
                return Ok((StreamRun { plan: loaded, shape: Arc::new(shape), params, is_exact: false }, vec![]));
            }
            Ok(None) => {}
            Err(bug) if !fallback::may_work_around(&bug) => return Err(bug.into()),
            Err(_) => sizing.abandon_capacity(),
        }
        self.compile_exact(sizing, binding, stream)
    }

    /// For a run that [has no verdict](StreamRun::verdict).
    pub fn prepare_exact(&self, binding: &Binding, stream: usize) -> Result<(StreamRun, Vec<Diagnostic>), Error> {
        self.compile_exact(&mut lock(&self.sizing).0, binding, stream)
    }

    fn find_binding(&self, binding: &Binding) -> Option<StreamRun> {
        let arguments = binding.arguments();
        self.find_exact(&arguments.params, |plan| plan.signature.sizes.iter().map(|it| &it.1).eq(&arguments.sizes))
    }

    fn find_exact(&self, params: &[Scalar], has_sizes: impl Fn(&Verified) -> bool) -> Option<StreamRun> {
        let mut exact = lock(&self.exact);
        let serves = |plan: &Verified| has_sizes(plan) && plan.signature.check_params(params).is_ok();
        let found = exact.iter().position(|(plan, _)| serves(plan.plan()))?;
        let (plan, shape) = exact.remove(found)?;
        exact.push_front((plan.clone(), shape.clone()));
        Some(StreamRun { plan, shape, params: params.to_vec(), is_exact: true })
    }

    fn compile_exact(
        &self,
        sizing: &mut Sizing,
        binding: &Binding,
        stream: usize,
    ) -> Result<(StreamRun, Vec<Diagnostic>), Error> {
        let compiled = sizing.exact_plan(binding, self.device.limits())?;
        let (shape, plan) = (Arc::new(RunShape::whole(&compiled.plan)), self.load(binding, compiled.plan, stream)?);
        let mut exact = lock(&self.exact);
        exact.truncate(MAX_EXACT_PLANS - 1);
        exact.push_front((plan.clone(), shape.clone()));
        Ok((StreamRun { plan, shape, params: binding.arguments().params.clone(), is_exact: true }, compiled.warnings))
    }

    fn load(&self, binding: &Binding, plan: Verified, stream: usize) -> Result<Arc<StreamPlan>, Diagnostic> {
        let (executor, set_up) = (self.device.cuda_executor()?, SetUp::begin());
        let executable = Executable::compile(executor, plan, &self.device.limits(), binding.schedule()).wait()?;
        let defaults = binding.pipeline().ir().inputs().map(|(_, input)| input.default.as_ref());
        StreamPlan::new(executor, executable, defaults, stream, &set_up).map(Arc::new)
    }
}

impl StreamRun {
    /// The type and the extents of each output.
    pub fn outputs(&self) -> &[Layout] {
        &self.shape.ports[self.plan.plan().signature.inputs.len()..]
    }

    /// `views` are the inputs, with `None` for a default, and then the outputs.
    ///
    /// Kernels use a view in place if it is aligned to 16 bytes and its rows are as theirs are. Any other is copied
    /// through the workspace, and so is an output that overlaps another view.
    pub fn place(&self, views: &[Option<CudaView>]) -> Result<Placement<'_>, Diagnostic> {
        self.plan.place(&self.shape, &self.params, views)
    }

    /// The prints of an enqueued run, or its failed `require`. `None` if that may have failed only in a capacity's
    /// padding, so that the run must be repeated with [exact kernels](StreamRunner::prepare_exact).
    pub fn verdict(&self, messages: Messages) -> Option<Result<Prints, Error>> {
        (self.is_exact || messages.failure.is_none()).then(|| check_messages(messages, &[]))
    }
}
