//! Plans the task graph: from the outputs back, the boxes of each root that are allocated, and the parts that fill
//! them.
//!
//! A part requests a box of each root that it reads. Overlapping requests are merged while they fit, so that a band is
//! shared by all its readers and a small Func is kept whole. A box that no one part can compute is assembled by copies.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::define_id;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};
use tintype_ir::interval::{Region, region_of};
use tintype_ir::{FuncId, IterationId, Pipeline, Source, evaluate};
use tintype_plan::{Layout, Part};

use super::boxes::{self, contains, hull, overlap, points};
use super::fission::Indivisible;
use super::grid::{Cutter, MAX_PARTS};
use super::working::{FusionGroup, WorkingPipeline};

/// A Func is small if it takes at most 1/this of a buffer's budget: it is cheap to copy, and best kept whole.
pub const SMALL_SHARE: u64 = 16;
/// Two requests are merged if that leaves at most this share of their points.
const MAX_MERGED_SHARE: f64 = 0.9;
/// Beyond this factor of redundant computation, copying is cheaper.
const MAX_RECOMPUTATION: f64 = 1.2;
const EXTRA_BAND_COUNTS: usize = 3;
/// A dispatch takes about as long as writing 1/this of a buffer's budget.
const DISPATCH_SHARE: u64 = 64;

define_id!(pub AllocationId);
define_id!(pub TaskId);

/// A box of a Func in device memory.
pub struct Allocation {
    pub func: FuncId,
    pub region: Region,
    /// The input or the output that it is a box of.
    pub port: Option<usize>,
    pub writers: Vec<TaskId>,
}

pub struct Task {
    pub destination: AllocationId,
    /// For a part, an allocation of each Func that it reads; for a copy, its source.
    pub sources: Vec<AllocationId>,
    /// It copies the intersection of the two allocations, and computes nothing.
    pub is_copy: bool,
}

#[derive(Default)]
pub struct TaskGraph {
    pub allocations: IndexVec<AllocationId, Allocation>,
    pub tasks: IndexVec<TaskId, Task>,
    /// By root.
    pub groups: FxHashMap<FuncId, FusionGroup>,
    /// The boxes of each Func that an iteration stores or reads. The copies of one state are cut alike.
    pub states: FxHashMap<FuncId, Vec<AllocationId>>,
    /// The most parts of any Func whose cuts propagate to the roots upstream.
    bands: usize,
}

pub struct Budget<'a> {
    /// The most for any buffer that partitioning makes.
    pub bytes: u64,
    /// The most for each allocation of a caller's buffer.
    pub binding_bytes: u64,
    /// The most buffers that a kernel can be sure to read without gathering them into one.
    pub sources: usize,
    /// The inputs and then the outputs, each with whether it is a caller's buffer.
    pub ports: &'a [(Layout, bool)],
    /// Boxes of the inputs and outputs are uploaded and read back as they are needed, so each should serve one part.
    pub is_streamed: bool,
    /// The most points in a part, for the Funcs whose parts turned out oversized.
    pub max_points: FxHashMap<FuncId, f64>,
}

pub enum Failure {
    Indivisible(Indivisible),
    Error(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::Error(error)
    }
}

/// A box of a stored Func that a task reads.
struct Request {
    region: Region,
    task: TaskId,
    /// It takes an allocation of its own, with no more in it. Its task gathers whole allocations into one buffer, so
    /// only then does that shrink with the task.
    is_tight: bool,
}

struct TaskPlanner<'a> {
    working: &'a WorkingPipeline<'a>,
    budget: &'a Budget<'a>,
    /// The fewest parts for a Func whose cuts propagate to the roots upstream.
    bands: usize,
    whole: Regions,
    /// Producers first.
    order: Vec<FuncId>,
    requests: FxHashMap<FuncId, Vec<Request>>,
    graph: TaskGraph,
}

/// Aligned bands need no copies, so if the first graph has copies, it also tries one number of bands for all Funcs.
pub fn plan_tasks(working: &WorkingPipeline, budget: &Budget) -> Result<TaskGraph, Failure> {
    let mut best = plan_with_bands(working, budget, 1)?;
    let bands = if best.tasks.iter().any(|task| task.is_copy) { best.bands } else { 0 };
    for bands in (bands..bands + EXTRA_BAND_COUNTS).filter(|_| bands > 1) {
        match plan_with_bands(working, budget, bands) {
            Ok(other) if other.cost(working, budget) < best.cost(working, budget) => best = other,
            Err(Failure::Error(error)) if error.kind != DiagnosticKind::Limit => return Err(error.into()),
            _ => {}
        }
    }
    Ok(best)
}

