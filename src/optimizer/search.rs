//! Runs the steps of a search in turn: explore, memo, enforce, fragment.

use std::borrow::Cow;

use bumpalo::Bump;

use super::{Optimizer, Strategy};
use crate::format::Names;
use crate::host::Capability;
use crate::optimizer::cse::{reuse, shuffle_once};
use crate::optimizer::explore::{Explored, explore};
use crate::optimizer::groups::{Hooks, RowCounts, Space, Stored, View};
use crate::optimizer::hints::{Choice, Constraints};
use crate::optimizer::memo::{DeadEnd, Log, Memo, Pruning};
use crate::optimizer::normalize::substitute;
use crate::optimizer::normalize::tree::Forest;
use crate::optimizer::physical::{Candidate, Placer};
use crate::optimizer::{fragment, greedy};
use crate::plan::{
    DistributedPlan, LogicalNode, LogicalPlan, Operator, OperatorKind, Scope, SearchReport,
};
use crate::stack::with_room_for;
use crate::{Error, ErrorKind, Result};

/// Enough for a small query, so that the arena seldom grows.
const FIRST_CHUNK: usize = 64 << 10;

/// One way to write a query: its shared subplans, and the plan that reads them.
pub(super) type Form<'a> = (&'a [LogicalPlan], &'a LogicalPlan);

/// The host's answer to whether it still wants the plan.
type IsCancelled<'a> = Option<&'a dyn Fn() -> bool>;

/// A finished search of one form.
pub(super) struct Search<'a> {
    pub memo: Memo<'a>,
    pub winner: &'a Candidate<'a>,
    pub report: SearchReport,
}

impl Optimizer {
    /// Finds the plan, and does not verify it. This is what `optimize_us` times.
    pub(crate) fn search(
        &self,
        plan: &LogicalPlan,
        is_cancelled: IsCancelled,
    ) -> Result<DistributedPlan> {
        self.search_beside(&[], &*self.prepared(plan)?, is_cancelled)
    }

    /// The same for a prepared query, whose scans may stand for `stored` rows.
    pub(super) fn search_beside(
        &self,
        stored: &[Stored],
        plan: &LogicalPlan,
        is_cancelled: IsCancelled,
    ) -> Result<DistributedPlan> {
        let cut = |Search { mut memo, winner, report }: Search| {
            let plan =
                fragment::finish(&mut memo.placer, winner, &self.rules, &self.choices, report);
            memo.placer.space.hooks.outcome().map(|()| plan)
        };
        with_room_for(plan.depth(), || self.search_forms(stored, plan, false, is_cancelled, cut))?
    }

    /// Searches the query as it is and with its repeats merged, and hands on the cheapest search.
    ///
    /// Sharing makes a plan's cost no sum over a tree, so it is decided out here.
    pub(super) fn with_cheaper_form<T>(
        &self,
        plan: &LogicalPlan,
        is_logged: bool,
        is_cancelled: IsCancelled,
        finish: impl FnOnce(Search) -> T,
    ) -> Result<T> {
        let plan = self.prepared(plan)?;
        with_room_for(plan.depth(), || {
            self.search_forms(&[], &plan, is_logged, is_cancelled, finish)
        })
    }

