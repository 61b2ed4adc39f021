//! Predicate pushdown and inference, from the main tree into the shared ones.

mod grouping_sets;
mod idle;
mod implied;
mod inner_join;
mod keys;
mod merged_keys;
mod other_join;
mod push;

use super::tree::scalar::{conjuncts, renamed};
use super::tree::{Node, Workspace};
use crate::Result;
use crate::plan::*;

/// What the readers of a shared subplan want of it.
#[derive(Clone, Default)]
struct Demand {
    columns: ColumnSet,
    /// For each reader, conditions that all the rows that it keeps meet.
    filters: Vec<Vec<Expr>>,
}

/// Gives the normalized shared subplans, in their order, and then the main tree.
pub(crate) fn normalize(main: Node, workspace: &mut Workspace) -> Result<Vec<Node>> {
    let mut trees = vec![normalize_tree(main, &ColumnSet::default(), workspace)?];
    let mut demands = vec![Demand::default(); workspace.shared.len()];
    add_demands(&trees[0], &[], &mut demands, workspace);
    while let (Some(node), Some(Demand { columns, filters })) =
        (workspace.shared.pop(), demands.pop())
    {
        if filters.is_empty() {
            trees.push(Node::unit());
            continue;
        }
        let wanted = match filters.into_iter().map(Expr::all).collect() {
            Some(filters) => conjuncts(workspace.simplify(Expr::Or(filters))?),
            None => Vec::new(),
        };
        let node = normalize_tree(node.filter(wanted), &columns, workspace)?;
        add_demands(&node, &[], &mut demands, workspace);
        trees.push(node);
    }
    trees.reverse();
    Ok(trees)
}

fn normalize_tree(node: Node, needed: &ColumnSet, workspace: &mut Workspace) -> Result<Node> {
    let mut node = node.prune(needed.clone());
    // The first pass makes outer joins inner, and brings conditions to where the second finds them
    // to draw conclusions from.
    for _ in 0..2 {
        node = push::Pusher { workspace }.push(node, Vec::new(), ColumnSet::default())?;
        node = node.prune(needed.clone());
    }
    if node.descendants().any(idle::may_be_idle) {
        node = idle::without_idle(node, needed.clone(), true, &workspace.columns);
        node = node.prune(needed.clone());
    }
    Ok(keys::expose_keys(node, workspace))
}

/// `above` is the filter directly above the node.
fn add_demands(node: &Node, above: &[Expr], demands: &mut [Demand], workspace: &Workspace) {
    match &node.op {
        Operator::SharedScan(SharedScan { source, columns }) => {
            let is_movable = |it: &&Expr| !it.is_volatile() && !it.can_fail(&workspace.columns);
            let filter = above.iter().filter(is_movable).map(|it| renamed(it.clone(), columns));
            demands[*source].filters.push(filter.collect());
            demands[*source].columns.extend(columns.iter().map(|(_, stored)| *stored));
        }
        Operator::Filter(_) => add_demands(&node.inputs[0], node.conditions(), demands, workspace),
        _ => node.inputs.iter().for_each(|input| add_demands(input, &[], demands, workspace)),
    }
}
