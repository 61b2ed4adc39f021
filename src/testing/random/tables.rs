//! Random tables, and rows for them.

use std::sync::Arc;

use fastrand::Rng;

use super::Dice;
use super::expr::literal;
use crate::catalog::{ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn};
use crate::plan::DataType;
use crate::property::HashFunction;
use crate::testing::reference::Cell;

pub(super) const NAMES: [&str; 3] = ["t", "u", "v"];

/// The value that skewed columns are full of, in statistics and in rows.
const HEAVY: i64 = 1;

pub(super) fn random_tables(number: &DataType, random: &mut Rng) -> Vec<Arc<Table>> {
    let mut tables: Vec<Arc<Table>> = Vec::new();
    for name in NAMES {
        let names = &["a", "b", "c", "d"][..random.usize(2..=4)];
        let columns = names.iter().map(|name| TableColumn::new(name, number.clone()));
        let mut table = Table::new(name, columns.collect());
        let positions: Vec<usize> = (0..names.len()).collect();
        table.columns.iter_mut().for_each(|column| column.nullable = random.chance(0.8));
        let key_length = random.one_of(&[0, 0, 0, 1, 1, 2]);
        table.set_primary_key(random.some_of(&positions, key_length));
        table.layout = random_layout(&table, random);
        let order_length = random.one_of(&[0, 0, 0, 1, 2]);
        for column in random.some_of(&positions, order_length) {
            let descending = random.chance(0.2);
            table.sorted_by.push(StoredOrder { column, descending, nulls_first: descending });
        }
        let keyed = tables.iter().find(|other| other.primary_key.len() == 1);
        if let Some(other) = keyed.filter(|_| random.chance(0.3)) {
            let columns = random.some_of(&positions, 1);
            table.foreign_keys.push(ForeignKey { columns, table: other.name.clone() });
        }
        if random.chance(0.9) {
            let rows = random.one_of(&[0.0, 20.0, 1e3, 1e5, 1e6, 1e6, 1e7, 1e8, 1e9]);
            table.rows = Some(rows);
            for (position, column) in table.columns.iter_mut().enumerate() {
                if table.primary_key != [position] {
                    column.statistics = statistics(column, rows, random);
                }
            }
        }
        tables.push(Arc::new(table));
    }
    tables
}

pub(in crate::testing) fn random_layout(table: &Table, random: &mut Rng) -> Layout {
    let columns = table.columns.len();
    match random.u8(..11) {
        10 => {
            let key = random.usize(..columns);
            let bounds = random.one_of(&[&[1, 2, 3, 4][..], &[1, 2, 3, 4], &[3, 1]]).iter();
            Layout::Range(
                vec![key],
                bounds.map(|it| vec![literal(*it, &table.columns[key].data_type)]).collect(),
            )
        }
        0 => Layout::Single,
        1 => Layout::Replicated,
        2..6 => {
            let count = random.one_of(&[1, 1, 2]);
            let keys = random.some_of(&Vec::from_iter(0..columns), count);
            Layout::Hash(keys, hash_function(random))
        }
        _ => Layout::Spread,
    }
}

pub(in crate::testing) fn hash_function(random: &mut Rng) -> HashFunction {
    match random.u8(..8) {
        0 => HashFunction { name: None, buckets: Some(random.one_of(&[2, 16])) },
        1 => HashFunction { name: Some("own".into()), buckets: Some(16) },
        _ => HashFunction::default(),
    }
}

fn statistics(column: &TableColumn, rows: f64, random: &mut Rng) -> ColumnStatistics {
    let distinct = random.one_of(&[2.0, 50.0, 1e4, rows / 10.0, rows]).min(rows);
    let is_skewed = distinct > 100.0 && random.chance(0.25);
    // Bounds that are drawn between these part the rows of the tests.
    let [min, max] = [0, 3.max(distinct as i64)]
        .map(|end| (distinct <= 50.0).then(|| literal(end, &column.data_type)));
    ColumnStatistics {
        min,
        max,
        distinct: random.chance(0.9).then_some(distinct),
        null_fraction: column.nullable.then(|| random.one_of(&[0.0, 0.0, 0.01, 0.4])),
        frequent: Vec::from_iter(is_skewed.then(|| (literal(HEAVY, &column.data_type), 0.4))),
        ..ColumnStatistics::default()
    }
}

/// The table with one promise less, in each way.
pub(super) fn plainer(table: &Table) -> Vec<Table> {
    let mut plainer = vec![table.clone(); 5];
    plainer[0].layout = Layout::Spread;
    plainer[1].primary_key.clear();
    plainer[2].sorted_by.clear();
    plainer[3].foreign_keys.clear();
    plainer[4].columns.iter_mut().for_each(|column| column.statistics = Default::default());
    plainer.retain(|other| other != table);
    plainer
}

pub(super) fn rows(table: &Table, random: &mut Rng) -> Vec<Vec<Cell>> {
    let (nulls, skew) = (random.one_of(&[0.0, 0.1, 0.3]), random.one_of(&[0.0, 0.0, 0.5]));
    let mut rows: Vec<Vec<Cell>> = Vec::new();
    for _ in 0..random.one_of(&[0, 1, 3, 6, 8, 8, 10, 10, 12, 12]) {
        let cell = |column: &TableColumn| match column.nullable && random.chance(nulls) {
            true => Cell::Null,
            false => Cell::Number(if random.chance(skew) { HEAVY } else { random.i64(0..5) }),
        };
        let row: Vec<Cell> = table.columns.iter().map(cell).collect();
        let key = &table.primary_key;
        if key.is_empty() || !rows.iter().any(|other| key.iter().all(|at| other[*at] == row[*at])) {
            rows.push(row);
        }
    }
    rows
}
