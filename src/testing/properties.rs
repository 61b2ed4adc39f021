//! What must hold for every query, tried on random ones.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;

use super::edit::{mutated, without_each_exchange};
use super::guess::guessed;
use super::random::{Case, for_all};
use super::reference::Answer;
use crate::catalog::Catalog;
use crate::plan::{DistributedPlan, Join, JoinKind, Operator, PlanBuilder, PlanNode};
use crate::property::StreamNeed;
use crate::rule::RuleSet;
use crate::{Optimizer, OptimizerBuilder, Strategy};

/// How far two costs may differ, as a share, because their parts were added in another order.
const ROUNDING: f64 = 1e-9;

pub(super) fn optimizer(case: &Case) -> OptimizerBuilder {
    let optimizer =
        Optimizer::builder().plan_version(if case.seed.is_multiple_of(4) { 1 } else { 2 });
    optimizer.workers(case.cluster.workers).streams(case.cluster.streams)
}

fn planned(case: &Case, optimizer: OptimizerBuilder) -> Result<DistributedPlan, String> {
    let plan = optimizer.build().and_then(|optimizer| optimizer.search(&case.plan(), None));
    let plan = plan.map_err(|error| error.to_string())?;
    plan.verify().map_err(|error| format!("{error}\n{plan}"))?;
    Ok(plan)
}

fn by_strategy(case: &Case, strategy: Strategy) -> Result<DistributedPlan, String> {
    planned(case, optimizer(case).strategy(strategy))
}

fn by_chance(case: &Case, draw: u64) -> Result<DistributedPlan, String> {
    planned(case, optimizer(case).random_costs(case.seed ^ draw))
}

fn by_guess(case: &Case) -> Option<DistributedPlan> {
    guessed(&case.plan(), case.cluster, &mut Rng::with_seed(case.seed))
}

/// Runs a plan on each of a few sets of tables.
pub(super) fn judge(case: &Case) -> impl FnMut(&DistributedPlan) -> Result<(), String> + use<> {
    let (plan, mut random) = (case.plan(), Rng::with_seed(case.seed));
    let answers = Vec::from_iter((0..4).filter_map(|_| Answer::new(&plan, case.data(&mut random))));
    move |plan| answers.iter().try_for_each(|answer| answer.check(plan, &mut random))
}

fn is_cheaper(plan: &DistributedPlan, other: &DistributedPlan) -> bool {
    plan.cost.total() < other.cost.total() * (1.0 - ROUNDING)
}

#[test]
fn the_cheapest_plan_gives_the_right_rows() {
    for_all(600, |case| judge(case)(&by_strategy(case, Strategy::Cost)?));
}

#[test]
fn the_greedy_plan_gives_the_right_rows() {
    for_all(600, |case| judge(case)(&by_strategy(case, Strategy::Greedy)?));
}

#[test]
fn plans_under_random_costs_give_the_right_rows() {
    for_all(600, |case| {
        let mut judge = judge(case);
        (0..3).try_for_each(|draw| judge(&by_chance(case, draw)?))
    });
}

#[test]
fn cost_is_never_above_greedy() {
    for_all(1000, |case| {
        let cheapest = by_strategy(case, Strategy::Cost)?;
        let greedy = by_strategy(case, Strategy::Greedy)?;
        if is_cheaper(&greedy, &cheapest) { Err(format!("{cheapest}\n{greedy}")) } else { Ok(()) }
    });
}

#[test]
fn cost_equals_exhaustive() {
    /// Past this many with pruning, a search without it may take minutes.
    const MOST_CANDIDATES: usize = 6000;
    static TOO_LARGE: AtomicU64 = AtomicU64::new(0);
    for_all(1020, |case| {
        let pruned = by_strategy(case, Strategy::Cost)?;
        if pruned.search.candidates > MOST_CANDIDATES {
            TOO_LARGE.fetch_add(1, Ordering::Relaxed);
            return Ok(());
        }
        let whole = by_strategy(case, Strategy::Exhaustive)?;
        let differ = is_cheaper(&whole, &pruned) || is_cheaper(&pruned, &whole);
        if differ { Err(format!("{pruned}\n{whole}")) } else { Ok(()) }
    });
    assert!(TOO_LARGE.load(Ordering::Relaxed) <= 20, "fewer than 1,000 were compared");
}

