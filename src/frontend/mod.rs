//! Query languages, each read into a logical plan.

#[cfg(feature = "sql")]
pub mod sql;
#[cfg(feature = "substrait")]
pub(crate) mod substrait;
