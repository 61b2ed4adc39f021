//! Row counts that the user gives for the joins of named tables.

use super::{GroupId, Space};
use crate::error::did_you_mean;
use crate::{Error, ErrorKind, Result};

/// What to do with the estimate for the join of exactly these tables.
#[derive(Clone, Debug)]
pub(crate) struct RowCount {
    /// Their aliases.
    pub tables: Vec<String>,
    pub value: f64,
    /// Whether `value` multiplies the estimate, and does not replace it.
    pub is_factor: bool,
}

#[derive(Default)]
pub(crate) struct RowCounts<'a> {
    entries: &'a [RowCount],
    is_used: Vec<bool>,
    /// Rules make other groups over the same tables, which the counts do not mean.
    is_closed: bool,
}

impl<'a> RowCounts<'a> {
    pub fn new(entries: &'a [RowCount]) -> Self {
        Self { entries, is_used: vec![false; entries.len()], is_closed: false }
    }
}

impl Space<'_> {
    pub(super) fn apply_row_counts(&mut self, group: GroupId) {
        if self.row_counts.entries.is_empty() || self.row_counts.is_closed {
            return;
        }
        let Some(tables) = self.joined_tables(group) else { return };
        for (position, entry) in self.row_counts.entries.iter().enumerate() {
            let mut named: Vec<String> = entry.tables.iter().map(|t| t.to_lowercase()).collect();
            named.sort();
            if named.into_iter().eq(tables.iter().map(|table| table.to_lowercase())) {
                let estimate = self[group].estimate.clone();
                let rows = if entry.is_factor { estimate.rows * entry.value } else { entry.value };
                self[group].estimate = estimate.with_rows(rows);
                self.row_counts.is_used[position] = true;
            }
        }
    }

    /// Ends the use of the counts. One that matched nothing is an error.
    pub fn close_row_counts(&mut self) -> Result<()> {
        self.row_counts.is_closed = true;
        let RowCounts { entries, is_used, .. } = &self.row_counts;
        let unused = entries.iter().zip(is_used).find(|(_, is_used)| !**is_used);
        let Some((entry, _)) = unused.filter(|_| !self.is_resumed()) else {
            return Ok(());
        };
        let known = || self.scans().map(|scan| &*scan.alias);
        let is_unknown = |table: &&String| !known().any(|alias| alias.eq_ignore_ascii_case(table));
        let cause = match entry.tables.iter().find(is_unknown) {
            Some(table) => format!("the query has no `{table}`{}", did_you_mean(table, known())),
            None => "no join of just those tables is considered".into(),
        };
        let tables = entry.tables.join(", ");
        Err(Error::new(
            ErrorKind::Usage,
            format!("the row count for {tables} matches nothing: {cause}"),
        ))
    }
}
