//! A kernel's values, as C++ expressions.

use tintype_plan::{Binary, MemoryId, Op, Shape, Shuffle, Unary, UnaryMath, Value, ValueId, Word};

use super::kernel::CudaTranslator;
use super::type_name;
use crate::math;

/// C++'s operator precedence, from the tightest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Atom,
    Prefix,
    Product,
    Sum,
    /// Shifts and bitwise operators, which get parentheses wherever a reader might doubt.
    Bits,
    Comparison,
    And,
    Or,
    Select,
}

#[derive(Clone)]
pub struct Expression {
    pub code: String,
    precedence: Precedence,
}

impl Expression {
    pub fn atom(code: String) -> Self {
        Self { code, precedence: Precedence::Atom }
    }
}

pub fn literal(ty: Word, bits: u32) -> String {
    match ty {
        Word::Bool => (bits != 0).to_string(),
        Word::I32 if bits as i32 == i32::MIN => "(-2147483647 - 1)".into(),
        Word::I32 => (bits as i32).to_string(),
        Word::U32 => format!("{bits}u"),
        Word::F32 if !f32::from_bits(bits).is_finite() => format!("__uint_as_float({bits:#x}u)"),
        Word::F32 => format!("{:?}f", f32::from_bits(bits)),
        Word::F64 => unreachable!("no constant is an F64"),
    }
}

/// CUDA's vector of four words.
pub fn vector_type(word: Word) -> &'static str {
    match word {
        Word::F32 => "float4",
        Word::I32 => "int4",
        _ => "uint4",
    }
}

