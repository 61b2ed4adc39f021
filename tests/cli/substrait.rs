//! Substrait plans, in and out.

use crate::sandbox::{Sandbox, assert_has, count, items};

const TOTALS: &str = "--data shop -c 'select name, sum(amount) as total \
    from sales join stores on store = stores.id group by name order by name'";
const ROWS: &str = "name,total\nLima,4950\nOslo,5100\nPune,5000\n";

/// With the plan of [`TOTALS`] in `plans/binary.substrait` and `plans/text.substrait`.
fn with_plans() -> Sandbox {
    let sandbox = Sandbox::with_shop();
    for (name, format) in [("binary", "substrait"), ("text", "substrait-json")] {
        let output = sandbox.command(&format!("explain {TOTALS} --format {format}")).output();
        sandbox.write(&format!("plans/{name}.substrait"), output.unwrap().stdout);
    }
    sandbox
}

#[test]
fn a_written_plan_runs_from_a_file_from_standard_input_and_in_a_suite() {
    let sandbox = with_plans();
    for name in ["binary", "text"] {
        assert_eq!(
            sandbox.ok(&format!("run plans/{name}.substrait --data shop --format csv")),
            ROWS
        );
    }
    let text = sandbox.read("plans/text.substrait");
    assert_eq!(sandbox.feed("run - --data shop --format csv", &text).stdout, ROWS);
    let report = sandbox.json("bench plans --data shop --repeat 1");
    let names: Vec<_> = items(&report["queries"]).iter().map(|query| &query["name"]).collect();
    assert_eq!(names, ["binary", "text"]);
}

#[test]
fn a_plan_needs_no_catalog_to_be_explained() {
    assert_eq!(count(&with_plans().json("explain plans/binary.substrait"), "scan"), 2);
}

#[test]
fn a_bad_plan_is_bad_input() {
    let sandbox = with_plans();
    sandbox.write("query.substrait", "select 1");
    sandbox.fails(2, "explain query.substrait", "query.substrait: not a Substrait plan");
    sandbox.fails(2, "explain plans/binar.substrait", "did you mean `binary.substrait`?");
    sandbox.fails(
        2,
        "run plans/text.substrait --data shop --strategy datafusion",
        "needs the query as SQL",
    );
    let outcome =
        sandbox.fails(2, "explain plans/binary.substrait --data tpch:1", "there is no table");
    assert_has(&outcome.stderr, "> read: ");
}
