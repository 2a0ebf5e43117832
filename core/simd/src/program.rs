//! A translated kernel, and its dispatch over the buffers of one run.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tintype_plan::Verified;

use crate::code::{Code, Location};
use crate::failure::{FailureLog, FirstFailure};
use crate::memory::Span;
use crate::{Error, InstructionSet, run, translate};

/// One kernel of a plan, ready to run.
#[derive(Debug)]
pub struct Program {
    code: Code,
    instruction_set: InstructionSet,
    grid: [u32; 3],
    failure_log: Option<FailureLog>,
    /// No other program has it.
    id: u64,
}

pub enum Binding<'a> {
    Read(&'a [u8]),
    Write(&'a mut [u8]),
}

/// A program with its buffers. Threads share it, and each runs some of its workgroups.
pub struct Dispatch<'a> {
    program: &'a Program,
    buffers: Vec<Span<'a>>,
    registers: Vec<u32>,
    grid: [u32; 3],
    is_shared: bool,
    first_failure: Option<FirstFailure<'a>>,
    /// Held while a program that isn't parallel runs.
    turn: Mutex<()>,
}

/// A thread's tiles and temporaries. It serves any program, and only grows.
#[derive(Default)]
pub struct Scratch {
    bytes: Vec<u8>,
    registers: Vec<u32>,
    last_program: Option<u64>,
}

impl Program {
    /// Translates the plan's kernel at this index, for the best instruction set.
    pub fn new(plan: &Verified, kernel: usize) -> Result<Self, Error> {
        Self::with_instruction_set(plan, kernel, InstructionSet::best())
    }

    pub fn with_instruction_set(plan: &Verified, kernel: usize, set: InstructionSet) -> Result<Self, Error> {
        let kernel = &plan.kernels[kernel];
        if !plan.target().is_cpu() || kernel.uses_subgroups() {
            return Err(Error::Unsupported);
        }
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let failure_log = FailureLog::of(plan, kernel);
        let code = translate::translate(kernel, set.lanes(), failure_log.map(|log| log.memory))?;
        Ok(Self {
            code,
            instruction_set: set,
            grid: kernel.grid,
            failure_log,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        })
    }

    /// Whether the results are the same in any order of the workgroups. If not, run them in order on one thread.
    pub fn is_parallel(&self) -> bool {
        self.code.is_parallel
    }

    /// `buffers` are in the order of the kernel's bindings, and `grid` is at most the kernel's. `threads` is how many
    /// will run workgroups at once: with one, atomics are plain operations.
    pub fn bind<'a>(
        &'a self,
        buffers: Vec<Binding<'a>>,
        params: &[u32],
        grid: [u32; 3],
        threads: usize,
    ) -> Result<Dispatch<'a>, Error> {
        let (mut given, mut buffers) = (buffers.into_iter(), Vec::new());
        for &location in &self.code.memories {
            let Location::Buffer { bytes, is_writable, is_atomic } = location else { continue };
            let span = match given.next() {
                Some(Binding::Write(buffer)) => Span::writable(buffer),
                Some(Binding::Read(buffer)) if !is_writable => Span::read_only(buffer),
                _ => return Err(Error::BadBinding),
            };
            if span.len() < bytes || (is_atomic && !span.is_word_aligned()) {
                return Err(Error::BadBinding);
            }
            buffers.push(span.slice(0, bytes));
        }
        if given.next().is_some() || (0..3).any(|axis| grid[axis] > self.grid[axis]) {
            return Err(Error::BadBinding);
        }
        let mut registers = self.code.registers.clone();
        for &(register, word) in &self.code.params {
            registers[register as usize] = *params.get(word as usize).ok_or(Error::BadBinding)?;
        }
        let is_shared = threads > 1 && self.code.is_parallel;
        let first_failure = self.failure_log.map(|log| FirstFailure::new(log, buffers[log.binding]));
        Ok(Dispatch { program: self, buffers, registers, grid, is_shared, first_failure, turn: Mutex::new(()) })
    }
}

impl Dispatch<'_> {
    /// They are numbered with x varying fastest.
    pub fn workgroups(&self) -> u64 {
        self.grid.iter().map(|&extent| u64::from(extent)).product()
    }

    /// Runs some workgroups. `should_stop` is asked every few hundred microseconds, also within a workgroup.
    pub fn run(
        &self,
        workgroups: Range<u64>,
        scratch: &mut Scratch,
        should_stop: &dyn Fn() -> bool,
    ) -> Result<(), Error> {
        if workgroups.end > self.workgroups() {
            return Err(Error::BadBinding);
        }
        let Program { code, instruction_set, failure_log, id, .. } = self.program;
        let _turn = (!code.is_parallel).then(|| self.turn.lock());
        let (bytes, strips) = run::scratch_needs(code);
        let log_bytes = self.first_failure.as_ref().map_or(0, FirstFailure::bytes);
        grow(&mut scratch.bytes, run::ALIGNMENT + bytes + u64::from(log_bytes))?;
        grow(&mut scratch.registers, strips * self.registers.len() as u64)?;
        scratch.registers[..self.registers.len()].copy_from_slice(&self.registers);
        let padding = scratch.bytes.as_ptr().addr().wrapping_neg() % run::ALIGNMENT as usize;
        let (memory, log) = scratch.bytes[padding..].split_at_mut(bytes as usize);
        // A kernel that reads what it hasn't written must not see another's data.
        if scratch.last_program.replace(*id) != Some(*id) {
            memory.fill(0);
        }

        let (mut buffers, log) = (self.buffers.clone(), Span::writable(log));
        if let Some((failure_log, first_failure)) = failure_log.zip(self.first_failure.as_ref()) {
            first_failure.start(log);
            buffers[failure_log.binding] = log;
        }
        let mut machine =
            run::Machine::new(code, *instruction_set, &buffers, Span::writable(memory), self.is_shared, should_stop);
        machine.run_workgroups(workgroups.clone(), self.grid, &mut scratch.registers)?;
        self.first_failure.iter().for_each(|first_failure| first_failure.finish(log, workgroups.start));
        Ok(())
    }
}

fn grow<T: Default + Clone>(vector: &mut Vec<T>, len: u64) -> Result<(), Error> {
    let error = Error::OutOfMemory { bytes: len * size_of::<T>() as u64 };
    let len = u32::try_from(len).map_err(|_| error)? as usize;
    if vector.len() < len {
        *vector = Vec::new();
        vector.try_reserve_exact(len).map_err(|_| error)?;
        vector.resize(len, T::default());
    }
    Ok(())
}
