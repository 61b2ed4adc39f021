//! Ctrl-C, in a process that is not ours to end.

#[cfg(feature = "cli")]
mod waiting;

use std::sync::OnceLock;

#[cfg(feature = "cli")]
pub(crate) use waiting::{check, delegate, is_delegated, requested, wait_for};

/// Says whether the calling thread's work should stop. A process has one, as it has one set of signals.
static ASK: OnceLock<fn() -> bool> = OnceLock::new();

#[inline]
pub(crate) fn is_requested() -> bool {
    ASK.get().is_some_and(|ask| ask())
}