/// These have keys above an expand, and states that are fewer than their group's estimate.
#[test]
fn cost_equals_exhaustive_where_estimates_mislead() {
    for case in [1764, 2690, 2777, 3063].map(Case::new) {
        let [pruned, whole] =
            [Strategy::Cost, Strategy::Exhaustive].map(|it| by_strategy(&case, it).unwrap());
        assert!(!is_cheaper(&whole, &pruned), "{pruned}\n{whole}");
    }
}

/// Fails if the cheapest plan still verifies, and costs no more, without one of its exchanges.
fn needs_each_exchange(case: &Case) -> Result<(), String> {
    let (plan, optimizer) = (by_strategy(case, Strategy::Cost)?, optimizer(case).build().unwrap());
    let mut costed = plan.clone();
    optimizer.recost(&mut costed).unwrap();
    // A rule asks for a fixed number of writers, although any number gives the right rows.
    let writes = plan.nodes().any(|node| matches!(node.operator, Operator::Write(_)));
    let feeds_writers = |exchange: &PlanNode| {
        writes && exchange.enforcement.as_ref().unwrap().need.streams == StreamNeed::Fixed
    };
    for (exchange, mut without) in without_each_exchange(&plan) {
        if !feeds_writers(&exchange) && !without.is_narrow() && without.verify().is_ok() {
            optimizer.recost(&mut without).unwrap();
            if !is_cheaper(&costed, &without) {
                return Err(format!("node {} is redundant:\n{plan}", exchange.id));
            }
        }
    }
    Ok(())
}

/// Above such an operator, or a subplan that is read twice, the verifier knows more about placement
/// than the search does.
fn repeats_or_pads_rows(case: &Case) -> bool {
    let plan = case.plan();
    crate::optimizer::cse::reuse(&plan).is_some_and(|merged| !merged.shared.is_empty())
        || plan.nodes.iter().any(|node| match &node.operator {
            Operator::Join(join) => join.kind.gives_left() && join.kind.gives_right(),
            Operator::Expand(_) | Operator::Unnest(_) | Operator::Extension(_) => true,
            _ => false,
        })
}

#[test]
fn no_exchange_is_redundant_unless_rows_are_repeated_or_padded() {
    for_all(
        1500,
        |case| if repeats_or_pads_rows(case) { Ok(()) } else { needs_each_exchange(case) },
    );
}

#[test]
fn few_exchanges_are_redundant_even_then() {
    let cases = (0..).map(Case::new).filter(repeats_or_pads_rows).take(400);
    let count = cases.filter(|case| needs_each_exchange(case).is_err()).count();
    assert!(count <= 12, "{count} of 400");
}

#[test]
fn the_same_input_gives_the_same_bytes() {
    for_all(150, |case| {
        let plans = || -> Result<_, String> {
            let strategies = [Strategy::Cost, Strategy::Greedy].map(|it| by_strategy(case, it));
            let plans = strategies.into_iter().chain([by_chance(case, 0)]);
            plans.map(|plan| plan.map(|plan| format!("{plan}{}", plan.to_json()))).collect()
        };
        let (first, second): (String, String) = (plans()?, plans()?);
        if first == second { Ok(()) } else { Err(format!("{first}\n{second}")) }
    });
}

/// Goes from edit to edit through plans that the verifier accepts, far from any that a rule makes.
fn walk(case: &Case, mut plan: DistributedPlan) -> Result<(), String> {
    let (mut judge, mut random) = (judge(case), Rng::with_seed(case.seed));
    judge(&plan)?;
    for _ in 0..30 {
        let edited = mutated(&plan, &mut random);
        if edited.verify().is_ok() {
            judge(&edited)?;
            plan = edited;
        }
    }
    Ok(())
}

#[test]
fn an_edited_plan_that_verifies_gives_the_right_rows() {
    for_all(200, |case| walk(case, by_chance(case, 0)?));
}

#[test]
fn a_guessed_plan_that_verifies_gives_the_right_rows() {
    for_all(200, |case| by_guess(case).map_or(Ok(()), |plan| walk(case, plan)));
    let placed = (0..50).filter_map(|seed| by_guess(&Case::new(seed))).count();
    assert!(placed > 35, "{placed}");
}

