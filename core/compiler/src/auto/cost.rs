//! What one point of each stage does, and what things cost, in units of one arithmetic instruction.

use rustc_hash::FxHashMap;

use crate::bounds::{Interval, Regions, point_count};
use crate::ir::{BinaryOp, ExprId, ExprKind, FuncId, Source, UnaryOp, VarId};
use crate::schedule::Schedule;

/// A load that hits the cache.
pub const LOAD: f64 = 2.5;
/// A byte to or from device memory: discrete GPUs do about this much arithmetic in that time.
pub const BYTE: f64 = 8.0;
/// The gap between dependent dispatches, for each thread that it leaves idle.
pub const DISPATCH: f64 = 300.0;
const SLOW_OPERATION: f64 = 6.0;
/// Most index arithmetic folds away in a tile.
const INDEX_OPERATION: f64 = 0.2;

/// A call, with the `for` names that its arguments use.
pub struct Access {
    pub callee: FuncId,
    pub args: Vec<ExprId>,
    pub loops: Vec<(VarId, Interval)>,
}

/// One step of a stage, with its reductions unrolled.
#[derive(Default)]
pub struct Work {
    pub accesses: Vec<Access>,
    pub operations: f64,
    pub loads: f64,
    pub depth: u32,
    reads_params: bool,
}

#[derive(Default)]
pub struct Profile {
    pub stages: Vec<Work>,
    /// The operations and loads of one point, over all steps of all stages.
    pub point_cost: f64,
    /// The number of points needed, and their size in a buffer.
    pub volume: f64,
    pub bytes: f64,
    /// The fewest bytes that a kernel must read to have all of it: its own, or those that it is computed from.
    pub footprint: f64,
    /// At constant coordinates it is a constant.
    pub is_foldable: bool,
    pub callees: Vec<FuncId>,
    pub readers: usize,
}

/// By Func.
pub fn profiles(schedule: &Schedule, regions: &Regions, order: &[FuncId]) -> Vec<Profile> {
    let mut profiles: Vec<Profile> = schedule.pipeline.funcs.ids().map(|_| Profile::default()).collect();
    for &func in order {
        let volume = regions.get(func).map_or(0.0, |found| point_count(&found.stored) as f64);
        profiles[func.index()] = profile(schedule, func, volume, &profiles);
        profiles[func.index()].callees.clone().into_iter().for_each(|callee| profiles[callee.index()].readers += 1);
    }
    profiles
}

pub fn profile(schedule: &Schedule, func: FuncId, volume: f64, others: &[Profile]) -> Profile {
    let definition = schedule.func(func);
    let stages: Vec<Work> = (0..definition.stages.len()).map(|stage| work(schedule, func, stage)).collect();
    let mut callees: Vec<FuncId> = stages.iter().flat_map(|work| &work.accesses).map(|access| access.callee).collect();
    callees.sort_unstable();
    callees.dedup();
    let bytes = volume * definition.types.iter().map(|ty| ty.bytes() as f64).sum::<f64>();
    let upstream = || callees.iter().map(|callee| &others[callee.index()]);
    let steps = definition.stages.iter().map(|stage| schedule.steps(&stage.loops) as f64);
    Profile {
        point_cost: stages.iter().zip(steps).map(|(work, steps)| (work.operations + work.loads) * steps).sum(),
        footprint: if definition.is_computed() {
            bytes.min(upstream().map(|other| other.footprint).sum())
        } else {
            bytes
        },
        is_foldable: !matches!(definition.source, Source::Input(_))
            && stages.iter().all(|work| !work.reads_params)
            && upstream().all(|other| other.is_foldable),
        stages,
        volume,
        bytes,
        callees,
        readers: 0,
    }
}

fn work(schedule: &Schedule, func: FuncId, stage: usize) -> Work {
    let (exprs, stage) = (&schedule.pipeline.exprs, &schedule.func(func).stages[stage]);
    let nodes = exprs.reachable(stage.roots());
    let range = |each| {
        let (start, count) = schedule.range(each);
        (each.var, Interval::from_extent(start.into(), count.max(1)))
    };
    let reductions = nodes.iter().filter_map(|&node| match exprs[node].kind {
        ExprKind::Reduce { reduction, .. } => Some(&exprs.reductions[reduction]),
        _ => None,
    });
    let ranges: FxHashMap<VarId, Interval> = reductions.flat_map(|reduction| &reduction.loops).map(range).collect();
    let mut is_data: FxHashMap<ExprId, bool> = FxHashMap::default();
    let mut work = Work::default();
    for node in nodes {
        let expr = &exprs[node];
        let varies = expr.free_vars.iter().any(|var| !ranges.contains_key(var));
        let is_source =
            matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Param(_)) || (expr.ty.is_float() && varies);
        let data = is_source || exprs.operands(node).iter().any(|operand| is_data[operand]);
        is_data.insert(node, data);
        if expr.class != node && is_data.contains_key(&expr.class) {
            continue;
        }
        let loops: Vec<(VarId, Interval)> =
            expr.free_vars.iter().filter_map(|var| Some((*var, *ranges.get(var)?))).collect();
        let repeats: f64 = loops.iter().map(|(_, range)| range.extent() as f64).product();
        work.depth = work.depth.max(expr.depth);
        work.operations += repeats
            * match expr.kind {
                ExprKind::Call { func: callee, ref args, .. } if callee != func => {
                    work.accesses.push(Access { callee, args: args.clone(), loops });
                    work.loads += repeats;
                    0.0
                }
                ExprKind::Param(_) => {
                    work.reads_params |= expr.ty.is_float();
                    0.0
                }
                ExprKind::Reduce { reduction, .. } => schedule.steps(&exprs.reductions[reduction].loops) as f64,
                ExprKind::Call { .. } | ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Var(_) => 0.0,
                _ if !data => INDEX_OPERATION * f64::from(varies),
                ExprKind::Unary(op, _) if is_transcendental(op) => SLOW_OPERATION,
                ExprKind::Binary(BinaryOp::Pow | BinaryOp::Atan2, ..) => 3.0 * SLOW_OPERATION,
                ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if is_data[&divisor] => SLOW_OPERATION,
                // Most multiplications fuse with an addition.
                ExprKind::Binary(BinaryOp::Mul, ..) => 0.25,
                _ => 1.0,
            };
    }
    work
}

fn is_transcendental(op: UnaryOp) -> bool {
    use UnaryOp::{Acos, Asin, Atan, Cos, Cosh, Exp, Log, Sin, Sinh, Sqrt, Tan, Tanh};
    matches!(op, Sqrt | Exp | Log | Sin | Cos | Tan | Asin | Acos | Atan | Sinh | Cosh | Tanh)
}
