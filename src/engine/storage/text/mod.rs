//! Text files as people save them, turned into Parquet.
//!
//! Nothing is decided from early rows alone. A survey reads all files of a table to learn their
//! types and spellings, and only then are they converted. What the survey leaves open is an error.

mod escape;
mod evidence;
mod file;
mod layout;
mod moment;
mod nulls;
mod number;
mod records;
mod spelling;
mod survey;
#[cfg(test)]
mod tests;
mod value;

use std::path::Path;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{Field, Schema};

use self::evidence::Evidence;
use self::file::Row;
use self::records::Cell;
use self::spelling::Spelling;
use self::survey::{Survey, Surveyed};
use self::value::Values;
pub(super) use self::value::constant;
use super::cache::shape;
use super::files::Files;
use super::names::Names;
use super::parquet::{Footer, Writer, part_path};
use super::{InFile, cache, fault, parallel};
use crate::Result;
use crate::catalog::{Table, TableColumn, TableFile};
use crate::frontend::sql::bridge::types::to_arrow;
use crate::notice::warn;

/// A batch ends at this many rows, or bytes of text.
const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 16 << 20;

/// The columns that the headers name, each with the narrowest type that holds all its values.
pub(super) fn columns(files: &Files) -> Result<Vec<TableColumn>> {
    let file = |folder: &Path| folder.join("columns.json");
    let build = |folder: &Path| {
        let survey = Survey::of_undeclared(files)?;
        let mut warnings = Vec::new();
        let table = Table::new("text", survey.columns(&mut warnings)?);
        cache::write_json(&file(folder), &TableFile::of(&table))?;
        keep_warnings(folder, &warnings)
    };
    let load = |folder: &Path| {
        let table = cache::read_json::<TableFile>(&file(folder))?.read()?;
        repeat_warnings(folder).map(|()| table.columns)
    };
    cache::derived(files, "finding the types of", (), build, load)
}

/// Adds a column for each key of the `key=value` folders that is not one already.
pub(super) fn add_partition_columns(files: &Files, columns: &mut Vec<TableColumn>) -> Result<()> {
    for (key, _) in files.list.iter().flat_map(|file| &file.partition) {
        if Names::new(columns.iter().map(|column| &*column.name)).find(key).is_some() {
            continue;
        }
        let mut evidence = Evidence::default();
        for file in &files.list {
            let text = file.partition_value(key).unwrap_or_default();
            evidence.add(Cell { text, quoted: false }, None, &file.path, 1);
        }
        let data_type = evidence.folder_type();
        columns.push(TableColumn::new(key, data_type));
    }
    Ok(())
}

/// A Parquet file with the rows of each text file.
pub(super) fn as_parquet(files: &Files, table: &Table) -> Result<Vec<Footer>> {
    let build = |folder: &Path| {
        let survey = Survey::of_declared(files, table)?;
        let spellings = survey.spellings(&table.columns)?;
        parallel::map(survey.files.len(), |at| {
            let file = &survey.files[at];
            let null_rows_end = survey.null_rows_end(file, &table.columns);
            convert(file, table, &spellings, null_rows_end, &part_path(folder, at))
        })?;
        keep_warnings(folder, &survey.warnings(&table.columns))
    };
    let load = |folder: &Path| {
        let footers = parallel::map(files.list.len(), |at| Footer::read(&part_path(folder, at)))?;
        repeat_warnings(folder).map(|()| footers)
    };
    cache::derived(files, "converting", shape(table), build, load)
}

fn convert(
    file: &Surveyed,
    table: &Table,
    spellings: &[Spelling],
    null_rows_end: u64,
    target: &Path,
) -> Result<()> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for ((column, cell), spelling) in table.columns.iter().zip(&file.cells).zip(spellings) {
        if let Some(cell) = cell {
            fields.push(Field::new(&*column.name, to_arrow(&column.data_type)?, column.nullable));
            columns.push((*cell, Values::new(column, *spelling)));
        }
    }
    let (schema, source) = (Arc::new(Schema::new(fields)), &file.text.file.path);
    if columns.is_empty() {
        return Err(fault(source, "none of the table's columns is in this file"));
    }
    let mut writer = Writer::create(target, schema.clone())?;
    let mut flush = |columns: &mut [(usize, Values)]| {
        let arrays =
            columns.iter_mut().map(|(_, values)| values.take()).collect::<Result<_, _>>()?;
        let batch = RecordBatch::try_new(schema.clone(), arrays).map_err(|e| e.to_string())?;
        writer.write(&batch).map_err(|error| error.to_string())
    };

    let (mut rows, mut bytes) = (0, 0);
    let mut may_be_header = file.text.layout.names.is_none();
    file.text.rows(|row| {
        let record = match row {
            Row::Filled(record) => Some(record),
            Row::Empty { line } if line < null_rows_end => None,
            Row::Empty { .. } => return Ok(()),
        };
        for (at, values) in &mut columns {
            let cell = record.map(|record| record.cell(*at)).unwrap_or_default();
            bytes += cell.text.len();
            values.push(cell).map_err(|cause| match may_be_header {
                true => {
                    format!("{cause}; if this line is a header, it must have the declared names")
                }
                false => cause,
            })?;
        }
        may_be_header = false;
        rows += 1;
        if rows == BATCH_ROWS || bytes >= BATCH_BYTES {
            (rows, bytes) = (0, 0);
            flush(&mut columns)?;
        }
        Ok(())
    })?;
    flush(&mut columns).in_file(source)?;
    writer.finish()
}

/// Warnings stay with their entry, since they hold for every run that uses it.
fn keep_warnings(folder: &Path, warnings: &[String]) -> Result<()> {
    cache::write_json(&folder.join("warnings.json"), &warnings)
}

fn repeat_warnings(folder: &Path) -> Result<()> {
    let warnings: Vec<String> = cache::read_json(&folder.join("warnings.json"))?;
    warnings.into_iter().for_each(warn);
    Ok(())
}
