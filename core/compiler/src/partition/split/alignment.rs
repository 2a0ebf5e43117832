//! Follows the inputs' chunks through the indices, so that a Func or a loop can be cut where its data is.
//!
//! Slopes are sampled. A mistake costs only speed, since bounds inference says what each piece reads.

use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, Pipeline, VarId};

use super::grid::{self, Grid};
use super::scope::{self, Bindings};

/// A variable's range is sampled in this many segments, so that a seam or an edge spoils only some.
const SEGMENTS: i64 = 5;
/// A slope within this many octaves of a power of two is taken for it.
const SNAP_OCTAVES: f64 = 0.27;

/// A variable runs along a chunked dimension of an input.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alignment {
    pub input: usize,
    pub dimension: usize,
    /// The input's elements for each step of the variable.
    pub scale: f64,
}

/// The inputs' chunks.
pub struct Chunks {
    /// By input. One that is held whole has no dimensions here.
    inputs: Vec<Vec<Axis>>,
    /// The points in the largest chunk of an input that has several; 0 if none has.
    pub points: f64,
}

struct Axis {
    bounds: Vec<i64>,
    longest: i64,
    /// All chunks but the last are the longest.
    is_regular: bool,
}

impl Chunks {
    pub fn new(grids: &[Option<Grid>]) -> Self {
        let axis = |bounds: &Vec<i64>| {
            let longest = grid::longest(bounds);
            let is_regular = bounds.iter().rev().skip(1).rev().zip(0..).all(|(&bound, at)| bound == at * longest);
            Axis { bounds: bounds.clone(), longest, is_regular }
        };
        let inputs = grids.iter().map(|grid| grid.iter().flat_map(|grid| &grid.bounds).map(axis).collect()).collect();
        let chunked = grids.iter().flatten().filter(|grid| grid.count() > 1);
        Self { inputs, points: chunked.map(Grid::cell_points).fold(0.0, f64::max) }
    }

    /// For one dimension of an input.
    pub fn of_input(&self, input: usize, dimension: usize) -> Option<Alignment> {
        let axis = self.inputs.get(input)?.get(dimension)?;
        (axis.bounds.len() > 2).then_some(Alignment { input, dimension, scale: 1.0 })
    }

    /// That of an input's dimension with this extent, at the same place if there is a choice.
    pub fn of_extent(&self, extent: i64, place: usize) -> Option<Alignment> {
        let all = (0..self.inputs.len()).flat_map(|input| {
            (0..self.inputs[input].len()).filter_map(move |dimension| self.of_input(input, dimension))
        });
        all.filter(|&it| grid::whole(&self.axis(it).bounds).extent() == extent).min_by_key(|it| it.dimension != place)
    }

    fn axis(&self, alignment: Alignment) -> &Axis {
        &self.inputs[alignment.input][alignment.dimension]
    }

    /// The points in all of an input that has a grid.
    fn input_points(&self, input: usize) -> f64 {
        self.inputs[input].iter().map(|axis| grid::whole(&axis.bounds).extent() as f64).product()
    }

    pub fn image_points(&self) -> f64 {
        (0..self.inputs.len()).map(|input| self.input_points(input)).fold(0.0, f64::max)
    }

    /// The variable's steps in a chunk, which may be less than one.
    pub fn steps(&self, alignment: Alignment) -> f64 {
        self.axis(alignment).longest as f64 / alignment.scale
    }

    /// The extent of a cell. An enlarged image gets more cells, and not larger ones.
    pub fn cell_extent(&self, alignment: Alignment) -> i64 {
        (self.steps(alignment).round() as i64).clamp(1, self.axis(alignment).longest)
    }

    /// The bounds that cut `range` at the chunks.
    pub fn cut(&self, alignment: Alignment, range: Interval) -> Vec<i64> {
        let Axis { bounds, longest, is_regular } = self.axis(alignment);
        let is_inside = range.lo > -longest && range.hi < bounds[bounds.len() - 1] + longest;
        if !is_regular && alignment.scale == 1.0 && is_inside {
            return grid::cut_at(range, bounds[1..].iter().copied());
        }
        grid::regular(range, self.cell_extent(alignment))
    }

    /// Of two for one variable: that of the larger input, then of the first, then the one nearer its own scale.
    pub fn better(&self, known: Option<Alignment>, new: Alignment) -> Alignment {
        let rank = |it: Alignment| (-self.input_points(it.input), it.input, it.scale.ln().abs());
        known.filter(|&known| rank(known) <= rank(new)).unwrap_or(new)
    }
}

/// Finds the slopes of one Func's indices.
pub struct Slopes<'a> {
    pub pipeline: &'a Pipeline,
    pub intervals: IntervalAnalysis<'a>,
    pub bindings: Bindings,
}

impl Slopes<'_> {
    /// How far `index` moves, either way, with each step of `var`. `None` if it stays, or only data moves it.
    pub fn of(&mut self, index: ExprId, var: VarId) -> Option<f64> {
        let node = &self.pipeline.exprs[index];
        let range =
            scope::binding(&self.bindings, var).filter(|it| it.extent() > 1 && node.free_vars.contains(&var))?;
        if node.kind == ExprKind::Var(var) {
            return Some(1.0);
        }
        let segments = SEGMENTS.min(range.extent() - 1);
        let mut sample = |segment: i64| {
            let at = range.lo + (range.extent() - 1) * segment / segments;
            let point = |&(other, range): &(VarId, Interval)| {
                (other, Interval::point(if other == var { at } else { range.lo + range.extent() / 2 }))
            };
            let found = self.intervals.of(index, &Vec::from_iter(self.bindings.iter().map(point)));
            (at as f64, (found.lo + found.hi) as f64 / 2.0)
        };
        let samples: Vec<(f64, f64)> = (0..=segments).map(&mut sample).collect();
        let slopes = samples.windows(2).map(|pair| ((pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)).abs());
        let mut slopes: Vec<f64> = slopes.filter(|&slope| slope > 0.0).collect();
        tintype_ir::sort::by(&mut slopes, f64::total_cmp);
        let median = slopes[slopes.len().checked_sub(1)? / 2];
        let octaves = median.log2();
        Some(if (octaves - octaves.round()).abs() < SNAP_OCTAVES { octaves.round().exp2() } else { median })
    }

    /// The variables that take `index` from chunk to chunk, given how the dimension that it indexes is aligned.
    ///
    /// One of the Func's `own` leads. A loop beside it is a window, whose reach makes a halo, unless it tiles the
    /// leader's steps and spans several chunks.
    pub fn follow(&mut self, index: ExprId, own: &[VarId], of: Alignment, chunks: &Chunks) -> Vec<(VarId, Alignment)> {
        let mut moving: Vec<(VarId, f64, f64)> = Vec::new();
        for var in self.pipeline.exprs[index].free_vars.clone() {
            let (Some(slope), Some(range)) = (self.of(index, var), scope::binding(&self.bindings, var)) else {
                continue;
            };
            moving.push((var, slope, slope * range.extent() as f64));
        }
        tintype_ir::sort::by(&mut moving, |a, b| own.contains(&b.0).cmp(&own.contains(&a.0)).then(b.2.total_cmp(&a.2)));
        let tiles = |pair: &&[(VarId, f64, f64)]| pair[1].2 <= 2.0 * pair[0].1 && pair[1].2 > chunks.steps(of);
        moving.truncate(1 + moving.windows(2).take_while(tiles).count());
        moving.into_iter().map(|(var, slope, _)| (var, Alignment { scale: of.scale * slope, ..of })).collect()
    }
}
