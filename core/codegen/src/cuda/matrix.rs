//! The statements for tensor cores, as calls of helpers that hold the PTX.

use rustc_hash::FxHashSet;
use tintype_plan::{Fragment, FragmentRole, Kernel, MatrixAddress, MatrixStmt, Op, Stmt, ValueId};

use super::kernel::CudaTranslator;

impl CudaTranslator<'_> {
    pub fn matrix_statement(&mut self, stmt: MatrixStmt) -> String {
        let pointer = |fragment: Fragment| match fragment.number * self.kernel.role(fragment).words() {
            0 => self.memories[fragment.memory].clone(),
            offset => format!("{} + {offset}", self.memories[fragment.memory]),
        };
        let address = |MatrixAddress { memory, index, stride, is_transposed }| {
            format!("{}, {}, {stride}, {is_transposed}", self.memories[memory], self.value(index))
        };
        let (helper, arguments) = match stmt {
            MatrixStmt::Clear(sum) => ("clear_matrix", vec![pointer(sum)]),
            MatrixStmt::Load { fragment, from } => {
                let is_right = self.kernel.role(fragment) == FragmentRole::Right;
                ("load_matrix", vec![pointer(fragment), is_right.to_string(), address(from)])
            }
            MatrixStmt::Store { fragment, to } => ("store_matrix", vec![pointer(fragment), address(to)]),
            MatrixStmt::MultiplyAdd { sum, left, right } => {
                ("multiply_matrices", [sum, left, right].map(pointer).into())
            }
            MatrixStmt::Add { total, part } => ("add_matrix", [total, part].map(pointer).into()),
            MatrixStmt::Copy { memory, index, vector, halves } => {
                let Op::LoadVector { memory: buffer, index: from } = self.kernel.values[vector].op else {
                    unreachable!("a verified copy is of a vector")
                };
                let [tile, buffer] = [memory, buffer].map(|memory| self.memories[memory].clone());
                ("start_copy", vec![tile, self.value(index), buffer, self.value(from), self.value(halves)])
            }
            MatrixStmt::AwaitCopies { pending } => {
                self.helpers.note("await_copies");
                return format!("await_copies<{pending}>();");
            }
        };
        self.call(helper, arguments).code + ";"
    }
}

/// The `LoadVector`s that only copies use, and that so need no code of their own.
pub fn copied_vectors(kernel: &Kernel) -> FxHashSet<ValueId> {
    let (mut copied, mut unpacked) = (FxHashSet::default(), FxHashSet::default());
    let mut pending = Vec::from_iter(&kernel.body);
    while let Some(stmt) = pending.pop() {
        pending.extend(stmt.inner_blocks().flatten());
        match *stmt {
            Stmt::Matrix(MatrixStmt::Copy { vector, .. }) => _ = copied.insert(vector),
            Stmt::Let(id) if let Op::Lane { vector, .. } = kernel.values[id].op => _ = unpacked.insert(vector),
            _ => {}
        }
    }
    &copied - &unpacked
}
