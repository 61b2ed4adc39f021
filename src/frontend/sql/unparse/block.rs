//! A `SELECT` that more tables and conditions can still join.

use std::collections::HashSet;

use super::Values;
use super::scalar::{expression, identifier};
use crate::plan::{ColumnId, Columns, Expr};

#[derive(Debug, Default)]
pub(super) struct Block {
    pub from: Vec<String>,
    pub conditions: Vec<String>,
    /// Each is a column of a table in `from`.
    pub columns: Values,
}

impl Block {
    pub fn column(&self, id: ColumnId) -> Option<&str> {
        self.columns.iter().find(|(own, _)| *own == id).map(|(_, name)| &**name)
    }

    pub fn expr(&self, expr: &Expr, columns: &Columns) -> Option<String> {
        expression(expr, columns, &|id| self.column(id))
    }

    pub fn restrict(&mut self, condition: &Expr, columns: &Columns) -> Option<()> {
        for part in condition.conjuncts() {
            self.conditions.push(self.expr(part, columns)?);
        }
        Some(())
    }

    /// Its cross product with another.
    pub fn beside(mut self, mut other: Self) -> Self {
        self.from.append(&mut other.from);
        self.conditions.append(&mut other.conditions);
        self.columns.append(&mut other.columns);
        self
    }

    /// The query for these values, with `tail` after its conditions, and the names that they get.
    pub fn select(&self, values: Values, tail: &str, columns: &Columns) -> (String, Values) {
        let (mut taken, mut items, mut names) = (HashSet::new(), Vec::new(), Vec::new());
        for (id, value) in values {
            let wish = Some(&*columns[id].name).filter(|name| is_word(name)).unwrap_or("value");
            let name = unused_name(wish, &mut taken);
            let is_own =
                value.split_once('.').is_some_and(|(table, own)| is_word(table) && own == name);
            items.push(if is_own { value } else { format!("{value} AS {name}") });
            names.push((id, name));
        }
        let items = if items.is_empty() { "1 AS one".into() } else { items.join(", ") };
        let mut query = format!("SELECT {items}");
        for (keyword, parts, between) in
            [("FROM", &self.from, ", "), ("WHERE", &self.conditions, " AND ")]
        {
            if !parts.is_empty() {
                query += &format!(" {keyword} {}", parts.join(between));
            }
        }
        (query + tail, names)
    }
}

fn is_word(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
}

/// `wish` as an identifier, with a number if it is taken.
pub(super) fn unused_name(wish: &str, taken: &mut HashSet<String>) -> String {
    let (mut name, mut number) = (wish.to_owned(), 1);
    while !taken.insert(name.to_lowercase()) {
        number += 1;
        name = format!("{wish}_{number}");
    }
    identifier(&name)
}
