//! A pipeline's interface and its graph, as the plain data from which the package makes its own types.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use tintype_runtime::compiler::ir::{self, BinaryOp, ExprId, ExprKind, Source};
use tintype_runtime::{Extent, Pipeline, Port, Scalar, Type};

use crate::arguments::{dtype_name, to_python};

/// Formulas are trees, and would grow exponentially with the depth of a shared expression.
const MAX_FORMULA_DEPTH: u32 = 12;

type Object<'py> = Bound<'py, PyAny>;
/// The name, the dtype, the shape, and whether it has a default.
pub type PortFields<'py> = (String, &'static str, Vec<Option<Object<'py>>>, bool);
/// The name, the dtype, the default, and the least and the greatest value if it has a range.
pub type ParamFields<'py> = (String, &'static str, Object<'py>, Option<(Object<'py>, Object<'py>)>);
/// The name, the first output, the names of any columns, and the output that counts the rows.
pub type GroupFields = (String, usize, Vec<String>, Option<usize>);
/// The name, the role, the type, and the places in the list of the Funcs that it reads.
pub type NodeFields = (String, &'static str, String, Vec<usize>);

pub fn ports<'py>(py: Python<'py>, ports: &[Port]) -> PyResult<Vec<PortFields<'py>>> {
    let extent = |extent: &Extent| match extent {
        Extent::Number(number) => number.into_bound_py_any(py).map(Some),
        Extent::Size(name) => name.into_bound_py_any(py).map(Some),
        Extent::Computed => Ok(None),
    };
    let fields = |port: &Port| {
        let shape = port.extents.iter().rev().map(extent).collect::<PyResult<_>>()?;
        Ok((port.name.clone(), dtype_name(port.ty), shape, port.has_default))
    };
    ports.iter().map(fields).collect()
}

pub fn params<'py>(py: Python<'py>, pipeline: &Pipeline) -> PyResult<Vec<ParamFields<'py>>> {
    let number = |value: Scalar| match value.ty {
        ty if ty.is_integer() => value.to_i128().into_bound_py_any(py),
        // The shortest decimal that names it: 0.1, and not 0.10000000149.
        Type::F32 => (value.to_f64() as f32).to_string().parse().unwrap_or(value.to_f64()).into_bound_py_any(py),
        _ => to_python(py, value.into()),
    };
    let fields = |param: &ir::Param| {
        let [least, greatest] = param.extremes().map(number);
        let range = Some((least?, greatest?)).filter(|_| param.range.is_some());
        Ok((param.name.clone(), dtype_name(param.default.ty), number(param.default)?, range))
    };
    pipeline.params().iter().map(fields).collect()
}

pub fn groups(pipeline: &ir::Pipeline) -> Vec<GroupFields> {
    let fields = |group: ir::OutputGroup| {
        let columns = group.columns.clone().filter(|&at| pipeline.outputs[at].role == ir::OutputRole::Column);
        (group.name, group.columns.start, columns.map(|at| pipeline.column_name(at).into()).collect(), group.rows)
    };
    pipeline.output_groups().into_iter().map(fields).collect()
}

/// Producers first.
pub fn graph(pipeline: &ir::Pipeline) -> Vec<NodeFields> {
    let order = pipeline.realization_order();
    let mut places = vec![0; pipeline.funcs.len()];
    order.iter().enumerate().for_each(|(place, func)| places[func.index()] = place);
    let fields = |&id: &ir::FuncId| {
        let func = &pipeline.funcs[id];
        let (role, name) = match (&func.source, pipeline.outputs.iter().find(|output| output.func == id)) {
            (Source::Input(_), _) => ("input", &func.name),
            (_, Some(output)) => ("output", &output.name),
            (Source::Table(_), None) => ("table", &func.name),
            (Source::Computed | Source::State { .. }, None) => ("func", &func.name),
        };
        let types = Vec::from_iter(func.types.iter().map(|ty| ty.name())).join(", ");
        let reads = pipeline.dependencies(id).iter().map(|other| places[other.index()]).collect();
        (func.label.as_ref().unwrap_or(name).clone(), role, types, reads)
    };
    order.iter().map(fields).collect()
}

/// An extent as a number, a size's name, or a tuple of an operation and its operands. `None` if it takes more.
pub fn formula<'py>(py: Python<'py>, pipeline: &ir::Pipeline, expr: ExprId) -> Option<Object<'py>> {
    let exprs = &pipeline.exprs;
    if exprs[expr].ty != Type::I32 || exprs[expr].depth > MAX_FORMULA_DEPTH {
        return None;
    }
    let is_positive = |expr: ExprId| matches!(exprs[expr].kind, ExprKind::Const(value) if value.to_i64() > 0);
    let made = match exprs[expr].kind {
        ExprKind::Const(value) => value.to_i64().into_bound_py_any(py),
        ExprKind::Size(size) => pipeline.sizes[size].name.as_str().into_bound_py_any(py),
        ExprKind::Binary(op, left, right) => {
            let name = match op {
                BinaryOp::Add => "+",
                BinaryOp::Sub => "-",
                BinaryOp::Mul => "*",
                BinaryOp::Min => "min",
                BinaryOp::Max => "max",
                BinaryOp::Div if is_positive(right) => "/",
                BinaryOp::Shr if is_positive(right) => ">>",
                _ => return None,
            };
            (name, formula(py, pipeline, left)?, formula(py, pipeline, right)?).into_bound_py_any(py)
        }
        _ => return None,
    };
    made.ok()
}
