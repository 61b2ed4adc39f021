//! Ordinary queries cost little more than their twins in `cliffs/`, which are written to plan well.

use exchequer::catalog::Catalog;
use exchequer::plan::{DistributedPlan, Operator, Scope};
use exchequer::sql::SqlPlanner;
use exchequer::{Optimizer, Result};

fn planner() -> impl Fn(&str) -> Result<DistributedPlan> {
    let planner = SqlPlanner::new(&Catalog::tpch(100.0).unwrap()).unwrap();
    let optimizer = Optimizer::builder().plan_version(2).workers(16).build().unwrap();
    move |sql| optimizer.optimize(&planner.plan(sql)?)
}

#[test]
fn a_query_costs_at_most_twice_its_twin() -> Result<()> {
    let (plan, mut ratios) = (planner(), Vec::new());
    for file in std::fs::read_dir("tests/core/cliffs").unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for pair in text.split("\n\n") {
            let (query, twin) = pair.split_once("-- By hand:").unwrap();
            ratios.push((plan(query)?.cost.total() / plan(twin)?.cost.total(), query.to_owned()));
        }
    }
    assert!(ratios.len() > 40);
    ratios.retain(|(ratio, _)| *ratio > 2.0);
    assert!(ratios.is_empty(), "{ratios:#?}");
    Ok(())
}

#[test]
fn a_limit_saves_only_the_work_that_it_can_stop() -> Result<()> {
    let plan = planner();
    let cost = |sql: &str| plan(sql).map(|plan| plan.cost.total());
    let scan = cost("SELECT max(l_quantity) FROM lineitem")?;
    assert!(cost("SELECT l_quantity FROM lineitem LIMIT 10")? < scan / 20.0);
    let joined =
        "SELECT l_quantity, n_name FROM lineitem JOIN nation ON n_nationkey = l_linenumber";
    assert!(cost(&format!("{joined} LIMIT 10"))? < scan / 20.0);
    for whole in [
        "SELECT l_quantity FROM lineitem ORDER BY 1 LIMIT 10",
        "SELECT l_quantity FROM lineitem WHERE l_orderkey = 7 LIMIT 10",
        "SELECT l_partkey, max(l_quantity) FROM lineitem GROUP BY 1 LIMIT 10",
    ] {
        assert!(cost(whole)? > scan / 2.0, "{whole}");
    }
    Ok(())
}

#[test]
fn a_self_join_shuffles_its_table_once() -> Result<()> {
    let plan = planner()(
        "SELECT count(*) FROM lineitem a JOIN lineitem b
         ON a.l_orderkey = b.l_orderkey AND a.l_partkey < b.l_partkey",
    )?;
    let is_remote = |operator: &Operator| matches!(operator, Operator::Exchange(it) if it.scope == Scope::Remote);
    let moved: f64 =
        plan.nodes().filter(|node| is_remote(&node.operator)).map(|node| node.rows).sum();
    assert!((5e8..7e8).contains(&moved), "{plan}");
    Ok(())
}

#[test]
fn a_top_n_per_partition_sorts_few_rows() -> Result<()> {
    for partition in ["o_orderpriority", "o_custkey"] {
        let plan = planner()(&format!(
            "SELECT o_orderkey FROM orders
             QUALIFY rank() OVER (PARTITION BY {partition} ORDER BY o_totalprice) = 1"
        ))?;
        let sorts = plan.nodes().filter(|node| matches!(node.operator, Operator::Sort(_)));
        assert!(sorts.map(|node| node.rows).sum::<f64>() < 2e7, "{plan}");
    }
    Ok(())
}

#[test]
fn a_worker_keeps_its_own_share_of_a_replicated_table_since_version_2() -> Result<()> {
    let catalog = Catalog::from_json(
        r#"{"version": 1, "tables": [
          {"name": "copied", "rows": 1e7, "layout": {"kind": "replicated"},
           "columns": [{"name": "a", "type": "int", "distinct": 1e7}]},
          {"name": "hashed", "rows": 1e9, "layout": {"kind": "hash", "keys": ["b"]},
           "columns": [{"name": "b", "type": "int", "distinct": 1e9}]}]}"#,
    )?;
    let query = SqlPlanner::new(&catalog)?
        .plan("SELECT count(a), count(b) FROM copied FULL JOIN hashed ON a = b")?;
    // On a fast network, it is no dearer to shuffle a share than to read a whole copy.
    let mut weights = exchequer::cost::CostWeights::default();
    weights.network_gbit_per_second = 0.1;
    for (version, fragments) in [(1, 3), (2, 2)] {
        let builder = Optimizer::builder().weights(weights.clone()).plan_version(version);
        let plan = builder.build()?.optimize(&query)?;
        assert_eq!((plan.version(), plan.fragments.len()), (version, fragments), "{plan}");
    }
    Ok(())
}
