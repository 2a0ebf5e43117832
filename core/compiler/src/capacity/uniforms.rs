//! The values that follow from the sizes, such as `W - 1` and `255.0 / (W * H)`, as params with ranges.
//!
//! The host computes each whole, so it is exactly what an exact kernel would have as a constant, and costs no thread
//! anything.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::{IntervalAnalysis, StaticParams};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::interval::Interval;
use tintype_ir::rewrite::{definition, new_var, rewrite_stage};
use tintype_ir::{
    Arguments, Driver, ExprId, ExprKind, ForLoop, Param, Pipeline, Scalar, Stage, ValueRange, VarId, evaluate,
};

use super::used::{used_loops, used_stages};

#[derive(Clone)]
pub struct Uniforms {
    /// One expression of each class that becomes a param, in the order of the params.
    exprs: Vec<ExprId>,
    classes: FxHashSet<ExprId>,
    /// Of the pipeline as it was written, since those inside a uniform leave no trace in the plan.
    pub static_params: StaticParams,
}

/// By the class of an expression: the read of the param that replaces it.
pub type Replacements = FxHashMap<ExprId, ExprId>;

impl Uniforms {
    /// The largest expressions that depend on a size that varies, and otherwise only on constants and static params.
    pub fn find(pipeline: &Pipeline, sizes: &[Interval]) -> Result<Self, Diagnostic> {
        let (exprs, static_params) = (&pipeline.exprs, StaticParams::of(pipeline));
        let loops = used_loops(pipeline);
        let mut roots: Vec<ExprId> = used_stages(pipeline).flat_map(Stage::roots).collect();
        roots.extend(loops.iter().flat_map(|each| [each.start, each.end]));

        let (mut on_host, mut varying, mut largest) = (FxHashSet::default(), FxHashSet::default(), Vec::new());
        for expr in exprs.reachable(roots.iter().copied()) {
            let operands = exprs.operands(expr);
            let is_on_host = match exprs[expr].kind {
                ExprKind::Param(param) => static_params.is_static(param),
                ExprKind::Var(_) | ExprKind::Call { .. } | ExprKind::Reduce { .. } | ExprKind::Report { .. } => false,
                ExprKind::Local(_) | ExprKind::Loop { .. } | ExprKind::Element { .. } | ExprKind::Store { .. } => false,
                _ => operands.iter().all(|operand| on_host.contains(operand)),
            };
            let varies = match exprs[expr].kind {
                ExprKind::Size(size) => sizes[size.index()].extent() > 1,
                _ => operands.iter().any(|operand| varying.contains(operand)),
            };
            on_host.extend(is_on_host.then_some(expr));
            varying.extend(varies.then_some(expr));
            largest.extend(operands.into_iter().filter(|_| !is_on_host));
        }
        let can_mask = |each: &&ForLoop| {
            !varying.contains(&each.start) && (on_host.contains(&each.end) || !varying.contains(&each.end))
        };
        if let Some(each) = loops.iter().find(|each| !can_mask(each)) {
            let message = "for a capacity, a range must have a fixed start, and plain arithmetic for its end";
            return Err(Diagnostic::unsupported(exprs[each.start].span, message));
        }
        largest.extend(roots);
        let mut classes = FxHashSet::default();
        largest.retain(|expr| on_host.contains(expr) && varying.contains(expr) && classes.insert(exprs[*expr].class));
        Ok(Self { exprs: largest, classes, static_params })
    }

    /// Whether `expr`, which is the end of a loop or an operand of what kernels compute, differs between runs.
    pub fn contains(&self, pipeline: &Pipeline, expr: ExprId) -> bool {
        self.classes.contains(&pipeline.exprs[expr].class)
    }

    /// `None` if one overflows, since its value then depends on where it is used.
    pub fn values(&self, pipeline: &Pipeline, arguments: &Arguments) -> Option<Vec<Scalar>> {
        self.exprs.iter().map(|&expr| evaluate::constant_without_overflow(pipeline, arguments, expr)).collect()
    }

    /// Adds the params to `pipeline`, and their values to `capacity`.
    pub fn declare(
        &self,
        pipeline: &mut Pipeline,
        capacity: &mut Arguments,
        sizes: &[Interval],
    ) -> Result<Replacements, Diagnostic> {
        let values = self.values(pipeline, capacity).filter(|all| all.iter().all(|it| it.to_f64().is_finite()));
        let values = values.ok_or_else(|| Diagnostic::overflow(None, "a value overflows at the capacity"))?;
        let mut replacements = Replacements::default();
        for ((&expr, default), range) in self.exprs.iter().zip(values).zip(self.ranges(pipeline, capacity, sizes)) {
            let node = pipeline.exprs[expr].clone();
            let name = match node.kind {
                ExprKind::Size(size) => pipeline.sizes[size].name.clone(),
                _ => "of_sizes".into(),
            };
            let param =
                pipeline.params.push(Param { name, span: node.span, default, range, driver: Some(Driver::Sizes) });
            capacity.params.push(default);
            replacements.insert(node.class, pipeline.exprs.push(ExprKind::Param(param), node.ty, node.span));
        }
        Ok(replacements)
    }

    /// Bounds the integers of up to 32 bits, by interval arithmetic with a variable in place of each size.
    fn ranges(&self, pipeline: &Pipeline, capacity: &Arguments, sizes: &[Interval]) -> Vec<Option<ValueRange>> {
        let (mut scratch, span) = (pipeline.clone(), Span::default());
        let vars: Vec<(VarId, ExprId)> =
            pipeline.sizes.iter().map(|it| new_var(&mut scratch, &it.name, span)).collect();
        let all = definition(vec![], self.exprs.clone(), span);
        let all = rewrite_stage(&mut scratch.exprs, &all, |exprs, expr| match exprs[expr].kind {
            ExprKind::Size(size) => Some(vars[size.index()].1),
            _ => None,
        });
        let bindings: Vec<(VarId, Interval)> = vars.iter().map(|var| var.0).zip(sizes.iter().copied()).collect();
        let mut intervals = IntervalAnalysis::new(&scratch, capacity);
        let range = |&expr: &ExprId| {
            let ty = scratch.exprs[expr].ty;
            let Interval { lo, hi } = (ty.is_integer() && !ty.is_64_bit()).then(|| intervals.of(expr, &bindings))?;
            Some(ValueRange { low: lo as f64, high: hi as f64, includes_high: true })
        };
        all.values.iter().map(range).collect()
    }
}
