//! Respells the fields that Substrait has dropped as those that replaced them.

use serde_json::{Map, Value as Json, json};

use super::integer;
use super::schema::PLAN;
use crate::Result;
use crate::frontend::substrait::malformed;

type Fields = Map<String, Json>;

/// Until this version a fetch always had a count, and one of 0 was not written.
const OPTIONAL_COUNT_SINCE: u64 = 63;

const MICROSECONDS: u32 = 6;
const TIMES: [(&str, &str); 3] = [
    ("timestamp", "precisionTimestamp"),
    ("timestampTz", "precisionTimestampTz"),
    ("time", "precisionTime"),
];

pub(super) fn minor_version(plan: &Json) -> Option<u64> {
    let version = &plan["version"];
    integer(version.get("minorNumber").or(version.get("minor_number"))?)?.try_into().ok()
}

/// Where a message has both an old field and the new one, the new one holds.
pub(super) fn upgrade(
    message: &str,
    fields: &mut Fields,
    minor_version: Option<u64>,
) -> Result<()> {
    match message {
        PLAN => replace(fields, "extensionUris", "extensionUrns", |uris| uris),
        "Uri" => {
            replace(fields, "extensionUriAnchor", "extensionUrnAnchor", |anchor| anchor);
            replace(fields, "uri", "urn", |uri| uri);
        }
        _ if message.starts_with("extensions.SimpleExtensionDeclaration.") => {
            replace(fields, "extensionUriReference", "extensionUrnReference", |anchor| anchor);
        }
        "ReadRel.VirtualTable" => replace(fields, "values", "expressions", |rows| {
            each(rows, |mut row| {
                wrap("fields", each(row["fields"].take(), |cell| wrap("literal", cell)))
            })
        }),
        "FetchRel" => fetch(fields, minor_version),
        "AggregateRel" => aggregate(fields),
        "HashJoinRel" | "MergeJoinRel" => join_keys(fields)?,
        "Expression.ScalarFunction" | "Expression.WindowFunction" | "AggregateFunction" => {
            replace(fields, "args", "arguments", |args| each(args, |arg| wrap("value", arg)));
        }
        "Expression.Literal" => TIMES.iter().for_each(|(old, new)| {
            replace(fields, old, new, |value| json!({"value": value, "precision": MICROSECONDS}));
        }),
        "Type" => TIMES.iter().for_each(|(old, new)| {
            replace(fields, old, new, |_| json!({"precision": MICROSECONDS}));
        }),
        "Expression.Literal.IntervalDayToSecond" if fields.contains_key("microseconds") => {
            fields.insert("precision".into(), MICROSECONDS.into());
            replace(fields, "microseconds", "subseconds", |count| count);
        }
        _ => {}
    }
    Ok(())
}

/// These had no side while only the left input could be kept. Their numbers stayed.
pub(super) fn join_kind(enumeration: &str, value: &mut Json) {
    let kind = value.as_str().and_then(|name| name.strip_prefix("JOIN_TYPE_"));
    if let ("JoinRel.JoinType", Some(kind @ ("SEMI" | "ANTI" | "SINGLE"))) = (enumeration, kind) {
        *value = format!("JOIN_TYPE_LEFT_{kind}").into();
    }
}

fn fetch(fields: &mut Fields, minor_version: Option<u64>) {
    if minor_version.is_some_and(|it| it < OPTIONAL_COUNT_SINCE)
        && !fields.contains_key("offsetExpr")
    {
        fields.entry("count").or_insert(0.into());
    }
    if fields.get("count").and_then(integer) == Some(-1) {
        fields.remove("count");
    }
    for (old, new) in [("offset", "offsetExpr"), ("count", "countExpr")] {
        replace(fields, old, new, |rows| json!({"literal": {"i64": rows}}));
    }
}

/// Each grouping held its own expressions, and one that several held was a single column.
fn aggregate(fields: &mut Fields) {
    let mut keys = items(fields.remove("groupingExpressions"));
    let is_current = !keys.is_empty();
    let groupings = fields.get_mut("groupings").and_then(Json::as_array_mut);
    for grouping in groupings.into_iter().flatten().filter_map(Json::as_object_mut) {
        let own = items(grouping.remove("groupingExpressions"));
        if !is_current && !own.is_empty() {
            let earlier = keys.len();
            let position = |key| {
                keys[..earlier].iter().position(|known| *known == key).unwrap_or_else(|| {
                    keys.push(key);
                    keys.len() - 1
                })
            };
            grouping.insert("expressionReferences".into(), own.into_iter().map(position).collect());
        }
    }
    fields.insert("groupingExpressions".into(), keys.into());
}

fn join_keys(fields: &mut Fields) -> Result<()> {
    let (left, right) = (items(fields.remove("leftKeys")), items(fields.remove("rightKeys")));
    if left.len() != right.len() {
        return Err(malformed("the sides of the join have different numbers of keys"));
    }
    if items(fields.get("keys").cloned()).is_empty() {
        let key = |(left, right)| json!({"left": left, "right": right, "comparison": {"simple": "SIMPLE_COMPARISON_TYPE_EQ"}});
        fields.insert("keys".into(), left.into_iter().zip(right).map(key).collect());
    }
    Ok(())
}

fn replace(fields: &mut Fields, old: &str, new: &str, respell: impl FnOnce(Json) -> Json) {
    let is_unset = fields.get(new).is_none_or(|it| it.as_array().is_some_and(Vec::is_empty));
    if let Some(value) = fields.remove(old).filter(|_| is_unset) {
        fields.insert(new.into(), respell(value));
    }
}

fn items(list: Option<Json>) -> Vec<Json> {
    match list {
        Some(Json::Array(items)) => items,
        _ => Vec::new(),
    }
}

fn each(list: Json, change: impl FnMut(Json) -> Json) -> Json {
    items(Some(list)).into_iter().map(change).collect()
}

/// Unlike `json!`, it does not copy the value.
fn wrap(name: &str, value: Json) -> Json {
    Json::from_iter([(name, value)])
}