fn plan_with_bands(working: &WorkingPipeline, budget: &Budget, bands: usize) -> Result<TaskGraph, Failure> {
    let (whole, order) = (bounds::infer(&working.pipeline, working.arguments)?, working.pipeline.realization_order());
    let mut planner = TaskPlanner {
        working,
        budget,
        bands,
        whole,
        order,
        requests: FxHashMap::default(),
        graph: TaskGraph::default(),
    };
    let inputs = working.pipeline.inputs().map(|(func, _)| func);
    let ports: Vec<FuncId> =
        inputs.chain(working.pipeline.declared_outputs().iter().map(|output| output.func)).collect();
    for func in planner.order.clone().into_iter().rev() {
        match ports.iter().position(|&other| other == func) {
            _ if planner.whole.get(func).is_none() || !working.is_stored(func) => {}
            Some(port) if !working.func(func).is_computed() => planner.input(func, port),
            None if !working.func(func).is_computed() => planner.state(func)?,
            port => planner.root(func, port)?,
        }
    }
    Ok(planner.graph)
}

impl TaskPlanner<'_> {
    fn input(&mut self, func: FuncId, port: usize) {
        let requests = self.requests.remove(&func).unwrap_or_default();
        let (layout, is_resident) = &self.budget.ports[port];
        let room = if self.budget.is_streamed { self.budget.bytes / SMALL_SHARE } else { self.budget.bytes };
        if !is_resident && (layout.bytes() > room || requests.iter().any(|request| request.is_tight)) {
            for allocation in self.satisfy(func, requests, !self.budget.is_streamed) {
                self.graph.allocations[allocation].port = Some(port);
            }
            return;
        }
        let held = self.port_allocations(func, port);
        self.serve_from(held, func, requests);
    }

    fn state(&mut self, func: FuncId) -> Result<(), Diagnostic> {
        let Source::State { extents, .. } = &self.working.func(func).source else { return Ok(()) };
        let extents = evaluate::extents(&self.working.pipeline, self.working.arguments, extents)?;
        let (held, requests) = (self.state_allocations(func, region_of(&extents)), self.requests.remove(&func));
        self.serve_from(held, func, requests.unwrap_or_default());
        Ok(())
    }

    /// A box that must be cut leaves room for the margins that a step reads around it.
    fn state_allocations(&mut self, func: FuncId, whole: Region) -> Vec<AllocationId> {
        let types = &self.working.func(func).types;
        let widest = types.iter().copied().max_by_key(|ty| ty.bytes()).expect("a Func has a type");
        let is_whole = self.working.bytes(func, &whole) <= self.budget.bytes;
        let bytes = if is_whole { u64::MAX } else { (self.budget.bytes / 4 * 3 / types.len() as u64).max(16) };
        let parts = Part::allocations(&boxes::layout(widest, &whole), bytes);
        let held: Vec<_> = parts.iter().map(|part| self.allocate(func, boxes::region_of(part), None)).collect();
        self.graph.states.insert(func, held.clone());
        held
    }

    /// Meets `requests` from the `held` allocations: in place where one will do, and otherwise by copies.
    fn serve_from(&mut self, held: Vec<AllocationId>, func: FuncId, mut requests: Vec<Request>) {
        let TaskGraph { allocations, tasks, .. } = &mut self.graph;
        requests.retain(|Request { region, task, is_tight }| {
            let holder = held.iter().find(|&&it| !is_tight && contains(&allocations[it].region, region));
            tasks[*task].sources.extend(holder);
            holder.is_none()
        });
        let kept = self.satisfy(func, requests, true);
        held.into_iter().for_each(|allocation| self.copy_into(allocation, &kept));
    }

    fn root(&mut self, func: FuncId, port: Option<usize>) -> Result<(), Failure> {
        let group = self.working.group(func, &self.order, |other| self.working.is_stored(other));
        let kept = match port {
            Some(port) if self.budget.ports[port].1 => self.port_allocations(func, port),
            Some(_) => {
                for part in self.cut(&group, &self.needed(func).clone(), true)? {
                    let allocation = self.allocate(func, part, port);
                    self.compute(&group, allocation)?;
                }
                vec![]
            }
            None if self.working.pipeline.outputs.iter().any(|output| output.func == func) => {
                self.state_allocations(func, self.needed(func).clone())
            }
            None => {
                let mut requests = self.requests.remove(&func).unwrap_or_default();
                for Request { region, .. } in &mut requests {
                    let uncut = self.uncut(func, region);
                    if self.working.bytes(func, &uncut) <= self.budget.bytes {
                        *region = uncut;
                    }
                }
                self.satisfy(func, requests, true)
            }
        };
        let regions: Vec<Region> =
            kept.iter().map(|&allocation| self.graph.allocations[allocation].region.clone()).collect();
        if let Some(all) = regions.iter().cloned().reduce(|all, region| hull(&all, &region)) {
            let is_apart = regions.iter().map(|region| points(region)).sum::<f64>() <= MAX_RECOMPUTATION * points(&all);
            if is_apart && regions.iter().all(|region| self.uncut(func, region) == *region) {
                kept.iter()
                    .zip(&regions)
                    .try_for_each(|(&allocation, region)| self.fill(&group, region, &[allocation]))?;
            } else {
                self.fill(&group, &self.uncut(func, &all), &kept)?;
            }
        }
        self.graph.groups.insert(func, group);
        Ok(())
    }

    fn needed(&self, func: FuncId) -> &Region {
        &self.whole.get(func).expect("only needed Funcs are divided").needed
    }

    fn is_small(&self, func: FuncId, region: &Region) -> bool {
        self.working.bytes(func, region) <= self.budget.bytes / SMALL_SHARE
    }

    /// `region`, grown to all that is needed along the dimensions that can't be cut.
    fn uncut(&self, func: FuncId, region: &Region) -> Region {
        let along = |dimension: usize| if self.working.can_cut(func, dimension) { region } else { self.needed(func) };
        (0..region.len()).map(|dimension| along(dimension)[dimension]).collect()
    }

    fn allocate(&mut self, func: FuncId, region: Region, port: Option<usize>) -> AllocationId {
        self.graph.allocations.push(Allocation { func, region, port, writers: vec![] })
    }

    fn task(&mut self, destination: AllocationId, source: Option<AllocationId>) -> TaskId {
        let task =
            self.graph.tasks.push(Task { destination, sources: Vec::from_iter(source), is_copy: source.is_some() });
        self.graph.allocations[destination].writers.push(task);
        task
    }

    fn port_allocations(&mut self, func: FuncId, port: usize) -> Vec<AllocationId> {
        let parts = Part::allocations(&self.budget.ports[port].0, self.budget.binding_bytes);
        parts.iter().map(|part| self.allocate(func, boxes::region_of(part), Some(port))).collect()
    }

    /// Makes the allocations that satisfy `requests`.
    fn satisfy(&mut self, func: FuncId, requests: Vec<Request>, may_merge: bool) -> Vec<AllocationId> {
        let mut merged: Vec<(Region, Vec<TaskId>)> = Vec::new();
        let (apart, others): (Vec<_>, Vec<_>) = requests.into_iter().partition(|it| it.is_tight || !may_merge);
        for Request { mut region, task, .. } in others {
            let mut readers = vec![task];
            while let Some(index) = self.best_merge(func, &region, &merged) {
                let (other, others) = merged.remove(index);
                region = hull(&region, &other);
                readers.extend(others);
            }
            merged.push((region, readers));
        }
        merged.extend(apart.into_iter().map(|request| (request.region, vec![request.task])));
        let answer = |(region, readers): (Region, Vec<TaskId>)| {
            let allocation = self.allocate(func, region, None);
            readers.into_iter().for_each(|task| self.graph.tasks[task].sources.push(allocation));
            allocation
        };
        merged.into_iter().map(answer).collect()
    }

    /// The one of `others` that it saves most to merge with `region`.
    fn best_merge(&self, func: FuncId, region: &Region, others: &[(Region, Vec<TaskId>)]) -> Option<usize> {
        let share = |(index, (other, _)): (usize, &(Region, _))| {
            let both = hull(region, other);
            let share = points(&both) / (points(region) + points(other));
            let is_worth = share <= MAX_MERGED_SHARE || (share <= 1.0 && self.is_small(func, self.needed(func)));
            (is_worth && self.working.bytes(func, &both) <= self.budget.bytes).then_some((index, share))
        };
        others.iter().enumerate().filter_map(share).min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index)
    }

    /// Computes as much of `region` as the `kept` allocations hold.
    fn fill(&mut self, group: &FusionGroup, region: &Region, kept: &[AllocationId]) -> Result<(), Failure> {
        let func = group.computed[0];
        for part in self.cut(group, region, self.is_small(func, self.needed(func)))? {
            let allocations = &self.graph.allocations;
            if kept.iter().any(|&allocation| overlap(&allocations[allocation].region, &part).is_some()) {
                let exact = kept.iter().copied().find(|&allocation| allocations[allocation].region == part);
                let allocation = exact.unwrap_or_else(|| self.allocate(func, part, None));
                self.compute(group, allocation)?;
                self.copy_into(allocation, kept);
            }
        }
        Ok(())
    }

    /// Copies `source` into the others that it overlaps.
    fn copy_into(&mut self, source: AllocationId, kept: &[AllocationId]) {
        for &allocation in kept.iter().filter(|&&allocation| allocation != source) {
            if overlap(&self.graph.allocations[allocation].region, &self.graph.allocations[source].region).is_some() {
                self.task(allocation, Some(source));
            }
        }
    }

    /// Where cuts are `is_cheap`, it makes enough for the large roots upstream too, which then need no copies.
    fn cut(&mut self, group: &FusionGroup, region: &Region, is_cheap: bool) -> Result<Vec<Region>, Failure> {
        let (working, func) = (self.working, group.computed[0]);
        let max_points = self.budget.max_points.get(&func).copied().unwrap_or(f64::INFINITY);
        let is_large = |other: FuncId| {
            working.roots.contains(&other)
                && self.whole.get(other).is_some_and(|all| !self.is_small(other, &all.needed))
        };
        if is_cheap && group.stored.iter().any(|&other| is_large(other)) {
            let group = &working.group(func, &self.order, |other| working.is_stored(other) && !is_large(other));
            // Merging with other readers' requests widens a band a little.
            let max_points = max_points.min(boxes::points(region) / (self.bands as f64 - 0.5).max(1.0));
            let through_producers =
                Cutter { working, group, bytes: self.budget.bytes - self.budget.bytes / 32, max_points };
            if let Some(parts) = through_producers.cut(region)?
                && through_producers.recomputation(region, &parts)? <= MAX_RECOMPUTATION
            {
                self.graph.bands = self.graph.bands.max(parts.len());
                return Ok(parts);
            }
        }
        let parts = Cutter { working, group, bytes: self.budget.bytes, max_points }.cut(region)?;
        let indivisible = || Failure::Indivisible(Indivisible { group: group.clone(), region: region.clone() });
        parts.ok_or_else(indivisible)
    }

    fn compute(&mut self, group: &FusionGroup, allocation: AllocationId) -> Result<(), Diagnostic> {
        let task = self.task(allocation, None);
        if task.index() >= 4 * MAX_PARTS {
            return Err(Diagnostic::limit(None, format!("this run would take over {} pieces", 4 * MAX_PARTS)));
        }
        let needs = self.working.needs(group, &self.graph.allocations[allocation].region)?;
        let is_shrunk = self.budget.max_points.get(&group.computed[0]).is_some_and(|points| points.is_finite());
        let gathers = is_shrunk && group.stored.len() > self.budget.sources;
        for &source in &group.stored {
            if let Some(found) = needs.get(source) {
                let is_tight = gathers && !self.is_small(source, self.needed(source));
                self.requests.entry(source).or_default().push(Request { region: found.needed.clone(), task, is_tight });
            }
        }
        Ok(())
    }
}

impl TaskGraph {
    /// Whether an iteration's step is needed, which takes rounds to run and a state that isn't empty.
    pub fn has_rounds(&self, pipeline: &Pipeline, id: IterationId) -> bool {
        pipeline.iteration_outputs(id)[pipeline.iterations[id].carried.len()..]
            .iter()
            .any(|it| self.states.contains_key(it))
    }

    /// The bytes that its tasks write, plus an equivalent for each dispatch.
    fn cost(&self, working: &WorkingPipeline, budget: &Budget) -> u64 {
        let written = |task: &Task| {
            let destination = &self.allocations[task.destination];
            let copied =
                task.is_copy.then(|| overlap(&destination.region, &self.allocations[task.sources[0]].region)).flatten();
            working.bytes(destination.func, copied.as_ref().unwrap_or(&destination.region))
        };
        self.tasks.iter().map(|task| written(task) + budget.bytes / DISPATCH_SHARE).sum()
    }
}
