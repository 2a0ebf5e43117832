//! The stages and what each reads, grouped by the kernel that evaluates them.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use tintype_ir::diagnostic::Span;
use tintype_ir::{FuncId, Type};

use super::{Storage, reached, root_stage, stored_extents};
use crate::compile::Compiled;

/// A kernel, an input or a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    /// The index among the plan's kernels.
    pub kernel: Option<usize>,
    /// Producers first, so the last is what the group leaves in device memory.
    /// A Func that several kernels evaluate is in each of them.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The Func's name, followed by the update if the kernel computes one.
    pub name: String,
    /// The Funcs that the schedule made come after those of the written pipeline.
    pub func: FuncId,
    pub span: Span,
    pub types: Vec<Type>,
    pub storage: Storage,
    /// Of its buffer or its tile. Empty if it is inlined.
    pub extents: Vec<i64>,
    pub is_output: bool,
    pub reads: Vec<Read>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Read {
    /// An earlier member of the same group.
    Member(usize),
    /// What an earlier group left in device memory.
    Group(usize),
}

/// The inputs and tables that are read, then the kernels in order.
pub fn graph(compiled: &Compiled) -> Vec<Group> {
    let (placed, pipeline) = (&compiled.placed, &compiled.placed.schedule.pipeline);
    let mut groups = Vec::new();
    let (mut last_written, mut seen) = (FxHashMap::default(), FxHashSet::default());
    // An iteration's states are drawn as the Funcs that fill them.
    let mut fillers = FxHashMap::default();
    for (id, iteration) in pipeline.iterations.iter_enumerated() {
        let outputs = pipeline.iteration_outputs(id);
        for (at, it) in iteration.carried.iter().enumerate() {
            let next = Some(outputs[iteration.carried.len() + at]).filter(|&next| placed.regions.get(next).is_some());
            let next = next.unwrap_or(outputs[at]);
            fillers.extend([(it.state, outputs[at]), (it.result, next)].into_iter().chain(it.new.zip(Some(next))));
        }
    }
    let filler = |func| std::iter::successors(Some(func), |it| fillers.get(it).copied()).last().unwrap_or(func);
    for &func in placed.order.iter().filter(|func| !pipeline.funcs[**func].is_computed() && !fillers.contains_key(func))
    {
        last_written.insert(func, groups.len());
        groups.push(Group { kernel: None, members: vec![member(compiled, func)] });
    }
    for (index, kernel) in compiled.plan.kernels.iter().enumerate() {
        let Some((root, stage)) = root_stage(compiled, &kernel.body) else { continue };
        // A partitioned run has a kernel for each part.
        if !seen.insert((root, stage)) {
            continue;
        }
        let is_local = |func| !Storage::of(compiled, func).is_global();
        let mut locals = reached(compiled, (root, stage), is_local);
        locals.retain(|&func| is_local(func));
        let read = |func: FuncId| match locals.iter().position(|&local| local == func) {
            Some(index) => Some(Read::Member(index)),
            None => last_written.get(&filler(func)).copied().map(Read::Group),
        };
        let reads = |func, stages: std::ops::Range<usize>| {
            let mut callees: Vec<_> = stages.flat_map(|it| pipeline.stage_callees(func, it)).map(|it| it.0).collect();
            callees.sort_unstable();
            callees.dedup();
            callees.into_iter().filter_map(read).collect::<Vec<_>>()
        };
        let local = |&func: &FuncId| Member {
            reads: reads(func, 0..pipeline.funcs[func].stages.len()),
            ..member(compiled, func)
        };
        let mut members: Vec<Member> = locals.iter().map(local).collect();
        let (mut own, stages) = (member(compiled, root), &pipeline.funcs[root].stages);
        own.reads = read(root).into_iter().chain(reads(root, stage..stage + 1)).collect();
        own.is_output |= pipeline.declared_outputs().iter().any(|output| filler(output.func) == root);
        own.is_output &= stage + 1 == stages.len();
        if stage > 0 {
            (own.name, own.span) = (placed.schedule.stage_name(root, stage), stages[stage].span);
        }
        members.push(own);
        last_written.insert(root, groups.len());
        groups.push(Group { kernel: Some(index), members });
    }
    groups
}

fn member(compiled: &Compiled, func: FuncId) -> Member {
    let schedule = &compiled.placed.schedule;
    let definition = schedule.func(func);
    Member {
        name: definition.name.clone(),
        func,
        span: definition.span,
        types: definition.types.clone(),
        storage: Storage::of(compiled, func),
        extents: stored_extents(compiled, func),
        is_output: schedule.pipeline.declared_outputs().iter().any(|output| output.func == func),
        reads: Vec::new(),
    }
}
