//! The library, through its public interface.

mod built;
#[cfg(feature = "sql")]
mod cliffs;
mod costs;
mod embedding;
mod extending;
mod extensions;
#[path = "fixtures/host_1.rs"]
#[rustfmt::skip]
mod host_1;
mod inspecting;
mod joins;
#[cfg(feature = "sql")]
mod large_clusters;
mod layers;
mod memory;
mod placement;
mod queries;
mod replanning;
#[cfg(feature = "sql")]
mod shapes;
mod sketch;
mod tpch;
mod written;
