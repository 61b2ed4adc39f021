//! The memo, as in Cascades: for each goal, the plans that could be part of the cheapest. A goal is
//! an optimization context: a group, and the physical properties that are required of it.
//!
//! Rules turn a goal into candidates, whose inputs are new goals, until no goal is left. A goal that
//! needs nothing is met by implementation rules. Any other is met by the plans of a weaker goal that
//! happen to do, and by the rules for the level that makes the difference, which are mostly enforcers.
//!
//! Goals and candidates live in the arena. This module knows no operator: what to place where is
//! said by the rules alone.

mod bounds;
mod fire;
mod frontier;
mod noise;

use bounds::Bounds;
use bumpalo::Bump;
use frontier::Frontier;
use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

use crate::optimizer::groups::{GroupId, Node, Route, Space};
use crate::optimizer::hints::Constraints;
use crate::optimizer::matcher::{Bindings, Members, for_each_binding, run_clauses};
use crate::optimizer::physical::{
    Candidate, Need, NeedTest, Origin, Placement, Placer, Streams, Workers,
};
use crate::optimizer::settings::Noise;
use crate::plan::{LogicalPlan, Operator, Output};
use crate::rule::{Binder, NeedPattern, OpKind, Placing, Rule, RuleIndex};
use crate::stack::descend;

/// Past this many candidates, an exhaustive search prunes like any other.
const MAX_UNPRUNED_CANDIDATES: usize = 20_000_000;

pub(crate) type Plans<'a> = &'a [Candidate<'a>];

pub(crate) struct Memo<'a> {
    pub placer: Placer<'a>,
    pub constraints: Constraints<'a>,
    /// If set, every candidate that met its need, and every goal as it was solved.
    pub log: Option<Log<'a>>,
    pub goals_solved: usize,
    pub candidates: usize,
    pub budgets_met: Vec<String>,
    pub dead_end: DeadEnd,
    noise: Option<Noise>,
    pruning: Pruning,
    rules: &'a RuleIndex,
    bounds: Option<Bounds>,
    /// A goal that is being solved has no plans, which ends any cycle.
    goals: HashMap<(GroupId, Need), Plans<'a>, FxBuildHasher, &'a Bump>,
    /// By group, the plans for `parallel`.
    parallel: Vec<Option<Plans<'a>>>,
    /// The groups that implementation rules made, by the group that they serve and their node.
    made: HashMap<(GroupId, Node), GroupId, FxBuildHasher, &'a Bump>,
    /// For each of those in turn, the explored group that it serves, and how far below that it is.
    lineage: Vec<(GroupId, u8)>,
    explored_groups: usize,
}

/// What the memo may leave out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pruning {
    /// Only a plan for a cheaper one with exactly the same have and load.
    None,
    /// Any plan that another dominates, once haves that are not interesting are forgotten.
    Dominated,
    /// Also what cannot come in below an upper bound. That needs the built-in costs.
    BranchAndBound,
}

#[derive(Default)]
pub(crate) struct Log<'a> {
    pub candidates: Vec<Candidate<'a>>,
    pub goals: Vec<(GroupId, Need, Plans<'a>)>,
}

/// Why there is no plan.
#[derive(Default)]
pub(crate) struct DeadEnd {
    /// The first group that had none.
    pub group: Option<GroupId>,
    /// What the rules for a group asked of an input in vain.
    pub unmet: Vec<(GroupId, Need)>,
}

/// A goal that is being solved.
struct Goal<'a> {
    group: GroupId,
    need: &'a Need,
    test: NeedTest,
    /// No dearer plan can be part of the cheapest.
    limit: f64,
}

impl<'a> AsMut<Space<'a>> for Memo<'a> {
    fn as_mut(&mut self) -> &mut Space<'a> {
        &mut self.placer.space
    }
}

