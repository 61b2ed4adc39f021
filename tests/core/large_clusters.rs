//! Stage widths, trees, ranges and grids, as they are planned and checked.

use exchequer::catalog::Catalog;
use exchequer::cost::CostWeights;
use exchequer::host::Capability;
use exchequer::plan::{DistributedPlan, Fragment, Operator};
use exchequer::sql::SqlPlanner;
use exchequer::{Optimizer, OptimizerBuilder, Result};

const EDGES: &str = r#"{"version": 1, "tables": [{"name": "e", "rows": 1e8, "columns": [
    {"name": "a", "type": "bigint", "distinct": 1e6}, {"name": "b", "type": "bigint", "distinct": 1e6}]}]}"#;
const TRIANGLES: &str =
    "SELECT count(*) FROM e r, e s, e t WHERE r.b = s.a AND s.b = t.a AND t.b = r.a";
const FILTERED: &str =
    "SELECT n_name, sum(l_quantity) FROM lineitem JOIN supplier ON l_suppkey = s_suppkey
    JOIN nation ON n_nationkey = s_nationkey WHERE s_acctbal > 9990 GROUP BY n_name";

fn on(workers: u32) -> OptimizerBuilder {
    Optimizer::builder().plan_version(2).workers(workers)
}

fn tpch(optimizer: OptimizerBuilder, sql: &str) -> Result<DistributedPlan> {
    optimizer.build()?.optimize(&SqlPlanner::new(&Catalog::tpch(1000.0)?)?.plan(sql)?)
}

fn sent<'p>(plan: &'p DistributedPlan, kind: &str) -> Vec<&'p Fragment> {
    plan.fragments
        .iter()
        .filter(|it| it.output.as_ref().is_some_and(|it| it.name() == kind))
        .collect()
}

fn scanning<'p>(plan: &'p DistributedPlan, table: &str) -> &'p Fragment {
    let scans = |it: &Operator| matches!(it, Operator::Scan(scan) if *scan.table.name == *table);
    plan.fragments
        .iter()
        .find(|it| it.root.descendants().any(|node| scans(&node.operator)))
        .unwrap()
}

#[test]
fn small_scans_take_few_tasks_on_workers_of_their_own() -> Result<()> {
    let plan = tpch(on(1000), "SELECT count(*) FROM nation")?;
    assert_eq!(plan.fragments.iter().map(|it| it.tasks).sum::<u32>(), 1, "{plan}");
    let plan = tpch(on(1000), FILTERED)?;
    let [nation, supplier, lines] =
        ["nation", "supplier", "lineitem"].map(|it| scanning(&plan, it));
    assert!(nation.tasks <= 2 && supplier.tasks < 200 && lines.tasks > 500, "{plan}");
    assert_ne!(nation.first_worker, supplier.first_worker, "{plan}");
    assert!(!sent(&plan, "relay").is_empty(), "{plan}");
    let plan = tpch(on(1000), "SELECT max(l_tax) FROM lineitem")?;
    assert!(!sent(&plan, "collect").is_empty(), "{plan}");
    Ok(())
}

#[test]
fn more_workers_never_cost_much_more() -> Result<()> {
    for sql in [
        FILTERED,
        "SELECT s_nationkey, count(*) FROM supplier GROUP BY 1 ORDER BY 2 LIMIT 3",
        "SELECT * FROM lineitem LIMIT 10",
        "SELECT max(p_size) FROM part WHERE p_partkey IN (SELECT s_suppkey FROM supplier)",
    ] {
        let [few, many] = [100, 10_000].map(|workers| tpch(on(workers), sql).unwrap());
        assert!(many.cost.total() <= 1.1 * few.cost.total(), "{few}\n{many}");
    }
    Ok(())
}

#[test]
fn a_stage_is_wide_enough_for_its_memory() -> Result<()> {
    let sql = "SELECT max(n) FROM (SELECT s_name, count(*) AS n FROM supplier WHERE s_acctbal > 9900 GROUP BY 1) t";
    let widest = |memory_gib| {
        let mut weights = CostWeights::default();
        (weights.memory_gib, weights.spill_byte_ns) = (memory_gib, 1e4);
        let plan = tpch(on(1000).weights(weights), sql).unwrap();
        let aggregates = |it: &&Fragment| {
            it.root.descendants().any(|node| matches!(node.operator, Operator::Aggregate(_)))
        };
        plan.fragments.iter().filter(aggregates).map(|it| it.tasks).max().unwrap()
    };
    assert!(widest(1e-5) > 2 * widest(4.0));
    Ok(())
}

#[test]
fn a_host_gets_none_of_it_until_it_asks() -> Result<()> {
    let copy = "COPY (SELECT * FROM orders ORDER BY o_totalprice) TO 'x'";
    for sql in [FILTERED, copy, "SELECT rank() OVER (ORDER BY o_totalprice) FROM orders ORDER BY 1"]
    {
        let plan = tpch(Optimizer::builder().workers(1000), sql)?;
        assert_eq!(plan.version(), 1, "{plan}");
    }
    let plan = tpch(on(1000).without(Capability::StageWidths), FILTERED)?;
    assert!(plan.fragments.iter().all(|it| [1, 1000].contains(&it.tasks)), "{plan}");
    let plan = tpch(on(100).without(Capability::RangeExchanges), copy)?;
    assert!(sent(&plan, "range").is_empty() && !sent(&plan, "merge").is_empty(), "{plan}");
    Ok(())
}

