//! Windows, and the partial top-N below a rank filter.

use super::facts::Var;
use super::needs::{or_on_each_copy, together};
use super::node::Check;
use super::rows::{OrderKey, Rows};
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{
    Comparison, Expr, Frame, FrameBound, FrameUnit, Literal, PartitionTopN, Value, Window,
    WindowCall,
};
use crate::property::Need;

impl<'a> Check<'a> {
    pub fn window(&self, window: &Window, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let Window { partition, order, calls } = window;
        let need =
            Need { grouped: partition.clone(), sorted: order.clone(), ..together(partition) };
        self.require(&rows, &or_on_each_copy(need, &rows))?;
        let (partition, order) = (self.vars(&rows, partition)?, self.order(&rows, order)?);
        let only_ranks = calls
            .iter()
            .all(|call| matches!(&*call.function, "rank" | "row_number" | "dense_rank"));
        self.admit(&rows, |owed| only_ranks && keeps_top_ranks(&rows, owed, &partition, &order))?;
        if !calls.iter().all(|call| self.ignores_tie_order(call))
            && !rows.has_no_ties(order.iter().map(|key| key.var).chain(partition.clone()))
        {
            self.forbid_drift(&rows, "the order of tied rows")?;
        }
        calls
            .iter()
            .try_for_each(|call| self.check_call_columns(&call.args, call.filter, &rows))?;

        let mut ranks = Vec::new();
        for call in calls {
            let var = rows.add_column(call.output);
            if &*call.function == "row_number" {
                rows.set_unique(partition.iter().copied().chain([var]));
            }
            // A dense rank can be low where the rank is high.
            ranks.extend((&*call.function != "dense_rank").then_some(var));
        }
        for step in &mut rows.unfinished {
            if let Owed::Window { count, .. } = step.owed {
                step.owed = Owed::RankFilter { ranks: ranks.clone(), count };
            }
        }
        Ok(rows)
    }

    pub fn partition_top_n(&self, top: &PartitionTopN, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        self.admit(&rows, |owed| matches!(owed, Owed::Window { .. }))?;
        let need =
            Need { grouped: top.partition.clone(), sorted: top.order.clone(), ..Need::default() };
        self.require(&rows, &or_on_each_copy(need, &rows))?;
        let (partition, order) =
            (self.vars(&rows, &top.partition)?, self.order(&rows, &top.order)?);
        self.owe(&mut rows, Owed::Window { partition, order, count: top.count });
        Ok(rows)
    }

    /// Whether `condition` is the filter that is owed: it drops all ranks that may be incomplete.
    pub fn cuts_ranks(&self, condition: &Expr, owed: &Owed, rows: &Rows) -> bool {
        let Owed::RankFilter { ranks, count } = owed else { return false };
        condition.conjuncts().iter().any(|conjunct| {
            let Expr::Compare(comparison, left, right) = conjunct else { return false };
            let (comparison, column, bound) = match (&**left, &**right) {
                (Expr::Column(column), Expr::Literal(bound)) => (*comparison, column, bound),
                (Expr::Literal(bound), Expr::Column(column)) => {
                    (comparison.mirrored(), column, bound)
                }
                _ => return false,
            };
            let Literal { value: Value::Integer(bound), .. } = bound else { return false };
            let highest = match comparison {
                Comparison::Less => bound.saturating_sub(1),
                Comparison::LessOrEqual | Comparison::Equal | Comparison::NotDistinct => *bound,
                _ => return false,
            };
            highest <= i128::from(*count)
                && rows.columns.get(column).is_some_and(|var| ranks.contains(var))
        })
    }

    fn ignores_tie_order(&self, call: &WindowCall) -> bool {
        let splits_ties = call.frame.unit == FrameUnit::Rows
            && !matches!(
                call.frame,
                Frame { start: FrameBound::Preceding(None), end: FrameBound::Following(None), .. }
            );
        matches!(&*call.function, "rank" | "dense_rank" | "percent_rank" | "cume_dist")
            || (!splits_ties && self.is_repeatable(&call.function, call.output))
    }
}

/// Whether a row that a partial step dropped would have had at least as high a rank in the window.
fn keeps_top_ranks(rows: &Rows, owed: &Owed, partition: &[Var], order: &[OrderKey]) -> bool {
    let Owed::Window { partition: own_partition, order: own_order, .. } = owed else {
        return false;
    };
    let tied = rows.facts.closure(own_partition.iter().copied());
    partition.iter().all(|var| tied.contains(*var)) && rows.implies_order(order, own_order, tied)
}
