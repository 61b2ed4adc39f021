//! Joins, and the set operations that DataFusion binds as joins.

use datafusion::common::{JoinType, NullEquality};
use datafusion::logical_expr::{self as df, LogicalPlan as Bound};

use super::{Converter, Rows};
use crate::Result;
use crate::frontend::sql::unsupported;
use crate::optimizer::normalize::Condition;
use crate::optimizer::normalize::tree::scalar::equal;
use crate::plan::JoinKind;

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
            let node = self.workspace.set_operation(
                kind,
                is_distinct(&join.left),
                (left, left_keys),
                (right, right_keys),
            );
            return Ok(Rows::unordered(node, left_names.columns));
        }

        let names = [left_names, right_names];
        let keys = left_keys.into_iter().zip(right_keys).map(|(left, right)| equal(left, right));
        let mut conditions = vec![Condition::plain(keys.collect())];
        if let Some(filter) = &join.filter {
            conditions.extend(self.conditions(&names, filter)?);
        }
        let (left, right) = if is_swapped { (right, left) } else { (left, right) };
        let node = self.workspace.join(kind, left, right, conditions)?;
        let columns = names.into_iter().flat_map(|names| names.columns);
        let columns = columns.filter(|column| node.columns.contains(*column)).collect();
        Ok(Rows::unordered(node, columns))
    }
}

fn is_distinct(plan: &Bound) -> bool {
    matches!(plan, Bound::Distinct(df::Distinct::All(_)))
}
