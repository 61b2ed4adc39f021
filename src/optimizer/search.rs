//! Runs the steps of a search in turn: explore, memo, enforce, fragment.

use bumpalo::Bump;

use super::{Optimizer, Strategy};
use crate::choice::{Choice, Constraints};
use crate::explore::explore;
use crate::format::Names;
use crate::memo::{DeadEnd, Log, Memo};
use crate::place::{Candidate, Placer};
use crate::plan::{DistributedPlan, LogicalPlan, SearchReport};
use crate::prepare::reuse;
use crate::space::{RowCounts, Space};
use crate::{Error, ErrorKind, Result, fragment, greedy};

/// Enough for a small query, so that the arena seldom grows.
const FIRST_CHUNK: usize = 64 << 10;

/// One way to write a query: its shared subplans, and the plan that reads them.
pub(super) type Form<'a> = (&'a [LogicalPlan], &'a LogicalPlan);

/// A finished search of one form.
pub(super) struct Search<'a> {
    pub memo: Memo<'a>,
    pub winner: &'a Candidate<'a>,
    pub report: SearchReport,
}

impl Optimizer {
    /// Finds the plan. This is what `optimize_us` times.
    pub(crate) fn search(&self, plan: &LogicalPlan) -> Result<DistributedPlan> {
        self.with_best_form(plan, false, |Search { mut memo, winner, report }| {
            fragment::cut(&mut memo.placer, winner, &self.rules, report)
        })
    }

    /// Searches the query as it is and with its repeats merged, and hands on the cheaper search.
    ///
    /// Sharing makes a plan's cost no sum over a tree, so it is decided out here.
    pub(super) fn with_best_form<T>(
        &self,
        plan: &LogicalPlan,
        is_logged: bool,
        finish: impl FnOnce(Search) -> T,
    ) -> Result<T> {
        self.choices.iter().try_for_each(|choice| choice.check(plan, &self.rules))?;
        let arena = Bump::with_capacity(FIRST_CHUNK);
        let merged = if self.strategy == Strategy::Greedy { None } else { reuse(plan) };
        let mut best = self.search_form(&arena, (&plan.shared, plan), is_logged)?;
        // Pins and row counts may name tables that merging has removed.
        let other = merged.as_ref().and_then(|merged| {
            self.search_form(&arena, (&merged.shared, &merged.main), is_logged).ok()
        });
        if let Some(mut other) = other {
            if other.cost() < best.cost() {
                std::mem::swap(&mut best, &mut other);
            }
            add_counts(&mut best.report, other.report);
        }
        Ok(finish(best))
    }

    fn search_form<'a>(
        &'a self,
        arena: &'a Bump,
        form: Form<'a>,
        is_logged: bool,
    ) -> Result<Search<'a>> {
        let mut space = Space::new(arena, &form.1.columns, self.cluster.workers);
        space.row_counts = RowCounts::new(&self.row_counts);
        let is_exhaustive = self.strategy == Strategy::Exhaustive;
        space.hash_keys.tries_all_subsets =
            is_exhaustive || self.choices.iter().any(Choice::names_keys);
        let mut budgets_met = Vec::new();
        let root = explore(&mut space, &self.rules, form, &mut budgets_met)?;

        let mut memo = Memo::new(Placer::new(space, self.cluster, &self.weights), &self.rules);
        memo.constraints = Constraints::new(&self.choices, &self.rules)?;
        (memo.noise, memo.is_exhaustive, memo.log) =
            (self.noise, is_exhaustive, is_logged.then(Log::default));
        let is_plain = self.noise.is_none() && self.choices.is_empty() && self.rules.are_built_in();
        memo.may_bound = is_plain && !is_exhaustive && !is_logged;
        let winner = match self.strategy {
            Strategy::Greedy => greedy::plan(&mut memo.placer, &self.rules, root),
            _ => memo.cheapest(root),
        };
        let winner = winner.ok_or_else(|| no_plan(&mut memo))?;
        budgets_met.append(&mut memo.budgets_met);
        let groups = &memo.placer.space.groups;
        let report = SearchReport {
            groups: groups.len(),
            expressions: groups.iter().map(|group| group.members.len()).sum(),
            goals: memo.goals_solved,
            candidates: memo.candidates,
            budgets_met,
            rewrites: Vec::new(),
        };
        Ok(Search { memo, winner, report })
    }
}

impl Search<'_> {
    pub fn cost(&self) -> f64 {
        self.winner.cost + self.memo.placer.shared.iter().map(|stored| stored.cost).sum::<f64>()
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
    let (placer, DeadEnd { group, unmet }) = (&memo.placer, memo.dead_end);
    let message = memo.constraints.reason_for_no_plan(&placer.space).unwrap_or_else(|| {
        let Some(group) = group else {
            return "there is no plan: the needs of some operator's inputs cannot be met together"
                .into();
        };
        let names = Names::new(placer.space.columns);
        let title = names.operator(&placer.space.terms.operator(placer.space[group].origin().op));
        match unmet {
            Some(need) => {
                let need = names.need(&placer.export_need(&need));
                format!("the enabled rules give no plan for `{title}`: none meets its need, {need}")
            }
            None => format!("the enabled rules give no plan for `{title}`"),
        }
    });
    Error::new(ErrorKind::NoPlan, message)
}
