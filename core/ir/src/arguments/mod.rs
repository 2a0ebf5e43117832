//! Binds a caller's named arguments, and the shapes of its data, to a pipeline's sizes and params.

mod axes;
mod param;
mod sizes;

pub use axes::{numpy_transpose, transposition};
pub use param::ParamValue;

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::evaluate;
use crate::limits::MAX_STATIC_OPERATIONS;
use crate::suggest::{closest, did_you_mean, pluralize, quoted_list};
use crate::{Arguments, ExprId, ExprKind, FuncId, Pipeline, Scalar, Type};
use sizes::SizeBinder;

/// A run's arguments as a caller gives them. If a name occurs twice, the later value wins.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamedArguments {
    /// The type and the extents, innermost first, of each input that has data.
    pub shapes: Vec<(FuncId, Type, Vec<usize>)>,
    pub sizes: Vec<(String, i32)>,
    pub params: Vec<(String, ParamValue)>,
}

impl NamedArguments {
    fn shape_of(&self, id: FuncId) -> Option<&(FuncId, Type, Vec<usize>)> {
        self.shapes.iter().rfind(|(input, ..)| *input == id)
    }
}

/// The arguments that [`bind`] would give, before they are checked against the pipeline's extents.
pub fn unchecked(pipeline: &Pipeline, given: &NamedArguments) -> Result<Arguments, Diagnostic> {
    Ok(Arguments { params: bind_params(pipeline, given)?, sizes: bind_sizes(pipeline, given)?.values()? })
}

fn bind_sizes<'a>(pipeline: &'a Pipeline, given: &NamedArguments) -> Result<SizeBinder<'a>, Diagnostic> {
    let mut sizes = SizeBinder::new(pipeline);
    for (name, value) in &given.sizes {
        let id = pipeline.sizes.position(|size| size.name == *name);
        sizes.set(id.ok_or_else(|| unknown_name(pipeline, Kind::Size, name))?, *value)?;
    }
    for (id, input) in pipeline.inputs() {
        if let Some((_, ty, extents)) = given.shape_of(id) {
            check_type_and_rank(pipeline, id, *ty, extents)?;
            sizes.take_from(id, input, extents);
        }
    }
    for (id, input) in pipeline.inputs() {
        if let (None, Some(default)) = (given.shape_of(id), &input.default) {
            sizes.take_from(id, input, default.extents());
        }
    }
    Ok(sizes)
}

/// A size comes from `given.sizes` and the shapes, which must agree, or else from an input's default.
pub fn bind(pipeline: &Pipeline, given: &NamedArguments) -> Result<Arguments, Diagnostic> {
    let (params, sizes) = (bind_params(pipeline, given)?, bind_sizes(pipeline, given)?);
    let arguments = Arguments { sizes: sizes.values()?, params };
    check_static_exprs(pipeline, &arguments)?;
    for (id, input) in pipeline.inputs() {
        let declared = evaluate::extents(pipeline, &arguments, &input.extents)?;
        match (given.shape_of(id), &input.default) {
            (Some((_, _, extents)), _) => sizes.check(id, input, &declared, extents, "data")?,
            (None, Some(default)) => sizes.check(id, input, &declared, default.extents(), "default")?,
            (None, None) => {}
        }
        if let Some(output) = input.fed_by.map(|index| &pipeline.outputs[index]) {
            let (func, fed) = (&pipeline.funcs[id], evaluate::extents(pipeline, &arguments, &output.extents)?);
            if fed != declared {
                let message = format!("`{}` has the extents {fed:?}, so it can't feed `{}`", output.name, func.name);
                return Err(
                    Diagnostic::argument(output.span, message).label(func.span, format!("this has {declared:?}"))
                );
            }
        }
    }
    Ok(arguments)
}