impl Members for Memo<'_> {
    #[inline]
    fn count(&self, group: GroupId, kind: OpKind) -> usize {
        let group = &self.placer.space[group];
        if group.has(kind) { group.members.len() } else { 0 }
    }

    #[inline]
    fn member(&self, group: GroupId, position: usize) -> Node {
        self.placer.space[group].members[position].node
    }
}

impl<'a> Memo<'a> {
    pub fn new(
        placer: Placer<'a>,
        rules: &'a RuleIndex,
        constraints: Constraints<'a>,
        noise: Option<Noise>,
        pruning: Pruning,
    ) -> Self {
        let (groups, arena) = (placer.space.groups.len(), placer.space.arena);
        Self {
            placer,
            constraints,
            log: None,
            goals_solved: 0,
            candidates: 0,
            budgets_met: Vec::new(),
            dead_end: DeadEnd::default(),
            noise,
            pruning,
            rules,
            bounds: None,
            goals: HashMap::with_capacity_and_hasher_in(
                (groups * 8).min(1024),
                FxBuildHasher,
                arena,
            ),
            parallel: Vec::new(),
            made: HashMap::with_hasher_in(FxBuildHasher, arena),
            lineage: Vec::new(),
            explored_groups: groups,
        }
    }

    /// The enforcer pass: the cheapest plan for `root` that meets every need below it.
    pub fn cheapest(&mut self, root: GroupId, shared: &[LogicalPlan]) -> Option<&'a Candidate<'a>> {
        for (body, plan) in self.placer.space.shared.clone().into_iter().zip(shared) {
            let plans = match plan.nodes.last().map(|node| &node.operator) {
                Some(Operator::Output(Output { need: Some(need), .. })) => {
                    let need = self.placer.import_need(need).on(self.placer.cluster);
                    self.restart(None);
                    self.plans(body, need)
                }
                _ => self.plans_of_root(body),
            };
            let stored = least(plans.iter())?;
            self.placer.shared.push(stored);
        }
        let plans = self.plans_of_root(root);
        least(plans.iter().filter(|plan| self.constraints.are_kept_by(plan.marks)))
    }

