//! Turns a stage into a [`Routine`], sharing equal expressions and hoisting them out of reductions.

use rustc_hash::FxHashMap;

use super::lanes::Register;
use super::routine::{Call, Instruction, Loops, Operation, Report, Routine, Shown};
use tintype_ir::evaluate::{self, LoopValues, step_count};
use tintype_ir::{
    Arguments, BinaryOp, ExprId, ExprKind, ForLoop, FuncId, MAX_UNCOMPENSATED_ADDITIONS, MessagePart, Pipeline,
    Reduction, ReductionId, ReductionKind, Scalar, Type, UnaryOp, VarId,
};

pub struct Translator<'a> {
    pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    /// For each expression, whether evaluating it can print or fail.
    reports: Vec<bool>,
}

impl<'a> Translator<'a> {
    pub fn new(pipeline: &'a Pipeline, arguments: &'a Arguments) -> Self {
        let mut reports: Vec<bool> = Vec::with_capacity(pipeline.exprs.len());
        for expr in (0..pipeline.exprs.len()).map(ExprId::from_index) {
            let may_report = |expr: &ExprId| reports.get(expr.index()).copied().unwrap_or(true);
            let itself = match pipeline.exprs[expr].kind {
                ExprKind::Report { .. } => true,
                ExprKind::Call { func, .. } => {
                    matches!(&pipeline.funcs[func].stages[..], [only] if only.values.iter().any(may_report))
                }
                _ => false,
            };
            reports.push(itself || pipeline.exprs.operands(expr).iter().any(may_report));
        }
        Self { pipeline, arguments, reports }
    }

    pub fn routines(&self, id: FuncId) -> Vec<Routine> {
        let func = &self.pipeline.funcs[id];
        let builder =
            || Builder { translator: self, register_count: 1, constants: vec![], blocks: vec![], calls: vec![] };
        let mut routines: Vec<Routine> = (0..func.stages.len()).map(|stage| builder().stage(id, stage)).collect();
        routines.iter_mut().for_each(|routine| routine.calls.retain(|&(callee, _)| callee != id));
        routines
    }
}

/// What several expressions take parts of.
#[derive(PartialEq, Eq, Hash)]
enum Tuple {
    Call(FuncId, Vec<Register>),
    Reduction(ReductionId),
}

/// The stage itself, or the body of a reduction.
#[derive(Default)]
struct Block {
    instructions: Vec<Instruction>,
    vars: Vec<(VarId, Register)>,
    /// By the expression's class.
    known: FxHashMap<ExprId, Register>,
    tuples: FxHashMap<Tuple, Vec<Register>>,
    /// True in the lanes that pass the conditions and filters so far.
    active: Register,
    /// How often it runs in one step of the stage.
    runs: u64,
}

struct Builder<'a> {
    translator: &'a Translator<'a>,
    register_count: usize,
    constants: Vec<(Register, Scalar)>,
    /// Outermost first. A `depth` is an index into these.
    blocks: Vec<Block>,
    calls: Vec<(FuncId, u64)>,
}

