//! Pushes conditions through outer, semi, anti and mark joins, and weakens those that they allow.

use super::implied::{across_equalities, from_disjunction, guarantees};
use super::merged_keys::on_each_side;
use super::push::{Pusher, with_rejected};
use crate::Result;
use crate::optimizer::normalize::tree::scalar::{
    columns_of, depends_only_on, equal, not, null, reads_any, rejects_nulls,
};
use crate::optimizer::normalize::tree::{Node, take_conditions};
use crate::plan::{ColumnId, ColumnSet, Expr, Join, JoinKind};

impl Pusher<'_, '_> {
    pub(super) fn other_join(
        &mut self,
        mut join: Join,
        (mut left, mut right): (Node, Node),
        mut conditions: Vec<Expr>,
        rejected: ColumnSet,
    ) -> Result<Node> {
        let mut on = take_conditions(&mut join);
        if matches!(join.kind, JoinKind::Left | JoinKind::Full) && !conditions.is_empty() {
            let [to_left, to_right] =
                on_each_side((join.kind, &on), [&left, &right], &mut conditions, self.workspace)?;
            (left, right) = (left.filter(to_left), right.filter(to_right));
        }
        let drops_padding = |side: &Node| {
            rejected.intersects(&side.columns)
                || conditions
                    .iter()
                    .any(|condition| rejects_nulls(condition, &|id| side.columns.contains(id)))
        };
        match join.kind {
            JoinKind::Left if drops_padding(&right) => {
                return self.push(left.join(right, JoinKind::Inner, on), conditions, rejected);
            }
            JoinKind::Full if drops_padding(&right) => {
                return self.push(right.join(left, JoinKind::Left, on), conditions, rejected);
            }
            JoinKind::Full if drops_padding(&left) => join.kind = JoinKind::Left,
            JoinKind::Full => {
                let left = self.push(left, Vec::new(), ColumnSet::default())?;
                let right = self.push(right, Vec::new(), ColumnSet::default())?;
                return Ok(left.join_with(right, join, on).filter(conditions));
            }
            _ => {}
        }
        if let Some(constants) = self.as_semi_or_anti(&mut join, &mut on, &right, &mut conditions) {
            return self.push(
                left.join_with(right, join, on).project(constants),
                conditions,
                rejected,
            );
        }

        let needs_match = matches!(join.kind, JoinKind::Inner | JoinKind::Semi);
        let (mut to_left, above) = self.share_of(&left, conditions)?;
        let (mut to_right, mut matching) = self.share_of(&right, on)?;
        if needs_match {
            let more;
            (more, matching) = self.share_of(&left, matching)?;
            to_left.extend(more);
        }
        let (joined, columns) = (columns_of(&matching), &self.workspace.columns);
        let known = [guarantees(&left, &joined), guarantees(&right, &joined)].concat();
        let stated = [&to_left[..], &to_right, &matching].concat();
        for implied in across_equalities(&matching, &stated, &known, columns) {
            if reads_any(&implied, &right.columns) {
                to_right.push(implied);
            } else if needs_match {
                to_left.push(implied);
            }
        }

        let never_match = with_rejected(ColumnSet::default(), &matching);
        let mut rejected = with_rejected(rejected, &above);
        if needs_match {
            rejected.add_all(&never_match);
        }
        let (left, right) =
            (self.push(left, to_left, rejected)?, self.push(right, to_right, never_match)?);
        let is_empty = left.is_empty() || (needs_match && right.is_empty());
        let node = left.join_with(right, join, matching);
        Ok(if is_empty { Node::empty(&node.columns) } else { node.filter(above) })
    }

    /// Splits off the conditions on one side, and adds to them what the others imply for it.
    fn share_of(&self, side: &Node, conditions: Vec<Expr>) -> Result<(Vec<Expr>, Vec<Expr>)> {
        let (mut own, others): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|condition| depends_only_on(condition, &side.columns));
        for condition in &others {
            own.extend(from_disjunction(condition, &side.columns, self.workspace)?);
        }
        Ok((own, others))
    }

    /// If a condition keeps only the matched or only the unmatched left rows, takes it into the
    /// join's kind. Gives the values of the columns that the join then lacks.
    fn as_semi_or_anti(
        &self,
        join: &mut Join,
        on: &mut Vec<Expr>,
        right: &Node,
        conditions: &mut Vec<Expr>,
    ) -> Option<Vec<(ColumnId, Expr)>> {
        if let Some(mark) = join.mark {
            let position = conditions
                .iter()
                .position(|test| *test == mark.into() || *test == not(mark.into()))?;
            let is_matched = conditions.remove(position) == mark.into();
            join.mark = None;
            join.kind = match (is_matched, join.kind.is_null_aware()) {
                (true, _) => {
                    on.extend(join.keys.drain(..).map(|(left, right)| equal(left, right)));
                    JoinKind::Semi
                }
                (false, true) => JoinKind::NullAwareAnti,
                (false, false) => JoinKind::Anti,
            };
            return Some(vec![(mark, is_matched.into())]);
        }
        let is_null_only_if_padded = |column: ColumnId| {
            right.columns.contains(column)
                && (right.is_never_null(column)
                    || on.iter().any(|condition| rejects_nulls(condition, &|id| id == column)))
        };
        let tests_padding = |test: &Expr| matches!(test, Expr::IsNull(value) if matches!(**value, Expr::Column(id) if is_null_only_if_padded(id)));
        let position = conditions
            .iter()
            .position(|test| join.kind == JoinKind::Left && tests_padding(test))?;
        conditions.remove(position);
        join.kind = JoinKind::Anti;
        Some(
            right
                .columns
                .iter()
                .map(|column| (column, null(self.workspace.type_of(column))))
                .collect(),
        )
    }
}
