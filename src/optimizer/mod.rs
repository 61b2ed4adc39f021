//! The way from a logical plan to a verified distributed one.

mod builder;
#[cfg(feature = "cli")]
mod counting;
#[cfg(any(test, feature = "cli"))]
mod recost;
mod search;
#[cfg(feature = "cli")]
mod why;

pub use builder::OptimizerBuilder;

use crate::Result;
use crate::choice::Choice;
use crate::cost::{CostModel, CostWeights};
use crate::host::{Lacks, RowEstimator, Supplied};
use crate::memo::Noise;
use crate::plan::{Cluster, DistributedPlan, LogicalPlan};
use crate::rule::RuleIndex;
use crate::space::RowCount;

/// How plans are chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strategy {
    /// The cheapest plan.
    #[default]
    Cost,
    /// Presto's algorithm.
    Greedy,
    /// The cheapest plan, found without pruning.
    Exhaustive,
}

/// Turns logical plans into distributed ones. It can be shared between threads, and used again.
#[derive(Clone, Debug)]
pub struct Optimizer {
    cluster: Cluster,
    strategy: Strategy,
    rules: RuleIndex,
    weights: CostWeights,
    model: Option<Supplied<dyn CostModel>>,
    estimator: Option<Supplied<dyn RowEstimator>>,
    lacks: Lacks,
    noise: Option<Noise>,
    choices: Vec<Choice>,
    row_counts: Vec<RowCount>,
}

impl Optimizer {
    /// Starts from four workers of four streams, the built-in rules and the default weights.
    pub fn builder() -> OptimizerBuilder {
        OptimizerBuilder::default()
    }

    /// Finds the plan, and verifies it.
    ///
    /// # Errors
    /// If the enabled rules allow no plan, or give one that could return wrong rows.
    pub fn optimize(&self, plan: &LogicalPlan) -> Result<DistributedPlan> {
        let plan = self.search(plan)?;
        plan.verify()?;
        Ok(plan)
    }

    /// As [`Self::optimize`], but gives up with [`crate::ErrorKind::Cancelled`] once `is_cancelled`
    /// returns true. That is called for every goal of the search, so it should be quick.
    pub fn optimize_unless(
        &self,
        plan: &LogicalPlan,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<DistributedPlan> {
        let plan = self.search_unless(plan, Some(&is_cancelled))?;
        plan.verify()?;
        Ok(plan)
    }

    /// Up to `count` different verified plans, from nearly the cheapest to far from it.
    #[cfg(feature = "cli")]
    pub(crate) fn sample(
        &self,
        plan: &LogicalPlan,
        count: usize,
        seed: u64,
    ) -> Result<Vec<DistributedPlan>> {
        const ATTEMPTS_PER_PLAN: usize = 20;
        // Noise starts narrow, and widens with each plan found and with each found twice.
        const FIRST_SPREAD: f64 = 0.5;
        const WIDEST_SPREAD: f64 = 6.0;
        self.refuse_greedy()?;
        let mut plans: Vec<DistributedPlan> = Vec::new();
        let (mut noisy, mut spread) = (self.clone(), FIRST_SPREAD);
        for attempt in 0..count.saturating_mul(ATTEMPTS_PER_PLAN) {
            let seed = seed.rotate_left(32) ^ attempt as u64;
            noisy.noise = Some(Noise { seed, spread: Some(spread) });
            let found = noisy.optimize(plan)?;
            let operators = |plan: &DistributedPlan| -> Vec<_> {
                plan.nodes().map(|node| node.operator.clone()).collect()
            };
            let own = operators(&found);
            if plans.iter().any(|known| operators(known) == own) {
                spread = (spread * 1.25).min(WIDEST_SPREAD);
            } else {
                plans.push(found);
                spread = spread.max(WIDEST_SPREAD * plans.len() as f64 / count as f64);
            }
            if plans.len() == count {
                break;
            }
        }
        Ok(plans)
    }
}
