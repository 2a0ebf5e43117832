//! An image's colour tags, EXIF, XMP and resolution, independent of its format.

mod colour;
mod display;
mod exif;
pub mod ifd;
mod xmp;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use colour::{CmykConverter, Colour, Profile};
pub use display::DisplayTransform;
pub use exif::Exif;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tags {
    pub colour: Colour,
    pub exif: Option<Arc<Exif>>,
    pub xmp: Option<Arc<str>>,
    pub resolution: Option<Resolution>,
}

/// Pixels to a unit, across and down.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Resolution {
    pub density: [f64; 2],
    pub unit: Unit,
}

/// The discriminants are TIFF's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// Only the pixels' aspect ratio is known.
    None = 1,
    Inch = 2,
    Centimetre = 3,
}

impl Resolution {
    const METRES_PER_INCH: f64 = 0.0254;

    /// `None` for the placeholder values that writers use for an unknown resolution.
    pub fn new(density: [f64; 2], unit: Unit) -> Option<Self> {
        let is_blank = unit == Unit::None && density == [1.0; 2];
        (!is_blank && density.iter().all(|value| value.is_finite() && *value > 0.0)).then_some(Self { density, unit })
    }

    /// A density in pixels a metre is usually a whole number of dots an inch, rounded, which this recovers.
    pub fn from_per_metre(density: [u32; 2]) -> Option<Self> {
        let per_inch = density.map(|per_metre| {
            let exact = f64::from(per_metre) * Self::METRES_PER_INCH;
            if (exact.round() - exact).abs() < Self::METRES_PER_INCH / 2.0 { exact.round() } else { exact }
        });
        Self::new(per_inch, Unit::Inch)
    }

    pub fn per_metre(self) -> Option<[f64; 2]> {
        match self.unit {
            Unit::None => None,
            Unit::Inch => Some(self.density.map(|density| density / Self::METRES_PER_INCH)),
            Unit::Centimetre => Some(self.density.map(|density| density * 100.0)),
        }
    }

    pub fn per_inch(self) -> Option<[f64; 2]> {
        Some(self.per_metre()?.map(|density| density * Self::METRES_PER_INCH))
    }

    /// The aspect ratio alone, in whole numbers.
    pub fn aspect(self) -> [u16; 2] {
        let [across, down] = self.density;
        let is_whole = self.density.iter().all(|&density| f64::from(density as u16) == density);
        let scale = if is_whole { 1.0 } else { 10_000.0 / across.max(down) };
        self.density.map(|density| (density * scale).round().max(1.0) as u16)
    }
}

impl Tags {
    /// Takes a file's EXIF, which also gives a resolution and a colour space to a file that names none.
    pub fn with_exif(mut self, exif: Option<Exif>) -> Self {
        let Some(exif) = exif else { return self };
        self.resolution = self.resolution.or(exif.resolution());
        if self.colour == Colour::default() && exif.is_adobe_rgb() {
            self.colour = Colour::adobe_rgb();
        }
        Self { exif: Some(exif.into()), ..self }
    }

    pub fn with_xmp(self, packet: Option<&[u8]>) -> Self {
        let text = packet.and_then(|packet| str::from_utf8(packet).ok());
        Self { xmp: text.map(|text| text.trim_end_matches('\0').into()), ..self }
    }

    /// EXIF's number for how the stored pixels are turned and mirrored, from 1 to 8.
    pub fn orientation(&self) -> u8 {
        self.exif.as_ref().and_then(|exif| exif.orientation()).unwrap_or(1)
    }

    /// The tags for an upright image of this size, made from the one that these describe.
    pub fn corrected(&self, size: [usize; 2]) -> Self {
        let mut resolution = self.resolution;
        if let Some(resolution) = resolution.as_mut().filter(|_| self.orientation() > 4) {
            resolution.density.reverse();
        }
        let was_oriented = self.exif.as_ref().is_some_and(|exif| exif.orientation().is_some());
        Self {
            colour: self.colour.clone(),
            exif: self.exif.as_ref().map(|exif| exif.corrected(size, resolution).into()),
            xmp: self.xmp.as_ref().map(|packet| xmp::corrected(packet, size, was_oriented).into()),
            resolution,
        }
    }

    /// Replaces the colour tags, and removes those in EXIF and XMP.
    pub fn set_colour(&mut self, colour: Colour) {
        self.colour = colour;
        if let Some(exif) = &mut self.exif {
            Arc::make_mut(exif).remove_colour_space();
        }
        self.xmp = self.xmp.as_ref().map(|packet| xmp::without_colour_space(packet).into());
    }
}
