//! Colour spaces: ICC profiles, PNG's colour chunks, and the conversion of CMYK.

use std::sync::Arc;

use moxcms::{
    Chromaticity, CicpProfile, CmsError, ColorPrimaries, ColorProfile, DataColorSpace, Layout, LocalizableString,
    MatrixCoefficients, ParsingOptions, ProfileText, TransferCharacteristics, TransformF32Executor, TransformOptions,
};
use serde::{Deserialize, Serialize};

/// An ICC profile's header has its date, colour model and signature here.
const DATE: std::ops::Range<usize> = 24..36;
const MODEL: std::ops::Range<usize> = 16..20;
const SIGNATURE: std::ops::Range<usize> = 36..40;

/// The colour tags that outputs get. Choosing them converts no sample.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Profile {
    /// Those of the first image input.
    #[default]
    Inherited,
    Srgb,
    None,
    /// The contents of an ICC file, for RGB or for grey.
    Icc(Arc<[u8]>),
}

impl Profile {
    /// `None` unless these are the contents of an ICC file for RGB or for grey.
    pub fn from_icc(bytes: &[u8]) -> Option<Self> {
        let colour = Colour::from_icc(Some(bytes));
        colour.for_model(false).icc.or(colour.for_model(true).icc).map(Self::Icc)
    }
}

/// An image's colour tags, in PNG's order of precedence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Colour {
    /// As in PNG's cICP: primaries, transfer function, matrix and range.
    pub code_points: Option<[u8; 4]>,
    pub icc: Option<Arc<[u8]>>,
    pub is_srgb: bool,
    /// The exponent that encoded the light, as in PNG's gAMA.
    pub gamma: Option<f64>,
    /// The x and y of white, red, green and blue.
    pub chromaticities: Option<[[f64; 2]; 4]>,
}

impl Colour {
    pub fn from_icc(icc: Option<&[u8]>) -> Self {
        Self { icc: icc.filter(|icc| icc.get(SIGNATURE) == Some(b"acsp")).map(Arc::from), ..Self::default() }
    }

    pub fn srgb() -> Self {
        Self { is_srgb: true, ..Self::default() }
    }

    pub fn adobe_rgb() -> Self {
        Self { icc: encode(&ColorProfile::new_adobe_rgb()), ..Self::default() }
    }

    /// The tags that apply to a grey image, or to an RGB one. An ICC profile is for one or the other.
    pub fn for_model(&self, is_grey: bool) -> Self {
        let model = if is_grey { b"GRAY" } else { b"RGB " };
        Self { icc: self.icc.clone().filter(|icc| icc.get(MODEL) == Some(model)), ..self.clone() }
    }

    /// The tags as an ICC profile, for a format that has no others.
    pub fn to_icc(&self, is_grey: bool) -> Option<Arc<[u8]>> {
        self.icc.clone().or_else(|| encode(&self.to_profile(is_grey)?))
    }

    /// `None` if there are no tags, or none that can be understood.
    pub fn to_profile(&self, is_grey: bool) -> Option<ColorProfile> {
        let mut profile = match (self.code_points.and_then(from_code_points), &self.icc) {
            (Some(profile), _) => profile,
            (None, Some(icc)) => return parse(icc).ok(),
            (None, None) if self.is_srgb => ColorProfile::new_srgb(),
            (None, None) => self.gamma_profile()?,
        };
        if is_grey {
            let mut grey = ColorProfile::new_gray_with_gamma(1.0);
            (grey.gray_trc, grey.description) = (profile.red_trc.take(), description("Grey"));
            return Some(grey);
        }
        // Reset the video matrix and range, which readers would apply to the samples.
        profile.cicp = profile.cicp.map(|cicp| CicpProfile {
            matrix_coefficients: MatrixCoefficients::Identity,
            full_range: true,
            ..cicp
        });
        Some(profile)
    }

    /// What gAMA and cHRM don't specify is taken from sRGB.
    fn gamma_profile(&self) -> Option<ColorProfile> {
        if self.gamma.is_none() && self.chromaticities.is_none() {
            return None;
        }
        let mut profile = ColorProfile::new_srgb();
        (profile.cicp, profile.description) = (None, description("RGB from gamma and chromaticities"));
        if let Some(points) = self.chromaticities.filter(|points| points[0][1] > 0.0) {
            let [white, red, green, blue] = points.map(|[x, y]| Chromaticity::new(x as f32, y as f32));
            profile.update_rgb_colorimetry(white.to_xyyb(), ColorPrimaries { red, green, blue });
        }
        if let Some(gamma) = self.gamma {
            let curve = Some(moxcms::curve_from_gamma(gamma.recip() as f32));
            (profile.red_trc, profile.green_trc, profile.blue_trc) = (curve.clone(), curve.clone(), curve);
        }
        Some(profile)
    }
}

