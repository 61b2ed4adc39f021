//! Substrait plans by hand, on tables of `tests/cases`.

use serde_json::{Value as Json, json};

const FUNCTIONS: [&str; 10] = [
    "and:bool",
    "equal:any_any",
    "gt:any_any",
    "add:i32_i32",
    "count:any",
    "sum:i32",
    "concat:str_str",
    "greatest:any",
    "not:bool",
    "sum0:i32",
];

pub fn plan(input: Json, columns: usize) -> Json {
    let declare =
        |(anchor, name)| json!({"extensionFunction": {"functionAnchor": anchor, "name": name}});
    let names: Vec<_> = (0..columns).map(|column| format!("c{column}")).collect();
    json!({
        "extensions": FUNCTIONS.iter().enumerate().map(declare).collect::<Json>(),
        "relations": [{"root": {"input": input, "names": names}}],
    })
}

/// Reads these `INT` columns.
pub fn table(name: &str, columns: &[&str]) -> Json {
    let types = vec![json!({"i32": {}}); columns.len()];
    json!({"read": {"namedTable": {"names": [name]}, "baseSchema": {"names": columns, "struct": {"types": types}}}})
}

pub fn sales() -> Json {
    table("sales", &["id", "cust"])
}

pub fn field(position: i32) -> Json {
    json!({"selection": {"directReference": {"structField": {"field": position}}, "rootReference": {}}})
}

pub fn outer(position: i32, target: Json) -> Json {
    json!({"selection": {"directReference": {"structField": {"field": position}}, "outerReference": target}})
}

pub fn int(value: i32) -> Json {
    json!({"literal": {"i32": value}})
}

/// The fields of any kind of call.
pub fn function(name: &str, args: &[Json]) -> Json {
    let anchor = FUNCTIONS.iter().position(|known| known.split(':').next() == Some(name)).unwrap();
    let arguments: Json = args.iter().map(|arg| json!({"value": arg})).collect();
    json!({"functionReference": anchor, "arguments": arguments})
}

pub fn call(name: &str, args: &[Json]) -> Json {
    json!({"scalarFunction": function(name, args)})
}

pub fn filter(input: Json, condition: Json) -> Json {
    json!({"filter": {"input": input, "condition": condition}})
}

pub fn project(input: Json, expr: Json) -> Json {
    json!({"project": {"input": input, "expressions": [expr]}})
}

pub fn fold(input: Json, measure: Json) -> Json {
    json!({"aggregate": {"input": input, "measures": [{"measure": measure}]}})
}

/// The object with one more field.
pub fn with(mut object: Json, name: &str, value: Json) -> Json {
    object[name] = value;
    object
}
