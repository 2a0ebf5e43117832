//! Measured speeds, kept beside the compiled kernels so that later runs plan by them.

use tintype_device::{Key, Store};

use super::{Report, Speed};
use crate::{Backend, Device, DiskCache};

fn key(backend: Backend, adapter: &str) -> Key {
    Key::of(("speed", backend.to_string(), adapter))
}

impl Report {
    /// Keeps what [`measure`](Self::measure) found, for [`Device::with_saved_speed`].
    pub fn save_speeds(&self, disk: &DiskCache) {
        for adapter in &self.adapters {
            if let Some(json) = adapter.speed.as_ref().and_then(|speed| serde_json::to_vec(speed).ok()) {
                disk.save(key(adapter.backend, &adapter.name), &json);
            }
        }
    }
}

impl Device {
    /// The same device, [refined](Self::with_speed) by the speed that was saved for its adapter, if any was.
    #[must_use]
    pub fn with_saved_speed(self, disk: &DiskCache) -> Self {
        let saved = disk.load(key(self.info().backend, &self.info().name));
        match saved.and_then(|json| serde_json::from_slice::<Speed>(&json).ok()) {
            Some(speed) => self.with_speed(&speed),
            None => self,
        }
    }
}
