//! The loop nest, line by line.

use std::fmt;

use tintype_ir::diagnostic::Span;
use tintype_ir::suggest::{byte_size, pluralize};
use tintype_ir::{FuncId, LoopKind, Task, evaluate};
use tintype_plan::{BufferId, Kernel, Plan, Role, Splitting};

use super::{Storage, reached, stored_extents};
use crate::compile::Compiled;
use crate::schedule::nest::Privatization;
use crate::schedule::recurrence::Direction;
use crate::schedule::{Placement, SiteKey};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoopLine {
    pub depth: usize,
    pub statement: Statement,
    /// The definitions and directives that it comes from, the most relevant first.
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    Store {
        func: String,
        extents: Vec<i64>,
        storage: Storage,
        slides: bool,
        is_prefetched: bool,
    },
    /// Opens the kernels of each round of an iteration, whose `done` may end it early.
    Iterate {
        name: String,
        rounds: u32,
        done: Option<String>,
    },
    /// Opens the loops of a stage.
    Stage {
        name: String,
        is_kernel: bool,
    },
    Loop {
        kind: LoopKind,
        name: String,
        extent: i64,
    },
    /// Opens a stage of a Func with `gpu_scan` that runs along this variable, and whose steps these loops share out.
    Scan {
        name: String,
        along: String,
        is_backward: bool,
        shared_by: Vec<String>,
    },
    /// Shares the two loops after it among subgroups, and puts the products of their points on tensor cores.
    TensorCores {
        subgroups: i64,
        depth: i64,
    },
    /// One point of a stage, with the Funcs that are evaluated within it.
    Point {
        func: String,
        atomic: bool,
        /// The thread loop whose threads combine their results.
        reduced: Option<String>,
        inlined: Vec<String>,
    },
}

pub fn loops(compiled: &Compiled) -> Vec<LoopLine> {
    let mut printer = NestPrinter { compiled, lines: Vec::new() };
    print_tasks(&mut printer, 0, &compiled.placed.tasks());
    printer.lines
}

fn print_tasks(printer: &mut NestPrinter, depth: usize, tasks: &[Task]) {
    let placed = &printer.compiled.placed;
    let (pipeline, arguments) = (&placed.schedule.pipeline, &placed.schedule.arguments);
    for task in tasks {
        match *task {
            Task::Func(func) if placed.starts_kernels(func) => {
                let guests = placed.guests(func);
                guests.iter().chain([&func]).for_each(|&stored| printer.storage(depth, stored));
                printer.stages(depth, func);
                guests.iter().for_each(|&guest| printer.stages(depth + 1, guest));
            }
            Task::Iteration(id, ref round) if !round.is_empty() => {
                let (name, rounds) =
                    (pipeline.iteration_name(id).to_owned(), evaluate::rounds(pipeline, arguments, id));
                let done = pipeline.iterations[id].done.map(|done| placed.schedule.name(done).to_owned());
                let (statement, spans) =
                    (Statement::Iterate { name, rounds, done }, vec![pipeline.iterations[id].span]);
                printer.lines.push(LoopLine { depth, statement, spans });
                print_tasks(printer, depth + 1, round);
            }
            _ => {}
        }
    }
}

pub fn loops_text(compiled: &Compiled) -> String {
    let nest = loops(compiled).into_iter().map(|line| format!("{line}\n"));
    let on_a_cpu =
        "# On a CPU, blocks are tasks for its cores, threads are SIMD lanes, and workgroup memory is in cache.\n";
    let legend = if compiled.plan.target().is_cpu() { on_a_cpu.to_owned() } else { String::new() };
    [legend, split_summary(&compiled.plan), partition_summary(&compiled.plan)].into_iter().chain(nest).collect()
}

/// Comment lines that list the boxes which a partitioned plan computes, in order. Empty for any other plan.
fn partition_summary(plan: &Plan) -> String {
    if !plan.is_partitioned {
        return String::new();
    }
    let bindings = plan.kernels.iter().flat_map(|kernel| kernel.bindings());
    let is_computed = |&(buffer, is_written): &(BufferId, bool)| is_written && plan.buffers[buffer].role != Role::Log;
    let mut boxes: Vec<BufferId> = bindings.filter(is_computed).map(|(buffer, _)| buffer).collect();
    boxes.dedup();
    let lines: String = boxes.iter().map(|&it| format!("#   {}\n", plan.buffers[it].name.escape_debug())).collect();
    let memory = byte_size(plan.memory_bytes());
    format!("# This runs in tiles, in {memory} of device memory. It computes, in order:\n{lines}# In one piece:\n")
}

