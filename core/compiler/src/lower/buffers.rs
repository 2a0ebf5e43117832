//! Buffer assignment: the plan's buffers, and the layout of each input, table and root Func in them.
//!
//! Every buffer fits in one binding. Intermediates don't share memory yet: that is decided later, from their liveness.

use index_vec::IndexVec;
use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::{Interval, Region, region_of};
use tintype_ir::{BinaryOp, ExprId, FuncId, IterationId, Source, Type, evaluate};
use tintype_plan::{Buffer, BufferId, Kernel, Layout, Log, LogSite, Role, Target};

use super::analysis::{Analysis, Residual};
use crate::schedule::dependence::accumulations;
use crate::schedule::{PlacedSchedule, Placement};

/// A Func in device memory. A tuple's components lie one after another, so that it takes one binding, or two if only
/// some of them take native float atomics.
#[derive(Clone)]
pub struct FuncBuffer {
    pub region: Region,
    pub components: Vec<BufferComponent>,
    /// The residuals of its compensated sums, each with a buffer that only the Func's own kernels bind.
    pub residuals: Vec<(Residual, BufferId)>,
}

#[derive(Clone)]
pub struct BufferComponent {
    pub ty: Type,
    /// In storage order. Its type may be wider than the Func's own.
    pub layout: Layout,
    pub buffer: BufferId,
    pub first_word: i64,
    /// Atomics add floats to it, so its buffer is declared as floats.
    pub is_float_sum: bool,
}

/// A copy of all of `from` into `to`.
#[derive(Clone, Copy)]
pub struct BufferCopy {
    pub from: BufferId,
    pub to: BufferId,
    pub offset_bytes: u64,
}

pub struct Buffers {
    target: Target,
    all: IndexVec<BufferId, Buffer>,
    funcs: FxHashMap<FuncId, FuncBuffer>,
    log: Option<Log>,
    loop_counters: Option<BufferId>,
    /// By Func: the residuals that are stored.
    compensated: FxHashMap<FuncId, Vec<Residual>>,
    /// The components of root Funcs that take native float atomics.
    float_sums: FxHashSet<(FuncId, usize)>,
    /// By the host of scans that span workgroups.
    carries: FxHashMap<FuncId, BufferId>,
}

impl Buffers {
    pub fn new(placed: &PlacedSchedule, analysis: &Analysis, target: &Target) -> Result<Self, Diagnostic> {
        let (schedule, pipeline) = (&placed.schedule, &placed.schedule.pipeline);
        let region = |extents: &[ExprId]| {
            evaluate::extents(pipeline, &schedule.arguments, extents).map(|found| region_of(&found))
        };
        let compensated = placed.order.iter().map(|&func| (func, analysis.stored_residuals(func))).collect();
        let (all, funcs, log, loop_counters, carries) = Default::default();
        let float_sums = float_sums(placed, target);
        let mut buffers = Buffers { target: *target, all, funcs, log, loop_counters, compensated, float_sums, carries };
        for (index, (func, input)) in pipeline.inputs().enumerate() {
            buffers.add(placed, func, region(&input.extents)?, |layout| Role::whole_input(index, &layout));
        }
        for output in pipeline.outputs.iter().filter(|output| schedule.func(output.func).is_computed()) {
            buffers.add(placed, output.func, region(&output.extents)?, |_| Role::Intermediate);
        }
        // In order, since one may go on from another's result.
        for func in pipeline.realization_order() {
            let is_new = |&id: &IterationId| buffers.of_func(pipeline.iterations[id].carried[0].result).is_none();
            if let Some(id) = pipeline.finished_iteration(func).filter(is_new) {
                buffers.add_states(placed, id)?;
            }
        }
        for (index, output) in pipeline.declared_outputs().iter().enumerate() {
            let BufferComponent { layout, buffer, .. } = &buffers.funcs[&output.func].components[0];
            buffers.all[*buffer].role = Role::whole_output(index, layout);
            if schedule.func(output.func).label.is_none() {
                buffers.all[*buffer].name.clone_from(&output.name);
            }
        }
        for &func in &placed.order {
            if let Source::Table(table) = &schedule.func(func).source {
                buffers.add(placed, func, region_of(table.extents()), |layout| {
                    let mut contents = layout.pack(table);
                    contents.resize(contents.len().next_multiple_of(16), 0);
                    Role::Constant(contents)
                });
            } else if placed.placement(func) == Placement::Root && !schedule.is_output(func) {
                buffers.add(placed, func, placed.regions(func).stored.clone(), |_| Role::Intermediate);
            }
            buffers.check_size(placed, func, target)?;
            buffers.add_carries(placed, func, target)?;
        }
        if let Some(sites) = analysis.log_sites().if_used() {
            buffers.add_log(sites);
        }
        let nests = placed.order.iter().flat_map(|&func| &schedule.of(func).nests);
        let bytes = (4 * nests.map(|nest| nest.dispatched as u64).sum::<u64>()).next_multiple_of(16);
        buffers.loop_counters =
            (bytes > 0).then(|| buffers.all.push(Buffer { name: "steps".into(), bytes, role: Role::Intermediate }));
        Ok(buffers)
    }

