//! What a compiled pipeline does, as data for tools to show. None of it is computed until it is asked for.

mod footprint;
mod graph;
mod loops;
mod probe;
mod slice;
mod visits;
mod work;

pub use footprint::{Footprint, Need, footprint, needed_region};
pub use graph::{Group, Member, Read, graph};
pub use loops::{LoopLine, Statement, loops, loops_text};
pub use probe::{Probe, probe, probe_all, probe_region};
pub use visits::Precision;
pub use work::{Evaluations, Traffic, Work, work};

use std::fmt;

use serde::{Deserialize, Serialize};
use tintype_ir::{FuncId, Source};
use tintype_plan::{Block, Kernel, Space, Stmt};

use crate::compile::Compiled;
use crate::schedule::Placement;

/// Where a Func's values are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Storage {
    Input,
    Table,
    Buffer,
    Workgroup,
    Registers,
    /// Nowhere: it is evaluated where it is called.
    Inline,
}

impl fmt::Display for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Storage::Input => "input",
            Storage::Table => "table",
            Storage::Buffer => "buffer",
            Storage::Workgroup => "workgroup memory",
            Storage::Registers => "registers",
            Storage::Inline => "inlined",
        })
    }
}

impl Storage {
    /// Whether it is in device memory, where it outlasts a kernel.
    pub fn is_global(self) -> bool {
        matches!(self, Storage::Input | Storage::Table | Storage::Buffer)
    }

    pub fn of(compiled: &Compiled, func: FuncId) -> Self {
        match (&compiled.placed.schedule.func(func).source, compiled.placed.placement(func)) {
            (Source::Input(_), _) => Storage::Input,
            (Source::Table(_), _) => Storage::Table,
            (Source::State { .. }, _) | (_, Placement::Root | Placement::Stepped { .. }) => Storage::Buffer,
            (_, Placement::Inline) => Storage::Inline,
            _ => match compiled.metadata.allocations.get(&func) {
                Some((Space::Workgroup, _)) => Storage::Workgroup,
                _ => Storage::Registers,
            },
        }
    }
}

/// The Funcs of which `kernel` evaluates a stage, in the order of their handles.
pub fn evaluated_funcs(kernel: &Kernel) -> Vec<FuncId> {
    let (mut funcs, mut pending) = (Vec::new(), vec![&kernel.body]);
    while let Some(block) = pending.pop() {
        for stmt in block {
            if let Stmt::Evaluated { func, .. } = *stmt {
                funcs.push(func);
            }
            pending.extend(stmt.inner_blocks());
        }
    }
    funcs.sort_unstable();
    funcs.dedup();
    funcs
}

/// The root stage that a kernel computes.
fn root_stage(compiled: &Compiled, block: &Block) -> Option<(FuncId, usize)> {
    block.iter().rev().find_map(|stmt| match *stmt {
        Stmt::Evaluated { func, stage } if compiled.placed.placement(func).has_kernels() => {
            Some((func, stage as usize)).filter(|&stage| is_known(compiled, stage))
        }
        _ => stmt.inner_blocks().find_map(|inner| root_stage(compiled, inner)),
    })
}

/// Loop fission may give a Func in a partitioned run more stages than the whole run's schedule has.
fn is_known(compiled: &Compiled, (func, stage): (FuncId, usize)) -> bool {
    stage < compiled.placed.schedule.func(func).stages.len()
}

/// The Funcs that a stage calls, and those that they call in turn if they are `transparent`. Producers come first.
fn reached(compiled: &Compiled, stage: (FuncId, usize), transparent: impl Fn(FuncId) -> bool) -> Vec<FuncId> {
    let pipeline = &compiled.placed.schedule.pipeline;
    let (mut found, mut pending) = (vec![false; pipeline.funcs.len()], vec![stage]);
    while let Some((func, stage)) = pending.pop() {
        for (callee, _) in pipeline.stage_callees(func, stage) {
            if !std::mem::replace(&mut found[callee.index()], true) && transparent(callee) {
                pending.extend((0..pipeline.funcs[callee].stages.len()).map(|stage| (callee, stage)));
            }
        }
    }
    compiled.placed.order.iter().copied().filter(|func| found[func.index()]).collect()
}

/// The extents of a Func's tile if it has one, and else of all that is stored of it. Empty if it is inlined.
fn stored_extents(compiled: &Compiled, func: FuncId) -> Vec<i64> {
    match compiled.metadata.allocations.get(&func) {
        Some((_, extents)) => extents.clone(),
        None if Storage::of(compiled, func).is_global() => {
            compiled.placed.regions(func).stored.iter().map(|range| range.extent()).collect()
        }
        None => Vec::new(),
    }
}
