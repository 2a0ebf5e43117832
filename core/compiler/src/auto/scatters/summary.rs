//! What the mappings of a scattering accumulation are made from and priced by.

use rustc_hash::FxHashMap;
use tintype_ir::bounds::FuncRegions;
use tintype_ir::interval::Interval;
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Type, VarId};
use tintype_plan::Target;

use super::spread::{Spread, Spreads};
use super::workload::{PointCost, Workload, read_cost};
use crate::auto::access::{Access, Mask};
use crate::schedule::Schedule;
use crate::schedule::dependence::{Accumulation, is_data_free};
use crate::schedule::mapping::root_range;
use crate::schedule::nest::{Dependence, Domain};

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

        let mut spreads = Spreads::new(schedule, loops.iter().map(|&(_, var, range, _)| (var, range)).collect());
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
