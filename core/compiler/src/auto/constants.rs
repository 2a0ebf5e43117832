//! Predicts the constants that lowering will fold once a reduction is unrolled, such as the half heights of a disc.

use rustc_hash::FxHashMap;
use tintype_ir::evaluate::{self, LoopValues, point_at, step_count};
use tintype_ir::{Driver, ExprId, ExprKind, FuncId, Param, Scalar, Source, VarId};

use crate::schedule::Schedule;

const MAX_NODES: u32 = 200_000;
const MAX_DEPTH: u32 = 48;

/// Whether a param counts as a constant. One that follows from the sizes costs as little, and shapes accesses alike.
pub fn is_foldable_param(param: &Param) -> bool {
    param.driver.map_or(param.default.ty.is_integer(), |driver| driver == Driver::Sizes)
}

pub struct ConstantFolder<'a> {
    schedule: &'a Schedule,
    calls: FxHashMap<(FuncId, Vec<i32>, usize), Option<Scalar>>,
    /// The params that it assumes, if it guesses at what isn't constant. All data is then 0.
    guesses: Option<Vec<Scalar>>,
    /// How many more operations it will evaluate.
    pub fuel: u32,
    depth: u32,
}

impl<'a> ConstantFolder<'a> {
    pub fn new(schedule: &'a Schedule) -> Self {
        Self { schedule, calls: FxHashMap::default(), guesses: None, fuel: MAX_NODES, depth: 0 }
    }

    pub fn guessing(schedule: &'a Schedule, params: Vec<Scalar>) -> Self {
        Self { guesses: Some(params), ..Self::new(schedule) }
    }

    /// The value of `expr`, unless it reads data, a uniform or another variable, or takes too long.
    pub fn value(&mut self, expr: ExprId, vars: &[(VarId, i32)]) -> Option<Scalar> {
        let (pipeline, arguments) = (&self.schedule.pipeline, &self.schedule.arguments);
        let node = &pipeline.exprs[expr];
        let bound = |var: VarId| vars.iter().find(|binding| binding.0 == var).map(|binding| Scalar::i32(binding.1));
        match node.kind {
            ExprKind::Const(value) => Some(value),
            ExprKind::Param(param) if let Some(guesses) = &self.guesses => Some(guesses[param.index()]),
            ExprKind::Var(var) | ExprKind::Local(var) => bound(var),
            ExprKind::Size(size) => Some(Scalar::i32(arguments.sizes[size.index()])),
            ExprKind::Param(param) => {
                is_foldable_param(&pipeline.params[param]).then(|| arguments.params[param.index()])
            }
            _ if self.depth == MAX_DEPTH || !node.free_vars.iter().all(|&var| bound(var).is_some()) => None,
            _ => {
                (self.fuel, self.depth) = (self.fuel.checked_sub(1)?, self.depth + 1);
                let value = self.operation(expr, vars);
                self.depth -= 1;
                value
            }
        }
    }

    fn operation(&mut self, expr: ExprId, vars: &[(VarId, i32)]) -> Option<Scalar> {
        let schedule = self.schedule;
        let exprs = &schedule.pipeline.exprs;
        Some(match exprs[expr].kind {
            ExprKind::Cast(operand) => self.value(operand, vars)?.cast(exprs[expr].ty),
            ExprKind::Unary(op, operand) => self.value(operand, vars)?.unary(op),
            ExprKind::Binary(op, left, right) => self.value(left, vars)?.binary(op, self.value(right, vars)?),
            ExprKind::Select { condition, then, otherwise } => {
                let arm = if self.value(condition, vars)?.bits != 0 { then } else { otherwise };
                self.value(arm, vars)?
            }
            ExprKind::Mux { index, ref arms } => {
                let arm = arms[evaluate::mux_arm(self.value(index, vars)?.word(), arms.len())];
                self.value(arm, vars)?
            }
            ExprKind::Call { func, ref args, component } => {
                let args = args.iter().map(|&arg| Some(self.value(arg, vars)?.word() as i32)).collect::<Option<_>>()?;
                self.call(func, args, component)?
            }
            ExprKind::Reduce { reduction, component } => {
                let reduction = &exprs.reductions[reduction];
                let (op, ty) = (reduction.kind.fold().filter(|_| reduction.filter.is_none())?, exprs[expr].ty);
                let axes: Vec<LoopValues> = reduction.loops.iter().map(|each| schedule.sequence(each)).collect();
                let mut total = evaluate::neutral(op, ty);
                for step in 0..Some(step_count(&axes)).filter(|&steps| steps <= 64)? {
                    let own = reduction.loops.iter().map(|each| each.var).zip(point_at(&axes, step));
                    let term =
                        self.value(reduction.values[component], &own.chain(vars.iter().copied()).collect::<Vec<_>>())?;
                    total = total.binary(op, term);
                }
                total
            }
            _ => return None,
        })
    }

    fn call(&mut self, func: FuncId, args: Vec<i32>, component: usize) -> Option<Scalar> {
        let (definition, key) = (self.schedule.func(func), (func, args, component));
        if let Some(&known) = self.calls.get(&key) {
            return known;
        }
        let value = match (&definition.source, &definition.stages[..]) {
            (Source::Table(table), _) => {
                let mut along = key.1.iter().zip(table.extents()).rev();
                let offset = along.try_fold(0, |outer, (&index, &extent)| {
                    ((index as usize) < extent).then(|| outer * extent + index as usize)
                });
                offset.map(|offset| table.get(offset))
            }
            (Source::Computed, [only]) => {
                let vars: Vec<(VarId, i32)> = definition.vars.iter().copied().zip(key.1.iter().copied()).collect();
                self.value(only.values[component], &vars)
            }
            _ => None,
        };
        let value = value.or_else(|| self.guesses.as_ref().map(|_| Scalar::from_i64(definition.types[component], 0)));
        self.calls.insert(key, value);
        value
    }
}
