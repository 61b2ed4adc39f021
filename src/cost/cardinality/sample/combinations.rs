//! Counts the combinations of columns with so few values that a sample shows nearly all.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::hash;
use super::overlap::{identities, sampled};
use crate::cost::cardinality::{Estimate, Slot};

/// A column with more values than this is not looked at.
const MOST_VALUES: f64 = 256.0;
/// A sample must show this share of a column's values, and as many of the combinations twice.
const NEARLY_ALL: f64 = 0.8;

impl Estimate {
    /// How many combinations the columns have among the rows that pass their scan's filter. `None`
    /// if that is not known, or if the statistics of a single column tell it.
    pub(in crate::cost::cardinality) fn sampled_combinations(
        &self,
        slots: &[&Slot],
    ) -> Option<f64> {
        self.synopsis
            .as_ref()
            .filter(|_| slots.iter().all(|it| it.profile.universe <= MOST_VALUES))?;
        let columns: SmallVec<[_; 4]> =
            slots.iter().map(|slot| sampled(self, slot)).collect::<Option<_>>()?;
        let (reading, _) = *columns.first()?;
        if columns.iter().any(|(other, _)| other.id != reading.id)
            || (slots.len() == 1 && reading.passes.is_empty())
        {
            return None;
        }
        let ids: SmallVec<[_; 4]> = slots.iter().map(|slot| slot.id).collect();
        let [count, _] = reading.sums(("combinations", ids), || {
            let mut rows = vec![0; reading.sample.weights.len()];
            for (slot, (_, cells)) in slots.iter().zip(&columns) {
                let mut values = FxHashSet::default();
                for (row, value) in rows.iter_mut().zip(identities(cells)) {
                    values.insert(value);
                    *row = hash((*row, value));
                }
                if (values.len() as f64) < NEARLY_ALL * slot.profile.universe {
                    return [0.0; 2];
                }
            }
            let mut counts = FxHashMap::<u64, u32>::default();
            for (_, row) in rows.into_iter().enumerate().filter(|(at, _)| reading.passes(*at)) {
                *counts.entry(row).or_default() += 1;
            }
            let (seen, once) =
                (counts.len() as f64, counts.values().filter(|it| **it == 1).count() as f64);
            // About as many were missed as were seen only once.
            [if once <= (1.0 - NEARLY_ALL) * seen { seen + once } else { 0.0 }, 0.0]
        });
        (count > 0.0).then_some(count)
    }
}
