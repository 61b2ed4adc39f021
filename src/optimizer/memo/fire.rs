//! Builds the candidates that the right-hand side of a rule describes.

use super::frontier::Frontier;
use super::{Goal, Memo, Plans, Pruning};
use crate::optimizer::groups::{GroupId, Handle, Hash, Keys, Node, Op, Route};
use crate::optimizer::matcher::Bindings;
use crate::optimizer::physical::{Candidate, Inputs, Need, Origin, Placement, Streams, Workers};
use crate::plan::ColumnSet;
use crate::rule::{NeedBase, NeedTerm, Placing, Rule, RuleKind, Term, Value};

/// How many groups an implementation rule may make, one below another and in all. A rule that feeds
/// itself meets these.
const MAX_DEPTH_OF_MADE_GROUPS: u8 = 6;
const SPARE_MADE_GROUPS: usize = 2_000;
const MADE_GROUPS_PER_EXPLORED: usize = 32;

/// One match of a rule.
struct Firing<'f, 'a> {
    rule: &'a Rule,
    bound: &'f Bindings,
    origin: Origin<'a>,
    goal: &'f Goal<'a>,
}

/// Where an operator stands in a right-hand side.
#[derive(Clone, Copy)]
struct Site {
    op: Op,
    group: GroupId,
    /// Only the top operator has to meet the goal's need.
    is_top: bool,
}

impl<'a> Memo<'a> {
    #[inline]
    pub(super) fn fire(
        &mut self,
        rule: &'a Rule,
        bound: &Bindings,
        origin: Origin<'a>,
        goal: &Goal<'a>,
        frontier: &mut Frontier<'a>,
    ) {
        self.build(
            &rule.result,
            (goal.group, true),
            &Firing { rule, bound, origin, goal },
            frontier,
        );
    }

    fn build(
        &mut self,
        term: &Term,
        (group, is_top): (GroupId, bool),
        firing: &Firing<'_, 'a>,
        frontier: &mut Frontier<'a>,
    ) -> Option<()> {
        let Term::Operator { kind, arguments, inputs } = term else {
            let wanted = self.placer.space[group].required.clone();
            let other = self.group_of(term, &wanted, firing)?;
            for plan in self.input_plans(term, other, 0, firing)? {
                if firing.goal.test.is_met(&self.placer.space, plan) {
                    frontier.offer(plan);
                }
            }
            return Some(());
        };
        let site = Site {
            op: self.placer.space.evaluate_op(*kind, arguments, firing.bound)?,
            group,
            is_top,
        };
        match inputs.as_slice() {
            [] => self.offer(site, [None, None], firing, frontier),
            [input] => {
                let level = firing.rule.need.level().filter(|_| {
                    firing.rule.kind == RuleKind::Enforcer && matches!(input, Term::Need(..))
                });
                let below = self.input_group(site, input, firing)?;
                for plan in self.input_plans(input, below, 0, firing)? {
                    if level.is_none_or(|level| {
                        !firing.goal.test.is_met_at(level, &self.placer.space, plan)
                    }) {
                        self.offer(site, [Some(plan), None], firing, frontier);
                    }
                }
            }
            both => self.build_pairs(site, [&both[0], &both[1]], firing, frontier)?,
        }
        Some(())
    }

    fn build_pairs(
        &mut self,
        site: Site,
        terms: [&Term; 2],
        firing: &Firing<'_, 'a>,
        frontier: &mut Frontier<'a>,
    ) -> Option<()> {
        let groups =
            [self.input_group(site, terms[0], firing)?, self.input_group(site, terms[1], firing)?];
        let lead = usize::from(terms[0].is_paired());
        let (other, follower) = (1 - lead, terms[1 - lead]);
        let leading = self.input_plans(terms[lead], groups[lead], lead, firing)?;
        let mut following = None;
        for first in leading {
            if let (Term::Need(need, _), true) = (follower, follower.is_paired()) {
                let Some(need) = self.paired_need(need, site.op, (first, lead), firing) else {
                    continue;
                };
                following = Some(self.plans_for_rule(groups[other], need, firing));
            } else if following.is_none() {
                following = self.input_plans(follower, groups[other], other, firing);
            }
            for second in following? {
                let inputs = if lead == 0 { [first, second] } else { [second, first] };
                self.offer(site, inputs.map(Some), firing, frontier);
            }
        }
        Some(())
    }

