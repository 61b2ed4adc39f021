//! Picks the join orders that get runtime filters.
//!
//! Filters on every order would multiply the groups. They also make good orders much alike, so a
//! rough price picks a few, and the memo then weighs those with filters against all without.

use super::egraph::{self, EGraph};
use crate::cost::cardinality::table_rows;
use crate::optimizer::groups::{GroupId, Member, Node, Space};
use crate::rule::OpKind;

/// Moving a row, and summing up a key, beside making a row.
const PRICE_OF_MOVING: f64 = 3.0;
const PRICE_OF_KEY: f64 = 0.5;

/// An input may get a filter from each join above it, and any few of those. So the deeper the
/// joins nest, the fewer may stand on one input: three, two past this depth, and one past twice this.
const DEPTH_OF_SMALL_QUERY: usize = 5;

/// Marks the groups of the best tree under `roots`, and of the best that no rule has changed.
pub(super) fn mark(egraph: &mut EGraph, roots: &[GroupId]) {
    let space = &egraph.analysis.space;
    let members: Vec<_> = egraph::members(egraph).collect();
    let (mut is_promising, mut deepest) = (vec![false; space.groups.len()], 0);
    for takes_rewrites in [false, true] {
        let mut best = best_members(space, &members, takes_rewrites);
        let mut pending = Vec::from_iter(roots.iter().map(|it| (egraph::survivor(egraph, *it), 0)));
        while let Some((group, above)) = pending.pop() {
            (is_promising[group.index()], deepest) = (true, deepest.max(above));
            let Some(node) = best[group.index()].1.take() else { continue };
            let joins = above + usize::from(node.op.kind == OpKind::Join);
            pending.extend(node.inputs().iter().map(|input| (*input, joins)));
        }
    }
    let excess = deepest.saturating_sub(1) / DEPTH_OF_SMALL_QUERY;
    egraph.analysis.space.filters.most_stacked = 3 - excess.min(2);
    egraph.analysis.is_promising = is_promising;
}

/// About how many rows the best plan for `roots` reads and makes.
pub(super) fn rows_handled(egraph: &EGraph, roots: &[GroupId]) -> f64 {
    let space = &egraph.analysis.space;
    let best = best_members(space, &Vec::from_iter(egraph::members(egraph)), true);
    let made = roots.iter().map(|root| best[egraph::survivor(egraph, *root).index()].0);
    made.chain(space.scans().map(|scan| table_rows(&scan.table))).sum()
}

/// By group, the least price, and the member that has it.
fn best_members(
    space: &Space,
    members: &[(GroupId, Member)],
    takes_rewrites: bool,
) -> Vec<(f64, Option<Node>)> {
    let mut best = vec![(f64::INFINITY, None); space.groups.len()];
    // Rules add members after the parents of their groups, so those need a second look.
    for _ in 0..1 + usize::from(takes_rewrites) {
        for (group, member) in members.iter().filter(|it| takes_rewrites || it.1.rule.is_none()) {
            let below: f64 = member.node.inputs().iter().map(|it| best[it.index()].0).sum();
            let price = below + price(space, *group, member.node);
            if price < best[group.index()].0 {
                best[group.index()] = (price, Some(member.node));
            }
        }
    }
    best
}

/// The rows that an operator makes, and those that a join would move if both sides were filtered.
fn price(space: &Space, group: GroupId, node: Node) -> f64 {
    let rows = space[group].estimate.rows;
    let [left, right] = node.inputs.map(|input| space[input].estimate.rows);
    match node.op.kind {
        OpKind::Join => {
            let [small, large] = [left.min(right), left.max(right)];
            let moved = (small.min(rows) + large.min(rows)).min(small * f64::from(space.workers));
            rows + PRICE_OF_MOVING * moved + PRICE_OF_KEY * small
        }
        OpKind::Aggregate => left + PRICE_OF_MOVING * rows,
        _ => rows,
    }
}
