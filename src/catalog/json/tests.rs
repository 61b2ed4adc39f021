use quickcheck::{Arbitrary, Gen};
use serde_json::{Value as Json, json};

use super::*;
use crate::ErrorKind;
use crate::catalog::{Layout, StoredOrder, Table, TableColumn};
use crate::plan::{DataType, Literal, Value};
use crate::property::HashFunction;

const FIXTURE: &str = include_str!("../fixtures/version-1.json");

#[test]
fn the_first_version_still_loads() {
    let catalog = Catalog::from_json(FIXTURE).unwrap();
    let sales = catalog.table("sales").unwrap();
    let function = HashFunction { name: Some("murmur3".into()), buckets: Some(64) };
    assert_eq!(sales.layout, Layout::Hash(vec![1], function));
    assert_eq!(sales.sorted_by[1], StoredOrder { column: 2, descending: true, nulls_first: false });
    assert_eq!(sales.columns[0].statistics.max, Some(9_007_199_254_740_993i64.into()));
    assert_eq!(sales.columns[1].statistics.frequent, [(7.into(), 0.4)]);
    assert_eq!(sales.columns[3].statistics.min.as_ref().unwrap().value, Value::Integer(-5));
    assert_eq!(catalog.to_json(), FIXTURE);
}

#[test]
fn layouts_by_ranges_still_load() {
    let text = include_str!("../fixtures/version-1-ranges.json");
    let catalog = Catalog::from_json(text).unwrap();
    let bounds = [250_000i64, 500_000, 750_000].map(|bound| vec![bound.into()]);
    assert_eq!(catalog.table("nodes").unwrap().layout, Layout::Range(vec![0], bounds.into()));
    assert_eq!(Catalog::from_json(&catalog.to_json()).unwrap().tables(), catalog.tables());
    let error = Catalog::from_json(&text.replace(r#", "m"]"#, "]")).unwrap_err().to_string();
    assert!(
        error.contains("`visits`: `layout`: `bounds`: expected a value for each of 2"),
        "{error}"
    );
}

const SAMPLES: &str = include_str!("../fixtures/version-1-samples.json");

#[test]
fn histograms_and_samples_still_load() {
    let catalog = Catalog::from_json(SAMPLES).unwrap();
    let sales = catalog.table("sales").unwrap();
    assert_eq!(sales.columns[1].statistics.histogram[3].value, Value::Integer(1999));
    assert_eq!(*sales.sample.as_ref().unwrap().links[0].degrees.counts, [2100.0, 0.0]);
    assert_eq!(catalog.to_json(), SAMPLES);
}

#[test]
fn a_fault_in_a_histogram_or_a_sample_is_named() {
    for (old, new, expected) in [
        ("0.5,4,4,", "0.5,4,3,", "column `total`: `histogram` has 4.00 before 3.00"),
        ("0.5,4,4,19.99,", "", "needs at least two bounds"),
        ("\"2020-01-01\"", "2020", "`histogram`: `2020` is not a DATE"),
        (
            "1000 1000 1000 1000",
            "1000 -5 1000 1000",
            "`sample`: `weights`: number 2 cannot be `-5`",
        ),
        ("7 7 - 9", "7 7 -", "column `shop`: it has 3 numbers for 4 weights"),
        ("7 7 - 9", "7 7 - inf", "number 4 cannot be `inf`"),
        ("0 0 - -1", "0 2 - -1", "link `shop`: `parents`: number 2 cannot be `2`"),
        ("2100 0", "2100", "`degrees`: it has 1 numbers for 2 weights"),
        ("\"0 -\"", "\"1 -\"", "table `shops`: `sample`: column `city`: number 1"),
    ] {
        assert_refused(&SAMPLES.replace(old, new), expected);
    }
}

#[test]
fn letter_case_and_a_byte_order_mark_do_not_matter() {
    let catalog = Catalog::from_json(
        "\u{feff}{\"Version\": 1, \"TABLES\": [{\"name\": \"t\", \"primary_key\": [\"A\"],\r\n\
         \"layout\": {\"kind\": \"SINGLE\"}, \"foreign_keys\": [{\"columns\": [\"a\"], \"table\": \"T\"}],\
         \"columns\": [{\"name\": \"a\", \"type\": \"int\", \"max\": 1e3}]}]}",
    )
    .unwrap();
    let table = &catalog.tables()[0];
    assert_eq!((&table.primary_key[..], &table.layout), (&[0][..], &Layout::Single));
    assert_eq!(&*table.foreign_keys[0].table, "t");
    assert_eq!(table.columns[0].statistics.max, Some(1000.into()));
    assert!(!table.columns[0].nullable);
}

#[track_caller]
fn assert_refused(text: &str, expected: &str) {
    let error = Catalog::from_json(text).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Catalog);
    assert!(error.to_string().contains(expected), "{error}");
}

#[test]
fn a_fault_in_a_table_is_named() {
    for (pointer, value, expected) in [
        ("/rows", json!(-1), "table `sales`: `rows`: expected a number, at least 0, found -1"),
        ("/rows", json!(10), "column `shop`: `distinct` (900) is above the table's `rows` (10)"),
        ("/name", json!("shops"), "two tables are named `shops`"),
        ("/name", json!(null), "table 1: `name` is missing"),
        ("/primary_key", json!(["idd"]), "no column `idd`; did you mean `id`?"),
        ("/primary_key", json!(["id", "ID"]), "`primary_key`: it names `id` twice"),
        ("/primary_key", json!(["shop"]), "`null_fraction` is 0.01, but the column is in the"),
        ("/foreign_keys/0/table", json!("shop"), "no table `shop`; did you mean `shops`?"),
        ("/foreign_keys/0/columns", json!(["id", "shop"]), "the `primary_key` of `shops` has 1"),
        ("/layout/kind", json!("hashed"), "did you mean `hash`?"),
        ("/layout/keys", json!([]), "`layout`: `keys`: it must name at least one column"),
        ("/layout/buckets", json!(0), "`buckets`: expected a whole number, at least 1"),
        ("/columns/2/name", json!("id"), "two columns are named `id`"),
        ("/columns/2/type", json!("DAET"), "column `sold`: type `DAET` is unknown; did you mean"),
        ("/columns/2/min", json!("2025-01-01"), "`min` (2025-01-01) is above `max` (2024-12-31)"),
        ("/columns/2/min", json!("soon"), "`min`: `soon` is not a DATE"),
        ("/columns/1/null_fraction", json!(1.5), "`null_fraction`: expected a number from 0 to 1"),
        ("/columns/1/null_fraction", json!(0.7), "add up to 1.100"),
        ("/columns/1/distinct", json!(901), "only 900 values lie from `min` to `max`"),
        ("/columns/1/distinct", json!(0), "`frequent` lists 1 values, but `distinct` is 0"),
        ("/columns/1/frequent/0/value", json!(0), "lists 0, which is not between"),
        ("/columns/4", json!({"name": "a", "type": "INT", "distnct": 1}), "mean `distinct`?"),
    ] {
        let mut json: Json = FIXTURE.parse().unwrap();
        *json["tables"][0].pointer_mut(pointer).unwrap() = value;
        assert_refused(&json.to_string(), expected);
    }
}

#[test]
fn a_fault_in_the_file_is_named() {
    assert_refused(r#"{"version": 2, "relations": []}"#, "catalog version 2 is unknown");
    assert_refused(r#"{"tables": []}"#, "`version` is missing");
    assert_refused("[]", "expected an object, found a list");
    assert_refused("{\"version\": 1,\n \"tables\": [,]}", "\n  \"tables\": [,]}");
    assert_refused("{\"version\": 1,\n \"tables\": [,]}", "line 2, column 13");
    assert_refused(r#"{"version": 1, "tables": [], "tables": []}"#, "`tables` twice");
    assert_refused(r#"{"version": 1, "tables": [], "Tables": []}"#, "`tables` is there twice");
    assert_refused(r#"{"verison": 1}"#, "is `verison` misspelt?");
}

#[test]
fn each_limit_holds_just_past_it() {
    let nested = |depth: usize| {
        let comment = "[".repeat(depth - 1) + &"]".repeat(depth - 1);
        format!(r#"{{"version": 1, "comment": {comment}}}"#)
    };
    assert!(Catalog::from_json(&nested(32)).is_ok());
    assert_refused(&nested(33), "nests more than 32 levels");
    assert_refused(&"?".repeat(64 << 20), "not JSON");
    assert_refused(&"?".repeat((64 << 20) + 1), "longer than 64 MiB");
}

fn random_literal(random: &mut Gen) -> Literal {
    let wide = i128::arbitrary(random) % 10i128.pow(u32::arbitrary(random) % 39);
    let decimal = DataType::Decimal { precision: 38, scale: u8::arbitrary(random) % 39 };
    let integer = |value: i128, data_type| Literal { value: Value::Integer(value), data_type };
    let choices = [
        bool::arbitrary(random).into(),
        i64::arbitrary(random).into(),
        Some(f64::arbitrary(random)).filter(|x| !x.is_nan()).unwrap_or(-0.0).into(),
        String::arbitrary(random).as_str().into(),
        integer(wide, decimal),
        integer(i16::arbitrary(random).into(), DataType::Date),
        integer(i64::arbitrary(random).into(), DataType::Timestamp),
    ];
    random.choose(&choices).unwrap().clone()
}

fn random_table(random: &mut Gen) -> Table {
    let count = 1 + usize::arbitrary(random) % 5;
    let columns = (0..count).map(|index| {
        let value = random_literal(random);
        let name = format!("{index}{}", String::arbitrary(random));
        let mut column = TableColumn::new(&name, value.data_type.clone());
        column.statistics.width = Option::<u16>::arbitrary(random).map(|x| f64::from(x) / 7.0);
        column.statistics.run_length = Option::<u8>::arbitrary(random).map(f64::from);
        column.statistics.frequent =
            vec![(value.clone(), f64::from(u8::arbitrary(random)) / 255.0)];
        column.statistics.min = Some(value);
        column
    });
    let mut table = Table::new("t", columns.collect());
    table.rows = Option::<u64>::arbitrary(random).map(|rows| rows as f64);
    table.set_primary_key((0..count).filter(|_| bool::arbitrary(random)).collect());
    let hash = Layout::Hash(vec![count - 1], HashFunction::default());
    table.layout = random.choose(&[Layout::Spread, Layout::Single, hash]).unwrap().clone();
    let (descending, nulls_first) = Arbitrary::arbitrary(random);
    table.sorted_by = vec![StoredOrder { column: 0, descending, nulls_first }];
    table
}

#[test]
fn random_catalogs_survive_a_round_trip() {
    for seed in 0..500 {
        let mut catalog = Catalog::default();
        catalog.add(random_table(&mut Gen::from_size_and_seed(8, seed)));
        assert_eq!(Catalog::from_json(&catalog.to_json()), Ok(catalog), "seed {seed}");
    }
}
