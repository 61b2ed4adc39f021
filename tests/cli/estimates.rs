//! Estimates and prices, as `explain` and `bench` show them.

use serde_json::Value;

use crate::sandbox::{Sandbox, assert_has, items, nodes, number};

fn explain(sandbox: &Sandbox, options: &str, sql: &str) -> Value {
    sandbox.write("q.sql", sql);
    sandbox.json(&format!("explain q.sql {options}"))
}

pub fn rows(sandbox: &Sandbox, options: &str, sql: &str) -> f64 {
    number(&explain(sandbox, options, sql)["fragments"][0]["root"]["rows"])
}

#[track_caller]
pub fn assert_near(estimate: f64, actual: f64, factor: f64, what: &str) {
    let error = estimate.max(actual) / estimate.min(actual);
    assert!(error <= factor, "{estimate} for {actual}: {what}");
}

#[test]
fn no_estimate_passes_what_keys_allow() {
    let sandbox = Sandbox::new();
    let latest = "(select o_custkey c, max(o_orderkey) m from orders group by 1)";
    let dearest =
        "(select ps_partkey p, ps_suppkey s, max(ps_availqty) m from partsupp group by 1, 2)";
    for (from, most) in [
        (format!("orders join {latest} on o_orderkey = m"), 100_000.0),
        (format!("orders join {latest} on o_orderkey = m and o_custkey = c"), 100_000.0),
        (format!("{latest} left join orders on o_orderkey = m"), 100_000.0),
        (format!("supplier join {dearest} on s_suppkey = m"), 800_000.0),
        ("orders where o_orderkey = (select max(l_orderkey) from lineitem)".into(), 1.0),
        ("lineitem where l_orderkey = 7 and l_linenumber = 1".into(), 1.0),
    ] {
        let estimate = rows(&sandbox, "--data tpch:1", &format!("select * from {from}"));
        assert!((most / 20.0..=most).contains(&estimate), "{estimate}: {from}");
    }
}

#[test]
fn a_time_that_is_cut_to_a_period_stands_for_all_of_it() {
    let sandbox = Sandbox::new();
    let orders = |days: f64| 1.5e6 * days / 2406.0;
    for (rest, actual) in [
        ("where date_trunc('year', o_orderdate) = date '1995-01-01'", orders(365.0)),
        ("where date_trunc('quarter', o_orderdate) = date '1995-04-01'", orders(91.0)),
        ("where date_trunc('week', o_orderdate) = date '1995-01-02'", orders(7.0)),
        ("where date_trunc('month', o_orderdate)::date = date '1995-02-01'", orders(28.0)),
        ("where date_trunc('year', o_orderdate) <= date '1992-01-01'", orders(366.0)),
        ("where date_trunc('year', o_orderdate) < date '1992-06-01'", orders(366.0)),
        (
            "where date_trunc('year', o_orderdate) in (date '1993-01-01', date '1995-01-01')",
            orders(730.0),
        ),
        ("where date_trunc('year', o_orderdate) = date '1995-06-01'", 1.0),
        ("group by date_trunc('month', o_orderdate)", 80.0),
        ("group by o_custkey / 1000", 150.0),
        ("group by round(o_totalprice, -4)", 56.0),
    ] {
        let sql = format!("select 1 from orders {rest}");
        assert_near(rows(&sandbox, "--data tpch:1", &sql), actual, 1.1, rest);
    }
}

#[test]
fn the_calendar_estimate_has_a_switch() {
    let sandbox = Sandbox::new();
    let sql = "select 1 from store_sales join date_dim on ss_sold_date_sk = d_date_sk where d_year = 2000";
    assert_near(rows(&sandbox, "--data tpcds:1", sql), 550_000.0, 1.1, "on");
    let off = "--data tpcds:1 --no-calendar-estimate --record case.json";
    assert_near(rows(&sandbox, off, sql), 550_000.0 / 40.0, 1.1, "off");
    assert_has(&sandbox.read("case.json"), "\"no_calendar_estimate\": true");
}

