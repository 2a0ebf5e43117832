//! What the lowering of a kernel reads and never changes.

use tintype_ir::Pipeline;
use tintype_plan::Target;

use super::analysis::Analysis;
use super::buffers::Buffers;
use crate::schedule::{PlacedSchedule, Schedule};

pub struct Context<'a> {
    pub placed: &'a PlacedSchedule,
    /// Shorthand for `placed.schedule`.
    pub schedule: &'a Schedule,
    /// Shorthand for `placed.schedule.pipeline`.
    pub pipeline: &'a Pipeline,
    pub target: &'a Target,
    pub analysis: &'a Analysis<'a>,
    pub buffers: &'a Buffers,
}

impl<'a> Context<'a> {
    pub fn new(
        placed: &'a PlacedSchedule,
        target: &'a Target,
        analysis: &'a Analysis<'a>,
        buffers: &'a Buffers,
    ) -> Self {
        Self { placed, schedule: &placed.schedule, pipeline: &placed.schedule.pipeline, target, analysis, buffers }
    }
}
