//! Recognises an update by its algebra, however it is spelled.
//!
//! One that is an accumulation is rewritten as `f = f op term`, the only form that the rest of the compiler knows. One
//! that replaces the old value is a [`Selection`], which `gather` runs in parallel.

mod accumulation;

pub use accumulation::canonicalize;

use tintype_ir::diagnostic::Span;
use tintype_ir::rewrite::call_components;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Pipeline, Stage, Type, UnaryOp};

use super::dependence::self_reads;

/// How many nested operations around the old value are looked through, in all.
const MAX_OPERATIONS: u32 = 64;

/// An update whose steps replace the old value by one that doesn't depend on it.
pub struct Selection {
    /// They don't read the Func, and must all hold.
    pub conditions: Vec<ExprId>,
    /// With none, the last step wins.
    pub key: Option<Key>,
    /// By component. `None` leaves it as it is.
    pub values: Vec<Option<ExprId>>,
}

/// A step replaces the old value only if it improves on one component of it.
#[derive(Clone, Copy)]
pub struct Key {
    pub component: usize,
    /// What a step offers for that component.
    pub expr: ExprId,
    /// `Min` or `Max`.
    pub op: BinaryOp,
    pub keeps_first: bool,
    /// The test is that the old key doesn't win, so a NaN replaces any key, and any key replaces a NaN.
    pub takes_nan: bool,
}

impl Key {
    /// The condition that `new` replaces `old`.
    pub fn prefers(self, exprs: &mut Exprs, new: ExprId, old: ExprId, span: Span) -> ExprId {
        let (low, high) = if self.op == BinaryOp::Max { (old, new) } else { (new, old) };
        let comparison = if self.keeps_first != self.takes_nan { BinaryOp::Lt } else { BinaryOp::Le };
        if !self.takes_nan {
            return exprs.binary(comparison, low, high, span);
        }
        let old_wins = exprs.binary(comparison, high, low, span);
        not(exprs, old_wins)
    }
}

/// A `Bool` and the outcome that is wanted of it.
type Test = (ExprId, bool);

/// An update, with the `select`s that keep its old value turned into conditions.
struct Update<'a> {
    exprs: &'a mut Exprs,
    func: FuncId,
    span: Span,
    /// By component, as are the next two.
    old: Vec<ExprId>,
    values: Vec<ExprId>,
    /// The old value can't be NaN before the first step.
    starts_as_number: Vec<bool>,
    /// Those that don't read the Func, and those that do.
    conditions: Vec<Test>,
    comparisons: Vec<Test>,
}

/// It adds unused expressions to `pipeline`, and changes nothing else.
pub fn selection(pipeline: &mut Pipeline, func: FuncId, stage: usize) -> Option<Selection> {
    Update::of(pipeline, func, stage)?.selection()
}

pub(super) fn conjunction(exprs: &mut Exprs, conditions: impl IntoIterator<Item = ExprId>) -> Option<ExprId> {
    conditions.into_iter().reduce(|all, next| exprs.binary(BinaryOp::And, all, next, exprs[next].span))
}

fn not(exprs: &mut Exprs, condition: ExprId) -> ExprId {
    exprs.push(ExprKind::Unary(UnaryOp::Not, condition), Type::Bool, exprs[condition].span)
}

/// Whether a float expression is never NaN, by a look at its root.
fn is_number(exprs: &Exprs, expr: ExprId) -> bool {
    match exprs[expr].kind {
        _ if !exprs[expr].ty.is_float() => true,
        ExprKind::Const(value) => !value.to_f64().is_nan(),
        ExprKind::Cast(operand) | ExprKind::Unary(UnaryOp::Neg | UnaryOp::Abs, operand) => is_number(exprs, operand),
        _ => false,
    }
}

impl<'a> Update<'a> {
    /// `None` unless it has `for` loops, and reads the Func only at the place that it writes.
    fn of(pipeline: &'a mut Pipeline, func: FuncId, stage: usize) -> Option<Self> {
        let (exprs, stages) = (&pipeline.exprs, &pipeline.funcs[func].stages);
        let is_own_place = |read: &&[ExprId]| {
            read.iter().zip(&stages[stage].args).all(|(&arg, &index)| exprs[arg].class == exprs[index].class)
        };
        if stages[stage].loops.is_empty() || !self_reads(exprs, func, stages[stage].roots()).iter().all(is_own_place) {
            return None;
        }
        let starts_as_number = stages[0]
            .values
            .iter()
            .map(|&it| !exprs[it].ty.is_float() || (stage == 1 && is_number(exprs, it)))
            .collect();
        let Stage { args, values, condition, span, .. } = stages[stage].clone();
        let old = call_components(pipeline, func, &args, span);
        let (exprs, conditions, comparisons) = (&mut pipeline.exprs, Vec::new(), Vec::new());
        let mut update = Self { exprs, func, span, old, values, starts_as_number, conditions, comparisons };
        condition.into_iter().for_each(|condition| update.require((condition, true)));
        while update.hoist_select().is_some() {}
        Some(update)
    }

