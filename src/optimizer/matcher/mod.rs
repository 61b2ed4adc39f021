//! The interpreter of rules: their patterns, clauses, guards and functions.
//!
//! Logical rules run it on the e-graph, and the others on the memo's groups.

mod clauses;
mod functions;
mod pattern;

pub(crate) use clauses::run_clauses;
pub(crate) use pattern::{Bindings, Members, for_each_binding};
