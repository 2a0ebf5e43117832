//! The statements for tensor cores, as operations on cooperative matrices.
//!
//! `naga` takes a matrix's type from the array that it is loaded from. So a memory of halves is an array of
//! `vec4<f16>`, two for each group of four words.

use naga::{
    BinaryOperator, CooperativeData, CooperativeRole, CooperativeSize, Expression, Handle, Literal, MathFunction,
    Module, Scalar, Statement, Type, TypeInner, VectorSize,
};
use tintype_plan::{Fragment, FragmentRole, MatrixAddress, MatrixStmt, MemoryId, Shape, ValueId, Word};

use super::builder::Expr;
use super::declare;
use super::function::NagaTranslator;
use crate::names;

const SIDE: CooperativeSize = CooperativeSize::Sixteen;

impl NagaTranslator<'_> {
    pub fn matrix_statement(&mut self, stmt: MatrixStmt) {
        let (fragment, value) = match stmt {
            MatrixStmt::Clear(sum) => (sum, Expression::ZeroValue(fragment_type(self.module, FragmentRole::Sum))),
            MatrixStmt::Load { fragment, from } => {
                let (role, data) = (naga_role(self.kernel.role(fragment)), self.address(from));
                (fragment, Expression::CooperativeLoad { columns: SIDE, rows: SIDE, role, data })
            }
            MatrixStmt::Store { fragment, to } => {
                let (target, data) = (self.fragment(fragment), self.address(to));
                return self.builder.push(Statement::CooperativeStore { target, data });
            }
            MatrixStmt::MultiplyAdd { sum, left, right } => {
                let [a, b, c] = [left, right, sum].map(|fragment| self.fragment(fragment));
                (sum, Expression::CooperativeMultiplyAdd { a, b, c })
            }
            MatrixStmt::Add { total, part } => {
                let [left, right] = [total, part].map(|fragment| self.fragment(fragment));
                (total, Expression::Binary { op: BinaryOperator::Add, left, right })
            }
            MatrixStmt::StartProduct { .. }
            | MatrixStmt::AwaitProducts { .. }
            | MatrixStmt::Copy { .. }
            | MatrixStmt::AwaitCopies { .. } => unreachable!("such a kernel was refused"),
        };
        let (pointer, value) = (self.fragment_variable(fragment), self.builder.add(value));
        self.builder.store(pointer, value);
    }

    /// A `StoreVector` to a memory of halves.
    pub fn store_halves(&mut self, memory: MemoryId, index: ValueId, words: [ValueId; 4]) {
        let (ty, first) = (declare::vector_type(self.module, VectorSize::Quad, Word::F32), self.doubled(index));
        for (offset, words) in (0..).zip(words.chunks(2)) {
            let unpack = |&word: &ValueId| {
                let word = self.value(word);
                self.builder.math(MathFunction::Unpack2x16float, word, None)
            };
            let components = words.iter().map(unpack).collect();
            let floats = self.builder.add(Expression::Compose { ty, components });
            let halves = self.builder.convert(floats, Scalar::F16);
            let index = self.builder.binary_literal(BinaryOperator::Add, first, Literal::I32(offset));
            let pointer = self.builder.element(self.memories[memory], index);
            self.builder.store(pointer, halves);
        }
    }

    fn doubled(&mut self, index: ValueId) -> Expr {
        let index = self.value(index);
        self.builder.binary_literal(BinaryOperator::Multiply, index, Literal::I32(2))
    }

    fn address(&mut self, MatrixAddress { memory, index, stride, is_transposed }: MatrixAddress) -> CooperativeData {
        let (index, stride) = match self.kernel.memories[memory].shape {
            Shape::Halves => (self.doubled(index), 2 * stride),
            _ => (self.value(index), stride),
        };
        let pointer = self.builder.element(self.memories[memory], index);
        CooperativeData { pointer, stride: self.builder.literal(Literal::U32(stride)), row_major: !is_transposed }
    }

    fn fragment(&mut self, fragment: Fragment) -> Expr {
        let pointer = self.fragment_variable(fragment);
        self.builder.load(pointer)
    }

    /// Each fragment is a variable of its own. The first is declared with its memory.
    fn fragment_variable(&mut self, fragment: Fragment) -> Expr {
        if fragment.number == 0 {
            return self.memories[fragment.memory];
        }
        *self.fragments.entry(fragment).or_insert_with(|| {
            let ty = fragment_type(self.module, self.kernel.role(fragment));
            self.builder.variable(names::memory(&self.kernel.memories[fragment.memory]), ty)
        })
    }
}

pub fn fragment_type(module: &mut Module, role: FragmentRole) -> Handle<Type> {
    let scalar = if role == FragmentRole::Sum { Scalar::F32 } else { Scalar::F16 };
    declare::unnamed_type(
        module,
        TypeInner::CooperativeMatrix { columns: SIDE, rows: SIDE, scalar, role: naga_role(role) },
    )
}

fn naga_role(role: FragmentRole) -> CooperativeRole {
    match role {
        FragmentRole::Left => CooperativeRole::A,
        FragmentRole::Right => CooperativeRole::B,
        FragmentRole::Sum => CooperativeRole::C,
    }
}
