//! Refuses catalogs that no data could match.

use std::cmp::Ordering;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Catalog, Layout, Table, TableColumn, find_name, first_repeat, malformed};
use crate::Result;
use crate::plan::{Literal, Value};

/// How far shares may add up to more than 1, since people and programs round them.
const ROUNDING: f64 = 0.005;

impl Catalog {
    /// A catalog of these tables, if their names differ, their foreign keys lead to them, and their
    /// statistics are possible.
    pub(crate) fn checked(mut tables: Vec<Table>) -> Result<Self> {
        if let Some(name) = first_repeat(tables.iter().map(|table| &table.name)) {
            return Err(malformed(format!("two tables are named `{name}`")));
        }
        let names: Vec<Arc<str>> = tables.iter().map(|table| table.name.clone()).collect();
        let key_lengths: FxHashMap<_, _> =
            tables.iter().map(|table| (table.name.clone(), table.primary_key.len())).collect();
        for table in &mut tables {
            check_foreign_keys(table, &names, &key_lengths)
                .map_err(|error| error.at("`foreign_keys`"))
                .and_then(|()| check_statistics(table))
                .map_err(|error| error.at(format_args!("table `{}`", table.name)))?;
        }
        Ok(Self { tables: tables.into_iter().map(Arc::new).collect() })
    }
}

impl Table {
    /// Refuses what a file cannot say but a host can: a position past the last column, a hash
    /// without keys or buckets, or an amount that is no number.
    pub(crate) fn check_fields(&self) -> Result<()> {
        let fault = |cause: String| Err(malformed(format!("table `{}`: {cause}", self.name)));
        let hashed = self.layout.keys();
        match &self.layout {
            Layout::Hash(keys, function) if keys.is_empty() || function.buckets == Some(0) => {
                return fault("its hash needs a key and a bucket".into());
            }
            Layout::Range(keys, bounds) => {
                let is_value = |(key, value): (&usize, &Literal)| {
                    !value.is_null()
                        && self.columns.get(*key).is_some_and(|it| it.data_type == value.data_type)
                };
                let fits =
                    |it: &Vec<Literal>| it.len() == keys.len() && keys.iter().zip(it).all(is_value);
                if keys.is_empty() || !bounds.iter().all(fits) {
                    return fault(
                        "its ranges need a key, and each bound a value of every key".into(),
                    );
                }
            }
            _ => {}
        }
        let referring = self.foreign_keys.iter().flat_map(|key| &key.columns);
        let sorted = self.sorted_by.iter().map(|key| &key.column);
        let mut positions = self.primary_key.iter().chain(hashed).chain(referring).chain(sorted);
        if let Some(position) = positions.find(|position| **position >= self.columns.len()) {
            return fault(format!("a key or an order names column {position}, which it lacks"));
        }
        let is_wrong = |amount: f64| !(0.0..f64::INFINITY).contains(&amount);
        if let Some(rows) = self.rows.filter(|rows| is_wrong(*rows)) {
            return fault(format!("it cannot have {rows} rows"));
        }
        for TableColumn { name, statistics: own, .. } in &self.columns {
            let amounts = [own.distinct, own.null_fraction, own.width, own.run_length];
            let shares = own.frequent.iter().map(|(_, share)| *share);
            if let Some(amount) =
                amounts.into_iter().flatten().chain(shares).find(|it| is_wrong(*it))
            {
                return fault(format!("a statistic of column `{name}` is {amount}"));
            }
        }
        Ok(())
    }
}

/// Also gives each table referred to the letter case of its own name.
fn check_foreign_keys(
    table: &mut Table,
    names: &[Arc<str>],
    key_lengths: &FxHashMap<Arc<str>, usize>,
) -> Result<()> {
    for key in &mut table.foreign_keys {
        if !key_lengths.contains_key(&key.table) {
            let at = find_name("table", &key.table, names.iter().map(|name| &**name))?;
            key.table = names[at].clone();
        }
        let (given, needed) = (key.columns.len(), key_lengths[&key.table]);
        if given != needed {
            return Err(malformed(format!(
                "the `primary_key` of `{}` has {needed} columns, and the reference to it {given}",
                key.table
            )));
        }
    }
    Ok(())
}

pub(super) fn check_statistics(table: &Table) -> Result<()> {
    for column in &table.columns {
        if let Some(cause) = impossibility(column, table.rows) {
            return Err(malformed(format!("column `{}`: {cause}", column.name)));
        }
    }
    Ok(())
}

fn impossibility(column: &TableColumn, rows: Option<f64>) -> Option<String> {
    let statistics = &column.statistics;
    let nulls = statistics.null_fraction.unwrap_or(0.0);
    if nulls > 0.0 && !column.nullable {
        return Some(format!(
            "`null_fraction` is {nulls}, but the column is in the primary key or not nullable"
        ));
    }
    if let (Some(min), Some(max)) = (&statistics.min, &statistics.max)
        && is_less(max, min)
    {
        return Some(format!("`min` ({min}) is above `max` ({max})"));
    }
    if let Some(distinct) = statistics.distinct {
        if let Some(rows) = rows.filter(|rows| distinct > *rows) {
            return Some(format!("`distinct` ({distinct}) is above the table's `rows` ({rows})"));
        }
        if let Some(room) = statistics.values_in_range().filter(|room| distinct > *room) {
            return Some(format!(
                "`distinct` is {distinct}, but only {room} values lie from `min` to `max`"
            ));
        }
        let listed = statistics.frequent.len();
        if listed as f64 > distinct.ceil() {
            return Some(format!("`frequent` lists {listed} values, but `distinct` is {distinct}"));
        }
    }

    if statistics.histogram.len() == 1 {
        return Some("`histogram` needs at least two bounds".into());
    }
    if let Some([first, second]) = statistics.histogram.array_windows().find(|[a, b]| is_less(b, a))
    {
        return Some(format!("`histogram` has {first} before {second}, and must rise"));
    }

    let mut values = statistics.frequent.iter().map(|(value, _)| value);
    if let Some(value) = first_repeat(values.clone()) {
        return Some(format!("`frequent` lists {value} twice"));
    }
    if let Some(value) = values.find(|value| {
        statistics.min.as_ref().is_some_and(|min| is_less(value, min))
            || statistics.max.as_ref().is_some_and(|max| is_less(max, value))
    }) {
        return Some(format!("`frequent` lists {value}, which is not between `min` and `max`"));
    }
    let total = nulls + statistics.frequent.iter().map(|(_, share)| share).sum::<f64>();
    (total > 1.0 + ROUNDING).then(|| {
        format!("the fractions in `frequent` and `null_fraction` add up to {total:.3}, above 1")
    })
}

/// Text is not compared: its order depends on the collation of whatever measured it.
fn is_less(left: &Literal, right: &Literal) -> bool {
    let order = match (&left.value, &right.value) {
        (Value::Integer(left), Value::Integer(right)) => left.partial_cmp(right),
        _ => left.position().zip(right.position()).and_then(|(l, r)| l.partial_cmp(&r)),
    };
    order == Some(Ordering::Less)
}
