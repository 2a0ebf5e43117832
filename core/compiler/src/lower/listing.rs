//! The loops of a plan as text, for `emit --target loops`.

use rustc_hash::FxHashMap;

use crate::ir::{ExprKind, FuncId, LoopKind};
use crate::plan::Space;
use crate::schedule::{Home, Placed, SiteKey};

/// The sizes that lowering arrived at.
#[derive(Default)]
pub struct Notes {
    /// Of each stage's axes.
    pub extents: FxHashMap<(FuncId, usize), Vec<i64>>,
    pub tiles: FxHashMap<FuncId, (Space, Vec<i64>)>,
}

struct Listing<'a> {
    placed: &'a Placed,
    notes: &'a Notes,
    text: String,
}

pub fn write(placed: &Placed, notes: &Notes) -> String {
    let mut listing = Listing { placed, notes, text: String::new() };
    for &func in placed.order.iter().filter(|&&func| placed.home(func) == Home::Root) {
        let extents: Vec<i64> = placed.regions(func).stored.iter().map(|range| range.extent()).collect();
        listing.line(0, &format!("store {} {extents:?} in a buffer", placed.schedule.name(func)));
        listing.stages(0, func);
    }
    listing.text
}

impl Listing<'_> {
    fn line(&mut self, depth: usize, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(depth));
    }

    fn stages(&mut self, outer_depth: usize, func: FuncId) {
        let schedule = &self.placed.schedule;
        for (stage, nest) in schedule.of(func).nests.iter().enumerate() {
            let Some(extents) = self.notes.extents.get(&(func, stage)) else { continue };
            let verb = if self.placed.home(func) == Home::Root { "kernel" } else { "compute" };
            self.line(outer_depth, &format!("{verb} {}:", schedule.stage_name(func, stage)));
            let mut depth = outer_depth + 1;
            self.site(depth, SiteKey { func, stage, axis: None });
            for &axis in nest.loops.iter().rev() {
                let kind = match nest.axes[axis].kind {
                    LoopKind::Serial => "for",
                    LoopKind::Unrolled => "unrolled",
                    LoopKind::Vectorized => "vectorized",
                    LoopKind::GpuBlocks => "blocks",
                    LoopKind::GpuThreads => "threads",
                };
                self.line(depth, &format!("{kind} {} in 0..{}:", nest.axes[axis].name, extents[axis.index()]));
                depth += 1;
                self.site(depth, SiteKey { func, stage, axis: Some(axis) });
            }
            let (atomic, inlined) = (if nest.atomic { "atomic " } else { "" }, self.inlined(func, stage));
            let with = if inlined.is_empty() { String::new() } else { format!("  # inlining {}", inlined.join(", ")) };
            self.line(depth, &format!("{atomic}{}(...) = ...{with}", schedule.name(func)));
        }
    }

    fn site(&mut self, depth: usize, key: SiteKey) {
        let Some(site) = self.placed.sites.get(&key) else { return };
        site.stored.iter().for_each(|&func| self.storage(depth, func, ", sliding"));
        for &func in &site.computed {
            if self.placed.home(func) == (Home::Nested { slides: false }) {
                self.storage(depth, func, "");
            }
            self.stages(depth, func);
        }
    }

    fn storage(&mut self, depth: usize, func: FuncId, remark: &str) {
        let Some((space, extents)) = self.notes.tiles.get(&func) else { return };
        let place = if *space == Space::Workgroup { "workgroup memory" } else { "registers" };
        self.line(depth, &format!("store {} {extents:?} in {place}{remark}", self.placed.schedule.name(func)));
    }

    /// The Funcs evaluated within one point of a stage, producers first.
    fn inlined(&self, func: FuncId, stage: usize) -> Vec<String> {
        let pipeline = &self.placed.schedule.pipeline;
        let (mut found, mut pending) = (Vec::new(), vec![(func, stage)]);
        while let Some((func, stage)) = pending.pop() {
            for expr in pipeline.exprs.reachable(pipeline.funcs[func].stages[stage].roots()) {
                if let ExprKind::Call { func: callee, .. } = pipeline.exprs[expr].kind
                    && matches!(self.placed.home(callee), Home::Inline | Home::PerCall)
                    && !found.contains(&callee)
                {
                    found.push(callee);
                    pending.extend((0..pipeline.funcs[callee].stages.len()).map(|stage| (callee, stage)));
                }
            }
        }
        let ordered = self.placed.order.iter().filter(|func| found.contains(func));
        ordered.map(|&func| self.placed.schedule.name(func).to_owned()).collect()
    }
}
