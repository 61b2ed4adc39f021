//! `exchequer explain`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::input::{Execution, Planning, Recording, RowCountFile, Source, Subject};
use crate::cli::result::Discard;
use crate::cli::{bench, output, render, usage};
use crate::engine::RunReport;
use crate::engine::storage::Purpose;
use crate::format::{counted, figure};
use crate::notice::warn;
use crate::plan::DistributedPlan;

/// Print the distributed plan of a query
///
/// QUERY may also be a saved plan, which is verified and costed again, or a file that --record
/// wrote, which is replayed.
#[derive(clap::Args, Debug)]
#[command(after_help = "\
Examples:
  exchequer explain tpch/q3 --data tpch:1000 --workers 100
  exchequer explain --data tpch:0.01 --analyze -c 'select o_custkey, count(*) from orders group by 1'
  exchequer explain report.sql --data sales/ --format html > plan.html
  exchequer explain tpch/q3 --forbid 'broadcast customer' --record q3.json
  exchequer explain q3.json")]
pub(crate) struct Explain {
    #[command(flatten)]
    source: Source,
    /// How to print the plan
    #[arg(long, default_value = "text")]
    format: PlanFormat,
    /// Run the plan, and add what was measured
    #[arg(long)]
    analyze: bool,
    /// Print up to this many different valid plans; in JSON, as an array
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    sample: Option<u16>,
    /// The seed of the sample
    #[arg(long, value_name = "S", default_value_t = 0, requires = "sample")]
    seed: u64,
    /// Also write one file with the query, statistics, rules, weights and pins, to replay it from
    #[arg(long, value_name = "FILE", value_parser = output::destination, conflicts_with = "sample")]
    record: Option<PathBuf>,
    /// Also write the rows that were measured, as a file for --row-counts
    #[arg(long, value_name = "FILE", value_parser = output::destination, requires = "analyze", conflicts_with = "sample")]
    save_row_counts: Option<PathBuf>,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Dot,
    Svg,
    Html,
    /// Binary Substrait, with exchange relations and aggregation phases
    Substrait,
    /// The same as JSON
    SubstraitJson,
}

impl Explain {
    pub fn execute(self) -> Result<()> {
        let holds_several =
            matches!(self.format, PlanFormat::Text | PlanFormat::Json | PlanFormat::Dot);
        if self.sample.is_some() && !holds_several {
            return Err(usage("a sample is printed as text, json or dot"));
        }
        if self.planning.tuning.adaptive && !self.analyze {
            return Err(usage("--adaptive changes a plan while it runs, so it needs --analyze"));
        }
        let purpose = if self.analyze { Purpose::Run } else { Purpose::Plan };
        let mut planning = self.planning.clone().on(&self.execution);
        if matches!(self.format, PlanFormat::Substrait | PlanFormat::SubstraitJson) {
            planning.tuning.plan_version.get_or_insert(1);
        }
        let subject = Subject::open(&self.source, &planning, purpose)?;
        let mut plans = self.plans(&subject)?;
        let (count, mut texts) = (plans.len(), Vec::new());
        let first = plans.first().filter(|_| self.analyze);
        let engine = first.map(|plan| self.execution.engine(plan.cluster)).transpose()?;
        let replanner = subject.replanner(&planning)?;
        for (number, plan) in (1..).zip(&mut plans) {
            let run = engine.as_ref().map(|it| it.run_with(plan, replanner.as_ref(), &mut Discard));
            let run = run.transpose()?;
            if let Some((path, run)) = self.save_row_counts.as_ref().zip(run.as_ref()) {
                RowCountFile::measured(subject.workload()?, plan, &run.exhausted)?.save(path)?;
            }
            let text = match self.format {
                PlanFormat::Substrait => return output::offer(plan.to_substrait()?).map(drop),
                PlanFormat::SubstraitJson => plan.to_substrait_json()?,
                _ => self.render(plan, run, &subject),
            };
            texts.push(match (self.sample, self.format) {
                (Some(_), PlanFormat::Text) => format!("Plan {number} of {count}\n{text}"),
                _ => text,
            });
        }
        output::print(match (self.sample, self.format) {
            (Some(_), PlanFormat::Json) => format!("[{}]", texts.join(",\n")),
            _ => texts.join("\n\n"),
        })
    }

    fn plans(&self, subject: &Subject) -> Result<Vec<DistributedPlan>> {
        if let Some(wanted) = self.sample.map(usize::from) {
            let workload = subject.workload()?;
            let (optimizer, logical) = workload.prepare(workload.query())?;
            let plans = optimizer.sample(&logical, wanted, self.seed)?;
            if plans.len() < wanted {
                warn(format_args!("found only {}", counted(plans.len(), "different plan")));
            }
            return Ok(plans);
        }
        // A query that cannot be planned is the one most worth recording.
        let plan = bench::caught(|| subject.plan());
        if let Some(path) = &self.record {
            let workload = subject.workload()?;
            let recording = Recording::new(workload, workload.query(), plan.as_ref().ok())?;
            output::save(path, output::json(&recording))?;
        }
        Ok(vec![plan?])
    }

    fn render(&self, plan: &DistributedPlan, run: Option<RunReport>, subject: &Subject) -> String {
        let query = subject.workload().ok().map(|workload| workload.query());
        let text = match self.format {
            PlanFormat::Json => plan.to_json(),
            PlanFormat::Dot => render::plan_dot(plan),
            PlanFormat::Svg => render::plan_svg(plan),
            PlanFormat::Html => render::plan_page(plan, query),
            _ => plan.to_string(),
        };
        match run.filter(|_| self.format == PlanFormat::Text) {
            Some(run) => format!(
                "{}\n\nRan in {} ms with {} ms of CPU time, and moved {} rows of {} bytes{}.",
                text.trim_end(),
                figure(run.execute_ms),
                figure(run.cpu_ms),
                figure(run.rows_moved as f64),
                figure(run.bytes_moved as f64),
                run.wire_bytes.map_or_else(String::new, |sent| format!(
                    ", {} on the wire",
                    figure(sent as f64)
                )),
            ),
            None => text.trim_end().to_owned(),
        }
    }
}
