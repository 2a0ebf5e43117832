//! Puts a run in the caller's stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUresult};
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_plan::{Action, BufferId, Log, Messages, Step};

use super::super::CudaBackend;
use super::super::graph::Graph;
use super::super::recorder::{Launch, Operation};
use super::context::KeepContext;
use super::{Address, CudaView, Placement, copy};
use crate::program::RUN;
use crate::sync::lock;

/// Fewer are launched as quickly one by one.
const MIN_GRAPH_OPERATIONS: usize = 3;
/// An allocator that caches brings the same addresses round again, and a run on those is replayed as a graph.
const MAX_REPLAYS: usize = 32;
/// A captured run can't wait for the device, so it holds every round of every loop.
const MAX_CAPTURED_STEPS: usize = 1 << 20;
const STEPS_BETWEEN_CHECKS: usize = 256;
/// A wait polls for this long, and then sleeps between polls.
const SPIN: Duration = Duration::from_millis(2);
const SLEEP: Duration = Duration::from_micros(100);

struct Queue<'a> {
    run: &'a Placement<'a>,
    backend: &'a CudaBackend,
    stream: sys::CUstream,
    workspace: u64,
    should_stop: &'a dyn Fn() -> bool,
}

impl Placement<'_> {
    /// It waits for the stream only with `must_wait`, for a `print` or a `require`, and in `iterate_until`. While it
    /// waits, and in long loops, it asks `should_stop`. After a failed `require` the outputs mean nothing, but no input
    /// that overlaps them has changed.
    ///
    /// # Safety
    ///
    /// `stream` is a `cudaStream_t` of the device's primary context. `workspace` is aligned to 16 bytes, has the
    /// [size](Self::workspace_bytes) that the run needs, and overlaps no view. It and the views are that GPU's memory,
    /// and stay so until the stream has finished the run.
    pub unsafe fn enqueue(
        &self,
        stream: usize,
        workspace: u64,
        must_wait: bool,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<Messages, Diagnostic> {
        let (backend, _context) = (self.plan.backend(), KeepContext::new());
        let queue = Queue { run: self, backend, stream: stream as sys::CUstream, workspace, should_stop };
        let messages = queue.run(must_wait);
        backend.verdict(RUN).and(messages)
    }
}