fn from_code_points([primaries, transfer, ..]: [u8; 4]) -> Option<ColorProfile> {
    let mut profile = ColorProfile::new_from_cicp(CicpProfile {
        color_primaries: primaries.try_into().ok()?,
        transfer_characteristics: transfer.try_into().ok()?,
        matrix_coefficients: MatrixCoefficients::Identity,
        full_range: true,
    });
    profile.description = description(&format!("H.273 primaries {primaries}, transfer {transfer}"));
    profile.is_matrix_shaper().then_some(profile)
}

fn description(text: &str) -> Option<ProfileText> {
    Some(ProfileText::Localizable(vec![LocalizableString::new("en".into(), "US".into(), text.into())]))
}

fn parse(icc: &[u8]) -> Result<ColorProfile, CmsError> {
    // Nothing in a profile is larger than the profile, and the default limits refuse some printers' own.
    let size = icc.len() + 1;
    let options = ParsingOptions { max_profile_size: size, max_allowed_clut_size: size, max_allowed_trc_size: size };
    ColorProfile::new_from_slice_with_options(icc, options)
}

/// With a fixed date, so that a run gives the same bytes each time.
fn encode(profile: &ColorProfile) -> Option<Arc<[u8]>> {
    let mut icc = profile.encode().ok()?;
    icc.get_mut(DATE)?.copy_from_slice([2000u16, 1, 1, 0, 0, 0].map(u16::to_be_bytes).as_flattened());
    Some(icc.into())
}

/// From the profile's own channels to sRGB, each from 0 to 1.
pub fn to_srgb(profile: &ColorProfile) -> Result<Arc<TransformF32Executor>, CmsError> {
    let layout = match profile.color_space {
        DataColorSpace::Cmyk => Layout::Rgba,
        DataColorSpace::Gray => Layout::Gray,
        _ => Layout::Rgb,
    };
    profile.create_transform_f32(layout, &ColorProfile::new_srgb(), Layout::Rgb, TransformOptions::default())
}

/// Turns CMYK into sRGB.
pub struct CmykConverter(Option<CmykProfile>);

struct CmykProfile {
    transform: Arc<TransformF32Executor>,
    /// Black point compensation, as evenly spaced points of a curve over sRGB's levels. Without it, the darkest that
    /// the inks can print would show as grey.
    compensation: Vec<f32>,
}

impl CmykConverter {
    pub fn new(colour: &Colour) -> Result<Self, CmsError> {
        let icc = colour.icc.as_ref().filter(|icc| icc.get(MODEL) == Some(b"CMYK"));
        Ok(Self(icc.map(|icc| CmykProfile::new(&parse(icc)?)).transpose()?))
    }

    /// Without a profile, each ink is taken to absorb one primary and nothing else.
    pub fn convert(&self, inks: &[[f32; 4]], rgb: &mut [[f32; 3]]) -> Result<(), CmsError> {
        let Some(CmykProfile { transform, compensation }) = &self.0 else {
            for (&[cyan, magenta, yellow, black], rgb) in inks.iter().zip(rgb) {
                *rgb = [cyan, magenta, yellow].map(|ink| (1.0 - ink) * (1.0 - black));
            }
            return Ok(());
        };
        transform.transform(inks.as_flattened(), rgb.as_flattened_mut())?;
        for level in rgb.as_flattened_mut() {
            let position = level.clamp(0.0, 1.0) * CmykProfile::STEPS as f32;
            let below = (position as usize).min(CmykProfile::STEPS - 1);
            *level = compensation[below] + (compensation[below + 1] - compensation[below]) * (position - below as f32);
        }
        Ok(())
    }
}

impl CmykProfile {
    const STEPS: usize = 4096;
    /// The luminance of L* = 50. A lighter black point is taken for an error in the profile.
    const LIGHTEST_BLACK: f32 = 0.184;

    fn new(profile: &ColorProfile) -> Result<Self, CmsError> {
        let (transform, srgb) = (to_srgb(profile)?, TransferCharacteristics::Srgb);
        let light = |level: f32| srgb.linearize(level.into()) as f32;
        let mut darkest = [0.0; 3];
        transform.transform(&[1.0; 4], &mut darkest)?;
        let [red, green, blue] = darkest.map(light);
        let black = (0.2126 * red + 0.7152 * green + 0.0722 * blue).min(Self::LIGHTEST_BLACK);
        let compensated = |step: usize| (light(step as f32 / Self::STEPS as f32) - black).max(0.0) / (1.0 - black);
        let compensation = (0..=Self::STEPS).map(|step| srgb.gamma(compensated(step).into()) as f32).collect();
        Ok(Self { transform, compensation })
    }
}
