//! The ways to fuse a Func's producers into a kernel for tensor cores.
//!
//! Each starts by inlining all that it may, and stores one Func after another until nothing stands in the way.

use rustc_hash::FxHashSet;
use tintype_ir::bounds::FuncRegions;
use tintype_ir::{ExprKind, FuncId, Type};

use super::Survey;
use super::epilogues::{callees, is_unscheduled};
use super::split::Split;
use crate::auto::graph::fits_a_buffer;
use crate::contraction::{Arrangement, Axes, Axis, Obstacle, Step, Trace, Transposition, VECTOR};
use crate::schedule::LoopLevel;

/// Only so many of the nearest producers may be inlined, which keeps the time to schedule linear.
const MAX_FUNCS: usize = 64;
/// A thread runs a fold of no more steps than this by itself.
const MAX_SERIAL_STEPS: i64 = 16;

#[derive(Clone)]
pub struct Fusion {
    pub trace: Trace,
    pub arrangement: Arrangement,
    /// For the tile's rows and its columns: the dimensions, innermost first, and how many points they make.
    pub dimensions: [Vec<usize>; 2],
    pub extents: [i64; 2],
    pub rows_are_inner: bool,
    /// The computed Funcs that it reads from buffers.
    pub stored: Vec<FuncId>,
    pub transpositions: Vec<Transposition>,
    /// Set if its product is only one part of the sum.
    pub split: Option<Split>,
}

impl Fusion {
    pub fn inlined(&self) -> impl Iterator<Item = FuncId> {
        self.trace.inlined.iter().map(|inlined| inlined.func)
    }

    /// Whether a side's first dimension is padded to whole vectors, so that no vector of the result spans two rows.
    pub fn pads(&self, side: usize) -> bool {
        self.dimensions[side].len() > 1 && self.rows_are_inner == (side == 0)
    }
}

/// What is stored although it could be inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Storing {
    Nothing,
    NestedProducts,
    /// Those too, and the `f16` Funcs that take arithmetic.
    Halves,
    /// Those too, and all others that take arithmetic.
    Arithmetic,
}

/// Which factor of the last product gives the rows, and whether a side takes all of its factor's dimensions.
#[derive(Clone, Copy)]
struct Orientation {
    left: usize,
    fuses: bool,
}

