//! Conditions that follow from others, and can be tested earlier than those.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::Result;
use crate::optimizer::normalize::tree::scalar::{
    columns_of, conjuncts, depends_only_on, equal, reads_any, renamed, size,
};
use crate::optimizer::normalize::tree::{Node, Workspace};
use crate::plan::*;

/// The most nodes that a condition may have to be copied to other columns.
const LARGEST_COPIED: usize = 1000;

/// What a disjunction demands of one `side` alone: `(a AND x) OR (b AND y)` implies `a OR b`.
pub(super) fn from_disjunction(
    condition: &Expr,
    side: &ColumnSet,
    workspace: &Workspace,
) -> Result<Vec<Expr>> {
    fn weakened(condition: &Expr, side: &ColumnSet, columns: &Columns) -> Option<Expr> {
        match condition {
            Expr::And(parts) => {
                Expr::all(parts.iter().filter_map(|part| weakened(part, side, columns)))
            }
            Expr::Or(parts) => parts
                .iter()
                .map(|part| weakened(part, side, columns))
                .collect::<Option<_>>()
                .map(Expr::Or),
            _ => (reads_any(condition, side)
                && depends_only_on(condition, side)
                && !condition.can_fail(columns))
            .then(|| condition.clone()),
        }
    }
    match weakened(condition, side, &workspace.columns) {
        Some(implied) if matches!(condition, Expr::Or(_)) => {
            Ok(conjuncts(workspace.simplify(implied)?))
        }
        _ => Ok(Vec::new()),
    }
}

/// Conditions on `wanted` columns that each row of the node is known to meet.
pub(super) fn guarantees(node: &Node, wanted: &ColumnSet) -> Vec<Expr> {
    fn collect(node: &Node, wanted: &ColumnSet, found: &mut Vec<Expr>) {
        match &node.op {
            Operator::Filter(_) => found
                .extend(node.conditions().iter().filter(|it| depends_only_on(it, wanted)).cloned()),
            Operator::Project(definitions) => {
                for (column, value) in
                    definitions.iter().filter(|(column, _)| wanted.contains(*column))
                {
                    match value {
                        Expr::Literal(constant) if !constant.is_null() => {
                            found.push(equal(*column, value.clone()))
                        }
                        &Expr::Column(source) => {
                            let of_source =
                                guarantees(&node.inputs[0], &[source].into_iter().collect());
                            found.extend(
                                of_source
                                    .into_iter()
                                    .map(|known| renamed(known, &[(source, *column)])),
                            );
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
        for input in node.unpadded_inputs().iter().filter(|input| input.columns.intersects(wanted))
        {
            collect(input, wanted, found);
        }
    }
    let (mut wanted, mut found) = (wanted.clone(), Vec::new());
    wanted.keep_only(&node.columns);
    collect(node, &wanted, &mut found);
    found
}

/// For each of `stated` and `known` that is on one column, the same on each column that the
/// `equalities` tie to it, unless that is among them already.
pub(super) fn across_equalities(
    equalities: &[Expr],
    stated: &[Expr],
    known: &[Expr],
    columns: &Columns,
) -> Vec<Expr> {
    let mut equals = FxHashMap::<ColumnId, Vec<ColumnId>>::default();
    for equality in equalities {
        if let Expr::Compare(Comparison::Equal | Comparison::NotDistinct, left, right) = equality
            && let (&Expr::Column(left), &Expr::Column(right)) = (&**left, &**right)
            && columns[left].data_type.has_exact_equality()
        {
            equals.entry(left).or_default().push(right);
            equals.entry(right).or_default().push(left);
        }
    }
    let mut pending: Vec<_> = (stated.iter().chain(known))
        .filter_map(|condition| Some((copyable_on(condition, columns)?, condition.clone())))
        .collect();
    let mut seen: FxHashSet<_> = pending.iter().map(|(_, condition)| condition.clone()).collect();
    let mut implied = Vec::new();
    while let Some((column, condition)) = pending.pop() {
        for &other in equals.get(&column).into_iter().flatten() {
            let copy = renamed(condition.clone(), &[(column, other)]);
            if seen.insert(copy.clone()) {
                implied.push(copy.clone());
                pending.push((other, copy));
            }
        }
    }
    implied.reverse();
    implied
}

/// The only column of a condition that is worth testing on other tables, and safe on their values.
fn copyable_on(condition: &Expr, columns: &Columns) -> Option<ColumnId> {
    let read = columns_of([condition]);
    let is_not_null = matches!(condition, Expr::Not(test) if matches!(**test, Expr::IsNull(_)));
    let is_copyable = read.iter().count() == 1
        && !is_not_null
        && size(condition) <= LARGEST_COPIED
        && !condition.is_volatile()
        && !condition.can_fail(columns);
    read.iter().next().filter(|_| is_copyable)
}
