//! `explain`, `verify` and `analyze`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, count, items, nodes, number, operators, parse};

const GROUPING: &str = "-c 'select a, b, count(*) from t group by a, b'";

/// With `t.json`: a large table `t` that is hashed on `keys` if there are any, and a table `u`.
fn with_tables(keys: &[&str], rows_of_u: u64) -> Sandbox {
    let column = |name, distinct| json!({"name": name, "type": "BIGINT", "distinct": distinct});
    let columns = [column("a", 1000), column("b", 100), column("c", 1_000_000_000)];
    let mut t = json!({"name": "t", "rows": 1_000_000_000, "columns": columns});
    if !keys.is_empty() {
        t["layout"] = json!({"kind": "hash", "keys": keys});
    }
    let u = json!({"name": "u", "rows": rows_of_u, "columns": [{"name": "c", "type": "BIGINT"}],
        "primary_key": ["c"]});
    let sandbox = Sandbox::new();
    sandbox.write("t.json", json!({"version": 1, "tables": [t, u]}).to_string());
    sandbox
}

fn explain(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(&format!("explain --data t.json {arguments}"))
}

/// The operators without the projections, which are no choice.
fn outline(plan: &Value) -> Vec<String> {
    operators(plan).into_iter().filter(|operator| operator != "project").collect()
}

#[test]
fn a_global_count_is_partial_gather_final_in_two_fragments() {
    let sql = "select count(l_orderkey) from lineitem where l_receiptdate > '1995-10-07'";
    let plan = Sandbox::new().json(&format!("explain --data tpch:1 -c \"{sql}\""));
    assert_eq!((&plan["version"], items(&plan["fragments"]).len()), (&json!(1), 2));
    assert!(number(&plan["cost"]) > 0.0);
    let steps = ["final aggregate", "remote gather", "partial aggregate"];
    let found: Vec<_> = operators(&plan).into_iter().filter(|op| steps.contains(&&**op)).collect();
    assert_eq!(found, steps);
}

#[test]
fn a_layout_saves_the_shuffle_only_where_it_clusters_the_keys() {
    let shuffles = |keys: &[&str], sql: &str| {
        count(&explain(&with_tables(keys, 1), &format!("-c '{sql}'")), "remote hash")
    };
    assert_eq!(shuffles(&["a"], "select a, b, count(*) from t group by a, b"), 0);
    assert_eq!(shuffles(&["c", "b"], "select c, count(*) from t group by c"), 1);
    assert_eq!(shuffles(&["c", "b"], "select c, count(*) from t where b = 7 group by c"), 0);
    let ranked = "select a, b, rank() over (partition by a order by c) r from t";
    assert_eq!(shuffles(&[], &format!("select a, b, max(r) from ({ranked}) group by a, b")), 1);
}

#[test]
fn broadcast_or_hash_follows_the_statistics_and_the_workers() {
    let moves = |rows_of_u, workers| {
        let join = format!("--workers {workers} -c 'select sum(a) from t join u on t.c = u.c'");
        let plan =
            explain(&with_tables(&[], rows_of_u), &format!("{join} --without runtime-filters"));
        (count(&plan, "remote broadcast"), count(&plan, "remote hash"))
    };
    assert_eq!(moves(100, 4), (1, 0));
    assert_eq!(moves(1_000_000_000, 4), (0, 2));
    assert_eq!(moves(20_000_000, 4), (1, 0));
    assert_eq!(moves(20_000_000, 1000), (0, 2));
}

#[test]
fn a_large_sort_runs_on_all_workers_and_merges() {
    let plan = explain(&with_tables(&[], 1), "-c 'select * from t order by c'");
    let found = operators(&plan);
    let position = |name: &str| found.iter().position(|operator| operator == name).unwrap();
    assert!(position("remote merge") < position("sort"), "{found:?}");
}

#[test]
fn the_partial_step_comes_from_a_rule_that_a_copy_can_replace() {
    let sandbox = with_tables(&[], 1);
    let partials =
        |options| count(&explain(&sandbox, &format!("{GROUPING} {options}")), "partial aggregate");
    assert_eq!(partials(""), 1);
    assert_eq!(partials("--disable-rule split-aggregate"), 0);
    let copy = sandbox.ok("rules split-aggregate").replace("split-aggregate", "my-split");
    sandbox.write("mine/split.rules", copy);
    assert_eq!(partials("--disable-rule split-aggregate --rules mine"), 1);
}

#[test]
fn greedy_gives_prestos_shapes() {
    let sandbox = with_tables(&[], 1);
    let plan = explain(&sandbox, &format!("{GROUPING} --strategy greedy"));
    let expected = "output, remote gather, final aggregate, local hash, remote hash, \
        partial aggregate, scan";
    assert_eq!(outline(&plan).join(", "), expected);
    let sorted = "-c 'select a, b, count(*) from t group by a, b order by a' --strategy greedy";
    let mut remote = operators(&explain(&sandbox, sorted));
    remote.retain(|operator| operator.starts_with("remote"));
    assert_eq!(remote, ["remote merge", "remote round_robin", "remote hash"]);
}

