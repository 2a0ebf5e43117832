//! Loops whose ends depend on the sizes. Each runs to its end at the capacity, and a mask cancels the extra steps.
//!
//! A mask takes the form that leaves the most schedules open: a filter on a reduction, and on an update nothing at all,
//! a `select` or a condition.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::rewrite::{call_components, map_stage};
use tintype_ir::{
    Arguments, BinaryOp, ExprId, ExprKind, Exprs, ForLoop, FuncId, Pipeline, Reduction, ReductionId, Stage, Type,
    VarId, evaluate,
};

use super::envelope::StoredRegions;
use super::uniforms::{Replacements, Uniforms};
use super::used::used_loops;

/// A loop of an update that writes along one dimension of its Func, and ends past all that is stored there. Its extra
/// steps write only padding, so it needs no mask.
#[derive(Clone)]
struct Overrun {
    func: FuncId,
    dimension: usize,
    each: ForLoop,
}

#[derive(Clone)]
pub struct Masks {
    /// Every loop whose end varies, with its trip count at the capacity.
    loops: Vec<(ForLoop, i64)>,
    overruns: Vec<Overrun>,
}

impl Overrun {
    fn is_harmless(&self, pipeline: &Pipeline, arguments: &Arguments, regions: &StoredRegions) -> bool {
        let (start, count) = evaluate::loop_range(pipeline, arguments, &self.each);
        regions.get(self.func).is_some_and(|stored| stored[self.dimension].hi < i64::from(start) + count)
    }
}

impl Masks {
    pub fn find(pipeline: &Pipeline, capacity: &Arguments, uniforms: &Uniforms, envelope: &StoredRegions) -> Self {
        let (exprs, mut loops) = (&pipeline.exprs, used_loops(pipeline));
        loops.retain(|each| uniforms.contains(pipeline, each.end));

        let mut overruns = Vec::new();
        for func in pipeline.realization_order() {
            for stage in &pipeline.funcs[func].stages {
                for &each in stage.loops.iter().filter(|each| uniforms.contains(pipeline, each.end)) {
                    let along = stage.args.iter().position(|&arg| exprs[arg].kind == ExprKind::Var(each.var));
                    overruns.extend(along.map(|dimension| Overrun { func, dimension, each }));
                }
            }
        }
        overruns.retain(|overrun| overrun.is_harmless(pipeline, capacity, envelope));
        let loops = loops.into_iter().map(|each| (each, evaluate::loop_range(pipeline, capacity, &each).1)).collect();
        Self { loops, overruns }
    }

    /// Whether a run with these regions takes no step that the capacity lacks, and none that it shouldn't.
    pub fn hold(&self, pipeline: &Pipeline, arguments: &Arguments, regions: &StoredRegions) -> bool {
        self.loops.iter().all(|(each, most)| evaluate::loop_range(pipeline, arguments, each).1 <= *most)
            && self.overruns.iter().all(|overrun| overrun.is_harmless(pipeline, arguments, regions))
    }

    /// Puts the masks, and the params of `replacements`, into every stage.
    pub fn apply(&self, pipeline: &mut Pipeline, replacements: &Replacements) {
        let unmasked: FxHashSet<VarId> = self.overruns.iter().map(|overrun| overrun.each.var).collect();
        for func in pipeline.realization_order() {
            for index in 0..pipeline.funcs[func].stages.len() {
                let may_select = may_select(pipeline, func, index);
                let stage = &pipeline.funcs[func].stages[index];
                let mut stage = with_masked_reductions(&mut pipeline.exprs, stage, replacements);
                let loops = stage.loops.iter().filter(|each| !unmasked.contains(&each.var));
                match mask(&mut pipeline.exprs, loops, replacements) {
                    None => {}
                    Some(condition) if may_select => {
                        let old = call_components(pipeline, func, &stage.args, stage.span);
                        for (value, otherwise) in stage.values.iter_mut().zip(old) {
                            let choice = ExprKind::Select { condition, then: *value, otherwise };
                            *value = pipeline.exprs.push(choice, Type::F32, stage.span);
                        }
                    }
                    Some(mask) => stage.condition = Some(both(&mut pipeline.exprs, mask, stage.condition)),
                }
                pipeline.funcs[func].stages[index] = stage;
            }
        }
    }
}

/// Whether an extra step may write back the old value, which keeps a recurrence such as a recursive filter free of
/// branches. A total may not, since it would no longer be exact.
fn may_select(pipeline: &Pipeline, func: FuncId, index: usize) -> bool {
    let (exprs, types, stage) = (&pipeline.exprs, &pipeline.funcs[func].types, &pipeline.funcs[func].stages[index]);
    let is_swept = |each: &ForLoop| stage.args.iter().any(|&arg| exprs[arg].kind == ExprKind::Var(each.var));
    stage.condition.is_none()
        && stage.loops.iter().all(is_swept)
        && (0..types.len()).all(|it| types[it] == Type::F32 && pipeline.addends(func, index, it).is_none())
}

fn with_masked_reductions(exprs: &mut Exprs, stage: &Stage, replacements: &Replacements) -> Stage {
    let mut masked: FxHashMap<ReductionId, ReductionId> = FxHashMap::default();
    map_stage(exprs, stage, |exprs, old, new| {
        if let Some(&param) = replacements.get(&exprs[old].class) {
            return param;
        }
        let ExprKind::Reduce { reduction, component } = exprs[new].kind else { return new };
        let reduction = *masked.entry(reduction).or_insert_with(|| {
            let old = exprs.reductions[reduction].clone();
            let Some(mask) = mask(exprs, old.loops.iter(), replacements) else { return reduction };
            let filter = Some(both(exprs, mask, old.filter));
            exprs.reductions.push(Reduction { filter, ..old })
        });
        exprs.push(ExprKind::Reduce { reduction, component }, exprs[new].ty, exprs[new].span)
    })
}

/// The condition that a step comes before the true end of each loop, if any of those varies.
fn mask<'a>(
    exprs: &mut Exprs,
    loops: impl Iterator<Item = &'a ForLoop>,
    replacements: &Replacements,
) -> Option<ExprId> {
    loops.fold(None, |others, each| {
        let Some(&end) = replacements.get(&exprs[each.end].class) else { return others };
        let span = exprs[each.end].span;
        let step = exprs.var(each.var, span);
        let is_inside = exprs.binary(BinaryOp::Lt, step, end, span);
        Some(both(exprs, is_inside, others))
    })
}

fn both(exprs: &mut Exprs, condition: ExprId, other: Option<ExprId>) -> ExprId {
    other.map_or(condition, |other| exprs.binary(BinaryOp::And, condition, other, exprs[condition].span))
}
