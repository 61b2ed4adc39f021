//! Window functions.

use std::sync::Arc;

use crate::plan::{ColumnId, Expr, Literal, SortKey};

/// Window functions that share a partitioning and an order.
///
/// It does not sort: in each stream, a partition's rows must be adjacent and in order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Window {
    /// The `PARTITION BY` columns.
    pub partition: Vec<ColumnId>,
    /// The order within a partition.
    pub order: Vec<SortKey>,
    /// What to compute per row.
    pub calls: Vec<WindowCall>,
}

impl Window {
    /// Whether the frame of every call is the whole partition.
    pub(crate) fn sees_whole_partitions(&self) -> bool {
        self.calls.iter().all(|WindowCall { frame, .. }| {
            let all_are_peers = self.order.is_empty() && frame.unit != FrameUnit::Rows;
            let reaches = |bound: &FrameBound, end| {
                *bound == end || (all_are_peers && *bound == FrameBound::CurrentRow)
            };
            reaches(&frame.start, FrameBound::Preceding(None))
                && reaches(&frame.end, FrameBound::Following(None))
        })
    }
}

/// Keeps the rows of each stream whose `rank()` within their partition is at most `count`.
///
/// It is only ever a partial step: a [`Window`] and a filter on its rank follow. Like a window, it
/// needs a partition's rows to be adjacent and in order in each stream.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PartitionTopN {
    /// The `PARTITION BY` columns.
    pub partition: Vec<ColumnId>,
    /// The order within a partition.
    pub order: Vec<SortKey>,
    /// The highest rank kept. Tied rows share a rank.
    pub count: u64,
    /// Whether it takes rows in any order instead, and finds their partitions by a hash table. It
    /// then gives them in no order, and may keep others too. Since plan version 2.
    pub hashed: bool,
}

/// One call of a window function, or of an aggregate function over a window.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WindowCall {
    /// The engine's name for the function.
    pub function: Arc<str>,
    /// Its arguments, each a column or a literal. `count(*)` has none.
    pub args: Vec<Expr>,
    /// Whether repeated arguments count once.
    pub distinct: bool,
    /// A boolean column. Only rows where it is true count.
    pub filter: Option<ColumnId>,
    /// Whether the call says `IGNORE NULLS`.
    pub ignore_nulls: bool,
    /// The rows that it sees.
    pub frame: Frame,
    /// The column of its result.
    pub output: ColumnId,
}

impl WindowCall {
    /// A call over the whole partition.
    pub fn new(function: &str, args: Vec<Expr>, output: ColumnId) -> Self {
        let frame = Frame {
            unit: FrameUnit::Rows,
            start: FrameBound::Preceding(None),
            end: FrameBound::Following(None),
        };
        let function = function.into();
        Self { function, args, distinct: false, filter: None, ignore_nulls: false, frame, output }
    }
}

/// The rows around the current one that a window function sees.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Frame {
    /// What the bounds count.
    pub unit: FrameUnit,
    /// The first row seen.
    pub start: FrameBound,
    /// The last row seen.
    pub end: FrameBound,
}

impl Frame {
    /// The rows from `start` to `end`.
    pub fn new(unit: FrameUnit, start: FrameBound, end: FrameBound) -> Self {
        Self { unit, start, end }
    }
}

/// What the bounds of a [`Frame`] count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameUnit {
    /// Rows.
    Rows,
    /// The difference in the value ordered by.
    Range,
    /// Groups of tied rows.
    Groups,
}

/// One end of a [`Frame`]. A distance of `None` is unbounded.
#[derive(Clone, Debug, PartialEq)]
pub enum FrameBound {
    /// This far before the current row.
    Preceding(Option<Literal>),
    /// The current row.
    CurrentRow,
    /// This far after it.
    Following(Option<Literal>),
}
