//! Comparisons of two types, which a host may build and a front end never does.
//!
//! Normalization takes the operands of an equality to be of one type: it hashes them, and lets one
//! stand for the other. So they get one type where no value changes, and any other is hidden from it.

use std::mem::replace;

use super::simplify::converted;
use crate::plan::{Columns, Comparison, DataType, Expr, Literal, Value};

/// A call that gives its only argument.
const HIDDEN: &str = "of mixed types";

pub(super) fn align(expr: &mut Expr, columns: &Columns) {
    if is_hidden(expr) {
        return;
    }
    expr.operands_mut().for_each(|operand| align(operand, columns));
    let is_aligned = match expr {
        Expr::Compare(comparison, left, right) => {
            use Comparison::{Equal, NotDistinct, NotEqual};
            let is_equality = matches!(comparison, Equal | NotEqual | NotDistinct);
            convert(right, &left.data_type(columns), columns)
                || convert(left, &right.data_type(columns), columns)
                || !is_equality
                || widen(right, left.data_type(columns), columns)
                || widen(left, right.data_type(columns), columns)
        }
        Expr::InList(value, list) => {
            let data_type = value.data_type(columns);
            list.iter_mut().all(|item| convert(item, &data_type, columns))
        }
        _ => true,
    };
    if !is_aligned {
        *expr = Expr::call(HIDDEN, vec![replace(expr, false.into())], DataType::Boolean);
    }
}

/// Undoes what [`align`] has hidden.
pub(super) fn reveal(expr: &mut Expr) {
    expr.operands_mut().for_each(reveal);
    if let (true, Expr::Call { args, .. }) = (is_hidden(expr), &mut *expr) {
        *expr = args.remove(0);
    }
}

fn is_hidden(expr: &Expr) -> bool {
    matches!(expr, Expr::Call { function, args, .. } if &**function == HIDDEN && args.len() == 1)
}

/// Whether the value has the type, once it is made to if it is a constant that fits.
fn convert(value: &mut Expr, to: &DataType, columns: &Columns) -> bool {
    let constant = match &*value {
        _ if value.data_type(columns) == *to => return true,
        _ if matches!(to, DataType::Other(_)) => None,
        Expr::Literal(Literal { value: Value::Text(text), data_type: DataType::Varchar }) => {
            Literal::parse(text, to.clone()).ok().map(Expr::Literal)
        }
        _ => converted(value, to),
    };
    constant.map(|constant| *value = constant).is_some()
}

/// Casts an exact number to a type that holds all its values.
fn widen(value: &mut Expr, to: DataType, columns: &Columns) -> bool {
    let scale = |data_type: &DataType| match data_type {
        DataType::Decimal { scale, .. } => Some(*scale),
        other => other.is_integer().then_some(0),
    };
    let from = value.data_type(columns);
    let fits = from.always_fits(&to) && scale(&from).zip(scale(&to)).is_some_and(|(a, b)| a <= b);
    if fits {
        *value = Expr::Cast(Box::new(replace(value, false.into())), to);
    }
    fits
}
