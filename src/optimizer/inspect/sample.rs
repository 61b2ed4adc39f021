//! Plans other than the cheapest, found by putting noise on the costs.

use crate::Result;
use crate::optimizer::Optimizer;
use crate::optimizer::settings::Noise;
use crate::plan::{DistributedPlan, LogicalPlan};

impl Optimizer {
    /// Up to `count` different verified plans, from nearly the cheapest to far from it. Each has
    /// its true estimated cost, and the same seed gives the same plans.
    ///
    /// # Errors
    /// As [`Self::optimize`], and under the greedy strategy.
    pub fn sample(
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
            noisy.settings.noise = Some(Noise { seed, spread: Some(spread) });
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
