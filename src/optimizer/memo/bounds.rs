//! Branch and bound: keeps the memo away from plans that cannot win.
//!
//! The lower bounds come from the rules in force. For each way in which those can implement a
//! member, a [`Way`] holds the least that its own operators cost, and the groups that it must
//! compute. Ways add up to the least that the inside of a group can cost, and the least that the
//! rest of the plan can. The upper bound is the cost of a plan that was found among the most
//! promising members alone.

use smallvec::SmallVec;

use super::Memo;
use crate::optimizer::groups::GroupId;
use crate::optimizer::matcher::{Bindings, for_each_binding, run_clauses};
use crate::plan::Cost;
use crate::rule::{Rule, Term};

/// With fewer members to choose from, finding an upper bound takes longer than it saves.
const FEWEST_ALTERNATIVES: usize = 24;

pub(super) struct Bounds {
    /// By group, where its members start in `least` and `is_open`.
    starts: Vec<usize>,
    /// By member, the least that a plan with it on top costs.
    least: Vec<f64>,
    is_open: Vec<bool>,
    /// By group, the least that it costs, and the least that the rest of a plan with it does.
    inside: Vec<f64>,
    outside: Vec<f64>,
    upper_bound: f64,
}

/// One way to implement a member, with placement left out.
#[derive(Default)]
struct Way {
    own: f64,
    computes: SmallVec<[GroupId; 2]>,
    /// Groups of which it may compute only parts, so that they add nothing to its bound.
    touches: SmallVec<[GroupId; 2]>,
}

