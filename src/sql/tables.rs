//! The catalog as DataFusion's binder sees it.
//!
//! The binder matches names exactly, after it has put the unquoted ones in lower case. So it gets
//! the catalog's names in lower case too, and quoted uses of them are folded likewise. Names that
//! differ only in their case keep it.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Constraint, Constraints};
use datafusion::logical_expr::{TableScan, TableSource};
use rustc_hash::{FxHashMap, FxHashSet};

use super::types::to_arrow;
use crate::Result;
use crate::catalog::{Catalog, Table};

pub(super) struct Tables {
    sources: FxHashMap<String, Arc<Source>>,
    /// The lower-case forms of the names of tables and columns.
    folded: FxHashSet<String>,
    /// The names that keep their case.
    exact: FxHashSet<String>,
}

pub(super) struct Source {
    table: Arc<Table>,
    schema: SchemaRef,
    key: Constraints,
}

impl Tables {
    pub fn new(catalog: &Catalog) -> Result<Self> {
        let mut exact = FxHashSet::default();
        exact.extend(clashing(catalog.tables().iter().map(|table| &*table.name)));
        for table in catalog.tables() {
            exact.extend(clashing(table.columns.iter().map(|column| &*column.name)));
        }
        let (mut sources, mut folded) = (FxHashMap::default(), FxHashSet::default());
        let mut fold = |name: &str| {
            folded.insert(name.to_lowercase());
            if exact.contains(name) { name.to_owned() } else { name.to_lowercase() }
        };
        for table in catalog.tables() {
            let mut fields = Vec::new();
            for column in &table.columns {
                let data_type = to_arrow(&column.data_type)
                    .map_err(|error| error.at(format!("{}.{}", table.name, column.name)))?;
                fields.push(Field::new(fold(&column.name), data_type, true));
            }
            let key = Some(table.primary_key.clone()).filter(|key| !key.is_empty());
            let key = Constraints::new_unverified(Vec::from_iter(key.map(Constraint::PrimaryKey)));
            let source = Source { table: table.clone(), schema: Schema::new(fields).into(), key };
            sources.insert(fold(&table.name), Arc::new(source));
        }
        Ok(Self { sources, folded, exact })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Source>> {
        self.sources.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sources.keys().map(String::as_str)
    }

    /// What the binder knows a word of the query as, if not as it would read the word itself.
    pub fn respelled(&self, word: &str, is_quoted: bool) -> Option<String> {
        if self.exact.contains(word) {
            return (!is_quoted).then(|| word.to_owned());
        }
        // The binder folds only ASCII letters.
        let lower = (is_quoted || !word.is_ascii()).then(|| word.to_lowercase())?;
        (lower != word && self.folded.contains(&lower)).then_some(lower)
    }
}

/// The names that another equals but for its case, unless they are in lower case.
fn clashing<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut counts = FxHashMap::<_, usize>::default();
    names.clone().for_each(|name| *counts.entry(name.to_lowercase()).or_default() += 1);
    let clashes = |name: &&str| counts[&name.to_lowercase()] > 1 && *name != name.to_lowercase();
    names.filter(clashes).map(str::to_owned).collect()
}

impl Source {
    pub fn table_of(scan: &TableScan) -> Option<&Arc<Table>> {
        let source: &dyn Any = &*scan.source;
        source.downcast_ref::<Self>().map(|source| &source.table)
    }

    pub fn column_names(&self) -> Vec<String> {
        self.schema.fields().iter().map(|field| field.name().clone()).collect()
    }
}

impl TableSource for Source {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn constraints(&self) -> Option<&Constraints> {
        Some(&self.key)
    }
}
