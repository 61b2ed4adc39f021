//! `exchequer bench`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Parser;

use crate::cli::bench::{
    self, Comparison, Contender, Findings, Metric, Report, ReportFormat, Running, Setup, Thresholds,
};
use crate::cli::input::{
    self, Execution, Planner, Planning, RowCount, RowCountFile, Settings, Source, Workload,
};
use crate::cli::{failure, output, render, usage};
use crate::engine::storage::Purpose;
use crate::format::counted;
use crate::notice::{note, warn};
use crate::{Result, interrupt};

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
  exchequer bench tpch --variant 'wide=--workers 64 --data tpch:100' --variant 'noisy=--estimate-noise 4'
  exchequer bench queries/ --schema create.sql --data csv/ --answers answers/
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
    /// Also measure the first strategy with these further options for the data, the cluster or the choice of plan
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
    /// Run each query, and write its result to NAME.csv in this folder
    #[arg(long, value_name = "DIR")]
    save_rows: Option<PathBuf>,
    /// Run each query, and fail it if its result is not that in NAME.csv in this folder
    #[arg(long, value_name = "DIR", conflicts_with = "no_row_check")]
    answers: Option<PathBuf>,
    /// Also cost each plan under these row counts, and report its regret [default: any true counts that are given]
    #[arg(long, value_name = "FILE")]
    true_rows: Option<PathBuf>,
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
    #[arg(skip)]
    options: String,
    #[command(flatten)]
    planning: Planning,
}

impl Variant {
    fn parse(text: &str) -> Result<Self, String> {
        let named = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
        let (name, options) = named.ok_or("it does not start with a name and `=`")?;
        Ok(Self {
            name: name.trim().into(),
            options: options.into(),
            ..input::nested_options(options)?
        })
    }
}

/// Where a benchmark reports to.
pub(crate) trait Audience {
    /// Takes the next part of the report. Returns whether anyone still reads it.
    fn read(&mut self, text: String) -> Result<bool>;
    /// Sees the findings, once every query has ended.
    fn conclude(&mut self, _: &Findings) {}
}

struct StandardOutput;

impl Audience for StandardOutput {
    fn read(&mut self, text: String) -> Result<bool> {
        output::offer(text)
    }
}

impl Bench {
    pub fn execute(self) -> Result<()> {
        self.execute_for(&mut StandardOutput)
    }

    /// Its own options, and then those of each variant.
    pub fn plannings(&mut self) -> impl Iterator<Item = &mut Planning> {
        let of_variants = self.variant.iter_mut().map(|variant| &mut variant.planning);
        [&mut self.planning].into_iter().chain(of_variants)
    }

    pub fn execute_for(mut self, audience: &mut dyn Audience) -> Result<()> {
        self.execute |= self.save_rows.is_some() || self.answers.is_some();
        let mut planning = self.planning.clone().on(&self.execution);
        let strategies = std::mem::take(&mut planning.tuning.strategy);
        let of_variants = self.variant.iter().flat_map(|variant| &variant.planning.tuning.strategy);
        let has_datafusion =
            strategies.iter().chain(of_variants).any(|s| *s == Planner::Datafusion);
        self.execution.check(has_datafusion)?;
        let needs_engine = self.execute || has_datafusion;
        let baseline = self.baseline.as_deref().map(Report::read).transpose()?;
        let purpose = if needs_engine { Purpose::Run } else { Purpose::Plan };
        let mut workload = Workload::open(&self.source, &planning, purpose)?;
        workload.select(&self.only)?;
        let contenders = self.contenders(&workload, &strategies, purpose)?;
        let truth = self.truth(&workload, &contenders)?;
        self.check_answers(&workload)?;
        workload.warn_of_statistics();
        self.check_comparable(&workload, &contenders, baseline.as_ref())?;
        let engine = needs_engine.then(|| self.execution.engine(workload.settings.cluster()));
        let engine = engine.transpose()?;
        let bench = bench::Bench {
            workload: &workload,
            contenders: &contenders,
            engine: engine.as_ref(),
            execute: self.execute,
            compare_rows: !self.no_row_check,
            repeat: self.repeat.unwrap_or(if self.execute { 3 } else { 5 }),
            timeout: self.execution.timeout,
            sample: self.sample.map(|count| (count.into(), self.seed)),
            save_rows: self.save_rows.as_deref(),
            answers: self.answers.as_deref(),
            truth: truth.as_ref().map(|(counts, _)| &counts[..]),
        };
        let setup =
            Setup { true_rows: truth.as_ref().map(|it| it.1.clone()), ..self.setup(&bench) };
        self.measure(&bench, setup, baseline.as_ref(), audience)
    }

    /// The row counts to take for true, and what they are, unless all plans are made under them.
    fn truth(
        &self,
        workload: &Workload,
        contenders: &[Contender],
    ) -> Result<Option<(Vec<RowCount>, String)>> {
        if let Some(path) = &self.true_rows {
            let row_counts = RowCountFile::read(path)?.counts;
            workload.check(&Settings { row_counts: row_counts.clone(), ..Settings::default() })?;
            return Ok(Some((row_counts, format!("the rows of {}", path.display()))));
        }
        let alike = || contenders.iter().filter(|it| it.workload.is_none());
        let measured = alike().find_map(|contender| {
            let mut counts = contender.settings.row_counts.clone();
            counts.retain(|count| count.estimate.is_some());
            (!counts.is_empty())
                .then(|| (counts, format!("the true rows given to {}", contender.label())))
        });
        let own = || (workload.settings.row_counts.clone(), "the undisturbed estimates".into());
        let truth = measured.unwrap_or_else(own);
        let is_misled = |it: &Contender| {
            it.settings.estimate_noise.is_some() || it.settings.row_counts != truth.0
        };
        Ok(alike().any(is_misled).then_some(truth))
    }

