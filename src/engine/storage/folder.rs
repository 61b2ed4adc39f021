//! The tables of a folder: one for each file or subfolder, and those of its `schema.sql`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{FileName, Files, name_of, visible_children};
use super::names::loose;
use super::{Declaration, fault, map_tables, measured, parallel, parquet, read_text, schema, text};
use crate::catalog::{Catalog, Table, first_repeat};
use crate::notice::warn;
use crate::{Error, Result};

const SCHEMA: &str = "schema.sql";

/// A larger SQL file holds rows, and is not searched for tables unless it is named as the schema.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;

/// The tables under `path` with their statistics, and the faults of those that are left out.
///
/// A folder often holds other things than tables, so a fault is fatal only in a declared table, or
/// if no table remains.
pub(super) fn open(path: &Path, declaration: &Declaration) -> Result<(Catalog, Vec<Error>)> {
    let children = if path.is_dir() { visible_children(path)? } else { vec![path.to_owned()] };
    let own = children.iter().find(|child| is_schema(child));
    let mut declared = match declaration.schema.as_ref().or(own) {
        Some(file) => declared_in(file)?,
        None => declared_elsewhere(&children)?,
    };
    if declaration.by_position && declared.is_empty() {
        return Err(fault(path, "--by-position needs the tables' columns, as --schema gives them"));
    }
    let mut sources = sources(&children, &declared)?;
    for table in &mut declared {
        table.path = sources.remove(&loose(&table.name)).map(|(_, path)| path);
        table.by_position = declaration.by_position;
    }
    let mut catalog = map_tables(&declared.into_iter().collect(), measured)?;

    let (others, mut strays): (Vec<_>, _) = (sources.into_values().collect(), Vec::new());
    for table in parallel::map(others.len(), |at| Ok(undeclared(&others[at].0, &others[at].1)))? {
        match table {
            Ok(table) => catalog.add(table),
            Err(error) => strays.push(error),
        }
    }
    if catalog.tables().is_empty() {
        let forms = "NAME.csv, NAME.parquet, a folder NAME of such files, or in schema.sql";
        let none = || fault(path, format!("there is no table here; a table is {forms}"));
        return Err(strays.into_iter().next().unwrap_or_else(none));
    }
    Ok((catalog, strays))
}

/// The tables that a file of DDL creates, without rows.
pub(crate) fn declared_in(file: &Path) -> Result<Vec<Table>> {
    schema::tables(&read_text(file)?).map_err(|error| error.at(file.display()))
}

/// Whether it is the file that defines the tables of its folder.
pub(crate) fn is_schema(file: &Path) -> bool {
    name_of(file).eq_ignore_ascii_case(SCHEMA)
}

/// The tables of those other SQL files that create a table whose files are here.
fn declared_elsewhere(children: &[PathBuf]) -> Result<Vec<Table>> {
    let is_script = |file: &&PathBuf| {
        let ending = file.extension().unwrap_or_default().to_ascii_lowercase();
        (ending == "sql" || ending == "ddl")
            && file.metadata().is_ok_and(|metadata| metadata.len() <= MAX_SCRIPT_BYTES)
    };
    let (mut declared, mut used) = (Vec::new(), Vec::new());
    for file in children.iter().filter(is_script) {
        let tables = read_text(file).and_then(|text| schema::tables(&text)).unwrap_or_default();
        if tables.is_empty() {
            continue;
        }
        let sources = sources(children, &tables)?;
        if tables.iter().any(|table| sources.contains_key(&loose(&table.name))) {
            declared.extend(tables);
            used.push(name_of(file));
        }
    }
    let used = used.join(", ");
    if let Some(name) = first_repeat(declared.iter().map(|table| &table.name)) {
        warn(format!("{used} create `{name}` twice, so none is used; name one of them {SCHEMA}"));
        return Ok(Vec::new());
    }
    if !declared.is_empty() {
        warn(format!("there is no {SCHEMA}, so the columns are taken from {used}"));
    }
    Ok(declared)
}

fn undeclared(name: &str, path: &Path) -> Result<Table> {
    let files = Files::list(path)?;
    let mut columns =
        if files.are_text() { text::columns(&files)? } else { parquet::columns(&files)? };
    text::add_partition_columns(&files, &mut columns)?;
    measured(Table { path: Some(path.to_owned()), ..Table::new(name, columns) })
}

/// The name and path of each table that has files, by its loose name.
fn sources(
    children: &[PathBuf],
    declared: &[Table],
) -> Result<BTreeMap<String, (String, PathBuf)>> {
    let is_declared = |name: &str| declared.iter().any(|table| loose(&table.name) == loose(name));
    let mut sources = BTreeMap::new();
    for child in children {
        let name = name_of(child).into_owned();
        let parsed = FileName::parse(&name);
        let (table, path) = if child.is_dir() {
            // Spark names its folders like files.
            let table = parsed.map_or(&*name, |parsed| parsed.table);
            if !is_declared(table) && Files::list(child).is_ok_and(|files| files.list.is_empty()) {
                continue;
            }
            if name.contains('=') {
                return Err(fault(child, "this is part of one table; name the folder above it"));
            }
            (table, child.clone())
        } else if let Some(parsed) = parsed {
            let whole = child.with_file_name(&parsed.whole);
            if whole != *child && whole.exists() {
                return Err(two_sources(&whole, child));
            }
            (parsed.table, whole)
        } else if let Some(table) = name.strip_suffix(".txt").filter(|table| is_declared(table)) {
            (table, child.clone())
        } else {
            continue;
        };
        let table = table.trim_end_matches(".snappy").trim().to_lowercase();
        if let Some((_, other)) = sources.insert(loose(&table), (table, path.clone()))
            && other != path
        {
            return Err(two_sources(&other, &path));
        }
    }
    Ok(sources)
}

fn two_sources(first: &Path, second: &Path) -> Error {
    let other = name_of(first);
    fault(second, format!("{other} has the same table name; move or rename one of them"))
}
