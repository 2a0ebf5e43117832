//! Evaluates terms at one point of the tile, with the results of the folds that they read.
//!
//! The ordinary walk does the evaluating. Where it meets a fold, it looks for the result here by the fold's arguments,
//! and would compute it in the thread if it were missing.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::{BinaryOp, ExprId, FuncId, ReductionId, Type, VarId};
use tintype_plan::{Binary, Unary, ValueId};

use super::{Lowerer, Tile};
use crate::contraction::{Axis, Binding, FoldId, FoldSource, FrameId, Level, Sweep, TermId};
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Values;
use crate::lower::state::Env;
use crate::lower::storage::Storage;

/// What is known at the point being evaluated.
#[derive(Default)]
pub struct FoldResults {
    /// With the operator that joins each to an update's old value.
    results: FxHashMap<(FoldSource, Values), (BinaryOp, ValueId)>,
    /// A condition, and the outcome that it is taken to have.
    pub(super) assumed: Option<(ValueId, bool)>,
}

impl FoldResults {
    pub fn outcome(&self, condition: ValueId) -> Option<bool> {
        self.assumed.filter(|assumed| assumed.0 == condition).map(|assumed| assumed.1)
    }
}

/// The value of each axis.
pub struct Point {
    dimensions: Values,
    /// By level, and then by index.
    loops: [Values; 2],
    vars: FxHashMap<(FrameId, VarId), ValueId>,
}

impl Lowerer<'_> {
    /// Binds the tile's loops.
    pub(super) fn point(&mut self, tile: &mut Tile, place: [ValueId; 2]) -> Point {
        tile.setup.loops.into_iter().zip(place).for_each(|(axis, index)| tile.cursor.bind(axis, index));
        let axes = tile.cursor.axis_intervals(&mut self.build, false);
        let dimensions = tile.cursor.variables(&mut self.build, &axes, false).iter().map(|it| it.1.lo).collect();
        Point { dimensions, loops: Default::default(), vars: FxHashMap::default() }
    }

    /// Binds a sweep's loops at one of its steps, and gives the condition that there is such a step.
    pub(super) fn enter_step(&mut self, point: &mut Point, sweep: &Sweep, mut step: ValueId) -> ValueId {
        let (mut values, mut exists) = (Values::from_elem(step, sweep.loops.len()), self.build.boolean(true));
        for (position, &(index, steps)) in sweep.order.iter().enumerate() {
            let own = if position + 1 == sweep.order.len() { step } else { self.build.remainder_by(step, steps) };
            step = self.build.divide_by(step, steps);
            let (first, stride, count) = sweep.loops[index];
            values[index] = self.build.scale_and_offset(own, stride, first);
            let is_within = self.build.binary_imm(Binary::Lt, own, count);
            exists = self.build.and(exists, is_within);
        }
        point.loops[usize::from(sweep.level == Level::Inner)] = values;
        exists
    }

    pub(super) fn eval_term(&mut self, tile: &Tile, point: &mut Point, term: TermId) -> Lowered<ValueId> {
        let term = &tile.setup.trace.terms[term];
        self.eval_in_frame(tile, point, term.frame, term.expr)
    }

    /// `exists`, and all the `filters`.
    pub(super) fn passes(
        &mut self,
        tile: &Tile,
        point: &mut Point,
        exists: ValueId,
        filters: &[TermId],
    ) -> Lowered<ValueId> {
        let filters = filters.iter().map(|&filter| self.eval_term(tile, point, filter)).collect::<Lowered<Values>>()?;
        Ok(self.build.all([exists].into_iter().chain(filters)))
    }

    fn eval_in_frame(&mut self, tile: &Tile, point: &mut Point, frame: FrameId, expr: ExprId) -> Lowered<ValueId> {
        let free = self.cx.pipeline.exprs[expr].free_vars.iter();
        let vars = free.map(|&var| Ok((var, self.var(tile, point, frame, var)?)));
        let mut env = Env::new(vars.collect::<Lowered<SmallVec<[_; 6]>>>()?);
        self.eval(&mut env, expr)
    }

    fn var(&mut self, tile: &Tile, point: &mut Point, id: FrameId, var: VarId) -> Lowered<ValueId> {
        let frame = &tile.setup.trace.frames[id];
        let parent = || frame.parent.expect("the outermost frame binds only dimensions");
        Ok(match frame.bindings.iter().find(|binding| binding.0 == var).map(|binding| binding.1) {
            None => self.var(tile, point, parent(), var)?,
            Some(Binding::Axis(Axis::Dimension(dimension))) => point.dimensions[dimension],
            // An expression may name a loop that its value doesn't depend on, and that isn't bound.
            Some(Binding::Axis(Axis::Loop(level, index))) => {
                point.loops[usize::from(level == Level::Inner)].get(index).copied().unwrap_or(self.build.int(0))
            }
            Some(Binding::Argument(_)) if let Some(&value) = point.vars.get(&(id, var)) => value,
            Some(Binding::Argument(argument)) => {
                let value = self.eval_in_frame(tile, point, parent(), argument)?;
                *point.vars.entry((id, var)).or_insert(value)
            }
        })
    }

    /// Makes `totals` the results of their folds at this point, in place of any others. They must be in order.
    pub(super) fn supply(&mut self, tile: &Tile, point: &mut Point, totals: &[(FoldId, ValueId)]) -> Lowered {
        self.fold_results().results.clear();
        for &(fold, mut total) in totals {
            let fold = &tile.setup.trace.folds[fold];
            for &(op, scale) in &fold.scales {
                let scale = self.eval_term(tile, point, scale)?;
                total = self.build.apply_binary(op, total, scale, Type::F32);
            }
            if fold.is_negated {
                total = self.build.unary(Unary::Neg, total);
            }
            self.record_values(fold.owner, &[]);
            let arguments = fold.arguments.iter().map(|&var| self.var(tile, point, fold.frame, var));
            let key = (fold.source, arguments.collect::<Lowered<Values>>()?);
            self.fold_results().results.insert(key, (fold.op, total));
        }
        Ok(())
    }

    pub(super) fn fold_results(&mut self) -> &mut FoldResults {
        self.folds.get_or_insert_default()
    }

    /// The result of a reduction, if it is known. `expr` is an expression of it.
    pub(in crate::lower::walk) fn known_reduction(&self, env: &Env, id: ReductionId, expr: ExprId) -> Option<ValueId> {
        let results = &self.folds.as_ref()?.results;
        let arguments = self.cx.pipeline.exprs[expr].free_vars.iter().map(|&var| env.var(var)).collect();
        results.get(&(FoldSource::Reduction(id), arguments)).map(|result| result.1)
    }

    /// Applies an update to a point in private memory, if its result is known.
    pub(in crate::lower::walk) fn apply_known_update(
        &mut self,
        (func, stage): (FuncId, usize),
        storage: &Storage,
    ) -> Lowered<bool> {
        let point = || storage.ranges.iter().map(|range| range.origin).collect::<Values>();
        let known =
            self.folds.as_ref().and_then(|folds| folds.results.get(&(FoldSource::Update(func, stage), point())));
        let Some(&(op, total)) = known else { return Ok(false) };
        let old = self.load(func, storage, &point())[0];
        let mut values = vec![self.build.float(0.0); storage.components.len()];
        values[0] = self.build.apply_binary(op, old, total, Type::F32);
        self.access().store(storage, &point(), &values).map(|()| true)
    }
}
