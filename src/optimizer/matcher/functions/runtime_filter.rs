//! Functions on runtime filters.

use crate::optimizer::groups::{GroupId, Handle, Keys, On, Space};
use crate::plan::{ColumnId, FilterKind};

/// Under any weights, dropping fewer rows does not pay for a filter's stages.
const FEWEST_FILTERED_ROWS: f64 = 5_000.0;
/// All keys together take a Bloom filter, and sink less deep than one. So they must drop this much more.
const MOST_KEPT_BY_ALL_KEYS: f64 = 0.6;

impl<'a> Space<'a> {
    pub(super) fn is_worth_filtering(&self, input: GroupId) -> bool {
        self[input].peak_rows >= FEWEST_FILTERED_ROWS
            && self.unfiltered(input).count() <= self.filters.most_stacked
    }

    /// Whether a filter would keep less than `most` of the rows, and drop more than it has keys.
    pub(super) fn sifts(&mut self, sides: [GroupId; 2], on: Handle<On>, most: f64) -> bool {
        let keys = self.terms.joins[on].keys;
        let kept = self.share_matched([0, 1].map(|side| (sides[side], keys[side])));
        let dropped = self[sides[0]].peak_rows * (1.0 - kept);
        kept < most && dropped > self[sides[1]].estimate.distinct(self.terms.keys.get(keys[1]))
    }

    /// The key pair that leaves the fewest left rows, and all together if they leave far fewer.
    pub(super) fn filter_keys(&mut self, sides: [GroupId; 2], on: Handle<On>) -> &'a [u32] {
        let [left, right] = self.terms.joins[on].keys.map(|keys| self.terms.keys.get(keys));
        let is_taken = |(key, _): &(ColumnId, ColumnId)| {
            FilterKind::Bloom.takes([&self.columns[*key].data_type].into_iter())
        };
        let pairs =
            Vec::from_iter(left.iter().copied().zip(right.iter().copied()).filter(is_taken));
        let mut weigh = |pairs: &[(ColumnId, ColumnId)]| {
            let left = self.terms.keys.collect(pairs.iter().map(|pair| pair.0));
            let keys = [left, self.terms.keys.collect(pairs.iter().map(|pair| pair.1))];
            let on = On { keys, filter: Handle::NONE, nulls_equal: false, mark: None };
            (
                self.share_matched([0, 1].map(|side| (sides[side], keys[side]))),
                self.terms.joins.intern(on).0,
            )
        };
        let Some(best) = pairs.chunks(1).map(&mut weigh).min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return &[];
        };
        let together = Some(weigh(&pairs)).filter(|all| all.0 < MOST_KEPT_BY_ALL_KEYS * best.0);
        let choices = [best].into_iter().chain(together).map(|(_, on)| on);
        bumpalo::collections::Vec::from_iter_in(choices, self.arena).into_bump_slice()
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
