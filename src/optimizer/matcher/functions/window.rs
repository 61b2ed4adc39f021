//! Functions on windows.

use crate::optimizer::groups::{Condition, Details, Handle, Range, Space};
use crate::plan::{Comparison, Expr, Operator, Value};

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
        // A dense rank of n can belong to any number of rows down.
        let is_rank = |column| {
            window.calls.iter().any(|call| call.output == column && &*call.function != "dense_rank")
        };
        let bound = |conjunct: &Expr| {
            let Expr::Compare(comparison, left, right) = conjunct else { return None };
            let (comparison, column, limit) = match (&**left, &**right) {
                (Expr::Column(column), Expr::Literal(limit)) => (*comparison, *column, limit),
                (Expr::Literal(limit), Expr::Column(column)) => {
                    (comparison.mirrored(), *column, limit)
                }
                _ => return None,
            };
            let Value::Integer(count) = limit.value else { return None };
            let count = match comparison {
                Comparison::Equal | Comparison::LessOrEqual => count,
                Comparison::Less => count - 1,
                _ => return None,
            };
            u64::try_from(count).ok().filter(|_| is_rank(column) && limit.data_type.is_integer())
        };
        let count = self.terms.conjuncts(condition).filter_map(|part| bound(&part.value)).min()?;
        // Without an order all rows tie, and none would be dropped.
        (only_ranks && count > 0 && !window.order.is_empty())
            .then(|| self.terms.ranges.intern(Range { offset: 0, count: Some(count) }))
    }
}
