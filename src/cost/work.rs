//! One operator of a plan, described in the quantities that its time depends on.

/// The quantities that the time of one placed operator depends on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Work {
    pub(crate) task: Task,
    /// Its first input. For a scan, the rows that it reads before its filter.
    pub input: Flow,
    /// Its second input, if it has one.
    pub build: Flow,
    /// What it gives.
    pub output: Flow,
    /// The operations of its expressions, or the number of its calls, per row.
    pub operations: f64,
    /// The calls of named functions among the operations.
    pub(crate) functions: f64,
    pub(crate) distinct: DistinctCalls,
    /// Of a remote exchange, the most workers that one exchanges rows with.
    pub(crate) peers: f64,
}

impl Work {
    /// How many times a remote exchange sends each row of a sender.
    pub(crate) fn copies_sent(&self) -> f64 {
        (self.output.copies / self.input.copies).max(1.0)
    }
}

/// What it takes to evaluate expressions on one row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    pub operations: f64,
    /// The calls of named functions among them.
    pub functions: f64,
}

impl Size {
    /// How many of [`Work::operations`] a named function counts for, to a host's cost model.
    pub const FUNCTION: f64 = 10.0;
}

impl From<f64> for Size {
    fn from(operations: f64) -> Self {
        Self { operations, functions: 0.0 }
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |sum, size| Self {
            operations: sum.operations + size.operations,
            functions: sum.functions + size.functions,
        })
    }
}

/// The `DISTINCT` calls of an aggregate, and the values and bytes that they collect per input row.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct DistinctCalls {
    pub calls: f64,
    pub values: f64,
    pub bytes: f64,
    /// Whether those of all groups are in memory at once.
    pub is_held: bool,
}

impl DistinctCalls {
    /// How many of [`Work::operations`] each counts for, to a host's cost model.
    pub const WEIGHT: f64 = 100.0;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Task {
    Scan {
        /// The bytes per row of the columns that have too many values for a dictionary.
        plain_bytes: f64,
    },
    /// Hands batches on untouched.
    Pass,
    Filter,
    Project,
    /// Gives each row several times.
    Multiply,
    HashAggregate {
        key_bytes: f64,
        /// How many keys it has, or 0 if that is one integer or date, which has a faster table.
        slow_keys: f64,
    },
    /// Folds rows without a hash table.
    Fold,
    HashJoin {
        /// If it may test its probe rows against a bitmap first, the share that would pass.
        matching: Option<f64>,
        /// If it has a condition beside its keys, the pairs that it tests for each probe row.
        pairs: f64,
        slow_keys: f64,
    },
    /// Stores its input, and sums up the keys.
    BuildFilter,
    /// Tests rows against a filter of so many keys.
    RuntimeFilter {
        keys: f64,
        /// The size of the array in which hashes scatter its bits.
        hashed_bytes: f64,
    },
    LoopJoin,
    Sort,
    TopN,
    Window,
    Write,
    /// A host's operator, with the nanoseconds per row that it declares.
    Declared(f64),
    /// A host's join, with the nanoseconds per probe row and per build row that it declares.
    DeclaredJoin {
        nanos: [f64; 2],
        holds_build: bool,
    },
    Remote(Movement),
    Local(Movement),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Movement {
    Hash,
    Merge,
    /// Whole batches move.
    Plain,
}

/// Rows, and how they are shared out.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Flow {
    /// Over the whole cluster. The copies of a replicated row count once.
    pub rows: f64,
    /// Bytes per row.
    pub width: f64,
    /// Values per row.
    pub(crate) columns: f64,
    /// How many workers have some.
    pub workers: f64,
    /// How many streams each of those has.
    pub streams: f64,
    /// The rows of the worker that has the most.
    pub busiest_worker_rows: f64,
    /// The rows of the stream that has the most.
    pub busiest_stream_rows: f64,
    /// Whether every worker has every row.
    pub is_replicated: bool,
    /// How many workers have each row.
    pub(crate) copies: f64,
}

/// Whose rows a time is for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Span {
    Busiest,
    /// Those of all streams together, with every copy.
    All,
}

impl Span {
    /// The rows, for work that each stream does on its own.
    #[inline]
    pub fn streams(self, flow: &Flow) -> f64 {
        match self {
            Self::Busiest => flow.busiest_stream_rows,
            Self::All => flow.all_rows(),
        }
    }

    /// The rows, for work that one stream does for its whole worker.
    pub fn workers(self, flow: &Flow) -> f64 {
        match self {
            Self::Busiest => flow.busiest_worker_rows,
            Self::All => flow.all_rows(),
        }
    }

    /// How often work counts that every worker repeats.
    pub fn repeats(self, flow: &Flow) -> f64 {
        match self {
            Self::Busiest => 1.0,
            Self::All => flow.workers,
        }
    }
}

impl Flow {
    /// With every copy.
    pub(crate) fn all_rows(&self) -> f64 {
        self.rows * self.copies
    }

    pub(crate) fn busiest_worker_bytes(&self) -> f64 {
        self.busiest_worker_rows * self.width
    }

    pub(crate) fn busiest_stream_bytes(&self) -> f64 {
        self.busiest_stream_rows * self.width
    }
}
