//! A kernel's memories during one dispatch, with every access checked.
//!
//! Threads may share a word of atomic memory by owning one narrow element each, so its races are tracked by the byte. A
//! load from such a buffer may be for the thread's own element, so it is no race in itself: the bytes that other
//! threads change are read as undefined.

use tintype_plan::{Kernel, Memory, Narrow, Role, Shape, Space, Verified};

use super::fault::{Fallible, Fault, FaultKind};
use super::race::{Access, RaceDetector};
use super::shadow::ShadowWord;

#[derive(Clone, Copy)]
pub struct Thread {
    /// Its number within its workgroup.
    pub local: usize,
    /// Its number within the dispatch.
    pub global: u32,
}

impl Thread {
    /// The number, within the dispatch, of its workgroup's first thread.
    fn first(self) -> u32 {
        self.global.wrapping_sub(self.local as u32)
    }
}

pub struct CheckedMemory<'a> {
    memory: &'a Memory,
    /// For private memory, each thread's copy in turn. Narrow elements are packed, as in a buffer.
    pub cells: Vec<ShadowWord>,
    /// By word, for a GPU's workgroup memory only.
    is_written: Vec<bool>,
    /// `None` where threads can't race.
    races: Option<RaceDetector>,
    /// For a buffer that barriers order: the races between whole workgroups, which they don't.
    workgroup_races: Option<RaceDetector>,
    is_log: bool,
}

impl<'a> CheckedMemory<'a> {
    /// Takes the contents of a global memory from `buffers`, until [`close`](Self::close).
    pub fn open(plan: &Verified, kernel: &Kernel, memory: &'a Memory, buffers: &mut [Vec<ShadowWord>]) -> Self {
        let (words, threads) = (memory.words as usize, kernel.workgroup_threads() as usize);
        let (cells, contended, is_log) = match memory.space {
            Space::Global { buffer, writable } => {
                (std::mem::take(&mut buffers[buffer.index()]), writable, plan.buffers[buffer].role == Role::Log)
            }
            Space::Workgroup => (vec![ShadowWord::UNWRITTEN; words], true, false),
            Space::Private => (vec![ShadowWord::UNWRITTEN; words * threads], false, false),
        };
        let detector = || RaceDetector::new(words * locations_per_word(memory));
        let is_ordered_buffer = contended && kernel.barriers_order_buffers && memory.space != Space::Workgroup;
        let (races, workgroup_races) = (contended.then(detector), is_ordered_buffer.then(detector));
        // A CPU may read what a tile lacks, as long as nothing that is needed depends on it.
        let must_be_written = memory.space == Space::Workgroup && !plan.target().is_cpu();
        let is_written = vec![false; if must_be_written { words } else { 0 }];
        Self { memory, cells, is_written, races, workgroup_races, is_log }
    }

    pub fn close(self, buffers: &mut [Vec<ShadowWord>]) {
        if let Space::Global { buffer, .. } = self.memory.space {
            buffers[buffer.index()] = self.cells;
        }
    }

    pub fn start_workgroup(&mut self) {
        if !matches!(self.memory.space, Space::Global { .. }) {
            self.cells.fill(ShadowWord::UNWRITTEN);
            self.is_written.fill(false);
        }
        self.barrier();
    }

    pub fn barrier(&mut self) {
        let is_ordered = self.memory.space == Space::Workgroup || self.workgroup_races.is_some();
        if let Some(races) = self.races.as_mut().filter(|_| is_ordered) {
            races.synchronize();
        }
    }

    pub fn read(&mut self, thread: Thread, word: i64) -> Fallible<ShadowWord> {
        let mut cell = self.peek(thread, word)?;
        match &self.races {
            Some(races) if is_atomic_buffer(self.memory) => {
                let is_contended = |location: usize| {
                    races.is_contended(location, thread.global)
                        || self.workgroup_races.as_ref().is_some_and(|it| it.is_contended(location, thread.first()))
                };
                let contended = (0..4).filter(|byte| is_contended(word as usize * 4 + byte));
                contended.for_each(|byte| cell.undefined |= 0xff << (8 * byte));
            }
            _ => self.record(thread, word, Access::Read, u32::MAX)?,
        }
        Ok(cell)
    }

    /// The word that an atomic update starts from.
    pub fn peek(&self, thread: Thread, word: i64) -> Fallible<ShadowWord> {
        let location = self.locate(thread, word, Access::Read)?;
        if self.is_written.get(location) == Some(&false) {
            return Err(Fault::new(
                FaultKind::UninitializedRead,
                format!("it reads word {word} of `{}`, which its workgroup hasn't written", self.memory.name),
            ));
        }
        Ok(match self.memory.shape.narrow() {
            Some(narrow) => {
                let (cell, bit) = packed_at(narrow, location);
                self.cells[cell].element(narrow, bit)
            }
            None => self.cells[location],
        })
    }

    /// `touched` is a mask of the bits that the access can change.
    pub fn write(&mut self, thread: Thread, word: i64, value: ShadowWord, access: Access, touched: u32) -> Fallible {
        if self.is_log && !value.is_defined() {
            return Err(Fault::new(FaultKind::UndefinedValue, "an undefined value is written to the log"));
        }
        let location = self.locate(thread, word, access)?;
        self.record(thread, word, access, touched)?;
        match self.memory.shape.narrow() {
            Some(narrow) => {
                let (cell, bit) = packed_at(narrow, location);
                self.cells[cell] = self.cells[cell].with_element(narrow, bit, value);
            }
            None => self.cells[location] = value,
        }
        if let Some(is_written) = self.is_written.get_mut(location) {
            *is_written = true;
        }
        Ok(())
    }

    fn locate(&self, thread: Thread, word: i64, access: Access) -> Fallible<usize> {
        let &Memory { ref name, space, words, .. } = self.memory;
        if word < 0 || word >= words.into() {
            return Err(Fault::new(
                FaultKind::OutOfRange,
                format!("it {} word {word} of `{name}`, outside 0..{words}", access.verb()),
            ));
        }
        Ok(word as usize + if space == Space::Private { thread.local * words as usize } else { 0 })
    }

    fn record(&mut self, thread: Thread, word: i64, access: Access, touched: u32) -> Fallible {
        let (Some(races), locations) = (&mut self.races, locations_per_word(self.memory)) else { return Ok(()) };
        let touched = if locations == 1 && touched != 0 { u32::MAX } else { touched };
        for byte in (0..locations).filter(|byte| touched >> (8 * byte) & 0xff != 0) {
            let location = word as usize * locations + byte;
            let between_workgroups =
                self.workgroup_races.as_mut().map_or(Ok(()), |it| it.record(location, thread.first(), access));
            if let Err(other) = races.record(location, thread.global, access).and(between_workgroups) {
                let (verb, name, other) = (access.verb(), &self.memory.name, other.verb());
                return Err(Fault::new(
                    FaultKind::Race,
                    format!("it {verb} word {word} of `{name}`, in a race with a thread that {other} it"),
                ));
            }
        }
        Ok(())
    }
}

pub fn is_atomic_buffer(memory: &Memory) -> bool {
    memory.shape == Shape::Atomic && memory.space != Space::Workgroup
}

/// The cell that holds an element, and the element's first bit in it.
fn packed_at(narrow: Narrow, element: usize) -> (usize, u32) {
    let byte = element * narrow.bytes() as usize;
    (byte / 4, 8 * (byte % 4) as u32)
}

fn locations_per_word(memory: &Memory) -> usize {
    if memory.shape == Shape::Atomic { 4 } else { 1 }
}
