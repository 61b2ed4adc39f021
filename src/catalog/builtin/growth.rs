//! Carries statistics from scale factor 1 to another.
//!
//! A column is taken to draw its values at random from a pool, whose size follows from how many
//! repeated at scale factor 1. The pool of an identifier grows with its table; others stay.

use crate::catalog::{Catalog, ColumnStatistics, Table, TableColumn};
use crate::plan::{DataType, Literal, Value};

/// Runs longer than this come from the order of the table. They lengthen, and do not multiply.
const LONG_RUN: f64 = 64.0;

pub(super) struct Growth<'a> {
    /// The tables at scale factor 1.
    pub measured: Catalog,
    /// A second measurement of the tables whose first has too few rows to show their pools.
    pub larger: Catalog,
    /// By what factor the table of this name grows.
    pub ratio: &'a dyn Fn(&str) -> f64,
    /// The endings of the columns, other than foreign keys, that number what grows with their table.
    pub counters: &'a [&'a str],
}

impl Growth<'_> {
    pub fn catalog(&self) -> Catalog {
        self.measured.tables().iter().map(|table| self.table(table)).collect()
    }

    fn table(&self, table: &Table) -> Table {
        let columns = (0..table.columns.len()).map(|position| TableColumn {
            statistics: self.column(table, position),
            ..table.columns[position].clone()
        });
        Table { rows: Some(self.rows(table)), columns: columns.collect(), ..table.clone() }
    }

    fn rows(&self, table: &Table) -> f64 {
        (table.rows.unwrap_or(0.0) * (self.ratio)(&table.name)).round().max(1.0)
    }

    fn column(&self, table: &Table, position: usize) -> ColumnStatistics {
        let (old, own) = (&table.columns[position].statistics, (self.ratio)(&table.name));
        let numbered = self.numbered_by(table, position);
        let pool = numbered.map_or(1.0, |(table, _)| (self.ratio)(&table.name));
        let mut new = old.clone();
        let (Some(old_distinct), Some(run_length)) = (old.distinct, old.run_length) else {
            return new;
        };
        if own == 1.0 && pool == 1.0 {
            return new;
        }

        let old_runs = filled(old, table.rows.unwrap_or(0.0)) / run_length;
        let (mut distinct, runs) = if run_length > LONG_RUN {
            (old_distinct * pool, old_runs * pool)
        } else {
            (old_distinct * redraw(old, old_runs, own, pool), old_runs * own)
        };
        if table.primary_key == [position] {
            distinct = self.rows(table);
        }
        if let Some((_, numbers)) = numbered.filter(|_| pool != 1.0) {
            stretch_range(&mut new, numbers, pool);
            new.frequent.clear();
        } else if let Some(between) = self.towards_larger(table, position, &mut new) {
            distinct = between;
        }

        let values = filled(&new, self.rows(table));
        let distinct = distinct.min(new.values_in_range().unwrap_or(values)).min(values);
        let distinct = distinct.round().max(1.0);
        new.distinct = Some(distinct);
        new.run_length = Some(((values / runs.max(distinct)).max(1.0) * 100.0).round() / 100.0);
        if distinct > old_distinct && new.frequent.len() as f64 == old_distinct {
            // The new values take their share from the old ones.
            new.frequent.iter_mut().for_each(|(_, share)| *share *= old_distinct / distinct);
        }
        new.frequent.truncate(distinct as usize);
        if distinct > old_distinct && table.columns[position].data_type == DataType::Varchar {
            (new.min, new.max) = (None, None);
        }
        new
    }

    /// The table and column whose numbers a column holds, which may be its own.
    fn numbered_by<'t>(
        &'t self,
        table: &'t Table,
        position: usize,
    ) -> Option<(&'t Table, &'t TableColumn)> {
        if let Some(key) = table.foreign_keys.iter().find(|key| key.columns == [position]) {
            let parent = self.measured.table(&key.table)?;
            return Some((parent, &parent.columns[*parent.primary_key.first()?]));
        }
        let column = &table.columns[position];
        let is_counter = self.counters.iter().any(|ending| column.name.ends_with(ending));
        (is_counter || table.primary_key == [position]).then_some((table, column))
    }

    /// Widens the range to that of the second measurement, and gives the distinct values on the
    /// power law through both.
    fn towards_larger(
        &self,
        table: &Table,
        position: usize,
        new: &mut ColumnStatistics,
    ) -> Option<f64> {
        let larger = self.larger.table(&table.name)?;
        let (there, growth) = (&larger.columns[position].statistics, (self.ratio)(&table.name));
        if growth < 1.0 {
            return None;
        }
        let below = |left: &Literal, right: &Literal| left.position() < right.position();
        if there.min.as_ref().zip(new.min.as_ref()).is_some_and(|(a, b)| below(a, b)) {
            new.min.clone_from(&there.min);
        }
        if there.max.as_ref().zip(new.max.as_ref()).is_some_and(|(a, b)| below(b, a)) {
            new.max.clone_from(&there.max);
        }
        let progress = growth.ln() / (larger.rows? / table.rows?).ln();
        Some(new.distinct? * (there.distinct? / new.distinct?).powf(progress))
    }
}

fn filled(statistics: &ColumnStatistics, rows: f64) -> f64 {
    rows * (1.0 - statistics.null_fraction.unwrap_or(0.0))
}

/// By what factor the distinct values grow, from `draws` to `more` times as many from `pool` times
/// the pool.
fn redraw(statistics: &ColumnStatistics, draws: f64, more: f64, pool: f64) -> f64 {
    // With x draws for each value in the pool, this share of the pool is seen.
    let seen = |x: f64| -(-x).exp_m1();
    let new_share = statistics.distinct.unwrap_or(draws) / draws;
    let mut low = statistics.values_in_range().map_or(1e-15, |room| draws / room);
    let mut high = draws.max(low);
    for _ in 0..40 {
        let x = (low * high).sqrt();
        *(if seen(x) / x > new_share { &mut low } else { &mut high }) = x;
    }
    pool * seen(low * more / pool) / seen(low)
}

/// Lets the range end where `numbers` does after it has grown by `ratio`.
fn stretch_range(statistics: &mut ColumnStatistics, numbers: &TableColumn, ratio: f64) {
    let largest =
        if numbers.data_type == DataType::Int { i32::MAX.into() } else { i64::MAX.into() };
    if let (Some(min), Some(max)) = (&mut statistics.min, &mut statistics.max)
        && let (Value::Integer(min), Value::Integer(max)) = (&mut min.value, &mut max.value)
        && let Some(last) = numbers.statistics.max.as_ref().and_then(Literal::position)
    {
        *max = ((last * ratio).round() as i128).clamp(1, largest);
        *min = (*min).min(*max);
    }
}
