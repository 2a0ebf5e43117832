//! Traces reductions and updates, and sorts them into those that tensor cores can take and those that stay serial.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, ForLoop, ReductionId, ReductionKind, VarId};

use super::{Key, Scope, Terms, Traced, Tracer};
use crate::contraction::{Axes, Axis, Binding, Fold, FoldId, FoldSource, Frame, Level, Step};
use crate::schedule::dependence::accumulations;

/// A fold as it is written.
struct Written {
    source: FoldSource,
    /// An expression that stands for it.
    expr: ExprId,
    arguments: SmallVec<[VarId; 4]>,
    loops: Vec<ForLoop>,
    filters: Vec<ExprId>,
    /// What a step evaluates.
    values: Vec<ExprId>,
    /// If it combines one float with one operator: that, and whether the value is subtracted.
    op: Option<(BinaryOp, bool)>,
}

impl Written {
    /// Makes one sum of a sum of sums.
    fn flattened(mut self, exprs: &Exprs) -> Self {
        while let (Some((BinaryOp::Add, _)), &[value]) = (self.op, &self.values[..])
            && let ExprKind::Reduce { reduction, .. } = exprs[value].kind
            && let inner = &exprs.reductions[reduction]
            && inner.kind == ReductionKind::Sum
            && inner.values.len() == 1
        {
            self.loops.splice(..0, inner.loops.iter().copied());
            self.filters.extend(inner.filter);
            self.values.clone_from(&inner.values);
        }
        self
    }
}

impl Tracer<'_> {
    pub(super) fn reduction(&mut self, scope: &Scope, expr: ExprId, id: ReductionId) -> Traced {
        let exprs = &self.schedule.pipeline.exprs;
        let reduction = &exprs.reductions[id];
        let is_one_float = reduction.values.len() == 1 && exprs[expr].ty.computes_in_f32();
        let written = Written {
            source: FoldSource::Reduction(id),
            expr,
            arguments: exprs[expr].free_vars.clone(),
            loops: reduction.loops.clone(),
            filters: reduction.filter.into_iter().collect(),
            values: reduction.values.clone(),
            op: reduction.kind.fold().filter(|_| is_one_float).map(|op| (op, false)),
        };
        let result = self.fold(scope, &written.flattened(exprs))?;
        Ok(if is_one_float { result } else { self.operation(scope, expr, Terms::from_slice(&[result])) })
    }

    /// A term for all that an update adds to its Func's value at one point.
    pub(super) fn update(&mut self, scope: &mut Scope, stage: usize) -> Traced {
        let (pipeline, func) = (&self.schedule.pipeline, scope.func);
        let (definition, update) = (&pipeline.funcs[func], &pipeline.funcs[func].stages[stage]);
        let mut written = Written {
            source: FoldSource::Update(func, stage),
            expr: update.values[0],
            arguments: definition.vars.as_slice().into(),
            loops: update.loops.clone(),
            filters: update.condition.into_iter().collect(),
            values: update.values.iter().chain(&update.args).copied().collect(),
            op: None,
        };
        let is_pointwise = (0..definition.vars.len()).all(|dimension| self.schedule.is_always_free(func, dimension));
        if let Some([only]) = accumulations(pipeline, func, stage).as_deref()
            && let [(value, is_subtracted)] = only.terms[..]
            && is_pointwise
            && definition.types[0].computes_in_f32()
        {
            (written.values, written.op) = (vec![value], Some((only.op, is_subtracted)));
        }
        self.fold(scope, &written.flattened(&pipeline.exprs))
    }

    fn fold(&mut self, scope: &Scope, written: &Written) -> Traced {
        let arguments: Terms = written.arguments.iter().map(|&var| scope.var(var)).collect();
        let key = Key::Fold(written.source, arguments.clone());
        if let Some(&term) = self.numbering.get(&key) {
            return Ok(term);
        }
        let around = arguments.iter().fold(Axes::default(), |all, &it| all | self.trace.terms[it].axes);
        let result = self.leaf(key, written.expr, scope.frame, around);
        let steps = self.schedule.steps(&written.loops);
        let level = if around.meets(Axes::loops(Level::Outer)) { Level::Inner } else { Level::Outer };
        if around.meets(Axes::loops(Level::Inner)) || written.loops.len() > Axes::CAPACITY {
            self.trace.serial_folds.push((scope.func, steps));
            return Ok(result);
        }

        let inside = &mut self.enter_loops(scope, written, level);
        let (values, filter) = (self.all(inside, &written.values)?, self.all(inside, &written.filters)?);
        let fold = written.op.filter(|_| !written.loops.is_empty() && (1..=1 << 30).contains(&steps));
        let fold = fold.and_then(|(op, is_negated)| {
            let mut fold = Fold {
                source: written.source,
                owner: scope.func,
                arguments: written.arguments.clone(),
                frame: scope.frame,
                level,
                loops: written.loops.iter().map(|each| self.schedule.sequence(each)).collect(),
                op,
                filters: filter.iter().flat_map(|&filter| self.trace.conjuncts(filter)).collect(),
                step: Step::Value(values[0]),
                scales: Vec::new(),
                is_negated,
            };
            let is_nested = |&inner: &FoldId| self.trace.folds[inner].level > level;
            let reads_nested = self.trace.folds_of(fold.terms()).iter().any(is_nested);
            (self.trace.factorize(&mut fold, values[0]) || reads_nested).then_some(fold)
        });

        let read = || values.iter().chain(&filter).copied();
        let mut folds = self.trace.folds_of(fold.iter().flat_map(|fold| &fold.scales).map(|scale| scale.1));
        match fold {
            Some(fold) => folds.push(self.trace.folds.push(fold)),
            None => {
                folds = self.trace.folds_of(read());
                self.trace.serial_folds.push((scope.func, steps));
            }
        }
        let axes = read().fold(Axes::default(), |all, it| all | self.trace.terms[it].axes);
        let term = &mut self.trace.terms[result];
        (term.axes, term.folds) = (axes.without(Axes::loops(level)), folds.into());
        Ok(result)
    }

    fn enter_loops(&mut self, outer: &Scope, written: &Written, level: Level) -> Scope {
        let axis = |index| Axis::Loop(level, index);
        let bindings = written.loops.iter().enumerate().map(|(index, each)| (each.var, Binding::Axis(axis(index))));
        let frame = self.trace.frames.push(Frame { parent: Some(outer.frame), bindings: bindings.collect() });
        let mut scope = Scope { frame, func: outer.func, vars: outer.vars.clone(), known: FxHashMap::default() };
        for (index, each) in written.loops.iter().enumerate() {
            let values = self.schedule.sequence(each);
            let key = Key::Loop(axis(index), values.first, values.step, values.count);
            scope.vars.push((each.var, self.leaf(key, each.start, frame, Axes::of(axis(index)))));
        }
        scope
    }
}
