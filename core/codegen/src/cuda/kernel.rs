//! A kernel's declarations and statements, as a `__global__` function.

use std::cmp::Reverse;

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashSet;
use tintype_plan::Listing;
use tintype_plan::names::value_names;
use tintype_plan::{AtomicOp, Kernel, MatrixStmt, Memory, MemoryId, Op, Shape, Space, Stmt, ValueId};

use super::expression::{Expression, vector_type};
use super::helpers::Helpers;
use super::names::CudaNamer;
use super::range::Ranges;
use super::{clamps, dynamic_shared_bytes, matrix, member_names, type_name, unroll};
use crate::names;

pub fn write(kernel: &Kernel, entry_point: &str, helpers: &mut Helpers) -> Listing {
    let mut namer = CudaNamer::default();
    let mut translator = CudaTranslator {
        memories: kernel.memories.iter().map(|memory| namer.fresh(&names::memory(memory))).collect(),
        params: member_names(&kernel.params),
        values: index_vec![None; kernel.values.len()],
        names: value_names(kernel),
        ranges: Ranges::new(kernel),
        copied_vectors: matrix::copied_vectors(kernel),
        compared_maxima: clamps::compared_maxima(kernel),
        code: Listing::default(),
        origin: None,
        depth: 0,
        kernel,
        helpers,
        namer,
    };
    translator.signature(entry_point);
    translator.indented(|translator| {
        translator.declarations();
        translator.statements(&kernel.body);
    });
    translator.line("}");
    translator.code
}

/// How many workgroups a core must be able to hold, which caps a thread's registers.
///
/// With no count, the compiler serialises loads to save registers, which slows a short kernel or a tile of accumulators.
/// With a count of 1, it starts all the loads of a long kernel at once, and leaves room for few threads.
fn resident_workgroups(kernel: &Kernel) -> Option<u8> {
    const MAX_SHORT_VALUES: usize = 900;
    const MIN_TILE_BYTES: u64 = 128;
    let wants_registers = kernel.values.len() <= MAX_SHORT_VALUES || kernel.private_bytes() >= MIN_TILE_BYTES;
    kernel.resident_workgroups.map(u8::from).or(wants_registers.then_some(1))
}

pub struct CudaTranslator<'a> {
    pub kernel: &'a Kernel,
    pub helpers: &'a mut Helpers,
    /// The name of each memory.
    pub memories: IndexVec<MemoryId, String>,
    /// The name of each member of `Params`.
    pub params: Vec<String>,
    /// The latest translation of each value.
    pub values: IndexVec<ValueId, Option<Expression>>,
    pub names: IndexVec<ValueId, Option<String>>,
    namer: CudaNamer,
    ranges: Ranges<'a>,
    copied_vectors: FxHashSet<ValueId>,
    pub compared_maxima: FxHashSet<ValueId>,
    code: Listing,
    /// Where in the source the lines now being written come from.
    origin: Option<u32>,
    depth: usize,
}

