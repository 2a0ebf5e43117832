//! What each operator makes of functions of the state, where the result keeps their form.

use tintype_ir::evaluate::neutral;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Scalar, Type, UnaryOp};

use super::{Form, Recognizer, is_clamp, link_order};
use crate::schedule::recurrence::Reset;

impl Recognizer<'_> {
    /// Of an expression that depends on the state.
    pub(super) fn form(&mut self, expr: ExprId) -> Option<Form> {
        if let Some(known) = self.forms.get(&expr) {
            return Some(known.clone());
        }
        let form = match self.exprs[expr].kind {
            ExprKind::Unary(UnaryOp::Neg, operand) => self.form(operand).map(|form| self.negated(form)),
            ExprKind::Binary(op, left, right) => self.binary(op, left, right),
            ExprKind::Select { condition, then, otherwise } if self.dependents.contains(&condition) => {
                self.extremum(condition, then, otherwise)
            }
            ExprKind::Select { condition, then, otherwise } => self.choice(condition, then, otherwise),
            _ => None,
        }?;
        self.forms.insert(expr, form.clone());
        Some(form)
    }

    fn binary(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> Option<Form> {
        use BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Shl, Sub, Xor};
        let (carried, other) = match [left, right].map(|operand| self.dependents.contains(&operand)) {
            [true, true] => return self.sum(op, left, right),
            [true, false] => (left, right),
            _ => (right, left),
        };
        let (form, operand) = (self.form(carried)?, if op == Shl { other } else { self.operand(other) });
        match op {
            Sub if carried == left => {
                let negated = self.exprs.push(ExprKind::Unary(UnaryOp::Neg, operand), self.ty, self.span);
                self.linked(form, Add, negated)
            }
            Sub => {
                let negated = self.negated(form);
                self.linked(negated, Add, operand)
            }
            Mul => Some(self.scaled(form, op, operand)),
            Div if carried == left && self.ty.is_float() => Some(self.scaled(form, op, operand)),
            Shl if carried == left => Some(self.scaled(form, op, operand)),
            Min | Max => self.agree_on_nan(false).and_then(|()| self.linked(form, op, operand)),
            Add | And | Or | Xor => self.linked(form, op, operand),
            _ => None,
        }
    }

    /// A sum or a difference of two linear forms.
    fn sum(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> Option<Form> {
        let [Some(mut left), Some(right)] = [left, right].map(|it| self.form(it)) else { return None };
        let right = match op {
            BinaryOp::Add => right,
            BinaryOp::Sub => self.negated(right),
            _ => return None,
        };
        [&left, &right].iter().all(|form| form.is_linear() && form.reset.is_none()).then_some(())?;
        for (own, &other) in left.weights.iter_mut().zip(&right.weights) {
            *own = self.apply(BinaryOp::Add, *own, other);
        }
        right.links.into_iter().try_fold(left, |form, (op, operand)| self.linked(form, op, operand))
    }

    /// A `select` that compares its arms, and so is a minimum or a maximum but for what it makes of NaN.
    fn extremum(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, low, high) = self.exprs[condition].kind else { return None };
        let op = match [[low, high], [then, otherwise]].map(|pair| pair.map(|it| self.exprs[it].class)) {
            [compared, arms] if compared == arms => BinaryOp::Min,
            [[low, high], arms] if [high, low] == arms => BinaryOp::Max,
            _ => return None,
        };
        let (carried, other) = if self.dependents.contains(&then) { (then, otherwise) } else { (otherwise, then) };
        let form = self.form(carried).filter(|_| !self.dependents.contains(&other))?;
        let operand = self.operand(other);
        if !self.ty.is_float() {
            return self.linked(form, op, operand);
        }
        // With a NaN the comparison fails. Either the state then stays, or the other arm replaces it.
        self.agree_on_nan(carried == otherwise)?;
        if carried == otherwise {
            let extreme = self.exprs.constant(self.extreme(op), self.span);
            let never_nan = self.apply(op, operand, extreme);
            return self.linked(form, op, never_nan);
        }
        let (form, is_number) = (self.linked(form, op, operand)?, self.apply(BinaryOp::Eq, operand, operand));
        Some(self.unless(form, is_number, operand))
    }

    /// A `select` whose condition doesn't depend on the state.
    fn choice(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let (keeps, carried, other) = match [then, otherwise].map(|arm| self.dependents.contains(&arm)) {
            [true, true] => return self.choice_of_forms(condition, then, otherwise),
            [true, false] => (condition, then, otherwise),
            _ => (self.exprs.push(ExprKind::Unary(UnaryOp::Not, condition), Type::Bool, self.span), otherwise, then),
        };
        let (form, value) = (self.form(carried)?, self.operand(other));
        Some(self.unless(form, keeps, value))
    }

    fn choice_of_forms(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Option<Form> {
        let [Some(a), Some(b)] = [then, otherwise].map(|arm| self.form(arm)) else { return None };
        let weights = a.weights.iter().zip(&b.weights).map(|(&a, &b)| self.select(condition, a, b)).collect();
        let ops = link_order(&a.links.iter().chain(&b.links).map(|link| link.0).collect::<Vec<_>>())?;
        let link = |op: BinaryOp| {
            // The neutral element of a minimum or a maximum depends on links that are yet to be met.
            let absent = (!is_clamp(op)).then(|| self.exprs.constant(neutral(op, self.ty), self.span));
            Some((op, self.select(condition, a.operand(op).or(absent)?, b.operand(op).or(absent)?)))
        };
        let links = ops.into_iter().map(link).collect::<Option<_>>()?;
        let reset = a.reset.or(b.reset).map(|any| {
            let never = Reset { keeps: self.exprs.constant(Scalar::bool(true), self.span), ..any };
            let [a, b] = [a.reset, b.reset].map(|reset| reset.unwrap_or(never));
            Reset { keeps: self.select(condition, a.keeps, b.keeps), value: self.select(condition, a.value, b.value) }
        });
        Some(Form { reset, weights, links })
    }

    /// `form` where `keeps` holds, and `value` elsewhere.
    fn unless(&mut self, form: Form, keeps: ExprId, value: ExprId) -> Form {
        let reset = form.reset.map_or(Reset { keeps, value }, |inner| Reset {
            keeps: self.apply(BinaryOp::And, keeps, inner.keeps),
            value: self.select(keeps, inner.value, value),
        });
        Form { reset: Some(reset), ..form }
    }

    /// `form op operand`. It joins the link of that operator, and is distributed over the later ones.
    fn linked(&mut self, form: Form, op: BinaryOp, operand: ExprId) -> Option<Form> {
        let ops = link_order(&form.links.iter().map(|link| link.0).chain([op]).collect::<Vec<_>>())?;
        let position = ops.iter().position(|&own| own == op)?;
        let link = |(index, own): (usize, BinaryOp)| match form.operand(own) {
            Some(old) if index >= position => (own, self.apply(op, old, operand)),
            old => (own, old.unwrap_or(operand)),
        };
        let links = ops.into_iter().enumerate().map(link).collect();
        let reset = form.reset.map(|reset| Reset { value: self.apply(op, reset.value, operand), ..reset });
        Some(Form { reset, links, ..form })
    }

    /// `form op factor`, for a product, a quotient or a shift.
    fn scaled(&mut self, mut form: Form, op: BinaryOp, factor: ExprId) -> Form {
        self.clamp_factors.extend((!form.is_linear()).then_some(factor));
        let operands = form.links.iter_mut().map(|link| &mut link.1);
        for number in form.weights.iter_mut().chain(operands).chain(form.reset.as_mut().map(|it| &mut it.value)) {
            *number = self.apply(op, *number, factor);
        }
        form
    }

    fn negated(&mut self, form: Form) -> Form {
        let minus_one = self.number(-1);
        self.scaled(form, BinaryOp::Mul, minus_one)
    }

    fn agree_on_nan(&mut self, keeps_nan: bool) -> Option<()> {
        (*self.keeps_nan.get_or_insert(keeps_nan) == keeps_nan).then_some(())
    }

    /// `left op right`, with weights of 0 and 1 folded.
    fn apply(&mut self, op: BinaryOp, left: ExprId, right: ExprId) -> ExprId {
        match op {
            BinaryOp::Mul | BinaryOp::Div | BinaryOp::Shl if self.is_number(left, 0) => left,
            BinaryOp::Mul if self.is_number(left, 1) => right,
            BinaryOp::Add if self.is_number(left, 0) => right,
            BinaryOp::Add if self.is_number(right, 0) => left,
            _ => self.exprs.binary(op, left, right, self.span),
        }
    }

    fn select(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> ExprId {
        if self.exprs[then].class == self.exprs[otherwise].class {
            return then;
        }
        self.exprs.push(ExprKind::Select { condition, then, otherwise }, self.exprs[then].ty, self.span)
    }
}
