//! Access patterns: for each call in a stage, its indices as affine functions of the stage's variables, and its
//! stencil.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use tintype_ir::bounds::{IntervalAnalysis, LoopBounds, Regions};
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, ForLoop, FuncId, UnaryOp, VarId};

use super::bit_map::BitMap;
use super::constants::ConstantFolder;
use super::sampling::{Sampler, Slopes};
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;
use crate::schedule::float_index::FloatIndex;

/// The most iterations of the reductions around one call that are enumerated.
const MAX_STEPS: i64 = 256;
const MAX_INDEX_DEPTH: u32 = 24;
/// In a shorter period, wrapping is no rare event.
const MIN_PERIOD: i64 = 16;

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
    /// It is this function of one variable, with the offset's bits flipped. To all else, it is an unknown.
    pub bits: Option<BitMap>,
    /// It wraps around at the ends of a periodic array.
    pub wraps: bool,
}

/// The constant 0.
impl Default for Index {
    fn default() -> Self {
        Self { terms: SmallVec::new(), divisor: 1, unknown: None, bits: None, wraps: false }
    }
}

impl Index {
    pub fn is_constant(&self) -> bool {
        self.terms.is_empty() && self.unknown.is_none()
    }

    /// Whether the two differ only in their offsets.
    fn is_like(&self, other: &Self) -> bool {
        if self.bits.is_some() { self.bits == other.bits } else { self == other }
    }
}

/// The non-affine part of an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub class: ExprId,
    pub depends_on: Mask,
    pub range: Interval,
    /// It is data-dependent, so neighbouring threads may read far apart.
    pub is_data: bool,
    /// Lowering can bound it over a tile.
    pub is_monotonic: bool,
}

/// Calls that differ only in their offsets.
#[derive(Clone, Debug)]
pub struct Access {
    pub callee: FuncId,
    pub indices: Vec<Index>,
    /// By index: the least and the greatest offset.
    pub offsets: Vec<[i32; 2]>,
    /// By index: the bits in which the offsets differ.
    pub tap_bits: Vec<u32>,
    /// By index, and then by variable: how far the unknown typically moves with each step. Empty if it has none.
    pub slopes: Vec<Slopes>,
    /// Its taps differ from a centre along one dimension each, and not all along the same.
    pub is_star: bool,
    /// How many different points one point reads.
    pub taps: f32,
    /// By index: the share of the taps that the next point along that dimension doesn't also read.
    pub new_share: Vec<f32>,
    /// How often it is repeated with other values of its unknowns.
    pub repeats: f32,
    /// It is in one arm of a `mux` over this dimension.
    pub arm: Option<(usize, Interval)>,
}

impl Access {
    /// Whether it reads the callee at the reader's own coordinates.
    pub fn is_identity(&self) -> bool {
        let is_own = |(position, index): (usize, &Index)| {
            *index == Index { terms: smallvec![(position, 1)], ..Index::default() }
        };
        self.indices.iter().enumerate().all(is_own) && self.offsets.iter().all(|&offsets| offsets == [0, 0])
    }

    /// Whether neighbouring points read some of the same taps.
    pub fn overlaps(&self) -> bool {
        self.indices.iter().zip(&self.new_share).any(|(index, &new)| !index.terms.is_empty() && new < 1.0)
    }

    /// An index as a map of bits, if it is one. A shift is, if its offsets never carry.
    pub fn bit_map(&self, position: usize) -> Option<BitMap> {
        let (Index { terms, divisor, unknown, bits, .. }, [lo, hi]) = (&self.indices[position], self.offsets[position]);
        let (&[(variable, factor @ 1..)], None) = (&terms[..], unknown) else { return bits.clone() };
        let has_no_carry = lo >= 0 && (hi < factor || (lo == hi && *divisor == 1));
        (factor.count_ones() == 1 && divisor.count_ones() == 1 && has_no_carry)
            .then(|| BitMap::shift(variable, factor.ilog2() as i32 - divisor.ilog2() as i32))
    }
}

pub struct AccessAnalysis<'a, 'b> {
    pub schedule: &'a Schedule,
    pub folder: &'b mut ConstantFolder<'a>,
    pub sampler: &'b mut Sampler<'a>,
    pub intervals: &'b mut IntervalAnalysis<'a>,
    /// The stage's variables, with their ranges.
    pub vars: Vec<(VarId, Interval)>,
    /// The variables of its reductions, and the counters of its sequential loops that have fixed ranges.
    pub inner_vars: Vec<(VarId, Interval)>,
    /// For each counter and state of a sequential loop: how often a point runs the loop's body, and the variables that
    /// its value follows from.
    pub locals: FxHashMap<VarId, (f32, Mask)>,
    pub accesses: Vec<(Access, FxHashSet<Offsets>)>,
}

