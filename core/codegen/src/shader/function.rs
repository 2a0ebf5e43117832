//! A kernel's statements, as the body of an entry point.

use index_vec::{IndexVec, index_vec};
use naga::{AtomicFunction, BinaryOperator, Expression, Literal, Module, Statement, VectorSize};
use rustc_hash::FxHashMap;
use tintype_plan::names::{identifier, value_names};
use tintype_plan::{AtomicOp, Fragment, Kernel, Limits, MemoryId, Op, Shape, Stmt, ValueId, Word};

use super::builder::{Expr, FunctionBuilder};
use super::declare;
use super::nvidia::Hazards;

pub fn entry_point(module: &mut Module, kernel: &Kernel, name: String) -> naga::EntryPoint {
    let mut builder = FunctionBuilder::default();
    let has_room_for_counters = kernel.private_bytes() + 4 * kernel.loops() <= Limits::MAX_PRIVATE_BYTES.into();
    let mut translator = NagaTranslator {
        memories: declare::memories(module, &mut builder, kernel),
        params: declare::params(module, &mut builder, kernel),
        values: index_vec![None; kernel.values.len()],
        names: value_names(kernel),
        fragments: FxHashMap::default(),
        hazards: Hazards::of(kernel),
        shared_counters: (!has_room_for_counters).then(FxHashMap::default),
        module,
        kernel,
        builder,
    };
    translator.statements(&kernel.body);
    naga::EntryPoint {
        function: naga::Function { name: Some(name.clone()), ..translator.builder.finish() },
        name,
        stage: naga::ShaderStage::Compute,
        workgroup_size: kernel.workgroup_size,
        workgroup_size_overrides: None,
        early_depth_test: None,
        mesh_info: None,
        task_payload: None,
        incoming_ray_payload: None,
    }
}

pub struct NagaTranslator<'a> {
    pub module: &'a mut Module,
    pub kernel: &'a Kernel,
    pub builder: FunctionBuilder,
    /// A pointer to each memory.
    pub memories: IndexVec<MemoryId, Expr>,
    /// A pointer to the uniform buffer.
    pub params: Option<Expr>,
    /// The latest translation of each value.
    pub values: IndexVec<ValueId, Option<Expr>>,
    /// A pointer to each fragment that has been used.
    pub fragments: FxHashMap<Fragment, Expr>,
    pub hazards: Hazards,
    names: IndexVec<ValueId, Option<String>>,
    /// Set if loop variables would take the function past its 8 KiB of variables, which WebKit refuses. They are then
    /// module-scope variables, which have a budget of their own, and loops of one depth share them.
    shared_counters: Option<FxHashMap<(usize, Word), Expr>>,
}

