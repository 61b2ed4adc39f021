//! Functions on windows.

use crate::optimizer::groups::{Calls, Condition, Details, Handle, Range, Space};
use crate::plan::{AggregateCall, ColumnId, Comparison, Expr, Operator, Value, WindowCall};

/// The aggregate functions that are known to have states that merge, and to ignore the order of rows.
const TOTALS: &[&str] = &[
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "bool_and",
    "bool_or",
    "stddev",
    "stddev_pop",
    "var",
    "var_pop",
];

impl Space<'_> {
    /// The highest rank that `condition` lets pass, if the window only ranks.
    ///
    /// Another function could depend on the rows that rank lower.
    pub(super) fn rank_bound(
        &mut self,
        condition: Condition,
        calls: Handle<Details>,
    ) -> Option<Handle<Range>> {
        let Operator::Window(window) = &*self.terms.details(calls).value else { return None };
        let only_ranks = window.calls.iter().all(|call| {
            matches!(&*call.function, "row_number" | "rank" | "dense_rank") && call.filter.is_none()
        });
        let bound = |call: &WindowCall| {
            let parts = self.terms.conjuncts(condition);
            let count = parts.filter_map(|part| highest(call.output, &part.value)).min()?;
            // A dense rank above 1 can belong to any number of rows down.
            u64::try_from(count).ok().filter(|count| *count == 1 || &*call.function != "dense_rank")
        };
        let count = window.calls.iter().filter_map(bound).min()?;
        // Without an order all rows tie, and none would be dropped.
        (only_ranks && count > 0 && !window.order.is_empty())
            .then(|| self.terms.ranges.intern(Range { offset: 0, count: Some(count) }))
    }

    /// A window's calls as those of a grouping, if each gives all rows of a partition one value.
    pub(super) fn totals(&mut self, calls: Handle<Details>) -> Option<Calls> {
        let Operator::Window(window) = &*self.terms.details(calls).value else { return None };
        let is_total = |call: &WindowCall| TOTALS.contains(&&*call.function) && !call.ignore_nulls;
        let calls = (window.sees_whole_partitions() && window.calls.iter().all(is_total))
            .then(|| window.calls.clone())?;
        let total = |WindowCall { function, args, distinct, filter, output, .. }| AggregateCall {
            distinct,
            filter,
            ..AggregateCall::new(&function, args, self.state_of(output), output)
        };
        let calls: Vec<_> = calls.into_iter().map(total).collect();
        Some(self.terms.add_calls(calls))
    }
}

/// The highest value of an integer column for which the condition can be true.
fn highest(column: ColumnId, condition: &Expr) -> Option<i128> {
    let number = |value: &Expr| match value {
        Expr::Literal(it) if let Value::Integer(number) = it.value => {
            it.data_type.is_integer().then_some(number)
        }
        _ => None,
    };
    let is_it = |value: &Expr| *value == column.into();
    match condition {
        Expr::And(parts) => parts.iter().filter_map(|part| highest(column, part)).min(),
        Expr::Or(arms) => {
            arms.iter().try_fold(0, |most, arm| Some(highest(column, arm)?.max(most)))
        }
        Expr::InList(value, list) if is_it(value) => {
            list.iter().try_fold(0, |most, item| Some(number(item)?.max(most)))
        }
        Expr::Compare(comparison, left, right) => {
            let forms = [(*comparison, left, right), (comparison.mirrored(), right, left)];
            match forms.into_iter().find(|(_, own, _)| is_it(own))? {
                (Comparison::Equal | Comparison::LessOrEqual, _, bound) => number(bound),
                (Comparison::Less, _, bound) => Some(number(bound)? - 1),
                _ => None,
            }
        }
        _ => None,
    }
}
