//! One root's cells, and what each of them reads.
//!
//! A cell has a range for each *axis*: the root's dimensions, and then the loops that a partial result is cut along.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use tintype_ir::bounds::{self, IntervalAnalysis, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region};
use tintype_ir::rewrite::call_components;
use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, Func, FuncId, Pipeline, Scalar, Stage};

use super::super::fission::narrowed_loop;
use super::super::working::FusionGroup;
use super::grid::{self, Grid};
use super::scope::{self, Bindings};

/// The cells that are sampled along the diagonal, less one.
const DIAGONAL_STEPS: usize = 8;
/// With no more cells than this, each has bounds inferred for itself.
const FEW_CELLS: u64 = 16;

/// By source.
pub type Boxes = Vec<Option<Region>>;

/// A scan runs along this dimension, so each cell starts from the end of the one before.
#[derive(Clone, Copy)]
pub struct Carry {
    pub dimension: usize,
    pub is_forward: bool,
}

pub struct Cutting {
    /// Its stored Funcs are the *sources*. With a carry, the last of those stands for the root's earlier cells, and
    /// exists only in a [narrowed](Self::narrowed) pipeline.
    pub group: FusionGroup,
    /// As the host sees it. The slices of a partial result's loops lie along its last dimension.
    pub grid: Arc<Grid>,
    pub axes: Grid,
    /// For each axis after the dimensions: the index of its loop, in the only update.
    pub loops: Vec<usize>,
    pub carry: Option<Carry>,
    /// By source: whether the limit on a piece's size applies to it.
    pub is_limited: Vec<bool>,
    /// By axis and slice: the boxes for that slice of the whole. A cell's are within those of each of its slices, so
    /// a grid of n by n takes 2n inferences. It is empty unless a sample shows that to lose nothing.
    pub slabs: Vec<Vec<OnceLock<Result<Boxes, Diagnostic>>>>,
}

impl Cutting {
    pub fn root(&self) -> FuncId {
        self.group.computed[0]
    }

    pub fn source(&self, at: usize) -> FuncId {
        if self.carry.is_some() && at + 1 == self.group.stored.len() { self.root() } else { self.group.stored[at] }
    }

    pub fn is_cut(&self, axis: usize) -> bool {
        self.axes.bounds[axis].len() > 2
    }

    pub fn position(&self, index: u64) -> Vec<usize> {
        self.axes.position(index)
    }

    pub fn cell(&self, position: &[usize]) -> Vec<Interval> {
        self.axes.bounds.iter().zip(position).map(|(bounds, &at)| grid::slice(bounds, at)).collect()
    }

    /// The box of the root that a cell computes.
    pub fn region(&self, cell: &[Interval]) -> Region {
        cell[..cell.len() - self.loops.len()].to_vec()
    }

    /// The positions of the middle cell, and then of the largest and of some at the ends and in between.
    pub fn samples(&self) -> Vec<Vec<usize>> {
        let at_step = |step: usize| -> Vec<usize> {
            self.axes.bounds.iter().map(|bounds| (bounds.len() - 2) * step / DIAGONAL_STEPS).collect()
        };
        let largest = |bounds: &Vec<i64>| (0..bounds.len() - 1).max_by_key(|&at| bounds[at + 1] - bounds[at]);
        let mut all = vec![at_step(DIAGONAL_STEPS / 2), self.axes.bounds.iter().filter_map(largest).collect()];
        all.extend((0..=DIAGONAL_STEPS).map(at_step));
        for (axis, bounds) in self.axes.bounds.iter().enumerate() {
            for (mut position, end) in [(at_step(DIAGONAL_STEPS), 0), (at_step(0), bounds.len() - 2)] {
                position[axis] = end;
                all.push(position);
            }
        }
        let is_new = |at: &usize| !all[..*at].contains(&all[*at]);
        (0..all.len()).filter(is_new).map(|at| all[at].clone()).collect()
    }

    /// Turns to slabs, if they give the sampled cells their own boxes.
    pub fn try_slabs(&mut self, pipeline: &Pipeline, arguments: &Arguments) -> Result<(), Diagnostic> {
        let cut_axes = (0..self.axes.bounds.len()).filter(|&axis| self.is_cut(axis));
        if self.axes.count() <= FEW_CELLS || cut_axes.count() < 2 {
            return Ok(());
        }
        self.slabs = self.axes.bounds.iter().map(|bounds| vec![OnceLock::new(); bounds.len() - 1]).collect();
        for position in self.samples() {
            if self.boxes(pipeline, arguments, &position)?
                != self.boxes_of(pipeline, arguments, &self.cell(&position))?
            {
                self.slabs.clear();
                break;
            }
        }
        Ok(())
    }

    pub fn boxes(&self, pipeline: &Pipeline, arguments: &Arguments, position: &[usize]) -> Result<Boxes, Diagnostic> {
        let mut found: Option<Boxes> = None;
        for axis in (0..self.slabs.len()).filter(|&axis| self.is_cut(axis)) {
            let slab = self.slabs[axis][position[axis]].get_or_init(|| {
                let mut cell: Vec<Interval> = self.axes.bounds.iter().map(|bounds| grid::whole(bounds)).collect();
                cell[axis] = grid::slice(&self.axes.bounds[axis], position[axis]);
                self.boxes_of(pipeline, arguments, &cell)
            });
            let slab = slab.as_ref().map_err(Diagnostic::clone)?;
            for (own, other) in found.get_or_insert_with(|| slab.clone()).iter_mut().zip(slab) {
                let both = own.take().zip(other.as_ref());
                *own = both.map(|(own, other)| own.iter().zip(other).map(|(own, &other)| own.clamp(other)).collect());
            }
        }
        found.map_or_else(|| self.boxes_of(pipeline, arguments, &self.cell(position)), Ok)
    }

