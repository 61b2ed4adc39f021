//! Operators that a host defines.

use std::sync::Arc;

use crate::plan::{ColumnId, SortKey};
use crate::property::Need;

/// An operator that the optimizer knows only by what it declares.
///
/// It runs once per stream of its first input, whose columns pass through. Any second input gives
/// no columns, and is on the same workers.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Extension {
    /// The name shown in plans.
    pub name: Arc<str>,
    /// Whatever else the host needs to run it. The optimizer only hands it on.
    pub details: Arc<str>,
    /// What it needs of each of its one or two inputs.
    pub needs: Vec<Need>,
    /// The input columns that it reads, beside those that `needs` names.
    pub reads: Vec<ColumnId>,
    /// The columns that it adds.
    pub adds: Vec<ColumnId>,
    /// Whether each row that it gives has the values and the stream of a row of its first input.
    pub keeps_placement: bool,
    /// Whether it also keeps their order.
    pub keeps_order: bool,
    /// The order that it gives each stream itself, if any.
    pub sorts_by: Vec<SortKey>,
    /// Rows given per row of its first input.
    pub row_factor: f64,
    /// Nanoseconds of work per input row.
    pub nanos_per_row: f64,
}

impl Extension {
    /// An operator that gives about a row per input row, and promises nothing about them.
    pub fn new(name: &str, needs: Vec<Need>) -> Self {
        Self {
            name: name.into(),
            details: "".into(),
            needs,
            reads: Vec::new(),
            adds: Vec::new(),
            keeps_placement: false,
            keeps_order: false,
            sorts_by: Vec::new(),
            row_factor: 1.0,
            nanos_per_row: 10.0,
        }
    }
}
