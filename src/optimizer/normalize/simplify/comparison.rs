//! Gives comparisons a bare column on the left and a constant on the right, where it can.

use super::logic::negation;
use crate::optimizer::normalize::tree::scalar::{is_null, null};
use crate::plan::{Columns, Comparison, DataType, Expr, Literal, Value};

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

pub(super) fn compare(comparison: Comparison, left: Expr, right: Expr, columns: &Columns) -> Expr {
    let is_backwards = match (&left, &right) {
        (Expr::Literal(_), right) => !matches!(right, Expr::Literal(_)),
        // So that `a = b` and `b = a` are seen to be the same.
        (Expr::Column(left), Expr::Column(right)) => {
            comparison == Comparison::Equal && left > right
        }
        _ => false,
    };
    if is_backwards {
        return compare(comparison.mirrored(), right, left, columns);
    }
    match (comparison, &right) {
        (Comparison::NotDistinct, Expr::Literal(value)) if value.is_null() => is_null(left),
        (_, Expr::Literal(value)) if value.is_null() => null(DataType::Boolean),
        (Comparison::Equal, _) if right == true.into() => left,
        (Comparison::Equal, _) if right == false.into() => negation(left, columns),
        _ => match without_cast(&left, std::slice::from_ref(&right), columns) {
            Some((value, mut constant)) => compare(comparison, value, constant.remove(0), columns),
            None => match widened(&left, &right, columns) {
                Some([left, right]) => left.compare(comparison, right),
                None => left.compare(comparison, right),
            },
        },
    }
}

/// The difference of two `INT` columns, and a constant, as `BIGINT`s. It then cannot overflow, and so
/// may be computed for rows that a join will drop.
fn widened(value: &Expr, constant: &Expr, columns: &Columns) -> Option<[Expr; 2]> {
    let Expr::Call { function, args, .. } = value else { return None };
    let is_narrow =
        |arg: &Expr| matches!(arg, Expr::Column(it) if columns[*it].data_type == DataType::Int);
    (&**function == "-" && args.iter().all(is_narrow)).then_some(())?;
    let args = args.iter().map(|arg| Expr::Cast(arg.clone().into(), DataType::BigInt));
    Some([
        Expr::call("-", args.collect(), DataType::BigInt),
        converted(constant, &DataType::BigInt)?,
    ])
}

pub(super) fn in_list(value: Expr, mut list: Vec<Expr>, columns: &Columns) -> Expr {
    if list.len() == 1 {
        return compare(Comparison::Equal, value, list.remove(0), columns);
    }
    match without_cast(&value, &list, columns) {
        Some((value, list)) => in_list(value, list, columns),
        None => Expr::InList(Box::new(value), list),
    }
}

/// If the value is a cast that loses nothing, what it casts, and the constants in that type.
fn without_cast(value: &Expr, constants: &[Expr], columns: &Columns) -> Option<(Expr, Vec<Expr>)> {
    let Expr::Cast(inner, to) = value else { return None };
    let from = inner.data_type(columns);
    let is_exact = match (digits(&from), digits(to)) {
        (Some((_, had)), Some((_, kept))) => had <= kept,
        _ => (&from, to) == (&DataType::Date, &DataType::Timestamp),
    };
    let constants =
        constants.iter().map(|constant| converted(constant, &from).filter(|_| is_exact));
    Some(((**inner).clone(), constants.collect::<Option<_>>()?))
}

/// A constant as another type, if that has exactly its value.
pub(crate) fn converted(constant: &Expr, to: &DataType) -> Option<Expr> {
    let Expr::Literal(Literal { value, data_type: from }) = constant else { return None };
    let &Value::Integer(number) = value else {
        return (*value == Value::Null).then(|| null(to.clone()));
    };
    let exact = if (from, to) == (&DataType::Timestamp, &DataType::Date) {
        (number % NANOS_PER_DAY == 0).then_some(number / NANOS_PER_DAY)?
    } else {
        let ((_, had), (largest, wanted)) = (digits(from)?, digits(to)?);
        let factor = 10i128.checked_pow(had.abs_diff(wanted).into())?;
        let scaled = match had <= wanted {
            true => number.checked_mul(factor)?,
            false => (number % factor == 0).then_some(number / factor)?,
        };
        (-largest - i128::from(to.is_integer())..=largest).contains(&scaled).then_some(scaled)?
    };
    Some(Expr::Literal(Literal { value: Value::Integer(exact), data_type: to.clone() }))
}

/// For an exact number, its largest value without the point, and how many digits follow the point.
fn digits(data_type: &DataType) -> Option<(i128, u8)> {
    Some(match data_type {
        DataType::TinyInt => (i8::MAX.into(), 0),
        DataType::SmallInt => (i16::MAX.into(), 0),
        DataType::Int => (i32::MAX.into(), 0),
        DataType::BigInt => (i64::MAX.into(), 0),
        DataType::Decimal { precision, scale } => {
            (10i128.checked_pow((*precision).into())? - 1, *scale)
        }
        _ => return None,
    })
}
