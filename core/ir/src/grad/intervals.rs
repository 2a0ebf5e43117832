//! Bounds of an index as static expressions, since a gradient is built before the sizes are known.
//!
//! It follows [bounds inference](crate::bounds) rule for rule. So a gradient evaluates a Func only where the loss may.

use rustc_hash::FxHashMap;

use super::build::Builder;
use crate::interval::Range;
use crate::math::UnaryShape;
use crate::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, Source, Type, UnaryOp, VarId};

/// The least and the greatest value, where they are known. Those of an integer of any type are `i32`s.
pub type Bounds = [Option<ExprId>; 2];
pub type Scope = Vec<(VarId, Bounds)>;

/// An integer this large stands for a missing bound.
const UNBOUNDED: f64 = (1 << 30) as f64;
/// The calls that one query follows, and the depth of operations, which bounds its recursion.
const MAX_CALLS: u32 = 256;
const MAX_DEPTH: u32 = 200;

struct Query<'b, 'a> {
    build: &'b mut Builder<'a>,
    scope: Scope,
    known: FxHashMap<ExprId, Bounds>,
    calls: u32,
    depth: u32,
}

impl Builder<'_> {
    pub fn bounds(&mut self, expr: ExprId, scope: &[(VarId, Bounds)]) -> Bounds {
        Query { build: self, scope: scope.to_vec(), known: FxHashMap::default(), calls: 0, depth: 0 }.of(expr)
    }

    /// The least and the greatest value of a loop's variable.
    pub fn ends(&mut self, each: &ForLoop) -> [ExprId; 2] {
        [each.start, self.offset(each.end, -1)]
    }

    pub fn union(&mut self, first: Bounds, second: Bounds) -> Bounds {
        [(0, BinaryOp::Min), (1, BinaryOp::Max)].map(|(end, op)| Some(self.extreme(op, first[end]?, second[end]?)))
    }
}

impl Query<'_, '_> {
    fn of(&mut self, expr: ExprId) -> Bounds {
        let (class, ty) = (self.build[expr].class, self.build[expr].ty);
        if let Some(&known) = self.known.get(&class) {
            return known;
        }
        self.depth += 1;
        let is_symbolic = ty == Type::I32 || ty.is_float();
        let bounds = if is_symbolic && self.build.is_static(expr) { [Some(expr); 2] } else { self.of_varying(expr) };
        self.depth -= 1;
        *self.known.entry(class).or_insert(bounds)
    }

