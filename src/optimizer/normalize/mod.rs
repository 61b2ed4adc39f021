//! What the front ends share: from a query as it was written to the optimizer's input.
//!
//! | Module | Job |
//! | --- | --- |
//! | `relation`, `condition` | Build a `tree` of operators. |
//! | `subqueries`, `decorrelate` | Turn subqueries into joins. |
//! | `simplify`, `pushdown` | Fold constants, push conditions down, and prune columns. |
//!
//! This module knows no query language and no engine.

mod condition;
mod decorrelate;
mod grouping;
mod pushdown;
mod relation;
mod simplify;
mod subqueries;
pub(crate) mod tree;

pub(crate) use condition::Condition;
#[cfg(feature = "sql")]
pub(crate) use decorrelate::SINGLE_VALUE;
pub(crate) use grouping::grouping_id;
pub(crate) use relation::{Order, Rows};
pub(crate) use subqueries::Subqueries;

use self::tree::{Node, Root, Workspace};
use crate::plan::{Columns, Expr, Literal, LogicalPlan};
use crate::{Error, ErrorKind, Result};

/// Computes expressions whose operands are all literals.
pub(crate) trait Evaluator {
    /// Gives `None` for what is left to be computed, or to fail, when the query runs.
    fn evaluate(&self, constant: &Expr, columns: &Columns) -> Result<Option<Literal>>;
}

impl Workspace<'_> {
    /// Rewrites a finished tree, and makes a plan of it.
    pub fn finish(mut self, node: Node, root: Root) -> Result<LogicalPlan> {
        let shown = root.columns.iter().map(|(_, column)| *column);
        let needed = shown.chain(root.order.iter().map(|key| key.column)).collect();
        let (node, shared) = pushdown::normalize(node, &needed, &mut self)?;
        root.finish(node, shared, &self)
    }
}

fn unsupported(construct: &str) -> Error {
    Error::new(ErrorKind::Sql, format!("{construct} is not supported"))
}
