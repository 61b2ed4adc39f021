//! Random queries, a reference interpreter and plans placed by hand, for our tests and a host's.

// Only our own tests shrink a query, or have the interpreter run a distributed plan.
#![cfg_attr(not(test), allow(dead_code))]

pub mod conformance;
#[cfg(test)]
mod edit;
#[cfg(test)]
mod guess;
#[cfg(test)]
mod hosted;
#[cfg(test)]
pub(crate) mod placed;
#[cfg(test)]
mod properties;
pub(crate) mod random;
pub(crate) mod reference;
#[cfg(test)]
mod tree;
