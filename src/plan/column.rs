//! Column identities, and sets of them.

use std::ops::Index;
use std::sync::Arc;

use smallvec::SmallVec;

use super::DataType;

/// One occurrence of a column in a plan. A table that is scanned twice has two sets of ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ColumnId(pub(crate) u32);

impl ColumnId {
    /// The position of the column in its plan's [`Columns`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a plan records about a column.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Column {
    /// A name for people. It need not be unique.
    pub name: Arc<str>,
    /// The table or alias that the column comes from.
    pub qualifier: Option<Arc<str>>,
    /// The type of its values. Any column may hold NULL.
    pub data_type: DataType,
}

/// All the columns of one plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Columns(Vec<Column>);

impl Columns {
    pub(crate) fn add(&mut self, column: Column) -> ColumnId {
        self.0.push(column);
        ColumnId(self.0.len() as u32 - 1)
    }

    /// Adds a column that comes from no table.
    pub(crate) fn add_computed(&mut self, name: &str, data_type: DataType) -> ColumnId {
        self.add(Column { name: name.into(), qualifier: None, data_type })
    }

    /// The same under a given id, which is the next one or one that was held for it.
    pub(crate) fn put_computed(&mut self, id: ColumnId, name: &str, data_type: DataType) {
        if self.add_computed(name, data_type) != id {
            self.0.swap_remove(id.index());
        }
    }

    /// The column with this id, unless the id belongs to another plan.
    pub fn get(&self, id: ColumnId) -> Option<&Column> {
        self.0.get(id.index())
    }

    /// Every column with its id, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ColumnId, &Column)> {
        self.0.iter().enumerate().map(|(index, column)| (ColumnId(index as u32), column))
    }
}

impl Index<ColumnId> for Columns {
    type Output = Column;

    fn index(&self, id: ColumnId) -> &Column {
        &self.0[id.index()]
    }
}

/// One column of a sort order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    /// The column to compare.
    pub column: ColumnId,
    /// Whether larger values come first.
    pub descending: bool,
    /// Whether NULL comes before every value.
    pub nulls_first: bool,
}

impl SortKey {
    /// Smallest first, NULL last.
    pub fn ascending(column: ColumnId) -> Self {
        Self { column, descending: false, nulls_first: false }
    }

    /// Largest first, NULL first.
    pub fn descending(column: ColumnId) -> Self {
        Self { column, descending: true, nulls_first: true }
    }
}

/// A bit set of columns. Up to 256 ids need no allocation.
#[derive(Debug, Default)]
pub(crate) struct ColumnSet(SmallVec<[u64; 4]>);

impl ColumnSet {
    /// Returns whether the column is new.
    pub fn insert(&mut self, column: ColumnId) -> bool {
        let (word, bit) = (column.index() / 64, 1 << (column.0 % 64));
        if word >= self.0.len() {
            self.0.resize(word + 1, 0);
        }
        let is_new = self.0[word] & bit == 0;
        self.0[word] |= bit;
        is_new
    }

    pub fn contains(&self, column: ColumnId) -> bool {
        self.word(column.index() / 64) & (1 << (column.0 % 64)) != 0
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().enumerate().all(|(index, word)| word & !other.word(index) == 0)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(left, right)| left & right != 0)
    }

    pub fn add_all(&mut self, other: &Self) {
        if other.0.len() > self.0.len() {
            self.0.resize(other.0.len(), 0);
        }
        self.0.iter_mut().zip(&other.0).for_each(|(word, added)| *word |= added);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.0.iter_mut().enumerate().for_each(|(index, word)| *word &= other.word(index));
    }

    /// The columns in order of id.
    pub fn iter(&self) -> impl Iterator<Item = ColumnId> + '_ {
        self.0.iter().enumerate().flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros())?;
                rest &= rest - 1;
                Some(ColumnId(index as u32 * 64 + bit))
            })
        })
    }

    fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

impl Clone for ColumnSet {
    fn clone(&self) -> Self {
        // The derived clone copies word by word.
        Self(SmallVec::from_slice(&self.0))
    }
}

impl Extend<ColumnId> for ColumnSet {
    fn extend<I: IntoIterator<Item = ColumnId>>(&mut self, columns: I) {
        columns.into_iter().for_each(|column| _ = self.insert(column));
    }
}

impl FromIterator<ColumnId> for ColumnSet {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(columns: I) -> Self {
        let mut set = Self::default();
        set.extend(columns);
        set
    }
}
