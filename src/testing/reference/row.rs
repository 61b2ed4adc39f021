//! Values, rows, and their order.

use std::cmp::Ordering;
use std::fmt;

use crate::plan::{ColumnId, SortKey};

/// A value. Booleans are 0 and 1, and an aggregate's state is the list of the values seen.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Cell {
    Null,
    Number(i64),
    List(Vec<Cell>),
}

/// A column that a row lacks is NULL.
#[derive(Clone, Default)]
pub(super) struct Row(Vec<(ColumnId, Cell)>);

impl Cell {
    pub(super) fn count(count: usize) -> Self {
        Self::Number(count as i64)
    }

    pub(super) fn from_truth(truth: Option<bool>) -> Self {
        truth.map_or(Self::Null, |truth| Self::Number(truth.into()))
    }

    pub fn number(&self) -> Option<i64> {
        if let Self::Number(number) = self { Some(*number) } else { None }
    }

    pub(super) fn truth(&self) -> Option<bool> {
        self.number().map(|number| number != 0)
    }

    pub(super) fn items(&self) -> &[Cell] {
        if let Self::List(items) = self { items } else { &[] }
    }
}

impl fmt::Debug for Cell {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Number(number) => number.fmt(f),
            Self::List(items) => items.fmt(f),
        }
    }
}

impl Row {
    pub fn get(&self, column: ColumnId) -> &Cell {
        self.0.iter().rfind(|(id, _)| *id == column).map_or(&Cell::Null, |(_, cell)| cell)
    }

    pub fn cells(&self, columns: impl IntoIterator<Item = ColumnId>) -> Vec<Cell> {
        columns.into_iter().map(|column| self.get(column).clone()).collect()
    }

    pub fn with(mut self, added: impl IntoIterator<Item = (ColumnId, Cell)>) -> Self {
        self.0.extend(added);
        self
    }

    pub fn beside(&self, other: &Self) -> Self {
        self.clone().with(other.0.iter().cloned())
    }

    /// A row of only the first column of each pair, which holds the second.
    pub fn renamed(&self, pairs: impl IntoIterator<Item = (ColumnId, ColumnId)>) -> Self {
        Self(pairs.into_iter().map(|(new, old)| (new, self.get(old).clone())).collect())
    }

    pub fn keep(&mut self, columns: &[ColumnId]) {
        self.0.retain(|(id, _)| columns.contains(id));
    }

    pub fn agrees(&self, other: &Self, columns: &[ColumnId]) -> bool {
        columns.iter().all(|column| self.get(*column) == other.get(*column))
    }

    pub fn compare(&self, other: &Self, order: &[SortKey]) -> Ordering {
        let by = |key: &SortKey| {
            let (own, other) = (self.get(key.column), other.get(key.column));
            compare(own, other, key.descending, key.nulls_first)
        };
        order.iter().map(by).find(|ordering| ordering.is_ne()).unwrap_or(Ordering::Equal)
    }
}

pub(super) fn compare(
    first: &Cell,
    second: &Cell,
    descending: bool,
    nulls_first: bool,
) -> Ordering {
    let has_null = *first == Cell::Null || *second == Cell::Null;
    let is_reversed = if has_null { !nulls_first } else { descending };
    if is_reversed { second.cmp(first) } else { first.cmp(second) }
}

/// The runs of adjacent rows that tie in `order`.
pub(super) fn ties<'a>(rows: &'a [Row], order: &'a [SortKey]) -> impl Iterator<Item = &'a [Row]> {
    rows.chunk_by(|first, second| first.compare(second, order).is_eq())
}

/// The runs of adjacent rows that agree on `keys`.
pub(super) fn groups<'a>(rows: &'a [Row], keys: &'a [ColumnId]) -> impl Iterator<Item = &'a [Row]> {
    rows.chunk_by(|first, second| first.agrees(second, keys))
}

/// An order in which rows that agree on `grouped` are adjacent, and in the order `sorted`.
pub(super) fn arrangement(grouped: &[ColumnId], sorted: &[SortKey]) -> Vec<SortKey> {
    grouped.iter().copied().map(SortKey::ascending).chain(sorted.iter().copied()).collect()
}
