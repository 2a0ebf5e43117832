//! A kernel as text, with structured control flow and infix expressions.

use index_vec::{IndexVec, index_vec};

use super::{BufferNames, matrix, with_label};
use crate::names::{Namer, value_names};
use crate::{
    AtomicOp, Binary, Combine, Kernel, Listing, Memory, MemoryId, Op, Shape, Space, Splitting, Stmt, Unary, Value,
    ValueId, Word,
};

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

pub fn print(kernel: &Kernel, entry_point: &str, buffers: &BufferNames) -> Listing {
    let mut memory_namer = Namer::default();
    let memory_name = |memory: &Memory| match memory.space {
        Space::Global { buffer, .. } => buffers[buffer].clone(),
        Space::Workgroup | Space::Private => format!("%{}", memory_namer.fresh(&memory.name)),
    };
    let mut param_namer = Namer::default();
    let mut printer = KernelPrinter {
        kernel,
        memories: kernel.memories.iter().map(memory_name).collect(),
        params: kernel.params.iter().map(|param| format!("${}", param_namer.fresh(&param.name))).collect(),
        let_names: value_names(kernel),
        values: index_vec![None; kernel.values.len()],
        namer: Namer::reserving(["true", "false", "inf", "NaN", "group", "thread"]),
        listing: Listing::default(),
    };
    printer.header(entry_point);
    printer.block(&kernel.body, 1);
    printer.listing.push("}", None);
    printer.listing
}

/// From the tightest. Only `+`, `-`, `*`, `/` and `%` chain without parentheses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Atom,
    Prefix,
    Product,
    Sum,
    Other,
}

type Expression = (String, Precedence);

struct KernelPrinter<'a> {
    kernel: &'a Kernel,
    memories: IndexVec<MemoryId, String>,
    params: Vec<String>,
    let_names: IndexVec<ValueId, Option<String>>,
    /// The text that stands for each value defined so far.
    values: IndexVec<ValueId, Option<Expression>>,
    namer: Namer,
    listing: Listing,
}

