//! The loop nest of one stage, and the splits and fusions that made it.

use index_vec::IndexVec;
use tintype_ir::define_id;
use tintype_ir::diagnostic::Span;
use tintype_ir::{DirectiveKind, LoopKind, LoopName, LoopVar, Number};

use super::wavefront::{Skew, Wavefront};

define_id!(pub AxisId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// Made of the Func's free variables, so it is data-parallel.
    Free,
    /// Involves `for` names, but different iterations never touch the same element.
    Independent,
    /// A loop-carried dependence: an iteration may read what an earlier one wrote.
    Carried,
}

/// A loop, present or since replaced by a transform. Every axis counts from 0.
#[derive(Clone, Debug)]
pub struct Axis {
    /// No two present loops of a nest have the same.
    pub var: LoopVar,
    /// Whether the compiler made up `var`, as it does `x.lane`.
    pub has_generated_name: bool,
    pub dependence: Dependence,
    pub kind: LoopKind,
    /// The written directive that set `kind`.
    pub marked_at: Option<Span>,
}

/// What an axis of the unscheduled stage runs over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Dimension(usize),
    For(usize),
}

#[derive(Clone, Copy, Debug)]
pub enum Transform {
    Split { whole: AxisId, outer: AxisId, inner: AxisId, factor: i64 },
    Fuse { inner: AxisId, outer: AxisId, fused: AxisId },
}

/// What an atomic stage keeps in workgroup memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privatization {
    /// By `gpu_privatize`: all the bins that the workgroup can reach.
    Whole { copies: i64 },
    /// By `gpu_cache_bins`: those that it meets first.
    Cached { slots: i64 },
}

impl Privatization {
    pub(crate) fn directive(self) -> DirectiveKind {
        match self {
            Self::Whole { copies } => DirectiveKind::GpuPrivatize { copies: Number::Literal(copies) },
            Self::Cached { slots } => DirectiveKind::GpuCacheBins { slots: Number::Literal(slots) },
        }
    }

    /// How many copies of each bin the threads share.
    pub(crate) fn copies(self) -> i64 {
        if let Self::Whole { copies } = self { copies } else { 1 }
    }
}

#[derive(Clone, Debug, Default)]
pub struct LoopNest {
    pub axes: IndexVec<AxisId, Axis>,
    pub domains: Vec<(Domain, AxisId)>,
    pub transforms: Vec<Transform>,
    /// The present loops, innermost first.
    pub loops: Vec<AxisId>,
    /// How many of the outermost loops run as a series of dispatches.
    pub dispatched: usize,
    /// It is the merge that `rfactor` left.
    pub is_merge: bool,
    /// How many of the first transforms `rfactor` or `wavefront` made.
    pub inherited: usize,
    pub atomic: bool,
    pub privatization: Option<Privatization>,
    /// By `gpu_reduce`: a thread loop may carry a dependence.
    pub reduces: bool,
    pub single_thread: bool,
    pub wavefront: Option<Wavefront>,
    /// The loop of one step that `gpu_single_block` added. It runs over no domain.
    pub single_block: Option<AxisId>,
    /// The first written directive that changed these loops.
    pub written_at: Option<Span>,
}

impl LoopNest {
    /// Adds a loop outside the present ones.
    pub(super) fn add_loop(&mut self, domain: Domain, var: LoopVar, dependence: Dependence) {
        let axis = self.new_axis(var, dependence);
        self.domains.push((domain, axis));
        self.loops.push(axis);
    }

    pub(super) fn add_single_block(&mut self, var: LoopVar) {
        self.single_block = Some(self.new_axis(var, Dependence::Free));
        self.loops.extend(self.single_block);
    }

    pub(super) fn new_axis(&mut self, var: LoopVar, dependence: Dependence) -> AxisId {
        self.axes.push(Axis { var, has_generated_name: false, dependence, kind: LoopKind::Serial, marked_at: None })
    }

    /// Numbers each loop that an inner one shadows, as a `for` name may a free variable, so that directives can name
    /// it.
    pub(super) fn rename_shadowed_loops(&mut self) {
        for (position, &axis) in self.loops.iter().enumerate() {
            let var = &self.axes[axis].var;
            if self.loops[..position].iter().any(|&inner| self.axes[inner].var == *var) {
                self.axes[axis].var = var.clone().first_unused(|var| self.has_ever_had(var));
            }
        }
    }

    /// The present loop with this variable.
    pub fn find(&self, var: &LoopVar) -> Option<AxisId> {
        self.loops.iter().copied().find(|&axis| self.axes[axis].var == *var)
    }

    pub(crate) fn has_ever_had(&self, var: &LoopVar) -> bool {
        self.axes.iter().any(|axis| axis.var == *var)
    }

    /// The loop as a directive of the compiler's own names it.
    pub(crate) fn name(&self, axis: AxisId) -> LoopName {
        self.axes[axis].var.clone().into()
    }

    /// The inner loop of `unroll(whole, n)` when the nest has `axis_count` axes: `whole.lane`, `whole.lane2` and so on.
    pub(super) fn lane_var(&self, whole: &LoopVar, axis_count: usize) -> LoopVar {
        whole.derived("lane").first_unused(|var| self.axes.iter().take(axis_count).any(|axis| axis.var == *var))
    }

