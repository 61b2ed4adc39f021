//! What a benchmark measured, as it is saved.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::cli::{input, output, usage};

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub version: u32,
    /// A baseline from elsewhere has none.
    pub setup: Option<Setup>,
    pub queries: Vec<Entry>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Setup {
    pub exchequer: String,
    pub suite: String,
    pub data: Option<String>,
    pub workers: u32,
    pub streams: u32,
    pub repeat: u32,
    pub executed: bool,
    /// Whether the workers were separate processes.
    pub remote: bool,
    pub cores: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link_gbit: Option<f64>,
    /// The options of each variant.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variants: BTreeMap<String, String>,
    /// What `true_cost` takes for the truth, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub true_rows: Option<String>,
}

/// One query under one strategy. What was not measured is `None`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Entry {
    pub name: String,
    pub strategy: String,
    pub variant: Option<String>,
    pub frontend_us: Option<f64>,
    pub optimize_us: Option<f64>,
    pub cost: Option<f64>,
    pub remote_exchanges: Option<usize>,
    pub local_exchanges: Option<usize>,
    pub complete: bool,
    pub rows_moved: Option<u64>,
    pub bytes_moved: Option<u64>,
    pub execute_ms: Option<f64>,
    pub error: Option<String>,
    pub estimated_rows_moved: Option<f64>,
    pub fingerprint: Option<String>,
    pub search: Option<SearchCounts>,
    pub samples: Samples,
    /// The remote exchanges, scans and joins of an executed plan that were read to their end.
    pub exchanges: Vec<NodeRows>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scans: Vec<NodeRows>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub joins: Vec<NodeRows>,
    /// The plans that `--sample` ran.
    pub alternatives: Vec<Alternative>,
    /// How well cost ranks those by their real time.
    pub rank_correlation: Option<f64>,
    /// The chosen plan's time over that of the fastest, among those and itself.
    pub regret: Option<f64>,
    /// Of the coordinator and all workers together.
    pub cpu_ms: Option<f64>,
    /// The same two figures by CPU time.
    pub cpu_rank_correlation: Option<f64>,
    pub cpu_regret: Option<f64>,
    /// The plan's cost under the true rows, and that over the cost of the plan that they lead to.
    pub true_cost: Option<f64>,
    pub cost_regret: Option<f64>,
    /// Whether its result agreed with a known answer.
    pub matches_answer: bool,
    /// Only workers in other processes have any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wire_bytes: Option<u64>,
    /// Why and how the plan changed in the last adaptive run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replans: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SearchCounts {
    pub groups: usize,
    pub expressions: usize,
    pub goals: usize,
    pub candidates: usize,
    pub budgets_met: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Samples {
    pub frontend_us: Vec<f64>,
    pub optimize_us: Vec<f64>,
    pub execute_ms: Vec<f64>,
    pub cpu_ms: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct NodeRows {
    pub node: usize,
    pub rows: f64,
    pub actual_rows: u64,
    pub q_error: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Alternative {
    pub fingerprint: String,
    pub cost: f64,
    pub execute_ms: f64,
    pub cpu_ms: Option<f64>,
}

/// A figure that runs are compared by. Less is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Metric {
    FrontendUs,
    OptimizeUs,
    Cost,
    TrueCost,
    EstimatedRowsMoved,
    RowsMoved,
    BytesMoved,
    WireBytes,
    ExecuteMs,
    CpuMs,
}

impl Metric {
    pub const ALL: [Self; 10] = [
        Self::FrontendUs,
        Self::OptimizeUs,
        Self::Cost,
        Self::TrueCost,
        Self::EstimatedRowsMoved,
        Self::RowsMoved,
        Self::BytesMoved,
        Self::WireBytes,
        Self::ExecuteMs,
        Self::CpuMs,
    ];

    /// Its field in JSON and CSV.
    pub fn name(self) -> &'static str {
        self.words().0
    }

    pub fn heading(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::FrontendUs => ("frontend_us", "frontend µs"),
            Self::OptimizeUs => ("optimize_us", "optimize µs"),
            Self::Cost => ("cost", "cost"),
            Self::TrueCost => ("true_cost", "true cost"),
            Self::EstimatedRowsMoved => ("estimated_rows_moved", "est. rows moved"),
            Self::RowsMoved => ("rows_moved", "rows moved"),
            Self::BytesMoved => ("bytes_moved", "bytes moved"),
            Self::WireBytes => ("wire_bytes", "wire bytes"),
            Self::ExecuteMs => ("execute_ms", "execute ms"),
            Self::CpuMs => ("cpu_ms", "CPU ms"),
        }
    }

    pub fn of(self, entry: &Entry) -> Option<f64> {
        let value = match self {
            Self::FrontendUs => entry.frontend_us,
            Self::OptimizeUs => entry.optimize_us,
            Self::Cost => entry.cost,
            Self::TrueCost => entry.true_cost,
            Self::EstimatedRowsMoved => entry.estimated_rows_moved,
            Self::RowsMoved => entry.rows_moved.map(|rows| rows as f64),
            Self::BytesMoved => entry.bytes_moved.map(|bytes| bytes as f64),
            Self::WireBytes => entry.wire_bytes.map(|bytes| bytes as f64),
            Self::ExecuteMs => entry.execute_ms,
            Self::CpuMs => entry.cpu_ms,
        };
        value.filter(|_| entry.error.is_none())
    }

    /// The least and the greatest of several timings.
    pub fn range(self, entry: &Entry) -> Option<(f64, f64)> {
        let samples = match self {
            Self::FrontendUs => &entry.samples.frontend_us,
            Self::OptimizeUs => &entry.samples.optimize_us,
            Self::ExecuteMs => &entry.samples.execute_ms,
            Self::CpuMs => &entry.samples.cpu_ms,
            _ => return None,
        };
        let extreme = |share| super::statistics::quantile(samples, share);
        extreme(0.0).zip(extreme(1.0)).filter(|_| samples.len() > 1)
    }

    pub fn needs_execution(self) -> bool {
        matches!(
            self,
            Self::RowsMoved | Self::BytesMoved | Self::WireBytes | Self::ExecuteMs | Self::CpuMs
        )
    }

    /// A value as means and ratios take it. Four rows against forty is no tenfold gain.
    pub fn floored(self, value: f64) -> f64 {
        match self {
            Self::EstimatedRowsMoved | Self::RowsMoved | Self::BytesMoved | Self::WireBytes => {
                value.max(1000.0)
            }
            _ => value.max(0.001),
        }
    }
}

