//! The table of math functions: one row for each built-in that is an operation of both the Func IR and the kernel IR.
//!
//! Type checking, the printers, evaluation, interval analysis, the cost model and the Halide export all read these
//! rows, and name no function. Generated code's names for them are in `tintype-codegen`'s module `math`.

use std::f32::consts::{FRAC_PI_2, PI};

use serde::{Deserialize, Serialize};

/// Declares an enum with one variant for each row, and the lookup from a variant to its row.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident: $row:ident; $($variant:ident { $($fields:tt)* })*) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            #[inline]
            pub fn info(self) -> &'static $row {
                static ROWS: &[$row] = &[$($row { $($fields)* }),*];
                &ROWS[self as usize]
            }

            /// Its name in the language.
            pub fn name(self) -> &'static str {
                self.info().name
            }
        }
    };
}

/// A row of [`UnaryMath`].
pub struct UnaryMathInfo {
    pub name: &'static str,
    pub evaluate: fn(f32) -> f32,
    pub evaluate_f64: fn(f64) -> f64,
    pub shape: UnaryShape,
    /// In special-function instructions, for the cost model.
    pub cost: f32,
    /// A Python expression for the function, with Halide imported as `hl`.
    pub halide: &'static str,
    /// What an editor shows. It calls the argument `v`.
    pub summary: &'static str,
}

/// How interval analysis bounds a function of one argument.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum UnaryShape {
    /// Monotonic, with a whole result that is within 1 of the argument.
    Rounding,
    /// Increasing or decreasing between these arguments, and NaN outside them.
    Monotonic { domain: [f32; 2] },
    /// Monotonic in the argument's magnitude.
    Even,
    /// Monotonic while the argument's magnitude is below this pole, and unbounded beyond.
    Poles { first: f32 },
    /// Nothing is known but the range of results.
    Bounded { range: [f32; 2] },
}

const MONOTONIC: UnaryShape = UnaryShape::Monotonic { domain: [f32::NEG_INFINITY, f32::INFINITY] };
const MONOTONIC_FROM_ZERO: UnaryShape = UnaryShape::Monotonic { domain: [0.0, f32::INFINITY] };

table! {
    /// A function of one float. Integer arguments are converted to `f32`.
    UnaryMath: UnaryMathInfo;

    Floor {
        name: "floor", evaluate: f32::floor, evaluate_f64: f64::floor, shape: UnaryShape::Rounding, cost: 1.0,
        halide: "hl.floor", summary: "Rounds down, to a whole float.",
    }
    Ceil {
        name: "ceil", evaluate: f32::ceil, evaluate_f64: f64::ceil, shape: UnaryShape::Rounding, cost: 1.0,
        halide: "hl.ceil", summary: "Rounds up, to a whole float.",
    }
    Round {
        name: "round", evaluate: f32::round_ties_even, evaluate_f64: f64::round_ties_even, shape: UnaryShape::Rounding,
        cost: 1.0, halide: "hl.round", summary: "The nearest whole float. A tie goes to the even one.",
    }
    Trunc {
        name: "trunc", evaluate: f32::trunc, evaluate_f64: f64::trunc, shape: UnaryShape::Rounding, cost: 1.0,
        halide: "hl.trunc", summary: "Rounds towards 0, to a whole float.",
    }
    Sqrt {
        name: "sqrt", evaluate: f32::sqrt, evaluate_f64: f64::sqrt, shape: MONOTONIC_FROM_ZERO, cost: 1.0,
        halide: "hl.sqrt", summary: "The square root.",
    }
    Exp {
        name: "exp", evaluate: f32::exp, evaluate_f64: f64::exp, shape: MONOTONIC, cost: 1.0, halide: "hl.exp",
        summary: "e to the power `v`.",
    }
    Log {
        name: "log", evaluate: f32::ln, evaluate_f64: f64::ln, shape: MONOTONIC_FROM_ZERO, cost: 1.0, halide: "hl.log",
        summary: "The natural logarithm.",
    }
    Sin {
        name: "sin", evaluate: f32::sin, evaluate_f64: f64::sin, shape: UnaryShape::Bounded { range: [-1.0, 1.0] },
        cost: 1.0, halide: "hl.sin", summary: "Of an angle in radians.",
    }
    Cos {
        name: "cos", evaluate: f32::cos, evaluate_f64: f64::cos, shape: UnaryShape::Bounded { range: [-1.0, 1.0] },
        cost: 1.0, halide: "hl.cos", summary: "Of an angle in radians.",
    }
    Tan {
        name: "tan", evaluate: f32::tan, evaluate_f64: f64::tan, shape: UnaryShape::Poles { first: FRAC_PI_2 },
        cost: 1.0, halide: "hl.tan", summary: "Of an angle in radians.",
    }
    Asin {
        name: "asin", evaluate: f32::asin, evaluate_f64: f64::asin,
        shape: UnaryShape::Monotonic { domain: [-1.0, 1.0] }, cost: 1.0, halide: "hl.asin",
        summary: "The angle, in radians.",
    }
    Acos {
        name: "acos", evaluate: f32::acos, evaluate_f64: f64::acos,
        shape: UnaryShape::Monotonic { domain: [-1.0, 1.0] }, cost: 1.0, halide: "hl.acos",
        summary: "The angle, in radians.",
    }
    Atan {
        name: "atan", evaluate: f32::atan, evaluate_f64: f64::atan, shape: MONOTONIC, cost: 1.0, halide: "hl.atan",
        summary: "The angle, in radians.",
    }
    Sinh {
        name: "sinh", evaluate: f32::sinh, evaluate_f64: f64::sinh, shape: MONOTONIC, cost: 1.0, halide: "hl.sinh",
        summary: "The hyperbolic function.",
    }
    Cosh {
        name: "cosh", evaluate: f32::cosh, evaluate_f64: f64::cosh, shape: UnaryShape::Even, cost: 1.0,
        halide: "hl.cosh", summary: "The hyperbolic function.",
    }
    Tanh {
        name: "tanh", evaluate: f32::tanh, evaluate_f64: f64::tanh, shape: MONOTONIC, cost: 1.0, halide: "hl.tanh",
        summary: "The hyperbolic function.",
    }
    Exp2 {
        name: "exp2", evaluate: f32::exp2, evaluate_f64: f64::exp2, shape: MONOTONIC, cost: 1.0,
        halide: "(lambda v: hl.pow(2.0, v))", summary: "2 to the power `v`.",
    }
    Log2 {
        name: "log2", evaluate: f32::log2, evaluate_f64: f64::log2, shape: MONOTONIC_FROM_ZERO, cost: 1.0,
        halide: "(lambda v: hl.cast(v.type(), hl.log(hl.f64(v)) / hl.log(hl.f64(2))))",
        summary: "The logarithm to base 2.",
    }
    Log10 {
        name: "log10", evaluate: f32::log10, evaluate_f64: f64::log10, shape: MONOTONIC_FROM_ZERO, cost: 2.0,
        halide: "(lambda v: hl.cast(v.type(), hl.log(hl.f64(v)) / hl.log(hl.f64(10))))",
        summary: "The logarithm to base 10.",
    }
    Erf {
        name: "erf", evaluate: libm::erff, evaluate_f64: libm::erf, shape: MONOTONIC, cost: 5.0, halide: "hl.erf",
        summary: "The error function, which rises from -1 to 1.",
    }
}

