//! Proves that every index is in range, every divisor nonzero and every shift count below 32, whatever the data.
//!
//! Abstract interpretation in one pass. An integer is a linear form, modulo 2^32, over variables that have intervals:
//! the ids, the loop indices and the results of other operations. The enclosing conditions are linear constraints on
//! those. Nothing is assumed of params, of what memory holds beyond the width of its elements unless it is a table, or of
//! an operation that isn't listed here.

use rustc_hash::FxHashMap;

use super::linear::{LinearForm, Terms};
use super::types::is_integer;
use crate::{Binary, Kernel, MatrixStmt, MemoryId, Op, Plan, Role, Space, Stmt, Unary, Value, ValueId, Word};
use tintype_ir::interval::Interval;

/// These bound the work on each statement. Past them, less is proved.
const MAX_TERMS: usize = 16;
const MAX_RELATED_CONSTRAINTS: usize = 32;
const MAX_CONDITION_PARTS: usize = 256;

const TOP_BIT: u32 = 1 << 31;

/// A proof obligation: an operand that must lie in a range.
#[derive(Clone, Copy)]
pub struct Obligation {
    pub operand: ValueId,
    pub allowed: Interval,
    pub purpose: Purpose,
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Index(MemoryId),
    Divisor,
    ShiftCount,
}

impl Obligation {
    /// A statement has at most one.
    fn of(kernel: &Kernel, stmt: &Stmt) -> Option<Self> {
        let access = |memory: MemoryId, index, words_each: u32| {
            let length = kernel.memories[memory].words / words_each;
            (index, Interval::from_extent(0, length.min(TOP_BIT).into()), Purpose::Index(memory))
        };
        let (operand, allowed, purpose) = match *stmt {
            Stmt::Store { memory, index, .. }
            | Stmt::Atomic { memory, index, .. }
            | Stmt::AtomicUpdate { memory, index, .. } => access(memory, index, 1),
            Stmt::StoreVector { memory, index, .. } | Stmt::Matrix(MatrixStmt::Copy { memory, index, .. }) => {
                access(memory, index, 4)
            }
            Stmt::Matrix(
                MatrixStmt::Load { fragment, from: address } | MatrixStmt::Store { fragment, to: address },
            ) => {
                let (index, all, purpose) = access(address.memory, address.index, 4);
                (index, Interval::new(0, all.hi + 1 - address.span(kernel.role(fragment)) as i64), purpose)
            }
            Stmt::Matrix(MatrixStmt::StartProduct { right, .. }) => {
                let (index, all, purpose) = access(right.memory, right.index, 4);
                (index, Interval::new(0, all.hi + 1 - right.span() as i64), purpose)
            }
            Stmt::Let(id) => match kernel.values[id].op {
                Op::Load { memory, index } => access(memory, index, 1),
                Op::LoadVector { memory, index } => access(memory, index, 4),
                Op::Binary(Binary::Div | Binary::Rem, _, divisor) if !kernel.values[id].ty.is_float() => {
                    (divisor, Interval::new(1, u32::MAX.into()), Purpose::Divisor)
                }
                Op::Binary(Binary::Shl | Binary::Shr, _, count) => (count, Interval::new(0, 31), Purpose::ShiftCount),
                _ => return None,
            },
            Stmt::If { .. }
            | Stmt::For { .. }
            | Stmt::Break(_)
            | Stmt::Barrier
            | Stmt::Matrix(_)
            | Stmt::Evaluated { .. } => {
                return None;
            }
        };
        Some(Self { operand, allowed, purpose })
    }
}

/// What can't be proved of a well-formed kernel, each with its statement's number in a preorder walk.
pub fn unproved(plan: &Plan, kernel: &Kernel) -> Vec<(usize, Obligation)> {
    let mut is_relevant = vec![false; kernel.values.len()];
    mark_relevant(kernel, &kernel.body, &mut is_relevant);
    let (known, constraints, cache, unproved) = Default::default();
    let mut analysis = RangeAnalysis { plan, kernel, is_relevant, known, constraints, cache, statements: 0, unproved };
    analysis.block(&kernel.body);
    analysis.unproved
}

