//! The built-in data, which is all that a link can name.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Pattern;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sample {
    Photo(Photo),
    Pattern(Pattern),
}

/// A sample photograph. The host has the files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Photo {
    Coffee,
    Chelsea,
    Rocket,
    Camera,
}

impl Sample {
    pub const ALL: [Self; 9] = [
        Self::Photo(Photo::Coffee),
        Self::Photo(Photo::Chelsea),
        Self::Photo(Photo::Rocket),
        Self::Photo(Photo::Camera),
        Self::Pattern(Pattern::Noise),
        Self::Pattern(Pattern::Gradient),
        Self::Pattern(Pattern::Checkers),
        Self::Pattern(Pattern::Impulse),
        Self::Pattern(Pattern::Zeros),
    ];

    /// As a link and the command line spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Photo(Photo::Coffee) => "coffee",
            Self::Photo(Photo::Chelsea) => "chelsea",
            Self::Photo(Photo::Rocket) => "rocket",
            Self::Photo(Photo::Camera) => "camera",
            Self::Pattern(Pattern::Noise) => "noise",
            Self::Pattern(Pattern::Gradient) => "gradient",
            Self::Pattern(Pattern::Checkers) => "checkers",
            Self::Pattern(Pattern::Impulse) => "impulse",
            Self::Pattern(Pattern::Zeros) => "zeros",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|sample| sample.name() == name)
    }
}

impl Photo {
    /// Its name in `examples/photos/`.
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Coffee => "coffee.png",
            Self::Chelsea => "chelsea.png",
            Self::Rocket => "rocket.jpg",
            Self::Camera => "camera.png",
        }
    }
}

impl Serialize for Sample {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::named(&String::deserialize(deserializer)?).ok_or_else(|| D::Error::custom("no such sample"))
    }
}
