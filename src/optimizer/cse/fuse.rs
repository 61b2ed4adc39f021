//! Puts a merged subplan of one row in the place of its first copy, so that nothing is stored.
//!
//! This works if every other copy is cross joined onto rows that already hold the first. Such a join
//! only adds the columns of one row, and the first copy can add them all.

use super::forest::Forest;
use super::merge::Merged;
use super::shape::is_transparent;
use crate::plan::{Expr, JoinKind, LogicalNode, Operator};

/// Returns whether it could. If not, the forest is unchanged.
pub(super) fn in_place(forest: &mut Forest, copies: &[usize], merged: &Merged) -> bool {
    if !merged.residuals.iter().all(Vec::is_empty) || !gives_one_row(forest, merged.node) {
        return false;
    }
    let mut parents = vec![None; forest.len()];
    let live: Vec<usize> = forest.live().collect();
    for &node in &live {
        forest.node(node).inputs.iter().for_each(|input| parents[*input] = Some(node));
    }
    // In this order, each join is removed before those above it.
    let mut others = live.into_iter().filter(|node| copies.contains(node));
    let Some(first) = others.next() else { return false };
    let joins: Option<Vec<_>> =
        others.map(|copy| cross_join(forest, &parents, first, copy)).collect();
    let Some(joins) = joins else { return false };

    let given = copies.iter().flat_map(|copy| forest.given(*copy));
    let moved = given.map(|id| (id, merged.ids.of(id))).filter(|(id, merged)| id != merged);
    let aliases: Vec<_> = moved.map(|(id, merged)| (id, Expr::Column(merged))).collect();
    *forest.node_mut(first) = match aliases.is_empty() {
        true => forest.node(merged.node).clone(),
        false => LogicalNode { operator: Operator::Project(aliases), inputs: vec![merged.node] },
    };
    for (join, projections) in joins {
        let LogicalNode { operator, inputs } = forest.node(join).clone();
        let mut top = inputs[0];
        for projection in projections {
            forest.node_mut(projection).inputs[0] = top;
            top = projection;
        }
        *forest.node_mut(join) = match operator {
            Operator::Join(crate::plan::Join { filter: Some(filter), .. }) => {
                LogicalNode { operator: Operator::Filter(filter), inputs: vec![top] }
            }
            _ => forest.node(top).clone(),
        };
    }
    true
}

fn gives_one_row(forest: &Forest, mut node: usize) -> bool {
    loop {
        match &forest.node(node).operator {
            Operator::Project(_) => node = forest.node(node).inputs[0],
            Operator::Aggregate(aggregate) => return aggregate.keys.is_empty(),
            operator => return *operator == Operator::SingleRow,
        }
    }
}

/// The join that adds `copy` to rows that hold `first`, and the projections on the way up to it.
fn cross_join(
    forest: &Forest,
    parents: &[Option<usize>],
    first: usize,
    copy: usize,
) -> Option<(usize, Vec<usize>)> {
    let (mut right, mut projections) = (copy, Vec::new());
    while let Operator::Project(computed) = &forest.node(parents[right]?).operator {
        // It is about to run once per row, and not once.
        if computed.iter().any(|(_, expr)| expr.is_volatile()) {
            return None;
        }
        right = parents[right]?;
        projections.push(right);
    }
    let position = parents[right]?;
    let LogicalNode { operator: Operator::Join(join), inputs } = forest.node(position) else {
        return None;
    };
    if join.kind != JoinKind::Inner || !join.keys.is_empty() || inputs[1] != right {
        return None;
    }
    // The first copy's columns must reach the join as they are, and never be padded.
    let mut node = first;
    while node != inputs[0] {
        node = parents[node]?;
        let operator = &forest.node(node).operator;
        if !is_transparent(operator)
            && !matches!(operator, Operator::Join(it) if it.kind == JoinKind::Inner)
        {
            return None;
        }
    }
    Some((position, projections))
}
