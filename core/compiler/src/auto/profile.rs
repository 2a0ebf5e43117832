//! What one point of each Func does: its calls, and its arithmetic in units of one float instruction.

use rustc_hash::FxHashMap;

use super::access::{Access, Mask, Surveyor};
use super::fold::Folder;
use crate::schedule::Schedule;
use crate::schedule::dependence::is_data_free;
use tintype_ir::bounds::{IntervalAnalysis, Regions};
use tintype_ir::interval::{Interval, Region};
use tintype_ir::{BinaryOp, ExprId, ExprKind, Exprs, FuncId, Reduction, Source, Type, UnaryOp};

/// GPUs run integer instructions, comparisons and selections at half the rate, but in two pipes at once.
pub const INTEGER: f32 = 1.1;
const SLOW: f32 = 5.0;
/// Most index arithmetic folds away in a tile.
const INDEX: f32 = 0.15;

/// Operations that depend on the same variables.
#[derive(Clone, Copy)]
pub struct Operations {
    pub depends_on: Mask,
    pub count: f32,
    /// They sum this many rows of a separable stencil, which the points above and below have in common.
    pub rows: f32,
}

/// One step of a stage, with its reductions unrolled.
pub struct Work {
    pub accesses: Vec<Access>,
    pub operations: Vec<Operations>,
    /// The ranges of its `for` names.
    pub loops: Vec<Interval>,
    pub depth: u32,
}

#[derive(Default)]
pub struct Profile {
    pub stages: Vec<Work>,
    /// All of it that is needed.
    pub region: Region,
    pub volume: f32,
    /// Of a point in a buffer, and of each of its parts.
    pub point_bytes: f32,
    pub parts: f32,
    /// Each point can be computed alone.
    pub is_pointwise: bool,
    /// At constant coordinates it is a constant.
    pub is_foldable: bool,
    /// It prints, requires or branches on data.
    pub is_careful: bool,
    pub callees: Vec<FuncId>,
}

