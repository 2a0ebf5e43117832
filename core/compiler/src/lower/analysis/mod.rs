//! Analyses of the whole placed pipeline, made once and consulted by every kernel's walk.
//!
//! They read the Func IR and the schedule, and nothing that lowering decides.

mod baked_params;
mod compensation;
mod exactness;
mod log_sites;
mod stencils;
mod unrolling;

pub use compensation::{CompensatedSum, Compensation, Residual, carried_loops, compensates_private_bins};
pub use unrolling::Unrolling;

use std::cell::OnceCell;
use std::sync::Arc;

use index_vec::IndexVec;
use rustc_hash::FxHashSet;
use tintype_ir::interval::Interval;
use tintype_ir::{ExprId, ExprKind, Exprs, ForLoop, FuncId, ParamId, ReductionId, VarId};

use crate::schedule::dependence::{branches_on_data, is_data_free};
use crate::schedule::{PlacedSchedule, Placement};
use baked_params::{find_baked_params, privatized_indices};
use compensation::find_compensated_sums;
use exactness::find_exact_at_integers;
use log_sites::LogSites;
use stencils::find_dense_stencils;
use unrolling::body_of;

#[derive(Default)]
pub struct StageInfo {
    /// Its calls of other Funcs.
    pub calls: Vec<ExprId>,
    /// The ranges of its reductions' variables, and of its sequential loops' counters.
    pub reduction_ranges: Vec<(VarId, Interval)>,
    pub counters: Vec<ForLoop>,
    /// It may be evaluated at points that aren't needed, such as in a tile's tail: it has no `print`, no `require`, no
    /// condition, no data-dependent store address and no loop that data ends.
    pub is_speculatable: bool,
    /// It is speculatable but for such loops, so a call of it may be moved out of a loop that might not reach it.
    is_hoistable: bool,
    pub compensated_sums: Vec<CompensatedSum>,
}

pub struct Analysis<'a> {
    placed: &'a PlacedSchedule,
    stages: IndexVec<FuncId, Vec<StageInfo>>,
    /// It isn't at the root, and calls, directly or not, a Func that is realized inside a loop.
    reads_realization: IndexVec<FuncId, bool>,
    baked_params: FxHashSet<ParamId>,
    dense_stencils: FxHashSet<FuncId>,
    /// The classes of the float expressions whose integer results must be exact.
    exact_at_integers: FxHashSet<ExprId>,
    unrolling: Unrolling,
    /// Found on first use.
    loop_invariants: IndexVec<ReductionId, OnceCell<Vec<ExprId>>>,
    log_sites: LogSites,
    /// Shared, since many values are named after each.
    debug_names: IndexVec<FuncId, Arc<str>>,
}

impl<'a> Analysis<'a> {
    pub fn new(placed: &'a PlacedSchedule) -> Self {
        let pipeline = &placed.schedule.pipeline;
        let mut analysis = Analysis {
            placed,
            stages: pipeline.funcs.indices().map(|_| Vec::new()).collect(),
            reads_realization: index_vec::index_vec![false; pipeline.funcs.len()],
            baked_params: FxHashSet::default(),
            dense_stencils: FxHashSet::default(),
            exact_at_integers: find_exact_at_integers(pipeline),
            unrolling: Unrolling::new(&placed.schedule),
            loop_invariants: index_vec::index_vec![OnceCell::new(); pipeline.exprs.reductions.len()],
            log_sites: LogSites::new(&pipeline.exprs),
            debug_names: pipeline.funcs.iter().map(|func| func.debug_name().into()).collect(),
        };
        for &func in &placed.order {
            for stage in 0..pipeline.funcs[func].stages.len() {
                let info = analysis.analyse_stage(func, stage);
                analysis.stages[func].push(info);
            }
        }
        analysis.dense_stencils = find_dense_stencils(placed, &analysis.stages);
        let calls = analysis.stages.iter().flatten().flat_map(|info| &info.calls);
        let footprint_indices = calls.flat_map(|&call| match &pipeline.exprs[call].kind {
            ExprKind::Call { func, args, .. } if analysis.needs_footprint(*func) => args.clone(),
            _ => Vec::new(),
        });
        analysis.baked_params = find_baked_params(placed, footprint_indices.chain(privatized_indices(placed)));
        analysis
    }

    pub fn stage(&self, func: FuncId, stage: usize) -> &StageInfo {
        &self.stages[func][stage]
    }

    pub fn is_speculatable(&self, func: FuncId) -> bool {
        self.stages[func].iter().all(|stage| stage.is_speculatable)
    }

    /// Whether the Func is a stencil whose readers need runs of neighbouring points, and may be evaluated at any.
    pub fn is_dense_stencil(&self, func: FuncId) -> bool {
        self.dense_stencils.contains(&func) && self.is_speculatable(func)
    }

    pub fn are_speculatable(&self, roots: impl IntoIterator<Item = ExprId>) -> bool {
        self.exprs().reachable(roots).into_iter().all(|expr| self.is_speculatable_node(expr))
    }

    /// Whether a call of `func` depends on a Func that is realized inside a loop.
    pub fn reads_realization(&self, func: FuncId) -> bool {
        self.reads_realization[func]
    }

