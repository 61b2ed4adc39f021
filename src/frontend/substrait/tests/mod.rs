//! Tests of Substrait. The plans at the top of `fixtures` are from DataFusion's producer.

#[cfg(feature = "cli")]
mod answers;
mod build;
mod reading;
mod refusing;
#[cfg(feature = "cli")]
mod specification;
mod writing;

use std::path::{Path, PathBuf};

use serde_json::Value as Json;

use crate::catalog::Catalog;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::{Optimizer, Result};

fn fixtures() -> Vec<PathBuf> {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("src/frontend/substrait/tests/fixtures");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut plans: Vec<_> =
        files.filter(|it| it.extension().is_some_and(|it| it == "substrait")).collect();
    plans.sort();
    assert_eq!(plans.len(), 11);
    plans
}

/// Reads a plan on the tables that it declares.
fn read(plan: &Json) -> Result<LogicalPlan> {
    LogicalPlan::from_substrait(plan.to_string().as_bytes(), &Catalog::default())
}

fn optimized(plan: &LogicalPlan) -> DistributedPlan {
    Optimizer::builder().build().unwrap().optimize(plan).unwrap()
}
