//! Joins, and the set operations that DataFusion binds as joins.

use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::{self as df, LogicalPlan as Bound};

use super::scope::Condition;
use super::{Converter, Rows};
use crate::Result;
use crate::plan::{Expr, JoinKind};
use crate::sql::decorrelate::lateral_join;
use crate::sql::tree::scalar::{equal, not_distinct};
use crate::sql::tree::{Join, Node};
use crate::sql::unsupported;

impl Converter<'_, '_> {
    pub(super) fn join(&mut self, join: &df::Join) -> Result<Rows> {
        let (left, left_names, _) = self.input(&join.left)?;
        self.beside.push(left_names.clone());
        let (right, right_names, _) = self.input(&join.right)?;
        self.beside.pop();
        let (left, left_keys) =
            self.expressions(left, &left_names, join.on.iter().map(|(key, _)| key))?;
        let (right, right_keys) =
            self.expressions(right, &right_names, join.on.iter().map(|(_, key)| key))?;
        let (kind, is_swapped) = match join.join_type {
            JoinType::Inner => (JoinKind::Inner, false),
            JoinType::Left => (JoinKind::Left, false),
            JoinType::Right => (JoinKind::Left, true),
            JoinType::Full => (JoinKind::Full, false),
            JoinType::LeftSemi => (JoinKind::Semi, false),
            JoinType::RightSemi => (JoinKind::Semi, true),
            JoinType::LeftAnti => (JoinKind::Anti, false),
            JoinType::RightAnti => (JoinKind::Anti, true),
            JoinType::LeftMark | JoinType::RightMark => return Err(unsupported("a mark join")),
        };
        if join.null_equality == NullEquality::NullEqualsNull {
            let node = self.set_operation(
                kind,
                is_distinct(&join.left),
                (left, left_keys),
                (right, right_keys),
            );
            return Ok(Rows::unordered(node, left_names.columns));
        }

        let names = [left_names, right_names];
        let keys = left_keys.into_iter().zip(right_keys).map(|(left, right)| equal(left, right));
        let mut conditions = vec![Condition { conjuncts: keys.collect(), subqueries: Vec::new() }];
        if let Some(filter) = &join.filter {
            conditions.extend(self.conditions(&names, filter)?);
        }
        let node = match (kind, is_swapped) {
            (JoinKind::Inner, _) => {
                let product =
                    lateral_join(left, right, Join::new(kind, Vec::new()), self.workspace)?;
                self.filter(product, conditions)?
            }
            (_, false) => self.one_sided_join(kind, left, right, conditions)?,
            (_, true) => self.one_sided_join(kind, right, left, conditions)?,
        };
        let columns = names.into_iter().flat_map(|names| names.columns);
        let columns = columns.filter(|column| node.columns.contains(*column)).collect();
        Ok(Rows::unordered(node, columns))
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
                    left = subquery.join_to(left, self.workspace)?;
                } else if kind == JoinKind::Full && read.intersects(&left.columns) {
                    return Err(unsupported(
                        "a subquery on both sides of a FULL JOIN in its condition",
                    ));
                } else {
                    // If it also reads the left side, the join becomes a lateral one.
                    right = subquery.join_to(right, self.workspace)?;
                }
            }
            all.extend(conjuncts);
        }
        lateral_join(left, right, Join::new(kind, all), self.workspace)
    }

    /// INTERSECT is a semi join on all columns, and EXCEPT an anti join. With ALL, the copies of a
    /// row are numbered on each side, so that each copy matches only one other.
    fn set_operation(
        &mut self,
        kind: JoinKind,
        is_distinct: bool,
        left: (Node, Vec<Expr>),
        right: (Node, Vec<Expr>),
    ) -> Node {
        let [(left, left_keys), (right, right_keys)] = [left, right].map(|(node, keys)| {
            let (node, mut keys) = self.workspace.compute(node, keys);
            if is_distinct {
                return (node, keys);
            }
            let (node, number) = self.workspace.number_rows(node, keys.clone(), Vec::new());
            keys.push(number);
            (node, keys)
        });
        let pairs = left_keys.into_iter().zip(right_keys);
        left.join(
            right,
            Join::new(kind, pairs.map(|(left, right)| not_distinct(left, right)).collect()),
        )
    }
}

fn is_distinct(plan: &Bound) -> bool {
    matches!(plan, Bound::Distinct(df::Distinct::All(_)))
}
