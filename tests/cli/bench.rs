//! `bench` and `compare`.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, items, number, parse};

fn column(report: &Value, field: &str) -> Vec<Value> {
    items(&report["queries"]).iter().map(|entry| entry[field].clone()).collect()
}

fn ratios<'a>(comparison: &'a Value, metric: &str) -> &'a Value {
    items(&comparison["metrics"]).iter().find(|ratios| ratios["metric"] == metric).unwrap()
}

/// With the suite `suite`, of the queries `all` and `totals`.
fn shop_suite() -> Sandbox {
    let sandbox = Sandbox::with_shop();
    sandbox.write("suite/all.sql", "select id from sales");
    let totals = "select name, avg(amount / 7::double) from sales join stores on store = stores.id group by 1";
    sandbox.write("suite/totals.sql", totals);
    sandbox
}

#[test]
fn tpch_plans_and_verifies_without_data_at_any_size() {
    let sandbox = Sandbox::new();
    let text = sandbox.ok("bench tpch --repeat 1");
    assert_eq!(text.lines().filter(|line| line.starts_with('q')).count(), 1 + 22);
    for part in ["optimize µs", "cost", "remote exch.", "22 of 22 queries planned and verified"] {
        assert_has(&text, part);
    }
    let report = sandbox.json("bench tpch --repeat 1 --data tpch:100000 --workers 1000");
    assert_eq!(column(&report, "name"), Vec::from_iter((1..=22).map(|n| json!(format!("q{n}")))));
    assert!(!sandbox.path(".cache").exists(), "planning generated data");
}

#[test]
fn no_tpch_plan_is_dearer_than_the_greedy_one() {
    Sandbox::new().ok("bench tpch --repeat 1 --strategy cost,greedy --max-ratio cost=1");
}

#[test]
fn a_report_has_the_promised_fields_and_every_sample() {
    let report = Sandbox::new().json("bench tpch --only q6,q3 --repeat 3 --strategy cost,greedy");
    assert_eq!(report["version"], 1);
    assert_eq!(column(&report, "name"), ["q3", "q3", "q6", "q6"]);
    assert_eq!(column(&report, "strategy"), ["cost", "greedy", "cost", "greedy"]);
    for entry in items(&report["queries"]) {
        for field in ["frontend_us", "optimize_us"] {
            let mut samples: Vec<_> = items(&entry["samples"][field]).iter().map(number).collect();
            samples.sort_by(f64::total_cmp);
            assert_eq!((samples.len(), samples[1]), (3, number(&entry[field])));
        }
        for field in ["rows_moved", "bytes_moved", "execute_ms", "error"] {
            assert_eq!(entry.get(field), Some(&Value::Null));
        }
        assert!(number(&entry["remote_exchanges"]) >= 1.0 && entry["local_exchanges"].is_u64());
        assert!(entry["complete"] == true && entry["fingerprint"].is_string());
    }
    assert!(number(&report["queries"][0]["search"]["goals"]) > 0.0);
    let costs = items(&ratios(&report["comparisons"][0], "cost")["queries"]);
    assert!(costs.len() == 2 && costs.iter().all(|query| number(&query["ratio"]) <= 1.0 + 1e-9));
}

#[test]
fn a_suite_runs_as_downloaded_and_outlives_its_failing_queries() {
    let sandbox = Sandbox::new();
    sandbox.write("job/schema.sql", "create table t (a integer not null, b integer);");
    sandbox.write("job/fkindexes.sql", "create index i on t (a);\n");
    sandbox.write("job/10a.SQL", "select a from t; -- Two; not three.\nselect ';' from t;\n");
    sandbox.write("job/2a.sql", "select 1;\n\nselect c from t");
    sandbox.write("job/1a.sql", "create view v as select a from t; select * from v; drop view v;");
    sandbox.write("job/=1+1.sql", "select 'unclosed");
    let outcome = sandbox.fails(1, "bench job --repeat 1 --format json", "2 queries failed");
    assert_has(&outcome.stderr, "skipping job/fkindexes.sql");
    let report = parse(&outcome.stdout);
    assert_eq!(column(&report, "name"), ["1a", "2a-1", "2a-2", "10a-1", "10a-2", "=1+1"]);
    let failed: Vec<_> = column(&report, "error").iter().map(Value::is_string).collect();
    assert_eq!(failed, [false, false, true, false, false, true]);
    assert_has(report["queries"][2]["error"].as_str().unwrap(), "select c from t");
    let csv = sandbox.fails(1, "bench job --repeat 1 --format csv", "failed").stdout;
    assert!(csv.starts_with("name,strategy,"), "{csv}");
    assert_has(&csv, "\n'=1+1,cost,");
}

#[test]
fn dumps_among_the_queries_are_skipped() {
    let sandbox = Sandbox::new();
    let trigger = "create trigger g after insert on t begin select 1; end;";
    sandbox.write("job/Schema.SQL", format!("create table t (a integer);\n{trigger}"));
    sandbox.write("job/load.sql", "\\restrict k\nCOPY t (a) FROM stdin;\n1\n\\.\n");
    sandbox.write("job/1a.sql", "select a from t");
    assert_eq!(column(&sandbox.json("bench job --repeat 1"), "name"), ["1a"]);
}

