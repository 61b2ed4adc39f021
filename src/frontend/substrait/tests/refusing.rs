//! Plans that are refused, each with its cause and its place.

use serde_json::{Value as Json, json};

use super::build::*;
use super::{fixtures, read};
use crate::catalog::{Catalog, Table, TableColumn};
use crate::plan::{DataType, LogicalPlan};
use crate::{ErrorKind, Optimizer};

#[track_caller]
fn refuses(plan: &Json, message: &str) {
    let error = read(plan).unwrap_err();
    assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Plan, message));
}

#[test]
fn what_cannot_be_decoded() {
    let typo = json!({"filter": {"input": sales(), "conditon": field(0)}});
    let at = "at relations[0].root.input";
    refuses(
        &plan(typo, 2),
        &format!("{at}.filter: FilterRel has no field `conditon`; did you mean `condition`?"),
    );
    let join = json!({"join": {"type": 99}});
    refuses(&plan(join, 2), &format!("{at}.join.type: 99 is no valid value of this field"));
    let enhanced =
        json!({"sort": {"input": sales(), "advancedExtension": {"enhancement": {"@type": "x"}}}});
    refuses(
        &plan(enhanced, 2),
        &format!("{at}.sort.advancedExtension: an enhancement is not supported"),
    );
    for (bytes, message) in [
        (&b""[..], "the Substrait plan has no root relation"),
        (b"\x1a\x05ab", "not a Substrait plan: a field is cut short, at byte 2"),
        (b"\xa0\x06\x01", "Plan has no field `100`"),
    ] {
        let error = LogicalPlan::from_substrait(bytes, &Catalog::default()).unwrap_err();
        assert_eq!(error.to_string(), message);
    }
}

#[test]
fn what_is_malformed() {
    refuses(&plan(sales(), 3), "the root has 3 names for 2 columns");
    let beyond = project(filter(sales(), call("gt", &[field(2), int(0)])), int(0));
    refuses(
        &plan(beyond, 3),
        "at project > filter > condition > `gt:any_any`: there is no field 2 among 2",
    );
    refuses(
        &plan(filter(sales(), field(0)), 2),
        "at filter > condition: a value is INT, where it must be BOOLEAN",
    );
    let undeclared = json!({"scalarFunction": {"functionReference": 77}});
    refuses(
        &plan(project(sales(), undeclared), 3),
        "at project > expression 0: function 77 is not declared",
    );
    let stray = project(sales(), outer(0, json!({"stepsOut": 1})));
    refuses(
        &plan(stray, 3),
        "at project > expression 0: an outer reference leads to no enclosing relation",
    );
    let cycle = json!({"reference": {"subtreeOrdinal": 0}});
    refuses(&plan(cycle, 2), "at relation 0 > relation 0: the relation refers to itself");
    let negative = json!({"fetch": {"input": sales(), "countExpr": int(-2)}});
    refuses(&plan(negative, 2), "at fetch: the count must be a constant integer, at least 0");
}

#[test]
fn what_we_would_compute_otherwise() {
    let wrapping = json!([{"name": "overflow", "preference": ["SILENT"]}]);
    let sum = json!({"scalarFunction": with(function("add", &[field(0), field(1)]), "options", wrapping)});
    refuses(
        &plan(project(sales(), sum), 3),
        "at project > expression 0 > `add:i32_i32`: the option `overflow` = `SILENT` is not supported",
    );
    let in_phase = |phase: &str| {
        with(function("sum", &[field(0)]), "phase", format!("AGGREGATION_PHASE_{phase}").into())
    };
    refuses(
        &plan(fold(sales(), in_phase("INITIAL_TO_INTERMEDIATE")), 1),
        "a use of a partial aggregate other than its next phase is not supported",
    );
    refuses(
        &plan(fold(sales(), in_phase("INTERMEDIATE_TO_RESULT")), 1),
        "at aggregate > measure 0: merging the states of an aggregate that the plan does not hold is not supported",
    );
    let ties = json!({"topN": {"input": sales(), "mode": "FETCH_MODE_WITH_TIES"}});
    refuses(&plan(ties, 2), "at top_n: keeping ties is not supported");
}

