//! Catalogs as JSON, in the form of `schemas/catalog.schema.json`.

mod object;
mod read;
#[cfg(test)]
mod tests;
mod write;

use serde_json::{Value as Json, json};

use self::object::Object;
pub(crate) use self::read::table_from_json;
pub(crate) use self::write::table_to_json;
use super::{Catalog, malformed};
use crate::{Error, Result};

const VERSION: u64 = 1;

/// The size of the largest catalog that is read.
const MAX_BYTES: usize = 64 << 20;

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
        if text.len() > MAX_BYTES {
            return Err(malformed(format!("a catalog may have at most {} MiB", MAX_BYTES >> 20)));
        }
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let json: Json = serde_json::from_str(text).map_err(|error| syntax_error(text, &error))?;
        let root = Object::new(&json, "a catalog")?;
        // Another version may have other fields, so it is named first.
        let version = root.required("version")?;
        if version.as_f64() != Some(VERSION as f64) {
            return Err(malformed(format!(
                "catalog version {version} is unknown; this program reads version {VERSION}"
            )));
        }
        root.allow(&["version", "tables", "$schema"])?;

        let mut tables = Vec::new();
        for (index, json) in root.list("tables")?.iter().enumerate() {
            tables.push(read::table(json, index)?);
        }
        Self::checked(tables)
    }

    /// Writes what [`Self::from_json`] reads, with a line for each column.
    pub fn to_json(&self) -> String {
        let tables: Vec<Json> = self.tables.iter().map(|table| table_to_json(table)).collect();
        let mut text = String::new();
        write::lay_out(&json!({"version": VERSION, "tables": tables}), 0, &mut text);
        text + "\n"
    }
}

fn syntax_error(text: &str, error: &serde_json::Error) -> Error {
    let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or_default();
    // A catalog may be one long line.
    let near: String = line.chars().skip(error.column().saturating_sub(60)).take(100).collect();
    malformed(format!("not JSON: {error}\n  {}", near.trim()))
}
