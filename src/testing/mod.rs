//! What tests share: plans placed by hand, random queries, and a reference interpreter.

pub(crate) mod edit;
pub(crate) mod placed;
pub(crate) mod random;
pub(crate) mod reference;
mod tree;