impl Survey<'_> {
    pub(super) fn fusions(&self, root: FuncId) -> Vec<Fusion> {
        let (nearby, mut found) = (self.inlinable(root), Vec::<Fusion>::new());
        for storing in [Storing::Nothing, Storing::NestedProducts, Storing::Halves, Storing::Arithmetic] {
            for (left, fuses) in [(0, true), (1, true), (0, false), (1, false)] {
                let Some(fusion) = self.fuse(root, nearby.clone(), storing, Orientation { left, fuses }) else {
                    continue;
                };
                let is_same =
                    |other: &Fusion| other.dimensions == fusion.dimensions && other.inlined().eq(fusion.inlined());
                if !found.iter().any(is_same) {
                    found.extend(self.with_transposed_operands(root, &fusion));
                    found.push(fusion);
                }
            }
        }
        found
    }

    fn inlinable(&self, root: FuncId) -> FxHashSet<FuncId> {
        let (mut found, mut next) = (vec![root], 0);
        while let Some(&func) = found.get(next).filter(|_| found.len() < MAX_FUNCS) {
            for callee in callees(self.schedule, func) {
                let is_free = match self.schedule.of(callee).compute {
                    None => !self.pinned.contains(&callee),
                    Some((ref level, _)) => *level == LoopLevel::Inline,
                };
                if is_free && is_unscheduled(self.schedule, callee) && !found.contains(&callee) {
                    found.push(callee);
                }
            }
            next += 1;
        }
        found[1..].iter().copied().collect()
    }

    pub(super) fn can_store(&self, func: FuncId) -> bool {
        let fits = |found: &FuncRegions| fits_a_buffer(self.schedule, func, &found.stored, self.target);
        match self.schedule.of(func).compute {
            None => !self.pinned.contains(&func) && self.regions.get(func).is_none_or(fits),
            Some((ref level, _)) => *level == LoopLevel::Root,
        }
    }

    fn fuse(
        &self,
        root: FuncId,
        mut inlined: FxHashSet<FuncId>,
        storing: Storing,
        orientation: Orientation,
    ) -> Option<Fusion> {
        loop {
            let trace = Trace::new(self.schedule, root, &|func| inlined.contains(&func), &[]);
            let culprits = match trace.and_then(|trace| self.arrange(root, trace, storing, orientation)) {
                Ok(Ok(fusion)) => return fusion.stored.iter().all(|&func| self.can_store(func)).then_some(fusion),
                Ok(Err(culprits)) => culprits,
                Err(Obstacle::Misplaced(func) | Obstacle::Reports(func)) => vec![func],
                Err(Obstacle::NoProduct | Obstacle::TooLarge) => return None,
            };
            let before = inlined.clone();
            for func in culprits {
                let choices = [self.readers.end(func), func];
                inlined.remove(&choices.into_iter().find(|&it| before.contains(&it) && self.can_store(it))?);
            }
        }
    }

    /// The fusion that `trace` makes, or else Funcs to store first.
    fn arrange(
        &self,
        root: FuncId,
        trace: Trace,
        storing: Storing,
        orientation: Orientation,
    ) -> Result<Result<Fusion, Vec<FuncId>>, Obstacle> {
        let (dimensions, rows_are_inner) = self.sides(root, &trace, orientation).ok_or(Obstacle::NoProduct)?;
        let serial = trace.serial_folds.iter().filter(|fold| fold.1 > MAX_SERIAL_STEPS).map(|fold| fold.0);
        let mut culprits: Vec<FuncId> = serial.collect();
        if !culprits.is_empty() {
            return Ok(Err(culprits));
        }
        let arrangement = trace.arrange(Axes::dimensions(&dimensions[0]), Axes::dimensions(&dimensions[1]))?;
        let is_inside = |func: FuncId| func == root || trace.inlined.iter().any(|inlined| inlined.func == func);
        for inlined in trace.inlined.iter().filter(|it| self.takes_arithmetic(it.func) || it.reads_folds) {
            let is_unwanted = match storing {
                _ if inlined.reads_folds => false,
                Storing::Nothing | Storing::NestedProducts => false,
                Storing::Halves => self.schedule.func(inlined.func).types == [Type::F16],
                Storing::Arithmetic => true,
            };
            if (is_unwanted || !self.readers.of(inlined.func).all(is_inside)) && self.can_store(inlined.func) {
                culprits.push(inlined.func);
            }
        }
        let nested = arrangement.passes.iter().flat_map(|pass| &pass.nested).filter(|_| storing != Storing::Nothing);
        culprits.extend(nested.map(|(product, _)| trace.folds[product.fold].owner));
        // Storing the last of them may leave the others out.
        if let Some(last) = trace.inlined.iter().rev().find(|inlined| culprits.contains(&inlined.func)) {
            return Ok(Err(vec![last.func]));
        }

        let readers = trace.inlined.iter().map(|inlined| inlined.func).chain([root]);
        let mut stored: Vec<FuncId> = readers.flat_map(|func| callees(self.schedule, func)).collect();
        stored.retain(|&func| self.schedule.func(func).is_computed() && !is_inside(func));
        stored.sort_unstable();
        stored.dedup();
        let mut fusion = Fusion {
            trace,
            arrangement,
            dimensions,
            extents: [1; 2],
            rows_are_inner,
            stored,
            transpositions: Vec::new(),
            split: None,
        };
        for side in 0..2 {
            let mut extents: Vec<i64> = fusion.dimensions[side].iter().map(|&it| self.extents(root)[it]).collect();
            if fusion.pads(side) {
                extents[0] = (extents[0] + VECTOR - 1) / VECTOR * VECTOR;
            }
            fusion.extents[side] = extents.into_iter().fold(1, i64::saturating_mul);
        }
        Ok(Ok(fusion))
    }

    /// The dimensions that only one factor of the last product varies with, and whether the rows come first in memory.
    fn sides(&self, root: FuncId, trace: &Trace, orientation: Orientation) -> Option<([Vec<usize>; 2], bool)> {
        let factors = trace.outer_folds().into_iter().rev().find_map(|fold| match trace.folds[fold].step {
            Step::Product(factors) => Some(factors.map(|factor| trace.terms[factor].axes)),
            Step::Value(_) => None,
        })?;
        let (order, extents) = (&self.schedule.of(root).storage_order, self.extents(root));
        let sides = [orientation.left, 1 - orientation.left].map(|own| {
            let is_own =
                |&it: &usize| factors[own].has(Axis::Dimension(it)) && !factors[1 - own].has(Axis::Dimension(it));
            let mut side: Vec<usize> = order.iter().copied().filter(|it| extents[*it] > 1 && is_own(it)).collect();
            if !orientation.fuses {
                let best = side.iter().copied().max_by_key(|&it| (it == order[0], extents[it]));
                side = best.into_iter().collect();
            }
            side
        });
        let first = order.iter().find(|it| sides[0].contains(it) || sides[1].contains(it))?;
        let rows_are_inner = sides[0].contains(first);
        sides.iter().all(|side| !side.is_empty()).then_some((sides, rows_are_inner))
    }

    /// False for a Func that only moves or widens another's values, as a boundary condition does.
    fn takes_arithmetic(&self, func: FuncId) -> bool {
        let (definition, exprs) = (self.schedule.func(func), &self.schedule.pipeline.exprs);
        let computes = |expr| match exprs[expr].kind {
            ExprKind::Reduce { .. } | ExprKind::Loop { .. } => true,
            ExprKind::Cast(operand) => exprs[expr].ty.computes_in_f32() && exprs[operand].ty != Type::F16,
            ExprKind::Unary(..) | ExprKind::Binary(..) => exprs[expr].ty.is_float(),
            _ => false,
        };
        definition.has_updates() || exprs.reachable(definition.stages[0].roots()).into_iter().any(computes)
    }
}
