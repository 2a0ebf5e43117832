//! Finds races, whatever order the threads happen to run in.

/// Who has touched each word of a memory since its threads were last in step.
pub struct Races {
    visits: Vec<Visit>,
    /// Visits from earlier phases don't count.
    phase: u32,
}

#[derive(Clone, Copy, Default)]
struct Visit {
    phase: u32,
    thread: u32,
    sharing: Sharing,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Sharing {
    #[default]
    OneReader,
    ManyReaders,
    OneWriter,
}

impl Races {
    pub fn new(words: usize) -> Self {
        Self { visits: vec![Visit::default(); words], phase: 1 }
    }

    /// Orders every access so far before every later one.
    pub fn synchronize(&mut self) {
        self.phase += 1;
    }

    /// Records an access. If it races with an earlier one, says what the other thread did.
    pub fn visit(&mut self, word: usize, thread: u32, writes: bool) -> Result<(), &'static str> {
        let visit = &mut self.visits[word];
        if visit.phase != self.phase {
            *visit = Visit { phase: self.phase, thread, sharing: Sharing::OneReader };
        }
        let alone = visit.thread == thread && visit.sharing != Sharing::ManyReaders;
        match (alone, writes, visit.sharing) {
            (true, true, _) => visit.sharing = Sharing::OneWriter,
            (true, false, _) => {}
            (false, _, Sharing::OneWriter) => return Err("writes"),
            (false, true, _) => return Err("reads"),
            (false, false, _) => visit.sharing = Sharing::ManyReaders,
        }
        Ok(())
    }
}
