//! Inlines a Func symbolically, with value numbering.

mod folds;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, Type, UnaryOp, VarId};

use super::{
    Axes, Axis, Binding, FoldSource, Frame, FrameId, Inlined, Load, Obstacle, Term, TermId, Trace, Transposition,
};
use crate::schedule::Schedule;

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
            ExprKind::Report { .. } | ExprKind::Loop { .. } => Err(Obstacle::Reports(scope.func)),
            ExprKind::Call { func, ref args, component } if func != scope.func && (self.is_inlined)(func) => {
                self.inline(scope, expr, func, args, component)
            }
            ExprKind::Reduce { reduction, .. } => self.reduction(scope, expr, reduction),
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
}
