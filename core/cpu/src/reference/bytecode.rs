//! The reference's register bytecode. Each instruction works on a whole batch of points.

use index_vec::IndexVec;
use tintype_ir::diagnostic::Span;
use tintype_ir::evaluate::LoopValues;
use tintype_ir::{BinaryOp, FuncId, ReportKind, Scalar, Type, UnaryOp};

use super::lanes::Register;

pub enum Operation {
    Copy(Register),
    Cast {
        from: Type,
        to: Type,
        operand: Register,
    },
    Unary(UnaryOp, Type, Register),
    Binary(BinaryOp, Type, [Register; 2]),
    Mux {
        index: Register,
        arms: Vec<Register>,
    },
    /// Room for an array of this length in each lane.
    Array(usize),
    Element {
        array: Register,
        index: Register,
    },
    /// A compensated sum of floats, each with its sign.
    CompensatedSum(Vec<(Register, f64)>),
}

pub enum MessageItem {
    Text(String),
    Value(Type, Register),
}

/// A read of storage or, for a Func that has none, a run of its routine.
pub struct Call {
    pub func: FuncId,
    pub args: Vec<Register>,
    /// One for each component.
    pub results: Vec<Register>,
    pub active: Register,
}

pub struct Report {
    pub kind: ReportKind,
    pub span: Span,
    pub when: Register,
    pub message: Vec<MessageItem>,
}

/// Sets an element of a local array, in the lanes in which both `when` and `mask` hold.
pub struct Store {
    pub array: Register,
    pub index: Register,
    pub value: Register,
    pub when: Register,
    pub mask: Register,
}

/// A nest of loops whose variables are the same in every lane.
#[derive(Clone)]
pub struct Loops {
    pub sequences: Vec<LoopValues>,
    pub vars: Vec<Register>,
}

pub enum Instruction {
    /// The result is never one of the operands.
    Set(Register, Operation),
    Call(Call),
    Report(Report),
    /// Starts a `median` or an `nth_smallest`. These nest as their loops do.
    OpenSelection,
    /// Adds a term to the innermost one, in the lanes that pass the filter.
    AddTerm {
        ty: Type,
        term: Register,
        filter: Option<Register>,
    },
    /// Ends the innermost one. With no `rank`, the result is the median.
    CloseSelection {
        ty: Type,
        rank: Option<Register>,
        result: Register,
    },
    /// Starts loops that run at least once.
    Enter(Loops),
    /// Jumps back over the loops' body, which has this many instructions, unless they are done.
    Repeat(Loops, usize),
    /// If no lane is `live`, ends the innermost loops by jumping over this many instructions.
    Leave {
        live: Register,
        skipped: usize,
    },
    Store(Store),
    CopyArray {
        array: Register,
        from: Register,
        mask: Register,
    },
}

/// Evaluates one step of a stage. Its caller sets `vars`, the variables of `loops`, and `ACTIVE`.
pub struct Routine {
    pub register_count: usize,
    pub constants: Vec<(Register, Scalar)>,
    pub instructions: Vec<Instruction>,
    /// The Func's own variables.
    pub vars: Vec<Register>,
    pub loops: Loops,
    pub args: Vec<Register>,
    pub values: Vec<Register>,
    /// True in the lanes whose values are to be written.
    pub condition: Register,
    /// For each component: whether it is a compensated float total, which is stored with its residual.
    pub compensated: Vec<bool>,
    /// Each call of another Func, with the number of times that one step makes it.
    pub calls: Vec<(FuncId, u64)>,
}

/// The routine of each stage of each Func.
pub type Routines = IndexVec<FuncId, Vec<Routine>>;

impl Routine {
    /// True in the lanes that may print or fail.
    pub const ACTIVE: Register = 0;
}
