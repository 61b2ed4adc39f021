//! Tables from a `schema.sql`, which may be what a database dumped.
//!
//! A full parser refuses a statement for any clause that it does not know, and dumps are full of
//! those. So this skims the tokens for columns, types, NOT NULL and keys, and passes over the rest.

mod draft;
#[cfg(test)]
mod tests;
mod tokens;
mod types;

use rustc_hash::FxHashMap;

use self::draft::{Draft, Drafts, Reference};
use self::tokens::Tokens;
pub(crate) use self::tokens::tokenize_dump;
use crate::Result;
use crate::catalog::{Table, TableColumn, find_name};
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
    let tokens = tokenize_dump(text)?;
    let mut tokens = Tokens::new(&tokens, text);
    let mut schema = Schema::default();
    while !tokens.is_empty() {
        schema.statement(tokens.statement())?;
    }
    Ok(schema.tables.finish())
}

#[derive(Default)]
struct Schema {
    tables: Drafts,
    types: FxHashMap<String, DataType>,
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
            self.tables.drop_table(&tokens.qualified()?);
            return Ok(());
        }
        refuse_misspelt(tokens, "CREATE")
    }

    fn create_table(&mut self, mut tokens: Tokens) -> Result<()> {
        let may_exist = tokens.eat("IF NOT EXISTS");
        let start = tokens;
        let name = tokens.qualified()?;
        // A table made from a query, or as part of another, gets its columns from its files.
        let Some(body) = tokens.group()? else { return Ok(()) };
        if self.tables.has_exactly(&name) {
            let twice = start.error(format!("table `{}` is created twice", name.name));
            return if may_exist { Ok(()) } else { Err(twice) };
        }
        let mut draft = Draft::new(name);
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
            } else if tokens.eat("INHERITS") {
                for parent in
                    tokens.group()?.map(Tokens::split_commas).transpose()?.unwrap_or_default()
                {
                    self.copy_columns(&mut draft, parent)?;
                }
            } else {
                tokens.skip()?;
            }
        }
        draft.inherited = draft.table.columns.len();
        // A constraint may come before its columns.
        elements.sort_by_key(|element| is_constraint(*element));
        elements.into_iter().try_for_each(|element| self.element(&mut draft, element))?;
        self.tables.put(draft);
        Ok(())
    }

    /// Adds the columns of the table that `tokens` name.
    fn copy_columns(&self, draft: &mut Draft, mut tokens: Tokens) -> Result<()> {
        let (start, name) = (tokens, tokens.qualified()?);
        let missing = || start.error(format!("table `{}` is not created above", name.name));
        for column in &self.tables.get(&name).ok_or_else(missing)?.table.columns {
            if draft.table.columns.iter().all(|known| known.name != column.name) {
                draft.table.columns.push(column.clone());
            }
        }
        Ok(())
    }

    fn alter_table(&mut self, mut tokens: Tokens) -> Result<()> {
        while tokens.eat_any(&["IF EXISTS", "ONLY"]) {}
        // Dumps also alter sequences and views in this way.
        let Some(mut draft) = self.tables.get(&tokens.qualified()?).cloned() else { return Ok(()) };
        tokens.eat_any(&["WITH CHECK", "WITH NOCHECK"]);
        for mut action in tokens.split_commas()? {
            let start = action;
            let is_understood = if action.eat("ADD") {
                action.eat("COLUMN");
                action.eat("IF NOT EXISTS");
                let elements = action.group()?.unwrap_or(action).split_commas()?;
                for element in elements.into_iter().filter(|e| !{ *e }.eat("DEFAULT")) {
                    self.element(&mut draft, element)?;
                }
                true
            } else if action.eat("MODIFY") {
                action.eat("COLUMN");
                let mut column = action.group()?.unwrap_or(action);
                let at = position(&draft.table, &mut column)?;
                self.define(&mut draft, at, column).map(|()| true)?
            } else if action.eat("ALTER") {
                action.eat("COLUMN");
                let at = position(&draft.table, &mut action)?;
                draft.table.columns[at].nullable &= !action.eat("SET NOT NULL");
                !action.eat_any(&["TYPE", "SET DATA TYPE", "DROP NOT NULL"])
            } else {
                !action.eat_any(&["DROP", "RENAME", "CHANGE"])
            };
            if !is_understood {
                let fix = "write the table as it is in the end, or dump it again";
                return Err(start.error(format!("this change is not supported; {fix}")));
            }
        }
        self.tables.put(draft);
        Ok(())
    }

    /// A column, a constraint, or the columns of another table.
    fn element(&self, draft: &mut Draft, mut tokens: Tokens) -> Result<()> {
        let start = tokens;
        if tokens.eat("LIKE") {
            return self.copy_columns(draft, tokens);
        }
        if !is_constraint(tokens) {
            let (name, columns) = (tokens.name()?, &mut draft.table.columns);
            let at = match columns.iter().position(|column| *column.name == name) {
                Some(at) if at < draft.inherited => at,
                Some(_) => return Err(start.error(format!("two columns are named `{name}`"))),
                None => {
                    columns.push(TableColumn::new(&name, DataType::Varchar));
                    columns.len() - 1
                }
            };
            return self.define(draft, at, tokens);
        }
        let table = &mut draft.table;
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
            refer(draft, columns, &mut tokens)?;
        }
        Ok(())
    }

    /// Reads what follows a column's name.
    fn define(&self, draft: &mut Draft, at: usize, mut tokens: Tokens) -> Result<()> {
        let is_option = |word: &str| OPTIONS.split(' ').any(|option| option == word);
        // SQLite's columns need no type.
        let has_type = |word: String| {
            !is_option(&word) || matches!(word.as_str(), "CHARACTER" | "BINARY" | "YEAR")
        };
        if !tokens.is_empty() && tokens.keyword().is_none_or(has_type) {
            draft.table.columns[at].data_type = types::read(&mut tokens, &self.types)?;
        }
        if let Some(word) = tokens.keyword().filter(|word| !is_option(word)) {
            let (column, word) = (&draft.table.columns[at].name, word.to_lowercase());
            let cause = format!("`{word}` follows the type of `{column}`; is a comma missing?");
            return Err(tokens.error(cause));
        }
        while !tokens.is_empty() {
            if tokens.eat("NOT NULL") {
                draft.table.columns[at].nullable = false;
            } else if tokens.eat("PRIMARY KEY") {
                set_key(&mut draft.table, vec![at], tokens)?;
            } else if tokens.eat("REFERENCES") {
                refer(draft, vec![at], &mut tokens)?;
            } else if !tokens.eat("IS NOT NULL") {
                tokens.skip()?;
            }
        }
        Ok(())
    }
}

fn refer(draft: &mut Draft, columns: Vec<usize>, tokens: &mut Tokens) -> Result<()> {
    let to = tokens.qualified()?;
    let targets = tokens.group()?.map(Tokens::split_commas).transpose()?.into_iter().flatten();
    let targets = targets.map(|mut target| target.name()).collect::<Result<_>>()?;
    draft.references.push(Reference { columns, to, targets });
    Ok(())
}

fn is_constraint(mut tokens: Tokens) -> bool {
    if tokens.eat_any(&["CONSTRAINT", "PRIMARY KEY", "FOREIGN KEY", "UNIQUE", "CHECK"]) {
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