#[test]
fn cost_equals_exhaustive_and_random_costs_reach_other_plans() {
    let sandbox = with_tables(&[], 1);
    let plan = |options: &str| explain(&sandbox, &format!("{GROUPING} {options}"));
    let cheapest = plan("");
    let ratio = number(&plan("--strategy exhaustive")["cost"]) / number(&cheapest["cost"]);
    assert!((ratio - 1.0).abs() < 1e-9, "{ratio}");
    assert!(
        (0..8).any(|seed| outline(&plan(&format!("--random-costs {seed}"))) != outline(&cheapest))
    );
}

#[test]
fn a_file_standard_input_and_an_argument_give_the_same_bytes() {
    let (sandbox, sql) =
        (Sandbox::new(), "-- Counts.\nselect o_custkey, count(*) from orders group by 1;");
    let plan = sandbox.ok(&format!("explain --data tpch:1 -c '{sql}'"));
    for part in ["Fragment 0", "o_custkey", "repartition-by-hash"] {
        assert_has(&plan, part);
    }
    assert_eq!(sandbox.feed("explain --data tpch:1 -", sql).stdout, plan);
    let windows = format!("\u{feff}{}", sql.replace('\n', "\r\n"));
    sandbox.write("q.sql", Vec::from_iter(windows.encode_utf16().flat_map(u16::to_le_bytes)));
    assert_eq!(sandbox.ok("explain --data tpch:1 q.sql"), plan);
}

#[test]
fn a_saved_plan_verifies_alone_until_it_is_damaged() {
    let sandbox = Sandbox::new();
    let saved = sandbox.ok("explain tpch/q3 --format json");
    sandbox.write("plan.json", &saved);
    assert_has(&sandbox.ok("verify plan.json"), "valid");
    assert_has(&sandbox.feed("verify -", &saved).stdout, "valid");
    assert_has(&saved, "\"broadcast\"");
    sandbox.write("damaged.json", saved.replace("\"broadcast\"", "\"round_robin\""));
    sandbox.fails(1, "verify damaged.json", "damaged.json");
    assert_eq!(sandbox.fails(1, "explain damaged.json", "damaged.json").stdout, "");
    sandbox.write("future.json", saved.replacen("\"version\": ", "\"version\": 9", 1));
    sandbox.fails(2, "verify future.json", "version");
}

#[test]
fn a_saved_plan_is_costed_again() {
    let sandbox = Sandbox::new();
    let mut plan = sandbox.json("explain tpch/q3 --workers 8");
    let cost = number(&std::mem::replace(&mut plan["cost"], json!(1.0)));
    sandbox.write("plan.json", plan.to_string());
    let again = |options| number(&sandbox.json(&format!("explain plan.json {options}"))["cost"]);
    assert!((again("") / cost - 1.0).abs() < 0.01, "{} against {cost}", again(""));
    assert!(again("--weight network_gbit_per_second=0.01") > 2.0 * cost);
    assert!(again("--data tpch:100") > 10.0 * cost);
    sandbox.fails(2, "explain plan.json --workers 4", "8 workers");
    sandbox.fails(2, "explain plan.json --pin split", "saved plan");
    sandbox.fails(2, "explain plan.json --data tpcds:1", "--data lacks");
    sandbox.fails(2, "why plan.json", "needs a query");
}

#[test]
fn a_saved_plan_that_drops_rows_early_keeps_its_estimates() {
    let sandbox = Sandbox::new();
    let ranked = "--data tpch:1 -c 'select * from (select l_suppkey, rank() over \
        (partition by l_suppkey order by l_extendedprice) r from lineitem) where r < 3'";
    for (query, rule) in [
        ("tpch/q4", "reduce-before-shuffle"),
        ("tpch/q17", "reduce-by-semi-join"),
        ("tpch/q21", "reduce-before-shuffle"),
        (ranked, "split-top-n-per-partition"),
    ] {
        let plan = sandbox.json(&format!("explain {query} --pin 'rule {rule}'"));
        sandbox.write("plan.json", plan.to_string());
        let again = sandbox.json("explain plan.json");
        for (saved, again) in nodes(&plan).into_iter().zip(nodes(&again)) {
            let ratio = number(&again["rows"]) / number(&saved["rows"]);
            assert!((0.8..1.25).contains(&ratio), "{query}, node {}: {ratio}", saved["id"]);
        }
    }
}

#[test]
fn analyze_puts_actual_rows_beside_the_estimates() {
    let sandbox = Sandbox::with_shop();
    let command = "explain --data shop --analyze -c 'select id from sales where amount % 10 = 0'";
    assert_has(&sandbox.ok(command), "actual 20");
    assert!(nodes(&sandbox.json(command)).iter().all(|node| node["actual_rows"].is_u64()));
}

#[test]
fn the_catalog_that_analyze_prints_gives_the_plans_of_its_folder() {
    let sandbox = Sandbox::with_shop();
    let catalog = sandbox.ok("analyze --data shop");
    let sales = &parse(&catalog)["tables"][0];
    assert_eq!((&sales["name"], number(&sales["rows"])), (&json!("sales"), 200.0));
    assert_eq!(number(&sales["columns"][1]["distinct"]), 4.0);
    sandbox.write("elsewhere/catalog.json", catalog);
    let query = "-c 'select store, sum(amount) from sales group by 1 order by 1'";
    for command in ["explain", "run"] {
        let on = |data| sandbox.ok(&format!("{command} --data {data} {query}"));
        assert_eq!(on("elsewhere/catalog.json"), on("shop"));
    }
}