impl Builder<'_> {
    fn stage(mut self, id: FuncId, index: usize) -> Routine {
        let pipeline = self.translator.pipeline;
        let func = &pipeline.funcs[id];
        let stage = &func.stages[index];
        let (vars, loops) = (self.registers(func.vars.len()), self.loops(&stage.loops));
        let names = func.vars.iter().copied().chain(stage.loops.iter().map(|each| each.var));
        let bound = names.zip(vars.iter().chain(&loops.vars).copied()).collect();
        self.blocks.push(Block { vars: bound, active: Routine::ACTIVE, runs: 1, ..Block::default() });
        self.restrict(stage.condition);
        let place = stage.args.iter().map(|&expr| self.value(expr)).collect();
        let is_long = step_count(&loops.axes) > MAX_UNCOMPENSATED_ADDITIONS as u64;
        let value = |(component, &value): (usize, &ExprId)| {
            let addends =
                pipeline.addends(id, index, component).filter(|_| is_long && func.types[component] == Type::F32);
            let Some(addends) = addends else { return (self.value(value), false) };
            let signed = addends.iter().map(|it| (self.value(it.expr), if it.is_subtracted { -1.0 } else { 1.0 }));
            let total = Operation::Total(signed.collect());
            (self.emit(0, total), true)
        };
        let (values, compensated) = stage.values.iter().enumerate().map(value).unzip();
        let Block { instructions, active: condition, .. } = self.blocks.remove(0);
        let Builder { register_count, constants, calls, .. } = self;
        Routine { register_count, constants, instructions, vars, loops, place, values, condition, compensated, calls }
    }

    fn registers(&mut self, count: usize) -> Vec<Register> {
        self.register_count += count;
        (self.register_count - count..self.register_count).collect()
    }

    fn constant(&mut self, value: Scalar) -> Register {
        let register = self.registers(1)[0];
        self.constants.push((register, value));
        register
    }

    fn emit(&mut self, depth: usize, operation: Operation) -> Register {
        let result = self.registers(1)[0];
        self.blocks[depth].instructions.push(Instruction::Set(result, operation));
        result
    }

    fn innermost(&self) -> usize {
        self.blocks.len() - 1
    }

    fn binary(&mut self, op: BinaryOp, ty: Type, left: Register, right: Register) -> Register {
        self.emit(self.innermost(), Operation::Binary(op, ty, [left, right]))
    }

    fn loops(&mut self, loops: &[ForLoop]) -> Loops {
        let Translator { pipeline, arguments, .. } = self.translator;
        let axes = loops.iter().map(|each| LoopValues::of(pipeline, arguments, each)).collect();
        Loops { axes, vars: self.registers(loops.len()) }
    }

    /// Makes the rest of the innermost block active only where `condition` holds, and gives the condition.
    fn restrict(&mut self, condition: Option<ExprId>) -> Option<Register> {
        let (condition, depth) = (self.value(condition?), self.innermost());
        self.blocks[depth].active = self.binary(BinaryOp::And, Type::Bool, self.blocks[depth].active, condition);
        Some(condition)
    }

    fn known(&self, expr: ExprId) -> Option<Register> {
        let class = self.translator.pipeline.exprs[expr].class;
        self.blocks.iter().find_map(|block| block.known.get(&class).copied())
    }

    fn value(&mut self, root: ExprId) -> Register {
        let exprs = &self.translator.pipeline.exprs;
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            if self.known(expr).is_some() {
                pending.pop();
                continue;
            }
            let waiting = pending.len();
            if !matches!(exprs[expr].kind, ExprKind::Reduce { .. }) {
                pending.extend(exprs.operands(expr).into_iter().rev().filter(|&each| self.known(each).is_none()));
            }
            if pending.len() == waiting {
                let depth = self.home(expr);
                let result = self.translate(expr, depth);
                self.blocks[depth].known.insert(exprs[expr].class, result);
            }
        }
        self.known(root).expect("the root was translated last")
    }

    /// The outermost block in which `expr` can be evaluated.
    fn home(&self, expr: ExprId) -> usize {
        if self.translator.reports[expr.index()] {
            return self.innermost();
        }
        let free_vars = &self.translator.pipeline.exprs[expr].free_vars;
        self.blocks.iter().rposition(|block| block.vars.iter().any(|(var, _)| free_vars.contains(var))).unwrap_or(0)
    }

    /// Its operands are known already.
    fn translate(&mut self, expr: ExprId, depth: usize) -> Register {
        let Translator { pipeline, arguments, .. } = *self.translator;
        let exprs = &pipeline.exprs;
        let operation = match exprs[expr].kind {
            ExprKind::Const(value) => return self.constant(value),
            ExprKind::Size(size) => return self.constant(Scalar::i32(arguments.sizes[size.index()])),
            ExprKind::Param(param) => return self.constant(arguments.params[param.index()]),
            ExprKind::Var(var) => {
                return self.blocks[depth].vars.iter().find(|(bound, _)| *bound == var).expect("it is in scope").1;
            }
            ExprKind::Call { func, ref args, component } => {
                let call = Tuple::Call(func, self.values(args));
                return self.part_of(call, component, depth);
            }
            ExprKind::Reduce { reduction, component } => {
                return self.part_of(Tuple::Reduction(reduction), component, depth);
            }
            ExprKind::Report { kind, when, value, ref message } => {
                let when = self.value(when);
                let when = self.binary(BinaryOp::And, Type::Bool, when, self.blocks[depth].active);
                let message = message.iter().map(|component| self.shown(component)).collect();
                let report = Report { kind, span: exprs[expr].span, when, message };
                self.blocks[depth].instructions.push(Instruction::Report(report));
                return self.value(value);
            }
            ExprKind::Cast(operand) => {
                Operation::Cast { from: exprs[operand].ty, to: exprs[expr].ty, operand: self.value(operand) }
            }
            ExprKind::Unary(op, operand) => Operation::Unary(op, exprs[operand].ty, self.value(operand)),
            ExprKind::Binary(op, left, right) => {
                Operation::Binary(op, exprs[left].ty, [self.value(left), self.value(right)])
            }
            ExprKind::Select { condition, then, otherwise } => {
                Operation::Mux { index: self.value(condition), arms: self.values(&[otherwise, then]) }
            }
            ExprKind::Mux { index, ref arms } => Operation::Mux { index: self.value(index), arms: self.values(arms) },
        };
        self.emit(depth, operation)
    }

    fn values(&mut self, exprs: &[ExprId]) -> Vec<Register> {
        exprs.iter().map(|&expr| self.value(expr)).collect()
    }

    fn shown(&mut self, component: &MessagePart) -> Shown {
        match *component {
            MessagePart::Text(ref text) => Shown::Text(text.clone()),
            MessagePart::Value(expr) => Shown::Value(self.translator.pipeline.exprs[expr].ty, self.value(expr)),
        }
    }

    fn part_of(&mut self, tuple: Tuple, component: usize, depth: usize) -> Register {
        if let Some(parts) = self.blocks[depth].tuples.get(&tuple) {
            return parts[component];
        }
        let pipeline = self.translator.pipeline;
        let parts = match tuple {
            Tuple::Call(func, ref args) => {
                let results = self.registers(pipeline.funcs[func].types.len());
                let block = &mut self.blocks[depth];
                let call = Call { func, args: args.clone(), results: results.clone(), active: block.active };
                block.instructions.push(Instruction::Call(call));
                self.calls.push((func, block.runs));
                results
            }
            Tuple::Reduction(reduction) => self.reduction(&pipeline.exprs.reductions[reduction], depth),
        };
        self.blocks[depth].tuples.entry(tuple).or_insert(parts)[component]
    }
}

