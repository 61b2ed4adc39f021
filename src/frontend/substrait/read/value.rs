//! Types and literals.

use ::substrait::proto::Type;
use ::substrait::proto::expression::Literal as Written;
use ::substrait::proto::expression::literal::user_defined::{TypeAnchorType, Val};
use ::substrait::proto::expression::literal::{
    IntervalDayToSecond, IntervalYearToMonth, LiteralType, UserDefined,
};
use ::substrait::proto::r#type::Kind;
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};

use super::coerce::UNTYPED;
use super::constant::fitting;
use super::{Reader, malformed, required, unsupported};
use crate::Result;
use crate::frontend::substrait::interval::{self, Interval, NANOS_PER_SECOND};
use crate::frontend::substrait::names::FAR_TIMESTAMP as FAR;
use crate::plan::{DataType, Literal, Value};

const ZONED: &str = "Timestamp(ns, \"+00:00\")";
const FAR_ZONED: &str = "Timestamp(µs, \"+00:00\")";
const TIME: &str = "Time64(ns)";

/// DataFusion's variation of an integer. We read it as the next wider signed one.
const UNSIGNED: u32 = 1;

impl Reader<'_> {
    pub(super) fn data_type(&self, written: &Type) -> Result<DataType> {
        let other = |name: &str| DataType::Other(name.into());
        Ok(match required(written.kind.as_ref(), "a type")? {
            Kind::Bool(_) => DataType::Boolean,
            Kind::I8(it) if it.type_variation_reference != UNSIGNED => DataType::TinyInt,
            Kind::I8(_) => DataType::SmallInt,
            Kind::I16(it) if it.type_variation_reference != UNSIGNED => DataType::SmallInt,
            Kind::I16(_) => DataType::Int,
            Kind::I32(it) if it.type_variation_reference != UNSIGNED => DataType::Int,
            Kind::I32(_) | Kind::I64(_) => DataType::BigInt,
            Kind::Fp32(_) => DataType::Real,
            Kind::Fp64(_) => DataType::Double,
            Kind::Decimal(it) => decimal(it.precision, it.scale)?,
            Kind::String(_) | Kind::Varchar(_) | Kind::FixedChar(_) => DataType::Varchar,
            Kind::Date(_) => DataType::Date,
            Kind::PrecisionTimestamp(it) if it.precision == 6 && self.is_from_us => other(FAR),
            Kind::PrecisionTimestamp(_) => DataType::Timestamp,
            Kind::PrecisionTimestampTz(_) => other(ZONED),
            Kind::PrecisionTime(_) => other(TIME),
            Kind::IntervalYear(_) | Kind::IntervalDay(_) | Kind::IntervalCompound(_) => {
                other(interval::TYPE_NAME)
            }
            Kind::Binary(_) => other("Binary"),
            Kind::UserDefined(it) => self.named_type(it.type_reference)?,
            Kind::FixedBinary(_) | Kind::Uuid(_) => {
                return Err(unsupported("a fixed binary or UUID type"));
            }
            Kind::Struct(_) | Kind::List(_) | Kind::Map(_) => {
                return Err(unsupported("a nested type"));
            }
            Kind::Func(_) | Kind::Unbound(_) => {
                return Err(unsupported("a function or unbound type"));
            }
            Kind::Alias(_) => return Err(unsupported("a type alias")),
        })
    }

    /// As [`Self::data_type`], for a cell that may be the empty state of an aggregate.
    pub(super) fn cell_type(&self, written: &Type) -> Result<DataType> {
        match written.kind {
            Some(Kind::Struct(_)) => Ok(DataType::Other(UNTYPED.into())),
            _ => self.data_type(written),
        }
    }

    fn named_type(&self, anchor: u32) -> Result<DataType> {
        match self.type_names.get(&anchor) {
            Some(&"null") => Ok(DataType::Other(UNTYPED.into())),
            Some(name) => Ok(DataType::Other((*name).into())),
            None => Err(malformed(format!("type {anchor} is not declared"))),
        }
    }

    pub(super) fn literal(&self, written: &Written) -> Result<Literal> {
        let is_unsigned = written.type_variation_reference == UNSIGNED;
        let other = |name: &str, text: String| Literal {
            value: Value::Text(text.into()),
            data_type: DataType::Other(name.into()),
        };
        Ok(match required(written.literal_type.as_ref(), "the value of a literal")? {
            LiteralType::Null(data_type) => Literal::null(self.cell_type(data_type)?),
            LiteralType::Boolean(truth) => (*truth).into(),
            &LiteralType::I8(it) if is_unsigned => exact(it.into(), DataType::SmallInt)?,
            &LiteralType::I8(it) => exact(it.into(), DataType::TinyInt)?,
            &LiteralType::I16(it) if !is_unsigned => exact(it.into(), DataType::SmallInt)?,
            &LiteralType::I32(it) if is_unsigned => i64::from(it as u32).into(),
            &(LiteralType::I16(it) | LiteralType::I32(it)) => it.into(),
            &LiteralType::I64(it) if is_unsigned => exact((it as u64).into(), DataType::BigInt)?,
            &LiteralType::I64(it) => it.into(),
            &LiteralType::Fp32(it) => Literal { data_type: DataType::Real, ..f64::from(it).into() },
            &LiteralType::Fp64(it) => it.into(),
            LiteralType::Decimal(it) => {
                let bytes = it.value[..]
                    .try_into()
                    .map_err(|_| malformed("a decimal must have 16 bytes"))?;
                exact(i128::from_le_bytes(bytes), decimal(it.precision, it.scale)?)?
            }
            LiteralType::String(text) | LiteralType::FixedChar(text) => text.as_str().into(),
            LiteralType::VarChar(it) => it.value.as_str().into(),
            &LiteralType::Date(days) => {
                NaiveDate::from_epoch_days(days)
                    .ok_or_else(|| malformed("a date is out of range"))?;
                Literal { value: Value::Integer(days.into()), data_type: DataType::Date }
            }
            LiteralType::PrecisionTimestamp(it) if let Some(far) = far(it.value, it.precision) => {
                other(FAR, far.naive_utc().to_string())
            }
            LiteralType::PrecisionTimestampTz(it)
                if let Some(far) = far(it.value, it.precision) =>
            {
                other(FAR_ZONED, far.to_rfc3339())
            }
            LiteralType::PrecisionTimestamp(it) => Literal {
                value: Value::Integer(nanos(it.value, it.precision)?.into()),
                data_type: DataType::Timestamp,
            },
            LiteralType::PrecisionTimestampTz(it) => other(
                ZONED,
                DateTime::from_timestamp_nanos(nanos(it.value, it.precision)?).to_rfc3339(),
            ),
            LiteralType::PrecisionTime(it) => other(
                TIME,
                (NaiveTime::MIN + TimeDelta::nanoseconds(nanos(it.value, it.precision)?))
                    .to_string(),
            ),
            LiteralType::IntervalYearToMonth(months) => interval(Some(months), None)?,
            LiteralType::IntervalDayToSecond(days) => interval(None, Some(days))?,
            LiteralType::IntervalCompound(it) => {
                interval(it.interval_year_to_month.as_ref(), it.interval_day_to_second.as_ref())?
            }
            LiteralType::UserDefined(it) => self.spelled(it)?,
            LiteralType::Binary(_) | LiteralType::FixedBinary(_) | LiteralType::Uuid(_) => {
                return Err(unsupported("a binary or UUID literal"));
            }
            _ => return Err(unsupported("a struct, list or map literal")),
        })
    }

    /// A value of the engine's own type, as it spells it.
    fn spelled(&self, written: &UserDefined) -> Result<Literal> {
        if let (Some(TypeAnchorType::TypeReference(anchor)), Some(Val::Struct(value))) =
            (written.type_anchor_type, &written.val)
            && let [Written { literal_type: Some(LiteralType::String(text)), .. }] =
                &value.fields[..]
        {
            return Ok(Literal {
                value: Value::Text(text.as_str().into()),
                data_type: self.named_type(anchor)?,
            });
        }
        Err(unsupported("a literal of a user-defined type"))
    }
}