/// A backward slice: marks the values that an obligation or a branch depends on. Most of a kernel only computes data.
fn mark_relevant(kernel: &Kernel, block: &[Stmt], is_relevant: &mut [bool]) {
    for stmt in block.iter().rev() {
        stmt.inner_blocks().for_each(|inner| mark_relevant(kernel, inner, is_relevant));
        match *stmt {
            Stmt::If { condition, .. } => is_relevant[condition.index()] = true,
            Stmt::Let(id) if is_relevant[id.index()] && !kernel.values[id].ty.is_float() => {
                kernel.values[id].op.operands().for_each(|operand| is_relevant[operand.index()] = true);
            }
            _ => {}
        }
        if let Some(Obligation { operand, .. }) = Obligation::of(kernel, stmt) {
            is_relevant[operand.index()] = true;
        }
    }
}

struct AbstractValue {
    form: LinearForm,
    /// It holds wherever the value is visible.
    range: Interval,
}

struct RangeAnalysis<'a> {
    plan: &'a Plan,
    kernel: &'a Kernel,
    is_relevant: Vec<bool>,
    known: FxHashMap<ValueId, AbstractValue>,
    /// From the enclosing conditions.
    constraints: Vec<LinearForm>,
    /// Bounds found in the current block. The indices of an unrolled tile differ only in their constants.
    cache: FxHashMap<Terms, Option<Interval>>,
    statements: usize,
    unproved: Vec<(usize, Obligation)>,
}

