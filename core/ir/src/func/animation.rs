//! What moves a param from frame to frame: the clock, the count of frames or the pointer.

use super::{Param, Scalar, Type, ValueRange};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Driver {
    /// Seconds since frame 0.
    Clock,
    Frame,
    /// In the output's pixels.
    PointerX,
    PointerY,
    PointerDown,
}

/// What the drivers read in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameState {
    pub frame: u32,
    pub seconds: f64,
    /// In the output's pixels. Until there is one, its params keep their defaults.
    pub pointer: Option<[f32; 2]>,
    pub is_down: bool,
}

impl Driver {
    pub const ALL: [Driver; 5] = [Self::Clock, Self::Frame, Self::PointerX, Self::PointerY, Self::PointerDown];

    /// As it is written after `from`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clock => "clock",
            Self::Frame => "frame",
            Self::PointerX => "pointer.x",
            Self::PointerY => "pointer.y",
            Self::PointerDown => "pointer.down",
        }
    }

    /// The types of the params that it can drive, the usual one first.
    pub fn types(self) -> &'static [Type] {
        match self {
            Self::Clock => &[Type::F32],
            Self::Frame => &[Type::I32, Type::U32],
            Self::PointerX | Self::PointerY => &[Type::F32, Type::I32],
            Self::PointerDown => &[Type::Bool],
        }
    }
}

impl Param {
    /// The least and the greatest value that a run may give it.
    pub fn extremes(&self) -> [Scalar; 2] {
        let ty = self.default.ty;
        let (lowest, highest) = (Scalar::lowest(ty), Scalar::highest(ty));
        let Some(ValueRange { low, high, includes_high }) = self.range else { return [lowest, highest] };
        let ends = match (ty, includes_high) {
            (Type::F32, false) => [low, (high as f32).next_down().into()],
            (Type::F16 | Type::F32, _) => [low, high],
            (_, true) => [low.ceil(), high.floor()],
            (_, false) => [low.ceil(), high.ceil() - 1.0],
        };
        ends.map(|end| Scalar::from_f64(ty, end.clamp(lowest.to_f64(), highest.to_f64())))
    }

    /// What its driver makes it, if it has one. In a range, the clock and the frame go round and the pointer stops.
    pub fn value_at(&self, moment: &FrameState) -> Option<Scalar> {
        let (ty, [least, most]) = (self.default.ty, self.extremes().map(Scalar::to_f64));
        let going_round = |count: f64| {
            let period = most - least + f64::from(ty.is_integer());
            if self.range.is_some() && period > 0.0 { least + count % period } else { count }
        };
        let value = match self.driver? {
            Driver::Clock => going_round(moment.seconds),
            Driver::Frame => going_round(moment.frame.into()),
            Driver::PointerX => moment.pointer?[0].into(),
            Driver::PointerY => moment.pointer?[1].into(),
            Driver::PointerDown => return Some(Scalar::bool(moment.is_down)),
        };
        let value = if ty.is_integer() { value.floor() } else { value };
        Some(Scalar::from_f64(ty, value.max(least).min(most)))
    }
}
