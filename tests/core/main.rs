//! The library, through its public interface.

mod placement;
#[cfg(feature = "sql")]
mod shapes;
mod sketch;
