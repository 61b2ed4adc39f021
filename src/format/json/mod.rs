//! Plans as JSON, which `schemas/plan.schema.json` describes.
//!
//! People edit these files. So reading refuses only what it cannot understand, and fills in what
//! follows from the rest.

mod fragments;
mod print;
mod read;
mod read_operator;
mod read_part;
mod write;
mod write_operator;
mod write_part;

use crate::plan::{DistributedPlan, FrameUnit, ScanMode};
use crate::{Error, ErrorKind, Result, json};

const VERSION: u64 = 1;

/// A node and an operator of an expression take two levels each.
const MAX_DEPTH: usize = 4096;

const SCAN_MODES: [(ScanMode, &str); 3] =
    [(ScanMode::Stored, "stored"), (ScanMode::OneCopy, "one_copy"), (ScanMode::Share, "share")];

const FRAME_UNITS: [(FrameUnit, &str); 3] =
    [(FrameUnit::Rows, "rows"), (FrameUnit::Range, "range"), (FrameUnit::Groups, "groups")];

/// Enough stack to read, write and drop a document nested as deeply as allowed, in a debug build.
/// Only the pages that are touched cost anything.
const STACK_BYTES: usize = 16 << 20;

impl DistributedPlan {
    /// The plan as a JSON document, with the tables that it scans. Equal plans give equal bytes.
    pub fn to_json(&self) -> String {
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, || print::print(write::plan(self)))
    }

    /// Reads what [`Self::to_json`] wrote, or an edited copy. It does not verify the plan.
    ///
    /// The text may be up to 64 MiB long, and nest 4,096 levels deep.
    pub fn from_json(text: &str) -> Result<Self> {
        let read = || read::plan(&json::parse(text, "plan", MAX_DEPTH)?);
        stacker::maybe_grow(STACK_BYTES, STACK_BYTES, read).map_err(|e| malformed(e.to_string()))
    }
}

fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Plan, message)
}
