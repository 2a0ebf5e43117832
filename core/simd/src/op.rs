//! The operations of the translator's graph and of the scalar machine, and what they compute on one lane.

/// Values are 32 bits with no type. A truth is 0 or all ones, as in a vector's mask.
///
/// Integers are signed unless the name starts with `U`. Those that start with `F` are on `f32`s. Those that start with
/// `D` take each `f64` as its low and high words, and give the low word of one, after which `High` gives the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Default)]
pub enum Op {
    #[default]
    Move,
    Add,
    Sub,
    Mul,
    MulAdd,
    UDiv,
    /// By a positive divisor.
    DivFloor,
    Min,
    Max,
    UMin,
    UMax,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    UShr,
    Eq,
    Lt,
    ULt,
    Abs,
    Select,
    Popcount,
    LeadingZeros,
    TrailingZeros,
    FAdd,
    FSub,
    FMul,
    FMulAdd,
    FDiv,
    FMin,
    FMax,
    FEq,
    FLt,
    FLe,
    Floor,
    Ceil,
    Round,
    Trunc,
    Sqrt,
    Exp,
    Exp2,
    Log,
    Log2,
    Sin,
    Cos,
    Sinh,
    Cosh,
    Tanh,
    Pow,
    Atan2,
    FromI32,
    FromU32,
    ToI32,
    ToU32,
    /// To the whole range of `i32`, with NaN as 0.
    SaturateToI32,
    ZeroNan,
    PackHalf,
    UnpackHalf,
    DAdd,
    DSub,
    DMul,
    DDiv,
    DSqrt,
    DEq,
    DLt,
    DLe,
    DFromF32,
    DFromI32,
    DFromU32,
    DToF32,
    DToI32,
    DToU32,
    High,

    // Leaves of the graph.
    Const,
    Param,
    /// A register that the driver or control flow sets.
    Variable,
    /// The lane's position in its strip.
    Lane,

    // Accesses. In the graph the first argument is the uniform part of the index, and a written value is the second.
    Load,
    Store,
    /// Stores that together fill their stride. Its values are up to three words, in which narrow elements are packed.
    Interleave,
    /// The varying part of the index is the third argument.
    Gather,
    Scatter,
    Atomic,

    // Control flow, for the scalar machine.
    JumpIf,
    JumpUnless,
    JumpUnlessLess,
    /// Counts a register up, and jumps back while it is below the second argument.
    Next,
    /// Narrows a range of lanes to the first and the last that are set in a mask.
    Trim,
    /// Runs a segment of vector code.
    Segment,
    /// Advances a loop's index by as many steps as the microkernel can take.
    Contract,
    /// Returns to the driver, which resumes after it once the workgroup's other rows have come this far.
    Barrier,
}

impl Op {
    /// The arguments of an operation that the vector machine has a call for.
    pub fn arity(self) -> usize {
        match self {
            Op::DAdd | Op::DSub | Op::DMul | Op::DDiv | Op::DEq | Op::DLt | Op::DLe => 4,
            Op::DSqrt | Op::DToF32 | Op::DToI32 | Op::DToU32 => 2,
            Op::UDiv | Op::Shl | Op::Shr | Op::UShr | Op::Pow | Op::Atan2 => 2,
            _ => 1,
        }
    }
}

/// The greatest floats that the integer types hold.
pub const MAX_I32_FLOAT: f32 = 2_147_483_520.0;
pub const MAX_U32_FLOAT: f32 = 4_294_967_040.0;

