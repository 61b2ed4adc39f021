//! Gives joins plain columns to hash on.

use crate::optimizer::normalize::tree::scalar::{depends_only_on, equal, equated, not};
use crate::optimizer::normalize::tree::{Join, Node, Op, Workspace, sides};
use crate::plan::{ColumnId, ColumnSet, Columns, Comparison, DataType, Expr, JoinKind};

/// Computes the operands of each equality between the sides of a join below that join.
pub(super) fn expose_keys(Node { op, inputs, .. }: Node, workspace: &mut Workspace) -> Node {
    let inputs = inputs.into_iter().map(|input| expose_keys(input, workspace)).collect();
    let Op::Join(mut join) = op else { return Node::new(op, inputs) };
    let (mut left, mut right) = sides(inputs);
    relax_null_awareness(&mut join, &left, &right);
    if join.tested.is_none() {
        let others = join.condition.clone();
        for condition in &mut join.condition {
            if let Some((comparison, left_key, right_key)) =
                equated(condition, &left.columns, &right.columns)
            {
                let [left_key, right_key] =
                    [(left_key, &mut left), (right_key, &mut right)].map(|(key, side)| {
                        let guards =
                            if comparison == Comparison::Equal { &others[..] } else { &[] };
                        column_for(
                            &guarded(key, guards, &side.columns, &workspace.columns),
                            side,
                            workspace,
                        )
                    });
                *condition = Expr::from(left_key).compare(comparison, right_key);
            }
        }
    }
    left.join(right, join)
}

/// A key that can fail is NULL for the rows that other conditions on its side keep from matching.
fn guarded(key: &Expr, conditions: &[Expr], side: &ColumnSet, columns: &Columns) -> Expr {
    let guards = conditions.iter().filter(|it| key.can_fail(columns) && depends_only_on(it, side));
    match Expr::all(guards.cloned()) {
        Some(guard) => Expr::call("case", vec![guard, key.clone()], key.data_type(columns)),
        None => key.clone(),
    }
}

/// A null-aware join cannot be partitioned, so a plain one takes its place where it can.
fn relax_null_awareness(join: &mut Join, left: &Node, right: &Node) {
    let Some((value, candidate)) = join.tested else { return };
    let has_key = join
        .condition
        .iter()
        .any(|condition| equated(condition, &left.columns, &right.columns).is_some());
    let is_match = if left.is_never_null(value) && right.is_never_null(candidate) {
        equal(value, candidate)
    } else if has_key && join.mark.is_none() {
        // A row fails NOT IN if it equals a candidate, or may.
        not(Expr::call("is false", vec![equal(value, candidate)], DataType::Boolean))
    } else {
        return;
    };
    join.condition.push(is_match);
    join.tested = None;
    join.kind = if join.mark.is_some() { JoinKind::Mark } else { JoinKind::Anti };
}

/// Makes the node give the value. It is computed below all inner joins if it can be, because a
/// projection between them would fix their order.
fn column_for(value: &Expr, node: &mut Node, workspace: &mut Workspace) -> ColumnId {
    if let Expr::Column(column) = value {
        return *column;
    }
    let is_inner_join = node.is_inner_join();
    let below = node.inputs.iter_mut().find(|input| depends_only_on(value, &input.columns));
    let column = match (&mut node.op, below) {
        (_, Some(input)) if is_inner_join => column_for(value, input, workspace),
        (Op::Project(definitions), Some(_)) => {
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
