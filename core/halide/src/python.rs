//! Python expressions, and Halide's names for types and constants.

use std::fmt;

use tintype_ir::{Scalar, Type};

use crate::text::list;

/// Python's levels of precedence, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Comparison,
    Or,
    Xor,
    And,
    Shift,
    Sum,
    Product,
    Prefix,
    Atom,
}

#[derive(Clone)]
pub struct Code {
    pub text: String,
    precedence: Precedence,
}

impl Code {
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), precedence: Precedence::Atom }
    }

    pub fn call(function: &str, args: impl IntoIterator<Item = Code>) -> Self {
        Self::atom(format!("{function}({})", list(args)))
    }

    pub fn prefix(symbol: &str, operand: Code) -> Self {
        Self { text: format!("{symbol}{}", operand.above(Precedence::Prefix)), precedence: Precedence::Prefix }
    }

    pub fn infix(left: Code, (symbol, precedence): (&str, Precedence), right: Code) -> Self {
        // Python would read two comparisons as a chain.
        let left = if left.precedence == precedence && precedence != Precedence::Comparison {
            left.text
        } else {
            left.above(precedence)
        };
        Self { text: format!("{left} {symbol} {}", right.above(precedence)), precedence }
    }

    /// Wraps between integers, and doesn't saturate.
    pub fn cast(self, ty: Type) -> Self {
        match ty {
            Type::F16 => Self::call("f16", [self]),
            _ => Self::call(&format!("hl.{ty}"), [self]),
        }
    }

    /// A Halide expression of the constant's type.
    pub fn typed(value: Scalar) -> Self {
        match value.ty {
            Type::Bool => Self::call("hl.Expr", [Self::number(value)]),
            Type::F16 => Self::number(value).cast(Type::F32).cast(Type::F16),
            // Python's bindings take no integer past `i64`.
            Type::U64 => Self::typed(value.cast(Type::I64)).cast(Type::U64),
            ty => Self::number(value).cast(ty),
        }
    }

    /// A plain Python number, if Halide takes it beside an expression of its type with no warning.
    pub fn bare(value: Scalar) -> Option<Self> {
        let number = Self::number(value);
        let is_exact = match value.ty {
            Type::Bool | Type::F16 | Type::F64 => false,
            Type::F32 => number.text.parse() == Ok(value.to_f64()),
            _ => i32::try_from(value.to_i128()).is_ok(),
        };
        is_exact.then_some(number)
    }

    pub fn number(value: Scalar) -> Self {
        let text = match value.ty {
            Type::Bool => if value.bits == 0 { "False" } else { "True" }.to_owned(),
            _ if value.to_f64().is_nan() => "np.nan".to_owned(),
            _ if !value.to_f64().is_finite() => format!("{}np.inf", if value.to_f64() < 0.0 { "-" } else { "" }),
            _ => value.to_string(),
        };
        Self { precedence: if text.starts_with('-') { Precedence::Prefix } else { Precedence::Atom }, text }
    }

    fn above(self, precedence: Precedence) -> String {
        if self.precedence > precedence { self.text } else { format!("({})", self.text) }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// `func[x, y]`, or `func[()]`.
pub fn subscript(func: &str, args: &[Code]) -> Code {
    Code::atom(if args.is_empty() { format!("{func}[()]") } else { format!("{func}[{}]", list(args)) })
}

pub fn select(condition: Code, then: Code, otherwise: Code) -> Code {
    Code::call("select", [condition, then, otherwise])
}

pub fn halide_type(ty: Type) -> String {
    match ty {
        Type::Bool => "hl.Bool()".into(),
        _ if ty.is_float() => format!("hl.Float({})", ty.bits()),
        _ if ty.is_signed_integer() => format!("hl.Int({})", ty.bits()),
        _ => format!("hl.UInt({})", ty.bits()),
    }
}

pub fn numpy_type(ty: Type) -> String {
    if ty == Type::Bool { "bool".into() } else { format!("{}{}", &ty.name()[..1], ty.bytes()) }
}