impl AccessAnalysis<'_, '_> {
    pub fn mask(&self, expr: ExprId) -> Mask {
        let used = &self.schedule.pipeline.exprs[expr].free_vars;
        let positions = self.vars.iter().enumerate().filter(|(_, (var, _))| used.contains(var));
        let inherited = used.iter().filter_map(|var| self.locals.get(var)).fold(0, |mask, local| mask | local.1);
        positions.fold(inherited, |mask, (position, _)| mask | 1 << position.min(31))
    }

    /// Records the sequential loops among a stage's `nodes`.
    pub fn add_loops(&mut self, nodes: &[ExprId], regions: &Regions) {
        let exprs = &self.schedule.pipeline.exprs;
        for &node in nodes.iter().rev() {
            let ExprKind::Loop { id, .. } = exprs[node].kind else { continue };
            let (each, ForLoop { var, start, end, .. }) = (&exprs.loops[id], exprs.loops[id].counter);
            let (LoopBounds { steps, counter }, mask) = (regions.loop_bounds(var), self.mask(node));
            let is_fixed =
                exprs[start].free_vars.is_empty() && exprs[end].free_vars.is_empty() && counter.extent() == steps;
            let in_reductions = self.loops_of(node).into_iter().filter(|(var, _)| !self.locals.contains_key(var));
            let runs =
                in_reductions.fold(self.runs(node) * steps as f32, |runs, (_, range)| runs * range.extent() as f32);
            self.locals.extend(each.states.iter().map(|state| (state.var, (runs, mask))));
            if self.locals.insert(var, (runs, if is_fixed { 0 } else { mask })).is_none() && is_fixed {
                self.inner_vars.push((var, counter));
            }
        }
    }

    /// How often the sequential loops around `expr` evaluate it.
    fn runs(&self, expr: ExprId) -> f32 {
        let used = self.schedule.pipeline.exprs[expr].free_vars.iter();
        used.filter_map(|var| self.locals.get(var)).fold(1.0, |runs, local| local.0.max(runs))
    }

