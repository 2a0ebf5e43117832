//! A map with a limit in bytes, which evicts the least recently used.

use std::collections::BTreeMap;

struct Entry<V> {
    value: V,
    bytes: u64,
    last_use: u64,
}

pub(super) struct Recent<K, V> {
    entries: BTreeMap<K, Entry<V>>,
    by_last_use: BTreeMap<u64, K>,
    uses: u64,
    bytes: u64,
    limit: u64,
}

impl<K: Copy + Ord, V> Recent<K, V> {
    pub fn new(limit: u64) -> Self {
        Self { entries: BTreeMap::new(), by_last_use: BTreeMap::new(), uses: 0, bytes: 0, limit }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn get(&mut self, key: K) -> Option<&V> {
        let entry = self.entries.get_mut(&key)?;
        self.uses += 1;
        self.by_last_use.remove(&std::mem::replace(&mut entry.last_use, self.uses));
        self.by_last_use.insert(self.uses, key);
        Some(&entry.value)
    }

    /// A value larger than the limit is refused, and evicts nothing.
    pub fn insert(&mut self, key: K, value: V, bytes: u64) {
        if bytes > self.limit || self.get(key).is_some() {
            return;
        }
        self.uses += 1;
        self.entries.insert(key, Entry { value, bytes, last_use: self.uses });
        self.by_last_use.insert(self.uses, key);
        self.bytes += bytes;
        self.evict();
    }

    pub fn set_limit(&mut self, limit: u64) {
        self.limit = limit;
        self.evict();
    }

    fn evict(&mut self) {
        while self.bytes > self.limit
            && let Some((_, oldest)) = self.by_last_use.pop_first()
        {
            self.bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.bytes);
        }
    }
}