    fn plans_of_root(&mut self, root: GroupId) -> Plans<'a> {
        let bounds = (self.pruning == Pruning::BranchAndBound).then(|| self.bounds_under(root));
        self.restart(bounds.flatten());
        let plans = self.plans(root, Need::ANY);
        let Some(mut bounds) = self.bounds.take() else { return plans };
        let allowed = plans.iter().filter(|plan| self.constraints.are_kept_by(plan.marks));
        let upper_bound = least(allowed).map(|plan| plan.cost);
        upper_bound.inspect(|cost| bounds.open_below(*cost));
        self.restart(upper_bound.and(Some(bounds)));
        Some(self.plans(root, Need::ANY)).filter(|better| !better.is_empty()).unwrap_or(plans)
    }

    fn restart(&mut self, bounds: Option<Bounds>) {
        self.goals.clear();
        self.parallel.clear();
        (self.bounds, self.dead_end) = (bounds, DeadEnd::default());
    }

    /// Whether a plan with this member on top could be part of the cheapest.
    #[inline]
    fn may_win(&self, group: GroupId, position: usize) -> bool {
        let bounds = self.bounds.as_ref().filter(|_| group.index() < self.explored_groups);
        bounds.is_none_or(|bounds| bounds.may_win(group, position))
    }

    fn frontier(&self) -> Frontier<'a> {
        let is_exhaustive = self.pruning == Pruning::None;
        let widths_compete = self.placer.space.widths_vary && !is_exhaustive;
        Frontier::new(is_exhaustive, widths_compete.then(|| self.placer.settings.price_of_task()))
    }

    /// The explored group that a group is or serves, and how far below that one it is.
    #[inline]
    fn lineage(&self, group: GroupId) -> (GroupId, u8) {
        let made = group.index().checked_sub(self.explored_groups);
        made.map_or((group, 0), |made| self.lineage[made])
    }

    #[inline]
    fn plans(&mut self, group: GroupId, need: Need) -> Plans<'a> {
        match self.goals.get(&(group, need)) {
            Some(plans) => plans,
            None => descend(|| self.solve(group, need)),
        }
    }

    /// The plans that need nothing, and those that fan out, if the cheapest does not use every stream.
    #[inline]
    fn parallel_plans(&mut self, group: GroupId) -> Plans<'a> {
        let at = group.index();
        if let Some(Some(plans)) = self.parallel.get(at) {
            return plans;
        }
        let mut plans = self.plans(group, Need::ANY);
        let (cluster, cheapest) =
            (self.placer.cluster, least(plans.iter()).map_or(0.0, |plan| plan.cost));
        let is_parallel = |plan: &Candidate| {
            (cluster.workers == 1 || plan.have.workers != Workers::Single)
                && (cluster.streams == 1 || plan.have.streams != Streams::One)
                && plan.load.stream_skew == 1.0
        };
        if !plans.iter().any(|plan| plan.cost == cheapest && is_parallel(plan)) {
            let mut frontier = self.frontier();
            let (any, spread) = (Placement::Any, Placement::Spread);
            for need in [Need::ANY, Need::across(spread, any), Need::across(any, spread)] {
                self.plans(group, need.on(cluster)).iter().for_each(|plan| frontier.offer(plan));
            }
            plans = self.finish(frontier);
        }
        if self.parallel.len() <= at {
            self.parallel.resize(self.placer.space.groups.len(), None);
        }
        self.parallel[at] = Some(plans).filter(|plans| !plans.is_empty());
        plans
    }

    fn solve(&mut self, group: GroupId, need: Need) -> Plans<'a> {
        self.goals.insert((group, need), &[]);
        self.goals_solved += 1;
        if self.placer.space.hooks.must_stop() || !need.fits(&self.placer.space, group) {
            return &[];
        }
        if self.pruning == Pruning::None && self.candidates > MAX_UNPRUNED_CANDIDATES {
            self.pruning = Pruning::Dominated;
            self.note_budget(
                "the query is too large for an exhaustive search, so it was pruned".into(),
            );
        }
        let space = &self.placer.space;
        let limit =
            self.bounds.as_ref().map_or(f64::INFINITY, |it| it.limit(self.lineage(group).0));
        let test = NeedTest::new(space, group, need);
        let goal = Goal { group, need: space.arena.alloc(need), test, limit };
        let mut frontier = self.frontier();
        let rules = self.rules;
        match need.relaxed() {
            None => {
                let mut bindings = Bindings::of(group);
                for position in 0..self.placer.space[group].members.len() {
                    if !self.may_win(group, position) {
                        continue;
                    }
                    let kind = self.placer.space[group].members[position].node.op.kind;
                    for rule in rules.indifferent(kind) {
                        self.apply(&rules[*rule], position, &mut bindings, &goal, &mut frontier);
                    }
                }
            }
            Some((level, relaxed)) => {
                for plan in self.plans(group, relaxed) {
                    if goal.test.is_met(&self.placer.space, plan) {
                        frontier.offer(plan);
                    }
                }
                for rule in rules.at_level(level) {
                    self.apply_to_need(&rules[*rule], &goal, &mut frontier);
                }
            }
        }
        let plans = self.finish(frontier);
        self.goals.insert((group, need), plans);
        if plans.is_empty() && need == Need::ANY && group.index() < self.explored_groups {
            self.dead_end.group.get_or_insert(group);
        }
        if let Some(log) = &mut self.log {
            log.goals.push((group, need, plans));
        }
        plans
    }

    #[inline]
    fn apply_to_need(&mut self, rule: &'a Rule, goal: &Goal<'a>, frontier: &mut Frontier<'a>) {
        let group = &self.placer.space[goal.group];
        let members = match &rule.root {
            None => 1,
            Some(root) if group.has(root.kind) => group.members.len(),
            Some(_) => return,
        };
        if !fits(&rule.need.workers, goal.need.workers)
            || !fits(&rule.need.streams, goal.need.streams)
        {
            return;
        }
        let mut bindings = Bindings::of(goal.group);
        if bind_need(&rule.need, goal.need, &mut self.placer.space, &mut bindings) {
            for position in 0..members {
                if rule.root.is_none() || self.may_win(goal.group, position) {
                    self.apply(rule, position, &mut bindings, goal, frontier);
                }
            }
        }
    }

    #[inline]
    fn apply(
        &mut self,
        rule: &'a Rule,
        position: usize,
        bindings: &mut Bindings,
        goal: &Goal<'a>,
        frontier: &mut Frontier<'a>,
    ) {
        let member = self.placer.space[goal.group].members[position];
        let rewrite = rule.root.as_ref().and(member.rule);
        let origin = Origin { rule: &rule.name, need: goal.need, rewrite };
        for_each_binding(self, rule, (member.node, true), bindings, &mut |memo, bound| {
            run_clauses(memo, (rule, 0), bound, &mut |memo, bound| {
                memo.fire(rule, bound, origin, goal, frontier);
            });
        });
    }

    #[inline]
    fn finish(&mut self, mut frontier: Frontier<'a>) -> Plans<'a> {
        if frontier.cut_to_size() {
            self.note_budget(
                "some part had too many plans that do not compare, so the dearest were dropped"
                    .into(),
            );
        }
        self.placer.space.arena.alloc_slice_copy(frontier.plans())
    }

    fn note_budget(&mut self, sentence: String) {
        if !self.budgets_met.contains(&sentence) {
            self.budgets_met.push(sentence);
        }
    }
}

