//! Plans and errors, as text in `cases/`. `REWRITE=1` updates those files.
//!
//! That the plans give the right rows is tested by running them: see `tests/cases/sql.slt`.

mod limits;

use super::SqlPlanner;
use crate::catalog::Catalog;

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

#[test]
fn cases() {
    let planner = planner();
    datadriven::walk("src/frontend/sql/tests/cases", |file| {
        file.run(|case| match (&*case.directive, planner.plan(&case.input)) {
            ("plan", Ok(plan)) => plan.to_string(),
            ("error", Err(error)) => format!("{error}\n"),
            (_, Ok(plan)) => format!("UNEXPECTED PLAN\n{plan}"),
            (_, Err(error)) => format!("UNEXPECTED ERROR\n{error}\n"),
        });
    });
}

#[test]
fn a_byte_order_mark_and_crlf_do_not_move_the_place_of_an_error() {
    let error = planner().plan("\u{feff}select a,\r\n  bb\r\nfrom t").unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 3: there is no column `bb`"), "{error}");
}