impl Memo<'_> {
    /// Bounds that leave open only the most promising members under `root`, unless those are few.
    pub(super) fn bounds_under(&mut self, root: GroupId) -> Option<Bounds> {
        let space = &self.placer.space;
        let (order, groups) = (space.parents_first(&[root]), space.groups.len());
        let members: usize = order.iter().map(|group| space[*group].members.len()).sum();
        // Below a limit that stops early, a part can cost more than the whole plan.
        if members - order.len() < FEWEST_ALTERNATIVES || space.has_early_stop {
            return None;
        }
        let mut bounds = Bounds {
            starts: vec![usize::MAX; groups],
            least: Vec::with_capacity(members),
            is_open: Vec::with_capacity(members),
            inside: vec![0.0; groups],
            outside: vec![f64::INFINITY; groups],
            upper_bound: f64::INFINITY,
        };
        let (mut ways, mut has_cycle) = (Vec::with_capacity(members), false);
        for &group in order.iter().rev() {
            let start = bounds.least.len();
            for position in 0..self.placer.space[group].members.len() {
                let first = ways.len();
                self.for_each_way(group, position, &mut |way| ways.push((group, way)));
                let mut inputs = ways[first..].iter().flat_map(|(_, way)| way.inputs());
                has_cycle |= inputs.any(|input| bounds.starts[input.index()] == usize::MAX);
                let costs = ways[first..].iter().map(|(_, way)| bounds.through(way));
                bounds.least.push(costs.fold(f64::INFINITY, f64::min));
            }
            bounds.starts[group.index()] = start;
            let members = &self.placer.space[group].members;
            let costs = members.iter().zip(&bounds.least[start..]);
            let (best, least) = costs.min_by(|one, other| one.1.total_cmp(other.1))?;
            bounds.inside[group.index()] = *least;
            // Bounds say little about which side should build, or whether a rewrite pays.
            let [left, right] = best.node.inputs;
            bounds.is_open.extend(members.iter().enumerate().map(|(position, member)| {
                [[left, right], [right, left]].contains(&member.node.inputs)
                    || (position == 0 && member.node.inputs().len() < 2)
            }));
        }
        let credit = self.placer.last_stage_credit(root);
        bounds.outside[root.index()] = -credit;
        for (group, way) in ways.iter().rev() {
            let whole = bounds.outside[group.index()] + bounds.through(way);
            for input in way.inputs().map(GroupId::index) {
                let rest = if way.touches.is_empty() {
                    whole - bounds.inside[input]
                } else {
                    bounds.outside[group.index()] - self.placer.stage_bound()
                };
                bounds.outside[input] = bounds.outside[input].min(rest);
            }
        }
        if has_cycle {
            // Some parents came too late to count, so the rest of a plan is taken to be free.
            bounds.outside.fill(-self.placer.stage_bound());
        }
        Some(bounds)
    }

    fn for_each_way(&mut self, group: GroupId, position: usize, found: &mut impl FnMut(Way)) {
        let (rules, node) = (self.rules, self.placer.space[group].members[position].node);
        if rules.reach.is_direct(node.op.kind) {
            let own = self.placer.lower_bound(node.op, group, node.inputs.map(Some));
            found(Way { own, computes: node.inputs().into(), ..Way::default() });
        }
        for rule in rules.reach.substitutes(node.op.kind).iter().map(|id| &rules[*id]) {
            let mut bindings = Bindings::of(group);
            for_each_binding(self, rule, (node, true), &mut bindings, &mut |memo, bound| {
                if rule.need.level().is_some() {
                    // Its clauses and its result may depend on the need.
                    return found(Way { touches: node.inputs().into(), ..Way::default() });
                }
                run_clauses(memo, (rule, 0), bound, &mut |memo, bound| {
                    memo.way_of(rule, bound, group).into_iter().for_each(&mut *found);
                });
            });
        }
    }

    fn way_of(&mut self, rule: &Rule, bound: &Bindings, group: GroupId) -> Option<Way> {
        let mut way = Way::default();
        if let Term::Operator { kind, arguments, inputs } = &rule.result
            && !kind.is_enforcer()
        {
            let op = self.placer.space.evaluate_op(*kind, arguments, bound)?;
            let known = [0, 1].map(|side| match inputs.get(side)?.logical() {
                Term::Plan(slot) => Some(bound.plan(*slot)),
                _ => None,
            });
            way.own = self.placer.lower_bound(op, group, known);
            inputs.iter().for_each(|input| self.add_term(&mut way, input, bound, (false, false)));
        } else {
            self.add_term(&mut way, &rule.result, bound, (false, false));
        }
        Some(way)
    }

    /// Operators below the top of a result have no estimate yet, and count as free.
    fn add_term(&self, way: &mut Way, term: &Term, bound: &Bindings, place: (bool, bool)) {
        let (is_under_need, may_be_skipped) = place;
        match term {
            Term::Plan(slot) if may_be_skipped => way.touches.push(bound.plan(*slot)),
            Term::Plan(slot) => way.computes.push(bound.plan(*slot)),
            Term::Need(_, plan) => self.add_term(way, plan, bound, (true, may_be_skipped)),
            Term::Operator { kind, inputs, .. } => {
                if !inputs.is_empty() {
                    way.own += self.placer.stages_charged(*kind, GroupId::default());
                }
                let skips =
                    may_be_skipped || (is_under_need && self.rules.reach.skips_inputs(*kind));
                inputs.iter().for_each(|it| self.add_term(way, it, bound, (is_under_need, skips)));
            }
        }
    }
}

impl Way {
    fn inputs(&self) -> impl Iterator<Item = GroupId> {
        self.computes.iter().chain(&self.touches).copied()
    }
}

impl Bounds {
    /// Opens every member, for plans that cost no more than `upper_bound`.
    pub fn open_below(&mut self, upper_bound: f64) {
        self.upper_bound = upper_bound * Cost::ROUNDING;
        self.is_open.fill(true);
    }

    /// The most that a plan for the group may cost.
    #[inline]
    pub fn limit(&self, group: GroupId) -> f64 {
        if self.upper_bound.is_finite() {
            self.upper_bound - self.outside[group.index()]
        } else {
            f64::INFINITY
        }
    }

    /// Whether a plan with this member on top could be part of the cheapest.
    #[inline]
    pub fn may_win(&self, group: GroupId, position: usize) -> bool {
        let at = self.starts[group.index()] + position;
        self.is_open[at] && self.least[at] <= self.limit(group)
    }

    fn through(&self, way: &Way) -> f64 {
        way.own + way.computes.iter().map(|input| self.inside[input.index()]).sum::<f64>()
    }
}
