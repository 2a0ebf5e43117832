//! Compiled kernels by content, so that an edit or a new param recompiles only what it changes.

#[cfg(not(target_family = "wasm"))]
mod disk;
mod key;
mod recent;

use std::sync::{Arc, Mutex};

#[cfg(not(target_family = "wasm"))]
pub use disk::DiskCache;
pub(crate) use key::{Content, Key};

use crate::gpu::Kernel;
use crate::lock;
use recent::Recent;

const DEFAULT_LIMIT_BYTES: u64 = 64 << 20;

/// A device's compiled kernels, shared by every pipeline and thread that uses the device.
///
/// The key is a hash of the kernel's code (so of its sizes and tiling), the device, the limits and the choice of
/// schedule. The least recently used kernels make room for new ones, and one that is evicted lives on for as long as
/// a [`Runner`](crate::Runner) holds it.
///
/// ```
/// use tintype_runtime::{Call, Device, DeviceOptions, ParamValue, Pipeline, Wait};
///
/// let pipeline = Pipeline::parse("param gain: f32 = 1.0\nramp(x) = f32(x) * gain\noutput ramp[100]")?;
/// let device = Device::open(DeviceOptions::default()).wait()?;
/// device.kernel_cache().set_limit(1 << 20);
/// for gain in [1.0, 2.0, 3.0] {
///     device.run(&pipeline, &Call::new().param("gain", ParamValue::Number(gain))).wait()?;
/// }
/// let stats = device.kernel_cache().stats();
/// assert_eq!((stats.misses, stats.hits), (1, 2));
/// # Ok::<(), tintype_runtime::Error>(())
/// ```
#[derive(Clone)]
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

/// Keeps what a driver made of each kernel beyond this process. Any failure is a miss.
pub(crate) trait Store: Send + Sync {
    fn load(&self, key: Key) -> Option<Vec<u8>>;
    fn save(&self, key: Key, contents: &[u8]);
}

struct State {
    kernels: Recent<Key, Kernel>,
    store: Option<Arc<dyn Store>>,
    counts: CacheStats,
}

impl KernelCache {
    pub(crate) fn new() -> Self {
        let state = State { kernels: Recent::new(DEFAULT_LIMIT_BYTES), store: None, counts: CacheStats::default() };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn stats(&self) -> CacheStats {
        let state = lock(&self.0);
        CacheStats { kernels: state.kernels.len(), bytes: state.kernels.bytes(), ..state.counts }
    }

    /// Evicts down to `bytes`; the limit starts at 64 MiB. A kernel larger than the limit runs, but isn't kept.
    pub fn set_limit(&self, bytes: u64) {
        lock(&self.0).kernels.set_limit(bytes);
    }

    /// Also keeps kernels on disk, or with `None` stops. A new device uses no disk.
    #[cfg(not(target_family = "wasm"))]
    pub fn set_disk(&self, disk: Option<DiskCache>) {
        lock(&self.0).store = disk.map(|disk| Arc::new(disk) as _);
    }

    pub(crate) fn get(&self, key: Key) -> Option<Kernel> {
        let mut state = lock(&self.0);
        let kernel = state.kernels.get(key)?.clone();
        state.counts.hits += 1;
        Some(kernel)
    }

    /// Records a miss, and keeps its kernel if that fits.
    pub(crate) fn add(&self, content: Content, kernel: Kernel, was_on_disk: bool) {
        let mut state = lock(&self.0);
        state.counts.misses += 1;
        state.counts.disk_hits += u64::from(was_on_disk);
        state.kernels.insert(content.key, kernel, content.bytes);
    }

    pub(crate) fn store(&self) -> Option<Arc<dyn Store>> {
        lock(&self.0).store.clone()
    }
}
