//! A placed schedule as a `schedule { ... }` block, which gives the same plan when it is pasted.
//!
//! The directives that rewrote the pipeline come first, in the order in which they were applied. The rest are derived
//! from each Func's final state, which is shorter than the history of directives that led to it.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::literal::string_literal;
use tintype_ir::{DirectiveArg, DirectiveKind, FuncId, LoopKind, Number, SchedulePrinter};

use super::nest::{AxisId, LoopNest, Privatization, Transform};
use super::{LoopLevel, PlacedSchedule, Rewrite, Schedule};

impl PlacedSchedule {
    pub fn print(&self) -> String {
        let schedule = &self.schedule;
        let taken = schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
        let mut block = Block { schedule, printer: SchedulePrinter::new(false), bindings: FxHashMap::default(), taken };
        schedule.rewrites.iter().for_each(|rewrite| block.rewrite(rewrite));
        for &func in self.order.iter().rev().filter(|&&func| has_schedule(schedule, func)) {
            block.directives(func, 0, &func_directives(schedule, func));
            for (stage, nest) in schedule.of(func).nests.iter().enumerate() {
                block.directives(func, stage, &loop_directives(nest));
            }
        }
        block.printer.finish()
    }
}

struct Block<'a> {
    schedule: &'a Schedule,
    printer: SchedulePrinter,
    /// The names that the block gives to the Funcs that directives return.
    bindings: FxHashMap<FuncId, String>,
    taken: FxHashSet<String>,
}

impl Block<'_> {
    fn name(&self, func: FuncId) -> String {
        match self.bindings.get(&func) {
            Some(binding) => binding.clone(),
            None if self.schedule.pipeline.nameless.contains(&func) => string_literal(self.schedule.name(func)),
            None => self.schedule.name(func).to_owned(),
        }
    }

    fn directives(&mut self, func: FuncId, stage: usize, kinds: &[DirectiveKind]) {
        for kind in kinds {
            let spell = |arg| match arg {
                DirectiveArg::Func(func) => self.name(func.resolve(&[])),
                DirectiveArg::Loop(name) => name.var.to_string(),
                DirectiveArg::Number(number) => self.schedule.number(number).to_string(),
            };
            let args: Vec<String> = kind.args().into_iter().map(spell).collect();
            self.printer.directive(&self.name(func), stage, kind.spec(), &args);
        }
    }

    fn rewrite(&mut self, Rewrite { func, stage, kind, loops, created }: &Rewrite) {
        self.directives(*func, *stage, &loops.as_ref().map(loop_directives).unwrap_or_default());
        self.directives(*func, *stage, std::slice::from_ref(kind));
        let Some(created) = *created else { return };
        let suffix = match kind {
            DirectiveKind::Rfactor { var, .. } => var.var.to_string(),
            DirectiveKind::Hoist { .. } => "coefficient".to_owned(),
            DirectiveKind::InRound { number } => self.schedule.number(*number).to_string(),
            DirectiveKind::UnrollRounds { .. } => "last".to_owned(),
            DirectiveKind::SplitOff => "before".to_owned(),
            DirectiveKind::Scan { .. } => "totals".to_owned(),
            DirectiveKind::PairWith { .. } => "pair".to_owned(),
            _ => kind.spec().name.to_owned(),
        };
        let path = format!("{} {suffix}", self.bindings.get(func).map_or(self.schedule.name(*func), String::as_str));
        let words = path.split(|letter| !unicode_ident::is_xid_continue(letter)).filter(|word| !word.is_empty());
        let stem = words.collect::<Vec<_>>().join("_");
        let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
        let name = names.find(|name| self.taken.insert(name.clone())).expect("the candidates are endless");
        self.printer.bind(&name);
        self.bindings.insert(created, name);
    }
}

/// False for data, and for a pure Func that is inlined, which is the default.
fn has_schedule(schedule: &Schedule, func: FuncId) -> bool {
    schedule.func(func).has_updates() || !matches!(schedule.of(func).compute, None | Some((LoopLevel::Inline, _)))
}

