//! What the mappings of a scattering accumulation are made from and priced by.

use rustc_hash::FxHashMap;
use tintype_ir::bounds::{FuncRegions, IntervalAnalysis, Regions};
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Type, UnaryOp, VarId};
use tintype_plan::Target;

use crate::auto::access::{Access, Mask};
use crate::auto::constants::ConstantFolder;
use crate::auto::profile::{Profile, StageProfile, profiles};
use crate::schedule::Schedule;
use crate::schedule::dependence::{Accumulation, is_data_free};
use crate::schedule::mapping::root_range;
use crate::schedule::nest::{Dependence, Domain};

/// The search is taken to store a producer of more operations than this, and to inline the others.
const MAX_INLINED_OPERATIONS: f32 = 200.0;
const MAX_INDEX_DEPTH: u32 = 12;

/// One evaluation of a Func.
#[derive(Clone, Copy, Default)]
pub struct PointCost {
    pub operations: f32,
    pub loads: f32,
    /// Of all its loads together, leaving out those that a neighbouring point shares.
    pub bytes: f32,
}

/// By Func.
pub struct Workload {
    profiles: Vec<Profile>,
    costs: Vec<PointCost>,
}

impl Workload {
    pub fn of(schedule: &Schedule, regions: &Regions) -> Self {
        let mut order = schedule.pipeline.realization_order();
        order.retain(|&func| regions.get(func).is_some());
        let profiles = profiles(schedule, regions, &order);
        let mut costs = vec![PointCost::default(); profiles.len()];
        for func in order {
            let profile = &profiles[func.index()];
            let inlined = |stage: &StageProfile| {
                let own =
                    PointCost { operations: stage.operations.iter().map(|it| it.count).sum(), ..PointCost::default() };
                stage.accesses.iter().map(|access| read_cost(&costs, access)).fold(own, |a, b| PointCost {
                    operations: a.operations + b.operations,
                    loads: a.loads + b.loads,
                    bytes: a.bytes + b.bytes,
                })
            };
            let cost = if let [only] = &profile.stages[..] { Some(inlined(only)) } else { None };
            costs[func.index()] = (cost.filter(|cost| cost.operations + cost.loads <= MAX_INLINED_OPERATIONS))
                .unwrap_or(PointCost { operations: 1.0, loads: 1.0, bytes: profile.point_bytes });
        }
        Self { profiles, costs }
    }
}

fn read_cost(costs: &[PointCost], access: &Access) -> PointCost {
    let (cost, taps) = (costs[access.callee.index()], access.taps * access.repeats);
    PointCost { operations: cost.operations * taps, loads: cost.loads * taps, bytes: cost.bytes * taps.sqrt() }
}

pub struct Loop {
    pub domain: Domain,
    pub extent: i64,
    pub is_carried: bool,
    pub bit: Mask,
    /// The largest read depends on it.
    pub is_read: bool,
    /// Its consecutive steps write nearby elements.
    pub writes_along_rows: bool,
}

/// Work that a step shares with those that differ only in other loops than these.
pub struct Work {
    pub depends_on: Mask,
    pub cost: PointCost,
    /// The size of all that it reads.
    pub total_bytes: f32,
}

/// How far an index moves within one workgroup.
pub enum Spread {
    Fixed(i64),
    /// With the loop at this position.
    Loop(usize),
    Sum(Box<[Spread; 2]>),
    /// Times the first number, and over the second.
    Scaled(Box<Spread>, i64, i64),
}

impl Spread {
    /// The greatest value less the least, over a tile with these extents.
    pub fn over(&self, tile: &[i64]) -> i64 {
        match self {
            Self::Fixed(distance) => *distance,
            Self::Loop(position) => tile[*position] - 1,
            Self::Sum(both) => both[0].over(tile).saturating_add(both[1].over(tile)),
            Self::Scaled(inner, times, over) => inner.over(tile).saturating_mul(*times).saturating_add(over - 1) / over,
        }
    }
}

pub struct Dimension {
    pub extent: i64,
    pub spread: Spread,
    /// The extent that `split_bins` would slice, if the index depends on data and on no free variable.
    pub sliceable: Option<i64>,
}

/// How one component is updated.
pub struct Operator {
    pub words: i64,
    pub is_float_sum: bool,
    /// It takes one instruction, and no compare-and-swap.
    pub is_native_in_buffer: bool,
    pub is_native_in_workgroup: bool,
    /// Most steps leave the element as it is, and only need to load it.
    pub is_extremum: bool,
}

