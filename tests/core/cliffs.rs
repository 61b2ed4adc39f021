//! Ordinary queries cost little more than their twins in `cliffs/`, which are written to plan well.

use exchequer::catalog::Catalog;
use exchequer::plan::{DistributedPlan, Operator, Scope};
use exchequer::sql::SqlPlanner;
use exchequer::{Optimizer, Result};

fn planner() -> impl Fn(&str) -> Result<DistributedPlan> {
    let planner = SqlPlanner::new(&Catalog::tpch(100.0).unwrap()).unwrap();
    let optimizer = Optimizer::builder().workers(16).build().unwrap();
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
