//! Random plans that are planned again after every stage.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;

use super::FinishedStage;
use crate::host::Capability;
use crate::plan::{DistributedPlan, Fragment};
use crate::testing::random::{Case, for_all};
use crate::testing::reference::Answer;
use crate::{ErrorKind, Optimizer, OptimizerBuilder, Strategy};

fn builder(case: &Case) -> OptimizerBuilder {
    let builder =
        Optimizer::builder().plan_version(if case.seed.is_multiple_of(4) { 1 } else { 2 });
    builder.workers(case.cluster.workers).streams(case.cluster.streams)
}

/// What must hold between a plan and the next.
fn compare(old: &DistributedPlan, new: &DistributedPlan) -> Result<(), String> {
    new.verify().map_err(|error| error.to_string())?;
    let shape = |it: &Fragment| {
        Vec::from_iter(
            it.root.descendants().map(|it| (it.id, it.operator.clone(), it.columns.clone())),
        )
    };
    let is_kept = |it: &Fragment| match old.fragment(it.id) {
        Some(known) => it.id == 0 || (known.tasks, shape(known)) == (it.tasks, shape(it)),
        None => !it.is_finished() && old.nodes().all(|node| node.id != it.root.id),
    };
    match new.fragments.iter().find(|fragment| !is_kept(fragment)) {
        Some(fragment) => Err(format!("fragment {} has the id of another", fragment.id)),
        None => Ok(()),
    }
}

/// How often a search gave no plan, and how often a plan changed.
#[derive(Debug)]
struct Tally([AtomicUsize; 2]);

impl Tally {
    const fn new() -> Self {
        Self([const { AtomicUsize::new(0) }; 2])
    }

    /// Rows that are replicated, or that are on other workers, may leave the search no plan.
    fn assert_changes(&self, least: usize) {
        let [failures, changes] = self.0.each_ref().map(|count| count.load(Relaxed));
        assert!(changes > least && failures * 10 < changes, "{self:?}");
    }
}

/// Every plan that the search finds must verify.
fn run(
    case: &Case,
    builder: OptimizerBuilder,
    Tally([failures, changes]): &Tally,
) -> Result<(), String> {
    let (query, optimizer) = (case.plan(), builder.build().unwrap());
    let (mut random, mut dice) = (Rng::with_seed(case.seed), Rng::with_seed(!case.seed));
    let Some(answer) = Answer::new(&query, case.data(&mut random)) else { return Ok(()) };
    let plan = optimizer.optimize(&query).map_err(|error| error.to_string())?;
    let (mut unreported, mut history) = (Vec::new(), Vec::<(_, DistributedPlan)>::new());
    let mut next = |old: &DistributedPlan, fragment, rows: u64| {
        // The rows must be right whatever the optimizer is told.
        let rows = rows * [1, 1, 10_000, 10_000_000][dice.usize(..4)];
        let stage = FinishedStage::new(fragment, rows).bytes(rows * dice.u64(..100));
        unreported.push(if dice.u8(..4) == 0 { stage.sent() } else { stage });
        // Random choices pile up, and the search of a large plan is slow.
        if dice.u8(..3) == 0 || history.len() >= 4 || old.nodes().count() > 60 {
            return Ok(None);
        }
        let stages = std::mem::take(&mut unreported);
        let stays = |error: &crate::Error| {
            failures.fetch_add(1, Relaxed);
            error.kind() == ErrorKind::NoPlan
        };
        let new = optimizer.replan_or_stay(old, &stages, stays);
        let new = new.map_err(|error| format!("{error}\nafter {stages:?}"))?;
        history.push((stages, new.clone()));
        compare(old, &new).map(|()| Some(new))
    };
    let outcome = answer.check_replanned(&plan, &mut random, &mut next);
    let steps = history.iter().map(|(stages, plan)| format!("\nafter {stages:?}:\n{plan}"));
    changes.fetch_add(history.last().map_or(0, |(_, plan)| plan.search.replans.len()), Relaxed);
    outcome.map_err(|fault| fault + &String::from_iter(steps))
}

#[test]
fn plans_that_change_at_any_stage_give_the_right_rows() {
    static TALLY: Tally = Tally::new();
    for_all(150, |case| run(case, builder(case).random_costs(case.seed), &TALLY));
    TALLY.assert_changes(100);
}

#[test]
fn so_do_the_cheapest_plans() {
    static TALLY: Tally = Tally::new();
    for_all(100, |case| run(case, builder(case), &TALLY));
    TALLY.assert_changes(10);
}

#[test]
fn so_do_the_plans_of_lesser_engines() {
    static TALLY: Tally = Tally::new();
    for_all(60, |case| {
        run(case, builder(case).strategy(Strategy::Greedy), &TALLY)?;
        run(case, builder(case).without(Capability::SharedSubplans).random_costs(case.seed), &TALLY)
    });
    TALLY.assert_changes(30);
}
