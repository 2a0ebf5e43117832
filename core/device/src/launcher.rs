//! Runs a program on a caller's data: host arrays go through staging memory, and resident arrays are bound in place.
//!
//! A plan for a capacity has strides of its own, so there resident arrays are staged too, by copies on the device.

use std::sync::Arc;

use tintype_ir::Scalar;
use tintype_ir::array::{Array, ArrayView};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::suggest::byte_size;
use tintype_plan::{BufferId, Layout, Log, Messages, Part, PortBuffer, Ports, RunShape, Submission};

use crate::allocation::{Allocation, Pool};
use crate::backend::{Command, Usage};
use crate::corner_copies::CornerCopies;
use crate::device_array::DeviceArray;
use crate::executable::Executable;
use crate::executor::Executor;
use crate::program::{BufferSet, DebugNames, Program, RUN};

/// Enough for callers that alternate between a few buffers.
const MAX_CACHED_SETS: usize = 8;
/// A recorded run can't wait for the device, so it holds every round of every loop.
const MAX_RECORDED_STEPS: usize = 1 << 20;
const READ_BACK: &str = "give back the results";

/// The data of one run. A port is an input or an output, and is resident if its data stays on the device.
#[derive(Clone, Copy)]
pub struct PortData<'a> {
    /// For each input, unless it is resident.
    pub arrays: &'a [Option<ArrayView<'a>>],
    /// For the inputs and then the outputs. Those past its end aren't resident.
    pub resident: &'a [Option<Arc<DeviceArray>>],
}

impl PortData<'_> {
    fn is_resident(&self, port: usize) -> bool {
        matches!(self.resident.get(port), Some(Some(_)))
    }
}

/// The outputs on their way to the host, each once any part of it has arrived.
pub struct PartialOutputs(Vec<Option<Array>>);

pub struct Launcher {
    program: Program,
    /// For each of the program's port buffers, unless its port is resident.
    staging: Vec<Option<Allocation>>,
    /// Likewise, for the outputs alone.
    readbacks: Vec<Option<Allocation>>,
    /// Shared by the streamed outputs, which are read back one at a time.
    stream_readback: Option<Allocation>,
    log_readback: Option<Allocation>,
    /// The most recently used first.
    sets: Vec<BufferSet>,
    /// For the resident arrays of the latest [`bind`](Self::bind) that are staged.
    copies: CornerCopies,
}

