//! Lowering: a placed schedule becomes a plan, with one kernel for each stage of each root Func.
//!
//! A kernel is made by walking its loops once and evaluating the Func IR into the [`build`]er, which unrolls, inlines,
//! folds and shares as it goes. All threads of a workgroup run the same code: a thread loop is a guard on the thread's
//! place, and barriers stand between such guarded sections, never inside one.

mod analysis;
mod barriers;
mod buffers;
mod build;
mod dispatches;
mod expr;
mod extremes;
mod float;
mod frame;
mod kernel;
mod leaf;
mod loops;
mod math;
mod merge;
mod metadata;
mod nested;
mod portability;
mod prune;
mod reduce;
mod report;
mod scalar;
mod separate;
mod share;
mod split;
mod storage;
mod store;
mod tile;
mod totals;
mod whole;
mod wide;

pub use analysis::Unrolling;
pub use metadata::Metadata;
pub use portability::portability_problem;

use crate::schedule::{PlacedSchedule, Placement, SiteKey};
use crate::signature::signature;
use analysis::Analysis;
use buffers::Buffers;
use dispatches::{Entered, Path, counting_kernel};
use kernel::Assumptions;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_plan::{BufferId, Kernel, Plan, Space, Splitting, Step, Target};

/// What all the kernels of a plan share.
struct Context<'a> {
    placed: &'a PlacedSchedule,
    target: &'a Target,
    analysis: Analysis,
    buffers: Buffers,
}

/// A plan with more steps than this would take minutes to record.
const MOST_STEPS: usize = 1 << 20;
/// Left for the loops and guards that are added to a finished kernel.
const SPARE_NESTING: u32 = 2;

struct Planner<'a> {
    context: Context<'a>,
    kernels: Vec<Kernel>,
    metadata: Metadata,
}

pub fn lower(placed: &PlacedSchedule, target: &Target) -> Result<(Plan, Metadata), Diagnostic> {
    let analysis = Analysis::new(placed);
    let buffers = Buffers::new(placed, &analysis, target)?;
    let context = Context { placed, target, analysis, buffers };
    let (mut planner, mut steps) =
        (Planner { context, kernels: Vec::new(), metadata: Metadata::default() }, Vec::new());
    for &func in placed.order.iter().filter(|&&func| placed.placement(func) == Placement::Root) {
        steps.extend(planner.stages(&[], func)?);
    }
    let Planner { context: Context { buffers, .. }, kernels, metadata } = planner;
    let func_names = placed.schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
    let signature = signature(&placed.schedule.pipeline, &placed.schedule.arguments, &placed.schedule.shaping)?;
    let plan =
        Plan { signature, buffers: buffers.all, kernels, steps, log: buffers.log, func_names, is_partitioned: false };
    Ok((plan, metadata))
}

