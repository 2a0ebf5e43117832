//! Params and their declared ranges.

use serde::{Deserialize, Serialize};

use super::Driver;
use crate::diagnostic::Span;
use crate::{Scalar, Type};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub span: Span,
    pub default: Scalar,
    pub range: Option<ValueRange>,
    /// A driven param changes at each frame, so a plan must hold for all of its values.
    pub driver: Option<Driver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueRange {
    pub low: f64,
    pub high: f64,
    pub includes_high: bool,
}

impl ValueRange {
    /// The least and the greatest integer in it.
    pub fn integer_ends(self) -> (i128, i128) {
        let high = if self.includes_high { self.high.floor() } else { self.high.ceil() - 1.0 };
        (self.low.ceil() as i128, high as i128)
    }
}

impl Param {
    /// The least and the greatest value that a run may give it.
    pub fn extremes(&self) -> [Scalar; 2] {
        let ty = self.default.ty;
        let (lowest, highest) = (Scalar::lowest(ty), Scalar::highest(ty));
        let Some(range) = self.range else { return [lowest, highest] };
        if !ty.is_float() {
            let ends = <[i128; 2]>::from(range.integer_ends());
            return ends.map(|end| Scalar::from_i128(ty, end.clamp(lowest.to_i128(), highest.to_i128())));
        }
        let high = match ty {
            Type::F32 if !range.includes_high => (range.high as f32).next_down().into(),
            Type::F64 if !range.includes_high => range.high.next_down(),
            _ => range.high,
        };
        [range.low, high].map(|end| Scalar::from_f64(ty, end.clamp(lowest.to_f64(), highest.to_f64())))
    }
}
