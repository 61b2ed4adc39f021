//! Whether some row could fail the query, as by an overflow or a division by zero.
//!
//! A rewrite may evaluate an expression on more rows than the query does only if it cannot fail.
//! The proof uses types and literals, never statistics. An unknown function can fail.

use smallvec::SmallVec;

use super::{Columns, DataType, Expr, Operator};
use crate::stack::descend;

/// Functions that have a result for all arguments.
#[rustfmt::skip]
const TOTAL: &[&str] = &[
    "||", "like", "ilike", "lower", "upper", "date_part", "date_trunc", "try_cast", "is true",
    "is false", "character_length", "starts_with", "ends_with", "concat", "btrim", "ltrim", "rtrim",
    "replace", "left", "right", "strpos",
];

/// The same for aggregate and window functions.
#[rustfmt::skip]
const TOTAL_CALLS: &[&str] = &[
    "count", "min", "max", "first_value", "last_value", "nth_value", "bool_and", "bool_or",
    "stddev", "stddev_pop", "var", "var_pop", "array_agg", "string_agg", "row_number", "rank",
    "dense_rank", "percent_rank", "cume_dist", "lag", "lead",
];

/// Covers the rounding of bounds, which are floats.
const MARGIN: f64 = 1.0 + 1e-9;

impl Expr {
    /// Whether some row could make it fail the query.
    pub(crate) fn can_fail(&self, columns: &Columns) -> bool {
        self.magnitude(columns).is_none()
    }

    /// A bound on its absolute value, which is infinite unless it is an exact number. Gives `None`
    /// if it can fail.
    fn magnitude(&self, columns: &Columns) -> Option<f64> {
        let operands = self.operands().map(|operand| descend(|| operand.magnitude(columns)));
        let operands: SmallVec<[f64; 4]> = operands.collect::<Option<_>>()?;
        let data_type = self.data_type(columns);
        let limit = limit(&data_type);
        let fitting = |bound: f64| match data_type {
            DataType::Real | DataType::Double => Some(limit),
            _ => (bound * MARGIN < limit).then_some(bound),
        };
        let (function, args) = match self {
            Self::Literal(literal) if literal.is_null() => return Some(0.0),
            Self::Literal(literal) if limit.is_finite() => {
                return Some(literal.position().map_or(limit, f64::abs));
            }
            Self::Cast(value, to) if value.data_type(columns).always_fits(to) => {
                return Some(if limit.is_finite() { operands[0].ceil() } else { limit });
            }
            Self::Cast(..) if limit.is_finite() => return fitting(operands[0].ceil()),
            Self::Cast(..) => return None,
            Self::Call { function, args, .. } => (&**function, &args[..]),
            _ => return Some(limit),
        };
        let is_date = |arg: &Expr| arg.data_type(columns) == DataType::Date;
        match (function, args) {
            ("-", [_, _]) if args.iter().all(is_date) => Some(limit),
            ("+" | "-", [_, _]) => fitting(operands[0] + operands[1]),
            ("*", [_, _]) => fitting(operands[0] * operands[1]),
            // A division of decimals first scales its operands up, within the digits of its result.
            ("/" | "%", _) if matches!(data_type, DataType::Decimal { precision: 38, .. }) => None,
            ("/" | "%", [_, Self::Literal(divisor)]) => match divisor.position().map(f64::abs) {
                Some(0.0) => None,
                Some(divisor) if function == "/" => fitting(operands[0] / divisor),
                _ => Some(limit.min(operands[1])),
            },
            // Only integers have a least value without an opposite.
            ("negate" | "abs", [_]) if data_type.is_integer() => fitting(operands[0]),
            ("negate" | "abs", [_]) => Some(operands[0]),
            // Rounding to tens or hundreds at most doubles a number.
            ("round" | "floor" | "ceil", [_, ..]) => fitting(2.0 * operands[0].ceil()),
            ("case" | "case of" | "coalesce" | "nullif" | "greatest" | "least", _) => {
                let choices = args.iter().zip(operands).skip(usize::from(function == "case of"));
                let choices =
                    choices.filter(|(arg, _)| arg.data_type(columns) != DataType::Boolean);
                Some(choices.map(|(_, bound)| bound).reduce(f64::max).unwrap_or(limit).min(limit))
            }
            ("substr", [_, rest @ ..]) => {
                rest.iter().all(|arg| matches!(arg, Self::Literal(_))).then_some(limit)
            }
            _ => (TOTAL.contains(&function) || self.parameter_number().is_some()).then_some(limit),
        }
    }
}

