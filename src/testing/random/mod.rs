//! Seeded random queries, with their tables and their cluster, which shrink when a property fails.

mod expr;
mod query;
mod recipe;
mod tables;

use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use quickcheck::{Arbitrary, Gen};

use self::recipe::Recipe;
pub(super) use self::tables::{hash_function, random_layout};
use super::reference::Data;
use super::tree::logical_text;
use crate::catalog::{Catalog, Table, TableFile};
use crate::plan::{Cluster, ColumnId, DataType, LogicalPlan, SortKey};

/// Names the seeds to try in place of a test's own, as in `5000..90000`.
const SEEDS_VARIABLE: &str = "EXCHEQUER_SEEDS";
/// How many failing seeds are named, and how many of those are shrunk and shown.
const MOST_FAILURES: usize = 20;
const MOST_SHRUNK: usize = 3;

/// A query of up to six operators above its scans, each with up to four keys.
#[derive(Clone)]
pub(crate) struct Case {
    pub seed: u64,
    pub cluster: Cluster,
    tables: Vec<Arc<Table>>,
    recipe: Recipe,
}

/// A property of cases, whose error says how it fails.
type Property = fn(&Case) -> Result<(), String>;

/// Tries a property on the cases of the first `count` seeds, and shrinks the first that fail.
pub(crate) fn for_all(count: u64, property: Property) {
    let seeds = std::env::var(SEEDS_VARIABLE).map_or(0..count, |range| {
        let (first, end) = range.split_once("..").expect("seeds are written FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let failure = |case: Case| {
        let outcome = std::panic::catch_unwind(|| property(&case));
        Some((outcome.unwrap_or_else(|_| Err("it panics".into())).err()?, case))
    };
    let failing = seeds.filter(|seed| failure(Case::new(*seed)).is_some());
    let failing = Vec::from_iter(failing.take(MOST_FAILURES));
    for seed in failing.iter().take(MOST_SHRUNK) {
        let first = failure(Case::new(*seed));
        let shrunk = std::iter::successors(first, |(_, case)| case.shrink().find_map(failure));
        if let Some((fault, case)) = shrunk.last() {
            println!("Seed {seed} shrinks to {case:?}\n{fault}");
        }
    }
    assert!(failing.is_empty(), "seeds {failing:?} fail; choose some with {SEEDS_VARIABLE}");
}

impl Case {
    pub fn new(seed: u64) -> Self {
        Self::arbitrary(&mut Gen::from_size_and_seed(6, seed))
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

impl Arbitrary for Case {
    fn arbitrary(source: &mut Gen) -> Self {
        // Single bytes, since quickcheck favours the extremes of a wider integer.
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let seed = u64::from_le_bytes(std::array::from_fn(|_| *source.choose(&bytes).unwrap()));
        let random = &mut Rng::with_seed(seed);
        let shapes = [(1, 1), (1, 3), (4, 1), (2, 2), (3, 2), (3, 2), (4, 4), (8, 3)];
        let (workers, streams) = random.one_of(&shapes);
        // Nothing may be concluded from the equality of floats.
        let number = if random.chance(0.1) { DataType::Double } else { DataType::BigInt };
        let tables = tables::random_tables(&number, random);
        let operators = random.usize(1..=source.size()).max(random.usize(1..=source.size()));
        let recipe = Recipe::query(operators, random);
        Self { seed, cluster: Cluster { workers, streams }, tables, recipe }
    }

    fn shrink(&self) -> Box<dyn Iterator<Item = Self>> {
        let recipes = self.recipe.smaller().into_iter();
        let mut smaller: Vec<_> = recipes.map(|recipe| Self { recipe, ..self.clone() }).collect();
        for (position, table) in self.tables.iter().enumerate() {
            for plainer in tables::plainer(table) {
                let mut case = self.clone();
                case.tables[position] = Arc::new(plainer);
                smaller.push(case);
            }
        }
        Box::new(smaller.into_iter())
    }
}

impl fmt::Debug for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = logical_text(&self.plan());
        writeln!(f, "{:?}\n{text}", self.cluster)?;
        let mut scanned =
            self.tables.iter().filter(|table| text.contains(&format!("scan {}", table.name)));
        scanned.try_for_each(|table| writeln!(f, "{}", crate::json::encode(&TableFile::of(table))))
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
