//! Our types and literals as Arrow's, and back.
//!
//! Each of our types has one Arrow type, so equal values hash alike. Arrow types that differ only
//! in their encoding, such as the three kinds of string, share one of ours. Whoever produces
//! another encoding must cast it to the one that [`to_arrow`] names.

use std::fmt::Write;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use datafusion::arrow::compute::kernels::cast_utils::string_to_datetime;
use datafusion::arrow::datatypes::{DataType as Arrow, Field, FieldRef, TimeUnit};
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::common::{DataFusionError, ScalarValue};

use crate::plan::{DataType, Literal, Value};
use crate::{Error, ErrorKind, Result};

/// Starts a literal that has no exact text form. Its Arrow IPC bytes follow, in hexadecimal.
const ENCODED: &str = "ipc:";

/// Holds the years that [`DataType::Timestamp`] does not reach.
#[cfg(feature = "cli")]
pub(crate) const FAR_TIMESTAMP: Arrow = Arrow::Timestamp(TimeUnit::Microsecond, None);

/// The moment that a cast reads in this text.
pub(crate) fn moment(text: &str) -> Option<DateTime<Utc>> {
    let with_seconds = || string_to_datetime(&Utc, &format!("{text}:00")).ok();
    text.starts_with(|it: char| it.is_ascii_digit())
        .then(|| string_to_datetime(&Utc, text).ok().or_else(with_seconds))?
}

/// The Arrow type that holds the values of a type.
pub(crate) fn to_arrow(data_type: &DataType) -> Result<Arrow> {
    Ok(match data_type {
        DataType::Boolean => Arrow::Boolean,
        DataType::TinyInt => Arrow::Int8,
        DataType::SmallInt => Arrow::Int16,
        DataType::Int => Arrow::Int32,
        DataType::BigInt => Arrow::Int64,
        DataType::Real => Arrow::Float32,
        DataType::Double => Arrow::Float64,
        DataType::Decimal { precision: precision @ 1..=38, scale } if scale <= precision => {
            Arrow::Decimal128(*precision, *scale as i8)
        }
        DataType::Decimal { .. } => {
            return Err(malformed(format!("the engine has no type {data_type}")));
        }
        DataType::Varchar => Arrow::Utf8View,
        DataType::Date => Arrow::Date32,
        DataType::Timestamp => Arrow::Timestamp(TimeUnit::Nanosecond, None),
        DataType::Filter => Arrow::Binary,
        DataType::State => return Err(malformed("an aggregate's state has no single type")),
        DataType::Other(name) => {
            name.parse().map_err(|_| malformed(format!("`{name}` is not an Arrow type")))?
        }
    })
}

/// The type whose values an Arrow type holds.
pub(crate) fn from_arrow(arrow: &Arrow) -> Result<DataType> {
    Ok(match canonical(arrow) {
        Arrow::Boolean => DataType::Boolean,
        Arrow::Int8 => DataType::TinyInt,
        Arrow::Int16 => DataType::SmallInt,
        Arrow::Int32 => DataType::Int,
        Arrow::Int64 => DataType::BigInt,
        Arrow::Float32 => DataType::Real,
        Arrow::Float64 => DataType::Double,
        Arrow::Decimal128(precision, scale @ 0..) if scale as u8 <= precision => {
            DataType::Decimal { precision, scale: scale as u8 }
        }
        Arrow::Utf8View => DataType::Varchar,
        Arrow::Date32 => DataType::Date,
        Arrow::Timestamp(TimeUnit::Nanosecond, None) => DataType::Timestamp,
        other => {
            let name = other.to_string();
            if name.parse::<Arrow>().ok() != Some(other) {
                return Err(Error::new(ErrorKind::Sql, format!("type {name} is not supported")));
            }
            DataType::Other(name.into())
        }
    })
}

/// The one encoding that we use for the values of an Arrow type.
fn canonical(arrow: &Arrow) -> Arrow {
    let named = |name: &str, field: &FieldRef| Field::new(name, canonical(field.data_type()), true);
    let item = |field: &FieldRef| Arc::new(named(Field::LIST_FIELD_DEFAULT_NAME, field));
    match arrow {
        Arrow::Utf8 | Arrow::LargeUtf8 => Arrow::Utf8View,
        Arrow::LargeBinary | Arrow::BinaryView => Arrow::Binary,
        Arrow::Decimal32(precision, scale) | Arrow::Decimal64(precision, scale) => {
            Arrow::Decimal128(*precision, *scale)
        }
        Arrow::Dictionary(_, values) => canonical(values),
        Arrow::List(field) | Arrow::LargeList(field) => Arrow::List(item(field)),
        Arrow::FixedSizeList(field, length) => Arrow::FixedSizeList(item(field), *length),
        Arrow::Struct(fields) => {
            Arrow::Struct(fields.iter().map(|field| named(field.name(), field)).collect())
        }
        Arrow::Map(entries, sorted) => match entries.data_type() {
            Arrow::Struct(pair) if pair.len() == 2 => {
                let pair =
                    vec![named("key", &pair[0]).with_nullable(false), named("value", &pair[1])];
                Arrow::Map(Arc::new(Field::new_struct("entries", pair, false)), *sorted)
            }
            _ => arrow.clone(),
        },
        other => other.clone(),
    }
}

