//! Eager inlining: the Funcs that the search needn't consider, since storing them could only lose.

use tintype_ir::FuncId;

use super::{Constraint, Graph};
use crate::auto::access::{Access, Index};
use crate::auto::profile::StageProfile;

/// A Func of no more operations and loads than this is an alias or a boundary condition. It may have as many
/// again on its indices.
const MAX_ALIAS_SIZE: f32 = 3.0;
/// Eager inlining adds at most this much depth and size to a consumer.
const MAX_EAGER_DEPTH: u32 = 300;
const MAX_EAGER_SIZE: f32 = 600.0;
/// The same for Funcs at the consumer's own point. A cut through a network of those would store many values.
const MAX_NETWORK_SIZE: f32 = 6000.0;

/// Where a Func ends up once the obvious ones are inlined.
struct Inlining {
    /// The Func whose expression it becomes part of, and its depth there.
    host: FuncId,
    depth: u32,
    /// It may be evaluated more than once for each of its points.
    is_repeated: bool,
    /// It is evaluated just at its host's own coordinates.
    is_aligned: bool,
}

impl Graph {
    /// Inlines aliases, constants, and Funcs whose every point is read once by a reader that is itself computed once.
    pub(super) fn inline_eagerly(&mut self) {
        // By Func: its depth in the Func that it is inlined in, whether it is repeated there, and which that is.
        let not_inlined =
            |index| Inlining { depth: 0, is_repeated: false, is_aligned: true, host: FuncId::from_index(index) };
        let mut inlining: Vec<Inlining> = (0..self.nodes.len()).map(not_inlined).collect();
        let (mut sizes, is_stencil) = (vec![0.0; self.nodes.len()], self.stencils());
        for &func in self.order.iter().rev() {
            let (profile, node) = (&self.profiles[func.index()], &self.nodes[func.index()]);
            inlining[func.index()].is_repeated =
                matches!(node.constraint, Constraint::FixedLoops | Constraint::MustInline);
            if node.constraint != Constraint::Unconstrained {
                continue;
            }
            let own_depth =
                |reader: FuncId| self.profile(reader).stages.iter().map(|stage| stage.depth + 5).max().unwrap_or(0);
            let depth = node
                .readers
                .iter()
                .map(|&reader| inlining[reader.index()].depth + own_depth(reader))
                .max()
                .unwrap_or(0);
            let stages = node
                .readers
                .iter()
                .flat_map(|&reader| self.profile(reader).stages.iter().map(move |stage| (reader, stage)));
            let reads: Vec<_> = stages
                .flat_map(|(reader, stage)| stage.accesses.iter().map(move |access| (reader, stage, access)))
                .filter(|read| read.2.callee == func)
                .collect();
            let size: f32 = profile.stages.iter().map(|stage| stage.size()).sum();

            let on_indices = profile.stages[0].operations.iter().filter(|it| it.is_data_free).map(|it| it.count);
            let forgiven = if profile.callees.is_empty() { 0.0 } else { on_indices.sum::<f32>().min(MAX_ALIAS_SIZE) };
            let is_alias = profile.stages.len() == 1
                && size - forgiven <= MAX_ALIAS_SIZE
                && profile.stages[0].accesses.iter().map(|access| access.taps).sum::<f32>() <= 1.0;
            let is_constant =
                profile.is_foldable && reads.iter().all(|read| read.2.indices.iter().all(Index::is_constant));
            let only_reader = match reads[..] {
                [(reader, stage, access)]
                    if access.taps * access.repeats == 1.0 && !inlining[reader.index()].is_repeated =>
                {
                    // The threads of a long loop have no tiles in which to share a stencil's taps.
                    let loses_tiles = is_stencil[func.index()] && stage.steps() > 8.0;
                    Some(reader).filter(|&reader| {
                        !loses_tiles && self.profile(reader).volume * stage.steps() <= 1.01 * profile.volume
                    })
                }
                _ => None,
            };
            let host = only_reader
                .map(|reader| inlining[reader.index()].host)
                .filter(|host| sizes[host.index()] + size <= MAX_EAGER_SIZE);
            // Value numbering makes one evaluation of several reads at one point.
            let aligned_host = |&(reader, stage, access): &(FuncId, &StageProfile, &Access)| {
                let own = &inlining[reader.index()];
                let is_same_point =
                    stage.loops.is_empty() && self.profile(reader).region == profile.region && access.is_identity();
                (own.is_aligned && !own.is_repeated && is_same_point).then_some(own.host)
            };
            let common_host = reads.iter().map(aligned_host).reduce(|a, b| a.filter(|_| a == b)).flatten();
            let is_network = host.is_none()
                && profile.stages.len() == 1
                && common_host.is_some_and(|host| sizes[host.index()] + size <= MAX_NETWORK_SIZE);
            let host = if is_network { common_host } else { host };
            let is_aligned = host.is_some() && common_host == host;
            let is_permuted = reads.iter().any(|read| read.2.indices.iter().any(|index| index.bits.is_some()));
            let last_reader = node.readers.iter().map(|&reader| self.node(reader).rank).max();
            self.nodes[func.index()].dies_at = last_reader.filter(|_| is_network || is_permuted);
            let is_unbounded = profile.region.iter().any(|range| !range.is_bounded());
            if is_unbounded || (depth < MAX_EAGER_DEPTH && (is_alias || is_constant || host.is_some())) {
                self.nodes[func.index()].constraint = Constraint::PreferInline;
                inlining[func.index()] =
                    Inlining { depth, is_repeated: host.is_none(), is_aligned, host: host.unwrap_or(func) };
                sizes[host.unwrap_or(func).index()] += size;
            }
        }
    }

    /// By Func: whether its neighbouring points share taps, of its own or of a Func that only it reads.
    fn stencils(&self) -> Vec<bool> {
        let mut is_stencil = vec![false; self.nodes.len()];
        for &func in &self.order {
            let is_inherited = |callee: FuncId| is_stencil[callee.index()] && self.node(callee).readers.len() == 1;
            let mut accesses = self.profile(func).stages.iter().take(1).flat_map(|stage| &stage.accesses);
            is_stencil[func.index()] = accesses.any(|access| access.overlaps() || is_inherited(access.callee));
        }
        is_stencil
    }
}