    pub fn get(&self, buffer: BufferId) -> &Buffer {
        &self.all[buffer]
    }

    pub fn of_func(&self, func: FuncId) -> Option<&FuncBuffer> {
        self.funcs.get(&func)
    }

    /// The buffer that holds the first component of a Func that has one.
    pub fn buffer_of(&self, func: FuncId) -> BufferId {
        self.funcs[&func].components[0].buffer
    }

    pub fn log(&self) -> &Log {
        self.log.as_ref().expect("a pipeline that prints or requires has a log")
    }

    /// Holds the index of each enclosing dispatch loop, outermost first.
    pub fn loop_counters(&self) -> BufferId {
        self.loop_counters.expect("a plan with dispatch loops has counters")
    }

    pub fn carries(&self, host: FuncId) -> BufferId {
        self.carries[&host]
    }

    /// For passes that add buffers of their own.
    pub fn all_mut(&mut self) -> &mut IndexVec<BufferId, Buffer> {
        &mut self.all
    }

    pub fn finish(self) -> (IndexVec<BufferId, Buffer>, Option<Log>) {
        (self.all, self.log)
    }

    /// Gives a Func that is stored at a dispatch loop a buffer for one iteration's realization.
    pub fn add_realization(
        &mut self,
        placed: &PlacedSchedule,
        func: FuncId,
        extents: &[i64],
        target: &Target,
    ) -> Result<BufferId, Diagnostic> {
        let region = extents.iter().map(|&extent| Interval::from_extent(0, extent)).collect();
        let buffer = self.add(placed, func, region, |_| Role::Intermediate);
        self.check_size(placed, func, target).map(|()| buffer)
    }

    /// Concatenates the smallest buffers that `kernel` only reads, until it needs at most `max_bindings`.
    pub fn concatenate_inputs(
        &mut self,
        kernel: &Kernel,
        max_bindings: u32,
        target: &Target,
        span: Span,
    ) -> Result<Vec<BufferCopy>, Diagnostic> {
        let mut excess = kernel.bindings().count().saturating_sub(max_bindings as usize);
        let mut read_only: Vec<BufferId> = kernel
            .bindings()
            .filter(|&(buffer, writable)| !writable && Some(buffer) != self.loop_counters)
            .map(|(buffer, _)| buffer)
            .collect();
        tintype_ir::sort::by_key(&mut read_only, |&buffer| self.all[buffer].bytes);
        let (mut copies, mut rest) = (Vec::new(), read_only.as_slice());
        while excess > 0 {
            let bytes = |group: &[BufferId]| group.iter().map(|&buffer| self.all[buffer].bytes).sum::<u64>();
            let fits = |&count: &usize| bytes(&rest[..count]) <= max_buffer_bytes(target);
            let Some(count) = (2..=rest.len().min(excess + 1)).take_while(fits).last() else {
                let message = format!("`{}` reads more data than the device can bind at once", kernel.name);
                return Err(Diagnostic::limit(span, message).hint("use smaller sizes, or a device with larger limits"));
            };
            let offsets: Vec<u64> = (0..=count).map(|before| bytes(&rest[..before])).collect();
            let to = self.all.push(Buffer { name: "gathered".into(), bytes: offsets[count], role: Role::Intermediate });
            let group = rest[..count].iter().zip(offsets);
            copies.extend(group.map(|(&from, offset_bytes)| BufferCopy { from, to, offset_bytes }));
            (excess, rest) = (excess - (count - 1), &rest[count..]);
        }
        Ok(copies)
    }

