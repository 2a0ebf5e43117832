//! What one lane does in one step of a stage, once the inlined Funcs are expanded and their common points merged.

use tintype_ir::FuncId;
use tintype_ir::interval::Interval;

use super::choices::Location;
use super::dag::Dag;
use super::span::Span;
use crate::auto::access::Mask;
use crate::auto::choices::Sizes;
use crate::auto::profile::StageProfile;

/// Past these, a body is too large to lower.
const MAX_DEPTH: u32 = 700;
const MAX_PENDING: usize = 400;
const MAX_SIZE: f32 = 20_000.0;
/// In operations: an inlined value that is used twice waits in memory.
const SPILL: f32 = 1.0;

/// Points of a Func that are needed together.
pub struct Read {
    pub func: FuncId,
    /// By dimension, in terms of the stage's variables.
    pub dims: Vec<Span>,
    /// The points in straight-line code, and how often inner loops run that.
    pub count: f32,
    pub times: f32,
    /// It is made through a boundary condition.
    pub is_clamped: bool,
    /// How often those points are used.
    uses: f32,
    /// The inner loop that it is in.
    scope: u32,
    depth: u32,
}

#[derive(Default)]
pub struct Body {
    /// Counts of operations, each with the variables that they vary with.
    pub work: Vec<(Mask, f32)>,
    /// Of Funcs that are stored.
    pub reads: Vec<Read>,
    /// The operations and loads in its code, or infinity if that is too large.
    pub size: f32,
}

struct Expander<'a> {
    dag: &'a Dag,
    locations: &'a [Location],
    body: Body,
    /// Of Funcs that are inlined.
    pending: Vec<Read>,
}

impl Body {
    /// `unrolled` is the register tile, by dimension.
    pub fn new(dag: &Dag, locations: &[Location], (func, stage): (FuncId, usize), unrolled: &Sizes) -> Self {
        let (node, mut expander) =
            (dag.node(func), Expander { dag, locations, body: Self::default(), pending: vec![] });
        let variable = |variable: usize| match unrolled.get(variable) {
            Some(&size) if size > 1 && size == node.extents[variable] => Span::constant(node.profile.region[variable]),
            size => Span::variable(variable, size.copied().unwrap_or(1)),
        };
        let dims = (0..node.stages[stage].extents.len()).map(variable).collect();
        let count = unrolled.iter().product::<i64>() as f32;
        expander.add_stage(&node.profile.stages[stage], &Read { count, ..Read::point(func, dims) });
        let mut scopes = 0;
        while let Some(mut read) = expander.next() {
            let profile = &dag.node(read.func).profile;
            if profile.is_foldable && read.dims.iter().all(Span::is_constant) {
                continue;
            }
            let varies = read.dims.iter().fold(0, |mask, span| mask | span.varies_with());
            expander.add_work(varies, SPILL * (read.uses - read.count).clamp(0.0, read.count), read.times);
            // Each call of a Func with updates has loops of its own.
            if profile.stages.len() > 1 {
                (read.times, read.count) = (read.times * read.count, 1.0);
            }
            let (dimensions, times) = (read.dims.len(), read.times);
            for stage in &profile.stages {
                read.dims.truncate(dimensions);
                for &range in &stage.loops {
                    scopes += 1;
                    read.scope = scopes;
                    read.dims.push(Span::counter(range, scopes));
                }
                read.times = times * stage.steps();
                expander.add_stage(stage, &read);
            }
        }
        expander.body
    }

    /// That of a wrapper, which copies all of its register tile.
    pub fn copy(func: FuncId, unrolled: &Sizes) -> Self {
        let dims = unrolled.iter().enumerate().map(|(dimension, &size)| Span::variable(dimension, size)).collect();
        let count = unrolled.iter().product::<i64>() as f32;
        Self { work: Vec::new(), reads: vec![Read { count, ..Read::point(func, dims) }], size: count }
    }
}

impl Read {
    fn point(func: FuncId, dims: Vec<Span>) -> Self {
        Self { func, dims, count: 1.0, times: 1.0, is_clamped: false, uses: 1.0, scope: 0, depth: 0 }
    }

