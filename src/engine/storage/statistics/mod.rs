//! Measures a table's statistics, and checks its promises on the way.

mod frequent;
mod key;
mod sketch;
mod summary;
#[cfg(test)]
mod tests;

use std::path::Path;

use super::cache::shape;
use super::stored::Stored;
use super::{cache, parallel};
use crate::Result;
use crate::catalog::{Table, TableFile};

/// The table with the statistics of its files.
///
/// It reads every value once for each version of the files. That also finds a value of the wrong
/// type, a forbidden NULL and a repeated key.
pub(super) fn measure(table: &Table) -> Result<Table> {
    let stored = Stored::of(table)?;
    let file = |folder: &Path| folder.join("statistics.json");
    let build = |folder: &Path| {
        let statistics = parallel::map(table.columns.len(), |position| {
            summary::of_column(&stored, position, &table.columns[position].data_type)
        })?;
        key::check(&stored, table, key::HASHES_IN_MEMORY)?;
        let mut measured = Table::new(&table.name, table.columns.clone());
        measured.rows = Some(stored.rows() as f64);
        for (column, statistics) in measured.columns.iter_mut().zip(statistics) {
            column.statistics = statistics;
        }
        if let [position] = table.primary_key[..] {
            measured.columns[position].statistics.distinct = measured.rows;
        }
        cache::write_json(&file(folder), &TableFile::of(&measured))
    };
    let load = |folder: &Path| cache::read_json::<TableFile>(&file(folder))?.read();
    let recipe = (shape(table), &table.primary_key);
    let Table { rows, columns, .. } =
        cache::derived(&stored.files, "analysing", recipe, build, load)?;
    stored.mark_checked(table);
    Ok(Table { rows, columns, ..table.clone() })
}

/// Gives measured statistics to the table, and to each column that has none.
pub(super) fn fill_in(mut table: Table, measured: Table) -> Table {
    table.rows = measured.rows;
    for (column, measured) in table.columns.iter_mut().zip(measured.columns) {
        if column.statistics == Default::default() {
            *column = measured;
        }
    }
    table
}
