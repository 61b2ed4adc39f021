//! Catalogs as JSON, in the form of `schemas/catalog.schema.json`.

mod read;
#[cfg(test)]
mod tests;
mod write;

use serde_json::{Value as Json, json};

pub(crate) use self::read::table_from_json;
pub(crate) use self::write::table_to_json;
use super::{Catalog, malformed};
use crate::{Result, json};

const VERSION: u64 = 1;

/// The format itself nests seven levels deep.
const MAX_DEPTH: usize = 32;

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
        let tables = json::parse(text, "catalog", MAX_DEPTH).and_then(|json| read::tables(&json));
        Self::checked(tables.map_err(|error| malformed(error.to_string()))?)
    }

    /// Writes what [`Self::from_json`] reads, with a line for each column.
    pub fn to_json(&self) -> String {
        let tables: Vec<Json> = self.tables.iter().map(|table| table_to_json(table)).collect();
        let mut text = String::new();
        write::lay_out(&json!({"version": VERSION, "tables": tables}), 0, &mut text);
        text + "\n"
    }
}
