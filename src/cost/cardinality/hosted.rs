//! A column's estimate, as a host reads and sets it.

use super::{Estimate, Profile, Shape, Slot, bounded};
use crate::plan::ColumnId;

type Extremes = (f64, f64);

impl Estimate {
    /// A column's distinct values without NULL, its share of NULLs, and its least and greatest value.
    pub fn summary(&self, column: ColumnId) -> Option<(f64, f64, Option<Extremes>)> {
        let Profile { nulls, range, .. } = *self.slot(column)?.profile;
        let distinct = (self.distinct(&[column]) - (nulls * self.rows).min(1.0)).max(0.0);
        Some((distinct, nulls, range.map(|range| (range.low, range.high))))
    }

    /// Sets how many values a column has, NULL aside, and so all columns that equal it.
    pub fn set_distinct(&mut self, column: ColumnId, distinct: f64) {
        let (rows, distinct) = (self.rows, bounded(distinct).min(self.rows));
        // A sample would overrule the count.
        self.synopsis = None;
        let Some(class) = self.slot(column).map(|slot| slot.class) else {
            let source = self.add_source(rows);
            return self.slots.push(Slot::new(column, source, Profile::even(distinct, rows)));
        };
        for slot in self.slots.iter_mut().filter(|slot| slot.class == class) {
            let source = &mut self.sources[slot.source];
            source.alive = source.alive.max(distinct);
            slot.is_key &= distinct >= source.alive;
            let profile = slot.profile_mut();
            (profile.distinct, profile.domain, profile.basis) = (distinct, distinct, source.alive);
            if profile.shape == Shape::Unknown {
                (profile.shape, profile.universe) = (Shape::Even, distinct);
            }
            profile.universe = profile.universe.max(distinct);
            if profile.listed().count() as f64 > distinct {
                profile.frequent = None;
            }
        }
    }
}
