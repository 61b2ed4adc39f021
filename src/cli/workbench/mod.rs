//! What the commands do, as calls that give their results and print only progress. The Python
//! package is made of these, and they change with it: they are no part of the library's API.
//!
//! Options are given as the command line spells them, so each has one meaning and one check.

mod benchmark;
mod plan;
mod rows;
mod session;

use std::path::PathBuf;
use std::sync::Arc;

pub use benchmark::Benchmark;
pub use plan::{Plan, View};
pub use rows::Rows;
pub use session::Session;

pub use super::command::why::Answer;
use super::input::{Hooks, Planning};
pub use super::input::{NodeWork, SubplanEstimate};
use crate::Result;
use crate::host::Supplied;

/// The stack that the engine needs for the smallest plan, in levels of a recursion.
const ENGINE_LEVELS: usize = 256;

/// Leaves Ctrl-C and warnings to the program that has loaded us.
///
/// Long work calls `is_interrupted` often, on the thread that asked for the work, and fails with
/// [`crate::ErrorKind::Cancelled`] once that is true.
pub fn embed(is_interrupted: fn() -> bool, warn: fn(String)) {
    crate::interrupt::delegate(is_interrupted);
    crate::notice::redirect_warnings(warn);
}

/// Does `work`, and reports a panic as an error.
pub fn caught<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    super::bench::caught(work)
}

/// What a program gives beside options. Its functions are called on the thread that asked for the
/// work, and give `None` to keep our figure.
#[derive(Clone, Debug, Default)]
pub struct Additions {
    hooks: Hooks,
    tables: Option<PathBuf>,
}

impl Additions {
    /// Estimates one subplan at a time.
    pub fn estimator(
        &mut self,
        ask: impl Fn(SubplanEstimate) -> Option<f64> + Send + Sync + 'static,
    ) {
        self.hooks.estimator = Some(Supplied(Arc::new(ask)));
    }

    /// Estimates all subplans of a query at once.
    pub fn batch_estimator(
        &mut self,
        ask: impl Fn(Vec<SubplanEstimate>) -> Vec<Option<f64>> + Send + Sync + 'static,
    ) {
        self.hooks.batch_estimator = Some(Supplied(Arc::new(ask)));
    }

    /// Gives the cost of an operator in microseconds.
    pub fn cost_model(&mut self, price: impl Fn(NodeWork) -> Option<f64> + Send + Sync + 'static) {
        self.hooks.cost_model = Some(Supplied(Arc::new(price)));
    }

    /// Adds rules, each text as a file would hold it.
    pub fn rules(&mut self, texts: Vec<String>) {
        self.hooks.rules = texts;
    }

    /// Adds the tables of a folder to those of `--data`.
    pub fn tables(&mut self, folder: Option<PathBuf>) {
        self.tables = folder;
    }

    fn add_to(&self, planning: &mut Planning) -> Result<()> {
        if self.hooks.estimator.is_some() && self.hooks.batch_estimator.is_some() {
            return Err(super::usage("give an estimator or a batch estimator, and not both"));
        }
        (planning.hooks, planning.ddl.added) = (self.hooks.clone(), self.tables.clone());
        Ok(())
    }
}
