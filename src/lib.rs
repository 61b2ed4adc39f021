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
//! | join algorithms | [`plan::JoinAlgorithm`] and [`rule::RuleSet::add_function`] |
//! | the plan, in mid-query | [`Optimizer::replan`] |
//!
//! [`conformance`] tests an engine against all that plans assume of it.

#![warn(missing_docs)]
#![forbid(unsafe_code)]

pub mod catalog;
pub mod cost;
#[cfg(feature = "execute")]
mod engine;
mod error;
mod format;
mod frontend;
pub mod host;
mod interrupt;
mod json;
#[cfg(feature = "cli")]
mod notice;
mod optimizer;
pub mod plan;
pub mod property;
pub mod rule;
mod stack;
mod testing;
mod verify;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "execute")]
pub use engine::plugin;
pub use error::{Error, ErrorKind, Result};
#[cfg(feature = "sql")]
pub use frontend::sql;
pub use optimizer::{FinishedStage, Optimizer, OptimizerBuilder, Strategy, inspect};
pub use testing::conformance;
