//! Asks whether some row meets a condition by looking only at extremes and counts.

use crate::optimizer::groups::{Calls, GroupId, Handle, On, Space};
use crate::optimizer::normalize::tree::scalar::reads_any;
use crate::plan::{AggregateCall, ColumnId, Comparison, DataType, Expr};

impl Space<'_> {
    /// Calls on the right rows of one key, and a condition that their results meet just if one of
    /// those rows meets `on`.
    pub(super) fn by_extremes(
        &mut self,
        on: Handle<On>,
        right: GroupId,
    ) -> Option<(Calls, Handle<On>)> {
        let on = self.terms.joins[on];
        let mut reading = self
            .terms
            .conjuncts(on.filter)
            .enumerate()
            .filter(|(_, part)| part.reads.intersects(&self[right].columns));
        let (Some((at, part)), None) = (reading.next(), reading.next()) else { return None };
        drop(reading);
        let some_column = part.reads.iter().find(|column| self[right].columns.contains(*column))?;
        let (mut conditions, mut calls) = (self.filter_of(on), Vec::new());
        // Without keys there is a row even for no input, on which they would be evaluated.
        if conditions.iter().any(|it| it.can_fail(&self.columns)) {
            return None;
        }
        conditions[at] = self.for_some_row(&conditions[at], (right, some_column), &mut calls)?;
        let filter = self.terms.make_condition(Expr::all(conditions).as_ref());
        Some((self.terms.add_calls(calls), self.terms.joins.intern(On { filter, ..on })))
    }

    fn for_some_row(
        &mut self,
        condition: &Expr,
        (right, some_column): (GroupId, ColumnId),
        calls: &mut Vec<AggregateCall>,
    ) -> Option<Expr> {
        let columns = self[right].columns.clone();
        Some(match condition {
            _ if !reads_any(condition, &columns) => {
                let rows = self.summary("rows", some_column, calls)?;
                Expr::And(vec![condition.clone(), rows.compare(Comparison::Greater, 0i64)])
            }
            Expr::Or(arms) => {
                let arms =
                    arms.iter().map(|arm| self.for_some_row(arm, (right, some_column), calls));
                Expr::Or(arms.collect::<Option<_>>()?)
            }
            Expr::IsNull(value) if let Expr::Column(column) = **value => {
                let known = self.summary("count", column, calls)?;
                known.compare(Comparison::Less, self.summary("rows", some_column, calls)?)
            }
            Expr::Compare(comparison, one, other) => {
                let (comparison, own, value) = match reads_any(one, &columns) {
                    true => (*comparison, one, other),
                    false => (comparison.mirrored(), other, one),
                };
                let (&Expr::Column(column), false) = (&**own, reads_any(value, &columns)) else {
                    return None;
                };
                let mut test = |extreme| {
                    Some(
                        self.summary(extreme, column, calls)?
                            .compare(comparison, Expr::clone(value)),
                    )
                };
                match comparison {
                    Comparison::Less | Comparison::LessOrEqual => test("min")?,
                    Comparison::Greater | Comparison::GreaterOrEqual => test("max")?,
                    Comparison::NotEqual => Expr::Or(vec![test("min")?, test("max")?]),
                    Comparison::Equal | Comparison::NotDistinct => return None,
                }
            }
            _ => return None,
        })
    }

    /// Adds a call of `min`, `max` or `count` on the column, or a count of all `rows`.
    fn summary(
        &mut self,
        role: &'static str,
        column: ColumnId,
        calls: &mut Vec<AggregateCall>,
    ) -> Option<Expr> {
        let (function, args, data_type) = match (role, &self.columns[column].data_type) {
            ("rows", _) => ("count", Vec::new(), DataType::BigInt),
            ("count", _) => (role, vec![column.into()], DataType::BigInt),
            (_, DataType::Other(_)) => return None,
            (_, own) => (role, vec![column.into()], own.clone()),
        };
        let output = self.derived_column(role, [column; 2], data_type);
        let call = AggregateCall::new(function, args, self.state_of(output), output);
        calls.extend((!calls.contains(&call)).then_some(call));
        Some(output.into())
    }

    pub(super) fn state_of(&mut self, output: ColumnId) -> ColumnId {
        self.derived_column("state", [output; 2], DataType::State)
    }
}
