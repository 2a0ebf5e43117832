//! `grad`: checks its arguments, and takes in the Funcs that differentiation adds.

use rustc_hash::FxHashSet;
use tintype_ir::FuncId;
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::grad::Variable;
use tintype_ir::suggest::pluralize;

use super::{IrBuilder, TypeResult};

/// A table's entry at a constant place is folded to a constant, which has no slope. So if a `grad` turns out to need
/// one, the text is expanded again. Tables are known by their declarations.
#[derive(Default)]
pub struct TableReads {
    kept: FxHashSet<Span>,
    folded: FxHashSet<Span>,
    differentiated: FxHashSet<Span>,
}

impl TableReads {
    pub(super) fn may_fold(&mut self, table: Span) -> bool {
        self.folded.insert(table);
        !self.kept.contains(&table)
    }

    pub fn for_another_pass(self) -> Option<Self> {
        (!self.folded.is_disjoint(&self.differentiated)).then(|| Self { kept: self.differentiated, ..Self::default() })
    }
}

impl IrBuilder {
    /// `grad(loss, variable)`, each with the span of its argument.
    pub fn gradient(
        &mut self,
        (loss, loss_span): (FuncId, Span),
        (variable, variable_span): (Variable, Span),
        span: Span,
    ) -> TypeResult<FuncId> {
        self.check_loss(loss, loss_span)?;
        let (name, types) = match variable {
            Variable::Func(func) => (&self.pipeline.funcs[func].name, self.pipeline.funcs[func].types.clone()),
            Variable::Param(param) => (&self.pipeline.params[param].name, vec![self.pipeline.params[param].default.ty]),
        };
        if !types.iter().any(|ty| ty.is_float()) {
            let message = format!("`{name}` is `{}`, and only a float has a slope", types[0]);
            let hint = match variable {
                Variable::Func(_) => format!("have the loss read `values(...) = f32({name}(...))`, and pass `values`"),
                Variable::Param(_) => "declare it as `f32`".to_owned(),
            };
            return Err(Diagnostic::typing(variable_span, message).hint(hint));
        }

        let first_func = self.pipeline.funcs.len();
        let gradient = self.gradients.add(&mut self.pipeline, loss, variable, span);
        for expr in self.pipeline.exprs.indices().skip(self.info.len()) {
            self.analyze_expr(expr);
        }
        let gradient = gradient.map_err(|error| error.label(span, "for this gradient"))?;
        self.stages += self.pipeline.funcs.iter().skip(first_func).map(|func| func.stages.len()).sum::<usize>();
        // A later update of either would leave the gradient out of date.
        self.first_use.entry(loss).or_insert((gradient, loss_span));
        if let Variable::Func(func) = variable {
            self.first_use.entry(func).or_insert((gradient, variable_span));
            self.tables.differentiated.insert(self.pipeline.funcs[func].span);
            self.copy_shape(func, gradient);
            if let Some(ranges) = self.buffer_ranges(func, span) {
                self.set_ranges(gradient, ranges);
            }
        }
        self.consume_fuel(self.pipeline.funcs.len(), span)?;
        Ok(gradient)
    }

    fn check_loss(&self, loss: FuncId, span: Span) -> TypeResult<()> {
        let loss = &self.pipeline.funcs[loss];
        let (problem, hint) = match loss.types[..] {
            _ if !loss.vars.is_empty() => (
                format!("has {}", pluralize(loss.vars.len(), "dimension")),
                "add it up first, as in `loss() = sum(f(x, y) for x in 0..W, y in 0..H)`",
            ),
            [ty] if ty.is_float() => return Ok(()),
            [ty] => (format!("is `{ty}`"), "integers have slope 0, so work in floats from the start"),
            _ => ("is a tuple".to_owned(), "pick a part, or add the parts up, in another Func"),
        };
        let message = format!("a loss is one float, and `{}` {problem}", loss.name);
        Err(Diagnostic::typing(span, message).label(loss.span, "defined here").hint(hint))
    }
}
