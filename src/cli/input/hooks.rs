//! Estimators and cost models that a program supplies as functions over plain data.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use crate::cost::{CostModel, CostWeights, Work};
use crate::engine::lock;
use crate::frontend::sql::unparse;
use crate::host::{RowEstimator, Subplan, Supplied};
use crate::plan::{Cost, LogicalPlan, Operator};
use crate::{OptimizerBuilder, Result};

type Estimator = dyn Fn(SubplanEstimate) -> Option<f64> + Send + Sync;
type BatchEstimator = dyn Fn(Vec<SubplanEstimate>) -> Vec<Option<f64>> + Send + Sync;
type Pricer = dyn Fn(NodeWork) -> Option<f64> + Send + Sync;

/// What steers a search, and no option can spell. A function that gives `None` keeps our figure.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hooks {
    pub estimator: Option<Supplied<Estimator>>,
    /// Takes the place of the other in a search.
    pub batch_estimator: Option<Supplied<BatchEstimator>>,
    pub cost_model: Option<Supplied<Pricer>>,
    /// Texts of rule files.
    pub rules: Vec<String>,
}

/// A part of a query whose rows must be estimated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SubplanEstimate {
    /// See [`Subplan::id`].
    pub id: u64,
    /// The name of its topmost operator.
    pub operator: &'static str,
    /// The tables that it reads, once for each use.
    pub tables: Vec<String>,
    /// The names that the query gives to those.
    pub aliases: Vec<String>,
    /// A query that gives as many rows, if SQL can spell one.
    pub sql: Option<String>,
    /// Our estimate of its rows.
    pub rows: f64,
}

/// An operator that must be priced.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NodeWork {
    /// The name of its operator.
    pub operator: &'static str,
    /// The rows that it takes and gives.
    pub work: Work,
    /// Our price.
    pub cost: Cost,
    weights: Arc<CostWeights>,
}

impl NodeWork {
    /// What [`crate::cost::CostFeatures::amounts`] would hold for it.
    pub fn features(&self) -> Vec<(&'static str, f64)> {
        self.weights.amounts(&self.work, self.weights.filters_probe(&self.work))
    }

    /// Its CPU time over the whole cluster, as a multiple of the CPU part of its cost.
    pub fn parallelism(&self) -> f64 {
        self.weights.parallelism(&self.work)
    }
}

impl Hooks {
    pub(super) fn attach(
        &self,
        mut builder: OptimizerBuilder,
        weights: &CostWeights,
    ) -> OptimizerBuilder {
        if let Some(ask) = self.estimator.clone() {
            builder = builder.row_estimator(Asking(ask));
        }
        if let Some(price) = self.cost_model.clone() {
            builder = builder.cost_model(Pricing { price, weights: weights.clone().into() });
        }
        builder
    }

    /// The same for one query. A search without hooks finds what to ask a batch estimator.
    pub(super) fn attach_for(
        &self,
        builder: OptimizerBuilder,
        weights: &CostWeights,
        query: &LogicalPlan,
    ) -> Result<OptimizerBuilder> {
        let Some(ask) = &self.batch_estimator else { return Ok(self.attach(builder, weights)) };
        let subplans = subplans(builder.clone(), query)?;
        let ids = Vec::from_iter(subplans.iter().map(|subplan| subplan.id));
        let answers = ids.into_iter().zip(ask(subplans));
        let answers = answers.filter_map(|(id, rows)| Some((id, rows?)));
        Ok(self.attach(builder, weights).row_estimator(Answers(answers.collect())))
    }
}

/// What a search of `query` asks an estimator, each once and with inputs first.
pub(crate) fn subplans(
    builder: OptimizerBuilder,
    query: &LogicalPlan,
) -> Result<Vec<SubplanEstimate>> {
    let found = Arc::new(Mutex::new(Vec::new()));
    let list = Arc::clone(&found);
    let note = move |subplan| {
        lock(&list).push(subplan);
        None
    };
    builder.row_estimator(Asking(Supplied(Arc::new(note)))).build()?.search(query, None)?;
    let (mut subplans, mut seen) = (std::mem::take(&mut *lock(&found)), HashSet::new());
    subplans.retain(|subplan| seen.insert(subplan.id));
    Ok(subplans)
}

struct Asking(Supplied<Estimator>);

impl RowEstimator for Asking {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        (self.0)(describe(subplan)?)
    }
}

struct Answers(HashMap<u64, f64>);

impl RowEstimator for Answers {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        is_open(subplan).then(|| self.0.get(&subplan.id()).copied())?
    }
}

/// Whether its operator leaves anything to estimate.
fn is_open(subplan: &Subplan) -> bool {
    match subplan.operator() {
        Operator::Filter(condition) => !condition.conjuncts().is_empty(),
        Operator::Scan(_)
        | Operator::Join(_)
        | Operator::Aggregate(_)
        | Operator::Limit(_)
        | Operator::TopN(_)
        | Operator::Union(_)
        | Operator::Unnest(_) => true,
        _ => false,
    }
}

/// `None` too if a runtime filter thins its rows. They then follow from those of others.
fn describe(subplan: &Subplan) -> Option<SubplanEstimate> {
    if !is_open(subplan) {
        return None;
    }
    let (mut tables, mut aliases, mut sources) = (Vec::new(), Vec::new(), Vec::new());
    let mut pending = vec![*subplan];
    while let Some(part) = pending.pop() {
        pending.extend(part.inputs().into_iter().rev());
        match part.operator() {
            Operator::RuntimeFilter(_) => return None,
            Operator::Scan(scan) => {
                tables.push(scan.table.name.to_string());
                aliases.push(scan.alias.to_string());
            }
            Operator::SharedScan(scan) if !sources.contains(&scan.source) => {
                sources.push(scan.source);
                pending.push(part.shared(scan.source));
            }
            _ => {}
        }
    }
    Some(SubplanEstimate {
        id: subplan.id(),
        operator: subplan.operator().name(),
        tables,
        aliases,
        sql: unparse(subplan),
        rows: subplan.rows(),
    })
}

struct Pricing {
    price: Supplied<Pricer>,
    weights: Arc<CostWeights>,
}

impl CostModel for Pricing {
    /// The parts of the cost keep our proportions.
    fn cost(&self, operator: &Operator, work: &Work) -> Cost {
        let (cost, weights) = (self.weights.price(work), self.weights.clone());
        match (self.price)(NodeWork { operator: operator.name(), work: *work, cost, weights }) {
            None => cost,
            Some(total) if total > 0.0 && total.is_finite() && cost.total() > 0.0 => {
                let share = |part: f64| total * (part / cost.total());
                let [cpu, network, memory, fixed] =
                    [cost.cpu, cost.network, cost.memory, cost.fixed].map(share);
                Cost { cpu, network, memory, fixed }
            }
            Some(cpu) => Cost { cpu, ..Cost::default() },
        }
    }
}