/// The entries of one strategy or variant.
pub(crate) struct Series<'a> {
    pub label: String,
    pub entries: Vec<&'a Entry>,
}

impl<'a> Series<'a> {
    pub fn entry(&self, query: &str) -> Option<&'a Entry> {
        self.entries.iter().copied().find(|entry| entry.name == query)
    }

    pub fn values(&self, metric: Metric) -> impl Iterator<Item = f64> {
        self.entries.iter().filter_map(move |entry| metric.of(entry))
    }

    pub fn geometric_mean(&self, metric: Metric) -> Option<f64> {
        super::statistics::geometric_mean(self.values(metric).map(|value| metric.floored(value)))
    }

    pub fn q_errors(&self, nodes: fn(&Entry) -> &[NodeRows]) -> Vec<f64> {
        self.entries.iter().flat_map(|entry| nodes(entry)).map(|node| node.q_error).collect()
    }
}

impl Entry {
    pub fn label(&self) -> &str {
        self.variant.as_deref().unwrap_or(&self.strategy)
    }
}

impl Report {
    /// In the order in which they first appear.
    pub fn series(&self) -> Vec<Series<'_>> {
        let mut all: Vec<Series> = Vec::new();
        for entry in &self.queries {
            match all.iter_mut().find(|series| series.label == entry.label()) {
                Some(series) => series.entries.push(entry),
                None => all.push(Series { label: entry.label().into(), entries: vec![entry] }),
            }
        }
        all
    }

    /// Reads a saved run, or a CSV file with a row per query and columns named after metrics.
    pub fn read(path: &Path) -> Result<Self> {
        let text = input::read(path)?;
        let report = if text.trim_start().starts_with('{') {
            input::parse_versioned(&text, path)?
        } else {
            let queries = read_csv(&text).map_err(|cause| usage(cause).at(path.display()))?;
            Self { version: input::FORMAT_VERSION, setup: None, queries }
        };
        let mut seen = std::collections::HashSet::new();
        match report.queries.iter().find(|entry| !seen.insert((&entry.name, entry.label()))) {
            Some(twice) => {
                Err(usage(format!("`{}` is there twice", twice.name)).at(path.display()))
            }
            None => Ok(report),
        }
    }
}

fn read_csv(text: &str) -> Result<Vec<Entry>, String> {
    let mut reader = csv::ReaderBuilder::new().trim(csv::Trim::All).from_reader(text.as_bytes());
    let header = reader.headers().map_err(|error| error.to_string())?.clone();
    let column = |name: &str| header.iter().position(|found| found.eq_ignore_ascii_case(name));
    let name = column("name").or(column("query")).ok_or("it has no column `query` or `name`")?;
    let mut entries = Vec::new();
    for record in reader.records() {
        let record = record.map_err(|error| error.to_string())?;
        let text = |name: &str| {
            let cell = record.get(column(name)?).filter(|cell| !cell.is_empty())?;
            Some(output::from_inert(cell).to_owned())
        };
        let number = |metric: Metric| {
            let number = text(metric.name()).map(|cell| {
                let line = record.position().map_or(0, csv::Position::line);
                let number = cell.parse::<f64>().ok().filter(|n| n.is_finite() && *n >= 0.0);
                number.ok_or(format!("line {line}: `{cell}` is no value of {}", metric.name()))
            });
            number.transpose()
        };
        entries.push(Entry {
            name: output::from_inert(&record[name]).to_owned(),
            strategy: text("strategy").unwrap_or_default(),
            variant: text("variant"),
            error: text("error"),
            fingerprint: text("fingerprint"),
            frontend_us: number(Metric::FrontendUs)?,
            optimize_us: number(Metric::OptimizeUs)?,
            cost: number(Metric::Cost)?,
            true_cost: number(Metric::TrueCost)?,
            estimated_rows_moved: number(Metric::EstimatedRowsMoved)?,
            rows_moved: number(Metric::RowsMoved)?.map(|rows| rows.round() as u64),
            bytes_moved: number(Metric::BytesMoved)?.map(|bytes| bytes.round() as u64),
            wire_bytes: number(Metric::WireBytes)?.map(|bytes| bytes.round() as u64),
            execute_ms: number(Metric::ExecuteMs)?,
            cpu_ms: number(Metric::CpuMs)?,
            ..Entry::default()
        });
    }
    Ok(entries)
}
