//! Python's numbers and dtypes as a call's params, sizes and types.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt};
use tintype_runtime::{Call, Diagnostic, Param, ParamValue, Pipeline, Scalar, Type};

/// NumPy's name for a type, and a shape, which is the extents reversed.
pub type Shape = (String, Vec<usize>);

/// The values of the params and then of the sizes, with `None` for those that weren't given.
pub type Scalars<'py> = [Option<Bound<'py, PyAny>>];

pub fn dtype_name(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "bool",
        Type::U8 => "uint8",
        Type::I8 => "int8",
        Type::U16 => "uint16",
        Type::I16 => "int16",
        Type::U32 => "uint32",
        Type::I32 => "int32",
        Type::U64 => "uint64",
        Type::I64 => "int64",
        Type::F16 => "float16",
        Type::F32 => "float32",
        Type::F64 => "float64",
    }
}

pub fn type_named(dtype: &str) -> Result<Type, Diagnostic> {
    let found = Type::ALL.into_iter().find(|&ty| dtype_name(ty) == dtype);
    found.ok_or_else(|| Diagnostic::argument(None, format!("pipelines have no type for {dtype}")))
}

/// The type and the extents.
pub fn from_shape((dtype, shape): &Shape) -> Result<(Type, Vec<usize>), Diagnostic> {
    Ok((type_named(dtype)?, shape.iter().rev().copied().collect()))
}

/// A number, or any library's array of one number.
pub fn param_value(value: &Bound<'_, PyAny>) -> Option<ParamValue> {
    number(value).or_else(|| number(&value.call_method0("item").ok()?)).or_else(|| {
        let is_array = value.hasattr("shape").ok()?;
        value.extract().ok().filter(|_| !is_array).map(ParamValue::Number)
    })
}

fn number(value: &Bound<'_, PyAny>) -> Option<ParamValue> {
    if let Ok(float) = value.cast::<PyFloat>() {
        return Some(ParamValue::Number(float.value()));
    }
    if let Ok(truth) = value.cast::<PyBool>() {
        return Some(ParamValue::Bool(truth.is_true()));
    }
    let integer = value.cast::<PyInt>().ok()?;
    Some(
        integer
            .extract()
            .map_or_else(|_| ParamValue::Number(integer.extract().unwrap_or(f64::MAX)), ParamValue::integer),
    )
}

pub fn to_python(py: Python<'_>, value: ParamValue) -> PyResult<Bound<'_, PyAny>> {
    match value {
        ParamValue::Bool(value) => value.into_bound_py_any(py),
        ParamValue::Number(value) => value.into_bound_py_any(py),
        ParamValue::Integer(value) => value.into_bound_py_any(py),
    }
}

/// The value of a param, in its type and range.
pub fn bind_param(param: &Param, value: Option<&Bound<'_, PyAny>>) -> Result<Scalar, Diagnostic> {
    let Some(value) = value else { return Ok(param.default) };
    param.bind(param_value(value).ok_or_else(|| {
        let given = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
        let error = Diagnostic::argument(
            param.span,
            format!("the param `{}` takes one {}, but was given a `{given}`", param.name, param.default.ty),
        );
        match value.len() {
            Ok(count) if given != "str" => error
                .hint(format!("for several numbers, declare `input {}: {}[{count}]`", param.name, param.default.ty)),
            _ => error,
        }
    })?)
}

/// A call with these params and sizes, and no data.
pub fn call<'a>(
    pipeline: &Pipeline,
    capacity: &[(String, i32)],
    scalars: &Scalars<'_>,
) -> Result<Call<'a>, Diagnostic> {
    let mut call = capacity.iter().fold(Call::new(), |call, (name, greatest)| call.capacity(name, *greatest));
    for (param, value) in pipeline.params().iter().zip(scalars).filter(|(_, value)| value.is_some()) {
        call = call.param(&param.name, bind_param(param, value.as_ref())?.into());
    }
    for (size, value) in pipeline.sizes().iter().zip(scalars.iter().skip(pipeline.params().len())) {
        let Some(value) = value else { continue };
        let refuse = |_| Diagnostic::argument(size.span, format!("the size `{}` takes an i32, not {value}", size.name));
        call = call.size(&size.name, value.extract().map_err(refuse)?);
    }
    Ok(call)
}
