//! Plans that are read, without an engine.

use prost::Message;
use serde_json::{Value as Json, json};

use super::build::*;
use super::{fixtures, optimized, read};
use crate::catalog::Catalog;
use crate::frontend::substrait::decode::decode;
use crate::plan::{LogicalPlan, Operator};

fn read_bytes(bytes: &[u8]) -> LogicalPlan {
    LogicalPlan::from_substrait(bytes, &Catalog::default()).unwrap()
}

#[test]
fn a_plan_reads_the_same_as_json_and_in_the_current_version() {
    for path in fixtures() {
        let bytes = std::fs::read(&path).unwrap();
        let (current, expected) = (decode(&bytes).unwrap(), read_bytes(&bytes));
        assert_eq!(read_bytes(&current.encode_to_vec()), expected, "{path:?}");
        assert_eq!(read_bytes(&serde_json::to_vec(&current).unwrap()), expected, "{path:?}");
        optimized(&expected);
    }
}

/// The crate's own decoder would drop the keys, and leave one row.
#[test]
fn the_keys_of_a_distinct_survive() {
    let plan = read_bytes(include_bytes!("fixtures/distinct.substrait"));
    let keys = plan.nodes.iter().filter_map(|node| match &node.operator {
        Operator::Aggregate(aggregate) => Some(aggregate.keys.len()),
        _ => None,
    });
    assert_eq!(keys.collect::<Vec<_>>(), [2, 2]);
}

#[test]
fn constants_are_folded_and_conditions_reach_their_scans() {
    let text = optimized(&read_bytes(include_bytes!("fixtures/dates.substrait"))).to_string();
    let filter = "where: sold >= DATE '2024-02-29' AND price >= 5.00 AND price <= 80.50";
    assert!(text.contains(filter), "{text}");
}

#[test]
fn dropped_fields_mean_what_their_successors_do() {
    let fetch = |fields: Json| json!({"fetch": with(fields, "input", sales())});
    let rows = |count: i64| json!({"literal": {"i64": count}});
    let virtual_table = |rows: Json| {
        let types = json!([{"i32": {}}, {"precisionTimestamp": {"precision": 6}}]);
        json!({"read": {"virtualTable": rows, "baseSchema": {"names": ["a", "b"], "struct": {"types": types}}}})
    };
    let moment = json!({"literal": {"precisionTimestamp": {"value": 5, "precision": 6}}});
    let hash_join = |keys: Json| {
        let join = with(with(keys, "left", sales()), "right", table("refunds", &["cust"]));
        json!({"hashJoin": with(join, "type", "JOIN_TYPE_LEFT_SEMI".into())})
    };
    let (left, right) = (&field(1)["selection"], &field(0)["selection"]);
    let old_call =
        json!({"scalarFunction": with(function("gt", &[]), "args", json!([field(0), int(3)]))});
    for (old, new) in [
        (
            fetch(json!({"offset": 2, "count": "3"})),
            fetch(json!({"offsetExpr": rows(2), "countExpr": rows(3)})),
        ),
        (fetch(json!({"offset": 2, "count": -1})), fetch(json!({"offset_expr": rows(2)}))),
        (
            virtual_table(json!({"values": [{"fields": [{"i32": 1}, {"timestamp": 5}]}]})),
            virtual_table(json!({"expressions": [{"fields": [int(1), moment]}]})),
        ),
        (
            hash_join(json!({"leftKeys": [left], "rightKeys": [right]})),
            hash_join(
                json!({"keys": [{"left": left, "right": right, "comparison": {"simple": 1}}]}),
            ),
        ),
        (filter(sales(), old_call), filter(sales(), call("gt", &[field(0), int(3)]))),
    ] {
        assert_eq!(read(&plan(old, 2)).unwrap(), read(&plan(new, 2)).unwrap());
    }
    let none = read(&plan(fetch(json!({"countExpr": rows(0)})), 2)).unwrap();
    let old = with(plan(fetch(json!({})), 2), "version", json!({"minorNumber": 42}));
    assert_eq!(read(&old).unwrap(), none);
}

/// The crate's own decoders stop at about 30.
#[test]
fn a_long_chain_of_conditions_is_read() {
    let long = crate::frontend::substrait::with_stack_for(usize::MAX, || {
        let test = |bound| call("gt", &[field(0), int(bound)]);
        let chain = (1..300).fold(test(0), |chain, bound| {
            let mut both = call("and", &[int(0), test(bound)]);
            both["scalarFunction"]["arguments"][0]["value"] = chain;
            both
        });
        decode(plan(filter(sales(), chain), 2).to_string().as_bytes()).unwrap().encode_to_vec()
    });
    let Operator::Scan(scan) = &read_bytes(&long).nodes[0].operator else { panic!("no scan") };
    assert_eq!(scan.filter.as_ref().unwrap().conjuncts().len(), 300);
}

#[test]
fn an_unknown_function_passes_through_under_its_full_name() {
    let greatest =
        with(function("greatest", &[field(0), field(1)]), "outputType", json!({"i32": {}}));
    let plan = read(&plan(project(sales(), json!({"scalarFunction": greatest})), 3)).unwrap();
    assert!(optimized(&plan).to_substrait_json().unwrap().contains(r#""name": "greatest:any""#));
}