/// Rules that put a filter on any input, and sink it through anything.
#[test]
fn a_misplaced_filter_is_refused_or_harmless() {
    let filter = "(build-filter bloom (right-keys ?some) ?right)";
    let mut text = format!(
        "(rule anywhere (join ?kind ?on ?left ?right) (unless (either-filters ?left ?right))
           (for ?some (filter-keys ?left ?on ?right))
           => (join ?kind ?on (runtime-filter (left-keys ?some) ?left {filter}) ?right))"
    );
    let operators = [
        "join ?kind ?on ?input ?other",
        "join ?kind ?on ?other ?input",
        "window ?partition ?order ?calls ?input",
        "top-n ?order ?range ?input",
        "expand ?sets ?input",
    ];
    for (number, operator) in operators.iter().enumerate() {
        let sunk = operator.replace("?input", "(runtime-filter ?keys ?input ?filter)");
        text += &format!(
            "(rule sink-{number} (runtime-filter ?keys ({operator}) ?filter)
               (if (gives ?input ?keys)) (if (worth-filtering ?input)) => ({sunk}))"
        );
    }
    let mut rules = RuleSet::built_in();
    rules.add("unsound.rules", &text).unwrap();
    let (mut accepted, mut wrong) = (0, 0);
    for case in (0..300).map(Case::new) {
        let optimizer = optimizer(&case).plan_version(2).rules(rules.clone()).pin("filter");
        let optimizer = optimizer.random_costs(case.seed).build().unwrap();
        let Ok(plan) = optimizer.search(&case.plan(), None) else { continue };
        let (is_refused, is_wrong) = (plan.verify().is_err(), judge(&case)(&plan).is_err());
        assert!(is_refused || !is_wrong, "{plan}");
        accepted += usize::from(!is_refused);
        wrong += usize::from(is_wrong);
    }
    assert!(accepted > 20 && wrong > 5, "{accepted} accepted, {wrong} wrong");
}

/// Otherwise the properties above could hold because the interpreter sees nothing.
#[test]
fn a_plan_that_lacks_a_needed_exchange_often_gives_wrong_rows() {
    let (mut refused, mut wrong) = (0, 0);
    for case in (0..150).map(Case::new) {
        let mut judge = judge(&case);
        for (_, without) in without_each_exchange(&by_chance(&case, 0).unwrap()) {
            let (is_refused, is_wrong) = (without.verify().is_err(), judge(&without).is_err());
            assert!(is_refused || !is_wrong, "{without}");
            refused += usize::from(is_refused);
            wrong += usize::from(is_wrong);
        }
    }
    assert!(wrong * 5 > refused, "{wrong} of {refused}");
}

#[test]
fn the_random_plans_hold_every_operator_join_and_exchange() {
    let mut missing = BTreeSet::from_iter(JoinKind::NAMES.map(|(_, name)| name));
    missing.extend(
        "scan shared_scan values filter project aggregate expand sort top_n limit window \
         partition_top_n union single_row unnest write commit extension build_filter runtime_filter \
         hash round_robin broadcast gather merge range concat collect relay"
            .split(' '),
    );
    for case in (0..600).map(Case::new) {
        for node in by_chance(&case, 0).unwrap().nodes() {
            missing.remove(match &node.operator {
                Operator::Join(join) => join.kind.name(),
                Operator::Exchange(exchange) => exchange.kind.name(),
                other => other.name(),
            });
        }
        if missing.is_empty() {
            return;
        }
    }
    panic!("no plan has {missing:?}");
}

/// The union of a join's heavy keys and its others hides the join's key from the verifier.
#[test]
fn a_join_in_two_parts_is_not_relied_on_to_be_unique() -> crate::Result<()> {
    let catalog = Catalog::from_json(
        r#"{"version": 1, "tables": [{"name": "t", "rows": 1e6, "primary_key": ["id"], "columns": [
            {"name": "id", "type": "INT"},
            {"name": "a", "type": "INT", "distinct": 1e4, "frequent": [{"value": 1, "fraction": 0.4}]}]}]}"#,
    )?;
    let (mut builder, table) = (PlanBuilder::new(), &catalog.tables()[0]);
    let (left, own) = builder.scan_columns(table, "l", &[0, 1])?;
    let (right, other) = builder.scan_columns(table, "r", &[0])?;
    let joined = builder.join(left, right, Join::new(JoinKind::Inner, vec![(own[1], other[0])]))?;
    let grouped = builder.aggregate(joined, &own[..1], Vec::new())?;
    let query = builder.output(grouped, [("id", own[0])])?;
    let mut unions = 0;
    for seed in 0..30 {
        let plan = Optimizer::builder().random_costs(seed).build()?.optimize(&query)?;
        unions += plan.nodes().filter(|node| matches!(node.operator, Operator::Union(_))).count();
    }
    assert!(unions > 0);
    Ok(())
}
