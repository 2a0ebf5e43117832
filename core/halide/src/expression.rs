//! The expressions of one stage. Common subexpressions and long operands get a temporary each.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::evaluate;
use tintype_ir::{
    BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, MessagePart, ReductionId, ReductionKind, ReportKind, Scalar,
    Source, Stage, Type, UnaryOp, VarId,
};

use super::ProgramPrinter;
use super::names::Kind;
use super::python::{Code, Precedence, select, subscript};
use crate::text::{list, quoted};

const MAX_REPEATED_CHARS: usize = 24;
const MAX_OPERAND_CHARS: usize = 80;

pub struct StagePrinter<'w, 'a> {
    pub printer: &'w mut ProgramPrinter<'a>,
    exprs: &'a Exprs,
    /// The name of the stage's Func, which its temporaries start with.
    owner: String,
    vars: FxHashMap<VarId, String>,
    /// The `hl.RDom` of each loop list, by its innermost variable.
    domains: FxHashMap<VarId, String>,
    arg_reductions: FxHashMap<ReductionId, String>,
    // These are keyed by the class of structurally equal expressions.
    uses: FxHashMap<ExprId, u32>,
    wrapping: FxHashSet<ExprId>,
    written: FxHashMap<ExprId, Code>,
    /// The filters of the reductions around the current expression.
    filters: Vec<Code>,
}

impl<'w, 'a> StagePrinter<'w, 'a> {
    pub fn new(printer: &'w mut ProgramPrinter<'a>, func: FuncId, stage: &Stage, wrapping: FxHashSet<ExprId>) -> Self {
        let (exprs, mut seen) = (&printer.pipeline.exprs, FxHashSet::default());
        let distinct = exprs.reachable(stage.roots()).into_iter().filter(|&expr| seen.insert(exprs[expr].class));
        let mut uses = FxHashMap::default();
        distinct
            .flat_map(|expr| exprs.operands(expr))
            .for_each(|used| *uses.entry(exprs[used].class).or_default() += 1);
        let vars = printer.pipeline.funcs[func].vars.iter().copied().zip(printer.vars[&func].iter().cloned()).collect();
        let (owner, (domains, arg_reductions, written, filters)) = (printer.funcs[&func].clone(), Default::default());
        Self { printer, exprs, owner, vars, domains, arg_reductions, uses, wrapping, written, filters }
    }

    /// Code whose value is a Halide expression, and never a Python number.
    pub fn typed(&mut self, expr: ExprId) -> Code {
        let class = self.exprs[expr].class;
        if let Some(code) = self.written.get(&class) {
            return code.clone();
        }
        let mut code = self.spell(expr);
        let uses = self.uses.get(&class).copied().unwrap_or(0);
        if uses > 0 && code.text.len() > if uses > 1 { MAX_REPEATED_CHARS } else { MAX_OPERAND_CHARS } {
            code = Code::atom(self.temporary("part", &code.text));
        }
        self.written.insert(class, code.clone());
        code
    }

    /// An argument of one of Halide's functions, which take a Python number as an `i32` or an `f32`.
    pub fn argument(&mut self, expr: ExprId) -> Code {
        let bare = self.bare(expr).filter(|_| matches!(self.exprs[expr].ty, Type::I32 | Type::F32));
        bare.unwrap_or_else(|| self.typed(expr))
    }

    /// Declares an `hl.RDom` and its variables. Halide's run forwards only.
    pub fn domain(&mut self, loops: &[ForLoop]) -> String {
        if let Some(name) = self.domains.get(&loops[0].var) {
            return name.clone();
        }
        let (pipeline, arguments) = (self.printer.pipeline, self.printer.arguments);
        let ranges: Vec<(i32, i64)> =
            loops.iter().map(|each| evaluate::loop_range(pipeline, arguments, each)).collect();
        let name = self.printer.names.fresh(&format!("{}_over", self.owner));
        self.printer.lines.push(format!("{name} = hl.RDom({ranges:?}, \"{name}\")"));
        let (mut vars, mut values) = (Vec::new(), Vec::new());
        for (index, (each, (start, steps))) in loops.iter().zip(ranges).enumerate() {
            let in_use: Vec<String> = self.vars.values().cloned().collect();
            let var = self.printer.names.variable(Kind::Loop, &pipeline.vars[each.var].name, &in_use);
            self.vars.insert(each.var, var.clone());
            vars.push(var);
            values.push(in_direction(each, (start, steps), format!("{name}[{index}]")));
        }
        self.printer.lines.push(format!("{} = {}", list(vars), list(values)));
        self.domains.insert(loops[0].var, name.clone());
        name
    }

