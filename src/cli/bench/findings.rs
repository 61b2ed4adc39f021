//! A report with its summaries and comparisons, as text, JSON and CSV.

use serde::Serialize;

use super::statistics::{median, quantile};
use super::{Comparison, Entry, Metric, Report, Series};
use crate::cli::output;
use crate::cli::sheet::{Grid, Sheet, counted, figure, optional_figure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ReportFormat {
    Text,
    Json,
    Csv,
    Html,
}

#[derive(Serialize)]
pub(crate) struct Findings<'a> {
    #[serde(flatten)]
    pub report: &'a Report,
    summaries: Vec<Summary>,
    pub comparisons: Vec<Comparison>,
}

/// One series, over its queries that did not fail.
#[derive(Serialize)]
struct Summary {
    label: String,
    queries: usize,
    failed: usize,
    complete: usize,
    geometric_mean: serde_json::Map<String, serde_json::Value>,
    total: serde_json::Map<String, serde_json::Value>,
    q_error: Option<QErrors>,
    /// The median over the queries.
    rank_correlation: Option<f64>,
}

#[derive(Serialize)]
struct QErrors {
    exchanges: usize,
    median: f64,
    p90: f64,
    max: f64,
}

impl Summary {
    fn of(series: &Series) -> Self {
        let by_metric = |summary: fn(&Series, Metric) -> Option<f64>| {
            let pairs = Metric::ALL.map(|m| (m.name().to_owned(), summary(series, m).into()));
            pairs.into_iter().collect()
        };
        let (entries, errors) = (series.entries.iter(), series.q_errors());
        let correlations = entries.clone().filter_map(|entry| entry.rank_correlation);
        let q_errors = || {
            let [median, p90, max] = [0.5, 0.9, 1.0].map(|share| quantile(&errors, share));
            Some(QErrors { exchanges: errors.len(), median: median?, p90: p90?, max: max? })
        };
        Self {
            label: series.label.clone(),
            queries: entries.len(),
            failed: entries.clone().filter(|entry| entry.error.is_some()).count(),
            complete: entries.filter(|entry| entry.complete && entry.error.is_none()).count(),
            geometric_mean: by_metric(|series, metric| series.geometric_mean(metric)),
            total: by_metric(total),
            q_error: q_errors(),
            rank_correlation: median(&correlations.collect::<Vec<_>>()),
        }
    }
}

fn total(series: &Series, metric: Metric) -> Option<f64> {
    series.values(metric).reduce(|sum, value| sum + value)
}

/// The columns of the table of queries, after the query and the strategy.
#[derive(Clone, Copy)]
enum Column {
    Metric(Metric),
    Remote,
    Local,
    QError,
    RankCorrelation,
}

impl Column {
    fn all(executed: bool, sampled: bool) -> Vec<Self> {
        let planning = [Metric::FrontendUs, Metric::OptimizeUs, Metric::Cost].map(Self::Metric);
        let mut columns = Vec::from(planning);
        columns.extend([Self::Remote, Self::Local]);
        if executed {
            let metrics = [Metric::RowsMoved, Metric::BytesMoved, Metric::ExecuteMs];
            columns.extend(metrics.map(Self::Metric).into_iter().chain([Self::QError]));
        } else {
            columns.push(Self::Metric(Metric::EstimatedRowsMoved));
        }
        columns.extend(sampled.then_some(Self::RankCorrelation));
        columns
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Metric(metric) => metric.heading(),
            Self::Remote => "remote exch.",
            Self::Local => "local exch.",
            Self::QError => "q-error",
            Self::RankCorrelation => "rank corr.",
        }
    }

    fn of(self, entry: &Entry) -> Option<f64> {
        match self {
            Self::Metric(metric) => metric.of(entry),
            Self::Remote => entry.remote_exchanges.map(|count| count as f64),
            Self::Local => entry.local_exchanges.map(|count| count as f64),
            Self::QError => median(&Vec::from_iter(entry.exchanges.iter().map(|e| e.q_error))),
            Self::RankCorrelation => entry.rank_correlation,
        }
    }
}

