//! A host's own costs, estimates, guards, distributions and limits.

use exchequer::cost::{CostModel, CostWeights, Work};
use exchequer::host::{Capability, RowEstimator, Subplan};
use exchequer::plan::*;
use exchequer::property::{Distribution, Need, StreamNeed, WorkerNeed};
use exchequer::rule::RuleSet;
use exchequer::{ErrorKind, Optimizer, Result};

use crate::queries::{count_by, finish, join, optimize, scan};
use crate::sketch::sketch;

/// The built-in model, with a factor on the network cost of a broadcast.
struct BroadcastFactor(f64);

impl CostModel for BroadcastFactor {
    fn cost(&self, operator: &Operator, work: &Work) -> Cost {
        let mut cost = CostWeights::default().cost(operator, work);
        if matches!(operator, Operator::Exchange(moved) if moved.kind == ExchangeKind::Broadcast) {
            cost.network *= self.0;
        }
        cost
    }
}

struct SupplierRows(f64);

impl RowEstimator for SupplierRows {
    fn rows(&self, subplan: &Subplan) -> Option<f64> {
        (subplan.inputs().is_empty() && *subplan.tables()[0] == *"supplier").then_some(self.0)
    }
}

fn lines_with_suppliers() -> LogicalPlan {
    join(JoinKind::Left, [("lineitem", "l_suppkey"), ("supplier", "s_suppkey")])
}

fn broadcasts(plan: Result<DistributedPlan>) -> bool {
    sketch(&plan.unwrap()).contains("BROADCAST")
}

#[test]
fn the_hosts_cost_model_decides() {
    let plan = |factor| {
        optimize(Optimizer::builder().cost_model(BroadcastFactor(factor)), &lines_with_suppliers())
    };
    assert_eq!(plan(1.0), optimize(Optimizer::builder(), &lines_with_suppliers()));
    assert!(broadcasts(plan(1.0)) && !broadcasts(plan(1e6)));
    for wrong in [f64::NAN, f64::INFINITY, -1.0] {
        let error = plan(wrong).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Host);
        assert!(error.to_string().contains("for a `exchange` of"), "{error}");
    }
}

#[test]
fn the_hosts_estimator_decides() {
    let plan = |rows| {
        optimize(Optimizer::builder().row_estimator(SupplierRows(rows)), &lines_with_suppliers())
    };
    assert!(broadcasts(plan(10.0)) && !broadcasts(plan(1e9)));
    let error = plan(f64::NAN).unwrap_err().to_string();
    assert_eq!(error, "the row estimator gave NaN rows for a scan of supplier");
}

#[test]
fn the_hosts_guard_decides_where_its_rule_fires() -> Result<()> {
    let plan = |cached: &'static str| {
        let mut rules = RuleSet::built_in();
        rules.disable("join-replicate-right")?;
        rules.disable("join-replicate-left")?;
        rules.add_guard("cached", move |plan| plan.tables() == [cached.into()])?;
        rules.add(
            "engine.rules",
            "(rule replicate-cached (need ?any (join left ?on ?left ?right)) (if (cached ?right))
               => (join left ?on ?left (need (workers replicated) (streams one) ?right)))",
        )?;
        optimize(Optimizer::builder().rules(rules), &lines_with_suppliers())
    };
    assert!(broadcasts(plan("supplier")) && !broadcasts(plan("nation")));
    let taken = RuleSet::built_in().add_guard("mergeable", |_| true).unwrap_err();
    assert_eq!(taken.to_string(), "the name `mergeable` is taken");
    Ok(())
}

#[test]
fn an_aggregate_that_the_host_cannot_merge_is_not_split() -> Result<()> {
    let mut builder = PlanBuilder::new();
    let lines = scan(&mut builder, "lineitem");
    let tax = builder.column(&lines, "l_tax")?;
    let mut call = builder.call("m", "host_median", vec![tax.into()], DataType::Double);
    call.mergeable = false;
    let median = builder.aggregate(lines, &[], vec![call])?;
    let plan = optimize(Optimizer::builder(), &finish(builder, median, "m"))?;
    assert_eq!(sketch(&plan), "aggregate <- GATHER <- lineitem\n");
    Ok(())
}

/// Orders by price, with the workers placed by `distribution` on the keys that `keys` gives.
fn sorted_through(distribution: &Distribution, keys: &str) -> Result<DistributedPlan> {
    let mut builder = PlanBuilder::new();
    let orders = scan(&mut builder, "orders");
    let price = builder.column(&orders, "o_totalprice")?;
    let sorted = builder.sort(orders, vec![SortKey::descending(price)])?;
    let mut rules = RuleSet::built_in();
    rules.add_distribution(distribution)?;
    let text = format!(
        "(rule sort-by-ranges (need (workers single) (order ?order) ?input)
           => (exchange remote (concat ?order) (need (workers {keys}) (streams one) (order ?order) ?input)))"
    );
    rules.add("engine.rules", &text)?;
    let optimizer = Optimizer::builder().rules(rules).streams(1).pin("rule sort-by-ranges");
    optimize(optimizer, &finish(builder, sorted, "o_totalprice"))
}

