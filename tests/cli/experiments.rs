//! Rules, pins, weights, row counts, sweeps and recordings.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, count, items, nodes, number, parse};

const JOIN: &str = "--data tpch:10 -c 'select sum(o_totalprice), min(c_name) from orders join customer on o_custkey = c_custkey'";

fn rows_of(plan: &Value, field: &str, value: &str) -> f64 {
    number(&nodes(plan).into_iter().find(|node| node[field] == value).unwrap()["rows"])
}

#[test]
fn rules_are_listed_and_checked() {
    let sandbox = Sandbox::new();
    assert_has(&sandbox.ok("rules --disable-rule split-aggregate"), "split-aggregate (disabled)");
    let copy = sandbox.ok("rules split-aggregate").replace("split-aggregate", "mine");
    sandbox.write("mine/a.rules", format!("\u{feff}{}", copy.replace('\n', "\r\n")));
    let listed = &sandbox.json("rules --rules mine mine split-aggregate")["rules"];
    assert_eq!(listed[0]["file"], "mine/a.rules");
    assert_eq!(
        (&listed[0]["kind"], &listed[0]["enabled"]),
        (&json!("implementation"), &json!(true))
    );
    sandbox.write("mine/b.rules", "\n(rule broken (nede ?x))\n");
    for command in ["rules", "explain tpch/q1", "bench tpch"] {
        let outcome = sandbox.fails(2, &format!("{command} --rules mine"), "mine/b.rules:2:");
        assert_has(&outcome.stderr, "(rule broken (nede ?x))");
    }
}

#[test]
fn pins_force_and_ban_choices_at_a_price() {
    let sandbox = Sandbox::new();
    let plan = |options| sandbox.json(&format!("explain {JOIN} {options}"));
    let (free, pinned) = (plan(""), plan("--pin 'broadcast orders'"));
    assert_eq!(rows_of(&pinned, "kind", "broadcast"), 4.0 * 15e6);
    assert!(number(&pinned["cost"]) > number(&free["cost"]));
    let banned = plan("--forbid 'broadcast orders' --forbid 'broadcast customer' --forbid split");
    assert_eq!((count(&banned, "remote broadcast"), count(&banned, "partial aggregate")), (0, 0));
    sandbox.fails(2, &format!("explain {JOIN} --pin 'broadcast ordres'"), "did you mean `orders`?");
    sandbox.fails(2, &format!("explain {JOIN} --pin split --forbid split"), "split");
}

#[test]
fn a_choice_names_tables_either_way_and_holds_where_it_fits() {
    let sandbox = Sandbox::new();
    let aliased = "explain --data tpch:10 -c \
        'select min(o_clerk) from orders o join customer c on o_custkey = c_custkey where c_acctbal < 0'";
    let plan = |options| sandbox.ok(&format!("{aliased} {options}"));
    assert_eq!(plan("--pin 'broadcast orders'"), plan("--pin 'broadcast O'"));
    assert_eq!(plan("--scale-rows orders=9"), plan("--scale-rows o=9"));
    assert_eq!(plan("--pin 'do not broadcast'"), plan("--forbid broadcast"));
    assert!(plan("").contains("broadcast") && !plan("--forbid broadcast").contains("broadcast"));
    let pinned = sandbox.run("explain tpch/q3 --pin 'hash on o_orderdate'");
    assert_has(&pinned.stdout, "remote hash(o_orderdate)");
    assert_eq!(pinned.stderr, "");
    let tree = sandbox.json("explain tpch/q3 --pin 'join ((lineitem orders) customer)'");
    let top = nodes(&tree).into_iter().find(|node| node["op"] == "join").unwrap();
    assert_has(&top["keys"].to_string(), "c_custkey");

    let bench = "bench tpch --only q3,q6 --repeat 1";
    let report = sandbox.json(&format!("{bench} --variant \"o=--pin 'broadcast orders'\""));
    assert_eq!(report["comparisons"][0]["changed_plans"], json!(["q3"]));
    sandbox.fails(2, &format!("{bench} --forbid 'broadcast nation'"), "matches no query");
}

