//! Turns a logical query plan into the cheapest correct distributed plan.
//!
//! Describe tables with [`catalog`], build a query with [`plan::PlanBuilder`], and give it to an
//! [`Optimizer`]. It returns a verified [`plan::DistributedPlan`], cut into fragments.
//!
//! ```
#![doc = include_str!("../examples/embed.rs")]
//! ```
//!
//! | To change | See |
//! | --- | --- |
//! | operators | [`plan::Extension`] and [`property`] |
//! | where exchanges go | [`rule::RuleSet`] and [`property::Distribution`] |
//! | costs | [`cost`] |
//! | estimates, or what the engine can do | [`host`] |

#![warn(missing_docs)]
#![forbid(unsafe_code)]

pub mod catalog;
mod choice;
pub mod cost;
#[cfg(feature = "cli")]
mod data;
mod error;
mod estimate;
#[cfg(feature = "execute")]
mod execute;
mod explore;
mod format;
mod fragment;
mod greedy;
pub mod host;
mod json;
mod memo;
#[cfg(feature = "cli")]
mod notice;
mod optimizer;
mod place;
pub mod plan;
#[cfg(feature = "execute")]
pub mod plugin;
mod prepare;
pub mod property;
#[cfg(any(feature = "sql", feature = "substrait"))]
mod rewrite;
pub mod rule;
mod space;
#[cfg(feature = "sql")]
pub mod sql;
mod stack;
#[cfg(feature = "substrait")]
mod substrait;
#[cfg(test)]
mod testing;
mod verify;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use error::{Error, ErrorKind, Result};
pub use optimizer::{Optimizer, OptimizerBuilder, Strategy};
