//! A program with its inputs and outputs: memory of its own for arrays, and the caller's for coherent buffers.

use std::sync::Arc;

use tintype_compiler::partition::show_bytes;
use tintype_cpu::reference::Outcome;
use tintype_ir::Arguments;
use tintype_plan::{Log, Messages, PortBuffer, Ports, Submission};

use super::buffer::{Buffer, Pool, Usage};
use super::{BufferSet, Gpu, Kernels, Program, Recorder, Resident};
use crate::{Array, Diagnostic};

/// Enough for callers who take turns with a few buffers.
const MOST_SETS: usize = 8;
const GIVE_BACK: &str = "give back the results";

/// By output, once any of it has come back.
type Outputs = Vec<Option<Array>>;

/// What one run works on.
pub(crate) struct Operands<'a> {
    /// For each input, unless it has a resident.
    pub arrays: &'a [Option<&'a Array>],
    /// For the inputs and then the outputs.
    pub residents: &'a [Option<Arc<Resident>>],
}

pub(crate) struct Job {
    pub program: Program,
    /// By window of the program's ports, except those that have residents.
    own: Vec<Option<Buffer>>,
    /// By window: where an output without a resident is read back.
    readbacks: Vec<Option<Buffer>>,
    /// Where the streamed outputs are read back, one at a time.
    relay: Option<Buffer>,
    /// Where the log is read back, if there is one.
    log: Option<Buffer>,
    /// The most recently used first.
    sets: Vec<BufferSet>,
}

impl Job {
    /// `is_resident` is asked about the inputs and then the outputs. Frees whatever it doesn't take from `pool`.
    pub async fn new(
        gpu: &Gpu,
        kernels: Kernels,
        arguments: &Arguments,
        is_resident: impl Fn(usize) -> bool,
        mut pool: Pool,
    ) -> Result<Self, Diagnostic> {
        let bytes = kernels.plan.memory_bytes();
        let allocate = move || {
            let program = Program::new(gpu, kernels, arguments, &mut pool);
            let plan = program.plan();
            let mut take = |id: tintype_plan::BufferId, usage| {
                pool.take(gpu, &plan.buffers[id].name, plan.buffers[id].bytes, usage)
            };
            let (Ports { inputs, buffers, .. }, downloads) =
                (&program.ports, program.submissions().iter().flat_map(|submission| &submission.downloads));
            let arrays = || buffers.iter().map(|port_buffer| (!is_resident(port_buffer.port)).then_some(port_buffer));
            let own = arrays().map(|port_buffer| Some(take(port_buffer?.buffer, Usage::Storage))).collect();
            let outputs =
                arrays().map(|port_buffer| port_buffer.filter(|port_buffer| port_buffer.port >= inputs.len()));
            let readbacks = outputs.map(|port_buffer| Some(take(port_buffer?.buffer, Usage::Readback))).collect();
            let largest = downloads.max_by_key(|port_buffer| port_buffer.part.layout.bytes());
            let relay = largest.map(|port_buffer| take(port_buffer.buffer, Usage::Readback));
            let log = plan.log.as_ref().map(|log| take(log.buffer, Usage::Readback));
            Self { program, own, readbacks, relay, log, sets: Vec::new() }
        };
        let job = gpu.guard(&format!("allocate the pipeline's buffers ({})", show_bytes(bytes)), allocate).await;
        let hint = "with a smaller memory budget (`--memory`), the run would go in tiles";
        job.map_err(|error| if gpu.is_lost() { error } else { error.hint(hint) })
    }

    pub fn recycle(self) -> Pool {
        let mut pool = Pool::default();
        self.program.recycle(&mut pool);
        pool.give(self.own.into_iter().chain(self.readbacks).chain([self.relay, self.log]).flatten());
        pool
    }

    /// Makes [`set`](Self::set) the one for these residents, and binds them only if it hasn't lately.
    pub async fn bind(&mut self, gpu: &Gpu, residents: &[Option<Arc<Resident>>]) -> Result<(), Diagnostic> {
        let mut memories = Vec::new();
        for (own, PortBuffer { port, part, .. }) in self.own.iter().zip(&self.program.ports.buffers) {
            memories.extend(own);
            memories.extend(residents.get(*port).and_then(Option::as_ref).map(|it| it.memory(part)).transpose()?);
        }
        let memories = || memories.iter().copied();
        match self.sets.iter().position(|set| set.holds(memories())) {
            Some(found) => self.sets[..=found].rotate_right(1),
            None => {
                let bind = || self.program.set_of(gpu, memories().map(Buffer::view).collect());
                let set = gpu.guard("bind the pipeline's buffers", bind).await?;
                self.sets.truncate(MOST_SETS - 1);
                self.sets.insert(0, set);
            }
        }
        Ok(())
    }

    /// The inputs and outputs of the latest [`bind`](Self::bind).
    pub fn set(&self) -> &BufferSet {
        &self.sets[0]
    }

    /// Those of the latest `count` different binds.
    pub fn recent_sets(&self, count: usize) -> &[BufferSet] {
        &self.sets[..count.min(self.sets.len())]
    }

    /// Uploads the arrays ahead of the next submission, and records a whole run on [`set`](Self::set), unless it
    /// is streamed.
    pub fn record(&self, gpu: &Gpu, recorder: &mut Recorder, operands: &Operands) {
        self.program.submissions().iter().for_each(|submission| self.record_steps(gpu, recorder, operands, submission));
    }

