//! An admissible lower bound on the cost of one operator, wherever a rule places it.

use super::{Candidate, Have, Load, Origin, Placer, Streams, Workers};
use crate::catalog::Layout;
use crate::host::Capability;
use crate::optimizer::groups::{GroupId, Op, View};
use crate::rule::OpKind;

impl Placer<'_> {
    /// The operator's cost if its rows lay evenly on all streams and never moved. An input that is
    /// `None` may have no rows.
    pub fn lower_bound(&self, op: Op, group: GroupId, inputs: [Option<GroupId>; 2]) -> f64 {
        let inputs = &inputs[..op.kind.inputs()];
        // Unmerged states can be fewer than their group's estimate, which another member gave.
        let is_partial = |input: &Option<_>| self.space[input.unwrap_or(group)].traits.is_partial;
        let is_priced = matches!(
            op.kind,
            OpKind::Scan
                | OpKind::Aggregate
                | OpKind::StreamingAggregate
                | OpKind::Join
                | OpKind::Project
                | OpKind::BuildFilter
                | OpKind::RuntimeFilter
        );
        if !is_priced || inputs.iter().any(is_partial) {
            return self.stages_charged(op.kind, group);
        }
        let evenly = |rows: Option<GroupId>| Candidate {
            cost: 0.0,
            streamed: 0.0,
            waits: 0.0,
            tasks: self.space.workers,
            have: Have::unordered(Workers::Unknown, Streams::Fixed),
            load: Load::even(rows.map_or(0.0, |group| self.space[group].estimate.rows)),
            marks: 0,
            is_reunited: false,
            op,
            group: rows.unwrap_or(group),
            inputs: [None; 2],
            origin: Origin::NONE,
        };
        let inputs = [0, 1].map(|side| inputs.get(side).map(|input| evenly(*input)));
        let placed =
            Candidate { inputs: inputs.each_ref().map(Option::as_ref), ..evenly(Some(group)) };
        self.own_cost(&placed).total() + self.stages_charged(op.kind, group)
    }

    /// In a plan that verifies, an unpartitioned scan is alone in its stage, which ends in a remote
    /// exchange. So it is charged one stage. A union can hold two such scans in one stage, so it
    /// subtracts one. The parts of a filter must move too.
    pub fn stages_charged(&self, kind: OpKind, group: GroupId) -> f64 {
        let spread = || self.space.scan(group).filter(|it| it.table.layout == Layout::Spread);
        match kind {
            // One worker may read all of a tiny table.
            OpKind::Scan => spread()
                .map(|scan| self.scan_width(scan))
                .filter(|tasks| *tasks > 1)
                .map_or(0.0, |it| self.least_stage(it)),
            OpKind::BuildFilter if self.space.widths_vary => self.least_stage(1),
            OpKind::BuildFilter => self.stage_bound(),
            OpKind::Union | OpKind::BinaryExtension => -self.stage_bound(),
            _ => 0.0,
        }
    }

    /// What to take off for the rows of a shared subplan, or of a partitioned result, which stay in
    /// their last stage.
    pub fn last_stage_credit(&self, root: GroupId) -> f64 {
        match self.space[root].origin.node.op.view() {
            View::Output(_, details) if self.space.terms.declared_need(details, 0).is_none() => 0.0,
            _ => self.stage_bound(),
        }
    }

    /// The least that a remote exchange out of a stage of the usual width adds to a plan.
    pub fn stage_bound(&self) -> f64 {
        self.least_stage(self.space.workers)
    }

    fn least_stage(&self, tasks: u32) -> f64 {
        let tasks = f64::from(tasks);
        let peers = if self.lacks.contains(Capability::ExchangeTrees) { tasks } else { 1.0 };
        match self.cluster.workers {
            1 => 0.0,
            _ => self.weights.stage_price(tasks, peers) - self.stage_wait(),
        }
    }
}
