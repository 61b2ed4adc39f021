//! Substrait plans, in and out.
//!
//! | Module | Job |
//! | --- | --- |
//! | `decode` | Turns binary or JSON, of this version or an older one, into current messages. |
//! | `read` | Makes a logical plan of those. |
//! | `write` | Describes a distributed plan. |
//!
//! No type of the `substrait` crate is public, so a host is free to use another version of it.

mod decimal;
mod decode;
mod interval;
mod names;
mod read;
#[cfg(test)]
mod tests;
mod write;

use std::fmt::Display;

use prost::Message;
#[cfg(feature = "cli")]
pub(crate) use read::Engine;

use crate::catalog::Catalog;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::{Error, ErrorKind, Result};

impl LogicalPlan {
    /// Reads a Substrait plan, binary or JSON.
    ///
    /// Tables and their columns are found in `catalog` by name. If it is empty, they are as the plan
    /// declares them, and have no statistics.
    ///
    /// ```
    /// use exchequer::{Optimizer, catalog::Catalog, plan::LogicalPlan};
    ///
    /// let json = r#"{"relations": [{"root": {"names": ["id"], "input": {"read": {
    ///     "namedTable": {"names": ["sales"]},
    ///     "baseSchema": {"names": ["id"], "struct": {"types": [{"i64": {}}]}}}}}}]}"#;
    /// let logical = LogicalPlan::from_substrait(json.as_bytes(), &Catalog::default())?;
    /// let plan = Optimizer::builder().build()?.optimize(&logical)?;
    /// assert!(plan.to_substrait_json()?.contains("exchange"));
    /// # Ok::<(), exchequer::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the plan is malformed, contradicts the catalog, or uses what cannot be planned.
    pub fn from_substrait(bytes: &[u8], catalog: &Catalog) -> Result<Self> {
        with_stack_for(bytes.len(), || read::read(&decode::decode(bytes)?, catalog, None))
    }

    /// As [`Self::from_substrait`], for an engine that must have every function called.
    #[cfg(feature = "cli")]
    pub(crate) fn from_substrait_for(
        engine: &dyn Engine,
        bytes: &[u8],
        catalog: &Catalog,
    ) -> Result<Self> {
        with_stack_for(bytes.len(), || read::read(&decode::decode(bytes)?, catalog, Some(engine)))
    }
}

impl DistributedPlan {
    /// The plan as binary Substrait, with an exchange relation for each exchange, and the phase of
    /// each aggregate.
    ///
    /// # Errors
    /// If Substrait cannot express a part of it, such as a `GROUPS` frame.
    pub fn to_substrait(&self) -> Result<Vec<u8>> {
        with_stack_for(usize::MAX, || Ok(write::write(self)?.encode_to_vec()))
    }

    /// What [`Self::to_substrait`] gives, in the JSON form of Protocol Buffers.
    ///
    /// # Errors
    /// As for [`Self::to_substrait`].
    pub fn to_substrait_json(&self) -> Result<String> {
        with_stack_for(usize::MAX, || {
            serde_json::to_string_pretty(&write::write(self)?)
                .map_err(|cause| malformed(cause.to_string()))
        })
    }
}

/// Runs `work` on a stack that holds the deepest plan of so many bytes. Only the pages that it
/// touches take memory.
fn with_stack_for<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    const LEAST: usize = 1 << 20;
    const PER_LEVEL: usize = if cfg!(debug_assertions) { 128 << 10 } else { 16 << 10 };
    let size = LEAST + PER_LEVEL * (bytes / 2).min(decode::MAX_DEPTH);
    stacker::maybe_grow(size, size, work)
}

/// The steps from the root of a plan to the part at hand. A step is taken back only on success, so
/// after a failure they lead to its place.
#[derive(Default)]
struct Path(Vec<String>);

impl Path {
    fn locate(&self, error: Error, separator: &str) -> Error {
        const SHOWN: usize = 10;
        let error = Error::new(ErrorKind::Plan, error.to_string());
        match self.0.len() {
            0 => error,
            1..=SHOWN => error.at(format_args!("at {}", self.0.join(separator))),
            steps => {
                let (skipped, last) = (steps - SHOWN, self.0[steps - SHOWN..].join(separator));
                error.at(format_args!("{skipped} levels down, at {last}"))
            }
        }
    }
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Plan, message)
}

fn unsupported(construct: impl Display) -> Error {
    malformed(format!("{construct} is not supported"))
}