    /// Refuses folders of results that would come to nothing, before the time is spent.
    fn check_answers(&self, workload: &Workload) -> Result<()> {
        if let Some(folder) = &self.save_rows {
            std::fs::create_dir_all(folder)
                .map_err(|error| usage(format!("cannot write to {}: {error}", folder.display())))?;
        }
        let Some(folder) = &self.answers else { return Ok(()) };
        let place = folder.display();
        if self
            .save_rows
            .as_ref()
            .is_some_and(|it| it.canonicalize().ok() == folder.canonicalize().ok())
        {
            return Err(usage(format!("--save-rows would overwrite the answers in {place}")));
        }
        let lacking = workload.queries.iter().filter(|it| !bench::answer_file(folder, it).exists());
        match Vec::from_iter(lacking.map(|query| &*query.name))[..] {
            [] => {}
            ref names if names.len() == workload.queries.len() => {
                return Err(usage(format!("{place} has no answer, such as {}.csv", names[0])));
            }
            ref names => warn(format_args!("{place} has no answer for {}", names.join(", "))),
        }
        Ok(())
    }

    fn contenders(
        &self,
        workload: &Workload,
        strategies: &[Planner],
        purpose: Purpose,
    ) -> Result<Vec<Contender>> {
        let default = [workload.settings.strategy];
        let strategies = if strategies.is_empty() { &default } else { strategies };
        let settings = |strategy| Settings { strategy, ..workload.settings.clone() };
        let plain = strategies.iter().map(|s| Contender {
            variant: None,
            settings: settings(*s),
            workload: None,
            engine: None,
        });
        let mut contenders: Vec<_> = plain.collect();
        for Variant { name, planning, .. } in &self.variant {
            let settings = settings(strategies[0]).varied(planning).map_err(|e| e.at(name))?;
            let own = planning.names_tables().then(|| workload.variant(planning, purpose));
            let own = own.transpose().map_err(|error| error.at(name))?;
            own.iter().for_each(Workload::warn_of_statistics);
            let is_apart =
                purpose == Purpose::Run && settings.cluster() != workload.settings.cluster();
            let engine = is_apart.then(|| self.execution.engine(settings.cluster()));
            let engine = engine.transpose().map_err(|error| error.at(name))?;
            contenders.push(Contender {
                variant: Some(name.clone()),
                settings,
                workload: own,
                engine,
            });
        }
        for (position, contender) in contenders.iter().enumerate() {
            let label = contender.label();
            if contenders[..position].iter().any(|earlier| earlier.label() == label) {
                return Err(usage(format!("two strategies or variants are named `{label}`")));
            }
            if contender.settings.strategy != Planner::Datafusion {
                contender.workload.as_ref().unwrap_or(workload).check(&contender.settings)?;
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

    fn measure(
        &self,
        bench: &bench::Bench,
        setup: Setup,
        baseline: Option<&Report>,
        audience: &mut dyn Audience,
    ) -> Result<()> {
        let queries = &bench.workload.queries;
        let setup = Some(setup);
        let mut report = Report { version: input::FORMAT_VERSION, setup, queries: Vec::new() };
        let labels: Vec<_> = bench.contenders.iter().map(Contender::label).collect();
        let names = queries.iter().map(|query| &*query.name);
        let has_wire = self.execute && bench.engine.as_ref().is_some_and(|it| it.is_remote());
        let table = Running::new(
            names,
            &labels,
            self.execute,
            has_wire,
            self.sample.is_some(),
            bench.truth.is_some(),
        );
        let prints_lines = matches!(self.format, ReportFormat::Text | ReportFormat::Csv);
        let shows_progress = self.execute && !(prints_lines && std::io::stdout().is_terminal());
        if audience.read(table.start(self.format))? && cfg!(debug_assertions) {
            warn("this build is not optimized, so its timings are no figures: use `--release`");
        }
        for (number, query) in (1..).zip(queries) {
            if shows_progress {
                note(format_args!("[{number}/{}] {}", queries.len(), query.name));
            }
            let entries = bench.measure(query);
            interrupt::check()?;
            let lines: String = entries.iter().map(|e| table.entry(self.format, e)).collect();
            let is_read = audience.read(lines)?;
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
        audience.conclude(&findings);
        audience.read(match self.format {
            ReportFormat::Text => table.summary(&findings),
            ReportFormat::Json => output::json(&findings) + "\n",
            ReportFormat::Csv => String::new(),
            ReportFormat::Html => render::benchmark_page(&findings),
        })?;
        if self.format != ReportFormat::Text {
            findings.failures().for_each(note);
        }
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
            variants: self.variant.iter().map(|it| (it.name.clone(), it.options.clone())).collect(),
            true_rows: None,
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
