//! Tests that run plans. `EXCHEQUER_ROUNDS=20` makes the random ones twenty times as long.

mod adaptive;
mod benchmarks;
pub mod cases;
mod extensions;
mod faults;
pub mod harness;
mod measures;
mod placed;
mod placements;
mod random;
mod runtime_filters;
pub mod samples;
mod timestamps;
mod types;
mod writes;
