//! The math functions of `f64`s, which Vulkan lacks. Each reduces its argument and sums a Taylor series, with as many
//! terms as bring the remainder below a rounding error.

use std::f64::consts::{FRAC_2_PI, FRAC_2_SQRT_PI, FRAC_PI_2, LN_2, LOG2_E, LOG10_E, PI, SQRT_2};

use tintype_ir::UnaryMath::{self, *};

use super::number::Double;

/// What the constant's nearest `f64` leaves out.
const LN_2_ERROR: f64 = 2.319_046_813_846_299_6e-17;
const FRAC_PI_2_ERROR: f64 = 6.123_233_995_736_766e-17;
/// `exp` underflows or overflows beyond this.
const MAX_EXP_ARGUMENT: f64 = 750.0;
/// The largest constant exponent that `pow` turns into multiplications.
const MAX_EXPANDED_POWER: f64 = 64.0;
/// Below this, the error of `pow` is far less than 1/2.
const MAX_ROUNDED_POWER: f64 = (1u64 << 40) as f64;
/// Where `erf` changes from its series to a continued fraction.
const ERF_SERIES_LIMIT: f64 = 2.5;

pub fn unary(function: UnaryMath, x: Double) -> Double {
    let cosine_of_asin = || ((-x + 1.0) * (x + 1.0)).sqrt();
    match function {
        Floor => x.floor(),
        Ceil => -(-x).floor(),
        Round => x.round(),
        Trunc => x.trunc(),
        Sqrt => x.sqrt(),
        Exp => exp(x, 0.0),
        Exp2 => exp2(x),
        Log => log(x),
        Log2 => log_in_base(x, 2.0, LOG2_E),
        Log10 => log_in_base(x, 10.0, LOG10_E),
        Sin => sine(x, 0.0),
        Cos => sine(x, 1.0),
        Tan => sine(x, 0.0) / sine(x, 1.0),
        Asin => atan2(x, cosine_of_asin()),
        Acos => atan2(cosine_of_asin(), x),
        Atan => atan2(x, x.constant(1.0)),
        Sinh => sinh(x),
        Cosh => cosh(x),
        Tanh => {
            // Beyond 20 the result rounds to 1.
            let x = x.clamp(-20.0, 20.0);
            (sinh(x) / cosh(x)).clamp(-1.0, 1.0)
        }
        Erf => erf(x),
    }
}

/// The sum of `coefficient(n) * x^n` over `0..terms`, by Horner's rule.
fn series(x: Double, terms: u8, coefficient: fn(u8) -> f64) -> Double {
    (0..terms - 1).rev().fold(x.constant(coefficient(terms - 1)), |sum, n| sum * x + coefficient(n))
}

fn inverse_factorial(n: u8) -> f64 {
    (1..=n).map(f64::from).product::<f64>().recip()
}

fn inverse_odd(n: u8) -> f64 {
    f64::from(2 * n + 1).recip()
}

/// `x - count * (period + error)`, by Cody and Waite's method: each half of `period` times a `count` below 2^26 is exact.
fn reduce<'a>(x: Double<'a>, count: Double<'a>, period: f64, error: f64) -> Double<'a> {
    let head = f64::from_bits(period.to_bits() >> 27 << 27);
    [head, period - head, error].into_iter().fold(x, |rest, part| (rest - count * part).opaque())
}

/// `e^x * 2^doublings`.
fn exp(x: Double, doublings: f64) -> Double {
    let x = x.clamp(-MAX_EXP_ARGUMENT, MAX_EXP_ARGUMENT);
    let count = (x * LOG2_E).round();
    scaled_exp(reduce(x, count, LN_2, LN_2_ERROR), count + doublings)
}

fn exp2(x: Double) -> Double {
    let x = x.clamp(-MAX_EXP_ARGUMENT * LOG2_E, MAX_EXP_ARGUMENT * LOG2_E);
    let count = x.round();
    scaled_exp((x - count).opaque() * LN_2, count)
}

/// `e^small * 2^count`.
fn scaled_exp<'a>(small: Double<'a>, count: Double<'a>) -> Double<'a> {
    // By two factors, since one might be subnormal or infinite.
    let half = (count * 0.5).floor();
    (series(small, 14, inverse_factorial) * half.power_of_two()).opaque() * (count - half).power_of_two()
}

/// Exact at the whole powers of `base`, where `floor` would notice an error.
fn log_in_base(x: Double, base: f64, log_of_e: f64) -> Double {
    let result = log(x) * log_of_e;
    let nearest = result.round();
    let power = if base == 2.0 { exp2(nearest) } else { pow(x.constant(base), nearest) };
    power.eq(x).select(nearest, result)
}

