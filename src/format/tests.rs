use serde_json::{Value as Json, json};

use super::Names;
use super::text::{byte_size, row_count};
use crate::ErrorKind;
use crate::catalog::{Catalog, Table, TableColumn};
use crate::plan::*;
use crate::property::{Have, Need, StreamHave, WorkerHave, WorkerNeed};
use crate::testing::placed::Draft;

/// A join below a split aggregate, with estimates, a reason and a measurement.
pub(super) fn sample() -> DistributedPlan {
    let draft = Draft::new(4, 2);
    let sales = draft.scan("sales(id, shop, total) key(id)").keep("shop, total");
    let shops = draft.scan("shops(id, region) key(id)").remote("broadcast");
    let joined = sales.filter("0 < total").join(JoinKind::Inner, shops, "shop = id");
    let partial = joined.aggregate(Step::Partial, "region", "sum total, count");
    let mut plan = partial.shuffle("region").merge(Step::Final, "region").gathered();
    let gather = &mut plan.fragments[0].root.inputs[0];
    (gather.rows, gather.bytes, gather.rule) = (12345.6, 2e6, Some("gather".into()));
    gather.enforcement = Some(Box::new(Enforcement {
        need: Need { workers: WorkerNeed::Single, ..Need::default() },
        have: Have { workers: WorkerHave::Unknown, streams: StreamHave::Fixed, sorted: Vec::new() },
    }));
    gather.measured = Some(Measurement {
        rows: 7,
        bytes: Some(168),
        rows_per_task: vec![7],
        ..Default::default()
    });
    plan
}

fn edited(edit: impl FnOnce(&mut Json)) -> crate::Result<DistributedPlan> {
    let mut json = serde_json::from_str(&sample().to_json()).unwrap();
    edit(&mut json);
    DistributedPlan::from_json(&json.to_string())
}

/// The sample's remote hash.
fn shuffle(json: &mut Json) -> &mut Json {
    &mut json["fragments"][1]["root"]["inputs"][0]["inputs"][0]
}

#[test]
fn the_text_plan_shows_fragments_rows_and_reasons() {
    assert_eq!(sample().to_string(), include_str!("fixtures/plan.txt"));
}

#[test]
fn a_file_of_version_1_always_loads() {
    assert_eq!(DistributedPlan::from_json(include_str!("fixtures/plan-v1.json")), Ok(sample()));
}

#[test]
fn json_has_the_promised_fields() {
    let mut json: Json = serde_json::from_str(&sample().to_json()).unwrap();
    assert_eq!((&json["version"], &json["cost"]), (&json!(1), &json!(0)));
    let expected = json!({"op": "exchange", "scope": "remote", "kind": "hash",
        "keys": ["shops.region"], "source": 2, "rows": 0, "inputs": []});
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(shuffle(&mut json)[key], *value, "{key}");
    }
    assert_eq!(json["fragments"][1]["root"]["step"], "final");
    assert_eq!(json["fragments"][0]["root"]["inputs"][0]["actual_rows"], 7);
}

