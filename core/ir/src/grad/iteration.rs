//! `iterate`, backwards: another iteration of as many rounds, whose state is the adjoint of the first's.
//!
//! Each round recomputes the step from the state that the forward round recorded, and goes back through that copy.
//! What the step reads from outside gets a state too, which adds up its adjoint over the rounds.

use rustc_hash::{FxHashMap, FxHashSet};

use super::accumulate::Adjoint;
use super::build::{Builder, VarMap};
use super::read::{Masking, Read};
use super::sweep::{Pending, Sweep};
use super::{Fallible, Variable, refusal};
use crate::rewrite::{call_components, copy_of, copy_vars, rewrite_stage};
use crate::{Carried, ExprId, ExprKind, Func, FuncId, Iteration, IterationId, Pipeline, Source, Stage, Type};

/// The backward iteration for one loss.
#[derive(Clone)]
pub struct Rewind {
    id: IterationId,
    /// Of the step's Funcs. A state's reads the history.
    copies: FxHashMap<FuncId, FuncId>,
    /// The forward iteration's, each beside the one that holds its adjoint.
    carried: Vec<(Carried, Carried)>,
    masking: Masking,
}

/// Those of an iteration's Funcs that its rounds fill for the world outside.
pub fn results(iteration: &Iteration) -> impl Iterator<Item = FuncId> {
    iteration.carried.iter().flat_map(|carried| [carried.result].into_iter().chain(carried.history))
}

/// The Funcs that change with the rounds of an iteration, those of inner iterations included. Producers come first.
pub fn step_funcs(pipeline: &Pipeline, id: IterationId) -> Vec<FuncId> {
    let own = |Iteration { carried, counter, done, .. }: &Iteration| {
        let funcs = carried.iter().flat_map(|it| [it.state, it.next].into_iter().chain(it.new));
        funcs.chain([*counter]).chain(*done).collect::<Vec<_>>()
    };
    let mut inside = FxHashSet::from_iter(own(&pipeline.iterations[id]));
    let mut order = pipeline.topological_order(pipeline.iterations[id].carried.iter().map(|it| it.next));
    loop {
        let known = inside.len();
        for &func in &order {
            if pipeline.dependencies(func).iter().any(|other| inside.contains(other)) && inside.insert(func) {
                let inner = pipeline.finished_iteration(func).map(|inner| &pipeline.iterations[inner]);
                inside.extend(
                    inner.into_iter().flat_map(|it| own(it).into_iter().chain(it.carried.iter().map(|it| it.first))),
                );
            }
        }
        if inside.len() == known {
            order.retain(|func| inside.contains(func));
            return order;
        }
    }
}

impl Builder<'_> {
    fn state_extents(&self, state: FuncId) -> Vec<ExprId> {
        if let Source::State { extents, .. } = &self.pipeline.funcs[state].source {
            extents.clone()
        } else {
            Vec::new()
        }
    }

    fn state_domain(&mut self, state: FuncId) -> Vec<[ExprId; 2]> {
        self.state_extents(state).into_iter().map(|extent| [self.int(0), self.offset(extent, -1)]).collect()
    }

    fn new_state(&mut self, iteration: IterationId, role: &str, types: Vec<Type>, extents: Vec<ExprId>) -> FuncId {
        let var = |dimension| crate::rewrite::new_var(self.pipeline, &format!("_{dimension}"), self.span).0;
        let vars: Vec<_> = (0..extents.len()).map(var).collect();
        self.declare(role, &vars, types, Source::State { iteration, extents })
    }

    /// A state that starts as `first`. Its `next` is still to be set.
    fn new_carried(&mut self, iteration: IterationId, first: FuncId, extents: &[ExprId]) -> Carried {
        let types = self.pipeline.funcs[first].types.clone();
        let [state, result] =
            ["state", "rounds"].map(|role| self.new_state(iteration, role, types.clone(), extents.to_vec()));
        Carried { first, state, next: first, new: None, result, history: None }
    }

    /// A pure Func that nothing else calls, as an iteration needs.
    fn own_copy(&mut self, func: FuncId, role: &str) -> FuncId {
        copy_of(self.pipeline, func, format!("d_{}_{role}", self.name), None)
    }

    /// Adds a copy of each of `funcs` to `copies`, and of the iterations among them. They call each other.
    fn copy_funcs(&mut self, funcs: &[FuncId], copies: &mut FxHashMap<FuncId, FuncId>) {
        let mut inner: Vec<IterationId> = funcs.iter().filter_map(|&it| self.pipeline.finished_iteration(it)).collect();
        inner.sort_unstable();
        inner.dedup();
        let mut funcs = funcs.to_vec();
        for &id in &inner {
            let iteration = &self.pipeline.iterations[id];
            let states = iteration.carried.iter().flat_map(|it| [it.state].into_iter().chain(it.new));
            funcs.extend(states.chain([iteration.counter]).chain(results(iteration)));
        }
        let mut added = Vec::new();
        for func in funcs {
            if copies.contains_key(&func) {
                continue;
            }
            let mut copy = self.pipeline.funcs[func].clone();
            if let Source::State { iteration, .. } = &mut copy.source {
                let position = inner.iter().position(|id| id == iteration).unwrap_or(0);
                *iteration = IterationId::from_index(self.pipeline.iterations.len() + position);
            }
            let (name, vars) = (format!("{}_again", copy.name), copy_vars(self.pipeline, &copy.vars).0);
            let copy = Func { name, label: None, vars, stages: Vec::new(), reductions: Vec::new(), ..copy };
            copies.insert(func, self.pipeline.funcs.push(copy));
            added.push(func);
        }
        for func in added {
            let (Func { vars, stages, .. }, copy) = (self.pipeline.funcs[func].clone(), copies[&func]);
            let point: Vec<_> = self.pipeline.funcs[copy].vars.clone().into_iter().map(|var| self.var(var)).collect();
            for stage in &stages {
                let mut map: VarMap = vars.iter().copied().zip(point.iter().copied()).collect();
                let (stage, loops) = (self.without_reports(stage), self.copy_loops(&stage.loops, &mut map));
                let stage = self.moved(&stage, &map, loops);
                let stage = self.calling_copies(&stage, copies);
                self.add_stage(copy, stage);
            }
        }
        for id in inner {
            let mut copy = self.pipeline.iterations[id].clone();
            let others = copy.carried.iter_mut().flat_map(|it| {
                [&mut it.first, &mut it.state, &mut it.next, &mut it.result]
                    .into_iter()
                    .chain(&mut it.new)
                    .chain(&mut it.history)
            });
            others.chain([&mut copy.counter]).chain(&mut copy.done).for_each(|func| *func = copies[func]);
            self.pipeline.iterations.push(copy);
        }
    }

    fn calling_copies(&mut self, stage: &Stage, copies: &FxHashMap<FuncId, FuncId>) -> Stage {
        rewrite_stage(&mut self.pipeline.exprs, stage, |exprs, expr| {
            let ExprKind::Call { func, ref args, component } = exprs[expr].kind else { return None };
            let call = ExprKind::Call { func: *copies.get(&func)?, args: args.clone(), component };
            Some(exprs.push(call, exprs[expr].ty, exprs[expr].span))
        })
    }
}

