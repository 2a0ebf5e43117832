//! Math functions on vectors, to within about 3 units in the last place. They are Taylor series on a reduced range.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use fearless_simd::prelude::*;

/// Up to here [`sin`] reduces an angle accurately.
pub const MAX_ANGLE: f32 = 1e7;
/// Adding this to a small float rounds it to an integer, and leaves that in the sum's low bits.
const ROUNDER: f32 = 12_582_912.0;
const DOUBLE_ROUNDER: f64 = 6_755_399_441_055_744.0;
/// ln 2 is the sum of these. The first is short, so that its product with an exponent is exact.
const LN_2_HIGH: f32 = 355.0 / 512.0;
const LN_2_LOW: f32 = (std::f64::consts::LN_2 - 355.0 / 512.0) as f32;

/// A polynomial in `$x`, from the highest power's coefficient down.
macro_rules! horner {
    ($x:ident; $first:expr $(, $rest:expr)+) => { S::f32s::splat($x.token(), $first)$(.mul_add($x, $rest))+ };
}

#[inline(always)]
fn splat<S: Simd>(like: S::f32s, value: f32) -> S::f32s {
    S::f32s::splat(like.token(), value)
}

/// The library's `to_bits` isn't inlined.
#[inline(always)]
fn bits<S: Simd>(floats: S::f32s) -> S::u32s {
    floats.bitcast()
}

/// e^`r` · 2^n, for `r` within ln 2 / 2 of 0, where `rounded` is n + [`ROUNDER`]. The result must be normal.
#[inline(always)]
fn scaled_exp<S: Simd>(r: S::f32s, rounded: S::f32s) -> S::f32s {
    let series = horner!(r; 1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0);
    (bits::<S>(series) + (bits::<S>(rounded) << 23)).bitcast()
}

/// `value` while `x` is in a range, and otherwise 0, infinity or NaN. What would be subnormal is flushed.
#[inline(always)]
fn saturated<S: Simd>(value: S::f32s, x: S::f32s, [least, most]: [f32; 2]) -> S::f32s {
    x.simd_lt(least).select(splat::<S>(x, 0.0), x.simd_lt(most).select(value, x + f32::INFINITY))
}

#[inline(always)]
pub fn exp<S: Simd>(x: S::f32s) -> S::f32s {
    let rounded = x.mul_add(LOG2_E, ROUNDER);
    let n = rounded - ROUNDER;
    let r = n.mul_add(-LN_2_LOW, n.mul_add(-LN_2_HIGH, x));
    saturated::<S>(scaled_exp::<S>(r, rounded), x, [-87.336_54, 88.722_84])
}

#[inline(always)]
pub fn exp2<S: Simd>(x: S::f32s) -> S::f32s {
    let rounded = x + ROUNDER;
    saturated::<S>(scaled_exp::<S>((x - (rounded - ROUNDER)) * LN_2, rounded), x, [-126.0, 128.0])
}

/// For a positive and finite `x`, which is 2^e · m with m between √½ and √2: e, and ln m.
#[inline(always)]
fn split_log<S: Simd>(x: S::f32s) -> (S::f32s, S::f32s) {
    let is_subnormal = x.simd_lt(f32::MIN_POSITIVE);
    let bits: S::i32s = is_subnormal.select(x * 8_388_608.0, x).bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let f = (bits - (exponent << 23)).bitcast::<S::f32s>() - 1.0;
    // ln(1 + f) is 2 atanh(s), and 2s is f - fs.
    let s = f / (f + 2.0);
    let square = s * s;
    let tail = horner!(square; 2.0 / 9.0, 2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0).mul_sub(square, f);
    let exponent = S::f32s::float_from(exponent + (is_subnormal.to_vector() & -23));
    (exponent, s.mul_add(tail, f))
}

#[inline(always)]
pub fn log<S: Simd>(x: S::f32s, is_binary: bool) -> S::f32s {
    let (exponent, log) = split_log::<S>(x);
    let [high, low, factor] = if is_binary { [1.0, 0.0, LOG2_E] } else { [LN_2_HIGH, LN_2_LOW, 1.0] };
    let value = exponent.mul_add(high, log.mul_add(factor, exponent * low));
    let not_positive = x.simd_eq(0.0).select(splat::<S>(x, f32::NEG_INFINITY), splat::<S>(x, f32::NAN));
    x.simd_gt(0.0).select(x.simd_lt(f32::INFINITY).select(value, x), not_positive)
}

/// For a positive base.
#[inline(always)]
pub fn pow<S: Simd>(base: S::f32s, power: S::f32s) -> S::f32s {
    // It stands for infinity, whose product with 0 would be NaN.
    const HUGE: f32 = 1e30;
    let power = power.abs().simd_gt(HUGE).select(splat::<S>(power, HUGE).copysign(power), power);
    let (exponent, log) = split_log::<S>(base);
    let exponent =
        base.simd_lt(f32::INFINITY).select(exponent, base.simd_eq(base).select(splat::<S>(base, HUGE), base));
    let fraction = power * (log * LOG2_E);
    let binary_log = power.mul_add(exponent, fraction);
    let rounded = binary_log + ROUNDER;
    // The large part cancels before the small one is added.
    let rest = power.mul_sub(exponent, rounded - ROUNDER) + fraction;
    // The logarithm is too coarse to say which results at the very top overflow.
    let value = bits::<S>(scaled_exp::<S>(rest * LN_2, rounded)).min(f32::INFINITY.to_bits());
    saturated::<S>(value.bitcast(), binary_log, [-125.999, 128.25])
}

