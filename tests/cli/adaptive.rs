//! `--adaptive`, and the row counts that a run saves.

use crate::cluster::Cluster;
use crate::sandbox::{Sandbox, assert_has, parse};

const QUERY: &str = "--data shop --workers 2 -c 'SELECT name, count(*) AS n FROM sales \
    JOIN stores ON store = stores.id GROUP BY name ORDER BY name'";
const MISTAKE: &str = "--set-rows sales=1 --set-rows stores=1000000";
const ROWS: &str = "name,n\nLima,50\nOslo,50\nPune,50\n";

#[test]
fn a_run_on_worker_processes_says_what_changed_and_its_plan_runs_again() {
    let sandbox = Sandbox::with_shop();
    let cluster = Cluster::start(2, |arguments| sandbox.command(arguments));
    let options = format!("{QUERY} {MISTAKE} --adaptive {}", cluster.option());
    let text = sandbox.ok(&format!("explain --analyze {options}"));
    assert_has(&text, "Planned again: node");
    assert_has(&text, "(sales) gave 200 rows");

    assert_eq!(sandbox.ok(&format!("run {options} --format csv --metrics ran.json")), ROWS);
    sandbox.ok("verify ran.json");
    assert_eq!(sandbox.ok("run ran.json --format csv --adaptive"), ROWS);
}

#[test]
fn a_benchmark_starts_each_repeat_from_the_first_plan() {
    let sandbox = Sandbox::with_shop();
    let bench = "bench --execute --repeat 2 --format json --variant adaptive=--adaptive";
    let report = parse(&sandbox.ok(&format!("{bench} {QUERY} {MISTAKE}")));
    let [plain, adaptive] = [0, 1].map(|at| &report["queries"][at]);
    assert!(plain["replans"].is_null() && adaptive["replans"][0].is_string(), "{report}");
    assert!(adaptive["rows_moved"].as_u64() < plain["rows_moved"].as_u64(), "{report}");
}

#[test]
fn a_run_saves_its_rows_for_the_next_plan() {
    let sandbox = Sandbox::with_shop();
    sandbox.ok(&format!("run {QUERY} {MISTAKE} --adaptive --save-row-counts rows.json"));
    let saved = parse(&sandbox.read("rows.json"));
    let counts = saved["counts"].as_array().unwrap();
    let sales = counts.iter().find(|count| count["tables"] == serde_json::json!(["sales"]));
    assert_eq!(sales.unwrap()["rows"], 200.0, "{saved}");
    sandbox.ok(&format!("explain {QUERY} --row-counts rows.json"));
}

#[test]
fn it_is_refused_where_nothing_of_ours_runs() {
    let sandbox = Sandbox::with_shop();
    assert_has(&sandbox.run(&format!("why {QUERY} --adaptive")).stderr, "nothing runs here");
    sandbox.fails(2, &format!("explain {QUERY} --adaptive"), "needs --analyze");
    sandbox.fails(2, &format!("run {QUERY} --adaptive --strategy datafusion"), "--adaptive");
}