impl Launcher {
    /// `is_bound` is asked about the inputs and then the outputs: whether a resident array will be bound in its place.
    /// Whatever isn't taken from `pool` is freed.
    pub async fn new(
        executor: &Executor,
        executable: Executable,
        params: &[Scalar],
        is_bound: impl Fn(usize) -> bool,
        mut pool: Pool,
    ) -> Result<Self, Diagnostic> {
        let action = format!("allocate the pipeline's buffers ({})", byte_size(executable.plan.memory_bytes()));
        let allocate = move || {
            let program = Program::new(executor, executable, params, &mut pool);
            let (plan, Ports { inputs, buffers, .. }) = (program.plan(), &program.ports);
            let mut take =
                |id: BufferId, usage| pool.take(executor, &plan.buffers[id].name, plan.buffers[id].bytes, usage);

            let staged = || buffers.iter().map(|it| (!is_bound(it.port)).then_some(it));
            let staging = staged().map(|it| Some(take(it?.buffer, Usage::Storage))).collect();
            let staged_outputs = staged().map(|it| it.filter(|it| it.port >= inputs.len()));
            let readbacks = staged_outputs.map(|it| Some(take(it?.buffer, Usage::Readback))).collect();

            let streamed_outputs = program.submissions().iter().flat_map(|submission| &submission.downloads);
            let largest = streamed_outputs.max_by_key(|it| it.part.layout.bytes());
            let stream_readback = largest.map(|it| take(it.buffer, Usage::Readback));
            let log_readback = plan.log.as_ref().map(|log| take(log.buffer, Usage::Readback));
            Self {
                program,
                staging,
                readbacks,
                stream_readback,
                log_readback,
                sets: Vec::new(),
                copies: CornerCopies::default(),
            }
        };
        let launcher = executor.guard(&action, allocate).await;
        let hint = "with a smaller memory budget (`--memory`), the run would go in tiles";
        launcher.map_err(|error| if executor.is_lost() { error } else { error.hint(hint) })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Makes the runs from now on use only this much of the plan. The ports that it shrinks must be staged.
    pub fn set_shape(&mut self, shape: RunShape) {
        assert!(shape.is_within(self.program.plan()), "kernels are safe only within their verified grids");
        self.program.shape = shape;
    }

    pub fn recycle(self) -> Pool {
        let mut pool = Pool::default();
        self.program.recycle(&mut pool);
        let readbacks = self.readbacks.into_iter().chain([self.stream_readback, self.log_readback]);
        pool.give(self.staging.into_iter().chain(readbacks).flatten());
        pool
    }

    /// Makes [`current_set`](Self::current_set) the one for these resident arrays, binding them unless it is cached.
    pub async fn bind(&mut self, executor: &Executor, resident: &[Option<Arc<DeviceArray>>]) -> Result<(), Diagnostic> {
        let mut allocations = Vec::new();
        self.copies = CornerCopies::default();
        for (staging, PortBuffer { port, part, .. }) in self.staging.iter().zip(&self.program.ports.buffers) {
            allocations.extend(staging);
            let Some(Some(array)) = resident.get(*port) else { continue };
            let Some(staging) = staging else {
                allocations.push(array.allocation_of(part)?);
                continue;
            };
            let (corner, is_input) = (&self.program.shape.ports[*port], *port < self.program.ports.inputs.len());
            let own = array.allocation_of(&Part::whole(corner))?;
            let add = || self.copies.add(executor, (own, corner), (staging, &part.layout), is_input);
            executor.guard("stage the pipeline's buffers", add).await?;
        }
        match self.sets.iter().position(|set| set.consists_of(&allocations)) {
            Some(found) => self.sets[..=found].rotate_right(1),
            None => {
                let bind = || self.program.bind_set(executor, allocations.iter().map(|it| it.alias()).collect());
                let set = executor.guard("bind the pipeline's buffers", bind).await?;
                self.sets.truncate(MAX_CACHED_SETS - 1);
                self.sets.insert(0, set);
            }
        }
        Ok(())
    }

    /// The inputs and outputs of the latest [`bind`](Self::bind).
    pub fn current_set(&self) -> &BufferSet {
        &self.sets[0]
    }

    /// Those of the latest `count` different binds.
    pub fn recent_sets(&self, count: usize) -> &[BufferSet] {
        &self.sets[..count.min(self.sets.len())]
    }

    /// Hands `encode` the commands of a whole run on the current set, for the caller to submit later. The plan must not
    /// be streamed. The memory that they use is from then on the API's to free.
    pub async fn record(
        &self,
        executor: &Executor,
        data: PortData<'_>,
        encode: impl FnOnce(&[Command]),
    ) -> Result<(), Diagnostic> {
        let plan = self.program.plan();
        if plan.cursor(0..plan.steps.len()).steps().nth(MAX_RECORDED_STEPS.max(plan.steps.len())).is_some() {
            let message =
                format!("a recorded run holds every round, and these take over {MAX_RECORDED_STEPS} dispatches");
            return Err(Diagnostic::limit(None, message).hint("allow fewer rounds, or run it without recording"));
        }
        let resident = data.resident.iter().flatten().flat_map(|array| array.allocations());
        let own = self.program.allocations().chain(self.staging.iter().flatten()).chain(&self.log_readback);
        own.chain(resident).for_each(Allocation::disown);
        let record = || {
            let submissions = self.program.submissions().iter();
            encode(&Vec::from_iter(submissions.flat_map(|submission| self.stage(executor, data, submission))));
        };
        executor.guard("record the pipeline", record).await
    }

    /// Runs on the current set. It waits for the device only to stream, in a long loop, or to report progress.
    ///
    /// `progress` is told the operations done and their total: at the start, and between submissions. An error
    /// from it ends the run.
    pub async fn submit(
        &self,
        executor: &Executor,
        data: PortData<'_>,
        progress: Option<impl Fn(f64, f64) -> Result<(), Diagnostic>>,
    ) -> Result<PartialOutputs, Diagnostic> {
        let (mut done, total) = (0.0, self.program.operations());
        let mut outputs = PartialOutputs(vec![None; self.program.ports.outputs.len()]);
        for submission in self.program.submissions() {
            if let Some(report) = &progress {
                if done > 0.0 {
                    executor.finish().await?;
                }
                report(done, total)?;
                done += submission.operations as f64;
            }
            if submission.batch_steps.is_some() {
                // A loop that the device ends may take more steps than were counted.
                let counted =
                    self.program.plan().repetitions()[submission.steps.clone()].iter().map(|&it| it as f64).sum();
                let report = |taken: f64| {
                    let left = submission.operations as f64 * (1.0 - taken / f64::max(counted, taken + 1.0));
                    progress.iter().try_for_each(|report| report(done - left, total))
                };
                self.program.submit_loop(executor, self.current_set(), submission, DebugNames::Include, report).await?;
                continue;
            }
            executor.guard(RUN, || executor.backend().submit(&self.stage(executor, data, submission))).await?;
            for streamed in &submission.downloads {
                let readback = self.stream_readback.as_ref().expect("a plan that streams outputs has one");
                let source = self.program.allocation(self.current_set(), streamed.buffer);
                executor.submit(READ_BACK, &[source.copy_to(readback, streamed.part.layout.bytes())]).await?;
                self.download(executor, streamed, readback, &mut outputs).await?;
            }
            if !submission.uploads.is_empty() {
                // Otherwise the API's staging copies of the uploads would pile up.
                executor.finish().await?;
            }
        }
        Ok(outputs)
    }

    /// Completes the outputs of the submitted run. Those that are resident are left out.
    pub async fn read_outputs(
        &self,
        executor: &Executor,
        data: PortData<'_>,
        mut outputs: PartialOutputs,
    ) -> Result<Vec<Array>, Diagnostic> {
        let ports = &self.program.ports;
        for (port_buffer, readback) in ports.buffers.iter().zip(&self.readbacks) {
            if let Some(readback) = readback.as_ref().filter(|_| !data.is_resident(port_buffer.port)) {
                self.download(executor, port_buffer, readback, &mut outputs).await?;
            }
        }
        let layouts = &self.program.shape.ports[ports.inputs.len()..];
        let outputs = (ports.inputs.len()..).zip(outputs.0.into_iter().zip(layouts));
        let returned = outputs.filter(|(port, _)| !data.is_resident(*port));
        // An empty output has no parts.
        Ok(returned.map(|(_, (output, layout))| output.unwrap_or_else(|| layout.unpack(&[]))).collect())
    }

    /// The prints and any failed `require` of the submitted run. The prints are read back only if there are any.
    pub async fn read_messages(&self, executor: &Executor) -> Result<Messages, Diagnostic> {
        let Some((log, readback)) = self.log() else { return Ok(Messages::default()) };
        let read = |prints| readback.read(executor, READ_BACK, log.words_for(prints) * 4, bytemuck::pod_collect_to_vec);
        let mut words: Vec<u32> = read(0).await?;
        let prints = log.kept_prints(&words);
        if prints > 0 {
            executor.submit("give back the prints", self.copy_log(prints).as_slice()).await?;
            words = read(prints).await?;
        }
        Ok(log.decode(&words))
    }

    /// Uploads the host arrays that a submission needs, and gives its commands.
    fn stage<'a>(&'a self, executor: &Executor, data: PortData<'a>, submission: &Submission) -> Vec<Command<'a>> {
        let (Ports { inputs, buffers, .. }, set) = (&self.program.ports, self.current_set());
        let is_first = submission.steps.start == 0;
        let is_last = submission.steps.end == self.program.plan().steps.len();
        for PortBuffer { port, buffer, part, .. } in buffers.iter().filter(|_| is_first).chain(&submission.uploads) {
            if let Some(Some(array)) = data.arrays.get(*port) {
                let is_whole = part.layout == inputs[*port];
                let cut = (!is_whole).then(|| part.copy_from(*array));
                let contents = cut.as_ref().map_or(*array, Into::into);
                self.program.allocation(set, *buffer).upload(executor, &part.layout, contents);
            }
        }
        let mut commands = Vec::new();
        if is_first {
            commands.extend(data.resident.iter().take(inputs.len()).flatten().flat_map(|it| it.before_reading()));
            commands.extend(self.copies.before_run());
        }
        self.program.record(&mut commands, set, submission, DebugNames::Include);
        if is_last {
            commands.extend(self.copies.after_run());
            commands.extend(data.resident.iter().skip(inputs.len()).flatten().flat_map(|it| it.after_writing()));
            for ((staging, readback), PortBuffer { port, part, .. }) in
                self.staging.iter().zip(&self.readbacks).zip(buffers)
            {
                let bytes = part.layout.bytes_through(self.corner(*port).unwrap_or(&part.layout));
                let pair = staging.iter().zip(readback).filter(|_| !data.is_resident(*port));
                commands.extend(pair.map(|(from, to)| from.copy_to(to, bytes)));
            }
            commands.extend(self.copy_log(0));
        }
        commands
    }

    async fn download(
        &self,
        executor: &Executor,
        PortBuffer { port, part, .. }: &PortBuffer,
        readback: &Allocation,
        outputs: &mut PartialOutputs,
    ) -> Result<(), Diagnostic> {
        let ports = &self.program.ports;
        let index = port - ports.inputs.len();
        let Some(corner) = self.corner(*port) else {
            return readback.download(executor, READ_BACK, part, &ports.outputs[index], &mut outputs.0[index]).await;
        };
        outputs.0[index] = Some(readback.download_corner(executor, READ_BACK, &part.layout, corner).await?);
        Ok(())
    }

    /// The layout of a port's array in these runs, if it is smaller than the plan's.
    fn corner(&self, port: usize) -> Option<&Layout> {
        let own = &self.program.shape.ports[port];
        (self.program.plan().signature.port_layouts().nth(port) != Some(own)).then_some(own)
    }

    fn log(&self) -> Option<(&Log, &Allocation)> {
        self.program.plan().log.as_ref().zip(self.log_readback.as_ref())
    }

    /// The command that copies the log, as far as this many prints, to its readback buffer.
    fn copy_log(&self, prints: u32) -> Option<Command<'_>> {
        let (log, readback) = self.log()?;
        Some(self.program.allocation(self.current_set(), log.buffer).copy_to(readback, log.words_for(prints) * 4))
    }
}
