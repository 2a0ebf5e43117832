//! What one point of each Func does: its calls, and its arithmetic in units of one float instruction.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::{IntervalAnalysis, Regions};
use tintype_ir::interval::{Interval, Region};
use tintype_ir::{BinaryOp, Driver, ExprId, ExprKind, Exprs, FuncId, Reduction, Source, Type, UnaryMath, UnaryOp};

use super::access::{Access, AccessAnalysis, Mask};
use super::constants::{ConstantFolder, is_foldable_param};
use super::sampling::Sampler;
use crate::schedule::Schedule;
use crate::schedule::dependence::{branches_on_data, is_data_free};

/// The cost of an integer instruction, a comparison or a select: half rate, but on two pipelines at once.
pub const INTEGER: f32 = 1.1;
const SLOW: f32 = 5.0;
/// Most index arithmetic folds away in a tile.
const INDEX: f32 = 0.15;

/// Operations that depend on the same variables.
#[derive(Clone, Copy, PartialEq)]
pub struct Operations {
    pub depends_on: Mask,
    pub count: f32,
    /// They sum this many rows of a separable stencil, which are common subexpressions of vertically adjacent points.
    pub rows: f32,
    /// They depend on the coordinates alone.
    pub is_data_free: bool,
}

/// One step of a stage, with its reductions unrolled.
#[derive(Default)]
pub struct StageProfile {
    pub accesses: Vec<Access>,
    pub operations: Vec<Operations>,
    /// The ranges of its `for` names.
    pub loops: Vec<Interval>,
    pub depth: u32,
    /// The variables that index its butterflies.
    pub butterfly_vars: Mask,
}

#[derive(Default)]
pub struct Profile {
    pub stages: Vec<StageProfile>,
    /// The region that the whole run needs.
    pub region: Region,
    pub volume: f32,
    /// The size of one point in a buffer, and in registers.
    pub point_bytes: f32,
    pub words: f32,
    /// Each point can be computed alone.
    pub is_pointwise: bool,
    /// At constant coordinates it is a constant.
    pub is_foldable: bool,
    /// It prints, requires or branches on data, so it can't be speculated.
    pub has_side_effects: bool,
    pub callees: Vec<FuncId>,
}

impl StageProfile {
    pub fn steps(&self) -> f32 {
        self.loops.iter().map(|range| range.extent() as f32).product()
    }

    /// Its operations and its loads.
    pub fn size(&self) -> f32 {
        let loads = self.accesses.iter().map(|access| access.taps * access.repeats);
        self.operations.iter().map(|operations| operations.count).chain(loads).sum()
    }
}

/// By Func. `order` has the needed ones, producers first.
pub fn profiles(schedule: &Schedule, regions: &Regions, order: &[FuncId], is_cpu: bool) -> Vec<Profile> {
    let (mut folder, mut intervals) =
        (ConstantFolder::new(schedule), IntervalAnalysis::new(&schedule.pipeline, &schedule.arguments));
    let mut sampler = Sampler::new(schedule);
    let mut profiles: Vec<Profile> = schedule.pipeline.funcs.indices().map(|_| Profile::default()).collect();
    for &func in order {
        let (definition, region) = (schedule.func(func), regions.get(func).expect("it is needed").stored.clone());
        let mut profile = Profile {
            volume: region.iter().map(|range| range.extent() as f32).product(),
            point_bytes: definition.types.iter().map(|ty| ty.bytes() as f32).sum(),
            words: definition.words() as f32,
            is_pointwise: (0..region.len()).all(|dimension| schedule.is_always_free(func, dimension)),
            is_foldable: matches!(definition.source, Source::Computed | Source::Table(_)) && !definition.has_updates(),
            region,
            ..Profile::default()
        };
        for stage in 0..definition.stages.len() {
            let (folder, sampler, intervals) = (&mut folder, &mut sampler, &mut intervals);
            let analysis = AccessAnalysis {
                schedule,
                folder,
                sampler,
                intervals,
                vars: vec![],
                inner_vars: vec![],
                locals: FxHashMap::default(),
                accesses: vec![],
            };
            let summary = profile_stage(analysis, regions, (func, stage), &mut profile, is_cpu);
            profile.stages.push(summary);
        }
        for summary in &mut profile.stages {
            // A step that never runs needs nothing, and bounds inference has left its callees out.
            summary.accesses.retain(|access| regions.get(access.callee).is_some());
        }
        profile.callees =
            profile.stages.iter().flat_map(|summary| &summary.accesses).map(|access| access.callee).collect();
        profile.callees.sort_unstable();
        profile.callees.dedup();
        profile.is_foldable &= profile.callees.iter().all(|callee| profiles[callee.index()].is_foldable);
        profiles[func.index()] = profile;
    }
    profiles
}

