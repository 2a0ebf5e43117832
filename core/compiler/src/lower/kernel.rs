//! One kernel: its grid, and the state that its lowering keeps.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Context;
use super::barriers::thin_barriers;
use super::build::{Builder, Scope};
use super::dispatches::Path;
use super::extremes::unsign_extremes;
use super::frame::{Ends, Frame, Run};
use super::merge::merge_workgroup_arrays;
use super::metadata::Metadata;
use super::prune::prune;
use super::scalar::word;
use super::storage::{Owner, Storage};
use crate::schedule::mapping::root_range;
use crate::schedule::nest::AxisId;
use crate::schedule::{PlacedSchedule, SiteKey};
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{ExprId, FuncId, LoopKind, Param, Pipeline, ReductionId, Type};
use tintype_plan::{Binary, BufferId, Kernel, Limits, MemoryId, Op, Space, Uniform, ValueId, Word};

/// What must be known before a kernel's first statement, but only shows later.
/// A wrong guess is corrected, and the lowering starts again.
pub struct Assumptions {
    pub workgroup_size: [u32; 3],
    /// Memories that take single-word stores, and so no wide accesses.
    pub scalar_only: FxHashSet<Owner>,
    /// Float memories that are held as integers, for atomics.
    pub raw: FxHashSet<Owner>,
    /// The extents that each sliding Func has in use at once.
    pub windows: FxHashMap<FuncId, Vec<i64>>,
    /// Buffers that are read from a copy: its buffer and first word.
    pub gathered: FxHashMap<BufferId, (BufferId, i64)>,
}

impl Default for Assumptions {
    fn default() -> Self {
        let (scalar_only, raw, windows, gathered) = Default::default();
        Self { workgroup_size: [1; 3], scalar_only, raw, windows, gathered }
    }
}

pub enum Stop {
    /// An assumption has been corrected.
    Retry,
    Refused(Box<Diagnostic>),
}

impl From<Diagnostic> for Stop {
    fn from(refusal: Diagnostic) -> Self {
        Stop::Refused(Box::new(refusal))
    }
}

pub type Lowered<T = ()> = Result<T, Stop>;
pub type Values = SmallVec<[ValueId; 4]>;

pub struct Lowerer<'a> {
    pub context: &'a Context<'a>,
    pub placed: &'a PlacedSchedule,
    pub pipeline: &'a Pipeline,
    pub assumptions: &'a mut Assumptions,
    pub metadata: &'a mut Metadata,
    pub intervals: IntervalAnalysis<'a>,
    pub build: Builder,
    /// The Func whose buffer the kernel writes.
    pub root: FuncId,
    pub thread: [ValueId; 3],
    /// Inside a section threads run on their own; outside they run as one workgroup.
    pub in_section: bool,
    pub storage: FxHashMap<FuncId, Rc<Storage>>,
    /// What the buffer of each stepped Func holds in this step.
    pub stepped: FxHashMap<FuncId, Vec<Run>>,
    /// The Func that threads are computing together, and those that each of them has in registers from before.
    pub sharing: Option<(FuncId, FxHashSet<FuncId>)>,
    /// No other thread writes to a row of the buffer that this one writes to.
    pub owns_rows: bool,
    pub memories: FxHashMap<Owner, MemoryId>,
    /// The Funcs whose stages are running, so whose values still change.
    pub unfinished: Vec<FuncId>,
    /// The values of calls. The last number of a key is the `tile_generation` that they were read in, if it matters.
    pub calls: FxHashMap<(FuncId, Values, u32), (Scope, Values)>,
    pub tile_generation: u32,
    pub invariants: FxHashMap<ReductionId, Rc<[ExprId]>>,
    pub evaluated: FxHashSet<FuncId>,
    pub depth: u32,
    pub work: u32,
}

/// The kernel of the last stage of `path`.
pub fn lower(
    context: &Context,
    assumptions: &mut Assumptions,
    metadata: &mut Metadata,
    path: &Path,
) -> Result<Kernel, Diagnostic> {
    loop {
        match Lowerer::new(context, assumptions, metadata, path).kernel(path) {
            Ok(kernel) => return Ok(kernel),
            Err(Stop::Retry) => {}
            Err(Stop::Refused(refusal)) => return Err(*refusal),
        }
    }
}

