//! Adds up the reads of one Func into its adjoint: gathers in the definition, and an update for each scatter.

use super::Variable;
use super::build::{Builder, VarMap};
use super::intervals::{Bounds, Scope};
use super::invert::Term;
use super::read::{Axis, Masking, Read};
use crate::rewrite::{call_components, copy_vars, definition, map_stage, new_var};
use crate::{BinaryOp, ExprId, ExprKind, FuncId, ReductionKind, Stage, VarId};

/// The scatters that one update takes, as for the corners of an interpolation.
const MAX_MERGED_SCATTERS: usize = 16;

#[derive(Clone, Copy)]
pub struct Adjoint {
    pub func: FuncId,
    pub masking: Masking,
}

impl Builder<'_> {
    /// The adjoint of `source`, which is 0 where `reads` don't reach. With a `domain`, it may be read only there.
    pub fn accumulate(&mut self, source: Variable, reads: &[Read], domain: Option<&[[ExprId; 2]]>) -> Adjoint {
        let (types, source_vars) = (source.slope_types(self.pipeline), source.vars(self.pipeline));
        let (vars, point) = copy_vars(self.pipeline, &source_vars);
        let mut masking = reads.iter().map(|read| read.masking).max().unwrap_or(Masking::None);
        let mut parts = Vec::new();
        let reads = self.group_clamped(reads, &point);
        for read in self.merge_scatters(reads) {
            self.split_boundary(read, &mut parts);
        }
        let inverses: Vec<_> = parts.iter().map(|read| self.invert(read, &point)).collect();
        // A scatter may make the definition run outside the domain.
        let domain = domain.filter(|_| inverses.iter().all(|inverse| !inverse.is_scattered.contains(&true)));
        let scope: Scope =
            vars.iter().zip(domain.unwrap_or_default()).map(|(&var, ends)| (var, ends.map(Some))).collect();

        let (mut gathers, mut scatters) = (vec![Vec::new(); types.len()], Vec::new());
        for (read, inverse) in parts.into_iter().zip(inverses) {
            masking = masking.max(if inverse.has_holes { Masking::Holes } else { Masking::None });
            let term = self.term(&read, &inverse, &point, scope.clone());
            if inverse.is_scattered.contains(&true) {
                scatters.push(term);
            } else {
                gathers.iter_mut().zip(self.gather(term, &vars)).for_each(|(terms, value)| terms.push(value));
            }
        }
        let values = types.iter().zip(&gathers).map(|(&ty, terms)| self.total(ty, terms)).collect();
        let func = self.define("", &vars, values);
        for Term { args, values, loops, conditions } in scatters {
            let old = call_components(self.pipeline, func, &args, self.span);
            let add = |(old, value)| self.pipeline.exprs.binary(BinaryOp::Add, old, value, self.span);
            let values = old.into_iter().zip(values).map(add).collect();
            let condition = (!conditions.is_empty()).then(|| self.all(&conditions));
            self.add_stage(func, Stage { args, values, loops, condition, span: self.span });
        }
        Adjoint { func, masking }
    }

    fn gather(&mut self, Term { mut values, loops, conditions, .. }: Term, vars: &[VarId]) -> Vec<ExprId> {
        let steps: Vec<VarId> = loops.iter().map(|each| each.var).collect();
        let (inner, outer): (Vec<ExprId>, _) = conditions.into_iter().partition(|&it| self.depends_on(it, &steps));
        let summed: Vec<usize> = (0..values.len()).filter(|&it| !self.is_number(values[it], 0.0)).collect();
        if !loops.is_empty() && !summed.is_empty() {
            let (filter, terms) = (self.all(&inner), summed.iter().map(|&it| values[it]).collect::<Vec<_>>());
            let mut sums = self.reduce(ReductionKind::Sum, &loops, filter, &terms);
            if self[sums[0]].free_vars.len() < vars.len() {
                sums = self.hoist(&sums, "total");
            }
            summed.into_iter().zip(sums).for_each(|(component, sum)| values[component] = sum);
        }
        let guard = self.all(&outer);
        values.into_iter().map(|value| self.guarded(guard, value)).collect()
    }

    /// Whether no solution can be expected for an index, because data or a float decides it.
    pub fn is_opaque(&mut self, index: ExprId) -> bool {
        let exprs = &self.pipeline.exprs;
        exprs.reachable([index]).into_iter().any(|expr| {
            !exprs[expr].free_vars.is_empty()
                && (exprs[expr].ty.is_float() || matches!(exprs[expr].kind, ExprKind::Call { .. }))
        })
    }

    /// Joins scatters that differ only in indices that can't be inverted, so that they take one pass over their data.
    fn merge_scatters(&mut self, reads: Vec<Read>) -> Vec<Read> {
        let (mut groups, mut merged) = (Vec::<(Vec<ExprId>, Vec<Read>)>::new(), Vec::new());
        let any = self.always();
        for read in reads {
            if !read.args.iter().any(|&arg| self.is_opaque(arg)) {
                merged.push(read);
                continue;
            }
            let key = |&arg: &ExprId| if self[arg].free_vars.is_empty() || self.is_opaque(arg) { any } else { arg };
            let key: Vec<ExprId> = read.args.iter().map(key).collect();
            let fits = |(other_key, group): &&mut (Vec<ExprId>, Vec<Read>)| {
                group.len() < MAX_MERGED_SCATTERS
                    && self.same(other_key, &key)
                    && self.same_axes(&group[0].axes, &read.axes)
            };
            match groups.iter_mut().rfind(fits) {
                Some((_, group)) => group.push(read),
                None => groups.push((key, vec![read])),
            }
        }
        for (_, group) in groups {
            let ((var, index), mut read) = (new_var(self.pipeline, "corner", self.span), group[0].clone());
            let mut mux = |part: &dyn Fn(&Read) -> ExprId| {
                let arms: Vec<ExprId> = group.iter().map(part).collect();
                let is_uniform = arms.iter().all(|&arm| self.same(&[arm], &arms[..1]));
                if is_uniform {
                    arms[0]
                } else {
                    self.push(ExprKind::Mux { index, arms: arms.clone() }, self[arms[0]].ty)
                }
            };
            read.args.iter_mut().enumerate().for_each(|(at, arg)| *arg = mux(&|read| read.args[at]));
            read.values.iter_mut().enumerate().for_each(|(at, value)| *value = mux(&|read| read.values[at]));
            read.guard = mux(&|read| read.guard);
            read.axes.insert(0, Axis::new(var, [self.int(0), self.int(group.len() as i64 - 1)]));
            merged.push(read);
        }
        merged
    }

    /// If `index` is a clamp or a boundary condition: the coordinate that it limits, and where it leaves that alone.
    fn interior(&mut self, index: ExprId) -> (ExprId, Vec<Bounds>) {
        let (mut inner, mut limits) = (index, Vec::new());
        loop {
            match self[inner].kind {
                ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) => {
                    let (value, limit) = if self.is_static(left) { (right, left) } else { (left, right) };
                    if !self.is_static(limit) || self.is_static(value) {
                        return (inner, limits);
                    }
                    limits.push(if op == BinaryOp::Max { [Some(limit), None] } else { [None, Some(limit)] });
                    inner = value;
                }
                ExprKind::Select { condition, then, .. } => {
                    let found: Option<Vec<Bounds>> =
                        self.conjuncts(condition).into_iter().map(|it| self.limit_on(then, it)).collect();
                    let Some(found) = found else { return (inner, limits) };
                    limits.extend(found);
                    inner = then;
                }
                _ => return (inner, limits),
            }
        }
    }

    /// Treats reads such as `f(clamp(x + i, 0, n))` as reads through a boundary condition, which gets an adjoint.
    fn group_clamped(&mut self, reads: &[Read], point: &[ExprId]) -> Vec<Read> {
        let (mut groups, mut result) = (Vec::<(Vec<ExprId>, Vec<Read>)>::new(), Vec::new());
        for read in reads {
            let inner = Read { args: read.args.iter().map(|&arg| self.interior(arg).0).collect(), ..read.clone() };
            let is_shifted =
                |(&arg, &inner): (&ExprId, &ExprId)| arg != inner && !matches!(self[inner].kind, ExprKind::Var(_));
            let is_candidate = read.args.iter().zip(&inner.args).any(is_shifted)
                && !read.args.iter().any(|&arg| self.is_opaque(arg))
                && self.domain(std::slice::from_ref(&inner)).is_ok();
            let boundary = |dimension: usize| {
                let (stage, class) =
                    (definition(vec![], vec![read.args[dimension]], self.span), self[inner.args[dimension]].class);
                let replace = |exprs: &mut crate::Exprs, old: ExprId, new| {
                    if exprs[old].class == class { point[dimension] } else { new }
                };
                let index = map_stage(&mut self.pipeline.exprs, &stage, replace).values[0];
                (self[index].free_vars == self[point[dimension]].free_vars).then_some(index)
            };
            let Some(key) = is_candidate.then(|| (0..point.len()).map(boundary).collect::<Option<Vec<_>>>()).flatten()
            else {
                result.push(read.clone());
                continue;
            };
            match groups.iter_mut().find(|group| self.same(&group.0, &key)) {
                Some((_, group)) => group.push(inner),
                None => groups.push((key, vec![inner])),
            }
        }
        let point_vars: Vec<VarId> = point.iter().map(|&it| self[it].free_vars[0]).collect();
        for (key, group) in groups {
            let (source, domain) = (group[0].source, self.domain(&group).unwrap_or_default());
            let adjoint = self.accumulate(source, &group, Some(&domain));
            let read = self.whole_read(source, adjoint, &domain);
            let map: VarMap = point_vars.iter().copied().zip(read.args.clone()).collect();
            result.push(Read { args: self.substitute(&key, &map), ..read });
        }
        result
    }

    /// A read that hands `adjoint` on to `source`, point for point.
    pub fn whole_read(&mut self, source: Variable, adjoint: Adjoint, domain: &[[ExprId; 2]]) -> Read {
        let (vars, args) = copy_vars(self.pipeline, &self.pipeline.funcs[adjoint.func].vars.clone());
        let axes = vars.into_iter().zip(domain).map(|(var, &ends)| Axis::new(var, ends)).collect();
        let values = self.call(adjoint.func, &args);
        Read { source, args, values, axes, guard: self.always(), masking: adjoint.masking }
    }

    /// Divides a read through a boundary condition into its interior, which is a gather, and the strips around that.
    fn split_boundary(&mut self, mut read: Read, parts: &mut Vec<Read>) {
        let mut conditions = self.conjuncts(read.guard);
        for axis in &mut read.axes {
            let step = self.var(axis.var);
            conditions.retain(|&condition| {
                let limit = self.limit_on(step, condition);
                limit.map(|limit| axis.live = self.intersection(axis.live, limit)).is_none()
            });
        }
        read.guard = self.all(&conditions);
        for dimension in 0..read.args.len() {
            let (inner, limits) = self.interior(read.args[dimension]);
            let position = read.axes.iter().position(|axis| self[inner].kind == ExprKind::Var(axis.var));
            let Some(position) = position.filter(|_| !limits.is_empty()) else { continue };
            let axis = read.axes[position];
            let interior = limits.into_iter().fold(axis.live, |ends, limit| self.intersection(ends, limit));
            if !self.is_at_most(interior[0], axis.live[0]) || !self.is_at_most(axis.live[1], interior[1]) {
                // One loop takes both sides, by jumping over the interior.
                let ((var, step), count) = (new_var(self.pipeline, "edge", self.span), self.count(interior));
                let count = self.at_least_zero(count);
                let (is_before, after) = (self.binary(BinaryOp::Lt, step, interior[0]), self.plus(step, 1, count));
                let map = VarMap::from_iter([(axis.var, self.select(is_before, step, after))]);
                let mut strips = Read {
                    args: self.substitute(&read.args, &map),
                    values: self.substitute(&read.values, &map),
                    guard: self.substitute(&[read.guard], &map)[0],
                    ..read.clone()
                };
                strips.axes[position] = Axis::new(var, [axis.live[0], self.plus(axis.live[1], -1, count)]);
                parts.push(strips);
            }
            (read.args[dimension], read.axes[position].live) = (inner, interior);
        }
        parts.push(read);
    }
}
