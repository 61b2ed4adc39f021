//! Turns a logical query plan into the cheapest correct distributed plan.

pub mod catalog;
mod error;
pub mod plan;
pub mod property;

pub use error::{Error, ErrorKind, Result};
