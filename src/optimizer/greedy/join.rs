//! Presto's choice between broadcasting a join's build side and hashing both sides.

use super::{Greedy, Plan};
use crate::host::Capability;
use crate::optimizer::groups::{GroupId, Handle, Hash, Keys, On, Op};
use crate::optimizer::physical::{Need, Placement, Workers};
use crate::plan::JoinKind;
use crate::rule::OpKind;

/// A build side of up to this many bytes is broadcast.
const BROADCAST_LIMIT: f64 = (10 << 20) as f64;

impl<'a> Greedy<'_, 'a> {
    pub(super) fn join(
        &mut self,
        group: GroupId,
        kind: JoinKind,
        on: Handle<On>,
        inputs: [GroupId; 2],
    ) -> Option<Plan<'a>> {
        let mut op = Op::new(OpKind::Join, [kind as u32, on.0]);
        let mut keys = self.placer.space.terms.joins[on].keys;
        let bytes = inputs
            .map(|input| self.placer.space[input].estimate.rows * self.placer.space[input].width);
        let mut plans = [self.plan(inputs[0], Keys::NONE)?, self.plan(inputs[1], Keys::NONE)?];
        let is_single = plans.map(|plan| plan.have.workers == Workers::Single);
        let can_pair = !keys[0].is_empty() && !kind.is_null_aware();
        let can_broadcast = !self.placer.lacks.contains(Capability::Broadcast)
            && kind.gives_left()
            && !matches!(kind, JoinKind::Right | JoinKind::Full);
        if can_pair && is_single != [true; 2] && (!can_broadcast || bytes[1] > BROADCAST_LIMIT) {
            if kind == JoinKind::Left && bytes[0] < bytes[1] {
                op = self.placer.space.mirror_join(op);
                keys.reverse();
                plans.reverse();
            }
            plans = self.pair(plans, keys, true)?;
        } else {
            let (probe, build) = match can_broadcast && !is_single[0] {
                true => (Placement::Any, Placement::Replicated),
                false => (Placement::One, Placement::One),
            };
            plans[0] = self.enforce(plans[0], Need::across(probe, Placement::Any))?;
            plans[1] = self.enforce(plans[1], Need::across(build, Placement::One))?;
        }
        self.put(op, group, &plans)
    }

    /// Hashes two inputs alike. One that is already hashed on its keys stays where it is.
    pub(super) fn pair(
        &mut self,
        mut plans: [Plan<'a>; 2],
        keys: [Keys; 2],
        streams_too: bool,
    ) -> Option<[Plan<'a>; 2]> {
        // Presto follows no ranges, so it shuffles such a table.
        for (plan, keys) in plans.iter_mut().zip(keys) {
            if plan.have.workers.hash().is_some_and(Hash::is_ranged) {
                let need = Need::across(Placement::Keyed(keys), Placement::Any);
                let route = self.route(need.workers)?;
                *plan = self.remote(plan, route, need)?;
            }
        }
        let keyed = |side: usize| Placement::Keyed(keys[side]);
        let stays =
            |side: usize| self.meets(plans[side], Need::across(keyed(side), Placement::Any));
        let lead = usize::from(!stays(0) && stays(1));
        let streams = if streams_too { keyed(lead) } else { Placement::Any };
        let first = self.enforce(plans[lead], Need::across(keyed(lead), streams))?;
        let mut follow = |hash| match hash {
            Some(hash) => self
                .placer
                .image(hash, first.group, [keys[lead], keys[1 - lead]])
                .map(Placement::Hashed),
            None => Some(Placement::One),
        };
        let workers = follow(first.have.workers.hash())?;
        let streams = if streams_too { follow(first.have.streams.hash())? } else { Placement::Any };
        plans[1 - lead] = self.enforce(plans[1 - lead], Need::across(workers, streams))?;
        plans[lead] = first;
        Some(plans)
    }
}
