//! Draws rows from a table. Footers tell how many it has, so the positions are known before it is read.

use std::iter::Peekable;
use std::sync::Arc;

use datafusion::arrow::array::Array;
use datafusion::common::ScalarValue;
use rustc_hash::FxHashMap;

use crate::catalog::{Cells, Numbers, Table};
use crate::engine::storage::files;
use crate::frontend::sql::bridge::types::from_scalar;
use crate::plan::{DataType, Value};

/// The rows of a sample. A wide table gets fewer, to stay within so many values.
const SAMPLE_ROWS: usize = 1024;
const SAMPLE_VALUES: usize = 1 << 17;

/// Text is cut to this many characters, and a column is left out if the mean is longer than half.
const LONGEST_TEXT: usize = 200;

/// The positions of the rows in a table's own sample.
pub(super) fn sampled(table: &Table, rows: u64) -> Vec<u64> {
    spread(rows, (SAMPLE_VALUES / table.columns.len().max(1)).clamp(64, SAMPLE_ROWS)).collect()
}

/// A position at random from each of `count` even stretches of the rows, or else all.
pub(super) fn spread(rows: u64, count: usize) -> impl Iterator<Item = u64> {
    let count = rows.min(count as u64);
    let start =
        move |stretch: u64| (u128::from(rows) * u128::from(stretch) / u128::from(count)) as u64;
    (0..count).map(move |at| start(at) + files::hash((rows, at)) % (start(at + 1) - start(at)))
}

/// Finds rising positions in the batches of a table, as they come.
pub(super) struct Cursor<I: Iterator> {
    positions: Peekable<I>,
    start: u64,
}

impl<I: Iterator<Item = u64>> Cursor<I> {
    pub fn new(positions: I) -> Self {
        Self { positions: positions.peekable(), start: 0 }
    }

    /// Those in the next batch, counted from its start.
    pub fn advance(&mut self, rows: usize) -> Vec<usize> {
        let (start, end) = (self.start, self.start + rows as u64);
        self.start = end;
        std::iter::from_fn(|| Some((self.positions.next_if(|at| *at < end)? - start) as usize))
            .collect()
    }
}

/// Collects the values of one column at some positions.
pub(super) struct Picker<'a> {
    cursor: Cursor<std::iter::Copied<std::slice::Iter<'a, u64>>>,
    /// `None` once a value has turned up that a sample cannot hold.
    values: Option<Vec<f64>>,
    /// For a column of text, the position of each.
    codes: Option<FxHashMap<Arc<str>, usize>>,
}

impl<'a> Picker<'a> {
    pub fn new(positions: &'a [u64], data_type: &DataType) -> Self {
        let codes = (*data_type == DataType::Varchar).then(FxHashMap::default);
        Self { cursor: Cursor::new(positions.iter().copied()), values: Some(Vec::new()), codes }
    }

    pub fn add(&mut self, array: &dyn Array) {
        for row in self.cursor.advance(array.len()) {
            let Some(mut values) = self.values.take() else { return };
            if let Some(value) = self.value(array, row) {
                values.push(value);
                self.values = Some(values);
            }
        }
    }

    fn value(&mut self, array: &dyn Array, row: usize) -> Option<f64> {
        let literal = from_scalar(&ScalarValue::try_from_array(array, row).ok()?).ok()?;
        match (&literal.value, &mut self.codes) {
            (Value::Text(text), Some(codes)) => {
                let (text, next) =
                    (String::from_iter(text.chars().take(LONGEST_TEXT)), codes.len());
                Some(*codes.entry(text.into()).or_insert(next) as f64)
            }
            (Value::Null | Value::Float(_), _) => Some(literal.point().unwrap_or(f64::NAN)),
            _ => literal.point(),
        }
    }

    pub fn finish(self) -> Option<Cells> {
        let texts = self.codes.map(|codes| {
            let mut texts = Vec::from_iter(codes);
            texts.sort_unstable_by_key(|(_, code)| *code);
            Vec::from_iter(texts.into_iter().map(|(text, _)| text))
        });
        let values = Numbers(self.values?);
        let bytes: usize = texts.iter().flatten().map(|text| text.len()).sum();
        (bytes <= values.len().max(64) * LONGEST_TEXT / 2).then_some(Cells { values, texts })
    }
}
