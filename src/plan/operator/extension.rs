//! Operators that a host defines.

use std::sync::Arc;

use crate::plan::{ColumnId, SortKey};
use crate::property::{Need, WorkerHave};

/// An operator that the optimizer knows only by what it declares.
///
/// It runs once per stream of its first input, whose columns pass through. Any further input gives
/// no columns, and is on the same workers. If that is one stream, all runs share it. If both are
/// [co-partitioned](Need::co_partitioned), each run reads the stream with its own number.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Extension {
    /// The name shown in plans.
    pub name: Arc<str>,
    /// Whatever else the host needs to run it. The optimizer only hands it on.
    pub details: Arc<str>,
    /// What it needs of each of its inputs.
    ///
    /// Each need is met by itself. So [`Need::clustered`] on two inputs does **not** bring their
    /// equal keys together: that takes [`Need::co_partitioned`].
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
    /// Rows given per row of its first input. For a leaf, its rows.
    pub row_factor: f64,
    /// Nanoseconds of work per input row. For a leaf, per row that it gives.
    pub nanos_per_row: f64,
    /// Whether the same input rows always give the same rows, so that a plan may run it twice.
    pub is_deterministic: bool,
    /// Columns of its first input such that a filter on just these gives the same rows below it as
    /// above it. [`crate::plan::LogicalPlan::normalize`] moves such filters down.
    pub passes_filters_on: Vec<ColumnId>,
    /// For a leaf, where its rows come out: in one stream of one worker (`Single`), or in the
    /// configured streams of all workers (`Unknown` or `Hashed`).
    pub origin: Option<WorkerHave>,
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
            is_deterministic: false,
            passes_filters_on: Vec::new(),
            origin: None,
        }
    }

    /// An operator without inputs, such as a table function, that gives about so many rows.
    pub fn leaf(name: &str, columns: Vec<ColumnId>, rows: f64, origin: WorkerHave) -> Self {
        Self {
            adds: columns,
            row_factor: rows,
            origin: Some(origin),
            ..Self::new(name, Vec::new())
        }
    }

    /// Whether several inputs ask to be clustered, as if that brought them together.
    pub(crate) fn clusters_apart(&self) -> bool {
        let is_clustered = |need: &&Need| matches!(&need.workers, crate::property::WorkerNeed::Clustered(keys) if !keys.is_empty());
        self.needs.iter().filter(is_clustered).count() > 1
    }

    /// Whether it uses nothing that the first version of plans lacks.
    pub(super) fn is_of_version_1(&self) -> bool {
        matches!(self.needs.len(), 1 | 2)
            && !self.is_deterministic
            && self.passes_filters_on.is_empty()
    }
}
