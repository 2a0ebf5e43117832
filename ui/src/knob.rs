//! A param as its control sees it.

use std::ops::RangeInclusive;

use tintype_compiler::ir::Param;
use tintype_runtime::{ParamValue, Scalar, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct Knob {
    pub name: String,
    pub ty: Type,
    pub default: f64,
    /// The values that the param accepts, if it declares a range.
    pub range: Option<RangeInclusive<f64>>,
}

impl Knob {
    pub fn new(param: &Param) -> Self {
        let ty = param.default.ty;
        let range = param.range.map(|range| match (range.includes_high, ty.is_float()) {
            (true, _) => range.low..=range.high,
            // One step of the slider short, which rounding to the param's type can't undo.
            (false, true) => range.low..=range.high - (range.high - range.low) / 1000.0,
            (false, false) => range.low..=range.high.ceil() - 1.0,
        });
        Self { name: param.name.clone(), ty, default: as_written(param.default), range }
    }

    /// The nearest value to `value` that the param's type can take.
    pub fn nearest(&self, value: f64) -> f64 {
        let value = if self.ty.is_float() { value } else { value.round() };
        value.clamp(Scalar::lowest(self.ty).to_f64(), Scalar::highest(self.ty).to_f64())
    }

    pub fn argument(&self, value: f64) -> ParamValue {
        if self.ty == Type::Bool { ParamValue::Bool(value != 0.0) } else { ParamValue::Number(value) }
    }
}

/// 1.2 rather than 1.2000000476837158, which is what that `f32` widens to.
fn as_written(value: Scalar) -> f64 {
    value.to_string().parse().unwrap_or(value.to_f64())
}