fn log(x: Double) -> Double {
    let is_subnormal = x.below(f64::MIN_POSITIVE);
    let [exponent, significand] = is_subnormal.select(x * 2f64.powi(64), x).exponent_and_significand();
    let exponent = is_subnormal.select(exponent - 64.0, exponent);
    let is_small = significand.below(SQRT_2);
    let (exponent, near_one) =
        (is_small.select(exponent, exponent + 1.0), is_small.select(significand, significand * 0.5));
    // log(m) = 2 atanh((m - 1) / (m + 1))
    let ratio = (near_one - 1.0).opaque() / (near_one + 1.0);
    let result = exponent * LN_2 + ratio * 2.0 * series(ratio * ratio, 11, inverse_odd);
    let result = x.is(0.0).select(x.constant(f64::NEG_INFINITY), x.is_finite().select(result, x));
    x.below(0.0).select(x.constant(f64::NAN), result)
}

/// `sin(x + quarter_turns * π / 2)`.
fn sine(x: Double, quarter_turns: f64) -> Double {
    let count = (x * FRAC_2_PI).round();
    // An `x` so large that its rounding error is a whole turn may leave any rest.
    let rest = reduce(x, count, FRAC_PI_2, FRAC_PI_2_ERROR).clamp(-1.0, 1.0);
    let quadrant = count + quarter_turns;
    let quadrant = quadrant - (quadrant * 0.25).floor() * 4.0;
    let square = -(rest * rest);
    let sin = rest * series(square, 9, |n| inverse_factorial(2 * n + 1));
    let cos = series(square, 10, |n| inverse_factorial(2 * n));
    (!quadrant.below(2.0)).negate((quadrant.is(1.0) | quadrant.is(3.0)).select(cos, sin))
}

pub fn atan2<'a>(y: Double<'a>, x: Double<'a>) -> Double<'a> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = run.lt(rise);
    let slope = is_steep.select(run, rise) / is_steep.select(rise, run);
    // The quotient of two zeros or two infinities is NaN.
    let slope = rise.eq(run).select(rise.is(0.0).select(rise, x.constant(1.0)), slope);
    let halve_angle = |slope: Double<'a>| slope / ((slope * slope + 1.0).sqrt() + 1.0);
    let quarter = halve_angle(halve_angle(slope));
    let angle = quarter * 4.0 * series(-(quarter * quarter), 12, inverse_odd);
    let angle = is_steep.select(-angle + FRAC_PI_2, angle);
    y.has_sign_bit().negate(x.has_sign_bit().select(-angle + PI, angle))
}

fn sinh(x: Double) -> Double {
    let half = exp(x.abs(), -1.0);
    let far = x.below(0.0).negate(half - x.constant(0.25) / half);
    x.abs().below(1.0).select(x * series(x * x, 10, |n| inverse_factorial(2 * n + 1)), far)
}

fn cosh(x: Double) -> Double {
    let half = exp(x.abs(), -1.0);
    half + x.constant(0.25) / half
}

fn erf(x: Double) -> Double {
    let x = x.clamp(-6.0, 6.0);
    let (size, square) = (x.abs(), x * x);
    let density = exp(-square, 0.0) * FRAC_2_SQRT_PI;
    // Unlike Maclaurin's, this series has no terms that cancel.
    let near = density * x * series(square * 2.0, 40, |n| (0..=n).map(inverse_odd).product());
    let fraction = (1..=36).rev().fold(size, |below, n| size + x.constant(f64::from(n) / 2.0) / below);
    size.below(ERF_SERIES_LIMIT).select(near, x.below(0.0).negate(-(density * 0.5 / fraction) + 1.0))
}

pub fn pow<'a>(base: Double<'a>, exponent: Double<'a>) -> Double<'a> {
    let one = base.constant(1.0);
    if let Some(count) =
        exponent.as_constant().filter(|count| count.fract() == 0.0 && count.abs() <= MAX_EXPANDED_POWER)
    {
        let power = whole_power(base, count.abs() as u32);
        return if count < 0.0 { one / power } else { power };
    }
    let size = exp(exponent * log(base.abs()), 0.0);
    let is_integer = base.is_whole() & exponent.is_whole() & !exponent.below(0.0) & size.below(MAX_ROUNDED_POWER);
    let size = is_integer.select(size.round(), size);
    let signed = (base.has_sign_bit() & !(exponent * 0.5).is_whole()).negate(size);
    let power = exponent.is_whole().select(signed, base.below(0.0).select(base.constant(f64::NAN), size));
    (exponent.is(0.0) | base.is(1.0)).select(one, power)
}

fn whole_power(base: Double, count: u32) -> Double {
    match count {
        0 => base.constant(1.0),
        1 => base,
        _ if count % 2 == 1 => whole_power(base, count - 1) * base,
        _ => whole_power(base * base, count / 2),
    }
}
