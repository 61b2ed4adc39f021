//! `run` and `worker`.

use std::io::{BufRead, BufReader};

use serde_json::json;

use crate::sandbox::{Sandbox, assert_has, nodes, parse};

const TOTALS: &str = "--data shop -c 'select name, sum(amount) as total \
    from sales left join stores on store = stores.id group by name order by name'";
const TOTALS_AS_CSV: &str = "name,total\nLima,4950\nOslo,5100\nPune,5000\n,5050\n";

#[test]
fn each_format_shows_the_same_rows() {
    let sandbox = Sandbox::with_shop();
    let table =
        "name  total\n----  -----\nLima   4950\nOslo   5100\nPune   5000\nNULL   5050\n(4 rows)\n";
    assert_eq!(sandbox.ok(&format!("run {TOTALS}")), table);
    assert_eq!(sandbox.ok(&format!("run {TOTALS} --format csv")), TOTALS_AS_CSV);
    let rows = sandbox.json(&format!("run {TOTALS}"));
    assert_eq!(rows[0], json!({"name": "Lima", "total": 4950}));
    assert_eq!(rows[3], json!({"name": null, "total": 5050}));
}

#[test]
fn every_strategy_and_cluster_gives_the_same_rows() {
    let sandbox = Sandbox::with_shop();
    for options in [
        "--strategy greedy",
        "--strategy datafusion",
        "--workers 1 --streams 1",
        "--workers 3 --streams 5 --random-costs 1 --timeout 600 --memory-limit 1GiB",
    ] {
        assert_eq!(sandbox.ok(&format!("run {TOTALS} --format csv {options}")), TOTALS_AS_CSV);
    }
}

#[test]
fn awkward_values_survive() {
    let sandbox = Sandbox::new();
    let sql = "select 'a,\"b\"' || chr(10) as t, '' as e, null as n, 1.50 as d, 'NaN'::double as f";
    sandbox.write("q.sql", sql);
    assert_eq!(
        sandbox.ok("run q.sql --format csv"),
        "t,e,n,d,f\n\"a,\"\"b\"\"\n\",\"\",,1.50,NaN\n"
    );
    let row = json!({"t": "a,\"b\"\n", "e": "", "n": null, "d": 1.5, "f": "NaN"});
    assert_eq!(sandbox.json("run q.sql"), json!([row]));
    assert_eq!(sandbox.ok("run -c 'select null as n' --format csv"), "n\n\"\"\n");
}

#[test]
fn a_result_without_rows_keeps_its_header() {
    let sandbox = Sandbox::with_shop();
    let none = |format| {
        sandbox.ok(&format!(
            "run --data shop --format {format} -c 'select id from sales where id < 0'"
        ))
    };
    assert_eq!(["table", "csv", "json"].map(none), ["id\n--\n(0 rows)\n", "id\n", "[]\n"]);
}

const MANY_ROWS: &str = "run --data shop -c 'select a.id, b.amount from sales a, sales b'";

#[test]
fn a_result_of_many_batches_is_whole() {
    let sandbox = Sandbox::with_shop();
    assert_eq!(sandbox.ok(MANY_ROWS).lines().count(), 40_000 + 3);
    assert_eq!(sandbox.json(MANY_ROWS).as_array().unwrap().len(), 40_000);
}

#[test]
fn a_closed_pipe_is_quiet() {
    let sandbox = Sandbox::with_shop();
    sandbox.ok("analyze --data shop");
    for arguments in [MANY_ROWS, "explain tpch/q1", "bench tpch", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = sandbox.command(arguments).stdout(writer).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &*stderr), (Some(0), ""), "{arguments}");
    }
}

#[test]
fn metrics_are_a_measured_plan_that_verifies() {
    let sandbox = Sandbox::with_shop();
    sandbox.ok("run --data shop -c 'select id from sales' --metrics measured.json");
    let plan = parse(&sandbox.read("measured.json"));
    assert!(nodes(&plan).iter().all(|node| node["actual_rows"] == 200));
    let gather = nodes(&plan).into_iter().find(|node| node["scope"] == "remote").unwrap();
    assert_eq!(gather["actual_bytes"], 200 * 8);
    sandbox.ok("verify measured.json");
}

#[test]
fn a_saved_plan_runs_on_its_own_files_or_on_others() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("plan.json", sandbox.ok(&format!("explain {TOTALS} --workers 3 --format json")));
    assert_eq!(sandbox.ok("run plan.json --format csv"), TOTALS_AS_CSV);
    sandbox.write("other/sales.csv", "amount,store\n7,1\n");
    sandbox.write("other/stores.csv", "name,id\nBern,1\n");
    assert_eq!(sandbox.ok("run plan.json --data other --format csv"), "name,total\nBern,7\n");
}

#[test]
fn a_failed_run_exits_with_1_and_tables_without_files_with_2() {
    let sandbox = Sandbox::with_shop();
    let divide = "run --data shop --format json -c 'select sum(10 / store) from sales'";
    assert_eq!(sandbox.fails(1, divide, "zero").stdout, "");
    let endless = "select count(*) from sales a, sales b, sales c, sales d, sales e \
        where (a.id * b.id + c.id * d.id) % 1000 = e.id";
    sandbox.fails(1, &format!("run --data shop --timeout 0.2 -c '{endless}'"), "limit of 0.2");
    let table = json!({"name": "plans", "columns": [{"name": "a", "type": "INT"}]});
    sandbox.write("catalog.json", json!({"version": 1, "tables": [table]}).to_string());
    sandbox.fails(2, "run --data catalog.json -c 'select a from plans'", "plans");
}

#[test]
fn a_cluster_has_as_many_workers_as_it_names() {
    struct Worker(std::process::Child);
    impl Drop for Worker {
        fn drop(&mut self) {
            _ = self.0.kill();
            _ = self.0.wait();
        }
    }
    let sandbox = Sandbox::with_shop();
    let start = |_| Worker(sandbox.command("worker --listen 127.0.0.1:0").spawn().unwrap());
    let mut workers = [0, 1].map(start);
    let urls = workers.each_mut().map(|worker| {
        let mut line = String::new();
        BufReader::new(worker.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        assert_has(&line, "listening on http://127.0.0.1:");
        line.split_whitespace().last().unwrap().to_owned()
    });
    let run = format!("run {TOTALS} --format csv --cluster {}", urls.join(","));
    assert_eq!(sandbox.ok(&format!("{run} --metrics measured.json")), TOTALS_AS_CSV);
    assert_has(&sandbox.ok("verify measured.json"), "2 workers");
    sandbox.fails(2, &format!("{run} --workers 3"), "3");
}

#[test]
fn a_default_that_lag_would_cut_is_refused() {
    let lag = |default| {
        format!(
            "run --format csv -c 'SELECT lag(a, 1, {default}) OVER (ORDER BY a) AS b FROM (VALUES (1)) t (a)'"
        )
    };
    assert_eq!(Sandbox::new().ok(&lag("2.0")), "b\n2\n");
    Sandbox::new().fails(2, &lag("0.5"), "which its column cannot hold");
}
