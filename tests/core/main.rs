//! The library, through its public interface.

mod embedding;
mod extending;
mod memory;
mod placement;
mod queries;
#[cfg(feature = "sql")]
mod shapes;
mod sketch;
