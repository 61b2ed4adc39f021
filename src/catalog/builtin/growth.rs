//! Carries statistics from one scale to another.

use crate::catalog::{ColumnStatistics, Table, TableColumn};
use crate::plan::{DataType, Value};

/// A column whose values each fill more rows than this has shown all the values it will ever have.
const SATURATED: f64 = 8.0;

/// The table after it, and each table that it refers to, has grown by its `ratio`.
pub(super) fn grow(table: &Table, ratio: impl Fn(&str) -> f64, counters: &[&str]) -> Table {
    let (old_rows, own) = (table.rows.unwrap_or(0.0), ratio(&table.name));
    let rows = (old_rows * own).round().max(1.0);
    let mut grown = Table { rows: Some(rows), ..table.clone() };
    for (position, column) in grown.columns.iter_mut().enumerate() {
        let parent = table.foreign_keys.iter().find(|key| key.columns == [position]);
        let counts_rows = table.primary_key == [position]
            || counters.iter().any(|ending| column.name.ends_with(ending));
        // How the set of values that the column draws from grows, if it holds identifiers.
        let domain = parent.map(|key| ratio(&key.table)).or(counts_rows.then_some(own));
        if own == 1.0 && domain.is_none_or(|domain| domain == 1.0) {
            continue;
        }

        let Some(old_distinct) = column.statistics.distinct else { continue };
        let mut distinct = old_distinct;
        if domain.is_some() || old_distinct * SATURATED > old_rows {
            let room = column.statistics.values_in_range();
            distinct = redraw(old_distinct, room, own, domain.unwrap_or(1.0));
        }
        if let Some(domain) = domain.filter(|domain| *domain != 1.0) {
            stretch_range(column, domain);
            column.statistics.frequent.clear();
        }
        if table.primary_key == [position] {
            distinct = rows;
        }
        set_distinct(&mut column.statistics, old_distinct, distinct, rows);
    }
    grown
}

/// The distinct values after `draws` times as many random draws from `domain` times the `room`.
fn redraw(distinct: f64, room: Option<f64>, draws: f64, domain: f64) -> f64 {
    let Some(room) = room else { return distinct * draws };
    // n draws leave a share exp(-n / room) of the values unseen.
    let unseen = (1.0 - distinct / room).max(0.0);
    room * domain * (1.0 - unseen.powf(draws / domain))
}

fn stretch_range(column: &mut TableColumn, ratio: f64) {
    let largest = if column.data_type == DataType::Int { i32::MAX.into() } else { i64::MAX.into() };
    if let (Some(min), Some(max)) = (&mut column.statistics.min, &mut column.statistics.max)
        && let (Value::Integer(min), Value::Integer(max)) = (&mut min.value, &mut max.value)
    {
        *max = ((*max as f64 * ratio).round() as i128).clamp(1, largest);
        *min = (*min).min(*max);
    }
}

fn set_distinct(statistics: &mut ColumnStatistics, old: f64, new: f64, rows: f64) {
    let filled = rows * (1.0 - statistics.null_fraction.unwrap_or(0.0));
    let most = filled.min(statistics.values_in_range().unwrap_or(filled));
    let new = new.min(most).round().max(old.min(1.0));
    statistics.distinct = Some(new);
    if new > old {
        // The new values take their share from the old ones.
        statistics.frequent.iter_mut().for_each(|(_, share)| *share *= old / new);
    }
    statistics.frequent.truncate(new as usize);
}