    fn of_varying(&mut self, expr: ExprId) -> Bounds {
        let ty = self.build[expr].ty;
        let range = match self.build[expr].kind.clone() {
            _ if self.depth > MAX_DEPTH => Range::of_type(ty),
            ExprKind::Const(value) => Range::around(ty, [value]),
            ExprKind::Param(param) => Range::around(ty, self.build.pipeline.params[param].extremes()),
            ExprKind::Var(var) => return self.scope.iter().rfind(|it| it.0 == var).map_or([None; 2], |it| it.1),
            ExprKind::Cast(operand) => {
                let (from, bounds) = (self.build[operand].ty, self.of(operand));
                if self.is_symbolic(bounds) && (ty == Type::I32 || ty.is_float()) {
                    return bounds.map(|end| Some(self.build.cast(end?, ty)));
                }
                self.range(operand).cast(from, ty)
            }
            ExprKind::Unary(op, operand) => match self.unary(op, operand) {
                Some(bounds) => return bounds,
                None if self.build[operand].ty == ty => self.range(operand).unary(op, ty),
                None => Range::of_type(ty),
            },
            ExprKind::Binary(op, ..) if op.compares() => Range::of_type(ty),
            ExprKind::Binary(op, left, right) => match self.binary(expr, op, left, right) {
                Some(bounds) => return bounds,
                None if op == BinaryOp::Mul && self.build.same(&[left], &[right]) => self.range(left).square(ty),
                None => self.range(left).binary(op, self.build[left].ty, self.range(right)),
            },
            ExprKind::Select { condition, then, otherwise } => {
                let (then, otherwise) = (self.of(then), self.of(otherwise));
                if self.build.is_static(condition) {
                    return [0, 1].map(|end| Some(self.build.select(condition, then[end]?, otherwise[end]?)));
                }
                return self.build.union(then, otherwise);
            }
            ExprKind::Mux { arms, .. } => {
                let arms: Vec<Bounds> = arms.iter().map(|&arm| self.of(arm)).collect();
                return arms.into_iter().reduce(|all, arm| self.build.union(all, arm)).unwrap_or_default();
            }
            ExprKind::Call { func, args, component } => return self.call(func, &args, component),
            ExprKind::Reduce { reduction, component } => {
                let reduction = self.build.pipeline.exprs.reductions[reduction].clone();
                let mut loops = Scope::new();
                reduction.loops.iter().for_each(|each| loops.push((each.var, self.build.ends(each).map(Some))));
                let is_search = reduction.kind.is_search();
                if is_search && component < loops.len() {
                    return loops[component].1;
                }
                let term = reduction.values[if is_search { 0 } else { component }];
                let term = self.within([self.scope.clone(), loops].concat(), term);
                let count = reduction.loops.iter().try_fold(1u64, |count, each| {
                    Some(count.saturating_mul(self.build.difference(each.end, each.start)?.max(0) as u64))
                });
                match (reduction.kind.combiner(), count) {
                    (BinaryOp::Min | BinaryOp::Max, _) => return term,
                    (BinaryOp::Add, Some(count)) => self.numbers(term, ty).union(Range::ZERO).sum_of(ty, count),
                    _ => Range::of_type(ty),
                }
            }
            ExprKind::Report { value, .. } => return self.of(value),
            _ => Range::of_type(ty),
        };
        self.constants(range, ty)
    }

    fn is_symbolic(&self, bounds: Bounds) -> bool {
        bounds.into_iter().flatten().any(|end| self.build.as_constant(end).is_none())
    }

    fn range(&mut self, expr: ExprId) -> Range {
        let bounds = self.of(expr);
        self.numbers(bounds, self.build[expr].ty)
    }

    /// The ends that are constants, and the type's for the others.
    fn numbers(&self, bounds: Bounds, ty: Type) -> Range {
        let ([lo, hi], whole) = (bounds.map(|end| Some(self.build.as_constant(end?)?.to_f64())), Range::of_type(ty));
        let lo = lo.filter(|lo| !lo.is_nan()).unwrap_or(whole.lo);
        Range::new(lo, hi.filter(|hi| !hi.is_nan()).unwrap_or(whole.hi).max(lo))
    }

    fn constants(&mut self, range: Range, ty: Type) -> Bounds {
        [range.lo, range.hi].map(|end| match ty.is_float() {
            true => end.is_finite().then(|| self.build.float(ty, end)),
            false => (end.abs() < UNBOUNDED).then(|| self.build.int(end as i64)),
        })
    }

    /// `None` leaves it to arithmetic on numbers.
    fn unary(&mut self, op: UnaryOp, operand: ExprId) -> Option<Bounds> {
        let [lo, hi] = Some(self.of(operand)).filter(|&bounds| self.is_symbolic(bounds))?;
        let is_increasing = |function: crate::UnaryMath| match function.info().shape {
            UnaryShape::Monotonic { domain } if domain[1].is_infinite() => domain[0].is_infinite(),
            shape => shape == UnaryShape::Rounding,
        };
        match op {
            UnaryOp::Neg => Some([hi, lo].map(|end| Some(self.build.unary(op, end?)))),
            UnaryOp::Math(function) if is_increasing(function) => {
                Some([lo, hi].map(|end| Some(self.build.unary(op, end?))))
            }
            UnaryOp::Abs => {
                let (ty, lo, hi) = (self.build[operand].ty, self.build.unary(UnaryOp::Neg, lo?), hi?);
                let (zero, negated) = (self.build.float(ty, 0.0), self.build.unary(UnaryOp::Neg, hi));
                let least = [self.build.unary(UnaryOp::Neg, lo), negated].into_iter();
                let least = least.fold(zero, |least, end| self.build.extreme(BinaryOp::Max, least, end));
                Some([Some(least), Some(self.build.extreme(BinaryOp::Max, lo, hi))])
            }
            _ => None,
        }
    }

