//! The kernel's operations, as nodes.

use tintype_ir::interval::Interval;
use tintype_plan::{Binary, BinaryMath, BitCount, Op as KernelOp, Unary, UnaryMath, Value, ValueId, Word};

use super::Translator;
use super::algebra::SIGN;
use super::graph::{Graph, Key, NodeId, ZERO};
use crate::code::WORKGROUP_ID;
use crate::op::Op;

const ONE: u32 = 1_f32.to_bits();

impl Translator<'_> {
    pub(super) fn compute(&mut self, id: ValueId) {
        let Value { op, ty, .. } = self.kernel.values[id];
        let node = match op {
            KernelOp::WorkgroupId(axis) => Graph::driver_register(WORKGROUP_ID + usize::from(axis)),
            KernelOp::ThreadId(axis) => self.thread_id[usize::from(axis)],
            KernelOp::Param(word) => self.graph.leaf(Op::Param, word, Interval::UNBOUNDED),
            KernelOp::Unary(op, operand) if ty == Word::F64 || self.ty(operand) == Word::F64 => {
                self.values[id.index()] = self.double_unary(op, operand, ty);
                return;
            }
            KernelOp::Binary(op, left, right) if ty == Word::F64 || self.ty(left) == Word::F64 => {
                self.values[id.index()] = self.double_binary(op, left, right);
                return;
            }
            KernelOp::Unary(op, operand) => {
                let node = self.value(operand);
                unary(&mut self.graph, op, self.kernel.values[operand].ty, ty, node)
            }
            KernelOp::Binary(op, left, right) => {
                let (ty, left, right) = (self.ty(left), self.value(left), self.value(right));
                binary(&mut self.graph, op, ty, left, right)
            }
            KernelOp::Select { condition, then, otherwise } => {
                let args = [self.value(condition), self.value(then), self.value(otherwise)];
                self.graph.apply(Op::Select, &args)
            }
            KernelOp::Load { memory, index } => {
                let index = self.value(index);
                self.load(memory, index)
            }
            // A constant is made where it is used, and a plan for a CPU has none of the others.
            KernelOp::Const(_)
            | KernelOp::Bound
            | KernelOp::LoadVector { .. }
            | KernelOp::Lane { .. }
            | KernelOp::Shuffle { .. } => ZERO,
        };
        self.values[id.index()] = [node, ZERO];
    }

    fn ty(&self, id: ValueId) -> Word {
        self.kernel.values[id].ty
    }

    fn double_unary(&mut self, op: Unary, operand: ValueId, to: Word) -> [NodeId; 2] {
        let (low, high) = (self.value(operand), self.values[operand.index()][1]);
        let op = match (op, self.ty(operand), to) {
            (Unary::LowWord, ..) => return [low, ZERO],
            (Unary::HighWord, ..) => return [high, ZERO],
            (Unary::Neg, ..) => return [low, self.graph.with(Op::Xor, high, SIGN)],
            (Unary::Abs, ..) => return [low, self.graph.with(Op::And, high, !SIGN)],
            (_, Word::F32, _) => Op::DFromF32,
            (_, Word::I32, _) => Op::DFromI32,
            (_, Word::U32, _) => Op::DFromU32,
            (.., Word::F32) => Op::DToF32,
            (.., Word::I32) => Op::DToI32,
            (.., Word::U32) => Op::DToU32,
            _ => Op::DSqrt,
        };
        self.double(op, &[low, high])
    }

    fn double_binary(&mut self, op: Binary, left: ValueId, right: ValueId) -> [NodeId; 2] {
        let op = match op {
            Binary::JoinWords => return [self.value(left), self.value(right)],
            Binary::Add => Op::DAdd,
            Binary::Sub => Op::DSub,
            Binary::Mul => Op::DMul,
            Binary::Div => Op::DDiv,
            Binary::Eq => Op::DEq,
            Binary::Lt => Op::DLt,
            _ => Op::DLe,
        };
        let ([a, b], [c, d]) = (self.values[left.index()], self.values[right.index()]);
        self.double(op, &[a, b, c, d])
    }

    /// The high word's node comes right after the low word's.
    fn double(&mut self, op: Op, args: &[NodeId]) -> [NodeId; 2] {
        let low = self.graph.intern(Key::new(op, args), false, Interval::UNBOUNDED);
        [low, self.graph.intern(Key::new(Op::High, &[low]), false, Interval::UNBOUNDED)]
    }
}

fn unary(graph: &mut Graph, op: Unary, from: Word, to: Word, x: NodeId) -> NodeId {
    let op = match op {
        Unary::Neg if from == Word::F32 => return graph.with(Op::Xor, x, SIGN),
        Unary::Neg => return graph.apply(Op::Sub, &[ZERO, x]),
        Unary::Not => return graph.not(x),
        Unary::Abs if from == Word::F32 => return graph.with(Op::And, x, !SIGN),
        Unary::Abs => Op::Abs,
        Unary::Count(BitCount::Popcount) => Op::Popcount,
        Unary::Count(BitCount::LeadingZeros) => Op::LeadingZeros,
        Unary::Count(BitCount::TrailingZeros) => Op::TrailingZeros,
        Unary::Math(function) => return math(graph, function, x),
        Unary::Convert => match (from, to) {
            (Word::I32, _) => Op::FromI32,
            (Word::U32, _) => Op::FromU32,
            (_, Word::I32) => Op::ToI32,
            _ => Op::ToU32,
        },
        Unary::PackHalf => Op::PackHalf,
        Unary::UnpackHalf => Op::UnpackHalf,
        Unary::Bitcast | Unary::Subgroup(_) | Unary::LowWord | Unary::HighWord => return x,
    };
    graph.apply(op, &[x])
}

