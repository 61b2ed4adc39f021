//! Seeded random queries, with their tables and their cluster.

mod expr;
mod query;
mod recipe;
#[cfg(test)]
mod shrink;
mod tables;

use std::sync::Arc;

use fastrand::Rng;

use self::recipe::Recipe;
#[cfg(test)]
pub(crate) use self::shrink::for_all;
#[cfg(test)]
pub(super) use self::tables::{hash_function, random_layout};
use super::reference::Data;
use crate::catalog::{Catalog, Table};
use crate::plan::{Cluster, ColumnId, DataType, LogicalPlan, SortKey};

const MOST_OPERATORS: usize = 6;

/// A query of up to six operators above its scans, each with up to four keys.
#[derive(Clone)]
pub(crate) struct Case {
    pub seed: u64,
    pub cluster: Cluster,
    tables: Vec<Arc<Table>>,
    recipe: Recipe,
}

impl Case {
    pub fn drawn(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        let shapes = [(1, 1), (1, 3), (4, 1), (2, 2), (3, 2), (3, 2), (4, 4), (8, 3)];
        let (workers, streams) = random.one_of(&shapes);
        // Nothing may be concluded from the equality of floats.
        let number = if random.chance(0.1) { DataType::Double } else { DataType::BigInt };
        let tables = tables::random_tables(&number, random);
        let operators = random.usize(1..=MOST_OPERATORS).max(random.usize(1..=MOST_OPERATORS));
        let recipe = Recipe::query(operators, random);
        Self { seed, cluster: Cluster { workers, streams }, tables, recipe }
    }

    pub fn plan(&self) -> LogicalPlan {
        query::build(&self.recipe, &self.tables).expect("a random query is well formed")
    }

    pub fn catalog(&self) -> Catalog {
        let mut catalog = Catalog::default();
        self.tables.iter().for_each(|table| catalog.add(Table::clone(table)));
        catalog
    }

    /// A few rows for each table. They keep its promises, but have nothing to do with its statistics.
    pub fn data(&self, random: &mut Rng) -> Data {
        self.tables.iter().map(|table| (table.name.clone(), tables::rows(table, random))).collect()
    }
}

/// The draws that random plans are made of.
pub(super) trait Dice {
    fn chance(&mut self, probability: f64) -> bool;

    fn one_of<T: Clone>(&mut self, items: &[T]) -> T;

    /// Up to `count` different items. Early ones are likelier, so that draws often share some.
    fn some_of<T: Clone>(&mut self, items: &[T], count: usize) -> Vec<T>;

    fn order(&mut self, columns: &[ColumnId], count: usize) -> Vec<SortKey> {
        let keys = self.some_of(columns, count).into_iter().map(|column| {
            let descending = self.chance(0.2);
            SortKey { column, descending, nulls_first: descending != self.chance(0.1) }
        });
        keys.collect()
    }
}

impl Dice for Rng {
    fn chance(&mut self, probability: f64) -> bool {
        self.f64() < probability
    }

    fn one_of<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.usize(..items.len())].clone()
    }

    fn some_of<T: Clone>(&mut self, items: &[T], count: usize) -> Vec<T> {
        let mut left = items.to_vec();
        let draw = |_| left.remove(self.usize(..left.len()).min(self.usize(..left.len())));
        (0..count.min(items.len())).map(draw).collect()
    }
}
