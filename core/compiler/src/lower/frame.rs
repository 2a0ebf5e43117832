//! A stage in the middle of being lowered: which of its loops are entered, and the points and guards that follow.

use std::rc::Rc;

use smallvec::SmallVec;

use super::build::Builder;
use super::kernel::{Lowered, Lowerer};
use super::storage::Storage;
use super::store::Granule;
use crate::schedule::nest::{AxisId, Dependence, Domain, LoopNest, Transform};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::LoopValues;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind, VarId};
use tintype_plan::{Binary, ValueId};

/// An inclusive range whose ends are computed in the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ends {
    pub lo: ValueId,
    pub hi: ValueId,
}

impl Ends {
    pub fn point(value: ValueId) -> Self {
        Self { lo: value, hi: value }
    }

    pub fn fixed(build: &mut Builder, range: Interval) -> Self {
        Self { lo: build.int(range.lo), hi: build.int(range.hi) }
    }

    pub fn map(self, mut end: impl FnMut(ValueId) -> ValueId) -> Self {
        let lo = end(self.lo);
        Self { lo, hi: if self.lo == self.hi { lo } else { end(self.hi) } }
    }

    /// Applies `op` to both low ends and to both high ends.
    pub fn zip(self, build: &mut Builder, op: Binary, other: Ends) -> Self {
        Self { lo: build.binary(op, self.lo, other.lo), hi: build.binary(op, self.hi, other.hi) }
    }

    pub fn reversed(self) -> Self {
        Self { lo: self.hi, hi: self.lo }
    }

    pub fn union(self, build: &mut Builder, other: Ends) -> Self {
        Self { lo: build.binary(Binary::Min, self.lo, other.lo), hi: build.binary(Binary::Max, self.hi, other.hi) }
    }

    pub fn intersection(self, build: &mut Builder, other: Ends) -> Self {
        self.reversed().union(build, other.reversed()).reversed()
    }

    /// The remainders by `period`.
    pub fn remainders(self, build: &mut Builder, period: i64) -> Self {
        let periods = self.map(|end| build.divide_by(end, period));
        match periods.lo == periods.hi {
            true => self.map(|end| build.remainder_by(end, period)),
            false => Self::fixed(build, Interval { lo: 0, hi: period - 1 }),
        }
    }
}

/// What one dimension's loop runs over: `count` coordinates from `origin`, skipping any outside one of `limits`.
#[derive(Clone, Debug)]
pub struct Run {
    pub origin: ValueId,
    pub count: i64,
    pub limits: SmallVec<[Ends; 2]>,
}

/// Why a point may have to be skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// It is no step of the stage at all, or repeats another.
    Surplus,
    /// It is before what is needed of this dimension.
    Before(usize),
    /// It is after what is needed of this dimension.
    After(usize),
    /// It is past this dimension's run.
    Overhang(usize),
}

/// The points that a sliding Func still holds from last time.
pub struct History {
    pub is_filled: ValueId,
    pub ranges: Vec<(usize, Ends)>,
}

pub struct Frame<'a> {
    pub func: FuncId,
    pub stage: usize,
    pub nest: &'a LoopNest,
    pub storage: Rc<Storage>,
    pub runs: Vec<Run>,
    pub history: Option<Rc<History>>,
    /// Whether this thread is one of the thread loops', where the others run along to help with a shared Func.
    pub takes_part: Option<ValueId>,
    /// Stores that wait for their neighbours.
    pub pending: Vec<Granule>,
    extents: Vec<i64>,
    /// Less than the extent where a split's factor exceeds what it splits.
    steps: Vec<i64>,
    indices: Vec<Option<ValueId>>,
}

impl Frame<'_> {
    pub fn extent(&self, axis: AxisId) -> i64 {
        self.extents[axis.index()]
    }

    pub fn steps(&self, axis: AxisId) -> i64 {
        self.steps[axis.index()]
    }

    /// Whether `axis` is the outer part of a split that doesn't divide, and whose inner part is unrolled in order.
    pub fn has_unrolled_tail(&self, axis: AxisId) -> bool {
        self.nest.transforms.iter().any(|transform| match *transform {
            Transform::Split { whole, outer, inner, factor } if outer == axis => {
                let inner = &self.nest.axes[inner];
                inner.kind == LoopKind::Unrolled
                    && inner.dependence == Dependence::Carried
                    && self.extent(whole) % factor != 0
            }
            _ => false,
        })
    }

    pub fn bind(&mut self, axis: AxisId, index: ValueId) {
        self.indices[axis.index()] = Some(index);
    }

    pub fn unbind(&mut self, axis: AxisId) {
        self.indices[axis.index()] = None;
    }
}

/// The indices that every axis takes inside the loops entered so far, by handle.
pub struct Reach(Vec<Ends>);

