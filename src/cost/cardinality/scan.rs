//! The leaves: tables and constant rows.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::chance::share;
use super::frequent::Frequent;
use super::histogram::Histogram;
use super::profile::{Profile, Range, Shape};
use super::sample::Reading;
use super::source::{CompositeKey, Sources};
use super::{Estimate, Slot, bounded};
use crate::catalog::{Table, TableColumn};
use crate::plan::period::DAYS_PER_YEAR;
use crate::plan::{ColumnSet, Columns, DataType, Expr, Scan, Values};

/// The rows of a table without statistics: enough that no plan counts on its being small.
pub(super) const DEFAULT_ROWS: f64 = 1e6;
/// A sketched distinct count this close to the rows is taken for a key's.
const NEARLY_ALL: f64 = 0.95;

impl Estimate {
    /// The estimate for a scan, whose table may be taken for a calendar if `calendars` is set.
    pub fn of_scan(scan: &Scan, wanted: &ColumnSet, calendars: bool) -> Self {
        let table = &scan.table;
        let mut estimate = Self::of_rows(table_rows(table));
        let rows = estimate.rows;
        let source = estimate.add_source(rows);
        let is_calendar =
            calendars && table.columns.iter().any(|column| holds_each_day_once(column, rows));
        estimate.sources[source].is_calendar = is_calendar;
        estimate.sources[source].reference_length =
            table.foreign_keys.iter().map(|key| key.columns.len()).max().unwrap_or(0);
        estimate.sources[source].key = match table.primary_key.len() {
            0 => CompositeKey::Unknown,
            1 => CompositeKey::None,
            parts => CompositeKey::Parts(parts),
        };

        let mut read = wanted.clone();
        scan.filter.iter().for_each(|filter| filter.for_each_column(&mut |id| _ = read.insert(id)));
        estimate.slots.reserve(scan.columns.len());
        for &(id, position) in scan.columns.iter().filter(|(id, _)| read.contains(*id)) {
            let mut profile = stored_profile(table, position, rows);
            if is_calendar && rises_with_the_date(&profile, rows) {
                profile.timeline = Some(scan.columns[0].0);
            }
            let is_key =
                (profile.distinct >= rows && table.rows.is_some() && is_counted(table, position))
                    || table.primary_key == [position];
            let is_part = !is_key && table.primary_key.contains(&position);
            let part_of = if is_part { Sources::only(source) } else { Sources::NONE };
            let runs = match table.columns[position].statistics.run_length {
                Some(length) if profile.shape != Shape::Unknown => {
                    bounded(rows / length.max(1.0) / profile.distinct) as f32
                }
                _ => f32::INFINITY,
            };
            estimate.slots.push(Slot { is_key, part_of, runs, ..Slot::new(id, source, profile) });
        }
        let reading = Reading::of(scan, &estimate, wanted);
        let kept = scan.filter.as_ref().map_or(1.0, |filter| estimate.filter(filter, wanted));
        if let Some((reading, shares)) = reading {
            estimate.apply_sample(reading, shares, kept);
        }
        estimate.fractional_rows = 1.0;
        estimate.keep_only(wanted);
        estimate
    }

    pub(super) fn of_values(values: &Values, columns: &Columns) -> Self {
        let mut estimate = Self::of_rows(values.rows.len() as f64);
        let rows = estimate.rows;
        let source = estimate.add_source(rows);
        for (position, &id) in values.columns.iter().enumerate() {
            let cells = || values.rows.iter().filter_map(|row| row.get(position));
            let literals = || {
                cells()
                    .filter_map(|cell| if let Expr::Literal(it) = cell { Some(it) } else { None })
            };
            let distinct = cells().collect::<FxHashSet<_>>().len() as f64;
            let points = || literals().filter_map(|literal| literal.point());
            let bounds = points().reduce(f64::min).zip(points().reduce(f64::max));
            let profile = Profile {
                nulls: literals().filter(|literal| literal.is_null()).count() as f64 / rows,
                range: bounds.and_then(|(low, high)| Range::new(low, high, distinct)),
                width: Some(columns[id].data_type.default_width()),
                ..Profile::even(distinct, rows)
            };
            estimate
                .slots
                .push(Slot { is_key: distinct >= rows, ..Slot::new(id, source, profile) });
        }
        estimate
    }
}

pub(crate) fn table_rows(table: &Table) -> f64 {
    bounded(table.rows.unwrap_or(DEFAULT_ROWS))
}

fn is_counted(table: &Table, position: usize) -> bool {
    table.columns[position].statistics.distinct.is_some()
}

fn stored_profile(table: &Arc<Table>, position: usize, rows: f64) -> Profile {
    let column = &table.columns[position];
    let statistics = &column.statistics;
    let bounds = bounds(column);
    let is_whole = column.data_type.is_integer() || column.data_type == DataType::Date;
    let possible = match column.data_type {
        DataType::Boolean => Some(2.0),
        _ => bounds.filter(|_| is_whole).map(|(low, high)| high - low + 1.0),
    };
    let counted = match statistics.distinct {
        _ if table.primary_key == [position] => Some(rows),
        Some(distinct) if distinct >= rows * NEARLY_ALL => Some(rows),
        // Whole numbers that nearly fill their range do fill it, and the sketch is a little off.
        Some(distinct) => possible.filter(|all| distinct >= all * 0.98).or(Some(distinct)),
        None => possible,
    };
    let plain = match counted {
        Some(distinct) => Profile::even(distinct.min(rows), rows),
        None => Profile::unknown(rows),
    };
    let points = possible.filter(|_| statistics.distinct.is_none()).or(counted).unwrap_or(rows);
    Profile {
        nulls: share(statistics.null_fraction.filter(|_| column.nullable).unwrap_or(0.0)),
        range: bounds.and_then(|(low, high)| Range::new(low, high, bounded(points))),
        frequent: Frequent::of(table, position),
        histogram: Histogram::of(table, position),
        width: statistics.width.filter(|width| width.is_finite() && *width >= 0.0),
        ..plain
    }
}

fn bounds(column: &TableColumn) -> Option<(f64, f64)> {
    let statistics = &column.statistics;
    let min = statistics.min.as_ref().or(statistics.histogram.first())?;
    Some((min.point()?, statistics.max.as_ref().or(statistics.histogram.last())?.point()?))
}

/// Whether the column makes its table a calendar: a row per day, for more than a year.
fn holds_each_day_once(column: &TableColumn, rows: f64) -> bool {
    let is_about_rows = |count: f64| count.min(rows) >= count.max(rows) * NEARLY_ALL;
    matches!(column.data_type, DataType::Date | DataType::Timestamp)
        && rows > DAYS_PER_YEAR
        && column.statistics.distinct.is_some_and(is_about_rows)
        && bounds(column).is_some_and(|(first, last)| is_about_rows(last - first + 1.0))
}

/// Whether a calendar's column names periods that never return, as a year does and a month does not.
fn rises_with_the_date(profile: &Profile, days: f64) -> bool {
    let repeats_yearly = match profile.range {
        Some(range) => range.high <= DAYS_PER_YEAR + 1.0,
        None => profile.distinct <= 12.0,
    };
    !repeats_yearly && profile.distinct >= days / DAYS_PER_YEAR * NEARLY_ALL
}