/// A comment line for each kernel that is split.
fn split_summary(plan: &Plan) -> String {
    let line = |kernel: &Kernel| {
        let (Splitting::Slices(count) | Splitting::Phases(count)) = kernel.splitting else { return None };
        Some(format!("# `{}` runs as {count} dispatches, so that no watchdog stops it.\n", kernel.name.escape_debug()))
    };
    let mut lines: Vec<String> = plan.kernels.iter().filter_map(line).collect();
    lines.dedup();
    lines.concat()
}

impl fmt::Display for LoopLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&"  ".repeat(self.depth))?;
        match &self.statement {
            Statement::Store { func, extents, storage, slides, is_prefetched } => {
                let article = if *storage == Storage::Buffer { "a " } else { "" };
                write!(f, "store {func} {extents:?} in {article}{storage}{}", if *slides { ", sliding" } else { "" })?;
                f.write_str(if *is_prefetched { ", loaded a round ahead" } else { "" })
            }
            Statement::Iterate { name, rounds, done } => {
                write!(f, "iterate {name} for {}", pluralize(*rounds as usize, "round"))?;
                done.iter().try_for_each(|done| write!(f, ", or until {done}"))?;
                f.write_str(":")
            }
            Statement::Stage { name, is_kernel } => {
                write!(f, "{} {name}:", if *is_kernel { "kernel" } else { "compute" })
            }
            Statement::Scan { name, along, is_backward, shared_by } => {
                write!(f, "scan {name} {}along {along}", if *is_backward { "backwards " } else { "" })?;
                if shared_by.is_empty() { f.write_str(":") } else { write!(f, ", across {}:", shared_by.join(", ")) }
            }
            Statement::Loop { kind, name, extent } => {
                let kind = match kind {
                    LoopKind::Serial => "for",
                    LoopKind::Unrolled => "unrolled",
                    LoopKind::Vectorized => "vectorized",
                    LoopKind::GpuBlocks => "blocks",
                    LoopKind::GpuThreads => "threads",
                };
                write!(f, "{kind} {name} in 0..{extent}:")
            }
            Statement::TensorCores { subgroups, depth } => {
                write!(
                    f,
                    "on the tensor cores of {}, {depth} terms a round:",
                    pluralize(*subgroups as usize, "subgroup")
                )
            }
            Statement::Point { func, atomic, reduced, inlined } => {
                reduced.iter().try_for_each(|name| write!(f, "reduced across {name}: "))?;
                write!(f, "{}{func}(...) = ...", if *atomic { "atomic " } else { "" })?;
                if inlined.is_empty() { Ok(()) } else { write!(f, "  # inlining {}", inlined.join(", ")) }
            }
        }
    }
}

struct NestPrinter<'a> {
    compiled: &'a Compiled,
    lines: Vec<LoopLine>,
}

