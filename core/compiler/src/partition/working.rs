//! The pipeline as partitioning rewrites it, and which of its Funcs pass between parts through memory.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Region;
use tintype_ir::rewrite::copy_output;
use tintype_ir::{Arguments, Func, FuncId, Pipeline, Source};

use super::boxes;

#[derive(Clone)]
pub struct WorkingPipeline<'a> {
    pub pipeline: Pipeline,
    pub arguments: &'a Arguments,
    /// Each is computed by parts of its own. Any other Func is recomputed by every part that needs it.
    pub roots: FxHashSet<FuncId>,
    /// For the Funcs that loop fission made.
    pub lineage: FxHashMap<FuncId, Lineage>,
}

#[derive(Clone)]
pub struct Lineage {
    pub original: FuncId,
    /// For each stage, its index in the original; `None` if it only copies the previous link's result.
    pub stages: Vec<Option<usize>>,
}

/// The Funcs that are involved in computing a box of one root.
#[derive(Clone)]
pub struct FusionGroup {
    /// The root first, and consumers before producers.
    pub computed: Vec<FuncId>,
    /// Inputs and roots.
    pub stored: Vec<FuncId>,
}

impl<'a> WorkingPipeline<'a> {
    /// Gives each output a Func that nothing else reads, so that its parts can be written straight to the output.
    pub fn new(pipeline: &Pipeline, arguments: &'a Arguments, roots: &[FuncId]) -> Self {
        let roots = roots.iter().copied().filter(|root| root.index() < pipeline.funcs.len()).collect();
        let mut working = Self { pipeline: pipeline.clone(), arguments, roots, lineage: FxHashMap::default() };
        let mut taken: FxHashSet<FuncId> =
            pipeline.realization_order().into_iter().flat_map(|func| working.callees(func)).collect();
        for (index, output) in pipeline.outputs.iter().enumerate() {
            let mut func = output.func;
            if !pipeline.funcs[func].is_computed() || pipeline.is_wider_than_output(index) || !taken.insert(func) {
                func = copy_output(&mut working.pipeline, index);
            }
            working.roots.insert(func);
        }
        working
    }

    pub fn func(&self, func: FuncId) -> &Func {
        &self.pipeline.funcs[func]
    }

    /// The Func that loop fission made `func` from, or else `func` itself.
    pub fn original(&self, func: FuncId) -> FuncId {
        self.lineage.get(&func).map_or(func, |lineage| lineage.original)
    }

    pub fn bytes(&self, func: FuncId, region: &Region) -> u64 {
        boxes::bytes(self.func(func), region)
    }

    pub fn is_stored(&self, func: FuncId) -> bool {
        self.roots.contains(&func) || matches!(self.func(func).source, Source::Input(_) | Source::State { .. })
    }

    /// Whether any range of `dimension` can be computed alone.
    pub fn can_cut(&self, func: FuncId, dimension: usize) -> bool {
        (0..self.func(func).stages.len()).all(|stage| self.pipeline.is_free(func, stage, dimension))
    }

    /// `func`, and its producers as far as those that `stops` picks. `order` has producers first.
    pub fn group(&self, func: FuncId, order: &[FuncId], stops: impl Fn(FuncId) -> bool) -> FusionGroup {
        let mut group = FusionGroup { computed: vec![], stored: vec![] };
        let mut reached = FxHashSet::from_iter([func]);
        for &other in order.iter().rev() {
            if !reached.contains(&other) {
                continue;
            }
            if other != func && stops(other) {
                group.stored.push(other);
            } else {
                group.computed.push(other);
                reached.extend(self.callees(other));
            }
        }
        group
    }

    pub fn needs(&self, group: &FusionGroup, region: &Region) -> Result<Regions, Diagnostic> {
        bounds::infer_for_part(&self.pipeline, self.arguments, region, &group.computed, &group.stored)
    }

    pub fn callees(&self, func: FuncId) -> impl Iterator<Item = FuncId> + use<> {
        let stages = 0..self.func(func).stages.len();
        let calls: Vec<_> = stages.flat_map(|stage| self.pipeline.stage_callees(func, stage)).collect();
        calls.into_iter().map(|(callee, _)| callee)
    }
}