impl Work {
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
pub fn profiles(schedule: &Schedule, regions: &Regions, order: &[FuncId]) -> Vec<Profile> {
    let (mut folder, mut intervals) =
        (Folder::new(schedule), IntervalAnalysis::new(&schedule.pipeline, &schedule.arguments));
    let mut profiles: Vec<Profile> = schedule.pipeline.funcs.indices().map(|_| Profile::default()).collect();
    for &func in order {
        let (definition, region) = (schedule.func(func), regions.get(func).expect("it is needed").stored.clone());
        let mut profile = Profile {
            volume: region.iter().map(|range| range.extent() as f32).product(),
            point_bytes: definition.types.iter().map(|ty| ty.bytes() as f32).sum(),
            parts: definition.words() as f32,
            is_pointwise: (0..region.len()).all(|dimension| schedule.is_always_free(func, dimension)),
            is_foldable: !matches!(definition.source, Source::Input(_)) && !definition.has_updates(),
            region,
            ..Profile::default()
        };
        for stage in 0..definition.stages.len() {
            let (folder, intervals) = (&mut folder, &mut intervals);
            let surveyor = Surveyor { schedule, folder, intervals, vars: vec![], inner_vars: vec![], accesses: vec![] };
            let work = survey(surveyor, func, stage, &mut profile);
            profile.stages.push(work);
        }
        for work in &mut profile.stages {
            // A step that never runs needs nothing, and bounds inference has left its callees out.
            work.accesses.retain(|access| regions.get(access.callee).is_some());
        }
        profile.callees = profile.stages.iter().flat_map(|work| &work.accesses).map(|access| access.callee).collect();
        profile.callees.sort_unstable();
        profile.callees.dedup();
        profile.is_foldable &= profile.callees.iter().all(|callee| profiles[callee.index()].is_foldable);
        profiles[func.index()] = profile;
    }
    profiles
}

fn survey(mut surveyor: Surveyor, func: FuncId, stage: usize, profile: &mut Profile) -> Work {
    let schedule = surveyor.schedule;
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
    surveyor.inner_vars = reductions.flat_map(|reduction| &reduction.loops).map(range).collect();
    surveyor.inner_vars.sort_by_key(|inner| inner.0);
    surveyor.inner_vars.dedup();
    let own = schedule.func(func).vars.iter().copied().zip(profile.region.iter().copied());
    surveyor.vars = own.chain(stage.loops.iter().map(range)).collect();
    profile.is_careful |= stage.condition.is_some() || !is_data_free(exprs, stage.args.iter().copied());

    let loops = stage.loops.iter().map(|each| range(each).1).collect();
    let mut work = Work { accesses: Vec::new(), operations: Vec::new(), loops, depth: 0 };
    let (arms, mut is_data) = (arms(&surveyor, &stage.values), FxHashMap::<ExprId, bool>::default());
    for node in nodes {
        let (expr, depends_on) = (&exprs[node], surveyor.mask(node));
        let is_source =
            matches!(expr.kind, ExprKind::Call { .. } | ExprKind::Param(_)) || (expr.ty.is_float() && depends_on != 0);
        let data = is_source || exprs.operands(node).iter().any(|operand| is_data[operand]);
        is_data.insert(node, data);
        if expr.class != node && is_data.contains_key(&expr.class) {
            continue;
        }
        work.depth = work.depth.max(expr.depth);
        let inner = surveyor.loops_of(node);
        let rows_of = |reduction: &Reduction| schedule.range(&reduction.loops[1]).1 as f32;
        let is_in = |reduction: &&&Reduction| reduction.loops.iter().all(|each| expr.free_vars.contains(&each.var));
        let mut rows = separable.iter().find(is_in).map_or(1.0, |reduction| rows_of(reduction));
        let each = match expr.kind {
            ExprKind::Call { func: callee, .. } if callee != func => {
                surveyor.add_call(node, arms.get(&node).copied());
                continue;
            }
            ExprKind::Param(param) => {
                profile.is_foldable &= expr.ty.is_integer() && schedule.pipeline.params[param].driver.is_none();
                continue;
            }
            ExprKind::Report { .. } => {
                (profile.is_careful, profile.is_foldable) = (true, false);
                SLOW
            }
            ExprKind::Reduce { reduction, .. } => {
                let reduction = &exprs.reductions[reduction];
                rows = if is_separable(exprs, reduction) { rows_of(reduction) } else { rows };
                (schedule.steps(&reduction.loops) as f32 + rows - 2.0).max(0.0) * rate(expr.ty)
            }
            ExprKind::Call { .. } | ExprKind::Const(_) | ExprKind::Size(_) | ExprKind::Var(_) => continue,
            ExprKind::Select { condition: choice, .. } | ExprKind::Mux { index: choice, .. } if !is_data[&choice] => {
                INDEX
            }
            // Neighbours share the conversion of a point that they both read.
            ExprKind::Cast(operand) if matches!(exprs[operand].kind, ExprKind::Call { .. }) => {
                price(exprs, node, |_| true)
                    / inner.iter().map(|(_, range)| range.extent() as f32).product::<f32>().sqrt()
            }
            _ if !data => INDEX * f32::from(depends_on != 0),
            _ => price(exprs, node, |operand| is_data[&operand]),
        };
        let count = each * inner.iter().map(|(_, range)| range.extent() as f32).product::<f32>();
        match work.operations.iter_mut().find(|other| (other.depends_on, other.rows) == (depends_on, rows)) {
            Some(other) => other.count += count,
            None => work.operations.push(Operations { depends_on, count, rows }),
        }
    }
    work.accesses = surveyor.finish();
    work
}

fn rate(ty: Type) -> f32 {
    if ty.is_float() { 1.0 } else { INTEGER }
}

fn price(exprs: &Exprs, node: ExprId, is_data: impl Fn(ExprId) -> bool) -> f32 {
    use UnaryOp::{Abs, Neg, Not};
    let ty = exprs[node].ty;
    match exprs[node].kind {
        ExprKind::Cast(operand) if exprs[operand].ty.is_float() != ty.is_float() => 3.0,
        ExprKind::Cast(operand) if exprs[operand].ty.bits() <= ty.bits() => 0.0,
        ExprKind::Unary(Neg | Abs | Not, _) => 0.5,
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
        // Most multiplications fuse with an addition.
        ExprKind::Binary(BinaryOp::Mul, ..) => 0.2,
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Div, ..) => rate(ty),
        ExprKind::Mux { ref arms, .. } => INTEGER * (arms.len() - 1) as f32,
        _ => INTEGER,
    }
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
fn arms(surveyor: &Surveyor, values: &[ExprId]) -> FxHashMap<ExprId, (usize, Interval)> {
    let exprs = &surveyor.schedule.pipeline.exprs;
    let ([value], mut found) = (values, FxHashMap::default()) else { return FxHashMap::default() };
    if let ExprKind::Mux { index, ref arms } = exprs[*value].kind
        && let Some(dimension) = surveyor.vars.iter().position(|own| exprs[index].kind == ExprKind::Var(own.0))
    {
        for (place, &arm) in (0..).zip(arms) {
            let hi = if place + 1 == arms.len() as i64 { i32::MAX.into() } else { place };
            found.insert(arm, (dimension, Interval { lo: place, hi }));
        }
    }
    found
}
