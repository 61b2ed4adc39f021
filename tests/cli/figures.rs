//! Plan diagrams, brief and paired plans, and `why` for programs.

use crate::sandbox::{Sandbox, assert_has, items, nodes, number};

#[test]
fn a_sweep_over_two_settings_is_a_plan_diagram() {
    let sandbox = Sandbox::new();
    let sweep = "sweep tpch/q12 --over workers=1,16 --over scale=1,100";
    let report = sandbox.json(sweep);
    let alone = sandbox.json("explain tpch/q12 --workers 16 --data tpch:100");
    let last = &items(&report["points"])[3];
    assert_eq!((number(&last["second_value"]), &last["cost"]), (100.0, &alone["cost"]));
    assert_has(&sandbox.ok(sweep), "Plan 2, from workers = 16, scale = 1:");
    assert_eq!(sandbox.ok(&format!("{sweep} --format svg")).matches("<title>plan ").count(), 4);
    sandbox.fails(2, "sweep tpch/q12 --over workers=1 --over workers=2", "two that differ");
}

#[test]
fn plans_show_costs_and_filters_in_brief_by_stage_and_side_by_side() {
    let sandbox = Sandbox::new();
    let explain = |options: &str| sandbox.ok(&format!("explain tpch/q14 {options}"));
    let plan = sandbox.json("explain tpch/q14");
    let (operators, fragments) = (nodes(&plan).len(), items(&plan["fragments"]).len());
    assert_eq!(explain("").matches("  [cost ").count(), operators);
    assert!(explain("").contains("need: ") && !explain("--brief").contains("need: "));
    assert_eq!(explain("--brief").matches("  [cost ").count(), operators);
    assert_eq!(explain("--stages").lines().count(), fragments + 4);
    for format in ["svg", "dot", "svg --stages"] {
        let picture = explain(&format!("--format {format}"));
        assert_has(&picture, "where l_shipdate");
        assert_has(&picture, " ms");
    }
    sandbox.write("plan.json", plan.to_string());
    let pair = explain("--stages --versus plan.json --format svg");
    assert_eq!(pair.matches("class=\"fragment\"").count(), 2 * fragments);
    assert_has(&explain("--brief --versus '--workers 1'"), "What changes:\n  - ");
    sandbox.fails(2, "explain tpch/q14 --stages --format json", "text, svg or html");
}

#[test]
fn a_change_names_the_rows_that_move_and_not_those_that_filter_them() {
    let shown = Sandbox::new().ok("explain tpch/q3 --stages --versus '--workers 1'");
    assert_has(&shown, "runtime filter, scan lineitem  hash(l_orderkey)");
    assert_has(&shown, "- remote hash(l_orderkey) of [lineitem]\n");
}

#[test]
fn why_leads_with_what_is_most_at_stake() {
    let sandbox = Sandbox::new();
    let why = sandbox.json("why tpch/q3");
    let stakes = Vec::from_iter(items(&why["decisions"]).iter().map(|it| number(&it["at_stake"])));
    assert!(stakes[0] > 0.0 && stakes.is_sorted_by(|one, next| one >= next), "{stakes:?}");
    let text = sandbox.ok("why tpch/q3");
    let first = text.split("\nNode ").nth(1).unwrap();
    assert!(first.starts_with(&format!("{}: ", why["decisions"][0]["node"])), "{first}");
    let answer = sandbox.json("why tpch/q3 'why not broadcast orders?'");
    assert!(number(&answer["other_cost"]) > number(&answer["cost"]));
}
