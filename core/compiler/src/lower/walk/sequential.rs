//! Sequential loops and their local arrays.
//!
//! Each state lives in private memory. An array is a value in the Func IR, but a loop changes it in place: it takes
//! over the memory of its first value. If that value turns out to be read later, the walk restarts and copies it.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, Loop, LoopId, VarId};
use tintype_plan::{Binary, Space, ValueId, Word};

use super::Lowerer;
use crate::lower::assumptions::{Lowered, Stop};
use crate::lower::builder::{Emit, Values};
use crate::lower::state::{Env, StackFrame};
use crate::lower::storage::{Component, MemoryKey};

const MAX_UNROLLED_STEPS: i64 = 64;
/// The most expression nodes in one unrolled loop.
const MAX_UNROLLED_NODES: i64 = 2048;
/// A longer array is copied by a loop.
const MAX_UNROLLED_COPY: u32 = 16;

#[derive(Default)]
pub struct Locals {
    /// By handle, which is a value that no statement mentions.
    arrays: FxHashMap<ValueId, ArrayVersion>,
    /// The number of calls being inlined. A caller and its callee may both be running one loop.
    pub call_depth: usize,
    /// Whether the kernel has a loop that no schedule can shorten.
    pub has_loops: bool,
}

/// An array's value, while its memory holds it.
struct ArrayVersion {
    memory: Component,
    /// The number of the kernel's loops around its definition. One further in would overwrite it more than once.
    loop_depth: usize,
    overwritten_by: Option<MemoryKey>,
}

/// A state's new value, evaluated and not yet written. An array's has the index, value and condition of each store.
struct Pending {
    value: ValueId,
    stores: Vec<Values>,
}