#[test]
fn execution_measures_every_strategy_on_the_same_rows() {
    let command = "bench suite --data shop --execute --repeat 2 --strategy cost,greedy,datafusion";
    let report = shop_suite().json(command);
    for entry in items(&report["queries"]) {
        assert_eq!(items(&entry["samples"]["execute_ms"]).len(), 2);
        assert!(number(&entry["execute_ms"]) > 0.0 && entry["rows_moved"].is_u64());
    }
    let all = &report["queries"][0];
    assert_eq!((&all["rows_moved"], &all["bytes_moved"]), (&json!(200), &json!(1600)));
    assert_eq!(number(&all["exchanges"][0]["q_error"]), 1.0);
    assert!(number(&report["summaries"][0]["q_error"]["median"]) >= 1.0);
    assert_eq!(report["comparisons"][1]["baseline"], "datafusion");
}

#[test]
fn strategies_that_disagree_fail_unless_only_ties_differ() {
    let sandbox = Sandbox::with_shop();
    let bench = "bench --data shop --execute --repeat 1 --strategy cost,datafusion";
    let random = format!("{bench} -c 'select id, random() from stores'");
    sandbox.fails(1, &random, "other rows than under cost");
    sandbox.ok(&format!("{random} --no-row-check"));
    sandbox.ok(&format!("{bench} -c 'select store, random() from sales order by store limit 3'"));
    let uncut = format!("{bench} -c 'select store, random() from sales order by store limit 60'");
    sandbox.fails(1, &uncut, "has no match");
}

#[test]
fn a_sample_of_plans_is_run_and_ranked() {
    let command = "bench suite --only totals --data shop --execute --repeat 1 --sample 4 --seed 3";
    let entry = &shop_suite().json(command)["queries"][0];
    assert_eq!(items(&entry["alternatives"]).len(), 4);
    assert!((-1.0..=1.0).contains(&number(&entry["rank_correlation"])));
}

#[test]
fn a_run_is_saved_as_each_query_ends() {
    let sandbox = shop_suite();
    let endless = "select count(*) from sales a, sales b, sales c, sales d, sales e \
        where (a.id * b.id + c.id * d.id) % 1000 = e.id";
    sandbox.write("suite/endless.sql", endless);
    let bench = "bench suite --data shop --execute --repeat 1 --save run.json";
    let mut child = sandbox.command(bench).spawn().unwrap();
    while !sandbox.path("run.json").exists() && child.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(column(&parse(&sandbox.read("run.json")), "name"), ["all"]);
    sandbox.fails(1, &format!("{bench} --timeout 0.2"), "endless");
    let saved = parse(&sandbox.read("run.json"));
    assert_eq!(column(&saved, "name"), ["all", "endless", "totals"]);
    assert_has(saved["queries"][1]["error"].as_str().unwrap(), "limit of 0.2 seconds");
}

#[test]
fn a_timeout_ends_a_search() {
    let bench = "bench tpch/q8 --strategy exhaustive --timeout 0.001";
    Sandbox::new().fails(1, bench, "the search ran past its limit of 0.001 seconds");
}

#[test]
fn a_worse_rule_set_is_a_regression_in_one_run_or_against_a_saved_one() {
    let sandbox = Sandbox::new();
    let bench = "bench tpch --only q1,q6 --repeat 1";
    let worse = "--disable-rule split-aggregate";
    sandbox.ok(&format!("{bench} --save before.json"));
    sandbox.write("before.csv", sandbox.ok(&format!("{bench} --format csv")));
    for baseline in ["before.json", "before.csv"] {
        let checked = format!("{bench} --baseline {baseline} --max-ratio cost=1");
        assert_has(&sandbox.ok(&checked), &format!("cost relative to cost in {baseline}"));
        sandbox.fails(1, &format!("{checked} {worse} --save after.json"), "cost of q1 is");
    }
    assert_has(&sandbox.ok("compare before.json after.json"), "The plans differ: q1, q6.");
    sandbox.fails(1, "compare before.json after.json --max-mean cost=1.1", "geometric mean");
    sandbox.ok("compare after.json before.json --max-mean cost=1");
    sandbox.fails(2, "compare before.json after.json --max-mean execute_ms=1", "execute_ms");
    let variant = format!("{bench} --variant 'unsplit={worse}' --max-ratio cost=1.1");
    sandbox.fails(1, &variant, "unsplit relative to cost: cost of q1");
}

#[test]
fn an_outside_baseline_is_compared_with_small_counts_raised_to_1000() {
    let sandbox = shop_suite();
    let outside =
        "query,rows_moved,bytes_moved,planning_ms\nall,4000,3200,9\nb,10,100,9\nc,80000,100,9\n";
    sandbox.write("outside.csv", outside);
    sandbox.write("ours.csv", "name,rows_moved\nall,10\nb,900\nc,20000\nd,5\n");
    let comparison = &sandbox.json("compare outside.csv ours.csv")["comparisons"][0];
    let rows = ratios(comparison, "rows_moved");
    assert!((number(&rows["geometric_mean"]) - (0.25_f64 * 1.0 * 0.25).cbrt()).abs() < 1e-12);
    assert_eq!(number(&rows["total"]), 20910.0 / 84010.0);
    assert_eq!(comparison["not_compared"], json!(["d"]));
    assert_has(&sandbox.ok("compare outside.csv ours.csv --format csv"), ",rows_moved,c,0.25\n");

    let bench = "bench suite --data shop --repeat 1 --baseline outside.csv";
    sandbox.fails(2, bench, "--execute");
    let report = sandbox.json(&format!("{bench} --execute"));
    assert_eq!(ratios(&report["comparisons"][0], "bytes_moved")["total"], 0.5);
    sandbox.fails(2, "bench tpch --baseline outside.csv", "no figure for any query");
    sandbox.write("bad.csv", "query,rows_moved\nall,many\n");
    sandbox.fails(2, "compare bad.csv ours.csv", "bad.csv: line 2: `many`");
}
