//! Checks in bounded memory that no two rows share a primary key.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType as Arrow, Float64Type};
use datafusion::arrow::error::ArrowError;
use datafusion::arrow::row::{RowConverter, Rows, SortField};
use datafusion::arrow::util::display::array_value_to_string;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::catalog::Table;
use crate::engine::storage::stored::Stored;
use crate::engine::storage::{InFile, fault, files};

/// 256 MiB of hashes. A larger table that is not stored in key order takes several passes.
pub(super) const HASHES_IN_MEMORY: u64 = 32 << 20;

pub(super) fn check(stored: &Stored, table: &Table, hashes_in_memory: u64) -> Result<()> {
    if table.primary_key.is_empty() || is_ascending(stored, table)? {
        return Ok(());
    }
    let passes = stored.rows().div_ceil(hashes_in_memory);
    for pass in 0..passes {
        let mut hashes = Vec::new();
        find_key(stored, table, |key, _| {
            hashes.extend(Some(files::hash(key)).filter(|hash| hash % passes == pass));
            None::<()>
        })?;
        hashes.sort_unstable();
        // Different keys may share a hash, so compare the keys themselves.
        for equal in hashes.chunk_by(|a, b| a == b).filter(|equal| equal.len() > 1) {
            refuse_repeat(stored, table, equal[0])?;
        }
    }
    Ok(())
}

fn is_ascending(stored: &Stored, table: &Table) -> Result<bool> {
    let mut previous = Vec::new();
    let descent = find_key(stored, table, |key, _| {
        let descends = key <= previous.as_slice();
        key.clone_into(&mut previous);
        descends.then_some(())
    })?;
    Ok(descent.is_none())
}

fn refuse_repeat(stored: &Stored, table: &Table, hash: u64) -> Result<()> {
    let mut seen = FxHashMap::default();
    let repeat = find_key(stored, table, |key, number| {
        let first = (files::hash(key) == hash).then(|| seen.insert(key.to_vec(), number))??;
        Some((first, number))
    })?;
    let Some(((first, second), row)) = repeat else { return Ok(()) };
    let names: Vec<&str> = table.primary_key.iter().map(|at| &*table.columns[*at].name).collect();
    let values = row.columns().iter().map(|cell| array_value_to_string(cell, 0));
    let values: Vec<String> = values.collect::<Result<_, _>>().in_file(&stored.files.root)?;
    let cause = format!(
        "rows {first} and {second} of table `{}` both have ({}) as their primary key ({}); \
         remove the duplicate or the key",
        table.name,
        values.join(", "),
        names.join(", "),
    );
    Err(fault(&stored.files.root, cause))
}

/// Shows `visit` each row's key and number until it finds something. Returns that with the key.
fn find_key<T>(
    stored: &Stored,
    table: &Table,
    mut visit: impl FnMut(&[u8], u64) -> Option<T>,
) -> Result<Option<(T, RecordBatch)>> {
    let mut number = 0;
    for batch in stored.read(&table.primary_key)? {
        let batch = batch?;
        for (at, key) in comparable(&batch).in_file(&stored.files.root)?.iter().enumerate() {
            number += 1;
            if let Some(found) = visit(key.data(), number) {
                return Ok(Some((found, batch.slice(at, 1))));
            }
        }
    }
    Ok(None)
}

/// Each row as bytes that compare as the row does.
fn comparable(batch: &RecordBatch) -> Result<Rows, ArrowError> {
    let without_negative_zero = |column: &ArrayRef| -> Result<ArrayRef, ArrowError> {
        if !column.data_type().is_floating() {
            return Ok(column.clone());
        }
        let numbers = cast(column, &Arrow::Float64)?;
        Ok(Arc::new(numbers.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| x + 0.0)))
    };
    let columns = batch.columns().iter().map(without_negative_zero);
    let columns: Vec<ArrayRef> = columns.collect::<Result<_, _>>()?;
    let fields = columns.iter().map(|column| SortField::new(column.data_type().clone()));
    RowConverter::new(fields.collect())?.convert_columns(&columns)
}