impl KernelPrinter<'_> {
    fn header(&mut self, entry_point: &str) {
        let Kernel { name, grid, workgroup_size, splitting, memories, .. } = self.kernel;
        let splitting = match splitting {
            Splitting::Whole => String::new(),
            Splitting::Slices(count) => format!(", in {count} slices"),
            Splitting::Phases(count) => format!(", in {count} phases"),
            Splitting::Indivisible => ", indivisible".into(),
        };
        let name = with_label(entry_point, name);
        self.listing.push(&format!("kernel {name}: grid {grid:?}, workgroup {workgroup_size:?}{splitting} {{"), None);
        for (&Memory { space, element, shape, words, .. }, name) in memories.iter().zip(&self.memories) {
            let space = match space {
                Space::Global { writable: false, .. } => "reads",
                Space::Global { writable: true, .. } => "writes",
                Space::Workgroup => "workgroup",
                Space::Private => "private",
            };
            let shape = match shape {
                Shape::Scalar => "",
                Shape::Vector => "vector ",
                Shape::Atomic => "atomic ",
                Shape::Halves => "halves ",
                Shape::Fragments(role) => &format!("{} fragments ", role.name()),
                Shape::Narrow(narrow) => &format!("{} as ", narrow.ty()),
            };
            self.listing.push_indented(1, &format!("{space} {name}: {shape}{}[{words}]", element.name()), None);
        }
        self.listing.push("", None);
    }

    fn block(&mut self, block: &[Stmt], depth: usize) {
        for stmt in block {
            let Some(line) = self.first_line(stmt) else { continue };
            self.listing.push_indented(depth, &line, self.kernel.origin(stmt).map(|span| span.start));
            match stmt {
                Stmt::If { then, otherwise, .. } => {
                    self.block(then, depth + 1);
                    if !otherwise.is_empty() {
                        self.listing.push_indented(depth, "} else {", None);
                        self.block(otherwise, depth + 1);
                    }
                }
                Stmt::For { body, .. } => self.block(body, depth + 1),
                Stmt::AtomicUpdate { body, new, .. } => {
                    self.block(body, depth + 1);
                    let origin = Some(self.kernel.values[*new].span.start);
                    self.listing.push_indented(depth + 1, &format!("yield {}", self.value(*new)), origin);
                }
                _ => continue,
            }
            self.listing.push_indented(depth, "}", None);
        }
    }

    /// Defines what the statement defines. `None` if it takes no line.
    fn first_line(&mut self, stmt: &Stmt) -> Option<String> {
        Some(match *stmt {
            Stmt::Let(id) => self.define(id)?,
            Stmt::Store { memory, index, value } => format!("{} = {}", self.element(memory, index), self.value(value)),
            Stmt::StoreVector { memory, index, values } => {
                format!("{} = ({})", self.vector(memory, index), values.map(|value| self.value(value)).join(", "))
            }
            Stmt::Atomic { op, memory, index, value, old } => {
                let call =
                    format!("atomic_{}({}, {})", atomic_name(op), self.element(memory, index), self.value(value));
                match old {
                    Some(old) => {
                        format!("let {}: {} = {call}", self.bind(old, "old"), self.kernel.values[old].ty.name())
                    }
                    None => call,
                }
            }
            Stmt::AtomicUpdate { memory, index, old, .. } => {
                format!("atomic_update {} as {} {{", self.element(memory, index), self.bind(old, "old"))
            }
            Stmt::If { condition, .. } => format!("if {} {{", self.value(condition)),
            Stmt::For { index, count, .. } => {
                let name = self.kernel.values[index].name.as_deref().unwrap_or("i");
                format!("for {} in 0..{count} {{", self.bind(index, name))
            }
            Stmt::Break(condition) => format!("break if {}", self.value(condition)),
            Stmt::Barrier if self.kernel.barriers_order_buffers => "barrier, for buffers too".into(),
            Stmt::Barrier => "barrier".into(),
            Stmt::Matrix(stmt) => matrix::print(stmt, |memory| self.memories[memory].clone(), |id| self.value(id)),
            Stmt::Evaluated { .. } => return None,
        })
    }

    /// Gives its `let`, unless it is inlined.
    fn define(&mut self, id: ValueId) -> Option<String> {
        let Value { op, ty, ref name, .. } = self.kernel.values[id];
        let expression = self.operation(op, ty);
        let is_leaf = name.is_none() && op.operands().next().is_none();
        let Some(name) = self.let_names[id].clone().filter(|_| !is_leaf) else {
            self.values[id] = Some(expression);
            return None;
        };
        let lanes = if matches!(op, Op::LoadVector { .. }) { "x4" } else { "" };
        Some(format!("let {}: {}{lanes} = {}", self.bind(id, &name), ty.name(), expression.0))
    }

    fn bind(&mut self, id: ValueId, name: &str) -> String {
        let name = self.namer.fresh(name);
        self.values[id] = Some((name.clone(), Precedence::Atom));
        name
    }

    fn value(&self, id: ValueId) -> String {
        self.operand(id, Precedence::Other)
    }

    /// In parentheses if it binds more loosely than `loosest`.
    fn operand(&self, id: ValueId, loosest: Precedence) -> String {
        let (text, precedence) = match self.kernel.values[id] {
            Value { op: op @ Op::Const(_), ty, .. } => self.operation(op, ty),
            _ => self.values[id].clone().expect("a verified value is defined before it is used"),
        };
        if precedence > loosest { format!("({text})") } else { text }
    }

    fn element(&self, memory: MemoryId, index: ValueId) -> String {
        format!("{}[{}]", self.memories[memory], self.value(index))
    }

    fn vector(&self, memory: MemoryId, index: ValueId) -> String {
        format!("{}.x4[{}]", self.memories[memory], self.value(index))
    }

    fn call(&self, function: &str, op: Op) -> Expression {
        let arguments: Vec<_> = op.operands().map(|operand| self.value(operand)).collect();
        (format!("{function}({})", arguments.join(", ")), Precedence::Atom)
    }

    fn operation(&self, op: Op, ty: Word) -> Expression {
        let atom = match op {
            Op::Const(bits) => return (literal(ty, bits), Precedence::Prefix),
            Op::Unary(unary, operand) => return self.unary(unary, operand, ty),
            Op::Binary(binary, left, right) => return self.binary(binary, left, right),
            Op::Select { .. } => return self.call("select", op),
            Op::WorkgroupId(axis) => format!("group.{}", COMPONENTS[usize::from(axis)]),
            Op::ThreadId(axis) => format!("thread.{}", COMPONENTS[usize::from(axis)]),
            Op::Param(index) => self.params[index as usize].clone(),
            Op::Load { memory, index } => self.element(memory, index),
            Op::LoadVector { memory, index } => self.vector(memory, index),
            Op::Lane { vector, lane } => format!("{}.{}", self.value(vector), COMPONENTS[usize::from(lane)]),
            Op::Shuffle { source, width, .. } => {
                let operands = op.operands().map(|operand| self.value(operand));
                let arguments: Vec<_> = operands.chain(source.immediate().map(|bits| bits.to_string())).collect();
                format!("{}<{width}>({})", source.name(), arguments.join(", "))
            }
            Op::Bound => unreachable!("a verified Bound has no Let"),
        };
        (atom, Precedence::Atom)
    }

    fn unary(&self, op: Unary, operand: ValueId, to: Word) -> Expression {
        let prefix = |sign| (format!("{sign}{}", self.operand(operand, Precedence::Atom)), Precedence::Prefix);
        let function = match op {
            Unary::Neg => return prefix('-'),
            Unary::Not => return prefix(if to == Word::Bool { '!' } else { '~' }),
            Unary::Abs => "abs",
            Unary::Count(count) => count.name(),
            Unary::Math(function) => function.name(),
            Unary::Convert => to.name(),
            Unary::Bitcast => &format!("as_{}", to.name()),
            Unary::PackHalf => "pack_f16",
            Unary::UnpackHalf => "unpack_f16",
            Unary::LowWord => "low_word",
            Unary::HighWord => "high_word",
            Unary::Subgroup(Combine::Add) => "subgroup_add",
            Unary::Subgroup(Combine::Min) => "subgroup_min",
            Unary::Subgroup(Combine::Max) => "subgroup_max",
        };
        self.call(function, Op::Unary(op, operand))
    }

    fn binary(&self, op: Binary, left: ValueId, right: ValueId) -> Expression {
        use Precedence::{Other, Prefix, Product, Sum};
        let call = |function| self.call(function, Op::Binary(op, left, right));
        // The operator, its precedence, and the loosest that each operand may have.
        let (sign, [own, on_left, on_right]) = match op {
            Binary::Min => return call("min"),
            Binary::Max => return call("max"),
            Binary::JoinWords => return call("join_words"),
            Binary::Math(function) => return call(function.name()),
            Binary::Add => ("+", [Sum, Sum, Product]),
            Binary::Sub => ("-", [Sum, Sum, Product]),
            Binary::Mul => ("*", [Product, Product, Prefix]),
            Binary::Div => ("/", [Product, Product, Prefix]),
            Binary::Rem => ("%", [Product, Product, Prefix]),
            Binary::Shl => ("<<", [Other, Prefix, Prefix]),
            Binary::Shr => (">>", [Other, Prefix, Prefix]),
            Binary::And => ("&", [Other, Prefix, Prefix]),
            Binary::Or => ("|", [Other, Prefix, Prefix]),
            Binary::Xor => ("^", [Other, Prefix, Prefix]),
            Binary::Eq => ("==", [Other, Sum, Sum]),
            Binary::Ne => ("!=", [Other, Sum, Sum]),
            Binary::Lt => ("<", [Other, Sum, Sum]),
            Binary::Le => ("<=", [Other, Sum, Sum]),
        };
        (format!("{} {sign} {}", self.operand(left, on_left), self.operand(right, on_right)), own)
    }
}

fn literal(ty: Word, bits: u32) -> String {
    match ty {
        Word::Bool => (bits != 0).to_string(),
        Word::I32 => (bits as i32).to_string(),
        // Most large ones are masks.
        Word::U32 if bits >= 0xff00 => format!("{bits:#x}u"),
        Word::U32 => format!("{bits}u"),
        Word::F32 | Word::F64 => format!("{:?}", f32::from_bits(bits)),
    }
}

fn atomic_name(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Add => "add",
        AtomicOp::Min => "min",
        AtomicOp::Max => "max",
        AtomicOp::And => "and",
        AtomicOp::Or => "or",
    }
}
