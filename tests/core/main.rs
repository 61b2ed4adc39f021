//! The library, through its public interface.

mod embedding;
mod extending;
mod layers;
mod memory;
mod placement;
mod queries;
#[cfg(feature = "sql")]
mod shapes;
mod sketch;
