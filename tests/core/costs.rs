//! The built-in cost model, and what it sees of a plan.

use exchequer::Optimizer;
use exchequer::cost::{CostFeatures, CostWeights};
use exchequer::plan::*;
use serde_json::{Value, json};

use crate::queries::{count_by, join};

fn weights(fields: Value) -> CostWeights {
    serde_json::from_value(fields).unwrap()
}

fn planned(
    workers: u32,
    weights: &CostWeights,
    query: &LogicalPlan,
) -> (Optimizer, DistributedPlan) {
    let builder = Optimizer::builder().workers(workers).streams(workers).weights(weights.clone());
    let optimizer = builder.build().unwrap();
    let plan = optimizer.optimize(query).unwrap();
    (optimizer, plan)
}

fn amount(features: &CostFeatures, name: &str) -> f64 {
    features.amounts.iter().find(|it| it.0 == name).map_or(0.0, |it| it.1)
}

fn lines_with(table: &str, keys: [&str; 2]) -> LogicalPlan {
    join(JoinKind::Left, [("lineitem", keys[0]), (table, keys[1])])
}

/// With one core, time is the CPU time of the whole cluster.
#[test]
fn features_times_weights_are_the_cost_on_one_core() {
    let queries = [
        count_by(&["l_partkey", "l_shipmode"]),
        lines_with("orders", ["l_orderkey", "o_orderkey"]),
        lines_with("supplier", ["l_suppkey", "s_suppkey"]),
    ];
    for (workers, shared_cores) in [(1, 0), (4, 1)] {
        let weights = weights(json!({"shared_cores": shared_cores}));
        let prices = json!(weights);
        for query in &queries {
            let (optimizer, plan) = planned(workers, &weights, query);
            for features in optimizer.cost_features(&plan).unwrap() {
                let cost = plan.nodes().find(|node| node.id == features.node).unwrap().cost;
                let times = features.amounts.iter().map(|it| it.1 * prices[it.0].as_f64().unwrap());
                let (micros, expected) = (times.sum::<f64>() / 1e3, cost.cpu + cost.fixed);
                assert!((micros - expected).abs() <= 1e-6 * expected, "{features:?}\n{plan}");
            }
        }
    }
}

#[test]
fn features_go_by_measured_rows() {
    let (optimizer, mut plan) = planned(1, &CostWeights::default(), &count_by(&["l_partkey"]));
    let grouping = &mut plan.fragments[0].root.inputs[0];
    let (id, measured) = (grouping.id, grouping.measured.insert(Measurement::default()));
    (measured.rows, measured.cpu) = (77, Some(std::time::Duration::from_millis(5)));
    let cpu = measured.cpu;
    let features = &optimizer.cost_features(&plan).unwrap()[id];
    assert_eq!((amount(features, "group_ns").round(), features.cpu), (77.0, cpu));
}

#[test]
fn a_larger_table_misses_the_cache_more_often() {
    let misses = |query: LogicalPlan, name| {
        let (optimizer, plan) = planned(1, &CostWeights::default(), &query);
        optimizer.cost_features(&plan).unwrap().iter().map(|it| amount(it, name)).sum::<f64>() / 6e6
    };
    assert!(misses(count_by(&["l_linenumber"]), "group_miss_ns") < 0.01);
    assert!(misses(count_by(&["l_comment"]), "group_miss_ns") > 0.5);
    assert!(misses(lines_with("nation", ["l_suppkey", "n_nationkey"]), "probe_miss_ns") < 0.01);
    assert!(misses(lines_with("orders", ["l_orderkey", "o_orderkey"]), "probe_miss_ns") > 0.5);
}

#[test]
fn cores_that_are_enough_for_every_stream_change_nothing() {
    let query = count_by(&["l_partkey"]);
    let cost = |cores| planned(4, &weights(json!({"shared_cores": cores})), &query).1.cost.total();
    assert!((cost(16) / cost(0) - 1.0).abs() < 1e-9 && cost(2) > 3.0 * cost(0));
}
