//! `exchequer run`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::input::{Execution, Planner, Planning, RowCountFile, Source, Subject, Workload};
use crate::cli::result::{Printer, ResultFormat};
use crate::cli::{output, usage};
use crate::engine::storage::Purpose;

/// Run a query, and print its result
///
/// QUERY may also be a saved or edited plan, which is verified and then run as it stands.
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer run --data sales/ -c 'select shop, sum(total) from sales group by shop'
  exchequer run tpch/q5 --data tpch:0.1 --format csv --metrics measured.json
  exchequer run report.sql --data sales/ --cluster http://127.0.0.1:7001,http://127.0.0.1:7002
  exchequer run plan.json --data sales/")]
pub(crate) struct Run {
    #[command(flatten)]
    source: Source,
    /// How to print the rows
    #[arg(long, default_value = "table")]
    format: ResultFormat,
    /// Also write the measured plan as JSON
    #[arg(long, value_name = "FILE", value_parser = output::destination)]
    metrics: Option<PathBuf>,
    /// Also write the rows that were measured, as a file for --row-counts
    #[arg(long, value_name = "FILE", value_parser = output::destination)]
    save_row_counts: Option<PathBuf>,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let planning = self.planning.clone().on(&self.execution);
        let subject = Subject::open(&self.source, &planning, Purpose::Run)?;
        if let Ok(workload) = subject.workload()
            && workload.settings.strategy == Planner::Datafusion
        {
            return self.run_baseline(workload);
        }
        self.execution.check(false)?;
        let mut plan = subject.plan()?;
        let mut printer = Printer::new(self.format);
        let counted =
            self.save_row_counts.as_ref().map(|path| subject.workload().map(|it| (path, it)));
        let (counted, replanner) = (counted.transpose()?, subject.replanner(&planning)?);
        let engine = self.execution.engine(plan.cluster)?;
        let report = engine.run_with(&mut plan, replanner.as_ref(), &mut printer)?;
        printer.finish()?;
        if let Some((path, workload)) = counted {
            RowCountFile::measured(workload, &plan, &report.exhausted)?.save(path)?;
        }
        self.metrics.iter().try_for_each(|path| output::save(path, plan.to_json()))
    }

    fn run_baseline(&self, workload: &Workload) -> Result<()> {
        if self.metrics.is_some() {
            return Err(usage(
                "--metrics writes a plan of ours; `bench --execute` measures --strategy datafusion",
            ));
        }
        if workload.settings.adaptive || self.save_row_counts.is_some() {
            return Err(usage(
                "--strategy datafusion takes neither --adaptive nor --save-row-counts",
            ));
        }
        if workload.settings.steers_search() {
            return Err(usage("--strategy datafusion takes no rule or pin"));
        }
        let engine = self.execution.engine(workload.settings.cluster())?;
        let mut printer = Printer::new(self.format);
        engine.baseline(&workload.query().sql()?, &workload.catalog, Some(&mut printer))?;
        printer.finish()
    }
}