/// The literal as a value of the Arrow type that [`to_arrow`] gives.
pub(crate) fn to_scalar(literal: &Literal) -> Result<ScalarValue> {
    let arrow = to_arrow(&literal.data_type)?;
    let scalar = match (&literal.value, &arrow) {
        (Value::Null, _) => ScalarValue::try_new_null(&arrow).ok(),
        (Value::Boolean(truth), Arrow::Boolean) => Some((*truth).into()),
        (&Value::Integer(number), _) => integer_scalar(number, &arrow),
        (Value::Float(bits), Arrow::Float32) => Some((f64::from_bits(*bits) as f32).into()),
        (Value::Float(bits), Arrow::Float64) => Some(f64::from_bits(*bits).into()),
        (Value::Text(text), Arrow::Utf8View) => Some(ScalarValue::new_utf8view(&**text)),
        (Value::Text(text), _) => parse(text, &arrow),
        _ => None,
    };
    scalar.ok_or_else(|| malformed(format!("`{literal}` is not a {}", literal.data_type)))
}

fn integer_scalar(number: i128, arrow: &Arrow) -> Option<ScalarValue> {
    Some(match arrow {
        Arrow::Int8 => i8::try_from(number).ok()?.into(),
        Arrow::Int16 => i16::try_from(number).ok()?.into(),
        Arrow::Int32 => i32::try_from(number).ok()?.into(),
        Arrow::Int64 => i64::try_from(number).ok()?.into(),
        Arrow::Decimal128(precision, scale) => {
            ScalarValue::Decimal128(Some(number), *precision, *scale)
        }
        Arrow::Date32 => ScalarValue::Date32(Some(number.try_into().ok()?)),
        Arrow::Timestamp(TimeUnit::Nanosecond, None) => {
            ScalarValue::TimestampNanosecond(Some(number.try_into().ok()?), None)
        }
        _ => return None,
    })
}

/// The literal that holds a value.
pub(crate) fn from_scalar(scalar: &ScalarValue) -> Result<Literal> {
    let data_type = from_arrow(&scalar.data_type())?;
    let refuse = |cause: DataFusionError| {
        Error::new(ErrorKind::Sql, format!("the constant {scalar} is not supported: {cause}"))
    };
    let value = match scalar {
        _ if scalar.is_null() => Value::Null,
        ScalarValue::Dictionary(_, value) => return from_scalar(value),
        _ if matches!(data_type, DataType::Other(_)) => {
            let exact = scalar.cast_to(&to_arrow(&data_type)?).map_err(refuse)?;
            Value::Text(spell(&exact).map_err(refuse)?.into())
        }
        ScalarValue::Boolean(Some(truth)) => Value::Boolean(*truth),
        &ScalarValue::Int8(Some(number)) => Value::Integer(number.into()),
        &ScalarValue::Int16(Some(number)) => Value::Integer(number.into()),
        &(ScalarValue::Int32(Some(number))
        | ScalarValue::Date32(Some(number))
        | ScalarValue::Decimal32(Some(number), ..)) => Value::Integer(number.into()),
        &(ScalarValue::Int64(Some(number))
        | ScalarValue::TimestampNanosecond(Some(number), _)
        | ScalarValue::Decimal64(Some(number), ..)) => Value::Integer(number.into()),
        ScalarValue::Decimal128(Some(digits), ..) => Value::Integer(*digits),
        ScalarValue::Float32(Some(number)) => Value::Float(f64::from(*number).to_bits()),
        ScalarValue::Float64(Some(number)) => Value::Float(number.to_bits()),
        _ => match scalar.try_as_str().flatten() {
            Some(text) => Value::Text(text.into()),
            None => return Err(malformed(format!("`{scalar}` is not a {data_type}"))),
        },
    };
    Ok(Literal { value, data_type })
}

/// Text that [`parse`] reads back as exactly this value, readable where Arrow has such a form.
fn spell(scalar: &ScalarValue) -> Result<String, DataFusionError> {
    if let Ok(ScalarValue::Utf8(Some(text))) = scalar.cast_to(&Arrow::Utf8)
        && parse(&text, &scalar.data_type()).as_ref() == Some(scalar)
    {
        return Ok(text);
    }
    let batch = RecordBatch::try_from_iter([("", scalar.to_array()?)])?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema())?;
    writer.write(&batch)?;
    let mut text = ENCODED.to_owned();
    writer.into_inner()?.iter().try_for_each(|byte| write!(text, "{byte:02x}"))?;
    Ok(text)
}

fn parse(text: &str, arrow: &Arrow) -> Option<ScalarValue> {
    let Some(digits) = text.strip_prefix(ENCODED) else {
        return ScalarValue::try_from_string(text.to_owned(), arrow).ok();
    };
    let byte = |start| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..digits.len()).step_by(2).map(byte).collect::<Option<_>>()?;
    let batch = StreamReader::try_new(bytes.as_slice(), None).ok()?.next()?.ok()?;
    let cell =
        batch.columns().first().filter(|cell| cell.len() == 1 && cell.data_type() == arrow)?;
    ScalarValue::try_from_array(cell, 0).ok()
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Plan, message)
}

/// The type in which an aggregate function adds up integers, if it does.
pub(crate) fn widened(function: &str) -> Option<Arrow> {
    match function {
        "sum" => Some(Arrow::Int64),
        "avg" => Some(Arrow::Float64),
        _ => None,
    }
}