    fn boxes_of(&self, pipeline: &Pipeline, arguments: &Arguments, cell: &[Interval]) -> Result<Boxes, Diagnostic> {
        let needs = self.needs(&self.narrowed(pipeline, arguments, cell), arguments, cell)?;
        Ok(self.group.stored.iter().map(|&source| needs.get(source).map(|found| found.needed.clone())).collect())
    }

    /// The pipeline must have been [narrowed](Self::narrowed) for the cell.
    pub fn needs(&self, narrowed: &Pipeline, arguments: &Arguments, cell: &[Interval]) -> Result<Regions, Diagnostic> {
        bounds::infer_for_part(narrowed, arguments, &self.region(cell), &self.group.computed, &self.group.stored)
    }

    /// The pipeline with only those steps of the root's updates that belong to `cell`.
    pub fn narrowed<'a>(&self, pipeline: &'a Pipeline, arguments: &Arguments, cell: &[Interval]) -> Cow<'a, Pipeline> {
        let (root, func) = (self.root(), &pipeline.funcs[self.root()]);
        let rank = func.vars.len();
        let scattered = |stage: usize| -> Vec<usize> {
            (0..rank).filter(|&each| self.is_cut(each) && !pipeline.is_free(root, stage, each)).collect()
        };
        if self.loops.is_empty() && (1..func.stages.len()).all(|stage| scattered(stage).is_empty()) {
            return Cow::Borrowed(pipeline);
        }
        let (mut new, mut intervals) = (pipeline.clone(), IntervalAnalysis::new(pipeline, arguments));
        new.funcs[root].stages.truncate(1);
        for (index, stage) in func.stages.iter().enumerate().skip(1) {
            let whole: Bindings =
                stage.loops.iter().map(|it| (it.var, scope::range(pipeline, arguments, it))).collect();
            let mut bindings = whole.clone();
            self.loops.iter().zip(&cell[rank..]).for_each(|(&each, &range)| bindings[each].1 = range);
            bindings.extend(func.vars.iter().copied().zip(cell.iter().copied()));
            let reaches = |dimension: usize| {
                keep_writes_to(&mut intervals, &mut bindings, whole.len(), stage.args[dimension], cell[dimension])
            };
            if whole.iter().all(|(_, range)| !range.is_empty()) && scattered(index).into_iter().all(reaches) {
                let changed = (0..whole.len()).filter(|&each| bindings[each] != whole[each]);
                let narrow = |stage: Stage, each| narrowed_loop(&mut new.exprs, &stage, each, bindings[each].1);
                let stage = changed.fold(stage.clone(), narrow);
                new.funcs[root].stages.push(stage);
            }
        }
        if let Some(carry) = self.carry {
            self.carry_in(&mut new, carry, cell[carry.dimension]);
        }
        Cow::Owned(new)
    }

    /// Makes the root start with the final values of the cells that come before `range`.
    fn carry_in(&self, pipeline: &mut Pipeline, Carry { dimension, is_forward }: Carry, range: Interval) {
        let (root, whole) = (self.root(), grid::whole(&self.axes.bounds[dimension]));
        let func = pipeline.funcs[root].clone();
        let Stage { mut args, values, span, .. } = func.stages[0].clone();
        let earlier = pipeline.funcs.push(Func { stages: vec![], reductions: vec![], ..func });
        // A slab across the scan stands for each of its cells, so it may read any.
        let edge = match (range == whole, is_forward) {
            (true, true) => whole.hi,
            (true, false) => whole.lo,
            (false, true) => range.lo - 1,
            (false, false) => range.hi + 1,
        };
        if !whole.contains(Interval::point(edge)) {
            return;
        }
        let exprs = &mut pipeline.exprs;
        let (at, edge) = (args[dimension], exprs.constant(Scalar::i32(edge as i32), span));
        let (low, high, clamp) = if is_forward { (at, edge, BinaryOp::Min) } else { (edge, at, BinaryOp::Max) };
        let condition = exprs.binary(BinaryOp::Le, low, high, span);
        args[dimension] = exprs.binary(clamp, at, edge, span);
        let carried = call_components(pipeline, earlier, &args, span);
        for (component, (then, otherwise)) in carried.into_iter().zip(values).enumerate() {
            let (choice, ty) = (ExprKind::Select { condition, then, otherwise }, pipeline.exprs[then].ty);
            pipeline.funcs[root].stages[0].values[component] = pipeline.exprs.push(choice, ty, span);
        }
    }
}

/// Trims from each of the first `loops` bindings the steps in which `index` misses `target`. False if none is left.
fn keep_writes_to(
    intervals: &mut IntervalAnalysis,
    bindings: &mut Bindings,
    loops: usize,
    index: ExprId,
    target: Interval,
) -> bool {
    let mut misses = |bindings: &Bindings| intervals.of(index, bindings).intersection(target).is_empty();
    for each in 0..loops {
        if misses(bindings) {
            return false;
        }
        let range = bindings[each].1;
        // The most steps at one end that all miss, by binary search.
        let mut trim = |end: &dyn Fn(i64) -> Interval| {
            let (mut missing, mut hitting) = (0, range.extent());
            while missing + 1 < hitting {
                let count = (missing + hitting) / 2;
                bindings[each].1 = end(count);
                *(if misses(bindings) { &mut missing } else { &mut hitting }) = count;
            }
            missing
        };
        let first = trim(&|count| Interval::from_extent(range.lo, count));
        let last = trim(&|count| Interval::new(range.hi - count + 1, range.hi));
        bindings[each].1 = Interval::new(range.lo + first, range.hi - last);
        if bindings[each].1.is_empty() {
            return false;
        }
    }
    !misses(bindings)
}
