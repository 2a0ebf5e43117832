//! Greedy fusion: locates each Func in turn, consumers first, where the kernels that it affects cost least.
//!
//! Producers whose turn hasn't come count as stored, unless they were inlined eagerly. A tile that gains nothing by
//! itself, such as a row's total, may let its producers fuse too, so the search then looks a few Funcs ahead. A second
//! pass fuses further, with all producers in their places.

use std::rc::Rc;

use tintype_ir::FuncId;

use super::choices::{Choices, Kernel, Location};
use super::costs::Weights;
use super::dag::{Dag, Options};
use super::mapping::Unrolling;
use crate::auto::choices::Sizes;
use crate::auto::graph::Funcs;

const LOOKAHEAD: usize = 3;
const MAX_INLINED_STEPS: f32 = 4.0;
/// A Func that more kernels read stays where it is.
const MAX_KERNELS: usize = 12;
/// After pricing this many kernels, the search no longer looks ahead.
const FUEL: u32 = 4000;

pub struct Priced {
    pub cycles: f32,
    pub kernel: Kernel,
}

pub struct Search<'a> {
    pub dag: &'a Dag,
    pub weights: Weights,
    /// By Func, as are the next three.
    pub locations: Vec<Location>,
    unrollings: Vec<Option<Rc<[Unrolling]>>>,
    cycles: Vec<Option<f32>>,
    /// The best tile that its kernel last had.
    pub tiles: Vec<Option<Sizes>>,
    fuel: u32,
}

impl<'a> Search<'a> {
    pub fn new(dag: &'a Dag, weights: Weights) -> Self {
        let locations = dag.first_locations();
        Self {
            dag,
            weights,
            unrollings: vec![None; locations.len()],
            cycles: vec![None; locations.len()],
            tiles: vec![None; locations.len()],
            locations,
            fuel: FUEL,
        }
    }

    pub fn run(mut self, may_fuse: bool) -> Choices {
        let dag = self.dag;
        for &func in dag.order.iter().rev().filter(|&&func| dag.node(func).options == Options::Any) {
            if may_fuse {
                self.locate(func);
            } else if !dag.node(func).fits_a_buffer {
                self.locations[func.index()] = Location::Inline;
            }
        }
        for &func in dag.order.iter().rev().filter(|&&func| dag.node(func).options == Options::Any && may_fuse) {
            self.reconsider(func);
        }
        let mut roots = dag.order.clone();
        roots.retain(|&func| self.locations[func.index()] == Location::Root && dag.node(func).options != Options::None);
        let kernels = roots.into_iter().rev().map(|root| self.price(root, true).kernel).collect();
        Choices { locations: self.locations, kernels }
    }

    pub fn unrollings(&mut self, func: FuncId) -> Rc<[Unrolling]> {
        self.unrollings[func.index()]
            .get_or_insert_with(|| Unrolling::all(self.dag, &self.locations, func).into())
            .clone()
    }

    fn price(&mut self, root: FuncId, thorough: bool) -> Priced {
        let (node, mut best) = (self.dag.node(root), Priced { cycles: f32::INFINITY, kernel: Kernel::default() });
        let Some(group) = self.group(root) else { return best };
        let (is_written, is_alone) = (node.options == Options::None, group.tiles.len() == 1);
        if is_alone && (is_written || !node.profile.is_pointwise) {
            best = self.in_place_kernels(&group);
        }
        if !is_written {
            let fused = self.fused_kernel(group, thorough);
            if fused.cycles < best.cycles || best.kernel.members.is_empty() {
                return fused;
            }
        }
        best
    }

    fn cycles(&mut self, root: FuncId) -> f32 {
        if self.cycles[root.index()].is_none() {
            self.fuel = self.fuel.saturating_sub(1);
            self.cycles[root.index()] = Some(self.price(root, false).cycles);
        }
        self.cycles[root.index()].unwrap_or_default()
    }

    /// The nearest Funcs downstream whose locations `accepts` takes.
    fn downstream(&self, func: FuncId, accepts: fn(Location) -> bool) -> Funcs {
        let (mut seen, mut next) = (self.dag.node(func).readers.clone(), 0);
        while let Some(&reader) = seen.get(next) {
            for &other in self.dag.node(reader).readers.iter().filter(|_| !accepts(self.locations[reader.index()])) {
                seen.extend((!seen.contains(&other)).then_some(other));
            }
            next += 1;
        }
        seen.retain(|reader| accepts(self.locations[reader.index()]));
        seen
    }

    /// The kernels that read `func`.
    fn kernels(&self, func: FuncId) -> Funcs {
        self.downstream(func, |location| location == Location::Root)
    }

