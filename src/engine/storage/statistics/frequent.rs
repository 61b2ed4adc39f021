//! Counts the most frequent values of a stream in bounded memory (Misra and Gries).

use std::borrow::Borrow;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Up to this many different values, every count is exact.
const CAPACITY: usize = 4096;

/// How many values are listed. A column with no more than these gets all of them listed.
pub(super) const LISTED: usize = 32;

/// A value of any other column is listed if it has this share of the rows, and stands out from the
/// mean value by this factor.
const MIN_SHARE: f64 = 0.002;
const MIN_EXCESS: f64 = 1.25;

pub(super) struct Counts<K> {
    counts: FxHashMap<K, u64>,
    /// The most by which any count is too low.
    shortfall: u64,
}

impl<K: Hash + Ord> Counts<K> {
    pub fn new() -> Self {
        Self { counts: FxHashMap::default(), shortfall: 0 }
    }

    /// Counts a value, and says whether it was already being counted.
    pub fn add<Q>(&mut self, value: &Q) -> bool
    where
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
        K: Borrow<Q>,
    {
        if let Some(count) = self.counts.get_mut(value) {
            *count += 1;
            return true;
        }
        if self.counts.len() == CAPACITY {
            // Taking off the median frees half the room, so this is rare.
            let mut counts: Vec<u64> = self.counts.values().copied().collect();
            let median = *counts.select_nth_unstable(CAPACITY / 2).1;
            self.counts.retain(|_, count| {
                *count = count.saturating_sub(median);
                *count > 0
            });
            self.shortfall += median;
        }
        self.counts.insert(value.to_owned(), 1);
        false
    }

    /// How many different values there were, if none was forgotten.
    pub fn exact_distinct(&self) -> Option<usize> {
        (self.shortfall == 0).then_some(self.counts.len())
    }

    /// The values worth listing and their counts, most frequent first.
    pub fn into_frequent(self, values: f64, distinct: f64, fills_range: bool) -> Vec<(K, u64)> {
        let mean = values / distinct;
        // Chance alone lifts some counts a few standard deviations above the mean.
        let least = (mean * MIN_EXCESS).max(mean + 3.0 * mean.sqrt()).max(values * MIN_SHARE);
        // The range alone describes values that fill it evenly.
        let is_usual =
            |count: &u64| (mean / MIN_EXCESS..mean * MIN_EXCESS).contains(&(*count as f64));
        let is_even = fills_range && self.counts.values().all(is_usual);
        let lists_all = distinct <= LISTED as f64 && distinct < values && !is_even;
        let mut counts: Vec<_> = self.counts.into_iter().collect();
        counts.retain(|(_, count)| lists_all || *count as f64 >= least);
        counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        counts.truncate(LISTED);
        counts
    }
}
