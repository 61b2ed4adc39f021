//! Whether the operands of an expression have types that it can work on.

use super::{Columns, DataType, Expr, Literal, Value};

impl Expr {
    /// A sentence about the first comparison of values that do not compare, or condition that is no
    /// boolean. Numbers of any types compare, and so do dates and timestamps.
    pub(crate) fn mistyped_operand(&self, columns: &Columns) -> Option<String> {
        let is_null = |expr: &Expr| matches!(expr, Self::Literal(value) if value.is_null());
        let spells = |expr: &Expr, data_type: &DataType| {
            let Self::Literal(Literal { value: Value::Text(text), .. }) = expr else {
                return false;
            };
            Literal::parse(text, data_type.clone()).is_ok()
        };
        let compared = |one: &Expr, other: &Expr| {
            let (left, right) = (one.data_type(columns), other.data_type(columns));
            let compares = is_comparable(&left, &right)
                || [(one, &right), (other, &left)]
                    .iter()
                    .any(|(it, to)| is_null(it) || spells(it, to));
            (!compares).then(|| format!("compares a {left} with a {right}"))
        };
        let condition = |part: &Expr| match part.data_type(columns) {
            DataType::Boolean | DataType::Other(_) => None,
            found => (!is_null(part)).then(|| format!("has a {found} where it needs a condition")),
        };
        self.parts().find_map(|part| match part {
            Self::Compare(_, left, right) => compared(left, right),
            Self::InList(value, list) => list.iter().find_map(|item| compared(value, item)),
            Self::And(_) | Self::Or(_) | Self::Not(_) => part.operands().find_map(condition),
            _ => None,
        })
    }
}

fn is_comparable(one: &DataType, other: &DataType) -> bool {
    use DataType::*;
    let is_number = |it: &DataType| it.is_integer() || matches!(it, Real | Double | Decimal { .. });
    // Only the engine knows what its own types compare with.
    one == other
        || (is_number(one) && is_number(other))
        || matches!(
            (one, other),
            (Date, Timestamp) | (Timestamp, Date) | (Other(_), _) | (_, Other(_))
        )
}
