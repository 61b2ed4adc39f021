//! Tables: their columns, keys, layouts and statistics.
//!
//! Keys, layouts, orders and `nullable` are promises that plans rely on. Statistics only steer
//! costs: wrong ones never change a result.

mod builtin;
mod check;
mod json;
mod sample;
mod table;

use std::hash::Hash;
use std::sync::Arc;

#[cfg(test)]
pub(crate) use json::CatalogFile;
#[cfg(feature = "cli")]
pub(crate) use json::SampleFile;
pub(crate) use json::{Reference, TableFile};
use rustc_hash::FxHashSet;
pub(crate) use sample::{Cells, Degrees, Link, Numbers, Sample};
pub use table::{ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn};

use crate::error::did_you_mean;
use crate::plan::Value;
use crate::{Error, ErrorKind, Result};

/// The tables that queries may read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog {
    tables: Vec<Arc<Table>>,
}

impl Catalog {
    /// Adds a table, in place of any other of its name.
    pub fn add(&mut self, table: Table) {
        self.tables.retain(|other| other.name != table.name);
        self.tables.push(Arc::new(table));
    }

    /// The table of exactly this name.
    pub fn table(&self, name: &str) -> Option<&Arc<Table>> {
        self.tables.iter().find(|table| *table.name == *name)
    }

    /// Every table, in the order added.
    pub fn tables(&self) -> &[Arc<Table>] {
        &self.tables
    }
}

impl FromIterator<Table> for Catalog {
    /// Of two tables with one name, the later stays.
    fn from_iter<I: IntoIterator<Item = Table>>(tables: I) -> Self {
        let mut catalog = Self::default();
        tables.into_iter().for_each(|table| catalog.add(table));
        catalog
    }
}

impl Table {
    /// Declares the primary key, which also makes its columns NOT NULL.
    pub(crate) fn set_primary_key(&mut self, positions: Vec<usize>) {
        for &position in &positions {
            self.columns[position].nullable = false;
        }
        self.primary_key = positions;
    }
}

impl ColumnStatistics {
    /// How many values lie from `min` to `max`, for a type whose values can be counted.
    pub(crate) fn values_in_range(&self) -> Option<f64> {
        match (&self.min.as_ref()?.value, &self.max.as_ref()?.value) {
            (Value::Integer(min), Value::Integer(max)) => {
                Some(max.checked_sub(*min)?.checked_add(1)? as f64)
            }
            _ => None,
        }
    }
}

/// The position of `name` among `names`, in any letter case if none has exactly its spelling.
pub(crate) fn find_name<'a>(
    kind: &str,
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize> {
    let exact = names.clone().position(|other| other == name);
    let loose = || names.clone().position(|other| other.to_lowercase() == name.to_lowercase());
    exact.or_else(loose).ok_or_else(|| {
        malformed(format!("there is no {kind} `{name}`{}", did_you_mean(name, names.clone())))
    })
}

/// The first item that equals an earlier one.
pub(crate) fn first_repeat<T: Copy + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = FxHashSet::default();
    items.into_iter().find(|item| !seen.insert(*item))
}

/// An error in a catalog or a schema.
pub(crate) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Catalog, message)
}