pub struct Scatter<'a> {
    pub target: &'a Target,
    /// In the order of the largest read's elements in memory, and then the others.
    pub loops: Vec<Loop>,
    /// The first loop reads consecutive elements, in runs that are aligned to this many.
    pub alignment: i64,
    pub work: Vec<Work>,
    pub dimensions: Vec<Dimension>,
    pub operators: Vec<Operator>,
}

impl<'a> Scatter<'a> {
    /// Of the whole Func.
    pub fn bins(&self) -> f32 {
        self.dimensions.iter().map(|dimension| dimension.extent as f32).product()
    }

    /// Of one bin.
    pub fn words(&self) -> f32 {
        self.operators.iter().map(|operator| operator.words as f32).sum()
    }

    pub fn of(
        schedule: &Schedule,
        workload: &Workload,
        (func, stage): (FuncId, usize),
        regions: &FuncRegions,
        components: &[Accumulation],
        target: &'a Target,
    ) -> Self {
        let (definition, nest) = (schedule.func(func), &schedule.of(func).nests[stage]);
        let (exprs, update) = (&schedule.pipeline.exprs, &definition.stages[stage]);
        let profile = &workload.profiles[func.index()].stages[stage];
        let bytes = |access: &Access| {
            workload.profiles[access.callee.index()].volume * workload.costs[access.callee.index()].bytes
        };
        let largest = profile.accesses.iter().max_by(|a, b| bytes(a).total_cmp(&bytes(b)));
        let terms = || largest.into_iter().flat_map(|access| access.indices.iter().enumerate());
        let place_in_memory = |position: usize| {
            terms().find_map(|(dimension, index)| {
                let factor = index.terms.iter().find(|term| term.0 == position).map(|term| term.1.unsigned_abs());
                let is_hidden = index.unknown.is_some_and(|unknown| unknown.depends_on & bit(position) != 0);
                factor.or(is_hidden.then_some(1)).map(|factor| (dimension, factor))
            })
        };

        let row_index = schedule.of(func).storage_order.first().map(|&dimension| update.args[dimension]);
        let mut loops: Vec<(usize, VarId, Interval, Loop)> = Vec::new();
        for &(domain, axis) in &nest.domains {
            let (position, var, range) = match domain {
                Domain::Dimension(it) => (it, definition.vars[it], root_range(schedule, regions, func, stage, it)),
                Domain::For(it) => (definition.vars.len() + it, update.loops[it].var, profile.loops[it]),
            };
            loops.push((
                position,
                var,
                range,
                Loop {
                    domain,
                    extent: range.extent(),
                    is_carried: nest.axes[axis].dependence == Dependence::Carried,
                    bit: bit(position),
                    is_read: place_in_memory(position).is_some(),
                    writes_along_rows: row_index.is_some_and(|index| moves_with(exprs, index, var)),
                },
            ));
        }
        tintype_ir::sort::by_key(&mut loops, |(position, _, _, each)| (!each.is_read, place_in_memory(*position)));
        let first = loops.iter().find(|each| each.3.extent > super::mapping::MAX_SHORT_LOOP).map(|each| each.0);
        let others = terms().filter(|(_, index)| index.terms.iter().any(|term| Some(term.0) == first));
        let other_factors =
            others.flat_map(|(_, index)| &index.terms).filter(|term| Some(term.0) != first && term.1 != 1);
        let alignment = other_factors.map(|term| 1 << term.1.trailing_zeros()).min().unwrap_or(i64::MAX);

        let arithmetic = profile.operations.iter().map(|operations| Work {
            depends_on: operations.depends_on,
            cost: PointCost { operations: operations.count, ..PointCost::default() },
            total_bytes: 0.0,
        });
        let reads = profile.accesses.iter().map(|access| {
            let affine = access.indices.iter().flat_map(|index| &index.terms).map(|term| bit(term.0));
            let hidden = access.indices.iter().flat_map(|index| index.unknown).map(|unknown| unknown.depends_on);
            let depends_on = affine.chain(hidden).fold(0, |all, mask| all | mask);
            Work { depends_on, cost: read_cost(&workload.costs, access), total_bytes: bytes(access) }
        });

        let mut spreads = Spreads {
            exprs,
            vars: loops.iter().map(|&(_, var, range, _)| (var, range)).collect(),
            folder: ConstantFolder::new(schedule),
            intervals: IntervalAnalysis::new(&schedule.pipeline, &schedule.arguments),
        };
        let dimension = |(&index, stored): (&ExprId, &Interval)| Dimension {
            extent: stored.extent(),
            spread: spreads.of(index, 0),
            sliceable: (Some(schedule.reach(&update.loops, index)))
                .filter(|reach| reach.is_bounded() && !is_data_free(exprs, [index]))
                .map(|reach| reach.extent()),
        };
        let dimensions = update.args.iter().zip(&regions.stored).map(dimension).collect();
        let operator = |(component, &ty): (&Accumulation, &Type)| operator(component.op, ty, target);
        Self {
            target,
            alignment,
            work: arithmetic.chain(reads).collect(),
            dimensions,
            operators: components.iter().zip(&definition.types).map(operator).collect(),
            loops: loops.into_iter().map(|(.., each)| each).collect(),
        }
    }
}

