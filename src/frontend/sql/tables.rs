//! The catalog as DataFusion's binder sees it.
//!
//! The binder matches names exactly, after it has put the unquoted ones in lower case. So it gets
//! the catalog's names folded, and quoted uses of them are folded likewise. Names that would then
//! be the same stay as they are.

use std::any::Any;
use std::sync::Arc;

use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{Constraint, Constraints};
use datafusion::logical_expr::{TableScan, TableSource};
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::tokenizer::Word;
use rustc_hash::{FxHashMap, FxHashSet};

use super::bridge::types::to_arrow;
use crate::Result;
use crate::catalog::{Catalog, Table};

pub(crate) struct Tables {
    sources: FxHashMap<String, Arc<Source>>,
    /// The folded forms of the names of tables and columns.
    folded: FxHashSet<String>,
    /// The names that stay as they are.
    exact: FxHashSet<String>,
}

pub(super) struct Source {
    pub table: Arc<Table>,
    pub schema: SchemaRef,
    pub key: Constraints,
}

impl Tables {
    pub fn new(catalog: &Catalog) -> Result<Self> {
        let mut exact = FxHashSet::default();
        exact.extend(clashing(catalog.tables().iter().map(|table| &*table.name)));
        for table in catalog.tables() {
            exact.extend(clashing(table.columns.iter().map(|column| &*column.name)));
        }
        let (mut sources, mut folded) = (FxHashMap::default(), FxHashSet::default());
        let mut bound_name = |name: &str| {
            folded.insert(fold(name));
            if exact.contains(name) { name.to_owned() } else { fold(name) }
        };
        for table in catalog.tables() {
            let mut fields = Vec::new();
            for column in &table.columns {
                let data_type = to_arrow(&column.data_type)
                    .map_err(|error| error.at(format!("{}.{}", table.name, column.name)))?;
                fields.push(Field::new(bound_name(&column.name), data_type, true));
            }
            let key = Some(table.primary_key.clone()).filter(|key| !key.is_empty());
            let key = Constraints::new_unverified(Vec::from_iter(key.map(Constraint::PrimaryKey)));
            let source = Source { table: table.clone(), schema: Schema::new(fields).into(), key };
            sources.insert(bound_name(&table.name), Arc::new(source));
        }
        Ok(Self { sources, folded, exact })
    }

    pub(super) fn get(&self, name: &str) -> Option<&Arc<Source>> {
        self.sources.get(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.sources.keys().map(String::as_str)
    }

    /// Each table under the names that the binder knows it and its columns by.
    #[cfg(feature = "cli")]
    pub fn bound(&self) -> impl Iterator<Item = (&str, Table)> {
        self.sources.iter().map(|(name, source)| {
            let mut table = Table::clone(&source.table);
            let names = source.schema.fields().iter().map(|field| field.name().as_str().into());
            table.columns.iter_mut().zip(names).for_each(|(column, name)| column.name = name);
            (name.as_str(), table)
        })
    }

    /// Gives a word the name that the binder knows, and returns how it was written if that differs.
    pub fn respell(&self, word: &mut Word) -> Option<String> {
        let name = self.respelled(&word.value, word.quote_style.is_some())?;
        (word.quote_style, word.keyword) = (Some('"'), Keyword::NoKeyword);
        Some(std::mem::replace(&mut word.value, name))
    }

    /// What the binder knows a word of the query as, if not as it would read the word itself.
    fn respelled(&self, word: &str, is_quoted: bool) -> Option<String> {
        if self.exact.contains(word) {
            return (!is_quoted).then(|| word.to_owned());
        }
        // The binder folds only ASCII letters.
        let lower = (is_quoted || !word.is_ascii()).then(|| fold(word))?;
        (lower != word && self.folded.contains(&lower)).then_some(lower)
    }
}

/// The name in lower case, with `_` for each space and hyphen.
pub(super) fn fold(name: &str) -> String {
    name.to_lowercase().replace([' ', '-'], "_")
}

/// The names that folding would change, and make equal to another.
fn clashing<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut counts = FxHashMap::<_, usize>::default();
    names.clone().for_each(|name| *counts.entry(fold(name)).or_default() += 1);
    let clashes = |name: &&str| counts[&fold(name)] > 1 && *name != fold(name);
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