#[test]
fn what_contradicts_the_catalog() {
    let columns =
        vec![TableColumn::new("id", DataType::Int), TableColumn::new("cust", DataType::Varchar)];
    let catalog = Catalog::from_iter([Table::new("sales", columns)]);
    for (input, message) in [
        (table("sale", &["id"]), "at read: there is no table `sale`; did you mean `sales`?"),
        (table("SALES", &["price"]), "at read: table `sales`: there is no column `price`"),
        (
            table("sales", &["cust"]),
            "at read: table `sales`: column `cust` is VARCHAR, but the plan says INT",
        ),
    ] {
        let error = LogicalPlan::from_substrait(plan(input, 1).to_string().as_bytes(), &catalog);
        assert_eq!(error.unwrap_err().to_string(), message);
    }
}

#[test]
fn what_is_too_large() {
    let reference = |ordinal: usize| json!({"reference": {"subtreeOrdinal": ordinal}});
    let mut doubling = plan(reference(1), 2);
    let union = |next| json!({"rel": {"set": {"op": "SET_OP_UNION_ALL", "inputs": [reference(next), reference(next)]}}});
    doubling["relations"]
        .as_array_mut()
        .unwrap()
        .extend((2..40).map(union).chain([json!({"rel": sales()})]));
    assert!(!read(&doubling).unwrap().shared.is_empty());
    let wide = json!({"set": {"op": "SET_OP_UNION_ALL", "inputs": vec![sales(); 20_001]}});
    let error = read(&plan(wide, 2)).map(drop).unwrap_err().to_string();
    assert!(error.ends_with("exceeds the limit of 20000 relations"), "{error}");

    let (open, close) = (r#"{"sort":{"input":"#.repeat(1500), "}}".repeat(1500));
    let deep = plan("HERE".into(), 2)
        .to_string()
        .replace(r#""HERE""#, &format!("{open}{}{close}", sales()));
    let error = LogicalPlan::from_substrait(deep.as_bytes(), &Catalog::default()).unwrap_err();
    assert!(
        error.to_string().ends_with("limit of 1000 levels of relations and expressions"),
        "{error}"
    );
}

#[test]
fn what_is_too_long_or_too_wide() {
    let error = LogicalPlan::from_substrait(&vec![0; (64 << 20) + 1], &Catalog::default());
    assert_eq!(error.unwrap_err().to_string(), "the plan is longer than 64 MiB");

    let grouped = json!({"aggregate": {"input": sales(), "groupings": vec![json!({}); 4097]}});
    refuses(&plan(grouped, 1), "at aggregate: the plan exceeds the limit of 4096 grouping sets");

    let names: Vec<_> = (0..2_000).map(|n| format!("c{n}")).collect();
    let wide = table("wide", &Vec::from_iter(names.iter().map(String::as_str)));
    let (open, close) = (r#"{"sort":{"input":"#.repeat(500), "}}".repeat(500));
    let sorted = plan("HERE".into(), 2_000).to_string();
    let sorted = sorted.replace(r#""HERE""#, &format!("{open}{wide}{close}"));
    let error = LogicalPlan::from_substrait(sorted.as_bytes(), &Catalog::default()).unwrap_err();
    assert!(error.to_string().ends_with("limit of 1000000 columns and terms"), "{error}");
}

/// A damaged plan is refused, or is another valid one.
#[test]
fn no_damage_makes_it_panic() {
    let (mut random, optimizer) =
        (fastrand::Rng::with_seed(0), Optimizer::builder().build().unwrap());
    let rounds = std::env::var("EXCHEQUER_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut survivors = 0;
    for path in fixtures() {
        let whole = std::fs::read(&path).unwrap();
        for _ in 0..150 * rounds {
            let mut bytes = whole.clone();
            let at = random.usize(..bytes.len());
            bytes[at] =
                if random.bool() { random.u8(..12) } else { bytes[at] ^ 1 << random.u8(..8) };
            if let Ok(plan) = LogicalPlan::from_substrait(&bytes, &Catalog::default()) {
                optimizer
                    .optimize(&plan)
                    .unwrap_or_else(|error| panic!("{path:?}, byte {at}: {error}"));
                survivors += 1;
            }
        }
    }
    assert!(survivors > 100, "only {survivors} plans got past the decoder");
}
