//! Finds the `TIMESTAMP` columns that hold a year outside 1678 to 2261, such as the 9999 that stands
//! for "still valid". Nanoseconds in 64 bits do not reach it, so those count in microseconds.

use std::path::Path;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::TimestampMicrosecondType;

use super::cache::shape;
use super::files::Files;
use super::stored::Stored;
use super::{cache, parallel};
use crate::Result;
use crate::catalog::{ColumnStatistics, Table};
use crate::frontend::sql::bridge::types::{FAR_TIMESTAMP, from_arrow};
use crate::plan::DataType;

/// The table with a type for each timestamp that holds its values.
pub(super) fn fitted(table: Table) -> Result<Table> {
    let is_timestamp = |at: &usize| table.columns[*at].data_type == DataType::Timestamp;
    let timestamps: Vec<_> = (0..table.columns.len()).filter(is_timestamp).collect();
    if timestamps.is_empty() {
        return Ok(table);
    }
    let (files, file) = (Files::of(&table)?, |folder: &Path| folder.join("far.json"));
    let build = |folder: &Path| {
        // Text with a far year does not convert, and any other need not be converted twice.
        let mut far = Vec::new();
        if !files.are_text() || Stored::of(&table).is_err() {
            let stored = Stored::of(&widened(&table, &timestamps)?)?;
            let found = parallel::map(timestamps.len(), |at| is_far(&stored, timestamps[at]))?;
            far.extend(timestamps.iter().zip(found).filter(|it| it.1).map(|it| *it.0));
        }
        cache::write_json(&file(folder), &far)
    };
    let load = |folder: &Path| cache::read_json::<Vec<usize>>(&file(folder));
    widened(&table, &cache::derived(&files, "checking the years of", shape(&table), build, load)?)
}

fn widened(table: &Table, positions: &[usize]) -> Result<Table> {
    let mut table = table.clone();
    for (_, column) in table.columns.iter_mut().enumerate().filter(|it| positions.contains(&it.0)) {
        column.data_type = from_arrow(&FAR_TIMESTAMP)?;
        column.statistics = ColumnStatistics::default();
    }
    Ok(table)
}

fn is_far(stored: &Stored, position: usize) -> Result<bool> {
    for batch in stored.read(&[position])? {
        let batch = batch?;
        let mut moments = batch.column(0).as_primitive::<TimestampMicrosecondType>().iter();
        if moments.any(|it| it.is_some_and(|micros| micros.checked_mul(1000).is_none())) {
            return Ok(true);
        }
    }
    Ok(false)
}