/// The angle less its nearest number of quarter turns, and that number.
#[inline(always)]
fn reduce<S: Simd>(angle: S::f64s) -> (S::f64s, S::u64s) {
    let rounded = angle.mul_add(std::f64::consts::FRAC_2_PI, DOUBLE_ROUNDER);
    ((rounded - DOUBLE_ROUNDER).mul_add(-std::f64::consts::FRAC_PI_2, angle), rounded.bitcast())
}

/// The sine of `x` and some quarter turns, so with one of them the cosine.
#[inline(always)]
pub fn sin<S: Simd>(x: S::f32s, quarters: u32) -> S::f32s {
    let (low, high) = x.widen();
    let (low, high) = (reduce::<S>(low), reduce::<S>(high));
    let (r, quarters) = (low.0.narrow(high.0), low.1.narrow(high.1) + quarters);
    let square = r * r;
    let odd = horner!(square; 1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0);
    let cosine = horner!(square; -1.0 / 3_628_800.0, 1.0 / 40_320.0, -1.0 / 720.0, 1.0 / 24.0, -0.5, 1.0);
    let value = (quarters & 1).simd_eq(0).select((odd * square).mul_add(r, r), cosine);
    (bits::<S>(value) ^ ((quarters & 2) << 30)).bitcast()
}

#[inline(always)]
pub fn tanh<S: Simd>(x: S::f32s) -> S::f32s {
    let (size, square) = (x.abs(), x * x);
    let (is_small, decay) = (size.simd_lt(0.6), exp::<S>(size * -2.0));
    // Near 0, where 1 - decay would cancel, this is Lambert's continued fraction.
    let numerator = is_small.select(horner!(square; 1.0 / 945.0, 1.0 / 9.0, 1.0) * size, -decay + 1.0);
    let denominator = is_small.select(horner!(square; 1.0 / 63.0, 4.0 / 9.0, 1.0), decay + 1.0);
    (numerator / denominator).copysign(x)
}

#[inline(always)]
pub fn atan2<S: Simd>(y: S::f32s, x: S::f32s) -> S::f32s {
    let (zero, is_steep) = (splat::<S>(x, 0.0), y.abs().simd_gt(x.abs()));
    let (small, large) = (is_steep.select(x.abs(), y.abs()), is_steep.select(y.abs(), x.abs()));
    // Past a sixteenth of a turn, the angle is measured from the diagonal. Halving keeps the sum finite.
    let is_diagonal = small.simd_ge(large * (SQRT_2 - 1.0)) & small.simd_gt(0.0);
    let numerator = is_diagonal.select((small - large) * 0.5, small);
    let t = small.simd_eq(large).select(zero, numerator / is_diagonal.select(small.mul_add(0.5, large * 0.5), large));
    let square = t * t;
    let odd = horner!(square; 1.0 / 17.0, -1.0 / 15.0, 1.0 / 13.0, -1.0 / 11.0, 1.0 / 9.0, -1.0 / 7.0, 0.2, -1.0 / 3.0);
    let angle = (odd * square).mul_add(t, t) + is_diagonal.select(splat::<S>(x, FRAC_PI_4), zero);
    let angle = is_steep.select(-angle + FRAC_PI_2, angle);
    x.bitcast::<S::i32s>().simd_lt(0).select(-angle + PI, angle).copysign(y)
}

/// The quotient of unsigned integers, which an `f64` division gets right.
#[inline(always)]
pub fn divide<S: Simd>(dividend: S::u32s, divisor: S::u32s) -> S::u32s {
    #[inline(always)]
    fn quotient<S: Simd>(dividend: S::u64s, divisor: S::u64s) -> S::u64s {
        let dividend = (dividend | DOUBLE_ROUNDER.to_bits()).bitcast::<S::f64s>() - DOUBLE_ROUNDER;
        let divisor = (divisor | DOUBLE_ROUNDER.to_bits()).bitcast::<S::f64s>() - DOUBLE_ROUNDER;
        ((dividend / divisor).floor() + DOUBLE_ROUNDER).bitcast()
    }
    let (dividend, divisor) = (dividend.widen(), divisor.widen());
    quotient::<S>(dividend.0, divisor.0).narrow(quotient::<S>(dividend.1, divisor.1))
}

/// The difference between the biases of an `f32`'s exponent and an `f16`'s, at its place in an `f32`.
const REBIAS: u32 = (127 - 15) << 23;
const LEAST_NORMAL_HALF: f32 = 1.0 / 16_384.0;

#[inline(always)]
pub fn unpack_half<S: Simd>(half: S::u32s) -> S::u32s {
    let size = half & 0x7fff;
    let normal = (size << 13) + REBIAS;
    let subnormal = bits::<S>((normal + (1 << 23)).bitcast::<S::f32s>() - LEAST_NORMAL_HALF);
    let size: S::i32s = size.bitcast();
    size.simd_lt(0x400).select(subnormal, size.simd_lt(0x7c00).select(normal, normal + REBIAS))
        | ((half & 0x8000) << 16)
}

#[inline(always)]
pub fn pack_half<S: Simd>(float: S::u32s) -> S::u32s {
    let bits = float & 0x7fff_ffff;
    let size: S::f32s = bits.bitcast();
    // The last place of a sum with 0.5 is that of a subnormal `f16`, so the addition rounds.
    let subnormal = (size + 0.5).bitcast::<S::u32s>() - 0.5_f32.to_bits();
    let normal = ((bits - REBIAS + 0xfff + ((bits >> 13) & 1)) >> 13).min(0x7c00);
    let number = size.simd_lt(LEAST_NORMAL_HALF).select(subnormal, normal);
    size.simd_eq(size).select(number, ((bits >> 13) & 0x3ff) | 0x7e00) | ((float >> 16) & 0x8000)
}
