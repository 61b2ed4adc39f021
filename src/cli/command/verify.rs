//! `exchequer verify`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::{input, output};
use crate::format::counted;
use crate::plan::DistributedPlan;

/// Check a saved or edited plan
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer explain tpch/q3 --format json > plan.json
  exchequer verify plan.json")]
pub(crate) struct Verify {
    /// A plan in JSON, or `-` for standard input
    #[arg(value_name = "PLAN.json")]
    plan: PathBuf,
}

impl Verify {
    pub fn execute(self) -> Result<()> {
        let place = self.plan.display();
        let plan = DistributedPlan::from_json(&input::read(&self.plan)?)
            .and_then(|plan| plan.verify().map(|()| plan))
            .map_err(|error| error.at(&place))?;
        output::print(format_args!(
            "The plan is valid: {} in {}, for {} of {}.",
            counted(plan.nodes().count(), "operator"),
            counted(plan.fragments.len(), "fragment"),
            counted(plan.cluster.workers, "worker"),
            counted(plan.cluster.streams, "stream"),
        ))
    }
}
