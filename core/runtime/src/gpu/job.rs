//! A program with its inputs and outputs: memory of its own for arrays, and the caller's for coherent buffers.

use std::sync::Arc;

use tintype_compiler::ir::Arguments;
use tintype_compiler::plan::{Log, Messages};
use tintype_compiler::reference::Outcome;

use super::buffer::{Buffer, Pool, Usage};
use super::{BufferSet, Gpu, Kernels, Program, Recorder, Resident};
use crate::{Array, Diagnostic};

/// Enough for callers who take turns with a few buffers.
const MOST_SETS: usize = 8;
const GIVE_BACK: &str = "give back the results";

/// What one run works on.
pub(crate) struct Operands<'a> {
    /// For each input, unless it has a resident.
    pub arrays: &'a [Option<&'a Array>],
    /// For the inputs and then the outputs.
    pub residents: &'a [Option<Arc<Resident>>],
}

pub(crate) struct Job {
    pub program: Program,
    /// For the inputs and then the outputs, except those that have residents.
    own: Vec<Option<Buffer>>,
    /// Where each output without a resident is read back.
    readbacks: Vec<Option<Buffer>>,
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
        let allocate = move || {
            let program = Program::new(gpu, kernels, arguments, &mut pool);
            let plan = program.plan();
            let mut take = |id, usage| pool.take(gpu, &plan.buffers[id].name, plan.buffers[id].bytes, usage);
            let ports = || program.ports().enumerate().map(|(port, id)| (!is_resident(port)).then_some(id));
            let own = ports().map(|id| Some(take(id?, Usage::Storage))).collect();
            let readbacks = ports().skip(program.inputs.len()).map(|id| Some(take(id?, Usage::Readback))).collect();
            let log = plan.log.as_ref().map(|log| take(log.buffer, Usage::Readback));
            Self { program, own, readbacks, log, sets: Vec::new() }
        };
        gpu.guard("allocate the pipeline's buffers", allocate).await
    }

    pub fn recycle(self) -> Pool {
        let mut pool = Pool::default();
        self.program.recycle(&mut pool);
        pool.give(self.own.into_iter().chain(self.readbacks).chain([self.log]).flatten());
        pool
    }

    /// Makes [`set`](Self::set) the one for these residents, and binds them only if it hasn't lately.
    pub async fn bind(&mut self, gpu: &Gpu, residents: &[Option<Arc<Resident>>]) -> Result<(), Diagnostic> {
        let memories = || {
            let ports = self.own.iter().enumerate();
            ports.filter_map(|(port, own)| own.as_ref().or_else(|| Some(&residents[port].as_ref()?.memory)))
        };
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

    /// Uploads the arrays ahead of the next submission, and records a run on [`set`](Self::set).
    pub fn record(&self, gpu: &Gpu, recorder: &mut Recorder, operands: &Operands) {
        for (((_, layout), own), array) in self.program.inputs.iter().zip(&self.own).zip(operands.arrays) {
            own.iter().zip(array).for_each(|(own, array)| own.upload(gpu, layout, array));
        }
        let residents = || operands.residents.iter();
        residents().take(self.program.inputs.len()).flatten().for_each(|input| input.before_reading(recorder));
        self.program.record_in_groups(recorder, self.set());
        residents().skip(self.program.inputs.len()).flatten().for_each(|output| output.after_writing(recorder));
        for (own, readback) in self.own[self.program.inputs.len()..].iter().zip(&self.readbacks) {
            own.iter().zip(readback).for_each(|(own, to)| recorder.copy(own, to, 0, to.bytes()));
        }
        self.stage_log(recorder, 0);
    }

    /// The messages of the run that was submitted and, unless a `require` failed, the outputs without residents.
    pub async fn results(&self, gpu: &Gpu) -> Result<Outcome, Diagnostic> {
        let messages = self.messages(gpu).await?;
        let mut outputs = Vec::new();
        for ((_, layout), readback) in self.program.outputs.iter().zip(&self.readbacks) {
            if let (Some(readback), None) = (readback, &messages.failure) {
                outputs.push(readback.download(gpu, GIVE_BACK, layout).await?);
            }
        }
        Ok(Outcome { outputs, messages })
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
        let residents = residents.iter().flatten().map(|resident| &resident.memory);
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
