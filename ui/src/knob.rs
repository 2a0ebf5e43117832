//! A param as its control sees it.

use std::ops::RangeInclusive;

use tintype_ir::Param;
use tintype_runtime::{ParamValue, Scalar, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Knob {
    pub name: String,
    pub ty: Type,
    default: Scalar,
    /// The least and the greatest value that the param accepts.
    extremes: [Scalar; 2],
    /// The same for a slider. Those of a 64-bit integer may be rounded.
    pub range: RangeInclusive<f64>,
    /// Whether that range was declared, and is not just the type's.
    pub is_bounded: bool,
}

impl Knob {
    pub fn new(param: &Param) -> Self {
        let (default, extremes) = (param.default, param.extremes());
        let [low, high] = extremes.map(as_written);
        // The nearest `f16` to an open end is the end itself.
        let is_open = param.range.is_some_and(|range| !range.includes_high) && default.ty == Type::F16;
        let high = if is_open { high - (high - low) / 1000.0 } else { high };
        let (name, is_bounded) = (param.name.clone(), param.range.is_some());
        Self { name, ty: default.ty, default, extremes, range: low..=high, is_bounded }
    }

    pub fn default(&self) -> ParamValue {
        if self.ty.is_float() { ParamValue::Number(as_written(self.default)) } else { self.default.into() }
    }

    /// The nearest value to `value` that the param accepts.
    pub fn nearest(&self, value: ParamValue) -> ParamValue {
        let [low, high] = self.extremes.map(Scalar::to_i128);
        match (self.ty, value) {
            (Type::Bool, _) => ParamValue::Bool(to_f64(value) >= 0.5),
            (ty, _) if ty.is_float() => {
                ParamValue::Number(to_f64(value).max(*self.range.start()).min(*self.range.end()))
            }
            (_, ParamValue::Integer(whole)) => ParamValue::integer(whole.max(low).min(high)),
            _ => ParamValue::integer((to_f64(value).round() as i128).max(low).min(high)),
        }
    }
}

/// Rounded, if it is an integer beyond 2^53.
pub fn to_f64(value: ParamValue) -> f64 {
    match value {
        ParamValue::Bool(on) => on.into(),
        ParamValue::Number(number) => number,
        ParamValue::Integer(whole) => whole as f64,
    }
}

/// 1.2 rather than 1.2000000476837158, which is what that `f32` widens to.
fn as_written(value: Scalar) -> f64 {
    value.to_string().parse().unwrap_or(value.to_f64())
}
