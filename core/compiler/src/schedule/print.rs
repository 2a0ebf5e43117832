//! A finished schedule as a `schedule { ... }` block, which gives the same plan when it is pasted.
//!
//! First come the directives that rewrite Funcs, in the order in which they were applied. Then each Func's place and
//! loops follow from the state that the schedule ended in, whoever brought it about.

use rustc_hash::{FxHashMap, FxHashSet};

use super::nest::{AxisId, LoopNest, Transform};
use super::{LoopLevel, PlacedSchedule, Schedule};
use tintype_ir::literal::string_literal;
use tintype_ir::{FuncId, LoopKind};

const LINE_WIDTH: usize = 78;

/// A directive that changed the pipeline itself.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub func: FuncId,
    pub stage: usize,
    pub kind: RewriteKind,
    pub made: Option<FuncId>,
}

#[derive(Clone, Debug)]
pub enum RewriteKind {
    In(Option<FuncId>),
    Reduction(usize),
    Output(usize),
    /// With the stage's loops as they were just before.
    Rfactor {
        loops: LoopNest,
        kept: AxisId,
        var: String,
    },
    InlineDefinition,
    Scan(i64),
}

struct Printer<'a> {
    schedule: &'a Schedule,
    /// What the block calls the Funcs that directives returned.
    returned: FxHashMap<FuncId, String>,
    taken: FxHashSet<String>,
    text: String,
}

impl PlacedSchedule {
    pub fn print(&self) -> String {
        let schedule = &self.schedule;
        let taken = schedule.pipeline.funcs.iter().map(|func| func.name.clone()).collect();
        let mut printer = Printer { schedule, returned: FxHashMap::default(), taken, text: "schedule {\n".into() };
        schedule.rewrites.iter().for_each(|rewrite| printer.rewrite(rewrite));
        for &func in self.order.iter().rev().filter(|&&func| schedule.func(func).is_computed()) {
            printer.func(func);
        }
        printer.text + "}\n"
    }
}

impl Printer<'_> {
    fn name(&self, func: FuncId) -> String {
        let name = self.schedule.name(func);
        let is_hidden = name.contains('#') || self.schedule.pipeline.nameless.contains(&func);
        self.returned.get(&func).cloned().unwrap_or_else(|| if is_hidden { string_literal(name) } else { name.into() })
    }

    fn stage(&self, func: FuncId, stage: usize) -> String {
        stage.checked_sub(1).map_or_else(|| self.name(func), |update| format!("{}.update({update})", self.name(func)))
    }

    fn chain(&mut self, head: &str, calls: &[String]) {
        let mut line = format!("  {head}");
        for (place, call) in calls.iter().enumerate() {
            if place > 0 && line.chars().count() + call.chars().count() >= LINE_WIDTH {
                self.text += &(std::mem::replace(&mut line, "    ".into()) + "\n");
            }
            line += &format!(".{call}");
        }
        if !calls.is_empty() {
            self.text += &(line + "\n");
        }
    }

    fn rewrite(&mut self, &Rewrite { func, stage, ref kind, made }: &Rewrite) {
        let (suffix, calls) = match kind {
            RewriteKind::In(reader) => {
                ("in", vec![format!("in({})", reader.map_or(String::new(), |reader| self.name(reader)))])
            }
            RewriteKind::Reduction(index) => ("reduction", vec![format!("reduction({index})")]),
            RewriteKind::Output(index) => ("output", vec![format!("output({index})")]),
            RewriteKind::InlineDefinition => ("", vec!["inline_definition()".into()]),
            RewriteKind::Scan(steps) => ("totals", vec![format!("scan({steps})")]),
            RewriteKind::Rfactor { loops, kept, var } => {
                let call = format!("rfactor({}, {var})", loops.axes[*kept].name);
                (var.as_str(), [directives(loops, false), vec![call]].concat())
            }
        };
        let mut head = self.stage(func, stage);
        if let Some(made) = made {
            let owner = self.returned.get(&func).map_or(self.schedule.name(func), String::as_str);
            let words = owner.split(|letter| !unicode_ident::is_xid_continue(letter)).chain([suffix]);
            let stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
            let mut names = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
            let name = names.find(|name| self.taken.insert(name.clone())).expect("there is no end of numbers");
            head = format!("{name} = {head}");
            self.returned.insert(made, name);
        }
        self.chain(&head, &calls);
    }

    fn level(&self, verb: &str, level: &LoopLevel) -> String {
        match level {
            LoopLevel::Inline => format!("{verb}_inline()"),
            LoopLevel::Root => format!("{verb}_root()"),
            LoopLevel::At(host, name) => format!("{verb}_at({}, {name})", self.name(*host)),
        }
    }

    fn func(&mut self, func: FuncId) {
        let (schedule, definition) = (self.schedule, self.schedule.func(func));
        let own = schedule.of(func);
        if !definition.has_updates() && matches!(own.compute, None | Some((LoopLevel::Inline, _))) {
            return;
        }
        let var = |dimension: usize| schedule.pipeline.vars[definition.vars[dimension]].name.as_str();
        let mut calls: Vec<String> = own.compute.iter().map(|(level, _)| self.level("compute", level)).collect();
        calls.extend(own.store.iter().map(|(level, _)| self.level("store", level)));
        calls.extend(own.shared.map(|_| "gpu_share()".into()));
        calls.extend(own.prefetched.map(|_| "gpu_prefetch()".into()));
        if !own.storage_order.is_sorted() {
            let order: Vec<&str> = own.storage_order.iter().map(|&dimension| var(dimension)).collect();
            calls.push(format!("reorder_storage({})", order.join(", ")));
        }
        for (dimension, bound) in own.bounds.iter().enumerate() {
            calls
                .extend(bound.map(|(range, _)| format!("bound({}, {}, {})", var(dimension), range.lo, range.extent())));
        }
        for (stage, nest) in own.nests.iter().enumerate() {
            calls.extend(directives(nest, !self.returned.contains_key(&func)));
            self.chain(&self.stage(func, stage), &std::mem::take(&mut calls));
        }
    }
}

