//! Colour tags in a form that a shader can apply.

use moxcms::{ColorProfile, DataColorSpace, ToneCurveEvaluator, ToneReprCurve, TransferCharacteristics};

use super::Colour;
use super::colour::to_srgb;

/// From stored RGB, 0 to 1, to linear light with sRGB's primaries: a curve for each channel, and then a cube.
/// Both are interpolated linearly.
#[derive(Clone, Debug, PartialEq)]
pub struct DisplayTransform {
    /// [`Self::CURVE_POINTS`] evenly spaced values of red, green and blue.
    pub curves: Vec<[f32; 3]>,
    /// `side` cubed colours, with red changing fastest. A matrix needs a side of only 2.
    pub cube: Vec<[f32; 3]>,
    pub side: usize,
    /// What the cube's results are multiplied by, which brings an HDR signal's reference white to 1.
    pub gain: f32,
}

impl DisplayTransform {
    pub const CURVE_POINTS: usize = 256;
    const TABLE_SIDE: usize = 33;

    /// `None` where the samples can be shown as they are.
    pub(crate) fn new(colour: &Colour, is_grey: bool) -> Option<Self> {
        let colour = colour.for_model(is_grey);
        let transform = Self::from_profile(&colour.to_profile(false)?)?;
        let srgb = Self::from_profile(&ColorProfile::new_srgb())?;
        // sRGB profiles differ a little between vendors, by less than can be seen.
        let is_near = |ours: &[[f32; 3]], theirs: &[[f32; 3]]| {
            let mut pairs = ours.as_flattened().iter().zip(theirs.as_flattened());
            ours.len() == theirs.len() && pairs.all(|(ours, theirs)| (ours - theirs).abs() < 1e-3)
        };
        (!is_near(&transform.curves, &srgb.curves) || !is_near(&transform.cube, &srgb.cube)).then_some(transform)
    }

    fn from_profile(profile: &ColorProfile) -> Option<Self> {
        if profile.color_space == DataColorSpace::Gray {
            let curve = profile.gray_trc.as_ref()?.make_linear_evaluator().ok()?;
            return Some(Self { curves: sample([&*curve; 3]), cube: lattice(2), side: 2, gain: 1.0 });
        }
        if !profile.is_matrix_shaper() {
            let (side, stored) = (Self::TABLE_SIDE, lattice(Self::TABLE_SIDE));
            let mut cube = stored.clone();
            to_srgb(profile).ok()?.transform(stored.as_flattened(), cube.as_flattened_mut()).ok()?;
            let decode = ColorProfile::new_srgb().red_trc?.make_linear_evaluator().ok()?;
            cube.as_flattened_mut().iter_mut().for_each(|value| *value = decode.evaluate_value(*value));
            let straight = moxcms::curve_from_gamma(1.0).make_linear_evaluator().ok()?;
            return Some(Self { curves: sample([&*straight; 3]), cube, side, gain: 1.0 });
        }
        let transfer = profile.cicp.map(|cicp| cicp.transfer_characteristics);
        // BT.2408 puts reference white at 203 of PQ's 10,000 nits, and at 75% of HLG's signal.
        let gain = match transfer {
            Some(TransferCharacteristics::Smpte2084) => 10_000.0 / 203.0,
            Some(TransferCharacteristics::Hlg) => 1.0 / 0.265,
            _ => 1.0,
        };
        let [red, green, blue] =
            [&profile.red_trc, &profile.green_trc, &profile.blue_trc].map(|curve| match transfer {
                Some(transfer) if gain != 1.0 => ToneReprCurve::make_cicp_linear_evaluator(transfer).ok(),
                _ => curve.as_ref()?.make_linear_evaluator().ok(),
            });
        let matrix = profile.transform_matrix(&ColorProfile::new_srgb()).to_f32().v;
        let corner = |rgb: [f32; 3]| matrix.map(|row| (0..3).map(|channel| row[channel] * rgb[channel]).sum());
        let cube = lattice(2).into_iter().map(corner).collect();
        Some(Self { curves: sample([&*red?, &*green?, &*blue?]), cube, side: 2, gain })
    }
}

fn sample(curves: [&(dyn ToneCurveEvaluator + Send + Sync); 3]) -> Vec<[f32; 3]> {
    let last = (DisplayTransform::CURVE_POINTS - 1) as f32;
    let point = |index: usize| curves.map(|curve| curve.evaluate_value(index as f32 / last));
    (0..DisplayTransform::CURVE_POINTS).map(point).collect()
}

fn lattice(side: usize) -> Vec<[f32; 3]> {
    let point = |index: usize| [1, side, side * side].map(|stride| (index / stride % side) as f32 / (side - 1) as f32);
    (0..side.pow(3)).map(point).collect()
}
