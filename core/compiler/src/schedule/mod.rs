//! Schedules: where each Func is computed, and by which loops.
//!
//! A [`Schedule`] starts empty and takes directives, written or automatic. Some create Funcs, so it owns a copy of the
//! pipeline. Placement then checks it as a whole and fills in the defaults, which gives a [`PlacedSchedule`]. Other
//! crates can read both, and change neither.
//!
//! | Modules | Job |
//! | --- | --- |
//! | `apply`, `loops`, [`wavefront`], `reduce` | Each directive as a checked step |
//! | `wrap`, `pair`, `lift`, `hoist`, `rfactor`, `join`, `sweep`, `blocked_scan`, `split_off`, `separate`, `split_bins`, `gather`, `key_search`, `search_funcs`, `unroll_rounds` | The directives that rewrite the pipeline |
//! | [`nest`], `dependence`, `injectivity` | A stage's loops, and which of them carry a dependence |
//! | `algebra`, `serial` | What an update does, however it is spelled, and the warning if its steps must stay in order |
//! | `recurrence`, `gpu_scan` | The algebra of scans, and how threads share them |
//! | `float_index` | Bounds on an index that is rounded from a float |
//! | `stage` | How the compiler emits directives of its own |
//! | `place`, `sites`, `guests`, `legality`, [`mapping`] | Placement, and the default GPU mapping |
//! | `print` | A placed schedule as directives again |

pub(crate) mod algebra;
mod apply;
mod blocked_scan;
pub(crate) mod dependence;
pub(crate) mod float_index;
mod gather;
pub(crate) mod gpu_scan;
mod guests;
mod hoist;
pub(crate) mod injectivity;
mod join;
mod key_search;
mod legality;
mod lift;
mod loops;
pub mod mapping;
pub mod nest;
mod pair;
mod place;
mod print;
pub(crate) mod recurrence;
mod reduce;
mod rfactor;
mod search_funcs;
mod separate;
mod serial;
mod sites;
mod split_bins;
mod split_off;
mod stage;
pub(crate) mod sweep;
mod unroll_rounds;
pub mod wavefront;
mod wrap;

pub(crate) use hoist::DataFree;
pub(crate) use lift::merge_arg_reductions;
pub(crate) use loops::MAX_PRIVATE_COPIES;
pub(crate) use pair::have_same_needs;
pub(crate) use place::place;
pub use place::{PlacedSchedule, Placement};
pub(crate) use reduce::Merge;
pub(crate) use rfactor::IndexBuilder;
pub(crate) use serial::serial_updates;
pub use sites::{Site, SiteKey};
pub(crate) use stage::StageScheduler;

use tintype_ir::bounds::{self, Regions, StaticParams};
use tintype_ir::diagnostic::{Diagnostic, Span};
use tintype_ir::evaluate::{self, LoopValues};
use tintype_ir::interval::Interval;
use tintype_ir::normalize::normalize;
use tintype_ir::{
    Arguments, DirectiveKind, ForLoop, Func, FuncId, FuncRef, LoopVar, Pipeline, Primitive, ReductionKind,
    SchedulePrinter, Source, Type, VarId,
};

use nest::LoopNest;

/// Where a directive asks for a Func to be computed or stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoopLevel {
    Inline,
    Root,
    /// Inside this loop, in each stage of the host that needs the Func.
    At(FuncId, LoopVar),
}

impl LoopLevel {
    fn compute_directive(&self) -> DirectiveKind {
        match self {
            Self::Inline => DirectiveKind::ComputeInline,
            Self::Root => DirectiveKind::ComputeRoot,
            Self::At(host, var) => DirectiveKind::ComputeAt { host: FuncRef::Defined(*host), var: var.clone().into() },
        }
    }

    pub(crate) fn store_directive(&self) -> DirectiveKind {
        match self {
            Self::Inline => unreachable!("no directive stores a Func inline"),
            Self::Root => DirectiveKind::StoreRoot,
            Self::At(host, var) => DirectiveKind::StoreAt { host: FuncRef::Defined(*host), var: var.clone().into() },
        }
    }
}

/// How a directive created a Func.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// By `in`.
    Wrapper { of: FuncId, reader: Option<FuncId> },
    /// By `rfactor`, `join`, `scan` or `gather`.
    Partial { of: FuncId },
    /// By `best_key` or `last_nan`.
    KeySearch { of: FuncId, stage: usize, directive: Primitive },
    /// By `unroll_rounds`.
    Round { of: FuncId, round: i64 },
    /// By `hoist`.
    Coefficient { of: FuncId },
    /// By `reduction`. The reduction is identified by its innermost variable, which survives rewriting.
    Reduction { of: FuncId, key: VarId },
}

