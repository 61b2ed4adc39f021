//! A table from its JSON form.

use serde_json::Value as Json;

use super::object::{Object, expected, missing};
use crate::Result;
use crate::catalog::{
    ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn, find_name, first_repeat,
    malformed,
};
use crate::error::did_you_mean;
use crate::plan::{DataType, Literal};
use crate::property::HashFunction;

/// Reads what [`table_to_json`](super::table_to_json) wrote.
///
/// Unlike a catalog, it takes statistics that contradict each other, as injected ones may.
pub(crate) fn table_from_json(json: &Json) -> Result<Table> {
    table(json, 0)
}

pub(super) fn table(json: &Json, index: usize) -> Result<Table> {
    named(json, "table", index, |name, object| {
        object.allow(&[
            "name",
            "path",
            "rows",
            "primary_key",
            "foreign_keys",
            "layout",
            "sorted_by",
            "columns",
        ])?;
        object.required("columns")?;
        let columns = object.list("columns")?.iter().enumerate();
        let columns: Vec<_> = columns.map(|(i, json)| column(json, i)).collect::<Result<_>>()?;
        if columns.is_empty() {
            return Err(malformed("`columns` is empty"));
        }
        if let Some(name) = first_repeat(columns.iter().map(|column| &column.name)) {
            return Err(malformed(format!("two columns are named `{name}`")));
        }

        let mut table = Table::new(name, columns);
        table.path = object.text("path")?.map(Into::into);
        table.rows = object.amount("rows")?;
        table.set_primary_key(positions(&table, object, "primary_key")?);
        for json in object.list("foreign_keys")? {
            let key = foreign_key(&table, json).map_err(|error| error.at("`foreign_keys`"))?;
            table.foreign_keys.push(key);
        }
        if let Some(json) = object.get("layout") {
            table.layout = layout(&table, json).map_err(|error| error.at("`layout`"))?;
        }
        for json in object.list("sorted_by")? {
            let order = stored_order(&table, json).map_err(|error| error.at("`sorted_by`"))?;
            table.sorted_by.push(order);
        }
        Ok(table)
    })
}

/// Reads an object that has a name, and puts that name, or else its number, before any error.
fn named<T>(
    json: &Json,
    kind: &str,
    index: usize,
    read: impl FnOnce(&str, &Object) -> Result<T>,
) -> Result<T> {
    let (name, object) = Object::new(json, "it")
        .and_then(|object| Ok((object.required_text("name")?, object)))
        .map_err(|error| error.at(format_args!("{kind} {}", index + 1)))?;
    read(name, &object).map_err(|error| error.at(format_args!("{kind} `{name}`")))
}

fn column(json: &Json, index: usize) -> Result<TableColumn> {
    named(json, "column", index, |name, object| {
        object.allow(&[
            "name",
            "type",
            "nullable",
            "distinct",
            "null_fraction",
            "min",
            "max",
            "width",
            "run_length",
            "frequent",
        ])?;
        let data_type: DataType = object.required_text("type")?.parse()?;
        if data_type == DataType::State {
            return Err(malformed("a table cannot hold the type STATE"));
        }
        let frequent = |json| {
            let entry = Object::new(json, "an entry")?;
            entry.allow(&["value", "fraction"])?;
            let value = literal(&entry, "value", &data_type)?.ok_or_else(|| {
                malformed("`value` is missing; the share of NULL goes in `null_fraction`")
            })?;
            Ok((value, entry.fraction("fraction")?.ok_or_else(|| missing("fraction"))?))
        };
        let frequent: Result<_> = object.list("frequent")?.iter().map(frequent).collect();
        let statistics = ColumnStatistics {
            distinct: object.amount("distinct")?,
            null_fraction: object.fraction("null_fraction")?,
            min: literal(object, "min", &data_type)?,
            max: literal(object, "max", &data_type)?,
            width: object.amount("width")?,
            run_length: object.amount("run_length")?,
            frequent: frequent.map_err(|error| error.at("`frequent`"))?,
        };
        let nullable = object.flag("nullable")?.unwrap_or(true);
        Ok(TableColumn { name: name.into(), data_type, nullable, statistics })
    })
}

