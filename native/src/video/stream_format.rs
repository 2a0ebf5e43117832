//! All that it takes to turn a stream's samples into colours.

use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;

use super::pixel_format::{NamedFormat, PixelFormat};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StreamFormat {
    pub size: [usize; 2],
    pub pixels: PixelFormat,
    pub matrix: Matrix,
    pub range: Range,
    pub siting: Siting,
    /// Whether alternate rows, of chroma too, belong to two fields.
    pub is_interlaced: bool,
}

impl StreamFormat {
    /// What is usual for frames that say nothing more of themselves.
    pub fn assumed(size: [usize; 2], NamedFormat { pixels, is_jpeg }: NamedFormat) -> Self {
        let range = if is_jpeg || pixels.is_rgb() || pixels.is_grey() { Range::Full } else { Range::Limited };
        let siting = if is_jpeg { Siting::Centre } else { Siting::Left };
        Self { size, pixels, matrix: Matrix::usual_for(size), range, siting, is_interlaced: false }
    }

    pub fn is_ycbcr(&self) -> bool {
        !self.pixels.is_rgb() && !self.pixels.is_grey()
    }

    /// The samples for 0 and for 1 of a luma or an RGB channel.
    pub fn luma_levels(&self) -> [f64; 2] {
        if self.is_limited() { [16.0, 235.0].map(|level| level * self.scale()) } else { [0.0, self.pixels.white()] }
    }

    /// The chroma sample for grey, and the distance between those for -0.5 and 0.5.
    pub fn chroma_levels(&self) -> [f64; 2] {
        [128.0 * self.scale(), if self.is_limited() { 224.0 * self.scale() } else { self.pixels.white() }]
    }

    fn is_limited(&self) -> bool {
        self.range == Range::Limited && !self.pixels.is_rgb() && self.pixels.bits <= 16
    }

    fn scale(&self) -> f64 {
        f64::from(1 << (self.pixels.bits - 8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Matrix {
    #[value(aliases = ["601", "bt470bg", "smpte170m"])]
    Bt601,
    #[value(alias = "709")]
    Bt709,
    /// With non-constant luminance
    #[value(aliases = ["2020", "bt2020nc"])]
    Bt2020,
}

impl Matrix {
    /// High definition has BT.709, as players assume.
    pub fn usual_for([width, height]: [usize; 2]) -> Self {
        if width >= 1280 || height > 576 { Self::Bt709 } else { Self::Bt601 }
    }

    /// The shares of red, green and blue in luma.
    pub fn weights(self) -> [f64; 3] {
        match self {
            Self::Bt601 => [0.299, 0.587, 0.114],
            Self::Bt709 => [0.2126, 0.7152, 0.0722],
            Self::Bt2020 => [0.2627, 0.678, 0.0593],
        }
    }

    pub fn name(self) -> &'static str {
        ["bt601", "bt709", "bt2020"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Range {
    /// Luma from 16 to 235, at 8 bits
    #[value(aliases = ["tv", "mpeg"])]
    Limited,
    /// From 0 to 255
    #[value(aliases = ["pc", "jpeg"])]
    Full,
}

/// Where a chroma sample lies among the pixels that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Siting {
    Centre,
    /// On the first column, and between the rows.
    Left,
    TopLeft,
}

/// Frames a second, as a fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameRate(u32, u32);

impl FrameRate {
    /// That of an animation's clock.
    pub const ANIMATION: Self = Self(60, 1);
    /// FFmpeg's, for frames that come with none.
    pub const ASSUMED: Self = Self(25, 1);

    /// When a frame starts.
    pub fn seconds(self, frame: u64) -> f64 {
        frame as f64 * f64::from(self.1) / f64::from(self.0)
    }
}

impl fmt::Display for FrameRate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

impl FromStr for FrameRate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let terms = || match (text.split_once(['/', ':']), text.split_once('.')) {
            (Some((frames, seconds)), _) => Some((frames.parse().ok()?, seconds.parse().ok()?)),
            (_, Some((whole, digits))) => {
                Some((format!("{whole}{digits}").parse().ok()?, 10_u32.checked_pow(digits.len().try_into().ok()?)?))
            }
            _ => Some((text.parse().ok()?, 1)),
        };
        let is_valid = |term: u32| (1..=i32::MAX as u32).contains(&term);
        match terms() {
            Some((frames, seconds)) if is_valid(frames) && is_valid(seconds) => Ok(Self(frames, seconds)),
            _ => Err("expected a positive number or a fraction, as in 25, 12.5 or 30000/1001"),
        }
    }
}