/// A directive that only placement and lowering act on.
#[derive(Clone, Debug)]
pub struct Attribute {
    /// With its Funcs resolved and its numbers evaluated.
    pub kind: DirectiveKind,
    pub span: Span,
}

#[derive(Clone, Debug, Default)]
pub struct FuncSchedule {
    pub compute: Option<(LoopLevel, Span)>,
    pub store: Option<(LoopLevel, Span)>,
    /// At most one for each directive.
    pub attributes: Vec<Attribute>,
    pub inlines_definition: bool,
    /// One for each stage.
    pub nests: Vec<LoopNest>,
    /// For each dimension, the range that `bound` gave it.
    pub bounds: Vec<Option<(Interval, Span)>>,
    /// The dimensions in memory, innermost first.
    pub storage_order: Vec<usize>,
    pub origin: Option<Origin>,
    /// Set if it was lifted from an `argmin` or an `argmax`.
    pub arg_reduction: Option<ReductionKind>,
}

impl FuncSchedule {
    pub fn attribute(&self, directive: Primitive) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.kind.primitive() == directive)
    }

    /// The span of its `gpu_share`.
    pub fn shared_at(&self) -> Option<Span> {
        self.attribute(Primitive::GpuShare).map(|attribute| attribute.span)
    }

    /// The span of its `gpu_scan`.
    pub fn scanned_at(&self) -> Option<Span> {
        self.attribute(Primitive::GpuScan).map(|attribute| attribute.span)
    }

    /// The span of its `gpu_prefetch`.
    pub fn prefetched_at(&self) -> Option<Span> {
        self.attribute(Primitive::GpuPrefetch).map(|attribute| attribute.span)
    }
}

/// A directive that changed the pipeline itself, kept so that the printed schedule can repeat it.
#[derive(Clone, Debug)]
struct Rewrite {
    func: FuncId,
    stage: usize,
    /// With its Funcs resolved and its numbers evaluated.
    kind: DirectiveKind,
    /// The stage's loops just before, if the directive names one.
    loops: Option<LoopNest>,
    created: Option<FuncId>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub pipeline: Pipeline,
    pub arguments: Arguments,
    /// Of the pipeline as it was written, since a lifted reduction has numbers for its ranges.
    pub(crate) static_params: StaticParams,
    funcs: Vec<FuncSchedule>,
    rewrites: Vec<Rewrite>,
}

impl Schedule {
    /// The normalized algorithm with no directives and with its outputs isolated, and its regions.
    pub fn of_algorithm(pipeline: &Pipeline, arguments: &Arguments) -> Result<(Self, Regions), Diagnostic> {
        let (pipeline, regions) = normalize(pipeline, arguments)?;
        let mut schedule = Self::new(&pipeline, arguments);
        let regions = schedule.isolate_outputs(regions)?;
        Ok((schedule, regions))
    }

    pub(crate) fn new(pipeline: &Pipeline, arguments: &Arguments) -> Self {
        let mut schedule = Self {
            pipeline: pipeline.clone(),
            arguments: arguments.clone(),
            static_params: StaticParams::of(pipeline),
            funcs: Vec::new(),
            rewrites: Vec::new(),
        };
        algebra::canonicalize(&mut schedule.pipeline);
        pipeline.funcs.indices().for_each(|func| schedule.register(func, None));
        schedule
    }

    pub fn of(&self, func: FuncId) -> &FuncSchedule {
        &self.funcs[func.index()]
    }

    pub(crate) fn of_mut(&mut self, func: FuncId) -> &mut FuncSchedule {
        &mut self.funcs[func.index()]
    }

    pub fn func(&self, func: FuncId) -> &Func {
        &self.pipeline.funcs[func]
    }

    pub fn name(&self, func: FuncId) -> &str {
        &self.pipeline.funcs[func].name
    }

    /// A stage's loops before any directive.
    pub fn default_nest(&self, func: FuncId, stage: usize) -> LoopNest {
        dependence::default_nest(&self.pipeline, &self.arguments, func, stage)
    }

    /// A stage as a schedule names it.
    pub fn stage_name(&self, func: FuncId, stage: usize) -> String {
        SchedulePrinter::stage_name(self.name(func), stage)
    }

    /// The variable by which directives name a dimension.
    pub(crate) fn dimension_var(&self, func: FuncId, dimension: usize) -> LoopVar {
        LoopVar::new(&self.pipeline.vars[self.func(func).vars[dimension]].name)
    }

