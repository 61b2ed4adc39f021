//! Lets one operand of an AND or an OR guard the next against an error.
//!
//! DataFusion evaluates both operands on all rows, so `x <> 0 AND 10 / x > 1` would fail. It
//! evaluates the arm of a CASE only on the rows that reach it.

use crate::optimizer::normalize::tree::scalar::{not, operands_mut};
use crate::plan::{Columns, DataType, Expr};

/// An expression of the same value.
pub(super) fn guarded_value(expr: &Expr, columns: &Columns) -> Expr {
    let mut expr = expr.clone();
    guard(&mut expr, columns, false);
    expr
}

/// A condition that is true for the same rows. It may be false where the other is NULL.
pub(super) fn guarded_condition(condition: &Expr, columns: &Columns) -> Expr {
    let mut condition = condition.clone();
    guard(&mut condition, columns, true);
    condition
}

fn guard(expr: &mut Expr, columns: &Columns, is_condition: bool) {
    let is_and = matches!(expr, Expr::And(_));
    let parts = match expr {
        Expr::And(parts) | Expr::Or(parts) => parts,
        Expr::Call { function, args, .. } if &**function == "case" => {
            let is_when =
                |position: usize, count| position.is_multiple_of(2) && position + 1 < count;
            let count = args.len();
            let args = args.iter_mut().enumerate();
            return args.for_each(|(at, arg)| guard(arg, columns, is_when(at, count)));
        }
        _ => return operands_mut(expr).into_iter().for_each(|it| guard(it, columns, false)),
    };
    // Each run starts with a part that may fail, or with the first.
    let mut runs: Vec<Vec<Expr>> = Vec::new();
    for mut part in std::mem::take(parts) {
        let starts_run = part.can_fail(columns) && (is_condition || runs.len() < 2);
        guard(&mut part, columns, is_condition);
        match runs.last_mut() {
            Some(run) if !starts_run => run.push(part),
            _ => runs.push(vec![part]),
        }
    }
    let joined = |parts| if is_and { Expr::And(parts) } else { Expr::Or(parts) };
    let test = |name, run| Expr::call(name, vec![joined(run)], DataType::Boolean);
    let mut last = runs.pop().unwrap_or_default();
    let mut arms = Vec::new();
    for run in runs {
        if is_condition {
            arms.extend([
                if is_and { not(test("is true", run)) } else { joined(run) },
                (!is_and).into(),
            ]);
            continue;
        }
        // A NULL decides nothing, so the run is evaluated again beside the rest.
        if !run.iter().any(|part| part.is_volatile() || part.can_fail(columns)) {
            arms.extend([
                test(if is_and { "is false" } else { "is true" }, run.clone()),
                (!is_and).into(),
            ]);
        }
        last.splice(..0, run);
    }
    *expr = match arms.is_empty() {
        true => joined(last),
        false => {
            Expr::call("case", arms.into_iter().chain([joined(last)]).collect(), DataType::Boolean)
        }
    };
}
