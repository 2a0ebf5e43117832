//! What one name in the text stands for, each time that expansion comes to it.

use super::Expander;
use super::value::Value;
use crate::typed::{Constant, Operand};
use tintype_ir::FuncId;
use tintype_ir::diagnostic::Span;

/// Enough to tell that there are more than anyone will read.
const MOST_MEANINGS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Meaning {
    Func(FuncId),
    /// Its type, and for a constant its value.
    Value(String),
}

pub struct Probe {
    /// Where the name starts.
    pub at: u32,
    pub meanings: Vec<Meaning>,
}

impl Expander<'_> {
    pub(super) fn notice(&mut self, name: Span, value: &Value) {
        if self.probe.as_ref().is_none_or(|probe| probe.at != name.start || probe.meanings.len() >= MOST_MEANINGS) {
            return;
        }
        let found = match value {
            Value::Func(func) => vec![Meaning::Func(*func)],
            Value::Choice(choice) => choice.funcs.iter().take(MOST_MEANINGS).copied().map(Meaning::Func).collect(),
            Value::Parts(parts) => {
                let shown = parts.operands.iter().map(|&part| self.shown_value(part)).collect::<Vec<_>>().join(", ");
                vec![Meaning::Value(if parts.is_tuple() { format!("({shown})") } else { shown })]
            }
            _ => vec![],
        };
        let Some(Probe { meanings, .. }) = &mut self.probe else { return };
        for meaning in found {
            if !meanings.contains(&meaning) {
                meanings.push(meaning);
            }
        }
    }

    fn shown_value(&self, operand: Operand) -> String {
        operand.as_constant().as_ref().map_or_else(|| self.builder.type_of(operand).to_string(), Constant::to_string)
    }
}
