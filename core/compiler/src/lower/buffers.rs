//! The plan's buffers, and where in them each input, table and root Func lies.

use rustc_hash::FxHashMap;

use super::analysis::Analysis;
use crate::schedule::{PlacedSchedule, Placement};
use index_vec::IndexVec;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate;
use tintype_ir::interval::{Region, region_of};
use tintype_ir::{ExprId, FuncId, Source};
use tintype_plan::{Buffer, BufferId, Kernel, Layout, Log, Messages, Role, SitePart, Target};

/// A Func in device memory. A tuple's parts lie one after another, so that it takes one binding.
pub struct Resident {
    pub buffer: BufferId,
    pub region: Region,
    /// Each part's layout, in storage order, and its first word.
    pub parts: Vec<(Layout, i64)>,
    /// The parts that are long float totals, each with a buffer that only the Func's own kernels bind.
    pub residuals: Vec<(usize, BufferId)>,
}

#[derive(Default)]
pub struct Buffers {
    pub all: IndexVec<BufferId, Buffer>,
    pub residents: FxHashMap<FuncId, Resident>,
    pub log: Option<Log>,
    counters: Option<BufferId>,
    /// By Func.
    residual_parts: FxHashMap<FuncId, Vec<usize>>,
}

impl Buffers {
    pub fn new(placed: &PlacedSchedule, analysis: &Analysis, target: &Target) -> Result<Self, Diagnostic> {
        let (schedule, pipeline) = (&placed.schedule, &placed.schedule.pipeline);
        let region = |extents: &[ExprId]| {
            evaluate::extents(pipeline, &schedule.arguments, extents).map(|found| region_of(&found))
        };
        let residual_parts = placed.order.iter().map(|&func| (func, analysis.residual_parts(placed, func))).collect();
        let mut buffers = Buffers { residual_parts, ..Buffers::default() };
        for (index, (func, input)) in pipeline.inputs().enumerate() {
            buffers.add(placed, func, region(&input.extents)?, |layout| Role::whole_input(index, &layout));
        }
        for (index, output) in pipeline.outputs.iter().enumerate() {
            let buffer =
                buffers.add(placed, output.func, region(&output.extents)?, |layout| Role::whole_output(index, &layout));
            if schedule.func(output.func).label.is_none() {
                buffers.all[buffer].name.clone_from(&output.name);
            }
        }
        for &func in &placed.order {
            if let Source::Table(table) = &schedule.func(func).source {
                buffers.add(placed, func, region_of(table.extents()), |layout| Role::Constant(layout.pack(table)));
            } else if placed.placement(func) == Placement::Root && !schedule.is_output(func) {
                buffers.add(placed, func, placed.regions(func).stored.clone(), |_| Role::Intermediate);
            }
            buffers.check_size(placed, func, target)?;
        }
        if !analysis.report_numbers.is_empty() {
            buffers.add_log(analysis);
        }
        let nests = placed.order.iter().flat_map(|&func| &schedule.of(func).nests);
        let bytes = (4 * nests.map(|nest| nest.dispatched as u64).sum::<u64>()).next_multiple_of(16);
        buffers.counters =
            (bytes > 0).then(|| buffers.all.push(Buffer { name: "steps".into(), bytes, role: Role::Intermediate }));
        Ok(buffers)
    }

    /// The number of the present step of each loop that takes dispatches, from the outermost.
    pub fn counters(&self) -> BufferId {
        self.counters.expect("only a plan with such loops counts steps")
    }

    /// Gives a stepped Func a buffer for a tile of these extents.
    pub fn add_tile(
        &mut self,
        placed: &PlacedSchedule,
        func: FuncId,
        extents: &[usize],
        target: &Target,
    ) -> Result<BufferId, Diagnostic> {
        let buffer = self.add(placed, func, region_of(extents), |_| Role::Intermediate);
        self.check_size(placed, func, target).map(|()| buffer)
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
        let (mut parts, mut bytes) = (Vec::new(), 0u64);
        for &ty in &placed.schedule.func(func).types {
            let layout = Layout::new(ty, extents.clone());
            let start = bytes;
            bytes = bytes.saturating_add(layout.bytes());
            parts.push((layout, (start / 4) as i64));
        }
        let name = placed.schedule.func(func).debug_name().to_owned();
        let buffer = self.all.push(Buffer { name: name.clone(), bytes, role: role(parts[0].0.clone()) });
        let residual = |&part: &usize| {
            let (name, bytes) = (format!("{name}.residual"), parts[part].0.bytes());
            (part, self.all.push(Buffer { name, bytes, role: Role::Intermediate }))
        };
        let residuals = self.residual_parts.get(&func).into_iter().flatten().map(residual).collect();
        self.residents.insert(func, Resident { buffer, region, parts, residuals });
        buffer
    }

