//! Reverse-mode differentiation of the Func IR, after Li et al., "Differentiable Programming for Image Processing and
//! Deep Learning in Halide" (2018).
//!
//! Each Func between the loss and the variable gets an *adjoint*: an ordinary Func that holds the slope of the loss
//! with respect to each of its points. Their domains are static expressions, so no later phase needs a rule for them.
//!
//! | Module | Job |
//! | --- | --- |
//! | `build`, `substitute`, `linear`, `intervals` | Make expressions and Funcs, and simplify and bound indices |
//! | `read` | The seeds and the reads that pass between the steps below |
//! | `sweep`, `iteration` | Visit the Funcs from the loss back, and the rounds of `iterate` from the last |
//! | `updates`, `scan` | From a Func's adjoint to seeds: the adjoints of each stage's values |
//! | `backward`, `slopes` | From a seed to reads: what each call adds to its callee's adjoint |
//! | `finite` | Keep NaN in ignored data out of sums of products |
//! | `loops`, `arrays` | From the adjoints of a `for` block's results to a seed for its steps |
//! | `accumulate`, `invert` | From the reads of a Func to its adjoint, as gathers where the indices can be inverted |

mod accumulate;
mod arrays;
mod backward;
mod build;
mod finite;
mod intervals;
mod invert;
mod iteration;
mod linear;
mod loops;
mod read;
mod scan;
mod slopes;
mod substitute;
mod sweep;
mod updates;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Diagnostic, Span};
use crate::limits::{MAX_DIMENSIONS, MAX_EXPRESSION_DEPTH};
use crate::{FuncId, ParamId, Pipeline, Stage, Type, VarId};
use build::{Builder, Caches, slope_type};
use read::{Masking, Read};
use sweep::{Pending, Shared, Sweep};

type Fallible<T> = Result<T, Diagnostic>;

/// What a slope is taken with respect to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Variable {
    Func(FuncId),
    Param(ParamId),
}

impl Variable {
    fn slope_types(self, pipeline: &Pipeline) -> Vec<Type> {
        match self {
            Self::Func(func) => pipeline.funcs[func].types.iter().map(|&ty| slope_type(ty)).collect(),
            Self::Param(param) => vec![slope_type(pipeline.params[param].default.ty)],
        }
    }

    fn vars(self, pipeline: &Pipeline) -> Vec<VarId> {
        if let Self::Func(func) = self { pipeline.funcs[func].vars.clone() } else { Vec::new() }
    }

    fn name(self, pipeline: &Pipeline) -> String {
        match self {
            Self::Func(func) => pipeline.funcs[func].name.clone(),
            Self::Param(param) => pipeline.params[param].name.clone(),
        }
    }
}

fn refusal(span: Span, what: &str) -> Diagnostic {
    Diagnostic::unsupported(span, format!("`grad` can't differentiate {what}"))
}

/// The gradients of one pipeline. Those of one loss share their adjoints.
#[derive(Default)]
pub struct Gradients {
    caches: Caches,
    shared: Shared,
    /// For each Func that a gradient added, its loss.
    losses: FxHashMap<FuncId, FuncId>,
    /// The losses whose adjoints have factors that are made finite.
    with_finite_factors: FxHashSet<FuncId>,
}

impl Gradients {
    /// Adds the gradient of `loss`, which has no dimensions and one float. Neither it nor `variable` may change later.
    pub fn add(&mut self, pipeline: &mut Pipeline, loss: FuncId, variable: Variable, span: Span) -> Fallible<FuncId> {
        let (first_new, finite_factors) = (pipeline.funcs.len(), self.caches.finite_factors);
        let mut build = Builder { pipeline, caches: &mut self.caches, span, name: String::new() };
        let order = build.pipeline.topological_order([loss].into_iter());
        // An adjoint may read such a Func or compute it again, and only the first would count.
        if let Variable::Func(func) = variable
            && order.iter().filter_map(|it| self.losses.get(it)).any(|&inner| self.shared.has_passed(inner, func))
        {
            let what = format!("a gradient by `{}`, which that gradient went through", variable.name(build.pipeline));
            return Err(refusal(build.pipeline.funcs[func].span, &what)
                .hint("take the slope by an input, a param or a Func before it"));
        }
        let source = Variable::Func(loss);
        let (values, guard) = (vec![build.float(source.slope_types(build.pipeline)[0], 1.0)], build.always());
        let first = Read { source, args: Vec::new(), values, axes: Vec::new(), guard, masking: Masking::None };
        let mut pending = Pending::default();
        pending.add(first);
        let mut sweep = Sweep { build: &mut build, shared: &mut self.shared, loss, variable };
        sweep.run(&order, FxHashSet::from_iter([variable]), &mut pending)?;
        (build.span, build.name) = (span, variable.name(build.pipeline));
        let mut gradient = build.accumulate(variable, &pending.take(variable), None).func;
        self.with_finite_factors.extend((build.caches.finite_factors > finite_factors).then_some(loss));
        if self.with_finite_factors.contains(&loss) {
            gradient = build.nan_unless_finite(gradient, loss);
        }
        pipeline.adjoints.extend(pipeline.funcs.indices().skip(first_new));
        self.losses.extend(pipeline.funcs.indices().skip(first_new).map(|func| (func, loss)));
        for func in pipeline.funcs.iter().skip(first_new) {
            MAX_DIMENSIONS.check(func.vars.len(), func.span)?;
            let depths = func.stages.iter().flat_map(Stage::roots).map(|root| pipeline.exprs[root].depth);
            MAX_EXPRESSION_DEPTH.check(depths.max().unwrap_or(0) as usize, func.span)?;
        }
        Ok(gradient)
    }
}
