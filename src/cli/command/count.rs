//! `exchequer count`.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use crate::Result;
use crate::cli::input::{
    self, Execution, Planning, Query, RowCount, RowCountFile, Settings, Source, Workload,
};
use crate::cli::result::for_each_row;
use crate::cli::sheet::Sheet;
use crate::cli::{failure, output};
use crate::engine::storage::Purpose;
use crate::engine::{Engine, Sink};
use crate::format::{counted, figure};
use crate::notice::note;
use crate::plan::LogicalPlan;

/// Measure the true rows of every subplan that the search considers, as a file for --row-counts
#[derive(clap::Args, Debug)]
#[command(
    mut_arg("path", input::as_suite),
    after_help = "\
Examples:
  exchequer count tpch/q3 --data tpch:0.1 > true.json
  exchequer count tpch/q18 --list
  exchequer bench tpch/q3 --data tpch:0.1 --variant 'true=--row-counts true.json'"
)]
pub(crate) struct Count {
    #[command(flatten)]
    source: Source,
    /// Only these queries
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Only subplans of up to this many tables
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    max_tables: Option<u16>,
    /// Only print the name and the estimate of each subplan, and run nothing
    #[arg(long)]
    list: bool,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
}

impl Count {
    pub fn execute(self) -> Result<()> {
        let planning = self.planning.clone().on(&self.execution);
        let purpose = if self.list { Purpose::Plan } else { Purpose::Run };
        let mut workload = Workload::open(&self.source, &planning, purpose)?;
        let is_suite = workload.queries.len() > 1;
        workload.select(&self.only)?;
        workload.check(&workload.settings)?;
        if self.list {
            return self.print_list(&workload);
        }
        let engine = self.execution.engine(workload.settings.cluster())?;
        let (mut counts, mut failures) = (Vec::new(), 0);
        for query in &workload.queries {
            let outcomes = match self.count(&workload, query, &engine) {
                Err(error) if !is_suite => return Err(error),
                found => found.unwrap_or_else(|error| vec![Err(error)]),
            };
            for outcome in outcomes {
                let name = is_suite.then(|| query.name.clone());
                match outcome {
                    Ok(count) => counts.push(RowCount { query: name, ..count }),
                    Err(error) => {
                        note(error.at(&query.name));
                        failures += 1;
                    }
                }
            }
        }
        output::print(output::json(&RowCountFile { version: input::FORMAT_VERSION, counts }))?;
        match failures {
            0 => Ok(()),
            _ => Err(failure(format!("{} failed", counted(failures, "count")))),
        }
    }

    fn subplans(
        &self,
        workload: &Workload,
        query: &Query,
    ) -> Result<Vec<(Vec<String>, f64, LogicalPlan)>> {
        let logical = workload.logical(query)?;
        let optimizer = workload.optimizer(&workload.settings, query, &logical)?;
        let mut all = optimizer.counting_plans(&logical)?;
        all.retain(|(.., plan)| {
            self.max_tables.is_none_or(|most| plan.scans().len() <= most.into())
        });
        Ok(all)
    }

    fn print_list(&self, workload: &Workload) -> Result<()> {
        let mut sheet = Sheet::new(&["query", "subplan"], ["estimate"]);
        for query in &workload.queries {
            for (parts, estimate, _) in self.subplans(workload, query)? {
                sheet.rows.push(vec![
                    query.name.clone(),
                    parts.join(","),
                    figure(estimate.round()),
                ]);
            }
        }
        output::print(sheet)
    }

    /// A join that is too large to count in time fails alone.
    fn count(
        &self,
        workload: &Workload,
        query: &Query,
        engine: &Engine,
    ) -> Result<Vec<Result<RowCount>>> {
        let joins = self.subplans(workload, query)?;
        note(format_args!("{}: counting {}", query.name, counted(joins.len(), "subplan")));
        // Pins and row counts are about the whole query, and need not fit its parts.
        let Settings { workers, streams, .. } = workload.settings;
        let plain = Settings { workers, streams, ..Settings::default() }.optimizer()?;
        let counts = joins.into_iter().map(|(tables, estimate, counting)| {
            let mut value = OnlyValue(None);
            let run =
                plain.optimize(&counting).and_then(|mut plan| engine.run(&mut plan, &mut value));
            run.map_err(|error| error.at(tables.join(",")))?;
            let rows = Some(value.0.ok_or_else(|| failure("a count gave no number"))?);
            Ok(RowCount { tables, rows, estimate: Some(estimate.round()), ..RowCount::default() })
        });
        Ok(counts.collect())
    }
}

struct OnlyValue(Option<f64>);

impl Sink for OnlyValue {
    fn start(&mut self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    fn batch(&mut self, batch: RecordBatch) -> Result<bool> {
        for_each_row(&batch, |row| self.0 = row.iter().flatten().find_map(|v| v.parse().ok()))?;
        Ok(true)
    }
}