    fn add(
        &mut self,
        placed: &PlacedSchedule,
        func: FuncId,
        region: Region,
        role: impl FnOnce(Layout) -> Role,
    ) -> BufferId {
        let order = &placed.schedule.of(func).storage_order;
        let extents: Vec<u64> = order.iter().map(|&dimension| region[dimension].extent() as u64).collect();
        let (definition, buffer) = (placed.schedule.func(func), self.all.next_idx());
        let (name, mut components, mut sizes) = (definition.debug_name().to_owned(), Vec::new(), [0u64; 2]);
        let has_exact_size = definition.types.len() == 1 && !matches!(definition.source, Source::Table(_));
        for (component, &ty) in definition.types.iter().enumerate() {
            let layout = self.target.layout(stored_type(ty, &definition.types, &self.target), extents.clone());
            let is_float_sum = self.float_sums.contains(&(func, component));
            let group = usize::from(is_float_sum != self.float_sums.contains(&(func, 0)));
            let first_word = (sizes[group] / 4) as i64;
            sizes[group] = sizes[group].saturating_add(layout.bytes());
            if !has_exact_size {
                sizes[group] = sizes[group].checked_next_multiple_of(16).unwrap_or(u64::MAX);
            }
            components.push(BufferComponent {
                ty,
                layout,
                buffer: BufferId::from_index(buffer.index() + group),
                first_word,
                is_float_sum,
            });
        }
        self.all.push(Buffer { name: name.clone(), bytes: sizes[0], role: role(components[0].layout.clone()) });
        if components.iter().any(|component| component.buffer != buffer) {
            self.all.push(Buffer { name: format!("{name}.rest"), bytes: sizes[1], role: Role::Intermediate });
        }
        let residual = |&residual: &Residual| {
            let (name, bytes) = (format!("{name}.residual"), components[residual.component].layout.bytes());
            (residual, self.all.push(Buffer { name, bytes, role: Role::Intermediate }))
        };
        let residuals = self.compensated.get(&func).into_iter().flatten().map(residual).collect();
        self.funcs.insert(func, FuncBuffer { region, components, residuals });
        buffer
    }

    /// A loop-carried Func has two buffers: that of `first`, which even rounds read, and that of `next`.
    fn add_states(&mut self, placed: &PlacedSchedule, id: IterationId) -> Result<(), Diagnostic> {
        let (pipeline, arguments) = (&placed.schedule.pipeline, &placed.schedule.arguments);
        let (iteration, outputs) = (&pipeline.iterations[id], pipeline.iteration_outputs(id));
        let ends_in_next = iteration.done.is_none() && evaluate::rounds(pipeline, arguments, id) % 2 == 1;
        let mut is_counted = iteration.done.is_some() || placed.regions.get(iteration.counter).is_some();
        for (at, carried) in iteration.carried.iter().enumerate() {
            let (first, next) = (self.funcs[&outputs[at]].clone(), outputs[iteration.carried.len() + at]);
            let even = first.components[0].buffer;
            let odd = if placed.regions.get(next).is_some() { self.buffer_of(next) } else { even };
            if self.all[even].bytes != self.all[odd].bytes {
                return Err(Diagnostic::bug("the two buffers of an iteration's state differ"));
            }
            let result = if ends_in_next { odd } else { even };
            for (func, buffer) in
                [(carried.state, even), (carried.result, result)].into_iter().chain(carried.new.zip(Some(odd)))
            {
                let mut state = FuncBuffer { residuals: Vec::new(), ..first.clone() };
                state.components.iter_mut().for_each(|component| component.buffer = buffer);
                self.funcs.insert(func, state);
                self.all[buffer].name = pipeline.funcs[carried.result].debug_name().to_owned();
            }
            self.all[odd].name = self.all[even].name.clone();
            if let Some(history) = carried.history.filter(|&history| placed.regions.get(history).is_some()) {
                // A long dimension ends a row, so that each round's slice has the layout of the state.
                let mut region = first.region.clone();
                let is_one_row = first.components[0].layout.padded_dimension() == region.len().checked_sub(1);
                if let Some(last) = region.last_mut().filter(|last| is_one_row && last.extent() <= 8) {
                    *last = Interval::from_extent(0, 16);
                }
                region.push(Interval::from_extent(0, evaluate::rounds(pipeline, arguments, id).into()));
                self.add(placed, history, region, |_| Role::Intermediate);
                is_counted = true;
            }
        }
        if is_counted {
            self.add(placed, iteration.counter, Region::new(), |_| Role::Intermediate);
        }
        Ok(())
    }

