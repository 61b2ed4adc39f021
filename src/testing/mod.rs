//! What tests share: plans placed by hand, random plans, and a reference interpreter.

pub(crate) mod placed;
