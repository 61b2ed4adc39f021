//! Tests that write files into a folder, open it as `--data` would, and look at the rows as text.

mod cache;
mod catalog;
mod generate;
mod limits;
mod parquet;
mod queries;
mod scan;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::file::properties::WriterProperties;
use tempfile::TempDir;

use super::stored::Stored;
use super::{Purpose, open};
use crate::Result;
use crate::catalog::Table;

pub(super) struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn with(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    /// Adds a Parquet file with row groups of 100 rows.
    pub fn with_parquet(self, name: &str, columns: &[(&str, ArrayRef)]) -> Self {
        let batch = RecordBatch::try_from_iter(columns.iter().cloned()).unwrap();
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(100));
        let mut writer =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        self.with(name, writer.into_inner().unwrap())
    }

    /// The table `t` of the folder, or of its `catalog.json`.
    pub fn open(&self) -> Result<Arc<Table>> {
        let source = Some(self.path("catalog.json")).filter(|catalog| catalog.exists());
        let catalog = open(source.unwrap_or(self.path("")).to_str().unwrap(), Purpose::Run)?;
        Ok(catalog.table("t").unwrap().clone())
    }

    #[track_caller]
    pub fn table(&self) -> Arc<Table> {
        self.open().unwrap()
    }

    #[track_caller]
    pub fn columns(&self) -> String {
        columns(&self.table())
    }

    #[track_caller]
    pub fn rows(&self) -> Vec<String> {
        let table = self.table();
        let positions: Vec<usize> = (0..table.columns.len()).collect();
        let batches = Stored::of(&table).unwrap().read(&positions).unwrap();
        lines(&batches.collect::<Result<Vec<_>>>().unwrap())
    }

    #[track_caller]
    pub fn assert_refused(&self, parts: &[&str]) {
        assert_says(self.open().and_then(|table| super::check(&table)), parts);
    }
}

#[track_caller]
pub(super) fn assert_says<T>(result: Result<T>, parts: &[&str]) {
    let Err(error) = result else { panic!("there is no error with {parts:?}") };
    let message = error.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} is not in: {message}");
}

pub(super) fn columns(table: &Table) -> String {
    let columns = table.columns.iter().map(|c| format!("{} {}", c.name, c.data_type));
    columns.collect::<Vec<_>>().join(", ")
}

/// A line for each row, with `|` between its cells and `∅` for NULL.
fn lines(batches: &[RecordBatch]) -> Vec<String> {
    let (options, mut lines) = (FormatOptions::new().with_null("∅"), Vec::new());
    for batch in batches {
        let columns = batch.columns().iter();
        let columns: Vec<_> =
            columns.map(|c| ArrayFormatter::try_new(c, &options).unwrap()).collect();
        lines.extend((0..batch.num_rows()).map(|row| {
            columns.iter().map(|column| column.value(row).to_string()).collect::<Vec<_>>().join("|")
        }));
    }
    lines
}

pub(super) fn integers(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(datafusion::arrow::array::Int64Array::from_iter_values(values))
}

pub(super) fn texts<T: AsRef<str>>(values: impl IntoIterator<Item = T>) -> ArrayRef {
    Arc::new(datafusion::arrow::array::StringArray::from_iter_values(values))
}