#[test]
fn why_shows_the_losers_at_the_nodes_of_the_plan() {
    let sandbox = Sandbox::new();
    for query in [JOIN, "tpch/q15", "tpch/q21"] {
        let (why, plan) =
            (sandbox.ok(&format!("why {query}")), sandbox.json(&format!("explain {query}")));
        for node in nodes(&plan).into_iter().filter(|node| node["op"] == "join") {
            let decision = why.split_once(&format!("\nNode {}: ", node["id"])).expect(&why).1;
            let chosen = decision.lines().find(|line| line.starts_with("  chosen")).unwrap();
            assert_has(chosen, &format!(" {}: ", node["rule"].as_str().unwrap()));
        }
        for part in ["aggregate-clustered: ", "join-on-one-worker: ", "busiest stream adds"] {
            assert_has(&why, part);
        }
    }
    let trace = sandbox.ok(&format!("why {JOIN} --trace"));
    for part in ["[commute-join]", "goal: group 0, any\n  fired scan-in-place: 1 plan"] {
        assert_has(&trace, part);
    }
}

#[test]
fn why_answers_a_question_however_it_is_put() {
    let sandbox = Sandbox::new();
    let why = |options| sandbox.ok(&format!("why {JOIN} {options}"));
    let answer = why("--why-not 'broadcast orders'");
    for part in
        ["With `broadcast orders` the least is", "dearer by", "+ remote broadcast of [orders]"]
    {
        assert_has(&answer, part);
    }
    assert_eq!(why("'Why not broadcast orders?'"), answer);
    assert_has(&why("'why split?'"), "Without it the least is");
    assert_has(&why("'why rule scan-in-place?'"), "Without it there is no plan.");
    assert_has(&why("'why not rule window-clustered?'"), "its pattern matches no part");
    assert_has(&sandbox.ok("why tpch/q13 'why not broadcast customer?'"), "the left join keeps");
    let distinct = "why --data tpch:1 --disable-rule split-distinct --why-not 'rule split-aggregate' \
        -c 'select count(distinct o_clerk) from orders'";
    assert_has(&sandbox.ok(distinct), "no match passes `(if (mergeable ?calls))`");
}

#[test]
fn an_unsound_rule_and_an_endless_one_are_named() {
    let sandbox = Sandbox::new();
    let unsound = "(rule anywhere (need ?any (aggregate ?keys ?calls ?input)) \
        => (aggregate ?keys ?calls (need any ?input)))";
    sandbox.write("unsound.rules", unsound);
    for command in ["explain", "why"] {
        let arguments = format!("{command} tpch/q1 --rules unsound.rules");
        assert_eq!(sandbox.fails(1, &arguments, "by rule `anywhere`").stdout, "");
    }
    assert_has(&sandbox.ok("why tpch/q1 --rules unsound.rules --trace"), "fired anywhere");
    let endless = "(rule again (need ?any (aggregate partial ?keys ?calls ?input)) \
        => (aggregate intermediate ?keys ?calls (need any (aggregate partial ?keys ?calls ?input))))";
    sandbox.write("endless.rules", endless);
    assert_has(&sandbox.run("explain tpch/q1 --rules endless.rules").stderr, "rule `again`");
    assert_eq!(
        sandbox.json("bench tpch/q1 --rules endless.rules")["queries"][0]["complete"],
        false
    );
}

#[test]
fn a_sample_has_different_valid_plans_and_follows_its_seed() {
    let sandbox = Sandbox::new();
    let sample = |seed| sandbox.json(&format!("explain {JOIN} --sample 5 --seed {seed}"));
    let plans = sample(1);
    assert_eq!(items(&plans).len(), 5);
    for (position, plan) in items(&plans).iter().enumerate() {
        assert!(items(&plans)[..position].iter().all(|p| p["fragments"] != plan["fragments"]));
        assert_has(&sandbox.feed("verify -", &plan.to_string()).stdout, "valid");
    }
    let costs: Vec<_> = items(&plans).iter().map(|plan| number(&plan["cost"])).collect();
    assert!(costs.iter().any(|cost| *cost > 1.5 * costs[0]), "{costs:?}");
    sandbox.fails(2, &format!("explain {JOIN} --sample 2 --strategy greedy"), "no alternatives");
    assert_eq!(sample(1), plans);
    assert_ne!(sample(2), plans);
    assert_has(&sandbox.ok(&format!("explain {JOIN} --sample 2")), "Plan 2 of 2");
}

