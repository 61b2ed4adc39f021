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
            ranks.push((var, &*call.function == "dense_rank"));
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
        if top.hashed {
            self.forbid_drift(&rows, "the other rows that it may keep")?;
            rows.order.clear();
        } else {
            self.require(&rows, &or_on_each_copy(need, &rows))?;
        }
        let (partition, order) =
            (self.vars(&rows, &top.partition)?, self.order(&rows, &top.order)?);
        self.owe(&mut rows, Owed::Window { partition, order, count: top.count });
        Ok(rows)
    }

    /// Whether `condition` is the filter that is owed: it drops all ranks that may be incomplete.
    pub fn cuts_ranks(&self, condition: &Expr, owed: &Owed, rows: &Rows) -> bool {
        let Owed::RankFilter { ranks, count } = owed else { return false };
        let is_low = |column: &Expr, bound: &Expr, slack: i128| {
            let (Expr::Column(column), Expr::Literal(bound)) = (column, bound) else {
                return false;
            };
            let Literal { value: Value::Integer(bound), .. } = bound else { return false };
            ranks.iter().any(|(rank, is_dense)| {
                // Beyond the first, a dense rank can be low where the rank is high.
                let complete = if *is_dense { 1.min(*count) } else { *count };
                rows.columns.get(column) == Some(rank) && *bound <= i128::from(complete) + slack
            })
        };
        match condition {
            Expr::And(parts) => parts.iter().any(|part| self.cuts_ranks(part, owed, rows)),
            Expr::Or(arms) => arms.iter().all(|arm| self.cuts_ranks(arm, owed, rows)),
            Expr::InList(value, list) => list.iter().all(|item| is_low(value, item, 0)),
            Expr::Compare(comparison, left, right) => {
                let forms = [(*comparison, left, right), (comparison.mirrored(), right, left)];
                forms.into_iter().any(|(comparison, column, bound)| match comparison {
                    Comparison::Less => is_low(column, bound, 1),
                    Comparison::LessOrEqual | Comparison::Equal | Comparison::NotDistinct => {
                        is_low(column, bound, 0)
                    }
                    _ => false,
                })
            }
            _ => false,
        }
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
