//! Gives joins plain columns to hash on.

use crate::optimizer::normalize::tree::scalar::{
    depends_only_on, equal, equated, not, only_if, possibly_equal, reads_any,
};
use crate::optimizer::normalize::tree::{Node, Workspace, sides, take_conditions};
use crate::plan::*;

/// Computes the operands of each equality between the sides of a join below that join.
pub(super) fn expose_keys(Node { op, inputs, label, .. }: Node, workspace: &mut Workspace) -> Node {
    let inputs = inputs.into_iter().map(|input| expose_keys(input, workspace)).collect();
    let Operator::Join(mut join) = op else { return Node::new(op, inputs).labelled(label) };
    let (mut left, mut right) = sides(inputs);
    let mut conditions = take_conditions(&mut join);
    relax_null_awareness(&mut join, &mut conditions, &left, &right);
    for condition in &mut conditions {
        if let Some(equality) = possibly_equal(condition)
            && equality.operands().all(|it| left.never_makes_null(it) || right.never_makes_null(it))
        {
            *condition = equality.clone();
        }
    }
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
    if !join.kind.is_null_aware() {
        expose_operands(join.kind, &mut conditions, [&mut left, &mut right], workspace);
    }
    left.join_with(right, join, conditions).labelled(label)
}

/// The same for the comparisons that rules can make use of: the one inequality of a join that asks
/// only whether a row exists, and those that stand in for a missing key.
fn expose_operands(
    kind: JoinKind,
    conditions: &mut [Expr],
    sides: [&mut Node; 2],
    workspace: &mut Workspace,
) {
    let [left, right] = [0, 1].map(|side| sides[side].columns.clone());
    let is_key = |condition: &Expr| equated(condition, &left, &right).is_some();
    let has_key = conditions.iter().any(is_key);
    let is_alone = conditions.len() == 1;
    let rest = conditions.iter_mut().filter(|it| !is_key(it) && reads_any(it, &right));
    let rest: Vec<_> = rest.collect();
    let needs_only_extremes = !kind.gives_right() && rest.len() == 1;
    for condition in rest {
        if let Expr::InList(value, list) = condition
            && !has_key
            && list.iter().all(|item| is_key(&equal((**value).clone(), item.clone())))
        {
            *condition = Expr::Or(list.drain(..).map(|it| equal((**value).clone(), it)).collect());
        }
        // Such a condition is evaluated for every pair, so it guards no more than one equality does.
        let is_unguarded = is_alone
            && match &*condition {
                Expr::Or(arms) => arms.iter().all(is_key),
                other => matches!(other, Expr::Compare(..)),
            };
        let can_move = |value: &Expr, columns: &Columns| match is_unguarded {
            true => can_only_overflow(value, columns),
            false => !value.can_fail(columns),
        };
        let is_safe = !has_key && (is_unguarded || can_move(condition, &workspace.columns));
        let is_possible_key = possibly_equal(condition).is_some_and(is_key);
        let comparisons: Vec<&mut Expr> = match condition {
            Expr::Or(arms)
                if is_safe && arms.iter().all(|it| it.conjuncts().iter().any(is_key)) =>
            {
                let parts = arms.iter_mut().flat_map(|arm| match arm {
                    Expr::And(parts) => parts.as_mut_slice(),
                    other => std::slice::from_mut(other),
                });
                parts.filter(|part| is_key(part)).collect()
            }
            Expr::Not(test) if is_safe && is_possible_key => test.operands_mut().collect(),
            Expr::Compare(..) if needs_only_extremes => vec![condition],
            _ => Vec::new(),
        };
        for operand in comparisons.into_iter().flat_map(Expr::operands_mut) {
            let side =
                [&left, &right].map(|it| reads_any(operand, it) && depends_only_on(operand, it));
            if let Some(side) = side.iter().position(|is_own| *is_own)
                && can_move(operand, &workspace.columns)
            {
                *operand = column_for(operand, sides[side], workspace).into();
            }
        }
    }
}

fn can_only_overflow(value: &Expr, columns: &Columns) -> bool {
    match value {
        Expr::Call { function, args, .. } if matches!(&**function, "+" | "-" | "*") => {
            args.iter().all(|it| can_only_overflow(it, columns))
        }
        Expr::Cast(inner, to) if inner.data_type(columns).always_fits(to) => {
            can_only_overflow(inner, columns)
        }
        _ => !value.can_fail(columns),
    }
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