/// Applies an arithmetic operation. The high word of an `f64` is in the result's high half.
#[inline(always)]
pub fn evaluate(op: Op, a: u32, b: u32, later: impl Fn(usize) -> u32) -> u64 {
    let (x, y, i, j) = (f32::from_bits(a), f32::from_bits(b), a as i32, b as i32);
    let join = |low: u32, high: u32| f64::from_bits(u64::from(high) << 32 | u64::from(low));
    let (left, right) = (join(a, b), || join(later(2), later(3)));
    let truth = |holds: bool| u32::from(holds).wrapping_neg();
    u64::from(match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::MulAdd => a.wrapping_mul(b).wrapping_add(later(2)),
        Op::UDiv => a.checked_div(b).unwrap_or(0),
        Op::DivFloor => i.div_euclid(j.max(1)) as u32,
        Op::Min => i.min(j) as u32,
        Op::Max => i.max(j) as u32,
        Op::UMin => a.min(b),
        Op::UMax => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Shl => a.wrapping_shl(b),
        Op::Shr => i.wrapping_shr(b) as u32,
        Op::UShr => a.wrapping_shr(b),
        Op::Eq => truth(a == b),
        Op::Lt => truth(i < j),
        Op::ULt => truth(a < b),
        Op::Abs => i.unsigned_abs(),
        Op::Select => a & b | !a & later(2),
        Op::Popcount => a.count_ones(),
        Op::LeadingZeros => a.leading_zeros(),
        Op::TrailingZeros => a.trailing_zeros(),
        Op::FAdd => (x + y).to_bits(),
        Op::FSub => (x - y).to_bits(),
        Op::FMul => (x * y).to_bits(),
        Op::FMulAdd => (x * y + f32::from_bits(later(2))).to_bits(),
        Op::FDiv => (x / y).to_bits(),
        Op::FMin => {
            if x < y || y.is_nan() {
                a
            } else {
                b
            }
        }
        Op::FMax => {
            if x > y || y.is_nan() {
                a
            } else {
                b
            }
        }
        Op::FEq => truth(x == y),
        Op::FLt => truth(x < y),
        Op::FLe => truth(x <= y),
        Op::Floor => x.floor().to_bits(),
        Op::Ceil => x.ceil().to_bits(),
        Op::Round => x.round_ties_even().to_bits(),
        Op::Trunc => x.trunc().to_bits(),
        Op::Sqrt => x.sqrt().to_bits(),
        Op::Exp => x.exp().to_bits(),
        Op::Exp2 => x.exp2().to_bits(),
        Op::Log => x.ln().to_bits(),
        Op::Log2 => x.log2().to_bits(),
        Op::Sin => x.sin().to_bits(),
        Op::Cos => x.cos().to_bits(),
        Op::Sinh => x.sinh().to_bits(),
        Op::Cosh => x.cosh().to_bits(),
        Op::Tanh => x.tanh().to_bits(),
        Op::Pow => x.powf(y).to_bits(),
        Op::Atan2 => x.atan2(y).to_bits(),
        Op::FromI32 => (i as f32).to_bits(),
        Op::FromU32 => (a as f32).to_bits(),
        Op::ToI32 => (x as i32).min(MAX_I32_FLOAT as i32) as u32,
        Op::ToU32 => (x as u32).min(MAX_U32_FLOAT as u32),
        Op::SaturateToI32 => x as i32 as u32,
        Op::ZeroNan => a & truth(!x.is_nan()),
        Op::PackHalf => half::f16::from_f32(x).to_bits().into(),
        Op::UnpackHalf => half::f16::from_bits(a as u16).to_f32().to_bits(),
        Op::DAdd => return (left + right()).to_bits(),
        Op::DSub => return (left - right()).to_bits(),
        Op::DMul => return (left * right()).to_bits(),
        Op::DDiv => return (left / right()).to_bits(),
        Op::DSqrt => return left.sqrt().to_bits(),
        Op::DEq => truth(left == right()),
        Op::DLt => truth(left < right()),
        Op::DLe => truth(left <= right()),
        Op::DFromF32 => return f64::from(x).to_bits(),
        Op::DFromI32 => return f64::from(i).to_bits(),
        Op::DFromU32 => return f64::from(a).to_bits(),
        Op::DToF32 => (left as f32).to_bits(),
        Op::DToI32 => left as i32 as u32,
        Op::DToU32 => left as u32,
        _ => a,
    })
}

/// [`evaluate`], for where speed matters less than size.
#[inline(never)]
pub fn apply(op: Op, args: [u32; 4]) -> u64 {
    evaluate(op, args[0], args[1], |index| args[index])
}
