//! Rebuilds each Func, giving its totals types that hold their exact values.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::exact::{self, ExactValue, rebuilt, widened_type};
use super::ranges::RangeAnalysis;
use super::totals::{OperandUse, Totals};
use crate::bounds::Regions;
use crate::diagnostic::Diagnostic;
use crate::interval::Range;
use crate::rewrite::{narrow_component, narrow_to_output, rebuilt_loop};
use crate::{
    Arguments, ExprId, ExprKind, FuncId, LoopId, Pipeline, Reduction, ReductionId, ReductionKind, Stage, Type,
    ValueRange,
};

/// A longer reduction is a loop, and not an unrolled stencil.
const MAX_STENCIL_STEPS: f64 = 64.0;

pub struct Widened {
    pub pipeline: Pipeline,
    /// Whether some operation has a wider type than it was written with.
    pub is_wider: bool,
    pub is_rewritten: bool,
}

pub struct Widener<'a> {
    pub old: &'a Pipeline,
    pub new: Pipeline,
    pub ranges: RangeAnalysis<'a>,
    /// Whether the ranges come from the run's real regions. Only then is an overflow a reason to refuse it.
    pub knows_regions: bool,
    /// By old expression: the new one of the same type.
    values: IndexVec<ExprId, Option<ExprId>>,
    /// By old expression: the new one in its wider type, for an exact total or a read of a Func whose type has changed.
    pub widened: FxHashMap<ExprId, ExprId>,
    reductions: FxHashMap<ReductionId, ReductionId>,
    loops: FxHashMap<LoopId, LoopId>,
    pub indices: FxHashMap<(ExprId, bool), super::indices::IndexValue>,
}

pub fn widen(old: &Pipeline, arguments: &Arguments, regions: Option<&Regions>) -> Result<Widened, Diagnostic> {
    let with_exprs = |func: FuncId| (func, old.exprs.reachable(old.funcs[func].stages.iter().flat_map(Stage::roots)));
    let order: Vec<(FuncId, Vec<ExprId>)> = old.realization_order().into_iter().map(with_exprs).collect();
    let totals = Totals::find(old, &order);
    let mut widener = Widener {
        old,
        new: Pipeline { is_normalized: true, ..old.clone() },
        ranges: RangeAnalysis::find((old, arguments), &totals, &order, regions),
        knows_regions: regions.is_some(),
        values: index_vec![None; old.exprs.len()],
        widened: FxHashMap::default(),
        reductions: FxHashMap::default(),
        loops: FxHashMap::default(),
        indices: FxHashMap::default(),
    };
    for (func, exprs) in &order {
        widener.knows_regions = regions.is_some_and(|regions| regions.get(*func).is_some());
        widener.check_sizes(*func, exprs)?;
        widener.rebuild_func(*func, exprs)?;
    }
    let is_wider = widener.is_wider();
    widener.narrow_unread_outputs(&order);
    let pipeline = widener.new;
    let differs = |(func, _): &(FuncId, _)| {
        old.funcs[*func]
            .stages
            .iter()
            .flat_map(Stage::roots)
            .ne(pipeline.funcs[*func].stages.iter().flat_map(Stage::roots))
    };
    Ok(Widened { is_wider, is_rewritten: order.iter().any(differs), pipeline })
}