/// The number of steps of the last loop that `path` has entered, if any, and the extents of the stepped Funcs' tiles.
pub fn measure(context: &Context, path: &Path) -> Result<(i64, FxHashMap<FuncId, Vec<usize>>), Diagnostic> {
    let (mut assumptions, mut metadata) = Default::default();
    let mut lowerer = Lowerer::new(context, &mut assumptions, &mut metadata, path);
    let frame = match lowerer.follow(path) {
        Ok((frame, _)) => frame,
        Err(Stop::Refused(refusal)) => return Err(*refusal),
        Err(Stop::Retry) => unreachable!("finding tiles assumes nothing"),
    };
    let entered = frame.nest.loops.iter().rev().take(path[path.len() - 1].loops).next_back();
    let extents = |(func, runs): (FuncId, Vec<Run>)| (func, runs.iter().map(|run| run.count as usize).collect());
    Ok((entered.map_or(1, |&axis| frame.steps(axis)), lowerer.stepped.into_iter().map(extents).collect()))
}

impl<'a> Lowerer<'a> {
    fn new(
        context: &'a Context<'a>,
        assumptions: &'a mut Assumptions,
        metadata: &'a mut Metadata,
        path: &Path,
    ) -> Self {
        let root = path[path.len() - 1].func;
        let (placed, pipeline) = (context.placed, &context.placed.schedule.pipeline);
        let mut build = Builder::default();
        build.span = pipeline.funcs[root].span;
        build.open();
        Self {
            thread: [build.int(0); 3],
            intervals: IntervalAnalysis::new(pipeline, &placed.schedule.arguments),
            context,
            placed,
            pipeline,
            assumptions,
            metadata,
            build,
            root,
            in_section: false,
            storage: FxHashMap::default(),
            stepped: FxHashMap::default(),
            sharing: None,
            owns_rows: false,
            memories: FxHashMap::default(),
            unfinished: vec![root],
            calls: FxHashMap::default(),
            tile_generation: 0,
            invariants: FxHashMap::default(),
            evaluated: FxHashSet::default(),
            depth: 0,
            work: 0,
        }
    }

    pub fn root_runs(&mut self, func: FuncId, stage: usize) -> Vec<Run> {
        let (schedule, regions) = (&self.placed.schedule, self.placed.regions(func));
        let run = |dimension: usize| {
            let range = root_range(schedule, regions, func, stage, dimension);
            let limits = SmallVec::from_slice(&[Ends::fixed(&mut self.build, regions.stages[stage][dimension])]);
            Run { origin: self.build.int(range.lo), count: range.extent(), limits }
        };
        (0..regions.stored.len()).map(run).collect()
    }

    fn kernel(mut self, path: &Path) -> Lowered<Kernel> {
        let (mut frame, is_needed) = self.follow(path)?;
        let (func, stage) = (frame.func, frame.stage);
        self.owns_rows = self.keeps_to_own_rows(&frame);
        let (grid, in_grid) = self.bind_blocks(&mut frame)?;
        let in_grid = self.build.and(in_grid, is_needed);
        self.expect_threads(&frame);
        for axis in 0..3 {
            self.thread[axis] = self.build.coordinate(Op::ThreadId(axis as u8), self.assumptions.workgroup_size[axis]);
        }
        self.when(in_grid, |this| {
            this.produce_at(&frame, SiteKey { func, stage, axis: None })?;
            this.run_loops(&mut frame)
        })?;
        self.finish(stage, grid)
    }

