//! Which conditions DataFusion may test against the least and greatest values of a part of a file.

use datafusion::arrow::datatypes::DataType as Arrow;

use super::types::to_arrow;
use crate::plan::{Columns, DataType, Expr};

/// It takes every cast and negation to keep or reverse the order of its operand's values.
pub(crate) fn keeps_bounds(condition: &Expr, columns: &Columns) -> bool {
    let is_monotonic = |value: &Expr, to| match (to_arrow(&value.data_type(columns)), to_arrow(to))
    {
        (
            Ok(Arrow::Date32 | Arrow::Timestamp(_, None)),
            Ok(Arrow::Date32 | Arrow::Timestamp(_, None)),
        ) => true,
        (Ok(from), Ok(to)) => from.is_numeric() && to.is_numeric(),
        _ => false,
    };
    let holds = match condition {
        Expr::Cast(value, to) => is_monotonic(value, to),
        Expr::Compare(_, value, _) => {
            to_arrow(&value.data_type(columns)).is_ok_and(|it| !it.is_nested())
        }
        Expr::Call { function, args, data_type, .. } => match (&**function, &args[..]) {
            ("try_cast", [value]) => {
                is_monotonic(value, data_type) && value.data_type(columns).always_fits(data_type)
            }
            // The provider would not get our mended forms of these.
            ("date_trunc", _) => !matches!(data_type, DataType::Other(_)),
            // The least integer is its own negation.
            ("negate", _) => !data_type.is_integer(),
            _ => true,
        },
        _ => true,
    };
    holds && condition.operands().all(|operand| keeps_bounds(operand, columns))
}
