//! The last step of the search, which moves Funcs and staged buffers into workgroup memory and out of it.

use tintype_ir::FuncId;

use super::{FusionGroup, MIN_GAIN, PER_ITERATION, SHARED_TILES, Search, WIDE};
use crate::auto::choices::{KernelShape, Location, SharedTile};
use crate::auto::features::FuncMapping;
use crate::auto::graph::{Constraint, Funcs};

const TRANSPOSED: [SharedTile; 2] =
    [SharedTile { is_transposed: true, ..WIDE }, SharedTile { is_transposed: true, ..PER_ITERATION }];
/// Where a kernel with a long loop starts again: its tile, its unroll factor, and whether it stages its buffers.
const RESTARTS: [([i64; 2], i64, bool); 3] = [([4, 8], 32, true), ([4, 2], 8, false), ([1, 1], 64, false)];

/// Puts a Func, or a staged copy of its buffer, in workgroup memory; or with `None`, takes it out.
pub type Move = (FuncId, Option<SharedTile>);

impl Search<'_> {
    /// The ways to move one Func of a kernel into workgroup memory or out of it, or to read one buffer through it.
    /// `is_own` says whether no other kernel reads a Func.
    pub fn moves(&mut self, root: FuncId, shape: &KernelShape, is_own: &dyn Fn(FuncId) -> bool) -> Vec<Move> {
        let (graph, mappings) = (self.graph, self.mappings(root, shape));
        let has_loops =
            mappings.iter().any(|mapping| matches!(mapping, FuncMapping::Registers { anchor: Some(_), .. }));
        let is_inside = |func: FuncId| {
            func == root
                || mappings
                    .iter()
                    .any(|mapping| mapping.func() == func && self.locations[func.index()] != Location::Root)
        };
        let mut moves = Vec::new();
        for func in mappings.iter().map(FuncMapping::func).filter(|&func| func != root) {
            let (node, profile) = (graph.node(func), graph.profile(func));
            let is_movable = match self.locations[func.index()] {
                Location::Root => {
                    let readers: Funcs = node.readers.iter().copied().filter(|&reader| is_inside(reader)).collect();
                    let is_private = |&reader: &FuncId| {
                        reader == root || (is_own(reader) && graph.node(reader).constraint != Constraint::MustInline)
                    };
                    node.may_be_wrapped
                        && readers.iter().all(is_private)
                        && (readers.len() == node.readers.len()
                            || (readers.len() == 1 && !graph.node(readers[0]).has_derived_funcs))
                }
                _ => {
                    is_own(func)
                        && node.constraint != Constraint::MustInline
                        && profile.stages.len() == 1
                        && !profile.is_foldable
                }
            };
            if is_movable && node.is_reread && !moves.iter().any(|earlier: &(FuncId, _)| earlier.0 == func) {
                let transposed = TRANSPOSED.iter().filter(|_| self.locations[func.index()] == Location::Root);
                let options = SHARED_TILES.iter().chain(transposed).filter(|shared| has_loops || !shared.per_iteration);
                let options = options.copied().map(Some);
                moves.extend(options.chain([None]).map(|shared| (func, shared)));
            }
        }
        moves
    }

    /// Makes a move, and gives its inverse.
    pub fn apply(&mut self, shape: &mut KernelShape, (func, shared): Move) -> Move {
        let location = &mut self.locations[func.index()];
        if *location != Location::Root {
            let Location::Workgroup(old) =
                std::mem::replace(location, shared.map_or(Location::Inline, Location::Workgroup))
            else {
                return (func, None);
            };
            return (func, Some(old));
        }
        let old = shape.staged.iter().position(|staged| staged.0 == func).map(|index| shape.staged.remove(index).1);
        shape.staged.extend(shared.map(|shared| (func, shared)));
        tintype_ir::sort::by_key(&mut shape.staged, |staged| staged.0);
        (func, old)
    }

    pub fn locations(&self) -> &[Location] {
        &self.locations
    }

    /// Local search that moves Funcs and staged buffers into and out of workgroup memory.
    pub(super) fn refine_storage(&mut self, group: &mut FusionGroup, is_own: &dyn Fn(FuncId) -> bool) {
        group.seconds = self.seconds(group.root, &group.shape);
        if group.seconds < 2.0 * self.model.speed.dispatch_seconds {
            return;
        }
        let moves = self.moves(group.root, &group.shape, is_own);
        if !self.has_loops(group) || group.seconds < 10.0 * self.model.speed.dispatch_seconds {
            return self.descend(
                group,
                &moves,
                if group.seconds < 8.0 * self.model.speed.dispatch_seconds { 1.0 } else { 1.08 },
            );
        }
        // With a long reduction loop the local minima are far apart, so restart from several combinations.
        let locations =
            |this: &Self| moves.iter().map(|change| (change.0, this.locations[change.0.index()])).collect::<Vec<_>>();
        let (first, initial_locations) = (group.clone(), locations(self));
        let mut best_locations = initial_locations.clone();
        for (tile, unroll, is_staged) in RESTARTS {
            let shape = KernelShape { unroll, prefetches: is_staged, ..self.graph.shape(first.root, tile, 16) };
            let mut other = FusionGroup { shape, ..first.clone() };
            for &change in moves.iter().filter(|change| change.1 == Some(PER_ITERATION) && is_staged) {
                if self.locations[change.0.index()] == Location::Root {
                    let undo = self.apply(&mut other.shape, change);
                    if self.seconds(other.root, &other.shape).is_infinite() {
                        self.apply(&mut other.shape, undo);
                    }
                }
            }
            for &change in moves.iter().filter(|change| change.1.is_none() && !is_staged) {
                self.apply(&mut other.shape, change);
            }
            other.seconds = self.seconds(other.root, &other.shape);
            if is_staged {
                self.climb(&mut other);
            }
            self.descend(&mut other, &moves, 1.4);
            if other.seconds < group.seconds {
                (*group, best_locations) = (other, locations(self));
            }
            initial_locations.iter().for_each(|&(func, location)| self.locations[func.index()] = location);
        }
        best_locations.into_iter().for_each(|(func, location)| self.locations[func.index()] = location);
        self.choose(group, [KernelShape { prefetches: !group.shape.prefetches, ..group.shape.clone() }]);
        self.descend(group, &moves, 1.0);
    }

    /// Takes each profitable move. One that loses by less than the factor `tolerance` is reshaped before it is judged.
    fn descend(&mut self, group: &mut FusionGroup, moves: &[Move], tolerance: f32) {
        for _ in 0..2 {
            let before = group.seconds;
            for &change in moves {
                let mut other = group.clone();
                let undo = self.apply(&mut other.shape, change);
                if undo != change {
                    other.seconds = self.seconds(other.root, &other.shape);
                    if tolerance > 1.0 && (group.seconds..tolerance * group.seconds).contains(&other.seconds) {
                        self.climb(&mut other);
                    }
                }
                if other.seconds < group.seconds * MIN_GAIN {
                    *group = other;
                } else {
                    self.apply(&mut other.shape, undo);
                }
            }
            if group.seconds == before {
                break;
            }
            self.climb(group);
        }
    }
}
