//! A written schedule, as the primitive directives that it holds.

use tintype_ir::{Directive, DirectiveKind, FuncRef, LoopName, WrittenSchedule};

use super::Printer;
use crate::unparse::{self, Argument, Subject, Term};

impl Printer<'_> {
    pub(super) fn schedule(&self, schedule: &WrittenSchedule) -> unparse::Schedule {
        let directives = schedule.directives.iter().map(|directive| {
            let (name, args) = self.call(directive);
            unparse::Directive { func: self.subject(directive.func), stage: directive.stage, name, args }
        });
        unparse::Schedule { auto: schedule.auto, directives: directives.collect() }
    }

    fn subject(&self, func: FuncRef) -> Subject {
        match func {
            FuncRef::Defined(func) => Subject::Named(self.func_names[func.index()].clone()),
            FuncRef::Returned(by) => Subject::Returned(by),
        }
    }

    fn call(&self, directive: &Directive) -> (&'static str, Vec<Argument>) {
        let func = |func: &FuncRef| Argument::Func(self.subject(*func));
        let name = |name: &LoopName| Argument::Loop(name.text.clone());
        let number = |&number| Argument::Number(self.terms().integers(&[number]).remove(0));
        match &directive.kind {
            DirectiveKind::ComputeRoot => ("compute_root", vec![]),
            DirectiveKind::ComputeInline => ("compute_inline", vec![]),
            DirectiveKind::ComputeAt(host, at) => ("compute_at", vec![func(host), name(at)]),
            DirectiveKind::StoreRoot => ("store_root", vec![]),
            DirectiveKind::StoreAt(host, at) => ("store_at", vec![func(host), name(at)]),
            DirectiveKind::Split { whole, outer, inner, factor } => {
                ("split", vec![name(whole), name(outer), name(inner), number(factor)])
            }
            DirectiveKind::Fuse { inner, outer, fused } => ("fuse", vec![name(inner), name(outer), name(fused)]),
            DirectiveKind::Reorder(loops) => ("reorder", loops.iter().map(name).collect()),
            DirectiveKind::Mark(marked, kind) => (kind.directive(), vec![name(marked)]),
            DirectiveKind::GpuSingleThread => ("gpu_single_thread", vec![]),
            DirectiveKind::GpuShare => ("gpu_share", vec![]),
            DirectiveKind::GpuPrefetch => ("gpu_prefetch", vec![]),
            DirectiveKind::InlineDefinition => ("inline_definition", vec![]),
            DirectiveKind::Scan(steps) => ("scan", vec![number(steps)]),
            DirectiveKind::Output(index) => ("output", vec![number(index)]),
            DirectiveKind::Atomic => ("atomic", vec![]),
            DirectiveKind::Rfactor { kept, var } => ("rfactor", vec![name(kept), name(var)]),
            DirectiveKind::In(reader) => ("in", reader.iter().map(func).collect()),
            DirectiveKind::Reduction(n) => ("reduction", vec![self.reduction(directive.func, *n)]),
            DirectiveKind::Bound { var, min, extent } => ("bound", vec![name(var), number(min), number(extent)]),
            DirectiveKind::ReorderStorage(vars) => ("reorder_storage", vars.iter().map(name).collect()),
        }
    }

    fn reduction(&self, func: FuncRef, n: usize) -> Argument {
        let FuncRef::Defined(func) = func else { return Argument::Number(Term::atom(n)) };
        Argument::Reduction(self.reductions[&(func, self.pipeline.funcs[func].reductions[n])].clone())
    }
}
