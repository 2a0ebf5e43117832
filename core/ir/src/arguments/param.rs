//! Converts a caller's value to a param's type, and checks it against the param's range.

use crate::diagnostic::Diagnostic;
use crate::{Param, Scalar, Type, ValueRange};

/// A value for a param, before it has the param's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParamValue {
    Bool(bool),
    Number(f64),
    /// For an `i64` or a `u64` that an `f64` would round. [`ParamValue::integer`] makes one only then.
    Integer(i128),
}

impl ParamValue {
    pub fn integer(value: i128) -> Self {
        if value.unsigned_abs() <= 1 << 53 { Self::Number(value as f64) } else { Self::Integer(value) }
    }

    /// Rounded, if it is an integer beyond 2^53. A boolean is 0 or 1.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Number(value) => value,
            Self::Integer(value) => value as f64,
        }
    }
}

impl From<Scalar> for ParamValue {
    fn from(value: Scalar) -> Self {
        match value.ty {
            Type::Bool => Self::Bool(value.bits != 0),
            ty if ty.is_float() => Self::Number(value.to_f64()),
            _ => Self::integer(value.to_i128()),
        }
    }
}

impl Param {
    /// `value` in the param's type, if it fits both that and the declared range.
    pub fn bind(&self, value: ParamValue) -> Result<Scalar, Diagnostic> {
        convert(self, value)
            .map_err(|problem| Diagnostic::argument(self.span, format!("the param `{}` {problem}", self.name)))
    }
}

/// An error completes the sentence "the param `name` ...".
fn convert(param: &Param, value: ParamValue) -> Result<Scalar, String> {
    let ty = param.default.ty;
    let (number, integer) = match value {
        ParamValue::Bool(value) if ty == Type::Bool => return Ok(Scalar::bool(value)),
        ParamValue::Bool(value) => return Err(format!("takes a number of type {ty}, not `{value}`")),
        ParamValue::Number(number) => (number, number as i128),
        ParamValue::Integer(integer) => (integer as f64, integer),
    };
    if ty == Type::Bool {
        return Err(format!("takes `true` or `false`, not {number}"));
    }
    let scalar = if ty.is_float() { Scalar::from_f64(ty, number) } else { Scalar::from_i128(ty, integer) };
    if !number.is_finite() {
        return Err(format!("takes a finite number, not {number}"));
    }
    if ty.is_integer() && number.fract() != 0.0 {
        return Err(format!("is of type {ty}, so it takes a whole number, not {number}"));
    }
    if let Some(range) = param.range.filter(|&range| !is_within(range, ty, number)) {
        let [low, high] = [range.low, range.high].map(|end| show(ty, end));
        let (dots, note) = if range.includes_high { ("..=", "") } else { ("..", ", which leaves its end out") };
        return Err(format!("is {}, outside its range {low}{dots}{high}{note}", show(ty, number)));
    }
    if !scalar.to_f64().is_finite() || (ty.is_integer() && scalar.to_i128() != integer) {
        let (lowest, highest) = (Scalar::lowest(ty), Scalar::highest(ty));
        return Err(format!("is {}, which doesn't fit in {ty} ({lowest}..={highest})", show(ty, number)));
    }
    Ok(scalar)
}

/// Floats are compared after rounding to the param's type, so that `0.1` is always in `0.1..=1.0`.
fn is_within(range: ValueRange, ty: Type, number: f64) -> bool {
    let rounded = |number: f64| if ty.is_float() { Scalar::from_f64(ty, number).to_f64() } else { number };
    let (low, value, high) = (rounded(range.low), rounded(number), rounded(range.high));
    low <= value && (value < high || (range.includes_high && value == high))
}

fn show(ty: Type, number: f64) -> String {
    match number as f32 {
        single if ty.computes_in_f32() && single.is_finite() => format!("{single:?}"),
        _ if number.abs() < 1e15 => number.to_string(),
        _ => format!("{number:e}"),
    }
}
