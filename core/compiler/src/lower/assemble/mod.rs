//! Assembles the plan: lowers each stage that has a kernel, and orders the dispatches.
//!
//! Producers are dispatched before their consumers. Each kernel is within the target's count of bindings, and is
//! split if it would outlast the watchdog.
//!
//! A *dispatch loop* is a loop outside the block loops at which a Func is computed. It is unrolled into the plan's
//! steps, but the same kernels serve every iteration: they read its index from a counter in device memory, which a
//! kernel of one thread advances. An [iteration](iterations) is a loop in the plan itself.

mod iterations;

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{FuncId, Task};
use tintype_plan::{BufferId, Kernel, Memory, Plan, Shape, Space, Splitting, Step, Target, Word};

use super::analysis::Analysis;
use super::assumptions::{Assumptions, max_restarts};
use super::buffers::{BufferCopy, Buffers};
use super::builder::Builder;
use super::context::Context;
use super::metadata::Metadata;
use super::passes::{SPLITTING_BINDINGS, SplitKernel, needs_splitting, split_kernel};
use super::scan::carries_kernel;
use super::walk::{DispatchLoopSizes, DispatchPath, EnteredStage, lower_kernel, measure_dispatch_loop};
use crate::schedule::gpu_scan::ScanKernel;
use crate::schedule::{PlacedSchedule, SiteKey};
use crate::signature::signature;

/// A plan with more steps than this would take minutes to record.
const MAX_STEPS: usize = 1 << 20;

/// The word of a buffer that holds a dispatch loop's index.
#[derive(Clone, Copy)]
struct Counter<'a> {
    buffer: BufferId,
    word: usize,
    /// The loop's name.
    name: &'a str,
    span: Span,
}

pub struct PlanBuilder<'a> {
    placed: &'a PlacedSchedule,
    target: &'a Target,
    analysis: &'a Analysis<'a>,
    buffers: Buffers,
    kernels: Vec<Kernel>,
    metadata: Metadata,
    /// The flag that ends the innermost enclosing `iterate_until`.
    stop_flag: Option<BufferId>,
}

impl<'a> PlanBuilder<'a> {
    pub fn new(placed: &'a PlacedSchedule, target: &'a Target, analysis: &'a Analysis<'a>, buffers: Buffers) -> Self {
        Self { placed, target, analysis, buffers, kernels: Vec::new(), metadata: Metadata::default(), stop_flag: None }
    }

    pub fn build(mut self) -> Result<(Plan, Metadata), Diagnostic> {
        let placed = self.placed;
        let steps = self.task_steps(&placed.tasks())?;
        let (buffers, log) = self.buffers.finish();
        let func_names = placed.schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
        let signature = signature(
            &placed.schedule.pipeline,
            &placed.schedule.arguments,
            &placed.schedule.static_params,
            self.target,
        )?;
        let plan = Plan { signature, buffers, kernels: self.kernels, steps, log, func_names, is_partitioned: false };
        Ok((plan, self.metadata))
    }

    fn task_steps(&mut self, tasks: &[Task]) -> Result<Vec<Step>, Diagnostic> {
        let mut steps = Vec::new();
        for task in tasks {
            match *task {
                Task::Func(func) if self.placed.starts_kernels(func) => steps.extend(self.func_steps(&[], func)?),
                Task::Func(_) => {}
                Task::Iteration(id, ref round) => steps.extend(self.iteration_steps(id, round)?),
            }
        }
        Ok(steps)
    }

    /// The steps that compute `func` inside the dispatch loops of `outer`.
    fn func_steps(&mut self, outer: &DispatchPath, func: FuncId) -> Result<Vec<Step>, Diagnostic> {
        let (schedule, mut steps) = (&self.placed.schedule, Vec::new());
        for (stage, definition) in schedule.func(func).stages.iter().enumerate() {
            if schedule.steps(&definition.loops) > 0 {
                steps.extend(self.loop_steps(outer, EnteredStage { func, stage, loops: 0 })?);
            }
        }
        Ok(steps)
    }

