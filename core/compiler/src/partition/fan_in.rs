//! Stores more Funcs, where a root would otherwise read more large buffers than a kernel can bind.
//!
//! The schedule was chosen as if they could be gathered into one buffer of any size. A running total of many large
//! Funcs is then inlined into its last reader, which keeps them all alive.

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::diagnostic::Diagnostic;
use tintype_ir::{FuncId, bounds};

use super::tasks::{Budget, SMALL_SHARE};
use super::working::WorkingPipeline;

impl WorkingPipeline<'_> {
    pub fn limit_fan_in(&mut self, budget: &Budget) -> Result<(), Diagnostic> {
        let regions = bounds::infer(&self.pipeline, self.arguments)?;
        let bytes = |working: &Self, func| regions.get(func).map_or(0, |found| working.bytes(func, &found.stored));
        // By Func: the large stored Funcs that a call of it reads.
        let mut sources: FxHashMap<FuncId, FxHashSet<FuncId>> = FxHashMap::default();
        for func in self.pipeline.realization_order() {
            let callees: Vec<FuncId> = self.callees(func).collect();
            let own = loop {
                let all: FxHashSet<FuncId> = callees.iter().flat_map(|callee| &sources[callee]).copied().collect();
                let read = |callee: &FuncId| sources[callee].iter().map(|&it| bytes(self, it)).sum::<u64>();
                let saves = |callee: &&FuncId| sources[*callee].len() > 1 && bytes(self, **callee) <= read(callee) / 2;
                let widest = callees.iter().filter(saves).max_by_key(|callee| sources[*callee].len());
                let Some(&widest) = widest.filter(|_| all.len() > budget.sources) else { break all };
                self.roots.insert(widest);
                sources.insert(widest, FxHashSet::from_iter([widest]));
            };
            let itself = (bytes(self, func) > budget.bytes / SMALL_SHARE).then_some(func);
            sources.insert(func, if self.is_stored(func) { itself.into_iter().collect() } else { own });
        }
        Ok(())
    }
}