impl Queue<'_> {
    fn run(&self, must_wait: bool) -> Result<Messages, Diagnostic> {
        let (kept, plan) = (self.run.plan, self.run.plan.plan());
        let is_captured = self.backend.is_capturing(self.stream as usize);
        self.backend.verdict(RUN)?;
        if is_captured {
            self.check_capturable(must_wait)?;
            kept.is_captured.store(true, Ordering::Relaxed);
        }
        let header =
            |log: &Log| Operation::Clear { address: self.address(log.buffer), bytes: u64::from(Log::HEADER_WORDS) * 4 };
        let mut operations = Vec::from_iter(self.copies(true).chain(plan.log.iter().map(header)));
        if kept.is_listed {
            operations.extend(plan.cursor(0..plan.steps.len()).steps().filter_map(|step| self.operation(step)));
        } else {
            self.issue(operations.drain(..));
            self.take_steps(is_captured)?;
        }
        if plan.log.is_none() {
            operations.extend(self.copies(false));
        }
        if is_captured || operations.len() < MIN_GRAPH_OPERATIONS {
            self.issue(operations);
        } else {
            self.replay(operations);
        }
        let messages = plan.log.as_ref().map(|log| self.read_messages(log)).transpose()?;
        if messages.as_ref().is_some_and(|messages| messages.failure.is_none()) {
            self.issue(self.copies(false));
        }
        if must_wait {
            self.wait()?;
        }
        Ok(messages.unwrap_or_default())
    }

    fn check_capturable(&self, must_wait: bool) -> Result<(), Diagnostic> {
        let plan = self.run.plan.plan();
        if let Some(log) = &plan.log {
            let message = "this reports to the host, so the run can't be captured in a CUDA graph";
            return Err(Diagnostic::unsupported(log.sites.first().map(|site| site.span), message)
                .hint("a `print`, a `require`, a table's `rows` and a signed total as an output each do"));
        }
        if must_wait {
            return Err(Diagnostic::unsupported(None, "a run that has to wait can't be captured in a CUDA graph"));
        }
        if plan.cursor(0..plan.steps.len()).steps().nth(MAX_CAPTURED_STEPS).is_some() {
            let message = format!("a CUDA graph holds every round, and these take over {MAX_CAPTURED_STEPS} launches");
            return Err(Diagnostic::limit(None, message).hint("allow fewer rounds, or run it outside the graph"));
        }
        Ok(())
    }

    fn take_steps(&self, is_captured: bool) -> Result<(), Diagnostic> {
        let plan = self.run.plan.plan();
        let (mut cursor, mut taken) = (plan.cursor(0..plan.steps.len()), 0);
        while let Some(action) = cursor.next() {
            match action {
                Action::Take(step) => self.issue(self.operation(step)),
                Action::Poll(flag) if !is_captured && self.read(flag, 1)? != [0] => cursor.leave_loop(),
                Action::Poll(_) => {}
            }
            taken += 1;
            // Without the wait, a stopped run could leave seconds of work in the driver's queue.
            if taken % STEPS_BETWEEN_CHECKS == 0 && !is_captured {
                self.wait()?;
            }
        }
        Ok(())
    }

    fn address(&self, buffer: BufferId) -> u64 {
        match self.run.addresses[buffer.index()] {
            Address::Absolute(address) => address,
            Address::InWorkspace(offset) => self.workspace + offset,
        }
    }

    /// `None` if there is nothing to do. CUDA refuses an empty grid.
    fn operation(&self, step: Step) -> Option<Operation> {
        let (kept, plan) = (self.run.plan, self.run.plan.plan());
        match step {
            Step::Dispatch(index) => Some(Operation::Launch(Launch {
                grid: Some(self.run.grids[index]).filter(|grid| !grid.contains(&0))?,
                kernel: Arc::clone(&kept.resources.kernels[index]),
                pointers: kept.bindings[index].iter().map(|&buffer| self.address(buffer)).collect(),
                params: if plan.kernels[index].params.is_empty() { Vec::new() } else { self.run.params.clone() },
            })),
            Step::Copy { from, to, offset_bytes } => {
                let (to, bytes) = (self.address(to) + offset_bytes, plan.buffers[from].bytes);
                Some(Operation::Copy { from: self.address(from), to, bytes })
            }
            Step::Loop { .. } | Step::OddRounds | Step::EndLoop => None,
        }
    }

    fn copies(&self, of_inputs: bool) -> impl Iterator<Item = Operation> {
        self.run.staged.iter().filter(move |staged| staged.is_input == of_inputs).map(move |staged| {
            let (port, strides) = &self.run.plan.ports[staged.port_buffer];
            let buffer =
                CudaView { address: self.address(port.buffer), strides: strides.clone(), ..staged.own.clone() };
            let (from, to) = if of_inputs { (&staged.own, &buffer) } else { (&buffer, &staged.own) };
            copy::operation(self.backend, from, to)
        })
    }

    fn issue(&self, operations: impl IntoIterator<Item = Operation>) {
        self.backend.cuda.call(|_| operations.into_iter().try_for_each(|operation| operation.issue(self.stream)));
    }

    /// A graph costs more to make than its kernels do to launch, so only a run that has come before gets one.
    fn replay(&self, operations: Vec<Operation>) {
        let (cuda, mut replays) = (&self.backend.cuda, lock(&self.run.plan.resources.replays));
        let found = replays.iter().position(|(earlier, _)| *earlier == operations);
        let graph = found
            .and_then(|at| replays.remove(at))
            .and_then(|(_, graph)| graph.or_else(|| cuda.call(|_| Graph::new(cuda, &operations))));
        cuda.call(|_| match &graph {
            Some(graph) => graph.launch(self.stream),
            None => operations.iter().try_for_each(|operation| operation.issue(self.stream)),
        });
        replays.truncate(MAX_REPLAYS - 1);
        replays.push_front((operations, graph));
    }

    fn read_messages(&self, log: &Log) -> Result<Messages, Diagnostic> {
        let words = self.read(log.buffer, log.words_for(0))?;
        Ok(match log.kept_prints(&words) {
            0 => log.decode(&words),
            prints => log.decode(&self.read(log.buffer, log.words_for(prints))?),
        })
    }

    fn read(&self, buffer: BufferId, words: u64) -> Result<Vec<u32>, Diagnostic> {
        self.wait()?;
        let mut contents = vec![0; words as usize];
        // SAFETY: the buffer has that many words, and the copy has ended when this returns.
        self.backend.cuda.call(|_| unsafe {
            result::memcpy_dtoh_async(&mut contents, self.address(buffer), self.stream)?;
            result::stream::synchronize(self.stream)
        });
        self.backend.verdict(RUN).map(|()| contents)
    }

    /// The driver's own wait can't be stopped.
    fn wait(&self) -> Result<(), Diagnostic> {
        // SAFETY: the stream is the caller's.
        let is_busy = |_| match unsafe { sys::cuStreamQuery(self.stream) } {
            CUresult::CUDA_ERROR_NOT_READY => Ok(true),
            status => status.result().map(|()| false),
        };
        let start = Instant::now();
        loop {
            if (self.should_stop)() {
                return Err(Diagnostic::new(DiagnosticKind::Stopped, None, "the run was stopped"));
            }
            if self.backend.cuda.call(is_busy) != Some(true) {
                return self.backend.verdict(RUN);
            }
            if start.elapsed() > SPIN {
                std::thread::sleep(SLEEP);
            }
        }
    }
}
