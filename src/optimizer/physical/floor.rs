//! The least that an operator can add to the cost of a plan, under any of the built-in rules.

use super::{Candidate, Have, Load, Need, Origin, Placer, Streams, Workers};
use crate::catalog::Layout;
use crate::optimizer::groups::{GroupId, Node, Op};
use crate::rule::OpKind;

impl Placer<'_> {
    /// A table that is spread by no key is the only one in its stage, and that stage ends in an
    /// exchange. So its scan is charged for one. An operator that can put two such tables in one
    /// stage gives that back.
    pub fn floor(&self, node: &Node, group: GroupId) -> f64 {
        let even = |op: Op| {
            let inputs = node.inputs.map(|input| self.evenly(op, input));
            let given = |side: usize| (side < op.kind.inputs()).then_some(&inputs[side]);
            self.own_cost(&Candidate { inputs: [given(0), given(1)], ..self.evenly(op, group) })
                .total()
        };
        match node.op.kind {
            OpKind::Scan => {
                let is_spread =
                    self.space.scan(group).is_some_and(|scan| scan.table.layout == Layout::Spread);
                even(node.op) + if is_spread { self.stage_floor() } else { 0.0 }
            }
            OpKind::Union | OpKind::BinaryExtension => -self.stage_floor(),
            // Unmerged states can be fewer than their group's estimate, which another member gave.
            _ if node.inputs().iter().any(|input| self.space[*input].traits.is_partial) => 0.0,
            OpKind::Aggregate if self.space[node.inputs[0]].traits.may_be_ordered => {
                even(node.op).min(even(Op { kind: OpKind::StreamingAggregate, ..node.op }))
            }
            OpKind::Aggregate | OpKind::Join | OpKind::Project => even(node.op),
            _ => 0.0,
        }
    }

    /// The least that a remote exchange out of a stage on all workers costs.
    pub fn stage_floor(&self) -> f64 {
        match self.cluster.workers {
            1 => 0.0,
            workers => self.weights.stage_price(workers.into()),
        }
    }

    fn evenly(&self, op: Op, group: GroupId) -> Candidate<'static> {
        Candidate {
            cost: 0.0,
            have: Have::unordered(Workers::Unknown, Streams::Fixed),
            load: Load::even(self.space[group].estimate.rows),
            marks: 0,
            is_reunited: false,
            op,
            group,
            inputs: [None; 2],
            origin: Origin { rule: "", need: &Need::ANY, rewrite: None },
        }
    }
}
