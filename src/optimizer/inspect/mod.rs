//! Ways to look into a search, for experiments: what lost, other plans, and other row counts.

#[cfg(feature = "cli")]
mod counting;
mod recost;
#[cfg(feature = "cli")]
mod sample;
#[cfg(feature = "cli")]
mod why;
