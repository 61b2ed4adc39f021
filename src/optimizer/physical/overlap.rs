//! Stages that do not feed each other start at the same time.
//!
//! Their work still adds up, since they share the workers' cores and links. Of the waits for them
//! to start, only those along the longest chain count.

use rustc_hash::FxHashSet;

use super::{Candidate, Placer};
use crate::optimizer::groups::{View, Whole};
use crate::plan::{Cost, DistributedPlan, Operator, PlanNode, numbering};
use crate::rule::OpKind;
use crate::stack::descend;

impl Placer<'_> {
    /// The most of a remote exchange's fixed price that others can overlap.
    #[inline]
    pub fn stage_wait(&self) -> f64 {
        if self.settings.plan_version >= 2 { self.weights.stage_us } else { 0.0 }
    }

    /// Notes a new plan's waits, and takes those of its shorter input off its cost.
    #[inline]
    pub(super) fn price_waits(&self, placed: &mut Candidate, own: Cost) {
        match placed.inputs {
            [Some(left), Some(right)] => {
                placed.waits = left.waits.max(right.waits);
                placed.cost -= left.waits.min(right.waits);
            }
            [Some(input), _] if placed.op.is_remote() => {
                placed.waits = input.waits + own.fixed.min(self.stage_wait());
            }
            [Some(input), _] => placed.waits = input.waits,
            _ if placed.op.kind == OpKind::SharedScan
                && let View::Whole(details) = placed.op.view()
                && let Whole::SharedScan(scan) = self.space.terms.whole(details) =>
            {
                placed.waits = self.shared[scan.source].waits;
                placed.cost += placed.waits;
            }
            _ => {}
        }
    }

    /// The cost of a plan with the shared subplans that it reads, whose waits it has already counted.
    pub fn cost_with_shared(&self, root: &Candidate) -> f64 {
        root.cost + self.shared.iter().map(|stored| stored.cost - stored.waits).sum::<f64>()
    }
}

/// Takes the wait off each remote exchange of a finished plan that is not on its longest chain.
pub(super) fn overlap_waits(plan: &mut DistributedPlan, stage_wait: f64) {
    let mut chains = Chains { stage_wait, by_fragment: vec![(0.0, None); plan.fragments.len()] };
    for fragment in plan.fragments.iter().rev().filter(|it| !it.is_finished()) {
        chains.by_fragment[fragment.id] = chains.longest(&fragment.root);
    }
    let links = std::iter::successors(chains.by_fragment[0].1, |link| chains.by_fragment[link.1].1);
    let on_chain: FxHashSet<usize> = links.map(|(node, _)| node).collect();
    numbering::for_each_node(&mut plan.fragments, |node| {
        if !on_chain.contains(&node.id) {
            node.cost.fixed -= chains.wait_of(node);
        }
    });
}

/// The waits of a chain, and the node by which it leaves a fragment, with the one that it enters.
type Chain = (f64, Option<(usize, usize)>);

struct Chains {
    stage_wait: f64,
    by_fragment: Vec<Chain>,
}

impl Chains {
    fn longest(&self, node: &PlanNode) -> Chain {
        if let Some(source) = node.source() {
            return (self.by_fragment[source].0 + self.wait_of(node), Some((node.id, source)));
        }
        // The search places a filter apart from its source.
        let inputs =
            node.inputs.iter().filter(|_| !matches!(node.operator, Operator::BuildFilter(_)));
        let chains = inputs.rev().map(|input| descend(|| self.longest(input)));
        chains.max_by(|one, other| one.0.total_cmp(&other.0)).unwrap_or((0.0, None))
    }

    fn wait_of(&self, node: &PlanNode) -> f64 {
        let is_remote = matches!(&node.operator, Operator::Exchange(it) if it.source.is_some());
        if is_remote { node.cost.fixed.min(self.stage_wait) } else { 0.0 }
    }
}
