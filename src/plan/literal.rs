//! Constant values, and their text form.

use std::fmt;
use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime};

use super::DataType;
use crate::{Error, ErrorKind, Result};

const SECOND: i128 = 1_000_000_000;

/// A constant with its type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Literal {
    /// The value, in the form that its type uses.
    pub value: Value,
    /// The type.
    pub data_type: DataType,
}

/// The content of a [`Literal`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// A boolean.
    Boolean(bool),
    /// An integer, a decimal without its point, a date in days since 1970, or a timestamp in
    /// nanoseconds since 1970.
    Integer(i128),
    /// A floating-point number, as `f64::to_bits` gives it.
    Float(u64),
    /// Text, or a value of a [`DataType::Other`] as its engine spells it.
    Text(Arc<str>),
}

impl Literal {
    /// NULL of the given type.
    pub fn null(data_type: DataType) -> Self {
        Self { value: Value::Null, data_type }
    }

    /// Reads what `Display` writes for a value that is not NULL.
    pub fn parse(text: &str, data_type: DataType) -> Result<Self> {
        let integer = |bits: u32| {
            let bound = 1i128 << (bits - 1);
            text.parse().ok().filter(|value| (-bound..bound).contains(value)).map(Value::Integer)
        };
        let value = match data_type {
            DataType::Boolean => text.to_ascii_lowercase().parse().ok().map(Value::Boolean),
            DataType::TinyInt => integer(8),
            DataType::SmallInt => integer(16),
            DataType::Int => integer(32),
            DataType::BigInt => integer(64),
            DataType::Real | DataType::Double => {
                text.parse().ok().map(|number: f64| Value::Float(number.to_bits()))
            }
            DataType::Decimal { scale, .. } => parse_decimal(text, scale).map(Value::Integer),
            DataType::Date => {
                text.parse().ok().map(|day: NaiveDate| Value::Integer(day.to_epoch_days().into()))
            }
            DataType::Timestamp => parse_timestamp(text).map(Value::Integer),
            DataType::Varchar | DataType::Other(_) => Some(Value::Text(text.into())),
            DataType::State | DataType::Filter => None,
        };
        match value {
            Some(value) => Ok(Self { value, data_type }),
            None => Err(Error::new(ErrorKind::Plan, format!("`{text}` is not a {data_type}"))),
        }
    }

    /// Whether it is NULL.
    pub fn is_null(&self) -> bool {
        self.value == Value::Null
    }

    /// The value on a number line, for estimates. Dates and timestamps count in days.
    pub(crate) fn position(&self) -> Option<f64> {
        match (&self.value, &self.data_type) {
            (Value::Integer(digits), DataType::Decimal { scale, .. }) => {
                Some(*digits as f64 / 10f64.powi((*scale).into()))
            }
            (Value::Integer(nanos), DataType::Timestamp) => Some(*nanos as f64 / 86_400e9),
            (Value::Integer(number), _) => Some(*number as f64),
            (Value::Float(bits), _) => Some(f64::from_bits(*bits)).filter(|x| x.is_finite()),
            (Value::Boolean(truth), _) => Some(f64::from(*truth)),
            (Value::Null | Value::Text(_), _) => None,
        }
    }

    /// A value near this [position](Self::position), if the type has one.
    pub(crate) fn at_point(point: f64, data_type: &DataType) -> Option<Self> {
        let whole = |number: f64, digits: i32| {
            let most = 10f64.powi(digits.min(f64::DIGITS as i32)) - 1.0;
            number.round().clamp(-most, most) as i128
        };
        let value = match *data_type {
            _ if !point.is_finite() => return None,
            DataType::Boolean => Value::Boolean(point >= 0.5),
            DataType::TinyInt => Value::Integer((point as i8).into()),
            DataType::SmallInt => Value::Integer((point as i16).into()),
            DataType::Int => Value::Integer((point as i32).into()),
            DataType::BigInt => Value::Integer((point as i64).into()),
            DataType::Decimal { precision, scale } => {
                Value::Integer(whole(point * 10f64.powi(scale.into()), precision.into()))
            }
            DataType::Date => Value::Integer(whole(point, 5)),
            DataType::Timestamp => {
                Value::Integer(whole(point.clamp(-1e5, 1e5) * 86_400.0, 15) * SECOND)
            }
            DataType::Real => Value::Float(f64::from(point as f32).to_bits()),
            DataType::Double => Value::Float(point.to_bits()),
            _ => return None,
        };
        Some(Self { value, data_type: data_type.clone() })
    }

