//! Hands a scan's values to other threads, through workgroup memory.
//!
//! The host may read them anywhere along a row. Or its loops may have stripes: a thread scans one run of neighbouring
//! points, but stores that long would not coalesce, so it computes several short runs of the host instead.

use tintype_plan::{Binary, ValueId};

use super::Lowerer;
use super::scan_tile::Tile;
use crate::lower::assumptions::Lowered;
use crate::lower::builder::Values;
use crate::lower::memory::{PendingElement, PendingStores};
use crate::lower::state::{DimensionRange, ExecutionLevel};
use crate::schedule::gpu_scan::{Index, ScanKernel, ScannedFunc};

impl Lowerer<'_> {
    /// Replaces the Func's private realization by one of all the workgroup's tiles. `threads` has this thread's index
    /// along each dimension of the host. A barrier must follow.
    pub(super) fn share_scanned(
        &mut self,
        kernel: &ScanKernel,
        (scanned, tile): (&ScannedFunc, &Tile),
        threads: &[ValueId],
    ) -> Lowered {
        let own = self.realizations.get(scanned.func).expect("the thread has its own tile");
        let range = |((index, &origin), &count): ((&Index, &ValueId), &i64)| {
            let Index::Follows { dimension, .. } = *index else { return DimensionRange::unguarded(origin, count) };
            let corner = self.build.affine(origin).plus(&self.build.affine(threads[dimension]), -count);
            DimensionRange::unguarded(self.build.materialise(corner), count * kernel.tilings[dimension].threads)
        };
        let ranges: Vec<DimensionRange> =
            scanned.indices.iter().zip(&tile.origins).zip(&tile.counts).map(range).collect();
        self.workgroup.set_level(ExecutionLevel::Workgroup);
        let shared = self.allocate_ranges(scanned.func, &ranges)?;
        self.workgroup.set_level(ExecutionLevel::Thread);
        self.calls.invalidate_realizations();

        // Threads that differ only along dimensions that the Func doesn't follow have the same tile, and one stores it.
        let follows = |own: usize| {
            scanned.indices.iter().any(|index| matches!(*index, Index::Follows { dimension, .. } if dimension == own))
        };
        let others = threads.iter().enumerate().filter(|&(dimension, _)| !follows(dimension));
        let firsts: Vec<ValueId> = others.map(|(_, &thread)| self.build.binary_imm(Binary::Eq, thread, 0)).collect();
        let is_first = self.build.all(firsts);
        let (mut stores, always) = (PendingStores::new(scanned.func, 0, shared.clone()), self.build.boolean(true));
        for point in 0..tile.len() {
            let coordinates = tile.coordinates(&mut self.build, point);
            let values: Values = self.load(scanned.func, &own, &coordinates);
            let indices = shared.clamped_indices(&mut self.build, &coordinates);
            for (component, value) in values.into_iter().enumerate() {
                let element = PendingElement { value, from_start: always, before_end: always, is_filler: true };
                stores.push(&mut self.access(), component, &indices, is_first, element)?;
            }
        }
        stores.flush(&mut self.access())
    }
}