impl Planner<'_> {
    /// The steps that compute `func` inside the loops of `outer`.
    fn stages(&mut self, outer: &Path, func: FuncId) -> Result<Vec<Step>, Diagnostic> {
        let (schedule, mut steps) = (&self.context.placed.schedule, Vec::new());
        for (stage, definition) in schedule.func(func).stages.iter().enumerate() {
            if schedule.steps(&definition.loops) > 0 {
                steps.extend(self.inside(outer, Entered { func, stage, loops: 0 })?);
            }
        }
        Ok(steps)
    }

    /// The steps for all rounds of the last loop entered, or with none, for the whole stage.
    fn inside(&mut self, outer: &Path, entered: Entered) -> Result<Vec<Step>, Diagnostic> {
        let (Entered { func, stage, loops }, placed) = (entered, self.context.placed);
        let (nest, path) = (&placed.schedule.of(func).nests[stage], [outer, &[entered]].concat());
        if nest.dispatched == 0 {
            return self.kernel(&path);
        }
        let axis = nest.loops.iter().rev().take(loops).next_back().copied();
        let (key, (count, tiles)) = (SiteKey { func, stage, axis }, kernel::measure(&self.context, &path)?);
        for kept in placed.stepped_at(key) {
            let buffer = self.context.buffers.add_tile(placed, kept, &tiles[&kept], self.context.target)?;
            let extents = tiles[&kept].iter().map(|&extent| extent as i64).collect();
            self.metadata.allocations.insert(kept, (Space::Global { buffer, writable: true }, extents));
        }
        let mut round = Vec::new();
        for &guest in placed.sites.get(&key).into_iter().flat_map(|site| &site.computed) {
            round.extend(self.stages(&path, guest)?);
        }
        let is_innermost = loops == nest.dispatched;
        round.extend(if is_innermost {
            self.kernel(&path)
        } else {
            self.inside(outer, Entered { loops: loops + 1, ..entered })
        }?);
        let Some(name) = axis.map(|axis| &nest.axes[axis].name).filter(|_| count > 1) else { return Ok(round) };

        let (depth, span) = (path.iter().map(|each| each.loops).sum::<usize>() - 1, placed.schedule.func(func).span);
        if (round.len() + 1).saturating_mul(count as usize) > MOST_STEPS {
            let stage = placed.schedule.stage_name(func, stage);
            let message = format!("the steps of loop `{name}` of `{stage}` would take over {MOST_STEPS} dispatches");
            let hint = "compute its producers at a loop of fewer steps, or inside the block loops";
            return Err(Diagnostic::limit(nest.written_at.unwrap_or(span), message).hint(hint));
        }
        Ok(self.counted(&round, count as u64, (self.context.buffers.counters(), depth), name, span))
    }

    /// `count` times the steps of `round`, whose kernels read their round's number from `counter`: a buffer's word.
    fn counted(&mut self, round: &[Step], count: u64, counter: (BufferId, usize), name: &str, span: Span) -> Vec<Step> {
        let [first, next] =
            [false, true].map(|advances| self.add(counting_kernel(&self.context, counter, advances, name, span)));
        (0..count).flat_map(|step| [&[if step == 0 { first } else { next }], round].concat()).collect()
    }

    fn kernel(&mut self, path: &Path) -> Result<Vec<Step>, Diagnostic> {
        let (context, mut assumptions, mut steps) = (&mut self.context, Assumptions::default(), Vec::new());
        let mut kernel = kernel::lower(context, &mut assumptions, &mut self.metadata, path)?;
        let (target, span) = (context.target, context.placed.schedule.func(path[path.len() - 1].func).span);
        let bindings = kernel.bindings().count() as u32;
        // Splitting takes bindings of its own. Gathering lengthens a kernel, so it may then need them after all.
        let may_be_split = kernel.is_too_long(&target.watchdog)
            || bindings > target.limits.storage_bindings
                && kernel.duration(&target.watchdog) > target.watchdog.kernel_operations / 2;
        let spare = if may_be_split { split::BINDINGS } else { 0 };
        if bindings + spare > target.limits.storage_bindings {
            let fewer = target.with_storage_bindings(target.limits.storage_bindings.saturating_sub(spare));
            let copies = match context.buffers.gather(&kernel, &fewer, span) {
                Err(_) if spare > 0 => context.buffers.gather(&kernel, target, span),
                copies => copies,
            };
            for (from, to, offset_bytes) in copies? {
                steps.push(Step::Copy { from, to, offset_bytes });
                assumptions.gathered.insert(from, (to, offset_bytes as i64 / 4));
            }
            kernel = kernel::lower(context, &mut assumptions, &mut self.metadata, path)?;
        }
        steps.extend(self.dispatches(kernel, span));
        Ok(steps)
    }

    /// One, unless that would outlast the watchdog.
    fn dispatches(&mut self, kernel: Kernel, span: Span) -> Vec<Step> {
        let Context { target, buffers, .. } = &mut self.context;
        if !kernel.is_too_long(&target.watchdog) {
            return vec![self.add(kernel)];
        }
        match split::split(&kernel, target, &mut buffers.all) {
            Some(split::Split { kernel, counter, dispatches }) => {
                let dispatch = self.add(kernel);
                self.counted(&[dispatch], dispatches, (counter, 0), "part", span)
            }
            None => vec![self.add(Kernel { splitting: Splitting::Indivisible, ..kernel })],
        }
    }

    fn add(&mut self, kernel: Kernel) -> Step {
        self.kernels.push(kernel);
        Step::Dispatch(self.kernels.len() - 1)
    }
}
