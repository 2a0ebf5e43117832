//! The Func IR: a typed pipeline with `def`, `repeat` and the conveniences expanded.
//!
//! It holds for any sizes and params; [`Arguments`] gives those of one run.

mod animation;
mod directive;
mod expr;
mod totals;

pub use animation::*;
pub use directive::*;
pub use expr::*;
pub use totals::*;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::array::Array;
use crate::define_id;
use crate::diagnostic::Span;
use crate::{Scalar, Type};
use index_vec::IndexVec;

define_id!(#[derive(Serialize, Deserialize)] pub FuncId);
define_id!(pub VarId);
define_id!(#[derive(Serialize, Deserialize)] pub SizeId);
define_id!(#[derive(Serialize, Deserialize)] pub ParamId);

/// A Func's variable or a `for` name. Each belongs to one Func, update or reduction.
#[derive(Clone, Debug)]
pub struct Var {
    pub name: String,
    pub span: Span,
}

/// A name bound by an input's extent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Size {
    pub name: String,
    pub span: Span,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Param {
    pub name: String,
    pub span: Span,
    pub default: Scalar,
    pub range: Option<ValueRange>,
    /// With one, a plan holds for all of the param's values.
    pub driver: Option<Driver>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueRange {
    pub low: f64,
    pub high: f64,
    pub includes_high: bool,
}

impl ValueRange {
    /// The least and the greatest integer in it.
    pub fn integer_ends(self) -> (i128, i128) {
        let high = if self.includes_high { self.high.floor() } else { self.high.ceil() - 1.0 };
        (self.low.ceil() as i128, high as i128)
    }
}

/// A Func, an input or a table: anything that is called with coordinates.
#[derive(Clone, Debug)]
pub struct Func {
    /// As a schedule would write it: `blur`, `level[2]`, `level[2].dy`.
    pub name: String,
    /// The debug name that `label` gave it.
    pub label: Option<String>,
    pub span: Span,
    /// One for each dimension; `_0, _1, ...` for inputs, tables and boundary conditions.
    pub vars: Vec<VarId>,
    /// One for each part: several only for a tuple.
    pub types: Vec<Type>,
    pub source: Source,
    /// The first definition, then the updates. Empty for inputs and tables.
    pub stages: Vec<Stage>,
    /// The reductions written in its stages, in source order, as `f.reduction(n)` counts them.
    pub reductions: Vec<ReductionId>,
}

#[derive(Clone, Debug)]
pub enum Source {
    Computed,
    Input(Input),
    Table(Array),
}

#[derive(Clone, Debug)]
pub struct Input {
    /// `i32`s with no call in them. The first mention of a size binds it; any other extent must match the data.
    pub extents: Vec<ExprId>,
    pub default: Option<Array>,
    /// The range of generated data, and no promise about real data.
    pub range: Option<ValueRange>,
    /// The index of the output that gives it its data from frame 1 on.
    pub fed_by: Option<usize>,
}

/// `func(place) = values for loops if condition`. In the first definition, `place` is the Func's variables.
#[derive(Clone, Debug)]
pub struct Stage {
    pub args: Vec<ExprId>,
    /// `f(x) += e` is held as `f(x) = f(x) + e`.
    pub values: Vec<ExprId>,
    /// Innermost first. Their variables are never the Func's own, even where they share a name.
    pub loops: Vec<ForLoop>,
    pub condition: Option<ExprId>,
    pub span: Span,
}

impl Stage {
    /// Every expression that a step of this stage evaluates.
    pub fn roots(&self) -> impl Iterator<Item = ExprId> {
        self.args.iter().chain(&self.values).chain(&self.condition).copied()
    }
}

impl Func {
    pub fn debug_name(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.name)
    }

    pub fn is_computed(&self) -> bool {
        matches!(self.source, Source::Computed)
    }

    /// The registers that one point takes.
    pub fn words(&self) -> usize {
        self.types.iter().map(|ty| ty.words()).sum()
    }

    pub fn has_updates(&self) -> bool {
        self.stages.len() > 1
    }
}

#[derive(Clone, Debug)]
pub struct Output {
    /// The name in the `output` statement, which may be a second name of `func`.
    pub name: String,
    pub span: Span,
    /// Never a tuple. It may be an input or a table, and may serve several outputs.
    pub func: FuncId,
    /// Its Func's, until [`normalize`](crate::normalize) holds that in a wider type.
    pub ty: Type,
    /// `i32`s with no call in them.
    pub extents: Vec<ExprId>,
}

#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    pub exprs: Exprs,
    pub vars: IndexVec<VarId, Var>,
    pub sizes: IndexVec<SizeId, Size>,
    pub params: IndexVec<ParamId, Param>,
    pub funcs: IndexVec<FuncId, Func>,
    pub outputs: Vec<Output>,
    /// `None` when there is no schedule block.
    pub schedule: Option<WrittenSchedule>,
    /// For a Func that a schedule made from a reduction: that reduction's parts, in the Func's variables.
    /// Bounds inference reads them, so that scheduling a reduction never widens a region.
    pub closed_forms: FxHashMap<FuncId, Vec<ExprId>>,
    /// The Funcs that no name in the source leads to. A schedule gives their names as strings.
    pub nameless: Vec<FuncId>,
    /// For the parts of Funcs with updates that were widened, which their types no longer bound.
    pub value_ranges: FxHashMap<(FuncId, usize), ValueRange>,
    /// It has been through [`normalize`](crate::normalize), so all of its arithmetic wraps.
    pub is_normalized: bool,
}

/// The sizes and params of one run, in the order of [`Pipeline::sizes`] and [`Pipeline::params`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Arguments {
    pub sizes: Vec<i32>,
    pub params: Vec<Scalar>,
}

impl Arguments {
    /// The contents of the uniform buffer.
    pub fn param_words(&self) -> impl Iterator<Item = u32> {
        self.params.iter().flat_map(|param| param.words())
    }
}

impl Pipeline {
    /// The inputs, in the order of their declarations.
    pub fn inputs(&self) -> impl Iterator<Item = (FuncId, &Input)> {
        self.funcs.iter_enumerated().filter_map(|(id, func)| match &func.source {
            Source::Input(input) => Some((id, input)),
            _ => None,
        })
    }

    /// The extents, the ends of ranges and the schedule's numbers: all that planning works out from the arguments.
    pub fn static_exprs(&self) -> Vec<ExprId> {
        let mut exprs: Vec<ExprId> = self.inputs().flat_map(|(_, input)| &input.extents).copied().collect();
        exprs.extend(self.outputs.iter().flat_map(|output| &output.extents));
        let of_stages = self.funcs.iter().flat_map(|func| &func.stages).flat_map(|stage| &stage.loops);
        let of_reductions = self.exprs.reductions.iter().flat_map(|reduction| &reduction.loops);
        exprs.extend(of_stages.chain(of_reductions).flat_map(|each| [each.start, each.end]));
        for directive in self.schedule.iter().flat_map(|schedule| &schedule.directives) {
            match directive.kind {
                DirectiveKind::Split { factor: number, .. }
                | DirectiveKind::Scan(number)
                | DirectiveKind::Output(number) => exprs.push(number),
                DirectiveKind::Bound { min, extent, .. } => exprs.extend([min, extent]),
                _ => {}
            }
        }
        exprs
    }

    /// Whether the output at `index` needs a copy that narrows its Func.
    pub fn is_wider_than_output(&self, index: usize) -> bool {
        self.funcs[self.outputs[index].func].types[0] != self.outputs[index].ty
    }

    /// Whether `dimension` of `func` is a free variable in the given stage.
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
        callees.sort_by_key(|&(callee, _)| callee);
        callees.dedup_by_key(|&mut (callee, _)| callee);
        callees
    }

    /// Every Func that the outputs depend on, each after all that it calls.
    ///
    /// Handles aren't in this order, since an update may call a Func that was defined after its own.
    pub fn realization_order(&self) -> Vec<FuncId> {
        self.topological_order(self.outputs.iter().map(|output| output.func))
    }

    /// `roots` and every Func that they depend on, each after all that it calls, and otherwise in the order of `roots`.
    pub fn topological_order(&self, roots: impl DoubleEndedIterator<Item = FuncId>) -> Vec<FuncId> {
        let mut order = Vec::new();
        let mut seen = vec![false; self.funcs.len()];
        let mut pending: Vec<(FuncId, bool)> = roots.rev().map(|func| (func, false)).collect();
        while let Some((func, callees_done)) = pending.pop() {
            if callees_done {
                order.push(func);
            } else if !std::mem::replace(&mut seen[func.index()], true) {
                pending.push((func, true));
                for stage in (0..self.funcs[func].stages.len()).rev() {
                    pending.extend(self.stage_callees(func, stage).iter().rev().map(|&(callee, _)| (callee, false)));
                }
            }
        }
        order
    }
}
