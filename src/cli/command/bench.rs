//! `exchequer bench`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Parser;

use crate::Result;
use crate::cli::bench::{
    self, Comparison, Contender, Findings, Metric, Report, ReportFormat, Running, Setup, Thresholds,
};
use crate::cli::input::{self, Execution, Planner, Planning, Settings, Source, Tuning, Workload};
use crate::cli::{failure, output, render, usage};
use crate::engine::storage::Purpose;
use crate::format::counted;
use crate::notice::{note, warn};

/// Plan and verify every query of a suite, and time it
///
/// SUITE is tpch, a folder of .sql files, or one file. Times are medians of repeats that follow a
/// warm-up. With several strategies they take turns, and the first is compared with the others.
#[derive(clap::Args, Debug)]
#[command(
    mut_arg("path", input::as_suite),
    after_help = "\
Examples:
  exchequer bench tpch
  exchequer bench tpch --strategy cost,greedy,datafusion --execute --format html > tpch.html
  exchequer bench queries/ --data tpcds:1000 --workers 100 --save before.json
  exchequer bench tpch --variant 'unsplit=--disable-rule split-aggregate'
  exchequer bench tpch --baseline before.json --max-ratio cost=1.01
  exchequer bench tpch --only q3,q10 --execute --sample 12"
)]
pub(crate) struct Bench {
    #[command(flatten)]
    source: Source,
    /// How to print the report
    #[arg(long, default_value = "text")]
    format: ReportFormat,
    /// Also run each query, and check that all strategies give the same rows
    #[arg(long)]
    execute: bool,
    /// Timed repeats of each query [default: 5, or 3 with --execute]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// Only these queries
    #[arg(long, value_name = "NAME,NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Write the report as JSON each time that a query ends
    #[arg(long, value_name = "FILE", value_parser = output::destination)]
    save: Option<PathBuf>,
    /// Also measure the first strategy with these further options for the choice of plan
    #[arg(long, value_name = "NAME=OPTIONS", value_parser = Variant::parse)]
    variant: Vec<Variant>,
    /// Compare with a saved run, or with a CSV file of another system's figures
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Also run up to this many plans of each query, to see how well cost ranks them by time
    #[arg(long, value_name = "N", requires = "execute", value_parser = clap::value_parser!(u16).range(3..))]
    sample: Option<u16>,
    /// The seed of the sample
    #[arg(long, value_name = "S", default_value_t = 0, requires = "sample")]
    seed: u64,
    /// Do not compare rows, for queries that have more than one right result
    #[arg(long, requires = "execute")]
    no_row_check: bool,
    #[command(flatten)]
    planning: Planning,
    #[command(flatten)]
    execution: Execution,
    #[command(flatten)]
    thresholds: Thresholds,
}

#[derive(Parser, Clone, Debug)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Variant {
    #[arg(skip)]
    name: String,
    #[command(flatten)]
    tuning: Tuning,
}

