//! What samples say about filters and joins.
//!
//! A scan's filter is evaluated once, into a [`Reading`]. Readings that are joined on one key make
//! a [`Star`]. The rows of a join are the product of its scans' rows and its stars' factors, so they
//! do not depend on the order of the joins.

mod combinations;
#[cfg(feature = "cli")]
mod conceal;
mod evaluate;
mod overlap;
mod star;
mod tally;

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

#[cfg(feature = "cli")]
pub(crate) use self::conceal::without_sampled_values;
use self::evaluate::Evaluator;
pub(super) use self::overlap::overlap;
use self::star::{Member, Star};
use self::tally::Tally;
use super::expression::{columns_of, without_casts};
use super::{Estimate, Slot};
use crate::catalog::{Sample, Table};
use crate::plan::{ColumnId, ColumnSet, Comparison, Expr, Scan};

/// A filter that fewer sampled rows pass tells too little about its own columns.
const FEWEST_PASSING: usize = 8;

/// The sampled scans below an estimate, and how they are joined.
#[derive(Debug, Default)]
pub(super) struct Synopsis {
    readings: SmallVec<[Rc<Reading>; 8]>,
    stars: SmallVec<[Rc<Star>; 8]>,
    /// The logarithm of the product of the stars' factors.
    log_factor: f64,
}

/// A scan's filter on the sample of its table.
#[derive(Debug)]
pub(super) struct Reading {
    table: Arc<Table>,
    sample: Arc<Sample>,
    /// The columns whose joins the sample can judge, each with its position in the table.
    columns: SmallVec<[(ColumnId, usize); 8]>,
    /// For each sampled row, whether it passes. Empty if all do.
    passes: Vec<bool>,
    /// The share of the table's rows that pass.
    share: f64,
    /// Equal for readings that say the same.
    id: u64,
    /// Sums over the sample, by a hash of what they depend on. Many groups ask for the same.
    sums: RefCell<FxHashMap<u64, [f64; 2]>>,
}

/// What samples say about one pair of keys of a join.
pub(super) struct Meeting {
    /// The chance that a left and a right row agree.
    pub selectivity: f64,
    sides: [Rc<Star>; 2],
}

impl Reading {
    /// Reads the sample for a scan, whose estimate is still that of its whole table. Also gives the
    /// share of rows that pass, and what the statistics of the columns say of the same tests.
    pub fn of(scan: &Scan, whole: &Estimate, wanted: &ColumnSet) -> Option<(Self, [f64; 2])> {
        let (table, sample) = (scan.table.clone(), scan.table.sample.clone()?);
        let evaluator = Evaluator { scan, sample: &sample };
        let (mut passes, mut tests) = (Vec::new(), Vec::new());
        for test in scan.filter.iter().flat_map(Expr::conjuncts) {
            let Some(results) = evaluator.results(test) else { continue };
            passes.resize(results.len(), true);
            passes.iter_mut().zip(results).for_each(|(passes, result)| *passes &= result == 1.0);
            tests.push(test.clone());
        }
        let tests = Expr::all(tests);
        let expected = tests.as_ref().map_or(1.0, |tests| whole.truth(tests));
        let mut share = expected;
        if tests.as_ref().is_some_and(|tests| !whole.is_told_by_statistics(tests)) {
            let mut tally = Tally::default();
            sample
                .weights
                .iter()
                .zip(&passes)
                .for_each(|(weight, it)| tally.add(*weight, 1.0, *it));
            share = tally.share(expected);
        }

        let is_thin = !passes.is_empty()
            && (sample.weights.len() as u64) < sample.rows
            && passes.iter().filter(|passes| **passes).count() < FEWEST_PASSING;
        let tested = scan.filter.iter().flat_map(columns_of).collect::<ColumnSet>();
        // Joins know what a filter leaves of its own columns, and of a calendar.
        let is_known = |id| is_thin && (tested.contains(id) || whole.sources[0].is_calendar);
        // With other rows, the catalog asks about other data.
        let is_current = table.rows == Some(sample.rows as f64);
        let columns = scan.columns.iter().copied();
        let columns = columns.filter(|&(id, _)| is_current && wanted.contains(id) && !is_known(id));
        let floored = share.max(1.0 / whole.rows);
        let id = hash((Arc::as_ptr(&sample), &passes, floored.to_bits()));
        let (columns, sums) = (columns.collect(), RefCell::default());
        Some((Self { table, sample, columns, passes, share: floored, id, sums }, [share, expected]))
    }

    #[inline]
    fn passes(&self, row: usize) -> bool {
        self.passes.get(row).is_none_or(|passes| *passes)
    }

    fn sums(&self, key: impl Hash, compute: impl FnOnce() -> [f64; 2]) -> [f64; 2] {
        let key = hash(key);
        let known = self.sums.borrow().get(&key).copied();
        known.unwrap_or_else(|| {
            let sums = compute();
            self.sums.borrow_mut().insert(key, sums);
            sums
        })
    }
}

