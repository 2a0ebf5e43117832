//! `unroll_rounds(n)`: loop unrolling for an iteration, so that several rounds can share a kernel.
//!
//! A new iteration takes the rounds `n` at a time, with a copy of the step for each. The original one goes on from its
//! result, and takes the remainder.

use rustc_hash::FxHashMap;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::rewrite::{copy_vars, rewrite_stage};
use tintype_ir::{
    BinaryOp, Carried, DirectiveKind, ExprId, ExprKind, Exprs, Func, FuncId, Iteration, IterationId, Nesting, Number,
    Output, ReductionId, Scalar, Source, Type, VarId,
};

use super::{Origin, Rewrite, Schedule};

const MAX_UNROLLED_ROUNDS: i64 = 64;

impl Schedule {
    /// The iteration whose step gives `next`, and that step's Funcs with producers first; or why it can't be unrolled.
    pub(crate) fn unrollable_step(&self, next: FuncId) -> Result<(IterationId, Vec<FuncId>), String> {
        let (pipeline, nesting) = (&self.pipeline, Nesting::of(&self.pipeline));
        let id = nesting.innermost(next).filter(|&id| pipeline.iteration_outputs(id).get(1) == Some(&next));
        let id = id.ok_or("it isn't what an iteration's step gives")?;
        let Iteration { carried, done, .. } = &pipeline.iterations[id];
        let ([Carried { history: None, state, .. }], None) = (&carried[..], done) else {
            return Err("`iterate_until` and `grad` need the state after every round".into());
        };
        if self.func(next).types != self.func(*state).types {
            return Err("it holds a total that is wider than the state".into());
        }
        if !self.func(pipeline.iteration_outputs(id)[0]).is_computed()
            || matches!(self.of(next).origin, Some(Origin::Round { .. }))
        {
            return Err("its rounds are unrolled already".into());
        }
        let mut step = pipeline.topological_order([next].into_iter());
        step.retain(|&func| {
            nesting.innermost(func) == Some(id) && ![*state, pipeline.iterations[id].counter].contains(&func)
        });
        let is_plain = |func: FuncId| match &self.func(func).stages[..] {
            [only] => {
                pipeline.exprs.reachable(only.roots()).into_iter().all(|it| is_copyable(&pipeline.exprs[it].kind))
            }
            _ => false,
        };
        match step.iter().find(|&&func| !is_plain(func)) {
            Some(&func) => Err(format!("`{}` has an update, a loop, a `print` or a `require`", self.name(func))),
            None => Ok((id, step)),
        }
    }

    pub(super) fn unroll_rounds(&mut self, next: FuncId, count: i64, span: Span) -> Result<FuncId, Diagnostic> {
        let found = match count {
            ..=MAX_UNROLLED_ROUNDS => self.unrollable_step(next),
            _ => Err(format!("it takes at most {MAX_UNROLLED_ROUNDS} at a time")),
        };
        let (id, step) = found.map_err(|reason| {
            Diagnostic::schedule(span, format!("the rounds of `{}` can't be unrolled: {reason}", self.name(next)))
        })?;
        let (original, unrolled) = (self.pipeline.iterations[id].clone(), self.pipeline.iterations.next_idx());
        let carried = original.carried[0];
        let [counter, state, result] = [original.counter, carried.state, carried.result].map(|func| {
            let mut copy = self.func(func).clone();
            copy.vars = copy_vars(&mut self.pipeline, &copy.vars).0;
            if let Source::State { iteration, .. } = &mut copy.source {
                *iteration = unrolled;
            }
            self.add_copy(copy, None)
        });

        let exprs = &mut self.pipeline.exprs;
        let [zero, factor] = [0, count].map(|number| exprs.constant(Scalar::i32(number as i32), span));
        let rounds = exprs.binary(BinaryOp::Max, original.rounds, zero, span);
        let [trips, remainder] = [BinaryOp::Div, BinaryOp::Rem].map(|op| exprs.binary(op, rounds, factor, span));
        let trip = exprs.push(ExprKind::Call { func: counter, args: vec![], component: 0 }, Type::I32, span);
        let [trip_start, remainder_start] = [trip, trips].map(|it| exprs.binary(BinaryOp::Mul, it, factor, span));

        let mut last = state;
        for round in 0..count {
            let offset = self.pipeline.exprs.constant(Scalar::i32(round as i32), span);
            let number = self.pipeline.exprs.binary(BinaryOp::Add, trip_start, offset, span);
            let mut copies = FxHashMap::from_iter([(carried.state, last)]);
            for &func in &step {
                last = self.copy_for_round(func, round, &copies, (original.counter, number));
                copies.insert(func, last);
            }
        }
        for &func in &step {
            let stage = &mut self.pipeline.funcs[func].stages[0];
            *stage = rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, expr| {
                is_call_of(exprs, expr, original.counter)
                    .then(|| exprs.binary(BinaryOp::Add, expr, remainder_start, span))
            });
        }

