//! Memoizes calls by Func and arguments, so that a chain of inlined stencils is not evaluated exponentially often.
//!
//! A result is reused only while the block that computed it is open, and only while what it read is unchanged.

use rustc_hash::FxHashMap;
use tintype_ir::FuncId;
use tintype_plan::ValueId;

use crate::lower::builder::{Builder, Scope, Values};

#[derive(PartialEq, Eq, Hash)]
pub struct CallKey {
    func: FuncId,
    args: Values,
    /// Set if the result depends on a realization, which the next iteration of its loop refills.
    generation: Option<u32>,
}

impl CallKey {
    pub fn args(&self) -> &[ValueId] {
        &self.args
    }
}

#[derive(Default)]
pub struct CallCache {
    results: FxHashMap<CallKey, (Scope, Values)>,
    generation: u32,
}

impl CallCache {
    pub fn key(&self, func: FuncId, args: Values, reads_realization: bool) -> CallKey {
        CallKey { func, args, generation: reads_realization.then_some(self.generation) }
    }

    pub fn get(&self, build: &Builder, key: &CallKey) -> Option<Values> {
        self.results.get(key).filter(|(scope, _)| build.is_open(*scope)).map(|(_, values)| values.clone())
    }

    pub fn insert(&mut self, build: &Builder, key: CallKey, values: Values) {
        self.results.insert(key, (build.scope(), values));
    }

    /// Forgets the results that depend on a realization.
    pub fn invalidate_realizations(&mut self) {
        self.generation += 1;
    }
}
