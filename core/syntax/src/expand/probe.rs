//! Records what the name at one offset evaluates to, each time that expansion reaches it.

use std::fmt;

use tintype_ir::diagnostic::Span;
use tintype_ir::{Constant, FuncId, Type};

use super::Expander;
use super::value::Value;
use crate::typeck::{LocalArray, Operand, Shape};

/// More than an editor shows.
const MAX_REFERENTS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Referent {
    Func(FuncId),
    /// A scalar, or each component of a tuple.
    Value(Vec<ScalarInfo>, Shape),
}

/// What is known of a scalar at compile time. It displays as the constant, or as the type's name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ScalarInfo {
    Untyped(Constant),
    Typed(Type),
}

impl fmt::Display for ScalarInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Untyped(constant) => constant.fmt(f),
            Self::Typed(ty) => ty.fmt(f),
        }
    }
}

pub struct Probe {
    /// Where the name starts.
    pub at: u32,
    pub referents: Vec<Referent>,
}

impl Expander<'_> {
    pub(super) fn record_referent(&mut self, name: Span, value: &Value) {
        if self.probe.as_ref().is_none_or(|probe| probe.at != name.start || probe.referents.len() >= MAX_REFERENTS) {
            return;
        }
        let found = match value {
            Value::Func(func) => vec![Referent::Func(*func)],
            Value::DynamicMember(member) => {
                member.funcs.iter().take(MAX_REFERENTS).copied().map(Referent::Func).collect()
            }
            Value::Components(components) | Value::Array(LocalArray { parts: components, .. }) => {
                let scalars = components.operands.iter().map(|&operand| self.scalar_info(operand));
                vec![Referent::Value(scalars.collect(), components.shape.clone())]
            }
            _ => vec![],
        };
        let Some(Probe { referents, .. }) = &mut self.probe else { return };
        for referent in found {
            if !referents.contains(&referent) {
                referents.push(referent);
            }
        }
    }

    fn scalar_info(&self, operand: Operand) -> ScalarInfo {
        operand.as_constant().map_or_else(|| ScalarInfo::Typed(self.builder.type_of(operand)), ScalarInfo::Untyped)
    }
}
