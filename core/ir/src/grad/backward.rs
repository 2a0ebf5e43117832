//! The reverse pass over the expressions of one stage: from the adjoints of its values to those of what it reads.

use rustc_hash::{FxHashMap, FxHashSet};

use super::build::{Builder, COSTLY, slope_type};
use super::loops::Unrolled;
use super::read::{Axis, Flow, Masking, Read, Seed};
use super::{Fallible, Variable, refusal};
use crate::limits::{MAX_EXPRESSION_DEPTH, MAX_OPERATIONS};
use crate::{BinaryOp, ExprId, ExprKind, Exprs, ForLoop, LoopId, Reduction, ReductionKind, State, Type, UnaryOp};

/// How far back a read looks for another of the same point, to merge with.
const MERGE_WINDOW: usize = 256;
const MAX_STENCIL_STEPS: i64 = 64;

/// The floats under `roots` whose slope with respect to one of `variables` may not be 0, and the integers that may hold
/// the bits of such a float.
pub fn active_exprs(exprs: &Exprs, roots: &[ExprId], variables: &FxHashSet<Variable>) -> FxHashSet<ExprId> {
    let mut active = FxHashSet::default();
    for expr in exprs.reachable(roots.iter().copied()) {
        let is_alike = |operand: &ExprId| exprs[*operand].ty.is_float() == exprs[expr].ty.is_float();
        let is_active = match exprs[expr].kind {
            _ if exprs[expr].ty == Type::Bool => false,
            ExprKind::Param(param) => variables.contains(&Variable::Param(param)),
            ExprKind::Call { func, .. } => variables.contains(&Variable::Func(func)),
            ExprKind::Unary(UnaryOp::Math(function), _) if function.is_rounding() => false,
            ExprKind::Unary(UnaryOp::Bitcast, value) | ExprKind::Report { value, .. } => active.contains(&value),
            _ => exprs.operands(expr).iter().any(|operand| active.contains(operand) && is_alike(operand)),
        };
        active.extend(is_active.then_some(expr));
    }
    active
}

/// The reads of `variables` in the expressions of `seed`.
pub fn reads(build: &mut Builder, seed: &Seed, variables: &FxHashSet<Variable>) -> Fallible<Vec<Read>> {
    let (mut reads, mut seeds) = (Vec::new(), vec![seed.clone()]);
    while let Some(seed) = seeds.pop() {
        let roots: Vec<ExprId> = seed.roots.iter().map(|root| root.0).collect();
        let active = active_exprs(&build.pipeline.exprs, &roots, variables);
        let (clamps, flows) = Default::default();
        let mut pass = Backward { build, stored: &seed.stored, active, clamps, flows, reads, seeds };
        pass.run(&seed.roots, &seed.axes, None)?;
        (reads, seeds) = (pass.reads, pass.seeds);
    }
    Ok(reads)
}

pub struct Backward<'b, 'a> {
    pub build: &'b mut Builder<'a>,
    stored: &'b [(ExprId, ExprId)],
    active: FxHashSet<ExprId>,
    /// The `min`s and `max`es that make up a `clamp`.
    pub clamps: FxHashSet<ExprId>,
    /// What has reached each expression so far, in the innermost reduction under way.
    flows: FxHashMap<ExprId, Vec<Flow>>,
    reads: Vec<Read>,
    /// Of the expressions that stand for loops and arrays, which take a pass of their own.
    seeds: Vec<Seed>,
}

