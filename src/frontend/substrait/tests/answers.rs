//! Plans that run, and give the rows of the same query in SQL.

use serde_json::json;

use super::build::*;
use super::fixtures;
use crate::Result;
use crate::engine::Engine;
use crate::engine::tests::cases::{assert_none, cases, enlarged};
use crate::engine::tests::harness::{Database, Row, Rows, difference, in_process, optimizer};
use crate::plan::DistributedPlan;

fn planned(database: &Database, engine: &Engine, bytes: &[u8]) -> Result<DistributedPlan> {
    optimizer(engine).build()?.optimize(&database.planner.plan_substrait(bytes, &database.catalog)?)
}

pub(super) fn run(database: &Database, engine: &Engine, bytes: &[u8]) -> Result<Vec<Row>> {
    let mut rows = Rows::default();
    engine.run(&mut planned(database, engine, bytes)?, &mut rows).map(|_| rows.0)
}

#[test]
fn the_plans_of_datafusion_give_the_rows_of_their_queries() {
    let (database, engine) = (Database::cases(), in_process(3, 2));
    for path in fixtures() {
        let sql = std::fs::read_to_string(path.with_extension("").with_extension("sql")).unwrap();
        let rows = run(&database, &engine, &std::fs::read(&path).unwrap()).unwrap();
        assert!(!rows.is_empty(), "{path:?}");
        assert_eq!(difference(rows, database.oracle(&sql).unwrap()), None, "{path:?}");
    }
}

#[test]
fn a_written_plan_reads_back_as_the_same_query() {
    const NO_FORM: [&str; 3] =
        ["as Substrait is not supported", "a partial phase of this call", "a nested type"];
    let (database, engine) = (Database::cases().changed(enlarged), in_process(3, 2));
    let (mut failures, mut left_out) = (Vec::new(), Vec::new());
    for (number, case) in (0..).zip(cases().into_iter().filter(|case| !case.is_about_dialect())) {
        let plan = database
            .plan(&case.sql, optimizer(&engine).plan_version(1).random_costs(number))
            .unwrap();
        match plan.to_substrait().and_then(|bytes| planned(&database, &engine, &bytes)) {
            Err(error) if NO_FORM.iter().any(|it| error.to_string().contains(it)) => {
                left_out.push(error)
            }
            again => failures
                .extend(case.failure(&engine, again).map(|it| format!("{it}\nfrom\n{plan}"))),
        }
    }
    assert_none(&failures);
    assert!(left_out.len() <= 15, "{left_out:#?}");
}

#[test]
fn what_datafusion_never_writes_gives_the_rows_of_sql() {
    let (database, engine) = (Database::cases(), in_process(2, 2));
    let (refunds, stores) = (table("refunds", &["id", "cust"]), table("stores", &["id", "region"]));
    let column = |name: &str, column| table(name, &[column]);
    let set = |op: &str| {
        let inputs = [column("sales", "cust"), column("refunds", "cust"), column("sales", "item")];
        json!({"set": {"op": format!("SET_OP_{op}"), "inputs": inputs}})
    };
    let of_three = |op: &str| {
        format!("SELECT cust FROM sales {op} SELECT cust FROM refunds {op} SELECT item FROM sales")
    };
    let join = |kind: &str, left: &_, right: &_, on| json!({"join": {"type": format!("JOIN_TYPE_{kind}"), "left": left, "right": right, "expression": on}});
    let same_customer =
        |target| filter(refunds.clone(), call("equal", &[field(1), outer(1, target)]));
    let exists = json!({"subquery": {"setPredicate": {"predicateOp": 1, "tuples": same_customer(json!({"stepsOut": 1}))}}});
    let lateral = json!({"lateralJoin": {
        "common": {"relAnchor": 7}, "type": "JOIN_TYPE_INNER", "left": sales(),
        "right": fold(same_customer(json!({"relReference": 7})), function("sum0", &[field(0)])),
    }});
    let text = |value: serde_json::Value| json!({"literal": value});
    let concat =
        call("concat", &[text(json!({"string": "a"})), text(json!({"null": {"string": {}}}))]);
    for (input, columns, sql) in [
        (set("MINUS_PRIMARY"), 1, of_three("EXCEPT").as_str()),
        (set("MINUS_PRIMARY_ALL"), 1, &of_three("EXCEPT ALL")),
        (set("INTERSECTION_MULTISET"), 1, &of_three("INTERSECT")),
        (set("INTERSECTION_MULTISET_ALL"), 1, &of_three("INTERSECT ALL")),
        (set("UNION_DISTINCT"), 1, &of_three("UNION")),
        (
            set("INTERSECTION_PRIMARY"),
            1,
            "SELECT cust FROM sales INTERSECT (SELECT cust FROM refunds UNION SELECT item FROM sales)",
        ),
        (
            join("LEFT_MARK", &sales(), &refunds, call("equal", &[field(1), field(3)])),
            3,
            "SELECT id, cust, cust IN (SELECT cust FROM refunds) FROM sales",
        ),
        (
            join("RIGHT_MARK", &stores, &sales(), call("gt", &[field(0), field(3)])),
            3,
            "SELECT id, cust, cust < ANY (SELECT id FROM stores) FROM sales",
        ),
        (
            join("LEFT_SINGLE", &sales(), &refunds, call("equal", &[field(1), field(2)])),
            4,
            "SELECT s.id, s.cust, r.id, r.cust FROM sales s LEFT JOIN refunds r ON s.cust = r.id",
        ),
        (
            filter(sales(), call("not", &[exists])),
            2,
            "SELECT id, cust FROM sales s WHERE NOT EXISTS (SELECT 1 FROM refunds r WHERE r.cust = s.cust)",
        ),
        (
            lateral,
            3,
            "SELECT id, cust, coalesce((SELECT sum(id) FROM refunds r WHERE r.cust = s.cust), 0) FROM sales s",
        ),
        (project(stores.clone(), concat), 3, "SELECT id, region, NULL FROM stores"),
    ] {
        let rows = run(&database, &engine, plan(input, columns).to_string().as_bytes());
        let rows = rows.unwrap_or_else(|error| panic!("{sql}: {error}"));
        assert_eq!(difference(rows, database.run(&engine, sql).unwrap().rows), None, "{sql}");
    }
    let several =
        plan(join("LEFT_SINGLE", &sales(), &refunds, call("equal", &[field(1), field(3)])), 4);
    let error = run(&database, &engine, several.to_string().as_bytes()).unwrap_err();
    assert!(error.to_string().contains("more than one row"), "{error}");
}

#[test]
fn a_function_that_the_engine_lacks_is_refused_with_its_place() {
    let plan = plan(project(sales(), call("greatest", &[field(0), field(1)])), 3).to_string();
    let error = planned(&Database::cases(), &in_process(1, 1), plan.as_bytes()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "at project > expression 0 > `greatest:any`: the engine has no function `greatest:any`"
    );
}
