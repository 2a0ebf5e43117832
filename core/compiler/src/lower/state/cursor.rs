//! The walk's position in one stage's loop nest: which loops it has entered, and the points and guards that follow.
//!
//! Every loop counts from 0 to a constant. Undoing the schedule's splits and fusions turns the indices bound so far
//! into an interval for each variable, which is a single point once all loops are entered. The one tail strategy is
//! to guard, as Halide's `GuardWithIf` does.

use std::rc::Rc;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::LoopValues;
use tintype_ir::interval::Interval;
use tintype_ir::{FuncId, LoopKind, Stage, VarId};
use tintype_plan::{Binary, ValueId};

use super::interval::{DimensionRange, SymbolicInterval};
use super::sliding_window::Window;
use crate::lower::builder::Builder;
use crate::lower::memory::{PendingAtomics, PendingStores};
use crate::lower::storage::Storage;
use crate::schedule::nest::{AxisId, Dependence, Domain, LoopNest, Transform};
use crate::schedule::wavefront::{Skew, Wavefront};
use crate::schedule::{Schedule, SiteKey};

/// What a guard leaves out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GuardKind {
    /// An iteration that the stage doesn't have, or that repeats another.
    Excess,
    /// Coordinates below what is needed of this dimension.
    Below(usize),
    /// Coordinates above what is needed of this dimension.
    Above(usize),
    /// The tail of a split of this dimension, which lies outside its storage.
    Tail(usize),
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub kind: GuardKind,
    pub passes: ValueId,
}

impl Guard {
    /// The conjunction of the guards whose kinds `selects` accepts.
    pub fn all(build: &mut Builder, guards: &[Guard], selects: impl Fn(GuardKind) -> bool) -> ValueId {
        build.all(guards.iter().filter(|guard| selects(guard.kind)).map(|guard| guard.passes))
    }
}

/// By axis: the indices that it takes inside the loops entered so far.
pub struct AxisIntervals(Vec<SymbolicInterval>);

pub struct Cursor<'a> {
    pub func: FuncId,
    pub stage: usize,
    pub definition: &'a Stage,
    pub nest: &'a LoopNest,
    /// What the stage writes to.
    pub storage: Rc<Storage>,
    /// Set if the Func slides.
    pub window: Option<Window>,
    pub stores: PendingStores,
    /// Set while the stage runs atomically.
    pub atomics: Option<PendingAtomics>,
    schedule: &'a Schedule,
    /// By dimension.
    ranges: Vec<DimensionRange>,
    /// The condition that this thread is within the thread loops, if the others come along for a shared Func.
    in_thread_loops: Option<ValueId>,
    /// By axis, as are the next two.
    extents: Vec<i64>,
    trip_counts: Vec<i64>,
    indices: Vec<Option<ValueId>>,
}

impl<'a> Cursor<'a> {
    /// Outside all the loops of a stage.
    pub fn new(
        schedule: &'a Schedule,
        (func, stage): (FuncId, usize),
        ranges: Vec<DimensionRange>,
        storage: Rc<Storage>,
        window: Option<Window>,
    ) -> Result<Self, Diagnostic> {
        let (nest, definition) = (&schedule.of(func).nests[stage], &schedule.func(func).stages[stage]);
        let extents = nest.extents(|domain| match domain {
            Domain::Dimension(dimension) => ranges[dimension].count,
            Domain::For(index) => schedule.range(&definition.loops[index]).1,
        });
        if let Some((axis, _)) = nest.axes.iter_enumerated().find(|(axis, _)| extents[axis.index()] > i32::MAX.into()) {
            let (name, stage) = (&nest.axes[axis].var, schedule.stage_name(func, stage));
            let message = format!("loop `{name}` of `{stage}` has more steps than an `i32` holds");
            return Err(Diagnostic::limit(nest.written_at.unwrap_or(definition.span), message));
        }
        let mut trip_counts = extents.clone();
        for &transform in &nest.transforms {
            if let Transform::Split { whole, outer, inner, factor } = transform {
                trip_counts[outer.index()] = (trip_counts[whole.index()] - 1) / factor + 1;
                trip_counts[inner.index()] = trip_counts[whole.index()].min(factor);
            }
        }
        Ok(Self {
            func,
            stage,
            definition,
            nest,
            stores: PendingStores::new(func, stage, storage.clone()),
            atomics: None,
            storage,
            window,
            schedule,
            ranges,
            in_thread_loops: None,
            indices: vec![None; extents.len()],
            extents,
            trip_counts,
        })
    }

