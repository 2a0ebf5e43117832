//! Builds a plan of one kernel by hand, for tests of the verifier, the code generators and the interpreter.

use std::cell::{RefCell, RefMut};
use tintype_ir::array::Array;
use tintype_ir::{Param, Scalar, Type};
use tintype_plan::*;

/// Its methods take `&self` so that calls can nest. Each appends to the innermost open block.
pub struct Sketch(RefCell<Plan>);

impl Sketch {
    /// One workgroup of `threads` threads.
    pub fn new(threads: u32) -> Self {
        let kernel = Kernel { name: "f".into(), workgroup_size: [threads, 1, 1], grid: [1; 3], ..Kernel::default() };
        let (kernels, steps, func_names) = (vec![kernel], vec![Step::Dispatch(0)], vec!["f".into()]);
        Self(RefCell::new(Plan { kernels, steps, func_names, ..Plan::default() }))
    }

    pub fn plan(&self) -> RefMut<'_, Plan> {
        self.0.borrow_mut()
    }

    pub fn kernel(&self) -> RefMut<'_, Kernel> {
        RefMut::map(self.plan(), |plan| &mut plan.kernels[0])
    }

    pub fn verify(&self) -> Result<Verified, Violation> {
        verify(self.plan().clone(), &Target::WEBGPU)
    }

    pub fn harden(&self) -> Verified {
        harden(self.plan().clone(), &Target::WEBGPU).unwrap()
    }

    pub fn buffer(&self, name: &str, bytes: u64, role: Role) -> BufferId {
        self.plan().buffers.push(Buffer { name: name.into(), bytes, role })
    }

    pub fn memory(&self, name: &str, space: Space, element: Word, shape: Shape, words: u32) -> MemoryId {
        self.kernel().memories.push(Memory { name: name.into(), space, element, shape, words })
    }

    /// A new buffer, bound whole as `U32`s.
    pub fn global(&self, name: &str, role: Role, shape: Shape, bytes: u64) -> MemoryId {
        let writable = !matches!(role, Role::Input { .. } | Role::Constant(_));
        let space = Space::Global { buffer: self.buffer(name, bytes, role), writable };
        self.memory(name, space, Word::U32, shape, bytes as u32 / 4)
    }

    pub fn input(&self, shape: Shape, data: &Array) -> MemoryId {
        let layout = Layout::new(data.ty(), vec![data.len() as u64]);
        let memory = self.global("img", Role::whole_input(0, &layout), shape, layout.bytes());
        self.plan().signature.inputs.push(InputSpec { name: "img".into(), layout, default: None, fed_by: None });
        memory
    }

    pub fn output(&self, shape: Shape, ty: Type, length: u64) -> MemoryId {
        let layout = Layout::new(ty, vec![length]);
        let memory = self.global("out", Role::whole_output(0, &layout), shape, layout.bytes());
        self.plan().signature.outputs.push(OutputSpec { name: "out".into(), layout });
        memory
    }

    pub fn scratch(&self, shape: Shape, words: u64) -> MemoryId {
        self.global("scratch", Role::Intermediate, shape, words * 4)
    }

    pub fn tile(&self, shape: Shape, words: u32) -> MemoryId {
        self.memory("tile", Space::Workgroup, Word::U32, shape, words)
    }

    /// A value with no `Let`.
    pub fn value(&self, op: Op, ty: Word) -> ValueId {
        self.kernel().values.push(Value { op, ty, name: None, span: Default::default() })
    }

    pub fn named(&self, name: &str, id: ValueId) -> ValueId {
        self.kernel().values[id].name = Some(name.into());
        id
    }

    pub fn push(&self, stmt: Stmt) {
        self.kernel().body.push(stmt);
    }

    pub fn op(&self, op: Op, ty: Word) -> ValueId {
        let id = self.value(op, ty);
        self.push(Stmt::Let(id));
        id
    }

    pub fn i32(&self, value: i32) -> ValueId {
        self.value(Op::Const(value as u32), Word::I32)
    }

    pub fn u32(&self, value: u32) -> ValueId {
        self.value(Op::Const(value), Word::U32)
    }

    pub fn f32(&self, value: f32) -> ValueId {
        self.value(Op::Const(value.to_bits()), Word::F32)
    }

    pub fn thread(&self) -> ValueId {
        self.op(Op::ThreadId(0), Word::I32)
    }

    pub fn group(&self) -> ValueId {
        self.op(Op::WorkgroupId(0), Word::I32)
    }

    pub fn param(&self, name: &str, ty: Word) -> ValueId {
        let index = self.kernel().params.len() as u32;
        self.kernel().params.push(Uniform { name: name.into(), ty });
        let value = Scalar::from_word(
            match ty {
                Word::I32 => Type::I32,
                Word::F32 => Type::F32,
                Word::U32 | Word::Bool => Type::U32,
                Word::F64 => Type::F64,
            },
            0,
        );
        let declared = Param { name: name.into(), span: Default::default(), default: value, range: None, driver: None };
        self.plan().signature.params.push(ParamSpec { declared, value, is_fixed: false });
        self.op(Op::Param(index), ty)
    }

    pub fn ty(&self, id: ValueId) -> Word {
        self.kernel().values[id].ty
    }

    pub fn unary(&self, op: Unary, operand: ValueId, to: Word) -> ValueId {
        self.op(Op::Unary(op, operand), to)
    }

    pub fn bits(&self, operand: ValueId) -> ValueId {
        self.unary(Unary::Bitcast, operand, Word::U32)
    }

    pub fn binary(&self, op: Binary, left: ValueId, right: ValueId) -> ValueId {
        let compares = matches!(op, Binary::Eq | Binary::Ne | Binary::Lt | Binary::Le);
        self.op(Op::Binary(op, left, right), if compares { Word::Bool } else { self.ty(left) })
    }

    pub fn select(&self, condition: ValueId, then: ValueId, otherwise: ValueId) -> ValueId {
        self.op(Op::Select { condition, then, otherwise }, self.ty(then))
    }

    pub fn load(&self, memory: MemoryId, index: ValueId) -> ValueId {
        let element = self.kernel().memories[memory].element;
        self.op(Op::Load { memory, index }, element)
    }

    pub fn load_vector(&self, memory: MemoryId, index: ValueId) -> [ValueId; 4] {
        let vector = self.op(Op::LoadVector { memory, index }, Word::U32);
        [0, 1, 2, 3].map(|lane| self.op(Op::Lane { vector, lane }, Word::U32))
    }

    pub fn store(&self, memory: MemoryId, index: ValueId, value: ValueId) {
        self.push(Stmt::Store { memory, index, value });
    }

    pub fn store_vector(&self, memory: MemoryId, index: ValueId, values: [ValueId; 4]) {
        self.push(Stmt::StoreVector { memory, index, values });
    }

    pub fn atomic(&self, op: AtomicOp, memory: MemoryId, index: ValueId, value: ValueId) {
        self.push(Stmt::Atomic { op, memory, index, value, old: None });
    }

    /// Adds 1 atomically, and gives the word before that.
    pub fn fetch_increment(&self, memory: MemoryId, index: ValueId) -> ValueId {
        let (old, value) = (self.value(Op::Bound, Word::U32), self.u32(1));
        self.push(Stmt::Atomic { op: AtomicOp::Add, memory, index, value, old: Some(old) });
        old
    }

    pub fn update(&self, memory: MemoryId, index: ValueId, new: impl FnOnce(ValueId) -> ValueId) {
        let old = self.value(Op::Bound, Word::U32);
        let (body, new) = self.block(|| new(old));
        self.push(Stmt::AtomicUpdate { memory, index, old, body, new });
    }

    pub fn when<T>(&self, condition: ValueId, then: impl FnOnce() -> T) -> T {
        self.branch(condition, then, || {})
    }

    pub fn branch<T>(&self, condition: ValueId, then: impl FnOnce() -> T, otherwise: impl FnOnce()) -> T {
        let ((then, result), (otherwise, ())) = (self.block(then), self.block(otherwise));
        self.push(Stmt::If { condition, then, otherwise });
        result
    }

    pub fn repeat<T>(&self, count: u32, body: impl FnOnce(ValueId) -> T) -> T {
        let index = self.value(Op::Bound, Word::I32);
        let (body, result) = self.block(|| body(index));
        self.push(Stmt::For { index, count, body });
        result
    }

    pub fn barrier(&self) {
        self.push(Stmt::Barrier);
    }

    fn block<T>(&self, fill: impl FnOnce() -> T) -> (Block, T) {
        let outer = std::mem::take(&mut self.kernel().body);
        let result = fill();
        (std::mem::replace(&mut self.kernel().body, outer), result)
    }
}

pub fn u32_array(words: &[u32]) -> Array {
    Array::from_bytes(Type::U32, vec![words.len()], words.iter().flat_map(|word| word.to_le_bytes()).collect()).unwrap()
}

/// One kind covers many rules, so `rule` is a part of the message that tells which.
#[track_caller]
pub fn assert_violates(result: Result<Verified, Violation>, kind: ViolationKind, rule: &str) {
    let Err(violation) = result else { panic!("it was accepted, where {rule:?} was expected") };
    assert!(violation.kind == kind && violation.message.contains(rule), "{violation:?} is not {kind:?} with {rule:?}");
}
