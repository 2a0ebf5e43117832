//! Facts about a placed pipeline that every kernel's lowering consults.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::totals::{self, FloatTotal};
use crate::schedule::dependence::is_data_free;
use crate::schedule::{PlacedSchedule, Placement, Schedule};
use tintype_ir::bounds;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, Exprs, FuncId, MessagePart, ParamId, Reduction, ReductionId, Scalar, VarId};
use tintype_plan::{LogSite, SitePart};

const MOST_UNROLLED_STEPS: i64 = 64;
/// The most expression nodes that unrolling one reduction may come to.
const MOST_UNROLLED_NODES: i64 = 4096;

/// For each reduction, how many of its innermost loops are unrolled where it stands.
pub struct Unrolling(Vec<usize>);

impl Unrolling {
    pub fn new(schedule: &Schedule) -> Self {
        let exprs = &schedule.pipeline.exprs;
        let (mut loops, mut weights) = (Vec::new(), Vec::<i64>::new());
        for reduction in &exprs.reductions {
            let weigh = |expr: ExprId| match exprs[expr].kind {
                ExprKind::Reduce { reduction: inner, .. } => weights.get(inner.index()).copied().unwrap_or(1),
                _ => 1,
            };
            let body: i64 = exprs.reachable(body_of(reduction)).into_iter().map(weigh).sum();
            let most = MOST_UNROLLED_STEPS.min(MOST_UNROLLED_NODES / body);
            let fits = |&count: &usize| schedule.steps(&reduction.loops[..count]) <= most;
            let count = (1..=reduction.loops.len()).take_while(fits).count();
            weights.push((body * schedule.steps(&reduction.loops[..count])).min(MOST_UNROLLED_NODES));
            loops.push(count);
        }
        Self(loops)
    }

    pub fn loops(&self, reduction: ReductionId) -> usize {
        self.0[reduction.index()]
    }
}

pub fn body_of(reduction: &Reduction) -> impl Iterator<Item = ExprId> {
    reduction.filter.iter().chain(&reduction.values).copied()
}

#[derive(Default)]
pub struct StageFacts {
    /// Its calls of other Funcs.
    pub calls: Vec<ExprId>,
    /// The ranges of its reductions' variables.
    pub reduction_ranges: Vec<(VarId, Interval)>,
    /// It prints, requires or branches on data, so it must not be evaluated in a tile's overhang.
    pub is_careful: bool,
    pub totals: Vec<FloatTotal>,
}

pub struct Analysis {
    pub unrolling: Unrolling,
    /// By Func, then by stage.
    stages: Vec<Vec<StageFacts>>,
    /// By Func: it is inlined, and reads a Func that is computed a tile at a time.
    pub reads_tiles: Vec<bool>,
    /// By param: it is an integer in an index and sets a region or a tile, so its value is compiled in.
    pub baked_params: Vec<bool>,
    /// The classes of the floats that must be exact when they are whole.
    pub seen_whole: FxHashSet<ExprId>,
    pub func_names: Vec<Arc<str>>,
    pub report_sites: Vec<LogSite>,
    pub report_numbers: FxHashMap<ExprId, u32>,
}

impl Analysis {
    pub fn new(placed: &PlacedSchedule) -> Self {
        let pipeline = &placed.schedule.pipeline;
        let mut analysis = Analysis {
            unrolling: Unrolling::new(&placed.schedule),
            stages: pipeline.funcs.indices().map(|_| Vec::new()).collect(),
            reads_tiles: vec![false; pipeline.funcs.len()],
            baked_params: vec![false; pipeline.params.len()],
            seen_whole: super::whole::seen_whole(pipeline),
            func_names: pipeline.funcs.iter().map(|func| func.debug_name().into()).collect(),
            report_sites: report_sites(&pipeline.exprs),
            report_numbers: FxHashMap::default(),
        };
        for &func in &placed.order {
            for stage in 0..pipeline.funcs[func].stages.len() {
                let facts = analysis.survey_stage(placed, func, stage);
                analysis.stages[func.index()].push(facts);
            }
        }
        let is_tiled = |func: FuncId| placed.placement(func).is_tiled() || analysis.reads_tiles[func.index()];
        let calls = analysis.stages.iter().flatten().flat_map(|facts| &facts.calls);
        let into_tiles = calls.flat_map(|&call| match &pipeline.exprs[call].kind {
            ExprKind::Call { func, args, .. } if is_tiled(*func) => args.clone(),
            _ => Vec::new(),
        });
        let in_tiles = integer_params(&pipeline.exprs, into_tiles);
        let is_static = |param: ParamId| {
            placed.schedule.shaping.is_static(param.index()) && pipeline.params[param].default.ty.is_integer()
        };
        let is_baked = |param| in_tiles.contains(&param) || (is_static(param) && sets_a_region(placed, param));
        analysis.baked_params =
            pipeline.params.iter_enumerated().map(|(id, it)| it.driver.is_none() && is_baked(id)).collect();
        analysis
    }