    pub fn extents(&self) -> &[i64] {
        &self.extents
    }

    pub fn extent(&self, axis: AxisId) -> i64 {
        self.extents[axis.index()]
    }

    /// Less than the extent where a split's factor exceeds what it splits.
    pub fn trip_count(&self, axis: AxisId) -> i64 {
        self.trip_counts[axis.index()]
    }

    /// The start of a loop's body, or with no axis, the outside of all loops.
    pub fn site(&self, axis: Option<AxisId>) -> SiteKey {
        SiteKey { func: self.func, stage: self.stage, axis }
    }

    /// Whether `axis` is the outer loop of an inexact split whose inner loop is unrolled and carries a dependence.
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

    /// Whether the stage is an update in which no two threads write to one row: only serial loops move along rows.
    pub fn rows_are_exclusive(&self) -> bool {
        let (nest, update, pipeline) = (self.nest, self.definition, &self.schedule.pipeline);
        let is_serial = |&(domain, axis): &(Domain, AxisId), var: VarId| match domain {
            Domain::For(index) => update.loops[index].var == var && nest.axes[axis].dependence == Dependence::Carried,
            Domain::Dimension(dimension) => {
                let is_unsplit = nest.loops.contains(&axis) && !nest.axes[axis].kind.is_gpu();
                pipeline.funcs[self.func].vars[dimension] == var && is_unsplit
            }
        };
        let Some(row) =
            self.storage.padded_row.as_ref().filter(|_| self.stage > 0 && !nest.atomic && nest.wavefront.is_none())
        else {
            return false;
        };
        let mut vars = row.iter().flat_map(|&dimension| &pipeline.exprs[update.args[dimension]].free_vars);
        vars.all(|&var| nest.domains.iter().any(|domain| is_serial(domain, var)))
    }

    pub fn bind(&mut self, axis: AxisId, index: ValueId) {
        self.indices[axis.index()] = Some(index);
    }

    /// `None` outside the loop.
    pub fn index(&self, axis: AxisId) -> Option<ValueId> {
        self.indices[axis.index()]
    }

    pub fn unbind(&mut self, axis: AxisId) {
        self.indices[axis.index()] = None;
    }

    /// Names `index` after a loop, for the emitted code.
    pub fn name_index(&self, build: &mut Builder, axis: AxisId, index: ValueId) {
        build.name(index, &self.nest.axes[axis].var.as_str().into());
    }

    /// Defers the test that a thread is within the thread loops to the guards of each point.
    pub fn set_thread_guard(&mut self, in_thread_loops: Option<ValueId>) {
        self.in_thread_loops = in_thread_loops;
    }

    /// Unless `exact`, they include the tails of splits, which keeps their ends affine.
    pub fn axis_intervals(&self, build: &mut Builder, exact: bool) -> AxisIntervals {
        let mut intervals = vec![SymbolicInterval::point(build.int(0)); self.extents.len()];
        for &axis in &self.nest.loops {
            intervals[axis.index()] = match self.indices[axis.index()] {
                Some(index) => SymbolicInterval::point(index),
                None => SymbolicInterval::constant(build, Interval::from_extent(0, self.extent(axis))),
            };
        }
        for &transform in self.nest.transforms.iter().rev() {
            match transform {
                Transform::Split { whole, outer, inner, factor } => {
                    let starts = intervals[outer.index()].map(|end| build.binary_imm(Binary::Mul, end, factor));
                    let mut joined = starts.zip(build, Binary::Add, intervals[inner.index()]);
                    if exact || (joined.lo != joined.hi && build.is_const(joined.hi)) {
                        joined.hi = build.binary_imm(Binary::Min, joined.hi, self.extent(whole) - 1);
                    }
                    intervals[whole.index()] = joined;
                }
                Transform::Fuse { inner, outer, fused } => {
                    let (fused, inner_extent) = (intervals[fused.index()], self.extent(inner));
                    intervals[inner.index()] = fused.remainders(build, inner_extent);
                    intervals[outer.index()] = fused.map(|end| build.divide_by(end, inner_extent));
                }
            }
        }
        if let Some(Wavefront { wave, skew: Some(Skew { along, across, factor }), .. }) = self.nest.wavefront {
            let lag = intervals[across.index()].reversed().map(|end| build.binary_imm(Binary::Mul, end, factor));
            intervals[along.index()] = intervals[wave.index()].zip(build, Binary::Sub, lag);
        }
        AxisIntervals(intervals)
    }

