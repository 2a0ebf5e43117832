//! The pipeline as it is being cut, and which of its Funcs pass from piece to piece through memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::boxes;
use tintype_ir::bounds::{self, Regions};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::interval::Region;
use tintype_ir::rewrite::copy_output;
use tintype_ir::{Arguments, Func, FuncId, Pipeline, Source};

#[derive(Clone)]
pub struct Work<'a> {
    pub pipeline: Pipeline,
    pub arguments: &'a Arguments,
    /// Each is computed by pieces of its own. Any other Func is computed by every piece that needs it.
    pub roots: FxHashSet<FuncId>,
    /// For the Funcs that hold some of a written Func's stages.
    pub lineage: FxHashMap<FuncId, Lineage>,
}

#[derive(Clone)]
pub struct Lineage {
    pub original: FuncId,
    /// For each stage, its number in the original, unless it only takes over what earlier stages left.
    pub stages: Vec<Option<usize>>,
}

/// The Funcs that take part in computing a box of one.
#[derive(Clone)]
pub struct Group {
    /// That one first, and consumers before producers.
    pub computed: Vec<FuncId>,
    /// Inputs and roots.
    pub stored: Vec<FuncId>,
}

impl<'a> Work<'a> {
    /// Gives each output a Func that nothing else reads, so that its pieces can be the output's tiles.
    pub fn new(pipeline: &Pipeline, arguments: &'a Arguments, roots: &[FuncId]) -> Self {
        let roots = roots.iter().copied().filter(|root| root.index() < pipeline.funcs.len()).collect();
        let mut work = Self { pipeline: pipeline.clone(), arguments, roots, lineage: FxHashMap::default() };
        let mut taken: FxHashSet<FuncId> =
            pipeline.realization_order().into_iter().flat_map(|func| work.callees(func)).collect();
        for (index, output) in pipeline.outputs.iter().enumerate() {
            let mut func = output.func;
            if !pipeline.funcs[func].is_computed() || pipeline.is_wider_than_output(index) || !taken.insert(func) {
                func = copy_output(&mut work.pipeline, index);
            }
            work.roots.insert(func);
        }
        work
    }

    pub fn func(&self, func: FuncId) -> &Func {
        &self.pipeline.funcs[func]
    }

    pub fn bytes(&self, func: FuncId, region: &Region) -> u64 {
        boxes::bytes(self.func(func), region)
    }

    pub fn is_stored(&self, func: FuncId) -> bool {
        self.roots.contains(&func) || matches!(self.func(func).source, Source::Input(_))
    }

    /// Whether any range of `dimension` can be computed alone.
    pub fn can_cut(&self, func: FuncId, dimension: usize) -> bool {
        (0..self.func(func).stages.len()).all(|stage| self.pipeline.is_free(func, stage, dimension))
    }

    /// `func`, and its producers as far as those that `stops` picks. `order` has producers first.
    pub fn group(&self, func: FuncId, order: &[FuncId], stops: impl Fn(FuncId) -> bool) -> Group {
        let mut group = Group { computed: vec![], stored: vec![] };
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

    pub fn needs(&self, group: &Group, region: &Region) -> Result<Regions, Diagnostic> {
        bounds::infer_for_part(&self.pipeline, self.arguments, region, &group.computed, &group.stored)
    }

    fn callees(&self, func: FuncId) -> impl Iterator<Item = FuncId> + use<> {
        let stages = 0..self.func(func).stages.len();
        let calls: Vec<_> = stages.flat_map(|stage| self.pipeline.stage_callees(func, stage)).collect();
        calls.into_iter().map(|(callee, _)| callee)
    }
}
