//! Which columns to hash on, when any subset of some keys would do.
//!
//! The full set spreads best. A subset can only win by also serving another operator, so the
//! choices are the intersections with the query's other key sets. Keys go in one order throughout
//! the query, so that the hashes of separate branches pair.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Keys, Space};
use crate::plan::{ColumnId, ColumnSet};

/// Four keys have fifteen subsets, so up to four nothing is lost.
const MAX_CHOICES: usize = 16;
/// A hash on more keys than this spreads no better, and takes longer.
const MAX_KEYS: usize = 16;
/// Beyond this many keys, not even an exhaustive search tries every subset.
const MAX_KEYS_FOR_ALL_SUBSETS: usize = 8;

#[derive(Default)]
pub(crate) struct HashKeys<'a> {
    /// A forest over columns. One tree holds columns that some join or union lines up.
    parents: Vec<ColumnId>,
    /// Each as the roots of its columns.
    key_sets: Vec<ColumnSet>,
    /// The same as the columns themselves.
    plain_key_sets: Vec<ColumnSet>,
    choices: FxHashMap<Keys, &'a [u32]>,
    pub tries_all_subsets: bool,
    /// The columns that some grouping or window clusters on, with all that they determine.
    pub grouped: ColumnSet,
}

impl HashKeys<'_> {
    pub fn line_up(&mut self, one: ColumnId, other: ColumnId) {
        let (one, other) = (self.root(one), self.root(other));
        let last = one.max(other);
        let known = self.parents.len() as u32;
        self.parents.extend((known..=last.0).map(ColumnId));
        self.parents[last.index()] = one.min(other);
    }

    /// Call it once all columns are lined up.
    pub fn add_key_set(&mut self, columns: impl IntoIterator<Item = ColumnId>) {
        let plain: ColumnSet = columns.into_iter().collect();
        let set: ColumnSet = plain.iter().map(|column| self.root(column)).collect();
        self.plain_key_sets.push(plain);
        if !self.key_sets.iter().any(|known| known.is_subset(&set) && set.is_subset(known)) {
            self.key_sets.push(set);
        }
    }

    fn root(&self, mut column: ColumnId) -> ColumnId {
        while let Some(&parent) = self.parents.get(column.index()).filter(|up| **up != column) {
            column = parent;
        }
        column
    }

    /// Subsets of `keys` as bit sets, the full set first.
    fn subsets(&self, keys: &[ColumnId]) -> Vec<u64> {
        let all = u64::MAX >> (64 - keys.len());
        let roots: SmallVec<[ColumnId; 8]> = keys.iter().map(|key| self.root(*key)).collect();
        // Roots do not tell apart two keys that are lined up with each other.
        let is_blurred = roots.windows(2).any(|pair| pair[0] == pair[1]);
        if (self.tries_all_subsets && keys.len() <= MAX_KEYS_FOR_ALL_SUBSETS)
            || (is_blurred && keys.len() == 2)
        {
            return (1..=all).rev().collect();
        }
        let mut subsets = vec![all];
        let by_roots = self.key_sets.iter().map(|set| (set, &roots[..]));
        let plain = self.plain_key_sets.iter().take_while(|_| is_blurred).map(|set| (set, keys));
        for (set, columns) in by_roots.chain(plain).take_while(|_| keys.len() > 1) {
            let shared = columns.iter().enumerate().filter(|(_, column)| set.contains(**column));
            let shared: u64 = shared.map(|(position, _)| 1 << position).sum();
            for known in 0..subsets.len() {
                let subset = subsets[known] & shared;
                if subset != 0 && subsets.len() < MAX_CHOICES && !subsets.contains(&subset) {
                    subsets.push(subset);
                }
            }
        }
        subsets
    }
}

impl<'a> Space<'a> {
    /// The handles of every list of some of `keys`, the longest first.
    pub fn every_subset(&mut self, keys: Keys) -> &'a [u32] {
        let keys = self.terms.keys.get(keys);
        let keys = &keys[..keys.len().min(MAX_KEYS_FOR_ALL_SUBSETS)];
        self.arena.alloc_slice_fill_iter((1..1u32 << keys.len()).rev().map(|subset| {
            let chosen = keys.iter().enumerate().filter(|(at, _)| subset & (1 << at) != 0);
            self.terms.keys.collect(chosen.map(|(_, column)| *column)).0
        }))
    }

    /// The handles of the key lists worth hashing on, to cluster on `keys`. The first has them all.
    pub fn hash_key_choices(&mut self, keys: Keys) -> &'a [u32] {
        if keys.is_empty() {
            return &[];
        }
        if let Some(choices) = self.hash_keys.choices.get(&keys) {
            return choices;
        }
        let mut columns = self.terms.keys.get(keys).to_vec();
        columns.sort_by_key(|column| (self.hash_keys.root(*column), *column));
        columns.dedup();
        let is_wide = columns.len() > MAX_KEYS;
        columns.truncate(MAX_KEYS);
        let subsets = if is_wide { vec![u64::MAX] } else { self.hash_keys.subsets(&columns) };
        let choices = self.arena.alloc_slice_fill_iter(subsets.into_iter().map(|subset| {
            let chosen = columns.iter().enumerate().filter(|(at, _)| subset & (1 << at) != 0);
            self.terms.keys.collect(chosen.map(|(_, column)| *column)).0
        }));
        self.hash_keys.choices.insert(keys, choices);
        choices
    }
}