    /// Whether the param's value is compiled into the kernels.
    pub fn is_baked(&self, param: ParamId) -> bool {
        self.baked_params.contains(&param)
    }

    /// Whether a quotient, root or power must be exact when its true value is an integer.
    pub fn is_exact_at_integers(&self, expr: ExprId) -> bool {
        self.exact_at_integers.contains(&self.exprs()[expr].class)
    }

    /// How many of a reduction's innermost loops are unrolled.
    pub fn unrolled_loops(&self, reduction: ReductionId) -> usize {
        self.unrolling.loops(reduction)
    }

    /// The calls and inner reductions that can be hoisted out of `reduction`. `expr` is any expression of its result.
    pub fn loop_invariants(&self, reduction: ReductionId, expr: ExprId) -> &[ExprId] {
        let exprs = self.exprs();
        self.loop_invariants[reduction].get_or_init(|| {
            let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
            let mut pending: Vec<ExprId> = body_of(&exprs.reductions[reduction]).collect();
            while let Some(inner) = pending.pop() {
                if !seen.insert(inner) {
                    continue;
                }
                let is_costly = matches!(
                    exprs[inner].kind,
                    ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Loop { .. }
                );
                let is_invariant = exprs[inner].free_vars.iter().all(|var| exprs[expr].free_vars.contains(var));
                if is_costly
                    && is_invariant
                    && exprs.reachable([inner]).into_iter().all(|it| self.is_hoistable_node(it))
                {
                    found.push(inner);
                } else {
                    pending.extend(exprs.operands(inner));
                }
            }
            found
        })
    }

    /// The residuals that are stored beside a Func's values.
    pub fn stored_residuals(&self, func: FuncId) -> Vec<Residual> {
        let sums = self.stages[func].iter().flat_map(|stage| &stage.compensated_sums);
        let mut residuals: Vec<Residual> = (sums.filter(|sum| sum.method != Compensation::Running))
            .map(|sum| Residual { component: sum.component, is_fraction: sum.method == Compensation::Atomic })
            .collect();
        tintype_ir::sort::by_key(&mut residuals, |residual| (residual.component, residual.is_fraction));
        residuals.dedup();
        residuals
    }

    pub fn log_sites(&self) -> &LogSites {
        &self.log_sites
    }

    pub fn debug_name(&self, func: FuncId) -> &Arc<str> {
        &self.debug_names[func]
    }

    fn exprs(&self) -> &'a Exprs {
        &self.placed.schedule.pipeline.exprs
    }

    /// Whether the indices of a call of `func` decide the footprint of some realization.
    fn needs_footprint(&self, func: FuncId) -> bool {
        self.placed.placement(func).is_tiled() || self.reads_realization(func)
    }

    /// Looks at this node only, not at its operands.
    pub fn is_hoistable_node(&self, expr: ExprId) -> bool {
        match self.exprs()[expr].kind {
            ExprKind::Loop { .. } => true,
            ExprKind::Call { func, .. } if self.stages[func].iter().all(|stage| stage.is_hoistable) => true,
            _ => self.is_speculatable_node(expr),
        }
    }

    /// Likewise.
    fn is_speculatable_node(&self, expr: ExprId) -> bool {
        match self.exprs()[expr].kind {
            ExprKind::Report { .. } => false,
            ExprKind::Loop { id, .. } => !branches_on_data(self.exprs(), &self.exprs().loops[id]),
            ExprKind::Call { func, .. } => {
                !matches!(self.placed.placement(func), Placement::Inline | Placement::PerCall)
                    || self.is_speculatable(func)
            }
            _ => true,
        }
    }

    /// Needs the results for the stage's producers.
    fn analyse_stage(&mut self, func: FuncId, stage: usize) -> StageInfo {
        let (placed, exprs) = (self.placed, self.exprs());
        let definition = &placed.schedule.func(func).stages[stage];
        let mut info = StageInfo {
            is_speculatable: definition.condition.is_none() && is_data_free(exprs, definition.args.iter().copied()),
            compensated_sums: find_compensated_sums(placed, func, stage),
            ..StageInfo::default()
        };
        info.is_hoistable = info.is_speculatable;
        for expr in exprs.reachable(definition.roots()) {
            match exprs[expr].kind {
                ExprKind::Call { func: callee, .. } if callee == func => continue,
                ExprKind::Call { func: callee, .. } => {
                    info.calls.push(expr);
                    self.reads_realization[func] |=
                        self.needs_footprint(callee) && placed.placement(func) != Placement::Root;
                }
                ExprKind::Reduce { reduction, .. } => {
                    for each in &exprs.reductions[reduction].loops {
                        let (start, count) = placed.schedule.range(each);
                        info.reduction_ranges.push((each.var, Interval::from_extent(start.into(), count.max(1))));
                    }
                }
                ExprKind::Loop { id, .. } if !info.counters.contains(&exprs.loops[id].counter) => {
                    let counter = exprs.loops[id].counter;
                    info.reduction_ranges.push((counter.var, placed.regions.loop_bounds(counter.var).counter));
                    info.counters.push(counter);
                }
                ExprKind::Report { .. } => self.log_sites.mark_used(exprs, expr),
                _ => {}
            }
            info.is_speculatable &= self.is_speculatable_node(expr);
            info.is_hoistable &= self.is_hoistable_node(expr);
        }
        info
    }
}
