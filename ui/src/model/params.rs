//! What a slider or a switch needs to know of a param.

use std::ops::RangeInclusive;

use tintype_runtime::{Param, ParamValue, Scalar, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct ParamControl {
    pub name: String,
    pub ty: Type,
    default: Scalar,
    /// The least and the greatest value that the param accepts.
    extremes: [Scalar; 2],
    /// The slider's range. The ends of a 64-bit integer's may be rounded.
    pub range: RangeInclusive<f64>,
    /// Whether that range was declared, and is not just the type's.
    pub is_bounded: bool,
}

impl ParamControl {
    pub fn new(param: &Param) -> Self {
        let (default, extremes) = (param.default, param.extremes());
        let [low, high] = extremes.map(as_written);
        // The largest `f16` below an open end prints as the end itself.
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
            (Type::Bool, _) => ParamValue::Bool(value.to_f64() >= 0.5),
            (ty, _) if ty.is_float() => {
                ParamValue::Number(value.to_f64().max(*self.range.start()).min(*self.range.end()))
            }
            (_, ParamValue::Integer(whole)) => ParamValue::integer(whole.max(low).min(high)),
            _ => ParamValue::integer((value.to_f64().round() as i128).max(low).min(high)),
        }
    }
}

/// The shortest decimal form: 1.2, and not the 1.2000000476837158 that the `f32` widens to.
fn as_written(value: Scalar) -> f64 {
    value.to_string().parse().unwrap_or(value.to_f64())
}
