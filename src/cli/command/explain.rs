//! `exchequer explain`.

use std::path::PathBuf;

use crate::Result;
use crate::cli::input::{self, Execution, Planning, Recording, RowCountFile, Source, Subject};
use crate::cli::result::Discard;
use crate::cli::shape::{Shape, change_lines};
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
  exchequer explain tpch/q5 --stages --versus '--strategy greedy' --format svg > q5.svg
  exchequer explain q3.json")]
pub(crate) struct Explain {
    #[command(flatten)]
    source: Source,
    /// How to print the plan
    #[arg(long, default_value = "text")]
    format: PlanFormat,
    /// Print one line for each node, without its details
    #[arg(long, conflicts_with = "stages")]
    brief: bool,
    /// Show only the stages and the exchanges between them
    #[arg(long)]
    stages: bool,
    /// Put a second plan beside it: that under these further options, or a saved one
    #[arg(long, value_name = "OPTIONS", value_parser = Rival::parse, allow_hyphen_values = true, conflicts_with = "sample")]
    versus: Option<Rival>,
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

#[derive(clap::Parser, Clone, Debug)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Rival {
    #[arg(skip)]
    text: String,
    /// Another query, or a saved plan
    path: Option<PathBuf>,
    #[command(flatten)]
    planning: Planning,
}

impl Rival {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(Self { text: text.into(), ..input::nested_options(text)? })
    }

    /// Another file shares the tables and the cluster of the first, unless it has its own.
    fn subject(&self, first: &Subject, shared: &Planning, purpose: Purpose) -> Result<Subject> {
        let Some(path) = &self.path else {
            return Ok(Subject::Query(first.workload()?.variant(&self.planning, purpose)?.into()));
        };
        let mut planning = Planning { link_gbit: shared.link_gbit, ..self.planning.clone() };
        if !planning.names_tables() {
            (planning.data, planning.ddl) = (shared.data.clone(), shared.ddl.clone());
        }
        if path.extension().is_none_or(|extension| extension != "json") {
            planning.workers = planning.workers.or(shared.workers);
            planning.streams = planning.streams.or(shared.streams);
        }
        Subject::open(&Source { path: Some(path.clone()), sql: None }, &planning, purpose)
    }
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
        if self.brief && self.format != PlanFormat::Text {
            return Err(usage("--brief is for text; --stages gives a brief picture"));
        }
        let is_for_people =
            matches!(self.format, PlanFormat::Text | PlanFormat::Svg | PlanFormat::Html);
        if (self.stages || self.versus.is_some()) && !is_for_people {
            return Err(usage("--stages and --versus are printed as text, svg or html"));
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
            if let Some(rival) = &self.versus {
                let other =
                    rival.subject(&subject, &planning, purpose).map_err(|it| it.at("--versus"))?;
                return output::print(self.side_by_side((&subject, plan, run), &other, rival)?);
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

    fn side_by_side(
        &self,
        (subject, plan, run): (&Subject, &DistributedPlan, Option<RunReport>),
        other: &Subject,
        rival: &Rival,
    ) -> Result<String> {
        let mut second = other.plan().map_err(|error| error.at("--versus"))?;
        let engine = self.analyze.then(|| self.execution.engine(second.cluster)).transpose()?;
        let mut adapting = rival.planning.clone();
        adapting.tuning.adaptive |= self.planning.tuning.adaptive;
        let replanner = other.replanner(&adapting)?;
        let second_run =
            engine.map(|it| it.run_with(&mut second, replanner.as_ref(), &mut Discard));
        let second_run = second_run.transpose()?;
        let name = subject.workload().map_or("saved plan", |workload| &workload.query().name);
        let (removed, added) = Shape::changes(plan, &second);
        let changes = match change_lines(&removed, &added) {
            lines if lines.is_empty() => "Both plans make the same choices.".into(),
            lines => format!("What changes:\n{lines}"),
        };
        let pair = [(name, plan), (&*rival.text, &second)];
        Ok(match self.format {
            PlanFormat::Svg => render::pair_svg(pair, self.stages),
            PlanFormat::Html => render::pair_page(pair, self.stages, &changes),
            _ => format!(
                "{}\n\nVersus {}:\n\n{}\n\n{changes}",
                self.render(plan, run, subject),
                rival.text,
                self.render(&second, second_run, other),
            ),
        })
    }

    fn render(&self, plan: &DistributedPlan, run: Option<RunReport>, subject: &Subject) -> String {
        let query = subject.workload().ok().map(|workload| workload.query());
        let text = match self.format {
            PlanFormat::Json => plan.to_json(),
            PlanFormat::Dot => render::plan_dot(plan),
            PlanFormat::Svg => render::plan_svg(plan, self.stages),
            PlanFormat::Html => render::plan_page(plan, query, self.stages),
            _ if self.stages => render::stages_text(plan),
            _ if self.brief => plan.brief().to_string(),
            _ => format!("{plan:#}"),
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