    fn reads_func(&self, expr: ExprId) -> bool {
        !self_reads(self.exprs, self.func, [expr]).is_empty()
    }

    fn are_equal(&self, a: ExprId, b: ExprId) -> bool {
        self.exprs[a].class == self.exprs[b].class
    }

    fn is_old(&self, expr: ExprId, component: usize) -> bool {
        self.are_equal(expr, self.old[component])
    }

    /// Adds the conjuncts of a test to the conditions and the comparisons.
    fn require(&mut self, (expr, outcome): Test) {
        let has_room = self.conditions.len() + self.comparisons.len() < MAX_OPERATIONS as usize;
        match (&self.exprs[expr].kind, outcome) {
            _ if !self.reads_func(expr) => self.conditions.push((expr, outcome)),
            (&ExprKind::Unary(UnaryOp::Not, operand), _) => self.require((operand, !outcome)),
            (&ExprKind::Binary(BinaryOp::And, a, b), true) | (&ExprKind::Binary(BinaryOp::Or, a, b), false)
                if has_room =>
            {
                [a, b].into_iter().for_each(|operand| self.require((operand, outcome)));
            }
            _ => self.comparisons.push((expr, outcome)),
        }
    }

    /// If one test decides whether any component changes, makes it a condition.
    fn hoist_select(&mut self) -> Option<()> {
        let arms = |component: usize| match self.exprs[self.values[component]].kind {
            ExprKind::Select { condition, then, otherwise } if self.is_old(otherwise, component) => {
                Some(((condition, true), then))
            }
            ExprKind::Select { condition, then, otherwise } if self.is_old(then, component) => {
                Some(((condition, false), otherwise))
            }
            _ => None,
        };
        let (test, _) = (0..self.values.len()).find_map(arms)?;
        let key = self.key(test).filter(|key| !key.takes_nan && self.starts_as_number[key.component]);
        let changed = |(component, &value): (usize, &ExprId)| match (arms(component), key, &self.exprs[value].kind) {
            _ if self.is_old(value, component) => Some(value),
            (Some((own, arm)), ..) => (self.are_equal(own.0, test.0) && own.1 == test.1).then_some(arm),
            // `max(old, key)` beside the components that are selected by `key > old`.
            (_, Some(key), &ExprKind::Binary(op, a, b)) if (key.component, key.op) == (component, op) => {
                let pairs = |(a, b)| self.is_old(a, component) && self.are_equal(b, key.expr);
                [(a, b), (b, a)].into_iter().any(pairs).then_some(key.expr)
            }
            _ => None,
        };
        self.values = self.values.iter().enumerate().map(changed).collect::<Option<_>>()?;
        self.require(test);
        Some(())
    }

    /// The test as a comparison of one old component with something that doesn't read the Func.
    fn key(&self, (test, outcome): Test) -> Option<Key> {
        let (comparison, operands) = match self.exprs[test].kind {
            ExprKind::Unary(UnaryOp::Not, operand) => return self.key((operand, !outcome)),
            ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), low, high) => (op, [low, high]),
            _ => return None,
        };
        let unwidened = |operand: ExprId| match self.exprs[operand].kind {
            ExprKind::Cast(half) if self.exprs[half].ty == Type::F16 && self.exprs[operand].ty == Type::F32 => half,
            _ => operand,
        };
        let [low, high] = operands.map(unwidened);
        let oriented = |(old, expr, old_is_low): (ExprId, ExprId, bool)| {
            let component = (0..self.old.len()).find(|&component| self.is_old(old, component))?;
            (!self.reads_func(expr) && self.exprs[expr].ty == self.exprs[old].ty).then(|| Key {
                component,
                expr,
                op: if old_is_low == outcome { BinaryOp::Max } else { BinaryOp::Min },
                keeps_first: (comparison == BinaryOp::Lt) == outcome,
                takes_nan: !(outcome || (self.starts_as_number[component] && is_number(self.exprs, expr))),
            })
        };
        [(low, high, true), (high, low, false)].into_iter().find_map(oriented)
    }

    fn spelled_conditions(&mut self) -> Vec<ExprId> {
        let spell = |&(expr, outcome): &Test| if outcome { expr } else { not(self.exprs, expr) };
        self.conditions.iter().map(spell).collect()
    }

    fn selection(&mut self) -> Option<Selection> {
        let key = match self.comparisons[..] {
            [] => None,
            [test] => Some(self.key(test).filter(|key| self.are_equal(key.expr, self.values[key.component]))?),
            _ => return None,
        };
        let new = |(component, &value): (usize, &ExprId)| Some(value).filter(|_| !self.is_old(value, component));
        let values: Vec<Option<ExprId>> = self.values.iter().enumerate().map(new).collect();
        let is_replaced = !values.iter().flatten().any(|&value| self.reads_func(value));
        is_replaced.then(|| Selection { conditions: self.spelled_conditions(), key, values })
    }
}
