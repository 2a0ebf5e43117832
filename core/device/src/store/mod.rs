//! Compiled code that outlives the process, addressed by content.

#[cfg(not(target_family = "wasm"))]
mod disk;

#[cfg(not(target_family = "wasm"))]
pub use disk::DiskCache;

use std::hash::Hash;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3Default;

/// A 128-bit hash of all that a piece of compiled code depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Key(pub(crate) u128);

impl Key {
    pub fn of(content: impl Hash) -> Self {
        let mut hasher = Xxh3Default::new();
        content.hash(&mut hasher);
        Self(hasher.digest128())
    }
}

/// Any failure is a miss.
pub trait Store: Send + Sync {
    fn load(&self, key: Key) -> Option<Vec<u8>>;
    fn save(&self, key: Key, contents: &[u8]);
}
