//! Operators and comparisons, for everything that is a value.

use std::ops;

use tintype_syntax::unparse::{Operator, TermKind};

use super::{Expr, Param, Size, Var};

fn infix(operator: Operator, left: impl Into<Expr>, right: impl Into<Expr>) -> Expr {
    Expr::new(TermKind::Infix(operator), [left.into(), right.into()])
}

fn prefix(sign: char, operand: impl Into<Expr>) -> Expr {
    Expr::new(TermKind::Prefix(sign), [operand.into()])
}

/// One integer type and one float type may stand on the left, so that Rust infers a literal's type at once.
macro_rules! infix {
    ($value:ty: $($name:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expr>> ops::$name<T> for $value {
            type Output = Expr;
            fn $method(self, right: T) -> Expr {
                infix(Operator::$operator, self, right)
            }
        }

        impl ops::$name<$value> for i32 {
            type Output = Expr;
            fn $method(self, right: $value) -> Expr {
                infix(Operator::$operator, self, right)
            }
        }

        impl ops::$name<$value> for f64 {
            type Output = Expr;
            fn $method(self, right: $value) -> Expr {
                infix(Operator::$operator, self, right)
            }
        }
    )*};
}

macro_rules! operators {
    ($($value:ty),*) => {$(
        infix!($value: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem);
        infix!($value: Shl shl Shl, Shr shr Shr, BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

        impl ops::Neg for $value {
            type Output = Expr;
            fn neg(self) -> Expr {
                prefix('-', self)
            }
        }

        /// Of a `bool`. For an integer's bits, see [`invert`].
        impl ops::Not for $value {
            type Output = Expr;
            fn not(self) -> Expr {
                prefix('!', self)
            }
        }
    )*};
}

operators!(Expr, &Expr, Var, Size<'_>, Param<'_>);

/// `~value`: an integer with each bit flipped.
pub fn invert(value: impl Into<Expr>) -> Expr {
    prefix('~', value)
}

macro_rules! assignments {
    ($($name:ident $method:ident $operator:ident),*) => {$(
        impl<T: Into<Expr>> ops::$name<T> for Expr {
            fn $method(&mut self, right: T) {
                *self = infix(Operator::$operator, &*self, right);
            }
        }
    )*};
}

assignments!(AddAssign add_assign Add, SubAssign sub_assign Sub, MulAssign mul_assign Mul, DivAssign div_assign Div);

/// Rust's own comparisons must give a `bool`, so these are methods.
macro_rules! comparisons {
    ($($value:ty),*) => {$(
        impl $value {
            comparisons!(@each eq Eq "==", ne Ne "!=", lt Lt "<", le Le "<=", gt Gt ">", ge Ge ">=");
        }
    )*};
    (@each $($method:ident $operator:ident $symbol:literal),*) => {$(
        #[doc = concat!("`self ", $symbol, " other`.")]
        pub fn $method(&self, other: impl Into<Expr>) -> Expr {
            infix(Operator::$operator, Self::clone(self), other)
        }
    )*};
}

comparisons!(Expr, Var, Size<'_>, Param<'_>);
