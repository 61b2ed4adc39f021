//! Common subexpression elimination: offers a form of a plan that does its repeated work once.
//!
//! Subplans of one shape are merged into one that gives the columns and rows of them all. Each copy
//! then reads it, and filters out the rows that only others want. Whether that is cheaper than the
//! original is for the search to say: estimates here only drop the hopeless cases.

mod fuse;
mod merge;
mod self_join;
mod shape;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashSet;

use self::merge::{Merged, Merger};
pub(crate) use self::self_join::shuffle_once;
use self::shape::{Copies, repeats};
use super::normalize::tree::{Forest, Node};
use crate::cost::cardinality::Estimate;
use crate::plan::{ColumnSet, Columns, Expr, LogicalPlan, Operator};

/// How many sets of copies are tried, which keeps the time linear in the size of the plan.
const MOST_ATTEMPTS: usize = 48;
/// A join without an aggregate is worth storing only if it reads this many rows,
const FEWEST_ROWS_READ: f64 = 100_000.0;
/// and this many times those that it gives.
const LEAST_JOIN_REDUCTION: f64 = 16.0;

/// The position of a tree in the forest, and then that of an input at each step down.
type Path = Vec<usize>;

/// Gives a plan for the same result with less repeated work, unless it finds nothing to save.
pub(crate) fn reuse(plan: &LogicalPlan) -> Option<LogicalPlan> {
    let mut tables = FxHashSet::default();
    if plan.scans().iter().all(|scan| tables.insert(&*scan.table.name)) || defines_an_id_twice(plan)
    {
        return None;
    }
    let mut forest = Forest::new(plan);
    let (mut candidates, mut refused, mut has_changed) =
        (repeats(&forest), FxHashSet::default(), false);
    let mut attempts = 0;
    // The largest come first, since each takes the repeats inside it along.
    while let Some(copies) = candidates.pop().filter(|_| attempts < MOST_ATTEMPTS) {
        if !refused.insert((copies.hash, copies.paths.clone())) {
            continue;
        }
        attempts += 1;
        if share(&mut forest, &copies) {
            (candidates, has_changed) = (repeats(&forest), true);
        }
    }
    has_changed.then(|| forest.into_plan())
}

/// Merging maps each id to just one other.
fn defines_an_id_twice(plan: &LogicalPlan) -> bool {
    let (mut defined, mut is_repeated) = (ColumnSet::default(), false);
    for node in &plan.nodes {
        node.operator.for_each_defined(&mut |id| is_repeated |= !defined.insert(id));
    }
    is_repeated
}

/// Replaces the copies by one plan, if they merge and that may pay.
fn share(forest: &mut Forest, copies: &Copies) -> bool {
    if !copies.has_aggregate && copies.rows_read < FEWEST_ROWS_READ {
        return false;
    }
    let nodes: Vec<_> = copies.paths.iter().map(|it| forest.trees[it[0]].at(&it[1..])).collect();
    let merged = Merger::merge_all(&nodes, &mut forest.columns);
    let Some(merged) = merged.filter(|merged| may_pay(copies, merged, &forest.columns)) else {
        return false;
    };
    if fuse::in_place(forest, &copies.paths, &merged).is_none() {
        store(forest, &copies.paths, merged);
    }
    true
}

fn estimated_rows(node: &Node, columns: &Columns) -> f64 {
    fn estimate(node: &Node, wanted: &ColumnSet, columns: &Columns) -> Estimate {
        let inputs: Vec<_> = node.inputs.iter().map(|it| estimate(it, wanted, columns)).collect();
        Estimate::derive(&node.op, &Vec::from_iter(&inputs), wanted, columns)
    }
    estimate(node, &node.reads(), columns).rows
}

fn may_pay(copies: &Copies, merged: &Merged, columns: &Columns) -> bool {
    let stored = || estimated_rows(&merged.node, columns);
    match copies.has_aggregate {
        true => merged.residuals.iter().all(Vec::is_empty) || stored() <= copies.rows_read,
        false => stored() * LEAST_JOIN_REDUCTION <= copies.rows_read,
    }
}

/// Makes `merged` a shared subplan, and each copy a reader of it.
fn store(Forest { trees, columns, .. }: &mut Forest, copies: &[Path], merged: Merged) {
    let source = trees.len();
    trees.push(merged.node);
    for (path, residual) in copies.iter().zip(merged.residuals) {
        trees[path[0]].update(&path[1..], |copy| {
            let mut pairs: Vec<_> = copy.columns.iter().map(|id| (id, merged.ids.of(id))).collect();
            let mut filter = Expr::all(residual).map(Operator::Filter);
            let mut own = |stored| match pairs.iter().find(|(_, it)| *it == stored) {
                Some((own, _)) => *own,
                None => {
                    pairs.push((columns.add(columns[stored].clone()), stored));
                    pairs[pairs.len() - 1].0
                }
            };
            filter.iter_mut().for_each(|filter| filter.rename(&mut own));
            filter.into_iter().fold(Node::shared_scan(source, pairs), Node::then)
        });
    }
}
