//! A wasm instance has one thread.

use std::num::NonZeroUsize;

use super::job::{Job, Poll};

#[derive(Clone, Default)]
pub struct Workers(());

impl Workers {
    pub fn new(_threads: NonZeroUsize) -> Self {
        Self(())
    }

    pub fn threads(&self) -> usize {
        1
    }

    pub(super) fn run(&self, job: &Job, poll: Poll) {
        job.work(poll);
    }
}
