//! How many combinations some columns have, and how the rows are spread over them.

use smallvec::SmallVec;

use super::chance::{at_least_once, seen};
use super::source::{CompositeKey, Sources};
use super::{Estimate, Profile, Slot, bounded};
use crate::plan::ColumnId;

pub(super) type Slots<'a> = SmallVec<[&'a Slot; 8]>;

/// Columns of one table with more values than this are taken to tell much about each other, as a
/// city and a postcode do. Those with fewer are taken to be independent.
const FEW_VALUES: f64 = 32.0;

impl Estimate {
    /// How many different combinations `keys` have, with NULL as a value. At least 1.
    pub fn distinct(&self, keys: &[ColumnId]) -> f64 {
        if let Some(groups) = self.over_grouping_sets(keys, |input, keys| input.distinct(keys)) {
            return groups;
        }
        let (slots, unknown) = self.slots_of(keys);
        let known = self.combinations(&slots);
        let known = self.sampled_combinations(&slots).map_or(known, |sampled| sampled.min(known));
        match unknown {
            0 => known,
            _ => (known * Profile::unknown(self.rows).distinct.powi(unknown)).min(self.rows),
        }
    }

    /// The share of rows that have the most frequent combination of `keys`, with NULL as a value.
    pub fn top_share(&self, keys: &[ColumnId]) -> f64 {
        let even = 1.0 / self.distinct(keys);
        if let Some(share) = self.top_share_of_copies(keys) {
            return share.max(even);
        }
        let (slots, 0) = self.slots_of(keys) else { return even };
        let heaviest = |slot: &Slot| slot.profile.nulls.max(slot.profile.top_share());
        if slots.iter().all(|slot| heaviest(slot) <= even) {
            return even;
        }
        let free = self.independent(&slots);
        let together: f64 =
            free.iter().map(|slot| heaviest(slot).max(1.0 / self.values(slot))).product();
        // An outer join makes all the columns of a table NULL at once.
        let is_one_table = slots.iter().all(|slot| slot.source == slots[0].source);
        let all_null = slots.iter().map(|slot| slot.profile.nulls).fold(1.0, f64::min);
        // The other combinations need a row each.
        let most = 1.0 - (1.0 / even - 1.0) / self.rows;
        together.max(if is_one_table { all_null } else { 0.0 }).min(most).max(even)
    }

    /// The rows left if the rows lie in `parts` shares, placed without regard to `keys`, and each
    /// share is grouped on `keys` alone.
    pub fn groups_in_parts(&self, keys: &[ColumnId], parts: f64) -> f64 {
        let in_parts = |input: &Self, keys: &[ColumnId]| input.groups_in_parts(keys, parts);
        self.over_grouping_sets(keys, in_parts).unwrap_or_else(|| {
            let (groups, parts) = (self.distinct(keys), bounded(parts));
            let heavy = self.top_share(keys) * self.rows;
            let others = (self.rows - heavy) / (groups - 1.0).max(1.0);
            // Rows that are stored side by side fall into one share together.
            let runs = keys.iter().filter_map(|key| Some(f64::from(self.slot(*key)?.runs)));
            let others = runs.fold(others, f64::min);
            let parts_met = |runs: f64| parts * at_least_once(1.0 / parts, runs);
            (parts_met(heavy) + (groups - 1.0) * parts_met(others)).min(self.rows).max(groups)
        })
    }

    /// One slot per class of equal columns, and how many of `keys` have no slot.
    pub(super) fn slots_of(&self, keys: &[ColumnId]) -> (Slots<'_>, i32) {
        let (mut slots, mut unknown) = (Slots::new(), 0);
        for key in keys {
            match self.slot(*key) {
                Some(slot) if slots.iter().any(|other| other.class == slot.class) => {}
                Some(slot) => slots.push(slot),
                None => unknown += 1,
            }
        }
        (slots, unknown)
    }

    /// How many values a column has left, with NULL as one.
    pub(super) fn values(&self, slot: &Slot) -> f64 {
        let (alive, profile) = (self.sources[slot.source].alive, &slot.profile);
        let present = if slot.is_key { alive } else { profile.distinct_among(alive) };
        if profile.nulls >= 1.0 { 1.0 } else { present + (profile.nulls * self.rows).min(1.0) }
    }