    /// The steps for all iterations of the innermost loop entered, or with none entered, for the whole stage.
    fn loop_steps(&mut self, outer: &DispatchPath, entered: EnteredStage) -> Result<Vec<Step>, Diagnostic> {
        let (EnteredStage { func, stage, loops }, placed) = (entered, self.placed);
        let (nest, path) = (&placed.schedule.of(func).nests[stage], [outer, &[entered]].concat());
        if let Some(scans) = placed.scans(func, stage) {
            return self.scan_steps(&path, scans);
        }
        if nest.dispatched == 0 {
            return self.kernel_steps(&path, 0);
        }
        let axis = entered.innermost_loop(nest);
        let site = SiteKey { func, stage, axis };
        let cx = Context::new(placed, self.target, self.analysis, &self.buffers);
        let DispatchLoopSizes { iterations, realizations } = measure_dispatch_loop(&cx, &path)?;
        for stored in placed.stepped_at(site) {
            let extents = &realizations[&stored];
            let buffer = self.buffers.add_realization(placed, stored, extents, self.target)?;
            self.metadata.allocations.insert(stored, (Space::Global { buffer, writable: true }, extents.clone()));
        }

        let mut body = Vec::new();
        for &producer in placed.sites.get(&site).into_iter().flat_map(|site| &site.computed) {
            body.extend(self.func_steps(&path, producer)?);
        }
        body.extend(match loops == nest.dispatched {
            true => self.kernel_steps(&path, 0)?,
            false => self.loop_steps(outer, EnteredStage { loops: loops + 1, ..entered })?,
        });
        let Some(name) = axis.map(|axis| nest.axes[axis].var.as_str()).filter(|_| iterations > 1) else {
            return Ok(body);
        };

        let span = placed.schedule.func(func).span;
        if (body.len() + 1).saturating_mul(iterations as usize) > MAX_STEPS {
            let stage = placed.schedule.stage_name(func, stage);
            let message = format!("the steps of loop `{name}` of `{stage}` would take over {MAX_STEPS} dispatches");
            let hint = "compute its producers at a loop of fewer steps, or inside the block loops";
            return Err(Diagnostic::limit(nest.written_at.unwrap_or(span), message).hint(hint));
        }
        let word = path.iter().map(|entered| entered.loops).sum::<usize>() - 1;
        Ok(self.repeat(&body, iterations as u64, Counter { buffer: self.buffers.loop_counters(), word, name, span }))
    }

    /// The steps for a stage with scans: each early pass with the kernels that scan what it found, and then the last.
    fn scan_steps(&mut self, path: &DispatchPath, scans: &ScanKernel) -> Result<Vec<Step>, Diagnostic> {
        let (host, mut steps) = (path[path.len() - 1].func, Vec::new());
        for pass in 0..=scans.early_passes() {
            steps.extend(self.kernel_steps(path, pass)?);
            for carries in scans.carries.iter().filter(|carries| carries.pass == pass) {
                let (buffer, span) = (self.buffers.carries(host), self.placed.schedule.func(carries.func).span);
                let (name, bound) = (self.analysis.debug_name(carries.func), (buffer, self.buffers.get(buffer)));
                let kernel =
                    carries_kernel((&scans.group, carries), bound, self.target, (format!("{name}.carries"), span));
                steps.extend(self.dispatches(kernel, span));
            }
        }
        Ok(steps)
    }

    /// The steps for the last stage of `path`, in one iteration of its dispatch loops.
    fn kernel_steps(&mut self, path: &DispatchPath, scan_pass: usize) -> Result<Vec<Step>, Diagnostic> {
        let span = self.placed.schedule.func(path[path.len() - 1].func).span;
        let mut assumptions = Assumptions::new(max_restarts(self.placed));
        let mut kernel = self.lower(path, scan_pass, &mut assumptions)?;
        let mut steps = Vec::new();
        if let Some(copies) = self.copies_to_fit_bindings(&kernel, span)? {
            assumptions.read_through(&copies);
            kernel = self.lower(path, scan_pass, &mut assumptions)?;
            let step = |BufferCopy { from, to, offset_bytes }| Step::Copy { from, to, offset_bytes };
            steps.extend(copies.into_iter().map(step));
        }
        self.metadata.restarts += assumptions.restarts();
        let dispatches = self.dispatches(kernel, span);
        if let (&[EnteredStage { func, stage, loops: 0 }], &[Step::Dispatch(kernel)]) = (path, &dispatches[..]) {
            self.metadata.whole_stages.insert(kernel, (func, stage));
        }
        steps.extend(dispatches);
        Ok(steps)
    }

