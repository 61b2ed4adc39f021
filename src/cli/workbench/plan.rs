//! A plan, with all that it takes to show it and to run it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{ENGINE_LEVELS, Rows, Session};
use crate::cli::shape::{Shape, estimated_rows_moved};
use crate::cli::{output, render};
use crate::cost::CostWeights;
use crate::engine::RunReport;
use crate::format::Names;
use crate::plan::{DistributedPlan, PlanNode};
use crate::stack::with_room_for;
use crate::{Optimizer, Result};

/// A verified plan, which may have been measured.
pub struct Plan {
    session: Arc<Session>,
    optimizer: Arc<Optimizer>,
    plan: DistributedPlan,
    run: Option<RunReport>,
}

/// A way to show a plan, as `exchequer explain` has it.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[expect(missing_docs, reason = "each is a format or an option of `explain`")]
pub enum View {
    Text,
    Brief,
    Stages,
    Json,
    Dot,
    Svg,
    StagesSvg,
    Html,
}

impl std::str::FromStr for View {
    type Err = crate::Error;

    fn from_str(name: &str) -> Result<Self> {
        use clap::ValueEnum;

        <Self as ValueEnum>::from_str(name, true).map_err(|_| {
            let known = Self::value_variants().iter().filter_map(Self::to_possible_value);
            let known = Vec::from_iter(known.map(|value| value.get_name().to_owned())).join(", ");
            crate::cli::usage(format!("there is no format `{name}`; the formats are {known}"))
        })
    }
}

impl Plan {
    pub(super) fn new(
        session: &Arc<Session>,
        optimizer: Arc<Optimizer>,
        plan: DistributedPlan,
    ) -> Self {
        Self { session: session.clone(), optimizer, plan, run: None }
    }

    /// Its estimated time in microseconds.
    pub fn cost(&self) -> f64 {
        self.plan.cost.total()
    }

    /// The plan as text.
    pub fn show(&self, view: View) -> String {
        let plan = &self.plan;
        self.with_room(|| match view {
            View::Text => format!("{plan:#}"),
            View::Brief => plan.brief().to_string(),
            View::Stages => render::stages_text(plan),
            View::Json => plan.to_json(),
            View::Dot => render::plan_dot(plan),
            View::Svg => render::plan_svg(plan, false),
            View::StagesSvg => render::plan_svg(plan, true),
            View::Html => render::plan_page(plan, None, false),
        })
    }

    /// The figures of the whole plan, as a JSON object with the names of a benchmark's report.
    pub fn summary(&self) -> String {
        let run = self.run.as_ref();
        output::json(&json!({
            "cost": self.cost(),
            "complete": self.plan.search.is_complete(),
            "fingerprint": self.with_room(|| Shape::of(&self.plan).fingerprint()),
            "estimated_rows_moved": estimated_rows_moved(&self.plan),
            "rows_moved": run.map(|run| run.rows_moved),
            "bytes_moved": run.map(|run| run.bytes_moved),
            "execute_ms": run.map(|run| run.execute_ms),
            "cpu_ms": run.map(|run| run.cpu_ms),
        }))
    }

    /// The figures of each node, as a JSON array of flat objects.
    pub fn nodes(&self) -> String {
        let names = Names::of(&self.plan);
        let rows = self.plan.fragments.iter().flat_map(|fragment| {
            fragment.root.descendants().map(|node| {
                let measured = node.measured.as_ref();
                json!({
                    "node": node.id,
                    "fragment": fragment.id,
                    "tasks": fragment.tasks,
                    "operator": node.operator.name(),
                    "title": names.title(node),
                    "rule": node.rule,
                    "rows": node.rows,
                    "bytes": node.bytes,
                    "cost": node.cost.total(),
                    "actual_rows": measured.map(|it| it.rows),
                    "actual_bytes": measured.and_then(|it| it.bytes),
                    "cpu_ms": cpu_ms(node),
                })
            })
        });
        output::json(&Vec::from_iter(rows))
    }

    /// The same for [`Optimizer::cost_features`], with a field for every price.
    pub fn features(&self) -> Result<String> {
        let mut nodes = Vec::from_iter(self.plan.nodes());
        nodes.sort_by_key(|node| node.id);
        let mut weights = CostWeights::default();
        let unused =
            Map::from_iter(weights.prices_mut().map(|(name, _)| (name.into(), 0.0.into())));
        let features = self.with_room(|| self.optimizer.cost_features(&self.plan))?;
        let rows = nodes.into_iter().zip(features).map(|(node, features)| {
            let mut row = output::fields(&json!({
                "node": node.id,
                "operator": node.operator.name(),
                "cpu_ms": cpu_ms(node),
                "finished": self.run.as_ref().map(|run| run.exhausted.contains(&node.id)),
            }));
            row.extend(unused.clone());
            row.extend(
                features.amounts.iter().map(|(name, it)| ((*name).into(), Value::from(*it))),
            );
            row
        });
        Ok(output::json(&Vec::from_iter(rows)))
    }

    /// Runs it, and gives it as it was measured. The result goes to `rows`, if it is wanted.
    pub fn run(&self, rows: Option<&mut Rows>) -> Result<Self> {
        let Self { session, optimizer, .. } = self;
        self.with_room(|| {
            let mut plan = self.plan.clone();
            session.bind(&mut plan)?;
            let replanner = session.workload.settings.adaptive.then_some(&**optimizer);
            let engine = session.execution.engine(plan.cluster)?;
            let run = match rows {
                Some(rows) => engine.run_with(&mut plan, replanner, rows),
                None => engine.run_with(&mut plan, replanner, &mut crate::cli::result::Discard),
            };
            Ok(Self { run: Some(run?), ..Self::new(session, optimizer.clone(), plan) })
        })
    }

    /// The commands have a thread with a deep stack, and a caller of ours may not.
    fn with_room<T>(&self, work: impl FnOnce() -> T) -> T {
        let depths = self.plan.nodes().map(|node| node.operator.expression_depth());
        with_room_for(ENGINE_LEVELS + self.plan.nodes().count() + depths.max().unwrap_or(0), work)
    }
}

fn cpu_ms(node: &PlanNode) -> Option<f64> {
    Some(node.measured.as_ref()?.cpu?.as_secs_f64() * 1e3)
}
