//! Solves a read's indices for its variables, which turns a scatter into a gather.

use super::build::{Builder, VarMap};
use super::intervals::Scope;
use super::read::{Axis, Read};
use crate::rewrite::{copy_vars, definition, new_var, rewrite_stage};
use crate::{BinaryOp, ExprId, ExprKind, Exprs, ForLoop, VarId};

const MAX_SEARCHED_STEPS: i64 = 64;

/// The steps of a read that land on one point of its source.
pub struct Inverse {
    /// The axes that the point decides, each with its value in terms of the loops and the axes before it.
    solved: Vec<(Axis, ExprId)>,
    /// The axes that remain loops.
    loops: Vec<Axis>,
    /// The variables that are solved, or that a solution reads.
    fixed: Vec<VarId>,
    conditions: Vec<ExprId>,
    /// For each dimension: whether its index still depends on a loop.
    pub is_scattered: Vec<bool>,
    /// Whether it may pass over points inside its bounding box.
    pub has_holes: bool,
}

/// A read in terms of its source's variables: `d_source(args) += values for loops if conditions`.
pub struct Term {
    pub args: Vec<ExprId>,
    pub values: Vec<ExprId>,
    pub loops: Vec<ForLoop>,
    pub conditions: Vec<ExprId>,
}

impl Builder<'_> {
    /// `point` has a variable for each dimension of the source.
    pub fn invert(&mut self, read: &Read, point: &[ExprId]) -> Inverse {
        let mut inverse = Inverse {
            solved: Vec::new(),
            loops: read.axes.clone(),
            fixed: Vec::new(),
            conditions: self.conjuncts(read.guard),
            is_scattered: vec![true; point.len()],
            has_holes: false,
        };
        let mut args = read.args.clone();
        let split: Vec<_> = read.axes.iter().filter_map(|&axis| self.split(&mut inverse, axis, &mut args)).collect();
        let mut order: Vec<usize> = (0..point.len()).collect();
        crate::sort::by_key(&mut order, |&dimension| self[args[dimension]].free_vars.len());
        for &dimension in &order {
            inverse.is_scattered[dimension] = self.solve(&mut inverse, args[dimension], point[dimension]).is_none();
        }
        inverse.solved.extend(split);
        // The variables that differ between the steps that land on one point.
        let mut moving: Vec<VarId> = inverse.loops.iter().map(|axis| axis.var).collect();
        for &(axis, value) in &inverse.solved {
            moving.extend(self.depends_on(value, &moving).then_some(axis.var));
        }
        let unsolved: Vec<usize> = order.into_iter().filter(|&dimension| inverse.is_scattered[dimension]).collect();
        inverse.has_holes |= !unsolved.is_empty();
        if unsolved.iter().all(|&dimension| !self.depends_on(read.args[dimension], &moving)) {
            for dimension in unsolved {
                inverse.conditions.push(self.binary(BinaryOp::Eq, read.args[dimension], point[dimension]));
                inverse.is_scattered[dimension] = false;
            }
        }
        inverse
    }

    /// If `args` read `axis` only as `x / n` and `x % n`, makes those two the axes, and returns `x` in terms of them.
    fn split(&mut self, inverse: &mut Inverse, axis: Axis, args: &mut Vec<ExprId>) -> Option<(Axis, ExprId)> {
        let digit = |exprs: &Exprs, expr: ExprId| {
            let ExprKind::Binary(op, left, right) = exprs[expr].kind else { return None };
            let ExprKind::Const(by) = exprs[right].kind else { return None };
            let base = match (op, by.to_i64()) {
                _ if exprs[left].kind != ExprKind::Var(axis.var) => return None,
                (BinaryOp::Div | BinaryOp::Rem, base @ 2..) => base,
                (BinaryOp::Shr, count @ 1..31) => 1 << count,
                (BinaryOp::And, mask @ 1..0x4000_0000) if mask & (mask + 1) == 0 => mask + 1,
                _ => return None,
            };
            Some((base, matches!(op, BinaryOp::Rem | BinaryOp::And)))
        };
        let exprs = &self.pipeline.exprs;
        let (base, _) = exprs.reachable(args.clone()).into_iter().filter_map(|it| digit(exprs, it)).find(|it| it.1)?;
        let (count, (var, high)) = (self.int(base), new_var(self.pipeline, "k", self.span));
        let (low_axis, low) = self.new_loop(count);
        let stage = definition(Vec::new(), args.clone(), self.span);
        let split = rewrite_stage(&mut self.pipeline.exprs, &stage, |exprs, expr| {
            digit(exprs, expr).filter(|it| it.0 == base).map(|(_, is_low)| if is_low { low } else { high })
        });
        if split.values.iter().any(|&arg| self.depends_on(arg, &[axis.var])) {
            return None;
        }
        *args = split.values;
        let high_axis = Axis::new(var, axis.live.map(|end| self.binary(BinaryOp::Div, end, count)));
        let position = inverse.loops.iter().position(|each| each.var == axis.var)?;
        inverse.loops.splice(position..=position, [low_axis, high_axis]);
        Some((axis, self.plus(low, base, high)))
    }

    /// How many steps an axis is taken to have.
    fn length(&mut self, axis: &Axis) -> i64 {
        let count = self.count(axis.live);
        self.linear(count).as_constant().unwrap_or(if self.facts(count).reads_size { i64::MAX } else { 32 })
    }

    /// A new loop from 0 up to `count`.
    fn new_loop(&mut self, count: ExprId) -> (Axis, ExprId) {
        let (var, step) = new_var(self.pipeline, "k", self.span);
        (Axis::new(var, [self.int(0), self.offset(count, -1)]), step)
    }

    /// Solves `index == target` for the variable of `index` that has the most steps.
    fn solve(&mut self, inverse: &mut Inverse, index: ExprId, target: ExprId) -> Option<()> {
        let mut open = inverse.loops.clone();
        open.retain(|axis| !inverse.fixed.contains(&axis.var) && self.depends_on(index, &[axis.var]));
        let pivot = *open.iter().max_by_key(|axis| self.length(axis))?;
        let linear = self.linear(index);
        let mut with_pivot = linear.terms.iter().filter(|term| self.depends_on(term.0, &[pivot.var]));
        let (&(term, scale), None) = (with_pivot.next()?, with_pivot.next()) else { return None };
        let rest = linear.clone().without(term);
        // As in `x + W * y`, where each point would search all of `y` for its one step.
        let is_searched = |axis: &Axis| {
            rest.terms
                .iter()
                .any(|term| self.depends_on(term.0, &[axis.var]) && self[term.0].kind != ExprKind::Var(axis.var))
                && self.length(axis) > MAX_SEARCHED_STEPS
        };
        if open.iter().any(is_searched) {
            return None;
        }
        let remainder = self.linear(target).plus(-1, &rest);
        let (remainder, zero) = (self.expr_of(&remainder), self.int(0));

        if let ExprKind::Binary(op @ (BinaryOp::Div | BinaryOp::Shr), dividend, by) = self[term].kind {
            // `dividend / n == q` for each of the `n` dividends from `n * q`.
            let one = self.int(1);
            let divisor = if op == BinaryOp::Div { by } else { self.binary(BinaryOp::Shl, one, by) };
            if scale.abs() != 1 || !self.is_static(divisor) || !self.is_at_most(one, divisor) {
                return None;
            }
            let (quotient, (phase, step)) = (self.plus(zero, scale, remainder), self.new_loop(divisor));
            let first = self.binary(BinaryOp::Mul, divisor, quotient);
            let target = self.plus(first, 1, step);
            // What the quotient reads can't be solved for as well.
            let fixed = inverse.fixed.len();
            inverse.fixed.extend(&self[target].free_vars);
            if self.solve(inverse, dividend, target).is_none() {
                inverse.fixed.truncate(fixed);
                return None;
            }
            let position = inverse.loops.iter().take_while(|axis| inverse.fixed.contains(&axis.var)).count();
            inverse.loops.insert(position, phase);
            return Some(());
        }
        if self[term].kind != ExprKind::Var(pivot.var) {
            return None;
        }
        let mut value = self.plus(zero, scale.signum(), remainder);
        if scale.abs() > 1 {
            let stride = self.int(scale.abs());
            let is_alone = |var: VarId| rest.terms.iter().filter(|term| self.depends_on(term.0, &[var])).count() == 1;
            let tap = rest.terms.iter().find_map(|&(term, sign)| {
                let axis = open.iter().find(|axis| self[term].kind == ExprKind::Var(axis.var))?;
                (sign.abs() == 1 && is_alone(axis.var)).then_some((*axis, term, sign))
            });
            if let Some((axis, tap, sign)) = tap {
                // Of a strided stencil's taps, only one in each stride can land on a given point.
                let others = self.plus(remainder, sign, tap);
                let negated_first = self.plus(zero, -1, axis.live[0]);
                let distance = self.plus(negated_first, sign, others);
                let phase = self.binary(BinaryOp::Rem, distance, stride);
                let taps = self.count(axis.live);
                let rounded_up = self.offset(taps, scale.abs() - 1);
                let count = self.binary(BinaryOp::Div, rounded_up, stride);
                let ((each, step), first) = (self.new_loop(count), self.plus(axis.live[0], 1, phase));
                let tap_value = self.plus(first, scale.abs(), step);
                inverse.loops.insert(inverse.loops.iter().position(|it| it.var == axis.var)?, each);
                self.settle(inverse, axis, tap_value);
                let strides = self.binary(BinaryOp::Div, distance, stride);
                let strides = self.plus(strides, -1, step);
                value = self.plus(zero, sign * scale.signum(), strides);
            } else {
                let phase = self.binary(BinaryOp::Rem, value, stride);
                inverse.conditions.push(self.binary(BinaryOp::Eq, phase, zero));
                inverse.has_holes = true;
                value = self.binary(BinaryOp::Div, value, stride);
            }
        }
        self.settle(inverse, pivot, value);
        Some(())
    }

    fn settle(&self, inverse: &mut Inverse, axis: Axis, value: ExprId) {
        inverse.loops.retain(|each| each.var != axis.var);
        inverse.fixed.extend(self[value].free_vars.iter().chain([&axis.var]));
        inverse.solved.push((axis, value));
    }

    /// `scope` bounds the variables of `point`, and spares the guards and clamps that it proves needless.
    pub fn term(&mut self, read: &Read, inverse: &Inverse, point: &[ExprId], mut scope: Scope) -> Term {
        let (mut map, mut loops, mut conditions) = (VarMap::default(), Vec::new(), Vec::new());
        for axis in &inverse.loops {
            let [first, last] = axis.live;
            if self.difference(first, last) == Some(0) {
                map.insert(axis.var, first);
                continue;
            }
            // A plan for a range of sizes needs each loop to have a fixed start.
            let start = if self.as_constant(first).is_some() { first } else { self.int(0) };
            let ((vars, steps), count) = (copy_vars(self.pipeline, &[axis.var]), self.count(axis.live));
            let each = ForLoop { var: vars[0], start, end: self.plus(start, 1, count), reversed: false };
            let shift = self.plus(first, -1, start);
            map.insert(axis.var, self.plus(steps[0], 1, shift));
            scope.push((each.var, self.ends(&each).map(Some)));
            loops.push(each);
        }
        for &(axis, value) in &inverse.solved {
            let value = self.substitute(&[value], &map)[0];
            let value = self.simplified(value);
            let (mut clamped, reached) = (value, self.bounds(value, &scope));
            for (end, op) in [(1, BinaryOp::Min), (0, BinaryOp::Max)] {
                let ordered = |limit, value| if end == 0 { (limit, value) } else { (value, limit) };
                let [is_live, is_safe] = [axis.live[end], axis.safe[end]].map(|limit| {
                    reached[end].map(|it| ordered(limit, it)).is_some_and(|(low, high)| self.is_at_most(low, high))
                });
                if !is_live {
                    let (low, high) = ordered(axis.live[end], value);
                    conditions.push(self.binary(BinaryOp::Le, low, high));
                }
                // Bounds inference counts both arms of a `select`, so the guard isn't enough.
                if !is_safe {
                    clamped = self.binary(op, clamped, axis.safe[end]);
                }
            }
            if clamped != value && !self.is_at_most(axis.safe[0], axis.safe[1]) {
                conditions.push(self.binary(BinaryOp::Le, axis.safe[0], axis.safe[1]));
            }
            map.insert(axis.var, clamped);
        }
        let index =
            |dimension: usize| if inverse.is_scattered[dimension] { read.args[dimension] } else { point[dimension] };
        let all = [(0..point.len()).map(index).collect(), read.values.clone(), inverse.conditions.clone()].concat();
        let mut args = self.substitute(&all, &map);
        let mut values = args.split_off(point.len());
        conditions.extend(values.split_off(read.values.len()));
        Term { args, values, loops, conditions }
    }
}
