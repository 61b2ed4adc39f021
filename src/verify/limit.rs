//! Limits and top-N, and the other operators that must see all rows in one stream.

use super::needs::{or_on_each_copy, serial};
use super::node::Check;
use super::rows::{OrderKey, Rows};
use super::unfinished::Owed;
use crate::Result;
use crate::plan::{Limit, Output, Step};
use crate::property::{Need, StreamNeed};

impl<'a> Check<'a> {
    /// A limit, or a top-N whose input has been sorted.
    pub fn limit(&self, limit: &Limit, mut rows: Rows<'a>) -> Result<Rows<'a>> {
        let order = self.order(&rows, &limit.order)?;
        let end = limit.count.map_or(u64::MAX, |count| count.saturating_add(limit.offset));
        self.admit(&rows, |owed| match owed {
            Owed::Limit { order: kept, count } => end <= *count && keeps_first(&rows, kept, &order),
            _ => false,
        })?;
        rows.unfinished.clear();
        if matches!(limit.step, Step::Partial | Step::Intermediate) {
            if limit.offset > 0 {
                return Err(self.refuse("only the final step may skip rows"));
            }
            self.forbid_drift(&rows, "a limit on each stream")?;
            self.require(&rows, &Need { sorted: limit.order.clone(), ..Need::default() })?;
            let order = order.into_iter().map(|key| vec![key]).collect();
            self.owe(&mut rows, Owed::Limit { order, count: end });
            return Ok(rows);
        }
        self.require(&rows, &or_on_each_copy(serial(&limit.order), &rows))?;
        if !rows.has_no_ties(order.iter().map(|key| key.var)) {
            self.forbid_drift(&rows, "the choice among tied rows")?;
        }
        if limit.count.is_some_and(|count| count <= 1) {
            rows.set_unique([]);
        }
        Ok(rows)
    }

    pub fn single_row(&self, rows: Rows<'a>) -> Result<Rows<'a>> {
        self.admit_finished(&rows)?;
        self.require(&rows, &or_on_each_copy(serial(&[]), &rows))?;
        // The row may be one of NULLs.
        let mut row = rows.forgotten();
        row.set_unique([]);
        Ok(row)
    }

    pub fn output(&self, output: &Output, rows: Rows<'a>) -> Result<Rows<'a>> {
        self.admit_finished(&rows)?;
        output.columns.iter().try_for_each(|(_, column)| self.var(&rows, *column).map(drop))?;
        let streams = if output.order.is_empty() { StreamNeed::Any } else { StreamNeed::One };
        if output.need.is_none() || !output.order.is_empty() {
            self.require(&rows, &Need { streams, ..serial(&output.order) })?;
        }
        output.need.iter().try_for_each(|need| self.require(&rows, need))?;
        Ok(rows)
    }
}

/// Whether rows that are first by `kept` are also first by `order`.
fn keeps_first(rows: &Rows, kept: &[Vec<OrderKey>], order: &[OrderKey]) -> bool {
    let mut chosen: Vec<OrderKey> = Vec::new();
    let is = |key: &OrderKey, other: &OrderKey| rows.facts.same(key.var, other.var);
    for holders in kept {
        let unmet = order.iter().filter(|wanted| !chosen.iter().any(|key| is(key, wanted)));
        let best = unmet.filter_map(|wanted| holders.iter().find(|key| is(key, wanted))).next();
        chosen.extend(best.or(holders.first()).copied());
    }
    rows.implies_order(&chosen, order, rows.facts.closure([]))
}
