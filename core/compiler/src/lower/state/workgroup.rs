//! Thread geometry: the workgroup's size, the thread IDs, and where barriers may stand.
//!
//! All threads of a workgroup run the same code. A stage's thread loops become a guard on the thread IDs, and the
//! workgroup is as large as the largest of them. Barriers stand between such guarded regions, so they are always in
//! uniform control flow.

use tintype_ir::LoopKind;
use tintype_ir::diagnostic::Diagnostic;
use tintype_plan::{Binary, Op, Space, Target, ValueId};

use super::cursor::Cursor;
use crate::lower::assumptions::{Assumptions, Lowered, Stop};
use crate::lower::builder::{Affine, Builder, Segments};
use crate::lower::context::Context;

/// Who runs the code being built.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExecutionLevel {
    /// The whole workgroup in step, outside any thread loops.
    Workgroup,
    /// Each thread on its own.
    Thread,
}

pub struct Workgroup {
    size: [u32; 3],
    thread_ids: [ValueId; 3],
    level: ExecutionLevel,
}

impl Workgroup {
    /// A single thread, until [`start`](Self::start).
    pub fn new(build: &mut Builder) -> Self {
        Self { size: [1; 3], thread_ids: [build.int(0); 3], level: ExecutionLevel::Workgroup }
    }

    /// Defines the thread IDs. The first guess at the size is that of the `root` stage's thread loops: they are walked
    /// last, so learning it from them would have all the producers lowered twice.
    pub fn start(&mut self, build: &mut Builder, assumptions: &mut Assumptions, target: &Target, root: &Cursor) {
        let own = thread_extents(root);
        let fits = own.iter().zip(target.limits.workgroup_size).all(|(&extent, max)| extent <= max.into())
            && own.iter().product::<i64>() <= target.limits.workgroup_threads.into();
        if fits && assumptions.workgroup_size() == [1; 3] {
            assumptions.set_workgroup_size(own.map(|extent| extent as u32));
        }
        self.size = assumptions.workgroup_size();
        self.thread_ids = [0, 1, 2].map(|axis| build.thread_coordinate(Op::ThreadId(axis), self.size[axis as usize]));
    }

    pub fn size(&self) -> [u32; 3] {
        self.size
    }

    /// The thread's index within its workgroup.
    pub fn thread_rank(&self, build: &Builder) -> Affine {
        let [width, height, _] = self.size.map(i64::from);
        let ids = self.thread_ids.into_iter().zip([1, width, width * height]);
        ids.fold(Affine::default(), |rank, (id, stride)| rank.plus(&build.affine(id), stride))
    }

    /// Runs of `width` threads along the first axis, for shuffles.
    pub fn segments(&self, build: &Builder, target: &Target, width: u32) -> Segments {
        let subgroup_size = target.capabilities.subgroup_size;
        Segments { width, workgroup_size: self.size, rank: self.thread_rank(build), subgroup_size }
    }

    pub fn thread_ids(&self) -> [ValueId; 3] {
        self.thread_ids
    }

    pub fn is_per_thread(&self) -> bool {
        self.level == ExecutionLevel::Thread
    }

    pub fn set_level(&mut self, level: ExecutionLevel) {
        self.level = level;
    }

    /// Where a Func that is stored at this level lives.
    pub fn memory_space(&self) -> Space {
        if self.is_per_thread() { Space::Private } else { Space::Workgroup }
    }

    /// Orders this level's memory. A thread's own needs no barrier.
    pub fn synchronize(&self, build: &mut Builder) {
        if !self.is_per_thread() {
            build.barrier();
        }
    }

    /// Binds all of a stage's thread loops, and gives the condition that this thread is within them.
    ///
    /// With `all_enter`, the other threads go on too. They take the last index, so as not to widen shared footprints.
    pub fn bind_thread_loops(&self, build: &mut Builder, cursor: &mut Cursor, all_enter: bool) -> ValueId {
        let (mut axes, mut is_within) = (cursor.nest.of_kind(LoopKind::GpuThreads), Vec::new());
        for (id, extent) in self.thread_ids.into_iter().zip(thread_extents(cursor)) {
            is_within.push(build.binary_imm(Binary::Lt, id, extent));
            if let Some(axis) = axes.next() {
                cursor.name_index(build, axis, id);
                let is_clamped = all_enter || extent == 1;
                cursor.bind(axis, if is_clamped { build.binary_imm(Binary::Min, id, extent - 1) } else { id });
            }
        }
        build.all(is_within)
    }

    /// Restarts with a larger workgroup unless it covers the stage's thread loops.
    pub fn require_cover(&self, cx: &Context, assumptions: &mut Assumptions, cursor: &Cursor) -> Lowered {
        let (target, own, assumed) = (cx.target, thread_extents(cursor), self.size.map(i64::from));
        let size = [0, 1, 2].map(|axis| own[axis].max(assumed[axis]));
        if size == assumed {
            return Ok(());
        }
        let loops: Vec<_> = cursor.nest.of_kind(LoopKind::GpuThreads).map(|axis| &cursor.nest.axes[axis]).collect();
        let stage = cx.schedule.stage_name(cursor.func, cursor.stage);
        let error = |axis: usize, message: String| {
            let span = loops[axis].marked_at.unwrap_or(cx.pipeline.funcs[cursor.func].span);
            let hint = "use a smaller tile, or `split` the loop and make only its inner part threads";
            Err(Diagnostic::limit(span, message).hint(hint).into())
        };

        let threads = size.iter().fold(1i64, |threads, &extent| threads.saturating_mul(extent));
        if threads > target.limits.workgroup_threads.into() {
            let shape =
                |size: [i64; 3]| size[..loops.len().max(2)].iter().map(i64::to_string).collect::<Vec<_>>().join(" × ");
            let grown =
                if own == size { String::new() } else { format!(", which makes the workgroup {}", shape(size)) };
            let (own, limit) = (shape(own), target.limits.workgroup_threads);
            let total = format!("that is {threads}, and a workgroup holds at most {limit}");
            return error(0, format!("`{stage}` has {own} threads{grown}: {total}"));
        }
        if let Some(axis) = (0..loops.len()).find(|&axis| own[axis] > target.limits.workgroup_size[axis].into()) {
            let (name, extent, limit) = (&loops[axis].var, own[axis], target.limits.workgroup_size[axis]);
            let message =
                format!("thread loop `{name}` of `{stage}` is {extent} long, and the limit on its axis is {limit}");
            return error(axis, message);
        }
        assumptions.set_workgroup_size(size.map(|extent| extent as u32));
        Err(Stop::Restart)
    }
}

/// The extents of a stage's thread loops, innermost first, and 1 for each axis without one.
fn thread_extents(cursor: &Cursor) -> [i64; 3] {
    let mut axes = cursor.nest.of_kind(LoopKind::GpuThreads);
    std::array::from_fn(|_| axes.next().map_or(1, |axis| cursor.extent(axis)))
}