    pub fn mentions(&self, expr: ExprId, loops: &[ForLoop]) -> bool {
        loops.iter().any(|each| self.exprs[expr].free_vars.contains(&each.var))
    }

    /// A condition that holds at every step, and mentions the loop.
    pub fn always(&mut self, each: &ForLoop) -> Code {
        Code::infix(Code::atom(&self.vars[&each.var]), (">=", Precedence::Comparison), self.argument(each.start))
    }

    fn temporary(&mut self, purpose: &str, value: &str) -> String {
        let name = self.printer.names.fresh(&format!("{}_{purpose}", self.owner));
        self.printer.lines.push(format!("{name} = {value}"));
        name
    }

    fn bare(&self, expr: ExprId) -> Option<Code> {
        if let ExprKind::Const(value) = self.exprs[expr].kind { Code::bare(value) } else { None }
    }

    fn function(&mut self, name: &str, args: &[ExprId]) -> Code {
        Code::call(name, args.iter().map(|&arg| self.argument(arg)))
    }

    fn spell(&mut self, expr: ExprId) -> Code {
        let node = &self.exprs[expr];
        let wraps = self.wrapping.contains(&node.class);
        match node.kind {
            ExprKind::Const(value) => Code::typed(value),
            ExprKind::Size(size) => Code::atom(&self.printer.sizes[size.index()]),
            ExprKind::Param(param) => {
                let name = Code::atom(&self.printer.params[param.index()]);
                if node.ty == Type::F16 { name.cast(Type::F16) } else { name }
            }
            ExprKind::Var(var) => Code::atom(&self.vars[&var]),
            ExprKind::Local(_) | ExprKind::Loop { .. } | ExprKind::Element { .. } | ExprKind::Store { .. } => {
                unreachable!("a pipeline with a sequential loop is refused")
            }
            ExprKind::Cast(operand) => self.cast(operand, node.ty),
            ExprKind::Unary(UnaryOp::Neg, _) | ExprKind::Binary(..) if wraps => self.unsigned(expr).cast(Type::I32),
            ExprKind::Unary(op, operand) => self.unary(op, operand),
            ExprKind::Binary(op, left, right) => self.binary(op, left, right),
            ExprKind::Select { condition, then, otherwise } => {
                select(self.typed(condition), self.argument(then), self.argument(otherwise))
            }
            ExprKind::Mux { index, ref arms } => {
                let (index, arms) = (self.typed(index), list(arms.iter().map(|&arm| self.argument(arm))));
                Code::atom(format!("hl.mux({index}, [{arms}])"))
            }
            ExprKind::Call { func, ref args, component } => self.call(func, args, component),
            ExprKind::Reduce { reduction, component } => self.reduce(reduction, component, (node.ty, wraps)),
            ExprKind::Report { kind, when, value, ref message } => self.report(kind, when, value, message),
        }
    }

    fn cast(&mut self, operand: ExprId, ty: Type) -> Code {
        let (from, code) = (self.exprs[operand].ty, self.typed(operand));
        match ty {
            Type::Bool => Code::infix(code, ("!=", Precedence::Comparison), Code::atom("0")),
            _ if from.is_float() && ty.is_integer() => {
                Code::call(&format!("hl.{ty}_sat"), [if from == Type::F16 { code.cast(Type::F32) } else { code }])
            }
            _ => code.cast(ty),
        }
    }