impl NagaTranslator<'_> {
    fn statements(&mut self, block: &[Stmt]) {
        let outer = self.builder.span;
        for stmt in block {
            // A listing is linked only to the main text.
            let origin = self.kernel.origin(stmt).filter(|span| span.file() == 0);
            let origin = origin.map(|span| naga::Span::new(span.start, span.end));
            self.builder.span = origin.unwrap_or_default();
            self.statement(stmt);
        }
        self.builder.span = outer;
    }

    fn block(&mut self, block: &[Stmt]) -> naga::Block {
        self.builder.open();
        self.statements(block);
        self.builder.close()
    }

    fn statement(&mut self, stmt: &Stmt) {
        match *stmt {
            Stmt::Let(id) => self.compute(id),
            Stmt::Store { memory, index, value } => {
                let (pointer, value) = (self.element(memory, index), self.value(value));
                self.builder.store(pointer, value);
            }
            Stmt::StoreVector { memory, index, values } if self.kernel.memories[memory].shape == Shape::Halves => {
                self.store_halves(memory, index, values)
            }
            Stmt::StoreVector { memory, index, values } => {
                let ty = declare::vector_type(self.module, VectorSize::Quad, self.kernel.memories[memory].element);
                let components = values.map(|value| self.value(value)).into();
                let (pointer, value) =
                    (self.element(memory, index), self.builder.add(Expression::Compose { ty, components }));
                self.builder.store(pointer, value);
            }
            Stmt::Atomic { op, memory, index, value, old } => self.atomic(op, memory, index, value, old),
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.compare_and_swap_loop(memory, index, old, body, new)
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                let (condition, accept, reject) = (self.value(condition), self.block(then), self.block(otherwise));
                self.builder.push(Statement::If { condition, accept, reject });
            }
            Stmt::For { index, count, ref body } => self.counted_loop(index, count, body),
            Stmt::Break(condition) => {
                let condition = self.value(condition);
                self.builder.break_if(condition);
            }
            Stmt::Barrier if self.kernel.barriers_order_buffers => {
                self.builder.push(Statement::ControlBarrier(naga::Barrier::WORK_GROUP | naga::Barrier::STORAGE));
            }
            Stmt::Barrier => self.builder.push(Statement::ControlBarrier(naga::Barrier::WORK_GROUP)),
            Stmt::Matrix(stmt) => self.matrix_statement(stmt),
            Stmt::Evaluated { .. } => {}
        }
    }

    fn compute(&mut self, id: ValueId) {
        if matches!(self.kernel.values[id].op, Op::Const(_)) {
            return;
        }
        let mut expr = self.operation(id);
        if self.hazards.invariant_terms.contains(&id) {
            let zero = self.opaque_zero(self.kernel.values[id].ty);
            expr = self.builder.binary(BinaryOperator::ExclusiveOr, expr, zero);
        }
        if let Some(name) = self.names[id].clone() {
            self.builder.name(expr, name);
        }
        self.values[id] = Some(expr);
    }

    fn counted_loop(&mut self, index: ValueId, count: u32, body: &[Stmt]) {
        let name = identifier(self.kernel.values[index].name.as_deref().unwrap_or("i"));
        let counter = self.loop_variable(format!("{name}_counter"), Word::I32);
        let zero = self.builder.literal(Literal::I32(0));
        self.builder.store(counter, zero);

        self.builder.open();
        let current = self.bind(index, counter, name);
        let done = self.builder.binary_literal(BinaryOperator::GreaterEqual, current, Literal::I32(count as i32));
        self.builder.break_if(done);
        self.statements(body);
        let next = self.builder.binary_literal(BinaryOperator::Add, current, Literal::I32(1));
        self.builder.store(counter, next);
        self.builder.close_loop();
    }

    fn atomic(&mut self, op: AtomicOp, memory: MemoryId, index: ValueId, value: ValueId, old: Option<ValueId>) {
        let fun = match op {
            AtomicOp::Add => AtomicFunction::Add,
            AtomicOp::Min => AtomicFunction::Min,
            AtomicOp::Max => AtomicFunction::Max,
            AtomicOp::And => AtomicFunction::And,
            AtomicOp::Or => AtomicFunction::InclusiveOr,
        };
        let (pointer, value) = (self.element(memory, index), self.value(value));
        let result = old.map(|old| {
            let ty = declare::scalar_type(self.module, self.kernel.values[old].ty);
            *self.values[old].insert(self.builder.add(Expression::AtomicResult { ty, comparison: false }))
        });
        self.builder.push(Statement::Atomic { pointer, fun, value, result });
    }

    /// A failed exchange gives the word for the next attempt, so there is only one load.
    fn compare_and_swap_loop(&mut self, memory: MemoryId, index: ValueId, old: ValueId, body: &[Stmt], new: ValueId) {
        let (name, word) = (identifier(&self.kernel.memories[memory].name), self.kernel.values[old].ty);
        let seen = self.loop_variable(format!("{name}_seen"), word);
        let pointer = self.element(memory, index);
        let first = self.builder.load(pointer);
        self.builder.name(first, name.clone());
        self.builder.store(seen, first);

        self.builder.open();
        let expected = self.bind(old, seen, format!("{name}_old"));
        self.statements(body);
        let (fun, value) = (AtomicFunction::Exchange { compare: Some(expected) }, self.value(new));
        let is_unchanged =
            self.builder.add(Expression::Binary { op: BinaryOperator::Equal, left: value, right: expected });
        self.builder.break_if(is_unchanged);
        let outcome = naga::PredeclaredType::AtomicCompareExchangeWeakResult(declare::scalar(word));
        let ty = self.module.generate_predeclared_type(outcome);
        let result = self.builder.add(Expression::AtomicResult { ty, comparison: true });
        self.builder.push(Statement::Atomic { pointer, fun, value, result: Some(result) });
        let (found, exchanged) = (self.builder.component(result, 0), self.builder.component(result, 1));
        self.builder.break_if(exchanged);
        self.builder.store(seen, found);
        self.builder.close_loop();
        self.values[old] = Some(self.builder.load(seen));
    }

    /// A variable for the loop that is about to open.
    fn loop_variable(&mut self, name: String, word: Word) -> Expr {
        let ty = declare::scalar_type(self.module, word);
        let Some(shared) = &mut self.shared_counters else { return self.builder.variable(name, ty) };
        *shared.entry((self.builder.depth(), word)).or_insert_with(|| {
            self.builder.add(declare::global(self.module, name, ty, naga::AddressSpace::Private, None))
        })
    }

    /// Defines `id` as what `variable` now holds.
    fn bind(&mut self, id: ValueId, variable: Expr, name: String) -> Expr {
        let expr = self.builder.load(variable);
        self.values[id] = Some(expr);
        self.builder.name(expr, name)
    }
}