fn empty_sheet(columns: &[Column]) -> Sheet {
    Sheet::new(&["query", "strategy"], columns.iter().map(|column| column.heading()).chain([""]))
}

fn row(name: &str, label: &str, figures: impl Iterator<Item = Option<f64>>) -> Vec<String> {
    [name.to_owned(), label.to_owned()].into_iter().chain(figures.map(optional_figure)).collect()
}

fn entry_row(entry: &Entry, columns: &[Column]) -> Vec<String> {
    let mut cells = row(&entry.name, entry.label(), columns.iter().map(|column| column.of(entry)));
    cells.push(match entry.error {
        Some(_) => "failed".into(),
        None if entry.search.is_some() && !entry.complete => "cut short".into(),
        None => String::new(),
    });
    cells
}

const MEAN: &str = "geomean";

fn summary_rows(report: &Report, columns: &[Column]) -> Vec<Vec<String>> {
    let all = report.series();
    let means = all.iter().map(|series| {
        let figures = columns.iter().map(|column| match column {
            Column::Metric(metric) => series.geometric_mean(*metric),
            _ => None,
        });
        row(MEAN, &series.label, figures)
    });
    let totals = all.iter().map(|series| {
        let passed = series.entries.iter().filter(|entry| entry.error.is_none());
        let figures = columns.iter().map(|column| match column {
            Column::QError | Column::RankCorrelation => None,
            _ => passed.clone().filter_map(|entry| column.of(entry)).reduce(|a, b| a + b),
        });
        row("total", &series.label, figures)
    });
    means.chain(totals).collect()
}

impl<'a> Findings<'a> {
    pub fn new(report: &'a Report, comparisons: Vec<Comparison>) -> Self {
        Self { report, summaries: report.series().iter().map(Summary::of).collect(), comparisons }
    }

    /// Every entry, then the means and totals.
    pub fn sheet(&self) -> Sheet {
        let any = |wanted: fn(&Entry) -> bool| self.report.queries.iter().any(wanted);
        let executed = any(|entry| entry.rows_moved.is_some());
        let columns = Column::all(executed, any(|entry| !entry.alternatives.is_empty()));
        let entries = self.report.queries.iter().map(|entry| entry_row(entry, &columns));
        let rows = entries.chain(summary_rows(self.report, &columns)).collect();
        Sheet { rows, ..empty_sheet(&columns) }
    }

    /// A line per series, with its geometric means.
    pub fn summary_sheet(&self) -> Sheet {
        let all = self.report.series();
        let is_shown = |metric: &Metric| all.iter().any(|it| it.geometric_mean(*metric).is_some());
        let metrics: Vec<_> = Metric::ALL.into_iter().filter(is_shown).collect();
        let rows = all.iter().map(|series| {
            let means =
                metrics.iter().map(|metric| optional_figure(series.geometric_mean(*metric)));
            [series.label.clone()].into_iter().chain(means).collect()
        });
        let empty = Sheet::new(&["geometric means"], metrics.iter().map(|it| it.heading()));
        Sheet { rows: rows.collect(), ..empty }
    }

