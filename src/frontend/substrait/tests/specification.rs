//! Results and types as the specification has them, where the engine alone would give others.

use std::path::Path;

use base64::Engine;
use serde_json::{Value as Json, json};

use super::answers::run;
use super::build::*;
use super::writing::{all, parsed};
use crate::engine::tests::harness::{Database, in_process, optimizer};
use crate::plan::{DataType, Literal, Value};

/// The rows in order, as `a,b;c,d`, or else the error.
fn result(plan: &[u8]) -> String {
    let mut rows = run(&Database::cases(), &in_process(2, 2), plan)
        .unwrap_or_else(|error| vec![vec![error.to_string()]]);
    rows.sort();
    Vec::from_iter(rows.iter().map(|row| row.join(","))).join(";")
}

#[test]
fn plans_that_the_engine_alone_gets_wrong() {
    let folder = Path::new(file!()).with_file_name("fixtures/specification");
    for (name, expected) in [
        ("any_value_opt", "1"),
        ("avg_i64", "9007199254740993"),
        ("cast_ts_precision", "1970-01-01T00:00:01"),
        ("divide_dec", "0.00003333333;0.66666666667"),
        ("mul_dec_borrow", "100000000000000000000"),
        ("old_join_semi", "1"),
        ("power_i64", "4052555153018976267"),
        ("single_empty_left", ""),
        ("ts9999", "9999-12-31T00:00:00;9999-12-31T00:00:00"),
    ] {
        let plan = std::fs::read(folder.join(name).with_extension("substrait")).unwrap();
        assert_eq!(result(&plan), expected, "{name}");
    }
}

/// A type is `i64`, `38.6` for a decimal, `ts3` for a timestamp or `v3` for a short string.
fn data_type(name: &str) -> Json {
    match (name.split_once('.'), name.strip_prefix("ts"), name.strip_prefix('v')) {
        (Some((precision, scale)), ..) => {
            json!({"decimal": {"precision": precision, "scale": scale}})
        }
        (_, Some(precision), _) => json!({"precisionTimestamp": {"precision": precision}}),
        (.., Some(length)) => json!({"varchar": {"length": length}}),
        _ => json!({name: {}}),
    }
}

/// A table of the rows in `a:TYPE,b:TYPE;c:TYPE,d:TYPE`, and a reference to each column.
fn values(rows: &str) -> (Json, Vec<Json>) {
    let cell = |cell: &str| {
        let (text, name) = cell.split_once(':').unwrap();
        let mut literal = data_type(name);
        let (kind, fields) = literal.as_object_mut().unwrap().iter_mut().next().unwrap();
        match &**kind {
            _ if text == "NULL" => literal = json!({"null": data_type(name)}),
            "decimal" => {
                let own: DataType = format!("DECIMAL({})", name.replace('.', ",")).parse().unwrap();
                let Value::Integer(digits) = Literal::parse(text, own).unwrap().value else {
                    panic!()
                };
                fields["value"] =
                    base64::prelude::BASE64_STANDARD.encode(digits.to_le_bytes()).into();
            }
            "precisionTimestamp" => fields["value"] = text.into(),
            _ => *fields = text.into(),
        }
        json!({"literal": literal})
    };
    let first = rows.split(';').next().unwrap().split(',');
    let types = Vec::from_iter(first.map(|cell| data_type(cell.split_once(':').unwrap().1)));
    let rows =
        rows.split(';').map(|row| json!({"fields": Json::from_iter(row.split(',').map(cell))}));
    let schema = json!({"names": vec!["c"; types.len()], "struct": {"types": types}});
    let read = json!({"read": {"baseSchema": schema, "virtualTable": {"expressions": Json::from_iter(rows)}}});
    (read, (0..types.len() as i32).map(field).collect())
}

