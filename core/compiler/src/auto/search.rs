//! Finds the design that the cost model likes best.
//!
//! From the inputs on, each Func grows the best kernel that would end in it, by taking in the producers that only it
//! reads. That tells what storing each Func adds to the cost of all before it, and so what fusing it saves. Then, from
//! the outputs back, those kernels are taken where they are needed, and a Func that several read is stored or inlined.

use std::collections::{BTreeMap, BTreeSet};

use super::design::{Design, Place, Shape, Sharing};
use super::estimate::{Detail, Estimator};
use super::graph::{Freedom, Funcs, Graph};
use super::machine::Machine;
use tintype_ir::FuncId;

/// A change must gain this much to be taken, so that ties go to the simpler and the earlier.
const GAIN: f32 = 0.995;
/// What it costs, in seconds, to need a buffer that the device can't bind.
const UNBINDABLE: f32 = 1e3;
/// Memory on this scale is not worth any time.
const SMALL_BYTES: f32 = 1e6;
const WIDE: Sharing = Sharing { each_round: false, width: 4, is_turned: false };
const EACH_ROUND: Sharing = Sharing { each_round: true, ..WIDE };
const SHARINGS: [Sharing; 4] = [WIDE, Sharing { width: 1, ..WIDE }, EACH_ROUND, Sharing { width: 1, ..EACH_ROUND }];
const TURNED: [Sharing; 2] = [Sharing { is_turned: true, ..WIDE }, Sharing { is_turned: true, ..EACH_ROUND }];

type Members = Vec<(FuncId, Place)>;

#[derive(Clone)]
struct Kernel {
    root: FuncId,
    shape: Shape,
    seconds: f32,
    /// The open Funcs that it has taken in, and where.
    members: Members,
}

pub struct Search<'a> {
    graph: &'a Graph,
    machine: Machine,
    estimator: Estimator<'a>,
    places: Vec<Place>,
    /// By Func: the best kernel that ends in it, and what that adds to the cost of the Funcs that it takes in.
    best: Vec<Option<Kernel>>,
    own_seconds: Vec<f32>,
}

impl<'a> Search<'a> {
    pub fn new(graph: &'a Graph, machine: Machine, places: Vec<Place>) -> Self {
        let (best, own_seconds) = (vec![None; places.len()], vec![0.0; places.len()]);
        Self { graph, machine, estimator: Estimator::new(graph), places, best, own_seconds }
    }

    /// `fixed` has the shapes of the kernels that aren't the search's to shape.
    pub fn run(mut self, fixed: &BTreeMap<FuncId, Shape>) -> Design {
        let graph = self.graph;
        let has_kernel = |&&func: &&FuncId| graph.node(func).freedom != Freedom::Data && !graph.is_inlined(func);
        for &root in graph.order.iter().filter(has_kernel) {
            let kernel = self.grow(root, fixed.get(&root));
            let saved: f32 = kernel.members.iter().map(|member| self.own_seconds[member.0.index()]).sum();
            self.own_seconds[root.index()] = kernel.seconds.min(UNBINDABLE) - saved.min(kernel.seconds);
            kernel.members.iter().for_each(|member| self.places[member.0.index()] = Place::Root);
            self.best[root.index()] = Some(kernel);
        }

        let mut kernels: BTreeMap<FuncId, Kernel> = BTreeMap::new();
        // By Func: the roots of the kernels that compute it.
        let mut hosts: Vec<Funcs> = vec![Funcs::new(); self.places.len()];
        for &func in graph.order.iter().rev().filter(has_kernel) {
            if !hosts[func.index()].is_empty() {
                continue;
            }
            let mut roots = hosts_of(graph, &hosts, func);
            let mut readers: Vec<Kernel> = roots.iter().map(|root| kernels[root].clone()).collect();
            let taken = (graph.node(func).freedom == Freedom::Open).then(|| self.fuse(func, &mut readers)).flatten();
            let taken = taken.unwrap_or_else(|| {
                let own = self.best[func.index()].clone().expect("every Func has grown a kernel");
                own.members.iter().for_each(|&(member, place)| self.places[member.index()] = place);
                (roots, readers) = (Funcs::from_slice(&[func]), vec![own]);
                readers[0].members.iter().map(|member| member.0).chain([func]).collect()
            });
            taken.into_iter().for_each(|member| hosts[member.index()].clone_from(&roots));
            kernels.extend(readers.into_iter().map(|kernel| (kernel.root, kernel)));
        }
        for kernel in kernels.values_mut().filter(|kernel| graph.node(kernel.root).freedom != Freedom::Fixed) {
            let root = kernel.root;
            self.polish(kernel, &|func| hosts_of(graph, &hosts, func)[..] == [root]);
        }
        Design { places: self.places, shapes: kernels.into_iter().map(|(root, kernel)| (root, kernel.shape)).collect() }
    }