        let pipeline = &mut self.pipeline;
        let start = pipeline.outputs.len();
        if let [first, own] = &mut pipeline.outputs[original.outputs.clone()] {
            let new = [first.clone(), Output { func: last, ..own.clone() }];
            first.func = result;
            pipeline.outputs.extend(new);
        }
        let (carried, outputs) =
            (vec![Carried { state, next: last, result, ..carried }], start..pipeline.outputs.len());
        pipeline.iterations.push(Iteration { rounds: trips, counter, carried, outputs, ..original });
        pipeline.iterations[id].rounds = remainder;
        Ok(last)
    }

    pub(super) fn in_round(&self, func: FuncId, round: i64, span: Span) -> Result<FuncId, Diagnostic> {
        self.find_by_origin(Origin::Round { of: func, round }).ok_or_else(|| {
            Diagnostic::schedule(span, format!("`{}` has no copy for round {round}", self.name(func)))
                .hint("`unroll_rounds(n)` makes them for the Funcs of a step, and numbers them from 0")
        })
    }

    /// Lets a printed schedule name the copies that the last rewrite made, which are among the Funcs from `first` on.
    pub(super) fn record_round_copies(&mut self, first: usize) {
        for copy in (first..self.funcs.len().saturating_sub(1)).map(FuncId::from_index) {
            if let Some(Origin::Round { of, round }) = self.of(copy).origin {
                let kind = DirectiveKind::InRound { number: Number::Literal(round) };
                self.rewrites.push(Rewrite { func: of, stage: 0, kind, loops: None, created: Some(copy) });
            }
        }
    }

    /// A copy of the pure `func` with variables of its own, which calls `copies` and has `number` for the `counter`.
    fn copy_for_round(
        &mut self,
        func: FuncId,
        round: i64,
        copies: &FxHashMap<FuncId, FuncId>,
        (counter, number): (FuncId, ExprId),
    ) -> FuncId {
        let (mut copy, exprs) = (self.func(func).clone(), &self.pipeline.exprs);
        let mut old_vars = copy.vars.clone();
        for node in exprs.reachable(copy.stages[0].roots()) {
            if let ExprKind::Reduce { reduction, .. } = exprs[node].kind {
                old_vars.extend(exprs.reductions[reduction].loops.iter().map(|each| each.var));
            }
        }
        let vars: FxHashMap<VarId, VarId> =
            old_vars.iter().copied().zip(copy_vars(&mut self.pipeline, &old_vars).0).collect();
        // By its old innermost variable.
        let mut reductions = FxHashMap::<VarId, ReductionId>::default();
        let exprs = &mut self.pipeline.exprs;
        copy.stages[0] = rewrite_stage(exprs, &copy.stages[0], |exprs, expr| {
            let mut kind = exprs[expr].kind.clone();
            match &mut kind {
                ExprKind::Var(var) => *var = vars[var],
                ExprKind::Call { func, .. } if *func == counter => return Some(number),
                ExprKind::Call { func, .. } => *func = *copies.get(func)?,
                ExprKind::Reduce { reduction, .. } => {
                    let mut renamed = exprs.reductions[*reduction].clone();
                    let key = renamed.loops[0].var;
                    renamed.loops.iter_mut().for_each(|each| each.var = vars[&each.var]);
                    let same = reductions.get(&key).copied().filter(|&it| exprs.reductions[it] == renamed);
                    *reduction = same.unwrap_or_else(|| exprs.reductions.push(renamed));
                    reductions.insert(key, *reduction);
                }
                _ => return None,
            }
            Some(exprs.push(kind, exprs[expr].ty, exprs[expr].span))
        });
        copy.vars.iter_mut().for_each(|var| *var = vars[var]);
        copy.reductions
            .iter_mut()
            .for_each(|it| *it = *reductions.get(&exprs.reductions[*it].loops[0].var).unwrap_or(it));
        copy.name = format!("{}.in_round({round})", copy.name);
        self.add_copy(copy, Some(Origin::Round { of: func, round }))
    }

    fn add_copy(&mut self, copy: Func, origin: Option<Origin>) -> FuncId {
        let id = self.pipeline.funcs.push(copy);
        self.register(id, origin);
        id
    }
}

fn is_call_of(exprs: &Exprs, expr: ExprId, callee: FuncId) -> bool {
    matches!(exprs[expr].kind, ExprKind::Call { func, .. } if func == callee)
}

/// A `require` must see all of each round's state, of which a copy computes only what the next round reads.
fn is_copyable(kind: &ExprKind) -> bool {
    use ExprKind::{Binary, Call, Cast, Const, Mux, Param, Reduce, Select, Size, Unary, Var};
    matches!(kind, Const(_) | Size(_) | Param(_) | Var(_) | Cast(_) | Unary(..) | Binary(..))
        || matches!(kind, Select { .. } | Mux { .. } | Call { .. } | Reduce { .. })
}
