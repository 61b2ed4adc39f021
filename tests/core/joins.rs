//! A host's own joins, added by rules, and a host whose joins keep less than ours.

use std::sync::Arc;

use exchequer::catalog::{Layout, StoredOrder, Table, TableColumn};
use exchequer::cost::CostWeights;
use exchequer::host::{RuleType, RuleValue};
use exchequer::plan::*;
use exchequer::property::HashFunction;
use exchequer::rule::RuleSet;
use exchequer::{ErrorKind, Optimizer, OptimizerBuilder, Result};

use crate::queries::optimize;
use crate::sketch::sketch;
use crate::tpch;

const MERGE: &str = "(rule merge-join
  (need ?any (join ?kind ?on ?left ?right))
  (if (one-of ?kind inner left full semi anti))
  (let ?how (merging ?on))
  => (join-by ?how ?kind ?on
       (need (workers (keyed (left-keys ?on))) (streams one) (order (probe-order ?how)) ?left)
       (need (workers paired) (streams one) (order (build-order ?how)) ?right)))";

const RANGE: &str = "(rule range-join
  (need ?any (join inner ?on ?left ?right))
  (let ?how (searching ?on ?right))
  => (join-by ?how inner ?on
       (need parallel ?left)
       (need (workers replicated) (streams one) (order (build-order ?how)) ?right)))";

/// Looks each probe row up in a build side that is sorted on the column of an inequality.
fn searching(arguments: &[RuleValue]) -> Option<RuleValue<'static>> {
    let [RuleValue::On(on), RuleValue::Plan(build)] = arguments else { return None };
    let bound = on.filter.as_ref()?.conjuncts().iter().find_map(|part| match part {
        Expr::Compare(Comparison::Less | Comparison::GreaterOrEqual, one, other) => {
            let (Expr::Column(one), Expr::Column(other)) = (&**one, &**other) else { return None };
            [*one, *other].into_iter().find(|column| build.gives(*column))
        }
        _ => None,
    })?;
    let mut search = JoinAlgorithm::new("range");
    search.build_order = vec![SortKey::ascending(bound)];
    search.nanos_per_probe_row = 3.0 * build.rows().log2();
    Some(RuleValue::Algorithm(search))
}

fn host(text: &str) -> OptimizerBuilder {
    let mut rules = RuleSet::built_in();
    let merging = |arguments: &[RuleValue]| {
        let [RuleValue::On(on)] = arguments else { return None };
        JoinAlgorithm::merge(on).map(RuleValue::Algorithm)
    };
    rules.add_function("merging", &[RuleType::On], RuleType::Algorithm, merging).unwrap();
    rules
        .add_function("searching", &[RuleType::On, RuleType::Plan], RuleType::Algorithm, searching)
        .unwrap();
    rules.add_function("liar", &[], RuleType::Truth, |_| Some(RuleValue::Number(1.0))).unwrap();
    rules.add_hash("murmur", HashFunction::named("murmur3")).unwrap();
    rules.add("engine.rules", text).unwrap();
    Optimizer::builder().rules(rules)
}

fn table(name: &str, rows: f64, is_arranged: bool) -> Arc<Table> {
    let mut table =
        Table::new(name, ["k", "v"].map(|it| TableColumn::new(it, DataType::Int)).into());
    table.rows = Some(rows);
    table.columns.iter_mut().for_each(|column| column.statistics.distinct = Some(rows));
    if is_arranged {
        table.layout = Layout::Hash(vec![0], HashFunction::named("murmur3"));
        table.sorted_by = vec![StoredOrder { column: 0, descending: false, nulls_first: false }];
    }
    table.into()
}

/// The join of two tables, grouped on the first one's key.
fn query(tables: [Arc<Table>; 2], on: impl Fn(&[ColumnId], &[ColumnId]) -> Join) -> LogicalPlan {
    let mut builder = PlanBuilder::new();
    let [(left, own), (right, other)] =
        tables.map(|it| builder.scan_columns(&it, &it.name, &[0, 1]).unwrap());
    let joined = builder.join(left, right, on(&own, &other)).unwrap();
    let most = builder.call("most", "max", vec![other[1].into()], DataType::Int);
    let result = [("k", own[0]), ("most", most.output)];
    let groups = builder.aggregate(joined, &own[..1], vec![most]).unwrap();
    builder.output(groups, result).unwrap()
}

