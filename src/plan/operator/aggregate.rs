//! Grouping.

use std::sync::Arc;

use super::Step;
use crate::plan::{ColumnId, Columns, DataType, Expr, SortKey};

/// A grouping. Only its keys pass through.
///
/// Without keys, each stream gives exactly one row, even if it has no input.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Aggregate {
    /// Single and partial steps read the calls' arguments; the others read their `state`.
    /// A `distinct` call has no state, so even a final step reads its arguments, which the steps
    /// below have grouped on.
    /// Single and final steps give the calls' `output`; the others give their `state`.
    pub step: Step,
    /// The columns to group on. NULLs form one group.
    pub keys: Vec<ColumnId>,
    /// What to compute per group.
    pub calls: Vec<AggregateCall>,
    /// Whether it relies on equal keys being adjacent in each stream, and keeps no hash table.
    pub streaming: bool,
}

/// One call of an aggregate function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct AggregateCall {
    /// The engine's name for the function.
    pub function: Arc<str>,
    /// Its arguments, each a column or a literal. `count(*)` has none.
    pub args: Vec<Expr>,
    /// Whether repeated arguments count once.
    pub distinct: bool,
    /// A boolean column. Only rows where it is true count.
    pub filter: Option<ColumnId>,
    /// The order in which the function must see a group's rows.
    pub order: Vec<SortKey>,
    /// Whether the call says `IGNORE NULLS`.
    pub ignore_nulls: bool,
    /// Whether the function's states over parts of a group can be merged.
    pub mergeable: bool,
    /// The column of its unfinished result, of type [`crate::plan::DataType::State`].
    pub state: ColumnId,
    /// The column of its result.
    pub output: ColumnId,
}

impl AggregateCall {
    /// A mergeable call over all rows of a group, in any order.
    pub(crate) fn new(function: &str, args: Vec<Expr>, state: ColumnId, output: ColumnId) -> Self {
        Self {
            function: function.into(),
            args,
            distinct: false,
            filter: None,
            order: Vec::new(),
            ignore_nulls: false,
            mergeable: true,
            state,
            output,
        }
    }

    /// Whether this step reads its state, and not its arguments.
    pub fn reads_state(&self, step: Step) -> bool {
        matches!(step, Step::Intermediate | Step::Final) && !self.distinct
    }

    /// Whether a row in which every column is NULL leaves the result as it is.
    pub(crate) fn ignores_null_rows(&self) -> bool {
        let skips_nulls = matches!(&*self.function, "count" | "sum" | "avg" | "min" | "max");
        self.filter.is_some() || (skips_nulls && matches!(self.args[..], [Expr::Column(_)]))
    }

    /// Calls `visit` for each column that the call reads from unaggregated rows.
    pub fn for_each_column(&self, visit: &mut impl FnMut(ColumnId)) {
        self.args.iter().for_each(|arg| arg.for_each_column(visit));
        self.filter.into_iter().chain(self.order.iter().map(|key| key.column)).for_each(visit);
    }
}

/// The first half of `GROUPING SETS`: an [`Aggregate`] on the copies and `set_id` is the second.
///
/// A key that is in every set needs no copy, and just passes through.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Expand {
    /// Each new column, with the column that it copies in the sets that hold it. In the other sets
    /// it is NULL.
    pub copies: Vec<(ColumnId, ColumnId)>,
    /// For each set, whether it holds each of `copies`.
    pub sets: Vec<Vec<bool>>,
    /// The new `INT` column that holds the set's position in `sets`.
    pub set_id: ColumnId,
    /// A new boolean column, if some sets have no key at all. Such a set must give a group even on
    /// empty input, so every stream adds a placeholder row for it. There this column is false, a
    /// state is the state of no rows, and all else but `set_id` is NULL. In other rows it is true.
    pub present: Option<ColumnId>,
}

impl Expand {
    /// The expand for `sets`, each of which says which of `keys` it holds. Gives the column that
    /// holds each key above it, and makes the `calls` skip its placeholder rows.
    pub(crate) fn new(
        keys: &[ColumnId],
        sets: &[Vec<bool>],
        set_id: ColumnId,
        calls: &mut [AggregateCall],
        columns: &mut Columns,
    ) -> (Self, Vec<ColumnId>) {
        let copied: Vec<usize> =
            (0..keys.len()).filter(|&key| !sets.iter().all(|set| set[key])).collect();
        let mut grouped = keys.to_vec();
        for &key in &copied {
            grouped[key] = columns.add(columns[keys[key]].clone());
        }
        let has_empty_set = sets.iter().any(|set| !set.contains(&true));
        let present = has_empty_set.then(|| columns.add_computed("present", DataType::Boolean));
        for call in calls.iter_mut().filter(|call| !call.ignores_null_rows()) {
            call.filter = present;
        }
        let copies = copied.iter().map(|&key| (grouped[key], keys[key])).collect();
        let sets = sets.iter().map(|set| copied.iter().map(|&key| set[key]).collect()).collect();
        (Self { copies, sets, set_id, present }, grouped)
    }
}
