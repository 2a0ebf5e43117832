//! A plan's signature, from the pipeline's declarations and one run's arguments.

use tintype_ir::bounds::StaticParams;
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{Arguments, ExprId, Pipeline, Type, evaluate};
use tintype_plan::{InputSpec, OutputSpec, ParamSpec, Signature, Target};

pub fn signature(
    pipeline: &Pipeline,
    arguments: &Arguments,
    static_params: &StaticParams,
    target: &Target,
) -> Result<Signature, Diagnostic> {
    let extents = |exprs: &[ExprId]| evaluate::extents(pipeline, arguments, exprs);
    let layout = |ty: Type, extents: &[usize]| target.layout(ty, extents.iter().map(|&extent| extent as u64).collect());
    let mut signature = Signature::default();
    for (size, &value) in pipeline.sizes.iter().zip(&arguments.sizes) {
        signature.sizes.push((size.name.clone(), value));
    }
    for (id, input) in pipeline.inputs() {
        let (func, extents) = (&pipeline.funcs[id], extents(&input.extents)?);
        signature.inputs.push(InputSpec {
            name: func.name.clone(),
            layout: layout(func.types[0], &extents),
            default: input.default.as_ref().filter(|default| default.extents() == extents).cloned(),
            fed_by: input.fed_by,
        });
    }
    for output in pipeline.declared_outputs() {
        let layout = layout(output.ty, &extents(&output.extents)?);
        signature.outputs.push(OutputSpec { name: output.name.clone(), layout });
    }
    for ((id, param), &value) in pipeline.params.iter_enumerated().zip(&arguments.params) {
        signature.params.push(ParamSpec { declared: param.clone(), value, is_fixed: static_params.is_static(id) });
    }
    Ok(signature)
}