    /// `None` leaves it to arithmetic on numbers.
    fn binary(&mut self, expr: ExprId, op: BinaryOp, left: ExprId, right: ExprId) -> Option<Bounds> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let ty = self.build[expr].ty;
        if ty == Type::I32 && matches!(op, Add | Sub | Mul | Shl) {
            let linear = self.build.linear(expr);
            if linear.terms != [(self.build[expr].class, 1)] {
                let constant = self.build.int(linear.constant);
                return Some([0, 1].map(|end| {
                    linear.terms.iter().try_fold(constant, |sum, &(term, coefficient)| {
                        let term = self.of(term)[end ^ usize::from(coefficient < 0)]?;
                        let sum = self.build.plus(sum, coefficient, term);
                        self.build.as_constant(sum).is_none_or(|it| it.to_f64().abs() < UNBOUNDED).then_some(sum)
                    })
                }));
            }
        }
        let (a, b) = (self.of(left), self.of(right));
        if !self.is_symbolic(a) && !self.is_symbolic(b) {
            return None;
        }
        let (build, is_fixed) = (&mut *self.build, b[0].is_some() && b[0] == b[1]);
        Some(match op {
            Add => [0, 1].map(|end| Some(build.binary(op, a[end]?, b[end]?))),
            Sub => [0, 1].map(|end| Some(build.binary(op, a[end]?, b[1 - end]?))),
            Min | Max => [0, 1].map(|end| match (a[end], b[end]) {
                (Some(a), Some(b)) => Some(build.extreme(op, a, b)),
                (a, b) => a.or(b).filter(|_| (end == 1) == (op == Min)),
            }),
            Mul | Div | Shl | Shr if op == Mul || is_fixed => {
                let corners = [a[0]?, a[1]?].map(|a| [b[0], b[1]].map(|b| Some(build.binary(op, a, b?))));
                if is_fixed && (op == Shr || build.as_constant(b[0]?).is_some_and(|it| it.to_f64() > 0.0)) {
                    return Some([corners[0][0], corners[1][0]]);
                }
                let corners = corners.as_flattened().iter().map(|&corner| [corner; 2]);
                corners.reduce(|all, corner| build.union(all, corner))?
            }
            Rem if is_fixed => {
                let (zero, divisor) = (build.float(ty, 0.0), b[0]?);
                if ty.is_float() {
                    return Some(build.union([Some(zero); 2], b));
                }
                let size = if build.is_at_most(zero, divisor) { divisor } else { build.unary(UnaryOp::Abs, divisor) };
                let last = build.offset(size, -1);
                [Some(zero), Some(build.at_least_zero(last))]
            }
            _ => return None,
        })
    }

    fn call(&mut self, id: FuncId, args: &[ExprId], component: usize) -> Bounds {
        let func = &self.build.pipeline.funcs[id];
        let ty = func.types[component];
        match (&func.source, &func.stages[..]) {
            (Source::Table(table), _) => self.constants(Range::around(ty, table.scalars()), ty),
            (_, [stage]) if self.calls < MAX_CALLS => {
                let (vars, value) = (func.vars.clone(), stage.values[component]);
                self.calls += 1;
                let scope = vars.into_iter().zip(args).map(|(var, &arg)| (var, self.of(arg))).collect();
                self.within(scope, value)
            }
            _ => self.constants(Range::of_type(ty), ty),
        }
    }

    fn within(&mut self, scope: Scope, expr: ExprId) -> Bounds {
        let outer = (std::mem::replace(&mut self.scope, scope), std::mem::take(&mut self.known));
        let bounds = self.of(expr);
        (self.scope, self.known) = outer;
        bounds
    }
}
