//! Goes from the outputs back, and decides for each root the boxes that are kept and the pieces that compute them.
//!
//! A piece asks for a box of each root that it reads. Requests that overlap are merged while they fit, so a band is
//! shared by all its readers and a small Func is kept whole. A box that one piece can't compute is copied together.

use rustc_hash::FxHashMap;

use super::boxes::{self, contains, hull, overlap, points};
use super::grid::{Cutter, MOST_TILES};
use super::restage::Stuck;
use super::work::{Group, Work};
use index_vec::IndexVec;
use tintype_ir::FuncId;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::define_id;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::Region;
use tintype_plan::{Layout, Part};

/// A Func that takes no more than this share of a tile's bytes is small: cheap to copy, and best kept whole.
const SMALL_SHARE: u64 = 16;
/// Two requests are merged if that leaves at most this share of their points.
const WORTH_MERGING: f64 = 0.9;
/// Copying is cheaper than computing points more often than this.
const MOST_REPETITION: f64 = 1.2;
const MORE_BANDS: usize = 3;
/// A dispatch takes about as long as writing this share of a tile.
const DISPATCH_SHARE: u64 = 64;

define_id!(pub StoreId);
define_id!(pub TaskId);

/// A box of a Func in device memory.
pub struct Store {
    pub func: FuncId,
    pub region: Region,
    /// The input or the output that it is a window of.
    pub port: Option<usize>,
    pub writers: Vec<TaskId>,
}

pub struct Task {
    pub target: StoreId,
    /// For a piece, a store of each Func that it reads; for a copy, its source.
    pub sources: Vec<StoreId>,
    /// It copies what the two stores have in common, and computes nothing.
    pub is_copy: bool,
}

#[derive(Default)]
pub struct Division {
    pub stores: IndexVec<StoreId, Store>,
    pub tasks: IndexVec<TaskId, Task>,
    /// By root.
    pub groups: FxHashMap<FuncId, Group>,
    /// The most tiles of a Func whose cuts carry on to roots further back.
    bands: usize,
}

pub struct Terms<'a> {
    /// The most for any buffer that the tiling makes.
    pub bytes: u64,
    /// The most for each allocation of a caller's buffer.
    pub binding_bytes: u64,
    /// The inputs and then the outputs, each with whether it is a caller's buffer.
    pub ports: &'a [(Layout, bool)],
    /// Windows come and go, so each should serve one piece.
    pub is_streamed: bool,
    /// The most points in a piece, for the Funcs whose larger pieces turned out too much.
    pub points: FxHashMap<FuncId, f64>,
}

pub enum Obstacle {
    Stuck(Stuck),
    Fault(Diagnostic),
}

impl From<Diagnostic> for Obstacle {
    fn from(fault: Diagnostic) -> Self {
        Self::Fault(fault)
    }
}

struct Divider<'a> {
    work: &'a Work<'a>,
    terms: &'a Terms<'a>,
    /// The fewest tiles for a Func whose cuts carry on to roots further back.
    bands: usize,
    whole: Regions,
    /// Producers first.
    order: Vec<FuncId>,
    requests: FxHashMap<FuncId, Vec<(Region, TaskId)>>,
    division: Division,
}

/// Bands that line up need no copies, so if the first division has some, it also tries as many bands everywhere.
pub fn divide(work: &Work, terms: &Terms) -> Result<Division, Obstacle> {
    let mut best = divide_into(work, terms, 1)?;
    let bands = if best.tasks.iter().any(|task| task.is_copy) { best.bands } else { 0 };
    for bands in (bands..bands + MORE_BANDS).filter(|_| bands > 1) {
        match divide_into(work, terms, bands) {
            Ok(other) if other.cost(work, terms) < best.cost(work, terms) => best = other,
            Err(Obstacle::Fault(fault)) if fault.kind != DiagnosticKind::Limit => return Err(fault.into()),
            _ => {}
        }
    }
    Ok(best)
}

fn divide_into(work: &Work, terms: &Terms, bands: usize) -> Result<Division, Obstacle> {
    let (whole, order) = (bounds::infer(&work.pipeline, work.arguments)?, work.pipeline.realization_order());
    let mut divider =
        Divider { work, terms, bands, whole, order, requests: FxHashMap::default(), division: Division::default() };
    let inputs = work.pipeline.inputs().map(|(func, _)| func);
    let ports: Vec<FuncId> = inputs.chain(work.pipeline.outputs.iter().map(|output| output.func)).collect();
    for func in divider.order.clone().into_iter().rev() {
        match ports.iter().position(|&other| other == func) {
            _ if divider.whole.get(func).is_none() || !work.is_stored(func) => {}
            Some(port) if !work.func(func).is_computed() => divider.input(func, port),
            port => divider.root(func, port)?,
        }
    }
    Ok(divider.division)
}

