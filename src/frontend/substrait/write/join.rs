//! Joins. The right input is the build side.

use serde_json::json;

use super::operator::SCRATCH;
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
            JoinKind::Inner => "INNER",
            JoinKind::Left => "LEFT",
            JoinKind::Right => "RIGHT",
            JoinKind::Full => "OUTER",
            JoinKind::Semi => "LEFT_SEMI",
            JoinKind::Anti => "LEFT_ANTI",
            JoinKind::RightSemi => "RIGHT_SEMI",
            JoinKind::RightAnti => "RIGHT_ANTI",
            JoinKind::NullAwareAnti => {
                keys = keys.into_iter().map(|key| not(test("is false", key))).collect();
                "LEFT_ANTI"
            }
            JoinKind::Mark | JoinKind::NullAwareMark => {
                filter = filter.map(|filter| test("is true", filter));
                "LEFT_MARK"
            }
        };
        let both = [&left.columns[..], &right.columns].concat();
        let condition = Expr::all(keys.into_iter().chain(filter)).unwrap_or(true.into());
        let fields = json!({
            "type": format!("JOIN_TYPE_{kind}"),
            "left": left.rel,
            "right": right.rel,
            "expression": self.expr(&condition, &both)?,
        });
        let mut columns = match (join.kind.gives_left(), join.kind.gives_right()) {
            (true, true) => both,
            (true, false) => left.columns,
            (false, _) => right.columns,
        };
        columns.extend(join.mark);
        let mut joined = Written::new("join", fields, columns);
        if let (JoinKind::Mark, Some(mark)) = (join.kind, join.mark) {
            let is_true = self.expr(&test("is true", mark.into()), &joined.columns)?;
            joined.columns.pop();
            joined = joined.then("project", json!({"expressions": [is_true]}), [SCRATCH, mark]);
        }
        Ok(joined)
    }

    /// A single join of one row without columns.
    pub(super) fn single_row(&mut self, input: Written) -> Result<Written> {
        let fields = json!({
            "type": "JOIN_TYPE_LEFT_SINGLE",
            "left": self.virtual_table(&[], vec![Vec::new()])?.rel,
            "right": input.rel,
            "expression": {"literal": {"boolean": true}},
        });
        Ok(Written::new("join", fields, input.columns))
    }
}