    pub fn seconds(&mut self, root: FuncId, shape: &Shape) -> f32 {
        self.estimator.tally(root, shape, &self.places).map_or(f32::INFINITY, |tally| self.machine.seconds(&tally))
    }

    pub fn details(&mut self, root: FuncId, shape: &Shape) -> Vec<Detail> {
        self.estimator.details = Some(Vec::new());
        self.seconds(root, shape);
        self.estimator.details.take().unwrap_or_default()
    }

    fn has_loops(&self, kernel: &Kernel) -> bool {
        let loops = |func: FuncId| self.graph.node(func).has_long_loop;
        loops(kernel.root) || kernel.members.iter().any(|member| loops(member.0))
    }

    /// Takes the best of some shapes.
    fn choose(&mut self, kernel: &mut Kernel, shapes: impl IntoIterator<Item = Shape>) -> bool {
        let before = kernel.seconds;
        for shape in shapes {
            let seconds = self.seconds(kernel.root, &shape);
            if seconds < kernel.seconds * GAIN {
                (kernel.shape, kernel.seconds) = (shape, seconds);
            }
        }
        kernel.seconds < before
    }

    /// Moves to a better shape for as long as there is one nearby.
    fn climb(&mut self, kernel: &mut Kernel) {
        let is_fixed = self.graph.node(kernel.root).freedom == Freedom::Fixed;
        while !is_fixed
            && self.choose(kernel, self.graph.neighbours(kernel.root, &kernel.shape, self.has_loops(kernel)))
        {}
    }

    /// Counts the kernel again, and tries a few unlike shapes.
    fn reconsider(&mut self, kernel: &mut Kernel) {
        kernel.seconds = self.seconds(kernel.root, &kernel.shape);
        if self.graph.node(kernel.root).freedom != Freedom::Fixed {
            let shapes = [([1, 1], 32), ([4, 1], 32), ([4, 4], 16)]
                .map(|(tile, width)| self.graph.shape(kernel.root, tile, width));
            let is_tiny = self.graph.profile(kernel.root).volume < self.graph.target.speed.saturating_threads as f32;
            let others = shapes.into_iter().skip(usize::from(!is_tiny)).take(2).filter(|shape| *shape != kernel.shape);
            let others: Vec<Shape> = others.map(|shape| Shape { steps: kernel.shape.steps, ..shape }).collect();
            self.choose(kernel, others);
        }
    }

    fn grow(&mut self, root: FuncId, fixed: Option<&Shape>) -> Kernel {
        let graph = self.graph;
        let shape = fixed.cloned().unwrap_or_else(|| graph.shape(root, [1, 1], 32));
        let mut kernels = [Kernel { root, shape, seconds: 0.0, members: Vec::new() }];
        self.reconsider(&mut kernels[0]);
        self.climb(&mut kernels[0]);
        let ranked =
            |func: FuncId| graph.node(func).producers.iter().map(|&producer| (graph.node(producer).rank, producer));
        let mut frontier: BTreeSet<(usize, FuncId)> = ranked(root).collect();
        while let Some((_, func)) = frontier.pop_last() {
            let is_inside = |&reader: &FuncId| reader == root || self.places[reader.index()] != Place::Root;
            let is_open = graph.node(func).freedom == Freedom::Open && self.places[func.index()] == Place::Root;
            if is_open && graph.node(func).consumers.iter().all(is_inside) {
                frontier.extend(self.fuse(func, &mut kernels).into_iter().flatten().flat_map(ranked));
            }
        }
        let [kernel] = kernels;
        kernel
    }