#[test]
fn a_width_can_be_pinned() -> Result<()> {
    let plan = tpch(on(100).pin("width 7 nation").pin("width 20"), FILTERED)?;
    assert_eq!(["nation", "lineitem"].map(|it| scanning(&plan, it).tasks), [7, 20], "{plan}");
    for (optimizer, cause) in [
        (on(4).pin("width 5"), "the cluster has only 4 workers"),
        (on(4).forbid("width 2"), "can only be pinned"),
        (on(4).plan_version(1).pin("width 2"), "switched off"),
        (on(4).pin("width 2 natoin"), "no table `natoin`"),
    ] {
        let error = tpch(optimizer, FILTERED).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    Ok(())
}

#[test]
fn only_the_longest_chain_of_stages_is_waited_for() -> Result<()> {
    let sql = "SELECT (SELECT count(*) FROM nation), (SELECT count(*) FROM region), (SELECT count(*) FROM part)";
    let mut weights = CostWeights::default();
    weights.stage_us = 1e9;
    let waits = |version| {
        tpch(on(4).plan_version(version).weights(weights.clone()), sql).unwrap().cost.fixed / 1e9
    };
    assert_eq!([1, 2].map(|version| waits(version).round()), [3.0, 1.0]);
    Ok(())
}

#[test]
fn no_worker_sees_all_rows_of_a_sorted_write_or_of_a_running_total() -> Result<()> {
    for sql in [
        "COPY (SELECT * FROM lineitem ORDER BY l_extendedprice) TO 'sorted'",
        "SELECT max(n) FROM (SELECT sum(l_tax) OVER (ORDER BY l_shipdate) AS n FROM lineitem) t",
    ] {
        let plan = tpch(on(100), sql)?;
        assert_eq!(sent(&plan, "range").len(), 1, "{plan}");
        let mut single = plan.fragments.iter().filter(|it| it.tasks == 1);
        assert!(single.all(|it| it.root.descendants().all(|node| node.rows < 1e6)), "{plan}");
    }
    Ok(())
}

fn triangles() -> Result<DistributedPlan> {
    on(64).build()?.optimize(&SqlPlanner::new(&Catalog::from_json(EDGES)?)?.plan(TRIANGLES)?)
}

#[test]
fn triangles_move_each_edge_twelve_times() -> Result<()> {
    let plan = triangles()?;
    let moved = plan
        .nodes()
        .filter(|it| it.source().is_some() && matches!(it.operator, Operator::Exchange(_)));
    assert!((1.2e9..1.3e9).contains(&moved.map(|it| it.rows).sum::<f64>()), "{plan}");
    assert_eq!(sent(&plan, "grid").len(), 3, "{plan}");
    Ok(())
}

#[test]
fn the_verifier_refuses_widths_ranges_and_grids_that_lose_rows() -> Result<()> {
    let refusal = |plan: &DistributedPlan, from: &str, to: &str| {
        let json = serde_json::from_str::<serde_json::Value>(&plan.to_json()).unwrap().to_string();
        let edited = DistributedPlan::from_json(&json.replacen(from, to, 1)).unwrap();
        edited.verify().unwrap_err().to_string()
    };
    let (grid, sorted) =
        (triangles()?, tpch(on(100), "COPY (SELECT * FROM part ORDER BY p_retailprice) TO 'x'")?);
    let mut filtered = tpch(on(100).pin("filter"), FILTERED)?;
    for (error, cause) in [
        (refusal(&grid, r#""tasks":64"#, r#""tasks":63"#), "its grid has 64 cells"),
        (refusal(&grid, r#""tasks":64"#, r#""tasks":65"#), "and the cluster 64 workers"),
        (refusal(&sorted, r#""kind":"range""#, r#""kind":"round_robin""#), "on the wrong workers"),
        (refusal(&filtered, r#""version":2"#, r#""version":1"#), "version 2"),
    ] {
        assert!(error.contains(cause), "{error}");
    }
    let stored = filtered.fragments.iter_mut().rfind(|it| it.output.is_none()).unwrap();
    stored.tasks = stored.tasks % 100 + 1;
    let error = filtered.verify().unwrap_err().to_string();
    assert!(error.contains("the shared rows are stored on"), "{error}");
    Ok(())
}

#[test]
fn a_given_plan_has_a_cost_even_with_exchanges_that_the_optimizer_would_not_use() -> Result<()> {
    let plan = tpch(on(100), "SELECT l_comment FROM lineitem ORDER BY l_extendedprice")?;
    assert!(plan.to_string().contains("remote range"), "{plan}");
    let features = Optimizer::builder().build()?.cost_features(&plan)?;
    assert_eq!(features.len(), plan.nodes().count());
    Ok(())
}