#[test]
fn ranges_sort_without_a_merge() -> Result<()> {
    let plan = sorted_through(&Distribution::ordered("range"), "(placed (range ?order))")?;
    assert_eq!(sketch(&plan), "CONCAT <- sort <- CUSTOM <- orders\n");
    assert!(plan.to_string().contains("remote range(o_totalprice DESC)"), "{plan}");
    assert_eq!(DistributedPlan::from_json(&plan.to_json())?, plan);
    Ok(())
}

#[test]
fn only_an_ordered_distribution_lets_workers_be_put_end_to_end() {
    let (range, ring) = (Distribution::ordered("range"), Distribution::new("ring"));
    for (distribution, keys) in [(&ring, "(placed (ring ?order))"), (&range, "any")] {
        let error = sorted_through(distribution, keys).unwrap_err().to_string();
        assert!(error.contains("by rule `sort-by-ranges`): no ordered distribution"), "{error}");
    }
}

#[test]
fn a_hosts_distribution_clusters_groups_but_pairs_no_join() -> Result<()> {
    let range = Distribution::ordered("range");
    let ranged = |builder: &mut PlanBuilder, table, key| {
        let rows = scan(builder, table);
        let key = builder.column(&rows, key)?;
        let workers = WorkerNeed::Custom(range.on(vec![SortKey::ascending(key)]));
        let mut index = Extension::new("index", vec![Need::new(workers, StreamNeed::Any)]);
        (index.keeps_placement, index.sorts_by) = (true, vec![SortKey::ascending(key)]);
        index.details = "fanout=64".into();
        Ok::<_, exchequer::Error>((builder.extension(rows, None, index)?, key))
    };
    let optimizer = || Optimizer::builder().streams(1).without(Capability::Broadcast);

    let mut builder = PlanBuilder::new();
    let (lines, part) = ranged(&mut builder, "lineitem", "l_partkey")?;
    let groups = builder.aggregate(lines, &[part], Vec::new())?;
    let plan = optimize(optimizer(), &finish(builder, groups, "l_partkey"))?;
    let expected = "GATHER <- streaming aggregate(l_partkey) <- extension <- CUSTOM <- lineitem\n";
    assert_eq!(sketch(&plan), expected);
    assert_eq!(DistributedPlan::from_json(&plan.to_json())?, plan);

    let mut builder = PlanBuilder::new();
    let (lines, own) = ranged(&mut builder, "lineitem", "l_orderkey")?;
    let (orders, other) = ranged(&mut builder, "orders", "o_orderkey")?;
    let joined = builder.join(lines, orders, Join::new(JoinKind::Full, vec![(own, other)]))?;
    let plan = optimize(optimizer().workers(32), &finish(builder, joined, "l_orderkey"))?;
    assert_eq!(sketch(&plan).matches("HASH").count(), 2, "{plan}");
    Ok(())
}

/// The sorted, distinct keys of two tables, among those of a third.
fn sorted_union() -> Result<LogicalPlan> {
    let mut builder = PlanBuilder::new();
    let mut branch = |table, key| {
        let rows = scan(&mut builder, table);
        let key = builder.column(&rows, key).unwrap();
        (rows, vec![key])
    };
    let branches = vec![branch("lineitem", "l_partkey"), branch("partsupp", "ps_partkey")];
    let (suppliers, known) = branch("supplier", "s_suppkey");
    let (all, keys) = builder.union_all(branches)?;
    let rows =
        builder.join(all, suppliers, Join::new(JoinKind::Anti, vec![(keys[0], known[0])]))?;
    let distinct = builder.aggregate(rows, &keys, Vec::new())?;
    let sorted = builder.sort(distinct, vec![SortKey::ascending(keys[0])])?;
    builder.output(sorted, [("key", keys[0])])
}

#[test]
fn plans_avoid_what_the_engine_lacks() -> Result<()> {
    let queries = [sorted_union()?, count_by(&["l_partkey"]), lines_with_suppliers()];
    let signs = [
        (Capability::LocalExchanges, "local"),
        (Capability::Broadcast, "broadcast"),
        (Capability::Merge, "merge"),
        (Capability::RoundRobin, "round_robin"),
    ];
    let shapes = |lacking: &[(Capability, &str)]| {
        let mut shapes = String::new();
        for (seed, query) in (0..24).zip(queries.iter().cycle()) {
            let builder =
                Optimizer::builder().random_costs(seed).workers([1, 4][seed as usize % 2]);
            let builder = lacking.iter().fold(builder, |builder, (it, _)| builder.without(*it));
            shapes += &sketch(&optimize(builder, query)?).to_lowercase();
        }
        Ok::<_, exchequer::Error>(shapes)
    };
    let (free, bare) = (shapes(&[])?, shapes(&signs)?);
    for lacking @ (_, sign) in signs {
        assert!(free.contains(sign), "no plan has a {sign} exchange to begin with");
        assert!(!shapes(&[lacking])?.contains(sign) && !bare.contains(sign), "{sign}");
    }
    Ok(())
}