    /// The spans of the variables in `mask`.
    fn spans(&self, mask: Mask) -> impl Iterator<Item = &Span> {
        self.dims.iter().enumerate().filter(move |(variable, _)| mask >> variable.min(&31) & 1 == 1).map(|it| it.1)
    }

    /// How many different values of the variables in `mask` its points have.
    fn distinct(&self, mask: Mask) -> f32 {
        self.spans(mask).map(Span::points).product::<f32>().min(self.count)
    }
}

impl Expander<'_> {
    /// The latest Func that is still to be expanded, so that all its readers have been.
    fn next(&mut self) -> Option<Read> {
        let position = (0..self.pending.len()).max_by_key(|&it| self.dag.node(self.pending[it].func).rank)?;
        if self.pending.len() > MAX_PENDING || self.pending[position].depth > MAX_DEPTH || self.body.size > MAX_SIZE {
            self.body.size = f32::INFINITY;
            return None;
        }
        Some(self.pending.swap_remove(position))
    }

    fn add_work(&mut self, varies: Mask, count: f32, times: f32) {
        self.body.size += count.min(MAX_SIZE / 4.0);
        match self.body.work.iter_mut().find(|work| work.0 == varies) {
            Some(work) => work.1 += count * times,
            None => self.body.work.push((varies, count * times)),
        }
    }

    /// `points` has a span for each of the stage's variables.
    fn add_stage(&mut self, stage: &StageProfile, points: &Read) {
        for operations in &stage.operations {
            let mask = operations.depends_on;
            if !operations.is_data_free || !points.spans(mask).all(Span::is_constant) {
                let varies = points.spans(mask).fold(0, |varies, span| varies | span.varies_with());
                // Points that are unrolled down a separable stencil share the sums of its rows.
                let down = points.dims.get(1).map_or(1.0, Span::points);
                let share = (down + operations.rows - 1.0) / (down * operations.rows);
                self.add_work(varies, operations.count * points.distinct(mask) * share, points.times);
            }
        }
        for access in &stage.accesses {
            let (mut dims, mut used) = (Vec::new(), 0);
            for ((index, &offsets), slopes) in access.indices.iter().zip(&access.offsets).zip(&access.slopes) {
                dims.push(Span::of_index(index, offsets, slopes, &points.dims));
                used |= index.unknown.map_or(0, |unknown| unknown.depends_on);
                index.terms.iter().for_each(|term| used |= 1 << term.0.min(31));
            }
            let in_arm =
                |(dimension, values): (usize, Interval)| points.count * points.dims[dimension].share_in(values);
            let uses = points.distinct(used).min(access.arm.map_or(points.count, in_arm)) * access.taps;
            let is_clamped = points.is_clamped || self.dag.node(points.func).clamps;
            let (times, depth) = (points.times * access.repeats, points.depth + stage.depth + 5);
            self.add_read(Read {
                func: access.callee,
                dims,
                count: uses,
                times,
                is_clamped,
                uses,
                scope: points.scope,
                depth,
            });
        }
    }

    fn add_read(&mut self, mut read: Read) {
        let is_inlined = self.locations[read.func.index()] == Location::Inline;
        let reads = if is_inlined { &mut self.pending } else { &mut self.body.reads };
        let is_alike = |other: &Read| {
            (other.func, other.scope, other.times) == (read.func, read.scope, read.times)
                && other.dims.iter().zip(&read.dims).all(|(a, b)| a.shares_points_with(b))
        };
        let mut counted = 0.0;
        if let Some(other) = reads.iter().position(is_alike).map(|position| reads.swap_remove(position)) {
            read.dims.iter_mut().zip(&other.dims).for_each(|(own, other)| own.include(other));
            (read.count, read.uses, read.depth) =
                (read.count + other.count, read.uses + other.uses, read.depth.max(other.depth));
            read.is_clamped |= other.is_clamped;
            counted = other.count;
        }
        read.count = read.distinct(Mask::MAX);
        self.body.size += read.count - counted;
        reads.push(read);
    }
}