    /// An `i32` as a `u32`, with any wrapping arithmetic at its top done in that type.
    fn unsigned(&mut self, expr: ExprId) -> Code {
        let operand = |stage_printer: &mut Self, operand: ExprId| {
            let class = stage_printer.exprs[operand].class;
            match stage_printer.exprs[operand].kind {
                ExprKind::Const(value) => Code::typed(value.cast(Type::U32)),
                ExprKind::Binary(..) if stage_printer.wrapping.contains(&class) && stage_printer.uses[&class] == 1 => {
                    let code = stage_printer.unsigned(operand);
                    if code.text.len() > MAX_OPERAND_CHARS {
                        Code::atom(stage_printer.temporary("part", &code.text))
                    } else {
                        code
                    }
                }
                _ => stage_printer.typed(operand).cast(Type::U32),
            }
        };
        match self.exprs[expr].kind {
            ExprKind::Unary(_, inner) => Code::prefix("-", operand(self, inner)),
            ExprKind::Binary(op, left, right) => {
                Code::infix(operand(self, left), operator(op).expect("only operators wrap"), operand(self, right))
            }
            _ => unreachable!("only operators wrap"),
        }
    }

    fn unary(&mut self, op: UnaryOp, operand: ExprId) -> Code {
        let (ty, code) = (self.exprs[operand].ty, self.typed(operand));
        match op {
            UnaryOp::Neg => Code::prefix("-", code),
            UnaryOp::Not if ty == Type::Bool => Code::call("hl.logical_not", [code]),
            UnaryOp::Not => Code::prefix("~", code),
            // Halide's is unsigned.
            UnaryOp::Abs if ty.is_integer() => Code::call("hl.abs", [code]).cast(ty),
            UnaryOp::Abs => in_f32("hl.abs", ty, [code]),
            UnaryOp::Fract => in_f32("hl.fract", ty, [code]),
            UnaryOp::Bitcast => {
                let class = if ty.is_float() { "UInt" } else { "Float" };
                Code::call("hl.reinterpret", [Code::atom(format!("hl.{class}({})", ty.bits())), code])
            }
            UnaryOp::Count(count) => Code::call(count.info().halide, [code]),
            UnaryOp::Math(function) => in_f32(function.info().halide, ty, [code]),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> Code {
        let ty = self.exprs[left].ty;
        if op == BinaryOp::Ne && ty.is_float() && self.exprs[left].class == self.exprs[right].class {
            return Code::call("hl.is_nan", [self.typed(left)]);
        }
        if let (BinaryOp::Max, ExprKind::Binary(BinaryOp::Min, value, high)) = (op, &self.exprs[left].kind) {
            return Code::call("hl.clamp", [self.typed(*value), self.argument(right), self.argument(*high)]);
        }
        if let (BinaryOp::Min, ExprKind::Binary(BinaryOp::Max, value, low)) = (op, &self.exprs[left].kind)
            && let (ExprKind::Const(least), ExprKind::Const(most)) = (&self.exprs[*low].kind, &self.exprs[right].kind)
            && least.to_f64() < most.to_f64()
        {
            return Code::call("hl.clamp", [self.typed(*value), self.argument(*low), self.argument(right)]);
        }
        if let Some(args) = self.lerp(op, left, right) {
            return Code::call("hl.lerp", args.map(|arg| self.typed(arg)));
        }
        let Some(operator) = operator(op) else {
            return match op {
                BinaryOp::Math(function) => {
                    in_f32(function.info().halide, ty, [self.typed(left), self.argument(right)])
                }
                BinaryOp::Min => self.function("hl.min", &[left, right]),
                BinaryOp::Max => self.function("hl.max", &[left, right]),
                BinaryOp::Absd => self.function("hl.absd", &[left, right]),
                _ => unreachable!("{op:?} is an operator"),
            };
        };
        let (first, second) = match (self.bare(left), self.bare(right)) {
            (_, Some(number))
                if operator.1 != Precedence::Shift || number.text.parse().is_ok_and(|count: u32| count < ty.bits()) =>
            {
                (self.typed(left), number)
            }
            // Halide would widen the result to the count's type.
            _ if operator.1 == Precedence::Shift => {
                (self.typed(left), Code::call(&format!("hl.u{}", ty.bits()), [self.typed(right)]))
            }
            (Some(number), _) => (number, self.typed(right)),
            _ => (self.typed(left), self.typed(right)),
        };
        Code::infix(first, operator, second)
    }

    /// The arguments of `a * (1 - t) + b * t`, which is also what Halide makes of a `lerp`.
    fn lerp(&self, op: BinaryOp, left: ExprId, right: ExprId) -> Option<[ExprId; 3]> {
        let split = |wanted: BinaryOp, expr: ExprId| match self.exprs[expr].kind {
            ExprKind::Binary(op, left, right) if op == wanted => Some((left, right)),
            _ => None,
        };
        let ((from, rest), (to, weight)) = (split(BinaryOp::Mul, left)?, split(BinaryOp::Mul, right)?);
        let (one, subtracted) = split(BinaryOp::Sub, rest)?;
        let is_one = self.exprs[one].kind == ExprKind::Const(Scalar::from_f64(Type::F32, 1.0));
        (op == BinaryOp::Add && is_one && subtracted == weight).then_some([from, to, weight])
    }

    fn call(&mut self, func: FuncId, args: &[ExprId], component: usize) -> Code {
        let callee = &self.printer.pipeline.funcs[func];
        // With Python numbers alone, a table would give one too.
        let is_lookup = matches!(callee.source, Source::Table(_)) && args.iter().all(|&arg| self.bare(arg).is_some());
        let args: Vec<Code> =
            args.iter().map(|&arg| if is_lookup { self.typed(arg) } else { self.argument(arg) }).collect();
        let call = subscript(&self.printer.funcs[&func], &args);
        if callee.types.len() > 1 { Code::atom(format!("{call}[{component}]")) } else { call }
    }

    fn reduce(&mut self, id: ReductionId, component: usize, (ty, wraps): (Type, bool)) -> Code {
        let (pipeline, arguments, reduction) =
            (self.printer.pipeline, self.printer.arguments, &self.exprs.reductions[id]);
        let range = |each: &ForLoop| evaluate::loop_range(pipeline, arguments, each);
        // Halide's `min` and `max` don't skip NaN.
        let neutral = Code::typed(match reduction.kind {
            ReductionKind::Minimum if ty.is_float() => Scalar::from_f64(ty, f64::INFINITY),
            ReductionKind::Maximum if ty.is_float() => Scalar::from_f64(ty, f64::NEG_INFINITY),
            kind => evaluate::identity(kind, ty),
        });
        if reduction.loops.iter().any(|each| range(each).1 == 0) {
            return neutral;
        }
        let function = format!("hl.{:?}", reduction.kind).to_lowercase();
        if reduction.kind.fold().is_some() {
            let (domain, term) = self.term(id, component, |term| term, neutral);
            let total = Code::call(&function, [domain, if wraps { term.cast(Type::U32) } else { term }]);
            return if wraps { total.cast(Type::I32) } else { total };
        }
        if !self.arg_reductions.contains_key(&id) {
            // Halide's `argmin` and `argmax` never pick the extreme value of their type, so they get a wider type.
            let sign = if reduction.kind == ReductionKind::ArgMin { "" } else { "-" };
            let worst = Code::atom(format!("hl.f64({sign}np.inf)"));
            let (domain, term) = self.term(id, 0, |term| Code::call("hl.f64", [term]), worst);
            let found = self.temporary("found", &Code::call(&function, [domain, term]).text);
            self.arg_reductions.insert(id, found);
        }
        let found = format!("{}[{component}]", self.arg_reductions[&id]);
        match reduction.loops.get(component) {
            Some(each) if each.reversed => Code::atom(format!("({})", in_direction(each, range(each), found))),
            Some(_) => Code::atom(found),
            None => Code::atom(found).cast(ty),
        }
    }

    /// A reduction's domain, and what one step contributes: `skipped` if the filter refuses it.
    fn term(&mut self, id: ReductionId, component: usize, convert: fn(Code) -> Code, skipped: Code) -> (Code, Code) {
        let reduction = &self.exprs.reductions[id];
        let (domain, value) = (Code::atom(self.domain(&reduction.loops)), reduction.values[component]);
        let filter = reduction.filter.map(|filter| self.typed(filter));
        let outer = self.filters.len();
        self.filters.extend(filter.clone());
        let term = convert(self.typed(value));
        self.filters.truncate(outer);
        // Halide runs a domain only if the term mentions it.
        let is_mentioned = reduction.filter.iter().chain([&value]).any(|&expr| self.mentions(expr, &reduction.loops));
        let always = (!is_mentioned).then(|| self.always(&reduction.loops[0]));
        let guard = filter.into_iter().chain(always).reduce(both);
        (domain, guard.map_or(term.clone(), |guard| select(guard, term, skipped)))
    }

    fn report(&mut self, kind: ReportKind, when: ExprId, value: ExprId, message: &[MessagePart]) -> Code {
        let (when, given) = (self.typed(when), self.typed(value));
        let when = self.filters.iter().cloned().fold(when, both);
        let is_value = |part: &MessagePart| match *part {
            MessagePart::Value(shown) => self.exprs[shown].class == self.exprs[value].class,
            MessagePart::Text(_) => false,
        };
        // Halide's `print` starts with the value that it gives.
        let skipped = usize::from(kind == ReportKind::Print && message.first().is_some_and(is_value));
        let shown = message[skipped..].iter().map(|part| match part {
            MessagePart::Text(text) => Code::call("hl.Expr", [Code::atom(quoted(text))]),
            MessagePart::Value(shown) => self.typed(*shown),
        });
        match kind {
            ReportKind::Print => Code::call("hl.print_when", [when, given].into_iter().chain(shown)),
            ReportKind::Failure => {
                Code::call("hl.require", [Code::call("hl.logical_not", [when]), given].into_iter().chain(shown))
            }
        }
    }
}

/// The value of a `for` name when Halide's own variable is at `step`.
fn in_direction(each: &ForLoop, (start, steps): (i32, i64), step: String) -> String {
    if each.reversed { format!("{} - {step}", 2 * i64::from(start) + steps - 1) } else { step }
}

fn both(left: Code, right: Code) -> Code {
    Code::infix(left, ("&", Precedence::And), right)
}

/// Most of Halide's targets have no mathematical functions of an `f16`.
fn in_f32<const N: usize>(function: &str, ty: Type, args: [Code; N]) -> Code {
    match ty {
        Type::F16 => Code::call(function, args.map(|arg| arg.cast(Type::F32))).cast(Type::F16),
        _ => Code::call(function, args),
    }
}

fn operator(op: BinaryOp) -> Option<(&'static str, Precedence)> {
    Some(match op {
        BinaryOp::Add => ("+", Precedence::Sum),
        BinaryOp::Sub => ("-", Precedence::Sum),
        BinaryOp::Mul => ("*", Precedence::Product),
        BinaryOp::Div => ("/", Precedence::Product),
        BinaryOp::Rem => ("%", Precedence::Product),
        BinaryOp::Shl => ("<<", Precedence::Shift),
        BinaryOp::Shr => (">>", Precedence::Shift),
        BinaryOp::And => ("&", Precedence::And),
        BinaryOp::Or => ("|", Precedence::Or),
        BinaryOp::Xor => ("^", Precedence::Xor),
        BinaryOp::Eq => ("==", Precedence::Comparison),
        BinaryOp::Ne => ("!=", Precedence::Comparison),
        BinaryOp::Lt => ("<", Precedence::Comparison),
        BinaryOp::Le => ("<=", Precedence::Comparison),
        BinaryOp::Min | BinaryOp::Max | BinaryOp::Absd | BinaryOp::Math(_) => return None,
    })
}
