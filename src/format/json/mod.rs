//! Plans as JSON, which `schemas/plan.schema.json` describes.
//!
//! People edit these files. So reading refuses only what it cannot understand, and fills in what
//! follows from the rest.

mod document;
mod expr;
mod fragments;
mod logical;
mod mirror;
mod operator;
mod print;
mod property;

pub(super) use self::document::Document;
#[cfg(test)]
pub(super) use self::logical::LogicalDocument;
pub(super) use self::print::print;
use crate::plan::DistributedPlan;
use crate::{Error, ErrorKind, Result, json};

/// A node and an operator of an expression take two levels each.
const MAX_DEPTH: usize = 4096;

/// Enough stack to read, write and drop a document nested as deeply as allowed, in a debug build.
/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 64 << 20;

impl DistributedPlan {
    /// The plan as a JSON document, with the tables that it scans. Equal plans give equal bytes.
    pub fn to_json(&self) -> String {
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || print(json::encode(&Document::of(self))))
    }

    /// Reads what [`Self::to_json`] wrote, or an edited copy. It does not verify the plan.
    ///
    /// The text may be up to 64 MiB long, and nest 4,096 levels deep.
    pub fn from_json(text: &str) -> Result<Self> {
        let read = || {
            let document = json::parse(text, "plan", MAX_DEPTH)?;
            match json::version(&document)? {
                version if (1..=Self::LATEST_VERSION).any(|known| version == f64::from(known)) => {
                    json::decode::<Document>(&document)?.read()
                }
                version => Err(malformed(format!(
                    "the plan is of version {version}, and only versions up to {} can be read",
                    Self::LATEST_VERSION
                ))),
            }
        };
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, read).map_err(|e| malformed(e.to_string()))
    }
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Plan, message)
}
