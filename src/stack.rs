//! Recursion over plans and expressions of any depth.

/// Runs one level of a recursion, on a new stack if this one is nearly used up.
pub(crate) fn descend<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}

/// Runs `work` on a stack with room for a recursion of so many levels. Only the pages that it
/// touches take memory.
pub(crate) fn with_room_for<T>(levels: usize, work: impl FnOnce() -> T) -> T {
    const PER_LEVEL: usize = if cfg!(debug_assertions) { 32 << 10 } else { 8 << 10 };
    let bytes = (levels.saturating_mul(PER_LEVEL) + (256 << 10)).min(1 << 30);
    stacker::maybe_grow(bytes, 2 * bytes, work)
}

/// Starts a thread with room for the deepest query that the limits allow. Untouched pages cost nothing.
#[cfg(feature = "cli")]
pub(crate) fn spawn_deep<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> crate::Result<std::thread::JoinHandle<T>> {
    let thread = std::thread::Builder::new().name("exchequer".into()).stack_size(1 << 30);
    thread.spawn(work).map_err(|error| {
        crate::Error::new(crate::ErrorKind::Execution, format!("cannot start a thread: {error}"))
    })
}