impl Backward<'_, '_> {
    /// Inside the `loops` of a reduction it stops at loop-invariant expressions, and returns them with their adjoints.
    fn run(
        &mut self,
        roots: &[(ExprId, Flow)],
        axes: &[Axis],
        loops: Option<&[ForLoop]>,
    ) -> Fallible<Vec<(ExprId, Flow)>> {
        let outer = std::mem::take(&mut self.flows);
        roots.iter().for_each(|&(root, flow)| self.send(root, flow));
        let mut invariants = Vec::new();
        for expr in self.build.pipeline.exprs.reachable(roots.iter().map(|root| root.0)).into_iter().rev() {
            let Some(flows) = self.flows.remove(&expr) else { continue };
            self.build.span = self.build[expr].span;
            let flow = self.merge(&flows);
            let depth = self.build[flow.value].depth.max(self.build[flow.guard].depth);
            MAX_EXPRESSION_DEPTH.check(depth as usize, self.build.span)?;
            MAX_OPERATIONS.check(self.build.pipeline.exprs.len(), self.build.span)?;
            if loops.is_some_and(|loops| loops.iter().all(|each| !self.build.depends_on(expr, &[each.var]))) {
                invariants.push((expr, flow));
            } else {
                self.step(expr, flow, axes)?;
            }
        }
        self.flows = outer;
        Ok(invariants)
    }

    pub fn is_active(&self, expr: ExprId) -> bool {
        self.active.contains(&expr) && self.build[expr].ty.is_float()
    }

    pub fn send(&mut self, expr: ExprId, flow: Flow) {
        if self.is_active(expr) && !self.build.is_number(flow.value, 0.0) && !self.build.is_number(flow.guard, 0.0) {
            let value = self.build.cast(flow.value, slope_type(self.build[expr].ty));
            self.flows.entry(expr).or_default().push(Flow { value, ..flow });
        }
    }

    /// Sends `flow` only where `condition` holds.
    pub fn send_if(&mut self, expr: ExprId, condition: ExprId, flow: Flow) {
        let guard = self.build.binary(BinaryOp::And, flow.guard, condition);
        self.send(expr, Flow { guard, ..flow });
    }

    fn merge(&mut self, flows: &[Flow]) -> Flow {
        let (build, mut merged) = (&mut *self.build, flows[0]);
        let is_one_guard = flows.iter().all(|flow| build.same(&[flow.guard], &[merged.guard]));
        let mut terms = Vec::new();
        for flow in flows {
            terms.push(if is_one_guard { flow.value } else { build.guarded(flow.guard, flow.value) });
            merged.masking = merged.masking.max(flow.masking);
        }
        merged.value = build.total(build[merged.value].ty, &terms);
        if !is_one_guard {
            merged.guard =
                flows[1..].iter().fold(merged.guard, |any, flow| build.binary(BinaryOp::Or, any, flow.guard));
        }
        merged
    }

    /// The value of `expr`, for use in a slope.
    pub fn forward(&mut self, expr: ExprId) -> ExprId {
        let stored = self.stored.iter().find(|stored| stored.0 == expr);
        let value = stored.map_or_else(|| self.build.lift_reductions(expr), |stored| stored.1);
        let ty = self.build[expr].ty;
        if ty.is_float() { self.build.cast(value, slope_type(ty)) } else { value }
    }

    /// `flow` as a read of a Func, if it costs more than `limit`.
    fn hoisted(&mut self, flow: Flow, limit: u32) -> Flow {
        let value = self.build.guarded(flow.guard, flow.value);
        if self.build.facts(value).cost <= limit {
            return flow;
        }
        Flow { value: self.build.hoist(&[value], "term")[0], guard: self.build.always(), ..flow }
    }

