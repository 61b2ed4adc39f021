//! A report with its summaries and comparisons.

use std::collections::BTreeMap;

use serde::Serialize;

use super::report::NodeRows;
use super::statistics::{median, quantile};
use super::{Comparison, Entry, Metric, Report, Series};
use crate::cli::sheet::{Sheet, optional_figure};
use crate::format::{counted, figure, printable};

#[derive(Serialize)]
pub(crate) struct Findings<'a> {
    #[serde(flatten)]
    pub report: &'a Report,
    summaries: Vec<Summary>,
    pub comparisons: Vec<Comparison>,
    /// The commonest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    failures: Vec<Failure>,
}

/// The queries that failed in one way.
#[derive(Serialize)]
struct Failure {
    cause: String,
    queries: Vec<String>,
}

impl Failure {
    fn all(report: &Report) -> Vec<Self> {
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for entry in &report.queries {
            if let Some(error) = &entry.error {
                by_cause.entry(cause(error)).or_default().push(entry.name.clone());
            }
        }
        by_cause.values_mut().for_each(Vec::dedup);
        let mut all =
            Vec::from_iter(by_cause.into_iter().map(|(cause, queries)| Self { cause, queries }));
        all.sort_by_key(|failure| std::cmp::Reverse(failure.queries.len()));
        all
    }

    fn sentence(&self) -> String {
        const MOST: usize = 8;
        let (count, cause) = (self.queries.len(), printable(&self.cause));
        let more = if count > MOST { format!(" and {} more", count - MOST) } else { String::new() };
        let names = printable(&self.queries[..count.min(MOST)].join(", "));
        format!("Failed in {} ({names}{more}): {cause}.", counted(count, "query"))
    }
}

/// An error without what differs from query to query: its place, its hint, and any rows.
fn cause(error: &str) -> String {
    if error.contains("other rows than in ") {
        return "other rows than in the known answer".into();
    }
    let is_place = |part: &&str| {
        let file = part.to_lowercase();
        part.starts_with("line ") || file.ends_with(".sql") || file.ends_with(".substrait")
    };
    let line = error.lines().next().unwrap_or_default();
    let parts =
        line.split("; did you mean").next().unwrap_or(line).split(": ").skip_while(is_place);
    let parts = Vec::from_iter(parts);
    let rows = parts.iter().position(|part| part.starts_with("other rows than"));
    parts[..rows.map_or(parts.len(), |at| at + 1)].join(": ").trim_end_matches('.').to_owned()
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
    #[serde(skip_serializing_if = "Option::is_none")]
    scan_q_error: Option<QErrors>,
    #[serde(skip_serializing_if = "Option::is_none")]
    join_q_error: Option<QErrors>,
    /// The median over the queries.
    rank_correlation: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    regret: Option<Regret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_rank_correlation: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cpu_regret: Option<Regret>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_regret: Option<Regret>,
}

#[derive(Serialize)]
struct Regret {
    mean: f64,
    max: f64,
}

impl Regret {
    fn of(regrets: &[f64]) -> Option<Self> {
        let mean = regrets.iter().sum::<f64>() / regrets.len() as f64;
        quantile(regrets, 1.0).map(|max| Self { mean, max })
    }
}

#[derive(Serialize)]
struct QErrors {
    /// How many nodes there are, under the name of their kind.
    #[serde(flatten)]
    count: BTreeMap<&'static str, usize>,
    median: f64,
    p90: f64,
    max: f64,
}

