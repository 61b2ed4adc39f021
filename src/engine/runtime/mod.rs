//! What a running query needs on any kind of worker: its state, connections and measurements.

pub(super) mod account;
pub(super) mod build;
pub(super) mod channel;
pub(super) mod compact;
pub(super) mod custom;
pub(super) mod failure;
pub(super) mod measure;
pub(super) mod query;
pub(super) mod shared;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex whose value stays valid even if a holder panics.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
