//! A report with its summaries and comparisons.

use std::collections::BTreeMap;

use serde::Serialize;

use super::report::NodeRows;
use super::statistics::{median, quantile};
use super::{Comparison, Entry, Metric, Report, Series};
use crate::cli::sheet::{Sheet, optional_figure};
use crate::format::{counted, figure};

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
            let shown = values.filter(|it| *it != (Metric::WireBytes, None));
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
        }
    }
}

fn total(series: &Series, metric: Metric) -> Option<f64> {
    series.values(metric).reduce(|sum, value| sum + value)
}

impl<'a> Findings<'a> {
    pub fn new(report: &'a Report, comparisons: Vec<Comparison>) -> Self {
        Self { report, summaries: report.series().iter().map(Summary::of).collect(), comparisons }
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
