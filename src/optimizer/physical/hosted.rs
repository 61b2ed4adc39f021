//! Where a host's engine differs from ours: what it lacks, what it does not keep, and its own joins
//! and leaves.

use super::{Have, Inputs, Placer, Streams, Workers};
use crate::optimizer::groups::{GroupId, Op, View, Whole};
use crate::plan::{JoinKind, OperatorKind, Promise};
use crate::property::WorkerHave;
use crate::rule::OpKind;

impl Placer<'_> {
    /// What the operator has on the host's engine, if it would have `ours` on ours. `None` if that
    /// engine cannot run it.
    #[inline]
    pub(super) fn on_host(
        &mut self,
        op: Op,
        group: GroupId,
        inputs: Inputs,
        ours: Have,
    ) -> Option<Have> {
        let is_plain = !matches!(op.kind, OpKind::LeafExtension | OpKind::BinaryExtension)
            && self.space.terms.algorithm_of(op).is_none()
            && !(self.lacks.any_operator() || self.lacks.any_promise());
        if is_plain { Some(ours) } else { self.as_declared(op, group, inputs, ours) }
    }

    #[cold]
    fn as_declared(
        &mut self,
        op: Op,
        group: GroupId,
        [first, _]: Inputs,
        mut have: Have,
    ) -> Option<Have> {
        let terms = &mut self.space.terms;
        match op.view() {
            View::Join(kind, _) if let Some(algorithm) = terms.algorithm_of(op) => {
                let can_keep = !(kind.is_right() || kind.is_null_aware() || kind == JoinKind::Full);
                have = have.without_order();
                if algorithm.keeps_order && can_keep {
                    have =
                        self.in_representatives(Have { order: first?.have.order, ..have }, group);
                }
            }
            View::Whole(details) if let Whole::Extension(extension) = terms.whole(details) => {
                // Nothing may stand between two links, which become one operator.
                if extension.needs.len() > 2 && !terms.is_link(first?.op) {
                    return None;
                }
                if let Some(origin) =
                    extension.origin.clone().filter(|it| *it != WorkerHave::Single)
                {
                    let workers = match origin {
                        _ if self.cluster.workers == 1 => Workers::Single,
                        WorkerHave::Hashed(hashing) => Workers::Hashed(terms.hash(&hashing)),
                        _ => Workers::Unknown,
                    };
                    have = Have { workers, streams: self.parallel_streams(), ..have };
                }
            }
            _ => {}
        }
        if self.lacking(op).is_some() {
            return None;
        }
        let Some(kind) = self.kind_of(op) else { return Some(have) };
        if self.lacks.promise(kind, Promise::Streams) {
            have = have.without_order();
            if have.streams.hash().is_some() {
                have.streams = Streams::Fixed;
            }
        }
        Some(if self.lacks.promise(kind, Promise::Order) { have.without_order() } else { have })
    }

    /// The name of what the engine lacks to run an operator, if anything.
    pub fn lacking(&self, op: Op) -> Option<&'static str> {
        match op.view() {
            View::Join(kind, _) if self.lacks.join(kind) => Some("that kind of join"),
            _ => self.kind_of(op).filter(|it| self.lacks.operator(*it)).map(|_| "that operator"),
        }
    }

    /// As [`crate::plan::Operator::kind`], without making the operator.
    fn kind_of(&self, op: Op) -> Option<OperatorKind> {
        let terms = &self.space.terms;
        Some(match op.view() {
            View::Filter(_) if op.is_identity() => return None,
            View::Filter(_) => OperatorKind::Filter,
            View::Aggregate { streaming: true, .. } => OperatorKind::StreamingAggregate,
            View::Aggregate { keys, .. } if keys.is_empty() => return None,
            View::Aggregate { .. } => OperatorKind::HashAggregate,
            View::Join(..) if terms.algorithm_of(op).is_some() => return None,
            View::Join(_, on) if terms.joins[on].keys[0].is_empty() => OperatorKind::LoopJoin,
            View::Join(..) => OperatorKind::HashJoin,
            View::Sort(_) => OperatorKind::Sort,
            View::TopN(..) => OperatorKind::TopN,
            View::Limit(..) => OperatorKind::Limit,
            View::Window(..) => OperatorKind::Window,
            View::PartitionTopN(..) => OperatorKind::PartitionTopN,
            View::Union(_) => OperatorKind::Union,
            View::SingleRow => OperatorKind::SingleRow,
            View::RuntimeFilter(_) => OperatorKind::RuntimeFilter,
            View::Whole(details) => return terms.details(details).value.kind(),
            View::Scan(..) | View::Output(..) | View::Exchange(..) | View::BuildFilter(..) => {
                return None;
            }
        })
    }
}