    pub fn stage(&self, func: FuncId, stage: usize) -> &StageFacts {
        &self.stages[func.index()][stage]
    }

    pub fn is_careful(&self, func: FuncId) -> bool {
        self.stages[func.index()].iter().any(|stage| stage.is_careful)
    }

    pub fn any_takes_care(&self, placed: &PlacedSchedule, roots: impl IntoIterator<Item = ExprId>) -> bool {
        placed.schedule.pipeline.exprs.reachable(roots).into_iter().any(|expr| self.takes_care(placed, expr))
    }

    /// Whether evaluating just this node, and not its operands, takes care.
    fn takes_care(&self, placed: &PlacedSchedule, expr: ExprId) -> bool {
        match placed.schedule.pipeline.exprs[expr].kind {
            ExprKind::Report { .. } => true,
            ExprKind::Call { func, .. } => {
                matches!(placed.placement(func), Placement::Inline | Placement::PerCall) && self.is_careful(func)
            }
            _ => false,
        }
    }

    fn survey_stage(&mut self, placed: &PlacedSchedule, func: FuncId, stage: usize) -> StageFacts {
        let exprs = &placed.schedule.pipeline.exprs;
        let (totals, stage) = (totals::find(placed, func, stage), &placed.schedule.func(func).stages[stage]);
        let branches_on_data = stage.condition.is_some() || !is_data_free(exprs, stage.args.iter().copied());
        let mut facts = StageFacts { is_careful: branches_on_data, totals, ..StageFacts::default() };
        for expr in exprs.reachable(stage.roots()) {
            match &exprs[expr].kind {
                ExprKind::Call { func: callee, .. } => {
                    if *callee == func {
                        continue;
                    }
                    facts.calls.push(expr);
                    let is_tiled = placed.placement(*callee).is_tiled() || self.reads_tiles[callee.index()];
                    self.reads_tiles[func.index()] |= is_tiled && placed.placement(func) != Placement::Root;
                }
                ExprKind::Reduce { reduction, .. } => {
                    for each in &exprs.reductions[*reduction].loops {
                        let (start, count) = placed.schedule.range(each);
                        facts.reduction_ranges.push((each.var, Interval::from_extent(start.into(), count.max(1))));
                    }
                }
                ExprKind::Report { .. } => {
                    let site = report_site(exprs, expr);
                    let number = self.report_sites.iter().position(|other| Some(other) == site.as_ref());
                    self.report_numbers.insert(expr, number.expect("every site is listed") as u32);
                }
                _ => {}
            }
            facts.is_careful |= self.takes_care(placed, expr);
        }
        facts
    }
}

/// All of the pipeline's, needed or not, so that the pieces of a run in tiles can share one log.
fn report_sites(exprs: &Exprs) -> Vec<LogSite> {
    let mut sites = Vec::new();
    for site in (0..exprs.len()).filter_map(|index| report_site(exprs, ExprId::from_index(index))) {
        if !sites.contains(&site) {
            sites.push(site);
        }
    }
    sites
}

fn report_site(exprs: &Exprs, expr: ExprId) -> Option<LogSite> {
    let ExprKind::Report { message, .. } = &exprs[expr].kind else { return None };
    let part = |part: &MessagePart| match part {
        MessagePart::Text(text) => SitePart::Text(text.clone()),
        MessagePart::Value(value) => SitePart::Value(exprs[*value].ty),
    };
    Some(LogSite { span: exprs[expr].span, parts: message.iter().map(part).collect() })
}

fn integer_params(exprs: &Exprs, roots: impl IntoIterator<Item = ExprId>) -> FxHashSet<ParamId> {
    let param = |expr: ExprId| match exprs[expr].kind {
        ExprKind::Param(param) if exprs[expr].ty.is_integer() => Some(param),
        _ => None,
    };
    exprs.reachable(roots).into_iter().filter_map(param).collect()
}

/// Whether a step of `param` moves any Func's whole region.
fn sets_a_region(placed: &PlacedSchedule, param: ParamId) -> bool {
    let Schedule { pipeline, arguments, .. } = &placed.schedule;
    let moves = |step: i128| {
        let mut stepped = arguments.clone();
        let value = &mut stepped.params[param.index()];
        *value = Scalar::from_i128(value.ty, value.to_i128() + step);
        let is_same =
            |regions: bounds::Regions| placed.order.iter().all(|&func| regions.get(func) == placed.regions.get(func));
        !bounds::infer(pipeline, &stepped).is_ok_and(is_same)
    };
    moves(1) || moves(-1)
}
