//! The opcodes for the graph's operations, and for common pairs of opcodes.

use crate::code::Opcode;
use crate::op::Op;

/// The opcode that does one and then the other. Its first operand is the first's, and its second the second's.
pub fn fused(first: Opcode, second: Opcode) -> Option<Opcode> {
    use Opcode::*;
    Some(match (first, second) {
        (LoadM, AddM) => LoadSumMM,
        (LoadM, SubM) => LoadDifferenceMM,
        (LoadM, FAddM) => LoadFSumMM,
        (LoadM, FAddK) => LoadFSumMK,
        (LoadM, FSubM) => LoadFDifferenceMM,
        (LoadM, FMulM) => LoadFProductMM,
        (LoadM, FMulK) => LoadFProductMK,
        (Load1, FromI32) => FLoad1,
        (Load2, FromI32) => FLoad2,
        (MinK, MaxK) => MinMaxKK,
        (AddK, ShrK) => AddShrKK,
        (MulK, ShrK) => MulShrKK,
        (MulK, UShrK) => MulUShrKK,
        (FMaxK, FMinK) => FMaxFMinKK,
        (ToI32, UMinK) => ToI32UMinK,
        _ => return None,
    })
}

pub fn unary_opcode(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::Abs => Opcode::Abs,
        Op::Floor => Opcode::Floor,
        Op::Ceil => Opcode::Ceil,
        Op::Round => Opcode::Round,
        Op::Trunc => Opcode::Trunc,
        Op::Sqrt => Opcode::Sqrt,
        Op::FromI32 => Opcode::FromI32,
        Op::ToI32 => Opcode::ToI32,
        Op::SaturateToI32 => Opcode::SaturateToI32,
        Op::ZeroNan => Opcode::ZeroNan,
        _ => return None,
    })
}

/// With the accumulator on the left and on the right, each for an operand in memory and for a scalar.
pub fn binary_opcodes(op: Op) -> Option<[[Opcode; 2]; 2]> {
    use Opcode::*;
    Some(match op {
        Op::Add => [[AddM, AddK]; 2],
        Op::Sub => [[SubM, SubK], [SubFromM, SubFromK]],
        Op::Mul => [[MulM, MulK]; 2],
        Op::Min => [[MinM, MinK]; 2],
        Op::Max => [[MaxM, MaxK]; 2],
        Op::UMin => [[UMinM, UMinK]; 2],
        Op::UMax => [[UMaxM, UMaxK]; 2],
        Op::And => [[AndM, AndK]; 2],
        Op::Or => [[OrM, OrK]; 2],
        Op::Xor => [[XorM, XorK]; 2],
        Op::Eq => [[EqM, EqK]; 2],
        Op::Lt => [[LtM, LtK], [GtM, GtK]],
        Op::ULt => [[ULtM, ULtK], [UGtM, UGtK]],
        Op::FAdd => [[FAddM, FAddK]; 2],
        Op::FSub => [[FSubM, FSubK], [FSubFromM, FSubFromK]],
        Op::FMul => [[FMulM, FMulK]; 2],
        Op::FDiv => [[FDivM, FDivK], [FDivIntoM, FDivIntoK]],
        Op::FMin => [[FMinM, FMinK]; 2],
        Op::FMax => [[FMaxM, FMaxK]; 2],
        Op::FEq => [[FEqM, FEqK]; 2],
        Op::FLt => [[FLtM, FLtK], [FGtM, FGtK]],
        Op::FLe => [[FLeM, FLeK], [FGeM, FGeK]],
        _ => return None,
    })
}
