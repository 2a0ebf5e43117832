//! Puts a Func in workgroup memory, as a tile that all the threads compute together.

use super::Ambition;
use super::coordinate::Motion;
use super::demand::{Demand, grid};
use super::kernel::{flatten_threads, innermost, map_shared};
use super::placer::{Demands, Group, MOST_KERNEL_OPERATIONS, Placer, THREAD_SYMBOLS};
use super::tile::{MOST_POINTS, Stepping};
use crate::bounds::{Interval, Region, point_count};
use crate::ir::{FuncId, LoopKind};
use crate::schedule::Level;

/// A Func's tile in workgroup memory.
pub struct Shared {
    pub kernel: usize,
    pub block: Region,
    /// What one thread computes of it.
    pub tile: Vec<i64>,
    pub threads: i64,
    pub bytes: u64,
}

impl Placer<'_> {
    /// How a workgroup would share out its tile of `func`, if one kernel reads a compact one that fits.
    pub fn shared_tile(&self, func: FuncId, demands: &Demands) -> Option<Shared> {
        let (definition, index) = (self.schedule.func(func), self.groups[*demands.keys().next()?].kernel);
        let kernel = &self.kernels[index];
        let is_compact = |(&group, demand): (&usize, &Demand)| {
            self.groups[group].kernel == index && demand.motion() == Motion::Regular && !demand.block.is_empty()
        };
        if self.ambition != Ambition::Fused
            || kernel.host.is_none()
            || definition.has_updates()
            || !demands.iter().all(is_compact)
        {
            return None;
        }
        let mut all = Demand::default();
        demands.values().for_each(|demand| all.absorb(Demand { block: demand.block.clone(), ..Demand::default() }));
        let extents: Vec<i64> = all.block.iter().map(|range| range.extent()).collect();
        let bytes = point_count(&all.block) / extents[0] as u64
            * (extents[0] as u64).next_multiple_of(4)
            * 4
            * definition.types.len() as u64;
        if kernel.shared_bytes.saturating_add(bytes) > self.limits.workgroup_bytes.into() {
            return None;
        }
        // The tile grows down, then across the other dimensions, until the workgroup has a thread for each.
        let mut tile = vec![1; extents.len()];
        tile[0] = 4;
        let threads =
            |tile: &[i64]| extents.iter().zip(tile).map(|(extent, size)| (extent - 1) / size + 1).product::<i64>();
        while threads(&tile) > kernel.threads * 9 / 8 {
            let dimension = (1..extents.len()).rev().find(|&d| extents[d] <= 4 && tile[d] < extents[d]).or((extents
                .len()
                > 1
                && tile[1] < extents[1])
                .then_some(1));
            tile[dimension.unwrap_or(0)] += if dimension.is_some() { 1 } else { 4 };
            if tile.iter().product::<i64>() > MOST_POINTS {
                return None;
            }
        }
        let operations = tile.iter().product::<i64>() as f64 * self.profiles[func.index()].point_cost;
        let fits = kernel.operations + operations <= MOST_KERNEL_OPERATIONS
            && threads(&tile) <= self.limits.workgroup_threads.into();
        fits.then(|| Shared { kernel: index, threads: threads(&tile), block: all.block, tile, bytes })
    }

    pub fn in_workgroup(&mut self, func: FuncId, shared: Shared) {
        let kernel = &mut self.kernels[shared.kernel];
        let (host, name) = kernel.host.clone().expect("a shared tile has a host");
        kernel.shared_bytes += shared.bytes;
        let runs = kernel.blocks * shared.threads as f64;
        flatten_threads(&mut self.schedule.of_mut(host).nests[0]);
        self.schedule.set_level(func, Level::At(host, name));
        let nest = &mut self.schedule.of_mut(func).nests[0];
        map_shared(nest, &shared.tile);
        let anchor = innermost(nest, LoopKind::GpuThreads).map(|name| Level::At(func, name));
        let group = self.add_group(Group { kernel: shared.kernel, runs, anchor });
        let own = shared
            .block
            .iter()
            .zip(&shared.tile)
            .map(|(range, &size)| (Interval::from_extent(range.lo, size), Motion::Regular));
        let demand = Demand { points: grid(THREAD_SYMBOLS, own).into_iter().collect(), block: shared.block, depth: 0 };
        self.evaluate(func, 0, Stepping::Unrolled, group, &demand);
    }
}