    fn check_size(&self, placed: &PlacedSchedule, func: FuncId, target: &Target) -> Result<(), Diagnostic> {
        let Some(stored) = self.of_func(func) else { return Ok(()) };
        let buffers = stored.components.iter().map(|component| &self.all[component.buffer]);
        let (buffer, limit) =
            (buffers.max_by_key(|buffer| buffer.bytes).expect("a Func has a type"), max_buffer_bytes(target));
        if buffer.bytes <= limit {
            return Ok(());
        }
        let extents: Vec<String> = stored.region.iter().map(|range| range.extent().to_string()).collect();
        let (name, mebibytes) = (placed.schedule.name(func), buffer.bytes.div_ceil(1 << 20));
        let message = format!(
            "`{name}` is [{}] and takes {mebibytes} MiB, but the device binds at most {} MiB at once",
            extents.join(", "),
            limit >> 20
        );
        let span =
            placed.schedule.of(func).compute.as_ref().map_or(placed.schedule.func(func).span, |written| written.1);
        Err(Diagnostic::limit(span, message).hint(match buffer.role {
            Role::Intermediate if placed.schedule.func(func).is_computed() && !placed.schedule.is_output(func) => {
                format!("compute `{name}` inline or a tile at a time, or use smaller sizes")
            }
            _ => "use smaller sizes, or a device with larger limits".into(),
        }))
    }

    fn add_carries(&mut self, placed: &PlacedSchedule, host: FuncId, target: &Target) -> Result<(), Diagnostic> {
        let Some(last) = placed.scans(host, 0).and_then(|scans| scans.carries.last()) else { return Ok(()) };
        let (name, bytes) = (placed.schedule.func(host).debug_name(), (last.end as u64).saturating_mul(4));
        if bytes > max_buffer_bytes(target) - 16 {
            let message = format!("the workgroups of `{name}` would pass on more than the device binds at once");
            let span = placed.schedule.of(last.func).scanned_at();
            return Err(Diagnostic::limit(span, message).hint("give each workgroup more steps of the scan"));
        }
        let buffer =
            Buffer { name: format!("{name}.carries"), bytes: bytes.next_multiple_of(16), role: Role::Intermediate };
        self.carries.insert(host, self.all.push(buffer));
        Ok(())
    }

    fn add_log(&mut self, sites: &[LogSite]) {
        let log = Log::new(self.all.next_idx(), sites.to_vec());
        self.all.push(Buffer { name: "messages".into(), bytes: log.bytes(), role: Role::Log });
        self.log = Some(log);
    }
}

/// The type that gives the size of a component in the buffer of a Func with these `types`. A CPU's memory has elements
/// of one type, so there a mixed tuple's take a word each.
pub fn stored_type(ty: Type, types: &[Type], target: &Target) -> Type {
    if target.is_cpu() && ty.bytes() < 4 && types.iter().any(|&other| other != ty) { Type::U32 } else { ty }
}

fn float_sums(placed: &PlacedSchedule, target: &Target) -> FxHashSet<(FuncId, usize)> {
    let (schedule, mut found) = (&placed.schedule, FxHashSet::default());
    let is_native = |func: FuncId| target.capabilities.float_atomics && placed.placement(func) == Placement::Root;
    for func in placed.order.iter().copied().filter(|&func| is_native(func)) {
        let atomic = schedule.of(func).nests.iter().enumerate().filter(|(_, nest)| nest.runs_atomically());
        for components in atomic.filter_map(|(stage, _)| accumulations(&schedule.pipeline, func, stage)) {
            let is_float_sum =
                |&it: &usize| (components[it].op, schedule.func(func).types[it]) == (BinaryOp::Add, Type::F32);
            found.extend((0..components.len()).filter(is_float_sum).map(|component| (func, component)));
        }
    }
    found
}

/// Offsets are `i32`s, counted in elements as small as a byte.
fn max_buffer_bytes(target: &Target) -> u64 {
    target.limits.binding_bytes.min(i32::MAX as u64)
}
