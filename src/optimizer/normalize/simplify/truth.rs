//! Rewrites that keep only whether a condition is true, and may turn NULL into false.

use crate::optimizer::normalize::tree::scalar::is_never_true;
use crate::plan::{Columns, Comparison, Expr};

/// The same test, without the constant NULLs that can only keep it from being true, and with
/// "equal, or both NULL" as one comparison.
pub(crate) fn as_condition(condition: Expr, columns: &Columns) -> Expr {
    let each = |parts: Vec<Expr>| parts.into_iter().map(|part| as_condition(part, columns));
    match condition {
        Expr::And(parts) => match each(parts).collect::<Vec<_>>() {
            parts if parts.iter().any(is_never_true) => false.into(),
            parts => Expr::And(parts),
        },
        Expr::Or(parts) => {
            let arms = each(parts).filter(|part| !is_never_true(part)).collect();
            match with_null_safe_equalities(arms, columns) {
                mut parts if parts.len() < 2 => parts.pop().unwrap_or(false.into()),
                parts => Expr::Or(parts),
            }
        }
        other => other,
    }
}

fn with_null_safe_equalities(mut arms: Vec<Expr>, columns: &Columns) -> Vec<Expr> {
    for at in (0..arms.len()).rev() {
        let [Expr::IsNull(one), Expr::IsNull(other)] = arms[at].conjuncts() else { continue };
        let nulls = [without_casts(one), without_casts(other)];
        let compares_them = |arm: &Expr| match arm {
            Expr::Compare(Comparison::Equal, left, right) => {
                let operands = [without_casts(left), without_casts(right)];
                (nulls == operands || nulls == [operands[1], operands[0]])
                    && left.data_type(columns).has_exact_equality()
                    && !arm.is_volatile()
            }
            _ => false,
        };
        // The arm may be what guards a later one.
        let equality = arms.iter().position(compares_them).filter(|equality| *equality <= at + 1);
        if let Some(Expr::Compare(comparison, ..)) = equality.map(|it| &mut arms[it]) {
            *comparison = Comparison::NotDistinct;
            arms.remove(at);
        }
    }
    arms
}

/// A value that is NULL just if this one is.
fn without_casts(mut value: &Expr) -> &Expr {
    while let Expr::Cast(inner, _) = value {
        value = inner;
    }
    value
}
