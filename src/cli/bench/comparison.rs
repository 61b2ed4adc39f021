//! One series against another: ratios, their means, and whether they are a regression.

use std::path::Path;

use serde::Serialize;

use super::statistics::geometric_mean;
use super::{Metric, Report, Series};
use crate::Result;
use crate::cli::sheet::Sheet;
use crate::cli::{failure, input, output, usage};
use crate::error::did_you_mean;

/// Every ratio is the subject's figure over the baseline's, so below 1 the subject is better.
#[derive(Debug, Serialize)]
pub(crate) struct Comparison {
    pub subject: String,
    pub baseline: String,
    pub metrics: Vec<Ratios>,
    /// Queries whose plan has another fingerprint.
    pub changed_plans: Vec<String>,
    /// Queries that fail in the subject and not in the baseline.
    pub newly_failing: Vec<String>,
    /// Queries that only the subject has, or that failed in the baseline.
    pub not_compared: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Ratios {
    pub metric: Metric,
    pub geometric_mean: f64,
    /// The ratio of the sums. There is none if the baseline's is 0.
    pub total: Option<f64>,
    pub queries: Vec<Ratio>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Ratio {
    pub name: String,
    pub ratio: f64,
}

impl Comparison {
    /// The first strategy against each other one, and each variant against the first strategy.
    pub fn within(report: &Report) -> Vec<Self> {
        let series = report.series();
        let pairs = series.iter().skip(1).map(|other| match other.entries[0].variant {
            Some(_) => Self::new(other, &series[0]),
            None => Self::new(&series[0], other),
        });
        pairs.collect()
    }

    /// Each series against the one of its name in the file. If no name is shared, against all.
    pub fn against(report: &Report, baseline: &Report, path: &Path) -> Vec<Self> {
        let (subjects, baselines) = (report.series(), baseline.series());
        let mut pairs: Vec<_> =
            subjects.iter().flat_map(|own| baselines.iter().map(move |old| (own, old))).collect();
        if pairs.iter().any(|(own, old)| own.label == old.label) {
            pairs.retain(|(own, old)| own.label == old.label);
        }
        let named = pairs.into_iter().map(|(own, old)| Self {
            baseline: match &*old.label {
                "" => path.display().to_string(),
                label => format!("{label} in {}", path.display()),
            },
            ..Self::new(own, old)
        });
        named.collect()
    }

    fn new(subject: &Series, baseline: &Series) -> Self {
        let (mut pairs, mut not_compared) = (Vec::new(), Vec::new());
        for own in &subject.entries {
            match baseline.entry(&own.name).filter(|old| old.error.is_none()) {
                Some(old) => pairs.push((*own, old)),
                None => not_compared.push(own.name.clone()),
            }
        }
        let metrics = Metric::ALL.into_iter().filter_map(|metric| {
            let (mut queries, mut sums) = (Vec::new(), (0.0, 0.0));
            for (own, old) in &pairs {
                if let Some((value, base)) = metric.of(own).zip(metric.of(old)) {
                    let ratio = metric.floored(value) / metric.floored(base);
                    queries.push(Ratio { name: own.name.clone(), ratio });
                    sums = (sums.0 + value, sums.1 + base);
                }
            }
            let geometric_mean = geometric_mean(queries.iter().map(|query| query.ratio))?;
            let total = (sums.1 > 0.0).then(|| sums.0 / sums.1);
            Some(Ratios { metric, geometric_mean, total, queries })
        });
        let changed = pairs.iter().filter(|(own, old)| {
            own.fingerprint.as_ref().zip(old.fingerprint.as_ref()).is_some_and(|(a, b)| a != b)
        });
        let failing = pairs.iter().filter(|(own, _)| own.error.is_some());
        Self {
            subject: subject.label.clone(),
            baseline: baseline.label.clone(),
            metrics: metrics.collect(),
            changed_plans: changed.map(|(own, _)| own.name.clone()).collect(),
            newly_failing: failing.map(|(own, _)| own.name.clone()).collect(),
            not_compared,
        }
    }

    pub fn title(&self) -> String {
        match &*self.subject {
            "" => format!("relative to {}", self.baseline),
            subject => format!("{subject} relative to {}", self.baseline),
        }
    }

    pub fn sheet(&self) -> Sheet {
        let shown = || self.metrics.iter().filter(|ratios| ratios.metric != Metric::FrontendUs);
        let mut sheet = Sheet::new(&["query"], shown().map(|ratios| ratios.metric.heading()));
        let mut add_row = |name: &str, ratio: &dyn Fn(&Ratios) -> Option<f64>| {
            let cell = |ratios| ratio(ratios).map_or("-".into(), |ratio| format!("{ratio:.3}"));
            sheet.rows.push([name.to_owned()].into_iter().chain(shown().map(cell)).collect());
        };
        let fullest = self.metrics.iter().max_by_key(|ratios| ratios.queries.len());
        for query in fullest.iter().flat_map(|ratios| &ratios.queries) {
            add_row(&query.name, &|ratios| ratios.of(&query.name));
        }
        add_row("geometric mean", &|ratios| Some(ratios.geometric_mean));
        add_row("total", &|ratios| ratios.total);
        sheet
    }

    /// Sentences to go below the sheet.
    pub fn remarks(&self) -> Vec<String> {
        let lists = [
            ("The plans differ", &self.changed_plans),
            ("Failing only here", &self.newly_failing),
            ("No figure in the baseline", &self.not_compared),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.map(|(what, names)| format!("{what}: {}.", names.join(", "))).collect()
    }

    /// A line per query and metric.
    pub fn csv(comparisons: &[Self]) -> String {
        let mut out = String::from("subject,baseline,metric,query,ratio\n");
        for comparison in comparisons {
            for ratios in &comparison.metrics {
                for query in &ratios.queries {
                    let (metric, ratio) = (ratios.metric.name(), query.ratio.to_string());
                    let cells =
                        [&*comparison.subject, &comparison.baseline, metric, &query.name, &ratio];
                    output::csv_line(&cells.map(|cell| Some(output::inert(cell))), &mut out);
                }
            }
        }
        out
    }
}

impl Ratios {
    pub fn of(&self, query: &str) -> Option<f64> {
        self.queries.iter().find(|found| found.name == query).map(|found| found.ratio)
    }
}

#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Regressions")]
pub(crate) struct Thresholds {
    /// Fail if any query's ratio is higher, as in cost=1.05
    #[arg(long, value_name = "METRIC=RATIO", value_parser = threshold)]
    max_ratio: Vec<(Metric, f64)>,
    /// Fail if the geometric mean of the ratios is higher, as in execute_ms=1.1
    #[arg(long, value_name = "METRIC=RATIO", value_parser = threshold)]
    max_mean: Vec<(Metric, f64)>,
}

impl Thresholds {
    pub fn metrics(&self) -> impl Iterator<Item = Metric> {
        self.max_ratio.iter().chain(&self.max_mean).map(|(metric, _)| *metric)
    }

    pub fn check(&self, comparisons: &[Comparison]) -> Result<()> {
        let mut breaches = Vec::new();
        for comparison in comparisons.iter().filter(|_| self.metrics().next().is_some()) {
            let mut add = |what: String| breaches.push(format!("{}: {what}", comparison.title()));
            comparison.newly_failing.iter().for_each(|name| add(format!("{name} fails")));
            for ratios in &comparison.metrics {
                let each = ratios.queries.iter().map(|q| (&*q.name, q.ratio, &self.max_ratio));
                let mean = ("the geometric mean", ratios.geometric_mean, &self.max_mean);
                for (name, ratio, limits) in each.chain([mean]) {
                    // The mean of ratios that all equal the limit may round to just above it.
                    let is_breached = |limit: f64| ratio > limit * (1.0 + 1e-9);
                    let mut limits = limits.iter().filter(|(metric, _)| *metric == ratios.metric);
                    if let Some((metric, limit)) = limits.find(|(_, limit)| is_breached(*limit)) {
                        add(format!("{} of {name} is {ratio:.3}, above {limit}", metric.name()));
                    }
                }
            }
        }
        if !breaches.is_empty() {
            return Err(failure(format!("regression\n  {}", breaches.join("\n  "))));
        }
        let compared: Vec<_> = comparisons.iter().flat_map(|each| &each.metrics).collect();
        match self.metrics().find(|metric| compared.iter().all(|found| found.metric != *metric)) {
            Some(metric) => Err(usage(format!("no two runs both have `{}`", metric.name()))),
            None => Ok(()),
        }
    }
}

fn threshold(text: &str) -> Result<(Metric, f64), String> {
    let (name, ratio) = input::assignment(text)?;
    let metric = Metric::ALL.into_iter().find(|metric| metric.name() == name).ok_or_else(|| {
        let known = Metric::ALL.map(Metric::name);
        format!("the metrics are {}{}", known.join(", "), did_you_mean(&name, known))
    })?;
    Ok((metric, ratio))
}
