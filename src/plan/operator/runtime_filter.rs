//! Runtime filters, which drop early the rows that a join would drop. They need plan version 2.

use crate::plan::{ColumnId, DataType};

/// Sums up the keys of each worker's rows, from all of its streams, in one stream.
///
/// It gives only `output`. Only the engine knows what that holds; each 8 bytes count as a row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BuildFilter {
    /// How the keys are summed up.
    pub kind: FilterKind,
    /// The columns whose values it holds.
    pub keys: Vec<ColumnId>,
    /// The new column, of type [`DataType::Filter`].
    pub output: ColumnId,
}

/// How a runtime filter holds its keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FilterKind {
    /// A bit for each value of one integer or date. It is exact unless their range proves too wide.
    Bitmap,
    /// Bits for the hashes of any keys.
    Bloom,
}

/// Drops rows of its first input whose keys no part of the filter holds. Its second input gives
/// every part to each worker, in one stream.
///
/// NULL counts as a value. Other rows may pass too, so an exact join above must drop them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RuntimeFilter {
    /// The columns tested, one for each of the filter's keys.
    pub keys: Vec<ColumnId>,
    /// The second input's column.
    pub filter: ColumnId,
    /// Whether it may stop testing, if it drops little. If not, rows with equal keys pass or fail
    /// together, so that no aggregate or window above sees a part of a group.
    pub may_stop: bool,
}

impl FilterKind {
    /// Every kind, with its name in rules and plan files.
    pub(crate) const NAMES: [(Self, &'static str); 2] =
        [(Self::Bitmap, "bitmap"), (Self::Bloom, "bloom")];

    /// The bits that a filter may have for each key, before keys have to share them.
    pub(crate) fn bits_per_key(self) -> u64 {
        match self {
            Self::Bitmap => 256,
            Self::Bloom => 64,
        }
    }

    /// The bits that it may have however few its keys are.
    pub(crate) fn spare_bits(self) -> u64 {
        match self {
            Self::Bitmap => 1 << 24,
            Self::Bloom => 1 << 16,
        }
    }

    /// The kind's name in rules and plan files.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// Whether a key of this type can be a bit's number in a bitmap.
    pub(crate) fn is_counted(key: &DataType) -> bool {
        key.is_integer() || *key == DataType::Date
    }

    /// Whether it can hold keys of these types. Equal floats need not hash alike, nor need the
    /// values of a type that we do not know.
    pub(crate) fn takes<'a>(self, mut types: impl ExactSizeIterator<Item = &'a DataType>) -> bool {
        let is_known = |it: &DataType| !matches!(it, DataType::Other(_));
        match self {
            Self::Bitmap => types.len() == 1 && types.all(Self::is_counted),
            Self::Bloom => {
                types.len() > 0 && types.all(|it| it.has_exact_equality() && is_known(it))
            }
        }
    }
}
