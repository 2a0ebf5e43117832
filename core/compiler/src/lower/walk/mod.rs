//! The walk that lowers one stage to a kernel.
//!
//! Its files are mutually recursive, as the program is. From the outside in:
//!
//! | File | Lowers |
//! | --- | --- |
//! | [`dispatch_loops`], [`grid`] | The loops that the host runs, and the block loops |
//! | [`loops`] | Thread loops, and serial, unrolled and vectorized loops |
//! | [`masks`] | The guards that skip steps past the true sizes, in a plan for a capacity |
//! | [`producers`], [`footprint`] | The Funcs that are placed at a loop, whose own loops are walked in turn |
//! | [`scan`], [`scan_step`], [`scan_tile`], [`scan_sharing`] | The Funcs that the threads scan together |
//! | [`point`], [`compensated_sum`] | One point of a stage: its guards, its values and its store |
//! | [`atomic`] | The same for an atomic stage, and its bins in workgroup memory |
//! | [`matrix`] | In place of the loops inside the block loops: a tile on tensor cores |
//! | [`partials`], [`workgroup_reduction`] | The loops of a stage with `gpu_reduce`, and how its threads combine |
//! | [`expr`], [`edges`], [`reduction`], [`separable`] | Expressions, with the calls and inline reductions in them |
//! | [`sequential`] | The sequential loops in expressions, and their local arrays |
//!
//! Every load is clamped to its storage, so any point can be evaluated safely, needed or not. The kernel that comes out
//! is correct as it stands, apart from the limits and driver bugs that the [passes](super::passes) see to.

mod atomic;
mod compensated_sum;
mod dispatch_loops;
mod edges;
mod expr;
mod footprint;
mod grid;
mod loops;
mod masks;
mod matrix;
mod partials;
mod point;
mod producers;
mod reduction;
mod scan;
mod scan_sharing;
mod scan_step;
mod scan_tile;
mod separable;
mod sequential;
mod workgroup_reduction;

pub use dispatch_loops::{DispatchLoopSizes, DispatchPath, EnteredStage, measure_dispatch_loop};
pub use workgroup_reduction::ReductionTree;

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, Param, Type};
use tintype_plan::{Kernel, Limits, Uniform, ValueId, Word};

use super::assumptions::{Assumptions, Lowered};
use super::builder::{Builder, Emit};
use super::context::Context;
use super::legalize::register_word;
use super::memory::{Access, ExcessTile, Memories, too_much_private_memory};
use super::metadata::Metadata;
use super::passes::{run_passes, split_kernel};
use super::state::{Budget, CallCache, Cursor, DimensionRange, Realizations, Window, Workgroup};
use super::storage::Storage;
use grid::bind_block_loops;
use matrix::FoldResults;
use sequential::Locals;

/// The kernel for the last stage of `path`, after the passes.
pub fn lower_kernel(
    cx: &Context,
    assumptions: &mut Assumptions,
    metadata: &mut Metadata,
    path: &DispatchPath,
) -> Result<Kernel, Diagnostic> {
    let EnteredStage { func, stage, .. } = path[path.len() - 1];
    let Walked { mut kernel, largest_private, excess_tile, has_loops } =
        assumptions.settle(|assumptions| Lowerer::new(cx, assumptions, metadata, path).kernel(path))?;
    run_passes(&mut kernel, cx.target);

    // Dead code doesn't count against these limits, so they are checked last.
    if let Some(tile) = excess_tile.filter(|_| kernel.workgroup_bytes() > cx.target.limits.workgroup_bytes.into()) {
        return Err(tile.refusal(cx, kernel.workgroup_bytes()));
    }
    let bytes = kernel.private_bytes();
    if bytes > Limits::MAX_PRIVATE_BYTES.into() {
        if largest_private.is_none() && has_loops {
            let (name, limit) = (&kernel.name, Limits::MAX_PRIVATE_BYTES);
            let message = format!("the local arrays of `{name}` take {bytes} bytes a thread, and the limit is {limit}");
            return Err(Diagnostic::limit(cx.pipeline.funcs[func].stages[stage].span, message)
                .hint("shorten them, or keep the elements in a Func with updates"));
        }
        return Err(too_much_private_memory(cx.schedule, largest_private.unwrap_or(func), bytes));
    }
    let iterations = kernel.loop_iterations();
    // No schedule shortens a sequential loop, and a selection's passes are the compiler's own, so these run in phases.
    let may_split = has_loops || !cx.pipeline.counted_selections.is_empty();
    let can_split = || may_split && split_kernel(&kernel, cx.target, &mut <_>::default()).is_some();
    if let Some(limit) = cx.target.quirks.max_loop_iterations.filter(|&limit| iterations > limit && !can_split()) {
        let name = &kernel.name;
        let message = format!("a thread of `{name}` loops {iterations} times, and this device gives up after {limit}");
        return Err(Diagnostic::limit(cx.pipeline.funcs[func].stages[stage].span, message)
            .hint("spread the work over more threads, or use a hardware GPU or the reference back end"));
    }
    Ok(kernel)
}

