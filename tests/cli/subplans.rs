//! Row counts by subplan, noise, and what wrong rows truly cost.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_has, items, nodes, number, parse};

fn rows(plan: &Value, field: &str, value: &str) -> Vec<f64> {
    let found = nodes(plan).into_iter().filter(|node| node[field] == value);
    let mut rows = Vec::from_iter(found.map(|node| number(&node["rows"]).round()));
    rows.sort_by(f64::total_cmp);
    rows
}

#[test]
fn two_uses_of_a_table_a_having_and_a_semi_join_are_each_set() {
    let sandbox = Sandbox::new();
    let plan = |entry: &str| sandbox.json(&format!("explain tpch/q18 --set-rows '{entry}'"));
    assert_eq!(rows(&plan("lineitem#2=100"), "table", "lineitem"), [100.0, 6_001_215.0]);
    assert_eq!(rows(&plan("having(lineitem#2)=57"), "op", "filter"), [57.0]);
    let semi = "-c 'select * from orders where o_custkey in (select c_custkey from customer where c_acctbal < 0)'";
    let plan = sandbox
        .json(&format!("explain {semi} --data tpch:1 --set-rows 'orders,semi(customer)=77'"));
    assert_eq!(rows(&plan, "op", "join"), [77.0]);
    sandbox.fails(0, "explain tpch/q18 --set-rows lineitem=100", "each of lineitem#1, lineitem#2");
    sandbox.fails(2, "explain tpch/q18 --set-rows lineitem#3=1", "has no `lineitem#3`");
    assert_has(&sandbox.ok("count tpch/q18 --list"), "customer,lineitem#1,orders,semi(lineitem#2)");
}

#[test]
fn with_true_rows_every_join_is_estimated_well() {
    let sandbox = Sandbox::with_shop();
    let query = "select name, id2 from stores join (select id as id2, store from sales) on store = stores.id \
                 where store in (select store from sales group by store having sum(amount) % 100 = 0)";
    sandbox.write("q.sql", query);
    let counts = sandbox.ok("count q.sql --data shop");
    let is_having = |count: &&Value| count["tables"][0] == "having(sales#2 by store)";
    assert_eq!(
        items(&parse(&counts)["counts"]).iter().find(is_having).expect(&counts)["rows"],
        2.0
    );
    sandbox.write("true.json", counts);
    let report =
        sandbox.json("bench q.sql --data shop --execute --repeat 1 --row-counts true.json");
    assert_eq!(report["summaries"][0]["join_q_error"]["max"], 1.0);
}

#[test]
fn a_misled_plan_looks_cheaper_and_truly_costs_more() {
    let sandbox = Sandbox::new();
    let report = sandbox.json("bench tpch/q12 --repeat 1 --variant 'misled=--set-rows orders=10'");
    let [right, misled] = [0, 1].map(|at| &report["queries"][at]);
    assert!(number(&misled["cost"]) < number(&right["cost"]));
    let regret = number(&misled["true_cost"]) / number(&right["true_cost"]);
    assert!(regret > 1.1, "{regret}");
    assert_eq!([number(&right["cost_regret"]), number(&misled["cost_regret"])], [1.0, regret]);
}

#[test]
fn noise_is_seeded_and_bounded_and_spares_whole_tables() {
    let sandbox = Sandbox::new();
    let scans =
        |options: &str| rows(&sandbox.json(&format!("explain tpch/q14 {options}")), "op", "scan");
    let noisy = |seed: u32| scans(&format!("--estimate-noise 2 --noise-seed {seed}"));
    let (plain, one) = (scans(""), noisy(1));
    assert!(one == noisy(1) && one != noisy(2) && one != plain);
    assert!((0.5..2.0).contains(&(one[0] / plain[0])) && one[1] == plain[1], "{one:?}");
}
