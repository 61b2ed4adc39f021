//! What is known about one table.

use std::path::PathBuf;
use std::sync::Arc;

use super::Sample;
use crate::plan::{DataType, Literal};
use crate::property::{Bounds, HashFunction};

/// A table. Its columns are referred to by position.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// Its name.
    pub name: Arc<str>,
    /// Its columns.
    pub columns: Vec<TableColumn>,
    /// How many rows it has, if known.
    pub rows: Option<f64>,
    /// Columns that are never NULL and together differ in every row. Empty if there are none.
    pub primary_key: Vec<usize>,
    /// Columns that refer to other tables. They only steer estimates.
    pub foreign_keys: Vec<ForeignKey>,
    /// How its rows lie across workers.
    pub layout: Layout,
    /// The order within each stream.
    pub sorted_by: Vec<StoredOrder>,
    /// The file or folder that holds its rows.
    pub path: Option<PathBuf>,
    /// Whether its text files give its columns in order, whatever their headers call them.
    pub(crate) by_position: bool,
    pub(crate) sample: Option<Arc<Sample>>,
}

impl Table {
    /// A table without statistics, keys or layout.
    pub fn new(name: &str, columns: Vec<TableColumn>) -> Self {
        Self {
            name: name.into(),
            columns,
            rows: None,
            primary_key: Vec::new(),
            foreign_keys: Vec::new(),
            layout: Layout::Spread,
            sorted_by: Vec::new(),
            path: None,
            by_position: false,
            sample: None,
        }
    }
}

/// A column of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TableColumn {
    /// Its name.
    pub name: Arc<str>,
    /// Its type.
    pub data_type: DataType,
    /// Whether it may hold NULL.
    pub nullable: bool,
    /// What is known about its values.
    pub statistics: ColumnStatistics,
}

impl TableColumn {
    /// A nullable column without statistics.
    pub fn new(name: &str, data_type: DataType) -> Self {
        Self {
            name: name.into(),
            data_type,
            nullable: true,
            statistics: ColumnStatistics::default(),
        }
    }
}

/// What is known about a column's values.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ColumnStatistics {
    /// How many different values it has, NULL aside.
    pub distinct: Option<f64>,
    /// The share of rows in which it is NULL.
    pub null_fraction: Option<f64>,
    /// Its smallest value.
    pub min: Option<Literal>,
    /// Its largest value.
    pub max: Option<Literal>,
    /// The mean size of a value in bytes.
    pub width: Option<f64>,
    /// How many rows in a row have the same value, on average, in the order stored.
    pub run_length: Option<f64>,
    /// Its most frequent values, each with its share of all rows.
    pub frequent: Vec<(Literal, f64)>,
    /// An equi-depth histogram of the values that are not listed as frequent: bounds in rising
    /// order, with as many rows between any two neighbours. Empty if the values lie evenly.
    pub histogram: Vec<Literal>,
}

/// A reference to the primary key of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ForeignKey {
    /// The referring columns, in the order of that key.
    pub columns: Vec<usize>,
    /// The table referred to.
    pub table: Arc<str>,
}

impl ForeignKey {
    /// A reference from the columns at these positions to the table of this name.
    pub fn new(columns: Vec<usize>, table: &str) -> Self {
        Self { columns, table: table.into() }
    }
}

/// How a table's rows lie across workers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Layout {
    /// In even shares, by no known key.
    Spread,
    /// By a function of these columns.
    Hash(Vec<usize>, HashFunction),
    /// Every worker holds every row.
    Replicated,
    /// The first worker holds them all.
    Single,
    /// By [ranges](crate::property::Ranges) of these columns, which rise with NULL last.
    Range(Vec<usize>, Bounds),
}

impl Layout {
    /// The columns that give a row's worker, if any do.
    pub(crate) fn keys(&self) -> &[usize] {
        match self {
            Self::Hash(keys, _) | Self::Range(keys, _) => keys,
            Self::Spread | Self::Replicated | Self::Single => &[],
        }
    }
}

/// One column of a table's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StoredOrder {
    /// The column's position.
    pub column: usize,
    /// Whether larger values come first.
    pub descending: bool,
    /// Whether NULL comes before every value.
    pub nulls_first: bool,
}