/// The first of the cheapest.
fn least<'a>(plans: impl Iterator<Item = &'a Candidate<'a>>) -> Option<&'a Candidate<'a>> {
    plans.min_by(|one, other| one.cost.total_cmp(&other.cost))
}

#[inline]
fn fits(pattern: &Option<Placing<Binder>>, need: Placement) -> bool {
    matches!(
        (pattern, need),
        (None, _)
            | (Some(Placing::Any), Placement::Any)
            | (Some(Placing::One), Placement::One)
            | (Some(Placing::Spread), Placement::Spread)
            | (Some(Placing::Replicated), Placement::Replicated)
            | (Some(Placing::Clustered(_)), Placement::Clustered(_))
            | (Some(Placing::Keyed(_)), Placement::Keyed(_))
            | (Some(Placing::Hashed(_)), Placement::Hashed(_))
            | (Some(Placing::Ranged(_)), Placement::Ranged(_))
            | (Some(Placing::Gridded(_)), Placement::Gridded(_))
    )
}

/// Binds the variables of a pattern that [`fits`] the need at both levels.
fn bind_need(
    pattern: &NeedPattern,
    need: &Need,
    space: &mut Space,
    bindings: &mut Bindings,
) -> bool {
    let levels = [(&pattern.workers, need.workers), (&pattern.streams, need.streams)];
    levels.into_iter().all(|level| match level {
        (Some(Placing::Ranged(binder)), Placement::Ranged(order)) => {
            bindings.bind(*binder, order.0)
        }
        (Some(Placing::Hashed(binder)), Placement::Hashed(hash))
        | (Some(Placing::Gridded(binder)), Placement::Gridded(hash)) => {
            bindings.bind(*binder, space.terms.routes.intern(Route::Hash(hash)).0)
        }
        (Some(Placing::Clustered(binder) | Placing::Keyed(binder)), need) => {
            bindings.bind(*binder, need.keys().0)
        }
        _ => true,
    }) && pattern.order.is_none_or(|binder| bindings.bind(binder, need.order(space).0))
}