impl UnaryMath {
    pub fn is_rounding(self) -> bool {
        self.info().shape == UnaryShape::Rounding
    }

    /// Whether WGSL has it, and so the kernel IR. Lowering expands the others.
    pub fn is_native(self) -> bool {
        !matches!(self, Self::Log10 | Self::Erf)
    }
}

/// A row of [`BinaryMath`]. The columns that it shares with [`UnaryMathInfo`] mean the same.
pub struct BinaryMathInfo {
    pub name: &'static str,
    /// The names of the arguments, for hints and for the summary.
    pub params: [&'static str; 2],
    pub evaluate: fn(f32, f32) -> f32,
    pub evaluate_f64: fn(f64, f64) -> f64,
    pub shape: BinaryShape,
    /// Whether a rounding error in an argument can change the result by much, as across a branch cut.
    pub is_discontinuous: bool,
    pub cost: f32,
    pub halide: &'static str,
    pub summary: &'static str,
}

/// How interval analysis bounds a function of two arguments.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BinaryShape {
    /// Monotonic in each argument for a positive base, with `pow`'s special cases for other bases.
    Power,
    /// Nothing is known but the range of results.
    Bounded { range: [f32; 2] },
}

table! {
    /// A function of two floats. Integer arguments are converted to `f32`.
    BinaryMath: BinaryMathInfo;

    Pow {
        name: "pow", params: ["base", "exponent"], evaluate: f32::powf, evaluate_f64: f64::powf,
        shape: BinaryShape::Power, is_discontinuous: false, cost: 4.0, halide: "hl.pow",
        summary: "`base` to the power `exponent`. The base may be negative if the exponent is whole.",
    }
    Atan2 {
        name: "atan2", params: ["y", "x"], evaluate: f32::atan2, evaluate_f64: f64::atan2,
        shape: BinaryShape::Bounded { range: [-PI, PI] }, is_discontinuous: true, cost: 4.0, halide: "hl.atan2",
        summary: "The angle of the point `(x, y)`, from -π to π.",
    }
}

/// A row of [`BitCount`]. The columns that it shares with [`UnaryMathInfo`] mean the same.
pub struct BitCountInfo {
    pub name: &'static str,
    /// Takes the argument's bits, zero-extended, and its type's width.
    pub evaluate: fn(bits: u64, width: u32) -> u32,
    /// The least and the greatest result for a range of non-negative arguments.
    pub range: fn(arguments: [u64; 2], width: u32) -> [u32; 2],
    pub cost: f32,
    pub halide: &'static str,
    pub summary: &'static str,
}

table! {
    /// A count of some of an integer's bits. The result has the argument's type, and is at most its width.
    BitCount: BitCountInfo;

    Popcount {
        name: "popcount",
        evaluate: |bits, _| bits.count_ones(),
        range: |[_, high], _| [0, significant_bits(high)],
        cost: 1.0, halide: "hl.popcount", summary: "The number of bits that are set.",
    }
    LeadingZeros {
        name: "count_leading_zeros",
        evaluate: |bits, width| width - significant_bits(bits),
        range: |[low, high], width| [width - significant_bits(high), width - significant_bits(low)],
        cost: 1.0, halide: "hl.count_leading_zeros",
        summary: "The zero bits above the highest set one, in the type's own width.",
    }
    TrailingZeros {
        name: "count_trailing_zeros",
        evaluate: |bits, width| bits.trailing_zeros().min(width),
        range: |[low, high], width| [0, if low > 0 { high.ilog2() } else { width }],
        cost: 1.0, halide: "hl.count_trailing_zeros",
        summary: "The zero bits below the lowest set one, in the type's own width.",
    }
}

impl BitCount {
    /// The count for the low `width` of `bits`.
    #[inline]
    pub fn apply(self, bits: u64, width: u32) -> u32 {
        (self.info().evaluate)(bits & (u64::MAX >> (64 - width)), width)
    }
}

fn significant_bits(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}
