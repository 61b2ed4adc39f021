//! Row counts that the user gives for named subplans, and noise on all estimates.

use rustc_hash::FxHashMap;

use super::fingerprint::mixed;
use super::naming::{read_part, spelling, without_number};
use super::{GroupId, Keys, Space};
use crate::error::did_you_mean;
use crate::{Error, ErrorKind, Result};

/// What to do with the estimate for one subplan.
#[derive(Clone, Debug)]
pub(crate) struct RowCount {
    /// The parts of its name, which are mostly aliases.
    pub tables: Vec<String>,
    pub value: f64,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Set,
    /// The same, but a form of the query that has merged the subplan away may do without it.
    Inform,
    Scale,
    /// Multiplies every subplan's rows by up to the value, either way, as this seed has it.
    Disturb(u64),
}

#[derive(Default)]
pub(crate) struct RowCounts<'a> {
    entries: &'a [RowCount],
    /// By the spelling of a name, the positions of its entries.
    positions: FxHashMap<String, Vec<usize>>,
    is_used: Vec<bool>,
    /// Rules make other groups over the same tables, which the counts do not mean.
    is_closed: bool,
}

impl<'a> RowCounts<'a> {
    pub fn new(entries: &'a [RowCount]) -> Self {
        let mut positions = FxHashMap::<_, Vec<_>>::default();
        for (position, entry) in entries.iter().enumerate() {
            positions.entry(spelling(&entry.tables, true, true)).or_default().push(position);
        }
        let is_used = entries.iter().map(|it| matches!(it.effect, Effect::Disturb(_))).collect();
        Self { entries, positions, is_used, is_closed: false }
    }

    /// The entries for a name, in their order. One without numbers or keys holds for any.
    fn find(&self, parts: &[String]) -> Vec<usize> {
        let ways = [(true, true), (true, false), (false, true), (false, false)].into_iter();
        let found = ways.filter_map(|way| self.positions.get(&spelling(parts, way.0, way.1)));
        let mut found = Vec::from_iter(found.flatten().copied());
        found.sort_unstable();
        found.dedup();
        found
    }
}

impl Space<'_> {
    pub(super) fn apply_row_counts(&mut self, group: GroupId) {
        if self.row_counts.entries.is_empty() {
            return;
        }
        let Some(parts) = self.name(group).map(|name| name.parts.clone()) else { return };
        if self.row_counts.is_closed {
            return;
        }
        let mut positions = self.row_counts.find(&parts);
        // The size of a whole table is no guess.
        if self.scan(group).is_none_or(|scan| scan.filter.is_some()) {
            positions.extend(self.row_counts.find(&[]));
        }
        for position in positions {
            let RowCount { value, effect, .. } = self.row_counts.entries[position];
            let estimate = self[group].estimate.clone();
            let rows = match effect {
                Effect::Set | Effect::Inform => value,
                Effect::Scale => estimate.rows * value,
                Effect::Disturb(seed) => {
                    let bits = mixed(mixed((spelling(&parts, true, true), seed))) >> 11;
                    estimate.rows * value.powf(bits as f64 / (1u64 << 52) as f64 - 1.0)
                }
            };
            self[group].estimate = estimate.with_rows(rows);
            self.row_counts.is_used[position] = true;
        }
    }

    /// How many rows of the first group are known to have a match in the second: at least those
    /// of their semi join, or of their join if no row can have two.
    pub(super) fn counted_matches(&self, sides: [(GroupId, Keys); 2]) -> Option<f64> {
        let [own, other] = sides.map(|(group, _)| self.naming.of(group));
        let (own, other) = own.zip(other).filter(|it| !it.0.has_owed() && !it.1.has_owed())?;
        let count = |parts: &[String]| {
            let found = self.row_counts.find(&[&own.parts[..], parts].concat()).into_iter();
            let mut found = found.map(|position| &self.row_counts.entries[position]);
            found.rfind(|it| matches!(it.effect, Effect::Set | Effect::Inform)).map(|it| it.value)
        };
        let (facts, keys) = (&self[sides[1].0].facts, self.terms.keys.get(sides[1].1));
        let is_unique = || facts.is_unique(&facts.closure(keys.iter().copied()));
        count(&[other.within("semi", "")]).or_else(|| count(&other.parts).filter(|_| is_unique()))
    }

    /// Ends the use of the counts. One that matched nothing is an error.
    pub fn close_row_counts(&mut self) -> Result<()> {
        self.row_counts.is_closed = true;
        let RowCounts { entries, is_used, .. } = &self.row_counts;
        let mut unused = entries.iter().zip(is_used).filter(|(_, is_used)| !**is_used);
        let is_needed = |entry: &RowCount| entry.effect != Effect::Inform || !self.lacks_reading();
        let Some((entry, _)) = unused.find(|(entry, _)| !self.is_resumed() && is_needed(entry))
        else {
            return Ok(());
        };
        let known = || self.naming.readings();
        let is_unknown = |table: &&str| {
            let mut names = known().flat_map(|name| [name, without_number(name)]);
            !names.any(|name| name.eq_ignore_ascii_case(table))
        };
        let cause = match entry.tables.iter().flat_map(|part| read_part(part).1).find(is_unknown) {
            Some(table) => format!("the query has no `{table}`{}", did_you_mean(table, known())),
            None => "no join of just those tables is considered, nor any such subplan".into(),
        };
        let tables = entry.tables.join(", ");
        Err(Error::new(
            ErrorKind::Usage,
            format!("the row count for {tables} matches nothing: {cause}"),
        ))
    }
}