impl Estimate {
    /// Corrects the filtered estimate of a scan by its sample.
    pub(super) fn apply_sample(
        &mut self,
        reading: Reading,
        [share, expected]: [f64; 2],
        kept: f64,
    ) {
        let rows = self.sources[0].population;
        if share != expected {
            let unjudged = if expected > 0.0 { (kept / expected).min(1.0) } else { 1.0 };
            self.sources[0].alive = rows;
            self.set_rows(rows * share * unjudged);
        }
        let reading = Rc::new(reading);
        // Rare values of a skewed column are the first to go.
        for slot in self.slots.iter_mut().filter(|slot| !slot.is_key && self.rows < rows) {
            let is_whole = slot.profile.domain >= slot.profile.universe;
            let mut stars = Member::stars(&reading, slot.id).into_iter().filter(|_| is_whole);
            if let Some(left) = stars.find_map(|star| star.share_of_values(self.rows / rows)) {
                let profile = slot.profile_mut();
                profile.distinct = (profile.distinct * left).clamp(1.0, self.rows);
                profile.basis = self.rows;
            }
        }
        let readings = [reading].into_iter().collect();
        self.synopsis = Some(Rc::new(Synopsis { readings, ..Synopsis::default() }));
    }

    /// Whether the tests compare one column with constants. Its own statistics are then more precise.
    fn is_told_by_statistics(&self, tests: &Expr) -> bool {
        let [column] = columns_of(tests)[..] else { return false };
        let has_range = self.slot(column).is_some_and(|slot| slot.profile.range.is_some());
        tests.parts().all(|part| match part {
            Expr::Call { .. } => false,
            Expr::Compare(comparison, left, right) => {
                matches!(without_casts(left), Expr::Column(_))
                    && matches!(**right, Expr::Literal(_))
                    && (has_range || matches!(comparison, Comparison::Equal | Comparison::NotEqual))
            }
            _ => true,
        })
    }

    /// The star that a column is in, or else each that it could start.
    fn stars_of(&self, slot: &Slot) -> SmallVec<[Rc<Star>; 2]> {
        let Some(synopsis) = &self.synopsis else { return SmallVec::new() };
        let ids = [slot.id, slot.class];
        if let Some(star) = synopsis.stars.iter().find(|star| ids.iter().any(|id| star.has(*id))) {
            return [star.clone()].into_iter().collect();
        }
        // The sample does not know which days were cut from a calendar since its scan.
        let is_cut = |reading: &Reading| {
            let source = &self.sources[slot.source];
            source.is_calendar && source.alive < 0.99 * source.population * reading.share
        };
        let mut stars = ids.into_iter().flat_map(|id| {
            synopsis.readings.iter().filter(|it| !is_cut(it)).map(move |it| Member::stars(it, id))
        });
        stars.find(|stars| !stars.is_empty()).into_iter().flatten().map(Rc::new).collect()
    }
}

impl Synopsis {
    /// That of two sides together, before their keys meet.
    pub fn beside(sides: [&Estimate; 2]) -> Option<Self> {
        let mut both = None::<Self>;
        for side in sides.into_iter().filter_map(|side| side.synopsis.as_ref()) {
            let both = both.get_or_insert_default();
            both.readings.extend(side.readings.iter().cloned());
            both.stars.extend(side.stars.iter().cloned());
            both.log_factor += side.log_factor;
        }
        both
    }

    /// Makes one star of the two columns of a pair, if they hold the same key.
    pub fn join(&mut self, pair: &[&Slot; 2], sides: [&Estimate; 2]) -> Option<Meeting> {
        let [left, right] = [0, 1].map(|side| sides[side].stars_of(pair[side]));
        let mut pairs = left.iter().flat_map(|left| right.iter().map(move |right| [left, right]));
        let (merged, sides) =
            pairs.find_map(|[a, b]| Some((a.merged(b)?, [a, b].map(Rc::clone))))?;
        let mut stars = self.stars.clone();
        stars.retain(|star| !sides.iter().any(|side| Rc::ptr_eq(side, star)));
        stars.push(Rc::new(merged));
        let log_factor = stars.iter().map(|star| star.factor(&stars).ln()).sum::<f64>();
        let selectivity = (log_factor - self.log_factor).exp();
        selectivity.is_normal().then(|| {
            (self.stars, self.log_factor) = (stars, log_factor);
            Meeting { selectivity: selectivity.min(1.0), sides }
        })
    }
}

impl Meeting {
    /// The share of one side's rows with a key that find a match in the other, which has `rows` rows
    /// and `values` keys. `None` if every key has about as many rows.
    pub fn found(&self, side: usize, rows: f64, values: f64) -> Option<f64> {
        self.sides[side].share_found_in(&self.sides[1 - side], rows, values)
    }
}

fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
