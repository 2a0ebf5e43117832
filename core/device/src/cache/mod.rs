//! Compiled kernels by content, so that an edit or a new param recompiles only what it changes.

mod fingerprint;

use std::sync::{Arc, Mutex};

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use crate::backend::Kernel;
use crate::store::{Key, Store};
use crate::sync::lock;

pub(crate) use fingerprint::Fingerprint;

const DEFAULT_LIMIT_BYTES: u64 = 64 << 20;

/// A device's compiled kernels, shared by every pipeline and thread that uses the device.
///
/// The key is a hash of the kernel's code (so of its sizes and tiling), the device, the limits and the choice of
/// schedule. The least recently used kernels make room for new ones, and one that is evicted lives on for as long as
/// a `Runner` holds it.
#[derive(Clone, Default)]
pub struct KernelCache(Arc<Mutex<State>>);

/// What a [`KernelCache`] has done and holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheStats {
    /// Kernels found in memory.
    pub hits: u64,
    /// Kernels handed to the driver.
    pub misses: u64,
    /// The misses for which the disk had the driver's earlier work.
    pub disk_hits: u64,
    pub kernels: usize,
    /// An estimate from the kernels' lengths, since drivers don't say what they hold.
    pub bytes: u64,
}

struct State {
    /// Each with its size in bytes.
    kernels: LruCache<Key, (Kernel, u64), FxBuildHasher>,
    limit_bytes: u64,
    store: Option<Arc<dyn Store>>,
    stats: CacheStats,
}

impl Default for State {
    fn default() -> Self {
        let kernels = LruCache::unbounded_with_hasher(FxBuildHasher);
        Self { kernels, limit_bytes: DEFAULT_LIMIT_BYTES, store: None, stats: CacheStats::default() }
    }
}

impl State {
    fn evict_to_limit(&mut self) {
        while self.stats.bytes > self.limit_bytes
            && let Some((_, (_, bytes))) = self.kernels.pop_lru()
        {
            self.stats.bytes -= bytes;
        }
        self.stats.kernels = self.kernels.len();
    }
}

impl KernelCache {
    pub fn stats(&self) -> CacheStats {
        lock(&self.0).stats
    }

    /// Evicts down to `bytes`; the limit starts at 64 MiB. A kernel larger than the limit runs, but isn't kept.
    pub fn set_limit(&self, bytes: u64) {
        let mut state = lock(&self.0);
        state.limit_bytes = bytes;
        state.evict_to_limit();
    }

    /// Also keeps kernels on disk, or with `None` stops. A new device uses no disk.
    #[cfg(not(target_family = "wasm"))]
    pub fn set_disk(&self, disk: Option<crate::store::DiskCache>) {
        lock(&self.0).store = disk.map(|disk| Arc::new(disk) as _);
    }

    pub(crate) fn get(&self, key: Key) -> Option<Kernel> {
        let mut state = lock(&self.0);
        let kernel = state.kernels.get(&key)?.0.clone();
        state.stats.hits += 1;
        Some(kernel)
    }

    /// Counts a miss, and keeps its kernel if that fits.
    pub(crate) fn insert(&self, Fingerprint { key, bytes }: Fingerprint, kernel: Kernel, is_disk_hit: bool) {
        let mut state = lock(&self.0);
        state.stats.misses += 1;
        state.stats.disk_hits += u64::from(is_disk_hit);
        // Another thread may have compiled the same kernel meanwhile.
        if bytes <= state.limit_bytes && state.kernels.get(&key).is_none() {
            state.kernels.put(key, (kernel, bytes));
            state.stats.bytes += bytes;
            state.evict_to_limit();
        }
    }

    pub(crate) fn store(&self) -> Option<Arc<dyn Store>> {
        lock(&self.0).store.clone()
    }
}
