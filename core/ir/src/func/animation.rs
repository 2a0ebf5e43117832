//! Params that an animation sets at each frame, from the clock, the frame number or the user's controls.

use serde::{Deserialize, Serialize};

use super::{Key, KeySet, Param};
use crate::{Scalar, Type};

/// The source of a driven param, as in `param t: f32 = 0 from clock`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Driver {
    /// Seconds since frame 0.
    Clock,
    Frame,
    /// In the output's pixels.
    PointerX,
    PointerY,
    PointerDown,
    /// The sizes of each run. Only the compiler declares such params, in a plan for a capacity.
    Sizes,
    /// Notches since frame 0, added to the default.
    Wheel,
    /// Whether a camera or a video feeds an input.
    Video,
    /// Whether it is held.
    Key(Key),
}

/// The clock and the controls at one frame of an animation. It may gain fields, so end a literal with a default.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FrameState {
    pub frame: u32,
    pub seconds: f64,
    /// In the output's pixels. While it is `None`, params that follow the pointer keep their defaults.
    pub pointer: Option<[f32; 2]>,
    pub is_down: bool,
    /// The keys that are held.
    pub keys: KeySet,
    /// Notches since frame 0. Scrolling up counts as positive.
    pub wheel: f32,
    /// Whether a camera or a video feeds an input.
    pub has_video: bool,
}

impl Driver {
    /// Those that can be written, but for the keys.
    pub const ALL: [Driver; 7] =
        [Self::Clock, Self::Frame, Self::PointerX, Self::PointerY, Self::PointerDown, Self::Wheel, Self::Video];

    /// Those that can be written, with the keys last.
    pub fn with_keys() -> impl Iterator<Item = Self> {
        Self::ALL.into_iter().chain(Key::all().map(Self::Key))
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::with_keys().find(|driver| driver.name() == name)
    }

    /// As it is written after `from`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Clock => "clock",
            Self::Frame => "frame",
            Self::PointerX => "pointer.x",
            Self::PointerY => "pointer.y",
            Self::PointerDown => "pointer.down",
            Self::Sizes => "sizes",
            Self::Wheel => "wheel",
            Self::Video => "video",
            Self::Key(key) => key.name(),
        }
    }

    /// The types of the params that it can drive, the usual one first.
    pub fn types(self) -> &'static [Type] {
        match self {
            Self::Clock => &[Type::F32],
            Self::Frame => &[Type::I32, Type::U32],
            Self::PointerX | Self::PointerY | Self::Wheel => &[Type::F32, Type::I32],
            Self::PointerDown | Self::Video | Self::Key(_) => &[Type::Bool],
            Self::Sizes => &Type::ALL,
        }
    }
}

impl Param {
    /// Its value at a frame, if it is driven. Within a declared range, the clock and the frame number wrap around and
    /// the pointer and the wheel are clamped.
    pub fn value_at(&self, state: &FrameState) -> Option<Scalar> {
        let (ty, [min, max]) = (self.default.ty, self.extremes().map(Scalar::to_f64));
        let wrapped = |count: f64| {
            let period = max - min + f64::from(ty.is_integer());
            if self.range.is_some() && period > 0.0 { min + count % period } else { count }
        };
        let value = match self.driver? {
            Driver::Clock => wrapped(state.seconds),
            Driver::Frame => wrapped(state.frame.into()),
            Driver::PointerX => state.pointer?[0].into(),
            Driver::PointerY => state.pointer?[1].into(),
            Driver::PointerDown => return Some(Scalar::bool(state.is_down)),
            Driver::Sizes => return None,
            // An integer takes the nearest notch.
            Driver::Wheel => self.default.to_f64() + f64::from(state.wheel) + 0.5 * f64::from(ty.is_integer()),
            Driver::Video => return Some(Scalar::bool(state.has_video)),
            Driver::Key(key) => return Some(Scalar::bool(state.keys.contains(key))),
        };
        let value = if ty.is_integer() { value.floor() } else { value };
        Some(Scalar::from_f64(ty, value.max(min).min(max)))
    }
}