    /// A few sentences on each series.
    pub fn remarks(&self) -> Vec<String> {
        let remarks = self.summaries.iter().zip(self.report.series()).map(|(summary, series)| {
            let is_ours = series.entries.iter().any(|entry| entry.search.is_some());
            let is_run = series.values(Metric::ExecuteMs).next().is_some();
            let done = match (is_ours, is_run) {
                (true, true) => "planned, verified and run",
                (true, false) => "planned and verified",
                (false, true) => "planned and run",
                (false, false) => "planned",
            };
            let (passed, queries) = (summary.queries - summary.failed, summary.queries);
            let mut text =
                format!("{}: {passed} of {} {done}", summary.label, counted(queries, "query"));
            if is_ours {
                text += &format!(", {} with a complete search", summary.complete);
            }
            let alone = series.entries.iter().filter(|entry| entry.remote_exchanges == Some(0));
            if let (count @ 1.., Some(2..)) =
                (alone.count(), self.report.setup.as_ref().map(|it| it.workers))
            {
                text += &format!(", {count} with no remote exchange");
            }
            text += ".";
            if let Some(QErrors { exchanges, median, p90, max }) = summary.q_error {
                let exchanges = counted(exchanges, "remote exchange");
                let [median, p90, max] = [median, p90, max].map(figure);
                text += &format!(
                    " Q-error at {exchanges}: median {median}, 90th percentile {p90}, worst {max}."
                );
            }
            if let Some(correlation) = summary.rank_correlation {
                text += &format!(" Median rank correlation of cost with time: {correlation:.2}.");
            }
            text
        });
        let is_raised = |entry: &Entry| {
            let counts = [Metric::EstimatedRowsMoved, Metric::RowsMoved, Metric::BytesMoved];
            counts.iter().any(|it| it.of(entry).is_some_and(|value| it.floored(value) > value))
        };
        let floor = "In means and ratios, fewer than 1,000 rows or bytes count as 1,000.";
        remarks.chain(self.report.queries.iter().any(is_raised).then(|| floor.into())).collect()
    }

    pub fn comparisons_as_text(&self) -> String {
        let texts = self.comparisons.iter().map(|comparison| {
            let remarks: String = comparison.remarks().iter().map(|r| format!("{r}\n")).collect();
            let title = comparison.title();
            match comparison.metrics.is_empty() {
                true => format!("{title}: no figure in common.\n{remarks}"),
                false => format!("{title} (below 1 is better)\n{}{remarks}", comparison.sheet()),
            }
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

/// The text table of a benchmark, printed a line at a time while it runs.
pub(crate) struct Running {
    columns: Vec<Column>,
    grid: Grid,
}

impl Running {
    pub fn new<'a>(
        names: impl Iterator<Item = &'a str>,
        labels: &[String],
        executed: bool,
        sampled: bool,
    ) -> Self {
        let columns = Column::all(executed, sampled);
        let mut grid = empty_sheet(&columns).grid();
        names.chain([MEAN]).for_each(|name| grid.fit(&[name]));
        labels.iter().for_each(|label| grid.fit(&["", label]));
        let room = columns.iter().map(|column| match column {
            Column::Metric(Metric::Cost | Metric::BytesMoved) => Some(1e10),
            Column::Metric(Metric::RowsMoved) => Some(1e8),
            _ => None,
        });
        grid.fit(&row("", "", room));
        Self { columns, grid }
    }

    pub fn start(&self, format: ReportFormat) -> String {
        match format {
            ReportFormat::Text => self.grid.heading(&empty_sheet(&self.columns).header),
            ReportFormat::Csv => output::csv_header(&Entry::default(), &["search"]),
            ReportFormat::Json | ReportFormat::Html => String::new(),
        }
    }

    pub fn entry(&self, format: ReportFormat, entry: &Entry) -> String {
        match format {
            ReportFormat::Text => self.grid.line(&entry_row(entry, &self.columns)),
            ReportFormat::Csv => output::csv_record(entry, &["search"]),
            ReportFormat::Json | ReportFormat::Html => String::new(),
        }
    }

    pub fn end(&self, format: ReportFormat, findings: &Findings) -> String {
        match format {
            ReportFormat::Text => {
                let rows = summary_rows(findings.report, &self.columns);
                let summary: String = rows.iter().map(|cells| self.grid.line(cells)).collect();
                let text = format!("\n{summary}\n{}\n", findings.remarks().join("\n"));
                match findings.comparisons.is_empty() {
                    true => text,
                    false => format!("{text}\n{}", findings.comparisons_as_text()),
                }
            }
            ReportFormat::Csv => String::new(),
            ReportFormat::Json => output::json(findings) + "\n",
            ReportFormat::Html => crate::cli::picture::benchmark_page(findings),
        }
    }
}
