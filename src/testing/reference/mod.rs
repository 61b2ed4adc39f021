//! A slow, plain interpreter of plans, which shows on a few rows whether a distributed plan gives
//! the rows of its logical plan.
//!
//! It does only what each operator's documentation promises, and whatever that leaves open it does
//! at random: a gather shuffles, a partial step repeats keys, a sort breaks ties anyhow. It trusts
//! the plan, so a window whose input is out of order just gives wrong numbers.

mod answer;
#[cfg(test)]
mod cluster;
mod group;
mod join;
mod logical;
mod row;
mod scalar;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

pub(crate) use self::answer::Answer;
pub(crate) use self::row::Cell;

/// The rows of each table, by its name.
pub(crate) type Data = BTreeMap<Arc<str>, Vec<Vec<Cell>>>;

/// The error says why the query failed.
type Outcome<T> = Result<T, String>;

/// One run of one plan.
struct Run<'a> {
    data: &'a Data,
    random: Rng,
    /// `random(x)` gives `x`, so that answers compare. This count shows if it is evaluated again.
    volatile_calls: usize,
    written: Vec<Vec<Cell>>,
}

impl<'a> Run<'a> {
    fn new(data: &'a Data, random: &mut Rng) -> Self {
        Self { data, random: random.fork(), volatile_calls: 0, written: Vec::new() }
    }
}
