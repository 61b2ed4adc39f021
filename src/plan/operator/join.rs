//! Joins.

use crate::plan::{ColumnId, Expr};

/// A join. Two rows match if every pair of keys is equal and the filter is true.
///
/// Without keys it is a cross or non-equi join. Within a worker, either the build side is one
/// stream that all probe streams share, or the streams of both sides are hashed alike.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Join {
    /// Which rows it gives.
    pub kind: JoinKind,
    /// Pairs of a left and a right column of one type.
    pub keys: Vec<(ColumnId, ColumnId)>,
    /// Whether NULL keys match each other.
    pub nulls_equal: bool,
    /// The rest of the condition.
    pub filter: Option<Expr>,
    /// The new boolean column of a mark join.
    pub mark: Option<ColumnId>,
    /// Whether probe rows are first tested against a bitmap of the build side's integer keys. It
    /// changes no row, so an engine may ignore it.
    pub filters_probe: bool,
}

impl Join {
    /// A join on keys alone. Set its fields for other kinds.
    pub fn new(kind: JoinKind, keys: Vec<(ColumnId, ColumnId)>) -> Self {
        Self { kind, keys, nulls_equal: false, filter: None, mark: None, filters_probe: false }
    }
}

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JoinKind {
    /// Matching pairs.
    Inner,
    /// Matching pairs, and unmatched left rows padded with NULL.
    Left,
    /// Matching pairs, and unmatched right rows padded with NULL.
    Right,
    /// Matching pairs, and the unmatched rows of both sides.
    Full,
    /// Left rows that have a match.
    Semi,
    /// Left rows that have none.
    Anti,
    /// Right rows that have a match.
    RightSemi,
    /// Right rows that have none.
    RightAnti,
    /// Every left row, marked true if it has a match and false if not: `EXISTS`.
    Mark,
    /// Left rows for which `keys NOT IN (right rows that pass the filter)` is true.
    NullAwareAnti,
    /// Every left row, marked with `keys IN (right rows that pass the filter)`, which may be NULL.
    NullAwareMark,
}

impl JoinKind {
    /// Every kind, with its name in rules and plan files.
    pub(crate) const NAMES: [(Self, &'static str); 11] = [
        (Self::Inner, "inner"),
        (Self::Left, "left"),
        (Self::Right, "right"),
        (Self::Full, "full"),
        (Self::Semi, "semi"),
        (Self::Anti, "anti"),
        (Self::RightSemi, "right_semi"),
        (Self::RightAnti, "right_anti"),
        (Self::Mark, "mark"),
        (Self::NullAwareAnti, "null_aware_anti"),
        (Self::NullAwareMark, "null_aware_mark"),
    ];

    /// The kind's name in rules and plan files.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }

    /// Whether the left input's columns pass through.
    pub fn gives_left(self) -> bool {
        !matches!(self, Self::RightSemi | Self::RightAnti)
    }

    /// Whether the right input's columns pass through.
    pub fn gives_right(self) -> bool {
        !self.gives_left() || matches!(self, Self::Inner | Self::Left | Self::Right | Self::Full)
    }

    /// Whether a row of this input that matches nothing has no effect on the result.
    pub(crate) fn ignores_unmatched(self, input: usize) -> bool {
        match self {
            Self::Inner | Self::Semi | Self::RightSemi => true,
            Self::Right | Self::RightAnti => input == 0,
            Self::Left | Self::Anti | Self::Mark => input == 1,
            Self::Full | Self::NullAwareAnti | Self::NullAwareMark => false,
        }
    }

    /// Whether it adds a mark column.
    pub fn has_mark(self) -> bool {
        matches!(self, Self::Mark | Self::NullAwareMark)
    }

    /// Whether a NULL key makes a comparison unknown, and not just false.
    pub fn is_null_aware(self) -> bool {
        matches!(self, Self::NullAwareAnti | Self::NullAwareMark)
    }
}