    /// Gives the grid, and the condition that leaves out the workgroups that folding it added.
    fn bind_blocks(&mut self, frame: &mut Frame) -> Lowered<([u32; 3], ValueId)> {
        let limit = i64::from(self.context.target.limits.workgroups_per_axis);
        let (axes, single): (Vec<AxisId>, Vec<AxisId>) =
            frame.nest.of_kind(LoopKind::GpuBlocks).partition(|&axis| frame.steps(axis) > 1);
        single.into_iter().for_each(|axis| frame.bind(axis, self.build.int(0)));
        let count = |axes: &[AxisId]| axes.iter().fold(1i64, |count, &axis| count.saturating_mul(frame.steps(axis)));
        let groups: Vec<&[AxisId]> = match axes.len() {
            0..=3 => axes.chunks(1).collect(),
            _ => vec![&axes[..1], &axes[1..2], &axes[2..]],
        };
        let (total, counts) = (count(&axes), groups.iter().map(|group| count(group)).collect::<Vec<_>>());
        let mut grid = [1; 3];
        if counts.iter().all(|&count| count <= limit) {
            for (place, group) in groups.into_iter().enumerate() {
                grid[place] = counts[place] as u32;
                let index = self.build.coordinate(Op::WorkgroupId(place as u8), grid[place]);
                self.unravel(frame, group, index);
            }
            return Ok((grid, self.build.boolean(true)));
        }
        if total > i64::from(i32::MAX) - limit {
            let message = format!("`{}` would need {total} workgroups", self.placed.schedule.name(frame.func));
            return Err(Diagnostic::limit(self.build.span, message).hint("give each workgroup more to do").into());
        }
        let rows = (total - 1) / limit + 1;
        grid = [((total - 1) / rows + 1) as u32, rows as u32, 1];
        let [column, row] = [0, 1].map(|axis| self.build.coordinate(Op::WorkgroupId(axis), grid[axis as usize]));
        let index = self.build.materialise(self.build.form(column).plus(&self.build.form(row), grid[0].into()));
        self.unravel(frame, &axes, index);
        Ok((grid, self.build.with(Binary::Lt, index, total)))
    }

    /// Binds several loops, innermost first, from one index that counts through them all.
    fn unravel(&mut self, frame: &mut Frame, axes: &[AxisId], mut index: ValueId) {
        for &axis in axes {
            let own = self.build.remainder_by(index, frame.steps(axis));
            index = self.build.divide_by(index, frame.steps(axis));
            self.build.name(own, &frame.nest.axes[axis].name.as_str().into());
            frame.bind(axis, own);
        }
    }

    fn finish(mut self, stage: usize, grid: [u32; 3]) -> Lowered<Kernel> {
        let names = &self.context.analysis.func_names;
        let own_name = &names[self.root.index()];
        let evaluated = self.placed.order.iter().filter(|func| self.evaluated.contains(func));
        let mut kernel = Kernel {
            name: if stage == 0 { own_name.to_string() } else { format!("{own_name}.update({})", stage - 1) },
            funcs: evaluated.map(|func| names[func.index()].to_string()).collect(),
            workgroup_size: self.assumptions.workgroup_size,
            grid,
            params: self.pipeline.params.iter().flat_map(uniforms).collect(),
            body: self.build.close(),
            memories: self.build.memories,
            values: self.build.values,
            ..Kernel::default()
        };
        kernel.funcs.dedup();
        unsign_extremes(&mut kernel);
        prune(&mut kernel);
        thin_barriers(&mut kernel);
        merge_workgroup_arrays(&mut kernel);
        let private = || kernel.memories.iter().filter(|memory| memory.space == Space::Private);
        let bytes = kernel.private_bytes();
        if bytes > Limits::MAX_PRIVATE_BYTES.into() {
            let largest = private().max_by_key(|memory| memory.words).map_or("", |memory| &memory.name);
            let culprit = self.placed.order.iter().find(|func| *names[func.index()] == *largest).unwrap_or(&self.root);
            return Err(super::nested::overfull_thread(self.placed, *culprit, bytes).into());
        }
        let rounds = kernel.loop_iterations();
        if let Some(limit) = self.context.target.quirks.max_loop_iterations.filter(|&limit| rounds > limit) {
            let name = &kernel.name;
            let message = format!("a thread of `{name}` loops {rounds} times, and this device gives up after {limit}");
            let error = Diagnostic::limit(self.pipeline.funcs[self.root].stages[stage].span, message);
            return Err(error
                .hint("spread the work over more threads, or use a hardware GPU or the reference back end")
                .into());
        }
        Ok(kernel)
    }
}

/// One for each word of a param.
fn uniforms(param: &Param) -> impl Iterator<Item = Uniform> {
    let (ty, names) = (param.default.ty, [param.name.clone(), format!("{}.high", param.name)]);
    names.into_iter().take(ty.words()).map(move |name| Uniform { name, ty: uniform_word(ty) })
}

/// A uniform can't be a `Bool`.
pub fn uniform_word(ty: Type) -> Word {
    if ty == Type::Bool { Word::U32 } else { word(ty) }
}
