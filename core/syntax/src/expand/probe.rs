//! Records what the name at one offset evaluates to, each time that expansion reaches it.

use tintype_ir::diagnostic::Span;
use tintype_ir::{Constant, FuncId};

use super::Expander;
use super::value::Value;
use crate::typeck::Operand;

/// More than an editor shows.
const MAX_REFERENTS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Referent {
    Func(FuncId),
    /// Its type, and for a constant its value.
    Value(String),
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
            Value::Elements(elements) => {
                let shown = elements.operands.iter().map(|&part| self.shown_value(part)).collect::<Vec<_>>().join(", ");
                vec![Referent::Value(if elements.is_tuple() { format!("({shown})") } else { shown })]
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

    fn shown_value(&self, operand: Operand) -> String {
        operand.as_constant().as_ref().map_or_else(|| self.builder.type_of(operand).to_string(), Constant::to_string)
    }
}
