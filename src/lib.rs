//! Turns a logical query plan into the cheapest correct distributed plan.

pub mod catalog;
mod choice;
pub mod cost;
mod error;
mod estimate;
mod explore;
mod format;
mod fragment;
mod greedy;
mod memo;
mod optimizer;
mod place;
pub mod plan;
mod prepare;
pub mod property;
#[cfg(any(feature = "sql", feature = "substrait"))]
mod rewrite;
pub mod rule;
mod space;
#[cfg(test)]
mod testing;
mod verify;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "execute")]
mod data;
#[cfg(feature = "execute")]
mod execute;
#[cfg(feature = "sql")]
pub mod sql;

pub use error::{Error, ErrorKind, Result};
pub use optimizer::{Optimizer, OptimizerBuilder, Strategy};
