//! The page of a benchmark: figures with captions, and the tables behind them.

use super::chart::{self, Bar, Base, Point, Trace};
use super::markup::{self, escape, paragraph, table};
use crate::cli::bench::{Comparison, Entry, Findings, Metric, Series, Setup};
use crate::format::counted;

const MEAN: &str = "mean";

/// The metrics that get a chart, each with the name of its axis and its caption.
const CHARTS: [(Metric, &str, &str); 9] = [
    (Metric::ExecuteMs, "Execution time (ms)", "Time from the finished plan to the last row."),
    (Metric::CpuMs, "CPU time (ms)", "The CPU time of the coordinator and all workers meanwhile."),
    (Metric::RowsMoved, "Rows moved", "Rows that tasks received through remote exchanges."),
    (Metric::BytesMoved, "Bytes moved", "The uncompressed bytes of the values in those rows."),
    (Metric::WireBytes, "Wire bytes", "What the workers sent each other, encoded and compressed."),
    (Metric::EstimatedRowsMoved, "Rows moved (est.)", "Estimated rows through remote exchanges."),
    (Metric::OptimizeUs, "Planning time (µs)", "Time from the logical plan to its fragments."),
    (Metric::Cost, "Cost (est. µs)", "The cost of the chosen plan."),
    (Metric::TrueCost, "True cost (est. µs)", "The cost of that plan under the true rows."),
];

pub(crate) fn benchmark_page(findings: &Findings) -> String {
    let (report, series) = (findings.report, findings.report.series());
    let mut names: Vec<_> = report.queries.iter().map(|entry| &*entry.name).collect();
    let mut seen = std::collections::HashSet::new();
    names.retain(|name| seen.insert(*name));
    let mut page = Page::default();
    let sentences = report.setup.iter().map(describe).chain(findings.remarks());
    page.body.extend(sentences.map(|sentence| paragraph(&sentence)));
    page.body += &table(&findings.summary_sheet());
    let executed = report.queries.iter().any(|entry| entry.rows_moved.is_some());
    for (metric, axis, caption) in CHARTS {
        if !(executed && metric == Metric::EstimatedRowsMoved) {
            page.add_metric(&names, &series, metric, axis, caption);
        }
    }
    page.add_scatters(&series);
    for comparison in &findings.comparisons {
        page.add_comparison(&names, comparison);
    }
    page.body += &format!("<h2>All figures</h2>\n{}", table(&report.sheet()));
    for entry in &report.queries {
        let failure = |error| format!("{}, {}: {error}", entry.name, entry.label());
        let failures =
            entry.error.iter().map(|error| format!("<pre>{}</pre>\n", escape(&failure(error))));
        page.body.extend(failures);
    }
    let title =
        report.setup.as_ref().map_or("Benchmark".into(), |s| format!("Benchmark of {}", s.suite));
    markup::page(&title, "benchmark", &page.body)
}

fn describe(setup: &Setup) -> String {
    let place = match (setup.executed, setup.remote) {
        (false, _) => "",
        (true, false) => " in one process",
        (true, true) => " in separate processes",
    };
    let links = setup.link_gbit.map(|gbit| format!(", on links of {gbit} Gbit/s"));
    let place = format!("{place}{}", links.unwrap_or_default());
    format!(
        "{}{} of {}{place}; exchequer {} on {}. Times are medians of {} after a warm-up.",
        setup.data.as_ref().map(|data| format!("Data {data}; ")).unwrap_or_default(),
        counted(setup.workers, "worker"),
        counted(setup.streams, "stream"),
        setup.exchequer,
        counted(setup.cores, "core"),
        counted(setup.repeat, "run"),
    )
}

#[derive(Default)]
struct Page {
    body: String,
    figures: usize,
}

impl Page {
    fn add_figure(&mut self, svg: &str, caption: &str) {
        self.figures += 1;
        let encoded = markup::standalone(svg).into_bytes().into_iter().map(|byte| match byte {
            b'.' | b'-' | b'=' => char::from(byte).to_string(),
            _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
            _ => format!("%{byte:02X}"),
        });
        self.body += &format!(
            "<figure>\n{svg}<figcaption><b>Figure {number}.</b> {} \
             <a download=\"figure-{number}.svg\" href=\"data:image/svg+xml,{}\">SVG</a>\
             </figcaption>\n</figure>\n",
            escape(caption),
            encoded.collect::<String>(),
            number = self.figures,
        );
    }

