//! The loops of one stage, and the splits and fusions that made them.

use index_vec::IndexVec;
use tintype_ir::LoopKind;
use tintype_ir::define_id;
use tintype_ir::diagnostic::Span;

define_id!(pub AxisId);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// Made of the Func's free variables.
    Free,
    /// Involves `for` names, but different steps never touch the same place.
    Independent,
    /// A step may see what an earlier one wrote.
    Carried,
}

/// A loop, past or present. Every axis counts from 0.
#[derive(Clone, Debug)]
pub struct Axis {
    pub name: String,
    pub dependence: Dependence,
    pub kind: LoopKind,
    /// The directive that set `kind`.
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

#[derive(Clone, Debug, Default)]
pub struct LoopNest {
    pub axes: IndexVec<AxisId, Axis>,
    pub domains: Vec<(Domain, AxisId)>,
    pub transforms: Vec<Transform>,
    /// The present loops, innermost first.
    pub loops: Vec<AxisId>,
    /// How many of the outermost loops take dispatches for each step.
    pub dispatched: usize,
    /// `rfactor` made it, and carried over its first `inherited` transforms.
    pub is_merge: bool,
    pub inherited: usize,
    pub atomic: bool,
    pub single_thread: bool,
    /// The first directive that changed these loops.
    pub written_at: Option<Span>,
}

impl LoopNest {
    /// Adds a loop outside the present ones.
    pub fn add_loop(&mut self, domain: Domain, name: &str, dependence: Dependence) -> AxisId {
        let axis = self.new_axis(name, dependence);
        self.domains.push((domain, axis));
        self.loops.push(axis);
        axis
    }

    fn new_axis(&mut self, name: &str, dependence: Dependence) -> AxisId {
        self.axes.push(Axis { name: name.into(), dependence, kind: LoopKind::Serial, marked_at: None })
    }

    pub fn find(&self, name: &str) -> Option<AxisId> {
        self.loops.iter().copied().find(|&axis| self.axes[axis].name == name)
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
    pub fn split(&mut self, whole: AxisId, outer: &str, inner: &str, factor: i64) -> (AxisId, AxisId) {
        let [outer, inner] =
            [outer, inner].map(|name| self.axes.push(Axis { name: name.into(), ..self.axes[whole].clone() }));
        let position = self.position(whole);
        self.loops.splice(position..=position, [inner, outer]);
        self.transforms.push(Transform::Split { whole, outer, inner, factor });
        (outer, inner)
    }

    /// The fused loop stands where `inner` did, unless that would move an ordered loop.
    pub fn fuse(&mut self, inner: AxisId, outer: AxisId, name: &str) -> AxisId {
        let dependences = [inner, outer].map(|axis| self.axes[axis].dependence);
        let fused = self.new_axis(name, dependences[0].max(dependences[1]));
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

    /// Puts `innermost_first` in that order, in the places that those loops hold now.
    pub fn reorder(&mut self, innermost_first: &[AxisId]) {
        let mut wanted = innermost_first.iter();
        for slot in self.loops.iter_mut().filter(|axis| innermost_first.contains(axis)) {
            *slot = *wanted.next().expect("one loop for each place");
        }
    }

    /// Every axis's extent, by handle.
    pub fn extents(&self, of_domain: impl Fn(Domain) -> i64) -> Vec<i64> {
        let mut extents = vec![0; self.axes.len()];
        for &(domain, axis) in &self.domains {
            extents[axis.index()] = of_domain(domain);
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

    /// The present loops that may see each other's writes, innermost first.
    pub fn carried_loops(&self) -> Vec<AxisId> {
        self.loops.iter().copied().filter(|&axis| self.axes[axis].dependence == Dependence::Carried).collect()
    }

    /// The loops' names for a message, innermost first.
    pub fn names(&self) -> String {
        let names: Vec<String> = self.loops.iter().map(|&axis| format!("`{}`", self.axes[axis].name)).collect();
        if names.is_empty() { "none".into() } else { names.join(", ") }
    }
}
