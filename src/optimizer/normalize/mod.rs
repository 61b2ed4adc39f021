//! Normalization: the rewrites that always win, from a query as written to the optimizer's input.
//!
//! | Module | Job |
//! | --- | --- |
//! | `tree` | The mutable form of a logical plan, which `cse` shares, and column pruning |
//! | `relation`, `condition` | Build a tree for a front end |
//! | `built`, `operands` | Make a tree of a host's plan |
//! | `subqueries`, `decorrelate` | Turn subqueries into joins |
//! | `simplify`, `pushdown` | Constant folding, predicate pushdown and predicate inference |
//! | `substitute` | Other operators in place of those that an engine lacks |
//!
//! This module knows no query language and no engine.

#![cfg_attr(
    not(all(feature = "sql", feature = "substrait")),
    allow(dead_code, unused_imports, reason = "only the front ends use all of it")
)]

mod built;
mod condition;
mod decorrelate;
mod grouping;
mod operands;
mod pushdown;
mod relation;
mod simplify;
mod subqueries;
mod substitute;
pub(crate) mod tree;

pub(crate) use condition::Condition;
pub(crate) use decorrelate::SINGLE_VALUE;
pub(crate) use grouping::grouping_id;
pub(crate) use relation::{Order, Rows};
pub(crate) use subqueries::Subqueries;
pub(crate) use substitute::substitute;

use self::tree::{Node, Root, Workspace};
use crate::plan::{Columns, Expr, Literal, LogicalPlan};
use crate::{Error, ErrorKind, Result};

/// Computes expressions whose operands are all literals.
pub(crate) trait Evaluator {
    /// Gives `None` for what is left to be computed, or to fail, when the query runs.
    fn evaluate(&self, constant: &Expr, columns: &Columns) -> Result<Option<Literal>>;
}

/// The evaluator for a host's plan, whose functions only the host can compute.
struct NoFunctions;

impl Evaluator for NoFunctions {
    fn evaluate(&self, _: &Expr, _: &Columns) -> Result<Option<Literal>> {
        Ok(None)
    }
}

impl Workspace<'_> {
    /// Rewrites a finished tree, and makes a plan of it.
    pub fn finish(mut self, node: Node, root: Root) -> Result<LogicalPlan> {
        let main = root.over(node, &mut self);
        let trees = pushdown::normalize(main, &mut self)?;
        self.emit(trees, false)
    }
}

fn unsupported(construct: &str) -> Error {
    Error::new(ErrorKind::Sql, format!("{construct} is not supported"))
}
