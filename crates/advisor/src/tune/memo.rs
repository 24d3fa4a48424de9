//! Results that threads share, so that each is worked out once.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

/// A map that fills itself. Only those who want the same key wait for each other.
pub(super) struct Memo<K, V>(Mutex<BTreeMap<K, Arc<OnceLock<V>>>>);

impl<K: Ord + Clone, V: Clone> Memo<K, V> {
    pub(super) fn new() -> Self {
        Self(Mutex::default())
    }

    /// The value of `key`. `work` must not use rayon, which may have its thread ask for the same key.
    pub(super) fn get(&self, key: K, work: impl FnOnce() -> V) -> V {
        let cell = Arc::clone(self.lock().entry(key).or_default());
        cell.get_or_init(work).clone()
    }

    /// The keys that have been asked for, in order.
    pub(super) fn keys(&self) -> Vec<K> {
        self.lock().keys().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<K, Arc<OnceLock<V>>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
