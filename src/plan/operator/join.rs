//! Joins.

use std::sync::Arc;

use crate::plan::{ColumnId, Expr, SortKey};

/// A join. Two rows match if every pair of keys is equal and the filter is true.
///
/// Without keys it is a cross or non-equi join. Within a worker, either the build side is one
/// stream that all probe streams share, or the streams of both sides are hashed alike.
///
/// Plans rely on it to give each probe row's results in that row's stream. With keys, it must also
/// **keep the probe side's order**, unless it is null-aware, full, or a right join of any kind. An
/// engine whose join partitions or spills says so with [`crate::OptimizerBuilder::without_promise`].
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
    /// The host's way to run it, if one of the host's rules has chosen that.
    pub algorithm: Option<JoinAlgorithm>,
}

/// A host's own way to run a join, such as by merging. A rule places it with `join-by`.
///
/// Its inputs must meet as those of any join do. The verifier also holds the plan to these fields.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JoinAlgorithm {
    /// The name shown in plans.
    pub name: Arc<str>,
    /// The order that each stream of the first input must have.
    pub probe_order: Vec<SortKey>,
    /// The same for the second.
    pub build_order: Vec<SortKey>,
    /// Whether each probe stream needs a build stream of its own, and cannot share one.
    pub pairs_streams: bool,
    /// Whether it keeps the probe side's order. A null-aware, full or right join never does.
    pub keeps_order: bool,
    /// Whether it holds the whole build side in memory.
    pub holds_build: bool,
    /// Nanoseconds of work per probe row. A row that it gives costs what a hash join's does.
    pub nanos_per_probe_row: f64,
    /// The same per build row.
    pub nanos_per_build_row: f64,
}

impl JoinAlgorithm {
    /// One that holds its build side, and neither needs nor keeps an order.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            probe_order: Vec::new(),
            build_order: Vec::new(),
            pairs_streams: false,
            keeps_order: false,
            holds_build: true,
            nanos_per_probe_row: 10.0,
            nanos_per_build_row: 10.0,
        }
    }

    /// A merge of pairs of streams that ascend on the join's keys, unless it has none.
    pub fn merge(join: &Join) -> Option<Self> {
        let ascending = |pair: &(_, _)| (SortKey::ascending(pair.0), SortKey::ascending(pair.1));
        let (probe_order, build_order) = join.keys.iter().map(ascending).unzip();
        (!join.keys.is_empty()).then(|| Self {
            probe_order,
            build_order,
            pairs_streams: true,
            keeps_order: true,
            holds_build: false,
            nanos_per_probe_row: 2.0,
            nanos_per_build_row: 2.0,
            ..Self::new("merge")
        })
    }
}

impl Join {
    /// A join on keys alone. Set its fields for other kinds.
    pub fn new(kind: JoinKind, keys: Vec<(ColumnId, ColumnId)>) -> Self {
        let (filter, mark, algorithm) = (None, None, None);
        Self { kind, keys, nulls_equal: false, filter, mark, filters_probe: false, algorithm }
    }

    /// The join that gives the same rows with the inputs swapped, as one of this `kind`.
    pub(crate) fn swapped(self, kind: JoinKind) -> Self {
        Self { kind, keys: self.keys.iter().map(|pair| (pair.1, pair.0)).collect(), ..self }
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

    /// The kind that gives the same rows with the inputs swapped, if there is one.
    pub(crate) fn mirrored(self) -> Option<Self> {
        Some(match self {
            Self::Inner | Self::Full => self,
            Self::Left => Self::Right,
            Self::Right => Self::Left,
            Self::Semi => Self::RightSemi,
            Self::RightSemi => Self::Semi,
            Self::Anti => Self::RightAnti,
            Self::RightAnti => Self::Anti,
            Self::Mark | Self::NullAwareAnti | Self::NullAwareMark => return None,
        })
    }

    /// Whether it is a right, a right semi or a right anti join.
    pub(crate) fn is_right(self) -> bool {
        matches!(self, Self::Right | Self::RightSemi | Self::RightAnti)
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