    #[inline]
    fn offer(
        &mut self,
        site: Site,
        inputs: Inputs<'a>,
        firing: &Firing<'_, 'a>,
        frontier: &mut Frontier<'a>,
    ) {
        let work = inputs.into_iter().flatten().map(|input| input.cost - input.waits);
        if work.sum::<f64>() > firing.goal.limit {
            return;
        }
        let Some(mut placed) = self.placer.place(site.op, site.group, inputs, firing.origin) else {
            return;
        };
        self.candidates += 1;
        let space = &self.placer.space;
        if placed.cost > firing.goal.limit
            || (site.is_top && !firing.goal.test.is_met(space, &placed))
        {
            return;
        }
        if let Some(noise) = self.noise {
            let below: f64 = placed.inputs().map(|input| input.cost).sum();
            placed.cost = below + noise.apply(self.placer.own_cost(&placed).total(), &placed);
            placed.waits = 0.0;
        }
        if !self.constraints.admit(&self.placer, &mut placed) {
            return;
        }
        if let Some(log) = self.log.as_mut().filter(|_| site.is_top) {
            log.candidates.push(placed);
        }
        if site.is_top && self.pruning != Pruning::None && *firing.goal.need == Need::ANY {
            placed.have = placed.have.trimmed(space, site.group);
        }
        frontier.offer(&placed);
    }

