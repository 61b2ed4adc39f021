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
