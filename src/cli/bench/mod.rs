//! Measures suites, and compares what was measured.

mod answer;
mod comparison;
mod findings;
mod known;
mod measure;
mod report;
#[cfg(test)]
mod report_tests;
mod statistics;
mod table;

pub(super) use comparison::{Comparison, Thresholds};
pub(super) use findings::Findings;
pub(super) use known::answer_file;
pub(super) use measure::{Bench, Contender, caught};
pub(super) use report::{Entry, Metric, Report, Series, Setup};
pub(super) use statistics::q_error;
pub(super) use statistics::quantile;
pub(super) use table::{ReportFormat, Running};
