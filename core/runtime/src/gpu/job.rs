//! A run from host arrays to host arrays.

use tintype_compiler::ir::Arguments;
use tintype_compiler::plan::{Log, Messages};
use tintype_compiler::reference::Outcome;

use super::buffer::{Buffer, Pool, Usage};
use super::{BufferSet, Gpu, Kernels, Program, Recorder};
use crate::{Array, Diagnostic};

/// All the memory that such a run needs.
pub(crate) struct Job {
    pub program: Program,
    pub set: BufferSet,
    /// Where each output is read back.
    outputs: Vec<Buffer>,
    /// Where the log is read back, if there is one.
    log: Option<Buffer>,
}

impl Job {
    /// Frees whatever it doesn't take from `pool`.
    pub async fn new(gpu: &Gpu, kernels: Kernels, arguments: &Arguments, mut pool: Pool) -> Result<Self, Diagnostic> {
        let allocate = move || {
            let program = Program::new(gpu, kernels, arguments, &mut pool);
            let set = program.new_set(gpu, &mut pool);
            let plan = program.plan();
            let mut readback = |id| pool.take(gpu, &plan.buffers[id].name, plan.buffers[id].bytes, Usage::Readback);
            let outputs = program.outputs.iter().map(|&(id, _)| readback(id)).collect();
            let log = plan.log.as_ref().map(|log| readback(log.buffer));
            Self { program, set, outputs, log }
        };
        gpu.guard("allocate the pipeline's buffers", allocate).await
    }

    pub fn recycle(self) -> Pool {
        let mut pool = Pool::default();
        self.program.recycle(self.set, &mut pool);
        pool.give(self.outputs.into_iter().chain(self.log));
        pool
    }

    /// If a `require` fails, there are no outputs.
    pub async fn run(&self, gpu: &Gpu, inputs: &[&Array]) -> Result<Outcome, Diagnostic> {
        let messages = self.run_and_then(gpu, inputs, |recorder| self.stage_outputs(recorder)).await?;
        let mut outputs = Vec::new();
        if messages.failure.is_none() {
            for ((_, layout), readback) in self.program.outputs.iter().zip(&self.outputs) {
                outputs.push(readback.read(gpu, layout.bytes(), |packed| layout.unpack(packed)).await?);
            }
        }
        Ok(Outcome { outputs, messages })
    }

    /// Submits a run followed by `after`, and reads only its messages.
    pub async fn run_and_then(
        &self,
        gpu: &Gpu,
        inputs: &[&Array],
        after: impl FnOnce(&mut Recorder),
    ) -> Result<Messages, Diagnostic> {
        let record = |recorder: &mut Recorder| {
            self.program.upload(gpu, &self.set, inputs);
            self.program.record(recorder, &self.set);
            self.stage_log(recorder, 0);
            after(recorder);
        };
        gpu.submit("run the pipeline", record).await?;
        self.read_messages(gpu).await
    }

    fn stage_outputs(&self, recorder: &mut Recorder) {
        for (&(id, _), readback) in self.program.outputs.iter().zip(&self.outputs) {
            self.program.buffer(&self.set, id).copy_to(recorder.encoder(), readback, 0, readback.bytes());
        }
    }

    fn log(&self) -> Option<(&Log, &Buffer)> {
        self.program.plan().log.as_ref().zip(self.log.as_ref())
    }

    fn stage_log(&self, recorder: &mut Recorder, prints: u32) {
        if let Some((log, readback)) = self.log() {
            self.program.buffer(&self.set, log.buffer).copy_to(recorder.encoder(), readback, 0, log_bytes(log, prints));
        }
    }

    /// Reads the counters and the failure, and then only as many prints as there are.
    async fn read_messages(&self, gpu: &Gpu) -> Result<Messages, Diagnostic> {
        let Some((log, readback)) = self.log() else { return Ok(Messages::default()) };
        let mut words = readback.read(gpu, log_bytes(log, 0), bytemuck::pod_collect_to_vec::<u8, u32>).await?;
        let prints = words[Log::PRINT_COUNTER as usize].min(log.capacity);
        if prints > 0 {
            gpu.submit("give back the prints", |recorder| self.stage_log(recorder, prints)).await?;
            words = readback.read(gpu, log_bytes(log, prints), bytemuck::pod_collect_to_vec).await?;
        }
        Ok(log.decode(&words))
    }
}

/// The size of the counters, the failure and this many prints.
fn log_bytes(log: &Log, prints: u32) -> u64 {
    (u64::from(Log::HEADER_WORDS) + u64::from(1 + prints) * u64::from(log.record_words)) * 4
}
