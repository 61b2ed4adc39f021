//! The interpreter of rules: their patterns, guards and functions.

mod functions;
pub(crate) mod matching;