    /// Takes `func` into the kernels that read it if that pays, alone or with all that its own kernel would take in.
    /// Gives the Funcs that were taken.
    fn fuse(&mut self, func: FuncId, readers: &mut [Kernel]) -> Option<Vec<FuncId>> {
        let Kernel { members: own, shape: own_shape, seconds: own_seconds, .. } =
            self.best[func.index()].clone().expect("producers come first");
        let reconsider = |this: &mut Self, kernel: &mut Kernel| {
            this.reconsider(kernel);
            let borrowed =
                this.graph.borrowed(kernel.root, &own_shape).filter(|_| this.has_loops(kernel) || !own.is_empty());
            this.choose(kernel, borrowed);
        };
        let profile = self.graph.profile(func);
        let is_alone = matches!(readers, [only] if self.graph.node(only.root).freedom != Freedom::Fixed);
        let sharings = if !is_alone || profile.stages.len() > 1 {
            0
        } else if self.has_loops(&readers[0]) {
            4
        } else {
            1
        };
        let inlined = |&(member, place): &(FuncId, Place)| (member, if is_alone { place } else { Place::Inline });
        let companies = [vec![], own.iter().map(inlined).collect()];
        let penalty = match self.graph.node(func).fits_a_buffer {
            false => UNBINDABLE,
            // Memory is worth something in itself.
            true if profile.volume * profile.point_bytes > 6.0 * self.graph.port_bytes.max(SMALL_BYTES) => {
                20.0 * own_seconds
            }
            true if profile.volume * profile.point_bytes > 3.0 * self.graph.port_bytes.max(SMALL_BYTES) => own_seconds,
            true => 0.0,
        };

        // The best of each company, since a smaller one is more easily shaped to advantage.
        let mut contenders = Vec::new();
        for company in &companies[..if own.is_empty() { 1 } else { 2 }] {
            let places =
                std::iter::once(Place::Inline).chain(SHARINGS[..sharings].iter().copied().map(Place::Workgroup));
            let trials = places.map(|place| {
                let taken = [&[(func, place)], &company[..]].concat();
                (self.trial(readers, &taken, reconsider), taken)
            });
            contenders.extend(trials.min_by(|a, b| total(&a.0).total_cmp(&total(&b.0))));
        }
        let before = total(readers);
        let mut best: Option<(f32, Vec<Kernel>, Members)> = None;
        for (kernels, taken) in contenders {
            let allowed = before + penalty + taken.iter().map(|member| self.own_seconds[member.0.index()]).sum::<f32>();
            if total(&kernels) < 1.6 * allowed {
                let kernels = self.trial(&kernels, &taken, Self::climb);
                let gain = allowed - total(&kernels);
                if gain > best.as_ref().map_or(0.0, |best| best.0) {
                    best = Some((gain, kernels, taken));
                }
            }
        }
        let (_, kernels, taken) = best?;
        taken.iter().for_each(|&(member, place)| self.places[member.index()] = place);
        readers.clone_from_slice(&kernels);
        Some(taken.into_iter().map(|member| member.0).collect())
    }

    /// The kernels after `improve`, with some more Funcs in them.
    fn trial(
        &mut self,
        kernels: &[Kernel],
        taken: &[(FuncId, Place)],
        improve: impl Fn(&mut Self, &mut Kernel),
    ) -> Vec<Kernel> {
        taken.iter().for_each(|&(member, place)| self.places[member.index()] = place);
        let mut kernels = kernels.to_vec();
        for kernel in &mut kernels {
            if !kernel.members.ends_with(taken) {
                kernel.members.extend_from_slice(taken);
            }
            improve(self, kernel);
        }
        taken.iter().for_each(|&(member, _)| self.places[member.index()] = Place::Root);
        kernels
    }

    /// The ways to move one Func of a kernel into workgroup memory or out of it, or to read one buffer through it.
    /// `is_own` says whether no other kernel reads a Func.
    pub fn moves(
        &mut self,
        root: FuncId,
        shape: &Shape,
        is_own: &dyn Fn(FuncId) -> bool,
    ) -> Vec<(FuncId, Option<Sharing>)> {
        let (graph, details) = (self.graph, self.details(root, shape));
        let has_loops = details.iter().any(|detail| matches!(detail, Detail::Registers { anchor: Some(_), .. }));
        let is_inside = |func: FuncId| {
            func == root
                || details.iter().any(|detail| detail.func() == func && self.places[func.index()] != Place::Root)
        };
        let mut moves = Vec::new();
        for func in details.iter().map(Detail::func).filter(|&func| func != root) {
            let (node, profile) = (graph.node(func), graph.profile(func));
            let is_movable = match self.places[func.index()] {
                Place::Root => {
                    let readers: Funcs = node.readers.iter().copied().filter(|&reader| is_inside(reader)).collect();
                    let is_private = |&reader: &FuncId| {
                        reader == root || (is_own(reader) && graph.node(reader).freedom != Freedom::Pinned)
                    };
                    node.may_be_wrapped
                        && readers.iter().all(is_private)
                        && (readers.len() == node.readers.len()
                            || (readers.len() == 1 && !graph.node(readers[0]).has_kin))
                }
                _ => {
                    is_own(func) && node.freedom != Freedom::Pinned && profile.stages.len() == 1 && !profile.is_foldable
                }
            };
            if is_movable && node.is_reread && !moves.iter().any(|earlier: &(FuncId, _)| earlier.0 == func) {
                let turned = TURNED.iter().filter(|_| self.places[func.index()] == Place::Root);
                let sharings = SHARINGS.iter().chain(turned).filter(|sharing| has_loops || !sharing.each_round);
                let sharings = sharings.copied().map(Some);
                moves.extend(sharings.chain([None]).map(|sharing| (func, sharing)));
            }
        }
        moves
    }

