//! Our types, expressions and functions as DataFusion's, and back. The engine shares it.

mod arithmetic;
pub(crate) mod expr;
pub(super) mod functions;
pub(super) mod intervals;
mod power;
pub(super) mod session;
pub(crate) mod types;
