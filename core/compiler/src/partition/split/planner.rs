//! Chooses the roots, and how each is cut. Any other Func is recomputed by each piece that needs it.
//!
//! Funcs are visited producers first. A visit finds how a Func lies along the inputs' chunks, or else rewrites the
//! pipeline, after which the new Funcs are visited before that one again.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tintype_ir::bounds::{self, IntervalAnalysis, Regions};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::{call_components, copy_vars, definition};
use tintype_ir::{Arguments, ExprKind, ForLoop, Func, FuncId, Pipeline, Source, VarId, evaluate};

use super::super::boxes;
use super::super::working::WorkingPipeline;
use super::alignment::{Alignment, Chunks, Slopes};
use super::cutting::{Carry, Cutting};
use super::grid::{self, Grid};
use super::{Chunking, scope};
use crate::schedule::algebra::canonicalize;

/// By default a piece may hold this many chunks of one array, or else this many points.
const MAX_CHUNKS: f64 = 8.0;
const MAX_POINTS: f64 = (1 << 26) as f64;
/// A cell that no chunk bounds has up to this many points.
const CELL_POINTS: f64 = (1 << 24) as f64;
/// An array of up to this many points is never too much for a piece.
pub const SMALL_POINTS: f64 = (1 << 16) as f64;
/// A reduction of no more steps, over channels say, reads its chunks together.
const MAX_UNCUT_STEPS: f64 = 4.0;
const MAX_REMEDIES: usize = 32;

/// How a Func is cut if it is a root, and what its readers follow.
#[derive(Clone, Default)]
pub struct Cuts {
    /// By dimension.
    pub aligned: Vec<Option<Alignment>>,
    /// The dimensions that its updates need whole.
    pub uncut: Vec<usize>,
    /// Further cuts, each in a dimension.
    pub seams: Vec<(usize, i64)>,
    pub carry: Option<Carry>,
    /// An update whose steps go from chunk to chunk, and can't be cut.
    pub ordered: Option<Span>,
    /// Its last dimension numbers partial results.
    pub is_partial: bool,
    /// The loops of its update that those are cut along, each with its bounds.
    pub loops: Vec<(usize, Vec<i64>)>,
    /// What the host asked for.
    pub grid: Option<Grid>,
    /// It depends on a chunked input.
    pub reads_chunks: bool,
}

/// For each variable of a Func and of its loops that runs along chunks.
pub type Trace = FxHashMap<VarId, Alignment>;

pub struct Planner<'a> {
    pub working: WorkingPipeline<'a>,
    /// Of the whole run.
    pub regions: Regions,
    pub chunks: Chunks,
    pub cuts: FxHashMap<FuncId, Cuts>,
    /// By declared output: which component of its Func it is.
    pub components: Vec<usize>,
    pub max_points: f64,
    /// The host chose `max_points`, so nothing smaller is refused.
    pub has_own_limit: bool,
    /// The pipeline has a `print` or a `require`.
    pub has_reports: bool,
    grids: FxHashMap<FuncId, Grid>,
}

impl<'a> Planner<'a> {
    /// `pipeline` is normalized.
    pub fn new(pipeline: &Pipeline, arguments: &'a Arguments, chunking: &Chunking) -> Result<Self, Diagnostic> {
        let inputs = pipeline.inputs().map(|(func, input)| (&pipeline.funcs[func].name, &input.extents));
        let outputs = pipeline.declared_outputs().iter().map(|output| (&output.name, &output.extents));
        for ((name, extents), grid) in inputs.zip(&chunking.inputs).chain(outputs.zip(&chunking.outputs)) {
            let extents = evaluate::extents(pipeline, arguments, extents)?;
            if grid.as_ref().is_some_and(|grid| !grid.covers(&extents)) {
                let message = format!("the chunks of `{name}` don't add up to its extents, which are {extents:?}");
                return Err(Diagnostic::argument(None, message));
            }
        }
        let mut working = WorkingPipeline::new(pipeline, arguments, &[]);
        // A written schedule is for the whole image, and for a GPU that a worker may lack.
        working.pipeline.schedule = None;
        canonicalize(&mut working.pipeline);
        let (components, grids) = join_outputs(&mut working, chunking)?;
        let (regions, chunks) = (bounds::infer(&working.pipeline, arguments)?, Chunks::new(&chunking.inputs));
        let cell = grids.values().map(Grid::cell_points).fold(chunks.points, f64::max);
        let max_points = chunking.max_points.map_or(MAX_POINTS.max(MAX_CHUNKS * cell), |points| points as f64);
        let has_reports = pipeline.exprs.indices().any(|it| matches!(pipeline.exprs[it].kind, ExprKind::Report { .. }));
        let (cuts, has_own_limit) = (FxHashMap::default(), chunking.max_points.is_some());
        Ok(Self { working, regions, chunks, cuts, components, max_points, has_own_limit, has_reports, grids })
    }

