//! A plan with its kernels and its scratch memory, and the loop that takes its steps.

use std::cell::Cell;
use std::time::Duration;

use tintype_ir::Scalar;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{
    Action, BufferId, Layout, Log, Messages, PortBuffer, RunShape, Signature, Step, Submission, Verified,
};

use super::Workers;
use super::kernel::HostKernel;
use super::memory::Memory;
use crate::cache::KernelCache;
use crate::timing::DispatchTime;

/// About a hundredth of a second.
const PROGRESS_OPERATIONS: f64 = 1e8;
/// What a dispatch counts for in the progress, however little it does.
const MIN_DISPATCH_OPERATIONS: f64 = 1e4;
const MAX_PROFILED_DISPATCHES: usize = 4096;

pub struct HostProgram {
    plan: Verified,
    workers: Workers,
    kernels: Vec<HostKernel>,
    /// By kernel: about how often a run dispatches it.
    dispatch_counts: Vec<u64>,
    /// Their ends are where streamed buffers are copied.
    submissions: Vec<Submission>,
    ports: Vec<PortBuffer>,
    /// The buffers that a run touches.
    used: Vec<BufferId>,
    memory: Memory,
    shape: RunShape,
}

/// A caller's hold on a run. Each function is called on the caller's thread.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    pub should_stop: Option<&'a dyn Fn() -> bool>,
    /// Is told the operations done, and their total.
    pub progress: Option<&'a dyn Fn(f64, f64)>,
}

/// The times of one run.
pub struct Profile {
    /// By kernel: all its dispatches together.
    pub kernels: Vec<Duration>,
    /// The first few thousand.
    pub dispatches: Vec<DispatchTime>,
}

impl HostProgram {
    /// Translates the kernels that `cache` lacks. The plan must have been verified for a CPU.
    pub fn new(plan: Verified, workers: &Workers, cache: Option<&KernelCache>) -> Result<Self, Diagnostic> {
        if !plan.target().is_cpu() {
            return Err(Diagnostic::argument(None, "the cpu back end can't run a plan for a GPU"));
        }
        let kernels = (0..plan.kernels.len()).map(|index| HostKernel::new(&plan, index, cache));
        let ports = plan.ports().buffers;
        let mut used: Vec<_> = plan.steps.iter().flat_map(|&step| plan.buffers_used_by(step)).collect();
        used.extend(ports.iter().map(|it| it.buffer).chain(plan.log.as_ref().map(|log| log.buffer)));
        Ok(Self {
            workers: workers.clone(),
            kernels: kernels.collect::<Result<_, _>>()?,
            dispatch_counts: plan.dispatch_counts(),
            submissions: plan.submissions(&plan.target().watchdog),
            ports,
            used,
            memory: Memory::new(&plan),
            shape: RunShape::whole(&plan),
            plan,
        })
    }

    pub fn plan(&self) -> &Verified {
        &self.plan
    }

    /// Makes the runs from now on use only this much of the plan.
    pub fn set_shape(&mut self, shape: RunShape) {
        assert!(shape.is_within(&self.plan), "kernels are safe only within their verified grids");
        self.shape = shape;
    }

    /// Those of the arrays that [`run`](Self::run) writes.
    pub fn output_layouts(&self) -> &[Layout] {
        &self.shape.ports[self.plan.signature.inputs.len()..]
    }

    /// The next run allocates again.
    pub fn free_memory(&mut self) {
        self.memory.free();
    }

    /// The operations of one run, counted from its code.
    pub fn operations(&self) -> f64 {
        (0..self.kernels.len())
            .map(|index| self.dispatch_counts[index] as f64 * cost(&self.kernels, &self.shape, index))
            .sum()
    }

    /// Runs on dense arrays, each of exactly its port's size. The outputs may hold anything before, and mean nothing
    /// after an error or a failed `require`.
    pub fn run(
        &mut self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        params: &[Scalar],
        control: Control,
    ) -> Result<Messages, Diagnostic> {
        self.take_steps(inputs, outputs, params, control, &mut |_, dispatch| dispatch())
    }

