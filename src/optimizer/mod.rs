//! The way from a logical plan to a verified distributed one.

mod builder;
pub(crate) mod cse;
mod explore;
mod fragment;
mod greedy;
mod groups;
pub(crate) mod hints;
pub mod inspect;
mod matcher;
mod memo;
pub(crate) mod normalize;
mod physical;
mod replan;
mod search;
mod settings;
#[cfg(test)]
mod tests;

pub use builder::OptimizerBuilder;
#[cfg(feature = "cli")]
pub(crate) use groups::naming;
pub use replan::FinishedStage;
pub use settings::Strategy;

use self::hints::Choice;
use self::settings::Settings;
use crate::Result;
use crate::plan::{DistributedPlan, LogicalPlan};
use crate::rule::RuleIndex;

/// Turns logical plans into distributed ones. It can be shared between threads, and used again.
#[derive(Clone, Debug)]
pub struct Optimizer {
    settings: Settings,
    rules: RuleIndex,
    choices: Vec<Choice>,
}

impl Optimizer {
    /// Starts from four workers of four streams, the built-in rules and the default weights.
    pub fn builder() -> OptimizerBuilder {
        OptimizerBuilder::default()
    }

    /// The newest version of plans that it may give.
    pub(crate) fn plan_version(&self) -> u32 {
        self.settings.plan_version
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