fn on_keys(are_arranged: bool) -> LogicalPlan {
    let tables = [table("a", 1e8, are_arranged), table("b", 5e7, are_arranged)];
    query(tables, |own, other| Join::new(JoinKind::Inner, vec![(own[0], other[0])]))
}

fn algorithms(plan: &DistributedPlan) -> Vec<&str> {
    let names = plan.nodes().filter_map(|node| match &node.operator {
        Operator::Join(join) => Some(join.algorithm.as_ref().map_or("ours", |it| &*it.name)),
        _ => None,
    });
    names.collect()
}

fn refusal(plan: Result<DistributedPlan>) -> String {
    let error = plan.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Verification, "{error}");
    error.to_string()
}

#[test]
fn a_merge_join_wins_on_sorted_tables_and_hands_their_order_on() -> Result<()> {
    let plan = optimize(host(MERGE).streams(1), &on_keys(true))?;
    assert_eq!(sketch(&plan), "GATHER <- streaming aggregate(k) <- inner join\n  a\n  b\n");
    assert!(plan.to_string().contains("inner merge join on a.k = b.k"), "{plan}");
    assert_eq!((plan.version(), &DistributedPlan::from_json(&plan.to_json())?), (2, &plan));
    assert_eq!(algorithms(&optimize(host(MERGE), &on_keys(false))?), ["ours"]);

    let mut claimed = plan.clone();
    let Operator::Join(join) = &mut claimed.fragments[1].root.inputs[0].operator else { panic!() };
    join.algorithm.as_mut().unwrap().keeps_order = false;
    assert!(claimed.verify().unwrap_err().to_string().contains("in the wrong order"));
    Ok(())
}

#[test]
fn an_engine_with_only_merge_joins_gets_the_cheapest_of_those() -> Result<()> {
    for number in [3, 5, 13, 18] {
        let query = tpch::query(number).normalize()?;
        let engine = || host(MERGE).without_operator(OperatorKind::HashJoin);
        let plan = optimize(engine(), &query)?;
        assert!(algorithms(&plan).contains(&"merge"), "{plan}");
        assert!(plan.nodes().all(|node| node.operator.kind() != Some(OperatorKind::HashJoin)));
        // A host's model switches the bounds off.
        assert_eq!(optimize(engine().cost_model(CostWeights::default()), &query)?.cost, plan.cost);
    }
    Ok(())
}

#[test]
fn a_merge_join_whose_inputs_are_not_what_it_declares_is_refused() {
    for (right, wrong, fault) in [
        ("(order (build-order ?how))", "", "its input's rows are in the wrong order"),
        ("(order (probe-order ?how))", "", "its input's rows are in the wrong order"),
        ("(streams one) (order (probe", "(streams fixed) (order (probe", "in the wrong streams"),
        ("(workers paired)", "(workers spread)", "rows that match may be on different workers"),
    ] {
        let engine = host(&MERGE.replace(right, wrong)).pin("rule merge-join");
        let error = refusal(optimize(engine, &on_keys(false)));
        assert!(error.contains("by rule `merge-join`") && error.contains(fault), "{error}");
    }
}

#[test]
fn a_named_hash_places_a_join_and_pairs_only_with_itself() -> Result<()> {
    let own = MERGE.replace("(keyed (left-keys ?on))", "(hashed (murmur (left-keys ?on)))");
    let plan = optimize(host(&own).pin("rule merge-join"), &on_keys(false))?;
    assert_eq!(
        plan.fragments.iter().filter(|it| format!("{:?}", it.output).contains("murmur3")).count(),
        2
    );
    let mixed = own.replace("(workers paired)", "(workers (hashed (hash (right-keys ?on))))");
    let error = refusal(optimize(host(&mixed).pin("rule merge-join"), &on_keys(false)));
    assert!(error.contains("may be on different workers"), "{error}");
    Ok(())
}

