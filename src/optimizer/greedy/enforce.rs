//! The exchange or sort that Presto adds for each thing that an input lacks.

use super::{Greedy, Plan};
use crate::optimizer::groups::{Hash, Keys, Op, Route, View};
use crate::optimizer::physical::{Need, NeedTest, Placement, Streams, Workers};
use crate::plan::Scope;
use crate::rule::OpKind;

impl<'a> Greedy<'_, 'a> {
    pub(super) fn meets(&self, plan: Plan, need: Need) -> bool {
        let space = &self.placer.space;
        NeedTest::new(space, plan.group, need.on(self.placer.cluster)).is_met(space, plan)
    }

    /// Meets the need level by level, and checks the result.
    pub(super) fn enforce(&mut self, mut plan: Plan<'a>, need: Need) -> Option<Plan<'a>> {
        let need = need.on(self.placer.cluster);
        let workers = Need::across(need.workers, Placement::Any);
        if !self.meets(plan, workers) {
            let route = self.route(need.workers)?;
            plan = self.remote(plan, route, workers)?;
        }
        let streams = Need::across(need.workers, need.streams);
        if !self.meets(plan, streams) {
            let route = self.route(need.streams)?;
            plan = self.local(plan, route, streams)?;
        }
        plan = self.sort(plan, need)?;
        self.meets(plan, need).then_some(plan)
    }

    /// A round robin against skew, a sort of each stream, and merges.
    pub(super) fn sort_in_parallel(&mut self, mut plan: Plan<'a>, need: Need) -> Option<Plan<'a>> {
        let sorted = Need { sorted: need.sorted, ..Need::ANY };
        let is_spread = plan.have.workers != Workers::Single;
        if is_spread && !self.meets(plan, sorted) {
            plan = self.remote(
                plan,
                Route::RoundRobin,
                Need::across(Placement::Spread, Placement::Any),
            )?;
        }
        plan = self.sort(plan, sorted)?;
        if plan.have.streams != Streams::One {
            plan = self.local(
                plan,
                Route::Merge(need.sorted),
                Need { streams: Placement::One, ..sorted },
            )?;
        }
        if is_spread { self.remote(plan, Route::Merge(need.sorted), need) } else { Some(plan) }
    }

    pub(super) fn remote(&mut self, plan: Plan<'a>, route: Route, need: Need) -> Option<Plan<'a>> {
        self.exchange("add-exchanges", Scope::Remote, plan, route, need)
    }

    fn local(&mut self, plan: Plan<'a>, route: Route, need: Need) -> Option<Plan<'a>> {
        self.exchange("add-local-exchanges", Scope::Local, plan, route, need)
    }

    fn exchange(
        &mut self,
        step: &'a str,
        scope: Scope,
        mut plan: Plan<'a>,
        route: Route,
        need: Need,
    ) -> Option<Plan<'a>> {
        // An exchange directly below another of its scope is redundant, unless it gives an order.
        if let View::Exchange(below, _) = plan.op.view()
            && below == scope
            && !matches!(route, Route::Merge(_))
        {
            plan = plan.inputs[0]?;
        }
        let op = self.placer.space.terms.exchange(scope, route);
        self.put_by(step, &need, op, plan.group, &[plan])
    }

    fn sort(&mut self, plan: Plan<'a>, need: Need) -> Option<Plan<'a>> {
        if !need.asks_order() || self.meets(plan, need) {
            return Some(plan);
        }
        let op = Op::new(OpKind::Sort, [need.order(&mut self.placer.space).0]);
        self.put_by("add-sort", &need, op, plan.group, &[plan])
    }

    pub(super) fn route(&mut self, need: Placement) -> Option<Route> {
        Some(match need {
            Placement::Any => return None,
            Placement::One | Placement::Ranged(_) => Route::Gather,
            Placement::Spread => Route::RoundRobin,
            Placement::Replicated => Route::Broadcast,
            Placement::Hashed(hash) | Placement::Gridded(hash) => Route::Hash(hash),
            Placement::Clustered(keys) | Placement::Keyed(keys) => {
                let all = self.placer.space.hash_key_choices(keys).first()?;
                Route::Hash(Hash::shuffle(Keys::new(*all)))
            }
        })
    }
}
