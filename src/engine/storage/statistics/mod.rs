//! Measures a table's statistics, and checks its promises on the way.

mod draw;
mod frequent;
mod histogram;
mod key;
mod link;
mod references;
mod sketch;
mod summary;
#[cfg(test)]
mod tests;

use std::path::Path;

pub(super) use self::link::link;
use super::cache::shape;
use super::stored::Stored;
use super::{cache, parallel};
use crate::Result;
use crate::catalog::{Numbers, Sample, Table, TableFile};

/// The table with the statistics of its files.
///
/// It reads every value once for each version of the files. That also finds a value of the wrong
/// type, a forbidden NULL and a repeated key.
pub(super) fn measure(table: &Table) -> Result<Table> {
    let stored = Stored::of(table)?;
    let file = |folder: &Path| folder.join("statistics.json");
    let build = |folder: &Path| {
        let (rows, sampled) = (stored.rows(), draw::sampled(table, stored.rows()));
        let statistics = parallel::map(table.columns.len(), |position| {
            summary::of_column(&stored, position, &table.columns[position].data_type, &sampled)
        })?;
        key::check(&stored, table, key::HASHES_IN_MEMORY)?;
        let mut measured = Table::new(&table.name, table.columns.clone());
        measured.rows = Some(rows as f64);
        let mut columns = Vec::new();
        for (column, (statistics, cells)) in measured.columns.iter_mut().zip(statistics) {
            column.statistics = statistics;
            columns.extend(cells.map(|cells| (column.name.clone(), cells)));
        }
        let weights =
            Numbers(vec![summary::rounded(rows as f64 / sampled.len() as f64); sampled.len()]);
        measured.sample =
            (rows > 0).then(|| Sample { rows, weights, columns, links: Vec::new() }.into());
        if let [position] = table.primary_key[..] {
            measured.columns[position].statistics.distinct = measured.rows;
        }
        cache::write_json(&file(folder), &TableFile::with_sample(&measured))
    };
    let load = |folder: &Path| cache::read_json::<TableFile>(&file(folder))?.read();
    let recipe = (shape(table), &table.primary_key);
    let Table { rows, columns, sample, .. } =
        cache::derived(&stored.files, "analysing", recipe, build, load)?;
    stored.mark_checked(table);
    Ok(Table { rows, columns, sample, ..table.clone() })
}

/// Gives measured statistics to the table, and to each column that has none.
pub(super) fn fill_in(mut table: Table, measured: Table) -> Table {
    // A sample would overrule the statistics that were given.
    let is_given = table.columns.iter().any(|column| column.statistics != Default::default());
    (table.rows, table.sample) = (measured.rows, measured.sample.filter(|_| !is_given));
    for (column, measured) in table.columns.iter_mut().zip(measured.columns) {
        if column.statistics == Default::default() {
            *column = measured;
        }
    }
    table
}
