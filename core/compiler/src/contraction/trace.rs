//! Inlines a Func symbolically, with value numbering, and sorts the folds that it meets.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, ReductionKind, Type, UnaryOp, VarId};

use super::{
    Axes, Axis, Binding, Fold, FoldId, FoldSource, Frame, FrameId, Inlined, Level, Load, Obstacle, Step, Term, TermId,
    Trace, Transposition,
};
use crate::schedule::Schedule;
use crate::schedule::dependence::accumulations;

const MAX_TERMS: usize = 4096;
const MAX_DEPTH: u32 = 200;

type Terms = SmallVec<[TermId; 4]>;
type Traced<T = TermId> = Result<T, Obstacle>;

/// What makes two terms one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Dimension(usize),
    /// With its first value, its step and its count, so that like loops of different folds are one.
    Loop(Axis, i32, i32, u64),
    /// The operands of the kind are blank.
    Operation(ExprKind, Type, Terms),
    Call(FuncId, usize, Terms),
    Fold(FoldSource, Terms),
}

/// A frame that is being traced.
struct Scope {
    frame: FrameId,
    func: FuncId,
    vars: SmallVec<[(VarId, TermId); 6]>,
    known: FxHashMap<ExprId, TermId>,
}

impl Scope {
    fn var(&self, var: VarId) -> TermId {
        self.vars.iter().rfind(|binding| binding.0 == var).expect("a variable is bound before it is read").1
    }
}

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

struct Tracer<'a> {
    schedule: &'a Schedule,
    is_inlined: &'a dyn Fn(FuncId) -> bool,
    transpositions: &'a [Transposition],
    trace: Trace,
    numbering: FxHashMap<Key, TermId>,
    depth: u32,
}

impl Trace {
    /// Traces `root`, each of whose points must be computable alone, into the Funcs that `is_inlined` accepts. It takes
    /// the `transpositions` as made.
    pub fn new(
        schedule: &Schedule,
        root: FuncId,
        is_inlined: &dyn Fn(FuncId) -> bool,
        transpositions: &[Transposition],
    ) -> Result<Self, Obstacle> {
        let definition = schedule.func(root);
        if definition.vars.len() > Axes::CAPACITY {
            return Err(Obstacle::TooLarge);
        }
        let mut tracer = Tracer {
            schedule,
            is_inlined,
            transpositions,
            trace: Trace::default(),
            numbering: FxHashMap::default(),
            depth: 0,
        };
        let bindings = definition.vars.iter().enumerate().map(|(at, &var)| (var, Binding::Axis(Axis::Dimension(at))));
        let frame = tracer.trace.frames.push(Frame { parent: None, bindings: bindings.collect() });
        let mut scope = Scope { frame, func: root, vars: SmallVec::new(), known: FxHashMap::default() };
        for (dimension, (&var, &expr)) in definition.vars.iter().zip(&definition.stages[0].args).enumerate() {
            let term = tracer.leaf(Key::Dimension(dimension), expr, frame, Axes::of(Axis::Dimension(dimension)));
            scope.vars.push((var, term));
        }
        tracer.trace.results = tracer.all(&mut scope, &definition.stages[0].values)?.to_vec();
        for stage in 1..definition.stages.len() {
            let added = tracer.update(&mut scope, stage)?;
            tracer.trace.results.push(added);
        }
        Ok(tracer.trace)
    }
}

impl<'a> Tracer<'a> {
    fn all(&mut self, scope: &mut Scope, exprs: &[ExprId]) -> Traced<Terms> {
        exprs.iter().map(|&expr| self.expr(scope, expr)).collect()
    }

    fn expr(&mut self, scope: &mut Scope, expr: ExprId) -> Traced {
        if let Some(&term) = scope.known.get(&expr) {
            return Ok(term);
        }
        if self.depth > MAX_DEPTH || self.trace.terms.len() > MAX_TERMS {
            return Err(Obstacle::TooLarge);
        }
        self.depth += 1;
        let term = self.node(scope, expr)?;
        self.depth -= 1;
        scope.known.insert(expr, term);
        Ok(term)
    }

