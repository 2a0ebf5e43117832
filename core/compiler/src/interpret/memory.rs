//! A kernel's memories during one dispatch, with every access checked.

use super::Fallible;
use super::cell::Cell;
use super::race::Races;
use crate::plan::{Memory, Plan, Role, Shape, Space};

#[derive(Clone, Copy)]
pub struct Thread {
    /// Its number within its workgroup.
    pub local: usize,
    /// Its number within the dispatch.
    pub global: u32,
}

pub struct Store<'a> {
    memory: &'a Memory,
    /// For private memory, each thread's copy in turn.
    cells: Vec<Cell>,
    /// `None` where threads can't race.
    races: Option<Races>,
    is_log: bool,
}

impl<'a> Store<'a> {
    /// Takes the contents of a global memory from `buffers`, until [`close`](Self::close).
    pub fn open(plan: &Plan, memory: &'a Memory, threads: usize, buffers: &mut [Vec<Cell>]) -> Self {
        let words = memory.words as usize;
        let (cells, contended, is_log) = match memory.space {
            Space::Global { buffer, writable } => {
                (std::mem::take(&mut buffers[buffer.index()]), writable, plan.buffers[buffer].role == Role::Log)
            }
            Space::Workgroup => (vec![Cell::UNWRITTEN; words], true, false),
            Space::Private => (vec![Cell::UNWRITTEN; words * threads], false, false),
        };
        let races = (contended && memory.shape != Shape::Atomic).then(|| Races::new(words));
        Self { memory, cells, races, is_log }
    }

    pub fn close(self, buffers: &mut [Vec<Cell>]) {
        if let Space::Global { buffer, .. } = self.memory.space {
            buffers[buffer.index()] = self.cells;
        }
    }

    pub fn start_workgroup(&mut self) {
        if !matches!(self.memory.space, Space::Global { .. }) {
            self.cells.fill(Cell::UNWRITTEN);
        }
        self.barrier();
    }

    /// A barrier orders workgroup memory only.
    pub fn barrier(&mut self) {
        if let (Space::Workgroup, Some(races)) = (self.memory.space, &mut self.races) {
            races.synchronize();
        }
    }

    pub fn read(&mut self, thread: Thread, word: i64) -> Fallible<Cell> {
        let place = self.locate(thread, word, false)?;
        Ok(self.cells[place])
    }

    pub fn write(&mut self, thread: Thread, word: i64, value: Cell) -> Fallible {
        if self.is_log && !value.is_defined() {
            return Err("an undefined value is written to the log".into());
        }
        let place = self.locate(thread, word, true)?;
        self.cells[place] = value;
        Ok(())
    }

    fn locate(&mut self, thread: Thread, word: i64, writes: bool) -> Fallible<usize> {
        let &Memory { ref name, space, words, .. } = self.memory;
        let verb = if writes { "writes" } else { "reads" };
        if word < 0 || word >= words.into() {
            return Err(format!("it {verb} word {word} of `{name}`, outside 0..{words}"));
        }
        if let Some(races) = &mut self.races
            && let Err(other) = races.visit(word as usize, thread.global, writes)
        {
            return Err(format!("it {verb} word {word} of `{name}`, in a race with a thread that {other} it"));
        }
        Ok(word as usize + if space == Space::Private { thread.local * words as usize } else { 0 })
    }
}
