//! Tables from their JSON form.

use serde_json::Value as Json;

use super::VERSION;
use crate::Result;
use crate::catalog::{
    ColumnStatistics, ForeignKey, Layout, StoredOrder, Table, TableColumn, find_name, first_repeat,
    malformed,
};
use crate::json::field::{Object, amount, boolean, choice, count, expected, items, text};
use crate::plan::{DataType, Literal};
use crate::property::HashFunction;

/// The tables of a whole catalog.
pub(super) fn tables(json: &Json) -> Result<Vec<Table>> {
    Object::read(json, |root| {
        // Another version may have other fields, so it is named first.
        let version = root.required("version", amount)?;
        if version != VERSION as f64 {
            return Err(malformed(format!(
                "catalog version {version} is unknown; this program reads version {VERSION}"
            )));
        }
        root.ignore(&["$schema"]);
        let tables = root.or_default("tables", items)?.iter().enumerate();
        tables.map(|(index, json)| table(json, index)).collect()
    })
}

/// Reads what [`table_to_json`](super::table_to_json) wrote.
///
/// Unlike a catalog, it takes statistics that contradict each other, as injected ones may.
pub(crate) fn table_from_json(json: &Json) -> Result<Table> {
    table(json, 0)
}

fn table(json: &Json, index: usize) -> Result<Table> {
    named(json, "table", index, |own_name, object| {
        let columns = object.required("columns", items)?.iter().enumerate();
        let columns: Vec<_> = columns.map(|(i, json)| column(json, i)).collect::<Result<_>>()?;
        if columns.is_empty() {
            return Err(malformed("`columns` is empty"));
        }
        if let Some(name) = first_repeat(columns.iter().map(|column| &column.name)) {
            return Err(malformed(format!("two columns are named `{name}`")));
        }

        let mut table = Table::new(own_name, columns);
        table.path = object.optional("path", name)?.map(Into::into);
        table.rows = object.optional("rows", amount)?;
        table.set_primary_key(object.or_default("primary_key", |json| positions(&table, json))?);
        table.foreign_keys = object.list("foreign_keys", |json| foreign_key(&table, json))?;
        table.layout =
            object.optional("layout", |json| layout(&table, json))?.unwrap_or(Layout::Spread);
        table.sorted_by = object.list("sorted_by", |json| stored_order(&table, json))?;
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
    let (name, object) = Object::open(json)
        .and_then(|object| Ok((object.required("name", name)?, object)))
        .map_err(|error| error.at(format_args!("{kind} {}", index + 1)))?;
    let result = read(name, &object).and_then(|result| object.close().map(|()| result));
    result.map_err(|error| error.at(format_args!("{kind} `{name}`")))
}

fn column(json: &Json, index: usize) -> Result<TableColumn> {
    named(json, "column", index, |name, object| {
        let data_type: DataType = object.required("type", text)?.parse()?;
        if data_type == DataType::State {
            return Err(malformed("a table cannot hold the type STATE"));
        }
        let value = |json| literal(json, &data_type);
        let frequent = |json| {
            Object::read(json, |entry| {
                let value = entry.optional("value", value)?.ok_or_else(|| {
                    malformed("`value` is missing; the share of NULL goes in `null_fraction`")
                })?;
                Ok((value, entry.required("fraction", fraction)?))
            })
        };
        let statistics = ColumnStatistics {
            distinct: object.optional("distinct", amount)?,
            null_fraction: object.optional("null_fraction", fraction)?,
            min: object.optional("min", value)?,
            max: object.optional("max", value)?,
            width: object.optional("width", amount)?,
            run_length: object.optional("run_length", amount)?,
            frequent: object.list("frequent", frequent)?,
        };
        let nullable = object.optional("nullable", boolean)?.unwrap_or(true);
        Ok(TableColumn { name: name.into(), data_type, nullable, statistics })
    })
}

fn name(json: &Json) -> Result<&str> {
    json.as_str().filter(|name| !name.is_empty()).ok_or_else(|| expected("a name", json))
}

fn fraction(json: &Json) -> Result<f64> {
    let fraction = json.as_f64().filter(|x| (0.0..=1.0).contains(x));
    fraction.ok_or_else(|| expected("a number from 0 to 1", json))
}

fn literal(json: &Json, data_type: &DataType) -> Result<Literal> {
    let text = match json {
        Json::String(text) => text.clone(),
        // This spells 1e3 and 1000.0 as 1000, which an integer column can hold.
        Json::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Json::Number(_) | Json::Bool(_) => json.to_string(),
        _ => return Err(expected("a single value", json)),
    };
    Literal::parse(&text, data_type.clone())
}

fn position(table: &Table, json: &Json) -> Result<usize> {
    find_name("column", name(json)?, table.columns.iter().map(|column| &*column.name))
}

fn positions(table: &Table, json: &Json) -> Result<Vec<usize>> {
    let positions = items(json)?.iter().map(|json| position(table, json));
    let positions: Vec<usize> = positions.collect::<Result<_>>()?;
    match first_repeat(&positions) {
        Some(&at) => Err(malformed(format!("it names `{}` twice", table.columns[at].name))),
        None => Ok(positions),
    }
}

fn some_positions(table: &Table, json: &Json) -> Result<Vec<usize>> {
    Some(positions(table, json)?)
        .filter(|positions| !positions.is_empty())
        .ok_or_else(|| malformed("it must name at least one column"))
}

fn foreign_key(table: &Table, json: &Json) -> Result<ForeignKey> {
    Object::read(json, |object| {
        let columns = object.required("columns", |json| some_positions(table, json))?;
        Ok(ForeignKey { columns, table: object.required("table", name)?.into() })
    })
}

fn layout(table: &Table, json: &Json) -> Result<Layout> {
    let kinds = [
        (None, "hash"),
        (Some(&Layout::Replicated), "replicated"),
        (Some(&Layout::Single), "single"),
        (Some(&Layout::Spread), "spread"),
    ];
    let buckets = |json| {
        let buckets = count::<u32>(json).ok().filter(|buckets| *buckets > 0);
        buckets.ok_or_else(|| expected("a whole number, at least 1", json))
    };
    Object::read(json, |object| {
        if let Some(keyless) = object.required("kind", |json| choice(json, &kinds))? {
            return Ok(keyless.clone());
        }
        let keys = object.required("keys", |json| some_positions(table, json))?;
        let name = object.optional("function", name)?.map(Into::into);
        Ok(Layout::Hash(keys, HashFunction { name, buckets: object.optional("buckets", buckets)? }))
    })
}

fn stored_order(table: &Table, json: &Json) -> Result<StoredOrder> {
    if json.is_string() {
        let column = position(table, json)?;
        return Ok(StoredOrder { column, descending: false, nulls_first: false });
    }
    Object::read(json, |object| {
        let descending = object.flag("descending")?;
        Ok(StoredOrder {
            column: object.required("column", |json| position(table, json))?,
            descending,
            // As in ORDER BY, NULL counts as the largest value.
            nulls_first: object.optional("nulls_first", boolean)?.unwrap_or(descending),
        })
    })
}
