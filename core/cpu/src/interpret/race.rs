//! Finds races, whatever order the threads happen to run in.

use tintype_plan::AtomicOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Atomic(AtomicOp),
    /// A compare-and-swap loop.
    Update,
}

impl Access {
    pub fn verb(self) -> &'static str {
        match self {
            Access::Read => "reads",
            Access::Write => "writes",
            Access::Atomic(_) | Access::Update => "updates",
        }
    }
}

/// Who has touched each place of a memory since its threads were last in step.
pub struct Races {
    visits: Vec<Visit>,
    /// Visits from earlier phases don't count.
    phase: u32,
}

#[derive(Clone, Copy)]
struct Visit {
    phase: u32,
    /// `None` for several.
    thread: Option<u32>,
    /// Two kinds of access by one thread count as a write.
    access: Access,
}

impl Races {
    pub fn new(places: usize) -> Self {
        Self { visits: vec![Visit { phase: 0, thread: None, access: Access::Read }; places], phase: 1 }
    }

    /// Orders every access so far before every later one.
    pub fn synchronize(&mut self) {
        self.phase += 1;
    }

    /// Whether another thread has been there in this phase.
    pub fn is_contended(&self, place: usize, thread: u32) -> bool {
        self.visits[place].phase == self.phase && self.visits[place].thread != Some(thread)
    }

    /// Records an access, or gives the earlier one that it races with. Threads may share a place only to read it, or
    /// to update it all in the same way.
    pub fn visit(&mut self, place: usize, thread: u32, access: Access) -> Result<(), Access> {
        let visit = &mut self.visits[place];
        if visit.phase != self.phase {
            *visit = Visit { phase: self.phase, thread: Some(thread), access };
        } else if visit.thread == Some(thread) {
            visit.access = if visit.access == access { access } else { Access::Write };
        } else if visit.access == access && access != Access::Write {
            visit.thread = None;
        } else {
            return Err(visit.access);
        }
        Ok(())
    }
}