    /// The intervals of the stage's free variables and `for` variables. With `exact`, only of the needed points.
    pub fn variables(&self, build: &mut Builder, axes: &AxisIntervals, exact: bool) -> Vec<(VarId, SymbolicInterval)> {
        let variable = |&(domain, axis): &(Domain, AxisId)| {
            let indices = axes.0[axis.index()];
            match domain {
                Domain::Dimension(dimension) => {
                    let range = &self.ranges[dimension];
                    let mut coordinates = indices.map(|end| build.binary(Binary::Add, range.origin, end));
                    for needed in range.guarded_by().filter(|_| exact) {
                        coordinates = coordinates.intersection(build, needed);
                    }
                    (self.schedule.func(self.func).vars[dimension], coordinates)
                }
                Domain::For(index) => {
                    let each = &self.definition.loops[index];
                    let LoopValues { first, step, .. } = self.schedule.sequence(each);
                    let ascending = if step < 0 { indices.reversed() } else { indices };
                    (each.var, ascending.map(|end| build.scale_and_offset(end, step.into(), first.into())))
                }
            }
        };
        self.nest.domains.iter().map(variable).collect()
    }

    /// Conditions that all hold if any point within `axes` is needed. For a single point they are exact.
    pub fn guards(&self, build: &mut Builder, axes: &AxisIntervals) -> Vec<Guard> {
        let (nest, mut guards) = (self.nest, Vec::new());
        let mut guard = |kind, passes| guards.push(Guard { kind, passes });
        if let Some(in_thread_loops) = self.in_thread_loops {
            guard(GuardKind::Excess, in_thread_loops);
        }
        for &transform in &nest.transforms {
            let Transform::Split { whole, .. } = transform else { continue };
            // When the outer loop of a split overruns, so does the loop that was split, whose guard covers both.
            let is_outer = |other: &Transform| matches!(*other, Transform::Split { outer, .. } if outer == whole);
            if nest.domains.iter().all(|domain| domain.1 != whole) && !nest.transforms.iter().any(is_outer) {
                guard(GuardKind::Excess, build.binary_imm(Binary::Lt, axes.0[whole.index()].lo, self.extent(whole)));
            }
        }
        if let Some(Skew { along, .. }) = nest.wavefront.as_ref().and_then(|wavefront| wavefront.skew) {
            let first = build.int(0);
            guard(GuardKind::Excess, build.binary(Binary::Le, first, axes.0[along.index()].hi));
        }
        for &(domain, axis) in &nest.domains {
            let indices = axes.0[axis.index()];
            let in_extent = build.binary_imm(Binary::Lt, indices.lo, self.extent(axis));
            let Domain::Dimension(dimension) = domain else {
                guard(GuardKind::Excess, in_extent);
                continue;
            };
            let range = &self.ranges[dimension];
            let coordinates = indices.map(|end| build.binary(Binary::Add, range.origin, end));
            guard(GuardKind::Tail(dimension), in_extent);
            for needed in range.guarded_by() {
                guard(GuardKind::Below(dimension), build.binary(Binary::Le, needed.lo, coordinates.hi));
                guard(GuardKind::Above(dimension), build.binary(Binary::Le, coordinates.lo, needed.hi));
            }
        }
        guards.retain(|guard| !build.is_always(guard.passes, true));
        guards
    }

    /// The guards of all the points inside the loops entered so far.
    pub fn current_guards(&self, build: &mut Builder) -> Vec<Guard> {
        let axes = self.axis_intervals(build, false);
        self.guards(build, &axes)
    }

    /// The condition that any point inside the loops entered so far passes the guards that `selects` accepts.
    pub fn any_point(&self, build: &mut Builder, selects: impl Fn(GuardKind) -> bool) -> ValueId {
        let guards = self.current_guards(build);
        Guard::all(build, &guards, selects)
    }
}
