//! Computes the constants that estimates depend on most, without an engine.

use super::Engine;
use crate::Result;
use crate::frontend::substrait::interval::Interval;
use crate::optimizer::normalize::Evaluator;
use crate::plan::{Columns, DataType, Expr, Literal, Value};

const NANOS_PER_DAY: i128 = 86_400_000_000_000;

/// What it does not know is left to the engine, if there is one.
pub(super) struct Constants<'a>(pub Option<&'a dyn Engine>);

impl Evaluator for Constants<'_> {
    fn evaluate(&self, constant: &Expr, columns: &Columns) -> Result<Option<Literal>> {
        let data_type = constant.data_type(columns);
        match (value(constant, &data_type), self.0) {
            (None, Some(engine)) => engine.evaluate(constant, columns),
            (value, _) => Ok(value.map(|value| Literal { value, data_type })),
        }
    }
}

fn value(constant: &Expr, to: &DataType) -> Option<Value> {
    match constant {
        Expr::Cast(value, _) => match &**value {
            Expr::Literal(value) => cast(value, to),
            _ => None,
        },
        Expr::Call { function, args, .. } => match &args[..] {
            [Expr::Literal(left), Expr::Literal(right)] => arithmetic(function, left, right, to),
            _ => None,
        },
        _ => None,
    }
}

fn cast(value: &Literal, to: &DataType) -> Option<Value> {
    match (&value.value, &value.data_type, to) {
        (Value::Text(text), DataType::Varchar, DataType::Date | DataType::Timestamp) => {
            Some(Literal::parse(text, to.clone()).ok()?.value)
        }
        (Value::Integer(days), DataType::Date, DataType::Timestamp) => {
            Some(Value::Integer(i64::try_from(days.checked_mul(NANOS_PER_DAY)?).ok()?.into()))
        }
        (Value::Integer(_), from, DataType::Double) if scale(from).is_some() => {
            Some(Value::Float(value.position()?.to_bits()))
        }
        (Value::Float(_), DataType::Double, DataType::Decimal { scale, .. }) => {
            fitting((value.position()? * 10f64.powi((*scale).into())).round() as i128, to)
        }
        _ => None,
    }
}

fn arithmetic(operator: &str, left: &Literal, right: &Literal, to: &DataType) -> Option<Value> {
    let sign: i8 = if operator == "-" { -1 } else { 1 };
    match (operator, &left.value, &right.value) {
        ("+" | "-", Value::Integer(day), Value::Text(_))
            if [&left.data_type, to] == [&DataType::Date; 2] =>
        {
            Interval::of(right)?.shift(*day, sign.into()).map(Value::Integer)
        }
        ("+" | "-", Value::Float(_), Value::Float(_)) if *to == DataType::Double => {
            Some(Value::Float((left.position()? + f64::from(sign) * right.position()?).to_bits()))
        }
        ("+" | "-", Value::Integer(a), Value::Integer(b)) => {
            let shifted = |digits: &i128, from| {
                digits
                    .checked_mul(10i128.checked_pow(scale(to)?.checked_sub(scale(from)?)?.into())?)
            };
            let (a, b) = (shifted(a, &left.data_type)?, shifted(b, &right.data_type)?);
            fitting(a.checked_add(b.checked_mul(sign.into())?)?, to)
        }
        ("*", Value::Integer(a), Value::Integer(b))
            if scale(&left.data_type)? + scale(&right.data_type)? == scale(to)? =>
        {
            fitting(a.checked_mul(*b)?, to)
        }
        _ => None,
    }
}

/// How many digits follow the point of an exact number.
fn scale(data_type: &DataType) -> Option<u8> {
    match data_type {
        DataType::Decimal { scale, .. } => Some(*scale),
        other => other.is_integer().then_some(0),
    }
}

/// The digits as a value of an exact type, if it holds them.
pub(super) fn fitting(digits: i128, to: &DataType) -> Option<Value> {
    let fits = match to {
        DataType::TinyInt => i8::try_from(digits).is_ok(),
        DataType::SmallInt => i16::try_from(digits).is_ok(),
        DataType::Int => i32::try_from(digits).is_ok(),
        DataType::BigInt => i64::try_from(digits).is_ok(),
        DataType::Decimal { precision, .. } => {
            digits.unsigned_abs() < 10u128.pow((*precision).into())
        }
        _ => false,
    };
    fits.then_some(Value::Integer(digits))
}