impl Lowerer<'_> {
    pub(super) fn element(&mut self, env: &mut Env, array: ExprId, index: ExprId) -> Lowered<ValueId> {
        let (array, index) = (self.eval(env, array)?, self.eval(env, index)?);
        let memory = self.memory_of(array)?;
        Ok(self.access().load_element(&memory, &[index], false))
    }

    /// Gives the final value of each state.
    pub(super) fn run_loop(&mut self, env: &mut Env, id: LoopId) -> Lowered<Values> {
        let each = &self.cx.pipeline.exprs.loops[id];
        let max_steps = self.cx.placed.regions.loop_bounds(each.counter.var).steps;
        self.budget.enter(StackFrame::Loop);
        // Loop-invariant code motion.
        self.eval_early(env, each.entry().chain(each.body().filter(|_| max_steps > 0)).collect())?;
        let (start, end) = (self.range_end(env, each.counter.start)?, self.range_end(env, each.counter.end)?);
        let (has_steps, zero) = (self.build.binary(Binary::Lt, start, end), self.build.int(0));
        let distance = self.build.binary(Binary::Sub, end, start);
        let count = self.build.select(has_steps, distance, zero);
        let steps = max_steps.min(self.build.range(count).hi);
        let memories = self.first_values(env, id)?;

        let mut step = |this: &mut Self, index: ValueId| {
            let counter = if each.counter.reversed {
                let last = this.build.offset(end, -1);
                this.build.binary(Binary::Sub, last, index)
            } else {
                this.build.binary(Binary::Add, start, index)
            };
            this.build.name(counter, &this.cx.pipeline.vars[each.counter.var].name.as_str().into());
            let states = this.current_values(each, &memories);
            let vars = each.states.iter().map(|state| state.var).zip(states.iter().copied());
            let vars: Vec<_> = vars.chain([(each.counter.var, counter)]).collect();
            env.scoped(&vars, |env| this.step_body(env, each, &memories, &states))
        };
        if self.build.is_const(count) && self.is_worth_unrolling(each, steps) {
            for index in 0..steps {
                let index = self.build.int(index);
                step(self, index)?;
            }
        } else if steps > 0 {
            self.locals.has_loops = true;
            let index = self.build.open_loop(steps as u32);
            let is_done = self.build.binary(Binary::Le, count, index);
            self.build.break_if(is_done);
            step(self, index)?;
            self.build.close_loop();
        }
        self.budget.leave(StackFrame::Loop);
        Ok(self.current_values(each, &memories))
    }

    /// The params that a range depends on are static, so its ends are constants wherever they can be.
    fn range_end(&mut self, env: &mut Env, end: ExprId) -> Lowered<ValueId> {
        let (value, Interval { lo, hi }) = (self.eval(env, end)?, self.intervals.of(end, &[]));
        Ok(if lo == hi { self.build.int(lo) } else { value })
    }

    fn is_worth_unrolling(&self, each: &Loop, steps: i64) -> bool {
        let exprs = &self.cx.pipeline.exprs;
        let length = |array: ExprId| match exprs[exprs.stores(array).0].kind {
            ExprKind::Loop { id, component } => exprs.loops[id].states[component].length,
            ExprKind::Local(var) => exprs.loops.iter().flat_map(|it| &it.states).find(|it| it.var == var)?.length,
            _ => None,
        };
        let is_counter = |var: &VarId| exprs.loops.iter().any(|it| it.counter.var == *var);
        let size = |node: ExprId| match exprs[node].kind {
            ExprKind::Reduce { .. } | ExprKind::Loop { .. } => MAX_UNROLLED_NODES,
            // A driver may compile an access into a search of the array, unless unrolling makes its index a constant.
            ExprKind::Element { array, index } | ExprKind::Store { array, index, .. } => {
                let is_fixed = exprs[index].free_vars.iter().all(is_counter);
                1 + i64::from(length(array).unwrap_or(0)) / if is_fixed { 8 } else { 1 }
            }
            _ => 1,
        };
        let is_variant = |&node: &ExprId| exprs[node].free_vars.iter().any(|&var| each.binds(var));
        let nodes: i64 = exprs.reachable(each.body()).into_iter().filter(is_variant).map(size).sum();
        each.exits.is_empty() && (steps <= 1 || (steps <= MAX_UNROLLED_STEPS && steps * nodes <= MAX_UNROLLED_NODES))
    }

    /// Evaluates the costly nodes under `roots` whose variables are bound, in the order of the text. So the reads of an
    /// array come before the loop that overwrites it.
    fn eval_early(&mut self, env: &mut Env, roots: Vec<ExprId>) -> Lowered {
        let (exprs, mut pinned) = (&self.cx.pipeline.exprs, FxHashSet::default());
        for node in exprs.reachable(roots) {
            use ExprKind::{Call, Element, Loop, Reduce};
            if !self.cx.analysis.is_hoistable_node(node) || exprs.operands(node).iter().any(|it| pinned.contains(it)) {
                pinned.insert(node);
            } else if matches!(exprs[node].kind, Call { .. } | Element { .. } | Loop { .. } | Reduce { .. })
                && exprs[node].free_vars.iter().all(|&var| env.binds(var))
            {
                self.eval(env, node)?;
            }
        }
        Ok(())
    }

    fn step_body(&mut self, env: &mut Env, each: &Loop, memories: &[Component], states: &[ValueId]) -> Lowered {
        let (always, nexts) = (self.build.boolean(true), each.states.iter().map(|state| state.next).collect());
        let exits = each.exits.iter().map(|exit| (Some(exit.when), exit.values.clone()));
        for (exit, values) in exits.chain([(None, nexts)]) {
            if each.states.iter().any(|state| state.length.is_some()) {
                self.eval_early(env, values.iter().copied().chain(exit).collect())?;
            }
            let when = exit.map_or(Ok(always), |when| self.eval(env, when))?;
            let pending = values.iter().map(|&value| self.pending(env, value)).collect::<Lowered<Vec<_>>>()?;
            self.if_then(when, |this| -> Lowered {
                for (((state, memory), &old), new) in each.states.iter().zip(memories).zip(states).zip(&pending) {
                    if state.length.is_some() || new.value != old {
                        this.write_state(memory, state.length, new)?;
                    }
                }
                Ok(())
            })?;
            exit.into_iter().for_each(|_| self.build.break_if(when));
        }
        Ok(())
    }

    fn pending(&mut self, env: &mut Env, expr: ExprId) -> Lowered<Pending> {
        let (root, stores) = self.cx.pipeline.exprs.stores(expr);
        let value = self.eval(env, root)?;
        Ok(Pending { value, stores: stores.iter().map(|store| self.eval_all(env, store)).collect::<Lowered<_>>()? })
    }

    /// Gives each state a memory that holds its first value.
    fn first_values(&mut self, env: &mut Env, id: LoopId) -> Lowered<Vec<Component>> {
        let (pipeline, mut memories) = (self.cx.pipeline, Vec::new());
        let states = &pipeline.exprs.loops[id].states;
        let firsts = states.iter().map(|state| state.first.map(|first| self.pending(env, first)).transpose());
        let firsts = firsts.collect::<Lowered<Vec<_>>>()?;
        for (index, (state, first)) in states.iter().zip(&firsts).enumerate() {
            let key = MemoryKey::State { id, state: index, call_depth: self.locals.call_depth };
            let (name, ty) = (&pipeline.vars[state.var].name, pipeline.exprs[state.next].ty);
            let is_free = |array: &ValueId| {
                self.locals.arrays.get(array).is_some_and(|it| it.loop_depth == self.build.loop_depth())
                    && self.assumptions.may_overwrite(key)
            };
            let taken = first.as_ref().map(|first| first.value).filter(is_free);
            let memory = match (taken, state.length) {
                (Some(array), _) => self.memory_of(array)?,
                (None, Some(length)) => self.access().declare_array(key, name, Space::Private, ty, length.into()),
                (None, None) => self.access().declare_variables(key, name, ty, 1),
            };
            first.iter().try_for_each(|first| self.write_state(&memory, state.length, first))?;
            if let Some(version) = taken.and_then(|array| self.locals.arrays.get_mut(&array)) {
                version.overwritten_by = Some(key);
            }
            memories.push(memory);
        }
        Ok(memories)
    }

    fn current_values(&mut self, each: &Loop, memories: &[Component]) -> Values {
        let value = |(state, memory): (&tintype_ir::State, &Component)| {
            if state.length.is_none() {
                return self.access().load_element(memory, &[], false);
            }
            let (handle, loop_depth) = (self.build.statement_result(Word::U32), self.build.loop_depth());
            self.locals
                .arrays
                .insert(handle, ArrayVersion { memory: memory.clone(), loop_depth, overwritten_by: None });
            handle
        };
        each.states.iter().zip(memories).map(value).collect()
    }

    fn memory_of(&mut self, array: ValueId) -> Lowered<Component> {
        let version = &self.locals.arrays[&array];
        let Some(state) = version.overwritten_by else { return Ok(version.memory.clone()) };
        self.assumptions.forbid_overwriting(state);
        Err(Stop::Restart)
    }

    fn write_state(&mut self, memory: &Component, length: Option<u32>, new: &Pending) -> Lowered {
        let Some(length) = length else { return self.access().store_element(memory, &[], new.value) };
        let from = self.memory_of(new.value)?;
        if from.memory != memory.memory {
            self.copy_array(&from, memory, length)?;
        }
        for store in &new.stores {
            let (index, mut value, when) = (store[0], store[1], store[2]);
            // With no branch, a point that isn't needed may still be evaluated.
            if !self.build.is_always(when, true) {
                let old = self.access().load_element(memory, &[index], false);
                value = self.build.select(when, value, old);
            }
            self.access().store_element(memory, &[index], value)?;
        }
        Ok(())
    }

    fn copy_array(&mut self, from: &Component, to: &Component, length: u32) -> Lowered {
        let is_unrolled = length <= MAX_UNROLLED_COPY;
        let indices: Values = match is_unrolled {
            true => (0..length).map(|index| self.build.int(index.into())).collect(),
            false => Values::from_slice(&[self.build.open_loop(length)]),
        };
        for index in indices {
            let value = self.access().load_element(from, &[index], false);
            self.access().store_element(to, &[index], value)?;
        }
        if !is_unrolled {
            self.build.close_loop();
        }
        Ok(())
    }
}
