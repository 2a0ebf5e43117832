//! Schedules: where each Func is computed, and by which loops.
//!
//! A [`Schedule`] starts empty and takes directives, written or automatic. Some make new Funcs, so it owns a copy of
//! the pipeline. [`place`] then checks it as a whole and fills in the defaults.

mod apply;
pub mod dependence;
mod lift;
pub mod mapping;
pub mod nest;
mod place;
mod print;
mod rfactor;
mod sites;
mod sweep;
pub mod trial;
mod wrap;

pub(crate) use lift::better_of;
pub use place::{PlacedSchedule, Placement, place};
pub use sites::SiteKey;

use nest::LoopNest;
use print::{Rewrite, RewriteKind};
use tintype_ir::diagnostic::Span;
use tintype_ir::evaluate;
use tintype_ir::interval::Interval;
use tintype_ir::{Arguments, ForLoop, Func, FuncId, Pipeline, ReductionKind, Source, Type, VarId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LoopLevel {
    Inline,
    Root,
    /// Inside the loop of this name, in each stage of the host that needs it.
    At(FuncId, String),
}

/// How a directive made a Func.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Wrapper {
        of: FuncId,
        reader: Option<FuncId>,
    },
    Partial {
        of: FuncId,
    },
    /// The reduction is known by its innermost variable, which survives rewriting.
    Reduction {
        of: FuncId,
        key: VarId,
    },
}

#[derive(Clone, Debug, Default)]
pub struct FuncSchedule {
    pub compute: Option<(LoopLevel, Span)>,
    pub store: Option<(LoopLevel, Span)>,
    /// Where `gpu_share` was asked for.
    pub shared: Option<Span>,
    /// Where `gpu_prefetch` was.
    pub prefetched: Option<Span>,
    pub inlines_definition: bool,
    /// One for each stage.
    pub nests: Vec<LoopNest>,
    /// For each dimension, the range that `bound` gave it.
    pub bounds: Vec<Option<(Interval, Span)>>,
    /// The dimensions in memory, innermost first.
    pub storage_order: Vec<usize>,
    pub origin: Option<Origin>,
    /// Set if it was made from an `argmin` or an `argmax`.
    pub arg_reduction: Option<ReductionKind>,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    pub pipeline: Pipeline,
    pub arguments: Arguments,
    /// Of the pipeline as it was written, since a lifted reduction has numbers for its ranges.
    pub shaping: tintype_ir::bounds::StaticParams,
    funcs: Vec<FuncSchedule>,
    rewrites: Vec<Rewrite>,
}

impl Schedule {
    pub fn new(pipeline: &Pipeline, arguments: &Arguments) -> Self {
        let mut schedule = Self {
            pipeline: pipeline.clone(),
            arguments: arguments.clone(),
            shaping: tintype_ir::bounds::StaticParams::of(pipeline),
            funcs: Vec::new(),
            rewrites: Vec::new(),
        };
        pipeline.funcs.indices().for_each(|func| schedule.register(func, None));
        schedule
    }

    pub fn of(&self, func: FuncId) -> &FuncSchedule {
        &self.funcs[func.index()]
    }

    pub fn of_mut(&mut self, func: FuncId) -> &mut FuncSchedule {
        &mut self.funcs[func.index()]
    }

    pub fn func(&self, func: FuncId) -> &Func {
        &self.pipeline.funcs[func]
    }

    pub fn name(&self, func: FuncId) -> &str {
        &self.pipeline.funcs[func].name
    }

    pub fn set_level(&mut self, func: FuncId, level: LoopLevel) {
        self.funcs[func.index()].compute = Some((level, self.pipeline.funcs[func].span));
    }

    pub fn is_output(&self, func: FuncId) -> bool {
        self.pipeline.outputs.iter().any(|output| output.func == func)
    }

    /// A `for` loop's least value and its number of steps.
    pub fn range(&self, each: &ForLoop) -> (i32, i64) {
        evaluate::loop_range(&self.pipeline, &self.arguments, each)
    }

    /// The values that a `for` name takes, in order.
    pub fn sequence(&self, each: &ForLoop) -> evaluate::LoopValues {
        evaluate::LoopValues::of(&self.pipeline, &self.arguments, each)
    }

    /// The number of steps of nested `for` loops.
    pub fn steps(&self, loops: &[ForLoop]) -> i64 {
        loops.iter().fold(1, |steps, each| steps.saturating_mul(self.range(each).1))
    }

    /// Whether `dimension` is a free variable in every stage, so that any part of it can be computed alone.
    pub fn is_always_free(&self, func: FuncId, dimension: usize) -> bool {
        (0..self.func(func).stages.len()).all(|stage| self.pipeline.is_free(func, stage, dimension))
    }

    /// By Func: the hosts in whose loops its producers, or theirs, are computed. It must be, or lie inside, each one.
    pub fn enclosing_hosts(&self) -> Vec<Vec<FuncId>> {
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
        let source = Source::Computed;
        self.pipeline.funcs.push(Func {
            name,
            label: None,
            span,
            vars,
            types,
            source,
            stages: vec![],
            reductions: vec![],
        })
    }

    fn register(&mut self, func: FuncId, origin: Option<Origin>) {
        let definition = &self.pipeline.funcs[func];
        let stages = 0..definition.stages.len();
        self.funcs.push(FuncSchedule {
            nests: stages.map(|stage| dependence::default_nest(&self.pipeline, func, stage)).collect(),
            bounds: vec![None; definition.vars.len()],
            storage_order: (0..definition.vars.len()).collect(),
            origin,
            ..FuncSchedule::default()
        });
    }

    /// How many directives have changed the pipeline itself, and so perhaps its regions.
    pub fn rewrite_count(&self) -> usize {
        self.rewrites.len()
    }

    fn record(&mut self, func: FuncId, stage: usize, kind: RewriteKind, made: Option<FuncId>) {
        self.rewrites.push(Rewrite { func, stage, kind, made });
    }

    /// `func`, and the Funcs that `reduction` and `rfactor` have carved out of it.
    pub fn family(&self, func: FuncId) -> Vec<FuncId> {
        let mut family = vec![func];
        for other in self.pipeline.funcs.indices().take(self.funcs.len()) {
            if let Some(Origin::Partial { of } | Origin::Reduction { of, .. }) = self.of(other).origin
                && family.contains(&of)
            {
                family.push(other);
            }
        }
        family
    }
}
