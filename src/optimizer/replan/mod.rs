//! Plans the rest of a query again, once some of its stages have run.
//!
//! ```text
//! assess   costs the plan under the true figures, and sums up each finished stage as a leaf
//! lift     takes placement out of the rest, which leaves a logical plan over those leaves
//! search   as for any query
//! splice   puts the finished stages back, and gives what has not changed its old ids
//! ```
//!
//! Nothing that has run is run again, and the query itself is not needed.

mod assess;
mod changes;
mod checkpoints;
mod lift;
mod rename;
mod splice;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;

use self::assess::Assessment;
use super::Optimizer;
use crate::plan::numbering::renumber;
use crate::plan::{DistributedPlan, Measurement, PlanNode, Progress};
use crate::stack::with_room_for;
use crate::{Error, ErrorKind, Result};

/// A new plan must cost less than this share of the old one, or the two are as good as equal.
const WORTH_A_CHANGE: f64 = 0.98;
/// Under random costs any plan is taken, but only so often, since each may add stages.
const MOST_RANDOM_CHANGES: usize = 6;

/// A fragment that has run to its end, with what it gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FinishedStage {
    /// The fragment's id.
    pub fragment: usize,
    /// The rows that its root gave, over all of its tasks.
    pub rows: u64,
    /// The bytes in them, if they were counted.
    pub bytes: Option<u64>,
    /// Whether they have already gone through the fragment's exchange.
    pub is_sent: bool,
}

impl FinishedStage {
    /// A stage whose rows wait in the streams that made them, so that they can still go anywhere.
    pub fn new(fragment: usize, rows: u64) -> Self {
        Self { fragment, rows, bytes: None, is_sent: false }
    }

    /// The same, with the size of its rows.
    #[must_use]
    pub fn bytes(self, bytes: u64) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    /// The same, for an engine that partitions rows as it writes them. Their exchange then stays.
    #[must_use]
    pub fn sent(self) -> Self {
        Self { is_sent: true, ..self }
    }
}

impl Optimizer {
    /// Finds the plan for the rest of a query, now that these stages and all that feed them have
    /// run, and verifies it. Stages from earlier calls need not be named again.
    ///
    /// The result is a whole plan, in which those fragments [are finished](Progress). Each that is
    /// [held](Progress::Held) may now be sent in another way, or be read in place by shared scans.
    /// A fragment that is finished or unchanged keeps its id and those of its nodes, and any other
    /// gets new ones. So look fragments up with [`DistributedPlan::fragment`], and not by position.
    ///
    /// The rest stays as it is unless a cheaper plan is found. [`DistributedPlan::checkpoints`] says
    /// which stages are worth waiting for.
    ///
    /// # Errors
    /// If `plan` does not verify or is for another cluster, or a stage is not one of its fragments.
    pub fn replan(
        &self,
        plan: &DistributedPlan,
        finished: &[FinishedStage],
    ) -> Result<DistributedPlan> {
        let is_harmless = |error: &Error| error.kind() != ErrorKind::Host;
        self.replan_or_stay(plan, finished, is_harmless)
    }