fn literal(object: &Object, field: &str, data_type: &DataType) -> Result<Option<Literal>> {
    let text = object.typed(field, "a single value", |json| match json {
        Json::String(text) => Some(text.clone()),
        // This spells 1e3 and 1000.0 as 1000, which an integer column can hold.
        Json::Number(number) if number.is_f64() => number.as_f64().map(|x| x.to_string()),
        Json::Number(_) | Json::Bool(_) => Some(json.to_string()),
        _ => None,
    })?;
    text.map(|text| Literal::parse(&text, data_type.clone()))
        .transpose()
        .map_err(|error| malformed(format!("`{field}`: {error}")))
}

fn position(table: &Table, json: &Json) -> Result<usize> {
    let name = json.as_str().ok_or_else(|| expected("a column", "a name", json))?;
    find_name("column", name, table.columns.iter().map(|column| &*column.name))
}

fn positions(table: &Table, object: &Object, field: &str) -> Result<Vec<usize>> {
    let positions = object.list(field)?.iter().map(|json| position(table, json));
    let positions: Vec<usize> =
        positions.collect::<Result<_>>().map_err(|error| error.at(format_args!("`{field}`")))?;
    match first_repeat(&positions) {
        Some(&at) => Err(malformed(format!("`{field}` names `{}` twice", table.columns[at].name))),
        None => Ok(positions),
    }
}

fn some_positions(table: &Table, object: &Object, field: &str) -> Result<Vec<usize>> {
    Some(positions(table, object, field)?)
        .filter(|positions| !positions.is_empty())
        .ok_or_else(|| malformed(format!("`{field}` must name at least one column")))
}

fn foreign_key(table: &Table, json: &Json) -> Result<ForeignKey> {
    let object = Object::new(json, "a foreign key")?;
    object.allow(&["columns", "table"])?;
    let columns = some_positions(table, &object, "columns")?;
    Ok(ForeignKey { columns, table: object.required_text("table")?.into() })
}

fn layout(table: &Table, json: &Json) -> Result<Layout> {
    let object = Object::new(json, "it")?;
    let kind = object.required_text("kind")?;
    let keyless = |layout| object.allow(&["kind"]).map(|()| layout);
    match kind.to_ascii_lowercase().as_str() {
        "spread" => keyless(Layout::Spread),
        "replicated" => keyless(Layout::Replicated),
        "single" => keyless(Layout::Single),
        "hash" => {
            object.allow(&["kind", "keys", "buckets", "function"])?;
            let buckets = object.typed("buckets", "a whole number, 1 or more", |json| {
                u32::try_from(json.as_u64()?).ok().filter(|buckets| *buckets > 0)
            })?;
            let function = HashFunction { name: object.text("function")?.map(Into::into), buckets };
            Ok(Layout::Hash(some_positions(table, &object, "keys")?, function))
        }
        _ => Err(malformed(format!(
            "kind `{kind}` is not hash, replicated, single or spread{}",
            did_you_mean(kind, ["hash", "replicated", "single", "spread"])
        ))),
    }
}

fn stored_order(table: &Table, json: &Json) -> Result<StoredOrder> {
    if json.is_string() {
        let column = position(table, json)?;
        return Ok(StoredOrder { column, descending: false, nulls_first: false });
    }
    let object = Object::new(json, "an entry that is not a name")?;
    object.allow(&["column", "descending", "nulls_first"])?;
    let descending = object.flag("descending")?.unwrap_or(false);
    Ok(StoredOrder {
        column: position(table, object.required("column")?)?,
        descending,
        // As in ORDER BY, NULL counts as the largest value.
        nulls_first: object.flag("nulls_first")?.unwrap_or(descending),
    })
}
