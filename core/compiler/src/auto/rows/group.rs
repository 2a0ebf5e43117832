//! The Funcs that one row kernel computes, and how each one's variables lie across and along the rows.

use smallvec::SmallVec;
use tintype_ir::FuncId;

use crate::auto::choices::Sizes;
use crate::schedule::Schedule;

/// A variable of a stage that runs along a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Along {
    /// Among the stage's variables: its Func's, then its `for` names.
    pub variable: usize,
    pub extent: i64,
}

/// For each of a group's axes: a Func's dimension, and how many of its points belong to one row.
pub type Across = SmallVec<[(usize, i64); 4]>;

/// One trip along the rows: a reduction's update, or a stage that stores results.
#[derive(Clone, Debug)]
pub struct Pass {
    pub func: FuncId,
    pub across: Across,
    /// The one with the shortest stride in memory first.
    pub along: SmallVec<[Along; 4]>,
    /// If it is still to be cut into the chunks that the reduction has been: the runs in each.
    pub chunk_runs: Option<i64>,
}

/// What needs a Func of the group from outside it, and so a copy that the kernel stores on the side.
#[derive(Clone, Copy, Debug)]
pub enum Export {
    Output(usize),
    Reader(FuncId),
}

#[derive(Clone, Debug)]
pub struct Group {
    /// The Func whose kernel it is. It may be one of the reductions.
    pub root: FuncId,
    /// The number of rows along each axis. The first has the shortest stride in memory.
    pub rows: Sizes,
    /// The least tile along each axis, and the least run along a row, that store whole words.
    pub min_tile: Sizes,
    pub min_run: i64,
    /// The reductions, producers first.
    pub passes: Vec<Pass>,
    pub map: Pass,
    pub exports: Vec<(Pass, Export)>,
    /// The pure Funcs but the root.
    pub inlined: Vec<FuncId>,
    /// A producer that keeps a kernel of its own, whose tiles suit it better than rows do.
    pub stored_source: Option<FuncId>,
    /// Of the producers that only the group reads, and that it leaves in buffers.
    pub unfused_bytes: f32,
}

impl Group {
    pub fn reductions(&self) -> impl Iterator<Item = FuncId> {
        self.passes.iter().map(|pass| pass.func)
    }

    /// The passes that store.
    pub fn stores(&self) -> impl Iterator<Item = &Pass> + Clone {
        std::iter::once(&self.map).chain(self.exports.iter().map(|export| &export.0))
    }

    pub fn funcs(&self) -> impl Iterator<Item = FuncId> {
        self.reductions().chain([self.root]).chain(self.inlined.iter().copied())
    }

    pub fn contains(&self, func: FuncId) -> bool {
        self.funcs().any(|other| other == func)
    }

    /// Every mention of a Func that may be a reduction.
    pub fn reductions_mut(&mut self) -> impl Iterator<Item = &mut FuncId> {
        let exported = self.exports.iter_mut().flat_map(|(pass, export)| {
            let reader = if let Export::Reader(reader) = export { Some(reader) } else { None };
            reader.into_iter().chain([&mut pass.func])
        });
        self.passes.iter_mut().chain([&mut self.map]).map(|pass| &mut pass.func).chain([&mut self.root]).chain(exported)
    }
}

/// Whether `func` is a definition, a reduction into each point, and perhaps steps that finish each result.
pub fn is_reduction(schedule: &Schedule, func: FuncId) -> bool {
    let (stages, nests) = (&schedule.func(func).stages, &schedule.of(func).nests);
    stages.len() >= 2
        && stages[2..].iter().all(|stage| stage.loops.is_empty())
        && (2..=i32::MAX.into()).contains(&schedule.steps(&stages[1].loops))
        && nests[1].carried_loops().len() == stages[1].loops.len()
        && schedule.merge_of(func, 1).is_some()
}
