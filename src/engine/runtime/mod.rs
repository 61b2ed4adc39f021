//! What a running query needs on any kind of worker: its job, its state, and its measurements.

pub(super) mod channel;
pub(super) mod codec;
pub(super) mod custom;
pub(super) mod failure;
pub(super) mod job;
pub(super) mod measure;
pub(super) mod query;