impl<'a> Lowerer<'a> {
    pub fn frame(&mut self, func: FuncId, stage: usize, runs: Vec<Run>, storage: Rc<Storage>) -> Lowered<Frame<'a>> {
        let schedule = &self.placed.schedule;
        let nest = &schedule.of(func).nests[stage];
        let extents = nest.extents(|domain| match domain {
            Domain::Dimension(dimension) => runs[dimension].count,
            Domain::For(index) => schedule.range(&schedule.func(func).stages[stage].loops[index]).1,
        });
        if let Some((axis, _)) = nest.axes.iter_enumerated().find(|(axis, _)| extents[axis.index()] > i32::MAX.into()) {
            let span = nest.written_at.unwrap_or(schedule.func(func).stages[stage].span);
            let (name, stage) = (&nest.axes[axis].name, schedule.stage_name(func, stage));
            return Err(Diagnostic::limit(
                span,
                format!("loop `{name}` of `{stage}` has more steps than an `i32` holds"),
            )
            .into());
        }
        let mut steps = extents.clone();
        for &transform in &nest.transforms {
            if let Transform::Split { whole, outer, inner, factor } = transform {
                steps[outer.index()] = (steps[whole.index()] - 1) / factor + 1;
                steps[inner.index()] = steps[whole.index()].min(factor);
            }
        }
        self.metadata.loop_extents.insert((func, stage), extents.clone());
        let indices = vec![None; extents.len()];
        Ok(Frame {
            func,
            stage,
            nest,
            storage,
            runs,
            history: None,
            takes_part: None,
            pending: Vec::new(),
            extents,
            steps,
            indices,
        })
    }

    /// Unless `clipped`, a tail's overhang is left in, which keeps the ends simple sums.
    pub fn reach(&mut self, frame: &Frame, clipped: bool) -> Reach {
        let build = &mut self.build;
        let mut ends = vec![Ends::point(build.int(0)); frame.extents.len()];
        for &axis in &frame.nest.loops {
            let whole = Interval::from_extent(0, frame.extent(axis));
            ends[axis.index()] = frame.indices[axis.index()].map_or_else(|| Ends::fixed(build, whole), Ends::point);
        }
        for &transform in frame.nest.transforms.iter().rev() {
            match transform {
                Transform::Split { whole, outer, inner, factor } => {
                    let starts = ends[outer.index()].map(|end| build.with(Binary::Mul, end, factor));
                    let mut joined = starts.zip(build, Binary::Add, ends[inner.index()]);
                    if clipped || (joined.lo != joined.hi && build.bits(joined.hi).is_some()) {
                        joined.hi = build.with(Binary::Min, joined.hi, frame.extent(whole) - 1);
                    }
                    ends[whole.index()] = joined;
                }
                Transform::Fuse { inner, outer, fused } => {
                    let (fused, period) = (ends[fused.index()], frame.extent(inner));
                    ends[inner.index()] = fused.remainders(build, period);
                    ends[outer.index()] = fused.map(|end| build.divide_by(end, period));
                }
            }
        }
        Reach(ends)
    }

    /// The values of the stage's free variables and `for` names. With `clipped`, they keep to the runs' limits.
    pub fn variables(&mut self, frame: &Frame, reach: &Reach, clipped: bool) -> Vec<(VarId, Ends)> {
        let func = &self.pipeline.funcs[frame.func];
        let build = &mut self.build;
        let variable = |&(domain, axis): &(Domain, AxisId)| {
            let index = reach.0[axis.index()];
            match domain {
                Domain::Dimension(dimension) => {
                    let run = &frame.runs[dimension];
                    let mut ends = index.map(|end| build.binary(Binary::Add, run.origin, end));
                    for limit in run.limits.iter().filter(|_| clipped) {
                        ends = ends.intersection(build, *limit);
                    }
                    (func.vars[dimension], ends)
                }
                Domain::For(place) => {
                    let each = &func.stages[frame.stage].loops[place];
                    let LoopValues { first, step, .. } = self.placed.schedule.sequence(each);
                    let ascending = if step < 0 { index.reversed() } else { index };
                    let ends = ascending
                        .map(|end| build.materialise(build.form(end).scaled(step.into()).offset(first.into())));
                    (each.var, ends)
                }
            }
        };
        frame.nest.domains.iter().map(variable).collect()
    }

    /// Conditions that all hold if any point within `reach` is to be computed. For one point they are exact.
    pub fn guards(&mut self, frame: &Frame, reach: &Reach) -> Vec<(Reason, ValueId)> {
        let (nest, build) = (frame.nest, &mut self.build);
        let mut guards = Vec::from_iter(frame.takes_part.map(|takes_part| (Reason::Surplus, takes_part)));
        for &transform in &nest.transforms {
            let Transform::Split { whole, .. } = transform else { continue };
            // An outer part that runs over makes its own whole run over.
            let is_outer = |other: &Transform| matches!(*other, Transform::Split { outer, .. } if outer == whole);
            if nest.domains.iter().all(|domain| domain.1 != whole) && !nest.transforms.iter().any(is_outer) {
                guards.push((Reason::Surplus, build.with(Binary::Lt, reach.0[whole.index()].lo, frame.extent(whole))));
            }
        }
        for &(domain, axis) in &nest.domains {
            let index = reach.0[axis.index()];
            let fits = build.with(Binary::Lt, index.lo, frame.extent(axis));
            let Domain::Dimension(dimension) = domain else {
                guards.push((Reason::Surplus, fits));
                continue;
            };
            let run = &frame.runs[dimension];
            let ends = index.map(|end| build.binary(Binary::Add, run.origin, end));
            guards.push((Reason::Overhang(dimension), fits));
            for limit in &run.limits {
                guards.push((Reason::Before(dimension), build.binary(Binary::Le, limit.lo, ends.hi)));
                guards.push((Reason::After(dimension), build.binary(Binary::Le, ends.lo, limit.hi)));
            }
        }
        guards.retain(|guard| !build.is(guard.1, true));
        guards
    }
}
