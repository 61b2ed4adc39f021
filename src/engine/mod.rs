//! Runs plans on workers, through DataFusion and datafusion-distributed.
//!
//! A coordinator sends our own plan to every task. Each worker turns its fragment into DataFusion's
//! operators (`lower`), so no optimizer but ours ever sees the plan. Scheduling and transport are
//! datafusion-distributed's. The workers are the command's own (`cluster`), or an application's
//! (`plugin`).

#[cfg(feature = "cli")]
mod cluster;
mod lower;
pub mod plugin;
mod runtime;
mod schedule;
#[cfg(feature = "cli")]
pub(crate) mod storage;
#[cfg(all(test, feature = "cli"))]
pub(crate) mod tests;

#[cfg(feature = "cli")]
pub(crate) use cluster::{BaselineReport, Engine, RunLimits, RunReport, Sink, serve};
pub(crate) use runtime::custom::Exec;
#[cfg(feature = "cli")]
pub(crate) use runtime::{custom::new_batch, failure::panic_text, lock};
