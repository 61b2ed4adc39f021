//! Tables in files: finding, generating, analysing and reading them.
//!
//! A table's `path` names the user's own files. Queries read only Parquet: text files are converted
//! once per version into the cache. So a `Table` alone is enough for any process to find its rows.
//!
//! This module knows nothing of plans, workers or layouts.

mod cache;
mod encoding;
mod far;
mod files;
mod folder;
mod generate;
mod names;
mod parallel;
mod parquet;
mod provider;
mod queries;
mod scan;
mod schema;
mod statistics;
mod stored;
#[cfg(test)]
mod tests;
mod text;

use std::fmt::Display;
use std::path::{Path, PathBuf};

pub(crate) use self::encoding::{decode_text, read_text};
use self::files::Files;
pub(crate) use self::folder::{declared_in, is_schema};
pub(crate) use self::generate::Suite;
pub(crate) use self::provider::provider;
pub(crate) use self::queries::tpch_queries;
pub(crate) use self::scan::{Hint, Share, scan};
pub(crate) use self::schema::tokenize_dump;
use self::stored::Stored;
use crate::catalog::{Catalog, Table};
use crate::error::did_you_mean;
use crate::notice::warn;
use crate::{Error, ErrorKind, Result, interrupt};

/// What the tables are opened for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Only planning: built-in tables are not generated.
    Plan,
    /// Running too: built-in tables are generated if need be, and get a `path`.
    Run,
}

/// What the user says of the tables, beside where they are.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declaration {
    /// A file of DDL, in place of a folder's own.
    pub schema: Option<PathBuf>,
    /// Whether text files give the declared columns in order, whatever their headers say.
    pub by_position: bool,
    /// A folder of further tables, which replace any of the same names.
    pub added: Option<PathBuf>,
}

#[cfg(test)]
fn analyze(source: &str, purpose: Purpose) -> Result<Catalog> {
    analyze_declared(Some(source), &Declaration::default(), purpose)
}

#[cfg(test)]
pub(crate) fn open(source: &str, purpose: Purpose) -> Result<Catalog> {
    open_declared(Some(source), &Declaration::default(), purpose)
}

/// Opens what `--data` and `--schema` name. Blocks, so call it outside the async runtime.
pub(crate) fn open_declared(
    source: Option<&str>,
    declaration: &Declaration,
    purpose: Purpose,
) -> Result<Catalog> {
    let (source, declaration) = (source.map(str::to_owned), declaration.clone());
    interrupt::wait_for(move || {
        let (mut catalog, strays) = open_readable(source.as_deref(), &declaration, purpose)?;
        if let Some(folder) = &declaration.added {
            add_tables(folder, &declaration, &mut catalog)?;
        }
        // A plan can rely on a table without scanning it, as when NOT NULL empties a filter.
        if purpose == Purpose::Run {
            let mut stored = catalog.tables().iter().filter(|table| has_files(table));
            stored.try_for_each(|table| check(table))?;
        }
        strays.iter().for_each(|error| warn(format!("a table is left out: {error}")));
        Ok(catalog)
    })
}

/// Adds each table that has files in the folder. None may be left out.
fn add_tables(folder: &Path, declaration: &Declaration, catalog: &mut Catalog) -> Result<()> {
    let (added, strays) = folder::open(folder, declaration)?;
    strays.into_iter().next().map_or(Ok(()), Err)?;
    let added = statistics::link(added, |_| true)?;
    let stored = added.tables().iter().filter(|table| table.path.is_some());
    stored.for_each(|table| catalog.add(Table::clone(table)));
    Ok(())
}

/// Like [`open_declared`], but a table with files gets their statistics, whatever its catalog says.
pub(crate) fn analyze_declared(
    source: Option<&str>,
    declaration: &Declaration,
    purpose: Purpose,
) -> Result<Catalog> {
    let (catalog, strays) = open_readable(source, declaration, purpose)?;
    strays.into_iter().next().map_or(Ok(()), Err)?;
    statistics::link(map_tables(&catalog, measured)?, |table| table.path.is_some())
}

/// Checks that a table's files can be read, and keep its primary key and NOT NULL.
pub(crate) fn check(table: &Table) -> Result<()> {
    let stored = Stored::of(table)?;
    if !generate::vouches_for(table) && !stored.is_checked(table) {
        statistics::measure(table)?;
    }
    Ok(())
}

