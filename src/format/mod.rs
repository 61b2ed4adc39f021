//! Plans as text and as JSON.
//!
//! This module only describes a plan. Whether the plan is right is for the verifier to say.

mod json;
mod names;
#[cfg(test)]
mod schema_tests;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use names::Names;
#[cfg(feature = "cli")]
pub(crate) use text::usage;
pub(crate) use text::{byte_size, counted, duration, figure, printable, row_count};

use crate::plan::{Comparison, Scope, Step};

const STEPS: [(Step, &str); 4] = [
    (Step::Single, "single"),
    (Step::Partial, "partial"),
    (Step::Intermediate, "intermediate"),
    (Step::Final, "final"),
];

const SCOPES: [(Scope, &str); 2] = [(Scope::Remote, "remote"), (Scope::Local, "local")];

const COMPARISONS: [(Comparison, &str); 7] = [
    (Comparison::Equal, "="),
    (Comparison::NotEqual, "<>"),
    (Comparison::Less, "<"),
    (Comparison::LessOrEqual, "<="),
    (Comparison::Greater, ">"),
    (Comparison::GreaterOrEqual, ">="),
    (Comparison::NotDistinct, "IS NOT DISTINCT FROM"),
];

/// The word for `value` in a table that lists every value of its type.
fn word<T: PartialEq>(words: &[(T, &'static str)], value: T) -> &'static str {
    words.iter().find(|(known, _)| *known == value).map_or("?", |(_, word)| word)
}
