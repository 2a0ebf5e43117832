//! All-pairs Funcs, such as attention's scores or the distances between two sets of points.
//!
//! Such a Func is made from much smaller ones, and only reduced. Its buffer would grow with the square of the data, so
//! it gets none: each reduction computes its points again, unless [`strips`](super::strips) finds that dearer.

use tintype_ir::FuncId;

use super::access::Access;
use super::graph::{Constraint, Graph};
use super::profile::{Profile, StageProfile};

/// A buffer is too large if it is this many times the size of the inputs and outputs, and of a small buffer.
const MAX_GROWTH: f32 = 3.0;
const SMALL_SHARE_OF_CACHE: f32 = 1.0 / 12.0;
/// A reader that picks out at most this share of the points may do so in any way.
const FEW_READS: f32 = 0.01;
/// The most results that may read one point. A workgroup can share it among so many.
const MAX_READS: f32 = 256.0;

impl Graph {
    fn max_all_pairs_bytes(&self) -> f32 {
        MAX_GROWTH * self.port_bytes.max(SMALL_SHARE_OF_CACHE * self.target.speed.cache_bytes)
    }

    pub(super) fn is_large(&self, func: FuncId) -> bool {
        self.profile(func).volume * self.profile(func).point_bytes > self.max_all_pairs_bytes()
    }

    fn must_be_stored(&self, func: FuncId) -> bool {
        self.node(func).constraint == Constraint::MustBeRoot && !self.node(func).is_output
    }

    /// The most that the buffers of a strip should take together. Smaller ones would cost more in dispatches.
    pub(super) fn strip_bytes(&self) -> f32 {
        let (speed, limits) = (&self.target.speed, &self.target.limits);
        self.max_all_pairs_bytes().max(2.0 * speed.cache_bytes).min(limits.binding_bytes as f32 / 2.0)
    }

    /// About how many strips a kernel that computes `func` will run in.
    pub(super) fn strips(&self, func: FuncId) -> f32 {
        let producers = self.node(func).producers.iter().filter(|&&it| self.must_be_stored(it) && self.is_large(it));
        producers
            .map(|&it| self.profile(it).volume * self.profile(it).point_bytes / self.strip_bytes())
            .fold(1.0, f32::max)
    }

    /// In the order of realization.
    pub(super) fn all_pairs(&self) -> Vec<FuncId> {
        let is_large = |func: FuncId| self.is_large(func);
        // Forwards: what is made point by point from small Funcs, or from one that is stored whatever its size.
        let mut is_outer = vec![false; self.nodes.len()];
        for &func in self.order.iter().filter(|&&func| is_large(func)) {
            let is_outer_product = |stage: &StageProfile| {
                let is_plain = |access: &Access| {
                    !is_large(access.callee)
                        || ((is_outer[access.callee.index()] || self.must_be_stored(access.callee))
                            && self.is_pointwise(self.profile(func), stage, access))
                };
                stage.accesses.iter().all(is_plain)
            };
            is_outer[func.index()] = (self.node(func).constraint == Constraint::Unconstrained || self.is_inlined(func))
                && self.profile(func).stages.iter().all(is_outer_product);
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
                            FEW_READS * volume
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
