//! SQL text to logical plans.

pub(crate) mod expr;
mod session;
pub(crate) mod types;

pub(crate) use session::session_state;

use crate::Result;
use crate::catalog::Catalog;
use crate::plan::LogicalPlan;

/// Plans SQL against one catalog. Making it is the slow part, so keep it.
pub struct SqlPlanner {}

impl SqlPlanner {
    /// A planner for queries on these tables.
    pub fn new(_catalog: &Catalog) -> Result<Self> {
        todo!()
    }

    /// Plans one query, which `CREATE VIEW` and `DROP VIEW` statements may surround.
    pub fn plan(&self, _sql: &str) -> Result<LogicalPlan> {
        todo!()
    }
}

/// The names and texts of the 22 TPC-H queries at a scale factor.
pub(crate) fn tpch_queries(_scale: f64) -> Vec<(String, String)> {
    todo!()
}
