//! The way from a logical plan to a verified distributed one.

use crate::Result;
use crate::cost::CostWeights;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::rule::RuleSet;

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

/// Turns logical plans into distributed ones.
#[derive(Clone, Debug)]
pub struct Optimizer {}

/// The settings of an [`Optimizer`].
#[derive(Clone, Debug)]
pub struct OptimizerBuilder {}

impl OptimizerBuilder {
    pub fn workers(self, _workers: u32) -> Self {
        self
    }
    pub fn streams(self, _streams: u32) -> Self {
        self
    }
    pub fn strategy(self, _strategy: Strategy) -> Self {
        self
    }
    pub fn rules(self, _rules: RuleSet) -> Self {
        self
    }
    pub fn weights(self, _weights: CostWeights) -> Self {
        self
    }
    /// Replaces costs by seeded noise, so that plans that would lose are chosen.
    pub fn random_costs(self, _seed: u64) -> Self {
        self
    }
    /// Forces a choice, such as `broadcast orders`, `hash a, b`, `split` or `join ((a b) c)`.
    pub(crate) fn pin(self, _choice: &str) -> Self {
        self
    }
    /// Bans a choice.
    pub(crate) fn forbid(self, _choice: &str) -> Self {
        self
    }
    /// Sets the rows of the join of exactly these tables (by alias), with their filters.
    pub(crate) fn set_rows(self, _tables: &[String], _rows: f64) -> Self {
        self
    }
    /// Multiplies them instead.
    pub(crate) fn scale_rows(self, _tables: &[String], _factor: f64) -> Self {
        self
    }
    pub fn build(self) -> Result<Optimizer> {
        Ok(Optimizer {})
    }
}

impl Optimizer {
    pub fn builder() -> OptimizerBuilder {
        OptimizerBuilder {}
    }

    /// Finds the plan, and verifies it.
    pub fn optimize(&self, plan: &LogicalPlan) -> Result<DistributedPlan> {
        let plan = self.search(plan)?;
        plan.verify()?;
        Ok(plan)
    }

    /// Finds the plan. This is what `optimize_us` times.
    pub(crate) fn search(&self, _plan: &LogicalPlan) -> Result<DistributedPlan> {
        todo!()
    }

    /// Up to `count` different verified plans.
    pub(crate) fn sample(
        &self,
        _plan: &LogicalPlan,
        _count: usize,
        _seed: u64,
    ) -> Result<Vec<DistributedPlan>> {
        todo!()
    }

    /// Estimates and costs a verified plan again.
    pub(crate) fn recost(&self, _plan: &mut DistributedPlan) -> Result<()> {
        todo!()
    }

    /// Text for people: the alternatives that lost, or the answer to "why not `choice`?".
    pub(crate) fn why(&self, _plan: &LogicalPlan, _choice: Option<&str>) -> Result<String> {
        todo!()
    }

    /// Text for people: each rule firing and goal of the search.
    pub(crate) fn trace(&self, _plan: &LogicalPlan) -> Result<String> {
        todo!()
    }

    /// Each set of tables whose join the search estimates: their aliases, the estimate, and a plan
    /// that gives the true count as its only value.
    pub(crate) fn counting_plans(
        &self,
        _plan: &LogicalPlan,
    ) -> Result<Vec<(Vec<String>, f64, LogicalPlan)>> {
        todo!()
    }
}