    #[inline]
    fn input_plans(
        &mut self,
        term: &Term,
        group: GroupId,
        side: usize,
        firing: &Firing<'_, 'a>,
    ) -> Option<Plans<'a>> {
        Some(match term {
            Term::Need(need, _) if matches!(need.base, NeedBase::Parallel) => {
                self.parallel_plans(group)
            }
            Term::Need(need, _) => {
                let need = self.need(need, side, firing)?.on(self.placer.cluster);
                self.plans_for_rule(group, need, firing)
            }
            _ => {
                let mut frontier = self.frontier();
                self.build(term, (group, false), firing, &mut frontier)?;
                self.finish(frontier)
            }
        })
    }

    #[inline]
    fn plans_for_rule(&mut self, group: GroupId, need: Need, firing: &Firing<'_, 'a>) -> Plans<'a> {
        let plans = self.plans(group, need);
        if plans.is_empty() && self.bounds.is_none() && *firing.goal.need == Need::ANY {
            self.dead_end.unmet.push((self.lineage(firing.goal.group).0, need));
        }
        plans
    }

    /// The need that a term states. A paired level comes out as any.
    #[inline]
    fn need(&mut self, term: &NeedTerm, side: usize, firing: &Firing<'_, 'a>) -> Option<Need> {
        let mut need = match &term.base {
            NeedBase::Any | NeedBase::Parallel => Need::ANY,
            NeedBase::Inherited => *firing.goal.need,
            NeedBase::Declared(details) => self.declared_need(details, side, firing.bound)?,
        };
        if let Some(placing) = &term.workers {
            need.workers = self.placement(placing, firing.bound)?;
        }
        if let Some(placing) = &term.streams {
            need.streams = self.placement(placing, firing.bound)?;
        }
        if term.grouped.is_some() || term.order.is_some() {
            let mut value = |given: &Option<Value>| {
                given
                    .as_ref()
                    .map_or(Some(0), |value| self.placer.space.evaluate(value, firing.bound))
            };
            need.grouped = Handle::new(value(&term.grouped)?);
            need.sorted = Handle::new(value(&term.order)?);
        }
        Some(need)
    }

    #[inline]
    fn placement(&mut self, placing: &Placing<Value>, bound: &Bindings) -> Option<Placement> {
        let space = &mut self.placer.space;
        Some(match placing {
            Placing::Any | Placing::Paired => Placement::Any,
            Placing::One => Placement::One,
            Placing::Spread => Placement::Spread,
            Placing::Replicated => Placement::Replicated,
            Placing::Clustered(keys) => {
                Placement::Clustered(Keys::new(space.evaluate(keys, bound)?))
            }
            Placing::Keyed(keys) => Placement::Keyed(Keys::new(space.evaluate(keys, bound)?)),
            Placing::Ranged(order) => Placement::Ranged(Handle::new(space.evaluate(order, bound)?)),
            Placing::Hashed(route) | Placing::Gridded(route) => {
                let route = Handle::new(space.evaluate(route, bound)?);
                let Route::Hash(hash) = space.terms.routes[route] else { return None };
                if hash.is_grid() { Placement::Gridded(hash) } else { Placement::Hashed(hash) }
            }
        })
    }

    fn declared_need(&mut self, details: &Value, side: usize, bound: &Bindings) -> Option<Need> {
        let details = Handle::new(self.placer.space.evaluate(details, bound)?);
        let declared = self.placer.space.terms.declared_need(details, side)?.clone();
        Some(self.placer.import_need(&declared))
    }

    /// The need that makes one input of a join or a union follow the plan chosen for the other.
    #[inline]
    fn paired_need(
        &mut self,
        term: &NeedTerm,
        op: Op,
        (lead, side): (&Candidate, usize),
        firing: &Firing<'_, 'a>,
    ) -> Option<Need> {
        let lists = self.placer.space.terms.paired_keys(op)?;
        let mut need = self.need(term, 1 - side, firing)?;
        let mut follow = |is_one: bool, hash: Option<Hash>| match is_one {
            true => Some(Placement::One),
            false => self
                .placer
                .image(
                    hash.filter(|it| it.can_be_followed())?,
                    lead.group,
                    [lists[side], lists[1 - side]],
                )
                .map(Placement::Hashed),
        };
        if matches!(term.workers, Some(Placing::Paired)) {
            need.workers = follow(lead.have.workers == Workers::Single, lead.have.workers.hash())?;
        }
        if matches!(term.streams, Some(Placing::Paired)) {
            need.streams = follow(lead.have.streams == Streams::One, lead.have.streams.hash())?;
        }
        Some(need.on(self.placer.cluster))
    }

    #[inline]
    fn input_group(
        &mut self,
        site: Site,
        input: &Term,
        firing: &Firing<'_, 'a>,
    ) -> Option<GroupId> {
        match input {
            Term::Need(_, plan) if let Term::Plan(slot) = **plan => Some(firing.bound.plan(slot)),
            Term::Operator { .. } if site.op.kind.is_enforcer() => Some(site.group),
            _ => {
                let space = &self.placer.space;
                self.group_of(
                    input,
                    &space.wanted_below(site.op, &space[site.group].required),
                    firing,
                )
            }
        }
    }

    /// The group of the rows that a term gives. One that exploration did not find is made.
    fn group_of(
        &mut self,
        term: &Term,
        wanted: &ColumnSet,
        firing: &Firing<'_, 'a>,
    ) -> Option<GroupId> {
        let (kind, arguments, inputs) = match term {
            Term::Plan(slot) => return Some(firing.bound.plan(*slot)),
            Term::Need(_, plan) => return self.group_of(plan, wanted, firing),
            Term::Operator { kind, inputs, .. } if kind.is_enforcer() => {
                return self.group_of(&inputs[0], wanted, firing);
            }
            Term::Operator { kind, arguments, inputs } => (*kind, arguments, inputs),
        };
        let mut node =
            Node::new(self.placer.space.evaluate_op(kind, arguments, firing.bound)?, &[]);
        let below = self.placer.space.wanted_below(node.op, wanted);
        for (position, input) in inputs.iter().enumerate() {
            node.inputs[position] = self.group_of(input, &below, firing)?;
        }
        let served = firing.goal.group;
        if let Some(known) = self.made.get(&(served, node)) {
            return Some(*known);
        }
        let (explored, above) = self.lineage(served);
        let depth = above + 1;
        let most = SPARE_MADE_GROUPS + MADE_GROUPS_PER_EXPLORED * self.explored_groups;
        if depth > MAX_DEPTH_OF_MADE_GROUPS || (depth > 2 && self.lineage.len() > most) {
            self.note_budget(firing.rule.was_stopped());
            return None;
        }
        let group = self.placer.space.add_step(served, node, wanted);
        self.made.insert((served, node), group);
        self.lineage.push((explored, depth));
        Some(group)
    }
}
