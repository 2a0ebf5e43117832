//! One plan for all sizes up to a bound, its *capacity*.
//!
//! The pipeline is rewritten, and then compiled as any other, at the capacity. So extents, strides and trip counts stay
//! numbers, and a run's arrays lie in the corners of larger ones. Inside a run's own regions every Func has its true
//! values. Outside them, in the *padding*, it may hold anything, and nothing that is needed reads it.
//!
//! | Module | Job |
//! | --- | --- |
//! | `used` | Lists the stages and loops that the outputs depend on |
//! | `uniforms` | Makes a param of each value that follows from the sizes, for the host to compute |
//! | `masks` | Keeps the steps of a loop that lie past its true end from having any effect |
//! | `envelope` | Clamps the indices that the padding would take outside the regions at the capacity |
//! | `grids` | Finds the workgroups that lie wholly in the padding, and needn't be dispatched |
//!
//! The rewrite takes regions and loops to grow with the sizes. [`CapacityPlan::fit`] checks that for each run.

mod envelope;
mod grids;
mod masks;
mod uniforms;
mod used;

use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Interval;
use tintype_ir::{Arguments, ExprKind, Pipeline, ReportKind, Scalar, Stage};
use tintype_plan::RunShape;

use crate::compile::{self, Compiled, Options};
use crate::signature::signature;
use envelope::StoredRegions;
use masks::Masks;
use uniforms::Uniforms;
use used::used_stages;

/// A plan for a capacity, and what it takes to fit runs into it.
#[derive(Clone)]
pub struct CapacityPlan {
    /// Its params are the pipeline's, and then those that follow from the sizes.
    pub compiled: Compiled,
    /// As it was written.
    pipeline: Pipeline,
    /// The greatest sizes, and the params that it was compiled with.
    capacity: Arguments,
    sizes: Vec<Interval>,
    uniforms: Uniforms,
    masks: Masks,
    envelope: StoredRegions,
}

/// One run of a [`CapacityPlan`].
///
/// A `require` is also checked in the padding. So a run that fails must be repeated with exact kernels.
#[derive(Clone, Debug)]
pub struct Fit {
    /// For all the params of the plan.
    pub params: Vec<Scalar>,
    pub shape: RunShape,
}

/// Compiles for every run whose sizes are in the ranges `sizes`, and whose static params are as in `params`.
///
/// Any error but an internal one means only that such runs need exact kernels.
pub fn compile(
    pipeline: &Pipeline,
    sizes: &[Interval],
    params: &[Scalar],
    options: &Options,
) -> Result<CapacityPlan, Diagnostic> {
    let capacity = Arguments { sizes: sizes.iter().map(|size| size.hi as i32).collect(), params: params.to_vec() };
    tintype_ir::arguments::check_static_exprs(pipeline, &capacity)?;
    refuse_prints(pipeline)?;
    if let Some(iteration) = pipeline.iterations.first() {
        return Err(Diagnostic::unsupported(iteration.span, "kernels for a capacity can't iterate"));
    }
    let envelope = StoredRegions::envelope(pipeline, sizes, &capacity)?;
    let uniforms = Uniforms::find(pipeline, sizes)?;
    let masks = Masks::find(pipeline, &capacity, &uniforms, &envelope);

    let (mut rewritten, mut arguments) = (pipeline.clone(), capacity.clone());
    let replacements = uniforms.declare(&mut rewritten, &mut arguments, sizes)?;
    masks.apply(&mut rewritten, &replacements);
    envelope.clamp_calls(&mut rewritten, &arguments);
    let compiled = compile::compile(&rewritten, &arguments, options)?;
    if compiled.plan.memory_bytes() > options.target.limits.memory_bytes {
        return Err(Diagnostic::limit(None, "the capacity is over the memory budget"));
    }
    Ok(CapacityPlan {
        compiled,
        pipeline: pipeline.clone(),
        capacity,
        sizes: sizes.to_vec(),
        uniforms,
        masks,
        envelope,
    })
}

/// Points in the padding would print too.
fn refuse_prints(pipeline: &Pipeline) -> Result<(), Diagnostic> {
    let exprs = &pipeline.exprs;
    let mut used = exprs.reachable(used_stages(pipeline).flat_map(Stage::roots)).into_iter().map(|expr| &exprs[expr]);
    match used.find(|expr| matches!(expr.kind, ExprKind::Report { kind: ReportKind::Print, .. })) {
        Some(print) => Err(Diagnostic::unsupported(print.span, "kernels for a capacity can't print")),
        None => Ok(()),
    }
}

impl CapacityPlan {
    /// The range of each size.
    pub fn sizes(&self) -> &[Interval] {
        &self.sizes
    }

    /// `None` if the run needs another plan, or has an error that compiling for it would report.
    pub fn fit(&self, arguments: &Arguments) -> Option<Fit> {
        let Self { compiled, pipeline, uniforms, .. } = self;
        let is_in_range = |(&size, range): (&i32, &Interval)| range.contains(Interval::point(size.into()));
        let at_capacity = Arguments { sizes: self.capacity.sizes.clone(), params: arguments.params.clone() };
        if !arguments.sizes.iter().zip(&self.sizes).all(is_in_range)
            || !uniforms.static_params.share_a_plan(&at_capacity, &self.capacity)
        {
            return None;
        }
        let regions = StoredRegions::of_run(pipeline, arguments).ok()?;
        let params = [arguments.params.clone(), uniforms.values(pipeline, arguments)?].concat();
        compiled.plan.signature.check_params(&params).ok()?;
        let signature = signature(pipeline, arguments, &uniforms.static_params, compiled.plan.target()).ok()?;
        let ports = signature.port_layouts().cloned().collect();
        let run = Arguments { sizes: arguments.sizes.clone(), params };
        let shape = RunShape { ports, grids: grids::needed(compiled, &run, &regions) };
        let fits = self.envelope.contains(&regions)
            && self.masks.hold(pipeline, arguments, &regions)
            && shape.is_within(&compiled.plan);
        fits.then_some(Fit { params: run.params, shape })
    }
}