fn profile_stage(
    mut analysis: AccessAnalysis,
    regions: &Regions,
    (func, stage): (FuncId, usize),
    profile: &mut Profile,
    is_cpu: bool,
) -> StageProfile {
    let schedule = analysis.schedule;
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
    let separable: Vec<&Reduction> = reductions.clone().filter(|reduction| is_separable(exprs, reduction)).collect();
    analysis.inner_vars = reductions.flat_map(|reduction| &reduction.loops).map(range).collect();
    tintype_ir::sort::by_key(&mut analysis.inner_vars, |inner| inner.0);
    analysis.inner_vars.dedup();
    let own = schedule.func(func).vars.iter().copied().zip(profile.region.iter().copied());
    analysis.vars = own.chain(stage.loops.iter().map(range)).collect();
    analysis.add_loops(&nodes, regions);
    profile.has_side_effects |= stage.condition.is_some() || !is_data_free(exprs, stage.args.iter().copied());

    let loops = stage.loops.iter().map(|each| range(each).1).collect();
    let mut summary = StageProfile { accesses: Vec::new(), operations: Vec::new(), loops, depth: 0, butterfly_vars: 0 };
    let (arms, mut is_data) = (arms(&analysis, &stage.values), FxHashMap::<ExprId, bool>::default());
    let mut reads = FxHashSet::default();
    for node in nodes {
        let (expr, depends_on) = (&exprs[node], analysis.mask(node));
        let is_source = match expr.kind {
            ExprKind::Call { .. } | ExprKind::Loop { .. } => true,
            ExprKind::Local(var) => analysis.inner_vars.iter().all(|inner| inner.0 != var),
            ExprKind::Param(param) => schedule.pipeline.params[param].driver != Some(Driver::Sizes),
            _ => expr.ty.is_float() && depends_on != 0,
        };
        let data = is_source || exprs.operands(node).iter().any(|operand| is_data[operand]);
        is_data.insert(node, data);
        if matches!(expr.kind, ExprKind::Call { .. }) || exprs.operands(node).iter().any(|it| reads.contains(it)) {
            reads.insert(node);
        }
        if expr.class != node && is_data.contains_key(&expr.class) {
            continue;
        }
        summary.depth = summary.depth.max(expr.depth);
        let inner = analysis.loops_of(node);
        let rows_of = |reduction: &Reduction| schedule.range(&reduction.loops[1]).1 as f32;
        let is_in = |reduction: &&&Reduction| reduction.loops.iter().all(|each| expr.free_vars.contains(&each.var));
        let mut rows = separable.iter().find(is_in).map_or(1.0, |reduction| rows_of(reduction));
        let each = match expr.kind {
            ExprKind::Call { func: callee, .. } if callee != func => {
                analysis.add_call(node, arms.get(&node).copied());
                continue;
            }
            ExprKind::Param(param) => {
                profile.is_foldable &= is_foldable_param(&schedule.pipeline.params[param]);
                continue;
            }
            ExprKind::Report { .. } => {
                (profile.has_side_effects, profile.is_foldable) = (true, false);
                SLOW
            }
            ExprKind::Reduce { reduction, .. } => {
                let reduction = &exprs.reductions[reduction];
                rows = if is_separable(exprs, reduction) { rows_of(reduction) } else { rows };
                (schedule.steps(&reduction.loops) as f32 + rows - 2.0).max(0.0) * add_cost(expr.ty)
            }
            ExprKind::Loop { id, .. } => {
                profile.has_side_effects |= branches_on_data(exprs, &exprs.loops[id]);
                profile.is_foldable = false;
                INTEGER * regions.loop_bounds(exprs.loops[id].counter.var).steps as f32
            }
            // An array that is indexed at run time doesn't stay in registers.
            ExprKind::Element { .. } | ExprKind::Store { .. } => SLOW,
            ExprKind::Call { .. } | ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Var(_) | ExprKind::Local(_) => {
                continue;
            }
            _ if is_cpu && let Some(cost) = cpu_cost(exprs, node, data) => cost,
            ExprKind::Select { condition: choice, .. } | ExprKind::Mux { index: choice, .. } if !is_data[&choice] => {
                INDEX
            }
            // Adjacent points share the conversion of a value that both read.
            ExprKind::Cast(operand) if matches!(exprs[operand].kind, ExprKind::Call { .. }) => {
                cost(exprs, node, |_| true)
                    / inner.iter().map(|(_, range)| range.extent() as f32).product::<f32>().sqrt()
            }
            _ if !data => INDEX * f32::from(depends_on != 0),
            _ => cost(exprs, node, |operand| is_data[&operand]),
        };
        let count =
            each * analysis.repeats(node) * inner.iter().map(|(_, range)| range.extent() as f32).product::<f32>();
        let own = Operations { depends_on, count, rows, is_data_free: !reads.contains(&node) };
        match summary.operations.iter_mut().find(|other| Operations { count, ..**other } == own) {
            Some(other) => other.count += count,
            None => summary.operations.push(own),
        }
    }
    summary.accesses = analysis.finish();
    let maps = summary.accesses.iter().flat_map(|access| &access.indices).filter_map(|index| index.bits.as_ref());
    summary.butterfly_vars = maps.fold(0, |mask, map| mask | 1 << map.variable.min(31));
    summary
}

