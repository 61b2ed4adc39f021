//! Cells to values of a known type.

use std::sync::Arc;

use chrono::{NaiveDate, NaiveTime};
use datafusion::arrow::array::{
    ArrayRef, BooleanBuilder, Decimal128Builder, Float64Builder, Int64Builder, StringViewBuilder,
};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::DataType as Arrow;
use datafusion::common::ScalarValue;

use super::evidence::Kind;
use super::moment::Moment;
use super::nulls::is_missing;
use super::number::{Number, parse_special};
use super::records::Cell;
use super::spelling::Spelling;
use crate::catalog::TableColumn;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::plan::DataType;

/// Collects the values of one column.
pub(super) struct Values<'a> {
    column: &'a TableColumn,
    spelling: Spelling,
    builder: Builder,
}

enum Builder {
    Boolean(BooleanBuilder),
    /// Also dates and timestamps.
    Integer(Int64Builder),
    Decimal(Decimal128Builder, u8, u8),
    Float(Float64Builder),
    /// Also the types that only Arrow can read.
    Text(StringViewBuilder),
}

impl<'a> Values<'a> {
    pub fn new(column: &'a TableColumn, spelling: Spelling) -> Self {
        let builder = match column.data_type {
            DataType::Boolean => Builder::Boolean(BooleanBuilder::new()),
            DataType::Real | DataType::Double => Builder::Float(Float64Builder::new()),
            DataType::Decimal { precision, scale } => {
                let arrow = Arrow::Decimal128(precision, scale as i8);
                Builder::Decimal(Decimal128Builder::new().with_data_type(arrow), precision, scale)
            }
            _ if Kind::of(&column.data_type) == Kind::Text => {
                Builder::Text(StringViewBuilder::new())
            }
            _ => Builder::Integer(Int64Builder::new()),
        };
        Self { column, spelling, builder }
    }

    pub fn push(&mut self, cell: Cell) -> Result<(), String> {
        let TableColumn { name, data_type, nullable, .. } = self.column;
        let text = if *data_type == DataType::Varchar { cell.text } else { cell.text.trim() };
        let is_null = match data_type {
            DataType::Varchar => self.spelling.nulls.contain(cell),
            _ => is_missing(text),
        };
        if is_null && !nullable {
            let promise = "but is declared NOT NULL or in the primary key";
            return Err(format!("column `{name}` has no value, {promise}"));
        }
        self.append((!is_null).then_some(text)).ok_or_else(|| {
            let shown: String = text.chars().take(60).collect();
            let fix = match data_type {
                DataType::Date => "write it as YYYY-MM-DD",
                _ if Kind::of(data_type) == Kind::Moment => "write it as YYYY-MM-DD HH:MM:SS",
                _ => "correct it",
            };
            let data_type = if fix.ends_with("SS") { &DataType::Timestamp } else { data_type };
format!("`{shown}` in column `{name}` does not fit {data_type}; {fix}, or declare another type")
        })
    }

    /// Nothing if the text is not a value of the column's type.
    fn append(&mut self, text: Option<&str>) -> Option<()> {
        fn read<T>(text: Option<&str>, parse: impl Fn(&str) -> Option<T>) -> Option<Option<T>> {
            text.map_or(Some(None), |text| parse(text).map(Some))
        }
        let (spelling, data_type) = (self.spelling, &self.column.data_type);
        match &mut self.builder {
            Builder::Boolean(values) => values.append_option(read(text, boolean)?),
            Builder::Integer(values) => {
                values.append_option(read(text, |text| integer(text, data_type, spelling))?);
            }
            Builder::Decimal(values, precision, scale) => {
                values.append_option(read(text, |text| {
                    let (digits, _) = Number::parse(text, spelling.mark)?.scaled(*scale)?;
                    (digits.unsigned_abs() < 10u128.pow((*precision).into())).then_some(digits)
                })?)
            }
            Builder::Float(values) => values.append_option(read(text, |text| {
                let largest = if *data_type == DataType::Real { f32::MAX.into() } else { f64::MAX };
                match Number::parse(text, spelling.mark) {
                    Some(number) => {
                        number.as_str().parse().ok().filter(|x: &f64| x.abs() <= largest)
                    }
                    None => parse_special(text),
                }
            })?),
            Builder::Text(values) => values.append_option(text),
        }
        Some(())
    }

    /// The values pushed since the last call.
    pub fn take(&mut self) -> Result<ArrayRef, String> {
        let array: ArrayRef = match &mut self.builder {
            Builder::Boolean(values) => Arc::new(values.finish()),
            Builder::Integer(values) => Arc::new(values.finish()),
            Builder::Decimal(values, ..) => Arc::new(values.finish()),
            Builder::Float(values) => Arc::new(values.finish()),
            Builder::Text(values) => Arc::new(values.finish()),
        };
        let arrow = to_arrow(&self.column.data_type).map_err(|error| error.to_string())?;
        cast_with_options(&array, &arrow, &CastOptions { safe: false, ..CastOptions::default() })
            .map_err(|error| format!("column `{}`: {error}", self.column.name))
    }
}

/// The value of a `key=value` folder.
pub(in crate::engine::storage) fn constant(
    text: &str,
    column: &TableColumn,
) -> Result<ScalarValue, String> {
    let mut values = Values::new(column, Spelling::default());
    values.push(Cell { text, quoted: false })?;
    ScalarValue::try_from_array(&values.take()?, 0).map_err(|error| error.to_string())
}

fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "1" => Some(true),
        "false" | "f" | "no" | "n" | "0" => Some(false),
        _ => None,
    }
}

fn integer(text: &str, data_type: &DataType, spelling: Spelling) -> Option<i64> {
    let moment = || {
        let compact = || NaiveDate::parse_from_str(text, "%Y%m%d").ok().filter(|_| text.len() == 8);
        Moment::parse(text, spelling.order)
            .map(|moment| moment.at)
            .or_else(|| compact().map(Into::into))
    };
    let number = || {
        text.parse().ok().or_else(|| {
            let (value, is_exact) = Number::parse(text, spelling.mark)?.scaled(0)?;
            i64::try_from(value).ok().filter(|_| is_exact)
        })
    };
    match data_type {
        DataType::Date => {
            let midnight = moment().filter(|moment| moment.time() == NaiveTime::MIN)?;
            Some(midnight.date().to_epoch_days().into())
        }
        DataType::Timestamp => moment()?.and_utc().timestamp_nanos_opt(),
        DataType::Other(_) => Some(moment()?.and_utc().timestamp_micros()),
        DataType::TinyInt => number().filter(|value| i8::try_from(*value).is_ok()),
        DataType::SmallInt => number().filter(|value| i16::try_from(*value).is_ok()),
        DataType::Int => number().filter(|value| i32::try_from(*value).is_ok()),
        _ => number(),
    }
}
