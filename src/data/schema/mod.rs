//! Tables from a `schema.sql`, which may be what a database dumped.
//!
//! A full parser refuses a statement for any clause that it does not know, and dumps are full of
//! those. So this skims the tokens for columns, types, NOT NULL and keys, and passes over the rest.

#[cfg(test)]
mod tests;
mod tokens;
mod types;

use rustc_hash::FxHashMap;

use self::tokens::Tokens;
use crate::Result;
use crate::catalog::{ForeignKey, Table, TableColumn, find_name};
use crate::error::did_you_mean;
use crate::plan::DataType;

/// What may stand between CREATE and TABLE.
const MODIFIERS: &[&str] = &[
    "OR REPLACE",
    "GLOBAL",
    "LOCAL",
    "TEMP",
    "TEMPORARY",
    "UNLOGGED",
    "EXTERNAL",
    "FOREIGN",
    "TRANSIENT",
];

/// What may follow a column's name or type. Any other word there means that a comma is missing.
const OPTIONS: &str = "NOT NULL PRIMARY REFERENCES DEFAULT CONSTRAINT UNIQUE CHECK COLLATE COMMENT \
    GENERATED AS AUTO_INCREMENT AUTOINCREMENT IDENTITY CHARACTER CHARSET ON KEY ZEROFILL ENCODE \
    ENCODING CODEC COMPRESSION STORAGE DISTKEY SORTKEY OPTIONS ROWGUIDCOL SPARSE INVISIBLE ENABLE \
    BINARY FOR WITH USING YEAR MONTH DAY HOUR MINUTE SECOND";

/// The tables that `text` creates, without files.
pub(super) fn tables(text: &str) -> Result<Vec<Table>> {
    let tokens = tokens::tokenize(text)?;
    let mut tokens = Tokens::new(&tokens, text);
    let mut schema = Schema::default();
    while !tokens.is_empty() {
        schema.statement(tokens.statement())?;
    }
    Ok(schema.finish())
}

#[derive(Default)]
struct Schema {
    tables: Vec<Table>,
    types: FxHashMap<String, DataType>,
    references: Vec<Reference>,
}

/// A foreign key, whose target may be defined later.
struct Reference {
    from: std::sync::Arc<str>,
    columns: Vec<usize>,
    to: String,
    /// Empty for the target's primary key.
    targets: Vec<String>,
}

impl Schema {
    fn statement(&mut self, mut tokens: Tokens) -> Result<()> {
        if tokens.eat("CREATE") {
            while tokens.eat_any(MODIFIERS) {}
            if tokens.eat("TABLE") {
                return self.create_table(tokens);
            } else if tokens.eat("TYPE") {
                self.types.insert(tokens.name()?.to_lowercase(), DataType::Varchar);
                return Ok(());
            } else if tokens.eat("DOMAIN") {
                let name = tokens.name()?.to_lowercase();
                tokens.eat("AS");
                self.types.insert(name, types::read(&mut tokens, &self.types)?);
                return Ok(());
            }
            return refuse_misspelt(tokens, "TABLE");
        } else if tokens.eat("ALTER TABLE") {
            return self.alter_table(tokens);
        } else if tokens.eat("DROP TABLE") {
            tokens.eat("IF EXISTS");
            let name = tokens.name()?;
            self.tables.retain(|table| *table.name != name);
            self.references.retain(|reference| *reference.from != name);
        }
        refuse_misspelt(tokens, "CREATE")
    }

    fn create_table(&mut self, mut tokens: Tokens) -> Result<()> {
        let may_exist = tokens.eat("IF NOT EXISTS");
        let start = tokens;
        let name = tokens.name()?;
        // A table made from a query, or as part of another, gets its columns from its files.
        let Some(body) = tokens.group()? else { return Ok(()) };
        if self.tables.iter().any(|table| table.name.eq_ignore_ascii_case(&name)) {
            let twice = start.error(format!("table `{name}` is created twice"));
            return if may_exist { Ok(()) } else { Err(twice) };
        }
        let mut elements = body.split_commas()?;
        while !tokens.is_empty() {
            // Hive lists the columns of its folders apart, with their types.
            if tokens.eat("PARTITIONED BY") {
                let extra = tokens.group()?.map(Tokens::split_commas).transpose()?;
                let has_type = |element: &Tokens| {
                    let mut element = *element;
                    element.name().is_ok() && element.keyword().is_some()
                };
                elements.extend(extra.into_iter().flatten().filter(has_type));
            }
            tokens.skip()?;
        }
        let mut table = Table::new(&name, Vec::new());
        // A constraint may come before its columns.
        elements.sort_by_key(|element| is_constraint(*element));
        elements.into_iter().try_for_each(|element| self.element(&mut table, element))?;
        if table.columns.is_empty() {
            return Err(start.error(format!("table `{name}` has no columns")));
        }
        self.tables.push(table);
        Ok(())
    }

