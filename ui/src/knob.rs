//! A param as its control sees it.

use std::ops::RangeInclusive;

use tintype_compiler::ir::Param;
use tintype_runtime::{ParamValue, Scalar, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Knob {
    pub name: String,
    pub ty: Type,
    pub default: f64,
    /// The values that the param accepts.
    pub range: RangeInclusive<f64>,
    /// Whether that range was declared, and is not just the type's.
    pub is_bounded: bool,
}

impl Knob {
    pub fn new(param: &Param) -> Self {
        let [low, high] = param.extremes().map(as_written);
        // The nearest `f16` to an open end is the end itself.
        let is_open = param.range.is_some_and(|range| !range.includes_high) && param.default.ty == Type::F16;
        let high = if is_open { high - (high - low) / 1000.0 } else { high };
        let (name, default) = (param.name.clone(), as_written(param.default));
        Self { name, ty: param.default.ty, default, range: low..=high, is_bounded: param.range.is_some() }
    }

    /// The nearest value to `value` that the param accepts.
    pub fn nearest(&self, value: f64) -> ParamValue {
        let value = if self.ty.is_float() { value } else { value.round() };
        let value = value.max(*self.range.start()).min(*self.range.end());
        if self.ty == Type::Bool { ParamValue::Bool(value != 0.0) } else { ParamValue::Number(value) }
    }
}

/// 1.2 rather than 1.2000000476837158, which is what that `f32` widens to.
fn as_written(value: Scalar) -> f64 {
    value.to_string().parse().unwrap_or(value.to_f64())
}
