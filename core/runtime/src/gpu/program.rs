//! A plan with its memory on the device, ready to be recorded any number of times.

use tintype_ir::Arguments;
use tintype_plan::{BufferId, Log, Plan, Ports, Role, Step, Submission, slots};

use super::buffer::{Buffer, Pool, Usage};
use super::kernels::{Bindings, uniform_bytes};
use super::recorder::Replay;
use super::{Gpu, Kernels, Recorder};
use crate::Diagnostic;

#[derive(Clone, Copy)]
enum Place {
    /// An index into [`Program::scratch`].
    Scratch(usize),
    /// An index into [`BufferSet::buffers`].
    Set(usize),
    Unused,
}

pub(crate) struct Program {
    kernels: Kernels,
    /// By the plan's buffer handles.
    places: Vec<Place>,
    /// Tables, intermediates and the log, which all runs share.
    scratch: Vec<Buffer>,
    uniform: Buffer,
    /// Without the windows that are streamed, which take turns in the scratch memory.
    pub(super) ports: Ports,
}

/// Inputs and outputs for a [`Program`], bound to its kernels.
pub(crate) struct BufferSet {
    /// For the windows of the inputs, and then of the outputs.
    buffers: Vec<Buffer>,
    /// By kernel.
    bindings: Vec<Bindings>,
    replay: Replay,
}

impl Program {
    pub fn new(gpu: &Gpu, kernels: Kernels, arguments: &Arguments, pool: &mut Pool) -> Self {
        let plan = &kernels.plan;
        let mut ports = plan.ports();
        ports.buffers.retain(|port_buffer| !port_buffer.is_streamed);
        let mut places = vec![Place::Unused; plan.buffers.len()];
        for (index, port_buffer) in ports.buffers.iter().enumerate() {
            places[port_buffer.buffer.index()] = Place::Set(index);
        }
        let mut scratch = Vec::new();
        for (id, buffer) in
            plan.buffers.iter_enumerated().filter(|(_, buffer)| matches!(buffer.role, Role::Constant(_) | Role::Log))
        {
            places[id.index()] = Place::Scratch(scratch.len());
            let memory = scratch.push_mut(pool.take(gpu, &buffer.name, buffer.bytes, Usage::Storage));
            if let Role::Constant(contents) = &buffer.role {
                memory.write(gpu, contents);
            }
        }
        for slot in slots::assign(plan) {
            slot.buffers.iter().for_each(|buffer| places[buffer.index()] = Place::Scratch(scratch.len()));
            let names: Vec<_> = slot.buffers.iter().map(|&buffer| plan.buffers[buffer].name.as_str()).collect();
            scratch.push(pool.take(gpu, &names.join(", "), slot.bytes, Usage::Storage));
        }
        let uniform = pool.take(gpu, "params", uniform_bytes(arguments.param_words().count()), Usage::Uniform);
        let program = Self { kernels, places, scratch, uniform, ports };
        program.set_params(gpu, arguments);
        program
    }

    /// For the runs submitted from now on. It refuses once a caller's encoder may hold a run that needs the old ones.
    pub fn set_params(&self, gpu: &Gpu, arguments: &Arguments) -> bool {
        let is_free = !self.uniform.is_lent();
        if is_free {
            let bytes: Vec<u8> = arguments.param_words().flat_map(u32::to_le_bytes).collect();
            self.uniform.write(gpu, &bytes);
        }
        is_free
    }

    pub fn plan(&self) -> &Plan {
        &self.kernels.plan
    }

    pub(super) fn submissions(&self) -> &[Submission] {
        &self.kernels.submissions
    }

    /// The memory that one [`BufferSet`] takes.
    pub fn set_bytes(&self) -> u64 {
        self.set_members().map(|buffer| buffer.bytes).sum()
    }

    pub fn new_set(&self, gpu: &Gpu, pool: &mut Pool) -> BufferSet {
        let buffers = self.set_members().map(|buffer| pool.take(gpu, &buffer.name, buffer.bytes, Usage::Storage));
        self.set_of(gpu, buffers.collect())
    }

    /// Binds a buffer for each window of its [`ports`](Self::ports).
    pub(super) fn set_of(&self, gpu: &Gpu, buffers: Vec<Buffer>) -> BufferSet {
        let mut set = BufferSet { buffers, bindings: Vec::new(), replay: Replay::default() };
        set.bindings = (0..self.plan().kernels.len()).map(|kernel| self.bind(gpu, &set, kernel)).collect();
        set
    }

    /// Submits a run on each of `sets` and nothing else: as many together as the watchdog allows.
    pub async fn submit(&self, gpu: &Gpu, action: &str, sets: &[&BufferSet]) -> Result<(), Diagnostic> {
        if let [submission] = self.submissions() {
            let record = |recorder: &mut Recorder, set: &BufferSet| {
                let dispatch = |recorder: &mut Recorder, kernel| self.dispatch(recorder, set, kernel);
                recorder.repeatable(&set.replay, |recorder| self.record_steps(recorder, set, submission, dispatch));
            };
            for sets in sets.chunks(self.kernels.runs_per_submission) {
                gpu.submit(action, |recorder| sets.iter().for_each(|set| record(recorder, set))).await?;
            }
            return Ok(());
        }
        self.submit_with(gpu, action, sets, |recorder, set, kernel| self.dispatch(recorder, set, kernel)).await
    }