    /// A cutting for each root, producers first.
    pub fn run(&mut self) -> Result<Vec<Cutting>, Diagnostic> {
        let mut remedies = 0;
        let mut cuttings = loop {
            self.visit_all()?;
            let order = self.order();
            let roots = order.iter().filter(|&func| self.working.roots.contains(func));
            let cuttings: Vec<Cutting> = roots.map(|&root| self.cutting(root, &order)).collect();
            if remedies == MAX_REMEDIES || !self.remedy(&cuttings)? {
                break cuttings;
            }
            remedies += 1;
            self.infer_regions()?;
        };
        for cutting in &mut cuttings {
            self.check(cutting)?;
            cutting.try_slabs(&self.working.pipeline, self.working.arguments)?;
        }
        Ok(cuttings)
    }

    /// The Funcs that are needed, producers first.
    fn order(&self) -> Vec<FuncId> {
        let mut order = self.working.pipeline.realization_order();
        order.retain(|&func| self.regions.get(func).is_some());
        order
    }

    /// After a rewrite. Only a new Func with updates can fail, where it is needed without bound.
    fn infer_regions(&mut self) -> Result<(), Diagnostic> {
        let refusal = |error: Diagnostic| {
            let message = format!("this can't be cut into chunks: {}", error.message);
            Diagnostic { hints: error.hints, ..Diagnostic::unsupported(error.span, message) }
        };
        self.regions = bounds::infer(&self.working.pipeline, self.working.arguments).map_err(refusal)?;
        Ok(())
    }

