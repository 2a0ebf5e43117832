//! The prefix and infix operators on single values.

use super::{Builder, Checked, Operand, Term};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::{BinaryOp, ExprKind, Type, UnaryOp};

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
    Both,
    /// `||`
    Either,
}

/// Each operator in the order of [`Operator`], with its symbol and its node. `>` and `>=` swap their operands.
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
    (Operator::Both, "&&", BinaryOp::And),
    (Operator::Either, "||", BinaryOp::Or),
];

impl Operator {
    pub fn from_symbol(symbol: &str) -> Option<Self> {
        OPERATORS.iter().find(|entry| entry.1 == symbol).map(|entry| entry.0)
    }

    pub fn symbol(self) -> &'static str {
        OPERATORS[self as usize].1
    }

    /// Higher binds tighter.
    pub fn precedence(self) -> u8 {
        use Operator::*;
        match self {
            Either => 0,
            Both => 1,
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

impl Builder {
    pub fn prefix(&mut self, prefix: Prefix, operand: Operand, span: Span) -> Checked<Operand> {
        match prefix {
            Prefix::Negate => self.expect_number(operand, "-")?,
            Prefix::Not => self.expect_bool(operand, "the operand of `!`")?,
            Prefix::Invert => self.expect_integer(operand, "the operand of `~`")?,
        }
        match operand.term {
            Term::Constant(value) => {
                let term = Term::Constant(value.prefixed(prefix).ok_or_else(|| too_large(span))?);
                Ok(Operand { term, span, ..operand })
            }
            Term::Typed(expr) => {
                let op = if prefix == Prefix::Negate { UnaryOp::Neg } else { UnaryOp::Not };
                let result = self.push(ExprKind::Unary(op, expr), self.pipeline.exprs[expr].ty, span);
                Ok(self.arithmetic_result(result, self.type_of(operand), &[operand], span))
            }
        }
    }

    pub fn binary(&mut self, operator: Operator, left: Operand, right: Operand, span: Span) -> Checked<Operand> {
        let ty = self.operand_type(operator, left, right)?;
        if let (Some(first), Some(second)) = (left.as_constant(), right.as_constant()) {
            let value = first.apply(operator, second).ok_or_else(|| too_large(span))?;
            return Ok(self.folded(Operand::constant(value, span), operator, left, right));
        }
        self.warn_of_high_bits(operator, left, right);
        let first = self.promote(left, ty)?;
        let second = match operator {
            Operator::Shl | Operator::Shr => self.index(right, "a shift's count")?,
            _ => self.promote(right, ty)?,
        };
        let (first, second) =
            if matches!(operator, Operator::Gt | Operator::Ge) { (second, first) } else { (first, second) };
        let result = self.push_binary(OPERATORS[operator as usize].2, first, second, span);
        Ok(self.arithmetic_result(result, ty, &[left, right], span))
    }

    /// The type in which `operator` works, if it takes these operands.
    fn operand_type(&self, operator: Operator, left: Operand, right: Operand) -> Checked<Type> {
        use Operator::*;
        let symbol = operator.symbol();
        for operand in [left, right] {
            match operator {
                Both | Either if self.type_of(operand) != Type::Bool => {
                    self.expect_bool(operand, &format!("an operand of `{symbol}`"))?;
                }
                Xor if self.type_of(operand).is_float() => {
                    let error = Diagnostic::error(operand.span, "`^` is an exclusive or, and takes no floats");
                    return Err(error.hint("for a power, write `pow(a, b)`"));
                }
                And | Or if self.type_of(operand).is_float() => {
                    self.expect_integer(operand, &format!("an operand of `{symbol}`"))?;
                }
                Shl | Shr => self.expect_integer(operand, "an operand of a shift")?,
                Add | Sub | Mul | Div | Rem | Lt | Le | Gt | Ge => self.expect_number(operand, symbol)?,
                Both | Either | And | Or | Xor | Eq | Ne => {}
            }
        }
        if matches!(operator, Shl | Shr) { Ok(self.type_of(left)) } else { self.common_type(&[left, right]) }
    }
}

pub(super) fn too_large(span: Span) -> Diagnostic {
    Diagnostic::error(span, "this constant is too large").hint("cast an operand to compute in a type that wraps")
}