impl NestPrinter<'_> {
    fn line(&mut self, depth: usize, statement: Statement, spans: impl IntoIterator<Item = Span>) {
        self.lines.push(LoopLine { depth, statement, spans: spans.into_iter().collect() });
    }

    fn stages(&mut self, outer_depth: usize, func: FuncId) {
        let Compiled { placed, metadata, .. } = self.compiled;
        let (schedule, is_kernel) = (
            &placed.schedule,
            placed.placement(func).has_kernels() && placed.schedule.of(func).kernel_host().is_none(),
        );
        for (stage, nest) in schedule.of(func).nests.iter().enumerate() {
            let Some(extents) = metadata.loop_extents.get(&(func, stage)) else { continue };
            let definition = schedule.func(func).stages[stage].span;
            let directive = schedule.of(func).compute.as_ref().map(|level| level.1);
            let opening = Statement::Stage { name: schedule.stage_name(func, stage), is_kernel };
            self.line(outer_depth, opening, [definition].into_iter().chain(directive));
            let mut depth = outer_depth + 1;
            self.site(depth, SiteKey { func, stage, axis: None });
            let mut private_bins = metadata.private_bins.get(&(func, stage));
            for (entered, &id) in nest.loops.iter().rev().enumerate() {
                let axis = &nest.axes[id];
                if nest.loops.get(1) == Some(&id) {
                    depth = self.tensor_cores(depth, func);
                }
                let is_in_workgroup = entered >= nest.dispatched && axis.kind != LoopKind::GpuBlocks;
                if let Some(extents) = private_bins.take_if(|_| is_in_workgroup) {
                    let is_cache = matches!(nest.privatization, Some(Privatization::Cached { .. }));
                    let func = format!("{} of {}", if is_cache { "a cache" } else { "copies" }, schedule.name(func));
                    let store = Statement::Store {
                        func,
                        extents: extents.clone(),
                        storage: Storage::Workgroup,
                        slides: false,
                        is_prefetched: false,
                    };
                    self.line(depth, store, nest.written_at.into_iter().chain([definition]));
                }
                let each = Statement::Loop { kind: axis.kind, name: axis.var.to_string(), extent: extents[id.index()] };
                self.line(depth, each, axis.marked_at.or(nest.written_at).into_iter().chain([definition]));
                depth += 1;
                self.site(depth, SiteKey { func, stage, axis: Some(id) });
            }
            self.point(depth, func, stage);
        }
    }

    /// Gives the depth of what follows.
    fn tensor_cores(&mut self, outer_depth: usize, func: FuncId) -> usize {
        let schedule = &self.compiled.placed.schedule;
        let Some(([subgroups, depth, _], span)) = schedule.tensor_cores(func) else { return outer_depth };
        self.line(outer_depth, Statement::TensorCores { subgroups, depth }, [span]);
        outer_depth + 1
    }

    fn point(&mut self, depth: usize, func: FuncId, stage: usize) {
        let (placed, schedule) = (&self.compiled.placed, &self.compiled.placed.schedule);
        let is_inlined = |func| matches!(placed.placement(func), Placement::Inline | Placement::PerCall);
        let mut inlined = reached(self.compiled, (func, stage), is_inlined);
        inlined.retain(|&func| is_inlined(func));
        let nest = &schedule.of(func).nests[stage];
        let point = Statement::Point {
            func: schedule.name(func).into(),
            atomic: nest.atomic,
            reduced: nest.reduced_loop().map(|axis| nest.axes[axis].var.to_string()),
            inlined: inlined.iter().map(|&func| schedule.name(func).into()).collect(),
        };
        let definitions = inlined.iter().flat_map(|&func| &schedule.func(func).stages);
        self.line(depth, point, [&schedule.func(func).stages[stage]].into_iter().chain(definitions).map(|it| it.span));
    }

    fn site(&mut self, depth: usize, key: SiteKey) {
        let placed = &self.compiled.placed;
        let Some(site) = placed.sites.get(&key) else { return };
        site.stored.iter().for_each(|&func| self.storage(depth, func));
        for &func in &site.computed {
            if !placed.placement(func).slides() {
                self.storage(depth, func);
            }
            self.stages(depth, func);
            self.scans(depth, key, func);
        }
    }

    /// The stages of a Func with `gpu_scan`, which have no loops of their own.
    fn scans(&mut self, depth: usize, host: SiteKey, func: FuncId) {
        let (placed, schedule) = (&self.compiled.placed, &self.compiled.placed.schedule);
        let Some(kernel) = placed.scans(host.func, host.stage) else { return };
        let Some(scanned) = kernel.group.funcs.iter().find(|scanned| scanned.func == func) else { return };
        for stage in &scanned.stages {
            let name = schedule.stage_name(func, stage.stage);
            let loops = scanned.host_direction(stage).map(|it| kernel.loops[it.dimension]).unwrap_or_default();
            let axes = [loops.threads, loops.rounds, loops.blocks].into_iter().flatten();
            let shared_by = axes.map(|axis| schedule.of(host.func).nests[0].axes[axis].var.to_string()).collect();
            let opening = match stage.direction {
                Some(Direction { dimension, is_backward }) => {
                    let along = schedule.dimension_var(func, dimension).to_string();
                    Statement::Scan { name, along, is_backward, shared_by }
                }
                None => Statement::Stage { name, is_kernel: false },
            };
            let definition = schedule.func(func).stages[stage.stage].span;
            self.line(depth, opening, [definition].into_iter().chain(schedule.of(func).scanned_at()));
            self.point(depth + 1, func, stage.stage);
        }
    }

    fn storage(&mut self, depth: usize, func: FuncId) {
        let Compiled { placed, metadata, .. } = self.compiled;
        if placed.placement(func) != Placement::Root && !metadata.allocations.contains_key(&func) {
            return;
        }
        let store = Statement::Store {
            func: placed.schedule.name(func).into(),
            extents: stored_extents(self.compiled, func),
            storage: Storage::of(self.compiled, func),
            slides: placed.placement(func).slides(),
            is_prefetched: placed.schedule.of(func).prefetched_at().is_some(),
        };
        let written = placed.schedule.of(func);
        let directive = written.store.as_ref().or(written.compute.as_ref()).map(|level| level.1);
        self.line(depth, store, directive.into_iter().chain([placed.schedule.func(func).span]));
    }
}
