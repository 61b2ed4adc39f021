//! `exchequer weights`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::input::{self, Execution, Planning, Settings, Source, Workload};
use crate::cli::{fit, output, usage};
use crate::engine::storage::Purpose;
use crate::notice::warn;

/// The network's weight for workers that hand each other their batches.
const NO_NETWORK_GBIT: f64 = 1e6;

/// Print the cost weights, as a file for --weights, or fit them to a machine or a cluster
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer weights > weights.json
  exchequer weights --fit > weights.json
  exchequer weights --fit queries/ --data sales/ --cluster 10.0.0.1:7001,10.0.0.2:7001 > weights.json
  exchequer explain tpch/q9 --weights weights.json")]
pub(crate) struct Weights {
    /// Run several plans of each query, and fit the weights to the CPU time of their nodes
    #[arg(long)]
    fit: bool,
    /// The queries to fit on [default: built-in ones, for TPC-H's tables]
    #[arg(value_name = "SUITE", requires = "fit")]
    suite: Option<PathBuf>,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
}

impl Weights {
    pub fn execute(self) -> Result<()> {
        let mut planning = self.planning.on(&self.execution);
        self.execution.check(false)?;
        if !self.fit {
            if planning.data.is_some() || !self.execution.cluster.is_empty() {
                return Err(usage("--data and --cluster need --fit"));
            }
            let weights = Settings::default().with(&planning)?.weights;
            return weights.check().and_then(|()| output::print(input::weights::to_json(&weights)));
        }
        let sql = self.suite.is_none().then(|| fit::PROBES.to_owned());
        if sql.is_some() {
            planning.data.get_or_insert_with(|| "tpch:1".into());
        }
        let source = Source { path: self.suite, sql };
        let workload = Workload::open(&source, &planning, Purpose::Run)?;
        if source.sql.is_some() && workload.logical(workload.query()).is_err() {
            return Err(usage("the built-in queries need TPC-H's tables; name a SUITE for others"));
        }
        let engine = self.execution.engine(workload.settings.cluster())?;
        if cfg!(debug_assertions) {
            warn("this build is not optimized, so its weights suit no other: use `--release`");
        }
        // What the options say of the cluster stands. The rest follows from where the workers are.
        let mut found = Settings::default();
        if engine.is_on_this_machine() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            found.weights.shared_cores = cores as f64;
        }
        if !engine.is_remote() {
            found.weights.network_gbit_per_second = NO_NETWORK_GBIT;
        }
        let given = found.with(&planning)?.weights;
        let weights = fit::fit(&fit::measure(&workload, &engine)?, &given)?;
        output::print(input::weights::to_json(&weights))
    }
}