/// The directives that concern a Func as a whole.
fn func_directives(schedule: &Schedule, func: FuncId) -> Vec<DirectiveKind> {
    let own = schedule.of(func);
    let mut kinds: Vec<DirectiveKind> = own.compute.iter().map(|(level, _)| level.compute_directive()).collect();
    kinds.extend(own.store.iter().map(|(level, _)| level.store_directive()));
    kinds.extend(own.attributes.iter().map(|attribute| attribute.kind.clone()));
    kinds.extend((!own.storage_order.is_sorted()).then(|| schedule.storage_directive(func, &own.storage_order)));
    for (dimension, bound) in own.bounds.iter().enumerate() {
        kinds.extend(bound.map(|(range, _)| DirectiveKind::Bound {
            var: schedule.dimension_var(func, dimension).into(),
            min: Number::Literal(range.lo),
            extent: Number::Literal(range.extent()),
        }));
    }
    kinds
}

/// The directives that turn a stage's default loops into `nest`.
fn loop_directives(nest: &LoopNest) -> Vec<DirectiveKind> {
    let name = |axis: AxisId| nest.name(axis);
    let (mut kinds, mut marked) =
        (Vec::from_iter(nest.wavefront.as_ref().map(|_| DirectiveKind::Wavefront)), Vec::new());
    // The order that the transforms leave, or `None` where it isn't tracked and a `reorder` is always printed.
    let mut order = (!nest.is_merge && nest.wavefront.is_none())
        .then(|| nest.domains.iter().map(|&(_, axis)| axis).collect::<Vec<_>>());
    if let Some(block) = nest.single_block {
        kinds.push(DirectiveKind::GpuSingleBlock { var: name(block) });
        order.iter_mut().for_each(|order| order.push(block));
        marked.extend(nest.of_kind(LoopKind::GpuBlocks).filter(|&axis| axis == block));
    }
    for &transform in &nest.transforms[nest.inherited..] {
        match transform {
            Transform::Split { whole, outer, inner, factor } => {
                let (var, factor) = (&nest.axes[whole].var, Number::Literal(factor));
                let has_lane_names =
                    nest.axes[outer].var == *var && nest.axes[inner].var == nest.lane_var(var, outer.index());
                let shorthand = nest.axes[inner].kind.split_directive(name(whole), factor);
                if let Some(shorthand) = shorthand.filter(|_| has_lane_names && nest.loops.contains(&inner)) {
                    kinds.push(shorthand);
                    marked.push(inner);
                } else {
                    let [whole, outer, inner] = [whole, outer, inner].map(name);
                    kinds.push(DirectiveKind::Split { whole, outer, inner, factor });
                }
                let replace = |axis: AxisId| if axis == whole { vec![inner, outer] } else { vec![axis] };
                order = order.map(|order| order.into_iter().flat_map(replace).collect());
            }
            Transform::Fuse { inner, outer, fused } => {
                kinds.push(DirectiveKind::Fuse { inner: name(inner), outer: name(outer), fused: name(fused) });
                order = None;
            }
        }
    }
    if nest.loops.len() > 1 && order.as_ref() != Some(&nest.loops) {
        kinds.push(DirectiveKind::Reorder { vars: nest.loops.iter().copied().map(name).collect() });
    }
    kinds.extend(nest.atomic.then(|| nest.privatization.map_or(DirectiveKind::Atomic, Privatization::directive)));
    kinds.extend(nest.reduced_loop().map(|axis| DirectiveKind::GpuReduce { var: name(axis) }));
    marked.extend(nest.reduced_loop());
    kinds.extend(nest.single_thread.then_some(DirectiveKind::GpuSingleThread));
    for kind in [LoopKind::Vectorized, LoopKind::Unrolled, LoopKind::GpuThreads, LoopKind::GpuBlocks] {
        kinds.extend(kind.directives(nest.of_kind(kind).filter(|axis| !marked.contains(axis)).map(name).collect()));
    }
    kinds
}