    fn visit_all(&mut self) -> Result<(), Diagnostic> {
        'rewritten: loop {
            for func in self.order() {
                if !self.cuts.contains_key(&func) && self.visit(func)? {
                    self.infer_regions()?;
                    continue 'rewritten;
                }
            }
            return Ok(());
        }
    }

    /// True if it rewrote the pipeline, and so has to be visited again.
    fn visit(&mut self, func: FuncId) -> Result<bool, Diagnostic> {
        let (pipeline, own) = (&self.working.pipeline, self.working.func(func).clone());
        let mut cuts = Cuts { aligned: vec![None; own.vars.len()], ..Cuts::default() };
        cuts.reads_chunks = self.working.callees(func).any(|it| self.cuts.get(&it).is_some_and(|it| it.reads_chunks));
        if let Some(input) = pipeline.inputs().position(|(input, _)| input == func) {
            cuts.aligned = (0..own.vars.len()).map(|dimension| self.chunks.of_input(input, dimension)).collect();
        }
        if own.is_computed() {
            if self.wrap_remainders(func) {
                return Ok(true);
            }
            let trace = self.trace(func);
            cuts.aligned = own.vars.iter().map(|var| trace.get(var).copied()).collect();
            if self.lift_reduction(func, &trace) || self.cut_updates(func, &trace, &mut cuts)? {
                return Ok(true);
            }
            cuts.seams = self.seams(func);
        }
        let region = self.needed(func).clone();
        let is_output = self.working.pipeline.outputs.iter().any(|output| output.func == func);
        if (is_output || matches!(own.source, Source::State { .. })) && boxes::points(&region) > self.chunks.points {
            // What is made from coordinates alone is cut like an input of its size.
            for (dimension, aligned) in cuts.aligned.iter_mut().enumerate() {
                let is_free = self.working.can_cut(func, dimension);
                *aligned = aligned.or(self.chunks.of_extent(region[dimension].extent(), dimension).filter(|_| is_free));
            }
        }
        let is_aligned = cuts.aligned.iter().any(Option::is_some);
        cuts.reads_chunks |= is_aligned;
        // A summary of the image, such as a table made from its histogram, is computed once.
        let is_summary = cuts.reads_chunks
            && !is_aligned
            && (own.has_updates() || !scope::loops(&self.working.pipeline, func).is_empty())
            && boxes::points(&region) <= SMALL_POINTS.max(self.chunks.points)
            && self.may_store(func);
        if is_summary || !cuts.seams.is_empty() {
            self.working.roots.insert(func);
        }
        cuts.grid = self.grids.remove(&func);
        self.cuts.insert(func, cuts);
        Ok(false)
    }

    /// Whether computing all of its box can't fire a `require` at a point that nothing needs.
    pub fn may_store(&self, func: FuncId) -> bool {
        let (region, own) = (self.needed(func), self.working.func(func));
        let pipeline = &self.working.pipeline;
        let reports = |func: FuncId| {
            scope::nodes(pipeline, func).iter().any(|&it| matches!(pipeline.exprs[it].kind, ExprKind::Report { .. }))
        };
        let is_silent = || {
            let order = pipeline.topological_order([func].into_iter());
            !self.working.group(func, &order, |it| self.working.is_stored(it)).computed.into_iter().any(reports)
        };
        region.iter().all(|range| range.is_bounded())
            && (!self.has_reports || own.has_updates() || boxes::points(region) == 1.0 || is_silent())
    }

    pub fn needed(&self, func: FuncId) -> &Region {
        &self.regions.get(func).expect("only needed Funcs are visited").needed
    }

    pub fn alignment(&self, func: FuncId, dimension: usize) -> Option<Alignment> {
        self.cuts.get(&func)?.aligned[dimension]
    }

    pub fn slopes(&self, func: FuncId) -> Slopes<'_> {
        let (pipeline, arguments) = (&self.working.pipeline, self.working.arguments);
        let bindings = scope::bindings(pipeline, arguments, &self.regions, func);
        Slopes { pipeline, intervals: IntervalAnalysis::new(pipeline, arguments), bindings }
    }

    fn trace(&self, func: FuncId) -> Trace {
        let (mut slopes, mut trace) = (self.slopes(func), Trace::default());
        for (_, callee, args) in scope::calls(&self.working.pipeline, func) {
            for (dimension, &index) in args.iter().enumerate() {
                let Some(of) = self.alignment(callee, dimension) else { continue };
                for (var, found) in slopes.follow(index, &self.working.func(func).vars, of, &self.chunks) {
                    trace.insert(var, self.chunks.better(trace.get(&var).copied(), found));
                }
            }
        }
        trace
    }

    /// Those of `loops` that go from chunk to chunk, each with its index and the bounds of its slices.
    pub fn long_loops(&self, loops: &[ForLoop], trace: &Trace) -> Vec<(usize, Vec<i64>)> {
        let range = |each: &ForLoop| scope::range(&self.working.pipeline, self.working.arguments, each);
        let cut =
            |(index, each): (usize, &ForLoop)| Some((index, self.chunks.cut(*trace.get(&each.var)?, range(each))));
        let long: Vec<_> = loops.iter().enumerate().filter_map(cut).filter(|(_, bounds)| bounds.len() > 2).collect();
        let steps: f64 = long.iter().map(|(_, bounds)| grid::whole(bounds).extent() as f64).product();
        if steps > MAX_UNCUT_STEPS && loops.iter().all(|each| !range(each).is_empty()) { long } else { Vec::new() }
    }

    /// Makes a Func of the innermost reduction that goes from chunk to chunk, so that it is cut as an update is.
    fn lift_reduction(&mut self, func: FuncId, trace: &Trace) -> bool {
        let exprs = &self.working.pipeline.exprs;
        let long = scope::nodes(&self.working.pipeline, func).into_iter().find_map(|expr| {
            let ExprKind::Reduce { reduction, .. } = exprs[expr].kind else { return None };
            let is_long = !self.long_loops(&exprs.reductions[reduction].loops, trace).is_empty();
            (is_long && exprs.free_local(expr).is_none()).then_some(reduction)
        });
        let Some(reduction) = long else { return false };
        // One that normalization inlined or made isn't listed.
        self.working.pipeline.funcs[func].reductions.push(reduction);
        let lifted = self.working.pipeline.funcs.next_idx();
        self.working.lift(func, reduction) && self.working.roots.remove(&lifted)
    }

    fn cutting(&self, root: FuncId, order: &[FuncId]) -> Cutting {
        let (cuts, working) = (&self.cuts[&root], &self.working);
        let mut group = working.group(root, order, |other| working.is_stored(other));
        let grid = cuts.grid.clone().unwrap_or_else(|| self.grid(root, cuts));
        let mut axes = grid.clone();
        if !cuts.loops.is_empty() {
            axes.bounds.pop();
            axes.bounds.push(vec![0, 1]);
            axes.bounds.extend(cuts.loops.iter().map(|(_, bounds)| bounds.clone()));
        }
        let is_limited = |source: &FuncId| match working.func(*source).source {
            Source::Input(_) => self.cuts[source].reads_chunks,
            _ => !self.cuts[source].is_partial,
        };
        let mut is_limited: Vec<bool> = group.stored.iter().map(is_limited).collect();
        let carry = cuts.carry.filter(|carry| grid.bounds[carry.dimension].len() > 2);
        if carry.is_some() {
            group.stored.push(working.pipeline.funcs.next_idx());
            is_limited.push(true);
        }
        let loops = cuts.loops.iter().map(|&(index, _)| index).collect();
        Cutting { group, grid: Arc::new(grid), axes, loops, carry, is_limited, slabs: Vec::new() }
    }

    fn grid(&self, root: FuncId, cuts: &Cuts) -> Grid {
        let found = self.regions.get(root).expect("a root is needed");
        // A scan also holds what its later cells read of its earlier ones.
        let region = if cuts.carry.is_some() { &found.stages[0] } else { &found.needed };
        let is_numbering = |dimension: usize| cuts.is_partial && dimension + 1 == region.len();
        let along = |(dimension, &range): (usize, &Interval)| {
            let mut bounds = match cuts.aligned[dimension].filter(|_| !cuts.uncut.contains(&dimension)) {
                Some(alignment) => self.chunks.cut(alignment, range),
                None if is_numbering(dimension) => grid::regular(range, 1),
                None => vec![range.lo, range.hi + 1],
            };
            for &(_, seam) in cuts.seams.iter().filter(|seam| seam.0 == dimension) {
                if let Err(at) = bounds.binary_search(&seam) {
                    bounds.insert(at, seam);
                }
            }
            bounds
        };
        let mut grid = Grid { bounds: region.iter().enumerate().map(along).collect() };
        let is_loose =
            |&each: &usize| cuts.aligned[each].is_none() && cuts.seams.is_empty() && self.working.can_cut(root, each);
        while grid.cell_points() > CELL_POINTS.max(self.chunks.points) {
            let lengths = (0..region.len()).filter(is_loose).map(|each| (grid::longest(&grid.bounds[each]), each));
            let Some((length @ 2.., dimension)) = lengths.max() else { break };
            grid.bounds[dimension] = grid::regular(region[dimension], 1 << (length - 1).ilog2());
            if grid::longest(&grid.bounds[dimension]) >= length {
                break;
            }
        }
        grid
    }
}