    fn step(&mut self, expr: ExprId, flow: Flow, axes: &[Axis]) -> Fallible<()> {
        match self.build[expr].kind.clone() {
            ExprKind::Param(param) => self.read(Variable::Param(param), &[], 0, flow, axes),
            ExprKind::Call { func, args, component } => self.read(Variable::Func(func), &args, component, flow, axes),
            ExprKind::Cast(value) | ExprKind::Report { value, .. } => self.send(value, flow),
            ExprKind::Unary(op, operand) => self.unary(expr, op, operand, flow)?,
            ExprKind::Binary(op, left, right) => {
                // The taps of a stencil each need the adjoint at another point.
                let is_stencil = matches!(op, BinaryOp::Add | BinaryOp::Sub)
                    && self.build.facts(flow.value).cost > COSTLY
                    && self.has_shifted_reads(expr);
                let flow = if is_stencil { self.hoisted(flow, COSTLY) } else { flow };
                self.binary(expr, op, [left, right], flow);
            }
            ExprKind::Select { condition, then, otherwise } => {
                let flow = Flow { masking: flow.masking.max(self.masking_of(condition, then, otherwise)), ..flow };
                let condition = self.forward(condition);
                self.choose(condition, [then, otherwise], flow);
            }
            ExprKind::Mux { index, arms } => {
                let (index, flow) = (self.forward(index), Flow { masking: Masking::Selected, ..flow });
                for (position, &arm) in arms.iter().enumerate() {
                    let position_expr = self.build.int(position as i64);
                    let is_taken = if position + 1 < arms.len() {
                        self.build.binary(BinaryOp::Eq, index, position_expr)
                    } else {
                        let earlier = [self.build.int(0), self.build.int(position as i64 - 1)];
                        let is_earlier = self.build.is_within(index, earlier);
                        self.build.unary(UnaryOp::Not, is_earlier)
                    };
                    self.send_if(arm, is_taken, flow);
                }
            }
            ExprKind::Reduce { reduction, component } => {
                let reduction = self.build.pipeline.exprs.reductions[reduction].clone();
                self.reduction(expr, &reduction, component, flow, axes)?;
            }
            ExprKind::Loop { id, component }
                if self.build.pipeline.exprs.loops[id].states.iter().all(|state| state.length.is_none()) =>
            {
                self.sequential_loop(expr, (id, component), flow, axes)?;
            }
            ExprKind::Loop { .. } | ExprKind::Element { .. } => {
                let roots = vec![(self.build.without_arrays(expr)?, flow)];
                match self.seeds.last_mut().filter(|seed| self.build.same_axes(&seed.axes, axes)) {
                    Some(seed) => seed.roots.extend(roots),
                    None => self.seeds.push(Seed { roots, axes: axes.to_vec(), stored: Vec::new() }),
                }
            }
            _ => return Err(refusal(self.build.span, "this expression")),
        }
        Ok(())
    }