#[test]
fn weights_come_from_a_versioned_file() {
    let sandbox = Sandbox::new();
    let cost = |options| number(&sandbox.json(&format!("explain {JOIN} {options}"))["cost"]);
    sandbox.write("default.json", sandbox.ok("weights"));
    assert_eq!(cost("--weights default.json"), cost(""));
    sandbox.write("slow.json", r#"{"version": 1, "network_gbit_per_second": 0.1}"#);
    assert!(cost("--weights slow.json") > cost(""));
    assert_eq!(cost("--weights slow.json"), cost("--weight network_gbit_per_second=0.1"));
    for (text, message) in [
        (r#"{"version": 2}"#, "version 2 is unknown"),
        (r#"{"network_gbit_per_second": 1}"#, "no version"),
        (r#"{"version": 1, "network_gbits_per_second": 1}"#, "mean `network_gbit_per_second`?"),
        (r#"{"version": 1, "network_gbit_per_second": "fast"}"#, "must be a number"),
        (r#"{"version": 1, "network_gbit_per_second": 0}"#, "network_gbit_per_second"),
    ] {
        sandbox.write("bad.json", text);
        sandbox.fails(2, "explain tpch/q6 --weights bad.json", message);
    }
}

#[test]
fn weights_are_fitted_to_the_plans_that_run() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("mine/a.sql", "select store, sum(amount) from sales group by store");
    let fitted = sandbox.ok("weights --fit mine --data shop --workers 2 --weight memory_gib=7");
    sandbox.write("fitted.json", &fitted);
    sandbox.ok("explain mine/a.sql --data shop --weights fitted.json");
    let (fitted, default) = (parse(&fitted), parse(&sandbox.ok("weights")));
    assert_ne!(fitted["stage_us"], default["stage_us"]);
    assert_eq!(fitted["window_call_ns"], default["window_call_ns"]);
    assert!(fitted["memory_gib"] == 7.0 && number(&fitted["shared_cores"]) >= 1.0);
    assert!(number(&fitted["network_gbit_per_second"]) > 1e3);
    sandbox.fails(2, "weights --fit --data shop", "name a SUITE");
    sandbox.fails(2, "weights --data shop", "need --fit");
    sandbox.fails(2, "weights --weight cache_mib=0", "cache_mib");
    let probes = include_str!("../../src/cli/fit/probes.sql");
    sandbox.write("probes.sql", probes);
    sandbox.ok("bench probes.sql --data tpch:1 --repeat 1 --strategy greedy");
}

#[test]
fn a_link_is_the_networks_weight_unless_that_is_given() {
    let sandbox = Sandbox::new();
    let cost = |options| number(&sandbox.json(&format!("explain {JOIN} {options}"))["cost"]);
    sandbox.write("silent.json", r#"{"version": 1}"#);
    sandbox.write("fast.json", r#"{"version": 1, "network_gbit_per_second": 10}"#);
    for (options, same) in [
        ("--link-gbit 0.1", "--weight network_gbit_per_second=0.1"),
        ("--link-gbit 0.1 --weights silent.json", "--weight network_gbit_per_second=0.1"),
        ("--link-gbit 0.1 --weights fast.json", ""),
        ("--link-gbit 0.1 --weight network_gbit_per_second=10", ""),
    ] {
        assert_eq!(cost(options), cost(same), "{options}");
    }
    for bad in ["0", "-1", "fast", "1e-20"] {
        sandbox.fails(2, &format!("run tpch/q6 --link-gbit {bad}"), "--link-gbit");
    }
}

#[test]
fn row_counts_are_set_or_scaled_and_must_match() {
    let sandbox = Sandbox::new();
    let plan = |options| sandbox.json(&format!("explain {JOIN} {options}"));
    assert_eq!(rows_of(&plan("--set-rows customer,orders=1234"), "op", "join"), 1234.0);
    assert_eq!(rows_of(&plan("--scale-rows customer=0.01"), "table", "customer"), 15_000.0);
    sandbox.fails(2, &format!("explain {JOIN} --set-rows nation=5"), "nation");
    let outer = "-c 'select * from customer left join orders on o_custkey = c_custkey'";
    let outer =
        sandbox.json(&format!("explain --data tpch:1 {outer} --set-rows orders,customer=7"));
    assert_eq!(rows_of(&outer, "op", "join"), 7.0);
    sandbox.write("plan.json", plan("").to_string());
    let saved = sandbox.json("explain plan.json --set-rows customer,orders=1234");
    assert_eq!(rows_of(&saved, "op", "join"), 1234.0);
    sandbox.fails(2, "explain plan.json --set-rows nation=5", "does not read");
    let bench = "bench tpch --only q3,q6 --repeat 1";
    let report = sandbox.json(&format!("{bench} --variant 'more=--scale-rows orders=100'"));
    let cost = |position: usize| number(&report["queries"][position]["cost"]);
    assert!(cost(1) > cost(0) && cost(3) == cost(2));
    sandbox.fails(2, &format!("{bench} --scale-rows nation=2"), "matches no query");
    let entry = json!({"query": "q33", "tables": ["orders"], "rows": 1});
    sandbox.write("rows.json", json!({"version": 1, "counts": [entry]}).to_string());
    sandbox.fails(2, &format!("{bench} --row-counts rows.json"), "no query `q33`");
}

#[test]
fn true_counts_are_measured_and_then_injected() {
    let sandbox = Sandbox::with_shop();
    let join =
        "select amount, name from sales join stores on store = stores.id where amount % 5 = 0";
    sandbox.write("suite/join.sql", join);
    sandbox.write("suite/scan.sql", "select * from stores");
    let counts = sandbox.ok("count suite --data shop");
    let of_join = |counts: &str, tables: usize| {
        let counts = items(&parse(counts)["counts"]).to_vec();
        counts.into_iter().find(|count| items(&count["tables"]).len() == tables)
    };
    let both = of_join(&counts, 2).unwrap();
    assert_eq!((&both["query"], number(&both["rows"])), (&json!("join"), 30.0));
    sandbox.write("true.json", counts);
    let plan = sandbox.json("explain suite/join.sql --data shop --row-counts true.json");
    assert_eq!(rows_of(&plan, "op", "join"), 30.0);
    sandbox.ok("bench suite --data shop --repeat 1 --row-counts true.json");
    let single = sandbox.ok("count suite --only join --data shop --max-tables 1");
    assert!(of_join(&single, 1).is_some() && of_join(&single, 2).is_none());
}

#[test]
fn a_sweep_shows_where_plans_flip() {
    let sandbox = Sandbox::new();
    let sweep = |over| sandbox.json(&format!("sweep {JOIN} --over {over}"))["points"].take();
    let points = sweep("workers=1..3000");
    let values: Vec<_> = items(&points).iter().map(|point| number(&point["value"])).collect();
    assert_eq!((values.len(), values[11], values[12]), (13, 2048.0, 3000.0));
    for pair in items(&points).windows(2) {
        assert_eq!(pair[1]["flip"], pair[0]["fingerprint"] != pair[1]["fingerprint"]);
    }
    let text = sandbox.ok(&format!("sweep {JOIN} --over workers=2,4096"));
    assert_has(&text, "At workers = 4096:");
    assert_has(&text, "- remote broadcast of [customer]");
    assert_has(&text, "+ remote hash(o_custkey) of [orders]");
    for over in ["scale=1,100", "network=100,0.1", "streams=16,1", "rows:orders=1,100"] {
        let points = sweep(over);
        assert!(number(&points[1]["cost"]) > number(&points[0]["cost"]), "{over}");
    }
    let csv = sandbox.ok("sweep tpch --only q1,q6 --over workers=2,4 --format csv");
    assert!(csv.starts_with("name,value,plan,") && csv.lines().count() == 5, "{csv}");
}

#[test]
fn a_recording_replays_without_the_data_or_any_other_file() {
    let sandbox = Sandbox::with_shop();
    let copy = sandbox.ok("rules split-aggregate").replace("split-aggregate", "my-split");
    sandbox.write("mine/split.rules", copy);
    let plan = sandbox.ok(
        "explain --data shop --workers 7 --rules mine --disable-rule split-aggregate --pin split \
         --weight network_gbit_per_second=0.5 --scale-rows sales=1000 --record case.json \
         -c 'select store, sum(amount) from sales group by store'",
    );
    assert_has(&plan, "my-split");
    let elsewhere = Sandbox::new();
    elsewhere.write("case.json", sandbox.read("case.json"));
    let replay = elsewhere.run("explain case.json");
    assert_eq!((replay.stdout, replay.stderr), (plan, String::new()));
    assert_has(&elsewhere.run("explain case.json --workers 2").stderr, "recorded plan");
    assert!(!elsewhere.read("case.json").contains("sales.csv"));

    sandbox.fails(2, "explain tpch/q6 --pin 'broadcast nothing' --record fault.json", "nothing");
    sandbox.fails(2, "explain fault.json", "nothing");
}
