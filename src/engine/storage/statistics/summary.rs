//! The statistics of one column, from one pass over its values.

use std::borrow::Borrow;
use std::hash::Hash;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType as Arrow, Decimal128Type, Float64Type, Int64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::row::{RowConverter, SortField};
use datafusion::common::ScalarValue;

use super::draw::{Cursor, Picker, spread};
use super::frequent::{Counts, LISTED};
use super::histogram;
use super::sketch::Sketch;
use crate::Result;
use crate::catalog::{Cells, ColumnStatistics};
use crate::engine::storage::stored::Stored;
use crate::engine::storage::{InFile, files};
use crate::frontend::sql::bridge::types::{from_scalar, to_arrow};
use crate::plan::{DataType, Literal, Value};

/// An estimate this near to the most there can be is taken to be that.
const SKETCH_ERROR: f64 = 0.012;

/// Longer text counts as equal if this much of it is, and is never listed.
const KEPT_BYTES: usize = 1024;
const LISTED_BYTES: usize = 64;

/// Also gives its values at the `sampled` positions.
pub(super) fn of_column(
    stored: &Stored,
    position: usize,
    data_type: &DataType,
    sampled: &[u64],
) -> Result<(ColumnStatistics, Option<Cells>)> {
    let column = Column { stored, position, data_type, sampled };
    match data_type {
        DataType::Varchar => column.summarize(add_text, |bytes| {
            let text = std::str::from_utf8(bytes).ok().filter(|text| text.len() <= LISTED_BYTES);
            text.map(|text| Value::Text(text.into()))
        }),
        DataType::Other(_) if let Ok(arrow @ Arrow::Timestamp(..)) = to_arrow(data_type) => column
            .summarize(add_integers, |ticks| {
                let moment = ScalarValue::from(*ticks as i64).cast_to(&arrow).ok()?;
                let value = from_scalar(&moment).ok()?.value;
                matches!(&value, Value::Text(text) if text.len() <= LISTED_BYTES).then_some(value)
            }),
        DataType::Other(_) | DataType::State => column.summarize(add_opaque, |_| None),
        DataType::Real | DataType::Double => column.summarize(add_floats, |key| {
            let number = f64::from_bits(flip_negative(*key as i64) as u64);
            number.is_finite().then_some(Value::Float(number.to_bits()))
        }),
        DataType::Boolean => column.summarize(add_integers, |key| Some(Value::Boolean(*key != 0))),
        // A date beyond the calendar could not be read back.
        DataType::Date => column.summarize(add_integers, |days| {
            chrono::NaiveDate::from_epoch_days(*days as i32).map(|_| Value::Integer(*days))
        }),
        _ => column.summarize(add_integers, |key| Some(Value::Integer(*key))),
    }
}

struct Column<'a> {
    stored: &'a Stored,
    position: usize,
    data_type: &'a DataType,
    sampled: &'a [u64],
}

/// What is kept of the values so far, each in a form `Q` that sorts and compares as it does.
struct Summary<Q: Hash + ToOwned + ?Sized> {
    sketch: Sketch,
    counts: Counts<Q::Owned>,
    range: Option<(Q::Owned, Q::Owned)>,
    last: Option<Q::Owned>,
    /// How many stretches of equal values there are. NULL does not end one.
    runs: u64,
    /// The size of all values, if their type has no fixed one.
    bytes: Option<usize>,
    /// Numbers for a histogram, and the rows of the present batch that are drawn for it.
    drawn: Vec<Q::Owned>,
    to_draw: Vec<usize>,
}

impl<Q: Hash + Ord + ToOwned<Owned: Hash + Ord> + ?Sized> Summary<Q> {
    fn add(&mut self, value: &Q) {
        match &mut self.last {
            Some(last) if value == (*last).borrow() => {}
            Some(last) => {
                value.clone_into(last);
                self.runs += 1;
            }
            None => (self.last, self.runs) = (Some(value.to_owned()), 1),
        }
        if self.counts.add(value) {
            return;
        }
        self.sketch.insert(files::hash(value));
        match &mut self.range {
            Some((min, _)) if value < (*min).borrow() => value.clone_into(min),
            Some((_, max)) if value > (*max).borrow() => value.clone_into(max),
            Some(_) => {}
            None => self.range = Some((value.to_owned(), value.to_owned())),
        }
    }
}

impl Summary<i128> {
    fn add_all(&mut self, numbers: impl Iterator<Item = Option<i128>>) {
        let mut to_draw = std::mem::take(&mut self.to_draw).into_iter().peekable();
        for (row, number) in numbers.enumerate() {
            self.drawn.extend(to_draw.next_if_eq(&row).and(number));
            number.iter().for_each(|number| self.add(number));
        }
    }
}

impl Summary<[u8]> {
    fn add_bytes(&mut self, bytes: &[u8]) {
        *self.bytes.get_or_insert(0) += bytes.len();
        self.add(&bytes[..bytes.len().min(KEPT_BYTES)]);
    }
}

