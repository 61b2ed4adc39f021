//! Rewrites that always win. Those that cost must decide are rules of the optimizer.

mod implied;
mod inner_join;
mod keys;
mod other_join;
mod prune;
mod push;

use super::tree::scalar::{conjuncts, renamed};
use super::tree::{Node, Op, Stored, Workspace};
use crate::Result;
use crate::plan::{ColumnSet, Expr};

/// What the readers of a shared subplan want of it.
#[derive(Clone, Default)]
struct Demand {
    columns: ColumnSet,
    /// For each reader, conditions that all the rows that it keeps meet.
    filters: Vec<Vec<Expr>>,
}

/// Gives an equivalent tree, as far as the `needed` columns go, and the shared subplans that it
/// reads, each after those that it reads in turn.
pub(crate) fn normalize(
    node: Node,
    needed: &ColumnSet,
    workspace: &mut Workspace,
) -> Result<(Node, Vec<Stored>)> {
    let main = normalize_tree(node, needed, workspace)?;
    let (mut demands, mut stored) = (vec![Demand::default(); workspace.shared.len()], Vec::new());
    add_demands(&main, &[], &mut demands, workspace);
    while let (Some(node), Some(Demand { columns, filters })) =
        (workspace.shared.pop(), demands.pop())
    {
        if filters.is_empty() {
            continue;
        }
        let wanted = match filters.into_iter().map(Expr::all).collect() {
            Some(filters) => conjuncts(workspace.simplify(Expr::Or(filters))?),
            None => Vec::new(),
        };
        let node = normalize_tree(node.filter(wanted), &columns, workspace)?;
        add_demands(&node, &[], &mut demands, workspace);
        stored.push(Stored { source: demands.len(), node, columns });
    }
    stored.reverse();
    Ok((main, stored))
}

fn normalize_tree(node: Node, needed: &ColumnSet, workspace: &mut Workspace) -> Result<Node> {
    let mut node = prune::prune(node, needed.clone());
    // The first pass makes outer joins inner, and brings conditions to where the second finds them
    // to draw conclusions from.
    for _ in 0..2 {
        node = push::Pusher { workspace }.push(node, Vec::new(), ColumnSet::default())?;
        node = prune::prune(node, needed.clone());
    }
    Ok(keys::expose_keys(node, workspace))
}

/// `above` is the filter directly above the node.
fn add_demands(node: &Node, above: &[Expr], demands: &mut [Demand], workspace: &Workspace) {
    match &node.op {
        Op::Shared { source, columns } => {
            let is_movable = |it: &&Expr| !it.is_volatile() && !it.can_fail(&workspace.columns);
            let filter = above.iter().filter(is_movable).map(|it| renamed(it.clone(), columns));
            demands[*source].filters.push(filter.collect());
            demands[*source].columns.extend(columns.iter().map(|(_, stored)| *stored));
        }
        Op::Filter(conditions) => add_demands(&node.inputs[0], conditions, demands, workspace),
        _ => node.inputs.iter().for_each(|input| add_demands(input, &[], demands, workspace)),
    }
}
