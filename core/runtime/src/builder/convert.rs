//! The Rust values that stand for expressions.

use tintype_syntax::unparse::{Term, TermKind};

use super::expr::Origin;
use super::{Expr, Var};
use crate::{Array, Scalar, Type};

fn constant(term: Term) -> Expr {
    Expr::from_term(term, Origin::Anywhere)
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Self {
        expr.clone()
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Self {
        let (variable, origin) = var.variable();
        Self::from_term(Term::new(TermKind::Variable(variable), vec![]), origin)
    }
}

macro_rules! from_displayed {
    ($($ty:ty)*) => {$(
        impl From<$ty> for Expr {
            fn from(value: $ty) -> Self {
                constant(Term::atom(value))
            }
        }
    )*};
}

from_displayed!(bool u8 i8 u16 i16 u32 i32 u64 i64 usize isize);

impl From<f64> for Expr {
    fn from(value: f64) -> Self {
        constant(Term::float(value))
    }
}

impl From<f32> for Expr {
    fn from(value: f32) -> Self {
        constant(Term::constant(Scalar::from_f64(Type::F32, value.into())))
    }
}

impl From<&str> for Expr {
    fn from(text: &str) -> Self {
        constant(Term::string(text))
    }
}

/// The entries of a table, or of an input's default.
impl From<&Array> for Expr {
    fn from(array: &Array) -> Self {
        constant(Term::array(array))
    }
}

impl<T: Into<Expr>> FromIterator<T> for Expr {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::new(TermKind::Tuple, items.into_iter().map(Into::into))
    }
}

impl<T: Into<Expr>, const N: usize> From<[T; N]> for Expr {
    fn from(items: [T; N]) -> Self {
        Self::from_iter(items)
    }
}

impl<T: Into<Expr>> From<Vec<T>> for Expr {
    fn from(items: Vec<T>) -> Self {
        Self::from_iter(items)
    }
}

impl<T: Into<Expr> + Clone> From<&[T]> for Expr {
    fn from(items: &[T]) -> Self {
        items.iter().cloned().collect()
    }
}

macro_rules! from_tuples {
    ($(($($ty:ident $item:ident),*))*) => {$(
        impl<$($ty: Into<Expr>),*> From<($($ty,)*)> for Expr {
            fn from(($($item,)*): ($($ty,)*)) -> Self {
                Self::new(TermKind::Tuple, [$($item.into()),*])
            }
        }
    )*};
}

from_tuples! {
    ()
    (A a)
    (A a, B b)
    (A a, B b, C c)
    (A a, B b, C c, D d)
    (A a, B b, C c, D d, E e)
    (A a, B b, C c, D d, E e, F f)
    (A a, B b, C c, D d, E e, F f, G g)
    (A a, B b, C c, D d, E e, F f, G g, H h)
}
