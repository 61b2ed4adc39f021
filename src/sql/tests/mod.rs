//! Plans and errors, as text in `cases/`. `REWRITE=1` updates those files.
//!
//! That the plans give the right rows is tested by running them: see `tests/cases/sql.slt`.

mod limits;

use std::fmt::Write;

use super::{SqlPlanner, tpch_queries};
use crate::catalog::Catalog;
use crate::format::Names;
use crate::plan::{LogicalPlan, Operator};

const TABLES: &str = r#"{"version": 1, "tables": [
  {"name": "t", "primary_key": ["id"], "columns": [
    {"name": "id", "type": "BIGINT"}, {"name": "a", "type": "BIGINT"},
    {"name": "b", "type": "BIGINT"}, {"name": "f", "type": "DOUBLE"}]},
  {"name": "u", "columns": [
    {"name": "id", "type": "BIGINT"}, {"name": "x", "type": "BIGINT"}, {"name": "y", "type": "INT"}]},
  {"name": "v", "columns": [{"name": "k", "type": "BIGINT"}, {"name": "note", "type": "VARCHAR"}]},
  {"name": "Orders", "columns": [
    {"name": "OrderID", "type": "INT"}, {"name": "Unit Price", "type": "DOUBLE"},
    {"name": "Größe", "type": "INT"}, {"name": "n", "type": "INT"}, {"name": "N", "type": "INT"}]}]}"#;

fn planner() -> SqlPlanner {
    SqlPlanner::new(&Catalog::from_json(TABLES).unwrap()).unwrap()
}

/// An operator a line, each above its inputs.
fn outline(plan: &LogicalPlan) -> String {
    let (names, mut text) =
        (Names::new(&plan.columns), String::from_iter(plan.shared.iter().map(outline)));
    let mut pending = vec![(plan.nodes.len() - 1, 0)];
    while let Some((position, depth)) = pending.pop() {
        let node = &plan.nodes[position];
        let mut parts = vec![names.operator(&node.operator)];
        if let Operator::Scan(scan) = &node.operator {
            let columns: Vec<_> = scan.columns.iter().map(|(column, _)| *column).collect();
            parts[0] += &format!(" ({})", names.columns(&columns));
        }
        parts.extend(names.operator_details(&node.operator));
        writeln!(text, "{}{}", "  ".repeat(depth), parts.join("; ")).unwrap();
        pending.extend(node.inputs.iter().rev().map(|input| (*input, depth + 1)));
    }
    text
}

#[test]
fn cases() {
    let planner = planner();
    datadriven::walk("src/sql/tests/cases", |file| {
        file.run(|case| match (&*case.directive, planner.plan(&case.input)) {
            ("plan", Ok(plan)) => outline(&plan),
            ("error", Err(error)) => format!("{error}\n"),
            (_, Ok(plan)) => format!("UNEXPECTED PLAN\n{}", outline(&plan)),
            (_, Err(error)) => format!("UNEXPECTED ERROR\n{error}\n"),
        });
    });
}

#[test]
fn tpch_has_no_cross_join_but_with_a_single_row() {
    let planner = SqlPlanner::new(&Catalog::tpch(1.0).unwrap()).unwrap();
    let queries = tpch_queries(1.0);
    assert_eq!(queries.len(), 22);
    for (name, sql) in queries {
        let plan = planner.plan(&sql).unwrap_or_else(|error| panic!("{name}: {error}"));
        let keyless = plan
            .nodes
            .iter()
            .filter(|node| matches!(&node.operator, Operator::Join(join) if join.keys.is_empty()));
        let scalar_subqueries = usize::from(matches!(&*name, "q11" | "q22"));
        assert_eq!(keyless.count(), scalar_subqueries, "{name}:\n{}", outline(&plan));
        assert_eq!(plan, planner.plan(&sql).unwrap(), "{name} is planned in two ways");
    }
}

#[test]
fn the_fraction_of_q11_follows_the_scale() {
    for (scale, fraction) in [(0.01, "* 0.01\n"), (1.0, "* 0.0001\n"), (1e5, "* 0.000000001\n")] {
        assert!(tpch_queries(scale)[10].1.contains(fraction), "at scale {scale}");
    }
}

#[test]
fn a_byte_order_mark_and_crlf_do_not_move_the_place_of_an_error() {
    let error = planner().plan("\u{feff}select a,\r\n  bb\r\nfrom t").unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 3: there is no column `bb`"), "{error}");
}