    fn alter_table(&mut self, mut tokens: Tokens) -> Result<()> {
        while tokens.eat_any(&["IF EXISTS", "ONLY"]) {}
        let name = tokens.name()?;
        // Dumps also alter sequences and views in this way.
        let Ok(at) = find_name("table", &name, self.tables.iter().map(|table| &*table.name)) else {
            return Ok(());
        };
        let mut table = self.tables.remove(at);
        tokens.eat_any(&["WITH CHECK", "WITH NOCHECK"]);
        for mut action in tokens.split_commas()? {
            let start = action;
            let is_understood = if action.eat("ADD") {
                action.eat("COLUMN");
                action.eat("IF NOT EXISTS");
                let elements = action.group()?.unwrap_or(action).split_commas()?;
                for element in elements.into_iter().filter(|e| !{ *e }.eat("DEFAULT")) {
                    self.element(&mut table, element)?;
                }
                true
            } else if action.eat("MODIFY") {
                action.eat("COLUMN");
                let mut column = action.group()?.unwrap_or(action);
                let at = position(&table, &mut column)?;
                self.define(&mut table, at, column).map(|()| true)?
            } else if action.eat("ALTER") {
                action.eat("COLUMN");
                let at = position(&table, &mut action)?;
                table.columns[at].nullable &= !action.eat("SET NOT NULL");
                !action.eat_any(&["TYPE", "SET DATA TYPE", "DROP NOT NULL"])
            } else {
                !action.eat_any(&["DROP", "RENAME", "CHANGE"])
            };
            if !is_understood {
                let fix = "write the table as it is in the end, or dump it again";
                return Err(start.error(format!("this change is not supported; {fix}")));
            }
        }
        self.tables.insert(at, table);
        Ok(())
    }

    /// A column or a constraint.
    fn element(&mut self, table: &mut Table, mut tokens: Tokens) -> Result<()> {
        let start = tokens;
        if !is_constraint(tokens) {
            let name = tokens.name()?;
            if table.columns.iter().any(|column| *column.name == name) {
                return Err(start.error(format!("two columns are named `{name}`")));
            }
            table.columns.push(TableColumn::new(&name, DataType::Varchar));
            return self.define(table, table.columns.len() - 1, tokens);
        }
        if tokens.eat("CONSTRAINT") && !is_constraint(tokens) {
            tokens.name()?;
        }
        if tokens.eat("PRIMARY KEY") {
            let columns = column_list(table, &mut tokens)?;
            set_key(table, columns, tokens)?;
        } else if tokens.eat("FOREIGN KEY") {
            let columns = column_list(table, &mut tokens)?;
            if !tokens.eat("REFERENCES") {
                return Err(tokens.error("REFERENCES is missing"));
            }
            self.refer(table, columns, &mut tokens)?;
        }
        Ok(())
    }

    /// Reads what follows a column's name.
    fn define(&mut self, table: &mut Table, at: usize, mut tokens: Tokens) -> Result<()> {
        let is_option = |word: &str| OPTIONS.split(' ').any(|option| option == word);
        // SQLite's columns need no type.
        let has_type = |word: String| {
            !is_option(&word) || matches!(word.as_str(), "CHARACTER" | "BINARY" | "YEAR")
        };
        if !tokens.is_empty() && tokens.keyword().is_none_or(has_type) {
            table.columns[at].data_type = types::read(&mut tokens, &self.types)?;
        }
        if let Some(word) = tokens.keyword().filter(|word| !is_option(word)) {
            let (column, word) = (&table.columns[at].name, word.to_lowercase());
            let cause = format!("`{word}` follows the type of `{column}`; is a comma missing?");
            return Err(tokens.error(cause));
        }
        while !tokens.is_empty() {
            if tokens.eat("NOT NULL") {
                table.columns[at].nullable = false;
            } else if tokens.eat("PRIMARY KEY") {
                set_key(table, vec![at], tokens)?;
            } else if tokens.eat("REFERENCES") {
                self.refer(table, vec![at], &mut tokens)?;
            } else if !tokens.eat("IS NOT NULL") {
                tokens.skip()?;
            }
        }
        Ok(())
    }

