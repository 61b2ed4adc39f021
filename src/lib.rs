//! Turns a logical query plan into the cheapest correct distributed plan.

pub mod catalog;
pub mod cost;
mod error;
mod estimate;
mod format;
mod optimizer;
pub mod plan;
mod prepare;
pub mod property;
pub mod rule;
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
