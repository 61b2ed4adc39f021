//! One file that holds all that a plan depends on, and none of the data.

use serde::{Deserialize, Serialize};

use super::{Query, Settings, Workload};
use crate::Result;
use crate::catalog::{Catalog, Table};
use crate::cli::failure;
use crate::cli::shape::Shape;
use crate::cost::cardinality::without_sampled_values;
use crate::format::figure;
use crate::notice::warn;
use crate::plan::{DistributedPlan, LogicalPlan};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recording {
    version: u32,
    /// The release that wrote it, which stands for the built-in rules and the cost model.
    exchequer: String,
    pub(super) sql: String,
    /// The plan that was chosen, unless planning failed.
    plan: Option<Outcome>,
    pub(super) settings: Settings,
    catalog: serde_json::Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Outcome {
    fingerprint: String,
    cost: f64,
}

impl Outcome {
    fn of(plan: &DistributedPlan) -> Self {
        Self { fingerprint: Shape::of(plan).fingerprint(), cost: plan.cost.total() }
    }
}

impl Recording {
    pub fn new(workload: &Workload, query: &Query, plan: Option<&DistributedPlan>) -> Result<Self> {
        let logical = workload.logical(query).ok();
        let mut scans = logical.as_ref().map(LogicalPlan::scans).unwrap_or_default();
        scans.extend(plan.iter().flat_map(|it| it.nodes()).filter_map(|it| it.operator.as_scan()));
        let tables = without_sampled_values(&workload.catalog, &scans).into_iter();
        let catalog: Catalog = tables.map(|table| Table { path: None, ..table }).collect();
        let mut settings = workload.settings.clone();
        settings.row_counts.retain(|count| count.query.as_ref().is_none_or(|q| *q == query.name));
        settings.row_counts.iter_mut().for_each(|count| count.query = None);
        Ok(Self {
            version: super::FORMAT_VERSION,
            exchequer: env!("CARGO_PKG_VERSION").into(),
            sql: query.sql()?,
            plan: plan.map(Outcome::of),
            settings,
            catalog: serde_json::from_str(&catalog.to_json())
                .map_err(|error| failure(format!("cannot record the catalog: {error}")))?,
        })
    }

    pub(super) fn catalog(&self) -> Result<Catalog> {
        Catalog::from_json(&self.catalog.to_string())
    }

    /// Warns if a replay did not find the plan that was recorded.
    pub fn compare(&self, plan: &DistributedPlan) {
        let found = Outcome::of(plan);
        if let Some(recorded) = self.plan.as_ref().filter(|recorded| **recorded != found) {
            warn(format_args!(
                "exchequer {} recorded plan {} at cost {}; this is plan {} at cost {}",
                self.exchequer,
                recorded.fingerprint,
                figure(recorded.cost),
                found.fingerprint,
                figure(found.cost),
            ));
        }
    }
}