fn bit(position: usize) -> Mask {
    1 << position.min(31)
}

fn operator(op: BinaryOp, ty: Type, target: &Target) -> Operator {
    let is_float_sum = ty == Type::F32 && op == BinaryOp::Add;
    let is_integer = !ty.is_float() && !matches!(op, BinaryOp::Mul | BinaryOp::Xor);
    let is_extremum = matches!(op, BinaryOp::Min | BinaryOp::Max | BinaryOp::And | BinaryOp::Or);
    Operator {
        words: ty.words() as i64,
        is_float_sum,
        is_native_in_buffer: (is_integer && ty.bytes() >= 4) || (is_float_sum && target.capabilities.float_atomics),
        is_native_in_workgroup: is_integer || is_extremum,
        is_extremum,
    }
}

/// Whether `index` uses `var` other than to read data.
fn moves_with(exprs: &Exprs, index: ExprId, var: VarId) -> bool {
    let mut moves = FxHashMap::default();
    for expr in exprs.reachable([index]) {
        let found = match exprs[expr].kind {
            ExprKind::Var(own) => own == var,
            ExprKind::Call { .. } => false,
            _ => exprs.operands(expr).iter().any(|operand| moves[operand]),
        };
        moves.insert(expr, found);
    }
    moves[&index]
}

struct Spreads<'a> {
    exprs: &'a Exprs,
    /// By loop.
    vars: Vec<(VarId, Interval)>,
    folder: ConstantFolder<'a>,
    intervals: IntervalAnalysis<'a>,
}

impl Spreads<'_> {
    /// It is never less than the footprint that lowering will find.
    fn of(&mut self, index: ExprId, depth: u32) -> Spread {
        let range = self.intervals.of(index, &self.vars);
        let whole = if range.is_bounded() { range.extent() - 1 } else { i64::MAX };
        let structured = (depth < MAX_INDEX_DEPTH).then(|| self.by_structure(index, depth + 1)).flatten();
        structured.filter(|spread| spread.over(&vec![1; self.vars.len()]) < whole).unwrap_or(Spread::Fixed(whole))
    }

    fn by_structure(&mut self, index: ExprId, depth: u32) -> Option<Spread> {
        use BinaryOp::{Add, Div, Max, Min, Mul, Shr, Sub};
        let (op, a, b) = match self.exprs[index].kind {
            ExprKind::Var(var) => return self.vars.iter().position(|own| own.0 == var).map(Spread::Loop),
            ExprKind::Unary(UnaryOp::Neg, operand) => return Some(self.of(operand, depth)),
            ExprKind::Binary(op, a, b) if !self.exprs[index].free_vars.is_empty() => (op, a, b),
            _ => return None,
        };
        let numbers = [a, b].map(|operand| self.folder.value(operand, &[]).map(|value| value.to_i64()));
        let mut scaled =
            |operand, times: i64, over| Some(Spread::Scaled(Box::new(self.of(operand, depth)), times.abs(), over));
        match (op, numbers) {
            (Mul, [_, Some(factor)]) => scaled(a, factor, 1),
            (Mul, [Some(factor), _]) => scaled(b, factor, 1),
            (Div, [_, Some(divisor @ 1..)]) => scaled(a, 1, divisor),
            (Shr, [_, Some(count @ 0..31)]) => scaled(a, 1, 1 << count),
            (Min | Max, [_, Some(_)]) => scaled(a, 1, 1),
            (Add | Sub, _) => Some(Spread::Sum(Box::new([a, b].map(|operand| self.of(operand, depth))))),
            _ => None,
        }
    }
}
