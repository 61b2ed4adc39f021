//! `exchequer weights`.

use crate::Result;
use crate::cli::{input, output};
use crate::cost::CostWeights;

/// Print the default cost weights, as a file for --weights
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer weights > weights.json
  exchequer explain tpch/q9 --weights weights.json")]
pub(crate) struct Weights {}

impl Weights {
    pub fn execute(self) -> Result<()> {
        output::print(input::weights::to_json(&CostWeights::default()))
    }
}
