//! The tables of a dump while it is read, under names that may have a schema.

use super::tokens::Qualified;
use crate::catalog::{ForeignKey, Table};
use crate::notice::warn;

/// A name in one of these schemas needs no schema.
const DEFAULT_SCHEMAS: [&str; 3] = ["public", "dbo", "main"];

#[derive(Clone)]
pub(super) struct Draft {
    name: Qualified,
    pub table: Table,
    /// How many columns come from its parents. It may declare those again.
    pub inherited: usize,
    pub references: Vec<Reference>,
}

/// A foreign key, whose target may be defined later.
#[derive(Clone)]
pub(super) struct Reference {
    pub columns: Vec<usize>,
    pub to: Qualified,
    /// Empty for the target's primary key.
    pub targets: Vec<String>,
}

impl Draft {
    pub fn new(name: Qualified) -> Self {
        let table = Table::new(&name.name, Vec::new());
        Self { name, table, inherited: 0, references: Vec::new() }
    }

    fn shares_name(&self, other: &Qualified) -> bool {
        self.name.name.eq_ignore_ascii_case(&other.name)
    }

    fn is_named(&self, other: &Qualified) -> bool {
        self.shares_name(other) && schema(&self.name) == schema(other)
    }
}

fn schema(name: &Qualified) -> Option<&str> {
    name.schema.as_deref().filter(|schema| !DEFAULT_SCHEMAS.contains(schema))
}

#[derive(Default)]
pub(super) struct Drafts(Vec<Draft>);

impl Drafts {
    pub fn has_exactly(&self, name: &Qualified) -> bool {
        self.0.iter().any(|draft| draft.is_named(name))
    }

    /// A script may give a table's schema in one statement and leave it out in another.
    pub fn get(&self, name: &Qualified) -> Option<&Draft> {
        let lacks_schema = |draft: &Draft| draft.name.schema.is_none() || name.schema.is_none();
        let loosely = || self.0.iter().find(|draft| draft.shares_name(name) && lacks_schema(draft));
        self.0.iter().find(|draft| draft.is_named(name)).or_else(loosely)
    }

    /// Adds a table, or replaces the one of its name.
    pub fn put(&mut self, draft: Draft) {
        match self.0.iter_mut().find(|known| known.is_named(&draft.name)) {
            Some(known) => *known = draft,
            None => self.0.push(draft),
        }
    }

    pub fn drop_table(&mut self, name: &Qualified) {
        self.0.retain(|draft| !draft.is_named(name));
    }

    /// The tables that have columns. Where schemas share a name, `old.sales` becomes `old_sales`.
    pub fn finish(mut self) -> Vec<Table> {
        self.0.retain(|draft| !draft.table.columns.is_empty());
        for at in 0..self.0.len() {
            let name = &self.0[at].name;
            let is_shared = self.0.iter().filter(|other| other.shares_name(name)).count() > 1;
            if let Some(schema) = schema(name).filter(|_| is_shared) {
                let (bare, joined) = (&name.name, format!("{schema}_{}", name.name));
                warn(format!(
                    "another table is named `{bare}`, so `{schema}.{bare}` is called `{joined}`"
                ));
                self.0[at].table.name = joined.into();
            }
        }
        let finished = self.0.iter().map(|draft| {
            let keys = draft.references.iter().filter_map(|key| self.resolve(key));
            Table { foreign_keys: keys.collect(), ..draft.table.clone() }
        });
        finished.collect()
    }

    /// Nothing unless it leads to a primary key. Foreign keys only steer estimates.
    fn resolve(&self, Reference { columns, to, targets }: &Reference) -> Option<ForeignKey> {
        let target = &self.get(to)?.table;
        let column = |(index, key): (usize, &usize)| {
            let is_key = |name: &String| name.eq_ignore_ascii_case(&target.columns[*key].name);
            let at = if targets.is_empty() { index } else { targets.iter().position(is_key)? };
            columns.get(at).copied()
        };
        let ordered: Vec<usize> =
            target.primary_key.iter().enumerate().map(column).collect::<Option<_>>()?;
        (ordered.len() == columns.len())
            .then(|| ForeignKey { columns: ordered, table: target.name.clone() })
    }
}