    fn relocate(&mut self, func: FuncId, location: Location, kernels: &[FuncId]) {
        let old = std::mem::replace(&mut self.locations[func.index()], location);
        if (old == Location::Inline) != (location == Location::Inline) {
            let readers = self.downstream(func, |location| location != Location::Inline);
            readers.iter().for_each(|reader| self.unrollings[reader.index()] = None);
        }
        if old != location {
            kernels.iter().chain([&func]).for_each(|root| self.cycles[root.index()] = None);
            // An inlined Func's own are not kept up to date.
            self.unrollings[func.index()].take_if(|_| old == Location::Inline);
        }
    }

    /// The cycles of `kernels` with `func` at `location`, and of its own kernel if it then has one.
    fn trial(&mut self, func: FuncId, location: Location, kernels: &[FuncId]) -> f32 {
        self.relocate(func, location, kernels);
        let own = if location == Location::Root { self.cycles(func) } else { 0.0 };
        own + kernels.iter().map(|&root| self.cycles(root)).sum::<f32>()
    }

    /// The best location of `func` other than the root.
    fn best_fusion(&mut self, func: FuncId, kernels: &[FuncId]) -> (f32, Location) {
        let (dag, mut best) = (self.dag, (f32::INFINITY, Location::Inline));
        let may_tile = matches!(kernels, &[only] if dag.node(only).options != Options::None);
        let has_steps =
            |reader: &FuncId| dag.node(*reader).has_updates() || self.locations[reader.index()] == Location::StepTile;
        let may_step = may_tile && self.downstream(func, |location| location != Location::Inline).iter().all(has_steps);
        // Each call of an inlined reduction would have a loop of its own, and no register tile.
        let is_long = dag.node(func).stages.iter().any(|stage| stage.count(false) > MAX_INLINED_STEPS);
        let may_inline = dag.node(func).profile.is_pointwise && !(is_long && may_tile && dag.node(func).fits_a_buffer);
        for (location, may) in
            [(Location::Inline, may_inline), (Location::Tile, may_tile), (Location::StepTile, may_step)]
        {
            let cycles = if may { self.trial(func, location, kernels) } else { f32::INFINITY };
            if cycles < 0.99 * best.0 {
                best = (cycles, location);
            }
        }
        best
    }

    fn locate(&mut self, func: FuncId) {
        let (node, kernels) = (self.dag.node(func), self.kernels(func));
        if kernels.len() > MAX_KERNELS && node.fits_a_buffer {
            return;
        }
        let stored = if node.fits_a_buffer { self.trial(func, Location::Root, &kernels) } else { f32::INFINITY };
        let (cycles, mut location) = self.best_fusion(func, &kernels);
        if node.fits_a_buffer && cycles >= stored {
            self.relocate(func, location, &kernels);
            let is_promising = kernels.len() == 1 && cycles < 1.5 * stored && self.fuel > 0;
            if !is_promising || !self.gains_ahead(func, kernels[0], cycles - stored, LOOKAHEAD) {
                location = Location::Root;
            }
        }
        self.relocate(func, location, &kernels);
    }

    /// Tries `func` elsewhere in the one kernel that reads it, now that its producers have their locations.
    fn reconsider(&mut self, func: FuncId) {
        let (kernels, before) = (self.kernels(func), self.locations[func.index()]);
        if kernels.len() == 1 && before != Location::Inline && self.fuel > 0 {
            let present = self.trial(func, before, &kernels);
            let (cycles, location) = self.best_fusion(func, &kernels);
            self.relocate(func, if cycles < present { location } else { before }, &kernels);
        }
    }

    /// Whether fusing up to `depth` more producers of `func` into the kernel of `root` would make up for its `loss`.
    fn gains_ahead(&mut self, func: FuncId, root: FuncId, loss: f32, depth: usize) -> bool {
        let (dag, mut pending, mut seen) = (self.dag, vec![func], Funcs::new());
        let mut producers = Funcs::new();
        while let Some(reader) = pending.pop() {
            for &callee in &dag.node(reader).profile.callees {
                match self.locations[callee.index()] {
                    _ if seen.contains(&callee) => continue,
                    Location::Inline => pending.push(callee),
                    _ if dag.node(callee).options == Options::Any && self.kernels(callee)[..] == [root] => {
                        producers.push(callee)
                    }
                    _ => {}
                }
                seen.push(callee);
            }
        }
        let Some(producer) = producers.into_iter().max_by_key(|&it| dag.node(it).rank).filter(|_| depth > 0) else {
            return false;
        };
        let stored = self.trial(producer, Location::Root, &[root]);
        let (cycles, location) = self.best_fusion(producer, &[root]);
        self.relocate(producer, location, &[root]);
        let loss = loss + cycles - stored;
        let gains = loss < 0.0 || (loss.is_finite() && self.gains_ahead(producer, root, loss, depth - 1));
        self.relocate(producer, Location::Root, &[root]);
        gains
    }
}
