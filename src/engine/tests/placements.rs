//! Stage widths, trees, ranges and grids, as they run.

use std::collections::BTreeSet;

use super::cases::{assert_none, cases, enlarged};
use super::harness::{Database, Servers, difference, in_process, optimizer, rounds};
use crate::catalog::{Layout, Table};
use crate::engine::{Engine, RunLimits};
use crate::plan::{DistributedPlan, Operator};
use crate::rule::RuleSet;
use crate::{ErrorKind, Result, Strategy};

fn exchanges(plan: &DistributedPlan) -> Vec<&'static str> {
    plan.fragments.iter().filter_map(|it| Some(it.output.as_ref()?.name())).collect()
}

/// Each case runs under random costs with each of these rules that it can have.
fn check_under_random_costs(engine: &Engine, rules: &[&str]) -> BTreeSet<&'static str> {
    let (database, cases) = (Database::cases().changed(enlarged), cases());
    let (mut seen, mut failures, mut seeds) = (BTreeSet::new(), Vec::new(), 0..);
    for case in cases.iter().filter(|case| case.is_in("placements.slt")) {
        for rule in rules.iter().cycle().take(rules.len() * rounds() as usize) {
            let chance = optimizer(engine).random_costs(seeds.next().unwrap());
            let plan = database.plan(&case.sql, chance.pin(&format!("rule {rule}")));
            if let Ok(plan) = &plan {
                seen.extend(exchanges(plan));
                let is_between = |tasks| 1 < tasks && tasks < plan.cluster.workers;
                seen.extend(
                    plan.fragments.iter().any(|it| is_between(it.tasks)).then_some("width"),
                );
                let read = DistributedPlan::from_json(&plan.to_json()).unwrap();
                assert_eq!(read.to_json(), plan.to_json());
            }
            if !plan.as_ref().is_err_and(|error| error.kind() == ErrorKind::NoPlan) {
                failures.extend(case.failure(engine, plan));
            }
        }
    }
    assert_none(&failures);
    seen
}

#[test]
fn random_costs_mix_widths_trees_ranges_and_grids() {
    let rules = ["join-on-grid", "sort-by-ranges", "window-by-ranges", "write-by-ranges"];
    let seen = check_under_random_costs(&in_process(9, 2), &rules);
    assert!(
        seen.is_superset(&["width", "collect", "relay", "range", "concat", "grid"].into()),
        "{seen:?}"
    );
}

#[test]
fn they_also_run_over_grpc() {
    let servers = Servers::start(4);
    let engine = servers.engine(1, RunLimits::default()).unwrap();
    let seen = check_under_random_costs(&engine, &["join-on-grid", "sort-by-ranges"]);
    assert!(seen.is_superset(&["relay", "range", "grid"].into()), "{seen:?}");
}

#[test]
fn the_files_of_a_sorted_write_follow_each_other_by_name() -> Result<()> {
    let (database, engine) = (Database::cases().changed(enlarged), in_process(5, 2));
    for (order, strategy, files) in [
        ("price DESC", Strategy::Cost, 5),
        ("channel, sold NULLS FIRST", Strategy::Cost, 5),
        ("cust", Strategy::Greedy, 1),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let (target, query) =
            (folder.path().join("out"), format!("SELECT id FROM sales ORDER BY {order}, id"));
        let copy = format!("COPY ({query}) TO '{}' STORED AS CSV", target.display());
        database.run_with(&engine, &copy, optimizer(&engine).strategy(strategy))?;
        let paths = BTreeSet::from_iter(target.read_dir().unwrap().map(|it| it.unwrap().path()));
        let texts = Vec::from_iter(paths.iter().map(|it| std::fs::read_to_string(it).unwrap()));
        let written = texts.iter().flat_map(|text| text.lines().skip(1));
        assert_eq!(Vec::from_iter(written), database.oracle(&query)?.concat(), "{order}");
        assert_eq!(texts.len(), files, "{order}");
        assert!(texts.iter().all(|text| text.lines().count() < 2 * 3000 / files), "{order}");
    }
    Ok(())
}

#[test]
fn a_join_and_a_grouping_follow_a_table_in_ranges() -> Result<()> {
    let in_ranges = |table: &mut Table| {
        enlarged(table);
        if &*table.name == "sales" {
            table.layout =
                Layout::Range(vec![1], [7, 8, 500, 1000, 1500].map(|it| vec![it.into()]).into());
        }
    };
    let (database, engine) = (Database::cases().changed(in_ranges), in_process(3, 2));
    let sql = "SELECT s.cust, count(r.id) FROM sales s FULL JOIN refunds r ON s.cust = r.cust AND s.id < r.id
               GROUP BY s.cust";
    for (sql, moves) in [(sql, 1), ("SELECT cust, count(*) FROM sales GROUP BY cust", 0)] {
        let outcome = database.run(&engine, sql)?;
        assert_eq!(difference(outcome.rows, database.oracle(sql)?), None);
        let plan = outcome.plan;
        assert_eq!(exchanges(&plan).iter().filter(|it| **it == "range").count(), moves, "{plan}");
        assert!(moves > 0 || exchanges(&plan) == ["gather"], "{plan}");
    }
    Ok(())
}

#[test]
fn the_example_rules_load_and_run() -> Result<()> {
    let (database, engine, mut rules) = (Database::cases(), in_process(8, 2), RuleSet::built_in());
    for file in std::fs::read_dir("examples/rules").unwrap() {
        rules.add("example", &std::fs::read_to_string(file.unwrap().path()).unwrap())?;
    }
    let triangle = "SELECT count(*) FROM sales s JOIN refunds r ON s.id = r.sale_id
                    JOIN customers c ON c.id = r.cust AND c.store = s.store";
    let distinct = "SELECT id, count(DISTINCT qty), count(DISTINCT item) FROM sales GROUP BY id";
    for (rule, sql, sign) in [
        ("two-level-gather", "SELECT id FROM sales", "collect"),
        (
            "hash-on-any-subset",
            "SELECT item, store, count(*) FROM sales GROUP BY item, store",
            "hash",
        ),
        ("range-sort", "SELECT id FROM sales ORDER BY id DESC", "range"),
        ("distinct-by-expand", distinct, "expand"),
        ("triangle-on-grid", triangle, "grid"),
    ] {
        let pinned = optimizer(&engine).rules(rules.clone()).pin(&format!("rule {rule}"));
        let outcome = database.run_with(&engine, sql, pinned)?;
        let (plan, expected) = (outcome.plan, database.oracle(sql)?);
        let has_expand = plan.nodes().any(|node| matches!(node.operator, Operator::Expand(_)));
        assert!(exchanges(&plan).contains(&sign) || (has_expand && sign == "expand"), "{plan}");
        assert!(sign != "collect" || plan.fragments[1].tasks == 2, "{plan}");
        assert!(sign != "range" || outcome.rows == expected, "{plan}");
        assert_eq!(difference(outcome.rows, expected), None, "{plan}");
    }
    Ok(())
}
