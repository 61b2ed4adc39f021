//! `exchequer compare`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::bench::{Comparison, Findings, Report, ReportFormat, Thresholds};
use crate::cli::{output, render, usage};

/// Compare a saved run of a benchmark with a baseline
///
/// Each is a file that `bench` wrote, or a CSV file with a column `query` and columns such as
/// `rows_moved` and `bytes_moved`.
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer compare before.json after.json
  exchequer compare before.json after.json --max-ratio cost=1.01 --max-mean execute_ms=1.1
  exchequer compare presto.csv after.json --format html > against-presto.html")]
pub(crate) struct Compare {
    /// The figures to divide by
    baseline: PathBuf,
    /// The run to judge
    run: PathBuf,
    /// How to print the comparison
    #[arg(long, default_value = "text")]
    format: ReportFormat,
    #[command(flatten)]
    thresholds: Thresholds,
}

impl Compare {
    pub fn execute(self) -> Result<()> {
        let (baseline, run) = (Report::read(&self.baseline)?, Report::read(&self.run)?);
        let findings = Findings::new(&run, Comparison::against(&run, &baseline, &self.baseline));
        let comparisons = &findings.comparisons;
        if comparisons.iter().all(|each| each.metrics.is_empty() && each.newly_failing.is_empty()) {
            return Err(usage("the two files have no figure for the same query"));
        }
        output::print(match self.format {
            ReportFormat::Text => findings.comparisons_as_text(),
            ReportFormat::Json => output::json(&findings),
            ReportFormat::Csv => Comparison::csv(comparisons),
            ReportFormat::Html => render::benchmark_page(&findings),
        })?;
        self.thresholds.check(comparisons)
    }
}
