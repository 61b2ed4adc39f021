//! Conditions on both columns of an outer join's key, such as on `coalesce(a.k, b.k)`.
//!
//! A row of the join has the key's value in both columns, or in one and NULL in the other. If the
//! condition fails in each such form, all rows with that value can go from both inputs.

use crate::Result;
use crate::optimizer::normalize::simplify::as_condition;
use crate::optimizer::normalize::tree::scalar::{
    becomes_null, columns_of, conjuncts, equated, null, reads_any, without_repeats,
};
use crate::optimizer::normalize::tree::{Node, Workspace};
use crate::plan::{Expr, JoinKind};

/// Gives conditions for each side of a left or a full join, and takes out of `conditions` those that
/// are then sure to hold.
pub(super) fn on_each_side(
    (kind, on): (JoinKind, &[Expr]),
    sides: [&Node; 2],
    conditions: &mut Vec<Expr>,
    workspace: &Workspace,
) -> Result<[Vec<Expr>; 2]> {
    let columns = &workspace.columns;
    let is_usable = |key: &Expr| {
        key.data_type(columns).has_exact_equality()
            && becomes_null(key, &|_| true)
            && !key.can_fail(columns)
    };
    let pairs = on.iter().filter_map(|it| equated(it, &sides[0].columns, &sides[1].columns));
    let pairs: Vec<_> =
        pairs.map(|(_, a, b)| [a, b]).filter(|pair| pair.iter().all(|it| is_usable(it))).collect();
    // The condition on the keys of one side, in a row that has the given sides.
    let form = |condition: &Expr, side: usize, has: [bool; 2]| {
        let mut form = condition.clone();
        let value = |pair: &[&Expr; 2], at: usize| {
            if has[at] { pair[side].clone() } else { null(pair[at].data_type(columns)) }
        };
        let values = pairs.iter().flat_map(|pair| [0, 1].map(|at| (pair[at], value(pair, at))));
        replace(&mut form, &values.collect::<Vec<_>>());
        form
    };
    let rows =
        &[[true, true], [true, false], [false, true]][..2 + usize::from(kind == JoinKind::Full)];
    let mut found = [Vec::new(), Vec::new()];
    for condition in std::mem::take(conditions) {
        let applies = sides.iter().all(|side| reads_any(&condition, &side.columns))
            && !condition.can_fail(columns)
            && columns_of([&form(&condition, 0, [false; 2])]).is_empty();
        let mut is_exact = applies;
        for (side, found) in found.iter_mut().enumerate().filter(|_| applies) {
            let forms = rows.iter().map(|has| workspace.simplify(form(&condition, side, *has)));
            let forms = forms.map(|form| Ok(as_condition(form?, columns)));
            let forms = without_repeats(forms.collect::<Result<_>>()?);
            is_exact &= forms.len() == 1;
            found.extend(conjuncts(workspace.simplify(Expr::Or(forms))?));
        }
        conditions.extend((!is_exact).then_some(condition));
    }
    Ok(found)
}

fn replace(expr: &mut Expr, values: &[(&Expr, Expr)]) {
    if let Some((_, value)) = values.iter().find(|(old, _)| *old == expr) {
        return *expr = value.clone();
    }
    // The merged key of a lower join is not nested in that of this one, but starts it.
    if let Expr::Call { function, args, data_type, .. } = expr
        && &**function == "coalesce"
        && let Some(count) = (2..args.len()).rev().find(|count| {
            let start = Expr::call("coalesce", args[..*count].to_vec(), data_type.clone());
            values.iter().any(|(old, _)| **old == start)
        })
    {
        let start = Expr::call("coalesce", args.drain(..count).collect(), data_type.clone());
        args.insert(0, start);
    }
    expr.operands_mut().for_each(|operand| replace(operand, values));
}