/// Makes one root of the outputs that have the same extents and chunks, so that they share their work. It gives each
/// output's component, and the grids that the host asked for.
fn join_outputs(
    working: &mut WorkingPipeline,
    chunking: &Chunking,
) -> Result<(Vec<usize>, FxHashMap<FuncId, Grid>), Diagnostic> {
    let (pipeline, mut joined) = (&mut working.pipeline, Vec::<(Vec<usize>, Option<&Grid>, FuncId)>::new());
    let mut components = Vec::new();
    for (index, output) in pipeline.declared_outputs().to_vec().into_iter().enumerate() {
        let extents = evaluate::extents(pipeline, working.arguments, &output.extents)?;
        let grid = chunking.outputs.get(index).and_then(Option::as_ref);
        let root = joined.iter().find(|other| other.0 == extents && other.1 == grid).map(|other| other.2);
        let root = root.unwrap_or_else(|| {
            let own = pipeline.funcs[output.func].clone();
            let (vars, args) = copy_vars(pipeline, &own.vars);
            let (name, stages) = (output.name.clone(), vec![definition(args, vec![], output.span)]);
            let root = pipeline.funcs.push(Func { name, vars, types: vec![], stages, reductions: vec![], ..own });
            joined.push((extents, grid, root));
            root
        });
        let args = pipeline.funcs[root].stages[0].args.clone();
        let value = call_components(pipeline, output.func, &args, output.span)[0];
        components.push(pipeline.funcs[root].types.len());
        pipeline.funcs[root].types.push(pipeline.exprs[value].ty);
        pipeline.funcs[root].stages[0].values.push(value);
        pipeline.outputs[index].func = root;
        working.roots.remove(&output.func);
        working.roots.insert(root);
    }
    Ok((components, joined.into_iter().filter_map(|(_, grid, root)| Some((root, grid?.clone()))).collect()))
}
