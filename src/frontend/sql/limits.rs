//! How large a query may be. Each limit is checked before DataFusion's binder sees the query.

use super::invalid;
use crate::{Error, Result};

pub(super) struct Limit {
    pub most: usize,
    what: &'static str,
}

pub(super) const BYTES: Limit = Limit { most: 4 << 20, what: "bytes" };
pub(super) const TOKENS: Limit = Limit { most: 1_000_000, what: "tokens in one statement" };
pub(super) const SUFFIXES: Limit = Limit { most: 64, what: "members and subscripts in a row" };
pub(super) const NESTING: Limit = Limit { most: 256, what: "levels of brackets and subqueries" };
pub(super) const EXPRESSION_DEPTH: Limit =
    Limit { most: 500, what: "levels of operators in one expression" };
/// These evaluate an operand twice, so each level doubles the expression.
pub(super) const DOUBLING_DEPTH: Limit =
    Limit { most: 10, what: "levels of BETWEEN, COALESCE and NULLIF within one another" };
pub(super) const QUERY_DEPTH: Limit =
    Limit { most: 1000, what: "levels of queries, once views and WITH queries are expanded" };
pub(super) const JOINED_TABLES: Limit = Limit { most: 500, what: "tables in one FROM clause" };
pub(super) const OPERATORS: Limit =
    Limit { most: 20_000, what: "tables and SELECTs, once views and WITH queries are expanded" };
pub(super) const TERMS: Limit =
    Limit { most: 500_000, what: "columns and terms, once views and WITH queries are expanded" };
/// The binder walks each definition in full, whether or not the query uses it.
pub(super) const DEFINED_OPERATORS: Limit =
    Limit { most: 1_000_000, what: "tables and SELECTs in all its expanded definitions together" };
pub(super) const GROUPING_SETS: Limit = Limit { most: 4096, what: "grouping sets in one GROUP BY" };

impl Limit {
    pub fn check(&self, count: usize) -> Result<()> {
        if count > self.most { Err(self.exceeded()) } else { Ok(()) }
    }

    pub fn exceeded(&self) -> Error {
        invalid(format!("the SQL exceeds the limit of {} {}", self.most, self.what))
    }
}

/// Runs `plan` on a stack that holds the deepest tree that the text can spell within the limits.
/// Only the pages that it touches take memory.
pub(super) fn with_stack_for<T>(sql: &str, plan: impl FnOnce() -> T) -> T {
    const LEAST: usize = 2 << 20;
    const PER_BYTE: usize = if cfg!(debug_assertions) { 32 << 10 } else { 4 << 10 };
    const MOST: usize = 1 << 30;
    let bytes = sql.len().saturating_mul(PER_BYTE).min(MOST) + LEAST;
    stacker::maybe_grow(bytes, bytes, plan)
}
