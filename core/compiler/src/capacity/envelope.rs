//! The *envelope*: for each Func, a region that holds what any run within the capacity needs of it.
//!
//! Intervals forget that `x < W`, so they take `W - 1 - x` as far below 0 as above, and in the padding it does go
//! there. Clamping such an index to the envelope changes no point that is needed, and keeps reads inside the inputs.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::IntervalAnalysis;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::{Interval, Region, region_of};
use tintype_ir::normalize::normalize;
use tintype_ir::rewrite::map_stage;
use tintype_ir::{Arguments, BinaryOp, ExprId, ExprKind, Exprs, FuncId, Pipeline, Scalar, Stage, VarId, evaluate};

use super::used::loops_of;

/// The envelope is sampled at the capacity, and at the first of these sizes at which the same Funcs are needed.
const SMALL_SIZES: [i64; 5] = [1, 2, 8, 64, 512];

/// By Func: all that is stored of it.
///
/// A Func that has a `require`, or calls one that does, has no region. Normalization may inline it at some of its calls,
/// which bounds inference then doesn't count.
#[derive(Clone)]
pub struct StoredRegions(Vec<Option<Region>>);

impl StoredRegions {
    pub fn of_run(pipeline: &Pipeline, arguments: &Arguments) -> Result<Self, Diagnostic> {
        let ((_, regions), requiring) = (normalize(pipeline, arguments)?, requiring_funcs(pipeline));
        let stored = |func| regions.get(func).filter(|_| !requiring.contains(&func)).map(|it| it.stored.clone());
        Ok(Self(pipeline.funcs.indices().map(stored).collect()))
    }

    /// The regions at the capacity, grown by those with one size small and with all of them small, as for a crop.
    pub fn envelope(pipeline: &Pipeline, sizes: &[Interval], capacity: &Arguments) -> Result<Self, Diagnostic> {
        let mut envelope = Self::of_run(pipeline, capacity)?;
        let varying: Vec<usize> = (0..sizes.len()).filter(|&size| sizes[size].extent() > 1).collect();
        for shrunk in varying.chunks(1).chain((varying.len() > 1).then_some(&varying[..])) {
            let sample = |small: i64| {
                let mut arguments = capacity.clone();
                shrunk.iter().for_each(|&it| arguments.sizes[it] = small.clamp(sizes[it].lo, sizes[it].hi) as i32);
                tintype_ir::arguments::check_static_exprs(pipeline, &arguments).ok()?;
                let sample = Self::of_run(pipeline, &arguments).ok()?;
                sample.0.iter().map(Option::is_some).eq(envelope.0.iter().map(Option::is_some)).then_some(sample)
            };
            let Some(Self(sample)) = SMALL_SIZES.into_iter().find_map(sample) else { continue };
            for (own, other) in envelope.0.iter_mut().zip(sample) {
                let pairs = own.iter_mut().flatten().zip(other.into_iter().flatten());
                pairs.for_each(|(own, other)| *own = own.union(other));
            }
        }
        for (func, input) in pipeline.inputs() {
            envelope.0[func.index()] = Some(region_of(&evaluate::extents(pipeline, capacity, &input.extents)?));
        }
        Ok(envelope)
    }

    pub fn get(&self, func: FuncId) -> Option<&Region> {
        self.0[func.index()].as_ref()
    }

    pub fn by_func(&self) -> &[Option<Region>] {
        &self.0
    }

    /// Calls of a Func with no region aren't clamped, so anything may be needed of it.
    pub fn contains(&self, inner: &Self) -> bool {
        let both = self.0.iter().zip(&inner.0).filter_map(|(own, inner)| own.as_ref().zip(inner.as_ref()));
        both.flat_map(|(own, inner)| own.iter().zip(inner)).all(|(own, &inner)| own.contains(inner))
    }

    /// Clamps each index that may leave its Func's region while the caller stays in its own.
    pub fn clamp_calls(&self, pipeline: &mut Pipeline, arguments: &Arguments) {
        let mut intervals = IntervalAnalysis::new(pipeline, arguments);
        let mut strays = Vec::new();
        for func in pipeline.realization_order() {
            for (index, stage) in pipeline.funcs[func].stages.iter().enumerate() {
                strays.push((func, index, self.stray_calls((pipeline, arguments), &mut intervals, func, stage)));
            }
        }
        for (func, index, strays) in strays.into_iter().filter(|(_, _, strays)| !strays.is_empty()) {
            let stage = &mut pipeline.funcs[func].stages[index];
            *stage = map_stage(&mut pipeline.exprs, stage, |exprs, old, new| {
                let (Some(limits), mut kind) = (strays.get(&old), exprs[new].kind.clone()) else { return new };
                if let ExprKind::Call { args, .. } = &mut kind {
                    limits.iter().for_each(|&limit| args[limit.dimension] = limit.apply(exprs, args[limit.dimension]));
                }
                exprs.push(kind, exprs[new].ty, exprs[new].span)
            });
        }
    }

    /// The calls of other Funcs in `stage` that need limits.
    fn stray_calls(
        &self,
        (pipeline, arguments): (&Pipeline, &Arguments),
        intervals: &mut IntervalAnalysis,
        func: FuncId,
        stage: &Stage,
    ) -> FxHashMap<ExprId, Vec<Limit>> {
        let (exprs, mut strays) = (&pipeline.exprs, FxHashMap::<_, Vec<_>>::default());
        let Some(own) = self.get(func) else { return strays };
        let mut vars: Vec<(VarId, Interval)> = pipeline.funcs[func].vars.iter().copied().zip(own.clone()).collect();
        for each in &loops_of(pipeline, stage) {
            let (start, count) = evaluate::loop_range(pipeline, arguments, each);
            vars.push((each.var, Interval::from_extent(start.into(), count.max(1))));
        }
        for node in exprs.reachable(stage.roots()) {
            let ExprKind::Call { func: callee, ref args, .. } = exprs[node].kind else { continue };
            let Some(region) = self.get(callee).filter(|_| callee != func) else { continue };
            for (dimension, (&arg, allowed)) in args.iter().zip(region).enumerate() {
                let reached = intervals.of(arg, &vars);
                let above = (reached.hi > allowed.hi).then_some(Limit { dimension, op: BinaryOp::Min, at: allowed.hi });
                let below = (reached.lo < allowed.lo).then_some(Limit { dimension, op: BinaryOp::Max, at: allowed.lo });
                above.into_iter().chain(below).for_each(|limit| strays.entry(node).or_default().push(limit));
            }
        }
        strays
    }
}

/// One side of a clamp on an argument of a call.
#[derive(Clone, Copy)]
struct Limit {
    dimension: usize,
    op: BinaryOp,
    at: i64,
}

impl Limit {
    fn apply(self, exprs: &mut Exprs, index: ExprId) -> ExprId {
        let span = exprs[index].span;
        let at = exprs.constant(Scalar::i32(self.at as i32), span);
        exprs.binary(self.op, index, at, span)
    }
}

fn requiring_funcs(pipeline: &Pipeline) -> FxHashSet<FuncId> {
    let (exprs, mut found) = (&pipeline.exprs, FxHashSet::default());
    for func in pipeline.realization_order() {
        let nodes = exprs.reachable(pipeline.funcs[func].stages.iter().flat_map(Stage::roots));
        let requires = nodes.into_iter().any(|node| match exprs[node].kind {
            ExprKind::Call { func, .. } => found.contains(&func),
            ref kind => matches!(kind, ExprKind::Report { .. }),
        });
        found.extend(requires.then_some(func));
    }
    found
}