    /// Whether no written directive has changed it, and it has no GPU loops.
    pub(crate) fn is_unscheduled(&self) -> bool {
        self.written_at.is_none() && self.gpu_loop().is_none()
    }

    /// Whether its steps need atomic instructions: it is `atomic`, and has more than one thread.
    pub(crate) fn runs_atomically(&self) -> bool {
        self.atomic && self.gpu_loop().is_some()
    }

    /// Whether a loop of this kind was made from `axis`, or is `axis`.
    pub(crate) fn leads_to(&self, axis: AxisId, kind: LoopKind) -> bool {
        let successors = |transform: &Transform| match *transform {
            Transform::Split { whole, outer, inner, .. } => (whole == axis).then_some([outer, inner]),
            Transform::Fuse { inner, outer, fused } => [inner, outer].contains(&axis).then_some([fused; 2]),
        };
        match self.transforms.iter().find_map(successors) {
            Some([first, second]) => self.leads_to(first, kind) || (first != second && self.leads_to(second, kind)),
            None => self.axes[axis].kind == kind,
        }
    }

    /// How many loops lie inside `axis`.
    pub fn position(&self, axis: AxisId) -> usize {
        self.loops.iter().position(|&each| each == axis).expect("the axis is a present loop")
    }

    pub fn axis_of(&self, domain: Domain) -> Option<AxisId> {
        self.domains.iter().find(|&&(each, _)| each == domain).map(|&(_, axis)| axis)
    }

    /// The loops of one kind, innermost first.
    pub fn of_kind(&self, kind: LoopKind) -> impl DoubleEndedIterator<Item = AxisId> {
        self.loops.iter().copied().filter(move |&axis| self.axes[axis].kind == kind)
    }

    pub fn gpu_loop(&self) -> Option<&Axis> {
        self.loops.iter().map(|&axis| &self.axes[axis]).find(|axis| axis.kind.is_gpu())
    }

    /// Gives the outer and the inner loop. Both keep the whole's kind, as in Halide.
    pub(super) fn split(&mut self, whole: AxisId, outer: LoopVar, inner: LoopVar, factor: i64) -> (AxisId, AxisId) {
        let [outer, inner] = [outer, inner].map(|var| self.axes.push(Axis { var, ..self.axes[whole].clone() }));
        let position = self.position(whole);
        self.loops.splice(position..=position, [inner, outer]);
        self.transforms.push(Transform::Split { whole, outer, inner, factor });
        (outer, inner)
    }

    /// The fused loop takes `inner`'s position, unless that would move a loop that carries a dependence.
    pub(super) fn fuse(&mut self, inner: AxisId, outer: AxisId, var: LoopVar) -> AxisId {
        let dependences = [inner, outer].map(|axis| self.axes[axis].dependence);
        let fused = self.new_axis(var, dependences[0].max(dependences[1]));
        let (kept, dropped) = if dependences[1] == Dependence::Carried && dependences[0] != dependences[1] {
            (outer, inner)
        } else {
            (inner, outer)
        };
        let position = self.position(kept);
        self.loops[position] = fused;
        self.loops.retain(|&axis| axis != dropped);
        self.transforms.push(Transform::Fuse { inner, outer, fused });
        fused
    }

    /// Permutes `innermost_first` into that order, among the positions that those loops hold now.
    pub(super) fn reorder(&mut self, innermost_first: &[AxisId]) {
        let mut wanted = innermost_first.iter();
        for slot in self.loops.iter_mut().filter(|axis| innermost_first.contains(axis)) {
            *slot = *wanted.next().expect("one loop for each slot");
        }
    }

    /// Every axis's extent, by handle.
    pub fn extents(&self, of_domain: impl Fn(Domain) -> i64) -> Vec<i64> {
        let mut extents = vec![1; self.axes.len()];
        for &(domain, axis) in &self.domains {
            extents[axis.index()] = of_domain(domain);
        }
        if let Some(Wavefront { wave, skew: Some(Skew { along, across, factor }), .. }) = self.wavefront {
            extents[wave.index()] = extents[along.index()] + factor * (extents[across.index()] - 1).max(0);
        }
        for &transform in &self.transforms {
            match transform {
                Transform::Split { whole, outer, inner, factor } => {
                    extents[outer.index()] = (extents[whole.index()] - 1).div_euclid(factor) + 1;
                    extents[inner.index()] = factor;
                }
                Transform::Fuse { inner, outer, fused } => {
                    extents[fused.index()] = extents[inner.index()].saturating_mul(extents[outer.index()]);
                }
            }
        }
        extents
    }

    pub fn carries_dependence(&self, axis: AxisId) -> bool {
        self.axes[axis].dependence == Dependence::Carried
    }

    /// The thread loop whose threads combine their results.
    pub fn reduced_loop(&self) -> Option<AxisId> {
        self.of_kind(LoopKind::GpuThreads).find(|&axis| self.reduces && self.carries_dependence(axis))
    }

    /// The present loops that carry a dependence, innermost first.
    pub fn carried_loops(&self) -> Vec<AxisId> {
        self.loops.iter().copied().filter(|&axis| self.axes[axis].dependence == Dependence::Carried).collect()
    }

    /// The loops' names for a message, innermost first.
    pub(super) fn names(&self) -> String {
        let names: Vec<String> = self.loops.iter().map(|&axis| format!("`{}`", self.axes[axis].var)).collect();
        if names.is_empty() { "none".into() } else { names.join(", ") }
    }
}
