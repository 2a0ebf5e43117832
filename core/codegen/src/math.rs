//! The name of each math function in each target language.

use naga::MathFunction;
use tintype_plan::{BinaryMath, BitCount, UnaryMath};

pub struct TargetNames {
    /// For WGSL, and for the other languages that naga writes.
    pub naga: MathFunction,
    /// A CUDA C++ function, or one of the generated file's helpers. Several are composed, the first innermost.
    pub cuda: &'static [&'static str],
}

pub fn unary(function: UnaryMath) -> TargetNames {
    match function {
        UnaryMath::Floor => TargetNames { naga: MathFunction::Floor, cuda: &["floorf"] },
        UnaryMath::Ceil => TargetNames { naga: MathFunction::Ceil, cuda: &["ceilf"] },
        UnaryMath::Round => TargetNames { naga: MathFunction::Round, cuda: &["rintf"] },
        UnaryMath::Trunc => TargetNames { naga: MathFunction::Trunc, cuda: &["truncf"] },
        UnaryMath::Sqrt => TargetNames { naga: MathFunction::Sqrt, cuda: &["sqrtf"] },
        UnaryMath::Exp => TargetNames { naga: MathFunction::Exp, cuda: &["expf"] },
        UnaryMath::Log => TargetNames { naga: MathFunction::Log, cuda: &["logf"] },
        UnaryMath::Sin => TargetNames { naga: MathFunction::Sin, cuda: &["sinf"] },
        UnaryMath::Cos => TargetNames { naga: MathFunction::Cos, cuda: &["cosf"] },
        UnaryMath::Tan => TargetNames { naga: MathFunction::Tan, cuda: &["tanf"] },
        UnaryMath::Asin => TargetNames { naga: MathFunction::Asin, cuda: &["asinf"] },
        UnaryMath::Acos => TargetNames { naga: MathFunction::Acos, cuda: &["acosf"] },
        UnaryMath::Atan => TargetNames { naga: MathFunction::Atan, cuda: &["atanf"] },
        UnaryMath::Sinh => TargetNames { naga: MathFunction::Sinh, cuda: &["sinhf"] },
        UnaryMath::Cosh => TargetNames { naga: MathFunction::Cosh, cuda: &["coshf"] },
        UnaryMath::Tanh => TargetNames { naga: MathFunction::Tanh, cuda: &["precise_tanh"] },
    }
}

pub fn binary(function: BinaryMath) -> TargetNames {
    match function {
        BinaryMath::Pow => TargetNames { naga: MathFunction::Pow, cuda: &["powf"] },
        BinaryMath::Atan2 => TargetNames { naga: MathFunction::Atan2, cuda: &["atan2f"] },
    }
}

pub fn bit_count(count: BitCount) -> TargetNames {
    match count {
        BitCount::Popcount => TargetNames { naga: MathFunction::CountOneBits, cuda: &["__popc"] },
        BitCount::LeadingZeros => TargetNames { naga: MathFunction::CountLeadingZeros, cuda: &["__clz"] },
        BitCount::TrailingZeros => TargetNames { naga: MathFunction::CountTrailingZeros, cuda: &["__brev", "__clz"] },
    }
}
