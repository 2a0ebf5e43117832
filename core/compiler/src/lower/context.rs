//! What the lowering of a kernel reads and never changes.

use tintype_ir::{FuncId, Pipeline};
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
    /// For the host of scans that span workgroups: which of the passes over its points this kernel is.
    pub scan_pass: usize,
}

impl<'a> Context<'a> {
    pub fn new(
        placed: &'a PlacedSchedule,
        target: &'a Target,
        analysis: &'a Analysis<'a>,
        buffers: &'a Buffers,
    ) -> Self {
        Self {
            placed,
            schedule: &placed.schedule,
            pipeline: &placed.schedule.pipeline,
            target,
            analysis,
            buffers,
            scan_pass: 0,
        }
    }

    /// Whether a kernel of `host`'s definition only prepares for its scans, and computes none of its points.
    pub fn is_early_pass(&self, host: FuncId) -> bool {
        self.placed.scans(host, 0).is_some_and(|scans| self.scan_pass < scans.early_passes())
    }
}
