//! Estimates for rows that have been counted.

use super::{Estimate, bounded};
use crate::plan::{ColumnId, ColumnSet, Columns, DataType};

impl Estimate {
    /// The estimate, now that its rows are known.
    ///
    /// Further rows bring further values, unless those that were expected already repeat often.
    pub fn observed(mut self, rows: f64) -> Self {
        let (expected, factor) = (self.rows, bounded(rows) / self.rows);
        if factor > 1.0 {
            let all = self.slots.iter().map(|slot| slot.source).collect();
            for source in &mut self.sources {
                let grown = source.alive * factor.powf(source.alive / expected);
                // Only the table that has a row for each of these can be larger than was thought.
                if source.decides.covers(all) {
                    source.population = source.population.max(grown);
                }
                source.alive = grown.min(source.population).max(source.alive);
            }
        }
        self.with_rows(rows)
    }

    /// The estimate, now that the `given` columns are known to take so many `bytes` in a row.
    pub fn with_row_width(mut self, bytes: f64, given: &[ColumnId], columns: &Columns) -> Self {
        use DataType::{Other, State, Varchar};
        let varies = |id: ColumnId| matches!(columns[id].data_type, Varchar | State | Other(_));
        let width = |is_varying| -> f64 {
            let own = given.iter().filter(|id| varies(**id) == is_varying);
            own.map(|id| self.width(*id, columns)).sum()
        };
        let factor = (bytes - width(false)).max(0.0) / width(true).max(1.0);
        for slot in self.slots.iter_mut().filter(|it| given.contains(&it.id) && varies(it.id)) {
            let expected = slot.profile.width.unwrap_or(columns[slot.id].data_type.default_width());
            slot.profile_mut().width = Some(expected * factor);
        }
        self
    }

    /// As [`Self::renamed`], but under their own ids the rows still know what has reduced them.
    pub fn read_as(&self, columns: &[(ColumnId, ColumnId)], wanted: &ColumnSet) -> Self {
        let is_same = columns.iter().all(|(new, old)| new == old);
        let mut read = if is_same { self.clone() } else { self.renamed(columns) };
        read.keep_only(wanted);
        read
    }
}
