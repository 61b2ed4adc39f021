//! The TPC-H and TPC-DS tables at any scale factor, without data.
//!
//! `tpch.json` and `tpcds.json` are what `exchequer analyze` prints at scale factor 1, less the
//! paths. Other scales follow from them and from each table's growth.

mod growth;
mod rows;
#[cfg(test)]
mod tests;

use super::Catalog;
use crate::{Error, ErrorKind, Result};

/// Below this, TPC-H has no supplier.
const MIN_SCALE: f64 = 0.0001;
const MAX_SCALE: f64 = 1e9;

impl Catalog {
    /// The eight TPC-H tables at a scale factor, with keys and statistics but no files.
    ///
    /// # Errors
    /// If the scale factor is not from 0.0001 to 10^9.
    pub fn tpch(scale: f64) -> Result<Self> {
        let counters = ["o_orderkey", "o_clerk"];
        let mut catalog = scaled(include_str!("tpch.json"), scale, rows::tpch, &counters)?;
        if rows::repeats_a_supplier(scale) {
            for table in catalog.tables.iter_mut().map(std::sync::Arc::make_mut) {
                table.foreign_keys.retain(|key| &*key.table != "partsupp");
                if &*table.name == "partsupp" {
                    table.primary_key.clear();
                }
            }
        }
        Ok(catalog)
    }

    /// The 24 TPC-DS tables at a scale factor, with keys and statistics but no files.
    ///
    /// # Errors
    /// If the scale factor is not from 0.0001 to 10^9.
    pub fn tpcds(scale: f64) -> Result<Self> {
        let counters = ["_ticket_number", "_order_number"];
        scaled(include_str!("tpcds.json"), scale, rows::tpcds, &counters)
    }
}

/// `size` is proportional to a table's rows. `counters` are the endings of the columns, other than
/// keys, that number something which grows with their table.
fn scaled(
    measured: &str,
    scale: f64,
    size: fn(&str, f64) -> f64,
    counters: &[&str],
) -> Result<Catalog> {
    if !(MIN_SCALE..=MAX_SCALE).contains(&scale) {
        let message = format!("scale factor {scale} is not from {MIN_SCALE} to {MAX_SCALE}");
        return Err(Error::new(ErrorKind::Usage, message));
    }
    let ratio = |table: &str| size(table, scale) / size(table, 1.0);
    let measured = Catalog::from_json(measured)?;
    let tables = measured.tables.iter().map(|table| growth::grow(table, ratio, counters).into());
    Ok(Catalog { tables: tables.collect() })
}
