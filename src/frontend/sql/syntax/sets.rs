//! Chains of set operations.

use std::mem::{replace, take};

use datafusion::sql::sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::build::empty_query;

/// From this many operands, a run of unions is worth balancing.
const LONG: usize = 32;

/// Makes trees of the long runs of unions in a chain. The binder's time grows with the depth of
/// each operand, and the parser makes a chain as deep as it is long.
pub(super) fn balance(chain: &mut SetExpr) {
    if !matches!(chain, SetExpr::SetOperation { .. }) {
        return;
    }
    let (mut first, mut links) = (replace(chain, *empty_query().body), Vec::new());
    while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
        links.push((op, set_quantifier, *right));
        first = *left;
    }
    let mut run = vec![first];
    for (op, set_quantifier, right) in links.into_iter().rev() {
        if (op, set_quantifier) == (SetOperator::Union, SetQuantifier::All) {
            run.push(right);
        } else {
            let (left, right) = (union_all(take(&mut run)).into(), right.into());
            run.push(SetExpr::SetOperation { left, op, set_quantifier, right });
        }
    }
    *chain = union_all(run);
}

fn union_all(mut operands: Vec<SetExpr>) -> SetExpr {
    let count = operands.len();
    if count == 1 {
        return operands.remove(0);
    }
    let right = operands.split_off(if count < LONG { count - 1 } else { count / 2 });
    SetExpr::SetOperation {
        left: union_all(operands).into(),
        op: SetOperator::Union,
        set_quantifier: SetQuantifier::All,
        right: union_all(right).into(),
    }
}
