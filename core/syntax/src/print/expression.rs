//! Converts typed expressions to terms that type-check back to the same IR.

use rustc_hash::FxHashMap;
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, ForLoop, FuncId, LoopId, MessagePart, Pipeline, ReductionId, ReductionKind, ReportKind,
    Type, UnaryOp, VarId,
};

use crate::builtins::reduction_name;
use crate::unparse::{Domain, Operator, Term, TermKind, Variable};

/// Memoises one term for each expression, to preserve sharing.
pub struct TermBuilder<'a> {
    pub pipeline: &'a Pipeline,
    func_names: &'a [String],
    local_names: &'a FxHashMap<VarId, String>,
    /// Aliases for the inputs, params and sizes that a variable shadows.
    aliases: FxHashMap<&'a str, String>,
    terms: FxHashMap<ExprId, Term>,
    variables: FxHashMap<VarId, Term>,
    /// The components of a tuple share one call.
    calls: FxHashMap<(FuncId, &'a [ExprId]), Term>,
    pub reductions: FxHashMap<ReductionId, Term>,
    /// By the first state that each gives.
    pub loops: FxHashMap<(LoopId, usize), Term>,
}

impl<'a> TermBuilder<'a> {
    pub fn new(
        pipeline: &'a Pipeline,
        func_names: &'a [String],
        local_names: &'a FxHashMap<VarId, String>,
        aliases: FxHashMap<&'a str, String>,
    ) -> Self {
        let (terms, variables, calls, reductions, loops) = Default::default();
        Self { pipeline, func_names, local_names, aliases, terms, variables, calls, reductions, loops }
    }

    /// Converts the expressions under `roots` in topological order, to avoid recursion.
    pub fn prepare(&mut self, roots: impl IntoIterator<Item = ExprId>) {
        for expr in self.pipeline.exprs.reachable(roots) {
            if !self.terms.contains_key(&expr) {
                let term = self.convert(expr);
                self.terms.insert(expr, term);
            }
        }
    }

    /// For a context that takes only `i32`s.
    pub fn integers(&mut self, exprs: &[ExprId]) -> Vec<Term> {
        self.prepare(exprs.iter().copied());
        exprs.iter().map(|&expr| self.untyped(expr)).collect()
    }

    /// For a context that gives a constant its type.
    pub fn untyped(&self, expr: ExprId) -> Term {
        self.terms[&expr].clone()
    }

    /// For a context in which a constant would get its default type. Casts it if that is the wrong one.
    pub fn default_typed(&self, expr: ExprId) -> Term {
        let is_default = matches!(self.pipeline.exprs[expr].ty, Type::I32 | Type::F32 | Type::Bool);
        if is_default { self.untyped(expr) } else { self.typed(expr) }
    }

    /// For a context in which an untyped constant would be folded without wrapping or rounding. Always casts it.
    fn typed(&self, expr: ExprId) -> Term {
        let (term, ty) = (self.untyped(expr), self.pipeline.exprs[expr].ty);
        if self.is_constant(expr) { builtin(ty.name(), vec![term]) } else { term }
    }

    fn is_constant(&self, expr: ExprId) -> bool {
        matches!(self.pipeline.exprs[expr].kind, ExprKind::Const(_))
    }

    fn name(&self, name: &str) -> String {
        self.aliases.get(name).map_or(name, String::as_str).to_owned()
    }

    pub fn variable(&self, var: VarId) -> Variable {
        Variable {
            name: self.local_names.get(&var).unwrap_or(&self.pipeline.vars[var].name).as_str().into(),
            serial: var.index(),
        }
    }