#[test]
fn a_wrong_edit_loads_and_is_refused_by_the_verifier() {
    let fault = |edit: fn(&mut Json)| edited(edit).unwrap().verify().unwrap_err().to_string();
    for (message, expected) in [
        (fault(|json| shuffle(json)["kind"] = "round_robin".into()), "on the wrong workers"),
        (fault(|json| shuffle(json)["kind"] = "broadcast".into()), "once per worker"),
        (fault(|json| shuffle(json)["kind"] = "merge".into()), "a merge needs an order"),
        (fault(|json| shuffle(json)["keys"] = json!([])), "a hash needs keys"),
        (fault(|json| shuffle(json)["keys"] = json!(["total"])), "reads column `total`"),
        (fault(|json| shuffle(json)["source"] = 1.into()), "reads fragment 2"),
        (fault(|json| json["fragments"][1]["root"]["step"] = "single".into()), "a final aggregate"),
        (fault(|json| _ = json["fragments"].as_array_mut().unwrap().remove(2)), "no fragment 2"),
        (
            fault(|json| {
                *shuffle(json) = json["fragments"].as_array_mut().unwrap().remove(2)["root"].take()
            }),
            "need: workers clustered(region)",
        ),
    ] {
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_right_edit_needs_no_care_for_what_follows_from_it() {
    let plan = edited(|json| {
        shuffle(json)["keys"] = json!(["region"]);
        shuffle(json)["buckets"] = 16.into();
        let input = shuffle(json).take();
        *shuffle(json) =
            json!({"op": "exchange", "scope": "local", "kind": "gather", "inputs": [input]});
        json["fragments"][0]["root"]["inputs"][0]["source"] = 9.into();
        json["fragments"][1]["id"] = 9.into();
        json["fragments"].as_array_mut().unwrap().reverse();
    });
    let plan = plan.unwrap();
    assert_eq!(plan.verify(), Ok(()));
    assert!(
        plan.to_string().contains("Fragment 2 [unknown] on 4 tasks, sends by hash(region) in 16")
    );
}

#[test]
fn an_unreadable_file_is_refused_with_its_place() {
    let fault = |edit: fn(&mut Json)| edited(edit).unwrap_err();
    let text = |text| DistributedPlan::from_json(text).unwrap_err();
    for (error, expected) in [
        (fault(|json| json["version"] = 3.into()), "the plan is of version 3"),
        (
            fault(|json| json["cluster"]["workers"] = 0.into()),
            "`cluster`: workers must be from 1 to 1000000, not 0",
        ),
        (
            fault(|json| shuffle(json)["kind"] = "hsah".into()),
            "fragment 1: node 4 (exchange): `kind`:",
        ),
        (fault(|json| shuffle(json)["key"] = 1.into()), "did you mean `keys`?"),
        (
            fault(|json| shuffle(json)["keys"][0] = "shops.regon".into()),
            "did you mean `shops.region`?",
        ),
        (fault(|json| shuffle(json)["keys"][0] = "id".into()), "several columns are named `id`"),
        (
            fault(|json| shuffle(json)["rows"] = (-1).into()),
            "`rows`: expected a number, at least 0",
        ),
        (
            fault(|json| shuffle(json)["buckets"] = "many".into()),
            "node 4 (exchange): `buckets`: expected a whole number",
        ),
        (
            fault(|json| shuffle(json)["keys"][0] = "nope".into()),
            "fragment 1: node 4 (exchange): `keys`: item 1: there is no",
        ),
        (fault(|json| json["tables"] = json!([])), "has no table `sales`"),
        (text("{\n  \"version\": 1,,"), "line 2, column 16: the plan is not JSON"),
        (text(r#"{"version": 1, "version": 1}"#), "has `version` twice"),
        (text("[]"), "expected an object, found a list"),
        (text(""), "the plan is not JSON"),
    ] {
        assert_eq!(error.kind(), ErrorKind::Plan);
        assert!(error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn deep_plans_load_up_to_the_limit() {
    let load = |plan: DistributedPlan| {
        let loaded = DistributedPlan::from_json(&plan.to_json())?;
        loaded.verify()?;
        Ok::<_, crate::Error>((loaded.nodes().count(), loaded.to_string().len()))
    };
    let tall = |height| {
        let scan = Draft::new(1, 1).scan("t(a)");
        let top = (0..height).fold(scan, |input, _| input.filter("a < 1"));
        stacker::grow(64 << 20, || top.output(""))
    };
    let nested = |depth| {
        let scan = Draft::new(1, 1).scan("t(a)");
        let condition = (0..depth).fold(scan.expr("a < 1"), |inner, _| Expr::Not(inner.into()));
        stacker::grow(64 << 20, || scan.then(Operator::Filter(condition), &[]).output(""))
    };
    let (nodes, text_bytes) = load(tall(2000)).unwrap();
    assert_eq!(nodes, 2002);
    assert!(text_bytes < 300 * nodes);
    assert_eq!(load(nested(2000)).unwrap().0, 3);
    for too_deep in [load(tall(2050)), load(nested(2050))] {
        assert!(too_deep.unwrap_err().to_string().contains("more than 4096 levels"));
    }
}

#[test]
fn each_limit_of_a_file_holds_just_past_it() {
    let fault = |text: String| DistributedPlan::from_json(&text).unwrap_err().to_string();
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert_eq!(fault(nested(4096)), "expected an object, found a list");
    assert_eq!(fault(nested(4097)), "the plan nests more than 4096 levels deep");
    assert_eq!(fault("?".repeat((64 << 20) + 1)), "the plan is longer than 64 MiB");
    assert!(fault("?".repeat(64 << 20)).contains("not JSON"));
    let tokens = format!("[{}null]", "[],".repeat(3_999_999));
    assert_eq!(fault(tokens), "the plan has more than 8000000 tokens");
    let workers = |count: u32| edited(|json| json["cluster"]["workers"] = count.into());
    assert!(workers(1_000_000).is_ok());
    assert!(workers(1_000_001).unwrap_err().to_string().contains("from 1 to 1000000, not"));
}

#[test]
fn a_byte_order_mark_and_other_line_ends_do_not_matter() {
    let text = format!("\u{feff}{}", sample().to_json().replace('\n', "\r\n"));
    assert_eq!(DistributedPlan::from_json(&text), Ok(sample()));
}

#[test]
fn letter_case_comments_and_nulls_do_not_matter() {
    let plan = edited(|json| {
        let node = shuffle(json).as_object_mut().unwrap();
        node.remove("scope");
        node.extend(
            [("SCOPE", json!("Remote")), ("comment", json!([1])), ("ordered", Json::Null)]
                .map(|(key, value)| (key.to_owned(), value)),
        );
    });
    assert_eq!(plan, Ok(sample()));
}

#[test]
fn awkward_names_and_values_survive() {
    let draft = Draft::new(1, 1);
    let names = ["a", "a", "#2.a", "t.a", "", "line\nbreak \"é\" \u{1f600}", "op"];
    let literals = [
        Literal::from(-f64::NAN),
        Literal::from(-0.0),
        Literal::from(i64::MIN),
        Literal::from("NULL"),
        Literal::null(DataType::Varchar),
        Literal { value: Value::Integer(i32::MAX.into()), data_type: DataType::Date },
        Literal::parse("1 day", DataType::Other("Interval(DayTime)".into())).unwrap(),
    ];
    let scan = draft.scan("t(a)");
    let computed = names.iter().zip(literals).map(|(name, literal)| {
        (draft.column(name, literal.data_type.clone()), Expr::Literal(literal))
    });
    let computed: Vec<_> = computed.collect();
    let added: Vec<_> = computed.iter().map(|(column, _)| *column).collect();
    let plan = scan.then(Operator::Project(computed), &added).output("");
    assert_eq!(DistributedPlan::from_json(&plan.to_json()).as_ref(), Ok(&plan));
    assert!(plan.to_string().contains(r"line\nbreak"));
}

#[test]
fn whatever_table_a_host_builds_survives() {
    let column = |name, data_type| TableColumn::new(name, data_type);
    let wide = DataType::Decimal { precision: 76, scale: 40 };
    let odd = [column("a", wide), column("a", DataType::Int), column("", DataType::State)];
    let mut keyed = Table::new("t", odd.into());
    keyed.set_primary_key(vec![1]);
    for table in [keyed, Table::new("t", Vec::new())] {
        let mut plan = Draft::new(1, 1).scan("t(a)").output("");
        let Operator::Scan(scan) = &mut plan.fragments[0].root.inputs[0].operator else { panic!() };
        scan.columns[0].1 = 1;
        scan.columns.truncate(table.columns.len());
        scan.table = table.clone().into();
        assert_eq!(DistributedPlan::from_json(&plan.to_json()), Ok(plan));
        let catalog = Catalog::from_iter([table]);
        assert_eq!(Catalog::from_json(&catalog.to_json()), Ok(catalog));
    }
}

#[test]
fn expressions_are_bracketed_only_where_needed() {
    let scan = Draft::new(1, 1).scan("t(a, b)");
    let (sum, less) = (scan.expr("a + b"), scan.expr("a < 1"));
    let call = |function: &str, args| Expr::call(function, args, DataType::BigInt);
    let names = Names::new(&scan.clone().output("").columns);
    for (expr, text) in [
        (call("*", vec![sum.clone(), scan.expr("a * 2")]), "(a + b) * (a * 2)"),
        (call("-", vec![sum.clone(), sum.clone()]), "a + b - (a + b)"),
        (
            Expr::And(vec![Expr::Or(vec![less.clone(); 2]), less.clone()]),
            "(a < 1 OR a < 1) AND a < 1",
        ),
        (Expr::Not(Expr::IsNull(sum.clone().into()).into()), "a + b IS NOT NULL"),
        (call("like", vec![scan.expr("a"), "it's%".into()]), "a LIKE 'it''s%'"),
        (call("case", vec![less, sum, 0.into()]), "CASE WHEN a < 1 THEN a + b ELSE 0 END"),
    ] {
        assert_eq!(names.expr(&expr), text);
    }
}

#[test]
fn numbers_are_short() {
    let rows = [0.0, 0.2, 9999.0, 12345.0, 999_999.0, 6.001e6, 1e30].map(row_count);
    assert_eq!(rows, ["0", "<1", "9999", "12.3K", "1.00M", "6.00M", "1.00e30"]);
    assert_eq!([64.0, 1500.0, 2.5e11].map(byte_size), ["64 B", "1.50 kB", "250 GB"]);
}

#[test]
fn a_file_of_version_2_always_loads_and_no_edit_can_misplace_its_filter() {
    let text = include_str!("fixtures/plan-v2.json");
    let plan = DistributedPlan::from_json(text).unwrap();
    assert_eq!((plan.verify(), plan.version()), (Ok(()), 2));
    for (old, new, fault) in [
        (r#""kind": "inner""#, r#""kind": "left""#, "may drop rows that count"),
        (r#""kind": "broadcast""#, r#""kind": "round_robin""#, "needs every part of the filter"),
        (
            r#""runtime_filter", "keys": ["lineitem.l_orderkey"]"#,
            r#""runtime_filter", "keys": ["lineitem.l_partkey"]"#,
            "combines rows whose keys differ",
        ),
    ] {
        let edited = text.split_whitespace().collect::<Vec<_>>().join(" ").replace(old, new);
        let error = DistributedPlan::from_json(&edited).unwrap().verify().unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
    }
}

#[test]
fn widths_trees_ranges_and_grids_always_load() {
    let text = include_str!("fixtures/plan-v2-clusters.json");
    let plan = DistributedPlan::from_json(text).unwrap();
    assert_eq!((plan.verify(), plan.version()), (Ok(()), 2));
    let value = |text: &str| serde_json::from_str::<serde_json::Value>(text).unwrap();
    assert_eq!(value(&plan.to_json())["fragments"], value(text)["fragments"]);
}
