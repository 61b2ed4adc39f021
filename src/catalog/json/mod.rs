//! Catalogs as JSON, in the form of `schemas/catalog.schema.json`.

mod file;
mod sample;
mod table;
#[cfg(test)]
mod tests;

use serde_json::Value as Json;

#[cfg(test)]
pub(crate) use self::file::Catalog as CatalogFile;
#[cfg(feature = "cli")]
pub(crate) use self::file::Sample as SampleFile;
pub(crate) use self::file::{Reference, Table as TableFile};
use super::{Catalog, Table, malformed};
use crate::error::At;
use crate::json::Amount;
use crate::{Result, json};

const VERSION: f64 = 1.0;

/// The format itself nests seven levels deep.
const MAX_DEPTH: usize = 32;

/// Samples that do not fit in this are not written, so that the catalog can be read back.
const SAMPLE_BYTES: usize = 32 << 20;

impl Catalog {
    /// Reads a catalog. Paths stay as they are written.
    ///
    /// ```
    /// let catalog = exchequer::catalog::Catalog::from_json(
    ///     r#"{"version": 1, "tables": [
    ///           {"name": "sales", "rows": 5000, "columns": [{"name": "id", "type": "BIGINT"}]}]}"#,
    /// )?;
    /// assert_eq!(catalog.tables()[0].rows, Some(5000.0));
    /// # Ok::<(), exchequer::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text is malformed or of another version, or if no data could have its statistics.
    pub fn from_json(text: &str) -> Result<Self> {
        let tables = json::parse(text, "catalog", MAX_DEPTH).and_then(|json| tables(&json));
        Self::checked(tables.map_err(|error| malformed(error.to_string()))?)
    }

    /// Writes what [`Self::from_json`] reads, with a line for each column.
    pub fn to_json(&self) -> String {
        let mut tables: Vec<_> = self.tables.iter().map(|it| TableFile::with_sample(it)).collect();
        let mut room = SAMPLE_BYTES;
        for table in &mut tables {
            let bytes = serde_json::to_vec(&table.sample).map_or(0, |text| text.len());
            match room.checked_sub(bytes) {
                Some(left) => room = left,
                None => table.sample = None,
            }
        }
        let file = file::Catalog { schema: None, version: Amount(VERSION), tables };
        let mut text = String::new();
        lay_out(&json::encode(&file), 0, &mut text);
        text + "\n"
    }
}

fn tables(document: &Json) -> Result<Vec<Table>> {
    let version = json::version(document)?;
    if version != VERSION {
        return Err(malformed(format!(
            "catalog version {version} is unknown; this program reads version {VERSION}"
        )));
    }
    let read = |table: &TableFile| {
        let checked = if table.irregular { Ok(()) } else { table.check() };
        checked.and_then(|()| table.read()).at(format_args!("table `{}`", table.name.0))
    };
    json::decode::<file::Catalog>(document)?.tables.iter().map(read).collect()
}

/// Writes a catalog with a line for each field of a table, each column and each foreign key.
fn lay_out(json: &Json, depth: usize, text: &mut String) {
    let (brackets, entries): (_, Vec<(String, &Json)>) = match json {
        Json::Object(fields) if depth < 3 => (
            ['{', '}'],
            fields.iter().map(|(name, json)| (format!("\"{name}\": "), json)).collect(),
        ),
        Json::Array(items) if depth < 4 && items.iter().any(Json::is_object) => {
            (['[', ']'], items.iter().map(|json| (String::new(), json)).collect())
        }
        _ => return text.push_str(&json.to_string()),
    };
    text.push(brackets[0]);
    for (index, (label, json)) in entries.into_iter().enumerate() {
        text.push_str(if index == 0 { "\n" } else { ",\n" });
        text.push_str(&"  ".repeat(depth + 1));
        text.push_str(&label);
        lay_out(json, depth + 1, text);
    }
    text.push('\n');
    text.push_str(&"  ".repeat(depth));
    text.push(brackets[1]);
}
