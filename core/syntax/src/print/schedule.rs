//! A written schedule, as the primitive directives that it holds.

use tintype_ir::{ArgKind, Directive, DirectiveArg, FuncRef, Number, WrittenSchedule};

use super::Printer;
use crate::unparse::{self, Argument, Subject, Term};

impl Printer<'_> {
    pub(super) fn schedule(&self, schedule: &WrittenSchedule) -> unparse::Schedule {
        let directives = schedule.directives.iter().map(|directive| self.directive(directive));
        unparse::Schedule { auto: schedule.auto, directives: directives.collect() }
    }

    fn directive(&self, &Directive { func, stage, ref kind, .. }: &Directive) -> unparse::Directive {
        let spec = kind.spec();
        let argument = |(position, arg)| match (arg, func) {
            (DirectiveArg::Func(func), _) => Argument::Func(self.subject(func)),
            (DirectiveArg::Loop(name), _) => Argument::Loop(name.var.to_string()),
            (DirectiveArg::Number(Number::Expr(expr)), _) => Argument::Number(self.terms().integers(&[expr]).remove(0)),
            // Printing may change the order of a Func's reductions, and so their numbers.
            (DirectiveArg::Number(Number::Literal(index)), FuncRef::Defined(func))
                if spec.parameter(position) == Some(ArgKind::ReductionIndex)
                    && let Some(&reduction) = self.pipeline.funcs[func].reductions.get(index as usize) =>
            {
                Argument::Reduction(self.reductions[&(func, reduction)].clone())
            }
            (DirectiveArg::Number(Number::Literal(value)), _) => Argument::Number(Term::atom(value)),
        };
        let args = kind.args().into_iter().enumerate().map(argument).collect();
        unparse::Directive { func: self.subject(func), stage, spec, args }
    }

    fn subject(&self, func: FuncRef) -> Subject {
        match func {
            FuncRef::Defined(func) => {
                Subject::Named(self.paths.get(&func).unwrap_or(&self.func_names[func.index()]).clone())
            }
            FuncRef::Returned(by) => Subject::Returned(by),
        }
    }
}
