//! Ways to look into a search: what lost and why, other plans, and the cost of a given one.
//!
//! See [`Optimizer::why`], [`Optimizer::weigh`], [`Optimizer::sample`] and [`Optimizer::cost`].
//! [`advise`] finds the layouts of tables under which a workload costs least.

mod advise;
#[cfg(feature = "cli")]
mod counting;
pub(super) mod recost;
mod sample;
mod why;

pub use advise::{Advice, LayoutChoice, Totals, advise};
pub use why::{Alternative, Decision, Explanation, Verdict};

use crate::Result;
use crate::optimizer::Optimizer;
use crate::plan::DistributedPlan;
use crate::stack::with_room_for;

impl Optimizer {
    /// The same plan with this optimizer's estimates and costs, on the cluster that it was made for.
    ///
    /// # Errors
    /// If the plan does not verify, or uses something that the engine is said to lack.
    pub fn cost(&self, plan: &DistributedPlan) -> Result<DistributedPlan> {
        plan.verify()?;
        let depth = plan.nodes().map(|node| node.operator.expression_depth()).max().unwrap_or(0);
        with_room_for(depth + plan.nodes().count(), || {
            let mut costed = plan.clone();
            self.recost(&mut costed).map(|()| costed)
        })
    }

    /// [`Self::cost`] for a plan of `query`, which numbers the uses of tables that the plan merges.
    #[cfg(feature = "cli")]
    pub(crate) fn cost_for(
        &self,
        query: &crate::plan::LogicalPlan,
        plan: &DistributedPlan,
    ) -> Result<f64> {
        let mut judge = self.clone();
        judge.settings.readings = Some(crate::optimizer::groups::Reading::all(query.scans()));
        Ok(judge.cost(plan)?.cost.total())
    }
}
