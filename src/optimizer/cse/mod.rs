//! Finds work that a logical plan repeats, and offers a form of the plan that does it once.
//!
//! Subplans of one shape are merged into one that gives the columns and rows of them all. Each copy
//! then reads it, and filters out the rows that only others want. Whether that is cheaper than the
//! original is for the search to say: estimates here only drop the hopeless cases.

mod forest;
mod fuse;
mod merge;
mod shape;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use self::forest::Forest;
use self::merge::{Merged, Merger};
use self::shape::{Copies, repeats};
use crate::plan::{LogicalPlan, Operator};

/// How many sets of copies are tried, which keeps the time linear in the size of the plan.
const MOST_ATTEMPTS: usize = 48;
/// A join without an aggregate is worth storing only if it reads this many rows,
const FEWEST_ROWS_READ: f64 = 100_000.0;
/// and this many times those that it gives.
const LEAST_JOIN_REDUCTION: f64 = 16.0;

/// A plan in which no worthwhile subplan runs twice. All its parts have the same columns.
#[derive(Clone, Debug)]
pub(crate) struct Reuse {
    /// The subplans that run once. The `source` of a shared scan is a position in this list, and a
    /// subplan reads only earlier ones. Empty if merging alone removed the repeats.
    pub shared: Vec<LogicalPlan>,
    pub main: LogicalPlan,
}

/// Gives a plan for the same result with less repeated work, unless it finds nothing to save.
pub(crate) fn reuse(plan: &LogicalPlan) -> Option<Reuse> {
    if !plan.shared.is_empty() || !scans_a_table_twice(plan) {
        return None;
    }
    let mut forest = Forest::new(plan)?;
    let (mut candidates, mut refused, mut has_changed) =
        (repeats(&forest), FxHashSet::default(), false);
    let mut attempts = 0;
    // The largest come first, since each takes the repeats inside it along.
    while let Some(copies) = candidates.pop().filter(|_| attempts < MOST_ATTEMPTS) {
        if !refused.insert(copies.nodes.clone()) {
            continue;
        }
        attempts += 1;
        if share(&mut forest, &copies) {
            (candidates, has_changed) = (repeats(&forest), true);
        }
    }
    has_changed.then(|| forest.finish())
}

fn scans_a_table_twice(plan: &LogicalPlan) -> bool {
    let mut seen = FxHashSet::default();
    plan.nodes.iter().any(|node| match &node.operator {
        Operator::Scan(scan) => !seen.insert(&*scan.table.name),
        _ => false,
    })
}

/// Replaces the copies by one plan, if they merge and that may pay.
fn share(forest: &mut Forest, copies: &Copies) -> bool {
    if !copies.has_aggregate && copies.rows_read < FEWEST_ROWS_READ {
        return false;
    }
    let merged = Merger::merge_all(forest, &copies.nodes);
    let Some(merged) = merged.filter(|merged| may_pay(forest, copies, merged)) else {
        return false;
    };
    if !fuse::in_place(forest, &copies.nodes, &merged) {
        forest.share(&copies.nodes, merged);
    }
    true
}

fn may_pay(forest: &Forest, copies: &Copies, merged: &Merged) -> bool {
    let stored = || forest.estimate(merged.node).rows;
    match copies.has_aggregate {
        true => merged.residuals.iter().all(Vec::is_empty) || stored() <= copies.rows_read,
        false => stored() * LEAST_JOIN_REDUCTION <= copies.rows_read,
    }
}
