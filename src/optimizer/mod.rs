//! The way from a logical plan to a verified distributed one.

mod builder;
pub(crate) mod cse;
mod explore;
mod fragment;
mod greedy;
mod groups;
pub(crate) mod hints;
#[cfg(any(test, feature = "cli"))]
mod inspect;
mod matcher;
mod memo;
pub(crate) mod normalize;
mod physical;
mod search;

pub use builder::OptimizerBuilder;

use crate::Result;
use crate::cost::{CostModel, CostWeights};
use crate::host::{Lacks, RowEstimator, Supplied};
use crate::optimizer::groups::RowCount;
use crate::optimizer::hints::Choice;
use crate::optimizer::memo::Noise;
use crate::plan::{Cluster, DistributedPlan, LogicalPlan};
use crate::rule::RuleIndex;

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
    settings: Settings,
    rules: RuleIndex,
    choices: Vec<Choice>,
}

/// What the builder hands on as it is.
#[derive(Clone, Debug)]
struct Settings {
    cluster: Cluster,
    strategy: Strategy,
    weights: CostWeights,
    model: Option<Supplied<dyn CostModel>>,
    estimator: Option<Supplied<dyn RowEstimator>>,
    lacks: Lacks,
    noise: Option<Noise>,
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
        self.search(plan, None).and_then(verified)
    }

    /// As [`Self::optimize`], but gives up with [`crate::ErrorKind::Cancelled`] once `is_cancelled`
    /// returns true. That is called for every goal of the search, so it should be quick.
    pub fn optimize_unless(
        &self,
        plan: &LogicalPlan,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<DistributedPlan> {
        self.search(plan, Some(&is_cancelled)).and_then(verified)
    }
}

fn verified(plan: DistributedPlan) -> Result<DistributedPlan> {
    plan.verify().map(|()| plan)
}