    /// Makes a move, and gives the one that undoes it.
    pub fn apply(
        &mut self,
        shape: &mut Shape,
        (func, sharing): (FuncId, Option<Sharing>),
    ) -> (FuncId, Option<Sharing>) {
        let place = &mut self.places[func.index()];
        if *place != Place::Root {
            let Place::Workgroup(old) = std::mem::replace(place, sharing.map_or(Place::Inline, Place::Workgroup))
            else {
                return (func, None);
            };
            return (func, Some(old));
        }
        let old = shape.staged.iter().position(|staged| staged.0 == func).map(|place| shape.staged.remove(place).1);
        shape.staged.extend(sharing.map(|sharing| (func, sharing)));
        shape.staged.sort_by_key(|staged| staged.0);
        (func, old)
    }

    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// Moves Funcs and buffers into workgroup memory and out of it, one at a time.
    fn polish(&mut self, kernel: &mut Kernel, is_own: &dyn Fn(FuncId) -> bool) {
        kernel.seconds = self.seconds(kernel.root, &kernel.shape);
        if kernel.seconds < 2.0 * self.machine.dispatch {
            return;
        }
        let moves = self.moves(kernel.root, &kernel.shape, is_own);
        if !self.has_loops(kernel) || kernel.seconds < 10.0 * self.machine.dispatch {
            return self.descend(kernel, &moves, if kernel.seconds < 8.0 * self.machine.dispatch { 1.0 } else { 1.08 });
        }
        // Around a long loop, the best choices are far apart and each pays only with the others.
        let places =
            |this: &Self| moves.iter().map(|change| (change.0, this.places[change.0.index()])).collect::<Vec<_>>();
        let (first, first_places) = (kernel.clone(), places(self));
        let mut best_places = first_places.clone();
        for (tile, steps, is_staged) in [([4, 8], 32, true), ([4, 2], 8, false), ([1, 1], 64, false)] {
            let shape = Shape { steps, prefetches: is_staged, ..self.graph.shape(first.root, tile, 16) };
            let mut other = Kernel { shape, ..first.clone() };
            for &change in moves.iter().filter(|change| change.1 == Some(EACH_ROUND) && is_staged) {
                if self.places[change.0.index()] == Place::Root {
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
            if other.seconds < kernel.seconds {
                (*kernel, best_places) = (other, places(self));
            }
            first_places.iter().for_each(|&(func, place)| self.places[func.index()] = place);
        }
        best_places.into_iter().for_each(|(func, place)| self.places[func.index()] = place);
        self.choose(kernel, [Shape { prefetches: !kernel.shape.prefetches, ..kernel.shape.clone() }]);
        self.descend(kernel, &moves, 1.0);
    }

    /// Takes each move that gains. One that loses by less than the factor `patience` is reshaped before it is judged.
    fn descend(&mut self, kernel: &mut Kernel, moves: &[(FuncId, Option<Sharing>)], patience: f32) {
        for _ in 0..2 {
            let before = kernel.seconds;
            for &change in moves {
                let mut other = kernel.clone();
                let undo = self.apply(&mut other.shape, change);
                if undo != change {
                    other.seconds = self.seconds(other.root, &other.shape);
                    if patience > 1.0 && (kernel.seconds..patience * kernel.seconds).contains(&other.seconds) {
                        self.climb(&mut other);
                    }
                }
                if other.seconds < kernel.seconds * GAIN {
                    *kernel = other;
                } else {
                    self.apply(&mut other.shape, undo);
                }
            }
            if kernel.seconds == before {
                break;
            }
            self.climb(kernel);
        }
    }
}

fn total(kernels: &[Kernel]) -> f32 {
    kernels.iter().map(|kernel| kernel.seconds).sum()
}

/// The roots of the kernels that read `func`.
fn hosts_of(graph: &Graph, hosts: &[Funcs], func: FuncId) -> Funcs {
    let mut roots: Funcs =
        graph.node(func).consumers.iter().flat_map(|reader| &hosts[reader.index()]).copied().collect();
    roots.sort_unstable();
    roots.dedup();
    roots
}
