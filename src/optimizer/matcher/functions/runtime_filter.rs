//! Functions on runtime filters.

use crate::optimizer::groups::{GroupId, Handle, Keys, On, Space};
use crate::plan::{ColumnId, FilterKind};

/// Under any weights, dropping fewer rows does not pay for a filter's stages.
const FEWEST_FILTERED_ROWS: f64 = 5_000.0;
/// Each one more would multiply the groups of a star, and have ever less to drop.
const MOST_STACKED_FILTERS: usize = 3;

impl<'a> Space<'a> {
    pub(super) fn is_worth_filtering(&self, input: GroupId) -> bool {
        self[input].peak_rows >= FEWEST_FILTERED_ROWS
            && self.unfiltered(input).count() <= MOST_STACKED_FILTERS
    }

    /// Whether a filter would keep less than `most` of the rows, and drop more than it has keys.
    pub(super) fn sifts(&mut self, sides: [GroupId; 2], on: Handle<On>, most: f64) -> bool {
        let keys = self.terms.joins[on].keys;
        let kept = self.share_matched([0, 1].map(|side| (sides[side], keys[side])));
        let dropped = self[sides[0]].peak_rows * (1.0 - kept);
        kept < most && dropped > self[sides[1]].estimate.distinct(self.terms.keys.get(keys[1]))
    }

    /// The key pairs that a filter can hold: all together, and each alone, since one may be a
    /// bitmap or sink deeper.
    pub(super) fn filter_keys(&mut self, on: Handle<On>) -> &'a [u32] {
        let [left, right] = self.terms.joins[on].keys.map(|keys| self.terms.keys.get(keys));
        let is_taken = |(key, _): &(ColumnId, ColumnId)| {
            FilterKind::Bloom.takes([&self.columns[*key].data_type].into_iter())
        };
        let pairs: Vec<(ColumnId, ColumnId)> =
            left.iter().copied().zip(right.iter().copied()).filter(is_taken).collect();
        let together = (pairs.len() > 1).then_some(&pairs[..]);
        let arena = self.arena;
        let choices = together.into_iter().chain(pairs.chunks(1)).map(|pairs| {
            let left = self.terms.keys.collect(pairs.iter().map(|pair| pair.0));
            let right = self.terms.keys.collect(pairs.iter().map(|pair| pair.1));
            let keys = [left, right];
            self.terms
                .joins
                .intern(On { keys, filter: Handle::NONE, nulls_equal: false, mark: None })
                .0
        });
        bumpalo::collections::Vec::from_iter_in(choices, arena).into_bump_slice()
    }

    /// `keys`, with each left key of the join replaced by its partner. `None` if there is none.
    pub(super) fn across(&mut self, on: Handle<On>, keys: Keys) -> Option<Keys> {
        let [left, right] = self.terms.joins[on].keys.map(|keys| self.terms.keys.get(keys));
        let partner =
            |key: &ColumnId| left.iter().position(|own| own == key).map_or(*key, |at| right[at]);
        let partners: Vec<_> = self.terms.keys.get(keys).iter().map(partner).collect();
        Some(self.terms.keys.intern(&partners)).filter(|partners| *partners != keys)
    }
}