    fn lower(
        &mut self,
        path: &DispatchPath,
        scan_pass: usize,
        assumptions: &mut Assumptions,
    ) -> Result<Kernel, Diagnostic> {
        let cx = Context { scan_pass, ..Context::new(self.placed, self.target, self.analysis, &self.buffers) };
        lower_kernel(&cx, assumptions, &mut self.metadata, path)
    }

    /// `None` if `kernel` has enough bindings as it is.
    fn copies_to_fit_bindings(&mut self, kernel: &Kernel, span: Span) -> Result<Option<Vec<BufferCopy>>, Diagnostic> {
        let (target, bindings) = (&self.unguarded_target(), kernel.bindings().count() as u32);
        // Splitting takes bindings too. Reading through copies lengthens a kernel, which may then need splitting.
        let may_be_split = needs_splitting(kernel, target)
            || bindings > target.limits.storage_bindings
                && kernel.duration(&target.watchdog) > target.watchdog.kernel_operations / 2;
        let reserved = if may_be_split { SPLITTING_BINDINGS } else { 0 };
        if target.is_cpu() || bindings + reserved <= target.limits.storage_bindings {
            return Ok(None);
        }
        let mut fit = |max_bindings| self.buffers.concatenate_inputs(kernel, max_bindings, target, span).map(Some);
        match fit(target.limits.storage_bindings.saturating_sub(reserved)) {
            Err(_) if reserved > 0 => fit(target.limits.storage_bindings),
            copies => copies,
        }
    }

    /// One dispatch, unless that would outlast the watchdog.
    fn dispatches(&mut self, kernel: Kernel, span: Span) -> Vec<Step> {
        if !needs_splitting(&kernel, self.target) {
            return vec![self.add_kernel(kernel, span)];
        }
        let Some(SplitKernel { kernel, counter, dispatches }) =
            split_kernel(&kernel, &self.unguarded_target(), self.buffers.all_mut())
        else {
            return vec![self.add_kernel(Kernel { splitting: Splitting::Indivisible, ..kernel }, span)];
        };
        let dispatch = self.add_kernel(kernel, span);
        self.repeat(&[dispatch], dispatches, Counter { buffer: counter, word: 0, name: "part", span })
    }

    /// `body`, `iterations` times over, with `counter` set before each.
    fn repeat(&mut self, body: &[Step], iterations: u64, counter: Counter) -> Vec<Step> {
        let [reset, advance] =
            [false, true].map(|advances| self.add_kernel(self.counter_kernel(counter, advances), counter.span));
        (0..iterations).flat_map(|index| [&[if index == 0 { reset } else { advance }], body].concat()).collect()
    }

    /// A kernel that sets `counter` to 0, or with `advances`, adds 1 to it.
    fn counter_kernel(&self, Counter { buffer, word, name, span }: Counter, advances: bool) -> Kernel {
        let (mut build, details) = (Builder::new(span), self.buffers.get(buffer));
        let memory = build.declare(Memory {
            name: details.name.clone(),
            space: Space::Global { buffer, writable: true },
            element: Word::I32,
            shape: Shape::Scalar,
            words: (details.bytes / 4) as u32,
        });
        let (index, mut value) = (build.int(word as i64), build.int(0));
        if advances {
            let old = build.load(memory, index);
            value = build.offset(old, 1);
        }
        build.store(memory, index, value);
        build.finish(format!("{} {name}", if advances { "next" } else { "first" }), [1; 3], [1; 3])
    }

    /// The target, less the binding that the stop flag takes.
    fn unguarded_target(&self) -> Target {
        let mut target = *self.target;
        target.limits.storage_bindings -= u32::from(self.stop_flag.is_some());
        target
    }

    fn add_kernel(&mut self, mut kernel: Kernel, span: Span) -> Step {
        if let Some(flag) = self.stop_flag {
            crate::rounds::kernels::guard(&mut kernel, flag, self.target);
        }
        self.kernels.push(kernel);
        self.metadata.kernel_spans.push(span);
        Step::Dispatch(self.kernels.len() - 1)
    }
}