impl Variant {
    fn parse(text: &str) -> Result<Self, String> {
        let named = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
        let (name, options) = named.ok_or("it does not start with a name and `=`")?;
        let words = shlex::split(options).ok_or("a quote is not closed")?;
        let variant = Self::try_parse_from(words).map_err(|error| {
            let message = error.to_string();
            let cause = message.split("\n\nUsage:").next().unwrap_or_default();
            cause.trim_start_matches("error: ").trim_end().to_owned()
        })?;
        Ok(Self { name: name.trim().into(), ..variant })
    }
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        let mut planning = self.planning.clone().on(&self.execution);
        let strategies = std::mem::take(&mut planning.tuning.strategy);
        let of_variants = self.variant.iter().flat_map(|variant| &variant.tuning.strategy);
        let has_datafusion =
            strategies.iter().chain(of_variants).any(|s| *s == Planner::Datafusion);
        self.execution.check(has_datafusion)?;
        let needs_engine = self.execute || has_datafusion;
        let baseline = self.baseline.as_deref().map(Report::read).transpose()?;
        let purpose = if needs_engine { Purpose::Run } else { Purpose::Plan };
        let mut workload = Workload::open(&self.source, &planning, purpose)?;
        workload.select(&self.only)?;
        let contenders = self.contenders(&workload, &strategies)?;
        self.check_comparable(&workload, &contenders, baseline.as_ref())?;
        let engine = needs_engine.then(|| self.execution.engine(workload.settings.cluster()));
        let bench = bench::Bench {
            workload: &workload,
            contenders: &contenders,
            engine: engine.transpose()?,
            execute: self.execute,
            compare_rows: !self.no_row_check,
            repeat: self.repeat.unwrap_or(if self.execute { 3 } else { 5 }),
            timeout: self.execution.timeout,
            sample: self.sample.map(|count| (count.into(), self.seed)),
        };
        self.measure(&bench, baseline.as_ref())
    }

    fn contenders(&self, workload: &Workload, strategies: &[Planner]) -> Result<Vec<Contender>> {
        let default = [workload.settings.strategy];
        let strategies = if strategies.is_empty() { &default } else { strategies };
        let settings = |strategy| Settings { strategy, ..workload.settings.clone() };
        let plain = strategies.iter().map(|s| Contender { variant: None, settings: settings(*s) });
        let mut contenders: Vec<_> = plain.collect();
        for Variant { name, tuning } in &self.variant {
            let settings = settings(strategies[0]).tuned(tuning).map_err(|e| e.at(name))?;
            contenders.push(Contender { variant: Some(name.clone()), settings });
        }
        for (position, contender) in contenders.iter().enumerate() {
            let label = contender.label();
            if contenders[..position].iter().any(|earlier| earlier.label() == label) {
                return Err(usage(format!("two strategies or variants are named `{label}`")));
            }
            if contender.settings.strategy != Planner::Datafusion {
                workload.check(&contender.settings)?;
            }
        }
        if self.sample.is_some() && !contenders.iter().any(Contender::weighs_plans) {
            return Err(usage("--sample needs the strategy `cost` or `exhaustive`"));
        }
        Ok(contenders)
    }

    /// Refuses a comparison that would come to nothing, before the time is spent.
    fn check_comparable(
        &self,
        workload: &Workload,
        contenders: &[Contender],
        baseline: Option<&Report>,
    ) -> Result<()> {
        let is_measured = |metric: Metric| self.execute || !metric.needs_execution();
        if let Some(metric) = self.thresholds.metrics().find(|metric| !is_measured(*metric)) {
            return Err(usage(format!("`{}` is only measured with --execute", metric.name())));
        }
        let Some(baseline) = baseline else {
            let is_idle = contenders.len() == 1 && self.thresholds.metrics().next().is_some();
            let cause = "a threshold needs --baseline, a second strategy or a --variant";
            return if is_idle { Err(usage(cause)) } else { Ok(()) };
        };
        let is_run = |name: &str| workload.queries.iter().any(|query| query.name == name);
        let shared = baseline.queries.iter().filter(|entry| is_run(&entry.name));
        let mut metrics =
            shared.flat_map(|e| Metric::ALL.into_iter().filter(|m| m.of(e).is_some()));
        match metrics.next() {
            None => Err(usage("the baseline has no figure for any query of this suite")),
            Some(first) if is_measured(first) || metrics.any(is_measured) => Ok(()),
            Some(_) => Err(usage("the baseline has only figures that need --execute")),
        }
    }

    fn measure(&self, bench: &bench::Bench, baseline: Option<&Report>) -> Result<()> {
        let queries = &bench.workload.queries;
        let setup = Some(self.setup(bench));
        let mut report = Report { version: input::FORMAT_VERSION, setup, queries: Vec::new() };
        let labels: Vec<_> = bench.contenders.iter().map(Contender::label).collect();
        let names = queries.iter().map(|query| &*query.name);
        let has_wire = self.execute && bench.engine.as_ref().is_some_and(|it| it.is_remote());
        let table = Running::new(names, &labels, self.execute, has_wire, self.sample.is_some());
        let prints_lines = matches!(self.format, ReportFormat::Text | ReportFormat::Csv);
        let shows_progress = self.execute && !(prints_lines && std::io::stdout().is_terminal());
        if output::offer(table.start(self.format))? && cfg!(debug_assertions) {
            warn("this build is not optimized, so its timings are no figures: use `--release`");
        }
        for (number, query) in (1..).zip(queries) {
            if shows_progress {
                note(format_args!("[{number}/{}] {}", queries.len(), query.name));
            }
            let entries = bench.measure(query);
            let lines: String = entries.iter().map(|e| table.entry(self.format, e)).collect();
            let is_read = output::offer(lines)?;
            for entry in &entries {
                let (name, label) = (&entry.name, entry.label());
                entry.error.iter().for_each(|e| note(format_args!("{name}, {label}: {e}")));
            }
            report.queries.extend(entries);
            match &self.save {
                Some(path) => output::save(path, output::json(&self.findings(&report, baseline)))?,
                None if !is_read => return verdict(&report),
                None => {}
            }
        }
        let findings = self.findings(&report, baseline);
        output::offer(match self.format {
            ReportFormat::Text => table.summary(&findings),
            ReportFormat::Json => output::json(&findings) + "\n",
            ReportFormat::Csv => String::new(),
            ReportFormat::Html => render::benchmark_page(&findings),
        })?;
        verdict(&report)?;
        // With a baseline, the thresholds are about it, and not about the strategies of this run.
        let skipped = baseline.map_or(0, |_| labels.len() - 1);
        self.thresholds.check(&findings.comparisons[skipped..])
    }

    fn findings<'a>(&self, report: &'a Report, baseline: Option<&Report>) -> Findings<'a> {
        let mut comparisons = Comparison::within(report);
        if let Some((baseline, path)) = baseline.zip(self.baseline.as_ref()) {
            comparisons.extend(Comparison::against(report, baseline, path));
        }
        Findings::new(report, comparisons)
    }

    fn setup(&self, bench: &bench::Bench) -> Setup {
        Setup {
            exchequer: env!("CARGO_PKG_VERSION").into(),
            suite: bench.workload.name.clone(),
            data: bench.workload.data.clone(),
            workers: bench.workload.settings.workers,
            streams: bench.workload.settings.streams,
            repeat: bench.repeat,
            executed: self.execute,
            remote: !self.execution.cluster.is_empty(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            link_gbit: self.execution.link_gbit,
        }
    }
}

fn verdict(report: &Report) -> Result<()> {
    let failed = report.queries.iter().filter(|entry| entry.error.is_some());
    let mut names: Vec<_> = failed.map(|entry| &*entry.name).collect();
    names.dedup();
    if names.is_empty() {
        return Ok(());
    }
    Err(failure(format!("{} failed: {}", counted(names.len(), "query"), names.join(", "))))
}
