//! Translates a stage to a [`Routine`]. Common subexpressions are evaluated once, and loop-invariant ones outside their
//! reductions.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use tintype_ir::bounds::Regions;
use tintype_ir::evaluate::{self, LoopValues, step_count};
use tintype_ir::{
    Arguments, BinaryOp, ExprId, ExprKind, ForLoop, FuncId, LoopId, MAX_UNCOMPENSATED_ADDITIONS, MessagePart, Pipeline,
    Reduction, ReductionId, ReductionKind, Scalar, Type, UnaryOp, VarId,
};

use super::bytecode::{Call, Instruction, Loops, MessageItem, Operation, Report, Routine};
use super::lanes::Register;

pub struct Translator<'a> {
    pub pipeline: &'a Pipeline,
    arguments: &'a Arguments,
    pub regions: &'a Regions,
    /// For each expression, whether evaluating it can print or fail.
    reports: IndexVec<ExprId, bool>,
}

impl<'a> Translator<'a> {
    pub fn new(pipeline: &'a Pipeline, arguments: &'a Arguments, regions: &'a Regions) -> Self {
        let mut reports: IndexVec<ExprId, bool> = IndexVec::with_capacity(pipeline.exprs.len());
        for expr in pipeline.exprs.indices() {
            let may_report = |expr: &ExprId| reports.get(*expr).copied().unwrap_or(true);
            let itself = match pipeline.exprs[expr].kind {
                ExprKind::Report { .. } => true,
                ExprKind::Call { func, .. } => {
                    matches!(&pipeline.funcs[func].stages[..], [only] if only.values.iter().any(may_report))
                }
                _ => false,
            };
            reports.push(itself || pipeline.exprs.operands(expr).iter().any(may_report));
        }
        Self { pipeline, arguments, regions, reports }
    }

    pub fn routines(&self, id: FuncId) -> Vec<Routine> {
        let func = &self.pipeline.funcs[id];
        let builder =
            || RoutineBuilder { translator: self, register_count: 1, constants: vec![], blocks: vec![], calls: vec![] };
        let mut routines: Vec<Routine> = (0..func.stages.len()).map(|stage| builder().stage(id, stage)).collect();
        routines.iter_mut().for_each(|routine| routine.calls.retain(|&(callee, _)| callee != id));
        routines
    }
}

/// An operation with several results, which is evaluated once for all the expressions that pick a component.
#[derive(PartialEq, Eq, Hash)]
pub enum MultiValue {
    Call(FuncId, Vec<Register>),
    Reduction(ReductionId),
    Loop(LoopId),
}

/// The stage itself, or the body of a reduction or of a sequential loop.
#[derive(Default)]
pub struct Block {
    pub instructions: Vec<Instruction>,
    pub vars: Vec<(VarId, Register)>,
    /// By the expression's class.
    pub known: FxHashMap<ExprId, Register>,
    pub tuples: FxHashMap<MultiValue, Vec<Register>>,
    /// True in the lanes that pass the conditions and filters so far.
    pub active: Register,
    /// True in the lanes that haven't left the innermost sequential loop. The others' values aren't needed.
    pub live: Option<Register>,
    /// How often it runs in one step of the stage.
    pub runs: u64,
}

pub struct RoutineBuilder<'a> {
    pub translator: &'a Translator<'a>,
    register_count: usize,
    constants: Vec<(Register, Scalar)>,
    /// Outermost first. A `depth` is an index into these.
    pub blocks: Vec<Block>,
    calls: Vec<(FuncId, u64)>,
}

