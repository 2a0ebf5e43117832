//! The prefix and infix operators: their symbols and precedence.

use tintype_ir::BinaryOp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Negate,
    Not,
    Invert,
}

impl Prefix {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        match symbol {
            "-" => Some(Self::Negate),
            "!" => Some(Self::Not),
            "~" => Some(Self::Invert),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `&&`
    LogicalAnd,
    /// `||`
    LogicalOr,
}

/// Each operator in the order of [`Operator`], with its symbol and its IR operation.
const OPERATORS: [(Operator, &str, BinaryOp); 18] = [
    (Operator::Add, "+", BinaryOp::Add),
    (Operator::Sub, "-", BinaryOp::Sub),
    (Operator::Mul, "*", BinaryOp::Mul),
    (Operator::Div, "/", BinaryOp::Div),
    (Operator::Rem, "%", BinaryOp::Rem),
    (Operator::Shl, "<<", BinaryOp::Shl),
    (Operator::Shr, ">>", BinaryOp::Shr),
    (Operator::And, "&", BinaryOp::And),
    (Operator::Or, "|", BinaryOp::Or),
    (Operator::Xor, "^", BinaryOp::Xor),
    (Operator::Eq, "==", BinaryOp::Eq),
    (Operator::Ne, "!=", BinaryOp::Ne),
    (Operator::Lt, "<", BinaryOp::Lt),
    (Operator::Le, "<=", BinaryOp::Le),
    (Operator::Gt, ">", BinaryOp::Lt),
    (Operator::Ge, ">=", BinaryOp::Le),
    (Operator::LogicalAnd, "&&", BinaryOp::And),
    (Operator::LogicalOr, "||", BinaryOp::Or),
];

impl Operator {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        OPERATORS.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }

    pub fn symbol(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    /// The IR's operation. For `>` and `>=`, it takes the operands in reverse.
    pub(crate) fn ir_op(self) -> BinaryOp {
        OPERATORS[self as usize].2
    }

    /// The operands in the order that [`Self::ir_op`] takes them.
    pub(crate) fn ir_operands<T>(self, [left, right]: [T; 2]) -> [T; 2] {
        if matches!(self, Self::Gt | Self::Ge) { [right, left] } else { [left, right] }
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        use Operator::*;
        match self {
            LogicalOr => 0,
            LogicalAnd => 1,
            Eq | Ne | Lt | Le | Gt | Ge => 2,
            Or => 3,
            Xor => 4,
            And => 5,
            Shl | Shr => 6,
            Add | Sub => 7,
            Mul | Div | Rem => 8,
        }
    }

    pub fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }
}
