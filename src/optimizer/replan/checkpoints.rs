//! Which stages are worth waiting for.
//!
//! Waiting stops the flow of rows and stores them. That can pay only if the size of a stage is in
//! doubt, and some choice above depends on it.

use crate::plan::*;
use crate::stack::descend;

/// A limit that keeps no more rows than this bounds its stage well enough.
const FEW_ROWS: u64 = 10_000;

/// What stands above a node.
#[derive(Clone, Copy, Default)]
struct Above {
    /// An operator whose place or method depends on how many rows it gets.
    has_choice: bool,
    /// A limit that the node's rows stream to, and that may never ask for most of them.
    stops_early: bool,
}

impl DistributedPlan {
    /// The ids of the fragments to run next, with all that feed them, and to hold for
    /// [`crate::Optimizer::replan`]. If there are none, the rest of the plan can run at once.
    ///
    /// They are the lowest that have yet to run, whose size is only estimated, and on whose size a
    /// join, the split of an aggregate or the width of a stage depends. The plan must verify.
    pub fn checkpoints(&self) -> Vec<usize> {
        let plan = self.by_position();
        let mut above = vec![Above::default(); plan.fragments.len()];
        for fragment in plan.fragments.iter().filter(|fragment| !fragment.is_finished()) {
            let is_narrow = fragment.tasks < plan.cluster.workers;
            let mut pending = vec![(&fragment.root, above[fragment.id])];
            while let Some((node, own)) = pending.pop() {
                let below = |side| own.below(&node.operator, side, is_narrow);
                pending.extend(node.inputs.iter().zip((0..).map(below)));
                if let Some(source) = node.source() {
                    above[source].has_choice |= own.has_choice;
                    // Shared rows are stored whole in any case.
                    above[source].stops_early =
                        own.stops_early && plan.fragments[source].output.is_some();
                }
            }
        }

        // By fragment: whether its size will be known, and whether it or one below is waited for.
        let (mut is_known, mut waits) = (vec![true; above.len()], vec![false; above.len()]);
        let mut ready = Vec::new();
        for Fragment { id, root, .. } in plan.fragments.iter().rev().filter(|it| !it.is_finished())
        {
            is_known[*id] = has_known_size(root, &is_known);
            waits[*id] = root.descendants().filter_map(PlanNode::source).any(|it| waits[it]);
            if !is_known[*id] && above[*id].has_choice && !above[*id].stops_early {
                ready.extend((!waits[*id]).then_some(self.fragments[*id].id));
                (is_known[*id], waits[*id]) = (true, true);
            }
        }
        ready
    }
}

impl Above {
    fn below(self, operator: &Operator, side: usize, is_narrow: bool) -> Self {
        use JoinKind::{Full, Right, RightAnti, RightSemi};
        let is_choice = match operator {
            Operator::Join(_) => true,
            Operator::Aggregate(Aggregate { step: Step::Single, .. }) => true,
            Operator::TopN(Limit { step, .. }) => is_narrow && *step == Step::Single,
            Operator::Aggregate(_)
            | Operator::Sort(_)
            | Operator::Window(_)
            | Operator::Write(_)
            | Operator::Extension(_) => is_narrow,
            _ => false,
        };
        let stops_early = match operator {
            Operator::Limit(Limit { count: Some(_), .. }) => true,
            Operator::Join(Join { kind: Right | Full | RightSemi | RightAnti, .. }) => false,
            Operator::Join(_) | Operator::RuntimeFilter(_) => self.stops_early && side == 0,
            Operator::Filter(_)
            | Operator::Project(_)
            | Operator::Unnest(_)
            | Operator::Union(_)
            | Operator::Limit(_)
            | Operator::Exchange(_) => self.stops_early,
            _ => false,
        };
        Self { has_choice: is_choice || (self.has_choice && !bounds_rows(operator)), stops_early }
    }
}

/// Whether an operator gives few rows, however many it gets. A filter's size follows from its source's.
fn bounds_rows(operator: &Operator) -> bool {
    match operator {
        Operator::Aggregate(aggregate) => aggregate.keys.is_empty(),
        Operator::TopN(limit) | Operator::Limit(limit) => {
            limit.count.is_some_and(|it| it <= FEW_ROWS)
        }
        Operator::Values(_) | Operator::SingleRow | Operator::Write(_) => true,
        Operator::BuildFilter(_) => true,
        _ => false,
    }
}

fn has_known_size(node: &PlanNode, is_known: &[bool]) -> bool {
    let keeps_count = matches!(
        node.operator,
        Operator::Exchange(_)
            | Operator::SharedScan(_)
            | Operator::Project(_)
            | Operator::Sort(_)
            | Operator::Window(_)
            | Operator::Union(_)
    );
    bounds_rows(&node.operator)
        || (keeps_count
            && node.source().is_none_or(|source| is_known[source])
            && node.inputs.iter().all(|input| descend(|| has_known_size(input, is_known))))
}