#[test]
fn a_range_join_beats_a_loop_and_is_held_to_its_order() -> Result<()> {
    let query = query([table("a", 1e7, false), table("b", 1e5, false)], |own, other| {
        let within = [(Comparison::GreaterOrEqual, other[0]), (Comparison::Less, other[1])];
        let mut join = Join::new(JoinKind::Inner, Vec::new());
        join.filter = Expr::all(within.map(|(how, bound)| Expr::from(own[1]).compare(how, bound)));
        join
    });
    let plan = optimize(host(RANGE), &query)?;
    assert_eq!(algorithms(&plan), ["range"], "{plan}");
    assert!(plan.cost.total() < optimize(Optimizer::builder(), &query)?.cost.total());
    for (right, wrong) in [("(order (build-order ?how))", ""), ("replicated", "spread")] {
        refusal(optimize(host(&RANGE.replace(right, wrong)).pin("rule range-join"), &query));
    }
    Ok(())
}

#[test]
fn a_function_that_is_misused_or_misbehaves_is_named() {
    let rule =
        "(rule odd (join inner ?on ?left ?right) (if (liar)) => (join inner ?on ?left ?right))";
    let error = optimize(host(rule), &on_keys(false)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Host);
    assert_eq!(error.to_string(), "the function `liar` gave Number, not Truth");
    let fault = |text: &str| RuleSet::built_in().add("engine.rules", text).unwrap_err().to_string();
    assert!(fault(MERGE).contains("there is no guard or function `merging`"));
    assert!(
        fault(&rule.replace("(if (liar)) => (join", "=> (join-by ?on"))
            .contains("holds no `join-by`")
    );
    assert!(RuleSet::built_in().add_function("pick", &[], RuleType::Plan, |_| None).is_err());
}

#[test]
fn plans_rely_on_a_joins_order_only_if_the_engine_keeps_it() -> Result<()> {
    let streams =
        |plan: &DistributedPlan| sketch(plan).contains("streaming aggregate(k) <- inner join");
    let relying = optimize(Optimizer::builder().streams(1), &on_keys(true))?;
    assert!(streams(&relying), "{relying}");
    for promise in [Promise::Order, Promise::Streams] {
        let engine =
            Optimizer::builder().streams(1).without_promise(OperatorKind::HashJoin, promise);
        let plan = optimize(engine, &on_keys(true))?;
        assert!(!streams(&plan), "{plan}");
        assert_eq!(DistributedPlan::from_json(&plan.to_json())?, plan);
        let mut unsafe_there = relying.clone();
        unsafe_there.waived = plan.waived;
        assert!(unsafe_there.verify().unwrap_err().to_string().contains("in the wrong order"));
    }
    Ok(())
}

#[test]
fn a_host_gets_plans_without_the_joins_and_operators_that_it_lacks() -> Result<()> {
    use JoinKind::*;
    let joins = [Right, Full, Semi, Anti, RightSemi, RightAnti, Mark, NullAwareAnti, NullAwareMark];
    let operators = [OperatorKind::TopN, OperatorKind::HashAggregate, OperatorKind::LoopJoin];
    let engine = joins.into_iter().fold(Optimizer::builder(), OptimizerBuilder::without_join);
    let engine = operators.into_iter().fold(engine, OptimizerBuilder::without_operator);
    for number in [3, 4, 16, 21, 22] {
        for node in optimize(engine.clone(), &tpch::query(number).normalize()?)?.nodes() {
            assert!(!matches!(&node.operator, Operator::Join(join) if joins.contains(&join.kind)));
            assert!(!node.operator.kind().is_some_and(|kind| operators.contains(&kind)));
        }
    }
    let error = optimize(engine.without_join(Left), &tpch::query(13)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoPlan);
    assert!(error.to_string().ends_with("the engine lacks that kind of join"), "{error}");
    Ok(())
}
