//! What tests share: plans placed by hand, random queries, and a reference interpreter.

mod edit;
mod guess;
mod hosted;
pub(crate) mod placed;
mod properties;
pub(crate) mod random;
mod reference;
mod tree;