    fn node(&mut self, scope: &mut Scope, expr: ExprId) -> Traced {
        let exprs = &self.schedule.pipeline.exprs;
        match exprs[expr].kind {
            ExprKind::Var(var) => Ok(scope.var(var)),
            ExprKind::Report { .. } => Err(Obstacle::Reports(scope.func)),
            ExprKind::Call { func, ref args, component } if func != scope.func && (self.is_inlined)(func) => {
                self.inline(scope, expr, func, args, component)
            }
            ExprKind::Reduce { reduction: id, .. } => {
                let reduction = &exprs.reductions[id];
                let is_one_float = reduction.values.len() == 1 && exprs[expr].ty.is_float();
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
            _ => {
                let operands = self.all(scope, &exprs.operands(expr))?;
                Ok(self.operation(scope, expr, operands))
            }
        }
    }

    /// A term with no operands and no folds.
    fn leaf(&mut self, key: Key, expr: ExprId, frame: FrameId, axes: Axes) -> TermId {
        let (node, is_axis) = (&self.schedule.pipeline.exprs[expr], !matches!(key, Key::Fold(..)));
        let (kind, ty) = (node.kind.clone(), node.ty);
        let (operands, contiguous, folds) = Default::default();
        let term = Term {
            expr,
            frame,
            kind,
            operands,
            ty,
            is_axis,
            load: None,
            axes,
            contiguous,
            folds,
            is_half: ty == Type::F16,
        };
        *self.numbering.entry(key).or_insert_with(|| self.trace.terms.push(term))
    }

    fn operation(&mut self, scope: &Scope, expr: ExprId, operands: Terms) -> TermId {
        let (node, terms) = (&self.schedule.pipeline.exprs[expr], &self.trace.terms);
        let key = Key::Operation(node.kind.map_operands(|_| ExprId::from_index(0)), node.ty, operands.clone());
        if let Some(&term) = self.numbering.get(&key) {
            return term;
        }
        let union = |of: fn(&Term) -> Axes| operands.iter().fold(Axes::default(), |all, &it| all | of(&terms[it]));
        let are_halves = |from: usize| operands[from..].iter().all(|&operand| terms[operand].is_half);
        let is_half = match node.kind {
            _ if node.ty != Type::F32 => node.ty == Type::F16,
            ExprKind::Const(value) => value.cast(Type::F16).cast(Type::F32) == value,
            ExprKind::Cast(_) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, _) => are_halves(0),
            ExprKind::Binary(BinaryOp::Min | BinaryOp::Max, ..) => are_halves(0),
            ExprKind::Select { .. } | ExprKind::Mux { .. } => are_halves(1),
            _ => false,
        };
        let load = match node.kind {
            ExprKind::Call { func, .. } if func != scope.func && !(self.is_inlined)(func) => {
                let planned = self.transpositions.iter().find(|it| (it.func, it.reader) == (func, scope.func));
                let leading = planned.map(|it| &it.leading).or(self.schedule.of(func).storage_order.first());
                Some(Load { func, reader: scope.func, along_row: leading.map(|&dimension| operands[dimension]) })
            }
            _ => None,
        };
        let contiguous = match load {
            Some(load) => load.along_row.map_or(Axes::default(), |index| terms[index].axes),
            None => union(|term| term.contiguous),
        };
        let (axes, folds) = (union(|term| term.axes), self.trace.folds_of(operands.iter().copied()).into());
        let (frame, kind, ty) = (scope.frame, node.kind.clone(), node.ty);
        let term = Term { expr, frame, kind, operands, ty, is_axis: false, load, axes, contiguous, folds, is_half };
        *self.numbering.entry(key).or_insert(self.trace.terms.push(term))
    }

    fn inline(&mut self, caller: &mut Scope, call: ExprId, func: FuncId, args: &[ExprId], component: usize) -> Traced {
        let (definition, arguments) = (self.schedule.func(func), self.all(caller, args)?);
        let key = Key::Call(func, component, arguments.clone());
        if let Some(&term) = self.numbering.get(&key) {
            return Ok(term);
        }
        let bindings = definition.vars.iter().zip(args).map(|(&var, &arg)| (var, Binding::Argument(arg))).collect();
        let frame = self.trace.frames.push(Frame { parent: Some(caller.frame), bindings });
        let vars = definition.vars.iter().copied().zip(arguments.iter().copied()).collect();
        let scope = &mut Scope { frame, func, vars, known: FxHashMap::default() };
        let mut result = self.expr(scope, definition.stages[0].values[component])?;
        if definition.has_updates() {
            let mut parts = arguments;
            parts.push(result);
            for stage in 1..definition.stages.len() {
                parts.push(self.update(scope, stage)?);
            }
            result = self.operation(caller, call, parts);
        }
        let reads_folds = !self.trace.terms[result].folds.is_empty();
        match self.trace.inlined.iter_mut().find(|inlined| inlined.func == func) {
            Some(inlined) => inlined.reads_folds |= reads_folds,
            None => self.trace.inlined.push(Inlined { func, reads_folds }),
        }
        self.numbering.insert(key, result);
        Ok(result)
    }

    /// A term for all that an update adds to its Func's value at one point.
    fn update(&mut self, scope: &mut Scope, stage: usize) -> Traced {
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
            && definition.types[0].is_float()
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
