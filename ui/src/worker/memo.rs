//! The latest result of a function, kept from one question to the next.

use std::sync::{Mutex, PoisonError};

pub struct Latest<K, T>(Mutex<Option<(K, T)>>);

impl<K: Clone + PartialEq, T: Clone> Latest<K, T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `compute` runs without the lock, so that no thread waits for another's work.
    pub fn get(&self, key: &K, compute: impl FnOnce() -> T) -> T {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = lock().as_ref().filter(|(known, _)| known == key).map(|(_, value)| value.clone());
        known.unwrap_or_else(|| {
            let value = compute();
            *lock() = Some((key.clone(), value.clone()));
            value
        })
    }
}