    fn convert(&mut self, expr: ExprId) -> Term {
        let pipeline = self.pipeline;
        let ty = pipeline.exprs[expr].ty;
        match pipeline.exprs[expr].kind {
            ExprKind::Const(value) => Term::constant(value),
            ExprKind::Size(size) => Term::atom(self.name(&pipeline.sizes[size].name)),
            ExprKind::Param(param) => Term::atom(self.name(&pipeline.params[param].name)),
            ExprKind::Var(var) | ExprKind::Local(var) => {
                let kind = TermKind::Variable(self.variable(var));
                self.variables.entry(var).or_insert_with(|| Term::new(kind, vec![])).clone()
            }
            ExprKind::Cast(operand) => builtin(ty.name(), vec![self.typed(operand)]),
            ExprKind::Unary(op, operand) => Term::new(unary_term_kind(op, ty), vec![self.typed(operand)]),
            ExprKind::Binary(op, left, right) => {
                let decides_type = self.is_constant(right) || matches!(op, BinaryOp::Shl | BinaryOp::Shr);
                let left = if decides_type { self.typed(left) } else { self.untyped(left) };
                Term::new(binary_term_kind(op, ty == Type::Bool), vec![left, self.untyped(right)])
            }
            ExprKind::Select { condition, then, otherwise } => self.choice("select", condition, &[then, otherwise]),
            ExprKind::Mux { index, ref arms } => self.choice("mux", index, arms),
            ExprKind::Call { func, ref args, component } => self.call(func, args, component),
            ExprKind::Reduce { reduction, component } => self.reduction(reduction, component),
            ExprKind::Loop { id, component } => self.loop_result(id, component),
            ExprKind::Element { array, index } => {
                Term::new(TermKind::Element, vec![self.untyped(array), self.untyped(index)])
            }
            // Its loop writes it as a statement.
            ExprKind::Store { array, .. } => self.untyped(array),
            ExprKind::Report { kind: ReportKind::Print, when, value, ref message } => self.print(when, value, message),
            ExprKind::Report { when, value, ref message, .. } => self.require(when, value, message),
        }
    }

    fn choice(&self, name: &'static str, chooser: ExprId, arms: &[ExprId]) -> Term {
        let has_type = arms.iter().any(|&arm| !self.is_constant(arm));
        let arms = arms.iter().map(|&arm| if has_type { self.untyped(arm) } else { self.default_typed(arm) });
        builtin(name, [self.untyped(chooser)].into_iter().chain(arms).collect())
    }

    fn call(&mut self, func: FuncId, args: &'a [ExprId], component: usize) -> Term {
        let call = TermKind::Call(self.name(&self.func_names[func.index()]));
        let call = Term::new(call, args.iter().map(|&arg| self.untyped(arg)).collect());
        if self.pipeline.funcs[func].types.len() == 1 {
            return call;
        }
        Term::new(TermKind::Component(component), vec![self.calls.entry((func, args)).or_insert(call).clone()])
    }

    pub fn domain(&mut self, loops: &[ForLoop], condition: Option<ExprId>) -> Domain {
        let loops = loops.iter().map(|each| {
            let range = Term::new(TermKind::Range { inclusive: false }, self.integers(&[each.start, each.end]));
            (self.variable(each.var), if each.reversed { builtin("rev", vec![range]) } else { range })
        });
        Domain { loops: loops.collect(), condition: condition.map(|condition| self.untyped(condition)) }
    }

    fn reduction(&mut self, id: ReductionId, component: usize) -> Term {
        let reduction = &self.pipeline.exprs.reductions[id];
        let (terms, rank) =
            reduction.values.split_at(if reduction.kind.is_selection() { 1 } else { reduction.values.len() });
        if !self.reductions.contains_key(&id) {
            let rank = rank.first().map(|&rank| self.typed(rank));
            let value = tuple(terms.iter().map(|&value| self.default_typed(value)).collect());
            let domain = self.domain(&reduction.loops, reduction.filter);
            self.reductions.insert(id, Term::reduction(reduction_name(reduction.kind), rank, value, domain));
        }
        let whole = self.reductions[&id].clone();
        let has_indices = matches!(reduction.kind, ReductionKind::ArgMin | ReductionKind::ArgMax);
        if has_indices || terms.len() > 1 { Term::new(TermKind::Component(component), vec![whole]) } else { whole }
    }