impl RoutineBuilder<'_> {
    fn stage(mut self, id: FuncId, index: usize) -> Routine {
        let pipeline = self.translator.pipeline;
        let func = &pipeline.funcs[id];
        let stage = &func.stages[index];
        let (vars, loops) = (self.registers(func.vars.len()), self.loops(&stage.loops));
        let names = func.vars.iter().copied().chain(stage.loops.iter().map(|each| each.var));
        let bound = names.zip(vars.iter().chain(&loops.vars).copied()).collect();
        self.blocks.push(Block { vars: bound, active: Routine::ACTIVE, runs: 1, ..Block::default() });
        self.restrict(stage.condition);
        let args = stage.args.iter().map(|&expr| self.value(expr)).collect();
        let is_long = step_count(&loops.sequences) > MAX_UNCOMPENSATED_ADDITIONS as u64;
        let value = |(component, &value): (usize, &ExprId)| {
            let addends =
                pipeline.addends(id, index, component).filter(|_| is_long && func.types[component] == Type::F32);
            let Some(addends) = addends else { return (self.value(value), false) };
            let signed = addends.iter().map(|it| (self.value(it.expr), if it.is_subtracted { -1.0 } else { 1.0 }));
            let total = Operation::CompensatedSum(signed.collect());
            (self.emit(0, total), true)
        };
        let (values, compensated) = stage.values.iter().enumerate().map(value).unzip();
        let Block { instructions, active: condition, .. } = self.blocks.remove(0);
        let RoutineBuilder { register_count, constants, calls, .. } = self;
        Routine { register_count, constants, instructions, vars, loops, args, values, condition, compensated, calls }
    }

    pub fn registers(&mut self, count: usize) -> Vec<Register> {
        self.register_count += count;
        (self.register_count - count..self.register_count).collect()
    }

    pub fn constant(&mut self, value: Scalar) -> Register {
        let register = self.registers(1)[0];
        self.constants.push((register, value));
        register
    }

    pub fn emit(&mut self, depth: usize, operation: Operation) -> Register {
        let result = self.registers(1)[0];
        self.blocks[depth].instructions.push(Instruction::Set(result, operation));
        result
    }

    pub fn innermost(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn binary(&mut self, op: BinaryOp, ty: Type, left: Register, right: Register) -> Register {
        self.emit(self.innermost(), Operation::Binary(op, ty, [left, right]))
    }

    fn loops(&mut self, loops: &[ForLoop]) -> Loops {
        let Translator { pipeline, arguments, .. } = self.translator;
        let sequences = loops.iter().map(|each| LoopValues::of(pipeline, arguments, each)).collect();
        Loops { sequences, vars: self.registers(loops.len()) }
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

    pub fn value(&mut self, root: ExprId) -> Register {
        let exprs = &self.translator.pipeline.exprs;
        let mut pending = vec![root];
        while let Some(&expr) = pending.last() {
            if self.known(expr).is_some() {
                pending.pop();
                continue;
            }
            let waiting = pending.len();
            if !matches!(exprs[expr].kind, ExprKind::Reduce { .. } | ExprKind::Loop { .. }) {
                pending.extend(exprs.operands(expr).into_iter().rev().filter(|&each| self.known(each).is_none()));
            }
            if pending.len() == waiting {
                let depth = self.outermost_valid_depth(expr);
                let result = self.translate(expr, depth);
                self.blocks[depth].known.insert(exprs[expr].class, result);
            }
        }
        self.known(root).expect("the root was translated last")
    }

    /// The outermost block in which `expr` can be evaluated.
    fn outermost_valid_depth(&self, expr: ExprId) -> usize {
        if self.translator.reports[expr] {
            return self.innermost();
        }
        let free_vars = &self.translator.pipeline.exprs[expr].free_vars;
        self.blocks.iter().rposition(|block| block.vars.iter().any(|(var, _)| free_vars.contains(var))).unwrap_or(0)
    }

    /// Its operands must have been translated.
    fn translate(&mut self, expr: ExprId, depth: usize) -> Register {
        let Translator { pipeline, arguments, .. } = *self.translator;
        let exprs = &pipeline.exprs;
        let operation = match exprs[expr].kind {
            ExprKind::Const(value) => return self.constant(value),
            ExprKind::Size(size) => return self.constant(Scalar::i32(arguments.sizes[size.index()])),
            ExprKind::Param(param) => return self.constant(arguments.params[param.index()]),
            ExprKind::Var(var) | ExprKind::Local(var) => {
                return self.blocks[depth].vars.iter().find(|(bound, _)| *bound == var).expect("it is in scope").1;
            }
            ExprKind::Call { func, ref args, component } => {
                let call = MultiValue::Call(func, self.values(args));
                return self.component_of(call, component, depth);
            }
            ExprKind::Reduce { reduction, component } => {
                return self.component_of(MultiValue::Reduction(reduction), component, depth);
            }
            ExprKind::Loop { id, component } => return self.component_of(MultiValue::Loop(id), component, depth),
            ExprKind::Element { array, index } => {
                Operation::Element { array: self.value(array), index: self.value(index) }
            }
            ExprKind::Store { .. } => unreachable!("its loop takes a store apart"),
            ExprKind::Report { kind, when, value, ref message } => {
                let when = self.value(when);
                let when = self.binary(BinaryOp::And, Type::Bool, when, self.blocks[depth].active);
                let message = message.iter().map(|item| self.message_item(item)).collect();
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

    fn message_item(&mut self, item: &MessagePart) -> MessageItem {
        match *item {
            MessagePart::Text(ref text) => MessageItem::Text(text.clone()),
            MessagePart::Value(expr) => MessageItem::Value(self.translator.pipeline.exprs[expr].ty, self.value(expr)),
        }
    }

    fn component_of(&mut self, tuple: MultiValue, component: usize, depth: usize) -> Register {
        if let Some(components) = self.blocks[depth].tuples.get(&tuple) {
            return components[component];
        }
        let pipeline = self.translator.pipeline;
        let components = match tuple {
            MultiValue::Call(func, ref args) => {
                let results = self.registers(pipeline.funcs[func].types.len());
                let block = &mut self.blocks[depth];
                let call = Call { func, args: args.clone(), results: results.clone(), active: block.active };
                block.instructions.push(Instruction::Call(call));
                self.calls.push((func, block.runs));
                results
            }
            MultiValue::Reduction(reduction) => self.reduction(&pipeline.exprs.reductions[reduction], depth),
            MultiValue::Loop(id) => self.sequential_loop(&pipeline.exprs.loops[id], depth),
        };
        self.blocks[depth].tuples.entry(tuple).or_insert(components)[component]
    }
}

/// A reduction under translation, whose body is the innermost block.
struct ReductionContext<'a> {
    reduction: &'a Reduction,
    loops: Loops,
    /// The depth of the block that it is evaluated in.
    depth: usize,
}

impl RoutineBuilder<'_> {
    fn reduction(&mut self, reduction: &Reduction, depth: usize) -> Vec<Register> {
        let context = ReductionContext { reduction, loops: self.loops(&reduction.loops), depth };
        let Loops { sequences, vars } = &context.loops;
        let is_search = reduction.kind.is_search();
        if step_count(sequences) == 0 {
            let exprs = &self.translator.pipeline.exprs;
            let coordinates = sequences.iter().filter(|_| is_search).map(|sequence| Scalar::i32(sequence.first));
            let totals = reduction.values.iter().map(|&term| evaluate::identity(reduction.kind, exprs[term].ty));
            return coordinates.chain(totals).map(|value| self.constant(value)).collect();
        }
        let rank = reduction.values.get(1).filter(|_| reduction.kind.is_selection()).map(|&rank| self.value(rank));
        let vars = reduction.loops.iter().map(|each| each.var).zip(vars.iter().copied()).collect();
        let (active, runs) = (self.blocks[depth].active, self.blocks[depth].runs.saturating_mul(step_count(sequences)));
        self.blocks.push(Block { vars, active, live: self.blocks[depth].live, runs, ..Block::default() });
        let filter = self.restrict(reduction.filter);
        let mut closing = None;
        let results = if is_search {
            self.search(&context, filter)
        } else if reduction.kind.is_selection() {
            let (ty, term) = (self.translator.pipeline.exprs[reduction.values[0]].ty, self.value(reduction.values[0]));
            let (result, innermost) = (self.registers(1)[0], self.innermost());
            self.blocks[depth].instructions.push(Instruction::OpenSelection);
            self.blocks[innermost].instructions.push(Instruction::AddTerm { ty, term, filter });
            closing = Some(Instruction::CloseSelection { ty, rank, result });
            vec![result]
        } else {
            reduction.values.iter().map(|&term| self.accumulate(&context, term, filter)).collect()
        };
        let body = self.blocks.pop().expect("the body was pushed").instructions;
        let repeat = Instruction::Repeat(context.loops.clone(), body.len());
        let whole = [Instruction::Enter(context.loops)].into_iter().chain(body).chain([repeat]);
        self.blocks[depth].instructions.extend(whole.chain(closing));
        results
    }

    fn accumulator(&mut self, context: &ReductionContext, initial: Scalar) -> Register {
        let initial = self.constant(initial);
        self.emit(context.depth, Operation::Copy(initial))
    }

    pub fn assign(&mut self, accumulator: Register, value: Register, when: Option<Register>) {
        let depth = self.innermost();
        let value =
            when.map_or(value, |index| self.emit(depth, Operation::Mux { index, arms: vec![accumulator, value] }));
        self.blocks[depth].instructions.push(Instruction::Set(accumulator, Operation::Copy(value)));
    }

    fn accumulate(&mut self, context: &ReductionContext, term: ExprId, filter: Option<Register>) -> Register {
        let (kind, ty) = (context.reduction.kind, self.translator.pipeline.exprs[term].ty);
        let term = self.value(term);
        let total = self.accumulator(context, evaluate::identity(kind, ty));
        let is_long = ty == Type::F32 && step_count(&context.loops.sequences) > MAX_UNCOMPENSATED_ADDITIONS as u64;
        let next = if kind == ReductionKind::Sum && is_long {
            self.emit(self.innermost(), Operation::CompensatedSum(vec![(total, 1.0), (term, 1.0)]))
        } else {
            self.binary(kind.combiner(), ty, total, term)
        };
        self.assign(total, next, filter);
        total
    }

    fn search(&mut self, context: &ReductionContext, filter: Option<Register>) -> Vec<Register> {
        let (kind, term) = (context.reduction.kind, context.reduction.values[0]);
        let (ty, term) = (self.translator.pipeline.exprs[term].ty, self.value(term));
        let Loops { sequences, vars } = &context.loops;
        let mut results: Vec<Register> =
            sequences.iter().map(|sequence| self.accumulator(context, Scalar::i32(sequence.first))).collect();
        let best = self.accumulator(context, evaluate::identity(kind, ty));
        let found = self.accumulator(context, Scalar::bool(false));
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