    /// The arguments of a Func's `gpu_tensor_cores`, and its span.
    pub(crate) fn tensor_cores(&self, func: FuncId) -> Option<([i64; 3], Span)> {
        self.of(func).attributes.iter().find_map(|attribute| match attribute.kind {
            DirectiveKind::GpuTensorCores { subgroups, depth, rounds } => {
                Some(([subgroups, depth, rounds].map(|number| self.number(number)), attribute.span))
            }
            _ => None,
        })
    }

    pub fn is_output(&self, func: FuncId) -> bool {
        self.pipeline.outputs.iter().any(|output| output.func == func)
    }

    /// Whether both are in the same iteration's step, or in none.
    pub(crate) fn share_rounds(&self, [first, second]: [FuncId; 2]) -> bool {
        let nesting = tintype_ir::Nesting::of(&self.pipeline);
        nesting.innermost(first) == nesting.innermost(second)
    }

    pub(crate) fn infer_regions(&self) -> Result<Regions, Diagnostic> {
        bounds::infer(&self.pipeline, &self.arguments)
    }

    /// A `for` loop's least value and its trip count.
    pub(crate) fn range(&self, each: &ForLoop) -> (i32, i64) {
        evaluate::loop_range(&self.pipeline, &self.arguments, each)
    }

    /// The values that a `for` name takes, in order.
    pub(crate) fn sequence(&self, each: &ForLoop) -> LoopValues {
        LoopValues::of(&self.pipeline, &self.arguments, each)
    }

    /// The number of steps of nested `for` loops.
    pub fn steps(&self, loops: &[ForLoop]) -> i64 {
        loops.iter().fold(1, |steps, each| steps.saturating_mul(self.range(each).1))
    }

    /// Whether `dimension` is a free variable in every stage, so that any range of it can be computed alone.
    pub(crate) fn is_always_free(&self, func: FuncId, dimension: usize) -> bool {
        (0..self.func(func).stages.len()).all(|stage| self.pipeline.is_free(func, stage, dimension))
    }

    /// By Func: the hosts in whose loops its transitive producers are computed. It must be, or lie inside, each one.
    pub(crate) fn enclosing_hosts(&self) -> Vec<Vec<FuncId>> {
        let mut enclosing: Vec<Vec<FuncId>> = vec![Vec::new(); self.pipeline.funcs.len()];
        for func in self.pipeline.realization_order() {
            let mut hosts = Vec::new();
            for (callee, _) in
                (0..self.func(func).stages.len()).flat_map(|stage| self.pipeline.stage_callees(func, stage))
            {
                hosts.extend(enclosing[callee.index()].iter().filter(|&&host| host != callee));
                for (level, _) in self.of(callee).compute.iter().chain(&self.of(callee).store) {
                    if let LoopLevel::At(host, _) = level {
                        hosts.push(*host);
                    }
                }
            }
            hosts.sort_unstable();
            hosts.dedup();
            enclosing[func.index()] = hosts;
        }
        enclosing
    }

    /// A Func without stages yet; [`register`](Self::register) it once it has them.
    fn declare(&mut self, name: String, span: Span, vars: Vec<VarId>, types: Vec<Type>) -> FuncId {
        let (source, stages, reductions) = (Source::Computed, vec![], vec![]);
        self.pipeline.funcs.push(Func { name, label: None, span, vars, types, source, stages, reductions })
    }

    fn register(&mut self, func: FuncId, origin: Option<Origin>) {
        let definition = &self.pipeline.funcs[func];
        let stages = 0..definition.stages.len();
        self.funcs.push(FuncSchedule {
            nests: stages.map(|stage| dependence::default_nest(&self.pipeline, &self.arguments, func, stage)).collect(),
            bounds: vec![None; definition.vars.len()],
            storage_order: (0..definition.vars.len()).collect(),
            origin,
            ..FuncSchedule::default()
        });
    }

    /// How many directives have changed the pipeline itself, and so perhaps its regions.
    pub(crate) fn rewrite_count(&self) -> usize {
        self.rewrites.len()
    }

    /// `func`, and the Funcs that `reduction`, `rfactor` and `scan` have derived from it.
    fn with_derived_funcs(&self, func: FuncId) -> Vec<FuncId> {
        let mut funcs = vec![func];
        for (other, schedule) in self.pipeline.funcs.indices().zip(&self.funcs) {
            if let Some(Origin::Partial { of } | Origin::KeySearch { of, .. } | Origin::Reduction { of, .. }) =
                schedule.origin
                && funcs.contains(&of)
            {
                funcs.push(other);
            }
        }
        funcs
    }
}
