//! Gives joins plain columns to hash on.

use crate::optimizer::normalize::tree::scalar::{depends_only_on, equal, equated, not, only_if};
use crate::optimizer::normalize::tree::{Node, Workspace, sides, take_conditions};
use crate::plan::*;

/// Computes the operands of each equality between the sides of a join below that join.
pub(super) fn expose_keys(Node { op, inputs, .. }: Node, workspace: &mut Workspace) -> Node {
    let inputs = inputs.into_iter().map(|input| expose_keys(input, workspace)).collect();
    let Operator::Join(mut join) = op else { return Node::new(op, inputs) };
    let (mut left, mut right) = sides(inputs);
    let mut conditions = take_conditions(&mut join);
    relax_null_awareness(&mut join, &mut conditions, &left, &right);
    let others = conditions.clone();
    for condition in conditions.iter_mut().filter(|_| !join.kind.is_null_aware()) {
        if let Some((comparison, a, b)) = equated(condition, &left.columns, &right.columns) {
            let [a, b] = [(a, &mut left), (b, &mut right)].map(|(key, side)| {
                // A key that can fail is NULL for the rows that conditions on its side rule out.
                let guards = (others.iter()).filter(|it| {
                    comparison == Comparison::Equal && depends_only_on(it, &side.columns)
                });
                let key = only_if(Expr::all(guards.cloned()), key.clone(), &workspace.columns);
                column_for(&key, side, workspace)
            });
            *condition = Expr::from(a).compare(comparison, b);
        }
    }
    left.join_with(right, join, conditions)
}

/// A null-aware join cannot be partitioned, so a plain one takes its place where it can.
fn relax_null_awareness(join: &mut Join, conditions: &mut Vec<Expr>, left: &Node, right: &Node) {
    let [(value, candidate)] = join.keys[..] else { return };
    let has_key = conditions.iter().any(|it| equated(it, &left.columns, &right.columns).is_some());
    let is_match = if left.is_never_null(value) && right.is_never_null(candidate) {
        equal(value, candidate)
    } else if has_key && join.mark.is_none() {
        // A row fails NOT IN if it equals a candidate, or may.
        not(Expr::call("is false", vec![equal(value, candidate)], DataType::Boolean))
    } else {
        return;
    };
    conditions.push(is_match);
    join.keys.clear();
    join.kind = if join.mark.is_some() { JoinKind::Mark } else { JoinKind::Anti };
}

/// Makes the node give the value. It is computed below all inner joins if it can be, because a
/// projection between them would fix their order.
fn column_for(value: &Expr, node: &mut Node, workspace: &mut Workspace) -> ColumnId {
    if let Expr::Column(column) = value {
        return *column;
    }
    let is_inner_join = matches!(&node.op, Operator::Join(join) if join.kind == JoinKind::Inner);
    let below = node.inputs.iter_mut().find(|input| depends_only_on(value, &input.columns));
    let column = match (&mut node.op, below) {
        (_, Some(input)) if is_inner_join => column_for(value, input, workspace),
        (Operator::Project(definitions), Some(_)) => {
            match definitions.iter().find(|(_, known)| known == value) {
                Some((column, _)) => *column,
                None => {
                    let column = workspace.column_for(value);
                    definitions.push((column, value.clone()));
                    column
                }
            }
        }
        _ => {
            let column;
            (*node, column) =
                workspace.compute_one(std::mem::replace(node, Node::unit()), value.clone());
            column
        }
    };
    node.columns.insert(column);
    column
}
