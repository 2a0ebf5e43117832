//! Structure that depends on sizes and params: the range of a `repeat`, the condition of an `if`, a family's index.

use tintype_ir::Constant;
use tintype_ir::diagnostic::{Diagnostic, DiagnosticKind};

use super::Expander;
use crate::ast::Statement;
use crate::typeck::{Operand, TypeResult};

impl Expander<'_> {
    /// A value that expansion can't go on without. `what` names its role.
    pub(super) fn specialized(&mut self, operand: Operand, what: &str) -> TypeResult<Constant> {
        self.builder.specialized_value(operand)?.ok_or_else(|| self.builder.not_known_per_run(operand, what))
    }

    pub(super) fn specialized_integer(&mut self, operand: Operand, what: &str) -> TypeResult<i128> {
        let value = self.specialized(operand, what)?;
        value
            .as_integer()
            .ok_or_else(|| Diagnostic::typing(operand.span, format!("{what} needs an integer, not {value}")))
    }

    /// Callers learn the inputs, params and outputs before they give any sizes, so no size can decide those.
    pub(super) fn expect_fixed_interface(&self, decider: Operand, body: &[Statement]) -> TypeResult<()> {
        let is_decided = self.builder.is_known_per_run(decider);
        let Some(statement) = body.iter().filter(|_| is_decided).find_map(Statement::interface_statement) else {
            return Ok(());
        };
        Err(Diagnostic::definition(statement.span, "the inputs, params and outputs can't depend on sizes or params")
            .label(decider.span, "this decides whether it is there")
            .hint("move it out of the braces; the Funcs that are defined inside them outlive them"))
    }

    /// Says which values an error arose with, if any have decided the structure.
    pub(super) fn with_decisions(&self, error: Diagnostic) -> Diagnostic {
        let (pipeline, arguments) = (&self.builder.pipeline, self.builder.arguments());
        let (sizes, params) = self.builder.decisions.borrow().dependencies(pipeline);
        let sizes = sizes.iter().map(|&id| format!("{} = {}", pipeline.sizes[id].name, arguments.sizes[id.index()]));
        let params =
            params.iter().map(|&id| format!("{} = {}", pipeline.params[id].name, arguments.params[id.index()]));
        match (sizes.chain(params).collect::<Vec<_>>().join(", "), self.builder.values.stand_in_size) {
            (values, _) if values.is_empty() => error,
            // No sizes mend a misspelling.
            (_, Some(_)) if !error.fixes.is_empty() || error.kind == DiagnosticKind::Type => error,
            (values, Some(_)) => error.hint(format!("this is so for {values}, and for all other values tried")),
            (values, None) => error.hint(format!("this is so for {values}")),
        }
    }
}
