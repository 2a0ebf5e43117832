//! A whole pipeline, and queries on its call graph.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{
    DirectiveArg, ExprId, ExprKind, Exprs, ForLoop, Func, FuncId, Input, Iteration, IterationId, Number, OutputRole,
    Param, ParamId, Size, SizeId, Source, ValueRange, Var, VarId, WrittenSchedule,
};
use crate::diagnostic::Span;
use crate::{Scalar, Type};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Output {
    /// The name in the `output` statement, which may be a second name of `func`.
    pub name: String,
    pub span: Span,
    /// A tuple only if it belongs to an iteration. It may be an input or a table, and may serve several outputs.
    pub func: FuncId,
    /// Its Func's type, unless [`normalize`](crate::normalize) has widened that.
    pub ty: Type,
    /// Static `i32` expressions.
    pub extents: Vec<ExprId>,
    pub role: OutputRole,
}

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub exprs: Exprs,
    pub vars: IndexVec<VarId, Var>,
    pub sizes: IndexVec<SizeId, Size>,
    pub params: IndexVec<ParamId, Param>,
    pub funcs: IndexVec<FuncId, Func>,
    pub outputs: Vec<Output>,
    pub iterations: IndexVec<IterationId, Iteration>,
    /// `None` when there is no schedule block.
    pub schedule: Option<WrittenSchedule>,
    /// For each Func that a schedule lifted out of a reduction: that reduction's components, in the Func's variables.
    /// Bounds inference reads these instead of the Func's updates, so that a schedule never enlarges a region.
    pub closed_forms: FxHashMap<FuncId, Vec<ExprId>>,
    /// The Funcs whose names can't be written as a path. A schedule gives those names as strings.
    pub nameless: Vec<FuncId>,
    /// The Funcs that `grad` made.
    pub adjoints: Vec<FuncId>,
    /// The value range of each widened component of a Func with updates, which is much narrower than its new type.
    pub value_ranges: FxHashMap<(FuncId, usize), ValueRange>,
    /// The sizes that a `repeat`, an `if` or a family's index depends on. Other values may need another expansion.
    pub structural_sizes: Vec<SizeId>,
    /// The params that they depend on.
    pub structural_params: Vec<ParamId>,
    /// Where [`normalize`](crate::normalize) found a `median` or an `nth_smallest` that no network suits.
    pub counted_selections: Vec<Span>,
    /// Whether it has been through [`normalize`](crate::normalize), after which all of its arithmetic wraps.
    pub is_normalized: bool,
}

/// The sizes and params of one run, in the order of [`Pipeline::sizes`] and [`Pipeline::params`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arguments {
    pub sizes: Vec<i32>,
    pub params: Vec<Scalar>,
}

impl Pipeline {
    /// The inputs, in the order of their declarations.
    pub fn inputs(&self) -> impl Iterator<Item = (FuncId, &Input)> {
        self.funcs.iter_enumerated().filter_map(|(id, func)| match &func.source {
            Source::Input(input) => Some((id, input)),
            _ => None,
        })
    }

    /// Every `for` loop, of updates and of reductions.
    pub fn loops(&self) -> impl Iterator<Item = &ForLoop> {
        let of_stages = self.funcs.iter().flat_map(|func| &func.stages).flat_map(|stage| &stage.loops);
        of_stages.chain(self.exprs.reductions.iter().flat_map(|reduction| &reduction.loops))
    }

    /// The static expressions, which are evaluated at compile time from sizes and params: extents, the ends of loop
    /// ranges and the schedule's numbers. They have no calls.
    pub fn static_exprs(&self) -> Vec<ExprId> {
        let mut exprs: Vec<ExprId> = self.inputs().flat_map(|(_, input)| &input.extents).copied().collect();
        exprs.extend(self.outputs.iter().flat_map(|output| &output.extents));
        exprs.extend(self.iterations.iter().map(|iteration| iteration.rounds));
        for func in &self.funcs {
            if let Source::State { extents, .. } = &func.source {
                exprs.extend(extents);
            }
        }
        exprs.extend(self.loops().flat_map(|each| [each.start, each.end]));
        let directives = self.schedule.iter().flat_map(|schedule| &schedule.directives);
        exprs.extend(directives.flat_map(|directive| directive.kind.args()).filter_map(|arg| match arg {
            DirectiveArg::Number(Number::Expr(number)) => Some(number),
            _ => None,
        }));
        exprs
    }

    /// Where it first has an `f64`, which not every device does.
    pub fn first_f64(&self) -> Option<Span> {
        let declared = self.funcs.iter().find(|func| !func.is_computed() && func.types == [Type::F64]);
        let computed = || self.exprs.indices().map(|expr| &self.exprs[expr]).find(|expr| expr.ty == Type::F64);
        declared.map(|func| func.span).or_else(|| Some(computed()?.span))
    }

    /// Whether the output at `index` needs a copy that narrows its Func.
    pub fn is_wider_than_output(&self, index: usize) -> bool {
        self.funcs[self.outputs[index].func].types[0] != self.outputs[index].ty
    }

    /// Whether the stage's argument in `dimension` is the Func's own variable: a pure variable, in Halide's terms.
    pub fn is_free(&self, func: FuncId, stage: usize, dimension: usize) -> bool {
        let func = &self.funcs[func];
        self.exprs[func.stages[stage].args[dimension]].kind == ExprKind::Var(func.vars[dimension])
    }

    /// The other Funcs that one stage calls, each with the span of a call.
    pub fn stage_callees(&self, func: FuncId, stage: usize) -> Vec<(FuncId, Span)> {
        let reachable = self.exprs.reachable(self.funcs[func].stages[stage].roots());
        let mut callees: Vec<(FuncId, Span)> = reachable
            .into_iter()
            .filter_map(|expr| match self.exprs[expr].kind {
                ExprKind::Call { func: callee, .. } if callee != func => Some((callee, self.exprs[expr].span)),
                _ => None,
            })
            .collect();
        crate::sort::by_key(&mut callees, |&(callee, _)| callee);
        callees.dedup_by_key(|&mut (callee, _)| callee);
        callees
    }

    /// The other Funcs that must be computed before `func`. Some may be listed twice.
    pub fn dependencies(&self, func: FuncId) -> Vec<FuncId> {
        let calls = (0..self.funcs[func].stages.len()).flat_map(|stage| self.stage_callees(func, stage));
        calls.map(|(callee, _)| callee).chain(self.iterated_from(func)).collect()
    }

    /// Every Func that the outputs depend on, in topological order: producers first.
    ///
    /// Ids aren't in this order, since an update may call a Func that was defined after its own.
    pub fn realization_order(&self) -> Vec<FuncId> {
        self.topological_order(self.outputs.iter().map(|output| output.func))
    }

    /// `roots` and every Func that they depend on, each after all that it calls, and otherwise in the order of `roots`.
    pub fn topological_order(&self, roots: impl DoubleEndedIterator<Item = FuncId>) -> Vec<FuncId> {
        let mut order = Vec::new();
        let mut seen: IndexVec<FuncId, _> = index_vec![false; self.funcs.len()];
        let mut pending: Vec<(FuncId, bool)> = roots.rev().map(|func| (func, false)).collect();
        while let Some((func, callees_done)) = pending.pop() {
            if callees_done {
                order.push(func);
            } else if !std::mem::replace(&mut seen[func], true) {
                pending.push((func, true));
                pending.extend(self.dependencies(func).into_iter().rev().map(|other| (other, false)));
            }
        }
        order
    }
}
