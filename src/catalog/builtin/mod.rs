//! The TPC-H and TPC-DS tables at any scale factor, without data.
//!
//! `tpch.json` and `tpcds.json` hold the statistics of the generated data at scale factor 1, and
//! `tpcds-1000.json` those of the smallest TPC-DS tables at 1000. Other scales follow from them.

mod growth;
mod rows;
#[cfg(test)]
mod tests;

use self::growth::Growth;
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
        // There are never fewer clerks than at scale factor 1.
        let counters: &[&str] = if scale > 1.0 { &["o_clerk"] } else { &[] };
        let mut catalog = scaled(include_str!("tpch.json"), None, scale, rows::tpch, counters)?;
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
        let larger = Some(include_str!("tpcds-1000.json"));
        scaled(include_str!("tpcds.json"), larger, scale, rows::tpcds, &counters)
    }
}

/// `size` is proportional to a table's rows.
fn scaled(
    measured: &str,
    larger: Option<&str>,
    scale: f64,
    size: fn(&str, f64) -> f64,
    counters: &[&str],
) -> Result<Catalog> {
    if !(MIN_SCALE..=MAX_SCALE).contains(&scale) {
        let message = format!("scale factor {scale} is not from {MIN_SCALE} to {MAX_SCALE}");
        return Err(Error::new(ErrorKind::Usage, message));
    }
    let ratio = &|table: &str| size(table, scale) / size(table, 1.0);
    let measured = Catalog::from_json(measured)?;
    let larger = larger.map(Catalog::from_json).transpose()?.unwrap_or_default();
    Ok(Growth { measured, larger, ratio, counters }.catalog())
}
