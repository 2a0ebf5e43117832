//! Access patterns: for each call in a stage, its indices as affine functions of the stage's variables, and its
//! stencil.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, FuncId, UnaryOp, VarId};

use super::constants::ConstantFolder;
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;

/// The most iterations of the reductions around one call that are enumerated.
const MAX_STEPS: i64 = 256;
const MAX_INDEX_DEPTH: u32 = 24;

/// A set of a stage's variables: its Func's, then its `for` names.
pub type Mask = u32;
type Offsets = SmallVec<[i32; 4]>;

/// `(terms + unknown + offset) / divisor`, without the offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    /// Variables, with their factors.
    pub terms: SmallVec<[(usize, i32); 2]>,
    pub divisor: i32,
    pub unknown: Option<Unknown>,
}

/// The non-affine part of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub class: ExprId,
    pub depends_on: Mask,
    pub range: Interval,
    /// It is data-dependent, so neighbouring threads may read far apart.
    pub is_data: bool,
}

/// Calls that differ only in their offsets.
#[derive(Clone, Debug)]
pub struct Access {
    pub callee: FuncId,
    pub indices: Vec<Index>,
    /// By index: the least and the greatest offset.
    pub offsets: Vec<[i32; 2]>,
    /// How many different points one point reads.
    pub taps: f32,
    /// By index: the share of the taps that the next point along that dimension doesn't also read.
    pub new_share: Vec<f32>,
    /// How often it is repeated with other values of its unknowns.
    pub repeats: f32,
    /// It is in one arm of a `mux` over this dimension.
    pub arm: Option<(usize, Interval)>,
}

pub struct AccessAnalysis<'a, 'b> {
    pub schedule: &'a Schedule,
    pub folder: &'b mut ConstantFolder<'a>,
    pub intervals: &'b mut IntervalAnalysis<'a>,
    /// The stage's variables, with their ranges.
    pub vars: Vec<(VarId, Interval)>,
    /// The variables of its reductions.
    pub inner_vars: Vec<(VarId, Interval)>,
    pub accesses: Vec<(Access, FxHashSet<Offsets>)>,
}

impl AccessAnalysis<'_, '_> {
    pub fn mask(&self, expr: ExprId) -> Mask {
        let used = &self.schedule.pipeline.exprs[expr].free_vars;
        let positions = self.vars.iter().enumerate().filter(|(_, (var, _))| used.contains(var));
        positions.fold(0, |mask, (position, _)| mask | 1 << position.min(31))
    }

    /// The reductions' variables that `expr` uses.
    pub fn loops_of(&self, expr: ExprId) -> Vec<(VarId, Interval)> {
        let used = &self.schedule.pipeline.exprs[expr].free_vars;
        self.inner_vars.iter().copied().filter(|(var, _)| used.contains(var)).collect()
    }

    pub fn add_call(&mut self, call: ExprId, arm: Option<(usize, Interval)>) {
        let exprs = &self.schedule.pipeline.exprs;
        let ExprKind::Call { func: callee, ref args, .. } = exprs[call].kind else { return };
        let mut loops = self.loops_of(call);
        let mut step: Vec<(VarId, i32)> = loops.iter().map(|&(var, range)| (var, range.lo as i32)).collect();
        let first: Vec<Index> = args.iter().map(|&arg| self.index(arg, &step, 0).0).collect();
        let is_opaque = |var: &VarId| {
            first.iter().flat_map(|index| index.unknown).any(|unknown| exprs[unknown.class].free_vars.contains(var))
        };
        let repeats = loops.extract_if(.., |(var, _)| is_opaque(var)).map(|(_, range)| range.extent() as f32).product();

        let count = loops.iter().fold(1i64, |count, (_, range)| count.saturating_mul(range.extent()));
        for mut number in 0..count.min(MAX_STEPS) {
            for &(var, range) in &loops {
                step.iter_mut()
                    .filter(|binding| binding.0 == var)
                    .for_each(|binding| binding.1 = (range.lo + number % range.extent()) as i32);
                number /= range.extent();
            }
            let (indices, offsets): (Vec<Index>, Offsets) = args.iter().map(|&arg| self.index(arg, &step, 0)).unzip();
            let is_alike =
                |(access, _): &(Access, _)| access.callee == callee && access.indices == indices && access.arm == arm;
            let found = self.accesses.iter().rposition(is_alike).unwrap_or_else(|| {
                let access = Access { callee, indices, offsets: vec![], taps: 0.0, new_share: vec![], repeats, arm };
                self.accesses.push((access, FxHashSet::default()));
                self.accesses.len() - 1
            });
            self.accesses[found].1.insert(offsets);
        }
    }

