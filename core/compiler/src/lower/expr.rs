//! Evaluates Func IR expressions into kernel values, inlining the Funcs that aren't stored.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::evaluate::mux_arm;
use tintype_ir::interval::Interval;
use tintype_ir::{
    BinaryMath, BinaryOp, ExprId, ExprKind, FuncId, ParamId, ReductionId, Scalar, Type, UnaryMath, UnaryOp, VarId,
};
use tintype_plan::{Binary, Stmt, ValueId};

use super::kernel::{Lowered, Lowerer, Values, uniform_word};
use crate::schedule::Placement;

/// Keeps the recursion through inlined Funcs within a browser's stack.
const MOST_DEPTH: u32 = 2500;
/// Drivers take minutes over a kernel of this many values.
const MOST_VALUES: usize = 600_000;
const MOST_WORK: u32 = 4_000_000;

/// What has been evaluated with the variables bound so far. Each step of a reduction adds a layer.
#[derive(Default)]
pub struct Layer {
    values: FxHashMap<ExprId, ValueId>,
    reductions: FxHashMap<ReductionId, Values>,
}

pub struct Env {
    vars: SmallVec<[(VarId, ValueId); 6]>,
    layers: Vec<Layer>,
}

impl Env {
    pub fn new(vars: impl IntoIterator<Item = (VarId, ValueId)>) -> Self {
        Self { vars: vars.into_iter().collect(), layers: vec![Layer::default()] }
    }

    pub fn value(&self, var: VarId) -> ValueId {
        self.vars.iter().rfind(|binding| binding.0 == var).expect("a variable is bound before it is read").1
    }

    /// Runs `inside` with some more variables, and forgets what it evaluated.
    pub fn with<T>(&mut self, vars: &[(VarId, ValueId)], inside: impl FnOnce(&mut Env) -> T) -> T {
        self.vars.extend_from_slice(vars);
        self.layers.push(Layer::default());
        let result = inside(self);
        self.layers.pop();
        self.vars.truncate(self.vars.len() - vars.len());
        result
    }

    fn top(&mut self) -> &mut Layer {
        self.layers.last_mut().expect("there is always a layer")
    }
}

