//! The keys of batches, as a set holds them.

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use datafusion::arrow::compute::{cast, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Date32Type, Int32Type, Int64Type};
use datafusion::common::Result;

use super::key_set::KeySet;
use crate::engine::lower::placement::hashes;
use crate::plan::FilterKind;

/// How many rows tell whether a batch is worth testing.
const SAMPLE_ROWS: usize = 64;

/// Where a batch holds the keys of a filter.
#[derive(Clone)]
pub(super) struct KeyColumns {
    pub kind: FilterKind,
    pub positions: Vec<usize>,
}

/// The keys that a stream has given so far.
#[derive(Default)]
pub(super) struct Seen {
    keys: Vec<i64>,
    has_null: bool,
}

pub(super) struct Keys {
    values: Values,
    nulls: Option<NullBuffer>,
}

enum Values {
    Narrow(ScalarBuffer<i32>),
    Wide(ScalarBuffer<i64>),
}

impl KeyColumns {
    pub fn read(&self, batch: &RecordBatch) -> Result<Keys> {
        let columns: Vec<ArrayRef> =
            self.positions.iter().map(|at| batch.column(*at).clone()).collect();
        if self.kind == FilterKind::Bloom {
            let hashes = hashes(&columns)?.into_iter().map(|hash| hash as i64).collect();
            return Ok(Keys { values: Values::Wide(hashes), nulls: None });
        }
        let column = &columns[0];
        let values = match column.data_type() {
            DataType::Int32 => Values::Narrow(column.as_primitive::<Int32Type>().values().clone()),
            DataType::Date32 => {
                Values::Narrow(column.as_primitive::<Date32Type>().values().clone())
            }
            _ => {
                let wide = cast(column, &DataType::Int64)?;
                Values::Wide(wide.as_primitive::<Int64Type>().values().clone())
            }
        };
        Ok(Keys { values, nulls: column.nulls().filter(|it| it.null_count() > 0).cloned() })
    }
}

impl Seen {
    pub fn add(&mut self, Keys { values, nulls }: &Keys) {
        match (values, nulls) {
            (Values::Narrow(keys), None) => self.keys.extend(keys.iter().map(|it| i64::from(*it))),
            (Values::Wide(keys), None) => self.keys.extend_from_slice(keys),
            (_, Some(nulls)) => self.keys.extend(nulls.valid_indices().map(|row| values.at(row))),
        }
        self.has_null |= nulls.is_some();
    }

    /// The set of one of so many parts.
    pub fn into_set(self, kind: FilterKind, parts: usize) -> KeySet {
        KeySet::of(&self.keys, self.has_null, kind, parts)
    }
}

impl Keys {
    /// The rows whose keys the set may hold.
    pub fn test(&self, set: &KeySet) -> BooleanBuffer {
        let passed = match &self.values {
            Values::Narrow(keys) => set.test(keys),
            Values::Wide(keys) => set.test(keys),
        };
        match &self.nulls {
            None => passed,
            Some(valid) if set.has_null => &passed | &!valid.inner(),
            Some(valid) => &passed & valid.inner(),
        }
    }

    /// The share that passes of a few of its `rows`.
    pub fn sample(&self, rows: usize, set: &KeySet) -> f64 {
        let sample = (0..rows).step_by(rows / SAMPLE_ROWS + 1);
        let passed = sample.clone().filter(|row| set.may_hold(self.values.at(*row))).count();
        passed as f64 / sample.len().max(1) as f64
    }
}

impl Values {
    fn at(&self, row: usize) -> i64 {
        match self {
            Self::Narrow(keys) => keys[row].into(),
            Self::Wide(keys) => keys[row],
        }
    }
}

pub(super) fn kept(batch: &RecordBatch, passed: BooleanBuffer) -> Result<RecordBatch> {
    Ok(filter_record_batch(batch, &BooleanArray::new(passed, None))?)
}
