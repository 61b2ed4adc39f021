//! Estimates of rows and of the values in them.

use crate::plan::{ColumnId, ColumnSet, Columns, Literal, Operator};

/// What is expected of the rows of one logical subplan, counted once over the whole cluster.
#[derive(Clone, Debug)]
pub(crate) struct Estimate {
    /// Always finite, and never negative.
    pub rows: f64,
}

impl Estimate {
    /// The estimate for `operator` over `inputs`. It need only know about the `wanted` columns.
    pub fn derive(
        _operator: &Operator,
        inputs: &[&Estimate],
        _wanted: &ColumnSet,
        _columns: &Columns,
    ) -> Self {
        Self { rows: inputs.iter().map(|input| input.rows).reduce(f64::max).unwrap_or(1000.0) }
    }

    /// The same values in another number of rows, as when the true count is known.
    pub fn with_rows(self, rows: f64) -> Self {
        Self { rows }
    }

    /// The same rows under other ids, given as pairs of a new and an old one.
    pub fn renamed(&self, _columns: &[(ColumnId, ColumnId)]) -> Self {
        self.clone()
    }

    /// How many different combinations `keys` have, with NULL as a value. At least 1.
    pub fn distinct(&self, _keys: &[ColumnId]) -> f64 {
        self.rows.max(1.0)
    }

    /// The share of rows that have the most frequent combination of `keys`, with NULL as a value.
    pub fn top_share(&self, keys: &[ColumnId]) -> f64 {
        1.0 / self.distinct(keys)
    }

    /// The most frequent values of a column, NULL included, each with its share of the rows.
    pub fn frequent(&self, _column: ColumnId) -> Vec<(Literal, f64)> {
        Vec::new()
    }

    /// The rows left if the rows lie in `parts` shares, placed without regard to `keys`, and each
    /// share is grouped on `keys` alone.
    pub fn groups_in_parts(&self, keys: &[ColumnId], parts: f64) -> f64 {
        (self.distinct(keys) * parts).min(self.rows)
    }

    /// The mean size of a column's values in bytes.
    pub fn width(&self, column: ColumnId, columns: &Columns) -> f64 {
        columns[column].data_type.default_width()
    }
}