/// A number that is the same on machines that see the same files for this table.
pub(crate) fn fingerprint(table: &Table) -> Result<u64> {
    Stored::of(table)?.fingerprint()
}

/// The tables, and what is wrong with the files that were not declared and cannot be read.
fn open_readable(
    source: Option<&str>,
    declaration: &Declaration,
    purpose: Purpose,
) -> Result<(Catalog, Vec<Error>)> {
    let mut declared = Vec::new();
    if let Some(file) = &declaration.schema {
        declared = declared_in(file)?;
        if declared.is_empty() {
            return Err(fault(file, "it has no CREATE TABLE"));
        }
    }
    let mut catalog = match (source, source.map(Suite::parse).transpose()?.flatten()) {
        (_, Some((suite, scale))) => suite.open(scale, purpose)?,
        (None, None) => Catalog::default(),
        (Some(source), None) => {
            let path = locate(source)?;
            if !is_catalog(&path) {
                let (catalog, strays) = folder::open(&path, declaration)?;
                return Ok((statistics::link(catalog, |_| true)?, strays));
            }
            open_catalog(&path, declaration.by_position, purpose)?
        }
    };
    // These sources have their own columns and keys, so a schema can only add tables.
    declared.retain(|table| {
        !catalog.tables().iter().any(|it| it.name.eq_ignore_ascii_case(&table.name))
    });
    declared.into_iter().for_each(|table| catalog.add(table));
    Ok((catalog, Vec::new()))
}

fn locate(source: &str) -> Result<PathBuf> {
    std::fs::canonicalize(source).map_err(|error| {
        let suite = source.split(':').next().unwrap_or_default();
        let hint = match did_you_mean(suite, ["tpch", "tpcds"]) {
            hint if suite == source => hint.replace("`?", ":1`?"),
            hint => hint,
        };
        let forms = "data is tpch:SF, tpcds:SF, a folder or a catalog's JSON file";
        Error::new(ErrorKind::Data, format!("{source}: {error}; {forms}{hint}"))
    })
}

fn is_catalog(path: &Path) -> bool {
    path.is_file() && path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

fn open_catalog(path: &Path, by_position: bool, purpose: Purpose) -> Result<Catalog> {
    let catalog =
        Catalog::from_json(&read_text(path)?).map_err(|error| error.at(path.display()))?;
    let opened = map_tables(&catalog, |mut table| {
        table.path = table.path.map(|relative| path.with_file_name("").join(relative));
        table.by_position |= by_position;
        // With `rows` given, the catalog may describe other data than the files hold.
        let is_measured = table.rows.is_none();
        if !has_files(&table) || !is_measured && purpose == Purpose::Plan {
            return Ok(table);
        }
        let table = far::fitted(table)?;
        if !is_measured {
            return Ok(table);
        }
        statistics::measure(&table).map(|measured| statistics::fill_in(table, measured))
    })?;
    statistics::link(opened, |table| {
        has_files(table) && catalog.table(&table.name).is_some_and(|given| given.rows.is_none())
    })
}

fn has_files(table: &Table) -> bool {
    table.path.as_deref().is_some_and(Files::exist)
}

fn measured(table: Table) -> Result<Table> {
    if table.path.is_some() { statistics::measure(&far::fitted(table)?) } else { Ok(table) }
}

fn map_tables(
    catalog: &Catalog,
    change: impl Fn(Table) -> Result<Table> + Sync,
) -> Result<Catalog> {
    let tables = catalog.tables();
    Ok(parallel::map(tables.len(), |at| change(Table::clone(&tables[at])))?.into_iter().collect())
}

/// An error in or about a file.
fn fault(path: &Path, cause: impl Display) -> Error {
    Error::new(ErrorKind::Data, format!("{}: {cause}", path.display()))
}

/// Names the file in a library's error.
trait InFile<T> {
    fn in_file(self, path: &Path) -> Result<T>;
}

impl<T, E: Display> InFile<T> for Result<T, E> {
    fn in_file(self, path: &Path) -> Result<T> {
        self.map_err(|cause| fault(path, cause))
    }
}