#[test]
fn a_distinct_call_holds_its_values_in_any_step() {
    let sandbox = Sandbox::new();
    let sql = "select l_shipmode, count(distinct l_partkey), count(distinct l_suppkey), sum(l_tax) \
               from lineitem group by 1";
    for choice in ["--pin 'rule split-around-distinct'", "--strategy greedy"] {
        let options = format!("--data tpch:1 {choice}");
        let few = sql.replace("l_partkey", "l_quantity").replace("l_suppkey", "l_discount");
        sandbox.write("plan.json", explain(&sandbox, &options, &few).to_string());
        let last_step = |weight: &str| {
            let plan = sandbox.json(&format!("explain plan.json {weight}"));
            let node = nodes(&plan).into_iter().find(|node| node["op"] == "aggregate").unwrap();
            ["cpu", "memory"].map(|part| number(&node["cost_parts"][part]))
        };
        let ([cpu, memory], [free, _]) = (last_step(""), last_step("--weight distinct_row_ns=0"));
        assert!(cpu > 2.0 * free && memory > 0.0, "{choice}: {cpu} {free} {memory}");
    }
    // The 1.4 million pairs of a mode and a part do not fit in a mebibyte, though seven groups do.
    let memory = |gib: f64| {
        let options = format!("--data tpch:1 --strategy greedy --weight memory_gib={gib}");
        number(&explain(&sandbox, &options, sql)["cost_parts"]["memory"])
    };
    assert!(memory(0.001) > 10.0 * memory(4.0));
}

#[test]
fn skew_outlasts_a_grouping_that_leaves_a_heavy_value_many_groups() {
    let sandbox = Sandbox::new();
    let cpu = |share: f64| {
        let shop = format!(r#""distinct": 900, "frequent": [{{"value": 7, "fraction": {share}}}]"#);
        let columns = format!(
            r#"{{"name": "shop", "type": "INT", {shop}}}, {{"name": "buyer", "type": "INT", "distinct": 5e7}}"#
        );
        let table = format!(r#"{{"name": "sales", "rows": 1e8, "columns": [{columns}]}}"#);
        sandbox.write("c.json", format!(r#"{{"version": 1, "tables": [{table}]}}"#));
        let sql = "select rank() over (partition by shop order by buyer) from (select distinct * from sales)";
        let plan = explain(&sandbox, "--data c.json", sql);
        number(
            &nodes(&plan).iter().find(|node| node["op"] == "window").unwrap()["cost_parts"]["cpu"],
        )
    };
    assert!(cpu(0.5) > 3.0 * cpu(0.001));
}

#[test]
fn q_error_is_reported_for_the_nodes_that_were_read_to_their_end() {
    let sandbox = Sandbox::with_shop();
    let join = "select sales.id, name from sales join stores on store = stores.id";
    sandbox.write("suite/all.sql", join);
    // The build side is empty, so nothing asks for the rows that probe.
    sandbox.write("suite/none.sql", format!("{join} where reverse(name) = 'x'"));
    let command = "bench suite --data shop --execute --repeat 1 --pin 'broadcast stores'";
    let report = sandbox.json(command);
    let actual = |query: usize, kind: &str| {
        let nodes = items(&report["queries"][query][kind]).iter();
        nodes.map(|node| number(&node["actual_rows"])).collect::<Vec<_>>()
    };
    assert!(actual(0, "scans").len() == 2 && actual(0, "scans").contains(&200.0), "{report}");
    assert_eq!(actual(0, "joins"), [150.0]);
    assert_eq!(actual(1, "scans"), [0.0]);
    assert_eq!(report["summaries"][0]["scan_q_error"]["scans"], 3);
    assert_has(&sandbox.ok(command), "Q-error at 2 joins");
}
