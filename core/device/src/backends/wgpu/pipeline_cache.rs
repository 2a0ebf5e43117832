//! Loads and saves the driver's pipeline cache, so that another process needn't compile a kernel again.

#![allow(unsafe_code)]

use std::sync::Arc;

use crate::store::{Key, Store};

/// A driver's cache for one kernel. With a file each, processes never have to merge their work.
pub(super) struct PipelineCache {
    pub raw: wgpu::PipelineCache,
    store: Arc<dyn Store>,
    key: Key,
    loaded_bytes: Option<usize>,
}

impl PipelineCache {
    /// `None` if the device has no such caches.
    pub fn load(device: &wgpu::Device, store: Arc<dyn Store>, key: Key) -> Option<Self> {
        if !device.features().contains(wgpu::Features::PIPELINE_CACHE) {
            return None;
        }
        let data = store.load(key);
        let descriptor = wgpu::PipelineCacheDescriptor { label: None, data: data.as_deref(), fallback: true };
        // SAFETY: the data came from `get_data` in `save`, on this adapter and driver, since both are in the key. The
        // store has checked it against a checksum that covers the key.
        let raw = unsafe { device.create_pipeline_cache(&descriptor) };
        Some(Self { raw, store, key, loaded_bytes: data.map(|data| data.len()) })
    }

    /// Stores whatever the driver added, and says whether the store had it all already.
    pub fn save(self) -> bool {
        let Some(data) = self.raw.get_data() else { return false };
        let was_complete = self.loaded_bytes == Some(data.len());
        if !was_complete {
            self.store.save(self.key, &data);
        }
        was_complete
    }
}
