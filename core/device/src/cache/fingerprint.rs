//! A structural hash of a kernel, which is stable under edits to other stages.
//!
//! Left out are names, source spans, the plan's buffer handles, the grid and dead values. Values are renumbered in the
//! order of their first use.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use tintype_plan::{Kernel, Memory, Op, Space, Stmt, ValueId};
use xxhash_rust::xxh3::Xxh3Default;

use crate::backend::uniform_bytes;
use crate::store::Key;

/// Rough figures for what wgpu and a driver hold.
const BYTES_PER_KERNEL: u64 = 16 << 10;
const BYTES_PER_VALUE: u64 = 64;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub key: Key,
    /// An estimate of the memory that it needs once compiled.
    pub bytes: u64,
}

impl Fingerprint {
    /// `hash_environment` adds all else that must match: the device and the options.
    pub fn of(kernel: &Kernel, hash_environment: impl FnOnce(&mut dyn Hasher)) -> Self {
        let numbers = vec![None; kernel.values.len()];
        let mut digest = KernelHasher { kernel, hasher: Xxh3Default::new(), numbers, values: 0 };
        let uniform = (!kernel.params.is_empty()).then(|| uniform_bytes(kernel.params.len()));
        hash_environment(&mut digest.hasher);
        digest.add((env!("CARGO_PKG_VERSION"), kernel.workgroup_size, uniform, kernel.memories.len()));
        digest.add(kernel.resident_workgroups);
        kernel.memories.iter().for_each(|memory| digest.memory(memory));
        digest.add(kernel.barriers_order_buffers);
        digest.block(&kernel.body);
        let bytes = BYTES_PER_KERNEL + BYTES_PER_VALUE * u64::from(digest.values);
        Self { key: Key(digest.hasher.digest128()), bytes }
    }
}

struct KernelHasher<'a> {
    kernel: &'a Kernel,
    hasher: Xxh3Default,
    /// By handle, for the values seen so far.
    numbers: Vec<Option<u32>>,
    values: u32,
}

impl KernelHasher<'_> {
    fn add(&mut self, part: impl Hash) {
        part.hash(&mut self.hasher);
    }

    fn memory(&mut self, Memory { name: _, space, element, shape, words }: &Memory) {
        let writable = matches!(space, Space::Global { writable: true, .. });
        self.add((discriminant(space), writable, element, shape, words));
    }

    fn block(&mut self, block: &[Stmt]) {
        let code = || block.iter().filter(|stmt| !matches!(stmt, Stmt::Evaluated { .. }));
        self.add(code().count());
        code().for_each(|stmt| self.statement(stmt));
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.add(discriminant(stmt));
        match *stmt {
            Stmt::Let(value) | Stmt::Break(value) => self.values([value]),
            Stmt::Store { memory, index, value } => {
                self.add(memory);
                self.values([index, value]);
            }
            Stmt::StoreVector { memory, index, values } => {
                self.add(memory);
                self.values(values.into_iter().chain([index]));
            }
            Stmt::Atomic { op, memory, index, value, old } => {
                self.add((op, memory, old.is_some()));
                self.values([index, value].into_iter().chain(old));
            }
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.add(memory);
                self.values([index, old]);
                self.block(body);
                self.values([new]);
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                self.values([condition]);
                self.block(then);
                self.block(otherwise);
            }
            Stmt::For { index, count, ref body } => {
                self.add(count);
                self.values([index]);
                self.block(body);
            }
            Stmt::Matrix(mut without_values) => {
                without_values.operands_mut().into_iter().flatten().for_each(|id| *id = ValueId::from_index(0));
                self.add(without_values);
                self.values(stmt.reads());
            }
            Stmt::Barrier | Stmt::Evaluated { func: _, stage: _ } => {}
        }
    }

    /// Adds each value's number, or at its first use its definition.
    fn values(&mut self, ids: impl IntoIterator<Item = ValueId>) {
        for id in ids {
            self.add(self.numbers[id.index()]);
            if self.numbers[id.index()].is_none() {
                self.numbers[id.index()] = Some(self.values);
                self.values += 1;
                self.definition(id);
            }
        }
    }

    /// Operands other than constants were defined earlier, so this doesn't recurse far.
    fn definition(&mut self, id: ValueId) {
        let value = &self.kernel.values[id];
        self.add((value.ty, discriminant(&value.op)));
        match value.op {
            Op::Const(_) | Op::WorkgroupId(_) | Op::ThreadId(_) | Op::Param(_) | Op::Bound => self.add(value.op),
            Op::Unary(op, _) => self.add(op),
            Op::Binary(op, _, _) => self.add(op),
            Op::Select { condition: _, then: _, otherwise: _ } => {}
            Op::Load { memory, index: _ } | Op::LoadVector { memory, index: _ } => self.add(memory),
            Op::Lane { lane, vector: _ } => self.add(lane),
            Op::Shuffle { source, width, value: _ } => self.add((discriminant(&source), source.immediate(), width)),
        }
        self.values(value.op.operands());
    }
}

#[cfg(test)]
mod tests {
    use tintype_plan::{Binary, Shape, Value, Word};

    use super::*;
    use tintype_ir::diagnostic::Span;

    /// Stores the difference of two constants. `salt` stands for all that changes when other stages are edited.
    fn kernel(constants: [u32; 2], salt: u32) -> Kernel {
        let mut kernel = Kernel { name: salt.to_string(), grid: [salt, 1, 1], ..Kernel::default() };
        let span = Span { start: salt, end: salt + 1 };
        let mut value = |op| kernel.values.push(Value { op, ty: Word::I32, name: None, span });
        (0..salt).for_each(|dead| _ = value(Op::Const(dead)));
        let [left, right] = constants.map(|bits| value(Op::Const(bits)));
        let (index, value) = (value(Op::Bound), value(Op::Binary(Binary::Sub, left, right)));
        let space = Space::Global { buffer: tintype_plan::BufferId::from_index(salt as usize), writable: true };
        let memory = Memory { name: salt.to_string(), space, element: Word::I32, shape: Shape::Scalar, words: 4 };
        let store = Stmt::Store { memory: kernel.memories.push(memory), index, value };
        let marker = Stmt::Evaluated { func: tintype_ir::FuncId::from_index(salt as usize), stage: 0 };
        kernel.body.push(Stmt::For { index, count: 2, body: vec![marker, Stmt::Let(value), store] });
        kernel
    }

    #[test]
    fn the_key_depends_on_the_code_and_the_environment_alone() {
        let key = |kernel: Kernel, device: &str| Fingerprint::of(&kernel, |hasher| hasher.write(device.as_bytes())).key;
        let first = key(kernel([1, 2], 3), "one device");
        assert_eq!(key(kernel([1, 2], 7), "one device"), first);
        assert_ne!(key(kernel([2, 1], 3), "one device"), first);
        assert_ne!(key(Kernel { workgroup_size: [8, 1, 1], ..kernel([1, 2], 3) }, "one device"), first);
        assert_ne!(key(kernel([1, 2], 3), "another device"), first);
    }
}
