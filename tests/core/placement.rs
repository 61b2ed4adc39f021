//! Where exchanges go, and how rules, pins and statistics change that.

use exchequer::plan::*;
use exchequer::property::{Need, StreamNeed, WorkerNeed};
use exchequer::rule::RuleSet;
use exchequer::{ErrorKind, Optimizer, Strategy};

use crate::queries::{count_by, finish, join, optimize, scan, with_rules};
use crate::sketch::sketch;

#[test]
fn a_global_aggregate_is_split_around_a_gather() {
    let plan = optimize(Optimizer::builder(), &count_by(&[])).unwrap();
    assert_eq!(sketch(&plan), "final aggregate <- GATHER <- partial aggregate <- lineitem\n");
    assert_eq!(plan.fragments.iter().map(|fragment| fragment.tasks).collect::<Vec<_>>(), [1, 4]);
}

#[test]
fn a_copy_of_a_disabled_rule_brings_its_plans_back() {
    let query = count_by(&["l_shipmode"]);
    let shape =
        |text: &str| sketch(&optimize(with_rules(&["split-aggregate"], text), &query).unwrap());
    assert!(!shape("").contains("partial"));
    let built_in = RuleSet::built_in();
    let listing = built_in.listing();
    let copy = listing.iter().find(|rule| rule.name == "split-aggregate").unwrap().text;
    let restored = shape(&copy.replace("split-aggregate", "mine"));
    assert!(restored.contains("partial aggregate"));
    assert_eq!(restored, sketch(&optimize(Optimizer::builder(), &query).unwrap()));
}

#[test]
fn a_need_that_no_rule_meets_is_named() {
    let error = optimize(with_rules(&["gather"], ""), &count_by(&[])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoPlan);
    assert!(
        error.to_string().contains("`aggregate`: none meets its need, workers single"),
        "{error}"
    );
}

#[test]
fn a_need_that_a_rule_could_do_without_is_not_blamed() {
    let disabled = ["broadcast", "spread-over-workers", "join-on-one-worker", "not-in-nulls-apart"];
    let rules = with_rules(&disabled, "");
    let query = join(JoinKind::NullAwareAnti, [("orders", "o_custkey"), ("customer", "c_custkey")]);
    let error = optimize(rules, &query).unwrap_err().to_string();
    assert!(error.ends_with("none meets its need, workers replicated; streams one"), "{error}");
}

#[test]
fn greedy_pairs_a_small_join_if_the_engine_cannot_broadcast() {
    let greedy = Optimizer::builder().strategy(exchequer::Strategy::Greedy);
    let query = join(JoinKind::Inner, [("supplier", "s_nationkey"), ("nation", "n_nationkey")]);
    let plan = optimize(greedy.without(exchequer::host::Capability::Broadcast), &query).unwrap();
    assert_eq!(sketch(&plan).matches("HASH").count(), 2, "{plan}");
}

#[test]
fn the_verifier_refuses_the_plan_of_an_unsound_rule_and_names_it() {
    let unsound = "(rule join-anywhere (need ?any (join ?kind ?on ?left ?right))
                     => (join ?kind ?on (need any ?left) (need (streams one) ?right)))";
    let query = join(JoinKind::Inner, [("lineitem", "l_orderkey"), ("orders", "o_orderkey")]);
    let error = optimize(with_rules(&[], unsound), &query).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Verification);
    assert!(error.to_string().contains("by rule `join-anywhere`"), "{error}");
}

#[test]
fn a_rule_that_never_stops_meets_a_budget_and_leaves_a_valid_plan() {
    for endless in [
        "(rule endless (aggregate ?keys ?calls ?input) => (aggregate ?keys ?calls (filter none ?input)))",
        "(rule endless (need ?any (aggregate ?step ?keys ?calls ?input))
           => (need any (aggregate ?step ?keys ?calls (filter none ?input))))",
    ] {
        let plan = optimize(with_rules(&[], endless), &count_by(&["l_shipmode"])).unwrap();
        assert!(
            plan.search.budgets_met.iter().any(|budget| budget.contains("`endless`")),
            "{plan}"
        );
    }
}

#[test]
fn a_pin_that_cannot_be_kept_gives_the_reason() {
    let query = join(JoinKind::Full, [("customer", "c_nationkey"), ("nation", "n_nationkey")]);
    let error = optimize(Optimizer::builder().pin("broadcast nation"), &query).unwrap_err();
    assert!(
        error.to_string().contains("the full join keeps or drops each of those rows"),
        "{error}"
    );
}

#[test]
fn settings_that_make_no_sense_are_refused() {
    let builder = Optimizer::builder;
    for (builder, message) in [
        (builder().workers(0), "workers must be from 1 to 1000000, not 0"),
        (builder().streams(4097), "streams must be from 1 to 4096"),
        (builder().pin("brodcast orders"), "did you mean `broadcast`?"),
        (builder().pin("join (a b c)"), "two tables or trees"),
        (builder().set_rows(&["orders"], f64::NAN), "must be 0 or more"),
        (builder().strategy(Strategy::Greedy).forbid("split"), "takes no pins"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(message), "{error}");
    }
}

#[test]
fn an_extension_gets_the_exchanges_and_the_sort_that_it_declares() {
    let mut builder = PlanBuilder::new();
    let orders = scan(&mut builder, "orders");
    let [user, time] =
        ["o_custkey", "o_orderdate"].map(|name| builder.column(&orders, name).unwrap());
    let mut need = Need::default();
    (need.workers, need.streams) =
        (WorkerNeed::Clustered(vec![user]), StreamNeed::Clustered(vec![user]));
    (need.grouped, need.sorted) = (vec![user], vec![SortKey::ascending(time)]);
    let sessions =
        builder.extension(orders, None, Extension::new("sessionize", vec![need])).unwrap();
    let query = finish(builder, sessions, "o_custkey");
    for strategy in [Strategy::Cost, Strategy::Greedy] {
        assert_eq!(
            sketch(&optimize(Optimizer::builder().strategy(strategy), &query).unwrap()),
            "GATHER <- extension <- sort <- local hash(o_custkey) <- HASH(o_custkey) <- orders\n"
        );
    }
}

#[test]
fn the_size_of_the_cluster_does_not_grow_the_search() {
    let query = join(JoinKind::Inner, [("lineitem", "l_orderkey"), ("orders", "o_orderkey")]);
    let search = |workers| optimize(Optimizer::builder().workers(workers), &query).unwrap().search;
    assert!(search(10_000).candidates <= 2 * search(4).candidates);
}

#[test]
fn one_optimizer_gives_every_thread_the_same_bytes() {
    let (optimizer, query) =
        (Optimizer::builder().build().unwrap(), count_by(&["l_suppkey", "l_tax"]));
    let plan = || optimizer.optimize(&query).unwrap().to_json();
    let plans = std::thread::scope(|scope| {
        [scope.spawn(plan), scope.spawn(plan)].map(|it| it.join().unwrap())
    });
    assert_eq!(plans, [plan(), plan()]);
}
