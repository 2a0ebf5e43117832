//! All-pairs Funcs, such as attention's scores or the distances between two sets of points.
//!
//! Such a Func is made from much smaller ones, and only reduced. Its buffer would grow with the square of the data, so
//! it gets none: each reduction computes its points again.

use tintype_ir::FuncId;

use super::access::Access;
use super::graph::{Constraint, Graph};
use super::profile::{Profile, StageProfile};

/// A buffer is too large if it is this many times the size of the inputs and outputs, and of a small buffer.
const MAX_GROWTH: f32 = 3.0;
const SMALL_BYTES: f32 = 1e6;
/// A point that takes more steps than this is too dear to compute again.
const MAX_STEPS: f32 = 128.0;
/// The most results that may read one point. A workgroup can share it among so many.
const MAX_READS: f32 = 256.0;

impl Graph {
    /// In the order of realization.
    pub(super) fn all_pairs(&self) -> Vec<FuncId> {
        let is_large = |func: FuncId| {
            self.profile(func).volume * self.profile(func).point_bytes > MAX_GROWTH * self.port_bytes.max(SMALL_BYTES)
        };
        // Forwards: what is made from small Funcs, point by point.
        let mut is_outer = vec![false; self.nodes.len()];
        for &func in self.order.iter().filter(|&&func| is_large(func)) {
            let is_cheap = |stage: &StageProfile| {
                let is_plain = |access: &Access| {
                    !is_large(access.callee)
                        || (is_outer[access.callee.index()] && self.is_pointwise(self.profile(func), stage, access))
                };
                stage.steps() <= MAX_STEPS && stage.accesses.iter().all(is_plain)
            };
            is_outer[func.index()] =
                matches!(self.node(func).constraint, Constraint::Unconstrained | Constraint::MustInline)
                    && self.profile(func).stages.iter().all(is_cheap);
        }
        // Backwards: what ends in small Funcs.
        for &func in self.order.iter().rev() {
            let volume = self.profile(func).volume;
            let reduces = |reader: &Profile, stage: &StageProfile| {
                stage.accesses.iter().filter(|access| access.callee == func).all(|access| {
                    let reads = reader.volume * stage.steps() * access.taps * access.repeats;
                    reads
                        <= if self.is_pointwise(reader, stage, access) {
                            MAX_READS * volume
                        } else {
                            volume / MAX_STEPS
                        }
                })
            };
            let takes_it = |&reader: &FuncId| {
                let profile = self.profile(reader);
                (is_outer[reader.index()] || !is_large(reader))
                    && profile.stages.iter().all(|stage| reduces(profile, stage))
            };
            is_outer[func.index()] = is_outer[func.index()] && self.node(func).readers.iter().all(takes_it);
        }
        self.order.iter().copied().filter(|func| is_outer[func.index()]).collect()
    }

    /// Whether no stencil or gather is in an access: the variables in it reach each point of the callee about once.
    fn is_pointwise(&self, reader: &Profile, stage: &StageProfile, access: &Access) -> bool {
        let unknowns = || access.indices.iter().filter_map(|index| index.unknown);
        let is_used = |variable: usize| {
            access.indices.iter().flat_map(|index| &index.terms).any(|term| term.0 == variable)
                || unknowns().any(|unknown| unknown.depends_on >> variable.min(31) & 1 == 1)
        };
        let used = reader.region.iter().chain(&stage.loops).enumerate().filter(|&(variable, _)| is_used(variable));
        let reads = used.map(|(_, range)| range.extent() as f32).product::<f32>() * access.taps * access.repeats;
        // The last chunk of a split reduction may be mostly empty.
        reads < 2.0 * self.profile(access.callee).volume && unknowns().all(|unknown| !unknown.is_data)
    }
}
