//! A kernel's values, as `naga` expressions.

use naga::{BinaryOperator, BuiltIn, Expression, GatherMode, Literal, MathFunction, UnaryOperator, VectorSize};
use tintype_plan::{Binary, Combine, MemoryId, Op, Shape, Shuffle, Unary, Value, ValueId, Word};

use super::builder::Expr;
use super::declare::{self, scalar};
use super::function::NagaTranslator;
use crate::math;

impl NagaTranslator<'_> {
    /// A constant, or a value that is already defined.
    pub fn value(&mut self, id: ValueId) -> Expr {
        match self.kernel.values[id] {
            Value { op: Op::Const(bits), ty, .. } => self.constant(ty, bits),
            _ => self.values[id].expect("a verified value is visible"),
        }
    }

    pub fn operation(&mut self, id: ValueId) -> Expr {
        let Value { op, ty, .. } = self.kernel.values[id];
        match op {
            Op::WorkgroupId(axis) => self.built_in_id("workgroup_id", BuiltIn::WorkGroupId, axis),
            Op::ThreadId(axis) => self.built_in_id("thread_id", BuiltIn::LocalInvocationId, axis),
            Op::Param(index) => {
                let pointer = self.builder.component(self.params.expect("a verified param exists"), index);
                self.builder.load(pointer)
            }
            Op::Unary(unary, operand) => {
                let operand = self.first_operand(op, operand);
                self.unary(unary, operand, ty)
            }
            Op::Binary(Binary::JoinWords, low, high) => self.join_words([low, high]),
            Op::Binary(binary, left, right) => {
                let (left, right) = (self.first_operand(op, left), self.value(right));
                self.binary(binary, left, right)
            }
            Op::Select { condition, then, otherwise } => {
                let condition = self.first_operand(op, condition);
                let (accept, reject) = (self.value(then), self.value(otherwise));
                self.builder.add(Expression::Select { condition, accept, reject })
            }
            Op::Load { memory, index } if self.kernel.memories[memory].shape == Shape::Vector => {
                let pointer = self.lane_pointer(memory, index);
                self.builder.load(pointer)
            }
            Op::Load { memory, index } | Op::LoadVector { memory, index } => {
                let pointer = self.element(memory, index);
                self.builder.load(pointer)
            }
            Op::Lane { vector, lane } => {
                let vector = self.value(vector);
                self.builder.component(vector, lane.into())
            }
            Op::Shuffle { value, source, width } => self.shuffle(value, source, width, ty),
            Op::Const(_) | Op::Bound => unreachable!("{op:?} is not computed"),
        }
    }

    /// `naga` reinterprets only between scalars of one width, so an `f64`'s words pass through a `u64`.
    fn join_words(&mut self, words: [ValueId; 2]) -> Expr {
        let constant = math::f64_constant(self.kernel, words);
        if let Some(number) = constant.filter(|number| number.is_finite()) {
            return self.builder.literal(Literal::F64(number));
        }
        let [mut low, high] = words.map(|word| self.value(word));
        if constant.is_some() {
            // A driver that saw an infinity or a NaN might assume it away.
            let zero = self.opaque_zero(Word::U32);
            low = self.builder.binary(BinaryOperator::InclusiveOr, low, zero);
        }
        let [low, high] = [low, high].map(|word| self.builder.convert(word, naga::Scalar::U64));
        let high = self.builder.binary_literal(BinaryOperator::ShiftLeft, high, Literal::U32(32));
        let bits = self.builder.binary(BinaryOperator::InclusiveOr, low, high);
        self.builder.bitcast(bits, naga::Scalar::F64)
    }

    fn shuffle(&mut self, value: ValueId, source: Shuffle, width: u8, ty: Word) -> Expr {
        let argument = self.value(value);
        let mode = match source {
            Shuffle::Lane(lane) => {
                let (lane, last) = (self.value(lane), Literal::U32(u32::from(width) - 1));
                GatherMode::Shuffle(self.builder.binary_literal(BinaryOperator::And, lane, last))
            }
            Shuffle::Xor(mask) => GatherMode::ShuffleXor(self.constant(Word::U32, mask.into())),
            Shuffle::Up(distance) => GatherMode::ShuffleUp(self.constant(Word::U32, distance.into())),
        };
        let result =
            self.builder.add(Expression::SubgroupOperationResult { ty: declare::scalar_type(self.module, ty) });
        self.builder.push(naga::Statement::SubgroupGather { mode, argument, result });
        result
    }

    /// A pointer to a word, or to a group of four in a vector memory.
    pub fn element(&mut self, memory: MemoryId, index: ValueId) -> Expr {
        let base = self.memories[memory];
        if self.kernel.memories[memory].is_single_word() {
            return base;
        }
        if self.hazards.local_arrays.contains(&memory) {
            let (index, zero) = (self.value(index), self.opaque_zero(Word::I32));
            let index = self.builder.binary(BinaryOperator::Add, index, zero);
            return self.builder.element(base, index);
        }
        if let Op::Const(index) = self.kernel.values[index].op {
            return self.builder.component(base, index);
        }
        let index = self.value(index);
        self.builder.element(base, index)
    }

    fn lane_pointer(&mut self, memory: MemoryId, index: ValueId) -> Expr {
        let base = self.memories[memory];
        if let Op::Const(index) = self.kernel.values[index].op {
            let group = self.builder.component(base, index / 4);
            return self.builder.component(group, index % 4);
        }
        let index = self.value(index);
        let group = self.builder.binary_literal(BinaryOperator::ShiftRight, index, Literal::U32(2));
        let lane = self.builder.binary_literal(BinaryOperator::And, index, Literal::I32(3));
        let group = self.builder.element(base, group);
        self.builder.element(group, lane)
    }

    fn constant(&mut self, ty: Word, bits: u32) -> Expr {
        let literal = match ty {
            Word::Bool => Literal::Bool(bits != 0),
            Word::I32 => Literal::I32(bits as i32),
            Word::U32 => Literal::U32(bits),
            // WGSL has no constant that isn't finite, and a driver that saw one might assume it away.
            Word::F32 if !f32::from_bits(bits).is_finite() => {
                let zero = self.opaque_zero(Word::I32);
                let bits = self.builder.binary_literal(BinaryOperator::InclusiveOr, zero, Literal::I32(bits as i32));
                return self.builder.bitcast(bits, scalar(ty));
            }
            // The shortest decimal for the greatest `f32` is a little above it, and Tint refuses that.
            Word::F32 if f32::from_bits(bits).abs() == f32::MAX => {
                let bits = self.builder.literal(Literal::U32(bits));
                return self.builder.bitcast(bits, scalar(ty));
            }
            Word::F32 => Literal::F32(f32::from_bits(bits)),
            Word::F64 => unreachable!("no constant is an F64"),
        };
        self.builder.literal(literal)
    }

    /// WGSL constant-folds an operation on literals, and rejects the shader if that overflows or gives a NaN. Binding
    /// one operand with `let` defers it to run time.
    fn first_operand(&mut self, op: Op, operand: ValueId) -> Expr {
        let (expr, values) = (self.value(operand), &self.kernel.values);
        if op.operands().any(|operand| !matches!(values[operand].op, Op::Const(_))) {
            return expr;
        }
        // `naga` gives no `let` to a bare literal.
        let copy = self.builder.convert(expr, scalar(values[operand].ty));
        self.builder.name(copy, "constant".into())
    }

    /// An integer 0 that a driver can't fold, as it doesn't know that grids are shorter than 2³¹.
    pub fn opaque_zero(&mut self, ty: Word) -> Expr {
        let id = self.built_in_id("workgroup_id", BuiltIn::WorkGroupId, 0);
        let zero = self.builder.binary_literal(BinaryOperator::ShiftRight, id, Literal::U32(31));
        if ty == Word::I32 { zero } else { self.builder.bitcast(zero, scalar(ty)) }
    }

    fn built_in_id(&mut self, name: &str, built_in: BuiltIn, axis: u8) -> Expr {
        let ty = declare::vector_type(self.module, VectorSize::Tri, Word::U32);
        let id = self.builder.built_in(name, ty, built_in);
        let along_axis = self.builder.component(id, axis.into());
        self.builder.convert(along_axis, scalar(Word::I32))
    }

    fn unary(&mut self, op: Unary, expr: Expr, to: Word) -> Expr {
        let builder = &mut self.builder;
        let function = match op {
            Unary::Neg => return builder.add(Expression::Unary { op: UnaryOperator::Negate, expr }),
            Unary::Not => {
                let op = if to == Word::Bool { UnaryOperator::LogicalNot } else { UnaryOperator::BitwiseNot };
                return builder.add(Expression::Unary { op, expr });
            }
            Unary::Convert => return builder.convert(expr, scalar(to)),
            Unary::Bitcast => return builder.bitcast(expr, scalar(to)),
            Unary::LowWord | Unary::HighWord => {
                let mut bits = builder.bitcast(expr, naga::Scalar::U64);
                if op == Unary::HighWord {
                    bits = builder.binary_literal(BinaryOperator::ShiftRight, bits, Literal::U32(32));
                }
                return builder.convert(bits, scalar(to));
            }
            Unary::PackHalf => return self.pack_half(expr),
            Unary::Subgroup(combine) => {
                let op = match combine {
                    Combine::Add => naga::SubgroupOperation::Add,
                    Combine::Min => naga::SubgroupOperation::Min,
                    Combine::Max => naga::SubgroupOperation::Max,
                };
                let result =
                    builder.add(Expression::SubgroupOperationResult { ty: declare::scalar_type(self.module, to) });
                let collective_op = naga::CollectiveOperation::Reduce;
                builder.push(naga::Statement::SubgroupCollectiveOperation {
                    op,
                    collective_op,
                    argument: expr,
                    result,
                });
                return result;
            }
            Unary::UnpackHalf => {
                let pair = builder.math(MathFunction::Unpack2x16float, expr, None);
                return builder.component(pair, 0);
            }
            Unary::Abs => MathFunction::Abs,
            Unary::Count(count) => math::bit_count(count).naga,
            Unary::Math(function) => math::unary(function).naga,
        };
        builder.math(function, expr, None)
    }

    /// AMD's GPUs and Direct3D pack by truncating, so the value is rounded first, to a multiple of an `f16`'s spacing.
    fn pack_half(&mut self, value: Expr) -> Expr {
        use BinaryOperator::{And, Greater, InclusiveOr, Multiply, Subtract};
        let (builder, power) = (&mut self.builder, |exponent: i32| Literal::U32(((exponent + 127) as u32) << 23));
        let bits = builder.bitcast(value, scalar(Word::U32));
        let mut binade = builder.binary_literal(And, bits, power(128));
        for (function, end) in [(MathFunction::Max, -14), (MathFunction::Min, 16)] {
            let end = builder.literal(power(end));
            binade = builder.math(function, binade, Some(end));
        }
        let (spacing, twice_the_bias) =
            (builder.binary_literal(Subtract, binade, Literal::U32(10 << 23)), builder.literal(power(127)));
        let inverse = builder.binary(Subtract, twice_the_bias, spacing);
        let [spacing, inverse] = [spacing, inverse].map(|bits| builder.bitcast(bits, scalar(Word::F32)));
        let steps = builder.binary(Multiply, value, inverse);
        let steps = builder.math(MathFunction::Round, steps, None);
        let rounded = builder.binary(Multiply, steps, spacing);

        let ty = declare::vector_type(self.module, VectorSize::Bi, Word::F32);
        let components = vec![rounded, builder.literal(Literal::F32(0.0))];
        let pair = builder.add(Expression::Compose { ty, components });
        let reject = builder.math(MathFunction::Pack2x16float, pair, None);
        let (sign, magnitude) =
            (builder.binary_literal(And, reject, Literal::U32(0x8000)), builder.math(MathFunction::Abs, rounded, None));
        let accept = builder.binary_literal(InclusiveOr, sign, Literal::U32(0x7c00));
        let condition = builder.binary_literal(Greater, magnitude, Literal::F32(half::f16::MAX.into()));
        builder.add(Expression::Select { condition, accept, reject })
    }

    fn binary(&mut self, op: Binary, left: Expr, right: Expr) -> Expr {
        let operator = match op {
            Binary::Min => return self.builder.math(MathFunction::Min, left, Some(right)),
            Binary::Max => return self.builder.math(MathFunction::Max, left, Some(right)),
            Binary::Math(function) => return self.builder.math(math::binary(function).naga, left, Some(right)),
            Binary::JoinWords => unreachable!("it has a translation of its own"),
            Binary::Add => BinaryOperator::Add,
            Binary::Sub => BinaryOperator::Subtract,
            Binary::Mul => BinaryOperator::Multiply,
            Binary::Div => BinaryOperator::Divide,
            Binary::Rem => BinaryOperator::Modulo,
            Binary::Shl => BinaryOperator::ShiftLeft,
            Binary::Shr => BinaryOperator::ShiftRight,
            // For `Bool`s too, since WGSL's `&&` and `||` compile to branches.
            Binary::And => BinaryOperator::And,
            Binary::Or => BinaryOperator::InclusiveOr,
            Binary::Xor => BinaryOperator::ExclusiveOr,
            Binary::Eq => BinaryOperator::Equal,
            Binary::Ne => BinaryOperator::NotEqual,
            Binary::Lt => BinaryOperator::Less,
            Binary::Le => BinaryOperator::LessEqual,
        };
        self.builder.binary(operator, left, right)
    }
}