    /// Runs on [`set`](Self::set). Gives the outputs without residents, as far as streaming has filled them.
    ///
    /// `progress` is told the operations done and their total: at the start, and between submissions.
    pub async fn submit(
        &self,
        gpu: &Gpu,
        operands: &Operands<'_>,
        progress: Option<impl Fn(f64, f64)>,
    ) -> Result<Outputs, Diagnostic> {
        let (mut done, total) = (0.0, self.operations());
        let mut outputs = vec![None; self.program.ports.outputs.len()];
        for submission in self.program.submissions() {
            if let Some(report) = &progress {
                if done > 0.0 {
                    gpu.finish().await?;
                }
                report(done, total);
                done += submission.operations as f64;
            }
            gpu.submit("run the pipeline", |recorder| self.record_steps(gpu, recorder, operands, submission)).await?;
            for (port_buffer, relay) in submission.downloads.iter().zip(self.relay.iter().cycle()) {
                let (source, bytes) =
                    (self.program.buffer(self.set(), port_buffer.buffer), port_buffer.part.layout.bytes());
                gpu.submit(GIVE_BACK, |recorder| recorder.copy(source, relay, 0, bytes)).await?;
                self.download(gpu, port_buffer, relay, &mut outputs).await?;
            }
            if !submission.uploads.is_empty() {
                // Otherwise the copies that wait for the device would pile up.
                gpu.finish().await?;
            }
        }
        Ok(outputs)
    }

    /// Those of one run, counted from its code.
    pub fn operations(&self) -> f64 {
        self.program.submissions().iter().map(|submission| submission.operations as f64).sum()
    }

    /// The messages of the run that was submitted and, unless a `require` failed, the outputs without residents.
    pub async fn results(
        &self,
        gpu: &Gpu,
        operands: &Operands<'_>,
        mut outputs: Outputs,
    ) -> Result<Outcome, Diagnostic> {
        let (messages, ports) = (self.messages(gpu).await?, &self.program.ports);
        if messages.failure.is_some() {
            return Ok(Outcome { outputs: vec![], messages });
        }
        for (port_buffer, readback) in ports.buffers.iter().zip(&self.readbacks) {
            if let Some(readback) = readback {
                self.download(gpu, port_buffer, readback, &mut outputs).await?;
            }
        }
        let wanted = outputs.into_iter().zip(&ports.outputs).zip(&operands.residents[ports.inputs.len()..]);
        let wanted = wanted.filter(|(_, resident)| resident.is_none());
        // An empty output has no tiles.
        let outputs = wanted.map(|((output, layout), _)| output.unwrap_or_else(|| layout.unpack(&[]))).collect();
        Ok(Outcome { outputs, messages })
    }

    fn record_steps(&self, gpu: &Gpu, recorder: &mut Recorder, operands: &Operands, submission: &Submission) {
        let (Ports { inputs, buffers, .. }, set) = (&self.program.ports, self.set());
        let (is_first, is_last) =
            (submission.steps.start == 0, submission.steps.end == self.program.plan().steps.len());
        for PortBuffer { port, buffer, part, .. } in buffers.iter().filter(|_| is_first).chain(&submission.uploads) {
            if let Some(Some(array)) = operands.arrays.get(*port) {
                self.program.buffer(set, *buffer).upload(gpu, &part.layout, &part.cut(array));
            }
        }
        let residents = || operands.residents.iter();
        if is_first {
            residents().take(inputs.len()).flatten().for_each(|input| input.before_reading(recorder));
        }
        self.program.record_in_groups(recorder, set, submission);
        if is_last {
            residents().skip(inputs.len()).flatten().for_each(|output| output.after_writing(recorder));
            for (own, readback) in self.own.iter().zip(&self.readbacks) {
                own.iter().zip(readback).for_each(|(own, to)| recorder.copy(own, to, 0, to.bytes()));
            }
            self.stage_log(recorder, 0);
        }
    }

    async fn download(
        &self,
        gpu: &Gpu,
        port_buffer: &PortBuffer,
        readback: &Buffer,
        outputs: &mut Outputs,
    ) -> Result<(), Diagnostic> {
        let index = port_buffer.port - self.program.ports.inputs.len();
        readback
            .download(gpu, GIVE_BACK, &port_buffer.part, &self.program.ports.outputs[index], &mut outputs[index])
            .await
    }

    /// Reads the counters and the failure, and then only as many prints as there are.
    pub async fn messages(&self, gpu: &Gpu) -> Result<Messages, Diagnostic> {
        let Some((log, readback)) = self.log() else { return Ok(Messages::default()) };
        let read = |prints| readback.read(gpu, GIVE_BACK, log_bytes(log, prints), bytemuck::pod_collect_to_vec);
        let mut words: Vec<u32> = read(0).await?;
        let prints = words[Log::PRINT_COUNTER as usize].min(log.capacity);
        if prints > 0 {
            gpu.submit("give back the prints", |recorder| self.stage_log(recorder, prints)).await?;
            words = read(prints).await?;
        }
        Ok(log.decode(&words))
    }

    /// [Lends](Buffer::lend) all that a run on these residents uses.
    pub fn lend(&self, residents: &[Option<Arc<Resident>>]) {
        let residents = residents.iter().flatten().flat_map(|resident| resident.memories());
        self.program.memory().chain(self.own.iter().flatten()).chain(&self.log).chain(residents).for_each(Buffer::lend);
    }

    fn log(&self) -> Option<(&Log, &Buffer)> {
        self.program.plan().log.as_ref().zip(self.log.as_ref())
    }

    fn stage_log(&self, recorder: &mut Recorder, prints: u32) {
        if let Some((log, readback)) = self.log() {
            let source = self.program.buffer(self.set(), log.buffer);
            recorder.copy(source, readback, 0, log_bytes(log, prints));
        }
    }
}

/// The size of the counters, the failure and this many prints.
fn log_bytes(log: &Log, prints: u32) -> u64 {
    (u64::from(Log::HEADER_WORDS) + u64::from(1 + prints) * u64::from(log.record_words)) * 4
}
