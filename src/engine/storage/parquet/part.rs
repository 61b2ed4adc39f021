//! One Parquet file, read as rows of a table.

use std::fs::File;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::{CastOptions, can_cast_types, cast_with_options};
use datafusion::arrow::datatypes::{DataType as Arrow, Field, Schema, SchemaRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::ScalarValue;
use datafusion::parquet::arrow::ProjectionMask;
use datafusion::parquet::arrow::arrow_reader::{
    ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};

use super::Footer;
use crate::Result;
use crate::catalog::{Table, TableColumn};
use crate::engine::storage::files::DataFile;
use crate::engine::storage::names::Names;
use crate::engine::storage::{InFile, fault};
use crate::error::did_you_mean;
use crate::frontend::sql::bridge::types::to_arrow;
use crate::plan::DataType;

/// A file, and where it has each column of a table.
pub(in crate::engine::storage) struct Part {
    pub(super) footer: Footer,
    /// The user's file, for messages. It is another file if that one is text.
    origin: PathBuf,
    pub(super) sources: Vec<Source>,
    /// The rows of each row group.
    pub groups: Vec<Range<u64>>,
}

pub(super) enum Source {
    Field(usize),
    /// The value of a `key=value` folder.
    Constant(ScalarValue),
    /// The file was written before the column was added.
    Absent,
}

impl Part {
    /// `parse` reads the value of a `key=value` folder.
    pub fn new(
        mut footer: Footer,
        origin: &DataFile,
        table: &Table,
        parse: fn(&str, &TableColumn) -> Result<ScalarValue, String>,
    ) -> Result<Self> {
        let names = Names::new(footer.fields().iter().map(|field| field.name().as_str()));
        let mut sources = Vec::new();
        for column in &table.columns {
            let Some(at) = names.find(&column.name) else {
                sources.push(match origin.partition_value(&column.name) {
                    Some(value) => Source::Constant(parse(value, column).in_file(&origin.path)?),
                    None => Source::Absent,
                });
                continue;
            };
            let (stored, declared) =
                (footer.fields()[at].data_type(), to_arrow(&column.data_type)?);
            // A number does not say whether it counts days, seconds or something else.
            if !can_cast_types(stored, &declared) || stored.is_numeric() && declared.is_temporal() {
                let (name, data_type) = (&column.name, &column.data_type);
                let cause = format!("column `{name}` holds {stored}, not {data_type} as declared");
                return Err(fault(&origin.path, cause));
            }
            sources.push(Source::Field(at));
        }
        // A TIMESTAMP has been found to hold no far year.
        let is_wide = |at: usize| {
            let mut readers = sources.iter().zip(&table.columns);
            readers.any(|(source, column)| {
                matches!(source, Source::Field(it) if *it == at)
                    && column.data_type != DataType::Timestamp
            })
        };
        footer.widen_int96(|at, _| is_wide(at))?;
        let mut end = 0u64;
        let groups = footer.metadata.metadata().row_groups().iter().map(|group| {
            let start = end;
            end = end.saturating_add(group.num_rows().try_into().unwrap_or(0));
            start..end
        });
        let groups = groups.collect();
        Ok(Self { footer, origin: origin.path.clone(), sources, groups })
    }

    /// Refuses a column that no file has.
    pub fn check_columns(parts: &[Arc<Self>], table: &Table) -> Result<()> {
        let Some(first) = parts.first() else { return Ok(()) };
        for (at, column) in table.columns.iter().enumerate() {
            if parts.iter().all(|part| matches!(part.sources[at], Source::Absent)) {
                let names = first.footer.fields().iter().map(|field| field.name().as_str());
                let hint = did_you_mean(&column.name, names);
                let cause = format!("there is no column `{}`{hint}", column.name);
                return Err(fault(&first.origin, cause));
            }
        }
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.footer.path
    }

    pub fn rows(&self) -> u64 {
        self.groups.last().map_or(0, |group| group.end)
    }

    /// Whether the file has every column under the name and type that `schema` gives it.
    pub fn holds_exactly(&self, schema: &Schema) -> bool {
        !self.footer.is_mended
            && self.sources.iter().zip(schema.fields()).all(|(source, wanted)| {
                let Source::Field(at) = source else { return false };
                let stored = &self.footer.fields()[*at];
                stored.name() == wanted.name() && stored.data_type() == wanted.data_type()
            })
    }

    /// Reads the table's columns at `positions`, whose fields `schema` has.
    pub fn read(
        self: Arc<Self>,
        rows: Range<u64>,
        positions: Arc<[usize]>,
        schema: SchemaRef,
        batch_size: usize,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send> {
        let stored = positions.iter().filter_map(|position| match self.sources[*position] {
            Source::Field(at) => Some(at),
            _ => None,
        });
        let mut fields: Vec<usize> = stored.collect();
        fields.sort_unstable();
        fields.dedup();
        let count = rows.end - rows.start;
        let reader = self.reader(rows, &fields, batch_size)?;
        Ok(checked(reader, count).map(move |stored| {
            let stored = stored.in_file(self.path())?;
            let count = stored.num_rows();
            let column = |(position, field): (&usize, &Arc<Field>)| {
                let array = match &self.sources[*position] {
                    Source::Field(at) => {
                        let array = stored.column(fields.partition_point(|other| other < at));
                        convert(array, field.data_type()).map_err(|error| error.to_string())
                    }
                    Source::Constant(value) => {
                        value.to_array_of_size(count).map_err(|error| error.to_string())
                    }
                    Source::Absent => {
                        Ok(datafusion::arrow::array::new_null_array(field.data_type(), count))
                    }
                };
                array.and_then(|array| check_nulls(array, field)).map_err(|cause| {
                    fault(&self.origin, format!("column `{}`: {cause}", field.name()))
                })
            };
            let columns =
                positions.iter().zip(schema.fields()).map(column).collect::<Result<_>>()?;
            let options = RecordBatchOptions::new().with_row_count(Some(count));
            RecordBatch::try_new_with_options(schema.clone(), columns, &options)
                .in_file(self.path())
        }))
    }

    fn reader(
        &self,
        rows: Range<u64>,
        fields: &[usize],
        batch_size: usize,
    ) -> Result<ParquetRecordBatchReader> {
        let first = self.groups.partition_point(|group| group.end <= rows.start);
        let end = self.groups.partition_point(|group| group.start < rows.end);
        let skipped = self.groups.get(first).map_or(0, |group| rows.start - group.start);
        let metadata = &self.footer.metadata;
        let file = File::open(self.path()).in_file(self.path())?;
        ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_projection(ProjectionMask::roots(metadata.parquet_schema(), fields.to_vec()))
            .with_row_groups((first..end).collect())
            .with_offset(skipped as usize)
            .with_limit((rows.end - rows.start) as usize)
            .with_batch_size(batch_size)
            .build()
            .in_file(self.path())
    }
}

/// The decoder panics on some damaged pages, and ends early on others. It is not used again then.
fn checked(
    reader: ParquetRecordBatchReader,
    mut missing: u64,
) -> impl Iterator<Item = Result<RecordBatch, String>> {
    let mut reader = Some(reader);
    std::iter::from_fn(move || {
        let mut batches = reader.take()?;
        Some(match catch_unwind(AssertUnwindSafe(|| batches.next())) {
            Ok(Some(Ok(batch))) => {
                missing = missing.saturating_sub(batch.num_rows() as u64);
                reader = Some(batches);
                Ok(batch)
            }
            Ok(None) if missing == 0 => return None,
            Ok(None) => Err("its pages hold fewer rows than its footer says".to_owned()),
            Ok(Some(Err(error))) => Err(error.to_string()),
            Err(_) => Err("a page is damaged".to_owned()),
        })
    })
}

/// Casts, but does not let an integer lose a fraction, or a date a time of day.
fn convert(array: &ArrayRef, to: &Arrow) -> Result<ArrayRef, ArrowError> {
    let from = array.data_type();
    if from == to {
        return Ok(array.clone());
    }
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let converted = cast_with_options(array, to, &strict)?;
    let may_lose = (from.is_numeric() && !from.is_integer() && to.is_integer())
        || (matches!(from, Arrow::Timestamp(..)) && *to == Arrow::Date32);
    if may_lose {
        let restored = cast_with_options(&converted, from, &strict)?;
        let is_zero = |value: &ScalarValue| value.to_string() == "-0";
        for row in distinct(array, &restored)?.values().set_indices() {
            let value = ScalarValue::try_from_array(array, row)?;
            if !is_zero(&value) {
                return Err(ArrowError::CastError(format!("{value} does not fit in {to}")));
            }
        }
    }
    Ok(converted)
}

fn check_nulls(array: ArrayRef, field: &Field) -> Result<ArrayRef, String> {
    if !field.is_nullable() && array.null_count() > 0 {
        return Err("it holds NULL, but is declared NOT NULL or in the primary key".to_owned());
    }
    Ok(array)
}
