//! The name of each math function in each language, and the constants that are `f64`s.

use naga::MathFunction;
use tintype_plan::{BinaryMath, BitCount, Kernel, Op, UnaryMath, ValueId};

pub struct FunctionNames {
    /// For WGSL, and for the other languages that naga writes.
    pub naga: MathFunction,
    /// A CUDA C++ function, or one of the generated file's helpers. Several are composed, the first innermost.
    pub cuda: &'static [&'static str],
}

pub fn unary(function: UnaryMath) -> FunctionNames {
    match function {
        UnaryMath::Floor => FunctionNames { naga: MathFunction::Floor, cuda: &["floorf"] },
        UnaryMath::Ceil => FunctionNames { naga: MathFunction::Ceil, cuda: &["ceilf"] },
        UnaryMath::Round => FunctionNames { naga: MathFunction::Round, cuda: &["rintf"] },
        UnaryMath::Trunc => FunctionNames { naga: MathFunction::Trunc, cuda: &["truncf"] },
        UnaryMath::Sqrt => FunctionNames { naga: MathFunction::Sqrt, cuda: &["sqrtf"] },
        UnaryMath::Exp => FunctionNames { naga: MathFunction::Exp, cuda: &["expf"] },
        UnaryMath::Log => FunctionNames { naga: MathFunction::Log, cuda: &["logf"] },
        UnaryMath::Sin => FunctionNames { naga: MathFunction::Sin, cuda: &["sinf"] },
        UnaryMath::Cos => FunctionNames { naga: MathFunction::Cos, cuda: &["cosf"] },
        UnaryMath::Tan => FunctionNames { naga: MathFunction::Tan, cuda: &["tanf"] },
        UnaryMath::Asin => FunctionNames { naga: MathFunction::Asin, cuda: &["asinf"] },
        UnaryMath::Acos => FunctionNames { naga: MathFunction::Acos, cuda: &["acosf"] },
        UnaryMath::Atan => FunctionNames { naga: MathFunction::Atan, cuda: &["atanf"] },
        UnaryMath::Sinh => FunctionNames { naga: MathFunction::Sinh, cuda: &["sinhf"] },
        UnaryMath::Cosh => FunctionNames { naga: MathFunction::Cosh, cuda: &["coshf"] },
        UnaryMath::Tanh => FunctionNames { naga: MathFunction::Tanh, cuda: &["precise_tanh"] },
        UnaryMath::Exp2 => FunctionNames { naga: MathFunction::Exp2, cuda: &["exp2f"] },
        UnaryMath::Log2 => FunctionNames { naga: MathFunction::Log2, cuda: &["log2f"] },
        UnaryMath::Log10 | UnaryMath::Erf => unreachable!("a verified kernel has only native functions"),
    }
}

pub fn binary(function: BinaryMath) -> FunctionNames {
    match function {
        BinaryMath::Pow => FunctionNames { naga: MathFunction::Pow, cuda: &["powf"] },
        BinaryMath::Atan2 => FunctionNames { naga: MathFunction::Atan2, cuda: &["atan2f"] },
    }
}

pub fn bit_count(count: BitCount) -> FunctionNames {
    match count {
        BitCount::Popcount => FunctionNames { naga: MathFunction::CountOneBits, cuda: &["__popc"] },
        BitCount::LeadingZeros => FunctionNames { naga: MathFunction::CountLeadingZeros, cuda: &["__clz"] },
        BitCount::TrailingZeros => FunctionNames { naga: MathFunction::CountTrailingZeros, cuda: &["__brev", "__clz"] },
    }
}

/// The `f64` with these words, the low one first, if both are constants.
pub fn f64_constant(kernel: &Kernel, words: [ValueId; 2]) -> Option<f64> {
    let [Op::Const(low), Op::Const(high)] = words.map(|word| kernel.values[word].op) else { return None };
    Some(f64::from_bits(u64::from(high) << 32 | u64::from(low)))
}
