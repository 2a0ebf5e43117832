//! A pipeline's inputs and outputs as its text declares them.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::func::{ExprId, ExprKind, Pipeline};
use crate::scalar::Type;

/// An extent as it is written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    Number(usize),
    /// A name that an input binds.
    Size(String),
    /// An expression of sizes or params.
    Computed,
}

/// An input or an output.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Port {
    pub name: String,
    pub span: Span,
    pub ty: Type,
    /// Innermost first.
    pub extents: Vec<Extent>,
    /// Whether this is an input that needs no data.
    pub has_default: bool,
    /// For an input: the index of the output whose last frame it holds in an animation.
    pub fed_by: Option<usize>,
    /// For an input: whether a file's samples are taken as the numbers that they are, with no rescaling.
    pub is_as_stored: bool,
}

/// The declared type and extents, as in `u8[W, H, 3]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents = self.extents.iter().map(|extent| match extent {
            Extent::Number(number) => number.to_string(),
            Extent::Size(name) => name.clone(),
            Extent::Computed => "_".to_owned(),
        });
        write!(f, "{}[{}]", self.ty, extents.collect::<Vec<_>>().join(", "))
    }
}

impl Pipeline {
    pub fn input_ports(&self) -> Vec<Port> {
        let ports = self.inputs().map(|(id, input)| {
            let func = &self.funcs[id];
            Port {
                name: func.name.clone(),
                span: func.span,
                ty: func.types[0],
                extents: self.declared_extents(&input.extents),
                has_default: input.default.is_some(),
                fed_by: input.fed_by,
                is_as_stored: input.is_as_stored,
            }
        });
        ports.collect()
    }

    pub fn output_ports(&self) -> Vec<Port> {
        let ports = self.outputs.iter().map(|output| Port {
            name: output.name.clone(),
            span: output.span,
            ty: self.funcs[output.func].types[0],
            extents: self.declared_extents(&output.extents),
            has_default: false,
            fed_by: None,
            is_as_stored: false,
        });
        ports.collect()
    }

    fn declared_extents(&self, written: &[ExprId]) -> Vec<Extent> {
        let extent = |&expr: &ExprId| match self.exprs[expr].kind {
            ExprKind::Const(value) => usize::try_from(value.to_i64()).map_or(Extent::Computed, Extent::Number),
            ExprKind::Size(size) => Extent::Size(self.sizes[size].name.clone()),
            _ => Extent::Computed,
        };
        written.iter().map(extent).collect()
    }
}

impl AsRef<Pipeline> for Pipeline {
    fn as_ref(&self) -> &Self {
        self
    }
}
