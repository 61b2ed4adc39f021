//! TPC-H and the cases give the right rows, from our plans.

use super::Application;
use crate::Optimizer;
use crate::engine::storage::tpch_queries;
use crate::engine::tests::cases::{assert_none, cases};
use crate::engine::tests::harness::{Database, difference};
use crate::engine::tests::samples::Samples;

#[test]
fn tpch_alone_and_on_three_workers() {
    let database = Database::open("tpch:0.01");
    let distributed = Application::new(&database, 3, Optimizer::builder(), |session| session);
    let alone = Application::alone(&database);
    for (name, sql) in tpch_queries(0.01) {
        let (expected, on_workers) = (database.oracle(&sql).unwrap(), distributed.sql(&sql));
        assert!(on_workers.plan.contains("remote"), "{name}:\n{}", on_workers.plan);
        assert_eq!(difference(on_workers.ours(), expected.clone()), None, "{name}");
        assert_eq!(difference(alone.sql(&sql).ours(), expected), None, "{name}");
    }
}

/// A few cases are in SQL that DataFusion cannot bind, or write files.
fn check_cases(application: &Application) {
    let (mut failures, mut unbound) = (Vec::new(), Vec::new());
    for case in
        cases().iter().filter(|case| !case.is_about_dialect() && !case.sql.starts_with("COPY"))
    {
        println!("{}", case.sql);
        let outcome = application.sql(&case.sql);
        if outcome.plan.is_empty() {
            unbound.push(outcome.rows.unwrap_err());
        } else if !outcome.is_ours() {
            failures.push(format!(
                "{}\nis not ours: {:?}",
                case.sql,
                application.reason(&case.sql)
            ));
        } else {
            failures.extend(case.judge(outcome.rows).map(|failure| failure + &outcome.plan));
        }
    }
    assert_none(&failures);
    assert!(unbound.len() <= 20, "{unbound:#?}");
}

#[test]
fn the_cases_alone() {
    check_cases(&Application::alone(&Database::cases()));
}

#[test]
fn the_cases_on_two_workers_under_random_costs() {
    check_cases(&Application::new(
        &Database::cases(),
        2,
        Optimizer::builder().random_costs(1),
        |it| it,
    ));
}

#[test]
fn no_row_group_is_skipped_by_bounds_that_do_not_hold() {
    let samples = Samples::new(0);
    let application = Application::alone(&samples.database);
    for (name, condition, ranks) in [
        ("micros", "try_cast(micros AS TIME) > TIME '20:00:00'", [1, 3]),
        ("endless", "endless > 5", [2, 3]),
    ] {
        let column = samples.columns.iter().find(|it| it.name == name).unwrap();
        let count = column.ranks.iter().flatten().filter(|it| ranks.contains(it)).count();
        let rows = application.sql(&format!("SELECT count(*) FROM t WHERE {condition}")).ours();
        assert_eq!(rows, [[count.to_string()]], "{condition}");
    }
}
