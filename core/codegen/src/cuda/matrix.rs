//! The statements for tensor cores, as calls of helpers that hold the PTX.

use rustc_hash::FxHashSet;
use tintype_plan::{
    Fragment, FragmentRole, Kernel, MatrixAddress, MatrixStmt, MemoryId, Op, Shape, Stmt, TensorCores, ValueId,
};

use super::helpers::START_PRODUCT;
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
            MatrixStmt::Store { fragment, to } => {
                let is_swizzled = self.kernel.memories[to.memory].shape == Shape::Halves;
                ("store_matrix", vec![pointer(fragment), is_swizzled.to_string(), address(to)])
            }
            MatrixStmt::StartProduct { sums, left, right, replaces } => {
                let (tile, stride) = (self.memories[right.memory].clone(), right.panel_stride.unwrap_or(1));
                let (sums, left) =
                    (format!("(float (*)[{}])({})", 8 * u32::from(right.width), pointer(sums)), pointer(left));
                let panels = self.call("panels", [tile, self.value(right.index), stride.to_string()]).code;
                self.helpers.note_product(right.width);
                return format!(
                    "{START_PRODUCT}<{}, {}>({sums}, {left}, {panels});",
                    !replaces,
                    right.panel_stride.is_some()
                );
            }
            MatrixStmt::AwaitProducts { sums } => ("await_products", vec![self.memories[sums].clone()]),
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
                // Warpgroups read workgroup memory by another path than threads do.
                let is_fenced = self.kernel.tensor_cores() == Some(TensorCores::Warpgroup);
                let fence =
                    if is_fenced { r#" asm volatile("fence.proxy.async.shared::cta;" ::: "memory");"# } else { "" };
                return format!("await_copies<{pending}>();{fence}");
            }
        };
        self.helpers.note("swizzled");
        self.call(helper, arguments).code + ";"
    }

    /// The place in memory of the group of four words at `index`.
    pub fn vector_index(&mut self, memory: MemoryId, index: ValueId) -> String {
        let index = self.value(index);
        if self.kernel.memories[memory].shape == Shape::Halves { self.call("swizzled", [index]).code } else { index }
    }
}

/// What stands before a run of `StartProduct`s, to order it after the writes to its registers.
pub const BEGIN_PRODUCTS: &str = r#"asm volatile("wgmma.fence.sync.aligned;" ::: "memory");"#;
/// What stands after it.
pub const END_PRODUCTS: &str = r#"asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");"#;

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