    /// The old plan is still right, so it `stays` if a pin or a rule leaves the search without one.
    fn replan_or_stay(
        &self,
        plan: &DistributedPlan,
        finished: &[FinishedStage],
        stays: impl Fn(&Error) -> bool,
    ) -> Result<DistributedPlan> {
        let (planned, own) = (plan.cluster, self.settings.cluster);
        if planned != own {
            return Err(usage(format!(
                "the plan is for {} workers of {} streams, and the optimizer for {} of {}",
                planned.workers, planned.streams, own.workers, own.streams
            )));
        }
        plan.verify()?;
        let mut old = plan.clone();
        old.finish(finished)?;
        let depth = old.nodes().map(|node| 1 + node.operator.expression_depth()).sum();
        let roots = finished.iter().filter_map(|stage| old.fragment(stage.fragment));
        let roots = Vec::from_iter(roots.map(|fragment| fragment.root.id));
        let choose = || {
            let old = old.by_position();
            let optimizer = self.taught_by(&old);
            let before = optimizer.assess(old.into_owned())?;
            match optimizer.cheaper_rest(&before) {
                Ok(Some((mut new, cost))) => {
                    new.search.replans.push(changes::describe(&before, (&new, cost), &roots));
                    Ok(new)
                }
                Err(error) if !stays(&error) => Err(error),
                _ => Ok(before.plan),
            }
        };
        match with_room_for(depth, choose) {
            Ok(chosen) => Ok(with_ids_of(plan, chosen)),
            Err(error) if error.kind() == ErrorKind::Plan && stays(&error) => Ok(old),
            Err(error) => Err(error),
        }
    }

    /// A verified plan that beats the one that is under way, with the cost of its rest.
    fn cheaper_rest(&self, old: &Assessment) -> Result<Option<(DistributedPlan, f64)>> {
        let searched = self.search_beside(&old.stored, &lift::rest(old), None)?;
        let new = splice::onto(old, searched)?;
        new.verify()?;
        if new.nodes().map(|it| it.id).eq(old.plan.nodes().map(|it| it.id)) {
            return Ok(None);
        }
        // The search estimates each group by its first member, so its cost would not compare.
        let cost = self.assess(new.clone())?.cost;
        let is_drawn =
            self.settings.noise.is_some() && new.search.replans.len() < MOST_RANDOM_CHANGES;
        Ok((cost < WORTH_A_CHANGE * old.cost || is_drawn).then_some((new, cost)))
    }
}

impl DistributedPlan {
    /// Records that these stages have run, and with them all that feed them.
    pub(crate) fn finish(&mut self, stages: &[FinishedStage]) -> Result<()> {
        let positions: FxHashMap<_, _> = self.fragments.iter().map(|it| it.id).zip(0..).collect();
        for &FinishedStage { fragment: id, rows, bytes, is_sent } in stages {
            let fragment = match positions.get(&id) {
                None => return Err(usage(format!("the plan has no fragment {id} to finish"))),
                Some(0) => return Err(usage("fragment 0 is the root, so nothing is left to plan")),
                Some(&position) => &mut self.fragments[position],
            };
            let is_sent =
                fragment.progress == Progress::Sent || is_sent && fragment.output.is_some();
            fragment.progress = if is_sent { Progress::Sent } else { Progress::Held };
            fragment.root.measured = Some(Measurement { rows, bytes, ..Measurement::default() });
        }
        for position in 0..self.fragments.len() {
            let (reader, later) = self.fragments[position..].split_at_mut(1);
            let read = reader[0].root.descendants().filter_map(PlanNode::source);
            for source in read.filter(|_| reader[0].is_finished()) {
                let source = &mut later[positions[&source] - position - 1];
                if !source.is_finished() {
                    let is_stored = source.output.is_none();
                    source.progress = if is_stored { Progress::Held } else { Progress::Sent };
                    source.root.measured = None;
                }
            }
        }
        Ok(())
    }
}

/// Gives each fragment the id that it had in `old`, where its root shows that it is the same.
fn with_ids_of(old: &DistributedPlan, mut new: DistributedPlan) -> DistributedPlan {
    let known: FxHashMap<_, _> = old.fragments.iter().map(|it| (it.root.id, it.id)).collect();
    let mut last = known.values().copied().max().unwrap_or(0);
    let ids = new.fragments.iter().map(|fragment| match known.get(&fragment.root.id) {
        _ if fragment.id == 0 => 0,
        Some(id) => *id,
        None => {
            last += 1;
            last
        }
    });
    let ids = Vec::from_iter(ids);
    renumber(&mut new.fragments, |position| ids[position]);
    new
}

fn usage(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Usage, message)
}