fn math(graph: &mut Graph, function: UnaryMath, x: NodeId) -> NodeId {
    let op = match function {
        UnaryMath::Floor => Op::Floor,
        UnaryMath::Ceil => Op::Ceil,
        UnaryMath::Round => Op::Round,
        UnaryMath::Trunc => Op::Trunc,
        UnaryMath::Sqrt => Op::Sqrt,
        UnaryMath::Exp => Op::Exp,
        UnaryMath::Exp2 => Op::Exp2,
        UnaryMath::Log => Op::Log,
        UnaryMath::Log2 => Op::Log2,
        UnaryMath::Sin => Op::Sin,
        UnaryMath::Cos => Op::Cos,
        UnaryMath::Sinh => Op::Sinh,
        UnaryMath::Cosh => Op::Cosh,
        UnaryMath::Tanh => Op::Tanh,
        UnaryMath::Tan => {
            let args = [graph.apply(Op::Sin, &[x]), graph.apply(Op::Cos, &[x])];
            return graph.apply(Op::FDiv, &args);
        }
        UnaryMath::Atan => return graph.with(Op::Atan2, x, ONE),
        UnaryMath::Asin | UnaryMath::Acos => {
            let one = graph.constant(ONE);
            let factors = [graph.apply(Op::FSub, &[one, x]), graph.apply(Op::FAdd, &[one, x])];
            let square = graph.apply(Op::FMul, &factors);
            let other = graph.apply(Op::Sqrt, &[square]);
            return graph.apply(Op::Atan2, &if function == UnaryMath::Asin { [x, other] } else { [other, x] });
        }
        UnaryMath::Log10 | UnaryMath::Erf => unreachable!("lowering expands it"),
    };
    graph.apply(op, &[x])
}

fn binary(graph: &mut Graph, op: Binary, ty: Word, a: NodeId, b: NodeId) -> NodeId {
    let by_type = |signed, unsigned, float| match ty {
        Word::F32 => float,
        Word::U32 => unsigned,
        _ => signed,
    };
    let op = match op {
        Binary::Add => by_type(Op::Add, Op::Add, Op::FAdd),
        Binary::Sub => by_type(Op::Sub, Op::Sub, Op::FSub),
        Binary::Mul => by_type(Op::Mul, Op::Mul, Op::FMul),
        Binary::Div => by_type(Op::UDiv, Op::UDiv, Op::FDiv),
        Binary::Rem => return remainder(graph, a, b),
        Binary::Min => by_type(Op::Min, Op::UMin, Op::FMin),
        Binary::Max => by_type(Op::Max, Op::UMax, Op::FMax),
        Binary::Shl => Op::Shl,
        Binary::Shr => by_type(Op::Shr, Op::UShr, Op::UShr),
        Binary::And => Op::And,
        Binary::Or => Op::Or,
        Binary::Xor => Op::Xor,
        Binary::Eq => by_type(Op::Eq, Op::Eq, Op::FEq),
        Binary::Ne => {
            let equal = binary(graph, Binary::Eq, ty, a, b);
            return graph.not(equal);
        }
        Binary::Lt => by_type(Op::Lt, Op::ULt, Op::FLt),
        Binary::Le if ty == Word::F32 => Op::FLe,
        Binary::Le => return at_most(graph, by_type(Op::Lt, Op::ULt, Op::Lt), a, b),
        Binary::Math(BinaryMath::Pow) => Op::Pow,
        Binary::Math(BinaryMath::Atan2) => Op::Atan2,
        Binary::JoinWords => unreachable!("it gives an f64"),
    };
    graph.apply(op, &[a, b])
}

/// `a <= b`, from the comparison `less`. A constant moves by one if it can, which saves the complement.
fn at_most(graph: &mut Graph, less: Op, a: NodeId, b: NodeId) -> NodeId {
    let least = if less == Op::Lt { i32::MIN } else { 0 };
    if let Some(number) = graph.number(b).map(|number| number.wrapping_add(1)).filter(|&above| above != least) {
        graph.with(less, a, number as u32)
    } else if let Some(number) = graph.number(a).filter(|&number| number != least) {
        let below = graph.constant(number.wrapping_sub(1) as u32);
        graph.apply(less, &[below, b])
    } else {
        let greater = graph.apply(less, &[b, a]);
        graph.not(greater)
    }
}

fn remainder(graph: &mut Graph, dividend: NodeId, divisor: NodeId) -> NodeId {
    let number = graph.number(divisor).filter(|&number| number > 0);
    if let Some(number) = number.filter(|number| number.count_ones() == 1) {
        return graph.with(Op::And, dividend, number as u32 - 1);
    }
    let (quotient, negated) = (graph.apply(Op::UDiv, &[dividend, divisor]), graph.apply(Op::Sub, &[ZERO, divisor]));
    let multiple = graph.apply(Op::Mul, &[quotient, negated]);
    let remainder = graph.apply(Op::Add, &[dividend, multiple]);
    if let Some(number) = number {
        graph.limit(remainder, graph[remainder].range.intersection(Interval::below(number as u32)));
    }
    remainder
}
