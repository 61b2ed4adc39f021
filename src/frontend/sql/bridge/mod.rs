//! Our types, expressions and functions as DataFusion's, and back. The engine shares it.

mod arithmetic;
pub(crate) mod expr;
pub(crate) mod functions;
pub(crate) mod intervals;
pub(super) mod mended;
mod power;
#[cfg(feature = "execute")]
pub(crate) mod pruning;
pub(super) mod session;
pub(crate) mod types;