impl Widener<'_> {
    /// Narrows in place each widened Func that only its output reads, which saves a copy. A tiled long reduction keeps
    /// the copy, since its overflow check would stop threads from sharing loads.
    fn narrow_unread_outputs(&mut self, order: &[(FuncId, Vec<ExprId>)]) {
        let exprs = &self.old.exprs;
        for (index, output) in self.old.outputs.iter().enumerate() {
            let func = &self.old.funcs[output.func];
            let calls = |expr: &ExprId| matches!(exprs[*expr].kind, ExprKind::Call { func, .. } if func == output.func);
            let is_read = || order.iter().flat_map(|(_, exprs)| exprs).any(calls);
            let is_long = |&it: &ReductionId| self.ranges.steps(&exprs.reductions[it].loops) > MAX_STENCIL_STEPS;
            let is_tiled = func.vars.len() > 1 && func.reductions.iter().any(is_long);
            if func.types.len() > 1 {
                // An iteration's state, which is pure and unread.
                for (component, &ty) in func.types.iter().enumerate() {
                    narrow_component(&mut self.new, index, (output.func, component), ty);
                }
            } else if self.new.is_wider_than_output(index) && !func.has_updates() && !is_tiled && !is_read() {
                narrow_to_output(&mut self.new, index, output.func);
            }
        }
    }

    /// The rebuilt expression, in its original type.
    pub fn value(&self, old: ExprId) -> ExprId {
        self.values[old].expect("operands come first")
    }

    /// A total's exact value, if it has one, and otherwise the value in its own type.
    pub fn exact(&self, old: ExprId) -> ExactValue {
        match self.widened.get(&old).filter(|_| self.ranges.totals.is_exact(old)) {
            Some(&expr) => ExactValue { expr, range: self.ranges.of(old) },
            None => ExactValue { expr: self.value(old), range: self.ranges.wrapped(old) },
        }
    }

    fn is_wider(&self) -> bool {
        let is_widened = |old: ExprId, new: ExprId| self.old.exprs[old].ty != self.new.exprs[new].ty;
        self.widened.iter().any(|(&old, &new)| is_widened(old, new))
            || self.indices.iter().any(|(&(old, _), index)| is_widened(old, index.exact.expr))
    }

    fn rebuild_func(&mut self, id: FuncId, exprs: &[ExprId]) -> Result<(), Diagnostic> {
        let func = &self.old.funcs[id];
        for component in 0..func.types.len() {
            let (ty, Range { lo, hi }) = (self.storage_type((id, component)), self.ranges.of_func((id, component)));
            self.new.funcs[id].types[component] = ty;
            if ty != func.types[component] && ty.is_integer() && func.has_updates() {
                self.new.value_ranges.insert((id, component), ValueRange { low: lo, high: hi, includes_high: true });
            }
        }
        for &expr in exprs {
            if self.values[expr].is_none() {
                self.values[expr] = Some(self.rebuild_expr(expr)?);
            }
        }
        for (index, stage) in func.stages.iter().enumerate() {
            let args = stage.args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
            let values = (0..func.types.len()).map(|component| self.stored_value((id, component), index)).collect();
            let condition = stage.condition.map(|condition| self.value(condition));
            self.new.funcs[id].stages[index] = Stage { args, values, condition, ..stage.clone() };
        }
        Ok(())
    }

    /// A term of a total, converted to the total's type.
    pub fn term(&mut self, old: ExprId, ty: Type) -> ExprId {
        let mut term = self.exact(old).expr;
        if self.old.exprs[old].ty.is_float() && ty.is_integer() {
            term = self.new.exprs.cast(term, Type::I32);
        }
        self.new.exprs.cast(term, ty)
    }

    /// The new expression of the same type.
    fn rebuild_expr(&mut self, old: ExprId) -> Result<ExprId, Diagnostic> {
        let (node, totals) = (&self.old.exprs[old], self.ranges.totals);
        let widened = match node.kind {
            ExprKind::Cast(operand) if self.old.exprs[operand].ty == node.ty => return Ok(self.value(operand)),
            ExprKind::Call { func, ref args, component } => {
                let args = args.iter().map(|&arg| self.index(arg)).collect::<Result<_, _>>()?;
                let ty = self.new.funcs[func].types[component];
                rebuilt(&mut self.new.exprs, old, ExprKind::Call { func, args, component }, ty)
            }
            ExprKind::Reduce { reduction, component } => self.rebuild_reduction(old, reduction, component),
            ExprKind::Loop { id, component } => {
                let kind = ExprKind::Loop { id: self.rebuild_loop(id)?, component };
                return Ok(rebuilt(&mut self.new.exprs, old, kind, node.ty));
            }
            _ => {
                let OperandUse { propagated, demanded } = OperandUse::of(&self.old.exprs, old);
                let is_exact = totals.is_exact(old);
                let sees_exact = |operand| demanded.contains(&operand) || (is_exact && propagated.contains(&operand));
                let operand = |operand: ExprId| match sees_exact(operand) {
                    true => self.exact(operand),
                    false => ExactValue { expr: self.value(operand), range: self.ranges.wrapped(operand) },
                };
                let is_report = matches!(node.kind, ExprKind::Report { .. });
                if !is_exact && (is_report || !demanded.iter().any(|&operand| totals.contains(operand))) {
                    let mut kind = node.kind.map_operands(|it| operand(it).expr);
                    if let (ExprKind::Report { value, .. }, [propagated]) = (&mut kind, &propagated[..]) {
                        *value = self.value(*propagated);
                    }
                    return Ok(rebuilt(&mut self.new.exprs, old, kind, node.ty));
                }
                let operands: FxHashMap<ExprId, ExactValue> =
                    self.old.exprs.operands(old).into_iter().map(|it| (it, operand(it))).collect();
                exact::apply(&mut self.new.exprs, old, |it| operands[&it]).expr
            }
        };
        self.widened.insert(old, widened);
        Ok(self.new.exprs.cast(widened, node.ty))
    }

    /// A state keeps its type, so a total that it takes wraps. The ends of the range are exact, as indices are.
    fn rebuild_loop(&mut self, id: LoopId) -> Result<LoopId, Diagnostic> {
        if let Some(&known) = self.loops.get(&id) {
            return Ok(known);
        }
        let old = &self.old.exprs.loops[id];
        let mut new = old.map_operands(&mut |operand| self.value(operand));
        (new.counter.start, new.counter.end) = (self.index(old.counter.start)?, self.index(old.counter.end)?);
        Ok(*self.loops.entry(id).or_insert(rebuilt_loop(&mut self.new.exprs, id, new)))
    }

    fn rebuild_reduction(&mut self, old: ExprId, id: ReductionId, component: usize) -> ExprId {
        let reduction = &self.old.exprs.reductions[id];
        if !self.reductions.contains_key(&id) {
            let values = (0..reduction.values.len()).map(|component| self.reduced_term(id, component)).collect();
            let new = Reduction { values, filter: reduction.filter.map(|it| self.value(it)), ..reduction.clone() };
            self.reductions.insert(id, if new == *reduction { id } else { self.new.exprs.reductions.push(new) });
        }
        let (new, coordinates) =
            (self.reductions[&id], if reduction.kind.is_search() { reduction.loops.len() } else { 0 });
        let term = component.checked_sub(coordinates).map(|component| self.new.exprs.reductions[new].values[component]);
        let ty = term.map_or(Type::I32, |term| self.new.exprs[term].ty);
        rebuilt(&mut self.new.exprs, old, ExprKind::Reduce { reduction: new, component }, ty)
    }

    fn reduced_term(&mut self, id: ReductionId, component: usize) -> ExprId {
        let (exprs, reduction) = (&self.old.exprs, &self.old.exprs.reductions[id]);
        let term = reduction.values[component];
        match reduction.kind {
            ReductionKind::Product => self.value(term),
            ReductionKind::Sum if self.ranges.totals.is_exact_sum(id, component) => {
                self.term(term, widened_type(self.ranges.of_sum(reduction, component), exprs[term].ty))
            }
            ReductionKind::Sum => self.value(term),
            _ => self.exact(term).expr,
        }
    }
}