impl RangeAnalysis<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            if let Some(obligation) = Obligation::of(self.kernel, stmt).filter(|&it| !self.proves(it)) {
                self.unproved.push((self.statements, obligation));
            }
            self.statements += 1;
            match *stmt {
                Stmt::Let(id) if self.is_relevant[id.index()] && is_integer(self.ty(id)) => self.define(id),
                Stmt::If { condition, ref then, ref otherwise } => {
                    for (holds, arm) in [(true, then), (false, otherwise)].into_iter().filter(|it| !it.1.is_empty()) {
                        self.assuming(condition, holds, |this| this.block(arm));
                    }
                }
                Stmt::For { index, count, ref body } => {
                    self.define_variable(index, Interval::below(count));
                    self.scoped(|this| this.block(body));
                    self.known.remove(&index);
                }
                Stmt::AtomicUpdate { ref body, .. } => self.scoped(|this| this.block(body)),
                _ => {}
            }
        }
    }

    fn scoped<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, cache) = (self.constraints.len(), std::mem::take(&mut self.cache));
        let result = inside(self);
        self.constraints.truncate(outer);
        self.cache = cache;
        result
    }

    fn assuming<T>(&mut self, condition: ValueId, holds: bool, inside: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            let mut pending = vec![(condition, holds)];
            for _ in 0..MAX_CONDITION_PARTS {
                let Some((part, holds)) = pending.pop() else { break };
                match (this.kernel.values[part].op, holds) {
                    (Op::Unary(Unary::Not, inner), _) => pending.push((inner, !holds)),
                    (Op::Binary(Binary::And, a, b), true) | (Op::Binary(Binary::Or, a, b), false) => {
                        pending.extend([(b, holds), (a, holds)]);
                    }
                    (Op::Binary(op, a, b), _) if is_integer(this.ty(a)) => this.assume_comparison(op, holds, a, b),
                    _ => {}
                }
            }
            inside(this)
        })
    }

    fn assume_comparison(&mut self, op: Binary, holds: bool, a: ValueId, b: ValueId) {
        let (left, right) = (self.exact_form(a), self.exact_form(b));
        let found = match (op, holds) {
            (Binary::Lt | Binary::Le, true) => [left.minus(&right, (op == Binary::Lt).into()), None],
            (Binary::Lt | Binary::Le, false) => [right.minus(&left, (op == Binary::Le).into()), None],
            (Binary::Eq, true) | (Binary::Ne, false) => [left.minus(&right, 0), right.minus(&left, 0)],
            // `!=` is a linear constraint only if one side is never above the other.
            (Binary::Eq, false) | (Binary::Ne, true) => {
                let (a, b) = (self.range(a), self.range(b));
                [left.minus(&right, 1).filter(|_| a.hi <= b.lo), right.minus(&left, 1).filter(|_| b.hi <= a.lo)]
            }
            _ => return,
        };
        self.constraints.extend(found.into_iter().flatten());
        self.cache.clear();
    }

    fn ty(&self, id: ValueId) -> Word {
        self.kernel.values[id].ty
    }

    fn number(&self, id: ValueId) -> Option<i64> {
        let Value { op: Op::Const(bits), ty, .. } = self.kernel.values[id] else { return None };
        Some(ty.integer(bits))
    }

    fn form(&self, id: ValueId) -> LinearForm {
        match (self.number(id), self.known.get(&id)) {
            (Some(number), _) => LinearForm::constant(number),
            (None, Some(known)) => known.form.clone(),
            (None, None) => LinearForm::variable(id),
        }
    }

    /// Its range without the conditions that were entered since it was defined.
    fn defined_range(&self, id: ValueId) -> Interval {
        let known = || self.known.get(&id).map_or(self.ty(id).interval(), |known| known.range);
        self.number(id).map_or_else(known, Interval::point)
    }

    fn define_variable(&mut self, id: ValueId, range: Interval) {
        self.known.insert(id, AbstractValue { form: LinearForm::variable(id), range });
    }

    fn define(&mut self, id: ValueId) {
        let Value { op, ty, .. } = self.kernel.values[id];
        if let Some(divisor) = self.euclidean_remainder(op) {
            return self.define_variable(id, Interval::from_extent(0, divisor));
        }
        match self.linear(op).map(LinearForm::wrapped).filter(|form| form.terms.len() <= MAX_TERMS) {
            Some(form) => {
                let bounds = form.bounds(&|variable| self.defined_range(variable));
                let range = bounds
                    .and_then(|bounds| bounds.wrap_uniformly(ty.interval()))
                    .map_or(ty.interval(), |(range, _)| range);
                self.known.insert(id, AbstractValue { form, range });
            }
            None => {
                let range =
                    self.interval(op, ty).filter(|&range| range.lo <= range.hi && ty.interval().contains(range));
                self.define_variable(id, range.unwrap_or(ty.interval()));
            }
        }
    }

    /// Matches the Euclidean remainder `a - (u32(a ^ sign) / d ^ sign) * d`, where `sign` is `a >> 31`, and gives `d`.
    /// Intervals alone would miss it, since both terms may wrap.
    fn euclidean_remainder(&self, op: Op) -> Option<i64> {
        let of = |id: ValueId| self.kernel.values[id].op;
        let Op::Binary(Binary::Sub, a, multiple) = op else { return None };
        let is_sign = |id| matches!(of(id), Op::Binary(Binary::Shr, of, by) if of == a && self.number(by) == Some(31));
        let beside_sign = |id| match of(id) {
            Op::Binary(Binary::Xor, sign, other) | Op::Binary(Binary::Xor, other, sign) if is_sign(sign) => Some(other),
            _ => None,
        };
        let uncast = |id| if let Op::Unary(Unary::Bitcast, bits) = of(id) { Some(bits) } else { None };
        let Op::Binary(Binary::Mul, quotient, factor) = of(multiple) else { return None };
        let Op::Binary(Binary::Div, dividend, divisor) = of(uncast(beside_sign(quotient)?)?) else { return None };
        let is_of_a = self.ty(a) == Word::I32 && self.ty(divisor) == Word::U32 && beside_sign(uncast(dividend)?)? == a;
        self.number(factor).filter(|&factor| is_of_a && self.number(divisor) == Some(factor))
    }

    /// The result modulo 2^32, of an operation that is linear.
    fn linear(&self, op: Op) -> Option<LinearForm> {
        match op {
            Op::Unary(Unary::Bitcast, a) if is_integer(self.ty(a)) => Some(self.form(a)),
            Op::Unary(Unary::Neg, a) => self.form(a).scaled(-1),
            Op::Unary(Unary::Not, a) => LinearForm::constant(-1).minus(&self.form(a), 0),
            Op::Binary(Binary::Add, a, b) => self.form(a).combine(1, &self.form(b), 1),
            Op::Binary(Binary::Sub, a, b) => self.form(a).minus(&self.form(b), 0),
            Op::Binary(Binary::Mul, a, b) if self.number(a).is_some() => self.form(b).scaled(self.number(a)?),
            Op::Binary(Binary::Mul, a, b) => self.form(a).scaled(self.number(b)?),
            Op::Binary(Binary::Shl, a, count) => self.form(a).scaled(1 << (self.number(count)? & 31)),
            Op::Binary(Binary::Xor, a, b) if self.kernel.values[b].op == Op::Const(TOP_BIT) => {
                self.form(a).combine(1, &self.form(b), 1)
            }
            _ => None,
        }
    }

    /// The range that the result would have if it didn't wrap.
    fn interval(&mut self, op: Op, ty: Word) -> Option<Interval> {
        match op {
            Op::WorkgroupId(axis) => Some(Interval::below(self.kernel.grid[usize::from(axis)])),
            Op::ThreadId(axis) => Some(Interval::below(self.kernel.workgroup_size[usize::from(axis)])),
            Op::Unary(op, a) => op.interval(|| is_integer(self.ty(a)).then(|| self.range(a))),
            Op::Binary(op, a, b) => op.interval(self.range(a), self.range(b)),
            Op::Select { condition, then, otherwise } => {
                let compares =
                    matches!(self.kernel.values[condition].op, Op::Binary(_, a, _) if is_integer(self.ty(a)));
                let [then, otherwise] = [(true, then), (false, otherwise)].map(|(holds, arm)| match compares {
                    true => self.assuming(condition, holds, |this| this.range(arm)),
                    false => self.range(arm),
                });
                Some(then.union(otherwise))
            }
            Op::Load { memory, .. } if let Some(narrow) = self.kernel.memories[memory].shape.narrow() => {
                Some(narrow.interval())
            }
            Op::Load { memory, index } => {
                let Space::Global { buffer, .. } = self.kernel.memories[memory].space else { return None };
                let Role::Constant(table) = &self.plan.buffers[buffer].role else { return None };
                let word = table.as_chunks().0.get(usize::try_from(self.number(index)?).ok()?)?;
                Some(Interval::point(ty.integer(u32::from_le_bytes(*word))))
            }
            _ => None,
        }
    }

    /// The values that `id` can have here.
    fn range(&mut self, id: ValueId) -> Interval {
        let defined = self.defined_range(id);
        if self.constraints.is_empty() || defined.lo == defined.hi {
            return defined;
        }
        let form = self.exact_form(id);
        let refined = self.bounds(&form).map(|bounds| bounds.intersection(defined));
        // An empty range belongs to code that never runs, where any will do.
        refined.filter(|range| range.lo <= range.hi).unwrap_or(defined)
    }

    /// A form that equals `id` here, and not only modulo 2^32.
    fn exact_form(&mut self, id: ValueId) -> LinearForm {
        let (form, ty) = (self.form(id), self.ty(id));
        let plain = form
            .bounds(&|variable| self.defined_range(variable))
            .and_then(|bounds| bounds.wrap_uniformly(ty.interval()));
        let wrapped = plain.or_else(|| self.bounds(&form)?.wrap_uniformly(ty.interval()));
        wrapped.and_then(|(_, excess)| form.minus(&LinearForm::constant(excess), 0)).unwrap_or(LinearForm::variable(id))
    }

    /// The range of `form` under the enclosing conditions.
    fn bounds(&mut self, form: &LinearForm) -> Option<Interval> {
        let bounds = self.cache.get(&form.terms).copied().unwrap_or_else(|| {
            let terms = LinearForm { constant: 0, ..form.clone() };
            let constraints = self.related_constraints(&terms, false);
            let bounds = self.solve(&terms, &constraints).filter(|bounds| bounds.lo <= bounds.hi);
            self.cache.insert(terms.terms, bounds);
            bounds
        })?;
        Some(Interval::new(bounds.lo.checked_add(form.constant)?, bounds.hi.checked_add(form.constant)?))
    }

    /// Empty if the constraints contradict each other.
    fn solve(&self, form: &LinearForm, constraints: &[LinearForm]) -> Option<Interval> {
        let range = |variable| self.defined_range(variable);
        if constraints.is_empty() {
            return form.bounds(&range);
        }
        let (hi, negated_lo) = (form.maximum(constraints, &range)?, form.scaled(-1)?.maximum(constraints, &range)?);
        Some(Interval::new(negated_lo.saturating_neg(), hi))
    }

    /// The constraints that are linked to `form` through shared variables, innermost first.
    fn related_constraints(&mut self, form: &LinearForm, with_definitions: bool) -> Vec<LinearForm> {
        let (mut variables, mut related) = (Vec::from_iter(form.variables()), Vec::new());
        let (mut is_taken, mut next) = (vec![false; self.constraints.len()], 0);
        while next < variables.len() && related.len() < MAX_RELATED_CONSTRAINTS {
            let (variable, first_new) = (variables[next], related.len());
            for (constraint, is_taken) in self.constraints.iter().zip(&mut is_taken).rev() {
                if constraint.variables().any(|other| other == variable) && !std::mem::replace(is_taken, true) {
                    related.push(constraint.clone());
                }
            }
            if with_definitions {
                related.extend(self.defining_constraints(variable).into_iter().flatten());
            }
            related.truncate(MAX_RELATED_CONSTRAINTS);
            for other in related[first_new..].iter().flat_map(LinearForm::variables) {
                if !variables.contains(&other) {
                    variables.push(other);
                }
            }
            next += 1;
        }
        related
    }

    /// The linear constraints that relate a quotient, a minimum or a maximum to its operands.
    fn defining_constraints(&mut self, variable: ValueId) -> Option<[LinearForm; 2]> {
        let (Op::Binary(op, a, b), own) = (self.kernel.values[variable].op, LinearForm::variable(variable)) else {
            return None;
        };
        let divisor = match op {
            Binary::Min => return Some([own.minus(&self.exact_form(a), 0)?, own.minus(&self.exact_form(b), 0)?]),
            Binary::Max => return Some([self.exact_form(a).minus(&own, 0)?, self.exact_form(b).minus(&own, 0)?]),
            Binary::Shr => 1 << (self.number(b)? & 31),
            Binary::Div => self.number(b)?,
            _ => return None,
        };
        let (multiple, dividend) = (own.scaled(divisor)?, self.exact_form(a));
        Some([multiple.minus(&dividend, 0)?, dividend.minus(&multiple, 1 - divisor)?])
    }

    /// Tries the cheaper proofs first.
    fn proves(&mut self, Obligation { operand, allowed, .. }: Obligation) -> bool {
        if allowed.contains(self.defined_range(operand)) || allowed.contains(self.range(operand)) {
            return true;
        }
        let form = self.form(operand);
        let constraints = self.related_constraints(&form, true);
        self.solve(&form, &constraints).is_some_and(|bounds| bounds.lo > bounds.hi || allowed.contains(bounds))
    }
}