impl Lowerer<'_> {
    /// Counts a unit of work, and refuses a kernel that has grown past all use.
    pub fn spend(&mut self) -> Lowered {
        self.work += 1;
        if self.work < MOST_WORK && self.build.values.len() < MOST_VALUES && self.depth < MOST_DEPTH {
            return Ok(());
        }
        let root = &self.pipeline.funcs[self.root];
        let problem = if self.depth < MOST_DEPTH { "large" } else { "deep" };
        let message = format!("inlining and unrolling make the kernel for `{}` too {problem}", root.name);
        let hint = "store some of the Funcs that it calls with `compute_root` or `compute_at`, or use `schedule auto`";
        Err(Diagnostic::limit(root.span, message).hint(hint).into())
    }

    pub fn eval_all(&mut self, env: &mut Env, exprs: &[ExprId]) -> Lowered<Values> {
        exprs.iter().map(|&expr| self.eval(env, expr)).collect()
    }

    pub fn eval(&mut self, env: &mut Env, expr: ExprId) -> Lowered<ValueId> {
        let node = &self.pipeline.exprs[expr];
        match node.kind {
            ExprKind::Const(value) => return Ok(self.build.scalar(value)),
            ExprKind::Var(var) => return Ok(env.value(var)),
            _ => {}
        }
        if let Some(&value) = env.layers.iter().rev().find_map(|layer| layer.values.get(&node.class)) {
            return Ok(value);
        }
        self.spend()?;
        self.depth += 1;
        let outer_span = std::mem::replace(&mut self.build.span, node.span);
        let value = self.eval_node(env, expr)?;
        (self.build.span, self.depth) = (outer_span, self.depth - 1);
        env.top().values.insert(node.class, value);
        Ok(value)
    }

    fn eval_node(&mut self, env: &mut Env, expr: ExprId) -> Lowered<ValueId> {
        let exprs = &self.pipeline.exprs;
        let (ty, is_seen_whole) = (exprs[expr].ty, self.context.analysis.seen_whole.contains(&exprs[expr].class));
        Ok(match exprs[expr].kind {
            ExprKind::Const(_) | ExprKind::Var(_) => unreachable!("`eval` takes the leaves"),
            ExprKind::Size(size) => self.build.int(self.placed.schedule.arguments.sizes[size.index()].into()),
            ExprKind::Param(param) => self.param(param, ty),
            ExprKind::Cast(operand) => {
                let value = self.eval(env, operand)?;
                self.build.cast(value, exprs[operand].ty, ty)
            }
            ExprKind::Unary(op, operand) => {
                let value = self.eval(env, operand)?;
                match op {
                    UnaryOp::Math(UnaryMath::Sqrt) if is_seen_whole => self.build.whole_root(value),
                    _ => self.build.apply_unary(op, value, ty),
                }
            }
            ExprKind::Binary(op, left, right) => {
                let (a, b) = (self.eval(env, left)?, self.eval(env, right)?);
                match op {
                    BinaryOp::Div if is_seen_whole => self.build.whole_quotient(a, b),
                    BinaryOp::Math(BinaryMath::Pow) if is_seen_whole => self.build.whole_power(a, b),
                    _ => self.build.apply_binary(op, a, b, exprs[left].ty),
                }
            }
            ExprKind::Select { condition, then, otherwise } => {
                let condition = self.eval(env, condition)?;
                if let Some(known) = self.build.bits(condition) {
                    return self.eval(env, if known != 0 { then } else { otherwise });
                }
                let (then, otherwise) = (self.eval(env, then)?, self.eval(env, otherwise)?);
                self.build.select(condition, then, otherwise)
            }
            ExprKind::Mux { index, ref arms } => self.mux(env, index, arms)?,
            ExprKind::Call { func, ref args, component } => {
                let args = self.eval_all(env, args)?;
                self.call(func, args)?[component]
            }
            ExprKind::Reduce { reduction, component } => {
                if let Some(parts) = env.layers.iter().rev().find_map(|layer| layer.reductions.get(&reduction)) {
                    return Ok(parts[component]);
                }
                let parts = self.reduce(env, reduction, expr)?;
                env.top().reductions.entry(reduction).or_insert(parts)[component]
            }
            ExprKind::Report { value, .. } => {
                self.report(env, expr)?;
                self.eval(env, value)?
            }
        })
    }

    fn param(&mut self, param: ParamId, ty: Type) -> ValueId {
        if self.context.analysis.baked_params[param.index()] {
            return self.build.scalar(self.placed.schedule.arguments.params[param.index()]);
        }
        let before = &self.placed.schedule.arguments.params[..param.index()];
        let first = before.iter().map(|param| param.ty.words()).sum();
        let value = self.build.param(first, uniform_word(ty));
        match ty {
            Type::I64 | Type::U64 => {
                let high = self.build.param(first + 1, uniform_word(ty));
                self.build.pair([value, high])
            }
            Type::Bool => self.build.cast(value, Type::U32, Type::Bool),
            Type::F16 | Type::F32 => value,
            _ => self.build.narrow(value, Interval::of_type(ty)),
        }
    }

    fn mux(&mut self, env: &mut Env, index: ExprId, arms: &[ExprId]) -> Lowered<ValueId> {
        let index = self.eval(env, index)?;
        if let Some(known) = self.build.bits(index) {
            return self.eval(env, arms[mux_arm(known, arms.len())]);
        }
        let mut result = self.eval(env, arms[arms.len() - 1])?;
        for (place, &arm) in arms.iter().enumerate().rev().skip(1) {
            let is_taken = self.build.with(Binary::Eq, index, place as i64);
            if !self.build.is(is_taken, false) {
                let value = self.eval(env, arm)?;
                result = self.build.select(is_taken, value, result);
            }
        }
        Ok(result)
    }

    fn call(&mut self, func: FuncId, args: Values) -> Lowered<Values> {
        if self.unfinished.contains(&func) {
            return Ok(self.load(func, &self.storage[&func].clone(), &args));
        }
        // What a tile lacked last time, it may hold now.
        let home = self.placed.placement(func);
        let is_tiled = matches!(home, Placement::Nested { .. }) || self.context.analysis.reads_tiles[func.index()];
        let key = (func, args, if is_tiled { self.tile_generation } else { 0 });
        if let Some((_, values)) = self.calls.get(&key).filter(|(scope, _)| self.build.is_open(*scope)) {
            return Ok(values.clone());
        }
        self.depth += 4;
        let values = match home {
            Placement::Inline => self.inline(func, &key.1)?,
            Placement::PerCall => self.compute_for_call(func, &key.1)?,
            _ => self.check_readable(func).map(|()| self.read(func, &key.1))?,
        };
        self.depth -= 4;
        self.calls.insert(key, (self.build.scope(), values.clone()));
        Ok(values)
    }

    fn inline(&mut self, func: FuncId, args: &[ValueId]) -> Lowered<Values> {
        let definition = &self.pipeline.funcs[func];
        let mut env = Env::new(definition.vars.iter().copied().zip(args.iter().copied()));
        let values = self.eval_all(&mut env, &definition.stages[0].values)?;
        self.label(func, &values);
        self.build.push(Stmt::Evaluated { func, stage: 0 });
        Ok(values)
    }

    fn read(&mut self, func: FuncId, args: &[ValueId]) -> Values {
        let is_resident = self.placed.regions.get(func).is_some() && self.context.buffers.residents.contains_key(&func);
        match self.storage.get(&func).cloned().or_else(|| is_resident.then(|| self.resident(func))) {
            Some(storage) => self.load(func, &storage, args),
            // Bounds inference found that no step makes this call.
            None => {
                self.pipeline.funcs[func].types.iter().map(|&ty| self.build.scalar(Scalar::from_i64(ty, 0))).collect()
            }
        }
    }

    /// Notes that `func` is evaluated in this kernel, and names its values after it.
    pub fn label(&mut self, func: FuncId, values: &[ValueId]) {
        self.evaluated.insert(func);
        values.iter().for_each(|&value| self.build.name(value, &self.context.analysis.func_names[func.index()]));
    }
}