/// A kernel before the passes, with what to blame if it is still too large after them.
struct Walked {
    kernel: Kernel,
    /// The Func with the largest private array.
    largest_private: Option<FuncId>,
    excess_tile: Option<ExcessTile>,
    /// Whether it has a sequential loop.
    has_loops: bool,
}

/// The state of one walk. [`lower`](super) says what each part is for.
struct Lowerer<'a> {
    cx: &'a Context<'a>,
    /// The Func whose buffer the kernel writes.
    root: FuncId,
    assumptions: &'a mut Assumptions,
    build: Builder,
    memories: Memories,
    realizations: Realizations,
    workgroup: Workgroup,
    calls: CallCache,
    locals: Locals,
    budget: Budget,
    intervals: IntervalAnalysis<'a>,
    metadata: &'a mut Metadata,
    /// The Funcs that the kernel evaluates, which its listing names.
    evaluated: FxHashSet<FuncId>,
    /// The stages that follow the root's in each workgroup, with their block loops bound.
    guests: Vec<Cursor<'a>>,
    /// Set in a kernel for tensor cores.
    folds: Option<FoldResults>,
}

impl Emit for Lowerer<'_> {
    fn builder(&mut self) -> &mut Builder {
        &mut self.build
    }
}

impl<'a> Lowerer<'a> {
    fn new(
        cx: &'a Context<'a>,
        assumptions: &'a mut Assumptions,
        metadata: &'a mut Metadata,
        path: &DispatchPath,
    ) -> Self {
        let root = path[path.len() - 1].func;
        let mut build = Builder::new(cx.pipeline.funcs[root].span);
        build.is_for_cpu = cx.target.is_cpu();
        Self {
            cx,
            root,
            assumptions,
            workgroup: Workgroup::new(&mut build),
            build,
            memories: Memories::default(),
            realizations: Realizations::new(root),
            calls: CallCache::default(),
            locals: Locals::default(),
            budget: Budget::default(),
            intervals: IntervalAnalysis::new(cx.pipeline, &cx.schedule.arguments),
            metadata,
            evaluated: FxHashSet::default(),
            guests: Vec::new(),
            folds: None,
        }
    }

