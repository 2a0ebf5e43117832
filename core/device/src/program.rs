//! An executable with its scratch memory, whose steps can be turned into commands for any set of inputs and outputs.

use tintype_ir::Scalar;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{self as plan, BufferId, Log, Ports, Role, RunShape, Signature, Step, Submission, Verified, slots};

use crate::allocation::{Allocation, Pool};
use crate::backend::{Bindings, BufferBinding, Command, ReplaySlot, Usage, uniform_bytes};
use crate::executable::Executable;
use crate::executor::Executor;

pub(crate) const RUN: &str = "run the pipeline";

/// Where one of the plan's buffers is.
#[derive(Clone, Copy)]
enum Location {
    /// An index into [`Program::scratch`].
    Scratch(usize),
    /// An index into [`BufferSet::allocations`].
    Set(usize),
}

pub struct Program {
    executable: Executable,
    /// By the plan's buffer handles. `None` for a buffer that no step uses.
    locations: Vec<Option<Location>>,
    /// Tables, intermediates and the log, which all runs share.
    scratch: Vec<Allocation>,
    uniform: Allocation,
    /// Without the streamed buffers, which are in the scratch memory while they are live.
    pub(crate) ports: Ports,
    /// How much of the plan its runs use.
    pub(crate) shape: RunShape,
}

/// Inputs and outputs for a [`Program`], bound to its kernels.
pub struct BufferSet {
    /// In the order of the program's port buffers.
    allocations: Vec<Allocation>,
    /// By kernel.
    bindings: Vec<Bindings>,
    replay: ReplaySlot,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DebugNames {
    Include,
    /// For timed runs, since debug groups cost time to record.
    Omit,
}

impl Program {
    pub(crate) fn new(executor: &Executor, executable: Executable, params: &[Scalar], pool: &mut Pool) -> Self {
        let plan = &executable.plan;
        let mut ports = plan.ports();
        ports.buffers.retain(|port_buffer| !port_buffer.is_streamed);
        let mut locations = vec![None; plan.buffers.len()];
        for (index, port_buffer) in ports.buffers.iter().enumerate() {
            locations[port_buffer.buffer.index()] = Some(Location::Set(index));
        }
        let mut scratch = Vec::new();
        for (id, buffer) in
            plan.buffers.iter_enumerated().filter(|(_, buffer)| matches!(buffer.role, Role::Constant(_) | Role::Log))
        {
            locations[id.index()] = Some(Location::Scratch(scratch.len()));
            let allocation = scratch.push_mut(pool.take(executor, &buffer.name, buffer.bytes, Usage::Storage));
            if let Role::Constant(contents) = &buffer.role {
                allocation.write(executor, contents);
            }
        }
        for slot in slots::assign(plan) {
            slot.buffers.iter().for_each(|id| locations[id.index()] = Some(Location::Scratch(scratch.len())));
            let names: Vec<_> = slot.buffers.iter().map(|&id| plan.buffers[id].name.as_str()).collect();
            scratch.push(pool.take(executor, &names.join(", "), slot.bytes, Usage::Storage));
        }
        let uniform =
            pool.take(executor, "params", uniform_bytes(Signature::uniform_words(params).count()), Usage::Uniform);
        let program = Self { shape: RunShape::whole(plan), executable, locations, scratch, uniform, ports };
        program.write_params(executor, params);
        program
    }

    pub fn plan(&self) -> &Verified {
        &self.executable.plan
    }

    /// Sets the params for the runs submitted from now on, and says whether it could. It can't once a caller's
    /// encoder may hold a run that needs the old ones.
    pub fn try_set_params(&self, executor: &Executor, params: &[Scalar]) -> bool {
        let is_owned = self.uniform.is_owned();
        if is_owned {
            self.write_params(executor, params);
        }
        is_owned
    }

    /// The operations of one run, counted from its code.
    pub fn operations(&self) -> f64 {
        self.submissions().iter().map(|submission| submission.operations as f64).sum()
    }

    /// The memory that one [`BufferSet`] takes.
    pub fn set_bytes(&self) -> u64 {
        self.port_buffers().map(|buffer| buffer.bytes).sum()
    }

    /// Allocates `count` sets with the contents of `source`.
    pub async fn duplicate_set(
        &self,
        executor: &Executor,
        source: &BufferSet,
        count: u64,
    ) -> Result<Vec<BufferSet>, Diagnostic> {
        const ACTION: &str = "allocate the inputs and outputs to rotate through";
        let allocate = |buffer: &plan::Buffer| Allocation::new(executor, &buffer.name, buffer.bytes, Usage::Storage);
        let new_set = |_| self.bind_set(executor, self.port_buffers().map(allocate).collect());
        let sets: Vec<_> = executor.guard(ACTION, || (0..count).map(new_set).collect()).await?;
        // Copying the outputs too spares a timed run the zeroing that wgpu does on a buffer's first use.
        let pairs = sets.iter().flat_map(|set| source.allocations.iter().zip(&set.allocations));
        let commands: Vec<_> = pairs.map(|(from, to)| from.copy_to(to, from.bytes())).collect();
        executor.submit(ACTION, &commands).await?;
        executor.finish().await?;
        Ok(sets)
    }