    /// The query without correlated subqueries, and without what the engine lacks.
    fn prepared<'p>(&self, plan: &'p LogicalPlan) -> Result<Cow<'p, LogicalPlan>> {
        let (mut plan, lacks) = (Cow::Borrowed(plan), self.settings.lacks);
        if plan.is_correlated {
            plan = Cow::Owned(plan.normalize()?);
        }
        let is_sorted = |node: &LogicalNode| matches!(&node.operator, Operator::Write(it) if !it.order.is_empty());
        // The files of plan version 1 have no order.
        if self.settings.plan_version < 2
            && let Some(at) = plan.nodes.iter().position(is_sorted)
            && let Operator::Write(write) = &mut plan.to_mut().nodes[at].operator
        {
            write.order.clear();
        }
        if lacks.any_operator() {
            plan = Cow::Owned(with_room_for(4 * plan.depth(), || substitute(&plan, lacks)));
        }
        if lacks.contains(Capability::SharedSubplans) && !plan.shared.is_empty() {
            let inline = || Forest::new(&plan).without_sharing().map(Forest::into_plan);
            plan = Cow::Owned(with_room_for(plan.depth(), inline)?);
        }
        Ok(plan)
    }

    fn search_forms<T>(
        &self,
        stored: &[Stored],
        plan: &LogicalPlan,
        is_logged: bool,
        is_cancelled: IsCancelled,
        finish: impl FnOnce(Search) -> T,
    ) -> Result<T> {
        let may_share = !self.settings.lacks.contains(Capability::SharedSubplans);
        if stored.is_empty() {
            self.choices.iter().try_for_each(|choice| choice.check(plan, &self.rules))?;
        }
        let arena = Bump::with_capacity(FIRST_CHUNK);
        let may_merge = self.settings.strategy != Strategy::Greedy && !plan.has_split_aggregate();
        let merged = if may_merge { reuse(plan) } else { None };
        let merged = merged.filter(|merged| may_share || merged.shared.is_empty());
        let search = |form| self.search_form(&arena, stored, (plan, form), is_logged, is_cancelled);
        let mut best = search((&plan.shared, plan));
        if let Some(merged) = &merged {
            best = cheaper(best, search((&merged.shared, merged)));
        }
        let moved = best.as_ref().map_or(0.0, Search::rows_shuffled);
        let may_shuffle_once = may_share && may_merge;
        let shuffled =
            may_shuffle_once.then(|| shuffle_once(merged.as_ref().unwrap_or(plan), moved));
        match &shuffled {
            Some(Some(form)) => cheaper(best, search((&form.shared, form))).map(finish),
            _ => best.map(finish),
        }
    }

    fn search_form<'a>(
        &'a self,
        arena: &'a Bump,
        stored: &'a [Stored],
        (query, form): (&LogicalPlan, Form<'a>),
        is_logged: bool,
        is_cancelled: IsCancelled<'a>,
    ) -> Result<Search<'a>> {
        let settings = &self.settings;
        let mut space = Space::new(arena, &form.1.columns, settings.cluster.workers);
        space.hooks = Hooks::new(settings.estimator.as_deref().map(|own| own as _), is_cancelled);
        if !stored.is_empty() {
            space.resume(stored);
        }
        space.calendars = settings.calendars;
        space.prizes_order =
            self.rules.has_algorithms || settings.lacks.operator(OperatorKind::HashAggregate);
        space.row_counts = RowCounts::new(&settings.row_counts);
        space.naming = settings.naming(|| query.scans());
        space.hash_keys.tries_all_subsets = settings.strategy == Strategy::Exhaustive;
        // The reason why a pinned rule is in no plan is the clause that refused.
        space.hooks.trace = (is_logged || !self.choices.is_empty()).then(Default::default);
        space.is_steered = settings.chance().is_some()
            || self.choices.iter().any(|it| it.pins_rule() || it.width().is_some());
        let pinned = self.choices.iter().filter_map(Choice::width).find(|it| it.1.is_empty());
        let width = |rows| pinned.map_or_else(|| settings.search_width(rows), |(tasks, _)| tasks);
        let width = (pinned.is_some() || settings.may_search_narrower()).then_some(&width as _);
        let Explored { mut space, root, mut budgets_met } =
            explore(space, &self.rules, form, width)?;
        space.widths_vary = settings.may_search_narrower() && pinned.is_none();
        self.choices.iter().for_each(|choice| choice.offer_keys(&mut space));

        let pruning = match settings.strategy {
            Strategy::Exhaustive => Pruning::None,
            _ if is_logged || settings.noise.is_some() || settings.model.is_some() => {
                Pruning::Dominated
            }
            _ => Pruning::BranchAndBound,
        };
        let constraints = Constraints::new(&self.choices, &self.rules)?;
        let placer = Placer::new(space, settings);
        let mut memo = Memo::new(placer, &self.rules, constraints, settings.noise, pruning);
        memo.log = is_logged.then(Log::default);
        let winner = match settings.strategy {
            Strategy::Greedy => greedy::plan(&mut memo.placer, &self.rules, root),
            _ => memo.cheapest(root, form.0),
        };
        memo.placer.space.hooks.outcome()?;
        let winner = winner.ok_or_else(|| no_plan(&mut memo))?;
        budgets_met.append(&mut memo.budgets_met);
        let groups = &memo.placer.space.groups;
        let report = SearchReport {
            groups: groups.len(),
            expressions: groups.iter().map(|group| group.members.len()).sum(),
            goals: memo.goals_solved,
            candidates: memo.candidates,
            budgets_met,
            ..SearchReport::default()
        };
        Ok(Search { memo, winner, report })
    }
}

