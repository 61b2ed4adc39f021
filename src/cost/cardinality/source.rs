//! The tables and groupings that columns come from, and the dependencies between them.

use std::ops::{BitAnd, BitOr, BitOrAssign};

use smallvec::SmallVec;

use super::Estimate;
use super::chance::at_least_once;
use crate::plan::ColumnSet;

/// A table, a grouping or a set of join values, some of whose rows live on in an estimate's rows.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    /// How many different rows of it are left.
    pub alive: f64,
    /// How many it could have had, before any filter.
    pub population: f64,
    /// The sources whose row is decided by its row, itself included.
    pub decides: Sources,
    pub key: CompositeKey,
    /// How many columns its longest foreign key has.
    pub reference_length: usize,
    /// Whether its columns are the parts of a date, which filters cut independently.
    pub is_calendar: bool,
}

/// What is known about a key of several columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum CompositeKey {
    None,
    /// The table declares no key, so any columns with enough combinations may be one.
    Unknown,
    /// This many columns, each marked in its `part_of`.
    Parts(usize),
}

/// A set of positions in [`Estimate::sources`]. Those past 63 are never members, which only loses
/// their dependencies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Sources(u64);

impl Sources {
    pub const NONE: Self = Self(0);

    pub fn only(position: usize) -> Self {
        Self(1).shifted(position)
    }

    pub fn shifted(self, by: usize) -> Self {
        Self(if by < 64 { self.0 << by } else { 0 })
    }

    pub fn has(self, position: usize) -> bool {
        self & Self::only(position) != Self::NONE
    }

    /// Whether it holds all of `other`, which is not empty.
    pub fn covers(self, other: Self) -> bool {
        other != Self::NONE && self & other == other
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let position = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some(position)
        })
    }
}

impl BitAnd for Sources {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Sources {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Sources {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<usize> for Sources {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        positions.into_iter().fold(Self::NONE, |set, position| set | Self::only(position))
    }
}

impl Estimate {
    /// Adds a source of `rows` rows that decides no other, and gives its position.
    pub(super) fn add_source(&mut self, rows: f64) -> usize {
        let position = self.sources.len();
        self.sources.push(Source {
            alive: rows,
            population: rows,
            decides: Sources::only(position),
            key: CompositeKey::None,
            reference_length: 0,
            is_calendar: false,
        });
        position
    }

    /// Records that whatever decides all of `causes` also decides the source at `effect`.
    pub(super) fn add_dependency(&mut self, causes: Sources, effect: usize) {
        let effects = self.sources[effect].decides;
        for source in self.sources.iter_mut().filter(|source| source.decides.covers(causes)) {
            source.decides |= effects;
        }
    }

    /// Thins the sources for a test on columns of `tested` that keeps a share of the rows.
    pub(super) fn thin(&mut self, tested: Sources, kept: f64) {
        thin(&mut self.sources, self.rows, tested, kept);
    }

    /// Drops the other columns, and the sources that no longer tie any together.
    pub fn keep_only(&mut self, wanted: &ColumnSet) {
        self.slots.retain(|slot| wanted.contains(slot.id));
        let mut is_used = SmallVec::<[bool; 32]>::from_elem(false, self.sources.len());
        self.slots.iter().for_each(|slot| is_used[slot.source] = true);
        let used: Sources = self.slots.iter().map(|slot| slot.source).collect();
        let mut moved = SmallVec::<[Option<usize>; 16]>::new();
        let mut kept = 0;
        for (source, is_used) in self.sources.iter().zip(is_used) {
            let stays = is_used || (source.decides & used).len() > 1;
            moved.push(stays.then_some(kept));
            kept += usize::from(stays);
        }
        if kept == self.sources.len() {
            return;
        }
        let renumber = |set: Sources| set.iter().filter_map(|old| moved[old]).collect::<Sources>();
        for (old, new) in moved.iter().enumerate() {
            if let Some(new) = *new {
                let decides = renumber(self.sources[old].decides) | Sources::only(new);
                self.sources[new] = Source { decides, ..self.sources[old] };
            }
        }
        self.sources.truncate(kept);
        for slot in &mut self.slots {
            slot.source = moved[slot.source].unwrap_or_default();
            slot.part_of = renumber(slot.part_of);
        }
    }
}

/// A source that decides the test loses its rows in proportion. A row of any other lives on if any
/// of the rows that repeat it does.
pub(super) fn thin(sources: &mut [Source], rows: f64, tested: Sources, kept: f64) {
    if kept >= 1.0 {
        return;
    }
    let only_tested = tested.iter().next().filter(|_| tested.len() == 1).map(|at| sources[at]);
    for (position, source) in sources.iter_mut().enumerate() {
        let carriers = match only_tested {
            _ if source.decides.covers(tested) => source.alive,
            Some(tested) if tested.decides.has(position) => tested.alive,
            _ => rows,
        };
        source.alive = (source.alive * at_least_once(kept, carriers / source.alive)).max(1.0);
    }
}