    fn check_size(&self, placed: &PlacedSchedule, func: FuncId, target: &Target) -> Result<(), Diagnostic> {
        let Some(resident) = self.residents.get(&func) else { return Ok(()) };
        let (buffer, limit) = (&self.all[resident.buffer], usable_bytes(target));
        if buffer.bytes <= limit {
            return Ok(());
        }
        let extents: Vec<String> = resident.region.iter().map(|range| range.extent().to_string()).collect();
        let (name, mebibytes) = (placed.schedule.name(func), buffer.bytes.div_ceil(1 << 20));
        let message = format!(
            "`{name}` is [{}] and takes {mebibytes} MiB, but the device binds at most {} MiB at once",
            extents.join(", "),
            limit >> 20
        );
        let span =
            placed.schedule.of(func).compute.as_ref().map_or(placed.schedule.func(func).span, |written| written.1);
        Err(Diagnostic::limit(span, message).hint(match buffer.role {
            Role::Intermediate => format!("compute `{name}` inline or a tile at a time, or use smaller sizes"),
            _ => "use smaller sizes, or a device with larger limits".into(),
        }))
    }

    fn add_log(&mut self, analysis: &Analysis) {
        let words = |part: &SitePart| if let SitePart::Value(ty) = part { ty.words() as u32 } else { 0 };
        let values = |parts: &[SitePart]| parts.iter().map(words).sum::<u32>();
        let Some(most_values) = analysis.report_sites.iter().map(|site| values(&site.parts)).max() else { return };
        let (record_words, capacity) = (most_values + 1, Messages::PRINT_LIMIT);
        let words = u64::from(Log::HEADER_WORDS) + u64::from(capacity + 1) * u64::from(record_words);
        let buffer =
            self.all.push(Buffer { name: "messages".into(), bytes: (words * 4).next_multiple_of(16), role: Role::Log });
        self.log = Some(Log { buffer, sites: analysis.report_sites.clone(), record_words, capacity });
    }

    /// Plans copies of the smallest buffers that `kernel` reads into shared ones, until its bindings fit.
    /// Each is a source, a destination and an offset in bytes.
    pub fn gather(
        &mut self,
        kernel: &Kernel,
        target: &Target,
        span: Span,
    ) -> Result<Vec<(BufferId, BufferId, u64)>, Diagnostic> {
        let mut excess = kernel.bindings().count().saturating_sub(target.limits.storage_bindings as usize);
        let mut readable: Vec<BufferId> = kernel
            .bindings()
            .filter(|binding| !binding.1 && Some(binding.0) != self.counters)
            .map(|binding| binding.0)
            .collect();
        readable.sort_by_key(|&buffer| self.all[buffer].bytes);
        let (mut copies, mut rest) = (Vec::new(), readable.as_slice());
        while excess > 0 {
            let bytes = |group: &[BufferId]| group.iter().map(|&buffer| self.all[buffer].bytes).sum::<u64>();
            let fits = |&count: &usize| bytes(&rest[..count]) <= usable_bytes(target);
            let Some(count) = (2..=rest.len().min(excess + 1)).take_while(fits).last() else {
                let message = format!("`{}` reads more data than the device can bind at once", kernel.name);
                return Err(Diagnostic::limit(span, message).hint("use smaller sizes, or a device with larger limits"));
            };
            let offsets: Vec<u64> = (0..=count).map(|before| bytes(&rest[..before])).collect();
            let shared =
                self.all.push(Buffer { name: "gathered".into(), bytes: offsets[count], role: Role::Intermediate });
            copies.extend(rest[..count].iter().zip(offsets).map(|(&buffer, offset)| (buffer, shared, offset)));
            (excess, rest) = (excess - (count - 1), &rest[count..]);
        }
        Ok(copies)
    }
}

/// Offsets are `i32`s, counted in elements as small as a byte.
fn usable_bytes(target: &Target) -> u64 {
    target.limits.binding_bytes.min(i32::MAX as u64)
}