impl Operator {
    /// Whether an expression or a call of it can fail.
    pub(crate) fn can_fail(&self, columns: &Columns) -> bool {
        let fails = |function, args| call_can_fail(function, args, columns);
        match self {
            Self::Aggregate(it) => it.calls.iter().any(|call| fails(&call.function, &call.args)),
            Self::Window(it) => it.calls.iter().any(|call| fails(&call.function, &call.args)),
            _ => self.expressions().iter().any(|expr| expr.can_fail(columns)),
        }
    }
}

/// Whether some group of rows could fail an aggregate or window function. A sum has nine digits or
/// more to spare for all but the widest numbers, and is taken never to use those up.
pub(crate) fn call_can_fail(function: &str, args: &[Expr], columns: &Columns) -> bool {
    match (function, args) {
        ("sum" | "avg", [value]) => match value.data_type(columns) {
            DataType::BigInt => function == "sum",
            DataType::Decimal { precision, .. } => precision > 28,
            other => matches!(other, DataType::Other(_)),
        },
        _ => !TOTAL_CALLS.contains(&function),
    }
}

/// No value of the type is further from zero.
fn limit(data_type: &DataType) -> f64 {
    match data_type {
        DataType::TinyInt => -f64::from(i8::MIN),
        DataType::SmallInt => -f64::from(i16::MIN),
        DataType::Int => -f64::from(i32::MIN),
        DataType::BigInt => -(i64::MIN as f64),
        DataType::Decimal { precision, scale } => {
            10f64.powi(i32::from(*precision) - i32::from(*scale))
        }
        _ => f64::INFINITY,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_and_literals_bound_a_result() {
        let mut columns = Columns::default();
        let [int, big, money, day, float] = ["int", "bigint", "decimal(15, 2)", "date", "double"]
            .map(|name| Expr::from(columns.add_computed(name, name.parse().unwrap())));
        let cast = |value: &Expr, to: &str| Expr::Cast(value.clone().into(), to.parse().unwrap());
        let call = |function, args: &[&Expr], result: &str| {
            Expr::call(function, args.iter().copied().cloned().collect(), result.parse().unwrap())
        };
        let (wide, one, minus_one) = (cast(&int, "bigint"), Expr::from(1i64), Expr::from(-1i64));
        let square = call("*", &[&wide, &wide], "bigint");
        let product = call("*", &[&money, &money], "decimal(31, 4)");
        let flag = call("case", &[&true.into(), &one, &minus_one], "bigint");
        for (expr, can_fail) in [
            (call("+", &[&big, &one], "bigint"), true),
            (call("+", &[&int, &int], "int"), true),
            (call("+", &[&wide, &one], "bigint"), false),
            (call("+", &[&flag, &flag], "bigint"), false),
            (call("+", &[&square, &square], "bigint"), true),
            (square, false),
            (call("*", &[&product, &money], "decimal(38, 6)"), true),
            (product, false),
            (call("*", &[&float, &float], "double"), false),
            (call("/", &[&big, &minus_one], "bigint"), true),
            (call("/", &[&big, &2i64.into()], "bigint"), false),
            (call("%", &[&big, &0i64.into()], "bigint"), true),
            (cast(&call("%", &[&big, &9i64.into()], "bigint"), "int"), false),
            (call("abs", &[&big], "bigint"), true),
            (call("abs", &[&money], "decimal(15, 2)"), false),
            (call("-", &[&day, &day], "bigint"), false),
            (call("+", &[&day, &int], "date"), true),
            (cast(&money, "decimal(14, 1)"), true),
            (cast(&money, "decimal(16, 3)"), false),
        ] {
            assert_eq!(expr.can_fail(&columns), can_fail, "{expr:?}");
        }
    }
}