impl Column<'_> {
    fn summarize<Q: Hash + Ord + ToOwned<Owned: Hash + Ord> + ?Sized>(
        &self,
        add: fn(&mut Summary<Q>, &ArrayRef) -> Result<(), ArrowError>,
        value: impl Fn(&Q) -> Option<Value>,
    ) -> Result<(ColumnStatistics, Option<Cells>)> {
        let mut summary = Summary {
            sketch: Sketch::new(),
            counts: Counts::new(),
            range: None,
            last: None,
            runs: 0,
            bytes: None,
            drawn: Vec::new(),
            to_draw: Vec::new(),
        };
        let (mut nulls, mut picker) = (0, Picker::new(self.sampled, self.data_type));
        let mut cursor = Cursor::new(spread(self.stored.rows(), histogram::DRAWN_VALUES));
        for batch in self.stored.read(&[self.position])? {
            let array = batch?.column(0).clone();
            nulls += array.logical_null_count();
            picker.add(&array);
            summary.to_draw = cursor.advance(array.len());
            add(&mut summary, &array).in_file(&self.stored.files.root)?;
        }

        let rows = self.stored.rows() as f64;
        let (nulls, values) = (nulls as f64, rows - nulls as f64);
        let literal = |key: &Q::Owned| {
            value(key.borrow()).map(|value| Literal { value, data_type: self.data_type.clone() })
        };
        let width = match self.stored.schema.field(self.position).data_type().primitive_width() {
            None => summary.bytes.map(|bytes| (bytes as f64 / values * 10.0).round() / 10.0),
            Some(width) => matches!(self.data_type, DataType::Other(_)).then_some(width as f64),
        };
        let mut statistics = ColumnStatistics {
            null_fraction: Some(if nulls > 0.0 { rounded(nulls / rows) } else { 0.0 }),
            min: summary.range.as_ref().and_then(|(min, _)| literal(min)),
            max: summary.range.as_ref().and_then(|(_, max)| literal(max)),
            width,
            run_length: (summary.runs > 0)
                .then(|| (values / summary.runs as f64 * 100.0).round() / 100.0),
            ..ColumnStatistics::default()
        };

        let most = statistics.values_in_range().unwrap_or(values).min(summary.runs as f64);
        let distinct = match (summary.counts.exact_distinct(), summary.sketch.estimate()) {
            (Some(exact), _) => exact as f64,
            (None, estimate) if estimate > most * (1.0 - SKETCH_ERROR) => most,
            (None, estimate) => estimate,
        };
        statistics.distinct = Some(distinct);
        let fills_range = statistics.values_in_range() == Some(distinct);
        let frequent = summary.counts.into_frequent(values, distinct, fills_range);
        statistics.frequent = (frequent.iter())
            .filter_map(|(key, count)| Some((literal(key)?, rounded(*count as f64 / rows))))
            .collect();
        if distinct > LISTED as f64 {
            summary.drawn.retain(|key| frequent.iter().all(|(listed, _)| listed != key));
            summary.drawn.sort_unstable();
            let ends = [&statistics.min, &statistics.max];
            statistics.histogram =
                histogram::bounds(&summary.drawn, distinct, literal, ends).unwrap_or_default();
        }
        Ok((statistics, picker.finish()))
    }
}

/// A share to four significant digits, unless that would make it 1.
pub(super) fn rounded(share: f64) -> f64 {
    let short = format!("{share:.3e}").parse().unwrap_or(share);
    if short == 1.0 { share } else { short }
}

fn add_integers(summary: &mut Summary<i128>, array: &ArrayRef) -> Result<(), ArrowError> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        summary.add_all(decimals.iter());
    } else {
        let integers = cast(array, &Arrow::Int64)?;
        summary.add_all(integers.as_primitive::<Int64Type>().iter().map(|it| it.map(i128::from)));
    }
    Ok(())
}

fn add_floats(summary: &mut Summary<i128>, array: &ArrayRef) -> Result<(), ArrowError> {
    // Adding zero turns -0.0 into 0.0.
    let key = |number: f64| flip_negative((number + 0.0).to_bits() as i64).into();
    let numbers = cast(array, &Arrow::Float64)?;
    summary.add_all(numbers.as_primitive::<Float64Type>().iter().map(|it| it.map(key)));
    Ok(())
}

/// Maps a float's bits to an integer that sorts as the float does, and back.
fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

fn add_text(summary: &mut Summary<[u8]>, array: &ArrayRef) -> Result<(), ArrowError> {
    array.as_string_view().iter().flatten().for_each(|text| summary.add_bytes(text.as_bytes()));
    Ok(())
}

fn add_opaque(summary: &mut Summary<[u8]>, array: &ArrayRef) -> Result<(), ArrowError> {
    let converter = RowConverter::new(vec![SortField::new(array.data_type().clone())])?;
    let rows = converter.convert_columns(std::slice::from_ref(array))?;
    let nulls = array.logical_nulls();
    for (at, row) in rows.iter().enumerate() {
        if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(at)) {
            summary.add_bytes(row.data());
        }
    }
    Ok(())
}