    /// Like [`run`](Self::run), and times each dispatch.
    pub fn profile(
        &mut self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        params: &[Scalar],
        control: Control,
        clock: &dyn Fn() -> Duration,
    ) -> Result<Profile, Diagnostic> {
        let mut profile = Profile { kernels: vec![Duration::ZERO; self.kernels.len()], dispatches: Vec::new() };
        let mut first = None;
        self.take_steps(inputs, outputs, params, control, &mut |kernel, dispatch| {
            let start = clock();
            dispatch()?;
            let (duration, start) = (clock().saturating_sub(start), start.saturating_sub(*first.get_or_insert(start)));
            profile.kernels[kernel] += duration;
            if profile.dispatches.len() < MAX_PROFILED_DISPATCHES {
                profile.dispatches.push(DispatchTime { kernel, start, duration });
            }
            Ok(())
        })?;
        Ok(profile)
    }

    fn take_steps(
        &mut self,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        params: &[Scalar],
        control: Control,
        around: &mut dyn FnMut(usize, Dispatcher) -> Result<(), Diagnostic>,
    ) -> Result<Messages, Diagnostic> {
        let lengths = inputs.iter().map(|it| it.len() as u64).chain(outputs.iter().map(|it| it.len() as u64));
        let expected = self.shape.ports.iter().map(|it| it.elements().saturating_mul(it.ty().bytes() as u64));
        if inputs.len() != self.plan.signature.inputs.len() || !lengths.eq(expected) {
            return Err(Diagnostic::argument(None, "the plan was made for arrays of other sizes"));
        }
        let monitor = Monitor::start(control, if control.progress.is_some() { self.operations() } else { 0.0 });
        let Self { plan, workers, kernels, submissions, ports, used, memory, shape, .. } = self;
        let params: Vec<u32> = Signature::uniform_words(params).collect();
        let mut buffers = memory.bind((plan, shape, ports), used, inputs, outputs)?;
        if let Some(log) = &plan.log {
            buffers.block(log.buffer)[..Log::HEADER_WORDS as usize * 4].fill(0);
        }
        let resident = || ports.iter().filter(|it| !it.is_streamed);
        resident().filter(|it| it.port < inputs.len()).for_each(|it| buffers.transfer(it));
        let mut done = 0.0;
        for submission in submissions.iter() {
            submission.uploads.iter().for_each(|it| buffers.transfer(it));
            let mut cursor = plan.cursor(submission.steps.clone());
            while let Some(action) = cursor.next() {
                match action {
                    Action::Take(Step::Dispatch(index)) => {
                        let (kernel, grid) = (&kernels[index], shape.grids[index]);
                        let poll = |groups| monitor.poll(done + groups as f64 * kernel.workgroup_operations as f64);
                        around(index, &mut || {
                            kernel.dispatch(workers, buffers.lend(plan.kernels[index].bindings()), &params, grid, &poll)
                        })?;
                        done += cost(kernels, shape, index);
                    }
                    Action::Take(Step::Copy { from, to, offset_bytes }) => {
                        buffers.copy(from, to, offset_bytes as usize)
                    }
                    Action::Poll(flag) if buffers.read(flag).iter().take(4).any(|&it| it != 0) => cursor.leave_loop(),
                    Action::Take(_) | Action::Poll(_) => {}
                }
            }
            submission.downloads.iter().for_each(|it| buffers.transfer(it));
        }
        resident().filter(|it| it.port >= inputs.len()).for_each(|it| buffers.transfer(it));
        let decode = |log: &Log| {
            let bytes = buffers.read(log.buffer);
            log.decode(bytemuck::cast_slice(&bytes[..bytes.len() / 4 * 4]))
        };
        Ok(plan.log.as_ref().map(decode).unwrap_or_default())
    }
}

type Dispatcher<'a> = &'a mut dyn FnMut() -> Result<(), Diagnostic>;

fn cost(kernels: &[HostKernel], shape: &RunShape, index: usize) -> f64 {
    kernels[index].operations(shape.grids[index]).max(MIN_DISPATCH_OPERATIONS)
}

struct Monitor<'a> {
    control: Control<'a>,
    total: f64,
    reported: Cell<f64>,
}

impl<'a> Monitor<'a> {
    fn start(control: Control<'a>, total: f64) -> Self {
        control.progress.inspect(|report| report(0.0, total));
        Self { control, total, reported: Cell::new(0.0) }
    }

    /// Says whether to stop.
    fn poll(&self, done: f64) -> bool {
        if let Some(report) = self.control.progress.filter(|_| done >= self.reported.get() + PROGRESS_OPERATIONS) {
            self.reported.set(done);
            // A loop that ends by its data may take more rounds than were counted.
            report(done, self.total.max(done + PROGRESS_OPERATIONS));
        }
        self.control.should_stop.is_some_and(|should_stop| should_stop())
    }
}