impl Sweep<'_, '_> {
    /// Takes the reads of an iteration's results back to its first state, and to what its step reads.
    pub fn iteration(&mut self, id: IterationId, wanted: &FxHashSet<Variable>, pending: &mut Pending) -> Fallible<()> {
        let Iteration { span, done, carried, .. } = self.build.pipeline.iterations[id].clone();
        if !results(&self.build.pipeline.iterations[id]).any(|result| pending.has(Variable::Func(result))) {
            return Ok(());
        }
        if done.is_some() {
            return Err(refusal(
                span,
                "`iterate_until`, which would have to keep the state of every round that it may take",
            )
            .hint("use `iterate`, with enough rounds"));
        }
        let name = self.build.pipeline.funcs[carried[0].result].name.clone();
        (self.build.span, self.build.name) = (span, name.clone());
        let (mut inside, mut wanted) = (Pending::default(), wanted.clone());
        // A copy of the variable would hide its reads.
        let shared = self.shared.rewinds.get(&(self.loss, id));
        let shared =
            shared.filter(|it| !matches!(self.variable, Variable::Func(func) if it.copies.contains_key(&func)));
        let is_new = shared.is_none();
        let mut rewind = match shared {
            Some(rewind) => rewind.clone(),
            None => self.begin_rewind(id, pending, &mut inside),
        };
        let states: Vec<FuncId> = rewind.carried.iter().map(|(forward, _)| rewind.copies[&forward.state]).collect();
        wanted.extend(states.iter().filter(|_| is_new).map(|&state| Variable::Func(state)));
        let mut nexts = Vec::new();
        for (forward, backward) in &rewind.carried {
            let (next, domain) = (rewind.copies[&forward.next], self.build.state_domain(forward.state));
            let adjoint = Adjoint { func: backward.state, masking: rewind.masking };
            inside.add(self.build.whole_read(Variable::Func(next), adjoint, &domain));
            nexts.push(next);
        }
        let mut order = self.build.pipeline.topological_order(nexts.into_iter());
        let copies: FxHashSet<FuncId> = rewind.copies.values().copied().collect();
        order.retain(|func| copies.contains(func) && !states.contains(func));
        self.run(&order, wanted.clone(), &mut inside)?;

        (self.build.span, self.build.name) = (span, name);
        for ((forward, backward), &state) in rewind.carried.iter_mut().zip(&states) {
            let domain = self.build.state_domain(forward.state);
            if is_new {
                let next =
                    self.build.accumulate(Variable::Func(state), &inside.take(Variable::Func(state)), Some(&domain));
                backward.next = self.build.own_copy(next.func, "next");
                self.build.pipeline.iterations[rewind.id].carried.push(*backward);
            }
            if wanted.contains(&Variable::Func(forward.first)) {
                let adjoint = Adjoint { func: backward.result, masking: rewind.masking };
                pending.add(self.build.whole_read(Variable::Func(forward.first), adjoint, &domain));
            }
        }
        for (source, reads) in inside.into_sources().into_iter().filter(|(source, _)| wanted.contains(source)) {
            pending.add(self.over_all_rounds(rewind.id, source, &reads)?);
        }
        self.shared.rewinds.entry((self.loss, id)).or_insert(rewind);
        Ok(())
    }