    /// Submits a run on each of `sets`, with no transfers, as many in a submission as the watchdog allows.
    pub async fn submit(&self, executor: &Executor, sets: &[&BufferSet]) -> Result<(), Diagnostic> {
        for sets in sets.chunks(self.executable.runs_per_submission) {
            for submission in self.submissions() {
                let mut commands = Vec::with_capacity(sets.len());
                sets.iter().for_each(|set| self.record(&mut commands, set, submission, DebugNames::Omit));
                executor.submit(RUN, &commands).await?;
            }
        }
        Ok(())
    }

    /// The command lists of [`submit`](Self::submit), for timing: they are never replayed, and each dispatch is repeated
    /// as often as `repeats` says for its kernel.
    pub(crate) fn command_lists<'a>(
        &'a self,
        sets: &[&'a BufferSet],
        mut repeats: impl FnMut(usize) -> u32,
    ) -> Vec<Vec<Command<'a>>> {
        let mut lists = Vec::new();
        for sets in sets.chunks(self.executable.runs_per_submission) {
            for submission in self.submissions() {
                let commands = lists.push_mut(Vec::new());
                sets.iter()
                    .for_each(|set| self.record_steps(commands, set, submission, DebugNames::Omit, &mut repeats));
            }
        }
        lists
    }

    /// Appends the commands of a submission. If that is the whole run, the back end may replay it.
    pub(crate) fn record<'a>(
        &'a self,
        commands: &mut Vec<Command<'a>>,
        set: &'a BufferSet,
        submission: &Submission,
        names: DebugNames,
    ) {
        if self.submissions().len() > 1 {
            return self.record_steps(commands, set, submission, names, |_| 1);
        }
        let mut run = Vec::with_capacity(submission.steps.len() + 1);
        self.record_steps(&mut run, set, submission, names, |_| 1);
        commands.push(Command::Run { commands: run, replay: &set.replay });
    }

    fn record_steps<'a>(
        &'a self,
        commands: &mut Vec<Command<'a>>,
        set: &'a BufferSet,
        submission: &Submission,
        names: DebugNames,
        mut repeats: impl FnMut(usize) -> u32,
    ) {
        let (plan, memory) = (self.plan(), |buffer| self.allocation(set, buffer).memory());
        if let (Some(log), 0) = (&plan.log, submission.steps.start) {
            commands.push(Command::Clear { memory: memory(log.buffer), bytes: u64::from(Log::HEADER_WORDS) * 4 });
        }
        for step in &plan.steps[submission.steps.clone()] {
            match *step {
                Step::Dispatch(index) => commands.extend((0..repeats(index)).map(|_| Command::Dispatch {
                    kernel: &self.executable.kernels[index],
                    bindings: &set.bindings[index],
                    grid: self.shape.grids[index],
                    debug_name: (names == DebugNames::Include).then_some(&plan.kernels[index].name),
                })),
                Step::Copy { from, to, offset_bytes: offset } => {
                    let bytes = plan.buffers[from].bytes;
                    commands.push(Command::Copy { from: memory(from), to: memory(to), offset, bytes });
                }
            }
        }
    }

    pub(crate) fn submissions(&self) -> &[Submission] {
        &self.executable.submissions
    }

    /// Binds an allocation for each of its port buffers.
    pub(crate) fn bind_set(&self, executor: &Executor, allocations: Vec<Allocation>) -> BufferSet {
        let mut set = BufferSet { allocations, bindings: Vec::new(), replay: ReplaySlot::new() };
        set.bindings = (0..self.plan().kernels.len()).map(|kernel| self.bind_kernel(executor, &set, kernel)).collect();
        set
    }

    pub(crate) fn allocation<'a>(&'a self, set: &'a BufferSet, buffer: BufferId) -> &'a Allocation {
        match self.locations[buffer.index()].expect("every buffer that a step uses has a location") {
            Location::Scratch(index) => &self.scratch[index],
            Location::Set(index) => &set.allocations[index],
        }
    }

    /// Its own allocations, which are in no set.
    pub(crate) fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.scratch.iter().chain([&self.uniform])
    }

    pub(crate) fn recycle(self, pool: &mut Pool) {
        pool.give(self.scratch.into_iter().chain([self.uniform]));
    }

    fn write_params(&self, executor: &Executor, params: &[Scalar]) {
        let bytes: Vec<u8> = Signature::uniform_words(params).flat_map(u32::to_le_bytes).collect();
        self.uniform.write(executor, &bytes);
    }

    fn port_buffers(&self) -> impl Iterator<Item = &plan::Buffer> {
        self.ports.buffers.iter().map(|port_buffer| &self.plan().buffers[port_buffer.buffer])
    }

    fn bind_kernel(&self, executor: &Executor, set: &BufferSet, index: usize) -> Bindings {
        let plan = self.plan();
        let kernel = &plan.kernels[index];
        let storage = kernel.bindings().map(|(buffer, _)| (self.allocation(set, buffer), plan.buffers[buffer].bytes));
        let uniform = (!kernel.params.is_empty()).then(|| (&self.uniform, self.uniform.bytes()));
        let buffers: Vec<_> = (0..)
            .zip(storage.chain(uniform))
            .map(|(binding, (allocation, bytes))| BufferBinding { binding, memory: allocation.memory(), bytes })
            .collect();
        executor.bind(&self.executable.kernels[index], &kernel.name, &buffers)
    }
}

impl BufferSet {
    pub(crate) fn consists_of(&self, allocations: &[&Allocation]) -> bool {
        self.allocations.iter().zip(allocations).all(|(own, other)| own.memory().is_alias_of(other.memory()))
    }
}
