//! `exchequer analyze`.

use crate::Result;
use crate::cli::input::Ddl;
use crate::cli::output;
use crate::engine::storage::{self, Purpose};

/// Print a catalog with statistics, as JSON
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer analyze --data sales/ > catalog.json
  exchequer analyze --data tpch:100")]
pub(crate) struct Analyze {
    /// The tables: a folder of CSV or Parquet files, tpch:SF, tpcds:SF, or a catalog in JSON
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::AnyPath, required_unless_present = "schema")]
    data: Option<String>,

    #[command(flatten)]
    ddl: Ddl,

    /// Generate tpch:SF or tpcds:SF and measure it, in place of the built-in statistics
    #[arg(long)]
    generate: bool,
}

impl Analyze {
    pub fn execute(self) -> Result<()> {
        let purpose = if self.generate { Purpose::Run } else { Purpose::Plan };
        output::print(
            storage::analyze_declared(self.data.as_deref(), &self.ddl.declaration(), purpose)?
                .to_json(),
        )
    }
}