    fn masking_of(&mut self, condition: ExprId, then: ExprId, otherwise: ExprId) -> Masking {
        let is_by_data = self.build.facts(condition).reads_data;
        let is_arm =
            |side| self.is_active(side) && [then, otherwise].iter().any(|&arm| self.build.same(&[side], &[arm]));
        let is_clamped = |&arg: &ExprId| matches!(self.build[arg].kind, ExprKind::Binary(BinaryOp::Max, ..));
        match (&self.build[condition].kind, &self.build[then].kind) {
            // A rectifier, such as `select(v > 0, v, 0)`, is a `max` by another name.
            (&ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, left, right), _) if is_arm(left) || is_arm(right) => {
                Masking::Lost
            }
            _ if is_by_data => Masking::Selected,
            // As in `mean`: either nothing is passed over, or the result is NaN anyway.
            (_, ExprKind::Const(value)) if value.to_f64().is_nan() && self.build[condition].free_vars.is_empty() => {
                Masking::None
            }
            // A constant exterior passes over no point of its source.
            (_, ExprKind::Call { args, .. })
                if args.iter().any(is_clamped) && self.build[otherwise].free_vars.is_empty() =>
            {
                Masking::None
            }
            _ => Masking::Holes,
        }
    }

    /// Takes the adjoints of all of a loop's results at once.
    fn sequential_loop(
        &mut self,
        expr: ExprId,
        (id, component): (LoopId, usize),
        flow: Flow,
        axes: &[Axis],
    ) -> Fallible<()> {
        let each = self.build.pipeline.exprs.loops[id].clone();
        let mut flows = vec![Vec::new(); each.states.len()];
        flows[component].push(flow);
        let mut waiting: Vec<ExprId> = self.flows.keys().copied().collect();
        waiting.sort_unstable();
        for other in waiting {
            if let ExprKind::Loop { id: own, component } = self.build[other].kind
                && own == id
            {
                flows[component].extend(self.flows.remove(&other).unwrap_or_default());
            }
        }
        let adjoint = |(flows, state): (&Vec<Flow>, &State)| {
            let terms: Vec<ExprId> = flows.iter().map(|flow| self.build.guarded(flow.guard, flow.value)).collect();
            let (total, guard) = (self.build.total(slope_type(self.build[state.next].ty), &terms), self.build.always());
            self.hoisted(Flow { value: total, guard, ..flow }, 1).value
        };
        let adjoints: Vec<ExprId> = flows.iter().zip(&each.states).map(adjoint).collect();
        let Unrolled { firsts, nexts, axis } = self.build.through_loop(expr, &each, &adjoints, axes)?;
        firsts.into_iter().for_each(|(first, flow)| self.send(first, flow));
        self.seeds.push(Seed { roots: nexts, axes: [&[axis], axes].concat(), stored: Vec::new() });
        Ok(())
    }

    /// Sends `flow` to the first of `arms` where `condition` holds, and elsewhere to the second.
    pub fn choose(&mut self, condition: ExprId, arms: [ExprId; 2], flow: Flow) {
        self.send_if(arms[0], condition, flow);
        let negation = self.build.unary(UnaryOp::Not, condition);
        self.send_if(arms[1], negation, flow);
    }

    /// Whether it has two active calls at different points, whose indices no data decides.
    fn has_shifted_reads(&mut self, expr: ExprId) -> bool {
        let mut first: Option<Vec<ExprId>> = None;
        self.build.pipeline.exprs.reachable([expr]).into_iter().any(|inner| {
            let ExprKind::Call { args, .. } = self.build[inner].kind.clone() else { return false };
            self.is_active(inner)
                && args.iter().any(|&arg| !self.build[arg].free_vars.is_empty())
                && args.iter().all(|&arg| !self.build.facts(arg).reads_data)
                && !self.build.same(first.get_or_insert_with(|| args.clone()), &args)
        })
    }

    fn read(&mut self, source: Variable, args: &[ExprId], component: usize, flow: Flow, axes: &[Axis]) {
        let args: Vec<ExprId> = args.iter().map(|&arg| self.forward(arg)).collect();
        let build = &mut *self.build;
        let is_same_point = |read: &&mut Read| {
            read.source == source && build.same(&read.args, &args) && build.same_axes(&read.axes, axes)
        };
        let Some(read) = self.reads.iter_mut().rev().take(MERGE_WINDOW).find(is_same_point) else {
            let types = source.slope_types(build.pipeline);
            let mut values: Vec<ExprId> = types.into_iter().map(|ty| build.float(ty, 0.0)).collect();
            values[component] = flow.value;
            let Flow { guard, masking, .. } = flow;
            return self.reads.push(Read { source, args, values, axes: axes.to_vec(), guard, masking });
        };
        let mut value = flow.value;
        if !build.same(&[read.guard], &[flow.guard]) {
            read.values.iter_mut().for_each(|value| *value = build.guarded(read.guard, *value));
            (read.guard, value) = (build.always(), build.guarded(flow.guard, value));
        }
        read.values[component] = build.binary(BinaryOp::Add, read.values[component], value);
        read.masking = read.masking.max(flow.masking);
    }

    fn reduction(
        &mut self,
        expr: ExprId,
        reduction: &Reduction,
        component: usize,
        flow: Flow,
        axes: &[Axis],
    ) -> Fallible<()> {
        let term = reduction.values[if reduction.kind.is_search() { 0 } else { component }];
        let (loops, mut flow) = (&reduction.loops[..], self.hoisted(flow, 1));
        let filter = match reduction.filter {
            Some(filter) => self.forward(filter),
            None => self.build.always(),
        };
        flow.guard = self.build.binary(BinaryOp::And, flow.guard, filter);
        // Looking for NaN in each term would keep a convolution or a matrix product from being scheduled as one.
        let steps = |each: &ForLoop| self.build.difference(each.end, each.start).unwrap_or(i64::MAX);
        let is_long = loops.iter().map(steps).fold(1, i64::saturating_mul) > MAX_STENCIL_STEPS;
        if self.build.facts(filter).reads_data {
            flow.masking = Masking::Selected;
        } else if flow.masking <= if is_long { Masking::Holes } else { Masking::Lost } {
            flow.masking = flow.masking.min(Masking::Summed);
        }
        match reduction.kind.combiner() {
            BinaryOp::Add => {}
            BinaryOp::Mul => {
                let others = self.other_factors(loops, filter, term);
                flow = self.scaled(flow, BinaryOp::Mul, others, false);
            }
            op => {
                let kind = if op == BinaryOp::Min { ReductionKind::ArgMin } else { ReductionKind::ArgMax };
                let mut value = self.forward(term);
                // An order statistic is the nearest term, which is safer than an equal one if rounding differs.
                if reduction.kind.fold().is_none() && !reduction.kind.is_search() {
                    let result = self.forward(expr);
                    value = self.build.binary(BinaryOp::Absd, value, result);
                }
                for (each, best) in loops.iter().zip(self.build.reduce_copy(kind, loops, filter, value)) {
                    let step = self.build.var(each.var);
                    let is_best = self.build.binary(BinaryOp::Eq, step, best);
                    flow.guard = self.build.binary(BinaryOp::And, flow.guard, is_best);
                }
                flow.masking = flow.masking.max(Masking::Lost);
            }
        }
        let (axes, earlier_reads) = ([self.build.axes_of(loops), axes.to_vec()].concat(), self.reads.len());
        for (invariant, flow) in self.run(&[(term, flow)], &axes, Some(loops))? {
            let value = self.build.reduce_copy(ReductionKind::Sum, loops, flow.guard, flow.value)[0];
            let guard = self.build.always();
            self.send(invariant, Flow { value, guard, ..flow });
        }
        for read in self.reads[earlier_reads..].iter_mut().filter(|_| reduction.filter.is_some()) {
            read.masking = read.masking.max(Masking::Holes);
        }
        Ok(())
    }

    /// The product of all of a reduction's terms but this step's. Zeros are set apart, so that nothing is divided by
    /// one. A lone zero is still a factor, for the sake of the second derivative.
    fn other_factors(&mut self, loops: &[ForLoop], filter: ExprId, term: ExprId) -> ExprId {
        let term = self.forward(term);
        let (ty, build) = (self.build[term].ty, &mut *self.build);
        let (zero, one) = (build.float(ty, 0.0), build.float(ty, 1.0));
        let is_zero = build.binary(BinaryOp::Eq, term, zero);
        let own = [
            (ReductionKind::Product, build.select(is_zero, one, term), BinaryOp::Div),
            (ReductionKind::Sum, build.select(is_zero, term, zero), BinaryOp::Sub),
            (ReductionKind::Sum, build.cast(is_zero, Type::F32), BinaryOp::Sub),
        ];
        let [nonzeros, zeros, zero_count] = own.map(|(kind, own, inverse)| {
            let all = build.reduce_copy(kind, loops, filter, own)[0];
            build.binary(inverse, all, own)
        });
        let [has_none, has_one] = [0.0, 1.0].map(|count| {
            let count = build.float(Type::F32, count);
            build.binary(BinaryOp::Eq, zero_count, count)
        });
        let with_zero = build.binary(BinaryOp::Mul, nonzeros, zeros);
        let with_zeros = build.guarded(has_one, with_zero);
        build.select(has_none, nonzeros, with_zeros)
    }
}