    fn add_metric(
        &mut self,
        names: &[&str],
        all: &[Series],
        metric: Metric,
        axis: &str,
        caption: &str,
    ) {
        let traces = traces(all, |series| {
            let Some(mean) = series.geometric_mean(metric) else { return Vec::new() };
            let bars = names.iter().map(|name| {
                let entry = series.entry(name)?;
                Some(Bar { value: metric.of(entry)?, range: metric.range(entry) })
            });
            bars.chain([Some(mean.into())]).collect()
        });
        if !traces.is_empty() {
            let has_ranges =
                traces.iter().flat_map(|t| &t.values).flatten().any(|b| b.range.is_some());
            let whiskers = if has_ranges { " Whiskers span all runs." } else { "" };
            let floor = if metric.floored(0.0) > 1.0 {
                ", and counts less than 1,000 as 1,000"
            } else {
                ""
            };
            let chart = chart::bars(&[names, &[MEAN]].concat(), &traces, axis, Base::Bottom);
            self.add_figure(&chart, &format!("{caption}{whiskers} The mean is geometric{floor}."));
        }
    }

    fn add_scatters(&mut self, all: &[Series]) {
        let exchanges = points(all, |entry| {
            let points = entry.exchanges.iter().map(|exchange| Point {
                x: exchange.rows.max(1.0),
                y: exchange.actual_rows.max(1) as f64,
                note: format!("{}, node {}", entry.name, exchange.node),
            });
            points.collect()
        });
        if !exchanges.is_empty() {
            self.add_figure(
                &chart::scatter(&exchanges, "Estimated rows", "Actual rows"),
                "Rows at each remote exchange. Above the diagonal, the estimate was too low.",
            );
        }
        let plans = points(all, |entry| {
            let points = entry.alternatives.iter().map(|plan| Point {
                x: plan.cost / 1000.0,
                y: plan.execute_ms,
                note: format!("{}, plan {}", entry.name, plan.fingerprint),
            });
            points.collect()
        });
        if !plans.is_empty() {
            self.add_figure(
                &chart::scatter(&plans, "Cost (est. ms)", "Execution time (ms)"),
                "The cost and the measured time of each sampled plan.",
            );
        }
    }

    fn add_comparison(&mut self, names: &[&str], comparison: &Comparison) {
        self.body += &format!("<h2>Comparison: {}</h2>\n", escape(&comparison.title()));
        let ratios_of = |metric| comparison.metrics.iter().find(|ratios| ratios.metric == metric);
        // The first two keep the chart readable; the table has the rest.
        let charted =
            CHARTS.iter().filter_map(|(metric, axis, _)| Some((ratios_of(*metric)?, axis)));
        let traces = charted.take(2).zip(3..).map(|((ratios, axis), colour)| {
            let values = names.iter().map(|name| ratios.of(name));
            let values = values.chain([Some(ratios.geometric_mean)]);
            let values = values.map(|ratio| ratio.map(Bar::from)).collect();
            Trace { label: axis.split(" (").next().unwrap_or(axis).to_owned(), colour, values }
        });
        let traces: Vec<_> = traces.collect();
        if !traces.is_empty() {
            let chart = chart::bars(&[names, &[MEAN]].concat(), &traces, "Ratio", Base::One);
            let caption = format!(
                "Ratios of {}. Below 1 is better. The mean is geometric.",
                comparison.title()
            );
            self.add_figure(&chart, &caption);
        }
        self.body += &table(&comparison.sheet());
        self.body.extend(comparison.remarks().iter().map(|remark| paragraph(remark)));
    }
}

/// A trace for each series that has values.
fn traces<T>(all: &[Series], values: impl Fn(&Series) -> Vec<T>) -> Vec<Trace<T>> {
    let traces = all.iter().enumerate().map(|(colour, series)| Trace {
        label: series.label.clone(),
        colour,
        values: values(series),
    });
    traces.filter(|trace| !trace.values.is_empty()).collect()
}

fn points(all: &[Series], of_entry: impl Fn(&Entry) -> Vec<Point>) -> Vec<Trace<Point>> {
    traces(all, |series| series.entries.iter().flat_map(|entry| of_entry(entry)).collect())
}
