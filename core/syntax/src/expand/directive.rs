//! A directive's arguments, read as its row in the table of directives says.

use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::limits::MAX_DIRECTIVES;
use tintype_ir::suggest::pluralize;
use tintype_ir::{
    ArgKind, DirectiveArg, DirectiveKind, DirectiveSpec, FuncRef, LoopKind, LoopName, LoopVar, Number, ReductionId,
};

use super::Expander;
use super::scope::Env;
use crate::ast::{Expr, ExprKind};
use crate::diagnostics::Fallible;

/// A call of a directive, whose number of arguments suits `spec`.
#[derive(Clone, Copy)]
pub struct DirectiveCall<'s> {
    pub spec: &'static DirectiveSpec,
    pub func: FuncRef,
    pub args: &'s [Expr<'s>],
    pub span: Span,
    pub env: Env,
}

/// What `update(n)` and `reduction(n)` count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counted {
    Updates,
    Reductions,
}

pub fn usage_hint(spec: &DirectiveSpec) -> String {
    let calls: Vec<String> = spec.usages().map(|usage| format!("`{usage}`")).collect();
    format!("write it like {}", calls.join(" or "))
}

/// The overload that takes `count` arguments.
pub fn overload(spec: &DirectiveSpec, count: usize, span: Span) -> Result<&'static DirectiveSpec, Diagnostic> {
    spec.overloads().find(|overload| overload.accepts_count(count)).ok_or_else(|| {
        let message = format!("`{}` can't take {}", spec.name, pluralize(count, "argument"));
        Diagnostic::schedule(span, message).hint(usage_hint(spec))
    })
}

/// A loop is any name, whatever else the program uses it for, or a derived one such as `x.lane`.
fn loop_name(spec: &DirectiveSpec, arg: &Expr) -> Result<LoopName, Diagnostic> {
    let var = match &arg.kind {
        ExprKind::Name(name) => LoopVar::new(name.text),
        ExprKind::Member(owner, name) => loop_name(spec, owner)?.var.derived(name.text),
        _ => {
            let message = format!("`{}` needs the name of a loop here", spec.name);
            return Err(Diagnostic::schedule(arg.span, message).hint(usage_hint(spec)));
        }
    };
    Ok(LoopName { var, span: Some(arg.span) })
}

impl<'s> Expander<'s> {
    pub(super) fn primitive_directive(&mut self, call: DirectiveCall<'s>) -> Fallible<DirectiveKind> {
        let mut args = Vec::new();
        // An optional argument that is left out is read too.
        for position in 0..call.args.len().max(call.spec.parameters.len()) {
            let kind = call.spec.parameter(position).expect("the number of arguments has been checked");
            args.push(match kind {
                ArgKind::Func | ArgKind::Host => DirectiveArg::Func(self.stage(&call.args[position], call.env)?.0),
                ArgKind::HostLoop | ArgKind::Loop | ArgKind::Loops | ArgKind::NewLoop => {
                    DirectiveArg::Loop(loop_name(call.spec, &call.args[position])?)
                }
                ArgKind::Number | ArgKind::OutputIndex => {
                    DirectiveArg::Number(self.number(call, &call.args[position])?)
                }
                ArgKind::ReductionIndex => {
                    DirectiveArg::Number(Number::Literal(self.ordinal(call, Counted::Reductions)? as i64))
                }
            });
        }
        Ok(call.spec.build(args).expect("the arguments have their parameters' kinds"))
    }

    /// The long form has four arguments for each dimension. The short has three, and its outer loops keep their names.
    pub(super) fn tile(&mut self, call: DirectiveCall<'s>, on_gpu: bool) -> Fallible<Vec<DirectiveKind>> {
        let is_long = call.args.len().is_multiple_of(4);
        let dimensions = call.args.len() / if is_long { 4 } else { 3 };
        let (names, factors) = call.args.split_at(call.args.len() - dimensions);
        let names = names.iter().map(|name| loop_name(call.spec, name)).collect::<Result<Vec<_>, _>>()?;
        let (wholes, inners) = (&names[..dimensions], &names[names.len() - dimensions..]);
        let outers = if is_long { &names[dimensions..2 * dimensions] } else { wholes };
        let mut kinds = Vec::new();
        for (dimension, factor) in factors.iter().enumerate() {
            let [whole, outer, inner] = [wholes, outers, inners].map(|names| names[dimension].clone());
            kinds.push(DirectiveKind::Split { whole, outer, inner, factor: self.number(call, factor)? });
        }
        if dimensions > 1 {
            kinds.push(DirectiveKind::Reorder { vars: [inners, outers].concat() });
        }
        if on_gpu {
            kinds.extend(LoopKind::GpuBlocks.directives(outers.to_vec()));
            kinds.extend(LoopKind::GpuThreads.directives(inners.to_vec()));
        }
        Ok(kinds)
    }

    fn number(&mut self, call: DirectiveCall<'s>, arg: &'s Expr<'s>) -> Fallible<Number> {
        let operand = self.operand(arg, call.env)?;
        Ok(Number::Expr(self.builder.uniform(operand, &format!("a number in `{}`", call.spec.name))?))
    }

    /// The `n` of `update(n)` or `reduction(n)`. What a returned Func has is known only once the schedule is applied.
    pub(super) fn ordinal(&mut self, call: DirectiveCall<'s>, counted: Counted) -> Fallible<usize> {
        let noun = call.spec.name;
        let arg = call.args.first().map(|arg| self.evaluate(arg, call.env)).transpose()?;
        let n = arg.map_or(Ok(0), |arg| self.constant_integer(&arg, &format!("`{noun}`'s argument")))?;
        let (name, count) = match call.func {
            FuncRef::Returned(_) => ("this Func".to_owned(), MAX_DIRECTIVES.max),
            FuncRef::Defined(func) => {
                let func = &self.builder.pipeline.funcs[func];
                let is_selection = |&it: &ReductionId| self.builder.pipeline.exprs.reductions[it].kind.is_selection();
                let count = match counted {
                    Counted::Updates => func.stages.len().saturating_sub(1),
                    // A selection becomes as many more as the run's sizes call for.
                    Counted::Reductions if func.reductions.iter().any(is_selection) => MAX_DIRECTIVES.max,
                    Counted::Reductions => func.reductions.len(),
                };
                (format!("`{}`", func.name), count)
            }
        };
        usize::try_from(n).ok().filter(|&n| n < count).ok_or_else(|| {
            let hint = match (call.func, count) {
                (_, 0) if counted == Counted::Updates => {
                    "it has none; for a `sum` or the like in it, use `reduction(0)`".to_owned()
                }
                (_, 0) => "it has none".to_owned(),
                (FuncRef::Returned(_), _) => format!("the first is `{noun}(0)`"),
                _ => format!("they count from 0, and its last is `{noun}({})`", count - 1),
            };
            Diagnostic::schedule(call.span, format!("{name} has no {noun} {n}")).hint(hint).into()
        })
    }
}
