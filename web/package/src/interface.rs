//! A pipeline's declarations, as `api.d.ts` describes them.

use serde_json::{Value, json};
use tintype_runtime::{Extent, Pipeline, Port, Scalar, Type};

use crate::messages::File;

pub fn describe(pipeline: &Pipeline, file: &File) -> String {
    let params = pipeline.params().iter().map(|param| {
        let range = param.range.map(|_| param.extremes().map(scalar));
        json!({ "name": param.name, "type": param.default.ty.name(), "default": scalar(param.default), "range": range })
    });
    let interface = json!({
        "inputs": pipeline.inputs().iter().map(port).collect::<Value>(),
        "outputs": pipeline.outputs().iter().map(port).collect::<Value>(),
        "params": params.collect::<Value>(),
        "warnings": file.locate(pipeline.warnings()),
    });
    interface.to_string()
}

fn scalar(value: Scalar) -> Value {
    match value.ty {
        Type::Bool => json!(value.bits != 0),
        Type::I64 | Type::U64 => json!({ "bigint": value.to_string() }),
        _ => json!(value.to_f64()),
    }
}

fn port(port: &Port) -> Value {
    let extents = port.extents.iter().map(|extent| match extent {
        Extent::Number(number) => json!(number),
        Extent::Size(name) => json!(name),
        Extent::Computed => Value::Null,
    });
    json!({ "name": port.name, "type": port.ty.name(), "extents": extents.collect::<Value>() })
}