    fn refer(&mut self, table: &Table, columns: Vec<usize>, tokens: &mut Tokens) -> Result<()> {
        let to = tokens.name()?;
        let targets = tokens.group()?.map(Tokens::split_commas).transpose()?.into_iter().flatten();
        let targets = targets.map(|mut target| target.name()).collect::<Result<_>>()?;
        self.references.push(Reference { from: table.name.clone(), columns, to, targets });
        Ok(())
    }

    /// Keeps the foreign keys that lead to a primary key. They only steer estimates.
    fn finish(mut self) -> Vec<Table> {
        for reference in &self.references {
            let key = reference.resolve(&self.tables);
            if let Some(table) = self.tables.iter_mut().find(|table| table.name == reference.from) {
                table.foreign_keys.extend(key);
            }
        }
        self.tables
    }
}

impl Reference {
    fn resolve(&self, tables: &[Table]) -> Option<ForeignKey> {
        let target = tables.iter().find(|table| table.name.eq_ignore_ascii_case(&self.to))?;
        let column = |(index, key): (usize, &usize)| {
            let is_key = |name: &String| name.eq_ignore_ascii_case(&target.columns[*key].name);
            let at = if self.targets.is_empty() {
                index
            } else {
                self.targets.iter().position(is_key)?
            };
            self.columns.get(at).copied()
        };
        let columns: Vec<usize> =
            target.primary_key.iter().enumerate().map(column).collect::<Option<_>>()?;
        (columns.len() == self.columns.len())
            .then(|| ForeignKey { columns, table: target.name.clone() })
    }
}

fn is_constraint(mut tokens: Tokens) -> bool {
    if tokens.eat_any(&["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK", "LIKE"]) {
        return true;
    }
    // These words may also name a column, and then a type follows.
    tokens.eat_any(&["KEY", "INDEX", "FULLTEXT", "SPATIAL", "EXCLUDE", "PERIOD"])
        && !tokens.is_empty()
        && !starts_with_type(tokens)
}

/// An index may be named like a type, but then columns follow in its brackets, and not numbers.
fn starts_with_type(tokens: Tokens) -> bool {
    let mut ahead = tokens;
    let lists_columns = ahead.skip().is_ok()
        && ahead.group().is_ok_and(|list| {
            list.is_some_and(|list| {
                !list.first_text().starts_with(|c: char| c.is_ascii_digit() || c == '\'')
                    && list.keyword().is_none_or(|word| word != "MAX")
            })
        });
    !lists_columns && types::read(&mut { tokens }, &FxHashMap::default()).is_ok()
}

fn position(table: &Table, tokens: &mut Tokens) -> Result<usize> {
    let start = *tokens;
    find_name("column", &tokens.name()?, table.columns.iter().map(|column| &*column.name))
        .map_err(|error| start.error(format!("table `{}`: {error}", table.name)))
}

/// Takes everything up to the next list of columns, and the list.
fn column_list(table: &Table, tokens: &mut Tokens) -> Result<Vec<usize>> {
    while !tokens.is_empty() {
        if let Some(list) = tokens.group()? {
            return list.split_commas()?.iter_mut().map(|name| position(table, name)).collect();
        }
        tokens.skip()?;
    }
    Err(tokens.error("the key has no list of columns"))
}

/// `rest` is what follows the key.
fn set_key(table: &mut Table, columns: Vec<usize>, mut rest: Tokens) -> Result<()> {
    if rest.eat_any(&["NOT ENFORCED", "DISABLE"]) {
        return Ok(());
    }
    if !table.primary_key.is_empty() && table.primary_key != columns {
        return Err(rest.error(format!("table `{}` has two primary keys", table.name)));
    }
    table.set_primary_key(columns);
    Ok(())
}

/// Unknown statements are passed over, so a slip in a keyword would lose a table unnoticed.
fn refuse_misspelt(tokens: Tokens, keyword: &str) -> Result<()> {
    let word = tokens.keyword().unwrap_or_default();
    match did_you_mean(&word, [keyword]) {
        hint if hint.is_empty() => Ok(()),
        hint => Err(tokens.error(format!("`{word}` is unknown{hint}"))),
    }
}
