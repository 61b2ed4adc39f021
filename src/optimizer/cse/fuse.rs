//! Puts a merged subplan of one row in the place of its first copy, so that nothing is stored.
//!
//! This works if every other copy is cross joined onto rows that already hold the first. Such a join
//! only adds the columns of one row, and the first copy can add them all.

use super::Path;
use super::merge::Merged;
use super::shape::is_transparent;
use crate::optimizer::normalize::tree::{Forest, Node, only, sides};
use crate::plan::{Expr, Join, JoinKind, Operator};

/// The copies are in order from left to right. If it gives `None`, the forest is unchanged.
pub(super) fn in_place(forest: &mut Forest, copies: &[Path], merged: &Merged) -> Option<()> {
    let (&position, first) = copies[0].split_first()?;
    let is_in_one_tree = copies.iter().all(|path| path[0] == position);
    if !is_in_one_tree || !merged.residuals.iter().all(Vec::is_empty) || !merged.node.is_one_row() {
        return None;
    }
    let tree = &mut forest.trees[position];
    let joins = copies[1..].iter().map(|copy| cross_join(tree, first, &copy[1..]));
    let joins: Vec<_> = joins.collect::<Option<_>>()?;

    let given = copies.iter().flat_map(|copy| tree.at(&copy[1..]).columns.iter());
    let moved = given.map(|id| (id, merged.ids.of(id))).filter(|(id, merged)| id != merged);
    let aliases = moved.map(|(id, merged)| (id, Expr::Column(merged))).collect();
    tree.update(first, |_| merged.node.clone().project(aliases));
    // Each join is removed before those above it, so their paths hold.
    for (path, projections) in joins {
        tree.update(path, |join| {
            let conditions = join.conditions().to_vec();
            let (left, right) = sides(join.inputs);
            moved_onto(left, right, projections).filter(conditions)
        });
    }
    Some(())
}

/// Puts so many operators from the top of `right` above `left`.
fn moved_onto(left: Node, right: Node, count: usize) -> Node {
    if count == 0 { left } else { moved_onto(left, only(right.inputs), count - 1).then(right.op) }
}

/// The join that adds `copy` to rows that hold `first`, and how many projections lie between.
fn cross_join<'p>(tree: &Node, first: &[usize], copy: &'p [usize]) -> Option<(&'p [usize], usize)> {
    let fork = first.iter().zip(copy).take_while(|(a, b)| a == b).count();
    let between =
        |path: &[usize]| Vec::from_iter((fork + 1..path.len()).map(|end| tree.at(&path[..end])));
    let is_cross = matches!(&tree.at(&copy[..fork]).op,
        Operator::Join(join) if join.kind == JoinKind::Inner && join.keys.is_empty());
    // A projection is about to run once per row, and not once.
    let is_stable = |node: &&Node| matches!(&node.op, Operator::Project(computed) if !computed.iter().any(|it| it.1.is_volatile()));
    // The first copy's columns must reach the join as they are, and never be padded.
    let passes = |node: &&Node| {
        is_transparent(&node.op)
            || matches!(node.op, Operator::Join(Join { kind: JoinKind::Inner, .. }))
    };
    (is_cross && between(copy).iter().all(is_stable) && between(first).iter().all(passes))
        .then(|| (&copy[..fork], copy.len() - fork - 1))
}
