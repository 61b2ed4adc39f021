//! Recursion over plans and expressions of any depth.

/// Runs one level of a recursion, on a new stack if this one is nearly used up.
pub(crate) fn descend<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, level)
}
