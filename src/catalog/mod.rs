//! Tables: their columns, keys, layouts and statistics.
//!
//! Keys, layouts, orders and `nullable` are promises that plans rely on. Statistics only steer
//! costs: wrong ones never change a result.

mod table;

use std::sync::Arc;

pub use table::{ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn};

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
