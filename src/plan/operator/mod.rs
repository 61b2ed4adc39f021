//! The operators that logical and distributed plans are made of.
//!
//! A logical plan holds no exchange, no sort, and only [`Step::Single`]. Unless an operator says
//! otherwise, the columns of its inputs pass through it. Plans also rely on most operators to keep
//! each row's stream and order: see [`Promise`].

mod aggregate;
mod columns;
mod exchange;
mod extension;
mod join;
mod kind;
mod runtime_filter;
mod window;

use std::sync::Arc;

pub use aggregate::{Aggregate, AggregateCall, Expand};
pub use exchange::{Exchange, ExchangeKind, Scope};
pub use extension::Extension;
pub use join::{Join, JoinAlgorithm, JoinKind};
pub use kind::{OperatorKind, Promise};
pub use runtime_filter::{BuildFilter, FilterKind, RuntimeFilter};
pub use window::{Frame, FrameBound, FrameUnit, PartitionTopN, Window, WindowCall};

use super::{ColumnId, Columns, DataType, Expr, SortKey};
use crate::catalog::{Layout, Table};
use crate::property::Need;

/// What one node of a plan does.
///
/// Only an exchange moves a row to another worker or stream. Plans rely on that, and on these to
/// keep the order of each stream of their first input: a filter, a runtime filter, a projection, an
/// unnest, a limit, a window, a streaming aggregate, a top-N per partition that is not hashed, a
/// shared scan, the output, and most [joins](Join). An engine that does not keep such a [`Promise`]
/// says so with [`crate::OptimizerBuilder::without_promise`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operator {
    /// Reads a table.
    Scan(Scan),
    /// Reads the stored rows of a subplan that runs once.
    SharedScan(SharedScan),
    /// Gives constant rows, in one stream of one worker.
    Values(Values),
    /// Keeps the rows for which the condition is true.
    Filter(Expr),
    /// Adds computed columns. Each reads only the input's columns.
    Project(Vec<(ColumnId, Expr)>),
    /// Groups rows and folds each group into one.
    Aggregate(Aggregate),
    /// Copies each row once per grouping set.
    Expand(Expand),
    /// Matches the rows of its first input, the probe side, with those of its second, the build side.
    Join(Join),
    /// Sorts each stream.
    Sort(Vec<SortKey>),
    /// Keeps the first rows of each stream in the given order, and gives them sorted.
    TopN(Limit),
    /// Keeps the first rows of each stream, which already has the given order.
    Limit(Limit),
    /// Adds the results of window functions.
    Window(Window),
    /// Drops rows that a rank filter above a window is sure to drop.
    PartitionTopN(PartitionTopN),
    /// Gives the streams of all its inputs, side by side.
    Union(Union),
    /// Gives its input's only row, or a row of NULLs if there is none. A second row is an error.
    SingleRow,
    /// Gives a row per element of a list.
    Unnest(Unnest),
    /// Writes each stream to a file of its own, unseen until the commit.
    Write(Write),
    /// Publishes the files of all writers at once.
    Commit(Commit),
    /// Hands the result to the user.
    Output(Output),
    /// Moves rows between workers or streams.
    Exchange(Exchange),
    /// An operator of the host's.
    Extension(Extension),
    /// Sums up the keys of one input of a join, for a runtime filter.
    BuildFilter(BuildFilter),
    /// Drops rows for which a join above has no match.
    RuntimeFilter(RuntimeFilter),
}

/// Which part of a split operator a node is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// The whole operator, not split.
    Single,
    /// The first part, which sees only some of the rows.
    Partial,
    /// Combines some partial results.
    Intermediate,
    /// Combines all partial results.
    Final,
}

/// The reading of a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan {
    /// The table.
    pub table: Arc<Table>,
    /// The name that the query knows it by.
    pub alias: Arc<str>,
    /// Each column read, with its position in the table.
    pub columns: Vec<(ColumnId, usize)>,
    /// A condition that every row given meets.
    pub filter: Option<Expr>,
    /// Which rows each worker reads.
    pub mode: ScanMode,
}

/// Which rows of a table each worker reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ScanMode {
    /// All those that the table's layout puts there.
    Stored,
    /// One worker reads its copy of a replicated table.
    OneCopy,
    /// Each worker reads an even share of its copy of a replicated table.
    Share,
}

/// The reading of a fragment that runs once, before its readers, and keeps its rows in memory.
///
/// Each stream of each worker reads what the same stream of the source gave. So the rows keep their
/// placement at both levels, and their order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SharedScan {
    /// The fragment read. It has no output exchange.
    pub source: usize,
    /// Each column given, with the source's column that it holds.
    pub columns: Vec<(ColumnId, ColumnId)>,
}

/// Constant rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Values {
    /// The columns given.
    pub columns: Vec<ColumnId>,
    /// For each row, an expression per column that reads no column.
    pub rows: Vec<Vec<Expr>>,
}

/// A cut of a stream's rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Limit {
    /// Before the final step, `offset` is 0 and `count` includes the final step's offset.
    pub step: Step,
    /// The order that decides which rows are first. Empty if any rows will do.
    pub order: Vec<SortKey>,
    /// How many rows to skip.
    pub offset: u64,
    /// How many rows to keep after those, if not all.
    pub count: Option<u64>,
}