impl CudaTranslator<'_> {
    /// A constant, or a value that is already defined.
    pub fn value(&self, id: ValueId) -> String {
        self.operand(id, Precedence::Select)
    }

    pub fn operation(&mut self, id: ValueId, cannot_overflow: bool) -> Expression {
        let Value { op, ty, .. } = self.kernel.values[id];
        let may_overflow = ty == Word::I32 && !cannot_overflow;
        let component = |whole: &str, index: u8| format!("{whole}.{}", ["x", "y", "z", "w"][usize::from(index)]);
        Expression::atom(match op {
            Op::Unary(op, operand) => return self.unary(op, operand, ty, may_overflow),
            Op::Binary(op, left, right) if self.compared_maxima.contains(&id) => {
                let maximum = self.binary(op, left, right, may_overflow);
                return self.call("hide_clamp", [maximum.code]);
            }
            Op::Binary(op, left, right) => return self.binary(op, left, right, may_overflow),
            Op::Select { condition, then, otherwise } => {
                let [then, otherwise] = [then, otherwise].map(|arm| self.operand(arm, Precedence::Sum));
                let code = format!("{} ? {then} : {otherwise}", self.operand(condition, Precedence::Or));
                return Expression { code, precedence: Precedence::Select };
            }
            // These four always get a variable, whose type makes the first two signed.
            Op::WorkgroupId(axis) => component("blockIdx", axis),
            Op::ThreadId(axis) => component("threadIdx", axis),
            Op::Param(index) => format!("params.{}", self.params[index as usize]),
            Op::Load { memory, index } => self.access(memory, index),
            Op::LoadVector { memory, index } => {
                self.helpers.note("load4");
                let index = self.vector_index(memory, index);
                format!("load4<{}>({}, {index})", vector_type(ty), self.memories[memory])
            }
            Op::Lane { vector, lane } => component(&self.value(vector), lane),
            Op::Shuffle { value, source, width } => {
                let (function, lane) = match source {
                    Shuffle::Lane(lane) => ("__shfl_sync", self.value(lane)),
                    Shuffle::Xor(mask) => ("__shfl_xor_sync", mask.to_string()),
                    Shuffle::Up(distance) => ("__shfl_up_sync", distance.to_string()),
                };
                format!("{function}(~0u, {}, {lane}, {width})", self.value(value))
            }
            Op::Const(_) | Op::Bound => unreachable!("{op:?} is not computed"),
        })
    }

    pub fn element(&self, memory: MemoryId, index: ValueId) -> String {
        let name = &self.memories[memory];
        if self.kernel.memories[memory].is_single_word() {
            name.clone()
        } else {
            format!("{name}[{}]", self.value(index))
        }
    }

    /// An element to load or to store.
    pub fn access(&mut self, memory: MemoryId, index: ValueId) -> String {
        let element = self.element(memory, index);
        if self.kernel.memories[memory].shape == Shape::Atomic { self.call("live", [element]).code } else { element }
    }

    pub fn call(&mut self, function: &str, arguments: impl IntoIterator<Item = String>) -> Expression {
        self.helpers.note(function);
        Expression::atom(format!("{function}({})", arguments.into_iter().collect::<Vec<_>>().join(", ")))
    }

    /// In parentheses if it binds more loosely than `loosest`.
    fn operand(&self, id: ValueId, loosest: Precedence) -> String {
        let Expression { code, precedence } = match self.kernel.values[id] {
            Value { op: Op::Const(bits), ty, .. } => {
                Expression { code: literal(ty, bits), precedence: Precedence::Prefix }
            }
            _ => self.values[id].clone().expect("a verified value is visible"),
        };
        if precedence > loosest { format!("({code})") } else { code }
    }

    /// `v` for `max(v, 0)`, since CUDA's conversion to an unsigned integer makes 0 of NaN and of what is negative.
    fn without_max_zero(&self, id: ValueId) -> ValueId {
        match self.kernel.values[id].op {
            Op::Binary(Binary::Max, value, floor)
                if self.kernel.values[floor].op == Op::Const(0) && self.names[id].is_none() =>
            {
                value
            }
            _ => id,
        }
    }

    /// The two floats that `low | high` rounds to the halves of a word, which one instruction does.
    fn packed_floats(&self, low: ValueId, high: ValueId) -> Option<[ValueId; 2]> {
        let op = |id: ValueId| self.kernel.values[id].op;
        let Op::Binary(Binary::Shl, high, count) = op(high) else { return None };
        match (op(low), op(high), op(count)) {
            (Op::Unary(Unary::PackHalf, low), Op::Unary(Unary::PackHalf, high), Op::Const(16)) => Some([low, high]),
            _ => None,
        }
    }

    /// If `id` is an unsigned byte or short of a word: that word, and the bytes by which `field_to_float` takes it.
    pub fn packed_field(&self, id: ValueId) -> Option<(ValueId, u32)> {
        let op = |id: ValueId| self.kernel.values[id].op;
        let Op::Binary(Binary::And, signed, mask) = op(id) else { return None };
        let Op::Unary(Unary::Bitcast, shifted) = op(signed) else { return None };
        let (word, byte) = match op(shifted) {
            _ if self.kernel.values[shifted].ty != Word::U32 => return None,
            Op::Binary(Binary::Shr, word, by) if let Op::Const(bits @ (8 | 16 | 24)) = op(by) => (word, bits / 8),
            _ => (shifted, 0),
        };
        match op(mask) {
            Op::Const(0xff) => Some((word, 0x3214 + byte)),
            Op::Const(0xffff) if byte <= 2 => Some((word, 0x3254 + 0x11 * byte)),
            _ => None,
        }
    }

    fn unary(&mut self, op: Unary, operand: ValueId, to: Word, may_overflow: bool) -> Expression {
        if let Some((word, bytes)) = self.packed_field(operand).filter(|_| (op, to) == (Unary::Convert, Word::F32)) {
            return self.call("field_to_float", [self.value(word), format!("{bytes:#x}")]);
        }
        let operand = if (op, to) == (Unary::Convert, Word::U32) { self.without_max_zero(operand) } else { operand };
        let (from, argument) = (self.kernel.values[operand].ty, self.value(operand));
        let prefix = |sign| Expression {
            code: format!("{sign}{}", self.operand(operand, Precedence::Atom)),
            precedence: Precedence::Prefix,
        };
        let function = match op {
            Unary::Neg if may_overflow => return self.call("wrapping_sub", ["0".into(), argument]),
            Unary::Neg => return prefix('-'),
            Unary::Not => return prefix(if to == Word::Bool { '!' } else { '~' }),
            Unary::Count(count) => {
                let count = self.call_math(math::bit_count(count), argument);
                return if to == Word::U32 { self.call("unsigned", [count.code]) } else { count };
            }
            Unary::LowWord => return Expression::atom(format!("unsigned(__double2loint({argument}))")),
            Unary::HighWord => return Expression::atom(format!("unsigned(__double2hiint({argument}))")),
            Unary::Convert if [from, to].contains(&Word::F64) => type_name(to),
            Unary::Math(UnaryMath::Sqrt) if to == Word::F64 => "::sqrt",
            Unary::Abs if to == Word::F64 => "::fabs",
            Unary::Abs if to == Word::F32 => "fabsf",
            Unary::Abs if may_overflow => "wrapping_abs",
            Unary::Abs => "abs",
            Unary::Convert => match to {
                Word::I32 => "to_int",
                Word::U32 => "to_unsigned",
                _ => "float",
            },
            Unary::Bitcast => match (from, to) {
                (Word::F32, Word::I32) => "__float_as_int",
                (Word::F32, Word::U32) => "__float_as_uint",
                (Word::I32, Word::F32) => "__int_as_float",
                (Word::U32, Word::F32) => "__uint_as_float",
                _ => type_name(to),
            },
            Unary::PackHalf => "pack_half",
            // A subgroup of one lane, since CUDA's compiler aggregates a warp's atomics by itself.
            Unary::Subgroup(_) => return Expression::atom(self.operand(operand, Precedence::Atom)),
            Unary::UnpackHalf => "unpack_half",
            Unary::Math(function) => return self.call_math(math::unary(function), argument),
        };
        self.call(function, [argument])
    }

    fn call_math(&mut self, names: math::FunctionNames, arguments: String) -> Expression {
        names.cuda.iter().fold(Expression::atom(arguments), |inner, function| self.call(function, [inner.code]))
    }

    fn binary(&mut self, op: Binary, left: ValueId, right: ValueId, may_overflow: bool) -> Expression {
        use Precedence::{And, Bits, Comparison, Or, Prefix, Product, Sum};
        let ty = self.kernel.values[left].ty;
        let infix = |sign: &str, precedence| {
            let (loosest_left, loosest_right) = match precedence {
                Product => (Product, Prefix),
                Sum => (Sum, Product),
                Comparison => (Sum, Sum),
                And => (And, Comparison),
                Or => (Comparison, Comparison),
                _ => (Prefix, Prefix),
            };
            let code = format!("{} {sign} {}", self.operand(left, loosest_left), self.operand(right, loosest_right));
            Expression { code, precedence }
        };
        let is_same_op =
            |operand: ValueId| matches!(self.kernel.values[operand].op, Op::Binary(inner, ..) if inner == op);
        let is_chained = ty == Word::I32 && (is_same_op(left) || is_same_op(right));
        // If told that `i * -2` can't overflow, CUDA 13.0 assumes that `a[i * -2 + 2]` never aliases `a[0]`.
        let has_negative_stride =
            ty == Word::I32 && matches!(self.kernel.values[right].op, Op::Const(bits) if (bits as i32) < -1);
        let function = match op {
            Binary::JoinWords => {
                return match math::f64_constant(self.kernel, [left, right]).filter(|number| number.is_finite()) {
                    Some(number) => Expression { code: format!("{number:?}"), precedence: Prefix },
                    None => self.call("__hiloint2double", [self.value(right), self.value(left)]),
                };
            }
            Binary::Add if may_overflow => "wrapping_add",
            Binary::Sub if may_overflow => "wrapping_sub",
            Binary::Mul if may_overflow || has_negative_stride => "wrapping_mul",
            Binary::Shl if may_overflow => {
                return Expression::atom(format!(
                    "int(unsigned({}) << {})",
                    self.value(left),
                    self.operand(right, Prefix)
                ));
            }
            Binary::Xor if ty == Word::U32 && self.kernel.values[right].op == Op::Const(1 << 31) => {
                return self.call("flip_top_bit", [self.value(left)]);
            }
            Binary::Or if let Some(floats) = self.packed_floats(left, right) => {
                return self.call("pack_halves", floats.map(|float| self.value(float)));
            }
            Binary::Min if ty == Word::F32 => "fminf",
            Binary::Max if ty == Word::F32 => "fmaxf",
            Binary::Min if is_chained => "chained_min",
            Binary::Max if is_chained => "chained_max",
            Binary::Min => "min",
            Binary::Max => "max",
            Binary::Math(function) => {
                let arguments = format!("{}, {}", self.value(left), self.value(right));
                return self.call_math(math::binary(function), arguments);
            }
            Binary::Add => return infix("+", Sum),
            Binary::Sub => return infix("-", Sum),
            Binary::Mul => return infix("*", Product),
            Binary::Div => return infix("/", Product),
            Binary::Rem => return infix("%", Product),
            Binary::Shl => return infix("<<", Bits),
            Binary::Shr => return infix(">>", Bits),
            Binary::And if ty == Word::Bool => return infix("&&", And),
            Binary::Or if ty == Word::Bool => return infix("||", Or),
            Binary::And => return infix("&", Bits),
            Binary::Or => return infix("|", Bits),
            Binary::Xor => return infix("^", Bits),
            Binary::Eq => return infix("==", Comparison),
            Binary::Ne => return infix("!=", Comparison),
            Binary::Lt => return infix("<", Comparison),
            Binary::Le => return infix("<=", Comparison),
        };
        self.call(function, [self.value(left), self.value(right)])
    }
}