fn add_cost(ty: Type) -> f32 {
    if ty.is_float() { 1.0 } else { INTEGER }
}

fn cost(exprs: &Exprs, node: ExprId, is_data: impl Fn(ExprId) -> bool) -> f32 {
    use UnaryOp::{Abs, Neg, Not};
    let ty = exprs[node].ty;
    match exprs[node].kind {
        ExprKind::Cast(operand) if exprs[operand].ty.is_float() != ty.is_float() => 3.0,
        ExprKind::Cast(operand) if exprs[operand].ty.bits() <= ty.bits() => 0.0,
        ExprKind::Unary(Neg | Abs | Not, _) => 0.5,
        ExprKind::Unary(UnaryOp::Bitcast, _) => 0.0,
        ExprKind::Unary(UnaryOp::Fract, _) => SLOW,
        ExprKind::Unary(UnaryOp::Count(count), _) => count.info().cost * SLOW,
        ExprKind::Unary(UnaryOp::Math(function), _) => function.info().cost * SLOW,
        ExprKind::Binary(BinaryOp::Math(function), ..) => function.info().cost * SLOW,
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) if is_data(by) => {
            if ty.is_float() {
                SLOW
            } else {
                5.0 * SLOW
            }
        }
        // Most multiplications fuse into a multiply-add.
        ExprKind::Binary(BinaryOp::Mul, ..) => 0.2,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Div, ..) => add_cost(ty),
        ExprKind::Mux { ref arms, .. } => INTEGER * (arms.len() - 1) as f32,
        _ => INTEGER,
    }
}

/// The cost on a CPU, where that isn't as on a GPU. An operation that `is_data` is no part of an index.
fn cpu_cost(exprs: &Exprs, node: ExprId, is_data: bool) -> Option<f32> {
    let is_variable = |expr: ExprId| !exprs[expr].free_vars.is_empty();
    let cost = match exprs[node].kind {
        _ if !is_variable(node) => return None,
        ExprKind::Unary(UnaryOp::Math(function), _) if function.is_rounding() => 1.0,
        ExprKind::Unary(UnaryOp::Math(UnaryMath::Sqrt), _) => 8.0,
        ExprKind::Unary(UnaryOp::Math(_), _) => 20.0,
        ExprKind::Binary(BinaryOp::Math(_), ..) => 40.0,
        ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) => match exprs[node].ty.is_float() {
            true => 8.0,
            false if is_variable(by) => 30.0,
            false => {
                if is_data {
                    3.0
                } else {
                    1.0
                }
            }
        },
        ExprKind::Cast(operand) if exprs[operand].ty.is_float() != exprs[node].ty.is_float() => 1.5,
        ExprKind::Binary(BinaryOp::Mul, ..) if is_data && !exprs[node].ty.is_float() => 1.0,
        ExprKind::Binary(BinaryOp::Xor | BinaryOp::And | BinaryOp::Or | BinaryOp::Shl | BinaryOp::Shr, ..) => 1.0,
        ExprKind::Select { .. } => 1.0,
        _ => return None,
    };
    Some(if exprs[node].ty.is_64_bit() { 4.0 * cost } else { cost })
}

/// Whether a reduction over two loops has no weights, or ones that are a product of a row's and a column's.
fn is_separable(exprs: &Exprs, reduction: &Reduction) -> bool {
    let ([row, column], [term]) = (&reduction.loops[..], &reduction.values[..]) else { return false };
    let mut pending = vec![*term];
    for _ in 0..16 {
        let Some(factor) = pending.pop() else { return reduction.filter.is_none() };
        let vars = &exprs[factor].free_vars;
        let is_weight = vars.iter().all(|&var| var == row.var || var == column.var);
        match exprs[factor].kind {
            _ if !vars.contains(&row.var) || !vars.contains(&column.var) => {}
            ExprKind::Binary(BinaryOp::Mul, left, right) => pending.extend([left, right]),
            ExprKind::Cast(operand) => pending.push(operand),
            ExprKind::Call { .. } if !is_weight => {}
            _ => return false,
        }
    }
    false
}

/// The calls that are whole arms of a stage that is a `mux` over one of its variables, with the values that pick each.
fn arms(analysis: &AccessAnalysis, values: &[ExprId]) -> FxHashMap<ExprId, (usize, Interval)> {
    let exprs = &analysis.schedule.pipeline.exprs;
    let ([value], mut found) = (values, FxHashMap::default()) else { return FxHashMap::default() };
    if let ExprKind::Mux { index, ref arms } = exprs[*value].kind
        && let Some(dimension) = analysis.vars.iter().position(|own| exprs[index].kind == ExprKind::Var(own.0))
    {
        for (position, &arm) in (0..).zip(arms) {
            let hi = if position + 1 == arms.len() as i64 { i32::MAX.into() } else { position };
            found.insert(arm, (dimension, Interval { lo: position, hi }));
        }
    }
    found
}