impl Summary {
    fn of(series: &Series) -> Self {
        let by_metric = |summary: fn(&Series, Metric) -> Option<f64>| {
            let values = Metric::ALL.into_iter().map(|metric| (metric, summary(series, metric)));
            let shown =
                values.filter(|it| !matches!(it, (Metric::WireBytes | Metric::TrueCost, None)));
            shown.map(|(metric, value)| (metric.name().to_owned(), value.into())).collect()
        };
        let entries = series.entries.iter();
        let all = |figure: fn(&Entry) -> Option<f64>| {
            Vec::from_iter(series.entries.iter().filter_map(|entry| figure(entry)))
        };
        let q_errors = |kind, nodes: fn(&Entry) -> &[NodeRows]| {
            let errors = series.q_errors(nodes);
            let [median, p90, max] = [0.5, 0.9, 1.0].map(|share| quantile(&errors, share));
            Some(QErrors {
                count: [(kind, errors.len())].into(),
                median: median?,
                p90: p90?,
                max: max?,
            })
        };
        Self {
            label: series.label.clone(),
            queries: entries.len(),
            failed: entries.clone().filter(|entry| entry.error.is_some()).count(),
            complete: entries.filter(|entry| entry.complete && entry.error.is_none()).count(),
            geometric_mean: by_metric(|series, metric| series.geometric_mean(metric)),
            total: by_metric(total),
            q_error: q_errors("exchanges", |entry| &entry.exchanges),
            scan_q_error: q_errors("scans", |entry| &entry.scans),
            join_q_error: q_errors("joins", |entry| &entry.joins),
            rank_correlation: median(&all(|entry| entry.rank_correlation)),
            regret: Regret::of(&all(|entry| entry.regret)),
            cpu_rank_correlation: median(&all(|entry| entry.cpu_rank_correlation)),
            cpu_regret: Regret::of(&all(|entry| entry.cpu_regret)),
            cost_regret: Regret::of(&all(|entry| entry.cost_regret)),
        }
    }
}

fn total(series: &Series, metric: Metric) -> Option<f64> {
    series.values(metric).reduce(|sum, value| sum + value)
}

impl<'a> Findings<'a> {
    pub fn new(report: &'a Report, comparisons: Vec<Comparison>) -> Self {
        Self {
            report,
            summaries: report.series().iter().map(Summary::of).collect(),
            comparisons,
            failures: Failure::all(report),
        }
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
            if let count @ 1.. = series.entries.iter().filter(|it| it.matches_answer).count() {
                text += &format!(", {count} with the known answer");
            }
            text += ".";
            for (errors, noun) in [
                (&summary.q_error, "remote exchange"),
                (&summary.scan_q_error, "scan"),
                (&summary.join_q_error, "join"),
            ] {
                let Some(QErrors { count, median, p90, max }) = errors else { continue };
                let nodes = counted(count.values().sum::<usize>(), noun);
                let [median, p90, max] = [*median, *p90, *max].map(figure);
                text += &format!(
                    " Q-error at {nodes}: median {median}, 90th percentile {p90}, worst {max}."
                );
            }
            for (time, correlation, regret) in [
                ("time", summary.rank_correlation, &summary.regret),
                ("CPU time", summary.cpu_rank_correlation, &summary.cpu_regret),
                ("true cost", None, &summary.cost_regret),
            ] {
                if let Some(median) = correlation {
                    text += &format!(" Median rank correlation of cost with {time}: {median:.2}.");
                }
                if let Some(Regret { mean, max }) = regret {
                    text += &format!(" Regret in {time}: mean {mean:.2}, worst {max:.2}.");
                }
            }
            text
        });
        let is_raised = |entry: &Entry| {
            let counts = [Metric::EstimatedRowsMoved, Metric::RowsMoved, Metric::BytesMoved];
            counts.iter().any(|it| it.of(entry).is_some_and(|value| it.floored(value) > value))
        };
        let floor = "In means and ratios, fewer than 1,000 rows or bytes count as 1,000.";
        let floor = self.report.queries.iter().any(is_raised).then(|| floor.into());
        let truth = self.report.setup.iter().flat_map(|setup| &setup.true_rows);
        let truth = truth.map(|truth| format!("True cost is the cost under {truth}."));
        remarks.chain(truth).chain(floor).chain(self.failures()).collect()
    }

    /// A sentence for each cause of failure.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        self.failures.iter().map(Failure::sentence)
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