impl Limit {
    /// A top-N if it has an order and a count, and otherwise a limit.
    pub(crate) fn into_operator(self) -> Operator {
        let is_top_n = self.count.is_some() && !self.order.is_empty();
        if is_top_n { Operator::TopN(self) } else { Operator::Limit(self) }
    }
}

/// A union that keeps duplicates. No column passes through.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Union {
    /// The columns given.
    pub columns: Vec<ColumnId>,
    /// For each input, the column that feeds each of `columns`.
    pub sources: Vec<Vec<ColumnId>>,
    /// Whether it reads its inputs one after another, and so gives one stream. Only plans for an
    /// engine without local exchanges ask for that.
    pub concatenates: bool,
}

impl Union {
    pub(crate) fn new(columns: Vec<ColumnId>, sources: Vec<Vec<ColumnId>>) -> Self {
        Self { columns, sources, concatenates: false }
    }
}

/// The flattening of lists. Several lists advance together, and the shorter are padded with NULL.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Unnest {
    /// Each new column, with the list that its elements come from.
    pub elements: Vec<(ColumnId, ColumnId)>,
    /// Whether a NULL list gives one row of NULL, and not none.
    pub keep_nulls: bool,
}

/// Where and how a table is written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WriteTarget {
    /// The folder to create.
    pub path: Arc<str>,
    /// The file format, such as `parquet` or `csv`.
    pub format: Arc<str>,
}

impl WriteTarget {
    /// The two steps that write the `named` columns here, in this `order`.
    pub(crate) fn operators(
        self,
        (named, order): (Vec<(Arc<str>, ColumnId)>, Vec<SortKey>),
        columns: &mut Columns,
    ) -> (Write, Commit) {
        let file = columns.add_computed("file", DataType::Varchar);
        let [rows, total] = ["rows", "count"].map(|it| columns.add_computed(it, DataType::BigInt));
        let write = Write { target: self.clone(), columns: named, order, file, rows };
        (write, Commit { target: self, file, rows, total })
    }
}

/// A table writer. It gives only `file` and `rows`, once per file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Write {
    /// Where it writes.
    pub target: WriteTarget,
    /// The columns written, with their names.
    pub columns: Vec<(Arc<str>, ColumnId)>,
    /// If not empty, each worker writes one stream in this order, and the files must follow each
    /// other as their workers do. Since plan version 2.
    pub order: Vec<SortKey>,
    /// The new column that names a file.
    pub file: ColumnId,
    /// The new column that counts its rows.
    pub rows: ColumnId,
}

/// The end of a write. It gives one row, which holds only `total`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Commit {
    /// Where the writers wrote.
    pub target: WriteTarget,
    /// The writers' `file` column.
    pub file: ColumnId,
    /// The writers' `rows` column.
    pub rows: ColumnId,
    /// The new column that counts all rows written.
    pub total: ColumnId,
}

/// The root of a plan.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// The result's columns in order, with their names. A column may appear twice.
    pub columns: Vec<(Arc<str>, ColumnId)>,
    /// The order that the result must have.
    pub order: Vec<SortKey>,
    /// Where the result must be, if it stays on the workers. Then `order` is empty.
    pub need: Option<Need>,
}

impl Output {
    pub(crate) fn new(columns: Vec<(Arc<str>, ColumnId)>, order: Vec<SortKey>) -> Self {
        Self { columns, order, need: None }
    }
}

impl Operator {
    pub(crate) fn as_scan(&self) -> Option<&Scan> {
        if let Self::Scan(scan) = self { Some(scan) } else { None }
    }

    /// The first version of plans that has all that it uses.
    pub(crate) fn plan_version(&self) -> u32 {
        match self {
            Self::BuildFilter(_) | Self::RuntimeFilter(_) => 2,
            Self::Join(join) if join.filters_probe || join.algorithm.is_some() => 2,
            Self::Extension(extension) if !extension.is_of_version_1() => 2,
            Self::PartitionTopN(top) if top.hashed => 2,
            Self::Exchange(exchange) => exchange.kind.plan_version(),
            Self::Write(write) if !write.order.is_empty() => 2,
            Self::Scan(scan) if matches!(scan.table.layout, Layout::Range(..)) => 2,
            _ => 1,
        }
    }

    /// The operator's name in plan files.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Scan(_) => "scan",
            Self::SharedScan(_) => "shared_scan",
            Self::Values(_) => "values",
            Self::Filter(_) => "filter",
            Self::Project(_) => "project",
            Self::Aggregate(_) => "aggregate",
            Self::Expand(_) => "expand",
            Self::Join(_) => "join",
            Self::Sort(_) => "sort",
            Self::TopN(_) => "top_n",
            Self::Limit(_) => "limit",
            Self::Window(_) => "window",
            Self::PartitionTopN(_) => "partition_top_n",
            Self::Union(_) => "union",
            Self::SingleRow => "single_row",
            Self::Unnest(_) => "unnest",
            Self::Write(_) => "write",
            Self::Commit(_) => "commit",
            Self::Output(_) => "output",
            Self::Exchange(_) => "exchange",
            Self::Extension(_) => "extension",
            Self::BuildFilter(_) => "build_filter",
            Self::RuntimeFilter(_) => "runtime_filter",
        }
    }
}
