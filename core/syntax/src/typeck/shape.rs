//! How the scalars of a tuple nest. Only the type checker knows: the IR's tuples are flat.

use std::rc::Rc;

use tintype_ir::suggest::pluralize;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Scalar,
    Tuple(Rc<[Shape]>),
}

impl Shape {
    /// A scalar, or a tuple of `count` of them.
    pub fn flat(count: usize) -> Self {
        if count == 1 { Self::Scalar } else { Self::Tuple(vec![Self::Scalar; count].into()) }
    }

    /// Empty for a scalar.
    pub fn parts(&self) -> &[Shape] {
        match self {
            Self::Scalar => &[],
            Self::Tuple(parts) => parts,
        }
    }

    pub fn scalar_count(&self) -> usize {
        self.parts().iter().map(Self::scalar_count).sum::<usize>().max(1)
    }

    pub fn is_nested(&self) -> bool {
        self.parts().iter().any(|part| *part != Self::Scalar)
    }

    /// The shape that both broadcast to: at any depth, a scalar pairs with every part of a tuple.
    pub fn broadcast(&self, other: &Shape) -> Option<Shape> {
        match (self.parts(), other.parts()) {
            ([], _) => Some(other.clone()),
            (_, []) => Some(self.clone()),
            (own, others) if own.len() == others.len() => {
                let parts: Option<Vec<Shape>> = own.iter().zip(others).map(|(a, b)| a.broadcast(b)).collect();
                Some(Self::Tuple(parts?.into()))
            }
            _ => None,
        }
    }

    /// For each scalar of this shape, appends the number of scalars that it is [broadcast](Self::broadcast) to in `wider`.
    pub fn repeat_counts(&self, wider: &Shape, counts: &mut Vec<usize>) {
        match self {
            Self::Scalar => counts.push(wider.scalar_count()),
            Self::Tuple(parts) => parts.iter().zip(wider.parts()).for_each(|(a, b)| a.repeat_counts(b, counts)),
        }
    }

    /// Writes it as a tuple, with one of `texts` for each scalar.
    pub fn spell(&self, texts: &mut dyn Iterator<Item = String>) -> String {
        match self {
            Self::Scalar => texts.next().unwrap_or_default(),
            Self::Tuple(parts) => format!("({})", Vec::from_iter(parts.iter().map(|it| it.spell(texts))).join(", ")),
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Scalar => "a single value".into(),
            _ if self.is_nested() => format!("a tuple like `{}`", self.spell(&mut std::iter::repeat("_".into()))),
            Self::Tuple(parts) => format!("a tuple of {}", pluralize(parts.len(), "part")),
        }
    }
}