/// A reduction under translation, whose body is the innermost block.
struct Reducing<'a> {
    reduction: &'a Reduction,
    loops: Loops,
    /// The block that it is evaluated in.
    depth: usize,
}

impl Builder<'_> {
    fn reduction(&mut self, reduction: &Reduction, depth: usize) -> Vec<Register> {
        let reducing = Reducing { reduction, loops: self.loops(&reduction.loops), depth };
        let Loops { axes, vars } = &reducing.loops;
        let finds_place = matches!(reduction.kind, ReductionKind::ArgMin | ReductionKind::ArgMax);
        if step_count(axes) == 0 {
            let exprs = &self.translator.pipeline.exprs;
            let places = axes.iter().filter(|_| finds_place).map(|axis| Scalar::i32(axis.first));
            let totals = reduction.values.iter().map(|&term| evaluate::identity(reduction.kind, exprs[term].ty));
            return places.chain(totals).map(|value| self.constant(value)).collect();
        }
        let vars = reduction.loops.iter().map(|each| each.var).zip(vars.iter().copied()).collect();
        let (active, runs) = (self.blocks[depth].active, self.blocks[depth].runs.saturating_mul(step_count(axes)));
        self.blocks.push(Block { vars, active, runs, ..Block::default() });
        let filter = self.restrict(reduction.filter);
        let results = if finds_place {
            self.find_place(&reducing, filter)
        } else {
            reduction.values.iter().map(|&term| self.accumulate(&reducing, term, filter)).collect()
        };
        let body = self.blocks.pop().expect("the body was pushed").instructions;
        let repeat = Instruction::Repeat(reducing.loops.clone(), body.len());
        let whole = [Instruction::Enter(reducing.loops)].into_iter().chain(body).chain([repeat]);
        self.blocks[depth].instructions.extend(whole);
        results
    }

    fn accumulator(&mut self, reducing: &Reducing, initial: Scalar) -> Register {
        let initial = self.constant(initial);
        self.emit(reducing.depth, Operation::Copy(initial))
    }

    fn assign(&mut self, accumulator: Register, value: Register, when: Option<Register>) {
        let depth = self.innermost();
        let value =
            when.map_or(value, |index| self.emit(depth, Operation::Mux { index, arms: vec![accumulator, value] }));
        self.blocks[depth].instructions.push(Instruction::Set(accumulator, Operation::Copy(value)));
    }

    fn accumulate(&mut self, reducing: &Reducing, term: ExprId, filter: Option<Register>) -> Register {
        let (kind, ty) = (reducing.reduction.kind, self.translator.pipeline.exprs[term].ty);
        let term = self.value(term);
        let total = self.accumulator(reducing, evaluate::identity(kind, ty));
        let is_long = ty == Type::F32 && step_count(&reducing.loops.axes) > MAX_UNCOMPENSATED_ADDITIONS as u64;
        let next = if kind == ReductionKind::Sum && is_long {
            self.emit(self.innermost(), Operation::Total(vec![(total, 1.0), (term, 1.0)]))
        } else {
            self.binary(kind.combiner(), ty, total, term)
        };
        self.assign(total, next, filter);
        total
    }

    fn find_place(&mut self, reducing: &Reducing, filter: Option<Register>) -> Vec<Register> {
        let (kind, term) = (reducing.reduction.kind, reducing.reduction.values[0]);
        let (ty, term) = (self.translator.pipeline.exprs[term].ty, self.value(term));
        let Loops { axes, vars } = &reducing.loops;
        let mut results: Vec<Register> =
            axes.iter().map(|axis| self.accumulator(reducing, Scalar::i32(axis.first))).collect();
        let best = self.accumulator(reducing, evaluate::identity(kind, ty));
        let found = self.accumulator(reducing, Scalar::bool(false));
        results.push(best);

        let (smaller, larger) = if kind == ReductionKind::ArgMin { (term, best) } else { (best, term) };
        let better = self.binary(BinaryOp::Lt, ty, smaller, larger);
        let (is_nan, is_number) =
            (self.binary(BinaryOp::Ne, ty, best, best), self.binary(BinaryOp::Eq, ty, term, term));
        let replaces_nan = self.binary(BinaryOp::And, Type::Bool, is_nan, is_number);
        let better = self.binary(BinaryOp::Or, Type::Bool, better, replaces_nan);
        let first = self.emit(self.innermost(), Operation::Unary(UnaryOp::Not, Type::Bool, found));
        let wins = self.binary(BinaryOp::Or, Type::Bool, first, better);
        let taken = filter.map_or(wins, |filter| self.binary(BinaryOp::And, Type::Bool, filter, wins));
        for (&result, &value) in results.iter().chain([&found]).zip(vars.iter().chain([&term, &taken])) {
            self.assign(result, value, Some(taken));
        }
        results
    }
}
