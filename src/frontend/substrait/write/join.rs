//! Joins. The right input is the build side.

use ::substrait::proto::JoinRel;
use ::substrait::proto::join_rel::JoinType;
use ::substrait::proto::rel::RelType;

use super::message::new;
use super::{Writer, Written};
use crate::Result;
use crate::optimizer::normalize::tree::scalar::{equal, not, not_distinct};
use crate::plan::{DataType, Expr, Join, JoinKind};

impl Writer<'_> {
    /// Substrait's mark is NULL where the condition is, so a test for truth makes it false there.
    pub(super) fn join(&mut self, left: Written, right: Written, join: &Join) -> Result<Written> {
        let test = |name, condition| Expr::call(name, vec![condition], DataType::Boolean);
        let compare = if join.nulls_equal { not_distinct } else { equal };
        let mut keys: Vec<_> =
            join.keys.iter().map(|&(left, right)| compare(left, right)).collect();
        let mut filter = join.filter.clone();
        let kind = match join.kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Right => JoinType::Right,
            JoinKind::Full => JoinType::Outer,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
            JoinKind::RightSemi => JoinType::RightSemi,
            JoinKind::RightAnti => JoinType::RightAnti,
            JoinKind::NullAwareAnti => {
                keys = keys.into_iter().map(|key| not(test("is false", key))).collect();
                JoinType::LeftAnti
            }
            JoinKind::Mark | JoinKind::NullAwareMark => {
                filter = filter.map(|filter| test("is true", filter));
                JoinType::LeftMark
            }
        };
        let condition = Expr::all(keys.into_iter().chain(filter)).unwrap_or(true.into());
        let (left_columns, right_columns) = (left.columns.clone(), right.columns.clone());
        let mut joined = self.joined(kind, left, right, &condition)?;
        match (join.kind.gives_left(), join.kind.gives_right()) {
            (true, true) => {}
            (true, false) => joined.columns = left_columns,
            (false, _) => joined.columns = right_columns,
        }
        joined.columns.extend(join.mark);
        if let (JoinKind::Mark, Some(mark)) = (join.kind, join.mark) {
            let is_true = self.expr(&test("is true", mark.into()), &joined.columns)?;
            self.declare(mark, false);
            joined = joined.replace(vec![(mark, is_true)]);
        }
        Ok(joined)
    }

    /// A single join of one row without columns.
    pub(super) fn single_row(&mut self, input: Written) -> Result<Written> {
        let unit = self.virtual_table(&[], &[Vec::new()])?;
        self.joined(JoinType::LeftSingle, unit, input, &true.into())
    }

    fn joined(
        &mut self,
        kind: JoinType,
        left: Written,
        right: Written,
        on: &Expr,
    ) -> Result<Written> {
        let both = [&left.columns[..], &right.columns].concat();
        let expression = self.expr(on, &both)?;
        let padded = match kind {
            JoinType::Left | JoinType::LeftSingle => &right.columns[..],
            JoinType::Right => &left.columns,
            JoinType::Outer => &both,
            _ => &[],
        };
        padded.iter().for_each(|column| self.declare(*column, true));
        let (left, right) = (left.rel(), right.rel());
        let join = new!(JoinRel, r#type = kind as i32, left, right, expression);
        Ok(Written::new(RelType::Join(join.into()), both))
    }
}