    pub fn finish(self) -> Vec<Access> {
        let summarise = |(mut access, taps): (Access, FxHashSet<Offsets>)| {
            access.taps = taps.len() as f32;
            for (position, index) in access.indices.iter().enumerate() {
                let along = || taps.iter().map(|tap| tap[position]);
                access.offsets.push([along().min().unwrap_or(0), along().max().unwrap_or(0)]);
                let is_new = |tap: &&Offsets| {
                    let mut next = (*tap).clone();
                    next[position] = next[position].wrapping_add(index.terms.first().map_or(1, |term| term.1));
                    !taps.contains(&next)
                };
                access.new_share.push(taps.iter().filter(is_new).count() as f32 / access.taps);
            }
            access
        };
        self.accesses.into_iter().map(summarise).collect()
    }

    /// An index and its offset, at one step of the reductions.
    fn index(&mut self, expr: ExprId, step: &[(VarId, i32)], depth: u32) -> (Index, i32) {
        let plain = Index { terms: SmallVec::new(), divisor: 1, unknown: None };
        if let Some(value) = self.folder.value(expr, step) {
            return (plain, value.word() as i32);
        }
        if let Some(found) = (depth < MAX_INDEX_DEPTH).then(|| self.by_structure(expr, step, depth + 1)).flatten() {
            return found;
        }
        let exprs = &self.schedule.pipeline.exprs;
        let range = self.intervals.of(expr, &[&self.vars[..], &self.inner_vars].concat());
        let unknown = Unknown {
            class: exprs[expr].class,
            depends_on: self.mask(expr),
            range,
            is_data: !is_data_free(exprs, [expr]),
        };
        (Index { unknown: Some(unknown), ..plain }, 0)
    }

    fn by_structure(&mut self, expr: ExprId, step: &[(VarId, i32)], depth: u32) -> Option<(Index, i32)> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Shl, Shr, Sub};
        let (op, left, right) = match self.schedule.pipeline.exprs[expr].kind {
            ExprKind::Var(var) => {
                let position = self.vars.iter().position(|own| own.0 == var)?;
                return Some((Index { terms: SmallVec::from_slice(&[(position, 1)]), divisor: 1, unknown: None }, 0));
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => return scaled(self.index(operand, step, depth), -1),
            ExprKind::Binary(op @ (Add | Sub | Mul | Div | Shl | Shr | Min | Max), left, right) => (op, left, right),
            _ => return None,
        };
        let (mut left, mut right) = (self.index(left, step, depth), self.index(right, step, depth));
        let number =
            |(index, offset): &(Index, i32)| (index.terms.is_empty() && index.unknown.is_none()).then_some(*offset);
        if matches!(op, Add | Mul | Min | Max) && number(&left).is_some() {
            (left, right) = (right, left);
        }
        let divided = |(index, offset): (Index, i32), by: i32| {
            Some((
                Index { divisor: index.divisor.checked_mul(by).filter(|_| index.unknown.is_none())?, ..index },
                offset,
            ))
        };
        match (op, number(&right)) {
            (Add, _) => sum(left, right),
            (Sub, _) => sum(left, scaled(right, -1)?),
            (Mul, Some(factor)) => scaled(left, factor),
            (Shl, Some(count @ 0..31)) => scaled(left, 1 << count),
            (Div, Some(divisor @ 1..)) => divided(left, divisor),
            (Shr, Some(count @ 0..31)) => divided(left, 1 << count),
            // Clamps are ignored, since they do nothing in the interior of a large image.
            (Min | Max, Some(_)) => Some(left).filter(|(index, _)| !index.terms.is_empty()),
            _ => None,
        }
    }
}

fn scaled((mut index, offset): (Index, i32), factor: i32) -> Option<(Index, i32)> {
    if index.divisor != 1 || index.unknown.is_some() {
        return None;
    }
    for term in &mut index.terms {
        term.1 = term.1.checked_mul(factor)?;
    }
    index.terms.retain(|term| term.1 != 0);
    Some((index, offset.checked_mul(factor)?))
}

fn sum((mut index, offset): (Index, i32), (other, other_offset): (Index, i32)) -> Option<(Index, i32)> {
    let is_number = other.terms.is_empty() && other.unknown.is_none();
    if !is_number && (index.divisor != 1 || other.divisor != 1 || index.unknown.and(other.unknown).is_some()) {
        return None;
    }
    index.terms.extend(other.terms);
    index.terms.sort_unstable();
    index.unknown = index.unknown.or(other.unknown);
    let offset = offset.checked_add(other_offset.checked_mul(index.divisor)?)?;
    Some((index, offset))
}