impl CudaTranslator<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.code.push_indented(self.depth, line.as_ref(), self.origin);
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self)) {
        self.depth += 1;
        write(self);
        (self.depth, self.origin) = (self.depth - 1, None);
    }

    fn signature(&mut self, entry_point: &str) {
        let pointers = self.kernel.memories.iter().zip(&self.memories).filter_map(|(memory, name)| {
            let Space::Global { writable, .. } = memory.space else { return None };
            // Other threads write to it between this one's accesses.
            let restrict = if writable && self.kernel.barriers_order_buffers { "" } else { " __restrict__" };
            Some(format!("{}{}*{restrict} {name}", if writable { "" } else { "const " }, type_name(memory.element)))
        });
        let arguments: Vec<_> =
            pointers.chain((!self.params.is_empty()).then(|| "const Params params".into())).collect();
        let threads: u32 = self.kernel.workgroup_size.iter().product();
        let resident = resident_workgroups(self.kernel).map(|count| format!(", {count}")).unwrap_or_default();
        self.line(format!(r#"extern "C" __global__ void __launch_bounds__({threads}{resident}) {entry_point}("#));
        for (index, argument) in arguments.iter().enumerate() {
            self.line(format!("    {argument}{}", if index + 1 < arguments.len() { "," } else { "" }));
        }
        self.line(") {");
    }

    fn declarations(&mut self) {
        let is_dynamic = dynamic_shared_bytes(self.kernel) > 0;
        if is_dynamic {
            let alignment = if self.kernel.tensor_cores().is_some() { "__align__(1024) " } else { "" };
            self.line(format!("extern __shared__ {alignment}uint4 shared_memory[];"));
        }
        let mut offset = 0;
        let mut memories: Vec<(&Memory, String)> = self.kernel.memories.iter().zip(self.memories.clone()).collect();
        // Swizzled arrays come first, so that each is aligned as well as its size is.
        tintype_ir::sort::by_key(&mut memories, |(memory, _)| {
            Reverse((memory.shape == Shape::Halves).then(|| memory.words.trailing_zeros()))
        });
        for (memory, name) in memories {
            let (ty, is_single) = (type_name(memory.element), memory.is_single_word());
            let alignment = if memory.shape.has_vectors() { "__align__(16) " } else { "" };
            let extent = if is_single { String::new() } else { format!("[{}]", memory.words) };
            match memory.space {
                Space::Global { .. } => {}
                // As in WGSL, so that no kernel sees what another left in registers or local memory.
                Space::Private => self.line(format!("{alignment}{ty} {name}{extent} = {{}};")),
                Space::Workgroup if !is_dynamic => self.line(format!("__shared__ {alignment}{ty} {name}{extent};")),
                Space::Workgroup => {
                    let (kind, dereference) = if is_single { ("&", "*") } else { ("* const", "") };
                    self.line(format!("{ty}{kind} {name} = {dereference}({ty}*)(shared_memory + {offset});"));
                    offset += memory.words.div_ceil(4);
                }
            }
        }
    }

    fn statements(&mut self, block: &[Stmt]) {
        let mut is_in_products = false;
        for stmt in block {
            let starts_product = matches!(stmt, Stmt::Matrix(MatrixStmt::StartProduct { .. }));
            if starts_product != is_in_products && !matches!(stmt, Stmt::Let(_)) {
                self.line(if starts_product { matrix::BEGIN_PRODUCTS } else { matrix::END_PRODUCTS });
                is_in_products = starts_product;
            }
            self.statement(stmt);
        }
        if is_in_products {
            self.line(matrix::END_PRODUCTS);
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        self.origin = self.kernel.origin(stmt).map(|span| span.start);
        match *stmt {
            Stmt::Let(id) => self.compute(id),
            Stmt::Store { memory, index, value } => {
                let element = self.access(memory, index);
                self.line(format!("{element} = {};", self.value(value)));
            }
            Stmt::StoreVector { memory, index, values } => {
                let make = format!("make_{}", vector_type(self.kernel.memories[memory].element));
                let values = self.call(&make, values.map(|value| self.value(value))).code;
                let index = self.vector_index(memory, index);
                let store = self.call("store4", [self.memories[memory].clone(), index, values]);
                self.line(store.code + ";");
            }
            Stmt::Atomic { op, memory, index, value, old } => self.atomic(op, memory, index, value, old),
            Stmt::AtomicUpdate { memory, index, old, ref body, new } => {
                self.compare_and_swap_loop(memory, index, old, body, new)
            }
            Stmt::If { condition, ref then, ref otherwise } => {
                self.line(format!("if ({}) {{", self.value(condition)));
                self.indented(|translator| translator.statements(then));
                if !otherwise.is_empty() {
                    self.line("} else {");
                    self.indented(|translator| {
                        translator.statements(otherwise);
                        translator.origin = None;
                        let call = translator.call("keep_apart", []);
                        translator.line(call.code + ";");
                    });
                }
                self.line("}");
            }
            Stmt::For { index, count, ref body } => {
                let name = self.variable(index, self.kernel.values[index].name.as_deref().unwrap_or("i"));
                self.ranges.define_loop(index, count);
                if let Some(factor) = unroll::factor(self.kernel, &self.names, count, body) {
                    self.line(format!("#pragma unroll {factor}"));
                }
                self.line(format!("for (int {name} = 0; {name} < {count}; ++{name}) {{"));
                self.indented(|translator| translator.statements(body));
                self.ranges.end_loop(index);
                self.line("}");
            }
            Stmt::Break(condition) => self.line(format!("if ({}) break;", self.value(condition))),
            Stmt::Barrier => self.line("__syncthreads();"),
            Stmt::Matrix(stmt) => {
                let call = self.matrix_statement(stmt);
                self.line(call);
            }
            Stmt::Evaluated { .. } => {}
        }
    }

    fn compute(&mut self, id: ValueId) {
        let value = &self.kernel.values[id];
        if matches!(value.op, Op::Const(_)) || self.copied_vectors.contains(&id) {
            return;
        }
        let cannot_overflow = self.ranges.define(id);
        let expression = self.operation(id, cannot_overflow);
        match self.names[id].clone() {
            Some(name) => {
                let ty =
                    if matches!(value.op, Op::LoadVector { .. }) { vector_type(value.ty) } else { type_name(value.ty) };
                let name = self.variable(id, &name);
                let attribute = if self.packed_field(id).is_some() { "[[maybe_unused]] " } else { "" };
                self.line(format!("{attribute}const {ty} {name} = {};", expression.code));
            }
            None => self.values[id] = Some(expression),
        }
    }

    fn atomic(&mut self, op: AtomicOp, memory: MemoryId, index: ValueId, value: ValueId, old: Option<ValueId>) {
        let function = match op {
            AtomicOp::Add => "atomicAdd",
            AtomicOp::Min => "atomicMin",
            AtomicOp::Max => "atomicMax",
            AtomicOp::And => "atomicAnd",
            AtomicOp::Or => "atomicOr",
        };
        let call = format!("{function}(&{}, {});", self.element(memory, index), self.value(value));
        let Some(old) = old else { return self.line(call) };
        let memory = &self.kernel.memories[memory];
        let name = self.variable(old, &format!("{}_old", memory.name));
        self.line(format!("const {} {name} = {call}", type_name(memory.element)));
    }

    /// A failed exchange gives the word for the next attempt, so there is only one load.
    fn compare_and_swap_loop(&mut self, memory: MemoryId, index: ValueId, old: ValueId, body: &[Stmt], new: ValueId) {
        let (first, element) = (self.access(memory, index), self.element(memory, index));
        let memory = &self.kernel.memories[memory];
        let (ty, old) = (type_name(memory.element), self.variable(old, &format!("{}_old", memory.name)));
        let [wanted, seen] = ["new", "seen"].map(|role| self.namer.fresh(&format!("{}_{role}", memory.name)));
        self.line(format!("{ty} {old} = {first};"));
        self.line("while (true) {");
        self.indented(|translator| {
            translator.statements(body);
            translator.line(format!("const {ty} {wanted} = {};", translator.value(new)));
            translator.line(format!("if ({wanted} == {old}) break;"));
            translator.line(format!("const {ty} {seen} = atomicCAS(&{element}, {old}, {wanted});"));
            translator.line(format!("if ({seen} == {old}) break;"));
            translator.line(format!("{old} = {seen};"));
        });
        self.line("}");
    }

    /// Names the variable that holds `id` from now on.
    fn variable(&mut self, id: ValueId, text: &str) -> String {
        let name = self.namer.fresh(text);
        self.values[id] = Some(Expression::atom(name.clone()));
        name
    }
}
