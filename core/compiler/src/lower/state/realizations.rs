//! Where each Func's values are at the current point of the walk.
//!
//! A *realization* is the storage for a region of a Func, as in Halide. A Func has at most one at a time: the next
//! iteration of the loop that it is stored at replaces it.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tintype_ir::FuncId;
use tintype_plan::Space;

use super::interval::DimensionRange;
use crate::lower::builder::Values;
use crate::lower::storage::Storage;

/// A `gpu_share` Func that the workgroup is computing.
pub struct SharedProducer {
    func: FuncId,
    /// The Funcs that each thread had in private memory before it began, which hold the wrong points for it.
    unreadable: FxHashSet<FuncId>,
}

pub struct Realizations {
    storage: FxHashMap<FuncId, Rc<Storage>>,
    /// For each Func that is stored at a dispatch loop, what its buffer holds in this iteration.
    in_buffers: FxHashMap<FuncId, Vec<DimensionRange>>,
    /// The Funcs whose stages are being walked, outermost first.
    in_progress: Vec<FuncId>,
    shared: Option<SharedProducer>,
}

impl Realizations {
    /// `root` is the Func that the kernel computes.
    pub fn new(root: FuncId) -> Self {
        Self { storage: FxHashMap::default(), in_buffers: FxHashMap::default(), in_progress: vec![root], shared: None }
    }

    pub fn get(&self, func: FuncId) -> Option<Rc<Storage>> {
        self.storage.get(&func).cloned()
    }

    pub fn insert(&mut self, func: FuncId, storage: Storage) -> Rc<Storage> {
        if let Some(shared) = &mut self.shared {
            shared.unreadable.remove(&func);
        }
        self.storage.entry(func).insert_entry(Rc::new(storage)).get().clone()
    }

    pub fn set_buffer_ranges(&mut self, func: FuncId, ranges: Vec<DimensionRange>) {
        self.in_buffers.insert(func, ranges);
    }

    /// The coordinates of the first element of a Func's buffer, if they change with a dispatch loop.
    pub fn buffer_origins(&self, func: FuncId) -> Option<Values> {
        Some(self.in_buffers.get(&func)?.iter().map(|range| range.origin).collect())
    }

    pub fn buffer_extents(&self) -> FxHashMap<FuncId, Vec<i64>> {
        let extents = |ranges: &[DimensionRange]| ranges.iter().map(|range| range.count).collect();
        self.in_buffers.iter().map(|(&func, ranges)| (func, extents(ranges))).collect()
    }

    /// Gives the storage that the Func's stages write.
    pub fn begin_stages(&mut self, func: FuncId) -> Rc<Storage> {
        self.in_progress.push(func);
        self.storage[&func].clone()
    }

    pub fn end_stages(&mut self) {
        self.in_progress.pop();
    }

    /// The storage of a Func whose values are still changing.
    pub fn in_progress(&self, func: FuncId) -> Option<Rc<Storage>> {
        self.in_progress.contains(&func).then(|| self.storage[&func].clone())
    }

    /// Gives what [`end_shared`](Self::end_shared) must restore.
    pub fn begin_shared(&mut self, func: FuncId) -> Option<SharedProducer> {
        let private = self.storage.iter().filter(|(_, storage)| storage.space == Space::Private);
        self.shared.replace(SharedProducer { func, unreadable: private.map(|(&func, _)| func).collect() })
    }

    pub fn end_shared(&mut self, outer: Option<SharedProducer>) {
        self.shared = outer;
    }

    /// The shared Func in progress, if it may not read `func`.
    pub fn barred_reader(&self, func: FuncId) -> Option<FuncId> {
        self.shared.as_ref().filter(|shared| shared.unreadable.contains(&func)).map(|shared| shared.func)
    }
}