    /// Starts the backward iteration, and copies the step into it. Reads of the history move to `inside`.
    fn begin_rewind(&mut self, forward: IterationId, pending: &mut Pending, inside: &mut Pending) -> Rewind {
        let build = &mut *self.build;
        let (original, id) = (build.pipeline.iterations[forward].clone(), build.pipeline.iterations.next_idx());
        let mut funcs = step_funcs(build.pipeline, forward);
        // Inside, a boundary condition may be read at any index, since its source limits the adjoint.
        let callees: Vec<FuncId> = funcs.iter().flat_map(|&func| build.pipeline.dependencies(func)).collect();
        funcs.extend(
            callees.into_iter().filter(|&func| Variable::Func(func) != self.variable && build.only_passes_on(func)),
        );

        let counter = build.new_state(id, "counter", vec![Type::I32], Vec::new());
        build.pipeline.iterations.push(Iteration { counter, carried: Vec::new(), ..original });
        let (count, rounds) = (build.call(counter, &[])[0], [build.int(0), build.offset(original.rounds, -1)]);
        let round = build.plus(rounds[1], -1, count);
        let round = build.clamp(round, rounds);
        let mut copies = FxHashMap::from_iter([(original.counter, build.define("round", &[], vec![round]))]);

        let (mut carried, mut masking) = (Vec::new(), Masking::None);
        for (index, own) in original.carried.iter().enumerate() {
            let (extents, domain) = (build.state_extents(own.state), build.state_domain(own.state));
            let Func { vars, types, .. } = build.pipeline.funcs[own.state].clone();
            let history = own.history.unwrap_or_else(|| {
                let extents = [&extents[..], &[build.at_least_zero(original.rounds)]].concat();
                build.new_state(forward, "history", types, extents)
            });
            build.pipeline.iterations[forward].carried[index].history = Some(history);
            let (vars, mut point) = copy_vars(build.pipeline, &vars);
            point.push(round);
            let values = call_components(build.pipeline, history, &point, build.span);
            let state = build.define("then", &vars, values);
            copies.insert(own.state, state);

            let [result, recorded] = [own.result, history].map(Variable::Func);
            let (last, reads) =
                (build.accumulate(result, &pending.take(result), Some(&domain)), pending.take(recorded));
            if !reads.is_empty() {
                let adjoint = build.accumulate(recorded, &reads, None);
                let mut read = build.whole_read(Variable::Func(state), adjoint, &domain);
                read.args.truncate(domain.len());
                read.values = build.call(adjoint.func, &[&read.args[..], &[round]].concat());
                inside.add(read);
            }
            let first = build.own_copy(last.func, "first");
            carried.push((*own, build.new_carried(id, first, &extents)));
            masking = masking.max(last.masking);
        }
        build.copy_funcs(&funcs, &mut copies);
        Rewind { id, copies, carried, masking }
    }

    /// Adds a state that totals one round's `reads` of `source`, and returns that total as a read.
    fn over_all_rounds(&mut self, id: IterationId, source: Variable, reads: &[Read]) -> Fallible<Read> {
        let build = &mut *self.build;
        build.name = source.name(build.pipeline);
        let domain = build.bounded_domain(reads)?;
        let round = build.accumulate(source, reads, Some(&domain));
        let extents: Vec<ExprId> = domain.iter().map(|&ends| build.count(ends)).collect();
        let extents: Vec<ExprId> = extents.into_iter().map(|count| build.at_least_zero(count)).collect();
        let zeros = build.accumulate(source, &[], None).func;
        let mut carried = build.new_carried(id, zeros, &extents);

        let (vars, point) = copy_vars(build.pipeline, &source.vars(build.pipeline));
        let shifted = |build: &mut Builder, point: &[ExprId]| -> Vec<ExprId> {
            point.iter().zip(&domain).map(|(&at, ends)| build.plus(at, 1, ends[0])).collect()
        };
        let place = shifted(build, &point);
        let terms = build.call(carried.state, &point).into_iter().zip(build.call(round.func, &place));
        let totals = terms.map(|(total, term)| build.binary(crate::BinaryOp::Add, total, term)).collect();
        carried.next = build.define("next", &vars, totals);
        build.pipeline.iterations[id].carried.push(carried);

        let stored = build.state_domain(carried.result);
        let read = build.whole_read(source, Adjoint { func: carried.result, ..round }, &stored);
        Ok(Read { args: shifted(build, &read.args), ..read })
    }
}
