//! The table of a benchmark's queries, whole or a line at a time.

use super::statistics::median;
use super::{Entry, Findings, Metric, Report};
use crate::cli::output;
use crate::cli::sheet::{Grid, Sheet, optional_figure};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum ReportFormat {
    Text,
    Json,
    Csv,
    Html,
}

/// The columns of the table of queries, after the query and the strategy.
#[derive(Clone, Copy)]
enum Column {
    Metric(Metric),
    Remote,
    Local,
    QError,
    RankCorrelation,
    Regret,
    CostRegret,
}

impl Column {
    fn all(executed: bool, has_wire: bool, sampled: bool, has_truth: bool) -> Vec<Self> {
        let planning = [Metric::FrontendUs, Metric::OptimizeUs, Metric::Cost].map(Self::Metric);
        let mut columns = Vec::from(planning);
        columns.extend(
            [Self::Metric(Metric::TrueCost), Self::CostRegret].into_iter().filter(|_| has_truth),
        );
        columns.extend([Self::Remote, Self::Local]);
        if executed {
            columns.extend([Metric::RowsMoved, Metric::BytesMoved].map(Self::Metric));
            columns.extend(has_wire.then_some(Self::Metric(Metric::WireBytes)));
            columns.extend([Metric::ExecuteMs, Metric::CpuMs].map(Self::Metric));
            columns.push(Self::QError);
        } else {
            columns.push(Self::Metric(Metric::EstimatedRowsMoved));
        }
        columns.extend([Self::RankCorrelation, Self::Regret].into_iter().filter(|_| sampled));
        columns
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Metric(metric) => metric.heading(),
            Self::Remote => "remote exch.",
            Self::Local => "local exch.",
            Self::QError => "q-error",
            Self::RankCorrelation => "rank corr.",
            Self::Regret => "regret",
            Self::CostRegret => "cost regret",
        }
    }

    fn of(self, entry: &Entry) -> Option<f64> {
        match self {
            Self::Metric(metric) => metric.of(entry),
            Self::Remote => entry.remote_exchanges.map(|count| count as f64),
            Self::Local => entry.local_exchanges.map(|count| count as f64),
            Self::QError => median(&Vec::from_iter(entry.exchanges.iter().map(|e| e.q_error))),
            Self::RankCorrelation => entry.rank_correlation,
            Self::Regret => entry.regret,
            Self::CostRegret => entry.cost_regret,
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
            Column::QError | Column::RankCorrelation | Column::Regret | Column::CostRegret => None,
            _ => passed.clone().filter_map(|entry| column.of(entry)).reduce(|a, b| a + b),
        });
        row("total", &series.label, figures)
    });
    means.chain(totals).collect()
}

impl Report {
    /// Every entry, then the means and totals.
    pub fn sheet(&self) -> Sheet {
        let any = |wanted: fn(&Entry) -> bool| self.queries.iter().any(wanted);
        let executed = any(|entry| entry.rows_moved.is_some());
        let has_wire = any(|entry| entry.wire_bytes.is_some());
        let columns = Column::all(
            executed,
            has_wire,
            any(|entry| !entry.alternatives.is_empty()),
            any(|entry| entry.true_cost.is_some()),
        );
        let entries = self.queries.iter().map(|entry| entry_row(entry, &columns));
        let rows = entries.chain(summary_rows(self, &columns)).collect();
        Sheet { rows, ..empty_sheet(&columns) }
    }
}

/// The text table of a benchmark, printed a line at a time while it runs.
pub(crate) struct Running {
    columns: Vec<Column>,
    grid: Grid,
    has_wire: bool,
}

impl Running {
    pub fn new<'a>(
        names: impl Iterator<Item = &'a str>,
        labels: &[String],
        executed: bool,
        has_wire: bool,
        sampled: bool,
        has_truth: bool,
    ) -> Self {
        let columns = Column::all(executed, has_wire, sampled, has_truth);
        let mut grid = empty_sheet(&columns).grid();
        names.chain([MEAN]).for_each(|name| grid.fit(&[name]));
        labels.iter().for_each(|label| grid.fit(&["", label]));
        let room = columns.iter().map(|column| match column {
            Column::Metric(
                Metric::Cost | Metric::TrueCost | Metric::BytesMoved | Metric::WireBytes,
            ) => Some(1e10),
            Column::Metric(Metric::RowsMoved) => Some(1e8),
            _ => None,
        });
        grid.fit(&row("", "", room));
        Self { columns, grid, has_wire }
    }

    pub fn start(&self, format: ReportFormat) -> String {
        match format {
            ReportFormat::Text => self.grid.heading(&empty_sheet(&self.columns).header),
            ReportFormat::Csv => {
                let wire_bytes = self.has_wire.then_some(0);
                output::csv_header(&Entry { wire_bytes, ..Entry::default() }, &["search"])
            }
            ReportFormat::Json | ReportFormat::Html => String::new(),
        }
    }

    pub fn entry(&self, format: ReportFormat, entry: &Entry) -> String {
        match format {
            ReportFormat::Text => self.grid.line(&entry_row(entry, &self.columns)),
            // A query that failed has no such field, and still needs its last cell.
            ReportFormat::Csv if self.has_wire && entry.wire_bytes.is_none() => {
                format!("{},\n", output::csv_record(entry, &["search"]).trim_end_matches('\n'))
            }
            ReportFormat::Csv => output::csv_record(entry, &["search"]),
            ReportFormat::Json | ReportFormat::Html => String::new(),
        }
    }

    /// What follows the last line of the text.
    pub fn summary(&self, findings: &Findings) -> String {
        let rows = summary_rows(findings.report, &self.columns);
        let summary: String = rows.iter().map(|cells| self.grid.line(cells)).collect();
        let text = format!("\n{summary}\n{}\n", findings.remarks().join("\n"));
        match findings.comparisons.is_empty() {
            true => text,
            false => format!("{text}\n{}", findings.comparisons_as_text()),
        }
    }
}