    /// Like [`Self::position`], and also for an engine's own timestamps and unsigned numbers.
    pub(crate) fn point(&self) -> Option<f64> {
        match (&self.value, &self.data_type) {
            (Value::Text(text), DataType::Other(name)) if name.starts_with("Timestamp") => {
                let zoned = || DateTime::parse_from_rfc3339(text).ok().map(|it| it.naive_utc());
                let nanos =
                    parse_timestamp(text).or_else(|| parse_timestamp(&zoned()?.to_string()));
                Some(nanos? as f64 / 86_400e9)
            }
            (Value::Text(text), DataType::Other(name)) if name.starts_with("UInt") => {
                text.parse::<u64>().ok().map(|number| number as f64)
            }
            _ => self.position(),
        }
    }
}

fn parse_decimal(text: &str, scale: u8) -> Option<i128> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (fraction, scale) = (fraction.trim_end_matches('0'), usize::from(scale));
    let is_exact = fraction.len() <= scale && fraction.bytes().all(|byte| byte.is_ascii_digit());
    let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
    (is_exact && has_digit).then(|| format!("{whole}{fraction:0<scale$}").parse().ok())?
}

fn parse_timestamp(text: &str) -> Option<i128> {
    let moment: Option<NaiveDateTime> = text.replacen(' ', "T", 1).parse().ok();
    let midnight = || text.parse::<NaiveDate>().ok()?.and_hms_opt(0, 0, 0);
    let moment = moment.or_else(midnight)?.and_utc();
    Some(i128::from(moment.timestamp()) * SECOND + i128::from(moment.timestamp_subsec_nanos()))
}

impl fmt::Display for Literal {
    /// Writes the bare value, without quotes.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.value, &self.data_type) {
            (Value::Null, _) => f.write_str("NULL"),
            (Value::Boolean(truth), _) => write!(f, "{truth}"),
            (Value::Float(bits), _) => write!(f, "{:?}", f64::from_bits(*bits)),
            (Value::Text(text), _) => f.write_str(text),
            (Value::Integer(digits), DataType::Decimal { scale: scale @ 1.., .. }) => {
                let scale = usize::from(*scale);
                let padded = format!("{:0>width$}", digits.unsigned_abs(), width = scale + 1);
                let (whole, fraction) = padded.split_at(padded.len() - scale);
                write!(f, "{}{whole}.{fraction}", if *digits < 0 { "-" } else { "" })
            }
            (Value::Integer(days), DataType::Date) => {
                match i32::try_from(*days).ok().and_then(NaiveDate::from_epoch_days) {
                    Some(day) => write!(f, "{day}"),
                    None => write!(f, "day {days}"),
                }
            }
            (Value::Integer(nanos), DataType::Timestamp) => {
                let seconds = i64::try_from(nanos.div_euclid(SECOND)).ok();
                match seconds
                    .and_then(|it| DateTime::from_timestamp(it, nanos.rem_euclid(SECOND) as u32))
                {
                    Some(moment) => write!(f, "{}", moment.naive_utc()),
                    None => write!(f, "nanosecond {nanos}"),
                }
            }
            (Value::Integer(number), _) => write!(f, "{number}"),
        }
    }
}

impl From<bool> for Literal {
    fn from(truth: bool) -> Self {
        Self { value: Value::Boolean(truth), data_type: DataType::Boolean }
    }
}

impl From<i32> for Literal {
    fn from(number: i32) -> Self {
        Self { value: Value::Integer(number.into()), data_type: DataType::Int }
    }
}

impl From<i64> for Literal {
    fn from(number: i64) -> Self {
        Self { value: Value::Integer(number.into()), data_type: DataType::BigInt }
    }
}

impl From<f64> for Literal {
    fn from(number: f64) -> Self {
        Self { value: Value::Float(number.to_bits()), data_type: DataType::Double }
    }
}

impl From<&str> for Literal {
    fn from(text: &str) -> Self {
        Self { value: Value::Text(text.into()), data_type: DataType::Varchar }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_survives_a_round_trip() {
        for (text, data_type) in [
            ("-0.05", "decimal(9, 2)"),
            ("120", "DECIMAL(3)"),
            ("1995-10-07", "date"),
            ("1969-12-31 23:59:59.500", "timestamp"),
            ("9999-12-31 23:59:59.999999999", "timestamp"),
            ("0001-01-01 00:00:00", "timestamp"),
            ("-0.0", "double precision"),
            ("-128", "tinyint"),
        ] {
            assert_eq!(Literal::parse(text, data_type.parse().unwrap()).unwrap().to_string(), text);
        }
    }

    #[test]
    fn a_value_that_does_not_fit_is_refused() {
        for (text, data_type) in [
            ("128", "tinyint"),
            ("0.001", "decimal(9, 2)"),
            ("", "decimal(9, 2)"),
            ("1995-02-30", "date"),
        ] {
            assert!(Literal::parse(text, data_type.parse().unwrap()).is_err(), "{text}");
        }
    }
}