    pub(super) fn combinations(&self, slots: &[&Slot]) -> f64 {
        if let [slot] = slots {
            return self.values(slot).min(self.rows);
        }
        // Each source with the combinations of its columns, then with those of what it decides.
        let free = self.independent(slots);
        let mut groups = SmallVec::<[(usize, f64); 8]>::new();
        for slot in &free {
            if groups.iter().all(|(source, _)| *source != slot.source) {
                groups.push((slot.source, self.combinations_within(slot.source, &free)));
            }
        }
        let keyed = self.keyed_by_parts(&free);
        for source in keyed.iter() {
            let decided = self.sources[source].decides;
            groups.retain(|(other, _)| !decided.has(*other));
            groups.push((source, self.sources[source].alive));
        }
        groups.sort_unstable_by_key(|(source, _)| self.sources[*source].decides.len());
        let (mut product, mut largest) = (1.0, 1.0);
        for position in 0..groups.len() {
            let (source, count) = groups[position];
            let mut later = groups[position + 1..].iter_mut();
            match later.find(|(other, _)| self.sources[*other].decides.has(source)) {
                Some((parent, own)) => {
                    *own = seen(*own * count, self.sources[*parent].alive).max(count).max(*own);
                }
                None => (product, largest) = (bounded(product * count), count.max(largest)),
            }
        }
        let read: Sources = groups.iter().map(|(source, _)| *source).collect();
        let deciding = self.sources.iter().filter(|source| source.decides.covers(read));
        let draws = deciding.map(|source| source.alive).fold(self.rows, f64::min);
        if product > largest { seen(product, draws).max(largest) } else { largest }.min(self.rows)
    }

    /// The combinations of those of `slots` that belong to `source`.
    pub(super) fn combinations_within(&self, source: usize, slots: &[&Slot]) -> f64 {
        let own = || slots.iter().filter(|slot| slot.source == source);
        // Of the columns of one timeline, the finest decides the others.
        let on_timeline = own().filter(|slot| slot.profile.timeline.is_some());
        let finest = on_timeline.map(|slot| self.values(slot)).reduce(f64::max);
        let others = own().filter(|slot| slot.profile.timeline.is_none());
        let (mut product, mut largest) = (1.0, 1.0_f64);
        for count in others.map(|slot| self.values(slot)).chain(finest) {
            let lesser = count.min(largest);
            let added = if lesser > FEW_VALUES { (lesser * FEW_VALUES).sqrt() } else { lesser };
            (product, largest) = (bounded(product * added), largest.max(count));
        }
        if product > 1.0 {
            seen(product * largest, self.sources[source].alive).max(largest)
        } else {
            largest
        }
    }

    /// The slots that no key among the others decides.
    pub(super) fn independent<'a>(&self, slots: &[&'a Slot]) -> Slots<'a> {
        let mut free = Slots::from_slice(slots);
        for key in slots.iter().filter(|slot| slot.is_key) {
            if free.iter().any(|slot| slot.id == key.id) {
                free.retain(|slot| slot.id == key.id || !self.decides(key, slot));
            }
        }
        free
    }

    /// Whether a column differs in every row.
    pub(super) fn is_unique(&self, slot: &Slot) -> bool {
        slot.is_key && self.sources[slot.source].alive >= self.rows && slot.profile.nulls == 0.0
    }

    pub(super) fn decides(&self, key: &Slot, other: &Slot) -> bool {
        key.is_key
            && (key.source == other.source || self.sources[key.source].decides.has(other.source))
    }

    /// The sources whose composite key is all among `slots`.
    pub(super) fn keyed_by_parts(&self, slots: &[&Slot]) -> Sources {
        let touched = slots.iter().fold(Sources::NONE, |set, slot| set | slot.part_of);
        let is_whole = |&source: &usize| {
            let parts = slots.iter().filter(|slot| slot.part_of.has(source)).count();
            matches!(self.sources[source].key, CompositeKey::Parts(all) if parts >= all)
        };
        touched.iter().filter(is_whole).collect()
    }
}
