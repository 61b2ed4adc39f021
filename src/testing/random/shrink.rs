//! Tries a property on many cases, and shrinks those on which it fails.

use std::fmt;
use std::sync::Arc;

use quickcheck::{Arbitrary, Gen};

use super::{Case, MOST_OPERATORS, tables};
use crate::catalog::TableFile;
use crate::testing::tree::logical_text;

/// Names the seeds to try in place of a test's own, as in `5000..90000`.
const SEEDS_VARIABLE: &str = "EXCHEQUER_SEEDS";
/// How many failing seeds are named, and how many of those are shrunk and shown.
const MOST_FAILURES: usize = 20;
const MOST_SHRUNK: usize = 3;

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
        Self::arbitrary(&mut Gen::from_size_and_seed(MOST_OPERATORS, seed))
    }
}

impl Arbitrary for Case {
    fn arbitrary(source: &mut Gen) -> Self {
        // Single bytes, since quickcheck favours the extremes of a wider integer.
        let bytes: Vec<u8> = (0..=u8::MAX).collect();
        let seed = u64::from_le_bytes(std::array::from_fn(|_| *source.choose(&bytes).unwrap()));
        Self::drawn(seed)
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