/// What turns a stage's first loops into `nest`. With `shorthand`, lanes are split off by `unroll(v, n)`.
fn directives(nest: &LoopNest, shorthand: bool) -> Vec<String> {
    let name = |axis: AxisId| nest.axes[axis].name.as_str();
    let (mut calls, mut marked) = (Vec::new(), Vec::new());
    // `None` once it isn't worth following.
    let mut order = (!nest.is_merge).then(|| nest.domains.iter().map(|&(_, axis)| axis).collect::<Vec<_>>());
    for &transform in &nest.transforms[nest.inherited..] {
        match transform {
            Transform::Split { whole, outer, inner, factor } => {
                let is_lane = name(outer) == name(whole) && name(inner) == format!("{}.lane", name(whole));
                let is_unrolled = matches!(nest.axes[inner].kind, LoopKind::Unrolled | LoopKind::Vectorized);
                if shorthand && !nest.is_merge && is_lane && is_unrolled && nest.loops.contains(&inner) {
                    calls.push(format!("{}({}, {factor})", nest.axes[inner].kind.directive(), name(whole)));
                    marked.push(inner);
                } else {
                    calls.push(format!("split({}, {}, {}, {factor})", name(whole), name(outer), name(inner)));
                }
                let replace = |axis: AxisId| if axis == whole { vec![inner, outer] } else { vec![axis] };
                order = order.map(|order| order.into_iter().flat_map(replace).collect());
            }
            Transform::Fuse { inner, outer, fused } => {
                calls.push(format!("fuse({}, {}, {})", name(inner), name(outer), name(fused)));
                order = None;
            }
        }
    }
    let list = |axes: &mut dyn Iterator<Item = AxisId>| axes.map(name).collect::<Vec<_>>().join(", ");
    if nest.loops.len() > 1 && order.as_ref() != Some(&nest.loops) {
        calls.push(format!("reorder({})", list(&mut nest.loops.iter().copied())));
    }
    calls.extend(nest.atomic.then(|| "atomic()".into()));
    calls.extend(nest.single_thread.then(|| "gpu_single_thread()".into()));
    for kind in [LoopKind::Vectorized, LoopKind::Unrolled] {
        let unmarked = nest.of_kind(kind).filter(|axis| !marked.contains(axis));
        calls.extend(unmarked.map(|axis| format!("{}({})", kind.directive(), name(axis))));
    }
    for kind in [LoopKind::GpuThreads, LoopKind::GpuBlocks] {
        if nest.of_kind(kind).next().is_some() {
            calls.push(format!("{}({})", kind.directive(), list(&mut nest.of_kind(kind))));
        }
    }
    calls
}
