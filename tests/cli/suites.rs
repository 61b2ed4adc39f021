//! Suites in the forms in which they are published.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, assert_has, items, parse};

const DDL: &str = "create table sales (id int primary key, store int, amount int);\n";

fn names(report: &Value) -> Vec<&str> {
    items(&report["queries"]).iter().map(|entry| entry["name"].as_str().unwrap()).collect()
}

#[test]
fn subfolders_share_tables_and_the_views_that_they_name() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "suite/create.sql",
        format!("{DDL}create view big as select * from sales where amount > 9"),
    );
    let views =
        "create view broken as select nothing;\ncreate view top (n) as select max(id) from big;";
    sandbox.write("suite/views.sql", views);
    sandbox.write("suite/easy/q1.sql", "EXPLAIN (ANALYZE, FORMAT JSON) select n from top");
    sandbox.write("suite/hard/q1.sql", "explain analyze (select id from big)");
    sandbox.write("suite/hard/q2.sql", "create view big as select 1 as one; select one from big");
    let outcome = sandbox.fails(
        0,
        "bench suite --repeat 1 --format json",
        "no statistics, so plans rest on defaults: sales",
    );
    assert_eq!(names(&parse(&outcome.stdout)), ["easy/q1", "hard/q1", "q2"]);
}

#[test]
fn a_schema_serves_with_or_without_data_and_columns_may_go_by_position() {
    let sandbox = Sandbox::new();
    sandbox.write("tables.ddl", DDL);
    let query = "-c 'select sum(amount) as total from sales' --schema tables.ddl";
    assert_has(&sandbox.ok(&format!("explain {query}")), "scan sales");
    let run = format!("run {query} --data rows --format csv");
    sandbox.write("rows/sales.csv", "amount,shop,id\n1,0,20\n2,0,30\n");
    sandbox.fails(2, &run, "--by-position");
    for header in ["amount,shop,id\n", "a,b,c\n", ""] {
        sandbox.write("rows/sales.csv", format!("{header}1,0,20\n2,0,30\n"));
        assert_eq!(sandbox.ok(&format!("{run} --by-position")), "total\n50\n");
    }
    sandbox.fails(2, "explain -c 'select 1' --schema rows/sales.csv", "no CREATE TABLE");
}

#[test]
fn the_counts_before_queries_are_their_answers() {
    let sandbox = Sandbox::with_shop();
    let lines = "200||SELECT COUNT(*) FROM sales;\n3||SELECT * FROM stores\n4||SELECT COUNT(*) FROM stores;\n";
    sandbox.write("ceb.sql", lines);
    let bench = "bench ceb.sql --data shop --repeat 1";
    assert_eq!(names(&sandbox.json(bench)), ["ceb-1", "ceb-2", "ceb-3"]);
    let outcome = sandbox.fails(1, &format!("{bench} --execute"), "the count is 3, and not 4");
    assert_has(&outcome.stderr, "1 query failed: ceb-3");
}

#[test]
fn failures_are_grouped_by_cause() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("suite/a.sql", "select absent from sales");
    sandbox.write("suite/b.sql", "select strange(id) from sales");
    sandbox.write("suite/c.sql", "select 1,\n  strange(2)");
    let cause = "there is no function `strange`";
    let outcome = sandbox.fails(
        1,
        "bench suite --data shop --repeat 1 --format json",
        "Failed in 2 queries (b, c)",
    );
    assert_eq!(
        parse(&outcome.stdout)["failures"][0],
        json!({"cause": cause, "queries": ["b", "c"]})
    );
}

#[test]
fn a_variant_may_have_its_own_workers_and_data() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("less/sales.csv", "id,store,amount\n1,1,1\n");
    let report = sandbox.json(
        "bench -c 'select id from sales' --data shop --execute --repeat 1 --strategy greedy \
         --variant 'two=--workers 2' --variant 'less=--data less'",
    );
    let entries = items(&report["queries"]);
    assert_eq!(Vec::from_iter(entries.iter().map(|it| &it["rows_moved"])), [200, 200, 1]);
    assert_ne!(entries[0]["cost"], entries[1]["cost"]);
}