    /// Like [`submit`](Self::submit), and leaves each kernel to `dispatch`.
    pub(super) async fn submit_with(
        &self,
        gpu: &Gpu,
        action: &str,
        sets: &[&BufferSet],
        mut dispatch: impl FnMut(&mut Recorder, &BufferSet, usize),
    ) -> Result<(), Diagnostic> {
        for sets in sets.chunks(self.kernels.runs_per_submission) {
            for submission in self.submissions() {
                let record = |recorder: &mut Recorder| {
                    for set in sets {
                        self.record_steps(recorder, set, submission, |recorder, kernel| {
                            dispatch(recorder, set, kernel)
                        });
                    }
                };
                gpu.submit(action, record).await?;
            }
        }
        Ok(())
    }

    /// Records a submission with a debug group around each kernel.
    pub(super) fn record_in_groups(&self, recorder: &mut Recorder, set: &BufferSet, submission: &Submission) {
        let dispatch = |recorder: &mut Recorder, kernel: usize| {
            recorder.debug_group(&self.plan().kernels[kernel].name, |recorder| self.dispatch(recorder, set, kernel));
        };
        match self.submissions() {
            [_] => recorder.repeatable(&set.replay, |recorder| self.record_steps(recorder, set, submission, dispatch)),
            _ => self.record_steps(recorder, set, submission, dispatch),
        }
    }

    pub(super) fn dispatch(&self, recorder: &mut Recorder, set: &BufferSet, kernel: usize) {
        recorder.dispatch(&self.kernels.compiled[kernel], &set.bindings[kernel], self.plan().kernels[kernel].grid);
    }

    /// Records one whole run, and leaves each kernel to `dispatch`. CUDA's watchdog times only single kernels.
    #[cfg(cuda)]
    pub(super) fn record_with(
        &self,
        recorder: &mut Recorder,
        set: &BufferSet,
        mut dispatch: impl FnMut(&mut Recorder, usize),
    ) {
        self.submissions().iter().for_each(|submission| self.record_steps(recorder, set, submission, &mut dispatch));
    }

    fn record_steps(
        &self,
        recorder: &mut Recorder,
        set: &BufferSet,
        submission: &Submission,
        mut dispatch: impl FnMut(&mut Recorder, usize),
    ) {
        let plan = self.plan();
        if let (Some(log), 0) = (&plan.log, submission.steps.start) {
            recorder.clear(self.buffer(set, log.buffer), u64::from(Log::HEADER_WORDS) * 4);
        }
        for step in &plan.steps[submission.steps.clone()] {
            match *step {
                Step::Dispatch(kernel) => dispatch(recorder, kernel),
                Step::Copy { from, to, offset_bytes } => {
                    let (source, target) = (self.buffer(set, from), self.buffer(set, to));
                    recorder.copy(source, target, offset_bytes, plan.buffers[from].bytes);
                }
            }
        }
    }

    pub(super) fn buffer<'a>(&'a self, set: &'a BufferSet, buffer: BufferId) -> &'a Buffer {
        match self.places[buffer.index()] {
            Place::Scratch(index) => &self.scratch[index],
            Place::Set(index) => &set.buffers[index],
            Place::Unused => unreachable!("every buffer that a step uses has a place"),
        }
    }

    /// All that it holds itself.
    pub(super) fn memory(&self) -> impl Iterator<Item = &Buffer> {
        self.scratch.iter().chain([&self.uniform])
    }

    pub(super) fn recycle(self, pool: &mut Pool) {
        pool.give(self.scratch.into_iter().chain([self.uniform]));
    }

    fn set_members(&self) -> impl Iterator<Item = &tintype_plan::Buffer> {
        self.ports.buffers.iter().map(|port_buffer| &self.plan().buffers[port_buffer.buffer])
    }

    fn bind(&self, gpu: &Gpu, set: &BufferSet, index: usize) -> Bindings {
        let plan = self.plan();
        let kernel = &plan.kernels[index];
        let storage = kernel.bindings().map(|(buffer, _)| (self.buffer(set, buffer), plan.buffers[buffer].bytes));
        let uniform = (!kernel.params.is_empty()).then(|| (&self.uniform, self.uniform.bytes()));
        self.kernels.compiled[index].bind(gpu, &kernel.name, (0..).zip(storage.chain(uniform)))
    }
}

impl BufferSet {
    pub(super) fn holds<'a>(&'a self, buffers: impl Iterator<Item = &'a Buffer>) -> bool {
        self.buffers.iter().zip(buffers).all(|(own, other)| own.is(other))
    }

    /// Makes its contents those of `source`, a set of the same program.
    pub fn copy_from(&self, recorder: &mut Recorder, source: &BufferSet) {
        for (from, to) in source.buffers.iter().zip(&self.buffers) {
            recorder.copy(from, to, 0, from.bytes());
        }
    }
}
