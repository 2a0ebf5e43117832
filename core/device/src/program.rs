//! An executable with its scratch memory, whose steps can be turned into commands for any set of inputs and outputs.

use tintype_ir::Scalar;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{
    self as plan, Action, BufferId, Log, Ports, Role, RunShape, Signature, Step, Submission, Verified, slots,
};

use crate::allocation::{Allocation, Pool};
use crate::backend::{Bindings, BufferBinding, Command, ReplaySlot, Usage, uniform_bytes};
use crate::executable::Executable;
use crate::executor::Executor;

pub(crate) const RUN: &str = "run the pipeline";
/// A timed run takes this many rounds of each loop, which is enough to dispatch every kernel.
pub(crate) const TIMED_ROUNDS: u32 = 2;
/// A long loop waits for the device after this many batches, so that they don't pile up in its queue.
const MAX_QUEUED_BATCHES: u32 = 4;
const FLAG_BYTES: u64 = 16;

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
    /// For the flags that end loops, if there are any.
    flag_readback: Option<Allocation>,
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
        let has_flags = plan.steps.iter().any(|step| matches!(step, Step::Loop { until: Some(_), .. }));
        let flag_readback = has_flags.then(|| pool.take(executor, "stopped", FLAG_BYTES, Usage::Readback));
        let shape = RunShape::whole(plan);
        let program = Self { shape, executable, locations, scratch, uniform, flag_readback, ports };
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
                // A plan with a batched loop has several submissions, so it runs on one set at a time.
                if submission.batch_steps.is_some() {
                    self.submit_loop(executor, sets[0], submission, DebugNames::Omit, |_| Ok(())).await?;
                    continue;
                }
                let mut commands = Vec::with_capacity(sets.len());
                sets.iter().for_each(|set| self.record(&mut commands, set, submission, DebugNames::Omit));
                executor.submit(RUN, &commands).await?;
            }
        }
        Ok(())
    }

    /// Submits a loop a batch at a time, until its rounds or the device end it. After each wait for the device,
    /// `progress` is told how many steps it has taken.
    pub(crate) async fn submit_loop(
        &self,
        executor: &Executor,
        set: &BufferSet,
        submission: &Submission,
        names: DebugNames,
        progress: impl Fn(f64) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let (mut cursor, mut taken, mut queued) = (self.plan().cursor(submission.steps.clone()), 0.0, 0);
        loop {
            let (mut commands, mut polled) = (Vec::new(), None);
            for action in cursor.by_ref().take(submission.batch_steps.unwrap_or(usize::MAX)) {
                match action {
                    Action::Take(step) => commands.extend(self.command(set, step, names)),
                    Action::Poll(flag) => {
                        polled = self.flag_readback.as_ref();
                        commands.extend(polled.map(|to| self.allocation(set, flag).copy_to(to, FLAG_BYTES)));
                        break;
                    }
                }
            }
            if commands.is_empty() {
                return Ok(());
            }
            (taken, queued) = (taken + commands.len() as f64, queued + 1);
            executor.submit(RUN, &commands).await?;
            match polled {
                Some(flag) => {
                    if flag.read(executor, RUN, FLAG_BYTES, |bytes| bytes[..4] != [0; 4]).await? {
                        cursor.leave_loop();
                    }
                }
                None if queued == MAX_QUEUED_BATCHES => executor.finish().await?,
                None => continue,
            }
            queued = 0;
            progress(taken)?;
        }
    }

    /// The command lists of [`submit`](Self::submit), for timing: they are never replayed, loops stop after
    /// [`TIMED_ROUNDS`], and each dispatch is repeated as often as `repeats` says for its kernel.
    pub(crate) fn command_lists<'a>(
        &'a self,
        sets: &[&'a BufferSet],
        mut repeats: impl FnMut(usize) -> u32,
    ) -> Vec<Vec<Command<'a>>> {
        let mut lists = Vec::new();
        for sets in sets.chunks(self.executable.runs_per_submission) {
            for submission in self.submissions() {
                let mut commands = Vec::new();
                for set in sets {
                    commands.extend(self.clear_log(set, submission));
                    let steps = self.plan().cursor(submission.steps.clone()).with_max_rounds(TIMED_ROUNDS).steps();
                    for (taken, step) in (1..).zip(steps) {
                        let times = if let Step::Dispatch(kernel) = step { repeats(kernel) } else { 1 };
                        commands.extend((0..times).filter_map(|_| self.command(set, step, DebugNames::Omit)));
                        if submission.batch_steps.is_some_and(|batch| usize::is_multiple_of(taken, batch)) {
                            lists.push(std::mem::take(&mut commands));
                        }
                    }
                }
                lists.push(commands);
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
        let steps = self.plan().cursor(submission.steps.clone()).steps();
        let run =
            self.clear_log(set, submission).into_iter().chain(steps.filter_map(|it| self.command(set, it, names)));
        if self.submissions().len() > 1 {
            return commands.extend(run);
        }
        commands.push(Command::Run { commands: run.collect(), replay: &set.replay });
    }

    fn clear_log<'a>(&'a self, set: &'a BufferSet, submission: &Submission) -> Option<Command<'a>> {
        let log = self.plan().log.as_ref().filter(|_| submission.steps.start == 0)?;
        let memory = self.allocation(set, log.buffer).memory();
        Some(Command::Clear { memory, bytes: u64::from(Log::HEADER_WORDS) * 4 })
    }

    /// `None` for the steps that only mark out a loop.
    fn command<'a>(&'a self, set: &'a BufferSet, step: Step, names: DebugNames) -> Option<Command<'a>> {
        let (plan, memory) = (self.plan(), |buffer| self.allocation(set, buffer).memory());
        match step {
            Step::Dispatch(index) => Some(Command::Dispatch {
                kernel: &self.executable.kernels[index],
                bindings: &set.bindings[index],
                grid: self.shape.grids[index],
                debug_name: (names == DebugNames::Include).then_some(&plan.kernels[index].name),
            }),
            Step::Copy { from, to, offset_bytes: offset } => {
                Some(Command::Copy { from: memory(from), to: memory(to), offset, bytes: plan.buffers[from].bytes })
            }
            Step::Loop { .. } | Step::OddRounds | Step::EndLoop => None,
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
        pool.give(self.scratch.into_iter().chain([self.uniform]).chain(self.flag_readback));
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