impl Search<'_> {
    pub fn cost(&self) -> f64 {
        self.memo.placer.cost_with_shared(self.winner)
    }

    fn rows_shuffled(&self) -> f64 {
        let mut pending = [&[self.winner], &self.memo.placer.shared[..]].concat();
        let plans = std::iter::from_fn(|| pending.pop().inspect(|it| pending.extend(it.inputs())));
        let moving = plans.filter(|it| matches!(it.op.view(), View::Exchange(Scope::Remote, _)));
        moving.map(|it| it.load.rows).sum()
    }
}

/// The better of the searches so far and that of a form with merged repeats.
fn cheaper<'a>(best: Result<Search<'a>>, other: Result<Search<'a>>) -> Result<Search<'a>> {
    match (best, other) {
        // Pins and row counts may name tables that merging has removed.
        (best, Err(error)) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::NoPlan) => best,
        (_, Err(error)) => Err(error),
        // A pin may ask for what only merging gives.
        (Err(error), other) if error.kind() == ErrorKind::NoPlan => other,
        (best, Ok(mut other)) => best.map(|mut best| {
            if other.cost() < best.cost() {
                std::mem::swap(&mut best, &mut other);
            }
            add_counts(&mut best.report, other.report);
            best
        }),
    }
}

fn add_counts(report: &mut SearchReport, other: SearchReport) {
    report.groups += other.groups;
    report.expressions += other.expressions;
    report.goals += other.goals;
    report.candidates += other.candidates;
    for sentence in other.budgets_met {
        if !report.budgets_met.contains(&sentence) {
            report.budgets_met.push(sentence);
        }
    }
}

fn no_plan(memo: &mut Memo) -> Error {
    let (placer, DeadEnd { group, unmet }) = (&memo.placer, &memo.dead_end);
    let message = memo.constraints.reason_for_no_plan(&placer.space).unwrap_or_else(|| {
        let Some(group) = *group else {
            return "there is no plan: the needs of some operator's inputs cannot be met together"
                .into();
        };
        let names = Names::new(&placer.space.columns);
        let op = placer.space[group].origin.node.op;
        let title = names.operator(&placer.space.terms.operator(op));
        if let Some(missing) = placer.lacking(op) {
            return format!("there is no plan for `{title}`: the engine lacks {missing}");
        }
        let mut needs = Vec::new();
        for (_, need) in unmet.iter().filter(|(asker, _)| *asker == group) {
            let need = names.need(&placer.export_need(need));
            if !needs.contains(&need) {
                needs.push(need);
            }
        }
        let cause = if needs.is_empty() { "" } else { ": none meets its need, " };
        format!("the enabled rules give no plan for `{title}`{cause}{}", needs.join("; or "))
    });
    Error::new(ErrorKind::NoPlan, message)
}