impl Divider<'_> {
    fn input(&mut self, func: FuncId, port: usize) {
        let mut requests = self.requests.remove(&func).unwrap_or_default();
        let (layout, is_resident) = &self.terms.ports[port];
        let room = if self.terms.is_streamed { self.terms.bytes / SMALL_SHARE } else { self.terms.bytes };
        if !is_resident && layout.bytes() > room {
            for store in self.keep(func, requests, !self.terms.is_streamed) {
                self.division.stores[store].port = Some(port);
            }
            return;
        }
        let allocations = self.allocations(func, port);
        let Division { stores, tasks, .. } = &mut self.division;
        requests.retain(|(region, task)| {
            let holder = allocations.iter().find(|&&store| contains(&stores[store].region, region));
            tasks[*task].sources.extend(holder);
            holder.is_none()
        });
        let kept = self.keep(func, requests, true);
        allocations.into_iter().for_each(|store| self.spread(store, &kept));
    }

    fn root(&mut self, func: FuncId, port: Option<usize>) -> Result<(), Obstacle> {
        let group = self.work.group(func, &self.order, |other| self.work.is_stored(other));
        let kept = match port {
            Some(port) if self.terms.ports[port].1 => self.allocations(func, port),
            Some(_) => {
                for tile in self.cut(&group, &self.needed(func).clone(), true)? {
                    let store = self.store(func, tile, port);
                    self.compute(&group, store)?;
                }
                vec![]
            }
            None => {
                let mut requests = self.requests.remove(&func).unwrap_or_default();
                for (region, _) in &mut requests {
                    let uncut = self.uncut(func, region);
                    if self.work.bytes(func, &uncut) <= self.terms.bytes {
                        *region = uncut;
                    }
                }
                self.keep(func, requests, true)
            }
        };
        let regions: Vec<Region> = kept.iter().map(|&store| self.division.stores[store].region.clone()).collect();
        if let Some(all) = regions.iter().cloned().reduce(|all, region| hull(&all, &region)) {
            let is_apart = regions.iter().map(|region| points(region)).sum::<f64>() <= MOST_REPETITION * points(&all);
            if is_apart && regions.iter().all(|region| self.uncut(func, region) == *region) {
                kept.iter().zip(&regions).try_for_each(|(&store, region)| self.fill(&group, region, &[store]))?;
            } else {
                self.fill(&group, &self.uncut(func, &all), &kept)?;
            }
        }
        self.division.groups.insert(func, group);
        Ok(())
    }

    fn needed(&self, func: FuncId) -> &Region {
        &self.whole.get(func).expect("only needed Funcs are divided").needed
    }

    fn is_small(&self, func: FuncId, region: &Region) -> bool {
        self.work.bytes(func, region) <= self.terms.bytes / SMALL_SHARE
    }

    /// `region`, grown to all that is needed along the dimensions that can't be cut.
    fn uncut(&self, func: FuncId, region: &Region) -> Region {
        let along = |dimension: usize| if self.work.can_cut(func, dimension) { region } else { self.needed(func) };
        (0..region.len()).map(|dimension| along(dimension)[dimension]).collect()
    }

    fn store(&mut self, func: FuncId, region: Region, port: Option<usize>) -> StoreId {
        self.division.stores.push(Store { func, region, port, writers: vec![] })
    }

    fn task(&mut self, target: StoreId, source: Option<StoreId>) -> TaskId {
        let task =
            self.division.tasks.push(Task { target, sources: Vec::from_iter(source), is_copy: source.is_some() });
        self.division.stores[target].writers.push(task);
        task
    }

    fn allocations(&mut self, func: FuncId, port: usize) -> Vec<StoreId> {
        let tiles = Part::allocations(&self.terms.ports[port].0, self.terms.binding_bytes);
        tiles.iter().map(|tile| self.store(func, boxes::region_of(tile), Some(port))).collect()
    }

    /// Makes the stores that answer `requests`.
    fn keep(&mut self, func: FuncId, requests: Vec<(Region, TaskId)>, may_merge: bool) -> Vec<StoreId> {
        let mut merged: Vec<(Region, Vec<TaskId>)> = Vec::new();
        for (mut region, task) in requests {
            let mut readers = vec![task];
            while let Some(index) = self.partner(func, &region, &merged).filter(|_| may_merge) {
                let (other, others) = merged.remove(index);
                region = hull(&region, &other);
                readers.extend(others);
            }
            merged.push((region, readers));
        }
        let answer = |(region, readers): (Region, Vec<TaskId>)| {
            let store = self.store(func, region, None);
            readers.into_iter().for_each(|task| self.division.tasks[task].sources.push(store));
            store
        };
        merged.into_iter().map(answer).collect()
    }

    /// The one of `others` that it saves most to merge with `region`.
    fn partner(&self, func: FuncId, region: &Region, others: &[(Region, Vec<TaskId>)]) -> Option<usize> {
        let share = |(index, (other, _)): (usize, &(Region, _))| {
            let both = hull(region, other);
            let share = points(&both) / (points(region) + points(other));
            let is_worth = share <= WORTH_MERGING || (share <= 1.0 && self.is_small(func, self.needed(func)));
            (is_worth && self.work.bytes(func, &both) <= self.terms.bytes).then_some((index, share))
        };
        others.iter().enumerate().filter_map(share).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Computes as much of `region` as the `kept` stores hold.
    fn fill(&mut self, group: &Group, region: &Region, kept: &[StoreId]) -> Result<(), Obstacle> {
        let func = group.computed[0];
        for tile in self.cut(group, region, self.is_small(func, self.needed(func)))? {
            let stores = &self.division.stores;
            if kept.iter().any(|&store| overlap(&stores[store].region, &tile).is_some()) {
                let exact = kept.iter().copied().find(|&store| stores[store].region == tile);
                let store = exact.unwrap_or_else(|| self.store(func, tile, None));
                self.compute(group, store)?;
                self.spread(store, kept);
            }
        }
        Ok(())
    }

    /// Copies `source` into the others that it overlaps.
    fn spread(&mut self, source: StoreId, kept: &[StoreId]) {
        for &store in kept.iter().filter(|&&store| store != source) {
            if overlap(&self.division.stores[store].region, &self.division.stores[source].region).is_some() {
                self.task(store, Some(source));
            }
        }
    }

    /// Where cuts are `cheap`, it makes enough for the large roots further back too, which then need no copies.
    fn cut(&mut self, group: &Group, region: &Region, cheap: bool) -> Result<Vec<Region>, Obstacle> {
        let (work, func) = (self.work, group.computed[0]);
        let points = self.terms.points.get(&func).copied().unwrap_or(f64::INFINITY);
        let is_large = |other: FuncId| {
            work.roots.contains(&other) && self.whole.get(other).is_some_and(|all| !self.is_small(other, &all.needed))
        };
        if cheap && group.stored.iter().any(|&other| is_large(other)) {
            let group = &work.group(func, &self.order, |other| work.is_stored(other) && !is_large(other));
            // Merging with other readers' requests widens a band a little.
            let points = points.min(boxes::points(region) / (self.bands as f64 - 0.5).max(1.0));
            let deep = Cutter { work, group, bytes: self.terms.bytes - self.terms.bytes / 32, points };
            if let Some(tiles) = deep.cut(region)?
                && deep.waste(region, &tiles)? <= MOST_REPETITION
            {
                self.division.bands = self.division.bands.max(tiles.len());
                return Ok(tiles);
            }
        }
        let tiles = Cutter { work, group, bytes: self.terms.bytes, points }.cut(region)?;
        let stuck = || Obstacle::Stuck(Stuck { group: group.clone(), region: region.clone() });
        tiles.ok_or_else(stuck)
    }

    fn compute(&mut self, group: &Group, store: StoreId) -> Result<(), Diagnostic> {
        let task = self.task(store, None);
        if task.index() >= 4 * MOST_TILES {
            return Err(Diagnostic::limit(None, format!("this run would take over {} pieces", 4 * MOST_TILES)));
        }
        let needs = self.work.needs(group, &self.division.stores[store].region)?;
        for &source in &group.stored {
            if let Some(found) = needs.get(source) {
                self.requests.entry(source).or_default().push((found.needed.clone(), task));
            }
        }
        Ok(())
    }
}

