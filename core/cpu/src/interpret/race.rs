//! A data race detector. Its verdict is the same in whatever order the threads run.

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

/// The accesses to each location of one memory since the last barrier.
pub struct RaceDetector {
    last_accesses: Vec<LastAccess>,
    /// Advances at each barrier. Accesses from earlier epochs can't race.
    epoch: u32,
}

#[derive(Clone, Copy)]
struct LastAccess {
    epoch: u32,
    /// `None` if several threads made this access.
    thread: Option<u32>,
    /// Two kinds of access by one thread count as a write.
    access: Access,
}

impl RaceDetector {
    pub fn new(locations: usize) -> Self {
        Self { last_accesses: vec![LastAccess { epoch: 0, thread: None, access: Access::Read }; locations], epoch: 1 }
    }

    /// Orders every access so far before every later one.
    pub fn synchronize(&mut self) {
        self.epoch += 1;
    }

    /// Whether another thread has accessed it in this epoch.
    pub fn is_contended(&self, location: usize, thread: u32) -> bool {
        self.last_accesses[location].epoch == self.epoch && self.last_accesses[location].thread != Some(thread)
    }

    /// Records an access, or gives the earlier one that it races with. Threads may share a location only to read it, or
    /// if all apply the same atomic operation.
    pub fn record(&mut self, location: usize, thread: u32, access: Access) -> Result<(), Access> {
        let last = &mut self.last_accesses[location];
        if last.epoch != self.epoch {
            *last = LastAccess { epoch: self.epoch, thread: Some(thread), access };
        } else if last.thread == Some(thread) {
            last.access = if last.access == access { access } else { Access::Write };
        } else if last.access == access && access != Access::Write {
            last.thread = None;
        } else {
            return Err(last.access);
        }
        Ok(())
    }
}
