//! Filters and joins whose conditions may hold subqueries.

use super::decorrelate::{Subquery, find_guards, lateral_join};
use super::simplify::as_condition;
use super::tree::scalar::{cast, columns_of, conjuncts};
use super::tree::{Node, Workspace};
use super::{Subqueries, unsupported};
use crate::Result;
use crate::plan::*;

/// A condition whose subqueries are not yet joined to anything.
pub(crate) struct Condition {
    conjuncts: Vec<Expr>,
    subqueries: Vec<Subquery>,
}

impl Condition {
    pub fn new(expr: Expr, Subqueries(mut subqueries): Subqueries, columns: &Columns) -> Self {
        let expr = as_condition(cast(expr, DataType::Boolean, columns), columns);
        find_guards(&mut subqueries, std::slice::from_ref(&expr), true, columns);
        let mut three_valued = ColumnSet::default();
        tested_for_unknown(&expr, &mut three_valued);
        subqueries.iter().for_each(|subquery| three_valued.add_all(&subquery.outer_columns()));
        let subqueries = subqueries.into_iter().map(|it| it.into_condition(&three_valued));
        Self { conjuncts: conjuncts(expr), subqueries: subqueries.collect() }
    }

    pub fn plain(conjuncts: Vec<Expr>) -> Self {
        Self { conjuncts, subqueries: Vec::new() }
    }
}

impl Workspace<'_> {
    /// Plain conditions go first, so that a subquery that needs the outer values gets few.
    pub fn filter(&mut self, node: Node, conditions: Vec<Condition>) -> Result<Node> {
        let (mut plain, mut nested, mut subqueries) = (Vec::new(), Vec::new(), Vec::new());
        for condition in conditions {
            if condition.subqueries.is_empty() { &mut plain } else { &mut nested }
                .extend(condition.conjuncts);
            subqueries.extend(condition.subqueries);
        }
        Ok(Subqueries(subqueries).join_to(node.filter(plain), self)?.filter(nested))
    }

    /// The right side may read the columns of the left.
    pub fn join(
        &mut self,
        kind: JoinKind,
        left: Node,
        right: Node,
        conditions: Vec<Condition>,
    ) -> Result<Node> {
        if kind != JoinKind::Inner {
            return self.one_sided_join(kind, left, right, conditions);
        }
        let product = lateral_join(left, right, Join::new(kind, Vec::new()), Vec::new(), self)?;
        self.filter(product, conditions)
    }

    /// A join whose condition cannot be left to a filter above it.
    fn one_sided_join(
        &mut self,
        kind: JoinKind,
        mut left: Node,
        mut right: Node,
        conditions: Vec<Condition>,
    ) -> Result<Node> {
        let mut all = Vec::new();
        for Condition { conjuncts, subqueries } in conditions {
            for subquery in subqueries {
                let read = subquery.outer_columns();
                if !read.intersects(&right.columns) {
                    left = subquery.join_to(left, self)?;
                } else if kind == JoinKind::Full && read.intersects(&left.columns) {
                    return Err(unsupported(
                        "a subquery on both sides of a FULL JOIN in its condition",
                    ));
                } else {
                    // If it also reads the left side, the join becomes a lateral one.
                    right = subquery.join_to(right, self)?;
                }
            }
            all.extend(conjuncts);
        }
        lateral_join(left, right, Join::new(kind, Vec::new()), all, self)
    }
}

/// Finds the columns for which it matters to the condition's truth whether they are false or NULL.
pub(super) fn tested_for_unknown(condition: &Expr, found: &mut ColumnSet) {
    match condition {
        Expr::Column(_) => {}
        Expr::And(parts) | Expr::Or(parts) => {
            parts.iter().for_each(|part| tested_for_unknown(part, found))
        }
        other => found.add_all(&columns_of([other])),
    }
}