    /// The same, for each step of its [loops](Self::loops_of).
    pub fn repeats(&self, expr: ExprId) -> f32 {
        let counters = self.loops_of(expr).into_iter().filter(|(var, _)| self.locals.contains_key(var));
        counters.fold(self.runs(expr), |runs, (_, range)| runs / range.extent() as f32).max(1.0)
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
        let first: Vec<Index> = args.iter().map(|&arg| self.whole_index(arg, &step).0).collect();
        let is_opaque = |var: &VarId| {
            first
                .iter()
                .filter(|index| index.bits.is_none())
                .flat_map(|index| index.unknown)
                .any(|unknown| exprs[unknown.class].free_vars.contains(var))
        };
        let opaque = loops.extract_if(.., |(var, _)| is_opaque(var)).map(|(_, range)| range.extent() as f32);
        let repeats = opaque.product::<f32>() * self.repeats(call);

        let count = loops.iter().fold(1i64, |count, (_, range)| count.saturating_mul(range.extent()));
        for mut number in 0..count.min(MAX_STEPS) {
            for &(var, range) in &loops {
                step.iter_mut()
                    .filter(|binding| binding.0 == var)
                    .for_each(|binding| binding.1 = (range.lo + number % range.extent()) as i32);
                number /= range.extent();
            }
            let (indices, offsets): (Vec<Index>, Offsets) =
                args.iter().map(|&arg| self.whole_index(arg, &step)).unzip();
            let is_alike = |(access, _): &(Access, _)| {
                access.callee == callee
                    && access.indices.iter().zip(&indices).all(|(a, b)| a.is_like(b))
                    && access.arm == arm
            };
            let found = self.accesses.iter().rposition(is_alike).unwrap_or_else(|| {
                let (offsets, tap_bits, slopes, is_star, new_share) = Default::default();
                let access =
                    Access { callee, indices, offsets, tap_bits, slopes, is_star, taps: 0.0, new_share, repeats, arm };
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
                access.tap_bits.push(along().fold(0, |bits, tap| bits | (tap ^ access.offsets[position][0]) as u32));
                let slopes = |unknown: Unknown| self.sampler.slopes(unknown.class, &self.vars, &self.inner_vars);
                access.slopes.push(index.unknown.filter(|_| index.bits.is_none()).map(slopes).unwrap_or_default());
                let is_new = |tap: &&Offsets| {
                    let mut next = (*tap).clone();
                    next[position] = next[position].wrapping_add(index.terms.first().map_or(1, |term| term.1));
                    !taps.contains(&next)
                };
                access.new_share.push(taps.iter().filter(is_new).count() as f32 / access.taps);
            }
            let centre: Offsets = access.offsets.iter().map(|&[lo, hi]| lo.midpoint(hi)).collect();
            let is_on_an_axis = |tap: &Offsets| tap.iter().zip(&centre).filter(|(a, b)| a != b).count() <= 1;
            access.is_star =
                access.offsets.iter().filter(|[lo, hi]| lo < hi).count() > 1 && taps.iter().all(is_on_an_axis);
            access
        };
        self.accesses.into_iter().map(summarise).collect()
    }

    /// An index and its offset, at one step of the reductions.
    fn whole_index(&mut self, expr: ExprId, step: &[(VarId, i32)]) -> (Index, i32) {
        let (found, used) = (self.index(expr, step, 0), self.mask(expr));
        let variable = used.trailing_zeros() as usize;
        let Some(&(var, range)) = self.vars.get(variable).filter(|own| used.is_power_of_two() && own.1.lo >= 0) else {
            return found;
        };
        let at = |value| self.sampler.value(expr, &[step, &[(var, value as i32)]].concat());
        match found.0.unknown.filter(|it| !it.is_monotonic).and_then(|_| BitMap::fit(variable, range.hi + 1, at)) {
            Some((map, first)) => {
                let unknown = Unknown {
                    class: expr,
                    depends_on: used,
                    range: self.range(expr),
                    is_data: false,
                    is_monotonic: false,
                };
                (Index { bits: Some(map), unknown: Some(unknown), ..Index::default() }, first as i32)
            }
            None => found,
        }
    }

    fn index(&mut self, expr: ExprId, step: &[(VarId, i32)], depth: u32) -> (Index, i32) {
        if let Some(value) = self.folder.value(expr, step) {
            return (Index::default(), value.word() as i32);
        }
        if let Some(found) = (depth < MAX_INDEX_DEPTH).then(|| self.by_structure(expr, step, depth + 1)).flatten() {
            return found;
        }
        let exprs = &self.schedule.pipeline.exprs;
        let is_variable = |index: FloatIndex| matches!(exprs[index.operand].kind, ExprKind::Var(_));
        let unknown = Unknown {
            class: exprs[expr].class,
            depends_on: self.mask(expr),
            range: self.range(expr),
            is_data: !is_data_free(exprs, [expr]),
            is_monotonic: FloatIndex::of(self.schedule, expr).is_some_and(is_variable),
        };
        (Index { unknown: Some(unknown), ..Index::default() }, 0)
    }

    fn range(&mut self, expr: ExprId) -> Interval {
        self.intervals.of(expr, &[&self.vars[..], &self.inner_vars].concat())
    }

    fn by_structure(&mut self, expr: ExprId, step: &[(VarId, i32)], depth: u32) -> Option<(Index, i32)> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Rem, Shl, Shr, Sub};
        let (op, left, right) = match self.schedule.pipeline.exprs[expr].kind {
            ExprKind::Var(var) => {
                let position = self.vars.iter().position(|own| own.0 == var)?;
                return Some((Index { terms: SmallVec::from_slice(&[(position, 1)]), ..Index::default() }, 0));
            }
            ExprKind::Unary(UnaryOp::Neg, operand) => return scaled(self.index(operand, step, depth), -1),
            // A periodic or a mirrored boundary, which leaves all but the margins as they are.
            ExprKind::Select { condition, then, otherwise } if self.mask(condition) == self.mask(then) => {
                let ((index, offset), period) = (self.index(then, step, depth), self.range(otherwise).extent());
                let is_rare = self.range(then).extent() < period + period / 4 && period >= MIN_PERIOD;
                let is_boundary = is_rare && matches!(index.terms[..], [(_, 1)]) && index.unknown.is_none();
                let is_index = is_data_free(&self.schedule.pipeline.exprs, [condition]);
                return (is_boundary && is_index).then_some((Index { wraps: true, ..index }, offset));
            }
            ExprKind::Binary(Rem, dividend, period) => {
                let (period, range) = (i64::from(self.folder.value(period, step)?.word()), self.range(dividend));
                let (index, offset) = self.index(dividend, step, depth);
                let wraps = index.wraps || range.lo < 0 || range.hi >= period;
                let rarely_wraps = !wraps || (range.extent() < period + period / 4 && period >= MIN_PERIOD);
                return (rarely_wraps && index.unknown.is_none()).then_some((Index { wraps, ..index }, offset));
            }
            ExprKind::Binary(op @ (Add | Sub | Mul | Div | Shl | Shr | Min | Max), left, right) => (op, left, right),
            _ => return None,
        };
        let (mut left, mut right) = (self.index(left, step, depth), self.index(right, step, depth));
        let number = |(index, offset): &(Index, i32)| index.is_constant().then_some(*offset);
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
    if !other.is_constant() && (index.divisor != 1 || other.divisor != 1 || index.unknown.and(other.unknown).is_some())
    {
        return None;
    }
    index.terms.extend(other.terms);
    index.terms.sort_unstable();
    (index.unknown, index.wraps) = (index.unknown.or(other.unknown), index.wraps || other.wraps);
    let offset = offset.checked_add(other_offset.checked_mul(index.divisor)?)?;
    Some((index, offset))
}