fn decimal(precision: i32, scale: i32) -> Result<DataType> {
    match (1..=38).contains(&precision) && (0..=precision).contains(&scale) {
        true => Ok(DataType::Decimal { precision: precision as u8, scale: scale as u8 }),
        false => Err(unsupported(format_args!("the type DECIMAL({precision}, {scale})"))),
    }
}

fn exact(digits: i128, data_type: DataType) -> Result<Literal> {
    match fitting(digits, &data_type) {
        Some(value) => Ok(Literal { value, data_type }),
        None => Err(malformed(format!("the literal {digits} does not fit a {data_type}"))),
    }
}

/// The moment, if it is too far from 1970 to count in nanoseconds.
fn far(count: i64, precision: i32) -> Option<DateTime<Utc>> {
    let micros = count.checked_mul(10i64.pow(6u32.checked_sub(precision.try_into().ok()?)?))?;
    DateTime::from_timestamp_micros(micros).filter(|it| it.timestamp_nanos_opt().is_none())
}

/// A timestamp that is computed from `sources` keeps their unit, if that reaches more years than ours.
pub(super) fn retained(declared: DataType, sources: &[DataType]) -> DataType {
    let has_zone = match &declared {
        DataType::Timestamp => false,
        DataType::Other(name) if **name == *ZONED => true,
        _ => return declared,
    };
    let is_coarser = |source: &&DataType| {
        matches!(source, DataType::Other(name) if name.starts_with("Timestamp(")
            && !name.starts_with("Timestamp(ns") && name.contains(',') == has_zone)
    };
    match sources.iter().find(is_coarser) {
        Some(_) => DataType::Other(if has_zone { FAR_ZONED } else { FAR }.into()),
        None => declared,
    }
}

/// A count of seconds with `precision` digits after the point, in nanoseconds.
fn nanos(count: i64, precision: i32) -> Result<i64> {
    let nanos = match precision {
        0..=9 => count.checked_mul(10i64.pow(9 - precision as u32)),
        10..=12 => {
            Some(10i64.pow(precision as u32 - 9)).filter(|it| count % it == 0).map(|it| count / it)
        }
        _ => None,
    };
    nanos.ok_or_else(|| unsupported(format_args!("the time {count} of precision {precision}")))
}

fn interval(
    months: Option<&IntervalYearToMonth>,
    days: Option<&IntervalDayToSecond>,
) -> Result<Literal> {
    let (months, days) = (months.copied().unwrap_or_default(), days.copied().unwrap_or_default());
    let nanos = nanos(days.subseconds, days.precision)?
        .checked_add(i64::from(days.seconds) * NANOS_PER_SECOND);
    let months = months.years.checked_mul(12).and_then(|years| years.checked_add(months.months));
    let (months, nanos) = months.zip(nanos).ok_or_else(|| malformed("an interval is too long"))?;
    Ok(Interval { months: months.into(), days: days.days.into(), nanos }.literal())
}
