//! A view of the frequent values of a table's column.

use std::sync::Arc;

use super::chance::share;
use crate::catalog::Table;
use crate::plan::Literal;

/// Those of a column's first 64 frequent values that have passed every filter so far.
#[derive(Clone, Debug)]
pub(super) struct Frequent {
    table: Arc<Table>,
    column: usize,
    /// A bit per entry of the table's list.
    present: u64,
    /// Turns a share of the table's rows into a share of the present rows.
    pub scale: f64,
    /// The largest share of the table's rows that a present value has.
    top: f64,
}

impl Frequent {
    pub fn of(table: &Arc<Table>, column: usize) -> Option<Self> {
        (!table.columns[column].statistics.frequent.is_empty()).then(|| {
            let table = table.clone();
            let mut frequent = Self { table, column, present: u64::MAX, scale: 1.0, top: 0.0 };
            frequent.retain(|value| !value.is_null());
            frequent
        })
    }

    /// Each value with its share of the rows.
    pub fn iter(&self) -> impl Iterator<Item = (&Literal, f64)> {
        self.entries().map(|(_, value, part)| (value, share(part * self.scale)))
    }

    pub fn top_share(&self) -> f64 {
        share(self.top * self.scale)
    }

    pub fn retain(&mut self, passes: impl Fn(&Literal) -> bool) {
        (self.present, self.top) = (self.entries().filter(|(_, value, _)| passes(value)))
            .fold((0, 0.0), |(present, top), (bit, _, part)| (present | bit, part.max(top)));
    }

    /// Adds the values of another view of the same list.
    pub fn add_all(&mut self, other: &Self) {
        self.present |= other.present;
        self.top = self.top.max(other.top);
    }

    fn entries(&self) -> impl Iterator<Item = (u64, &Literal, f64)> {
        let list = &self.table.columns[self.column].statistics.frequent;
        let entries = (0..64).zip(list).map(|(index, (value, part))| (1 << index, value, *part));
        entries.filter(|(bit, ..)| self.present & bit != 0)
    }
}
