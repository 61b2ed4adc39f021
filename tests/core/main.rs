//! The library, through its public interface.

#[cfg(feature = "sql")]
mod cliffs;
mod embedding;
mod extending;
#[path = "fixtures/host_1.rs"]
#[rustfmt::skip]
mod host_1;
#[cfg(feature = "sql")]
mod large_clusters;
mod layers;
mod memory;
mod placement;
mod queries;
#[cfg(feature = "sql")]
mod shapes;
mod sketch;
