//! Runs plans on workers, through DataFusion and datafusion-distributed.
//!
//! A coordinator sends our own plan to every task. Each worker turns its fragment into DataFusion's
//! operators (`lower`), so no optimizer but ours ever sees the plan. Scheduling and transport are
//! datafusion-distributed's. The workers are the command's own (`standalone`), or an application's
//! (`hosted`).

mod channel;
mod codec;
mod custom;
mod failure;
pub(crate) mod hosted;
mod job;
mod lower;
mod measure;
mod query;
#[cfg(feature = "cli")]
mod standalone;
#[cfg(all(test, feature = "cli"))]
pub(crate) mod tests;

pub(crate) use custom::Exec;
#[cfg(feature = "cli")]
pub(crate) use failure::panic_text;
#[cfg(feature = "cli")]
pub(crate) use standalone::{BaselineReport, Engine, RunLimits, RunReport, Sink, serve};

/// A coordinator and its workers must agree on it.
const VERSION: &str = concat!("exchequer ", env!("CARGO_PKG_VERSION"));