/// Refuses arguments with which one of `roots` takes too long to evaluate.
pub fn check_cost(pipeline: &Pipeline, arguments: &Arguments, roots: Vec<ExprId>) -> Result<(), Diagnostic> {
    let (exprs, mut costs) = (&pipeline.exprs, FxHashMap::default());
    // Operands come first, so the cost of a loop's ends has been checked before they are evaluated here.
    for expr in exprs.reachable(roots) {
        let ExprKind::Reduce { reduction, .. } = exprs[expr].kind else { continue };
        let inside = exprs.reachable(exprs.operands(expr));
        let step: usize = inside.iter().map(|inner| costs.get(inner).copied().unwrap_or(1)).sum();
        let counts = exprs.reductions[reduction].loops.iter().map(|it| evaluate::loop_range(pipeline, arguments, it).1);
        let cost = counts.fold(step, |cost, count| cost.saturating_mul((count as usize).max(1)));
        MAX_STATIC_OPERATIONS.check(cost, exprs[expr].span)?;
        costs.insert(expr, cost);
    }
    Ok(())
}

/// Refuses arguments with which a [static expression](Pipeline::static_exprs) takes too long to evaluate, or doesn't
/// fit `i32`.
pub fn check_static_exprs(pipeline: &Pipeline, arguments: &Arguments) -> Result<(), Diagnostic> {
    check_cost(pipeline, arguments, pipeline.static_exprs())?;
    for expr in pipeline.static_exprs() {
        let value = evaluate::exact_constant(pipeline, arguments, expr);
        if i32::try_from(value).is_err() {
            let message = format!("this is {value}, and an extent or the end of a range must fit `i32`");
            return Err(
                Diagnostic::overflow(pipeline.exprs[expr].span, message).hint("use more dimensions, or smaller sizes")
            );
        }
    }
    Ok(())
}

fn check_type_and_rank(pipeline: &Pipeline, id: FuncId, ty: Type, extents: &[usize]) -> Result<(), Diagnostic> {
    let func = &pipeline.funcs[id];
    let (name, declared, rank) = (&func.name, func.types[0], func.vars.len());
    if ty != declared {
        return Err(Diagnostic::argument(
            func.span,
            format!("`{name}` is declared as {declared}, but its data is {ty}"),
        )
        .hint(format!("convert the data to {declared}, or declare the input as {ty}")));
    }
    if extents.len() != rank {
        let dimensions = pluralize(rank, "dimension");
        let message = format!("`{name}` has {dimensions}, but its data has {}: {extents:?}", extents.len());
        return Err(Diagnostic::argument(func.span, message));
    }
    if let Some(extent) = extents.iter().find(|&&extent| i32::try_from(extent).is_err()) {
        let message = format!("the data for `{name}` has an extent of {extent}, which doesn't fit in i32");
        return Err(Diagnostic::argument(func.span, message));
    }
    Ok(())
}

/// The value of every param: the given one, or else its default.
pub fn bind_params(pipeline: &Pipeline, given: &NamedArguments) -> Result<Vec<Scalar>, Diagnostic> {
    let mut values: Vec<Scalar> = pipeline.params.iter().map(|param| param.default).collect();
    for (name, value) in &given.params {
        let id = pipeline.params.position(|param| param.name == *name);
        let id = id.ok_or_else(|| unknown_name(pipeline, Kind::Param, name))?;
        values[id.index()] = pipeline.params[id].bind(*value)?;
    }
    Ok(values)
}

#[derive(Clone, Copy)]
enum Kind {
    Size,
    Param,
}

fn unknown_name(pipeline: &Pipeline, kind: Kind, name: &str) -> Diagnostic {
    let sizes: Vec<&str> = pipeline.sizes.iter().map(|size| size.name.as_str()).collect();
    let params: Vec<&str> = pipeline.params.iter().map(|param| param.name.as_str()).collect();
    let ((kind, known), (other_kind, others)) = match kind {
        Kind::Size => (("size", sizes), ("param", params)),
        Kind::Param => (("param", params), ("size", sizes)),
    };
    let hint = match closest(name, known.iter().copied()) {
        _ if others.contains(&name) => format!("`{name}` is a {other_kind}"),
        _ if pipeline.inputs().any(|(input, _)| pipeline.funcs[input].name == name) => format!("`{name}` is an input"),
        Some(nearest) => did_you_mean(nearest),
        None if known.is_empty() => format!("it has no {kind}s"),
        None => format!("its {kind}s are {}", quoted_list(known)),
    };
    Diagnostic::argument(None, format!("the pipeline has no {kind} called `{name}`")).hint(hint)
}