    fn kernel(mut self, path: &DispatchPath) -> Lowered<Walked> {
        self.read_sizes();
        let (mut cursor, has_work) = self.enter_dispatch_loops(path)?;
        self.memories.set_rows_are_exclusive(cursor.rows_are_exclusive());
        let (grid, in_grid, grid_loops) = bind_block_loops(self.cx, &mut self.build, &mut cursor)?;
        self.metadata.grid_loops.insert((cursor.func, cursor.stage), grid_loops);
        let is_active = self.build.and(in_grid, has_work);
        let mut resident_workgroups = None;
        if self.cx.schedule.tensor_cores(self.root).is_some() {
            resident_workgroups = self.lower_on_tensor_cores(&mut cursor, is_active)?;
        } else {
            self.workgroup.start(&mut self.build, self.assumptions, self.cx.target, &cursor);
            self.enter_guests()?;
            self.if_then(is_active, |this| {
                this.realize_producers(&mut cursor, None)?;
                this.lower_stage(&mut cursor)?;
                std::mem::take(&mut this.guests).into_iter().try_for_each(|mut guest| {
                    this.realize_producers(&mut guest, None)?;
                    this.lower_stage(&mut guest)
                })
            })?;
        }

        let Context { placed, pipeline, analysis, .. } = self.cx;
        let name = match (analysis.debug_name(self.root), cursor.stage) {
            (name, 0) if self.cx.is_early_pass(self.root) => format!("{name}.totals({})", self.cx.scan_pass),
            (name, 0) => name.to_string(),
            (name, stage) => format!("{name}.update({})", stage - 1),
        };
        let evaluated = placed.order.iter().filter(|func| self.evaluated.contains(func));
        let mut funcs: Vec<String> = evaluated.map(|&func| analysis.debug_name(func).to_string()).collect();
        funcs.dedup();
        let params = pipeline.params.iter().flat_map(uniforms).collect();
        let largest_private = self.memories.largest_private_func(&self.build);
        let barriers_order_buffers = cursor.nest.synchronized_wave().is_some();
        let kernel = Kernel {
            funcs,
            params,
            resident_workgroups,
            barriers_order_buffers,
            ..self.build.finish(name, self.workgroup.size(), grid)
        };
        Ok(Walked { kernel, largest_private, excess_tile: self.memories.excess_tile, has_loops: self.locals.has_loops })
    }

    fn enter_guests(&mut self) -> Lowered {
        for &func in self.cx.placed.guests(self.root) {
            let (mut cursor, _) = self.enter_dispatch_loops(&[EnteredStage { func, stage: 0, loops: 0 }])?;
            bind_block_loops(self.cx, &mut self.build, &mut cursor)?;
            self.guests.push(cursor);
        }
        Ok(())
    }

    fn access(&mut self) -> Access<'_> {
        self.memories.access(self.cx, &mut self.build, self.assumptions)
    }

    fn spend(&mut self) -> Lowered {
        self.budget.spend(&self.cx.pipeline.funcs[self.root], self.build.value_count())
    }

    fn new_cursor(
        &mut self,
        stage: (FuncId, usize),
        ranges: Vec<DimensionRange>,
        storage: Rc<Storage>,
        window: Option<Window>,
    ) -> Lowered<Cursor<'a>> {
        let cursor = Cursor::new(self.cx.schedule, stage, ranges, storage, window)?;
        self.metadata.loop_extents.insert(stage, cursor.extents().to_vec());
        Ok(cursor)
    }

    /// Binds the buffer of an input, a table or a Func with kernels of its own.
    fn bind_func(&mut self, func: FuncId) -> Rc<Storage> {
        let writable = func == self.root || self.cx.placed.guests(self.root).contains(&func);
        let origins = self.realizations.buffer_origins(func);
        let storage = self.access().bind_func(func, writable, origins);
        self.realizations.insert(func, storage)
    }

    /// Records that `func` is evaluated in this kernel, and names its values after it.
    fn record_values(&mut self, func: FuncId, values: &[ValueId]) {
        self.evaluated.insert(func);
        values.iter().for_each(|&value| self.build.name(value, self.cx.analysis.debug_name(func)));
    }
}

/// One for each word of a param.
fn uniforms(param: &Param) -> impl Iterator<Item = Uniform> {
    let (ty, names) = (param.default.ty, [param.name.clone(), format!("{}.high", param.name)]);
    names.into_iter().take(ty.words()).map(move |name| Uniform { name, ty: uniform_word(ty) })
}

/// A uniform can't be a `Bool`.
fn uniform_word(ty: Type) -> Word {
    if ty == Type::Bool { Word::U32 } else { register_word(ty) }
}