impl Division {
    /// The bytes that its tasks write, and as many more as their dispatches are worth.
    fn cost(&self, work: &Work, terms: &Terms) -> u64 {
        let written = |task: &Task| {
            let target = &self.stores[task.target];
            let copied = task.is_copy.then(|| overlap(&target.region, &self.stores[task.sources[0]].region)).flatten();
            work.bytes(target.func, copied.as_ref().unwrap_or(&target.region))
        };
        self.tasks.iter().map(|task| written(task) + terms.bytes / DISPATCH_SHARE).sum()
    }

    /// The tasks in an order that finishes one tile of the outputs at a time, so that few stores are in use at once.
    pub fn order(&self) -> Vec<TaskId> {
        let windows = self.stores.iter().rev().filter(|store| store.port.is_some());
        let mut pending: Vec<(TaskId, bool)> = windows.flat_map(unvisited).collect();
        let (mut order, mut seen) = (Vec::new(), vec![false; self.tasks.len()]);
        while let Some((task, is_ready)) = pending.pop() {
            if is_ready {
                order.push(task);
            } else if !std::mem::replace(&mut seen[task.index()], true) {
                pending.push((task, true));
                pending.extend(self.tasks[task].sources.iter().rev().flat_map(|&store| unvisited(&self.stores[store])));
            }
        }
        order
    }
}

fn unvisited(store: &Store) -> impl Iterator<Item = (TaskId, bool)> {
    store.writers.iter().rev().map(|&task| (task, false))
}