/// Each line has a function with any option, its rows, the type of its result, and that result.
const CALLS: &str = "
    divide:dec_dec | -2:10.0,3:10.0 | 31.11 | -0.66666666667
    divide:dec_dec | 9000000000000000000000000000000:38.4,7:38.4 | 38.6 | 1285714285714285714285714285714.285714
    divide:dec_dec | 1:10.0,0:10.0 | 31.11 | Divide by zero
    multiply:dec_dec | 0.0000015:38.10,0.5:38.10 | 38.6 | 0.000001
    add:dec_dec | 99999999999999999999999999999:38.0,0.1234567:38.10 | 38.6 | 99999999999999999999999999999.123457
    subtract:dec_dec | 1.5:3.1,2.25:4.2 | 5.2 | -0.75
    modulus:dec_dec | 99999999999999999999999999999999999999:38.0,0.7:2.1 | 2.1 | 0.3
    power:i64_i64 | -1:i64,-3:i64;0:i64,0:i64;2:i64,-1:i64;NULL:i64,1:i64 | i64 | -1;0;1;NULL
    power:i64_i64 | 2:i64,63:i64 | i64 | is no BIGINT
    power:dec_dec | 2:3.0,0.5:3.1 | fp64 | 1.414214
    logb:dec_dec | 10:3.0,4:3.0 | fp64 | 1.660964
    floor:dec | -99.5:3.1 | 3.0 | -100
    round:dec_i32 | 99.5:3.1,0:i32 | 4.1 | 100
    round:i64_i32 | 9007199254740993:i64,0:i32 | i64 | 9007199254740993
    avg:i64 | -9223372036854775807:i64;-9223372036854775806:i64 | i64 | -9223372036854775806
    avg:i32 | 1:i32;2:i32;2:i32 | i32 | 1
    avg:i32 | 1:i32;2:i32 | fp64 | 1.5
    avg:dec | 1:5.2;2:5.2;2:5.2 | 38.2 | 1.67
    avg:dec | 90000000000000000000000000000000000000:38.0 | 38.0 | 90000000000000000000000000000000000000
    any_value:any ignore_nulls=TRUE | NULL:i32;4:i32;NULL:i32 | i32 | 4
    divide:i32_i32 on_division_by_zero=NULL | 7:i32,0:i32;7:i32,2:i32 | i32 | 3;NULL
    modulus:i32_i32 on_domain_error=NULL | 7:i32,0:i32 | i32 | NULL
    divide:fp64_fp64 on_division_by_zero=ERROR | 7:fp64,0:fp64 | fp64 | division by zero
    divide:fp64_fp64 on_division_by_zero=ERROR | 7:fp64,2:fp64 | fp64 | 3.5
    asin:fp64 on_domain_error=ERROR | 2:fp64 | fp64 | outside the domain of asin
    like:str_str case_sensitivity=CASE_INSENSITIVE | Ab:string,a%:string | bool | true
    concat:str null_handling=IGNORE_NULLS | a:string,NULL:string | string | a
    cast | 1234567:ts6 | ts3 | 1970-01-01T00:00:01.234
    cast | 1234567:ts6 | ts1 | 1970-01-01T00:00:01.200
    cast | -1:ts9 | ts6 | 1969-12-31T23:59:59.999999
    cast | 253402214400500:ts3;0:ts3 | ts0 | 1970-01-01T00:00:00;9999-12-31T00:00:00
    cast | 123.45:5.2 | 3.1 | too large
    cast | éclair:string | v3 | écl";

#[test]
fn calls_give_the_declared_type_and_follow_their_options() {
    let mut failures = Vec::new();
    for line in CALLS.lines().skip(1) {
        let [name, rows, declared, expected] = Vec::from_iter(line.trim().split(" | "))[..] else {
            panic!()
        };
        let (name, option) = name.split_once(' ').unwrap_or((name, ""));
        let options =
            option.split_once('=').map(|(name, it)| json!([{"name": name, "preference": [it]}]));
        let (input, args) = values(rows);
        let call = with(
            with(function("and", &args), "options", options.into()),
            "outputType",
            data_type(declared),
        );
        let mut rel = match name {
            "cast" => {
                project(input, json!({"cast": {"input": args[0], "type": data_type(declared)}}))
            }
            _ if name.starts_with("avg") || name.starts_with("any_value") => fold(input, call),
            _ => project(input, json!({"scalarFunction": call})),
        };
        if let Some(project) = rel.get_mut("project") {
            project["common"] = json!({"emit": {"outputMapping": [args.len()]}});
        }
        let mut plan = plan(rel, 1);
        plan["extensions"][0]["extensionFunction"]["name"] = name.into();
        let found = result(plan.to_string().as_bytes());
        if found != expected && !(expected.contains(' ') && found.contains(expected)) {
            failures.push(format!("{line}, not {found}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn what_we_write_has_the_types_that_the_standard_derives() {
    let (database, engine) = (Database::cases(), in_process(1, 1));
    let sql = "WITH s AS (SELECT id, CAST(id AS DECIMAL(9, 2)) AS d, CAST(id AS VARCHAR) AS t, CAST(id AS DATE) AS day \
               FROM sales WHERE cust > 3) \
               SELECT count(*), avg(id), sum(d), avg(d), max(substr(t, 2, 1)), max(extract(month FROM day)) FROM s";
    let plan = database.plan(sql, optimizer(&engine)).unwrap();
    let written = parsed(&plan);
    let result_of = |name: &str| {
        let declared = all(&written, "extensionFunction").into_iter().find(|it| it["name"] == name);
        let anchor = &declared.unwrap_or_else(|| panic!("{name} in {written}"))["functionAnchor"];
        let calls = [all(&written, "measure"), all(&written, "scalarFunction")].concat();
        calls.into_iter().find(|it| it["functionReference"] == *anchor).unwrap()["outputType"]
            .clone()
    };
    let nullable = |kind: &str, fields| json!({kind: with(fields, "nullability", "NULLABILITY_NULLABLE".into())});
    assert_eq!(result_of("count:"), json!({"i64": {"nullability": "NULLABILITY_REQUIRED"}}));
    assert_eq!(result_of("avg:fp64"), nullable("fp64", json!({})));
    assert_eq!(result_of("sum:dec"), nullable("decimal", json!({"precision": 38, "scale": 2})));
    assert_eq!(result_of("avg:dec"), nullable("decimal", json!({"precision": 38, "scale": 6})));
    assert!(result_of("extract:req_req_date")["i64"].is_object());
    assert!(result_of("substring:str_i32_i32")["string"].is_object());
    assert!(written["executionBehavior"]["variableEvalMode"].is_string());
    assert!(all(&written, "read").iter().all(|read| read.get("filter").is_none()));
    let rows = run(&database, &engine, &plan.to_substrait().unwrap()).unwrap();
    assert_eq!(rows, database.run(&engine, sql).unwrap().rows);
}