    fn message(&self, message: &[MessagePart]) -> Vec<Term> {
        let piece = |piece: &MessagePart| match piece {
            MessagePart::Text(text) => Term::string(text),
            MessagePart::Value(value) => self.default_typed(*value),
        };
        message.iter().map(piece).collect()
    }

    /// A printed line starts with the returned value, or with the tuple that it is a component of.
    fn print(&self, when: ExprId, value: ExprId, message: &[MessagePart]) -> Term {
        let exprs = &self.pipeline.exprs;
        let is_given =
            |piece: &MessagePart| matches!(*piece, MessagePart::Value(it) if exprs[it].class == exprs[value].class);
        let component = message.iter().position(is_given).unwrap_or(0);
        let mut args = self.message(message);
        let given = tuple(args.drain(..=component).collect());
        args.insert(0, given);
        let is_always = matches!(exprs[when].kind, ExprKind::Const(truth) if truth.bits != 0);
        let print = match is_always {
            true => builtin("print", args),
            false => builtin("print_when", [vec![self.untyped(when)], args].concat()),
        };
        if component == 0 { print } else { Term::new(TermKind::Component(component), vec![print]) }
    }

    fn require(&self, fails: ExprId, value: ExprId, message: &[MessagePart]) -> Term {
        let holds = match self.pipeline.exprs[fails].kind {
            ExprKind::Unary(UnaryOp::Not, holds) => self.typed(holds),
            _ => Term::new(TermKind::Prefix('!'), vec![self.untyped(fails)]),
        };
        builtin("require", [vec![holds, self.default_typed(value)], self.message(message)].concat())
    }
}

fn builtin(name: &'static str, args: Vec<Term>) -> Term {
    Term::new(TermKind::Builtin(name), args)
}

/// A tuple of the terms, or the term itself if there is only one.
pub fn tuple(components: Vec<Term>) -> Term {
    <[Term; 1]>::try_from(components).map_or_else(|components| Term::new(TermKind::Tuple, components), |[only]| only)
}

fn unary_term_kind(op: UnaryOp, ty: Type) -> TermKind {
    TermKind::Builtin(match op {
        UnaryOp::Neg => return TermKind::Prefix('-'),
        UnaryOp::Not => return TermKind::Prefix(if ty == Type::Bool { '!' } else { '~' }),
        UnaryOp::Abs => "abs",
        UnaryOp::Fract => "fract",
        UnaryOp::Bitcast if ty.is_float() => "from_bits",
        UnaryOp::Bitcast => "to_bits",
        UnaryOp::Count(count) => count.name(),
        UnaryOp::Math(function) => function.name(),
    })
}

pub fn binary_term_kind(op: BinaryOp, gives_bool: bool) -> TermKind {
    TermKind::Infix(match op {
        BinaryOp::Min => return TermKind::Builtin("min"),
        BinaryOp::Max => return TermKind::Builtin("max"),
        BinaryOp::Absd => return TermKind::Builtin("absd"),
        BinaryOp::Math(function) => return TermKind::Builtin(function.name()),
        BinaryOp::Add => Operator::Add,
        BinaryOp::Sub => Operator::Sub,
        BinaryOp::Mul => Operator::Mul,
        BinaryOp::Div => Operator::Div,
        BinaryOp::Rem => Operator::Rem,
        BinaryOp::Shl => Operator::Shl,
        BinaryOp::Shr => Operator::Shr,
        BinaryOp::And if gives_bool => Operator::LogicalAnd,
        BinaryOp::And => Operator::And,
        BinaryOp::Or if gives_bool => Operator::LogicalOr,
        BinaryOp::Or => Operator::Or,
        BinaryOp::Xor => Operator::Xor,
        BinaryOp::Eq => Operator::Eq,
        BinaryOp::Ne => Operator::Ne,
        BinaryOp::Lt => Operator::Lt,
        BinaryOp::Le => Operator::Le,
    })
}
