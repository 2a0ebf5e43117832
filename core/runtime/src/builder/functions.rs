//! The language's built-in functions and reductions, under the same names.

use tintype_syntax::builtins;
use tintype_syntax::unparse::{Term, TermKind};

use super::{Domain, Expr};
use crate::{Diagnostic, Type};

fn builtin(name: &'static str, args: impl IntoIterator<Item = Expr>) -> Expr {
    Expr::new(TermKind::Builtin(name), args)
}

macro_rules! functions {
    ($($doc:literal $name:ident($($arg:ident),* $(; $list:ident)?);)*) => {$(
        #[doc = $doc]
        pub fn $name($($arg: impl Into<Expr>,)* $($list: impl Into<Expr>)?) -> Expr {
            builtin(stringify!($name), [$($arg.into()),*].into_iter()$(.chain($list.into().items()))?)
        }
    )*};
}

functions! {
    "`then` where `condition` holds, and elsewhere `otherwise`. Both may be tuples." select(condition, then, otherwise);
    "The one of a list of `arms` that `index` picks; out of range, the last." mux(index; arms);
    "The lesser." min(a, b);
    "The greater." max(a, b);
    "`value`, kept from `low` to `high`." clamp(value, low, high);
    "The magnitude, in the same type." abs(value);
    "The distance between two values, which is unsigned for integers." absd(a, b);
    "How many bits are set." popcount(value);
    "How many of the highest bits are clear." count_leading_zeros(value);
    "How many of the lowest bits are clear." count_trailing_zeros(value);
    "Whether it is not a number." is_nan(value);
    "Whether it is an infinity." is_inf(value);
    "Whether it is neither infinite nor NaN." is_finite(value);
    "Rounds down." floor(value);
    "Rounds up." ceil(value);
    "Rounds to the nearest, and a tie to even." round(value);
    "Rounds towards zero." trunc(value);
    "`value - trunc(value)`." fract(value);
    "The square root." sqrt(value);
    "The natural exponential." exp(value);
    "The natural logarithm." log(value);
    "2 to the power `value`." exp2(value);
    "The logarithm to base 2." log2(value);
    "The logarithm to base 10." log10(value);
    "The error function." erf(value);
    "A power. A negative base needs a whole exponent." pow(base, exponent);
    "The sine." sin(radians);
    "The cosine." cos(radians);
    "The tangent." tan(radians);
    "The inverse sine." asin(value);
    "The inverse cosine." acos(value);
    "The inverse tangent." atan(value);
    "The angle of a point." atan2(y, x);
    "The hyperbolic sine." sinh(value);
    "The hyperbolic cosine." cosh(value);
    "The hyperbolic tangent." tanh(value);
    "`sqrt(a * a + b * b)`." hypot(a, b);
    "`a` where `t` is 0, and `b` where it is 1." lerp(a, b, t);
    "-1, 0 or 1, in the same type." sign(value);
    "1.0 where `value` is at least `edge`, and elsewhere 0.0." step(edge, value);
    "0.0 up to `low`, 1.0 from `high` on, and a cubic between." smoothstep(low, high, value);
    "The bits of an `f32`, as a `u32`." to_bits(value);
    "The `f32` that has the bits of a `u32`." from_bits(bits);
    "A hash of a list of `integers`, as an `f32` in `0.0..1.0`." random(; integers);
    "A hash of a list of `integers`, as a `u32`." random_bits(; integers);
    "The dot product of two tuples." dot(a, b);
    "The cross product of two tuples of 3." cross(a, b);
    "The Euclidean length of a tuple." length(vector);
    "A tuple divided by its length." normalize(vector);
    "Gives `value`, and prints it and the list `more`, which may be `()`." print(value; more);
    "Like [`print()`], only where `condition` holds." print_when(condition, value; more);
    "Gives `value`; if `condition` is false, the run fails with the list `message`." require(condition, value; message);
}

/// `u8(value)` and so on: between integers it wraps, and from a float it truncates and saturates.
pub fn cast(ty: Type, value: impl Into<Expr>) -> Expr {
    builtin(ty.name(), [value.into()])
}

/// `u8_sat(value)` and so on, for the integer types.
pub fn saturating_cast(ty: Type, value: impl Into<Expr>) -> Expr {
    let Some(name) = builtins::saturating_cast_name(ty) else {
        let error = Diagnostic::typing(None, format!("a saturating cast gives an integer type, not `{ty}`"));
        return Expr::invalid(error.hint("use `cast`"));
    };
    builtin(name, [value.into()])
}

macro_rules! reductions {
    ($($doc:literal $name:ident;)*) => {$(
        #[doc = $doc]
        pub fn $name(value: impl Into<Expr>, domain: Domain) -> Expr {
            let Expr { term, origin } = value.into();
            Expr::from_term(Term::reduction(stringify!($name), None, term, domain.written), origin.and(domain.origin))
        }
    )*};
}

reductions! {
    "The sum of `value` over `domain`, in its own type; of a tuple, part by part." sum;
    "The product of `value` over `domain`." product;
    "The least `value` over `domain`." minimum;
    "The greatest `value` over `domain`." maximum;
    "The middle `value` over `domain`, or the upper of the two." median;
    "The average of `value` over `domain`, which for integers is an `f32`." mean;
    "Whether `value` holds somewhere in `domain`." any;
    "Whether `value` holds everywhere in `domain`." all;
    "A tuple: each variable of `domain` where `value` is first least, then that value." argmin;
    "A tuple: each variable of `domain` where `value` is first greatest, then that value." argmax;
}

/// The `value` at position `k`, from 0, in ascending order over `domain`.
pub fn nth_smallest(k: impl Into<Expr>, value: impl Into<Expr>, domain: Domain) -> Expr {
    let (k, Expr { term, origin }) = (k.into(), value.into());
    let selection = Term::reduction("nth_smallest", Some(k.term), term, domain.written);
    Expr::from_term(selection, origin.and(k.origin).and(domain.origin))
}
